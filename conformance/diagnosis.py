"""Finds out what a wrong output depends on, so that one fault gets one name in every check."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from cases.call import Call
from cases.dtypes import Array, convert, raw
from cases.operators import OPERATOR_OF
from cases.operators.base import Problem
from conformance.bench import Bench
from conformance.judging.judgement import Fault, Judgement

_SLIGHTLY_WRONG_ULP = 64


def alone(call: Call, index: int) -> Call:
    """An elementwise call cut down to one of its elements."""
    value = call.input.view().reshape(-1)[index : index + 1]
    return OPERATOR_OF[call.api].build(call.signature, call.dtypes, Problem(value, call.attributes))


def densely(call: Call) -> Call:
    return OPERATOR_OF[call.api].build(
        call.signature, call.dtypes, Problem(call.input.view(), call.attributes)
    )


def diagnose(bench: Bench, judgement: Judgement) -> list[Fault]:
    faults = [_diagnose(bench, judgement, fault) for fault in judgement.faults]
    if any(fault.name in (("layout", "view"), ("determinism", "executor-cache")) for fault in faults):
        # A kernel that misreads a view also writes beside it.
        faults = [fault for fault in faults if fault.name != ("memory", "stray-write")]
    return faults


def _diagnose(bench: Bench, judgement: Judgement, fault: Fault) -> Fault:
    call = judgement.call
    if fault.kind in ("crash", "hang", "determinism", "regression") or fault in judgement.deviating:
        return fault
    if bench.uncached and not _has(bench.uncached.attempt(call), fault):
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
        if _holds_its_input(judgement) and _holds_its_input(bench.attempt(_ordinary(call))):
            return _unwritten(fault)
        single = bench.attempt(alone(call, fault.index))
        if any(
            other.name == fault.name and (other.ulp or 0) >= (fault.ulp or 0) / 2 for other in single.faults
        ):
            return fault
    if not _has(bench.attempt(call), fault):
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
        bench.attempt(densely(call)), fault.index
    ):
        return replace(
            fault, kind="layout", cause="view", bands=(), remark="The same values are right in dense tensors"
        )
    if not elementwise or fault.kind != "value":
        return fault
    if _holds_its_input(judgement, fault.wrong):
        return _unwritten(fault)
    return replace(
        fault, kind="layout", cause="size", bands=(), remark="The same input is right in a tensor of its own"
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
