"""Operators that join a list of tensors."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from cases.abi.call import Call, Operands, Shape, Typing
from cases.abi.dtypes import DTYPES, Array
from cases.declaring.parts import Problems
from cases.families.movement.family import Movement
from cases.inputs import distinct, numbers
from cases.inputs.arrangements import Arguments
from cases.inputs.layouts import place
from cases.inputs.levels import Level
from cases.inputs.randomness import Stream
from cases.rules.promotion import combined
from oracles.indexing.moves import with_item


@dataclass(frozen=True, eq=False)
class Joining(Movement):
    def carrier(self, dtypes: list[str]) -> str | None:
        return combined(self.promise, dtypes)

    def moved(self, call: Call) -> list[tuple[Array, str]]:
        """A tensor of shape [0] takes no part, and so has no say in the common dtype."""
        items = super().moved(call)
        return [item for item in items if item[0].shape != (0,)] or items

    def sketch(self, shape: Shape, arguments: Arguments) -> Arguments:
        return (shape, *arguments[0]), *arguments[1:]

    def _items(self, typing: Typing, shapes: tuple[Shape, ...], stream: Stream) -> tuple[Array, ...]:
        """They are cut from one sample, so that no two of them share an element."""
        ends = np.cumsum([0, *map(math.prod, shapes)])
        values = self.sample(typing, int(ends[-1]), stream)
        return tuple(values[ends[k] : ends[k + 1]].reshape(shape) for k, shape in enumerate(shapes))

    def filled(self, typing: Typing, values: Array, arguments: Arguments, stream: Stream | None) -> Operands:
        shapes, *rest = arguments
        if stream:
            return (values, *self._items(typing, shapes, stream)), *rest
        return (values, *(numbers.harmless(typing[0], shape, 1) for shape in shapes)), *rest

    def problem(self, typing: Typing, shape: Shape, arguments: Arguments, stream: Stream) -> Operands:
        return self._items(typing, (shape, *arguments[0]), stream), *arguments[1:]

    def edge_problems(self, typing: Typing, shape: Shape, stream: Stream) -> Iterator[Operands]:
        yield from super().edge_problems(typing, shape, stream)
        rest = self.plain(typing, shape)[1:]
        others = [with_item(shape, axis, size + 1) for axis, size in enumerate(shape)]
        for other in (*others, (1, *shape), shape[1:], (0,)):
            yield self.problem(typing, shape, ((shape, other), *rest), stream)

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        dtype, sets = typing[0], super().value_sets(typing, level)
        listed = (each for each in self.facts.dtypes.get(self.signature.input, ()) if each in DTYPES)
        narrower = [each for each in listed if each != dtype == combined(self.promise, [dtype, each])]

        def mixed(stream: Stream) -> Iterator[Operands]:
            """The narrower item comes second, and then first."""
            for other in narrower:
                items = tuple(distinct.castable(each, dtype, 70, stream) for each in (dtype, other, other))
                yield from ((items, 0), (items[::-1], -1))
                # A long list is joined in groups, and here only the last group has the wider dtype.
                yield (*(distinct.castable(other, dtype, 3, stream) for _ in range(33)), items[0]), 0

        return sets | {"mixed-items": mixed} if narrower and self.facts.of_kind("promotable") else sets

    def edge_calls(self) -> dict[str, Callable[[], Call]]:
        def with_second(first: str, second: str) -> Call:
            call = self.plain_call(self.typing_for(first))
            item = place(second, numbers.harmless(second, call.input.shape))
            return call.with_tensors({f"{self.signature.input}[1]": item})

        return {
            f"items/{first}-{second}": functools.partial(with_second, first, second)
            for first in ("float32", "int8", "bool", "uint32")
            for second in DTYPES
        }
