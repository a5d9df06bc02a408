"""Finds out what a wrong output depends on, so that one fault gets one name in every check."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import Call, Operands, Shape
from cases.abi.dtypes import FLOATS, Array, raw
from cases.declaring.operator import Operator, remembered
from cases.inputs import numbers
from cases.inputs.layouts import place
from cases.inputs.randomness import Stream
from cases.messages import join, msg, phrase
from cases.rules.deviations import KNOWN_FAULTS
from conformance.execution.sender import Sender
from conformance.judging.judgement import Fault, Judgement, Output

_SLIGHTLY_WRONG_ULP = 64
_SMALL = 4  # elements
_FEW = 64
_PROBES = 4


def typing_of(operator: Operator, call: Call) -> tuple[str, ...]:
    """With a stand-in for the dtype of an optional input that is NULL. A NULL output stays so."""
    absent = operator.optional_names if operator.mode_typings else operator.optional_outputs
    named = zip(call.signature.typed, call.typing, operator.plain_typing, strict=True)
    return tuple(dtype if dtype or name in absent else plain for name, dtype, plain in named)


def alone(operator: Operator, call: Call, fault: Fault) -> Call:
    """An elementwise call cut down to the fault's worst element."""
    shape, one = call.outputs[fault.tensor].shape, (1,) * max(operator.ranks[0], 1)
    where = tuple(map(int, np.unravel_index(fault.index or 0, shape))) if shape else ()

    def cut(values: Array) -> Array:
        element = np.array(np.broadcast_to(values, shape)[where])
        return element.reshape(one if values.ndim or operator.deep else ())

    if lists := call.signature.input_lists:
        item = operator.inputs.with_items(call.operands, [list(call.outputs).index(fault.tensor)])
        named = zip(call.signature.operands, item, strict=True)
        operands = tuple((cut(each[0]),) if name in lists else each for name, each in named)
    else:
        operands = tuple(cut(each) if isinstance(each, np.ndarray) else each for each in call.operands)
    return operator.build(typing_of(operator, call), operands)


def _separately(operands: Operands) -> Operands:
    """With a copy of each array, so that no two are one tensor."""

    def copy(each: Any) -> Any:
        if isinstance(each, tuple):
            return _separately(each)
        return each.copy() if isinstance(each, np.ndarray) else each

    return tuple(map(copy, operands))


def _with_place(judgement: Judgement, fault: Fault) -> Fault:
    if fault.kind != "layout" or fault.wrong is None:
        return fault
    index = Output(judgement, fault.tensor).place(int(fault.wrong.argmax()))
    return replace(
        fault,
        remark=join([fault.remark, msg("The first wrong element is at index {index}", index=index)], ". "),
    )


def diagnose(sender: Sender, judgement: Judgement) -> list[Fault]:
    faults = [_with_place(judgement, _diagnose(sender, judgement, fault)) for fault in judgement.faults]
    if any(fault.name in (("layout", "view"), ("determinism", "executor-cache")) for fault in faults):
        # A kernel that misreads a view also writes beside it.
        faults = [fault for fault in faults if fault.name != ("memory", "stray-write")]
    return faults


def _diagnose(sender: Sender, judgement: Judgement, fault: Fault) -> Fault:
    call, operator = judgement.call, sender.judge.operators[judgement.call.api]
    if fault.kind in ("crash", "hang", "determinism", "regression"):
        return fault
    if fault in judgement.deviating:
        return fault
    elementwise = bool(judgement.errors) and fault.index is not None
    if fault.cause in KNOWN_FAULTS:  # an element that was read from the wrong place may look like one
        return (fault.index is not None and _of_the_layout(sender, call, fault, elementwise)) or fault
    if sender.uncached and not _has(sender.uncached.send(call), fault):
        return replace(
            fault,
            kind="determinism",
            cause="executor-cache",
            bands=(),
            remark="It is right with the executor cache off",
        )
    if elementwise and fault.kind == "value":
        if _holds_its_input(judgement, fault.tensor) and all(
            each.faults and _holds_its_input(each) for each in _plain_judgements(sender, call)
        ):
            return _unwritten(fault)
        if _is_wrong_alone(sender, alone(operator, call, fault), fault):
            return fault
    if fault.cause == "descriptor-changed":
        return fault
    # What the simplest call shows too comes neither from chance nor from the size.
    is_general = (
        fault.index is not None
        and not (elementwise and fault.kind == "value")
        and all(_has(each, fault) for each in _plain_judgements(sender, call))
    )
    if is_general and fault.kind == "memory":
        return fault
    if not is_general and not _has(sender.send(call), fault):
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
    if found := _of_the_layout(sender, call, fault, elementwise):
        return found
    if fault.kind != "value":
        return fault
    if not elementwise:
        if is_general or not _depends_on_size(sender, call):
            return fault
        return replace(fault, kind="layout", cause="size", remark="Small tensors of this rank are right")
    if _holds_its_input(judgement, fault.tensor, fault.wrong):
        return _unwritten(fault)
    return replace(
        fault, kind="layout", cause="size", bands=(), remark="The same input is right in a tensor of its own"
    )


def _plain_judgements(sender: Sender, call: Call) -> list[Judgement]:
    """Of the simplest call in these dtypes. Twice, since the first time may suffer from the call before."""
    operator = sender.judge.operators[call.api]
    typing = typing_of(operator, call)
    return remembered(
        sender.probed,
        (call.api, typing),
        lambda: [sender.send(operator.plain_call(typing)) for _ in range(2)],
    )


