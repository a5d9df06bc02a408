"""Calls that differ from an ordinary one in just one respect."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import DATA_KINDS, Call, Operands, Scalar, Shape, Typing
from cases.abi.dtypes import DTYPES, raw
from cases.abi.kinds import INTEGER_RANGES, item_kind
from cases.checks.layout_calls import at_rank
from cases.checks.recipes import lowered
from cases.declaring.building import arrays_in
from cases.declaring.operator import Operator
from cases.inputs import boundaries, numbers
from cases.inputs.layouts import VIEWS, Layout, place
from cases.inputs.randomness import First, Stream
from oracles.indexing.moves import with_item


def _built(operator: Operator, typing: Typing, operands: Operands) -> Call:
    has_result = not any(operator.shapes.flaws(operands))
    return operator.build(
        typing, operator.inputs.without_undefined(typing, operands) if has_result else operands
    )


def integer_positions(operator: Operator) -> dict[int, range]:
    """The operands that are or hold integers, with the range of their C type."""
    kinds = (item_kind(operator.signature.kinds[name]) for name in operator.signature.operands)
    return {position: INTEGER_RANGES[kind] for position, kind in enumerate(kinds) if kind in INTEGER_RANGES}


def integer_ends(operator: Operator, stream: Stream) -> Iterator[Call]:
    """A library that adds such a number to an index, subtracts it or negates it, overflows."""
    typing, positions = operator.plain_typing, integer_positions(operator)

    def changed(operands: Operands, position: int, end: int, item: int) -> Operands:
        value, ends = operands[position], positions[position]
        number = (ends[-1], ends[0], ends[-2], ends[0] + 1)[end]
        if isinstance(value, int):
            return with_item(operands, position, number)
        return with_item(operands, position, with_item(value, item % len(value), number) if value else value)

    for shape, choose in (((3, 4), First()), ((2, 5, 3), stream), ((4, 4), stream)):
        operands = operator.inputs.draw(typing, at_rank(operator, shape), choose, stream)
        for position, end in itertools.product(positions, range(4)):
            for item in (0, -1) if isinstance(operands[position], tuple) else (0,):
                yield _built(operator, typing, changed(operands, position, end, item))
        for first, second in itertools.combinations(list(positions)[:4], 2):
            for ends in itertools.product((0, 1), repeat=2):
                yield _built(
                    operator, typing, changed(changed(operands, first, ends[0], 0), second, ends[1], 0)
                )


def rank_0_calls(operator: Operator, typing: Typing, stream: Stream) -> Iterator[Call]:
    """Of input tensors that differ in dtype, each in turn has rank 0. It still counts in the promotion."""
    names = operator.signature.named("in", "inout")
    if len({typing[operator.signature.typed.index(name)] for name in names}) < 2:
        return
    operands = operator.inputs.draw(typing, at_rank(operator, (37,)), First(), stream)
    for position in map(operator.signature.operands.index, names):
        if (values := operands[position]) is not None and values.size:
            # Two thirds up by magnitude lies a value that is neither 0 nor an infinity.
            with np.errstate(all="ignore"):
                ordered = values.flat[np.argsort(np.abs(values.astype(np.complex128)), axis=None)]
            call = _built(
                operator, typing, with_item(operands, position, lowered(ordered[: values.size * 2 // 3], 0))
            )
            if operator.expectation(call).valid:
                yield call


def short_destinations(operator: Operator, typing: Typing, stream: Stream) -> Iterator[Call]:
    """Outputs of less than a block, amid live data. A kernel that moves the whole block changes that data."""
    block = boundaries.BLOCK_BYTES // DTYPES[typing[1]].size
    for count, offset in dict.fromkeys([(1, 0), (block - 1, 0), (block // 2, 0), (min(3, block - 1), 5)]):
        layout = Layout(offset=offset)
        operands = operator.inputs.draw(typing, operator.inputs.shape_of_size(count), First(), stream)
        call = operator.build(typing, operands, layout, layout)
        for tensor in call.outputs.values():
            own = tensor.view(raw(tensor.storage)).copy()
            tensor.storage[:] = numbers.assorted(tensor.dtype, tensor.storage.size, stream)
            tensor.view(raw(tensor.storage))[...] = own
        yield call


def near_twins(operator: Operator, typing: Typing, stream: Stream) -> Iterator[Call]:
    """A cache whose key lacks the one difference of two calls runs the second with the first's plan."""
    seed, shape = stream.integer(0, 2**32), at_rank(operator, (2, 6, 6))

    def drawn(typing: Typing = typing, shape: Shape = shape, seed: int = seed) -> Operands:
        return operator.inputs.draw(typing, shape, Stream(seed), stream)

    def twins() -> Iterator[Call]:
        names = operator.signature.typed
        alone = (
            tuple(dtype if name == changed else own for name, own in zip(names, typing, strict=True))
            for changed, dtype in itertools.product(dict.fromkeys(names), DTYPES)
        )
        for other in dict.fromkeys([*filter(operator.is_valid, alone), *operator.natural_typings]):
            yield operator.build(other, drawn(other))
        yield from _other_layouts(operator.build(typing, drawn()))
        for sizes in ((6, 2, 6), (2, 6, 5), (3, 6, 6), (1, 2, 6, 6), (12, 6)):
            yield operator.build(typing, drawn(shape=at_rank(operator, sizes)))
        others = [drawn(seed=seed + turn) for turn in range(1, 9)]
        for position, name in enumerate(operator.signature.operands):
            is_tensor, operands = operator.signature.kinds[name] in DATA_KINDS, drawn()
            values = [each[position] for each in others]
            for value in (
                _other_tensors(operands[position], values) if is_tensor else _near(operands[position], values)
            ):
                yield _built(operator, typing, with_item(operands, position, value))

    first, seen = operator.build(typing, drawn()), set[object]()
    for twin in twins():
        key = twin.descriptors, *(each.offset for each in twin.tensors.values())
        if key not in seen and operator.expectation(twin).valid:
            seen.add(key)
            yield from (first, twin)


def _other_layouts(call: Call) -> Iterator[Call]:
    for key, tensor in list(call.tensors.items())[:8]:
        for layout in (VIEWS["stepped"], VIEWS["transposed"], Layout(offset=8), Layout(broadcast=(0,))):
            if not layout.broadcast or key not in call.outputs:
                moved = replace(place(tensor.dtype, tensor.view(), layout), format=tensor.format)
                yield call.with_tensors({key: moved})


def _other_tensors(own: Any, drawn: list[Any]) -> Iterator[Any]:
    """Absent or present, another shape, and a list that is shorter or in another order."""
    yield from (
        each for each in drawn if [*map(np.shape, arrays_in((each,)))] != [*map(np.shape, arrays_in((own,)))]
    )
    if isinstance(own, tuple) and len(own) > 1:
        yield from (own[:-1], own[::-1])


def _near(own: Any, drawn: list[Any]) -> Iterator[Any]:
    """Other values of an attribute. Of a list, the last item alone changes too."""
    yield from drawn
    if isinstance(own, Scalar):
        yield from (Scalar.of(own.dtype, each) for each in (2, 3))
    elif isinstance(own, bool):
        yield not own
    elif isinstance(own, int):
        yield from (each for each in (own + 1, own - 1) if -128 <= each < 128 and (each >= 0 or own < 0))
    elif isinstance(own, tuple) and own:
        yield from ((*own[:-1], each) for each in _near(own[-1], []))
