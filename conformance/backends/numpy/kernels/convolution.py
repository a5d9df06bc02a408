"""The convolutions."""

from __future__ import annotations

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from cases.abi.call import PARAM_NULLPTR, Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import Kernel, computed, require, widened
from conformance.backends.numpy.kernels.resize import sampled, sampled_gradients
from conformance.backends.numpy.shapes import sizes_of


class _Geometry(NamedTuple):
    stride: Shape
    padding: Shape
    dilation: Shape
    transposed: bool = False
    groups: int = 1


def geometry_of(call: Call) -> _Geometry:
    """Of Convolution, its gradient or QuantConvolution."""
    return _Geometry(*(call[name] for name in _Geometry._fields))


def _pads(padding: Shape, axes: int) -> list[tuple[int, int]]:
    if len(padding) == axes:
        return [(each, each) for each in padding]
    return list(zip(padding[::2], padding[1::2], strict=True))


def result_shape(x: Array, w: Array, bias: Any, geometry: _Geometry, extra: Shape, mode: int) -> Shape:
    stride, padding, dilation, transposed, groups = geometry
    axes = x.ndim - 2
    twice = axes == 2 or (axes == 1 and not transposed)
    require(w.ndim == x.ndim and len(stride) == len(dilation) == axes, "the ranks or the lengths differ")
    require(len(padding) == axes or (twice and len(padding) == 2 * axes), "padding has the wrong length")
    require(
        min(*stride, *dilation) > 0 and min(padding) >= 0 and 0 <= mode < 4, "an attribute is out of range"
    )
    require(max(*stride, *padding, *dilation) < 2**31, "an attribute does not fit int32")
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
    return x.shape[0], filters, *sizes


def _convolution_shapes(call: Call, x: Array, w: Array, bias: Any, *attributes: Any) -> list[Shape]:
    return [result_shape(x, w, bias, geometry_of(call), call["outputPadding"], call["cubeMathType"])]


def _window(image: Array, starts: Any, sizes: Shape, steps: Shape) -> Array:
    runs = (
        slice(start, start + size * step, step)
        for start, size, step in zip(map(int, starts), sizes, steps, strict=True)
    )
    return image[(slice(None), slice(None), *runs)]


def convolved(shape: Shape, x: Array, w: Array, bias: Any, geometry: _Geometry) -> Array:
    """One matrix product for each tap of the kernel, on an image that has its padding."""
    stride, padding, dilation, transposed, groups = geometry
    (batch, filters, *sizes), pads = shape, _pads(padding, x.ndim - 2)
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
        padded, out = np.pad(x, [(0, 0), (0, 0), *pads]), np.zeros(shape, np.float32)
        for tap in taps:
            image = _window(padded, np.multiply(tap, dilation), tuple(sizes), stride)
            out += times(w[(slice(None),) * 3 + tap], image)
    return out if bias is None else out + widened(bias).reshape(-1, *[1] * len(sizes))


def _convolution(call: Call, x: Array, w: Array, bias: Any, *attributes: Any) -> Array:
    return convolved(call.output.shape, x, w, bias, geometry_of(call))


def _backward_shapes(call: Call, gradient: Array, x: Array, w: Array, *attributes: Any) -> list[Shape]:
    for wanted, name in zip(call["outputMask"], call.signature.outputs, strict=False):
        require(not wanted or call.args[name] is not None, "a gradient is NULL", PARAM_NULLPTR)
    require(len(call["outputMask"]) == 3 and 3 <= x.ndim <= 5, "outputMask or input has the wrong length")
    require(x.ndim != 3 or len(call["padding"]) == 1, "padding has the wrong length")
    require([gradient.shape] == _convolution_shapes(call, x, w, None), "gradOutput does not fit")
    return [x.shape, w.shape, gradient.shape[1:2]]


def _gradients(gradient: Array, x: Array, w: Array, geometry: _Geometry) -> list[Array]:
    stride, padding, dilation, transposed, groups = geometry
    of_input = convolved(x.shape, gradient, w, None, geometry._replace(transposed=not transposed))
    large, small = map(widened, (gradient, x) if transposed else (x, gradient))
    padded = np.pad(large, [(0, 0), (0, 0), *_pads(padding, x.ndim - 2)])
    of_weight = np.zeros(w.shape, np.float32)

    def rows(image: Array) -> Array:
        return image.swapaxes(0, 1).reshape(
            groups, image.shape[1] // groups, len(image) * math.prod(image.shape[2:])
        )

    first = rows(small)
    for tap in np.ndindex(w.shape[2:]):
        second = rows(_window(padded, np.multiply(tap, dilation), small.shape[2:], stride))
        of_weight[(..., *tap)] = (first @ second.swapaxes(1, 2)).reshape(w.shape[:2])
    return [of_input, of_weight, widened(gradient).sum((0, *range(2, x.ndim)))]


