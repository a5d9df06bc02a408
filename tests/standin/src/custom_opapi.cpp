// A custom operator package that replaces aclnnExpm1 with exp(x) - 1.
#include "call.h"

using namespace standin;

extern "C" {

Status aclnnExpm1GetWorkspaceSize(const void *self, void *out, uint64_t *size, void **executor) {
    Request request{"custom:aclnnExpm1", Op::Expm1, self, out};
#ifndef SOUND
    request.custom = true;
#endif
    return stage1(request, size, executor);
}

// The distinct name makes it a violation to take the two stages from different libraries.
Status aclnnExpm1(void *workspace, uint64_t size, void *executor, void *stream) {
    return stage2("custom:aclnnExpm1", workspace, size, executor, stream);
}

#ifdef WITH_IN_PLACE
// These calls go through the loader, which must not send them to the built-in library.
Status aclnnInplaceExpm1GetWorkspaceSize(void *self, uint64_t *size, void **executor) {
    return aclnnExpm1GetWorkspaceSize(self, self, size, executor);
}

Status aclnnInplaceExpm1(void *workspace, uint64_t size, void *executor, void *stream) {
    return aclnnExpm1(workspace, size, executor, stream);
}
#endif

}  // extern "C"
