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
from cases.inputs.designed_rows import Batches
from cases.inputs.levels import Level, by_level
from cases.inputs.randomness import Chooser, Stream
from cases.inputs.rows import likely_places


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

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        def problems(name: str, batches: Batches, stream: Stream) -> Iterator[Operands]:
            def make(own: Typing, count: int, length: int) -> Array:
                return stream.pick(
                    list(batches(own, likely_places(count, length, own[0], stream), length, stream))
                )

            for _ in range(by_level(level, 1, 4, 40)):
                known = self._some(typing, stream)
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
