"""Operators that reach past a tensor's border: pads and sliding windows, by index arithmetic."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from oracles.indexing.moves import BAD_RANK, FILL, Move, Shape, Source, flat, need, source

_NEGATIVE = "a pad is negative"


def sides(shape: Shape, padding: Shape) -> list[tuple[int, int, int]]:
    """(size, before, after) for each padded axis, from the last axis backward."""
    return list(zip(shape[::-1], padding[::2], padding[1::2], strict=False))


def _padded(shape: Shape, padding: Shape, position: Callable[[list[Any]], Any]) -> Move:
    """`position` gets coordinates in the input, which may lie outside it."""
    axes = sides(shape, (*padding, *[0] * 2 * len(shape)))[::-1]
    return Move(
        tuple(map(sum, axes)),
        lambda *at: position([k - before for k, (_, before, _) in zip(at, axes, strict=True)]),
    )


def _or_fill(shape: Shape, at: list[Any]) -> Any:
    inside: Any = True
    for k, size in zip(at, shape, strict=True):
        inside = inside & ((k >= 0) & (k < size))
    return np.where(inside, flat(shape, at), FILL)


@source(
    lengths="pad does not hold pairs, or holds more pairs than self has axes",
    crop="a negative pad removes more than there is",
)
def padded_with_constant(shape: Shape, padding: Shape, value: object) -> Move:
    need(len(padding) % 2 == 0 and len(padding) <= 2 * len(shape), "lengths")
    need(all(sum(axis) >= 0 for axis in sides(shape, padding)), "crop")
    return _padded(shape, padding, lambda at: _or_fill(shape, at))


def _from_the_border(axes: int, inward: Callable[[Any, int], Any], **more: str) -> Source:
    @source(
        any_rank=BAD_RANK,
        lengths=f"padding does not hold {2 * axes} values",
        empty="a padded dimension is empty",
        sign=_NEGATIVE,
        **more,
    )
    def padded(shape: Shape, padding: Shape) -> Move:
        need(len(shape) >= axes, "any-rank")
        need(len(padding) == 2 * axes, "lengths")
        need(all(shape[-axes:]), "empty")
        need(
            "pad_size" not in more or all(max(pads) < size for size, *pads in sides(shape, padding)),
            "pad-size",
        )
        need(min(padding) >= 0, "sign")
        return _padded(
            shape, padding, lambda at: flat(shape, [inward(k, n - 1) for k, n in zip(at, shape, strict=True)])
        )

    return padded


def reflected(axes: int) -> Source:
    return _from_the_border(
        axes, lambda k, last: last - abs(last - abs(k)), pad_size="a pad is not less than its dimension"
    )


def replicated(axes: int) -> Source:
    return _from_the_border(axes, lambda k, last: np.clip(k, 0, last))


@source(
    any_rank=BAD_RANK,
    lengths="an array does not hold 2 values",
    sign="a padding is negative, or a kernel size, dilation or stride is not positive",
    window="the window is larger than the padded image",
)
def windows_as_columns(shape: Shape, kernel: Shape, dilation: Shape, padding: Shape, stride: Shape) -> Move:
    need(len(shape) in (3, 4), "any-rank")
    need(len(kernel) == len(dilation) == len(padding) == len(stride) == 2, "lengths")
    need(min(*kernel, *dilation, *stride) > 0 and min(padding) >= 0, "sign")
    down, across = (
        (shape[k - 2] + 2 * padding[k] - dilation[k] * (kernel[k] - 1) - 1) // stride[k] + 1 for k in (0, 1)
    )
    need(down > 0 and across > 0, "window")

    def position(*at: Any) -> Any:
        channel, tap = divmod(at[-2], kernel[0] * kernel[1])
        taps, window = divmod(tap, kernel[1]), divmod(at[-1], across)
        pixel = [window[k] * stride[k] - padding[k] + taps[k] * dilation[k] for k in (0, 1)]
        return _or_fill(shape, [*at[:-2], channel, *pixel])

    return Move((*shape[:-3], shape[-3] * kernel[0] * kernel[1], down * across), position)
