"""The operators that models run. They compute in float32, as a sound kernel does."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from cases.abi.call import PARAM_INVALID, Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import Kernel, Refusal, require, widened


def _require_an_axis(dim: int, rank: int) -> None:
    require(-max(rank, 1) <= dim < max(rank, 1), "dim is out of range")


def _softmax_shapes(call: Call, x: Array, dim: int) -> list[Shape]:
    _require_an_axis(dim, x.ndim)
    return [x.shape]


def _softmax(call: Call, x: Array, dim: int) -> Array:
    rows = np.moveaxis(np.atleast_1d(widened(x)), dim, -1).copy()
    rows -= rows.max(-1, keepdims=True)
    np.exp(rows, out=rows)
    rows *= 1 / rows.sum(-1, keepdims=True)
    return np.moveaxis(rows, -1, dim).reshape(x.shape)


def _layer_norm_shapes(
    call: Call, x: Array, normalized: Shape, weight: Any, bias: Any, eps: float
) -> list[Shape]:
    require(
        normalized and x.shape[-len(normalized) :] == normalized, "normalizedShape is not input's last axes"
    )
    require(
        all(each is None or each.shape == normalized for each in (weight, bias)),
        "weight or bias does not fit",
    )
    statistics = (*x.shape[: -len(normalized)], *[1] * len(normalized))
    return [x.shape, statistics, statistics]


def _layer_norm(call: Call, x: Array, normalized: Shape, weight: Any, bias: Any, eps: float) -> list[Array]:
    shape = _layer_norm_shapes(call, x, normalized, weight, bias, eps)[1]
    rows = widened(x).reshape(math.prod(shape), math.prod(normalized))
    mean = rows.sum(1, keepdims=True) / np.float32(rows.shape[1])
    apart = rows - mean
    rstd = 1 / np.sqrt((apart * apart).sum(1, keepdims=True) / np.float32(rows.shape[1]) + np.float32(eps))
    apart *= rstd
    if weight is not None:
        apart *= widened(weight).reshape(-1)
    if bias is not None:
        apart += widened(bias).reshape(-1)
    return [apart.reshape(x.shape), mean.reshape(shape), rstd.reshape(shape)]


def _same_shapes(call: Call, *tensors: Array) -> list[Shape]:
    require(len({each.shape for each in tensors}) == 1, "the shapes differ")
    return [tensors[0].shape]


def _silu_backward(call: Call, gradient: Array, x: Array) -> Array:
    x = widened(x)
    s = 1 / (1 + np.exp(-x))
    return np.asarray(widened(gradient) * (s * (1 + x * (1 - s))))


def _matmul_shapes(call: Call, a: Array, b: Array, mode: int) -> list[Shape]:
    require(0 <= mode <= 4, "cubeMathType is unknown")
    require(a.ndim and b.ndim and a.shape[-1] == b.shape[-2:][0], "the inner sizes differ")
    try:
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    except ValueError:
        raise Refusal(PARAM_INVALID, "the batches cannot be broadcast together") from None
    return [(*batch, *a.shape[-2:-1], *(b.shape[-1:] if b.ndim > 1 else ()))]


def _matmul(call: Call, a: Array, b: Array, mode: int) -> Array:
    return np.asarray(np.ascontiguousarray(widened(a)) @ np.ascontiguousarray(widened(b)))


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


def _scatter_shapes(call: Call, x: Array, dim: int, index: Array, source: Array, reduce: int) -> list[Shape]:
    _require_an_axis(dim, x.ndim)
    require(
        x.ndim == index.ndim == source.ndim and reduce in range(3), "the ranks differ, or reduce is unknown"
    )
    for axis, size in enumerate(index.shape):
        require(
            size <= source.shape[axis] and (axis == dim % x.ndim or size <= x.shape[axis]),
            "index is too large",
        )
    return [x.shape]


def _scatter(call: Call, x: Array, dim: int, index: Array, source: Array, reduce: int) -> Array:
    out, index, source = (np.atleast_1d(each) for each in (x.copy(), index, source))
    places: list[Array] = list(np.indices(index.shape, sparse=True))
    updates, places[dim] = source[tuple(places)], index
    if not reduce:
        out[tuple(places)] = updates
        return out.reshape(x.shape)
    out = widened(out)
    (np.add if reduce == 1 else np.multiply).at(out, tuple(places), widened(updates))
    return out.reshape(x.shape)


KERNELS = {
    "Softmax": Kernel(_softmax, _softmax_shapes),
    "LayerNorm": Kernel(_layer_norm, _layer_norm_shapes),
    "SiluBackward": Kernel(_silu_backward, _same_shapes),
    "Matmul": Kernel(_matmul, _matmul_shapes),
    "Convolution": Kernel(_convolution, _convolution_shapes, optional=(2,)),
    "Scatter": Kernel(_scatter, _scatter_shapes),
}
