"""The folds that pick an element: the largest, the smallest, its index, or any that is true."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cases.abi.call import Typing
from cases.abi.dtypes import Array, convert
from cases.declaring.truths import Bounded, Estimate, Indexed, Truth
from cases.families.reduction.reducers import Batches, Fold, Rows, exactly
from cases.inputs import operands as values_for
from cases.inputs import rows as rows_for
from cases.inputs.randomness import Stream
from cases.inputs.rows import whole_numbers
from cases.rules import deviations
from cases.rules.departures.reduction import INT64_IN_FLOAT32
from oracles import extremes
from oracles.casts import format_of
from oracles.sums import Enclosure

_INDEX_DTYPES = ("int32", "int64")


def axis_of(dim: int, rank: int) -> int | None:
    """None if dim is out of range. A tensor of rank 0 counts as one of rank 1."""
    return dim % max(rank, 1) if -max(rank, 1) <= dim < max(rank, 1) else None


@dataclass(frozen=True)
class Extreme(Fold):
    outputs: str
    """For each output in turn: max, min, argmax or argmin."""
    int64_in_float32: str = ""
    """The product lines on which the vendor's source casts int64 to float32 first."""
    needs_an_element: ClassVar[bool] = True

    @functools.cached_property
    def _ends(self) -> list[bool]:
        """True stands for the largest."""
        return list(dict.fromkeys(name.endswith("max") for name in self.outputs.split()))

    def natural_output(self, dtype: str) -> str:
        return "int64" if self.outputs.startswith("arg") else dtype

    def truths(self, rows: Rows) -> list[Truth] | None:
        if rows.values.dtype.kind == "c":
            return None
        values = extremes.comparable(rows.values)
        best = {largest: extremes.extreme(values, largest, rows.running) for largest in self._ends}
        return [
            self._indices(rows, values, best[largest], largest, out)
            if name.startswith("arg")
            else self._values(rows, values, best[largest], largest)
            for name, out in zip(self.outputs.split(), rows.outs, strict=True)
            for largest in [name.endswith("max")]
        ]

    def _is_narrowed(self, rows: Rows) -> bool:
        on_line = rows.target.aclnn and rows.target.line in self.int64_in_float32.split()
        return on_line and rows.values.dtype == np.int64

    def _values(self, rows: Rows, values: Array, best: Array, largest: bool) -> Bounded:
        def enclose(each: Array) -> Enclosure:
            return exactly(best if each is values else extremes.extreme(each, largest, rows.running))

        def others(first: Enclosure) -> Iterator[Estimate]:
            if fmt := format_of(rows.values.dtype):
                skipping = extremes.extreme(values, largest, rows.running, skip_nan=True)
                # Where every element is skipped, a kernel returns the value that it started from.
                for start in (math.inf, fmt.largest):
                    kept = np.where(np.isnan(skipping), -start if largest else start, skipping)
                    yield rows.estimate(exactly(kept), deviations.NAN_LOST)
            if self._is_narrowed(rows):
                rounded = best.astype(np.float32).astype(np.float64)
                yield rows.estimate(exactly(rounded), INT64_IN_FLOAT32)

        return rows.bounded("the largest" if largest else "the smallest", enclose, values, others)

    def _indices(self, rows: Rows, values: Array, best: Array, largest: bool, out: str) -> Truth:
        preferred = (extremes.latest_places if rows.running else extremes.first_places)(values, best)
        if out not in _INDEX_DTYPES:
            # An index that was cast may no longer name an element, so it is judged only where one wins alone.
            unsure = (extremes.same(values, best).sum(axis=1) > 1) | (best != best).any(axis=1)
            return Bounded("the index", Estimate(rows.to_output(preferred)), undefined=unsure)
        fmt = format_of(rows.values.dtype)

        def pointing(is_right: Callable[[Array], Array]) -> Callable[[Sequence[Array]], Array]:
            def accepts(results: Sequence[Array]) -> Array:
                indices = rows.from_output(results[-1]).reshape(best.shape)
                inside, found = extremes.pointed_at(values, indices, rows.running)
                return rows.to_output(inside & is_right(found))

            return accepts

        def at_the_best(found: Array) -> Array:
            right = extremes.same(found, best)
            if fmt and rows.target.saturating:
                right |= rows.reached_by(~np.isfinite(values)).reshape(best.shape)
            return right

        def past_nan(found: Array) -> Array:
            skipping = extremes.extreme(values, largest, rows.running, skip_nan=True)
            return np.asarray((found == skipping) | np.isnan(skipping))

        mistakes = []
        if fmt:
            mistakes.append((deviations.NAN_LOST, pointing(past_nan)))
        if self._is_narrowed(rows):
            narrowed = pointing(lambda found: found.astype(np.float32) == best.astype(np.float32))
            mistakes.append((INT64_IN_FLOAT32, narrowed))
        if (outside := rows.outside()) is not None:
            mistakes.append((deviations.OUTSIDE_RANGE, lambda results: outside))
        return Indexed(rows.to_output(preferred), pointing(at_the_best), mistakes)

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

    def telling(self, typing: Typing, places: Array, length: int, stream: Stream) -> Array:
        return self._with_winners(typing[0], [places], length, stream.pick(self._ends), stream)

    def rough(self, typing: Typing, count: int, length: int, stream: Stream) -> Array:
        return values_for.spread(typing[0], count * length, stream).reshape(count, length)

    def own_batches(self, typing: Typing) -> dict[str, Batches]:
        dtype = typing[0]

        def seams(typing: Typing, places: Array, length: int, stream: Stream) -> Iterator[Array]:
            return (self._with_winners(dtype, [places], length, end, stream) for end in self._ends)

        def ties(typing: Typing, places: Array, length: int, stream: Stream) -> Iterator[Array]:
            others = stream.choices(rows_for.seams(length, dtype), len(places))
            yield self._with_winners(dtype, [places, others], length, self._ends[0], stream)
            yield convert(np.arange(length)[None] % np.array([[3], [1], [7]]), dtype)

        def ends(typing: Typing, places: Array, length: int, stream: Stream) -> Iterator[Array]:
            """Rows at the ends of the dtype's range, which lose to any wrong starting value."""
            fmt = format_of(convert(0, dtype).dtype)
            limits = convert([fmt.largest, -fmt.largest], dtype) if fmt else values_for.edges(dtype)
            yield np.repeat(np.sort(limits)[[0, -1], None], length, axis=1)

        return {"seams": seams, "ends": ends} | ({"ties": ties} if "arg" in self.outputs else {})


@dataclass(frozen=True)
class Quantifier(Fold):
    every: bool
    """All, and not Any."""

    def natural_output(self, dtype: str) -> str:
        return "bool"

    def truths(self, rows: Rows) -> list[Truth] | None:
        def enclose(values: Array) -> Enclosure:
            true = np.count_nonzero(values != 0, axis=1)
            return exactly(true == rows.length if self.every else true > 0)

        what = "whether all are true" if self.every else "whether any is true"
        return [rows.bounded(what, enclose, extremes.comparable(rows.values))]

    def _true(self, dtype: str, shape: tuple[int, ...], stream: Stream) -> Array:
        """Values that a narrowing cast, a sum, a product or a test of the sign would turn into false."""
        options = convert([1, 2, -1, -2, 64, 256, 2**16, 2**32], dtype)
        if format_of(options.dtype):
            options = np.concatenate([options, convert([0.25, -(2.0**-14), 1e-30], dtype)])
        options = options[(options != 0) & np.isfinite(options)]
        return np.asarray(options[whole_numbers(0, len(options) - 1, shape, stream)])

    def telling(self, typing: Typing, places: Array, length: int, stream: Stream) -> Array:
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
