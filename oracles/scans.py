"""Running sums and products of float64 rows, with a bound for each prefix."""

from __future__ import annotations

import numpy as np

from oracles.formats import Array, Format
from oracles.sums import Enclosure, adds_exactly, finite_sizes, padded_roundoff, wider


def so_far(marks: Array) -> Array:
    """Whether each place, or one before it in its row, is marked."""
    return np.logical_or.accumulate(marks, axis=1)


def wrapping(rows: Array, step: np.ufunc) -> Array:
    """The scan of integers in their own type. Unsigned arithmetic is exact modulo every power of two."""
    return np.asarray(step.accumulate(rows.astype(np.uint64), axis=1).astype(rows.dtype))


@np.errstate(all="ignore")
def running_sum(rows: Array, accumulator: Format) -> Enclosure:
    sizes = finite_sizes(rows)
    exact = adds_exactly(sizes, sizes.sum(axis=1), accumulator)
    if exact.all():
        return Enclosure(rows.cumsum(axis=1), np.zeros(rows.shape), np.zeros(rows.shape, np.bool_))
    wide, size = wider(rows, accumulator), wider(sizes, accumulator).cumsum(axis=1)
    additions = np.maximum((sizes > 0).cumsum(axis=1) - 1, 0) * ~exact[:, None]
    radius = additions * padded_roundoff(accumulator, wide) * size
    undefined = (size + radius > accumulator.largest) & (np.arange(rows.shape[1]) > 1)
    if undefined.any():
        undefined &= so_far(rows > 0) & so_far(rows < 0) & ~so_far(np.isnan(rows))
    return Enclosure(wide.cumsum(axis=1), radius, undefined)


def _leaves_range(rows: Array, accumulator: Format) -> Array:
    """Where a run of neighbouring factors overflows or underflows, so that their grouping matters."""
    sizes = finite_sizes(rows)
    logs = np.log2(np.where(sizes > 0, sizes, 1)).cumsum(axis=1)
    rise = logs - np.minimum.accumulate(np.minimum(logs, 0), axis=1)
    fall = np.maximum.accumulate(np.maximum(logs, 0), axis=1) - logs
    may_come_back = so_far((fall > 0) | (rows == 0))
    outside = so_far(fall > -accumulator.emin - 1) | (so_far(rise > accumulator.emax - 1) & may_come_back)
    return np.asarray(outside & ~so_far(np.isnan(rows)) & (np.arange(rows.shape[1]) > 1))


@np.errstate(all="ignore")
def running_product(rows: Array, accumulator: Format) -> Enclosure:
    """A factor that is a power of two never rounds."""
    rounds = np.abs(np.frexp(rows)[0]) != 0.5
    exact = np.count_nonzero(rounds, axis=1).max(initial=0) <= 1
    centre = (rows if exact else wider(rows, accumulator)).cumprod(axis=1)
    sizes, safe = np.abs(centre), 2.0 ** (accumulator.emax // 2 - 2)
    inside = 1 / safe < sizes.min(initial=1) and sizes.max(initial=1) < safe
    radius = np.zeros(rows.shape)
    if not exact:
        roundings = np.maximum(rounds.cumsum(axis=1) - 1, 0)
        radius = np.where(np.isfinite(sizes), sizes, 0) * np.expm1(
            roundings * padded_roundoff(accumulator, centre)
        )
    return Enclosure(
        centre, radius, np.zeros(rows.shape, np.bool_) if inside else _leaves_range(rows, accumulator)
    )
