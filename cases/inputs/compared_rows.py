"""Designed rows for operators that pick an element: the largest, the smallest, or any that is true."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cases.abi.call import Typing
from cases.abi.dtypes import Array, convert
from cases.inputs import operands as values_for
from cases.inputs import rows as rows_for
from cases.inputs.designed_rows import Batches
from cases.inputs.randomness import Stream
from cases.inputs.rows import whole_numbers
from cases.inputs.summed_rows import FoldedRows, ScannedRows
from oracles.casts import format_of


@dataclass(frozen=True)
class ExtremeRows(FoldedRows):
    ends: Sequence[bool]
    """The ones that are looked for. True stands for the largest."""
    ties: bool = False

    def _with_winners(
        self, dtype: str, places: Sequence[Array], length: int, largest: bool, stream: Stream
    ) -> Array:
        """Half of the rows lie below 0 and half above, so that the 0 of an idle lane would win in some."""
        count = len(places[0])
        if dtype == "bool":
            rows, has_one = np.full((count, length), not largest), whole_numbers(0, 3, (count,), stream) > 0
            for where in places:
                rows_for.planted(rows, where, has_one == largest)
            return rows
        rows = whole_numbers(10, 49, (count, length), stream)
        # Runners-up that beat each other in turn give a scan something to carry.
        steps = min(length // 8, 20)
        earlier = np.sort(stream.below(length, count * steps).reshape(count, steps), axis=1)
        np.put_along_axis(rows, earlier, 50 + np.arange(steps, dtype=np.int32), axis=1)
        loser = rows_for.likely_places(count, length, dtype, stream)
        rows_for.planted(rows, loser, whole_numbers(1, 9, (count,), stream))
        winners = whole_numbers(70, 99, (count,), stream)
        for where in places:
            rows_for.planted(rows, where, winners)
        rows = rows if largest else 100 - rows
        if rows_for.is_signed(dtype):
            rows -= 100 * whole_numbers(0, 1, (count, 1), stream)
        return convert(rows, dtype)

    def exact(self, typing: Typing, places: Array, length: int, stream: Stream) -> Array:
        return self._with_winners(typing[0], [places], length, stream.pick(self.ends), stream)

    def rough(self, typing: Typing, count: int, length: int, stream: Stream) -> Array:
        return values_for.spread(typing[0], count * length, stream).reshape(count, length)

    def own_batches(self, typing: Typing) -> dict[str, Batches]:
        dtype = typing[0]

        def seams(typing: Typing, places: Array, length: int, stream: Stream) -> Iterator[Array]:
            return (self._with_winners(dtype, [places], length, end, stream) for end in self.ends)

        def ties(typing: Typing, places: Array, length: int, stream: Stream) -> Iterator[Array]:
            others = stream.choices(rows_for.seams(length, dtype), len(places))
            yield self._with_winners(dtype, [places, others], length, self.ends[0], stream)
            yield convert(np.arange(length)[None] % np.array([[3], [1], [7]]), dtype)

        def ends(typing: Typing, places: Array, length: int, stream: Stream) -> Iterator[Array]:
            """Rows at the ends of the dtype's range, which lose to any wrong starting value."""
            fmt = format_of(convert(0, dtype).dtype)
            limits = convert([fmt.largest, -fmt.largest], dtype) if fmt else values_for.edges(dtype)
            yield np.repeat(np.sort(limits)[[0, -1], None], length, axis=1)

        return {"seams": seams, "ends": ends} | ({"ties": ties} if self.ties else {})


class RunningExtremeRows(ScannedRows, ExtremeRows):
    pass


@dataclass(frozen=True)
class TruthRows(FoldedRows):
    every: bool
    """For All, and not for Any."""

    def _true(self, dtype: str, shape: tuple[int, ...], stream: Stream) -> Array:
        """Values that a narrowing cast, a sum, a product or a test of the sign would turn into false."""
        options = convert([1, 2, -1, -2, 64, 256, 2**16, 2**32], dtype)
        if format_of(options.dtype):
            options = np.concatenate([options, convert([0.25, -(2.0**-14), 1e-30], dtype)])
        options = options[(options != 0) & np.isfinite(options)]
        return np.asarray(options[whole_numbers(0, len(options) - 1, shape, stream)])

    def exact(self, typing: Typing, places: Array, length: int, stream: Stream) -> Array:
        """In two rows of three, one element decides against all others."""
        dtype, count = typing[0], len(places)
        rows = self._true(dtype, (count, length if self.every else 1), stream)
        true, false = rows[:, 0].copy(), convert(np.zeros(count), dtype)
        rows = rows if self.every else np.zeros((count, length), rows.dtype)
        decides = whole_numbers(0, 2, (count,), stream) > 0
        return rows_for.planted(rows, places, np.where(decides == self.every, false, true))

    def own_batches(self, typing: Typing) -> dict[str, Batches]:
        def uniform(typing: Typing, places: Array, length: int, stream: Stream) -> Iterator[Array]:
            """A count of true or of false elements wraps on these, and a sum cancels."""
            patterns = np.array([[1, 1], [0, 0], [-0.0, 0], [1, -1], [2, 2], [1, 0]])
            rows = patterns[:, np.arange(length) % 2]
            yield convert(rows if rows_for.is_signed(typing[0]) else np.abs(rows), typing[0])

        return {"uniform": uniform}
