"""Faults of layout, size, memory, state and status, and ones that end the process."""

from __future__ import annotations

import itertools
import os
import signal
import time
from collections.abc import Callable

import numpy as np

from cases.abi.call import INNER_NULLPTR, PARAM_INVALID, PARAM_NULLPTR, Call
from conformance.selfcheck.changes import (
    accepts,
    as_if_dense,
    flat_output,
    ignores_offset,
    leaves,
    refuses,
    restrided,
    then,
)
from conformance.selfcheck.specimen import Altered, Execute, Specimen


def _whole_blocks(backend: Altered, call: Call) -> None:
    out = call.output
    end = out.position(out.size - 1) + 1
    out.storage[end : end + -out.size % (32 // out.storage.itemsize)] = 0


def _aligns_start_down(backend: Altered, call: Call) -> None:
    out = call.output
    out.storage[out.offset // 8 * 8 : out.offset] = 0


def _clears_gaps(backend: Altered, call: Call) -> None:
    out = call.output
    if not call.signature.in_place:
        out.storage[out.offset : out.position(out.size - 1)] = 0
    backend.honestly(call)


def _scribbles_on_input(backend: Altered, call: Call) -> None:
    if not call.signature.in_place and call.input.size > 4096:
        call.input.storage[call.input.offset] = 7


def _stale_after_a_larger_call(backend: Altered, call: Call) -> None:
    if backend.memory.get("size", 0) > 16 * call.output.size > 16:
        flat_output(call)[-1] = flat_output(call)[0]
    backend.memory["size"] = call.output.size


def _after_a_refusal(backend: Altered, call: Call) -> None:
    if backend.memory.get("last status") == PARAM_NULLPTR:
        flat_output(call)[0] = flat_output(call)[-1]


def _remembers_results(backend: Altered, call: Call) -> None:
    key = str(call)
    if key in backend.memory and call.output.size == 72:
        call.output.view()[...] = backend.memory[key]
    elif call.output.size == 72:
        backend.memory[key] = call.output.view().copy()


def _flips_a_bit(every: int, above: int) -> Execute:
    """In the middle of a float32 output, in one of so many calls that have more elements than `above`."""

    def damage(backend: Altered, call: Call) -> None:
        calls = backend.memory.setdefault("calls", itertools.count(1))
        if call.output.size > above and call.output.dtype == "float32" and next(calls) % every == 0:
            flat_output(call)[call.output.size // 2] ^= np.uint32(1)

    return then(damage)


def _dies(when: Callable[[Call], bool], how: Callable[[], object]) -> Execute:
    return lambda backend, call: how() if when(call) else backend.honestly(call)


FAULTS = [
    Specimen("input-strides-ignored", "expm1", "reads any input as dense").executes(
        restrided("input", as_if_dense)
    ),
    Specimen("output-strides-ignored", "log1p", "writes any output as dense").executes(
        restrided("output", as_if_dense)
    ),
    Specimen("input-offset-ignored", "exp2", "reads from the start of the storage").executes(ignores_offset),
    Specimen("strides-in-16-bits", "exp2", "a stride past 65,535 wraps").executes(
        restrided("input", lambda x: tuple(stride % 2**16 for stride in x.strides))
    ),
    Specimen("broadcast-ignored", "log1p", "a zero stride is read as one").executes(
        restrided("input", lambda x: (*x.strides[:-1], *(stride or 1 for stride in x.strides[-1:])))
    ),
    Specimen("rank-8-loses-an-axis", "expm1", "at rank 8, writes only the first slice").executes(
        leaves(lambda call: slice(call.output.size // 2, None) if len(call.output.shape) == 8 else None)
    ),
    Specimen("output-unwritten", "exp2", "writes nothing").executes(lambda backend, call: None),
    Specimen("tail-unwritten", "log1p", "skips a tail of one element").executes(
        leaves(lambda call: slice(-1, None) if call.output.size % 64 == 1 and call.output.size > 64 else None)
    ),
    Specimen(
        "full-buffer-unwritten", "expm1", "skips the last block when the data fills the buffer exactly"
    ).executes(leaves(lambda call: slice(-8, None) if call.output.view().nbytes == 192 * 1024 else None)),
    Specimen("second-pass-unwritten", "exp2", "stops after one pass of all cores' buffers").executes(
        leaves(lambda call: slice(48 * 49152, None))
    ),
    Specimen("whole-block-store", "expm1", "writes the last 32-byte block whole").executes(
        then(_whole_blocks)
    ),
    Specimen("store-aligned-down", "log1p", "starts writing at the block before an offset").executes(
        then(_aligns_start_down)
    ),
    Specimen("gaps-cleared", "exp2", "clears the gaps of a strided output").executes(_clears_gaps),
    Specimen("input-as-scratch", "log1p", "uses a large input as scratch space").executes(
        then(_scribbles_on_input)
    ),
    Specimen("stale-buffer", "exp2", "a call after a much larger one has a stale last element").executes(
        then(_stale_after_a_larger_call)
    ),
    Specimen("state-after-refusal", "expm1", "the call after a NULL is wrong").executes(
        then(_after_a_refusal)
    ),
    Specimen("stale-result", "log1p", "a repeated descriptor gets the earlier result").executes(
        then(_remembers_results)
    ),
    Specimen("rare-bit-flip", "exp2", "one call in 211 differs in a last bit").executes(
        _flips_a_bit(every=211, above=0)
    ),
    Specimen("race-between-cores", "log1p", "one large call in five differs in a last bit").executes(
        _flips_a_bit(every=5, above=50_000)
    ),
    Specimen("null-is-invalid", "expm1", "NULL gives 161002").answers(
        lambda call, honest: PARAM_INVALID if honest == PARAM_NULLPTR else honest
    ),
    Specimen("catch-all-status", "log1p", "a shape mismatch gives 561103").answers(
        lambda call, honest: (
            INNER_NULLPTR if honest == PARAM_INVALID and call.input.shape != call.output.shape else honest
        )
    ),
    Specimen("compares-only-sizes", "exp2", "accepts another shape of the same size").answers(
        accepts(lambda call: call.input.shape != call.output.shape and call.input.size == call.output.size)
    ),
    Specimen("accepts-float64", "expm1", "accepts float64, which the page excludes", "float64").answers(
        accepts(lambda call: call.output.dtype == "float64")
    ),
    Specimen("accepts-rank-9", "log1p", "accepts rank 9").answers(
        accepts(lambda call: len(call.input.shape) == 9)
    ),
    Specimen("empty-skips-checks", "exp2", "an empty tensor is never validated").answers(
        accepts(lambda call: not call.input.size)
    ),
    Specimen("refuses-int64", "expm1", "refuses int64, as 8.5 does on Ascend 950", "int64").answers(
        refuses(lambda call: True)
    ),
    Specimen("refuses-large", "log1p", "refuses a million elements").answers(
        refuses(lambda call: call.input.size > 10**6, INNER_NULLPTR)
    ),
    Specimen("segfault", "expm1", "segfaults on an offset view", kills_process=True).executes(
        _dies(lambda call: call.input.offset > 0, lambda: os.kill(os.getpid(), signal.SIGSEGV))
    ),
    Specimen("calls-exit", "prod", "calls exit(0) on int8", "int8", kills_process=True).executes(
        _dies(lambda call: True, lambda: os._exit(0))
    ),
    Specimen("pad-hangs", "circular_pad2d", "hangs on the widest pads", kills_process=True).executes(
        _dies(lambda call: min(call["padding"]) >= 2, lambda: time.sleep(3600))
    ),
]
