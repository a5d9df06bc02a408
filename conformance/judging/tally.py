"""Adds graded results up into the accuracy figures of one check."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from cases.abi.dtypes import Array
from conformance.judging.exact import Exact
from oracles.casts import widen
from oracles.functions import Function
from oracles.grading import Grade, Grades, Yardstick, settle_ties
from oracles.vendor import vendor_errors
from reports.schema.accuracy import (
    BAND_EDGES,
    BANDS,
    HISTOGRAM_EDGES,
    LARGEST_ERROR,
    SAMPLED_FIELDS,
    Band,
    Sample,
    band_order,
    combined,
)

_CURVE_DETAIL = 160  # beyond 2^±160, a point of the curve stands for 16 binades


def band_indices(x: Array) -> Array:
    """Indices into BANDS. NaN sorts last, beside Inf."""
    return np.searchsorted(
        BAND_EDGES, np.abs(x if x.dtype.kind == "c" else widen(x, np.float64)), side="right"
    )


def histogram(sizes: Array) -> list[int]:
    above = [sizes.size, *(int(np.count_nonzero(sizes > edge)) for edge in HISTOGRAM_EDGES), 0]
    return [more - fewer for more, fewer in itertools.pairwise(above)]


def _flushed(grades: Grades) -> Array:
    """Zeros in place of a subnormal that lie inside the limit. They pass, but are no measure of accuracy."""
    return np.asarray((grades.got == 0) & (np.abs(grades.error) > 0.5) & ~grades.failed)


class Tally:
    def __init__(self, ties_to_settle: int = 2) -> None:
        """mpmath decides that many near ties in each band of a block. The others are counted apart."""
        self._ties_to_settle = ties_to_settle
        self._parts: dict[str, list[Band]] = defaultdict(list)
        self._screened_worst: dict[str, float] = {}
        self.curve: dict[int, float] = {}
        self.sample: Tally | None = None
        """Where set, the histogram and the vendor's figures come from it alone."""

    def add(self, band: Band) -> None:
        self._parts[band.band].append(band)

    def plot(self, power: int, ulp: float) -> None:
        power = power if abs(power) <= _CURVE_DETAIL else power // 16 * 16
        self.curve[power] = max(self.curve.get(power, 0), float(f"{ulp:.4g}"))

    def bands(self) -> list[Band]:
        bands = [combined(name, self._parts[name]) for name in sorted(self._parts, key=band_order)]
        if self.sample is None:
            return bands
        samples = {band.band: band.model_dump(include=SAMPLED_FIELDS) for band in self.sample.bands()}
        return [band.model_copy(update=samples.get(band.band)) for band in bands]

    def add_errors(
        self,
        name: str,
        errors: Array,
        failed: Array,
        sample: Callable[[int], Sample],
        limit: float | None = None,
        flushed: int = 0,
    ) -> None:
        """For results without a sign of error or a vendor's verdict. `errors` is NaN where there is none."""
        scored = ~np.isnan(errors)
        sizes = np.minimum(errors[scored], LARGEST_ERROR)
        counts = histogram(sizes)
        band = Band(
            band=name,
            count=errors.size,
            scored=sizes.size,
            sampled=errors.size,
            histogram=counts,
            limit=limit,
            flushed=flushed,
        )
        band.failed, band.sum_ulp = int(np.count_nonzero(failed)), float(sizes.sum())
        band.rounded = counts[0] + int(np.count_nonzero(~scored & ~failed)) - flushed
        if sizes.size:
            band.max_ulp, band.worst = float(sizes.max()), sample(int(np.flatnonzero(scored)[sizes.argmax()]))
        self.add(band)

    def add_grades(
        self,
        grades: Grades,
        yardstick: Yardstick,
        function: Function,
        x: Sequence[Array],
        got: Array,
        lead: int = 0,
    ) -> None:
        """`x` and `got` are the graded arrays in their own dtypes. The `lead` operand decides the band."""
        magnitudes = np.abs(grades.x[lead]).astype(np.float64, copy=False)
        first, last = band_indices(np.array([magnitudes.min(), magnitudes.max()]))
        if first == last and not np.isnan(magnitudes).any():
            self._add_band(BANDS[first], grades, yardstick, function, x, got)
        else:
            indices = band_indices(magnitudes)
            for index in np.flatnonzero(np.bincount(indices)):
                inside = indices == index
                self._add_band(
                    BANDS[index],
                    grades.subset(inside),
                    yardstick,
                    function,
                    [each[inside] for each in x],
                    got[inside],
                )
        plotted = ~np.isnan(grades.error) & (magnitudes > 0) & (magnitudes < np.inf) & ~_flushed(grades)
        if plotted.any():
            powers = np.frexp(magnitudes[plotted])[1] - 1
            largest = np.full(powers.max() - powers.min() + 1, -1.0)
            np.maximum.at(
                largest, powers - powers.min(), np.minimum(np.abs(grades.error[plotted]), LARGEST_ERROR)
            )
            for offset in np.flatnonzero(largest >= 0):
                self.plot(int(powers.min() + offset), float(largest[offset]))

    def _add_band(
        self,
        name: str,
        grades: Grades,
        yardstick: Yardstick,
        function: Function,
        x: Sequence[Array],
        got: Array,
    ) -> None:
        near_ties = settle_ties(function, grades, yardstick, self._ties_to_settle)
        flushed_inside = _flushed(grades)
        scored = np.flatnonzero(~np.isnan(grades.error) & ~flushed_inside)
        part = grades if scored.size == got.size else grades.subset(scored)
        errors = np.clip(part.error, -LARGEST_ERROR, LARGEST_ERROR)
        sizes = np.abs(errors)
        by_grade = np.bincount(grades.grade, minlength=Grade.COUNT).tolist()
        vendor = vendor_errors(part.got, part.true, yardstick.coarser)
        relative = np.minimum(vendor.relative, LARGEST_ERROR)
        counts = histogram(sizes)
        matching_specials = int(np.count_nonzero((grades.grade == Grade.OK) & np.isnan(grades.error)))
        band = Band(
            band=name,
            count=got.size,
            scored=scored.size,
            sum_ulp=float(sizes.sum()),
            sum_signed=float(errors.sum()),
            rounded=counts[0] + matching_specials - near_ties,
            near_ties=near_ties,
            failed=by_grade[Grade.INACCURATE] + by_grade[Grade.SPECIAL],
            special=by_grade[Grade.SPECIAL],
            flushed=by_grade[Grade.FLUSHED] + int(np.count_nonzero(flushed_inside)),
            limit=yardstick.limit
            if math.isfinite(yardstick.limit) and (function.is_exact or not function.slack)
            else None,
            sampled=got.size,
            histogram=counts,
            vendor_format=yardstick.coarser.name,
            vendor_missed=int(np.count_nonzero(vendor.missed)),
            vendor_over_cap=int(np.count_nonzero(vendor.over_cap)),
            vendor_sum=float(relative.sum()),
            vendor_max=float(relative.max(initial=0)),
        )
        if scored.size and sizes.max() > self._screened_worst.get(name, -1):
            self._screened_worst[name] = float(sizes.max())
            worst = Exact.of(function, x, got, int(scored[sizes.argmax()]), yardstick)
            band.max_ulp, band.worst = worst.ulp, worst.sample()
        if band.special:
            first = int((grades.grade == Grade.SPECIAL).argmax())
            band.special_example = Exact.of(function, x, got, first, yardstick).sample()
        self.add(band)
