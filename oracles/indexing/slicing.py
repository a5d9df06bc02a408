"""The NumPy index that each kind of slice stands for, and the shapes of slices and diagonals."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oracles.indexing.moves import Shape

Index = tuple[Any, ...]


def shape_at(shape: Shape, index: Index) -> Shape:
    """Indexing a broadcast array takes no memory."""
    return tuple(np.broadcast_to(False, shape)[index].shape)


def on_axes(rank: int, starts: Shape, ends: Shape, dims: Sequence[int], steps: Shape) -> Index:
    """An axis that one of the arrays does not reach stays whole."""
    index = [slice(None, None, 1)] * rank
    for dim, *bounds in zip(dims, starts, ends, steps, strict=False):
        index[dim] = slice(*bounds)
    return tuple(index)


def with_masks(starts: Shape, ends: Shape, steps: Shape, *masks: int) -> Index:
    """TensorFlow's StridedSlice. Bit k of each mask is about the kth index."""

    def entry(k: int) -> Any:
        open_start, open_end, ellipsis, new, shrink = (mask >> k & 1 for mask in masks)
        if ellipsis or new:
            return ... if ellipsis else None
        if shrink:
            return starts[k]
        return slice(None if open_start else starts[k], None if open_end else ends[k], steps[k])

    return tuple(map(entry, range(len(steps))))


def diag_shape(shape: Shape, diagonal: int) -> Shape:
    """A matrix gives one of its diagonals, and a vector gives a matrix."""
    if len(shape) < 2:
        return (math.prod(shape) + abs(diagonal),) * 2
    return (max(min(shape[0] - max(-diagonal, 0), shape[1] - max(diagonal, 0)), 0),)
