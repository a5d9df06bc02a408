"""Scattering: each element of a source goes to the place that an index names."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oracles.bounds import Value
from oracles.bounds.value import grain_of
from oracles.formats import FORMATS, Array
from oracles.indexing.moves import Contested, Shape, flat, with_item


def counted(shape: Shape) -> Array:
    """The flat place of each element."""
    return np.arange(math.prod(shape)).reshape(shape)


def elements(shape: Shape, axis: int, index: Array) -> Array:
    """The flat place that each index names. Along the other axes, it keeps its own coordinates."""
    coordinates = with_item(
        np.indices(index.shape, sparse=True), axis, index.astype(np.int64) % max(shape[axis], 1)
    )
    return np.asarray(flat(shape, coordinates))


def slices(shape: Shape, axis: int, index: Array) -> Array:
    """The flat places of the slice that each index names along an axis."""
    return np.take(counted(shape), index.astype(np.int64), axis)


def at_tuples(shape: Shape, index: Array) -> Array:
    """The flat places of the slice that each row of the index names along the first axes."""
    return np.asarray(counted(shape)[tuple(np.moveaxis(index.astype(np.int64), -1, 0))])


def subscript(items: Sequence[Array]) -> tuple[Any, ...]:
    """Beside other items, an empty one stands for a whole axis. That is how torch_npu sends x[:, k]."""
    has_others = any(item.size for item in items)
    return tuple(slice(None) if has_others and not item.size else item for item in items)


def updated(x: Any, places: Array, updates: Any, operation: np.ufunc | None = None) -> Any:
    """With one update for each place. Without an operation they replace, and x holds positions."""
    places, updates = places.reshape(-1), updates.reshape(-1)
    if operation:
        return _combined(x, places, updates, operation)
    result = x.copy()
    result.reshape(-1)[places] = updates
    return Contested(result, places, updates)


def _applied(operation: np.ufunc, first: Array, places: Array, rest: Array) -> Array:
    result = np.array(first, order="C")
    operation.at(result.reshape(-1), places, rest)
    return result


def _combined(x: Any, places: Array, updates: Any, operation: np.ufunc) -> Any:
    """With += or *=, in any order. Each step may be stored in x's dtype, as it is in torch's definition."""
    if not isinstance(x, Value):
        return _applied(operation, x, places, updates)
    if operation in (np.maximum, np.minimum):  # no page says what these make of NaN
        centre = _applied(operation, x.centre, places, updates.centre)
        is_met = np.bincount(places, minlength=x.size).reshape(x.shape) > 0
        return Value(centre, np.where(np.isnan(centre) & is_met, np.inf, 0), x.arithmetic)
    fmt = FORMATS[{"complex64": "float32", "complex128": "float64"}.get(x.dtype, x.dtype)]
    centre, is_product = _applied(operation, x.centre, places, updates.centre), operation is np.multiply
    own, theirs = grain_of(x.centre)(), grain_of(updates.centre)()
    counts = np.bincount(places, minlength=x.size).reshape(x.shape)
    mass = _applied(operation, own.mass, places, theirs.mass)
    step = _applied(np.multiply if is_product else np.minimum, own.step, places, theirs.step)
    # A complex product has four real ones and two sums.
    roundoff = 2.0**-fmt.precision * (3 if is_product and centre.dtype.kind == "c" else 1)
    radius = np.where(mass <= step * 2.0**fmt.precision, 0, np.expm1(counts * roundoff) * mass)

    # The order decides whether a partial result leaves the dtype's range.
    sizes = [np.nan_to_num(each.mass, posinf=0) for each in (own, theirs)]
    if is_product:
        sizes = [np.where(each == 0, 1, each) for each in sizes]
        high = _applied(operation, np.maximum(sizes[0], 1), places, np.maximum(sizes[1], 1))
        low = _applied(operation, np.minimum(sizes[0], 1), places, np.minimum(sizes[1], 1))
        unknown = (high > fmt.largest / 2) | (low < fmt.smallest_normal)
    else:
        unknown = _applied(operation, sizes[0], places, sizes[1]) > fmt.largest / 2
    if centre.dtype.kind == "c":
        unknown = (unknown | ~np.isfinite(centre)) & (counts > 0)
    elif (single := counts < 2).any():  # one step is rounded correctly, and has no order
        radius, unknown = np.where(single, np.spacing(np.abs(centre)), radius), unknown & ~single
    if updates.has_error:
        errors = np.nan_to_num(updates.radii / theirs.mass, posinf=np.inf) if is_product else updates.radii
        carried = _applied(np.add, np.zeros(x.shape, errors.dtype), places, errors)
        unknown |= np.isinf(carried)
        carried = np.expm1(carried) * mass if is_product else carried
        rounding = np.where(counts > 1, np.expm1(counts * roundoff) * (mass + carried), radius)
        radius = np.where(carried > 0, rounding + carried, radius)
    return Value(centre, np.where(unknown, np.inf, np.where(np.isfinite(centre), radius, 0)), x.arithmetic)
