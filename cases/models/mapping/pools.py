"""Pooling."""

from __future__ import annotations

import functools
from typing import Any

from cases.models.launching import launch, only_backward, trainable, with_gradients
from cases.models.mapping.products import per_axis
from cases.models.mapping.reductions import mean
from cases.models.mapping.table import MAPPINGS, maps
from cases.models.symbols import Symbol
from cases.operators.cube import KEEP_DTYPE


def _as_image(pool: Any, x: Symbol, *windows: Any, **options: Any) -> Symbol:
    """torch pools along one axis as an image of one row."""
    result = pool(x.reshape(*x.shape[:-1], 1, x.shape[-1]), *windows, **options)
    return result.reshape(*x.shape[:-1], -1)  # type: ignore[no-any-return]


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
    window = (
        *(per_axis(each, axes) for each in (kernel_size, stride or kernel_size, padding, dilation)),
        ceil_mode,
    )
    name = "MaxPool2dWithMask" if axes == 2 else "MaxPool3dWithArgmax"
    result, places = launch(name, x, *window)
    return with_gradients(result, (x, lambda g: launch(f"{name}Backward", g, x, places, *window)))


@maps("max_pool1d")
def _max_pool_1d(
    x: Symbol,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Symbol:
    given = zip((1, 1, 0, 1), (kernel_size, stride or kernel_size, padding, dilation), strict=True)
    return _as_image(
        MAPPINGS["max_pool2d"], x, *([row, *per_axis(each, 1)] for row, each in given), ceil_mode
    )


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
    sizes = (per_axis(each, axes) for each in (kernel_size, stride or kernel_size, padding))
    window = *sizes, ceil_mode, count_include_pad, divisor_override or 0, *[KEEP_DTYPE] * (axes == 2)
    name = f"AvgPool{axes}d"
    return with_gradients(launch(name, x, *window), (x, lambda g: launch(f"{name}Backward", g, x, *window)))


@maps("avg_pool1d")
def _average_pool_1d(
    x: Symbol, kernel_size: Any, stride: Any = None, padding: Any = 0, *more: bool
) -> Symbol:
    given = zip((1, 1, 0), (kernel_size, stride or kernel_size, padding), strict=True)
    return _as_image(MAPPINGS["avg_pool2d"], x, *([row, *per_axis(each, 1)] for row, each in given), *more)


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
maps("adaptive_avg_pool1d")(
    lambda x, output_size: _as_image(MAPPINGS["adaptive_avg_pool2d"], x, [1, *per_axis(output_size, 1)])
)
