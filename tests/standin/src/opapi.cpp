// Exports of the operator library.
#include "call.h"

using namespace standin;

#define TAIL uint64_t *size, void **executor

#define STAGE2(api)                                                            \
    Status api(void *workspace, uint64_t size, void *executor, void *stream) { \
        return stage2(#api, workspace, size, executor, stream);                \
    }

#define UNARY(name)                                                                  \
    Status aclnn##name##GetWorkspaceSize(const void *self, void *out, TAIL) {        \
        return stage1({"aclnn" #name, Op::name, self, out}, size, executor);         \
    }                                                                                \
    Status aclnnInplace##name##GetWorkspaceSize(void *self, TAIL) {                  \
        return stage1({"aclnnInplace" #name, Op::name, self, self}, size, executor); \
    }                                                                                \
    STAGE2(aclnn##name)                                                              \
    STAGE2(aclnnInplace##name)

#define PAD(name)                                                                                       \
    Status aclnnCircular##name##GetWorkspaceSize(const void *self, const void *pads, void *out, TAIL) { \
        return stage1({"aclnnCircular" #name, Op::name, self, out, pads}, size, executor);              \
    }                                                                                                   \
    STAGE2(aclnnCircular##name)

extern "C" {

UNARY(Expm1)
UNARY(Log1p)
UNARY(Exp2)
PAD(Pad2d)
PAD(Pad3d)

Status aclnnProdGetWorkspaceSize(const void *self, Dtype dtype, void *out, TAIL) {
    return stage1({"aclnnProd", Op::Prod, self, out, nullptr, dtype}, size, executor);
}
STAGE2(aclnnProd)

Status aclnnProdDimGetWorkspaceSize(const void *self, int64_t dim, bool keep, Dtype dtype, void *out, TAIL) {
    return stage1({"aclnnProdDim", Op::ProdDim, self, out, nullptr, dtype, dim, keep}, size, executor);
}
STAGE2(aclnnProdDim)

}  // extern "C"
