"""Transposes, rolls, broadcasts, triangles and diagonals, by index arithmetic."""

from __future__ import annotations

import itertools
import math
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
    unflat,
    with_item,
)

_NOT_A_PERMUTATION = "the new order does not name each axis once"


def _transposed(shape: Shape, axes: Shape) -> Move:
    need(sorted(axes) == list(range(len(shape))), "permutation")
    return Move(
        tuple(shape[axis] for axis in axes),
        lambda *at: flat(shape, [at[axes.index(axis)] for axis in range(len(shape))]),
    )


@source(dim=BAD_DIM, permutation=_NOT_A_PERMUTATION)
def permuted(shape: Shape, dims: Shape) -> Move:
    return _transposed(shape, tuple(axis_of(dim, len(shape)) for dim in dims))


@source(permutation=_NOT_A_PERMUTATION, element_count="shape does not have as many elements as x")
def transposed_and_reshaped(shape: Shape, axes: Shape, other: Shape, transpose_first: bool) -> Move:
    need(min(other, default=0) >= 0 and math.prod(other) == math.prod(shape), "element-count")
    if not transpose_first:
        return _transposed(other, axes)
    between = _transposed(shape, axes)
    return Move(other, lambda *at: between.position(*unflat(between.shape, flat(other, at))))


@source(dim=BAD_DIM)
def flattened(shape: Shape, dim: int) -> Move:
    axis = axis_of(dim, max(len(shape), 1))
    width = math.prod(shape[axis:])
    return Move((math.prod(shape[:axis]), width), lambda row, column: row * width + column)


@source(rank=BAD_RANK, groups="groups is not a positive divisor of the number of channels")
def channels_shuffled(shape: Shape, groups: int) -> Move:
    need(len(shape) > 1, "rank")
    need(groups > 0 and shape[1] % groups == 0, "groups")
    return Move(
        shape,
        lambda *at: flat(shape, with_item(at, 1, at[1] % groups * (shape[1] // groups) + at[1] // groups)),
    )


@source(dim=BAD_DIM, lengths="shifts does not hold one value for each of dims, or just one without dims")
def rolled(shape: Shape, shifts: Shape, dims: Shape) -> Move:
    need(len(shifts) == max(len(dims), 1), "lengths")
    if not dims:
        size = math.prod(shape)
        return Move(shape, lambda *at: (flat(shape, at) - shifts[0] % size) % size)
    totals = [0] * len(shape)
    for shift, dim in zip(shifts, dims, strict=True):
        totals[axis_of(dim, len(shape))] += shift
    return Move(
        shape,
        lambda *at: flat(shape, [(k - by % n) % n for k, by, n in zip(at, totals, shape, strict=True)]),
    )


def _tiled(shape: Shape, result: Shape) -> Move:
    added = len(result) - len(shape)
    return Move(result, lambda *at: flat(shape, [k % n for k, n in zip(at[added:], shape, strict=True)]))


@source(broadcast="the input cannot be broadcast to the result's shape")
def expanded(shape: Shape, size: Shape) -> Move:
    need(len(size) >= len(shape) and min(size, default=0) >= 0, "broadcast")
    need(all(old in (1, new) for old, new in zip(shape[::-1], size[::-1], strict=False)), "broadcast")
    return _tiled(shape, size)


@source(**expanded.flaws)
def copied(target: Shape, shape: Shape) -> list[Move]:
    """The positions are in the second tensor."""
    return expanded(shape, target)


def common_shape(first: Shape, second: Shape) -> Shape:
    pairs = itertools.zip_longest(first[::-1], second[::-1], fillvalue=1)
    return tuple(other if size == 1 else size for size, other in pairs)[::-1]


@source(broadcast="self and mask cannot be broadcast together")
def candidates(shape: Shape, mask: Shape) -> Move:
    """What a mask that is true everywhere selects."""
    common = common_shape(shape, mask)
    expanded(mask, common)
    (whole,) = expanded(shape, common)
    return Move((math.prod(common),), lambda k: k if common == shape else whole.position(*unflat(common, k)))


@source(lengths="repeats holds fewer values than self's rank, or more than 8", sign="a repeat is negative")
def repeated(shape: Shape, repeats: Shape) -> Move:
    need(len(shape) <= len(repeats) <= 8, "lengths")
    need(min(repeats, default=0) >= 0, "sign")
    sizes = (*[1] * (len(repeats) - len(shape)), *shape)
    return _tiled(shape, tuple(size * times for size, times in zip(sizes, repeats, strict=True)))


def _triangle(shape: Shape, diagonal: int, side: int) -> Move:
    need(len(shape) > 1, "rank")
    reach = max(-shape[-2], min(diagonal, shape[-1]))
    return Move(shape, lambda *at: np.where(side * (at[-1] - at[-2] - reach) >= 0, flat(shape, at), FILL))


@source(rank=BAD_RANK)
def lower_triangle(shape: Shape, diagonal: int) -> Move:
    return _triangle(shape, diagonal, -1)


@source(rank=BAD_RANK)
def upper_triangle(shape: Shape, diagonal: int) -> Move:
    return _triangle(shape, diagonal, 1)


@source()
def on_a_diagonal(shape: Shape, diagonal: int) -> Move:
    side = math.prod(shape) + abs(diagonal)
    return Move(
        (side, side), lambda row, column: np.where(column - row == diagonal, np.minimum(row, column), FILL)
    )


@source(rank=BAD_RANK)
def to_or_from_a_diagonal(shape: Shape, diagonal: int) -> Move | list[Move]:
    need(len(shape) <= 2, "rank")
    if len(shape) < 2:
        return on_a_diagonal(shape, diagonal)
    row, column = max(-diagonal, 0), max(diagonal, 0)
    return Move(
        (max(min(shape[0] - row, shape[1] - column), 0),), lambda k: flat(shape, (row + k, column + k))
    )


@source(rank=BAD_RANK, cube="selfRef has more than two dimensions, and they differ in length")
def diagonal_filled(shape: Shape, value: object, wrap: bool) -> Move:
    need(len(shape) > 1, "rank")
    need(len(shape) == 2 or len(set(shape)) == 1, "cube")

    def position(first: Any, *others: Any) -> Any:
        # A tall matrix that wraps has one row without a filled element between two diagonals.
        place = first % (shape[1] + 1) if wrap else first
        return np.where(sum(k != place for k in others) == 0, FILL, flat(shape, (first, *others)))

    return Move(shape, position)
