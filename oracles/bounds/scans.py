"""The steps of a formula that give a result for each prefix along an axis."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from oracles.bounds.sums import may_overflow
from oracles.bounds.value import Grain, Value, implements, result_of
from oracles.formats import Array, Format


def so_far(marks: Array, axis: int) -> Array:
    """Whether each place, or one before it, is marked."""
    return np.logical_or.accumulate(marks, axis)


def _has_a_grouping(rows: Array, axis: int) -> Array:
    """Prefixes of three or more elements, without a NaN."""
    return np.asarray((np.ones(rows.shape, np.int64).cumsum(axis) > 2) & ~so_far(np.isnan(rows), axis))


@implements(np.cumsum)
def running_sum(x: Value, axis: int, dtype: Any = None) -> Value:
    sizes, largest = x.finite_magnitude, x.arithmetic.accumulator.largest
    mass = sizes.cumsum(axis)
    radius = np.maximum((sizes > 0).cumsum(axis) - 1, 0) * x.arithmetic.sum_roundoff * mass
    if x.has_error:
        radius += x.radii.cumsum(axis)
    unknown = mass + radius > largest
    if unknown.any():
        unknown = may_overflow(x, functools.partial(np.cumsum, axis=axis))
        radius = np.where(unknown, np.inf, radius)

    def grain(terms: Grain) -> Grain:
        """Of the whole row, since a kernel may take a prefix as the difference of two longer sums."""
        steps = np.broadcast_to(terms.step, x.shape)
        steps = np.where(np.isfinite(x.centre), steps, np.inf) if not x.is_ordinary else steps
        masses = sizes if not x.has_error else np.broadcast_to(terms.mass, x.shape)
        return Grain(steps.min(axis, keepdims=True, initial=np.inf), masses.sum(axis, keepdims=True))

    reach = functools.partial(so_far, axis=axis)
    return result_of(x.centre.cumsum(axis), radius, x, grain=grain, reach=reach, unknown=lambda: unknown)


def _leaves_range(x: Value, axis: int, accumulator: Format) -> Array:
    """Where a run of neighbouring factors overflows or underflows, so that their grouping matters."""
    sizes = x.finite_magnitude
    logs = np.log2(np.where(sizes > 0, sizes, 1)).cumsum(axis)
    rise = logs - np.minimum.accumulate(np.minimum(logs, 0), axis)
    fall = np.maximum.accumulate(np.maximum(logs, 0), axis) - logs
    may_come_back = so_far((fall > 0) | (x.centre == 0), axis)
    overflows = so_far(rise > accumulator.emax - 1, axis) & may_come_back
    return np.asarray(
        (so_far(fall > -accumulator.emin - 1, axis) | overflows) & _has_a_grouping(x.centre, axis)
    )


@implements(np.cumprod)
def running_product(x: Value, axis: int, dtype: Any = None) -> Value:
    """A factor that is a power of two never rounds."""
    if x.has_error or x.centre.dtype.kind == "c":
        raise TypeError("no error bound is known for cumprod of complex or of computed values")
    accumulator, centre = x.arithmetic.accumulator, x.centre.cumprod(axis)
    sizes, safe = np.abs(centre), 2.0 ** (accumulator.emax // 2 - 2)
    roundings = np.maximum((np.abs(np.frexp(x.centre)[0]) != 0.5).cumsum(axis) - 1, 0)
    radius = np.zeros(())
    if roundings.any():
        radius = np.where(np.isfinite(sizes), sizes, 0) * np.expm1(roundings * x.arithmetic.sum_roundoff)
    if not (1 / safe < sizes.min(initial=1) and sizes.max(initial=1) < safe):
        radius = np.where(_leaves_range(x, axis, accumulator), np.inf, radius)
    return Value(centre, radius, x.arithmetic)
