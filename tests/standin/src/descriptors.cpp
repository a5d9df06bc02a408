#include "call.h"

namespace standin {

Handles<Tensor> &tensors = *new Handles<Tensor>{ledger.live_tensors};
Handles<Dims> &int_arrays = *new Handles<Dims>{ledger.live_int_arrays};

DtypeInfo info(Dtype dtype) {
    switch (dtype) {
    case BOOL: return {"bool", Kind::Bool, 1};
    case I8: return {"int8", Kind::Integer, 1};
    case U8: return {"uint8", Kind::Integer, 1};
    case I16: return {"int16", Kind::Integer, 2};
    case U16: return {"uint16", Kind::Integer, 2};
    case I32: return {"int32", Kind::Integer, 4};
    case U32: return {"uint32", Kind::Integer, 4};
    case I64: return {"int64", Kind::Integer, 8};
    case U64: return {"uint64", Kind::Integer, 8};
    case F16: return {"float16", Kind::Float, 2};
    case BF16: return {"bfloat16", Kind::Float, 2};
    case F32: return {"float32", Kind::Float, 4};
    case F64: return {"float64", Kind::Float, 8};
    case C32: return {"complex32", Kind::Complex, 4};
    case C64: return {"complex64", Kind::Complex, 8};
    case C128: return {"complex128", Kind::Complex, 16};
    default: return {"unknown", Kind::Unknown, 1};
    }
}

int64_t count(const Dims &shape) {
    int64_t product = 1;
    for (int64_t dim : shape) product *= std::max<int64_t>(dim, 0);
    return product;
}

Dims dense_strides(const Dims &shape) {
    Dims strides(shape.size(), 1);
    for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
    return strides;
}

bool Tensor::has_private_format() const {
    for (int32_t id : {3, 4, 12, 29, 32, 33, 50, 51, 52, 53, 54})
        if (format == id) return true;
    return false;
}

bool Tensor::is_contiguous() const {
    if (has_private_format()) return true;
    int64_t expected = 1;
    for (size_t axis = shape.size(); axis-- > 0; expected *= shape[axis])
        if (shape[axis] != 1 && strides[axis] != expected) return false;
    return true;
}

int64_t Tensor::lowest() const {
    int64_t index = offset;
    if (is_contiguous()) return index;
    for (int axis = 0; axis < rank(); ++axis)
        index += (shape[axis] - 1) * std::min<int64_t>(strides[axis], 0);
    return index;
}

int64_t Tensor::highest() const {
    int64_t index = offset;
    if (is_contiguous()) return index + size() - 1;
    for (int axis = 0; axis < rank(); ++axis)
        index += (shape[axis] - 1) * std::max<int64_t>(strides[axis], 0);
    return index;
}

}  // namespace standin
