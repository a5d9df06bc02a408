// The arithmetic: the vendor's order of casts around accurate kernels.
#include <cmath>
#include <cstring>

#include "call.h"

namespace standin {
namespace {

double naive_expm1(double x) { return expf(float(x)) - 1.0f; }
double naive_log1p(double x) { return logf(1.0f + float(x)); }

Array unary(const Call &call, Array values) {
    bool naive = call.custom || call.fault == Fault::Naive;
    double (*function)(double) = exp2;
    if (call.op == Op::Expm1) function = naive ? naive_expm1 : expm1;
    if (call.op == Op::Log1p) function = naive ? naive_log1p : log1p;

    // Evaluating in double leaves the narrower dtypes with little but their final rounding.
    Dtype dtype = compute_dtype(call);
    values = cast(std::move(values), dtype);
    if (dtype == F32) {
        for (float *x = values.as<float>(), *end = x + values.size; x < end; ++x) *x = function(*x);
        return values;
    }
    values = cast(std::move(values), F64);
    for (double *x = values.as<double>(), *end = x + values.size; x < end; ++x) *x = function(*x);
    return cast(std::move(values), dtype);
}

template <class T>
struct Complex {
    T real, imag;
    Complex operator*(Complex other) const {
        return {real * other.real - imag * other.imag, real * other.imag + imag * other.real};
    }
};

struct HalfProduct {
    double value;
    HalfProduct operator*(HalfProduct other) const { return {round_to_half(value * other.value)}; }
};

// Multiplies along the middle axis of values seen as (outer, length, inner).
template <class T>
Array multiply(Array values, Dtype accumulator, int64_t length, int64_t inner) {
    Dtype dtype = values.dtype;
    values = cast(std::move(values), accumulator);
    Array result(accumulator, values.size / length);
    for (int64_t i = 0; i < result.size; ++i) {
        const T *factor = values.as<T>() + i / inner * length * inner + i % inner;
        T product = factor[0];
        for (int64_t k = 1; k < length; ++k) product = product * factor[k * inner];
        result.as<T>()[i] = product;
    }
    return cast(std::move(result), dtype);
}

Array prod(const Call &call, Array values) {
    if (values.size == 0) {
        Array ones(U8, call.output.size());
        ones.bytes.assign(ones.size, 1);
        return ones;
    }
    Dtype dtype = compute_dtype(call);
    values = cast(std::move(values), dtype);
    const Dims &shape = call.input.shape;
    if (shape.empty()) return values;
    int64_t length = values.size, inner = 1;
    if (call.op == Op::ProdDim) {
        int64_t axis = call.dim < 0 ? call.dim + call.input.rank() : call.dim;
        length = shape[axis];
        inner = dense_strides(shape)[axis];
    }
    if ((dtype == I8 || dtype == U8) && (call.line == Line::Inference || call.line == Line::Training))
        return multiply<HalfProduct>(std::move(values), F64, length, inner);
    switch (dtype) {
    case F16:
    case BF16:
    case F32: return multiply<float>(std::move(values), F32, length, inner);
    case F64: return multiply<double>(std::move(values), F64, length, inner);
    case C32:
    case C64: return multiply<Complex<float>>(std::move(values), C64, length, inner);
    case C128: return multiply<Complex<double>>(std::move(values), C128, length, inner);
    default: return multiply<uint64_t>(std::move(values), U64, length, inner);
    }
}

// Pads one axis at a time. Negative pads crop first, and the wrap sees only what is left.
Array pad(const Call &call, Array values) {
    int64_t block = info(values.dtype).size;
    for (size_t i = 0; i < call.pads.size() / 2; ++i) {
        int64_t size = call.input.shape[call.input.rank() - 1 - i];
        int64_t before = call.pads[2 * i], after = call.pads[2 * i + 1], padded = size + before + after;
        int64_t first = std::max<int64_t>(-before, 0), kept = size - first + std::min<int64_t>(after, 0);
        int64_t start = (kept - std::max<int64_t>(before, 0) % kept) % kept;
        int64_t rows = values.bytes.size() / block / size;
        Array result(values.dtype, values.size / size * padded);
        for (int64_t row = 0; row < rows; ++row) {
            for (int64_t done = 0, from = start; done < padded; from = 0) {
                int64_t run = std::min(kept - from, padded - done);
                memcpy(&result.bytes[(row * padded + done) * block],
                       &values.bytes[(row * size + first + from) * block], run * block);
                done += run;
            }
        }
        values = std::move(result);
        block *= padded;
    }
    return values;
}

Array compute(const Call &call) {
    Array values = gather(call.input);
    Dtype out = call.output.dtype;
    if (call.op == Op::Copy) return cast(std::move(values), out);
    values = (call.is_pad() ? pad : call.is_prod() ? prod : unary)(call, std::move(values));

    // The nudge goes to the narrower side of the last cast, where it cannot be rounded away.
    bool narrows = info(out).size < info(values.dtype).size;
    bool saturates = call.saturation && !call.is_pad();
    if (call.fault == Fault::Worse && !narrows) move_three_ulp(values);
    if (saturates) saturate(values);
    if (values.dtype == out) return values;
    values = cast(std::move(values), out);
    if (call.fault == Fault::Worse && narrows) move_three_ulp(values);
    if (saturates) saturate(values);
    return values;
}

bool is_reachable(const Tensor &tensor) {
    return tensor.size() == 0 || (tensor.data % 32 == 0 && first_element(tensor));
}

}  // namespace

Status launch(Call call) {
    if (Status status = fault_before_kernel(call)) return status;
    if (call.output.size() == 0) return OK;
    const std::string api = call.api;
    if (!is_reachable(call.input) || !is_reachable(call.output)) {
        // Stale addresses are the library's fault, and a card would just hit memory that was given back.
        if (call.fault == Fault::StaleCache) return OK;
        return misuse(VECTOR_CORE_EXCEPTION,
                      api + " kernel met a tensor misaligned or outside an allocation");
    }
    bool dirty = false;
    if (call.workspace_size) {
        uint8_t *workspace = backing(call.workspace, call.workspace_size);
        if (!workspace)
            return misuse(VECTOR_CORE_EXCEPTION, api + " kernel met a workspace outside an allocation");
        dirty = workspace[0] || memcmp(workspace, workspace + 1, call.workspace_size - 1);
        ledger.zero_workspaces += !dirty;
        memset(workspace, 0xB7, call.workspace_size);
    }
    Array result = compute(call);
    if (call.fault == Fault::NeedsZeroWorkspace && dirty) corrupt(result);
    static int launches;
    bool unordered = !ledger.deterministic_process && !ledger.deterministic_context && ++launches % 5 == 0;
    if (call.fault == Fault::NeedsDeterminismSwitch && unordered) move_three_ulp(result);
    scatter(result, call.output);
    if (call.fault == Fault::WorkspaceOverrun) overrun_workspace(call);
    return OK;
}

}  // namespace standin
