"""Fewer calls for a record with many named sizes, whose cost would otherwise grow with their number."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import ClassVar

from cases.abi.call import Operands, Shape, Typing
from cases.declaring.named_inputs import NamedInputs
from cases.declaring.operator import Operator
from cases.declaring.sizes import Known
from cases.inputs.designed_rows import Batches, DesignedRows
from cases.inputs.levels import Level, by_level
from cases.inputs.randomness import Chooser, Stream


class SparingInputs(NamedInputs):
    """The sizes share out the boundaries and the widths of models. Each check shares them in another way."""

    MOST_LARGE_CALLS = 4

    def _share(self, values: Iterable[int], stream: Stream) -> list[int]:
        return [each for each in values if stream.integer(1, len(self.shapes.free_sizes)) == 1]

    def boundary_problems(
        self, typing: Typing, sizes: Sequence[int], wide: bool, stream: Stream
    ) -> Iterator[Operands]:
        for name in self.shapes.free_sizes:
            yield from self._at_sizes(typing, name, self._share(sizes, stream), stream)

    def _at_widths(
        self, typing: Typing, name: str, widths: Iterable[int], stream: Stream
    ) -> Iterator[Operands]:
        return super()._at_widths(typing, name, self._share(widths, stream), stream)

    def model_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        return itertools.islice(super().model_problems(typing, stream), 8)


class ShortenedInputs(SparingInputs):
    """For a record whose sizes shorten a long shape."""

    SETS_LONG_AXES = True


class SmallInputs(SparingInputs):
    """For a formula that does dozens of steps for each element of its first input."""

    MOST_ELEMENTS: ClassVar[int] = 2**13

    def _around(self, typing: Typing, shape: Shape, choose: Chooser) -> Known:
        while math.prod(shape) > self.MOST_ELEMENTS:
            axis = shape.index(max(shape))
            shape = (*shape[:axis], shape[axis] // 2, *shape[axis + 1 :])
        return super()._around(typing, shape, choose)

    def model_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        """The record's examples stand in for them."""
        return iter(())


class FewerRows(DesignedRows):
    def lengths(self, name: str, level: Level, is_usual: bool) -> tuple[int, ...]:
        every = super().lengths(name, level, is_usual and level == "full")
        return every if name == "seams" else by_level(level, (33,), (7, 300, 4099), every)

    def batches(self, typing: Typing) -> dict[str, Batches]:
        """Only a variance loses digits to a large mean."""
        return {name: each for name, each in super().batches(typing).items() if name != "large-mean"}


def sparing(record: Operator, kind: type[NamedInputs] = SparingInputs) -> Operator:
    inputs = record.inputs
    assert isinstance(inputs, NamedInputs)
    rows = FewerRows() if type(inputs.rows) is DesignedRows else inputs.rows
    return replace(record, inputs=kind(inputs.along, rows, inputs.examples))
