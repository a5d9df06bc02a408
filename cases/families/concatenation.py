"""Joining a list of tensors along one dimension."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cases.abi.call import Call, Operands, Shape, Typing
from cases.abi.dtypes import DTYPES, Array, numeric, raw
from cases.families.base import Operator, Problems
from cases.families.truth import Bounded, Copied, Estimate, Truth
from cases.inputs import boundaries, numbers
from cases.inputs import operands as values_for
from cases.inputs.layouts import place
from cases.inputs.levels import Level
from cases.inputs.randomness import Chooser, Stream
from cases.rules.expectation import SILENT, Rule
from cases.rules.promotion import combined
from oracles.casts import cast
from oracles.joining import joined_along


def _taking_part(items: Iterable[Array]) -> list[Array]:
    """As in torch, a tensor of shape [0] fits any list."""
    items = list(items)
    return [item for item in items if item.shape != (0,)] or items


@dataclass(frozen=True, eq=False)
class Concatenation(Operator):
    FLAWS: ClassVar[Mapping[str, str]] = {
        "dim": "dim is out of range",
        "other-dims": "the tensors differ in a dimension other than dim",
    }

    def flaws(self, operands: Operands) -> Iterable[str]:
        items, dim = _taking_part(operands[0]), operands[1]
        if not -items[0].ndim <= dim < items[0].ndim:
            return ["dim"]
        axis = dim % items[0].ndim
        others = {(item.ndim, item.shape[:axis], item.shape[axis + 1 :]) for item in items}
        return ["other-dims"] * (len(others) > 1)

    def own_rules(self) -> Iterable[Rule]:
        def too_long(call: Call, target: object) -> bool:
            return len(call.tensors_of(self.signature.input)) > 32

        def has_flat_empty_item(call: Call, target: object) -> bool:
            shapes = {tensor.shape for tensor in call.inputs.values()}
            return (0,) in shapes and any(len(shape) != 1 for shape in shapes)

        yield Rule("list-length", "the list holds more than 32 tensors", too_long, SILENT)
        yield Rule(
            "flat-empty", "an empty tensor has another rank than the rest", has_flat_empty_item, SILENT
        )

    def out_shapes(self, operands: Operands) -> list[Shape]:
        items, dim = _taking_part(operands[0]), operands[1]
        shape = list(items[0].shape)
        shape[dim] = sum(item.shape[dim] for item in items)
        return [tuple(shape)]

    def truth(self, call: Call) -> list[Truth] | None:
        dim, dtypes = call.operands[1], [tensor.dtype for tensor in call.inputs.values()]
        if {*dtypes} == {call.output.dtype}:
            return [Copied((joined_along([raw(item) for item in _taking_part(call.operands[0])], dim),))]
        common = combined(self.promise, dtypes)
        if common is None:
            return None
        items = _taking_part(
            numeric(item, dtype) for item, dtype in zip(call.operands[0], dtypes, strict=True)
        )

        def through(dtype: str) -> Estimate:
            held_as = DTYPES["complex64" if dtype == "complex32" else dtype].numpy
            return Estimate(joined_along([cast(item, held_as) for item in items], dim))

        return [
            Bounded(
                "the cast of the input",
                through(common),
                lambda: [through(call.output.dtype)],
                signed_zeros=True,
            )
        ]

    def sample(self, typing: Typing, count: int, stream: Stream) -> Array:
        if typing[0] != typing[1]:
            return values_for.spread(typing[0], count, stream)
        return numbers.random_bits(typing[0], count, stream)

    def _item(self, typing: Typing, shape: Shape, axis: int, size: int, stream: Stream) -> Array:
        other = (*shape[:axis], size, *shape[axis + 1 :]) if shape else ()
        return self.sample(typing, math.prod(other), stream).reshape(other)

    def complete(self, typing: Typing, values: Array, choose: Chooser, stream: Stream) -> Operands:
        axis = choose.integer(0, max(values.ndim - 1, 0))
        sizes = [
            choose.pick((2, 1, 3, 9)) for _ in range(choose.pick((1, 2, 0, 4)) if values.size < 2**16 else 1)
        ]
        sizes = [min(size, values.shape[axis] + 1) if values.ndim else size for size in sizes]
        items = (values, *(self._item(typing, values.shape, axis, size, stream) for size in sizes))
        return items[::-1] if choose.integer(0, 1) else items, axis - values.ndim * choose.integer(0, 1)

    def plain(self, typing: Typing, shape: Shape) -> Operands:
        return (numbers.harmless(typing[0], shape), numbers.harmless(typing[0], shape, 1)), 0

    def fit(self, operands: Operands) -> Operands:
        items, dim = operands
        return items, dim if -items[0].ndim <= dim < items[0].ndim else -1

    def edge_problems(self, typing: Typing, shape: Shape, stream: Stream) -> Iterator[Operands]:
        first = numbers.harmless(typing[0], shape)
        for dim in range(-len(shape) - 1, len(shape) + 1):
            yield (first, numbers.harmless(typing[0], shape, 1)), dim
        others = [(*shape[:axis], size + 1, *shape[axis + 1 :]) for axis, size in enumerate(shape)]
        for other in (*others, (1, *shape), (0,)):
            yield (first, first.copy(), numbers.harmless(typing[0], other)), 0

    def shape_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        block = max(boundaries.BLOCK_BYTES // DTYPES[typing[0]].size, 2)
        lists = [
            [3],
            [2, 0, 3],
            [0, 0, 1],
            [block - 1, block, block + 1, 1],
            [block] * 3,
            [1] * 32,
            [2] * 33,
            [1] * 70,
        ]
        for sizes in lists:
            for axis in range(3):
                yield tuple(self._item(typing, (3, 2, 5), axis, size, stream) for size in sizes), axis

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        def bit_patterns(stream: Stream) -> Iterator[Operands]:
            values = numbers.bit_patterns(typing[0], stream)
            yield (
                tuple(
                    np.array_split(
                        np.resize(raw(values), (8, values.size // 8 + 5)).view(values.dtype), 3, axis=1
                    )
                ),
                1,
            )

        def mixed(stream: Stream) -> Iterator[Operands]:
            for dtype in self.facts.dtypes.get(self.signature.input, ()):
                if (
                    dtype in DTYPES
                    and dtype != "complex32"
                    and combined(self.promise, [typing[0], dtype]) == typing[0]
                ):
                    yield (
                        (
                            values_for.edges(typing[0]),
                            values_for.edges(dtype),
                            values_for.spread(dtype, 70, stream),
                        ),
                        0,
                    )

        return {"bit-patterns": bit_patterns, "mixed-items": mixed}

    def hard_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        yield (values_for.edges(typing[0]), values_for.spread(typing[0], 70, stream)), 0

    def edge_calls(self) -> dict[str, Callable[[], Call]]:
        def with_second(first: str, second: str) -> Call:
            call = self.plain_call(self.typing_for(first))
            return call.with_tensors(
                {f"{self.signature.input}[1]": place(second, numbers.harmless(second, call.input.shape))}
            )

        return {
            f"items/{first}-{second}": functools.partial(with_second, first, second)
            for first in ("float32", "int8", "bool", "uint32")
            for second in DTYPES
        }
