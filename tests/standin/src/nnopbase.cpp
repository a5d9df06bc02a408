// Exports of libnnopbase.so.
#include "forwarding.h"

using namespace standin;

template <class Item, class Json>
static void *json_list(const Item *items, uint64_t size, Json json) {
    Entry entry;
    std::string text;
    for (uint64_t k = 0; k < size; ++k) text += (k ? "," : "") + json(items[k]);
    return json_lists.add("[" + text + "]");
}

static Status destroy_json_list(const void *list) {
    Entry entry;
    return json_lists.remove(list) ? OK : misuse(PARAM_INVALID, "destroy of an unknown list");
}

extern "C" {

void *aclCreateFloatArray(const float *values, uint64_t size) {
    return json_list(values, size, [](double value) { return number(value).text; });
}

void *aclCreateBoolArray(const bool *values, uint64_t size) {
    return json_list(values, size, [](int64_t value) { return number(value).text; });
}

// The list owns its scalars, so their handles end here.
void *aclCreateScalarList(const void *const *items, uint64_t size) {
    return json_list(items, size, [](const void *item) {
        std::string json = item ? json_of(*scalars.find(item)) : "null";
        scalars.remove(item);
        return json;
    });
}

Status aclDestroyFloatArray(const void *list) { return destroy_json_list(list); }
Status aclDestroyBoolArray(const void *list) { return destroy_json_list(list); }
Status aclDestroyScalarList(const void *list) { return destroy_json_list(list); }

// For a test of what a framework passes: the last forwarded arguments as JSON, each after a comma.
const char *standinLastForwarded() { return last_forwarded.c_str(); }

void *aclCreateTensor(const int64_t *shape, uint64_t rank, Dtype dtype, const int64_t *strides,
                      int64_t offset, int32_t format, const int64_t *storage, uint64_t storage_rank,
                      void *data) {
    Entry entry;
    if ((!shape && rank) || (!storage && storage_rank)) {
        violation("aclCreateTensor with NULL dims and a non-zero count");
        return nullptr;
    }
    Tensor tensor{
        Dims(shape, shape + rank),        {}, Dims(storage, storage + storage_rank), offset, dtype, format,
        reinterpret_cast<uintptr_t>(data)};
    tensor.strides = strides ? Dims(strides, strides + rank) : dense_strides(tensor.shape);
    bool negative = offset < 0;
    for (uint64_t axis = 0; axis < rank; ++axis) negative |= shape[axis] < 0 || tensor.strides[axis] < 0;
    // The real call checks neither of these, so they are only recorded.
    if (negative) violation("aclCreateTensor with a negative dim, stride or offset");
    if (tensor.data % 32) violation("aclCreateTensor with tensorData not aligned to 32 bytes");
    return tensors.add(std::move(tensor));
}

void *aclCreateIntArray(const int64_t *values, uint64_t size) {
    Entry entry;
    return int_arrays.add(values ? Dims(values, values + size) : Dims());
}

void *aclCreateScalar(const uint8_t *value, Dtype dtype) {
    Entry entry;
    return dtype == C32 ? nullptr : scalars.add({dtype, {value, value + info(dtype).size}});
}

void *aclCreateTensorList(const void *const *items, uint64_t size) {
    Entry entry;
    return tensor_lists.add(std::vector<const void *>(items, items + size));
}

Status aclDestroyScalar(const void *scalar) {
    Entry entry;
    return !scalar || scalars.remove(scalar) ? OK : misuse(PARAM_INVALID, "destroy of an unknown scalar");
}

Status aclDestroyTensorList(const void *list) {
    Entry entry;
    if (!tensor_lists.find(list)) return misuse(PARAM_INVALID, "destroy of an unknown tensor list");
    for (const void *item : *tensor_lists.find(list))
        if (!tensors.remove(item)) violation("a list holds a tensor that was destroyed already");
    tensor_lists.remove(list);
    return OK;
}

Status aclDestroyTensor(const void *tensor) {
    Entry entry;
    return !tensor || tensors.remove(tensor) ? OK : misuse(PARAM_INVALID, "destroy of an unknown tensor");
}

Status aclDestroyIntArray(const void *array) {
    Entry entry;
    return !array || int_arrays.remove(array) ? OK : misuse(PARAM_INVALID, "destroy of an unknown int array");
}

static Status copy_out(const void *handle, Dims Tensor::*field, int64_t **items, uint64_t *count) {
    Entry entry;
    const Tensor *tensor = tensors.find(handle);
    if (!tensor) return misuse(PARAM_INVALID, "read of an unknown tensor");
    const Dims &dims = tensor->*field;
    *items = new int64_t[*count = dims.size()];
    std::copy(dims.begin(), dims.end(), *items);
    return OK;
}

Status aclGetViewShape(const void *tensor, int64_t **items, uint64_t *count) {
    return copy_out(tensor, &Tensor::shape, items, count);
}

Status aclGetViewStrides(const void *tensor, int64_t **items, uint64_t *count) {
    return copy_out(tensor, &Tensor::strides, items, count);
}

Status aclGetViewOffset(const void *tensor, int64_t *offset) {
    Entry entry;
    *offset = tensors.find(tensor)->offset;
    return OK;
}

Status aclGetDataType(const void *tensor, Dtype *dtype) {
    Entry entry;
    *dtype = tensors.find(tensor)->dtype;
    return OK;
}

Status aclSetAclOpExecutorRepeatable(void *executor) { return is_forwarded(executor) ? OK : make_repeatable(executor); }

Status aclDestroyAclOpExecutor(void *executor) { return drop_forwarded(executor) ? OK : destroy_executor(executor); }

}  // extern "C"
