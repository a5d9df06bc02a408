"""Finds out what a wrong output depends on, so that one fault gets one name in every check."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array, convert, raw
from cases.families.base import Attributes, Problem
from cases.inputs.randomness import Stream
from cases.operators import OPERATOR_OF
from conformance.execution.sender import Sender
from conformance.judging.judgement import Fault, Judgement

_SLIGHTLY_WRONG_ULP = 64
_SMALL = 4  # elements
_PROBES = 4


def alone(call: Call, index: int) -> Call:
    """An elementwise call cut down to one of its elements."""
    value = call.input.view().reshape(-1)[index : index + 1]
    return OPERATOR_OF[call.api].build(call.signature, call.dtypes, Problem(value, call.attributes))


def densely(call: Call) -> Call:
    return OPERATOR_OF[call.api].build(
        call.signature, call.dtypes, Problem(call.input.view(), call.attributes)
    )


def _with_place(judgement: Judgement, fault: Fault) -> Fault:
    if fault.kind != "layout" or fault.wrong is None:
        return fault
    place = [int(k) for k in np.unravel_index(fault.wrong.argmax(), judgement.call.output.shape)]
    return replace(fault, remark=f"{fault.remark}. The first wrong element is at index {place}")


def diagnose(sender: Sender, judgement: Judgement) -> list[Fault]:
    faults = [_with_place(judgement, _diagnose(sender, judgement, fault)) for fault in judgement.faults]
    if any(fault.name in (("layout", "view"), ("determinism", "executor-cache")) for fault in faults):
        # A kernel that misreads a view also writes beside it.
        faults = [fault for fault in faults if fault.name != ("memory", "stray-write")]
    return faults


def _diagnose(sender: Sender, judgement: Judgement, fault: Fault) -> Fault:
    call = judgement.call
    if fault.kind in ("crash", "hang", "determinism", "regression") or fault in judgement.deviating:
        return fault
    if sender.uncached and not _has(sender.uncached.send(call), fault):
        return replace(
            fault,
            kind="determinism",
            cause="executor-cache",
            bands=(),
            remark="It is right with the executor cache off",
        )
    elementwise = judgement.errors is not None and fault.index is not None
    if elementwise and fault.kind == "value":
        assert fault.index is not None
        if _holds_its_input(judgement) and _holds_its_input(sender.send(_ordinary(call))):
            return _unwritten(fault)
        single = sender.send(alone(call, fault.index))
        if any(
            other.name == fault.name and (other.ulp or 0) >= (fault.ulp or 0) / 2 for other in single.faults
        ):
            return fault
    if not _has(sender.send(call), fault):
        return replace(
            fault,
            kind="determinism",
            cause="varies",
            bands=(),
            remark="The same call was right when sent again",
        )
    # A view changes the order of a product, and with it whether a slightly wrong one passes.
    if fault.index is None or (not elementwise and (fault.ulp or math.inf) < _SLIGHTLY_WRONG_ULP):
        return fault
    if not all(tensor.is_dense for tensor in call.tensors.values()) and not _wrong_at(
        sender.send(densely(call)), fault.index
    ):
        return replace(
            fault, kind="layout", cause="view", bands=(), remark="The same values are right in dense tensors"
        )
    if fault.kind != "value":
        return fault
    if not elementwise:
        if not _depends_on_size(sender, call):
            return fault
        return replace(fault, kind="layout", cause="size", remark="Small tensors of this rank are right")
    if _holds_its_input(judgement, fault.wrong):
        return _unwritten(fault)
    return replace(
        fault, kind="layout", cause="size", bands=(), remark="The same input is right in a tensor of its own"
    )


def _depends_on_size(sender: Sender, call: Call) -> bool:
    """Whether harmless values are wrong at this shape, and right at several small ones."""
    operator, stream, shape = OPERATOR_OF[call.api], Stream("size"), call.input.shape

    def wrong(shape: Shape, attributes: Attributes) -> bool:
        values = operator.telling(call.dtypes, math.prod(shape), stream).reshape(shape)
        return bool(
            sender.send(operator.build(call.signature, call.dtypes, Problem(values, attributes))).faults
        )

    if call.input.size <= _SMALL or not any(wrong(shape, call.attributes) for _ in range(3)):
        return False
    small = [tuple(stream.integer(1, min(size, 4)) for size in shape) for _ in range(_PROBES)]
    return not any(
        wrong(each, attributes)
        for each in (tuple(min(size, 4) for size in shape), *small)
        for attributes in (
            operator.fit_attributes(each, call.attributes),
            operator.draw_attributes(each, call.input.dtype, stream),
        )
    )


def _ordinary(call: Call) -> Call:
    """The call on a value that no function leaves as it is, as expm1 does a tiny one."""
    problem = Problem(convert([3], call.input.dtype), call.attributes)
    return OPERATOR_OF[call.api].build(call.signature, call.dtypes, problem)


def _holds_its_input(judgement: Judgement, where: Array | None = None) -> bool:
    if not (judgement.call.signature.in_place and judgement.executed):
        return False
    same = raw(judgement.result()) == raw(judgement.call.input.view()).reshape(-1)
    return bool(np.all(same if where is None else same[where]))


def _unwritten(fault: Fault) -> Fault:
    remark = "The wrong elements still hold the input"
    return replace(fault, kind="memory", cause="unwritten", bands=(), ulp=None, remark=remark)


def _has(judgement: Judgement, fault: Fault) -> bool:
    return any(other.name == fault.name for other in judgement.faults)


def _wrong_at(judgement: Judgement, index: int) -> bool:
    return any(fault.wrong is not None and fault.wrong[index : index + 1].any() for fault in judgement.faults)
