"""The largest and smallest elements of rows, and where they lie."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from oracles.casts import widen
from oracles.formats import Array


@dataclass(frozen=True)
class Extreme:
    values: Array
    indices: Array
    """Of the first element that has the value."""


def comparable(values: Array) -> Array:
    """Floats as float64, and integers as they are."""
    return values if values.dtype.kind in "iub" else widen(values, np.float64)


def rows_along(values: Array, dim: int) -> Array:
    """One row for each result of a reduction along `dim`."""
    moved = np.moveaxis(np.atleast_1d(comparable(values)), dim, -1)
    return moved.reshape(-1, moved.shape[-1])


def extreme(rows: Array, largest: bool, skip_nan: bool = False) -> Extreme:
    """A NaN wins, unless it is skipped."""
    better = (np.fmax if skip_nan else np.maximum) if largest else (np.fmin if skip_nan else np.minimum)
    with np.errstate(invalid="ignore"):
        values = better.reduce(rows, axis=1)
    return Extreme(values, _same(rows, values[:, None]).argmax(axis=1))


def _same(first: Array, second: Array) -> Array:
    return np.asarray((first == second) | ((first != first) & (second != second)))


def point_at(rows: Array, indices: Array, values: Array) -> Array:
    """Whether each index lies in its row, at an element that is this value."""
    inside = (indices >= 0) & (indices < rows.shape[1])
    found = rows[np.arange(len(rows)), np.where(inside, indices, 0).astype(np.int64)]
    return np.asarray(inside & _same(found, comparable(values)))
