// Moving tensors between device views and dense host arrays, and converting their dtypes.
#include <cmath>
#include <cstring>

#include "call.h"

namespace standin {
namespace {

template <class To, class From>
To same_bits(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

// The two 16-bit formats differ only in how they split 15 bits between exponent and fraction.
template <int FRACTION>
struct Float16Bits {
    static constexpr int BIAS = (1 << (14 - FRACTION)) - 1;
    static constexpr uint16_t INFINITE = 0x7FFF >> FRACTION << FRACTION;

    static double power_of_two(int exponent) { return same_bits<double>(uint64_t(exponent + 1023) << 52); }

    static double widen(uint16_t bits) {
        int magnitude = bits & 0x7FFF, exponent = magnitude >> FRACTION;
        int significand = (magnitude & ((1 << FRACTION) - 1)) | (exponent ? 1 << FRACTION : 0);
        double value = significand * power_of_two(std::max(exponent, 1) - BIAS - FRACTION);
        if (magnitude >= INFINITE) value = magnitude == INFINITE ? INFINITY : NAN;
        return bits >> 15 ? -value : value;
    }

    static uint16_t narrow(double value) {
        uint16_t sign = std::signbit(value) << 15;
        if (std::isnan(value)) return sign | INFINITE | 1 << (FRACTION - 1);
        int exponent = std::max(int(same_bits<uint64_t>(value) >> 52 & 0x7FF) - 1023, 1 - BIAS);
        if (exponent > BIAS) return sign | INFINITE;
        // A significand that rounds up to the next power of two carries into the exponent field.
        long significand = std::lrint(std::fabs(value) * power_of_two(FRACTION - exponent));
        return sign | (((exponent + BIAS - 1) << FRACTION) + significand);
    }
};
using Half = Float16Bits<10>;
using Bfloat = Float16Bits<7>;

// Integers travel apart from doubles, which would lose their low bits.
struct Value {
    double real, imag = 0;
    bool exact = false;
    int64_t integer = 0;

    int64_t truncated() const {
        if (exact) return integer;
        if (std::isnan(real)) return 0;
        return real >= 0x1p63 ? INT64_MAX : real <= -0x1p63 ? INT64_MIN : int64_t(real);
    }
};

Value whole(int64_t integer) { return {double(integer), 0, true, integer}; }

Value load(const Array &array, int64_t i) {
    switch (array.dtype) {
    case BOOL: return whole(array.bytes[i] != 0);
    case I8: return whole(array.as<int8_t>()[i]);
    case U8: return whole(array.bytes[i]);
    case I16: return whole(array.as<int16_t>()[i]);
    case U16: return whole(array.as<uint16_t>()[i]);
    case I32: return whole(array.as<int32_t>()[i]);
    case U32: return whole(array.as<uint32_t>()[i]);
    case I64: return whole(array.as<int64_t>()[i]);
    case U64: return {double(array.as<uint64_t>()[i]), 0, true, array.as<int64_t>()[i]};
    case F16: return {Half::widen(array.as<uint16_t>()[i])};
    case BF16: return {Bfloat::widen(array.as<uint16_t>()[i])};
    case F32: return {array.as<float>()[i]};
    case F64: return {array.as<double>()[i]};
    case C32: return {Half::widen(array.as<uint16_t>()[2 * i]), Half::widen(array.as<uint16_t>()[2 * i + 1])};
    case C64: return {array.as<float>()[2 * i], array.as<float>()[2 * i + 1]};
    default: return {array.as<double>()[2 * i], array.as<double>()[2 * i + 1]};
    }
}

template <class T>
void store_pair(T *parts, int64_t i, T real, T imag) {
    parts[2 * i] = real;
    parts[2 * i + 1] = imag;
}

void store(Array &array, int64_t i, const Value &value) {
    switch (array.dtype) {
    case BOOL: array.bytes[i] = value.real != 0 || value.imag != 0; break;
    case I8:
    case U8: array.bytes[i] = value.truncated(); break;
    case I16:
    case U16: array.as<uint16_t>()[i] = value.truncated(); break;
    case I32:
    case U32: array.as<uint32_t>()[i] = value.truncated(); break;
    case I64:
    case U64: array.as<int64_t>()[i] = value.truncated(); break;
    case F16: array.as<uint16_t>()[i] = Half::narrow(value.real); break;
    case BF16: array.as<uint16_t>()[i] = Bfloat::narrow(value.real); break;
    case F32: array.as<float>()[i] = value.real; break;
    case F64: array.as<double>()[i] = value.real; break;
    case C32: store_pair(array.as<uint16_t>(), i, Half::narrow(value.real), Half::narrow(value.imag)); break;
    case C64: store_pair<float>(array.as<float>(), i, value.real, value.imag); break;
    default: store_pair(array.as<double>(), i, value.real, value.imag);
    }
}

// Calls move(device bytes, position in the dense array, length) for each run of a view.
template <class Move>
void for_each_run(const Tensor &tensor, Move move) {
    int64_t item = info(tensor.dtype).size, size = tensor.size();
    if (size == 0) return;
    uint8_t *element = first_element(tensor);
    if (tensor.is_contiguous()) return move(element, 0, size * item);
    Dims index(tensor.rank());
    for (int64_t i = 0; i < size; ++i) {
        move(element, i * item, item);
        for (int64_t axis = tensor.rank() - 1; axis >= 0; --axis) {
            element += tensor.strides[axis] * item;
            if (++index[axis] < tensor.shape[axis]) break;
            element -= tensor.strides[axis] * tensor.shape[axis] * item;
            index[axis] = 0;
        }
    }
}

template <class Bits>
void saturate_bits(Array &array, Bits infinite) {
    Bits *values = array.as<Bits>();
    for (size_t i = 0, n = array.bytes.size() / sizeof(Bits); i < n; ++i) {
        Bits magnitude = values[i] & (Bits(-1) >> 1);
        if (magnitude >= infinite) values[i] = magnitude == infinite ? values[i] - 1 : 0;
    }
}

}  // namespace

uint8_t *first_element(const Tensor &tensor) {
    int64_t item = info(tensor.dtype).size, low = tensor.lowest();
    uint8_t *bytes = backing(tensor.data + low * item, (tensor.highest() - low + 1) * item);
    return bytes ? bytes + (tensor.offset - low) * item : nullptr;
}

Array gather(const Tensor &tensor) {
    Array array(tensor.dtype, tensor.size());
    for_each_run(tensor,
                 [&](uint8_t *device, int64_t at, int64_t n) { memcpy(&array.bytes[at], device, n); });
    return array;
}

void scatter(const Array &array, const Tensor &tensor) {
    for_each_run(tensor,
                 [&](uint8_t *device, int64_t at, int64_t n) { memcpy(device, &array.bytes[at], n); });
}

Array cast(Array array, Dtype to) {
    if (array.dtype == to) return array;
    Array result(to, array.size);
    if (array.dtype == I64 && to == F32) {  // Going through double would round twice.
        for (int64_t i = 0; i < array.size; ++i) result.as<float>()[i] = array.as<int64_t>()[i];
    } else {
        for (int64_t i = 0; i < array.size; ++i) store(result, i, load(array, i));
    }
    return result;
}

double round_to_half(double value) { return Half::widen(Half::narrow(value)); }

void saturate(Array &array) {
    switch (array.dtype) {
    case F16:
    case C32: return saturate_bits(array, Half::INFINITE);
    case BF16: return saturate_bits(array, Bfloat::INFINITE);
    case F32:
    case C64: return saturate_bits<uint32_t>(array, 0x7F800000);
    case F64:
    case C128: return saturate_bits<uint64_t>(array, 0x7FF0000000000000);
    default: return;
    }
}

}  // namespace standin
