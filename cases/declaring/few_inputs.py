"""Inputs for a record whose work is a product of many sizes, so that long rows would cost too much."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from cases.abi.call import Operands, Shape, Typing
from cases.abi.dtypes import Array
from cases.declaring.named_inputs import NamedInputs
from cases.declaring.parts import Problems
from cases.declaring.sizes import Known
from cases.declaring.sparing import SmallInputs
from cases.inputs.designed_rows import Batches, DesignedRows
from cases.inputs.levels import Level, by_level
from cases.inputs.randomness import Chooser, Stream
from cases.inputs.rows import likely_places

_SIDES = (3, 17, 8, 2, 16, 33, 32, 1, 4, 15, 31, 65)


@dataclass(frozen=True, eq=False)
class FewInputs(NamedInputs):
    """The record's `examples` are its only large calls."""

    SETS_LONG_AXES = True

    longest: Shape = ()
    """Of each axis of the first input, in any other call."""

    def _around(self, typing: Typing, shape: Shape, choose: Chooser) -> Known:
        if len(shape) == len(self.longest):
            shape = tuple(
                1 + size % most if size > most else size
                for size, most in zip(shape, self.longest, strict=True)
            )
        return super()._around(typing, shape, choose)

    def _some(self, typing: Typing, stream: Stream) -> Known:
        return self._around(typing, tuple(stream.integer(1, most) for most in self.longest), stream)

    def _value_sizes(self, typing: Typing, level: Level, stream: Stream) -> Iterator[Known]:
        return (self._some(typing, stream) for _ in range(by_level(level, 1, 4, 40)))

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        def problems(name: str, batches: Batches, stream: Stream) -> Iterator[Operands]:
            def make(own: Typing, count: int, length: int) -> Array:
                return stream.pick(
                    list(batches(own, likely_places(count, length, own[0], stream), length, stream))
                )

            for known in self._value_sizes(typing, level, stream):
                yield self._filled(typing, known, name, make, self._subject(known, stream), stream)

        return {
            name: functools.partial(problems, name, each) for name, each in self.rows.batches(typing).items()
        }

    def hard_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        yield self._rough(typing, self._some(typing, stream), stream, stream)

    def boundary_problems(
        self, typing: Typing, sizes: Sequence[int], wide: bool, stream: Stream
    ) -> Iterator[Operands]:
        for _ in range(6 if wide else 2):
            yield self._exact(typing, self._some(typing, stream), stream, stream)

    def model_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        return iter(())


class AroundTiles(SmallInputs, FewInputs):
    """For any rank. In the value checks, the last two axes fill tiles of 16 and 32 or just miss them."""

    MOST_ELEMENTS = 5000
    MOST_LONE_VIEWS = 1

    def _with_sides(self, typing: Typing, rows: int, columns: int, stream: Stream) -> Known:
        shape = (*(stream.integer(1, 3) for _ in range(6)), rows, columns)
        return self._around(typing, shape[-stream.pick(self.operator.ranks[:3]) :], stream)

    def _some(self, typing: Typing, stream: Stream) -> Known:
        return self._with_sides(typing, stream.pick(_SIDES), stream.pick(_SIDES), stream)

    def _value_sizes(self, typing: Typing, level: Level, stream: Stream) -> Iterator[Known]:
        for side in by_level(level, _SIDES[:3], _SIDES, _SIDES * 8):
            yield self._with_sides(typing, side, stream.pick((side, stream.pick(_SIDES))), stream)


class RoughRows(DesignedRows):
    """For a formula that no input makes exact, and that large terms would saturate."""

    def exact(self, typing: Typing, places: Array, length: int, stream: Stream) -> Array:
        return self.rough(typing, len(places), length, stream)

    def beside(self, name: str, dtype: str, count: int, stream: Stream) -> Array:
        return super().beside("random", dtype, count, stream)

    def batches(self, typing: Typing) -> dict[str, Batches]:
        return {"random": super().batches(typing)["random"]}
