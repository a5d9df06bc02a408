"""Joining a list of tensors, by index arithmetic."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from oracles.indexing.moves import (
    BAD_DIM,
    BAD_RANK,
    FILL,
    Move,
    Shape,
    axis_of,
    flat,
    need,
    source,
    with_item,
)


def _owners(lengths: Sequence[int], k: Any) -> tuple[Any, Any]:
    """For places along parts of these lengths: the part, and the place within it."""
    ends = np.cumsum(lengths)
    owner = np.searchsorted(ends, k, side="right")
    return owner, k - (ends - lengths)[owner]


def _starts(shapes: Sequence[Shape]) -> Any:
    return np.cumsum([0, *map(math.prod, shapes)])


def _joined(shapes: Sequence[Shape], axis: int) -> Move:
    first = shapes[0]
    need(len({(len(each), with_item(each, axis, 0)) for each in shapes}) == 1, "other-dims")
    lengths, inner = [each[axis] for each in shapes], first[axis + 1 :]

    def position(*at: Any) -> Any:
        owner, place = _owners(lengths, at[axis])
        row = flat(first[:axis], at[:axis]) * np.array(lengths)[owner] + place
        return _starts(shapes)[owner] + row * math.prod(inner) + flat(inner, at[axis + 1 :])

    return Move(with_item(first, axis, sum(lengths)), position)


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

    def position(row: Any, column: Any) -> Any:
        owner, place = _owners(widths, column)
        starts = _starts(shapes)
        found = starts[owner] + place + row * np.array(widths)[owner]
        return np.where(found < starts[owner + 1], found, FILL)

    return Move((chunks, sum(widths)), position)
