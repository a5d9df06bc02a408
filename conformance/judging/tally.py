"""Adds graded results up into the accuracy figures of one check."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import Array
from conformance.judging.worst_case import Exact
from oracles.casts import widen
from oracles.functions import Function
from oracles.grading.grading import Grade, Grades, Yardstick, settle_ties
from oracles.grading.vendor import vendor_errors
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
_MOST_PARTS = 64  # of a band, so that a check's memory does not grow with its length


def band_indices(x: Array) -> Array:
    """Indices into BANDS. NaN sorts last, beside Inf."""
    return np.searchsorted(
        BAND_EDGES, np.abs(x if x.dtype.kind == "c" else widen(x, np.float64)), side="right"
    )


def histogram(sizes: Array) -> list[int]:
    largest = sizes.max(initial=0)
    counts = (0 if edge >= largest else int(np.count_nonzero(sizes > edge)) for edge in HISTOGRAM_EDGES)
    above = [sizes.size, *counts, 0]
    return [more - fewer for more, fewer in itertools.pairwise(above)]


def _flushed(grades: Grades) -> Array:
    """Zeros in place of a subnormal that lie inside the limit. They pass, but are no measure of accuracy."""
    zeros = np.asarray(grades.got == 0)
    return zeros & (np.abs(grades.error) > 0.5) & ~grades.failed if zeros.any() else zeros


class Tally:
    def __init__(self, ties_to_settle: int = 2) -> None:
        """mpmath decides that many near ties in each band of a block. The others are counted apart."""
        self._ties_to_settle = ties_to_settle
        self._parts: dict[str, list[Band]] = defaultdict(list)
        self._screened_worst: dict[str, float] = {}
        self.curve: dict[int, float] = {}
        self.sample: Tally | None = None
        """Where set, the histogram and the vendor's figures come from it alone."""
        self.outputs: dict[tuple[str, str], Tally] = {}
        """For each output after the first, by its name and dtype."""
        self.other: Tally | None = None
        """The other backend's, in a differential run."""

    def of_the_other(self) -> Tally:
        self.other = self.other or Tally(self._ties_to_settle)
        return self.other

    def of_output(self, call: Call, key: str) -> Tally:
        """The tensors of a list are one output."""
        name = key.partition("[")[0]
        if name == call.signature.output:
            return self
        return self.outputs.setdefault((name, call.outputs[key].dtype), Tally(self._ties_to_settle))

    def add(self, band: Band) -> None:
        parts = self._parts[band.band]
        parts.append(band)
        if len(parts) > _MOST_PARTS:
            parts[:] = [combined(band.band, parts)]

    def plot(self, power: int, ulp: float) -> None:
        power = power if abs(power) <= _CURVE_DETAIL else power // 16 * 16
        if ulp > self.curve.setdefault(power, 0):
            self.curve[power] = max(self.curve[power], float(f"{ulp:.4g}"))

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
        least, most = magnitudes.min(), magnitudes.max()
        first, last = band_indices(np.array([least, most]))
        if first == last and not np.isnan(most):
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
        if plotted.all():
            self._plot_all(magnitudes, grades.error)
        elif plotted.any():
            self._plot_all(magnitudes[plotted], grades.error[plotted])

    def _plot_all(self, magnitudes: Array, errors: Array) -> None:
        powers = np.frexp(magnitudes)[1] - 1
        # Most inputs come in long runs of one binade.
        starts = np.flatnonzero(np.r_[True, powers[1:] != powers[:-1]])
        powers, sizes = powers[starts], np.maximum.reduceat(np.abs(errors), starts)
        lowest = int(powers.min())
        largest = np.full(powers.max() - lowest + 1, -1.0)
        np.maximum.at(largest, powers - lowest, np.minimum(sizes, LARGEST_ERROR))
        for power, size in enumerate(largest.tolist(), lowest):
            if size >= 0:
                self.plot(power, size)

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
        no_error = np.isnan(grades.error)
        scored = np.flatnonzero(~(no_error | flushed_inside))
        errors, results, true = (
            each if scored.size == got.size else each[scored]
            for each in (grades.error, grades.got, grades.true)
        )
        errors = errors.clip(-LARGEST_ERROR, LARGEST_ERROR)
        sizes = np.abs(errors)
        by_grade = np.bincount(grades.grade[grades.grade != Grade.OK], minlength=Grade.COUNT).tolist()
        vendor = vendor_errors(results, true, yardstick.coarser)
        relative = np.minimum(vendor.relative, LARGEST_ERROR)
        counts = histogram(sizes)
        matching_specials = int(np.count_nonzero((grades.grade == Grade.OK) & no_error))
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
