// The two stages, the executors that pass between them, and the executor cache.
#include <cstdlib>

#include "call.h"

namespace standin {
namespace {

struct Executor {
    Call call;
    bool from_cache, repeatable = false;
};
auto &executors = *new Handles<Executor>{ledger.live_executors};

struct Addresses {
    uintptr_t input, output;
};
auto &cache = *new std::map<std::string, Addresses>;

size_t cache_limit() {
    if (getenv("DISABLE_L2_CACHE")) return 0;
    const char *limit = getenv("ACLNN_CACHE_LIMIT");
    return limit ? atol(limit) : 10000;
}

std::string cache_key(const Call &call) {
    std::string key = call.api;
    auto add = [&](const Dims &dims) {
        key += char(dims.size());
        key.append(reinterpret_cast<const char *>(dims.data()), dims.size() * sizeof(int64_t));
    };
    for (const Tensor *tensor : {&call.input, &call.output}) {
        add(tensor->shape), add(tensor->strides), add(tensor->storage);
        add({tensor->dtype, tensor->offset, tensor->format});
    }
    add(call.pads);
    add({call.dtype, call.dim, call.keep_dim, current_device()});
    return key;
}

bool descriptors_are_live(const Request &request) {
    return tensors.find(request.self) && tensors.find(request.out) &&
           (!request.padding || int_arrays.find(request.padding));
}

// On 950 the vendor's Prod relabels the caller's own descriptor, which punishes reusing it.
void relabel_descriptor(const Call &call) {
    Tensor &self = *tensors.find(call.self);
    if (call.is_prod() && call.line == Line::Ascend950 && self.dtype == U8 && call.dtype == BOOL &&
        self.size() > 0 && self.is_contiguous() && self.storage == self.shape)
        self.dtype = I8;
    if (call.fault == Fault::FlattensDescriptor) self.shape = {self.size()}, self.strides = {1};
}

}  // namespace

Status stage1(const Request &request, uint64_t *workspace_size, void **executor) {
    Entry entry;
    const std::string api = request.api;
    ++ledger.stage1[api];
    if (need_device(api + "GetWorkspaceSize")) return RUNTIME_ERROR;
    Call call{};
    static_cast<Request &>(call) = request;
    if (!workspace_size || !executor) return fail(PARAM_NULLPTR, api + ": workspaceSize or executor is NULL");
    if (!call.self || !call.out || (call.is_pad() && !call.padding))
        return fail(PARAM_NULLPTR, api + ": an argument is NULL");
    if (!descriptors_are_live(call)) return misuse(INNER_ERROR, api + " with an unknown descriptor");

    call.input = *tensors.find(call.self);
    call.output = *tensors.find(call.out);
    if (call.padding) call.pads = *int_arrays.find(call.padding);
    call.line = card().line;
    call.fault = choose_fault(call);
    if (call.fault == Fault::SegfaultStage1) segfault();

    static const size_t limit = cache_limit();
    std::string key = limit ? cache_key(call) : "";
    auto cached = cache.find(key);
    bool hit = cached != cache.end();
    if (hit) {
        ++ledger.cache_hits;
        if (call.fault == Fault::StaleCache) {
            call.input.data = cached->second.input;
            call.output.data = cached->second.output;
        }
    } else {
        if (Status status = validate(call))
            return status == PARAM_INVALID && call.fault == Fault::WrongStatus ? PARAM_NULLPTR : status;
        relabel_descriptor(call);
        if (cache.size() < limit) cache[key] = {call.input.data, call.output.data};
    }
    // The size varies so that a caller cannot get by with the first one it saw.
    call.workspace_size = call.is_empty() ? 0 : 512 + 32 * std::min<int64_t>(call.input.size() / 8, 512);
    *workspace_size = call.workspace_size;
    *executor = executors.add({std::move(call), hit});
    return OK;
}

Status stage2(const char *name, void *workspace, uint64_t workspace_size, void *handle, void *stream_handle) {
    Entry entry;
    const std::string api = name;
    ++ledger.stage2[api];
    if (!handle) return fail(PARAM_NULLPTR, api + ": executor is NULL");
    Executor *executor = executors.find(handle);
    if (!executor) return misuse(INNER_ERROR, api + " with a consumed or unknown executor");
    Call call = executor->call;
    if (!executor->repeatable) executors.remove(handle);

    if (api != call.api) return misuse(INNER_ERROR, api + " with an executor of " + call.api);
    if (!descriptors_are_live(call))
        return misuse(INNER_ERROR, api + " after its descriptors were destroyed");
    if (workspace_size > 0 && !workspace) return fail(PARAM_NULLPTR, api + ": workspace is NULL");
    if (workspace_size < call.workspace_size)
        return misuse(PARAM_INVALID, api + " with too small a workspace");
    if (need_healthy_device(api)) return RUNTIME_ERROR;
    Stream *stream = find_stream(stream_handle);
    if (!stream) return misuse(RUNTIME_ERROR, api + " on an unknown stream");

    call.workspace = reinterpret_cast<uintptr_t>(workspace);
    call.saturation = stream->saturation;
    stream->queue.push_back([call = std::move(call)] { return launch(call); });
    return OK;
}

Status make_repeatable(void *handle) {
    Entry entry;
    if (!handle) return fail(INNER_NULLPTR, "executor is NULL");
    Executor *executor = executors.find(handle);
    if (!executor) return misuse(INNER_ERROR, "a consumed or unknown executor made repeatable");
    if (executor->from_cache) return fail(INNER_ERROR, "a cached executor cannot be made repeatable");
    executor->repeatable = true;
    return OK;
}

Status destroy_executor(void *handle) {
    Entry entry;
    if (!handle) return fail(INNER_NULLPTR, "executor is NULL");
    return executors.remove(handle) ? OK : misuse(INNER_ERROR, "destroy of a consumed or unknown executor");
}

}  // namespace standin
