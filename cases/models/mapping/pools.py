"""Pooling."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from cases.models.launching import launch, only_backward, trainable, with_gradients
from cases.models.mapping.activations import with_backward
from cases.models.mapping.products import per_axis
from cases.models.mapping.reductions import mean
from cases.models.mapping.table import maps
from cases.models.symbols import Symbol
from cases.operators.cube import KEEP_DTYPE

_OF_ONE_ROW = (1, 1, 0, 1)
"""Its kernel or output size, its stride, its padding and its dilation."""


def _as_image(pool: Any, x: Symbol, lists: Sequence[Any], *flags: bool) -> Symbol:
    """torch pools along one axis as an image of one row."""
    image = x.reshape(*x.shape[:-1], 1, x.shape[-1])
    with_a_row = ([row, *per_axis(each, 1)] for row, each in zip(_OF_ONE_ROW, lists, strict=False))
    return pool(2, image, *with_a_row, *flags).reshape(*x.shape[:-1], -1)  # type: ignore[no-any-return]


def _max_pool(
    axes: int,
    x: Symbol,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Symbol:
    lists = kernel_size, stride or kernel_size, padding, dilation
    if axes == 1:
        return _as_image(_max_pool, x, lists, ceil_mode)
    window = *(per_axis(each, axes) for each in lists), ceil_mode
    name = "MaxPool2dWithMask" if axes == 2 else "MaxPool3dWithArgmax"
    result, places = launch(name, x, *window)
    return with_gradients(result, (x, lambda g: launch(f"{name}Backward", g, x, places, *window)))


def _average_pool(
    axes: int,
    x: Symbol,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: Any = None,
) -> Symbol:
    lists = kernel_size, stride or kernel_size, padding
    if axes == 1:
        return _as_image(_average_pool, x, lists, ceil_mode, count_include_pad)
    sizes = (per_axis(each, axes) for each in lists)
    window = *sizes, ceil_mode, count_include_pad, divisor_override or 0, *[KEEP_DTYPE] * (axes == 2)
    return with_backward(f"AvgPool{axes}d", x, *window)


def _sizes(axes: int, x: Symbol, output_size: Any) -> list[int]:
    return [wanted or own for wanted, own in zip(per_axis(output_size, axes), x.shape[-axes:], strict=True)]


def _adaptive_pool(axes: int, x: Symbol, output_size: Any) -> Symbol:
    sizes, name = _sizes(axes, x, output_size), f"AdaptiveAvgPool{axes}d"
    if sizes == [1] * axes:
        return mean(x, list(range(-axes, 0)), True)
    return with_gradients(launch(name, x, sizes), (x, lambda g: launch(f"{name}Backward", g, x)))


def _adaptive_max_pool(axes: int, x: Symbol, output_size: Any, return_indices: bool = False) -> Symbol:
    name = f"AdaptiveMaxPool{axes}d"
    result, places = launch(name, x, _sizes(axes, x, output_size))
    return with_gradients(result, (x, lambda g: launch(f"{name}Backward", g, x, places)))


def _pools(axes: int) -> None:
    largest = maps(f"max_pool{axes}d max_pool{axes}d_with_indices")(functools.partial(_max_pool, axes))
    average = maps(f"avg_pool{axes}d")(functools.partial(_average_pool, axes))
    maps(f"adaptive_avg_pool{axes}d _adaptive_avg_pool{axes}d")(functools.partial(_adaptive_pool, axes))
    adaptive = maps(f"adaptive_max_pool{axes}d")(functools.partial(_adaptive_max_pool, axes))
    maps(f"_adaptive_avg_pool{axes}d_backward")(functools.partial(launch, f"AdaptiveAvgPool{axes}dBackward"))
    maps(f"adaptive_max_pool{axes}d_backward")(
        lambda g, x, places: only_backward(g, [True], lambda: adaptive(trainable(x), g.shape[-axes:]))
    )
    maps(f"max_pool{axes}d_with_indices_backward")(
        lambda g, x, *more: only_backward(g, [True], lambda: largest(trainable(x), *more[:-1]))
    )
    maps(f"avg_pool{axes}d_backward")(
        lambda g, x, *more: only_backward(g, [True], lambda: average(trainable(x), *more))
    )


_pools(2)
_pools(3)
maps("max_pool1d")(functools.partial(_max_pool, 1))
maps("avg_pool1d")(functools.partial(_average_pool, 1))
maps("adaptive_avg_pool1d")(lambda x, output_size: _as_image(_adaptive_pool, x, [output_size]))
