"""Draws the arguments of the operators that move data.

Each function takes the first input's shape, which may be any shape, and returns the other operands.
A shape stands for a further tensor, and None for a scalar. The first choices give plain arguments that still
move something.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

from cases.abi.call import Shape
from cases.inputs.randomness import Chooser
from oracles.indexing.moves import with_item

Arguments = tuple[Any, ...]
Draw = Callable[[Shape, Chooser], Arguments]
# Most are short. The others lie around the 32-byte block of each element width.
_LENGTHS = (1, 2, 0, 1, 2, 3, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 64, 129)
_PAST_32_BITS = 2**32 + 1
_NO_END = 2**63 - 1  # torch passes this for x[k:]


def _axis(shape: Shape, choose: Chooser) -> int:
    return choose.integer(0, max(len(shape) - 1, 0))


def _spelled(place: int, count: int, choose: Chooser) -> int:
    """Counted from the start, or from the end."""
    return choose.pick((place, place - count))


def _length(shape: Shape, axis: int) -> int:
    return shape[axis] if shape else 1


def _order(count: int, choose: Chooser) -> Shape:
    left = list(range(count))[::-1]
    return tuple(left.pop(choose.integer(0, len(left) - 1)) for _ in range(count))


def _divisors(number: int) -> list[int]:
    """1 and the number itself come last."""
    small = [k for k in range(2, math.isqrt(number) + 1) if number % k == 0]
    return [*small, *(number // k for k in small), max(number, 1), 1]


def permutation(shape: Shape, choose: Chooser) -> Arguments:
    return (tuple(_spelled(axis, len(shape), choose) for axis in _order(len(shape), choose)),)


def permutation_and_shape(shape: Shape, choose: Chooser) -> Arguments:
    """The new shape only splits and merges axes, as the page's example does."""
    first = not choose.integer(0, 1)
    order = _order(len(shape), choose)
    sizes: list[int] = []
    for size in [shape[axis] for axis in order] if first else shape:
        factor = choose.pick(_divisors(size))
        for part in (size,) if len(shape) > 4 or not choose.integer(0, 1) else (factor, size // factor):
            sizes += [sizes.pop() * part if sizes and choose.integer(0, 2) == 2 else part]
    return order if first else _order(len(sizes), choose), tuple(sizes), first


def second_axis(shape: Shape, choose: Chooser) -> Arguments:
    return (int(len(shape) > 1),)


def groups(shape: Shape, choose: Chooser) -> Arguments:
    return (choose.pick(_divisors(shape[1])) if len(shape) > 1 else 1,)


def shifts(shape: Shape, choose: Chooser) -> Arguments:
    axes = [_axis(shape, choose) for _ in range(choose.pick((1, 1, 2, 0, 3, len(shape))) if shape else 0)]

    def shift(size: int) -> int:
        options = (1, choose.integer(0, size), choose.pick(_LENGTHS), size, 2 * size + 1, _PAST_32_BITS)
        return choose.pick(options) * choose.pick((1, -1))

    sizes = [shape[axis] for axis in axes] or [math.prod(shape)]
    return tuple(map(shift, sizes)), tuple(_spelled(axis, len(shape), choose) for axis in axes)


def larger_shape(shape: Shape, choose: Chooser) -> Arguments:
    added = [choose.pick((2, 1, 3, 33)) for _ in range(min(choose.pick((1, 0, 0, 2)), 8 - len(shape)))]
    return ((*added, *(max(choose.pick(_LENGTHS), 1) if size == 1 else size for size in shape)),)


def repeats(shape: Shape, choose: Chooser) -> Arguments:
    """At most three axes are repeated, or four if the first is one of them."""
    times = [1] * max(min(len(shape) + choose.pick((0, 0, 1, 2)), 8), len(shape))
    for turn in range(choose.pick((1, 2, 2, 3, 4, 0)) if times else 0):
        times[0 if turn == 3 else -1 - _axis(tuple(times), choose)] = choose.pick((2, 2, 3, 3, 5, 17, 64))
    return (tuple(times),)


def any_diagonal(shape: Shape, choose: Chooser) -> Arguments:
    rows, columns = (1, 1, *shape)[-2:]
    inside = choose.integer(-rows, columns)
    edge = choose.pick((columns - 1, columns, 1 - rows, -rows, _PAST_32_BITS, -_PAST_32_BITS))
    return (choose.pick((0, 1, -1, inside, inside, edge)),)


def existing_diagonal(shape: Shape, choose: Chooser) -> Arguments:
    if len(shape) != 2:
        return offset_diagonal(shape, choose)
    inside = choose.integer(1 - max(shape[0], 1), max(shape[1], 1) - 1)
    return (choose.pick((0, inside, inside)),)


def offset_diagonal(shape: Shape, choose: Chooser) -> Arguments:
    return (choose.pick((0, *_LENGTHS)) * choose.pick((1, -1)),)


def wrapping(shape: Shape, choose: Chooser) -> Arguments:
    return None, choose.pick((False, True, True))


def constant_pads(shape: Shape, choose: Chooser) -> Shape:
    crops = choose.integer(0, 2) == 2
    pads: list[int] = []
    for axis, left in enumerate(shape[::-1][: choose.pick((1, 2, 2, 3, len(shape), len(shape), 0))]):
        for _ in "ba":
            pad = choose.pick(_LENGTHS[: (20, 7, 7, 3)[min(axis, 3)]])
            pads.append(-min(pad, max(left - 1, 0)) if crops and choose.integer(0, 1) else pad)
            left += min(pads[-1], 0)
    return tuple(pads)


def short_pads(axes: int, shape: Shape, choose: Chooser) -> Shape:
    """Each pad is less than its dimension."""
    most = [max(size - 1, 0) for size in (*shape[::-1], *[1] * axes)[:axes] for _ in "ba"]
    return tuple(min(choose.pick((*_LENGTHS, 0, 0, 0, limit, limit)), limit) for limit in most)


def window(shape: Shape, choose: Chooser) -> Arguments:
    def along(size: int, plainest: int) -> Shape:
        padding, dilation = choose.pick((0, 0, 1, 2, 5)), choose.pick((1, 1, 2, 3))
        fits = max((size + 2 * padding - 1) // dilation + 1, 1)
        return (
            min(choose.pick((plainest, 1, 2, 3, 5, 9, fits)), fits),
            dilation,
            padding,
            choose.pick((1, 1, 2, 3, 7)),
        )

    return tuple(zip(*map(along, (1, 1, *shape)[-2:], (1, 2)), strict=True))


def _bounds(
    size: int, choose: Chooser, steps: Sequence[int] = (1, 1, 1, 2, 3, 8, 33), may_be_empty: bool = True
) -> tuple[int, int, int]:
    """Start, end and step."""
    step = choose.pick(steps)
    start = min(choose.pick((1, 0, choose.pick(_LENGTHS), choose.integer(0, size))), max(size - 1, 0))
    end = max(choose.pick((size, size - 1, choose.integer(start, max(size, start)))), start + 1)
    if may_be_empty and choose.integer(0, 23) == 23:
        start, end = end, choose.pick((start, end, -size - 2))
    if step < 0:
        start, end = size - 1 - min(start, size - 1), size - 1 - end
        return _spelled(start, size, choose), -size - 1 if end < 0 else _spelled(end, size, choose), step
    if start < size:
        start = choose.pick((start, start - size, start - size if start else -size - 3))
    if end >= size:
        return start, choose.pick((end, end + 5, _PAST_32_BITS, _NO_END)), step
    return start, _spelled(end, size, choose), step


def one_slice(shape: Shape, choose: Chooser) -> Arguments:
    axis = _axis(shape, choose)
    return _spelled(axis, len(shape), choose), *_bounds(_length(shape, axis), choose)


def _some_axes(shape: Shape, choose: Chooser) -> Shape:
    return _order(len(shape), choose)[: choose.pick((2, 1, 3, len(shape)))] or (0,)


def slices(shape: Shape, choose: Chooser) -> Arguments:
    axes = _some_axes(shape, choose)
    starts, ends, steps = zip(*(_bounds(_length(shape, axis), choose) for axis in axes), strict=True)
    return starts, ends, tuple(_spelled(axis, len(shape), choose) for axis in axes), steps


def masked_slices(shape: Shape, choose: Chooser) -> Arguments:
    entries: list[tuple[int, int, int]] = []
    open_start = open_end = ellipsis = new = shrink = axis = 0
    while axis < len(shape):
        bit, size = 1 << len(entries), shape[axis]
        role = choose.pick((*["slice"] * 6, "new", "shrink", "ellipsis", "stop"))
        entry = _bounds(size, choose, (1, 1, 1, -1, -1, 2, -2, 3, -9) if role == "slice" else (1,))
        has_room = max(len(shape), len(entries) + len(shape) - axis) + new.bit_count() < 8
        if role == "stop" and entries and not ellipsis:
            break
        if role == "new" and has_room:
            new |= bit
        elif role == "ellipsis" and not ellipsis and has_room:
            ellipsis, axis = bit, choose.integer(axis, len(shape))
        elif role == "shrink" and size:
            start = _spelled(choose.integer(0, size - 1), size, choose)
            shrink, axis, entry = shrink | bit, axis + 1, (start, start + 1, 1)
        else:
            open_start |= choose.pick((0, 0, 0, bit))
            open_end |= choose.pick((0, 0, 0, bit))
            axis += 1
        entries.append(entry)
    arrays = (tuple(entry[k] for entry in entries) for k in range(3))
    return *arrays, open_start, open_end, ellipsis, new, shrink


def assigned_slice(shape: Shape, choose: Chooser) -> Arguments:
    named = shape and choose.integer(0, 2) < 2
    axes = _some_axes(shape, choose) if named else tuple(range(max(len(shape), 1)))
    bounds = [
        _bounds(_length(shape, axis), choose, (1,) if axis == len(shape) - 1 else (1, 1, 2, 3), False)
        for axis in axes
    ]
    value = shape
    for axis, each in zip(axes, bounds if shape else (), strict=False):
        value = with_item(value, axis, len(range(shape[axis])[slice(*each)]))
    return value, *zip(*bounds, strict=True), axes if named else None


def smaller_shape(shape: Shape, choose: Chooser) -> Arguments:
    """One that broadcasts to the first."""
    if not choose.integer(0, 1):
        return (shape,)
    return (tuple(choose.pick((size, 1)) for size in shape[_axis(shape, choose) :]),)


def mask_shape(shape: Shape, choose: Chooser) -> Arguments:
    return choose.pick((smaller_shape, smaller_shape, larger_shape))(shape, choose)


def _piece_count(choose: Chooser) -> int:
    return choose.pick((2, 2, 3, 3, 1, 4, 7))


def piece_length(shape: Shape, choose: Chooser) -> Arguments:
    axis = _axis(shape, choose)
    size = _length(shape, axis)
    length = choose.pick((-(-size // _piece_count(choose)), max(choose.pick(_LENGTHS), -(-size // 12))))
    return length if size else 0, _spelled(axis, len(shape), choose)


def piece_sizes(shape: Shape, choose: Chooser) -> Arguments:
    axis = _axis(shape, choose)
    size = _length(shape, axis)
    cuts = [
        min(choose.pick((size // 2, choose.integer(0, size), choose.pick(_LENGTHS))), size)
        for _ in range(_piece_count(choose) - 1)
    ]
    sizes = tuple(end - start for start, end in itertools.pairwise([0, *sorted(cuts), size]))
    return sizes, _spelled(axis, len(shape), choose)


# For a list, the first of the arguments holds the shapes of the items that follow the first one.


def _more_items(choose: Chooser) -> range:
    return range(choose.pick((1, 1, 2, 2, 0, 4)))


def items_along_dim(shape: Shape, choose: Chooser) -> Arguments:
    axis = _axis(shape, choose)
    sizes = [choose.pick((_length(shape, axis), choose.pick(_LENGTHS) or 3)) for _ in _more_items(choose)]
    items = tuple(with_item(shape, axis, size) if shape else () for size in sizes)
    return items, _spelled(axis, len(shape), choose)


def equal_items(shape: Shape, choose: Chooser) -> Arguments:
    axis = choose.integer(0, len(shape))
    return tuple(shape for _ in _more_items(choose)), _spelled(axis, len(shape) + 1, choose)


def items_in_chunks(shape: Shape, choose: Chooser) -> Arguments:
    others = (shape, shape[::-1], (7,), (5, 3), (2, 3, 11), (33, 16))
    return tuple(choose.pick(others) for _ in _more_items(choose)), 0, choose.pick((2, 3, 1, 4, 8, 49))
