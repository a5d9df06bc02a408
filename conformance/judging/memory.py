"""Checks that a call wrote nowhere but in its output's view."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence

import numpy as np

from cases.abi.call import Shape, Tensor, dense_strides
from cases.abi.dtypes import Array, hex_bits, raw
from cases.declaring.operator import Operator
from cases.messages import msg
from conformance.judging.judgement import Fault, Judgement, Output
from reports.schema.records import Spot

_QUICKER_TO_COPY = 2**15  # bytes; a call through ctypes costs as much
_memcmp = ctypes.CDLL(None).memcmp
_memcmp.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)


def same_bits(first: Array, second: Array) -> bool:
    """For two storages, or the same part of each. NumPy would build an array of booleans first."""
    if first.nbytes <= _QUICKER_TO_COPY:
        return first.tobytes() == second.tobytes()
    return first.nbytes == second.nbytes and not _memcmp(first.ctypes.data, second.ctypes.data, first.nbytes)


def judge(judgement: Judgement) -> None:
    call = judgement.call
    written = {call.owners[key] for key in call.outputs}
    for name in dict.fromkeys(call.owners.values()):
        tensor, after, is_output = call.tensors[name], judgement.observation.storages[name], name in written
        if is_output and judgement.executed:
            if tensor.is_dense and same_bits(tensor.storage[tensor.size :], after[tensor.size :]):
                continue
            after = _with_view_restored(tensor, after)
        if same_bits(tensor.storage, after):
            continue
        changed = np.flatnonzero(raw(tensor.storage) != raw(after))
        first = int(changed[0])
        if not judgement.executed:
            cause, expected = (
                "written-by-stage-1",
                msg("{name} untouched, since stage 2 never ran", name=name),
            )
        elif is_output:
            cause, expected = "stray-write", msg("nothing written outside {name}'s view", name=name)
        else:
            cause, expected = "input-changed", msg("{name} unchanged", name=name)
        actual = msg(
            "{count} elements changed, the first at storage index {index}, to {bits}",
            count=changed.size,
            index=first,
            bits=hex_bits(after[first, ...]),
        )
        spot = Spot(tensor=name, position=first, bits=hex_bits(tensor.storage[first, ...]))
        judgement.faults.append(Fault("memory", cause, expected, actual, changed.size, spot=spot))
    for name in judgement.observation.outcome.overruns:
        cause = "workspace-overrun" if name == "workspace" else "stray-write"
        judgement.faults.append(
            Fault(
                "memory",
                cause,
                msg("nothing written past the end of {name}", name=name),
                "a write beyond its allocation",
            )
        )


def judge_descriptors(judgement: Judgement, operator: Operator) -> None:
    """A caller goes on using its aclTensor, so a changed one spoils the next call."""
    call = judgement.call
    for change in judgement.observation.outcome.descriptors:
        if _reports_a_shape(judgement, operator, change):
            continue
        fault = Fault("memory", "descriptor-changed", "the caller's descriptors unchanged", change)
        if deviation := operator.truths.excuse_for_descriptor(call, change):
            judgement.deviate(deviation, fault)
        else:
            judgement.faults.append(fault)


def _reports_a_shape(judgement: Judgement, operator: Operator, change: str) -> bool:
    """The shape itself is judged with the values."""
    key, _, what = change.partition(": ")
    shape = judgement.observation.outcome.shapes.get(key)
    if key not in operator.packed_outputs or shape is None:
        return False
    is_idle = what.startswith("strides") and math.prod(shape) < 2
    return is_idle or what in (f"shape {[*shape]}", f"strides {[*dense_strides(shape)]}")


def judge_shape(output: Output, legal: Sequence[Shape]) -> None:
    """The caller has no other way to learn how much of a packed output holds the result."""
    shape = output.judgement.observation.outcome.shapes.get(output.key)
    if legal and shape is not None and shape not in legal:
        expected = msg("the shape {shape} reported for {output}", shape=[*legal[0]], output=output.key)
        spot = output.spot(0, output.got[0, ...]).model_copy(update={"shape": list(shape)})
        output.fail(Fault("value", "result-shape", expected, str([*shape]), spot=spot))


def _with_view_restored(tensor: Tensor, after: Array) -> Array:
    restored = after.copy()
    tensor.view(raw(restored))[...] = tensor.view(raw(tensor.storage))
    return restored
