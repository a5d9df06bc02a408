// Exports of the runtime library.
#include <cstdio>
#include <cstring>

#include "device.h"

using namespace standin;

namespace {

// Only default contexts exist, so a context is just its device's number in disguise.
constexpr uintptr_t FIRST_CONTEXT = 0x100000000000;
constexpr int OPTIONS = 3;
int64_t process_options[OPTIONS], context_options[OPTIONS];

Status set_option(int64_t *options, int option, int64_t value, bool &deterministic) {
    if (option < 0 || option >= OPTIONS) return misuse(INVALID_PARAM, "unknown system option");
    options[option] = value;
    deterministic = options[0] == 1;
    return OK;
}

Status get_option(const int64_t *options, int option, int64_t *value) {
    if (option < 0 || option >= OPTIONS || !value) return misuse(INVALID_PARAM, "unknown system option");
    *value = options[option];
    return OK;
}

Status reset_device(int32_t device, bool force) {
    if (Status status = need_device("aclrtResetDevice")) return status;
    if (device != current_device()) return misuse(RT_INVALID_DEVICE, "reset of a device that is not set");
    if (!runtime.device_error) synchronize_device();
    card().references = force ? 0 : card().references - 1;
    return OK;
}

Status destroy_stream(void *handle, bool force) {
    if (Status status = need_device("aclrtDestroyStream")) return status;
    Stream *stream = runtime.streams.find(handle);
    if (!stream) return misuse(RT_STREAM_CONTEXT, "destroy of an unknown stream");
    if (!force && !stream->queue.empty()) violation("stream destroyed with work pending");
    runtime.streams.remove(handle);
    return OK;
}

}  // namespace

