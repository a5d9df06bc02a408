// State that every library of one process shares: settings, error text and the ledger.
#pragma once
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace standin {

using Status = int32_t;
enum : Status {
    OK = 0,
    INVALID_PARAM = 100000,
    UNINITIALIZED = 100001,
    REPEAT_INITIALIZE = 100002,
    INVALID_FILE = 100003,
    REPEAT_FINALIZE = 100037,
    RT_PARAM_INVALID = 107000,
    RT_INVALID_DEVICE = 107001,
    RT_CONTEXT_NULL = 107002,
    RT_STREAM_CONTEXT = 107003,
    PARAM_NULLPTR = 161001,
    PARAM_INVALID = 161002,
    RT_NOT_SUPPORTED = 207000,
    RT_OUT_OF_MEMORY = 207001,
    RUNTIME_ERROR = 361001,
    VECTOR_CORE_EXCEPTION = 507035,
    INNER_ERROR = 561000,
    INNER_NULLPTR = 561103,
};

std::string home();
std::string read_key(const std::string &path, const std::string &key);
const std::string &setting(const std::string &key);  // Empty when unset.
bool enabled(const std::string &key);
std::vector<std::string> split(const std::string &commas);

// Every exported function opens with one: it serializes threads and produces the chatter.
struct Entry {
    Entry();
    ~Entry();
};

// A refusal that a correct caller can meet.
Status fail(Status status, const std::string &text);
// A refusal that only a faulty caller can meet, so it is also a violation in the ledger.
Status misuse(Status status, const std::string &text);
void violation(const std::string &text);
const char *take_error_text();

struct Ledger {
    int64_t live_allocations = 0, peak_allocations = 0, live_bytes = 0, peak_bytes = 0;
    int64_t live_tensors = 0, live_int_arrays = 0, live_executors = 0, live_streams = 0;
    int64_t cache_hits = 0, zero_workspaces = 0;
    int64_t device = -1, physical_device = -1;
    bool deterministic_process = false, deterministic_context = false;
    std::map<std::string, int64_t> stage1, stage2;
    std::vector<std::string> violations;
};
extern Ledger &ledger;
void write_ledger();

void *new_handle();

// Handles are never reused, so a stale or truncated one is reported and cannot hit another object.
template <class T>
struct Handles {
    int64_t &live;
    std::map<const void *, T> items = {};

    void *add(T item) {
        void *handle = new_handle();
        items.emplace(handle, std::move(item));
        ++live;
        return handle;
    }
    T *find(const void *handle) {
        auto found = items.find(handle);
        return found == items.end() ? nullptr : &found->second;
    }
    bool remove(const void *handle) {
        bool known = items.erase(handle);
        live -= known;
        return known;
    }
};

}  // namespace standin
