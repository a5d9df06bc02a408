"""The convolutions."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import Kernel, require, widened


def _pads(padding: Shape, axes: int) -> list[tuple[int, int]]:
    if len(padding) == axes:
        return [(each, each) for each in padding]
    return list(zip(padding[::2], padding[1::2], strict=True))


def _convolution_shapes(
    call: Call,
    x: Array,
    w: Array,
    bias: Any,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    transposed: bool,
    extra: Shape,
    groups: int,
    mode: int,
) -> list[Shape]:
    axes = x.ndim - 2
    twice = axes == 2 or (axes == 1 and not transposed)
    require(w.ndim == x.ndim and len(stride) == len(dilation) == axes, "the ranks or the lengths differ")
    require(len(padding) == axes or (twice and len(padding) == 2 * axes), "padding has the wrong length")
    require(
        min(*stride, *dilation) > 0 and min(padding) >= 0 and 0 <= mode < 4, "an attribute is out of range"
    )
    require(0 < groups < 2**16 and not w.shape[0] % groups, "groups does not divide the weight")
    channels, filters = (w.shape[0], w.shape[1] * groups) if transposed else (w.shape[1] * groups, w.shape[0])
    require(x.shape[1] == channels and (bias is None or bias.shape == (filters,)), "the channels differ")
    require(not transposed or len(extra) == axes, "outputPadding has the wrong length")
    sizes = []
    for k, pads in enumerate(_pads(padding, axes)):
        reach = dilation[k] * (w.shape[2 + k] - 1) + 1
        if transposed:
            require(0 <= extra[k] < max(stride[k], dilation[k]), "outputPadding is out of range")
            sizes.append((x.shape[2 + k] - 1) * stride[k] + reach - sum(pads) + extra[k])
        else:
            sizes.append((x.shape[2 + k] + sum(pads) - reach) // stride[k] + 1)
    require(min(sizes) > 0, "the output has no elements")
    return [(x.shape[0], filters, *sizes)]


def _window(image: Array, starts: Any, sizes: Shape, steps: Shape) -> Array:
    runs = (
        slice(start, start + size * step, step)
        for start, size, step in zip(starts, sizes, steps, strict=True)
    )
    return image[(slice(None), slice(None), *runs)]


def _convolution(
    call: Call,
    x: Array,
    w: Array,
    bias: Any,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    transposed: bool,
    extra: Shape,
    groups: int,
    mode: int,
) -> Array:
    """One matrix product for each tap of the kernel, on an image that has its padding."""
    (batch, filters, *sizes), pads = call.output.shape, _pads(padding, x.ndim - 2)
    x, w = widened(x), widened(w).reshape(groups, w.shape[0] // groups, *w.shape[1:])
    taps = list(itertools.product(*map(range, w.shape[3:])))

    def times(matrices: Array, image: Array) -> Array:
        rows = image.reshape(batch, groups, matrices.shape[2], math.prod(image.shape[2:]))
        return (matrices * rows if rows.shape[2] == 1 else matrices @ rows).reshape(
            batch, filters, *image.shape[2:]
        )

    if transposed:
        padded = np.zeros((batch, filters, *np.add(sizes, np.sum(pads, 1))), np.float32)
        for tap in taps:
            matrices = w[(slice(None),) * 3 + tap].swapaxes(1, 2)
            _window(padded, np.multiply(tap, dilation), x.shape[2:], stride)[...] += times(matrices, x)
        out = _window(padded, [before for before, _ in pads], tuple(sizes), (1,) * len(sizes))
    else:
        padded, out = np.pad(x, [(0, 0), (0, 0), *pads]), np.zeros(call.output.shape, np.float32)
        for tap in taps:
            image = _window(padded, np.multiply(tap, dilation), tuple(sizes), stride)
            out += times(w[(slice(None),) * 3 + tap], image)
    return out if bias is None else out + widened(bias).reshape(-1, *[1] * len(sizes))


KERNELS = {"Convolution": Kernel(_convolution, _convolution_shapes, optional=(2,))}
