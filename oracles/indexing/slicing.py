"""Slices, splits and assignment to a slice, by index arithmetic."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from oracles.indexing.moves import BAD_DIM, BAD_RANK, Move, Shape, axis_of, flat, need, source, with_item

_BAD_STEP = "a step is not positive"
_BAD_LENGTHS = "the arrays differ in length"


class Run(NamedTuple):
    """The places that a slice takes along one axis."""

    first: int
    length: int
    step: int = 1


def run_of(size: int, start: int | None, end: int | None, step: int) -> Run:
    """A negative bound counts from the end, and one outside the axis is clamped. None leaves a side open."""
    low, high = (0, size) if step > 0 else (-1, size - 1)

    def bound(given: int | None, open_side: int) -> int:
        if given is None:
            return open_side
        return min(max(given + size if given < 0 else given, low), high)

    first, last = bound(start, low if step > 0 else high), bound(end, high if step > 0 else low)
    return Run(first, max(-((first - last) // step), 0), step)


def _whole(shape: Shape) -> tuple[Run, ...]:
    return tuple(Run(0, size) for size in shape)


def _taken(shape: Shape, runs: Sequence[Run]) -> Move:
    return Move(
        tuple(run.length for run in runs),
        lambda *at: flat(shape, [run.first + k * run.step for k, run in zip(at, runs, strict=True)]),
    )


def _runs(shape: Shape, starts: Shape, ends: Shape, dims: Shape, steps: Shape) -> Sequence[Run]:
    axes, runs = [axis_of(dim, len(shape)) for dim in dims], _whole(shape)
    need(len(set(axes)) == len(axes), "dim-repeated")
    need(min(steps, default=1) > 0, "step")
    need(len(starts) == len(ends) == len(dims) == len(steps), "lengths")
    for axis, *bounds in zip(axes, starts, ends, steps, strict=True):
        runs = with_item(runs, axis, run_of(shape[axis], *bounds))
    return runs


@source(dim=BAD_DIM, step=_BAD_STEP)
def sliced(shape: Shape, dim: int, start: int, end: int, step: int) -> Move:
    return _taken(shape, _runs(shape, (start,), (end,), (dim,), (step,)))


@source(dim=BAD_DIM, dim_repeated="an axis is named twice", step=_BAD_STEP, lengths=_BAD_LENGTHS)
def sliced_on_axes(shape: Shape, starts: Shape, ends: Shape, dims: Shape, steps: Shape) -> Move:
    return _taken(shape, _runs(shape, starts, ends, dims, steps))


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
    runs: list[Run] = []
    result: list[int] = []
    for k, (start, end, step) in enumerate(zip(starts, ends, steps, strict=True)):
        rest = shape[len(runs) :]
        if ellipsis >> k & 1:
            runs += _whole(rest[:spare])
            result += rest[:spare]
        elif new >> k & 1:
            result.append(1)
        elif shrink >> k & 1:
            need(-rest[0] <= start < rest[0], "index")
            runs.append(Run(start % rest[0], 1))
        else:
            bounds = (None if open_start >> k & 1 else start), (None if open_end >> k & 1 else end)
            runs.append(run_of(rest[0], *bounds, step))
            result.append(runs[-1].length)
    rest = shape[len(runs) :]
    taken = _taken(shape, (*runs, *_whole(rest)))
    # Axes of length 1 come and go without changing the order of the elements.
    out = (*result, *rest)

    def position(*at: Any) -> Any:
        long = (k for k, size in zip(at, out, strict=True) if size != 1)
        return taken.position(*(0 if size == 1 else next(long) for size in taken.shape))

    return Move(out, position)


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
    runs = _runs(shape, starts, ends, dims, steps)
    need(runs[-1].step == 1, "step")
    need(value == tuple(run.length for run in runs), "value-shape")

    def position(*at: Any) -> Any:
        places = [divmod(k - run.first, run.step) for k, run in zip(at, runs, strict=True)]
        outside = sum(
            (left != 0) | (k < 0) | (k >= size) for (k, left), size in zip(places, value, strict=True)
        )
        return np.where(outside, flat(shape, at), math.prod(shape) + flat(value, [k for k, _ in places]))

    return Move(shape, position)


def _pieces(shape: Shape, axis: int, sizes: Sequence[int]) -> list[Move]:
    whole, starts = _whole(shape), itertools.accumulate(sizes, initial=0)
    return [_taken(shape, with_item(whole, axis, Run(*run))) for run in zip(starts, sizes, strict=False)]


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
