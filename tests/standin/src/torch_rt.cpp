// Runtime calls that only torch_npu needs.
#include <cstdlib>

#include "device.h"

using namespace standin;

extern "C" {

Status aclrtCreateStream(void **stream);
Status aclrtSynchronizeDevice();

Status aclrtCreateStreamWithConfig(void **stream, uint32_t, uint32_t) { return aclrtCreateStream(stream); }

Status aclrtSynchronizeDeviceWithTimeout(int32_t) { return aclrtSynchronizeDevice(); }

Status aclrtMallocAlign32(void **address, size_t size, int) {
    Entry entry;
    if (Status status = need_healthy_device("aclrtMallocAlign32")) return status;
    return allocate(address, size, 0);
}

Status aclrtMallocHost(void **address, size_t size) {
    *address = malloc(size);
    return *address ? OK : RT_OUT_OF_MEMORY;
}

Status aclrtFreeHost(void *address) {
    free(address);
    return OK;
}

Status aclrtMemcpyAsync(void *to, size_t room, const void *from, size_t count, int kind, void *handle) {
    Entry entry;
    if (Status status = need_healthy_device("aclrtMemcpyAsync")) return status;
    Stream *stream = find_stream(handle);
    if (!stream) return misuse(RT_STREAM_CONTEXT, "aclrtMemcpyAsync on an unknown stream");
    stream->queue.push_back([=] { return copy_memory(to, room, from, count, kind); });
    return OK;
}

// torch_npu frees a scalar's host memory after an event. Recording one drains the queue, so all are complete.
Status aclrtCreateEventWithFlag(void **event, uint32_t) {
    Entry entry;
    *event = new_handle();
    return OK;
}
Status aclrtRecordEvent(void *, void *) { return aclrtSynchronizeDevice(); }
Status aclrtQueryEventStatus(void *, int32_t *status) {
    *status = 1;
    return OK;
}

// torch_npu comes here with JIT on, or for an operator that the stand-in lacks. Success would be a lie.
Status aclopCompileAndExecute(const char *op) {
    Entry entry;
    return misuse(RT_NOT_SUPPORTED, std::string("graph operator ") + op + " was called in place of aclnn");
}

// For a test that reads the ledger between two calls.
int64_t standinStage1Calls(const char *api) {
    Entry entry;
    auto found = ledger.stage1.find(api);
    return found == ledger.stage1.end() ? 0 : found->second;
}

// torch_npu looks these up by name, and their effect does not matter here.
Status aclrtSetOpExecuteTimeOut(uint32_t) { return OK; }
Status aclrtSetOpWaitTimeout(uint32_t) { return OK; }
Status aclrtSetStreamFailureMode(void *, uint64_t) { return OK; }
Status aclrtSetStreamOverflowSwitch(void *, uint32_t) { return OK; }
Status aclSetCompileopt(int, const char *) { return OK; }
Status HcclSetConfig(int, int32_t) { return OK; }

}  // extern "C"
