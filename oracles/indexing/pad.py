"""Circular padding by index arithmetic."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oracles.formats import Array


def axis_pads(padding: Sequence[int]) -> list[tuple[int, int, int]]:
    """(axis, before, after) for each padded axis; `padding` starts with the last axis."""
    return [(-1 - k, padding[2 * k], padding[2 * k + 1]) for k in range(len(padding) // 2)]


def padded_axes(shape: Sequence[int], padding: Sequence[int]) -> list[tuple[int, int, int]]:
    """(size, before, after) of each padded axis that the shape has."""
    return [(shape[axis], before, after) for axis, before, after in axis_pads(padding)[: len(shape)]]


def left_after_crop(size: int, before: int, after: int) -> int:
    return size + min(before, 0) + min(after, 0)


def circular_pad(values: Array, padding: Sequence[int], crop_first: bool = True) -> Array:
    """Wrap the last axes. A negative pad crops; `crop_first` wraps what is left, as PyTorch does."""
    for axis, before, after in axis_pads(padding):
        size = values.shape[axis]
        start, stop = (max(-before, 0), size - max(-after, 0)) if crop_first else (0, size)
        positions = np.arange(-before, size + after)
        values = np.take(values, start + (positions - start) % max(stop - start, 1), axis=axis, mode="clip")
    return values
