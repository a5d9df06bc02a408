"""Joining a list of tensors."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np

from oracles.formats import Array
from oracles.indexing.moves import (
    BAD_DIM,
    BAD_RANK,
    FILL,
    Move,
    Shape,
    axis_of,
    counted,
    need,
    source,
    with_item,
)


def _items(shapes: Sequence[Shape]) -> list[Array]:
    return list(map(counted, shapes, itertools.accumulate(map(math.prod, shapes), initial=0)))


def _joined(shapes: Sequence[Shape], axis: int) -> Move:
    need(len({(len(each), with_item(each, axis, 0)) for each in shapes}) == 1, "other-dims")
    length = sum(each[axis] for each in shapes)
    return Move(with_item(shapes[0], axis, length), lambda: np.concatenate(_items(shapes), axis))


@source(dim=BAD_DIM, other_dims="the tensors differ in a dimension other than dim")
def concatenated(shapes: Sequence[Shape], dim: int) -> Move:
    """As in torch, a tensor of shape [0] fits any list."""
    shapes = [shape for shape in shapes if shape != (0,)] or shapes
    return _joined(shapes, axis_of(dim, len(shapes[0])))


@source(dim=BAD_DIM, other_dims="the tensors differ in shape")
def stacked(shapes: Sequence[Shape], dim: int) -> Move:
    axis = axis_of(dim, len(shapes[0]) + 1)
    return _joined([(*shape[:axis], 1, *shape[axis:]) for shape in shapes], axis)


@source(dim="dim is not 0", rank=BAD_RANK, chunks="numChunks is not positive")
def chunks_joined(shapes: Sequence[Shape], dim: int, chunks: int) -> Move:
    """Row k holds the kth chunk of each tensor. Zeros fill up a tensor that does not divide evenly."""
    need(dim == 0, "dim")
    need(all(shapes), "rank")
    need(chunks > 0, "chunks")
    widths = [-(-shape[0] // chunks) * math.prod(shape[1:]) for shape in shapes]

    def rows(item: Array, width: int) -> Array:
        return np.pad(item.ravel(), (0, chunks * width - item.size), constant_values=FILL).reshape(
            chunks, width
        )

    return Move((chunks, sum(widths)), lambda: np.hstack([*map(rows, _items(shapes), widths)]))
