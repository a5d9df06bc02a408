"""The tiny level: few calls for each entry point, for a simulator that takes seconds a call."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator
from typing import TypeVar

import numpy as np

from cases.abi.call import Call, Operands, Typing
from cases.abi.dtypes import AI_CPU_DTYPES, DTYPES
from cases.checks import statuses
from cases.checks.kinds import CheckKind
from cases.checks.layout_calls import LayoutCalls
from cases.checks.listing import Calls, Check
from cases.declaring.operator import Operator
from cases.inputs.layouts import DENSE, VIEWS, Layout
from cases.inputs.randomness import Stream

T = TypeVar("T")
MOST_CALLS = 50
MOST_ELEMENTS = 2048
_TYPINGS = ("float32", "float16", "bfloat16", "int32", "int64", "int8", "uint8", "bool")
_VALUE_CALLS = (10, 3, 3, 3)  # for the first typings


def _spread(items: Iterable[T], count: int) -> list[T]:
    items = list(items)
    return [items[k * len(items) // count] for k in range(count)] if len(items) > count else items


def _is_small(call: Call) -> bool:
    return all(tensor.size <= MOST_ELEMENTS for tensor in call.tensors.values())


def tiny_checks(operator: Operator) -> Iterator[Check]:
    natural = {
        typing[0]: typing for typing in operator.natural_typings if AI_CPU_DTYPES.isdisjoint(typing[:2])
    }
    typings = [natural[dtype] for dtype in _TYPINGS if dtype in natural] or [operator.plain_typing]
    layouts = LayoutCalls(operator, typings[0], "smoke", typings)
    groups: list[tuple[CheckKind, Typing, int, Calls]] = [
        ("status", ("", ""), 12, functools.partial(_mistakes, operator)),
        *(
            ("value", typing, count, functools.partial(_values, operator, typing))
            for typing, count in zip(typings, _VALUE_CALLS, strict=False)
        ),
        ("layout", typings[0], 11, functools.partial(_layouts, layouts)),
        ("memory", typings[0], 2, layouts.guards),
        ("determinism", typings[0], 3, functools.partial(_repeats, layouts)),
        ("cache", typings[0], 3, functools.partial(_same_descriptors, operator, typings[0])),
    ]
    assert sum(count for _, _, count, _ in groups) <= MOST_CALLS

    def some(make: Calls, count: int, stream: Stream) -> list[Call]:
        return _spread(filter(_is_small, make(stream)), count)

    for typing in operator.natural_typings:
        each = LayoutCalls(operator, typing, "smoke", typings)
        yield Check(operator.api, "layout", "tiny-long", typing, each.ragged)
        if typing != typings[0]:
            yield Check(operator.api, "memory", "tiny", typing, functools.partial(some, each.guards, 1))
    for kind, typing, count, make in groups:
        calls = functools.partial(some, make, count)
        yield Check(
            operator.api,
            kind,
            "tiny",
            typing,
            calls,
            kind == "value",
            "cache" if kind == "cache" else "plain",
        )


def _mistakes(operator: Operator, stream: Stream) -> Iterable[Call]:
    """One call for each rule that a call can break alone."""
    calls = itertools.chain(
        (make() for make in statuses.conditions(operator).values()),
        (operator.plain_call(operator.uniform_typing(dtype)) for dtype in DTYPES),
        (operator.plain_call(operator.typing_for(dtype)) for dtype in DTYPES),
        (operator.plain_call(typing) for dtype in DTYPES for typing in operator.typings_around(dtype)[::3]),
        statuses.on_a_shape(operator, stream),
    )
    by_rule: dict[str, Call] = {}
    own_list = f"{operator.signature.input.removesuffix('Ref')}-dtype"
    for call in calls:
        expectation = operator.expectation(call)
        ids = {rule.id for rule in expectation.broken}
        if own_list in ids and all(id.endswith("-dtype") and id != "same-dtype" for id in ids):
            ids = {own_list}  # where tensors share a dtype, no call breaks only one of their lists
        if len(ids) == 1 and not expectation.deviations and _is_small(call):
            by_rule.setdefault(ids.pop(), call)
    return list(by_rule.values())[:12]


def _values(operator: Operator, typing: Typing, stream: Stream) -> Iterator[Call]:
    def thinned(operands: Operands) -> Operands:
        sizes = {each.size for each in operands if isinstance(each, np.ndarray) and each.ndim}
        if not operator.is_elementwise or len(sizes) != 1 or (size := sizes.pop()) <= MOST_ELEMENTS:
            return operands
        kept = stream.below(size, MOST_ELEMENTS - 3)
        return tuple(each[..., kept] if np.shape(each)[-1:] == (size,) else each for each in operands)

    for problems in operator.inputs.value_sets(typing, "smoke").values():
        calls = (operator.build(typing, thinned(operands)) for operands in problems(stream))
        yield from _spread(
            (call for call in calls if _is_small(call) and operator.expectation(call).valid), 4
        )
    yield operator.build(
        typing, operator.inputs.exact_inputs(typing, operator.inputs.shape_of_size(1003), stream)
    )


def _layouts(calls: LayoutCalls, stream: Stream) -> Iterator[Call]:
    operator, typing = calls.operator, calls.typing
    for shape in (operator.inputs.shape_of_size(259), calls.at_rank((3, 5, 17)), calls.at_rank((4, 37))):
        yield operator.build(typing, operator.inputs.exact_inputs(typing, shape, stream))
    yield calls.call(stream, operator.inputs.empty_shapes()[0])
    yield calls.call(stream, calls.at_rank((3, 5, 17)), VIEWS["scrambled"], DENSE)
    yield calls.call(stream, calls.at_rank((4, 4)), VIEWS["transposed"], VIEWS["stepped"])
    yield calls.call(stream, calls.at_rank((2, 33)), Layout(offset=7), Layout(offset=1))
    shaped = (operator.build(typing, operands) for operands in operator.inputs.shape_problems(typing, stream))
    yield from _spread((call for call in shaped if _is_small(call) and operator.expectation(call).valid), 4)


def _repeats(calls: LayoutCalls, stream: Stream) -> list[Call]:
    operator, typing = calls.operator, calls.typing
    subject = operator.build(
        typing, operator.inputs.order_sensitive(typing, operator.inputs.shape_of_size(67), stream)
    )
    return [subject, calls.call(stream, operator.inputs.shape_of_size(5)), subject]


def _same_descriptors(operator: Operator, typing: Typing, stream: Stream) -> Iterator[Call]:
    shape = operator.inputs.shape_of_size(40)
    return (operator.build(typing, operator.inputs.draw(typing, shape, Stream(0), stream)) for _ in range(3))
