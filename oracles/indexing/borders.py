"""Operators that reach past a tensor's border: pads and sliding windows, by index arithmetic."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from oracles.formats import Array
from oracles.indexing.moves import FILL, Shape


def sides(shape: Shape, padding: Shape) -> list[tuple[int, int, int]]:
    """(size, before, after) for each padded axis, from the last axis backward."""
    return list(zip(shape[::-1], padding[::2], padding[1::2], strict=False))


def padded_shape(shape: Shape, padding: Shape) -> Shape:
    sizes = [max(sum(axis), 0) for axis in sides(shape, padding)]
    return (*shape[: len(shape) - len(sizes)], *sizes[::-1])


def left_after_crop(size: int, before: int, after: int) -> int:
    return size + min(before, 0) + min(after, 0)


def padded(values: Array, padding: Shape, inward: Callable[[Array, int], Array]) -> Array:
    """`inward` gets places along an axis, which may lie outside it, and its size. It gives places inside."""
    if 0 in (shape := padded_shape(values.shape, padding)):
        return np.empty(shape, values.dtype)
    for axis, (size, before, after) in enumerate(sides(values.shape, padding), 1):
        values = values.take(inward(np.arange(-before, size + after), size), -axis)
    return values


def reflected(places: Array, size: int) -> Array:
    return np.asarray(size - 1 - abs(size - 1 - abs(places)))


def replicated(places: Array, size: int) -> Array:
    return np.asarray(np.clip(places, 0, size - 1))


def cropped(values: Array, padding: Shape) -> Array:
    """What the negative pads leave."""
    kept = [slice(max(-first, 0), min(last, 0) or None) for _, first, last in sides(values.shape, padding)]
    return values[(..., *kept[::-1])]


def filled_around(positions: Array, padding: Shape) -> Array:
    result = np.full(padded_shape(positions.shape, padding), FILL)
    cropped(result, tuple(-pad for pad in padding))[...] = cropped(positions, padding)
    return result
