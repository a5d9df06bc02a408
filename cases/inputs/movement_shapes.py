"""The shapes that suit an operator which moves data, and problems that a random draw would seldom find."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator

from cases.abi.call import Shape
from cases.inputs.arrangements import Arguments
from oracles.indexing.moves import with_item

Examples = Callable[[int], Iterable[tuple[Shape, Arguments]]]
"""Given the number of elements in a block, pairs of a first input's shape and drawn arguments."""
# The vendor's source works through a list in groups of 32, 64 or 512.
_LIST_LENGTHS = (32, 33, 65, 513)


def short_diagonal(shape: Shape) -> Shape:
    """The output grows as the square of the input, so a long input is cut until that has as many elements."""
    most = max(math.isqrt(math.prod(shape)), 300)
    while math.prod(shape) > most:
        axis = shape.index(max(shape))
        shape = with_item(shape, axis, max(shape[axis] * most // math.prod(shape), 1))
    return shape


def matrix_or_short_diagonal(shape: Shape) -> Shape:
    return shape if len(shape) == 2 else short_diagonal(shape)


def matrix_or_cube(shape: Shape) -> Shape:
    if (rank := len(shape)) < 3:
        return shape
    side = next(side for side in itertools.count() if side**rank >= math.prod(shape))
    return (min(side, 4) if rank > 6 else side,) * rank


def with_composite_channels(shape: Shape) -> Shape:
    """With a prime number of channels, every shuffle leaves them in their order."""
    channels = shape[1] if len(shape) > 1 else 1
    if channels < 2 or any(channels % k == 0 for k in range(2, math.isqrt(channels) + 1)):
        return shape
    return with_item(shape, 1, max(channels + 1, 6))


def is_narrow(shape: Shape, planes: int) -> bool:
    """The pages of the reflection pads warn of a time-out for very many planes of fewer than 16 elements."""
    return 0 < math.prod(shape[-2:]) < 16 and math.prod(shape[:-2]) > planes


def without_time_out(shape: Shape) -> Shape:
    return (*shape[:-1], -(-16 // shape[-2])) if is_narrow(shape, 4096) else shape


def _around(block: int) -> tuple[int, int, int]:
    return block - 1, block, block + 1


def lists_to_concatenate(block: int) -> Iterator[tuple[Shape, Arguments]]:
    lists = [[3], [2, 0, 3], [0, 0, 1], [*_around(block), 1], [block] * 3]
    for sizes, axis in itertools.product(lists, range(3)):
        first, *others = (with_item((3, 2, 5), axis, size) for size in sizes)
        yield first, (tuple(others), axis)
    for count, axis in (*zip(_LIST_LENGTHS, (1, 0, 1, 0), strict=True), (33, 1)):
        yield (2, 2), (tuple(with_item((2, 2), axis, 1 + k % 3) for k in range(count - 1)), axis)
    yield (2, 3), (((0,), (2, 4)), 1)


def lists_to_stack(block: int) -> Iterator[tuple[Shape, Arguments]]:
    for width, axis in itertools.product(_around(block), range(3)):
        yield (3, width), (((3, width),) * 2, axis)
    for count, axis in (*zip(_LIST_LENGTHS, (2, 1, 2, 0), strict=True), (1, 1), (33, 0)):
        yield (2, 3), (((2, 3),) * (count - 1), axis)


def lists_to_chunk(block: int) -> Iterator[tuple[Shape, Arguments]]:
    for width, chunks in itertools.product(_around(block), (1, 3, 4, 9)):
        yield (4, width), (((5,), (0, 2), (7, 2, width)), 0, chunks)
    for count in _LIST_LENGTHS:
        yield (3, 2), (tuple((1 + k % 5, 2) for k in range(count - 1)), 0, 2)


def even_pieces(block: int) -> Iterator[tuple[Shape, Arguments]]:
    for length, left in itertools.product(_around(block), (0, 1)):
        yield (3, 2 * length + left), (length, 1)
    for count, axis in zip(_LIST_LENGTHS, (1, 0, 1, 0), strict=True):
        yield with_item((3, 3), axis, 2 * count - 1), (2, axis)


def uneven_pieces(block: int) -> Iterator[tuple[Shape, Arguments]]:
    lists = [(*_around(block), 1), (block,) * 3, (0, 2, 0, 0, 3, 0)]
    lists += [tuple(1 + k % 3 for k in range(count)) for count in _LIST_LENGTHS]
    for turn, sizes in enumerate(lists):
        for axis in (0, 1) if len(sizes) < 40 else (turn % 2,):
            yield with_item((3, 3), axis, sum(sizes)), (sizes, axis)


def wide_expansions(block: int) -> Iterator[tuple[Shape, Arguments]]:
    for size in (*_around(block), 4099, 2**16 + 3):
        yield from (((3, 1), ((3, size),)), ((1, 3), ((size, 3),)), ((2, 1, 3), ((2, size, 3),)))
    yield (), ((5, 7),)
    yield (2, 1) * 4, ((2, 3) * 4,)
    yield (1, 2) * 4, ((3, 2) * 4,)


def many_repeats(block: int) -> Iterator[tuple[Shape, Arguments]]:
    for times in (*_around(block), 256, 2**16 + 3):
        yield from (((2, 3), ((1, times),)), ((2, 3), ((times, 1),)), ((3, 1), ((1, times),)))
    for repeats in ((2, 3, 1, 2, 2), (1, 3, 1, 2, 2), (1, 3, 2, 2, 2), (2, 3, 2, 2, 2), (1, 0, 1, 1, 2)):
        yield (2, 2, 3, 2, 3), (repeats,)


def wide_constant_pads(block: int) -> Iterator[tuple[Shape, Arguments]]:
    for pads in itertools.product((0, -1, -block, *_around(block)), repeat=2):
        yield (2, 2 * block + 1), (pads, None)
    for pads in ((2**16 + 3, 1), (1, 0, 1, 2**16 + 3), (-3, 2, 1, -1), (-1, -2)):
        yield (2, 3), (pads, None)
    yield (1, 1, 4, 256, 256), ((0, 0, 0, 0, 1, 2), None)
    yield (2, 0), ((1, 2), None)


def border_pads(axes: int) -> Examples:
    def examples(block: int) -> Iterator[tuple[Shape, Arguments]]:
        rest = (1, 0, 0, 1)[: 2 * axes - 2]
        for pads, width in itertools.product(itertools.product((0, block, block + 1), repeat=2), (0, 1)):
            yield (*[2] * axes, 2 * block + width), ((*pads, *rest),)
        # The pages forbid the last two. A library that accepts them for a replication must get them right.
        for size, pad in ((2**14 + 2, 2**14 + 1), (3, 3), (2, 4 * block + 1)):
            for axis in range(axes):
                padding = with_item(with_item((0,) * 2 * axes, 2 * axis, pad), 2 * axis + 1, pad - 1)
                yield with_item((2,) * (axes + 1), axes - axis, size), (padding,)

    return examples


def tall_matrices(block: int) -> Iterator[tuple[Shape, Arguments]]:
    for columns, wrap in itertools.product((1, 2, *_around(block)), (False, True)):
        for rows in (columns + 1, columns + 2, 3 * columns + 4):
            yield (rows, columns), (None, wrap)


def usual_windows(block: int) -> Iterator[tuple[Shape, Arguments]]:
    for width, (kernel, padding, stride) in itertools.product(
        _around(2 * block), ((3, 1, 1), (2, 0, 2), (7, 3, 2))
    ):
        yield (2, 3, 9, width), ((kernel,) * 2, (1, 1), (padding,) * 2, (stride,) * 2)
