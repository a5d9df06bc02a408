// The pretend card: its identity, memory and streams.
#pragma once
#include <functional>

#include "process.h"

namespace standin {

enum class Line { Ascend950, A3, A2, Atlas200I, Inference, Training, Unknown };

struct Card {
    int physical_id;
    std::string soc;
    Line line;
    bool saturation, mode_is_fixed;
    int references = 0;

    bool is_new() const { return line <= Line::A2; }
};

struct Stream {
    int device;
    bool saturation;
    std::vector<std::function<Status()>> queue = {};
};

struct Runtime {
    bool initialized = false, finalized = false;
    Status device_error = OK;  // Sticky for the rest of the process.
    Handles<Stream> streams{ledger.live_streams};
    std::map<int, Stream> default_streams;
};
extern Runtime &runtime;

std::vector<Card> &cards();  // The visible ones, by logical id.
int &current_device();       // Of this thread; -1 when it has none.
inline Card &card() { return cards()[current_device()]; }
Status need_init(const std::string &caller);
Status need_device(const std::string &caller);
Status need_healthy_device(const std::string &caller);

constexpr int64_t DEVICE_BYTES = int64_t(8) << 30;
Status allocate(void **address, size_t size, size_t padding);
Status release(void *address);
bool is_device_address(const void *address);
// Bytes from an address to the end of its allocation; 0 outside every allocation.
size_t bytes_left(uintptr_t address);
// Host memory behind a device range, or null unless one allocation holds all of it.
uint8_t *backing(uintptr_t address, size_t size);
Status copy_memory(void *to, size_t room, const void *from, size_t count, int kind);

Stream *find_stream(const void *handle);  // Null names the default stream.
Status synchronize(Stream &stream);
Status synchronize_device();

}  // namespace standin
