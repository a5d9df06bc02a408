"""Slices, splits and assignment to a slice."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from oracles.formats import Array
from oracles.indexing.moves import BAD_DIM, BAD_RANK, Move, Shape, axis_of, counted, need, source, with_item

_BAD_STEP = "a step is not positive"
_BAD_LENGTHS = "the arrays differ in length"


def _taken(shape: Shape, index: tuple[Any, ...]) -> Move:
    """Indexing a broadcast array gives the shape, and takes no memory."""
    return Move(np.broadcast_to(False, shape)[index].shape, lambda: counted(shape)[index])


def _slices(shape: Shape, starts: Shape, ends: Shape, dims: Shape, steps: Shape) -> tuple[slice, ...]:
    axes = [axis_of(dim, len(shape)) for dim in dims]
    need(len(set(axes)) == len(axes), "dim-repeated")
    need(min(steps, default=1) > 0, "step")
    need(len(starts) == len(ends) == len(dims) == len(steps), "lengths")
    named = dict(zip(axes, map(slice, starts, ends, steps), strict=True))
    return tuple(named.get(axis, slice(None, None, 1)) for axis in range(len(shape)))


@source(dim=BAD_DIM, step=_BAD_STEP)
def sliced(shape: Shape, dim: int, start: int, end: int, step: int) -> Move:
    return _taken(shape, _slices(shape, (start,), (end,), (dim,), (step,)))


@source(dim=BAD_DIM, dim_repeated="an axis is named twice", step=_BAD_STEP, lengths=_BAD_LENGTHS)
def sliced_on_axes(shape: Shape, starts: Shape, ends: Shape, dims: Shape, steps: Shape) -> Move:
    return _taken(shape, _slices(shape, starts, ends, dims, steps))


@source(
    lengths=_BAD_LENGTHS,
    step="a stride is 0, or is negative on an axis that shrinks",
    ellipsis="ellipsisMask has more than one bit",
    masks="a mask has a bit past the last index, or two masks contradict each other",
    index="there are more indices than axes, or an axis shrinks to an element that it does not have",
)
def sliced_with_masks(shape: Shape, starts: Shape, ends: Shape, steps: Shape, *masks: int) -> Move:
    """TensorFlow's StridedSlice. Bit k of each mask is about the kth index."""
    open_start, open_end, ellipsis, new, shrink = masks
    need(len(starts) == len(ends) == len(steps), "lengths")
    need(all(step > 0 or (step < 0 and not shrink >> k & 1) for k, step in enumerate(steps)), "step")
    need(not ellipsis & (ellipsis - 1), "ellipsis")
    need(all(0 <= mask < 2 ** len(steps) for mask in masks), "masks")
    need(not (ellipsis & new or shrink & (ellipsis | new | open_start)), "masks")
    spare = len(shape) - len(steps) + (ellipsis | new).bit_count()
    need(spare >= 0, "index")
    index: list[Any] = []
    axis = 0
    for k, (start, end, step) in enumerate(zip(starts, ends, steps, strict=True)):
        if ellipsis >> k & 1:
            index.append(...)
            axis += spare
        elif new >> k & 1:
            index.append(None)
        elif shrink >> k & 1:
            need(-shape[axis] <= start < shape[axis], "index")
            index.append(start)
            axis += 1
        else:
            index.append(
                slice(None if open_start >> k & 1 else start, None if open_end >> k & 1 else end, step)
            )
            axis += 1
    return _taken(shape, tuple(index))


@source(
    dim="an axis is negative or out of range",
    dim_repeated="an axis is named twice",
    step="a stride is not positive, or that of the last axis is not 1",
    lengths="the arrays do not hold one value for each axis that is sliced",
    value_shape="inputValue does not have the shape of the slice",
)
def slice_assigned(
    shape: Shape, value: Shape, starts: Shape, ends: Shape, steps: Shape, dims: Shape | None
) -> Move:
    dims = tuple(range(len(shape))) if dims is None else dims
    need(dims, "lengths")
    need(min(dims) >= 0, "dim")
    index = _slices(shape, starts, ends, dims, steps)
    need(index[-1].step == 1, "step")
    need(value == _taken(shape, index).shape, "value-shape")

    def positions() -> Array:
        result = counted(shape)
        result[index] = counted(value, result.size)
        return result

    return Move(shape, positions)


def _pieces(shape: Shape, axis: int, sizes: Sequence[int]) -> list[Move]:
    whole = functools.cache(lambda: counted(shape))

    def piece(start: int, size: int) -> Move:
        return Move(with_item(shape, axis, size), lambda: whole().take(np.arange(start, start + size), axis))

    return list(map(piece, itertools.accumulate(sizes, initial=0), sizes))


@source(rank=BAD_RANK, dim=BAD_DIM, sections="just one of splitSections and the dimension is 0")
def split_evenly(shape: Shape, length: int, dim: int) -> list[Move]:
    need(shape, "rank")
    axis = axis_of(dim, len(shape))
    size = shape[axis]
    need((length == 0) == (size == 0), "sections")
    return _pieces(shape, axis, [min(length, size - k) for k in range(0, size, length)] if size else [0])


@source(
    rank=BAD_RANK,
    dim=BAD_DIM,
    sections="the sizes do not add up to the dimension",
    sign="a size is negative",
)
def split_into(shape: Shape, sizes: Shape, dim: int) -> list[Move]:
    need(shape, "rank")
    axis = axis_of(dim, len(shape))
    need(sum(sizes) == shape[axis], "sections")
    need(min(sizes, default=0) >= 0, "sign")
    return _pieces(shape, axis, sizes)
