"""The sweep's fast paths. They settle the results that are surely right, and never fail one."""

from __future__ import annotations

import functools

import numpy as np

from cases.abi.dtypes import DTYPES, Array, raw
from conformance.judging.reading_grades import Grader, cast_to
from conformance.judging.tally import band_indices
from conformance.sources.sweep_inputs import Inputs, Numbers, Singles
from oracles.casts import widen
from oracles.formats import FLOAT32
from oracles.sweep import periodic, segments, segments_scoring
from oracles.sweep.segments import FIT_ERROR, SEGMENT, SURELY_ROUNDED
from oracles.sweep.segments_scoring import (
    COLUMNS,
    LARGEST,
    ROUNDED,
    SCORED,
    SETTLED,
    SIGNED,
    TOTAL,
    Bounds,
    Results,
)
from reports.schema.accuracy import BANDS, Band

_BLOCK = 32  # segments given to the screen at once, so that its temporaries stay in cache
_RAMP = np.arange(SEGMENT, dtype=np.uint32)


@functools.cache
def _as_float32(dtype: str) -> Array:
    return widen(np.arange(2**16, dtype=np.uint16).view(DTYPES[dtype].numpy), np.float32)


class Settler:
    """Works on the `count` inputs from number `first`, by the first reading of their call."""

    def __init__(self, inputs: Inputs, grader: Grader, first: int, count: int) -> None:
        self._inputs, self._grader, self._first = inputs, grader, first
        self._loops, self._function = segments_scoring.fastest_loops(), grader.reading.function
        self._starts = (first + np.arange(0, count, SEGMENT)).astype(np.uint32)
        self._scores = np.zeros((len(self._starts), COLUMNS))
        yardstick, self._bounds, self._model = grader.yardstick, None, None
        if yardstick and yardstick.compute.holds(yardstick.out) and not grader.is_complex:
            self._bounds = Bounds.of(self._function, yardstick)
            if isinstance(inputs, Singles) and yardstick.out == FLOAT32:
                self._model = segments.model(
                    self._screen, first, len(self._starts), yardstick.saturating, self._function.signed_zeros
                )
        bands = band_indices(inputs.values(self._starts)[0])
        self._in_band = {band: bands == band for band in np.flatnonzero(np.bincount(bands)).tolist()}
        self._worst: dict[int, tuple[float, int, Array, Array]] = {}

    def _screen(self, numbers: Numbers) -> Array:
        true = self._function.screen(*self._inputs.arguments(numbers, self._grader.reading.casts))
        return np.ascontiguousarray(true, np.float64)

    def _truths(self, numbers: Numbers) -> Array:
        """A row for each segment."""
        if self._model and self._function in periodic.FUNCTIONS:
            starts = np.array(numbers[::SEGMENT], np.uint32).view(np.float32)
            if 1 <= abs(starts[0]) < np.inf:
                return periodic.screen(self._function, starts)
        return self._screen(numbers).reshape(-1, SEGMENT)

    def settle(self, first: int, results: Results) -> Array | None:
        """Take the results of the inputs from `first` on. Returns which are left open, or None if none is."""
        got = results.got
        rows = slice(start := (first - self._first) // SEGMENT, start + len(got))
        scores, settled = self._scores[rows], None
        if self._model and self._bounds:
            model, threshold = self._model[rows], self._bounds.threshold or SURELY_ROUNDED
            self._loops.by_model(results, model.kind, model.quartic, model.right_bits, threshold, scores)
            if self._function.is_exact:  # an error this small is the fit's own
                scores[scores[:, LARGEST] < FIT_ERROR / 8, :ROUNDED] = 0
        if not scores[:, SETTLED].all():
            settled = np.ones(got.shape, np.bool_)
            self._settle_each(first, got, settled, scores)
            settled = None if scores[:, SETTLED].min() == SEGMENT else settled
        self._keep_the_worst(rows, results, settled)
        return None if settled is None else ~settled.reshape(-1)

    def _settle_each(self, first: int, got: Array, settled: Array, scores: Array) -> None:
        rest = np.flatnonzero(scores[:, SETTLED] == 0).tolist()
        for start in range(0, len(rest), _BLOCK):
            block = rest[start : start + _BLOCK]
            if block[-1] - block[0] < len(block):
                run = slice(block[0], block[-1] + 1)
                numbers = range(first + run.start * SEGMENT, first + run.stop * SEGMENT)
                self._settle_block(numbers, got[run], settled[run], scores[run])
            else:
                starts = (first + SEGMENT * np.array(block)).astype(np.uint32)
                parts = settled[block], scores[block]
                self._settle_block((starts[:, None] + _RAMP).reshape(-1), got[block], *parts)
                settled[block], scores[block] = parts

    def _settle_block(self, numbers: Numbers, got: Array, settled: Array, scores: Array) -> None:
        grader = self._grader
        if self._bounds:
            got = got if got.itemsize == 4 else _as_float32(grader.out).take(raw(got))
            self._loops.by_truth(got, self._truths(numbers), self._bounds, settled, scores)
        elif grader.out == "bool":
            true = cast_to(grader.value(self._inputs.arguments(numbers, grader.reading.casts)), "bool")
            np.equal(raw(got), raw(true).reshape(got.shape), out=settled)
            counts = SEGMENT if settled.all() else np.count_nonzero(settled, axis=1)
            scores[:, ROUNDED] = scores[:, SETTLED] = counts
        else:
            settled[...] = False

    def _keep_the_worst(self, rows: slice, results: Results, settled: Array | None) -> None:
        scores = self._scores[rows]
        ranks = scores[:, LARGEST] + (scores[:, SCORED] > 0)
        for band, inside in self._in_band.items():
            row = int(np.where(inside[rows], ranks, -1).argmax())
            if inside[rows.start + row] and (band not in self._worst or ranks[row] > self._worst[band][0]):
                which = slice(None) if settled is None else settled[row]
                numbers = self._starts[rows.start + row] + _RAMP
                got = results.bits(slice(row, row + 1))[0].view(results.got.dtype)
                self._worst[band] = ranks[row], rows.start + row, numbers[which], got[which]

    def worst(self) -> list[tuple[Array, Array]]:
        """The numbers and settled results of each band's worst segment. `bands` leaves them out."""
        return [(numbers, results) for _, _, numbers, results in self._worst.values()]

    def bands(self) -> list[Band]:
        found = []
        for band, inside in self._in_band.items():
            counted = inside.copy()
            if band in self._worst:
                counted[self._worst[band][1]] = False
            sums = np.einsum("r,rc->c", counted.astype(np.float64), self._scores)
            found.append(
                Band(
                    band=BANDS[band] if self._grader.yardstick else "copy",
                    count=int(sums[SETTLED]),
                    scored=int(sums[SCORED]),
                    sum_ulp=sums[TOTAL],
                    sum_signed=sums[SIGNED],
                    rounded=int(sums[ROUNDED]),
                )
            )
        return [band for band in found if band.count]
