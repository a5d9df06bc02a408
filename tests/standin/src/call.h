// One operator call on its way from stage 1 to the kernel.
#pragma once
#include "device.h"

namespace standin {

enum Dtype : int32_t {
    UNDEFINED = -1,
    F32 = 0,
    F16 = 1,
    I8 = 2,
    I32 = 3,
    U8 = 4,
    I16 = 6,
    U16 = 7,
    U32 = 8,
    I64 = 9,
    U64 = 10,
    F64 = 11,
    BOOL = 12,
    C64 = 16,
    C128 = 17,
    BF16 = 27,
    C32 = 33,
};
// In casting order: a kind can be cast to itself and to those after it.
enum class Kind { Bool, Integer, Float, Complex, Unknown };
struct DtypeInfo {
    const char *name;
    Kind kind;
    size_t size;
};
DtypeInfo info(Dtype dtype);

using Dims = std::vector<int64_t>;
int64_t count(const Dims &shape);
Dims dense_strides(const Dims &shape);

struct Tensor {
    Dims shape, strides, storage;
    int64_t offset = 0;
    Dtype dtype = UNDEFINED;
    int32_t format = 2;
    uintptr_t data = 0;

    int64_t rank() const { return shape.size(); }
    int64_t size() const { return count(shape); }
    bool has_private_format() const;
    bool is_contiguous() const;
    int64_t lowest() const;   // The first storage element that a non-empty view touches,
    int64_t highest() const;  // and the last.
};

enum class Op { Expm1, Log1p, Exp2, Prod, ProdDim, Pad2d, Pad3d, Copy };

// The arguments of stage 1, as the caller passed them.
struct Request {
    const char *api;
    Op op;
    const void *self, *out;
    const void *padding = nullptr;
    Dtype dtype = UNDEFINED;
    int64_t dim = 0;
    bool keep_dim = false;
    bool custom = false;
};

enum class Fault {
    None,
    Segfault,
    Abort,
    Exit0,
    Hang,
    SegfaultStage1,
    DeviceError,
    Naive,
    Worse,
    IgnoreStrides,
    WrongStatus,
    WorkspaceOverrun,
    NeedsZeroWorkspace,
    StaleCache,
    FlattensDescriptor,
    NeedsDeterminismSwitch,
};

struct Call : Request {
    Tensor input, output;
    Dims pads;
    Line line;
    Fault fault;
    bool saturation;
    uintptr_t workspace;
    uint64_t workspace_size;

    bool is_pad() const { return op == Op::Pad2d || op == Op::Pad3d; }
    bool is_prod() const { return op == Op::Prod || op == Op::ProdDim; }
    bool is_empty() const { return input.size() == 0 || output.size() == 0; }
};

// descriptors.cpp
extern Handles<Tensor> &tensors;
extern Handles<Dims> &int_arrays;

// executor.cpp
Status stage1(const Request &request, uint64_t *workspace_size, void **executor);
Status stage2(const char *api, void *workspace, uint64_t workspace_size, void *executor, void *stream);
Status make_repeatable(void *executor);
Status destroy_executor(void *executor);

// validation.cpp
Status validate(const Call &call);
Dtype compute_dtype(const Call &call);

// arrays.cpp: dense host copies of tensors.
struct Array {
    Dtype dtype;
    int64_t size;
    std::vector<uint8_t> bytes;

    Array(Dtype dtype, int64_t size) : dtype(dtype), size(size), bytes(size * info(dtype).size) {}
    template <class T>
    T *as() {
        return reinterpret_cast<T *>(bytes.data());
    }
    template <class T>
    const T *as() const {
        return reinterpret_cast<const T *>(bytes.data());
    }
};
uint8_t *first_element(const Tensor &tensor);  // Null when the view leaves its allocation.
Array gather(const Tensor &tensor);
void scatter(const Array &array, const Tensor &tensor);
Array cast(Array array, Dtype to);
double round_to_half(double value);
void saturate(Array &array);

// kernels.cpp
Status launch(Call call);

// faults.cpp
Fault choose_fault(const Call &call);
void segfault();
Status fault_before_kernel(Call &call);
void move_three_ulp(Array &array);
void corrupt(Array &array);
void overrun_workspace(const Call &call);

}  // namespace standin
