"""Operators that reach past a tensor's border: pads and sliding windows, by index arithmetic."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from oracles.formats import Array
from oracles.indexing.moves import BAD_RANK, FILL, Move, Shape, flat, need, source


def sides(shape: Shape, padding: Shape) -> list[tuple[int, int, int]]:
    """(size, before, after) for each padded axis, from the last axis backward."""
    return list(zip(shape[::-1], padding[::2], padding[1::2], strict=False))


def padded_shape(shape: Shape, padding: Shape) -> Shape:
    sizes = [max(sum(axis), 0) for axis in sides(shape, padding)]
    return (*shape[: len(shape) - len(sizes)], *sizes[::-1])


def left_after_crop(size: int, before: int, after: int) -> int:
    return size + min(before, 0) + min(after, 0)


def padded(values: Array, padding: Shape, inward: Callable[[Array, int], Array]) -> Array:
    """`inward` gets places along an axis, which may lie outside it, and its size. It gives places inside."""
    if 0 in (shape := padded_shape(values.shape, padding)):
        return np.empty(shape, values.dtype)
    for axis, (size, before, after) in enumerate(sides(values.shape, padding), 1):
        values = values.take(inward(np.arange(-before, size + after), size), -axis)
    return values


def cropped(values: Array, padding: Shape) -> Array:
    """What the negative pads leave."""
    kept = [slice(max(-first, 0), min(last, 0) or None) for _, first, last in sides(values.shape, padding)]
    return values[(..., *kept[::-1])]


def filled_around(positions: Array, padding: Shape) -> Array:
    result = np.full(padded_shape(positions.shape, padding), FILL)
    cropped(result, tuple(-pad for pad in padding))[...] = cropped(positions, padding)
    return result


@source(
    rank=BAD_RANK,
    lengths="an array does not hold 2 values",
    sign="a padding is negative, or a kernel size, dilation or stride is not positive",
    window="the window is larger than the padded image",
)
def windows_as_columns(shape: Shape, kernel: Shape, dilation: Shape, padding: Shape, stride: Shape) -> Move:
    need(len(shape) in (3, 4), "rank")
    need(len(kernel) == len(dilation) == len(padding) == len(stride) == 2, "lengths")
    need(min(*kernel, *dilation, *stride) > 0 and min(padding) >= 0, "sign")
    down, across = (
        (shape[k - 2] + 2 * padding[k] - dilation[k] * (kernel[k] - 1) - 1) // stride[k] + 1 for k in (0, 1)
    )
    need(down > 0 and across > 0, "window")
    result = (*shape[:-3], shape[-3] * kernel[0] * kernel[1], down * across)

    def positions() -> Array:
        at = np.indices(result, sparse=True)
        channel, tap = divmod(at[-2], kernel[0] * kernel[1])
        taps, window = divmod(tap, kernel[1]), divmod(at[-1], across)
        pixel = [window[k] * stride[k] - padding[k] + taps[k] * dilation[k] for k in (0, 1)]
        inside = (pixel[0] >= 0) & (pixel[0] < shape[-2]) & (pixel[1] >= 0) & (pixel[1] < shape[-1])
        return np.where(inside, flat(shape, [*at[:-2], channel, *pixel]), FILL)

    return Move(result, positions)
