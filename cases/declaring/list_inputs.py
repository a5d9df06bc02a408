"""The operands for a record whose formula combines the tensors of a list, element by element."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator

import numpy as np

from cases.abi.call import Call, Operands, Shape, Typing
from cases.abi.dtypes import DTYPES, Array
from cases.declaring.named_inputs import MakeRows, NamedInputs
from cases.declaring.sizes import ITEMS, Known
from cases.inputs import broadcasting, numbers
from cases.inputs.layouts import place
from cases.inputs.levels import Level, by_level
from cases.inputs.randomness import Stream


class AlongTheList(NamedInputs):
    """A row holds one element of each tensor."""

    def _row_axes(self, known: Known) -> dict[str, tuple[int, ...]]:
        return {self.shapes.lead: ()}

    def _filled(
        self,
        typing: Typing,
        known: Known,
        batch: str,
        make: MakeRows,
        subject: tuple[str, tuple[int, ...]],
        stream: Stream,
    ) -> Operands:
        shapes = self.shapes.shapes_of(self.shapes.lead, known)
        columns = iter(make(typing, max(*map(math.prod, shapes), 1), len(shapes)).T)
        return self._operands(known, lambda name, dtype, shape: np.resize(next(columns), shape), stream)

    def _holding(
        self, typing: Typing, name: str, rows: Array, turn: int, most: int, stream: Stream
    ) -> Iterator[Operands]:
        yield (tuple(rows.T),)

    def _lengths(self, typing: Typing, name: str, level: Level) -> tuple[int, ...]:
        """The vendor's source adds a list in groups of 16."""
        standard = (1, 2, 3, 8, 16, 17, 33)
        return by_level(level, (3, 17), standard, (*standard, 15, 31, 32, 65, 129))

    def model_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        for size, count in ((2**16 + 7, 9), (2**14, 33)):
            if known := self.drawing.around(
                (1,), self.operator.dtypes_by_name(typing), stream, {ITEMS: count}
            ):
                slot = self.drawing.slots(known)[-1]
                if resized := self.drawing.resized(known, {slot: size}, stream):
                    yield self._exact(typing, resized, stream, stream)

    def edge_problems(self, typing: Typing, shape: Shape, stream: Stream) -> Iterator[Operands]:
        first = numbers.harmless(typing[0], shape)
        for other in (shape, *broadcasting.misfits(shape), shape[1:], (1,) * len(shape)):
            yield ((first, first.copy(), numbers.harmless(typing[0], other, 1)),)
            yield ((numbers.harmless(typing[0], other, 1), first),)

    def edge_calls(self) -> dict[str, Callable[[], Call]]:
        def with_second(dtype: str) -> Call:
            call = self.operator.plain_call()
            item = place(dtype, numbers.harmless(dtype, call.input.shape))
            return call.with_tensors({f"{call.signature.input}[1]": item})

        return {f"items/{dtype}": functools.partial(with_second, dtype) for dtype in DTYPES}