extern "C" {

Status aclInit(const char *) {
    Entry entry;
    if (runtime.initialized) return fail(REPEAT_INITIALIZE, "aclInit was already called");
    if (setting("version").empty()) return fail(INVALID_FILE, "ASCEND_HOME_PATH names no stand-in home");
    if (runtime.finalized) return misuse(REPEAT_FINALIZE, "aclInit after aclFinalize");
    runtime.initialized = true;
    return OK;
}

Status aclFinalize() {
    Entry entry;
    if (runtime.finalized) return fail(REPEAT_FINALIZE, "aclFinalize was already called");
    if (Status status = need_init("aclFinalize")) return status;
    runtime.initialized = false;
    runtime.finalized = true;
    write_ledger();
    return OK;
}

const char *aclGetRecentErrMsg() {
    Entry entry;
    return take_error_text();
}

// This needs no aclInit: torch_npu counts the cards first.
Status aclrtGetDeviceCount(uint32_t *count) {
    Entry entry;
    if (!count) return misuse(INVALID_PARAM, "aclrtGetDeviceCount into NULL");
    *count = cards().size();
    return OK;
}

Status aclrtSetDevice(int32_t device) {
    Entry entry;
    if (Status status = need_init("aclrtSetDevice")) return status;
    if (device < 0 || size_t(device) >= cards().size())
        return fail(RT_INVALID_DEVICE, "there is no device " + std::to_string(device));
    ledger.device = current_device() = device;
    ledger.physical_device = card().physical_id;
    ++card().references;
    return OK;
}

Status aclrtGetDevice(int32_t *device) {
    Entry entry;
    if (current_device() < 0) return RT_CONTEXT_NULL;
    *device = current_device();
    return OK;
}

Status aclrtResetDevice(int32_t device) {
    Entry entry;
    return reset_device(device, false);
}

Status aclrtResetDeviceForce(int32_t device) {
    Entry entry;
    return reset_device(device, true);
}

Status aclrtGetCurrentContext(void **context) {
    Entry entry;
    if (current_device() < 0) return RT_CONTEXT_NULL;
    *context = reinterpret_cast<void *>(FIRST_CONTEXT + current_device());
    return OK;
}

Status aclrtSetCurrentContext(void *context) {
    Entry entry;
    uintptr_t device = reinterpret_cast<uintptr_t>(context) - FIRST_CONTEXT;
    if (device >= cards().size()) return misuse(RT_CONTEXT_NULL, "unknown context");
    current_device() = device;
    return OK;
}

Status aclrtCreateContext(void **context, int32_t device) {
    if (Status status = aclrtSetDevice(device)) return status;
    return aclrtGetCurrentContext(context);
}

Status aclrtDestroyContext(void *context) {
    Entry entry;
    return reset_device(reinterpret_cast<uintptr_t>(context) - FIRST_CONTEXT, false);
}

const char *aclrtGetSocName() {
    Entry entry;
    // torch_npu asks before it picks a card.
    if (current_device() < 0 && enabled("torch") && !cards().empty()) return cards()[0].soc.c_str();
    return need_device("aclrtGetSocName") ? nullptr : card().soc.c_str();
}

Status aclrtCreateStream(void **stream) {
    Entry entry;
    if (Status status = need_device("aclrtCreateStream")) return status;
    if (!stream) return misuse(INVALID_PARAM, "aclrtCreateStream into NULL");
    *stream = runtime.streams.add({current_device(), card().saturation});
    return OK;
}

Status aclrtDestroyStream(void *stream) {
    Entry entry;
    return destroy_stream(stream, false);
}

Status aclrtDestroyStreamForce(void *stream) {
    Entry entry;
    return destroy_stream(stream, true);
}

Status aclrtSynchronizeStreamWithTimeout(void *handle, int32_t timeout) {
    Entry entry;
    if (Status status = need_device("aclrtSynchronizeStream")) return status;
    if (timeout == 0 || timeout < -1) return misuse(RT_PARAM_INVALID, "timeout neither positive nor -1");
    Stream *stream = find_stream(handle);
    return stream ? synchronize(*stream) : misuse(RT_STREAM_CONTEXT, "synchronize of an unknown stream");
}

Status aclrtSynchronizeStream(void *stream) { return aclrtSynchronizeStreamWithTimeout(stream, -1); }

Status aclrtSynchronizeDevice() {
    Entry entry;
    if (Status status = need_device("aclrtSynchronizeDevice")) return status;
    return synchronize_device();
}

Status aclrtMalloc(void **address, size_t size, int) {
    Entry entry;
    if (Status status = need_healthy_device("aclrtMalloc")) return status;
    return allocate(address, size, card().line == Line::Ascend950 ? 0 : 32);
}

Status aclrtFree(void *address) {
    Entry entry;
    if (Status status = need_device("aclrtFree")) return status;
    return release(address);
}

Status aclrtMemcpy(void *to, size_t room, const void *from, size_t count, int kind) {
    Entry entry;
    if (Status status = need_healthy_device("aclrtMemcpy")) return status;
    return copy_memory(to, room, from, count, kind);
}

Status aclrtMemset(void *address, size_t room, int32_t value, size_t count) {
    Entry entry;
    if (Status status = need_healthy_device("aclrtMemset")) return status;
    uint8_t *bytes = backing(reinterpret_cast<uintptr_t>(address), count);
    if (!bytes || count > room) return misuse(RT_PARAM_INVALID, "aclrtMemset outside an allocation");
    memset(bytes, value, count);
    return OK;
}

Status aclrtGetMemInfo(int, size_t *free, size_t *total) {
    Entry entry;
    if (Status status = need_device("aclrtGetMemInfo")) return status;
    *total = DEVICE_BYTES;
    *free = DEVICE_BYTES - ledger.live_bytes;
    return OK;
}

Status aclrtSetDeviceSatMode(int mode) {
    Entry entry;
    if (Status status = need_device("aclrtSetDeviceSatMode")) return status;
    if (mode != 0 && mode != 1) return misuse(INVALID_PARAM, "unknown overflow mode");
    bool saturation = mode == 0;
    if (card().mode_is_fixed && saturation != card().saturation)
        return fail(RT_NOT_SUPPORTED, card().soc + " does not offer this overflow mode");
    card().saturation = saturation;
    return OK;
}

Status aclrtGetDeviceSatMode(int *mode) {
    Entry entry;
    if (Status status = need_device("aclrtGetDeviceSatMode")) return status;
    *mode = card().saturation ? 0 : 1;
    return OK;
}

Status aclrtSetSysParamOpt(int option, int64_t value) {
    Entry entry;
    return set_option(process_options, option, value, ledger.deterministic_process);
}

Status aclrtGetSysParamOpt(int option, int64_t *value) {
    Entry entry;
    return get_option(process_options, option, value);
}

Status aclrtCtxSetSysParamOpt(int option, int64_t value) {
    Entry entry;
    if (Status status = need_device("aclrtCtxSetSysParamOpt")) return status;
    return set_option(context_options, option, value, ledger.deterministic_context);
}

Status aclrtCtxGetSysParamOpt(int option, int64_t *value) {
    Entry entry;
    if (Status status = need_device("aclrtCtxGetSysParamOpt")) return status;
    return get_option(context_options, option, value);
}

// The interface's version, on purpose unlike any CANN release.
Status aclrtGetVersion(int32_t *major, int32_t *minor, int32_t *patch) {
    Entry entry;
    *major = 1, *minor = 13, *patch = 0;
    return OK;
}

Status aclsysGetVersionStr(char *package, char *version) {
    Entry entry;
    if (!package || !version) return misuse(INVALID_PARAM, "aclsysGetVersionStr with NULL");
    std::string found = read_key(home() + "/share/info/" + package + "/version.info", "Version");
    if (found.empty()) return fail(INVALID_FILE, std::string("no version file for ") + package);
    strncpy(version, found.c_str(), 127);
    version[127] = 0;
    return OK;
}

struct PackageVersion {
    char version[128], major[64], minor[64], release[64], patch[64], reserved[128];
};

Status aclsysGetCANNVersion(int, PackageVersion *out) {
    Entry entry;
    if (!out) return misuse(INVALID_PARAM, "aclsysGetCANNVersion into NULL");
    *out = {};
    snprintf(out->version, sizeof out->version, "%s", setting("version").c_str());
    sscanf(out->version, "%63[^.].%63[^.].%63[^.].%63s", out->major, out->minor, out->release, out->patch);
    return OK;
}

}  // extern "C"