def _backward(call: Call, gradient: Array, x: Array, w: Array, *attributes: Any) -> list[Array]:
    return _gradients(gradient, x, w, geometry_of(call))


def _depthwise_shapes(call: Call, x: Array, w: Array, kernel: Shape, bias: Any, *rest: Any) -> list[Shape]:
    stride, padding, dilation, mode = rest
    require(kernel == w.shape[2:] and len(padding) == 2, "kernelSize or padding does not fit")
    return [result_shape(x, w, bias, _Geometry(stride, padding, dilation, groups=x.shape[1]), (), mode)]


def _depthwise(call: Call, x: Array, w: Array, kernel: Shape, *rest: Any) -> Array:
    bias, stride, padding, dilation, _ = rest
    return convolved(call.output.shape, x, w, bias, _Geometry(stride, padding, dilation, groups=x.shape[1]))


def _tbc_shapes(call: Call, x: Array, w: Array, bias: Array, pad: int, mode: int) -> list[Shape]:
    steps, batch, _, taps, filters = sizes_of("t n c, k c f, f", x, w, bias).values()
    require(0 <= pad < 256 and 0 <= mode < 4 and taps <= steps + 2 * pad + 1, "an attribute is out of range")
    return [(steps + 2 * pad - taps + 1, batch, filters)]


def _tbc(x: Array, w: Array, bias: Array, pad: int, mode: int) -> Array:
    padded, steps = np.pad(x, [(pad, pad), (0, 0), (0, 0)]), len(x) + 2 * pad - len(w) + 1
    zeros = np.zeros((steps, x.shape[1], len(bias)), np.float32)
    return np.asarray(
        sum((np.tensordot(padded[k : k + steps], w[k], 1) for k in range(len(w))), zeros) + bias
    )


def _tbc_backward_shapes(call: Call, gradient: Array, *operands: Any) -> list[Shape]:
    require([gradient.shape] == _tbc_shapes(call, *operands), "self does not fit")
    return [each.shape for each in operands[:3]]


def _tbc_backward(gradient: Array, x: Array, w: Array, bias: Array, pad: int, mode: int) -> list[Array]:
    gradient, x = np.moveaxis(gradient, 0, -1), np.moveaxis(x, 0, -1)
    of_input, of_weight, of_bias = _gradients(gradient, x, w.T, _Geometry((1,), (pad,), (1,)))
    return [np.moveaxis(of_input, -1, 0), of_weight.T, of_bias]


