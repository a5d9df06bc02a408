"""Transposes, rolls, broadcasts, triangles and diagonals."""

from __future__ import annotations

import itertools
import math
import operator

import numpy as np

from oracles.formats import Array
from oracles.indexing.moves import BAD_DIM, BAD_RANK, FILL, Move, Shape, axis_of, counted, need, source

_NOT_A_PERMUTATION = "the new order does not name each axis once"


def _transposed(shape: Shape, axes: Shape) -> Move:
    need(sorted(axes) == list(range(len(shape))), "permutation")
    return Move(tuple(shape[axis] for axis in axes), lambda: counted(shape).transpose(axes))


@source(dim=BAD_DIM, permutation=_NOT_A_PERMUTATION)
def permuted(shape: Shape, dims: Shape) -> Move:
    return _transposed(shape, tuple(axis_of(dim, len(shape)) for dim in dims))


@source(permutation=_NOT_A_PERMUTATION, element_count="shape does not have as many elements as x")
def transposed_and_reshaped(shape: Shape, axes: Shape, other: Shape, transpose_first: bool) -> Move:
    need(min(other, default=0) >= 0 and math.prod(other) == math.prod(shape), "element-count")
    return Move(other, _transposed(shape, axes).make) if transpose_first else _transposed(other, axes)


@source(dim=BAD_DIM)
def flattened(shape: Shape, dim: int) -> Move:
    axis = axis_of(dim, max(len(shape), 1))
    return Move((math.prod(shape[:axis]), math.prod(shape[axis:])), lambda: counted(shape))


@source(rank=BAD_RANK, groups="groups is not a positive divisor of the number of channels")
def channels_shuffled(shape: Shape, groups: int) -> Move:
    need(len(shape) > 1, "rank")
    need(groups > 0 and shape[1] % groups == 0, "groups")
    return Move(shape, lambda: counted(shape).reshape(shape[0], groups, -1, *shape[2:]).swapaxes(1, 2))


@source(dim=BAD_DIM, lengths="shifts does not hold one value for each of dims, or just one without dims")
def rolled(shape: Shape, shifts: Shape, dims: Shape) -> Move:
    need(len(shifts) == max(len(dims), 1), "lengths")
    axes = [axis_of(dim, len(shape)) for dim in dims]
    if not axes:
        return Move(shape, lambda: np.roll(counted(shape), shifts[0]))
    # The sum of an axis's shifts must not overflow.
    short = [shift % max(shape[axis], 1) for shift, axis in zip(shifts, axes, strict=True)]
    return Move(shape, lambda: np.roll(counted(shape), short, axes))


@source(broadcast="the input cannot be broadcast to the result's shape")
def expanded(shape: Shape, size: Shape) -> Move:
    need(len(size) >= len(shape) and min(size, default=0) >= 0, "broadcast")
    need(all(old in (1, new) for old, new in zip(shape[::-1], size[::-1], strict=False)), "broadcast")
    return Move(size, lambda: np.broadcast_to(counted(shape), size))


@source(**expanded.flaws)
def copied(target: Shape, shape: Shape) -> list[Move]:
    """The positions are in the second tensor."""
    return expanded(shape, target)


@source(broadcast="self and mask cannot be broadcast together")
def candidates(shape: Shape, mask: Shape) -> Move:
    """What a mask that is true everywhere selects."""
    pairs = itertools.zip_longest(shape[::-1], mask[::-1], fillvalue=1)
    common = tuple(other if size == 1 else size for size, other in pairs)[::-1]
    expanded(mask, common)
    return Move((math.prod(common),), expanded(shape, common)[0].make)


@source(lengths="repeats holds fewer values than self's rank, or more than 8", sign="a repeat is negative")
def repeated(shape: Shape, repeats: Shape) -> Move:
    need(len(shape) <= len(repeats) <= 8, "lengths")
    need(min(repeats, default=0) >= 0, "sign")
    sizes = (*[1] * (len(repeats) - len(shape)), *shape)
    return Move(tuple(map(operator.mul, sizes, repeats)), lambda: np.tile(counted(shape), repeats))


def _diagonals(rows: int, columns: int) -> Array:
    return np.arange(columns) - np.arange(rows)[:, None]


@source(rank=BAD_RANK)
def lower_triangle(shape: Shape, diagonal: int) -> Move:
    need(len(shape) > 1, "rank")
    return Move(shape, lambda: np.where(_diagonals(*shape[-2:]) <= diagonal, counted(shape), FILL))


@source(rank=BAD_RANK)
def upper_triangle(shape: Shape, diagonal: int) -> Move:
    need(len(shape) > 1, "rank")
    return Move(shape, lambda: np.where(_diagonals(*shape[-2:]) >= diagonal, counted(shape), FILL))


@source()
def on_a_diagonal(shape: Shape, diagonal: int) -> Move:
    side = math.prod(shape) + abs(diagonal)
    return Move((side, side), lambda: np.diagflat(counted(shape) - FILL, diagonal) + FILL)


@source(rank=BAD_RANK)
def to_or_from_a_diagonal(shape: Shape, diagonal: int) -> Move | list[Move]:
    need(len(shape) <= 2, "rank")
    if len(shape) < 2:
        return on_a_diagonal(shape, diagonal)
    length = min(shape[0] - max(-diagonal, 0), shape[1] - max(diagonal, 0))
    return Move((max(length, 0),), lambda: counted(shape).diagonal(diagonal))


@source(rank=BAD_RANK, cube="selfRef has more than two dimensions, and they differ in length")
def diagonal_filled(shape: Shape, value: object, wrap: bool) -> Move:
    need(len(shape) > 1, "rank")
    need(len(shape) == 2 or len(set(shape)) == 1, "cube")

    def positions() -> Array:
        np.fill_diagonal(result := counted(shape), FILL, wrap)
        return result

    return Move(shape, positions)
