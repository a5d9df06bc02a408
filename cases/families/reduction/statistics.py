"""Variances, standard deviations and LogSumExp: the folds whose plain formula cancels or overflows."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cases.abi.call import Typing
from cases.abi.dtypes import DTYPES, FLOATS, Array, convert
from cases.declaring.truths import Estimate, Truth
from cases.families.reduction.reducers import Batches, Fold, Rows, exactly, rounded_to
from cases.inputs import rows as rows_for
from cases.inputs.randomness import Stream
from cases.inputs.rows import whole_numbers
from cases.rules.departures.reduction import ROUNDED_MEAN
from oracles import moments, sums
from oracles.casts import widen
from oracles.formats import FLOAT32, FORMATS
from oracles.sums import Enclosure

_SHORT = 32  # in a longer row, one ordinary term changes a bfloat16 result too little


@dataclass(frozen=True)
class Variance(Fold):
    root: bool = False
    """The first output is the standard deviation. A second output is the mean."""

    def truths(self, rows: Rows) -> list[Truth] | None:
        own = FORMATS.get(rows.values.dtype.name)
        if not own or not FLOAT32.holds(own):
            return None
        wide = widen(rows.values, np.float64)
        mean = moments.running_mean(wide, FLOAT32)

        def mean_of(values: Array) -> Enclosure:
            return mean if values is wide else moments.running_mean(values, FLOAT32)

        def about(centre: Enclosure, values: Array = wide) -> Enclosure:
            variance = moments.variance(values, centre, rows.correction, FLOAT32)
            return moments.root(variance, FLOAT32) if self.root else variance

        def stored(out: str, first: Enclosure) -> Iterator[Enclosure]:
            """No page says in which dtype the result is computed, so it may pass through self's."""
            return rounded_to(own, first) if out != own.name else iter(())

        def other_spreads(first: Enclosure) -> Iterator[Estimate]:
            yield from map(rows.estimate, stored(rows.outs[0], first))
            if 1 < rows.length <= rows.correction:
                # The formula divides by 0, and rounding decides whether tiny squares add up to 0.
                squares = moments.variance(wide, mean, 0, FLOAT32)
                yield rows.estimate(exactly(np.full(len(wide), np.inf)))
                yield rows.estimate(exactly(np.where(squares.centre <= squares.radius, np.nan, np.inf)))
            if own is not FLOAT32 and rows.target.aclnn and rows.target.line != "950":
                for sign in (-1, 1):
                    spread = about(replace(mean, centre=own.rounded(mean.centre + sign * mean.radius)))
                    for each in (spread, *stored(rows.outs[0], spread)):
                        yield rows.estimate(each, ROUNDED_MEAN)

        def other_means(first: Enclosure) -> Iterator[Estimate]:
            return map(rows.estimate, stored(rows.outs[1], first))

        what = "the standard deviation" if self.root else "the variance"
        unknown = not rows.length and rows.correction < 0
        truths: list[Truth] = [
            rows.bounded(what, lambda values: about(mean_of(values), values), wide, other_spreads, unknown)
        ]
        if len(rows.outs) > 1:
            truths.append(rows.bounded("the mean", mean_of, wide, other_means))
        return truths

    def telling(self, typing: Typing, places: Array, length: int, stream: Stream) -> Array:
        """In a long row, three outliers carry most of the variance."""
        count = len(places)
        if length <= _SHORT:
            return rows_for.as_dtype(whole_numbers(-9, 12, (count, length), stream), typing[0])
        reach = int(length < 2**17)
        rows, height = whole_numbers(-reach, reach, (count, length), stream), math.isqrt(length)
        for where in (rows_for.likely_places(count, length, typing[0], stream), length - 1, places):
            rows_for.planted(rows, where, whole_numbers(height, 2 * height, (count,), stream))
        return rows_for.as_dtype(rows, typing[0])

    def own_batches(self, typing: Typing) -> dict[str, Batches]:
        return {"large-mean": self._large_mean, "scales": self._scales}

    def _large_mean(self, typing: Typing, places: Array, length: int, stream: Stream) -> Iterator[Array]:
        """The mean of squares less the squared mean loses every digit here. The last row is constant."""
        fmt, count = FORMATS[typing[0]], 12
        bits = np.minimum(whole_numbers(9, 17, (count, 1), stream), fmt.precision - 1)
        means = np.ldexp(stream.uniform(count, 1, 1.9)[:, None], bits) * stream.signs(count)[:, None]
        rows = np.rint(means) + whole_numbers(-2, 2, (count, length), stream)
        rows[-1] = means[-1] / 3
        yield convert(rows, typing[0])

    def _scales(self, typing: Typing, places: Array, length: int, stream: Stream) -> Iterator[Array]:
        """Squares that leave the range of the tensor's dtype, and ones that an added epsilon would swamp."""
        exponents = [-12, -6, 7, 13] if typing[0] == "float16" else [-50, -20, -8, 20, 45]
        rows = stream.uniform(len(exponents) * length, -2, 2).reshape(-1, length)
        yield convert(np.ldexp(rows, np.array(exponents, np.int32)[:, None]), typing[0])


class LogSumExp(Fold):
    def natural_output(self, dtype: str) -> str:
        return dtype if dtype in FLOATS else "float32"

    def truths(self, rows: Rows) -> list[Truth] | None:
        if rows.values.dtype.kind == "c" or rows.values.dtype == np.float64:
            return None
        enclose = functools.partial(sums.log_sum_exp, accumulator=FLOAT32)

        def others(first: Enclosure) -> Iterator[Estimate]:
            if (own := FORMATS.get(rows.values.dtype.name)) and own.name != rows.outs[0]:
                yield from map(rows.estimate, rounded_to(own, first))

        return [rows.bounded("the logsumexp", enclose, widen(rows.values, np.float64), others)]

    def telling(self, typing: Typing, places: Array, length: int, stream: Stream) -> Array:
        """In a long row only three terms count. All are below 0, which is what an idle lane may hold."""
        dtype, count = typing[0], len(places)
        if length <= 8 or dtype == "bool":
            rows = whole_numbers(-4, -1, (count, length), stream)
        else:
            rows = whole_numbers(-100, -80, (count, length), stream)
            level = whole_numbers(-6, -2, (count,), stream)
            for where in (rows_for.likely_places(count, length, dtype, stream), length - 1, places):
                rows_for.planted(rows, where, level)
        return rows_for.as_dtype(rows if rows_for.is_signed(dtype) else rows + 101, dtype)

    def own_batches(self, typing: Typing) -> dict[str, Batches]:
        def far(typing: Typing, places: Array, length: int, stream: Stream) -> Iterator[Array]:
            """exp overflows or underflows on these, unless each row is shifted by its own largest term."""
            levels = np.array([0, 12, -18, 90, -105, 120, 750, -750, 30000, -30000])[:, None]
            levels = levels[np.abs(levels[:, 0]) < 2 ** (8 * DTYPES[typing[0]].size - 1)]
            rows = levels + stream.uniform(len(levels) * length, -2, 0).reshape(-1, length)
            rows[0] = 0
            yield convert(rows if rows_for.is_signed(typing[0]) else np.abs(rows), typing[0])

        return {"far": far} if typing[0] != "bool" else {}
