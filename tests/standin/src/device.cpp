#include "device.h"

#include <cfenv>
#include <cstdlib>
#include <cstring>

namespace standin {
namespace {

// Linux maps nothing here by itself, so the host faults when it dereferences a device pointer.
constexpr uintptr_t FIRST_ADDRESS = 0x120000000040, LAST_ADDRESS = 0x200000000000;

struct Allocation {
    uint8_t *bytes;
    size_t size;
};
auto &allocations = *new std::map<uintptr_t, Allocation>;

Line line_of(const std::string &soc) {
    auto starts = [&](const char *prefix) { return soc.rfind(prefix, 0) == 0; };
    if (starts("Ascend950") || starts("Ascend910_95")) return Line::Ascend950;
    if (starts("Ascend910_93")) return Line::A3;
    if (starts("Ascend910B") && soc != "Ascend910B") return Line::A2;
    if (starts("Ascend310B")) return Line::Atlas200I;
    if (starts("Ascend310P")) return Line::Inference;
    if (starts("Ascend910") && !starts("Ascend910_")) return Line::Training;
    return Line::Unknown;
}

std::vector<int> visible_ids(int installed) {
    std::vector<int> ids;
    const char *chosen = getenv("ASCEND_RT_VISIBLE_DEVICES");
    if (!chosen) {
        for (int id = 0; id < installed; ++id) ids.push_back(id);
        return ids;
    }
    for (const std::string &part : split(chosen)) {
        if (part.empty() || part.find_first_not_of("0123456789") != part.npos) break;
        int id = atoi(part.c_str());
        if (id >= installed || (!ids.empty() && id <= ids.back())) break;
        ids.push_back(id);
    }
    return ids;
}

std::vector<Card> find_cards() {
    std::vector<std::string> socs = split(setting("soc"));
    std::vector<Card> found;
    for (int id : visible_ids(atoi(setting("devices").c_str()))) {
        const std::string &soc = socs[id % socs.size()];
        Card card{id, soc, line_of(soc), false, false};
        bool forced = !setting("saturation").empty();
        card.saturation = forced ? enabled("saturation") : !card.is_new();
        card.mode_is_fixed = forced || (card.line != Line::A2 && card.line != Line::A3);
        found.push_back(card);
    }
    return found;
}

}  // namespace

Runtime &runtime = *new Runtime;

std::vector<Card> &cards() {
    static auto &found = *new std::vector<Card>(find_cards());
    return found;
}

int &current_device() {
    thread_local int device = -1;
    return device;
}

Status need_init(const std::string &caller) {
    return runtime.initialized ? OK : misuse(UNINITIALIZED, caller + " without aclInit");
}

Status need_device(const std::string &caller) {
    if (Status status = need_init(caller)) return status;
    if (current_device() >= 0 && card().references > 0) return OK;
    return misuse(RT_CONTEXT_NULL, caller + " without aclrtSetDevice on this thread");
}

Status need_healthy_device(const std::string &caller) {
    if (Status status = need_device(caller)) return status;
    return runtime.device_error ? fail(runtime.device_error, caller + " after a device exception") : OK;
}

Status allocate(void **address, size_t size, size_t padding) {
    if (!address || size == 0) return misuse(INVALID_PARAM, "aclrtMalloc of 0 bytes or into NULL");
    if (size > DEVICE_BYTES || ledger.live_bytes + size > DEVICE_BYTES)
        return fail(RT_OUT_OF_MEMORY, "out of device memory");
    size = (size + 31) / 32 * 32 + padding;
    auto *bytes = static_cast<uint8_t *>(malloc(size));
    if (!bytes) return fail(RT_OUT_OF_MEMORY, "out of device memory");
    memset(bytes, 0xCD, size);

    // Addresses are never reused and have gaps between them, so stale and stray ones are caught.
    static uintptr_t next = FIRST_ADDRESS;
    allocations[next] = {bytes, size};
    *address = reinterpret_cast<void *>(next);
    next += (size / 4096 + 2) * 4096;
    ledger.peak_allocations = std::max(ledger.peak_allocations, ++ledger.live_allocations);
    ledger.peak_bytes = std::max(ledger.peak_bytes, ledger.live_bytes += size);
    return OK;
}

Status release(void *address) {
    if (!address) return misuse(INVALID_PARAM, "aclrtFree of NULL");
    auto found = allocations.find(reinterpret_cast<uintptr_t>(address));
    if (found == allocations.end()) return misuse(RT_PARAM_INVALID, "aclrtFree of no live allocation");
    --ledger.live_allocations;
    ledger.live_bytes -= found->second.size;
    free(found->second.bytes);
    allocations.erase(found);
    return OK;
}

bool is_device_address(const void *address) {
    auto value = reinterpret_cast<uintptr_t>(address);
    return value >= FIRST_ADDRESS && value < LAST_ADDRESS;
}

size_t bytes_left(uintptr_t address) {
    auto after = allocations.upper_bound(address);
    if (after == allocations.begin()) return 0;
    auto &[start, allocation] = *--after;
    return address - start < allocation.size ? allocation.size - (address - start) : 0;
}

uint8_t *backing(uintptr_t address, size_t size) {
    size_t left = bytes_left(address);
    if (left == 0 || size > left) return nullptr;
    auto &[start, allocation] = *--allocations.upper_bound(address);
    return allocation.bytes + (address - start);
}

Status copy_memory(void *to, size_t room, const void *from, size_t count, int kind) {
    if (count == 0 && setting("version") >= "9.1") return OK;
    if (!to || !from || count == 0 || count > room)
        return misuse(INVALID_PARAM, "aclrtMemcpy with NULL, 0 bytes or more than destMax");
    bool to_device = is_device_address(to), from_device = is_device_address(from);
    if (kind != 4 && kind != to_device + 2 * from_device)
        return misuse(RT_PARAM_INVALID, "aclrtMemcpy whose kind does not match its pointers");
    if (to_device) to = backing(reinterpret_cast<uintptr_t>(to), count);
    if (from_device) from = backing(reinterpret_cast<uintptr_t>(from), count);
    if (!to || !from) return misuse(RT_PARAM_INVALID, "aclrtMemcpy outside an allocation");
    memmove(to, from, count);
    return OK;
}

Stream *find_stream(const void *handle) {
    int device = current_device();
    if (!handle)
        return &runtime.default_streams.try_emplace(device, Stream{device, card().saturation}).first->second;
    Stream *stream = runtime.streams.find(handle);
    return stream && stream->device == device ? stream : nullptr;
}

Status synchronize(Stream &stream) {
    if (runtime.device_error) fail(runtime.device_error, "synchronize after a device exception");
    // A card does not share the host thread's rounding and flush-to-zero modes.
    fenv_t host;
    fegetenv(&host);
    fesetenv(FE_DFL_ENV);
    for (auto &work : stream.queue)
        if (!runtime.device_error) runtime.device_error = work();
    stream.queue.clear();
    fesetenv(&host);
    return runtime.device_error;
}

Status synchronize_device() {
    for (auto &[handle, stream] : runtime.streams.items)
        if (stream.device == current_device() && !stream.queue.empty()) synchronize(stream);
    return synchronize(*find_stream(nullptr));
}

}  // namespace standin