def _is_wrong_alone(sender: Sender, single: Call, fault: Fault) -> bool:
    """Once one input was wrong alone, another of its sign and binade with as large an error is not tried."""
    inputs: list[object] = [tensor.storage.tobytes() for tensor in single.inputs.values()]
    if fault.bands and single.input.dtype in FLOATS:
        fraction, binade = math.frexp(float(single.input.view().flat[0]))
        inputs = [fraction > 0, binade]
    ulp = fault.ulp or 0
    key = str(single), fault.name, math.frexp(ulp)[1], *inputs
    if key not in sender.probed and any(
        each.name == fault.name and (each.ulp or 0) >= ulp / 2 for each in sender.send(single).faults
    ):
        sender.probed[key] = True
    return key in sender.probed


def _of_the_layout(sender: Sender, call: Call, fault: Fault, elementwise: bool) -> Fault | None:
    operator = sender.judge.operators[call.api]
    for cause, when, operands in _plainer_forms(call, elementwise):
        plainer = sender.send(operator.build(typing_of(operator, call), operands))
        if plainer.executed and not _wrong_at(plainer, fault):
            remark = msg("The same values are right {when}", when=phrase(when))
            return replace(fault, kind="layout", cause=cause, bands=(), remark=remark)
    return None


def _plainer_forms(call: Call, elementwise: bool) -> Iterator[tuple[str, str, Operands]]:
    """The same values without one thing that a kernel can get wrong, each with its cause and wording."""
    if not all(tensor.is_dense for tensor in call.tensors.values()):
        yield "view", "in dense tensors", call.operands
    if len(set(call.owners.values())) < len(call.owners):
        yield "alias", "when each argument is a tensor of its own", _separately(call.operands)
    shapes = {tensor.shape for tensor in call.inputs.values()}
    if elementwise and len(shapes) > 1 and not call.signature.input_lists:
        shape = call.output.shape
        whole = (
            np.broadcast_to(each, shape) if isinstance(each, np.ndarray) else each for each in call.operands
        )
        yield "broadcast", "when the inputs have the result's shape", tuple(whole)


def _depends_on_size(sender: Sender, call: Call) -> bool:
    """Whether harmless values are wrong at this shape, and right at several small ones."""
    operator, stream, shape = sender.judge.operators[call.api], Stream("size"), call.input.shape
    typing = typing_of(operator, call)

    def probe(shape: Shape, same_attributes: bool) -> Call:
        operands = operator.inputs.exact_inputs(typing, shape, stream)
        return operator.build(
            typing, operator.with_attributes_of(call.operands, operands) if same_attributes else operands
        )

    def size(each: Call) -> int:
        return sum(tensor.size for tensor in each.tensors.values())

    # A list's other items, or the attributes, may be what makes the call large.
    as_large = (probe(shape, True) for _ in range(3))
    if max(each.size for each in call.tensors.values()) <= _SMALL or not any(
        sender.send(each).faults for each in itertools.chain(as_large, [_harmless(call)])
    ):
        return False
    shapes = [tuple(min(length, 4) for length in shape)]
    shapes += [
        tuple(stream.integer(min(length, 1), min(length, 4)) for length in shape) for _ in range(_PROBES)
    ]
    probes = (probe(_few_elements(each, stream), same) for each in shapes for same in (True, False))
    wrong = (bool(sender.send(each).faults) for each in probes if size(each) <= 4 * _FEW)
    return not next(wrong, True) and not any(wrong)


def _few_elements(shape: Shape, stream: Stream) -> Shape:
    """At a high rank, even short axes make a large tensor."""
    lengths = list(shape)
    while math.prod(lengths) > _FEW:
        lengths[stream.pick([axis for axis, length in enumerate(lengths) if length == max(lengths)])] -= 1
    return tuple(lengths)


def _harmless(call: Call) -> Call:
    """The same shapes and attributes, with values that any sound algorithm gets right. Indices stay."""
    first = {key: each for key, each in call.inputs.items() if key.partition("[")[0] == call.signature.input}
    floats = {key: each for key, each in call.inputs.items() if each.dtype in FLOATS and not each.tiled}
    return call.with_tensors(
        {
            key: replace(place(each.dtype, numbers.harmless(each.dtype, each.shape)), format=each.format)
            for key, each in (first | floats).items()
        }
    )


def _holds_its_input(judgement: Judgement, key: str = "", where: Array | None = None) -> bool:
    if not (judgement.call.signature.in_place and judgement.executed):
        return False
    before = judgement.call.outputs[key] if key else judgement.call.output
    same = raw(judgement.result(key)) == raw(before.view()).reshape(-1)
    return bool(np.all(same if where is None else same[where]))


def _unwritten(fault: Fault) -> Fault:
    remark = "The wrong elements still hold the input"
    return replace(fault, kind="memory", cause="unwritten", bands=(), ulp=None, remark=remark)


def _has(judgement: Judgement, fault: Fault) -> bool:
    return any(other.name == fault.name for other in judgement.faults)


def _wrong_at(judgement: Judgement, fault: Fault) -> bool:
    there = slice(fault.index, (fault.index or 0) + 1)
    return any(
        each.wrong is not None and each.tensor == fault.tensor and each.wrong[there].any()
        for each in judgement.faults
    )