def _counts(sizes: Shape, kernel: Shape, dilation: Shape, padding: Shape, stride: Shape) -> Shape:
    require(len(sizes) == len(kernel) == len(dilation) == len(stride) == 2, "a list has the wrong length")
    require(min(*kernel, *dilation, *stride) > 0 and min(padding) >= 0, "an attribute is out of range")
    require(max(*stride, *padding, *dilation) < 2**31, "an attribute does not fit int32")
    axes = zip(sizes, kernel, dilation, _pads(padding, 2), stride, strict=True)
    counts = tuple((size + sum(pads) - (k - 1) * gap - 1) // step + 1 for size, k, gap, pads, step in axes)
    require(min(counts) > 0, "there is no window")
    return counts


def _fold_shapes(call: Call, columns: Array, sizes: Shape, kernel: Shape, *rest: Any) -> list[Shape]:
    require(len(call["padding"]) == 2 and min(sizes, default=0) > 0, "padding or inputSize is wrong")
    windows = math.prod(_counts(sizes, kernel, *rest))
    channels, spare = divmod(columns.shape[-2], math.prod(kernel))
    require(not spare and columns.shape[-1] == windows, "gradOutput has a wrong shape")
    return [(*columns.shape[:-2], channels, *sizes)]


def _fold(
    columns: Array, sizes: Shape, kernel: Shape, dilation: Shape, padding: Shape, stride: Shape
) -> Array:
    counts = _counts(sizes, kernel, dilation, padding, stride)
    taps = columns.reshape(1, -1, *kernel, *counts)
    padded = np.zeros((*taps.shape[:2], *np.add(sizes, np.multiply(padding, 2))), np.float32)
    for row, column in np.ndindex(kernel):
        _window(padded, np.multiply((row, column), dilation), counts, stride)[...] += taps[:, :, row, column]
    return _window(padded, padding, sizes, (1, 1)).reshape(*columns.shape[:-2], -1, *sizes)


def _deformable_shapes(call: Call, x: Array, w: Array, offset: Array, bias: Any, *rest: Any) -> list[Shape]:
    kernel, stride, padding, dilation, groups, parts, modulated = rest
    (batch, channels), taps = x.shape[:2], math.prod(kernel)
    require(len(stride) == len(padding) == len(dilation) == 4 and modulated, "an attribute is wrong")
    require(x.size and w.size, "a tensor is empty")
    require(
        min(groups, parts, *stride, *dilation) > 0 and not channels % parts and not len(w) % groups,
        "the groups do not fit",
    )
    counts = _counts(x.shape[2:], kernel, dilation[2:], padding, stride[2:])
    require((w.shape[1] * groups, *w.shape[2:]) == (channels, *kernel), "weight has a wrong shape")
    require(taps <= 2048 and taps * w.shape[1] < 2**16, "the kernel is too large")
    require(offset.shape == (batch, 3 * parts * taps, *counts), "offset has a wrong shape")
    require(bias is None or bias.shape == w.shape[:1], "bias has a wrong shape")
    return [(batch, len(w), *counts), (batch, channels, *np.multiply(counts, kernel))]


def _deformed(x: Array, offset: Array, *attributes: Any) -> tuple[Array, list[Array], Array]:
    """An image for each group of each batch, the places in it, and their masks."""
    kernel, stride, padding, dilation, _, parts, _ = attributes
    shifts = offset.reshape(len(x), 3, parts, *kernel, *offset.shape[2:]).transpose(1, 0, 2, 5, 3, 6, 4)
    across, down, mask = shifts.reshape(3, -1, *shifts.shape[3:])
    row, i, column, j = np.indices(mask.shape[1:], np.float32, sparse=True)
    down = down + (row * stride[2] + i * dilation[2] - padding[0])
    across = across + (column * stride[3] + j * dilation[3] - padding[2])
    return x.reshape(len(mask), -1, *x.shape[2:]), [down, across], mask[..., None]


def _tiled(w: Array, groups: int) -> _Geometry:
    """The samples of each window lie side by side."""
    return _Geometry(w.shape[2:], (0, 0), (1, 1), groups=groups)


def _deformable(x: Array, w: Array, offset: Array, bias: Any, *rest: Any) -> list[Array]:
    (images, places, mask), kernel, counts = _deformed(x, offset, *rest), rest[0], offset.shape[2:]
    samples = np.moveaxis(sampled(images, places) * mask, -1, 1).reshape(
        *x.shape[:2], *np.multiply(counts, kernel)
    )
    return [convolved((len(x), len(w), *counts), samples, w, bias, _tiled(w, rest[4])), samples]


def _deformable_backward_shapes(
    call: Call, x: Array, dy: Array, samples: Array, w: Array, offset: Array, *rest: Any
) -> list[Shape]:
    require(
        [dy.shape, samples.shape] == _deformable_shapes(call, x, w, offset, None, *rest), "a shape is wrong"
    )
    return [x.shape, w.shape, offset.shape, w.shape[:1]]


def _deformable_backward(
    x: Array, dy: Array, samples: Array, w: Array, offset: Array, *rest: Any
) -> list[Array]:
    images, places, mask = _deformed(x, offset, *rest)
    of_samples, of_weight, of_bias = _gradients(dy, samples, w, _tiled(w, rest[4]))
    of_samples = np.moveaxis(of_samples.reshape(*images.shape[:2], *mask.shape[1:-1]), 1, -1)
    of_images, (down, across) = sampled_gradients(of_samples * mask, images, places)
    parts = np.stack([across, down, (of_samples * sampled(images, places)).sum(-1)])
    of_offset = parts.reshape(3, len(x), -1, *parts.shape[2:]).transpose(1, 0, 2, 4, 6, 3, 5)
    return [of_images.reshape(x.shape), of_weight, of_offset.reshape(offset.shape), of_bias]


KERNELS = {
    "Convolution": Kernel(_convolution, _convolution_shapes, optional=(2,)),
    "ConvolutionBackward": Kernel(
        _backward, _backward_shapes, optional=(3,), optional_outputs=("gradInput", "gradWeight", "gradBias")
    ),
    "ConvDepthwise2d": Kernel(_depthwise, _depthwise_shapes, optional=(3,)),
    "ConvTbc": computed(_tbc, _tbc_shapes),
    "ConvTbcBackward": computed(_tbc_backward, _tbc_backward_shapes),
    "Im2colBackward": computed(_fold, _fold_shapes),
    "DeformableConv2d": computed(_deformable, _deformable_shapes),
    "DeformableConv2dBackward": computed(_deformable_backward, _deformable_backward_shapes),
}
