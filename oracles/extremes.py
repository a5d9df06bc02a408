"""The largest and smallest elements of rows, and where they lie."""

from __future__ import annotations

import numpy as np

from oracles.casts import widen
from oracles.formats import Array


def comparable(values: Array) -> Array:
    """In a type that NumPy compares quickly, with the same values."""
    return widen(values, np.float32) if values.dtype.name in ("float16", "bfloat16") else values


def same(first: Array, second: Array) -> Array:
    equal = np.asarray(first == second)
    return equal | (np.isnan(first) & np.isnan(second)) if first.dtype.kind == "f" else equal


def extreme(rows: Array, largest: bool, running: bool = False, skip_nan: bool = False) -> Array:
    """One column, or one for each prefix. A NaN wins, unless it is skipped."""
    better = (np.fmax if skip_nan else np.maximum) if largest else (np.fmin if skip_nan else np.minimum)
    with np.errstate(invalid="ignore"):
        return np.asarray(better.accumulate(rows, 1) if running else better.reduce(rows, 1, keepdims=True))


def first_places(rows: Array, extremes: Array) -> Array:
    return np.asarray(same(rows, extremes).argmax(axis=1)[:, None])


def latest_places(rows: Array, running_extremes: Array) -> Array:
    """For each prefix, the last element that has its extreme value."""
    return np.maximum.accumulate(same(rows, running_extremes) * np.arange(rows.shape[1]), axis=1)


def pointed_at(rows: Array, indices: Array, running: bool) -> tuple[Array, Array]:
    """Whether each index lies in its row or prefix, and the element there."""
    inside = (indices >= 0) & (indices <= (np.arange(rows.shape[1]) if running else rows.shape[1] - 1))
    return inside, np.take_along_axis(rows, np.where(inside, indices, 0).astype(np.int64), axis=1)
