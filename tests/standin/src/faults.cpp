// Defects that a home can switch on, for the suite to find.
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <cstring>

#include "call.h"

namespace standin {
namespace {

Fault configured_fault() {
    static const std::pair<const char *, Fault> names[] = {
        {"segfault", Fault::Segfault},
        {"abort", Fault::Abort},
        {"exit0", Fault::Exit0},
        {"hang", Fault::Hang},
        {"segfault_stage1", Fault::SegfaultStage1},
        {"device_error", Fault::DeviceError},
        {"naive", Fault::Naive},
        {"worse", Fault::Worse},
        {"ignore_strides", Fault::IgnoreStrides},
        {"wrong_status", Fault::WrongStatus},
        {"workspace_overrun", Fault::WorkspaceOverrun},
        {"needs_zero_workspace", Fault::NeedsZeroWorkspace},
        {"stale_cache", Fault::StaleCache},
        {"flattens_descriptor", Fault::FlattensDescriptor},
        {"needs_determinism_switch", Fault::NeedsDeterminismSwitch},
    };
    for (auto &[name, fault] : names)
        if (setting("fault") == name) return fault;
    return Fault::None;
}

bool passes_filter(const char *key, const char *name) {
    for (const std::string &wanted : split(setting(key)))
        if (wanted.empty() || wanted == name) return true;
    return false;
}

// A view too short to be read densely keeps its strides, so that this fault never raises an error.
void ignore_strides(Tensor &tensor) {
    Tensor dense = tensor;
    dense.strides = dense_strides(dense.shape);
    if (dense.size() > 0 && first_element(dense)) tensor = dense;
}

template <class Bits>
void move_bits(Array &array, Bits infinite) {
    for (Bits *value = array.as<Bits>(), *end = value + array.size; value < end; ++value) {
        Bits magnitude = *value & (Bits(-1) >> 1);
        if (magnitude != 0 && magnitude < infinite) *value += magnitude + 3 < infinite ? 3 : -3;
    }
}

// Loading a library built with -ffast-math does this to the thread that loads it.
__attribute__((constructor)) void flush_host_subnormals() {
    if (!enabled("fast_math")) return;
#ifdef __x86_64__
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#else
    __builtin_aarch64_set_fpcr(__builtin_aarch64_get_fpcr() | 1 << 24);
#endif
}

}  // namespace

Fault choose_fault(const Call &call) {
    static const Fault fault = configured_fault();
    bool applies = fault != Fault::None && call.op != Op::Copy && passes_filter("fault_api", call.api) &&
                   passes_filter("fault_dtype", info(call.input.dtype).name) &&
                   call.input.size() >= atol(setting("fault_min_elements").c_str());
    return applies ? fault : Fault::None;
}

void segfault() { raise(SIGSEGV); }

Status fault_before_kernel(Call &call) {
    switch (call.fault) {
    case Fault::Segfault: segfault(); break;
    case Fault::Abort: abort();
    case Fault::Exit0: _exit(0);
    case Fault::Hang:
        for (;;) pause();
    case Fault::DeviceError:
        return fail(VECTOR_CORE_EXCEPTION, std::string(call.api) + ": vector core exception");
    case Fault::IgnoreStrides: ignore_strides(call.input), ignore_strides(call.output); break;
    default: break;
    }
    return OK;
}

void move_three_ulp(Array &array) {
    if (array.dtype == F16) move_bits<uint16_t>(array, 0x7C00);
    if (array.dtype == BF16) move_bits<uint16_t>(array, 0x7F80);
    if (array.dtype == F32) move_bits<uint32_t>(array, 0x7F800000);
    if (array.dtype == F64) move_bits<uint64_t>(array, 0x7FF0000000000000);
}

// The lowest bit of the top byte is far above rounding error in every dtype, and keeps a bool valid.
void corrupt(Array &array) {
    size_t item = info(array.dtype).size;
    for (size_t at = item - 1; at < array.bytes.size(); at += item) array.bytes[at] ^= 1;
}

void overrun_workspace(const Call &call) {
    if (call.workspace_size == 0) return;
    uintptr_t end = call.workspace + call.workspace_size;
    if (size_t size = std::min<size_t>(256, bytes_left(end))) memset(backing(end, size), 0xB7, size);
}

}  // namespace standin
