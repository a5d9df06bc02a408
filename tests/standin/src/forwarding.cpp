#include "forwarding.h"

#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

namespace standin {

Handles<Scalar> &scalars = *new Handles<Scalar>{ledger.live_int_arrays};
Handles<std::vector<const void *>> &tensor_lists = *new Handles<std::vector<const void *>>{ledger.live_int_arrays};
Handles<std::string> &json_lists = *new Handles<std::string>{ledger.live_int_arrays};
std::string &last_forwarded = *new std::string;

Argument number(int64_t value) { return {'n', nullptr, std::to_string(value)}; }
Argument number(uint64_t value) { return {'n', nullptr, std::to_string(value)}; }
Argument number(double value) {
    char text[40];
    snprintf(text, sizeof text, "\"%a\"", value);
    return {'n', nullptr, text};
}

namespace {

constexpr uint64_t WORKSPACE = 512;

// One call as JSON, and the memory of each tensor in the order in which the JSON names it.
struct Message {
    std::string api, json;
    std::vector<Argument> arguments;
    std::map<uintptr_t, size_t> bytes = {};
    bool live = true;
};
auto &executors = *new Handles<Message>{ledger.live_executors};

std::string list(const Dims &dims) {
    std::string text;
    for (int64_t dim : dims) text += (text.empty() ? "" : ",") + std::to_string(dim);
    return "[" + text + "]";
}

std::string describe(char kind, const void *handle, Message &message) {
    if (!handle) return "null";
    if (const Tensor *tensor = kind == 't' ? tensors.find(handle) : nullptr) {
        message.bytes[tensor->data] = count(tensor->storage) * info(tensor->dtype).size;
        return "[" + list({int64_t(tensor->data), tensor->dtype, tensor->format, tensor->offset, count(tensor->storage)}) +
               "," + list(tensor->shape) + "," + list(tensor->strides) + "," + list(tensor->storage) + "]";
    }
    if (const auto *items = kind == 'l' ? tensor_lists.find(handle) : nullptr) {
        std::string text;
        for (const void *item : *items) text += (text.empty() ? "" : ",") + describe('t', item, message);
        return "[" + text + "]";
    }
    if (const Scalar *scalar = kind == 's' ? scalars.find(handle) : nullptr)
        return json_of(*scalar);
    if (const std::string *json = kind == 'j' ? json_lists.find(handle) : nullptr) return *json;
    if (const Dims *items = kind == 'a' ? int_arrays.find(handle) : nullptr) return list(*items);
    message.live = false;
    return "null";
}

Message compose(const std::string &api, const std::vector<Argument> &arguments) {
    Message message{api, "", arguments};
    for (const Argument &each : arguments)
        message.json += "," + (each.kind == 'n' ? each.text : describe(each.kind, each.handle, message));
    return message;
}

struct Server {
    FILE *to, *from;
    Server() {
        int ends[2];
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        for (int number : {0, 1}) posix_spawn_file_actions_adddup2(&actions, ends[1], number);
        std::vector<std::string> words = {setting("python"), setting("server"), card().soc, setting("version"), setting("specimen")};
        std::vector<char *> arguments;
        for (std::string &word : words) arguments.push_back(word.data());
        arguments.push_back(nullptr);
        pid_t child;
        posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
        close(ends[1]);
        to = fdopen(ends[0], "w"), from = fdopen(dup(ends[0]), "r");
    }
};

Status ask(const Message &message, int stage) {
    static Server &server = *new Server;
    for (auto [address, size] : message.bytes)
        if (stage == 2 && size && !backing(address, size))
            return misuse(VECTOR_CORE_EXCEPTION, message.api + " kernel met a tensor outside an allocation");
    fprintf(server.to, "[\"%s\",%d%s]\n", message.api.c_str(), stage, message.json.c_str());
    for (auto [address, size] : message.bytes)
        if (stage == 2 && size) fwrite(backing(address, size), 1, size, server.to);
    fflush(server.to);
    Status status = INNER_ERROR;
    if (fread(&status, sizeof status, 1, server.from) != 1) return fail(INNER_ERROR, "the stand-in's server ended");
    for (auto [address, size] : message.bytes)
        if (stage == 2 && size && fread(backing(address, size), 1, size, server.from) != size) return INNER_ERROR;
    // A result whose size depends on the data gives the caller's descriptor its shape.
    for (const Argument &each : stage == 2 ? message.arguments : std::vector<Argument>()) {
        int64_t rank;
        if (fread(&rank, sizeof rank, 1, server.from) != 1) return INNER_ERROR;
        Dims shape(std::max<int64_t>(rank, 0));
        if (fread(shape.data(), sizeof rank, shape.size(), server.from) != shape.size()) return INNER_ERROR;
        if (Tensor *tensor = rank < 0 ? nullptr : tensors.find(each.handle))
            tensor->shape = shape, tensor->strides = dense_strides(shape);
    }
    return status ? fail(status, message.api + " refused the call") : OK;
}

}  // namespace

Argument text(const char *value) {
    if (!value) return {'n', nullptr, "null"};
    auto *bytes = reinterpret_cast<const uint8_t *>(value);
    return {'n', nullptr, list(Dims(bytes, bytes + strlen(value)))};
}

std::string json_of(const Scalar &scalar) {
    return "[" + std::to_string(scalar.dtype) + "," + list(Dims(scalar.bytes.begin(), scalar.bytes.end())) + "]";
}

Status forward_stage1(const char *name, std::vector<Argument> arguments, uint64_t *size, void **executor) {
    Entry entry;
    const std::string api = name;
    ++ledger.stage1[api];
    if (need_device(api + "GetWorkspaceSize")) return RUNTIME_ERROR;
    if (!size || !executor) return fail(PARAM_NULLPTR, api + ": workspaceSize or executor is NULL");
    Message message = compose(api, arguments);
    if (!message.live) return misuse(INNER_ERROR, api + " with an unknown descriptor");
    last_forwarded = message.json;
    if (Status status = ask(message, 1)) return status;
    *size = WORKSPACE;
    *executor = executors.add(std::move(message));
    return OK;
}

Status forward_stage2(const char *name, void *workspace, uint64_t size, void *handle, void *stream_handle) {
    Entry entry;
    const std::string api = name;
    ++ledger.stage2[api];
    if (!is_forwarded(handle)) return misuse(INNER_ERROR, api + " with a consumed or unknown executor");
    Message message = *executors.find(handle);
    executors.remove(handle);
    if (api != message.api) return misuse(INNER_ERROR, api + " with an executor of " + message.api);
    if (!compose(api, message.arguments).live) return misuse(INNER_ERROR, api + " after its descriptors were destroyed");
    if (size < WORKSPACE || !backing(uintptr_t(workspace), WORKSPACE))
        return misuse(PARAM_INVALID, api + " with too small a workspace");
    if (need_healthy_device(api)) return RUNTIME_ERROR;
    Stream *stream = find_stream(stream_handle);
    if (!stream) return misuse(RUNTIME_ERROR, api + " on an unknown stream");
    stream->queue.push_back([message = std::move(message)] { return ask(message, 2); });
    return OK;
}

bool is_forwarded(const void *executor) { return executors.find(executor); }
bool drop_forwarded(const void *executor) { return executors.remove(executor); }

}  // namespace standin
