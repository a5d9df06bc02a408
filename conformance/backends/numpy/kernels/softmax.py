"""Softmax and its relatives."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import TILING_ERROR, computed, require, require_an_axis
from conformance.backends.numpy.shapes import sizes_of


def _along_an_axis(call: Call, x: Array, *operands: Any) -> list[Shape]:
    require_an_axis(call["dim"], x.ndim)
    return [x.shape]


def _shifted(x: Array, dim: int) -> Array:
    """With the axis last."""
    rows = np.moveaxis(np.atleast_1d(x), dim, -1).copy()
    rows -= rows.max(-1, keepdims=True)
    return rows


def _softmax(x: Array, dim: int) -> Array:
    rows = _shifted(x, dim)
    np.exp(rows, out=rows)
    rows *= 1 / rows.sum(-1, keepdims=True)
    return np.moveaxis(rows, -1, dim).reshape(x.shape)


def _log_softmax(x: Array, dim: int) -> Array:
    rows = _shifted(x, dim)
    rows -= np.log(np.exp(rows).sum(-1, keepdims=True))
    return np.moveaxis(rows, -1, dim).reshape(x.shape)


def _total(x: Array, dim: int) -> Any:
    return x.sum(dim, keepdims=True) if x.ndim else x


def _softmax_backward(g: Array, y: Array, dim: int) -> Any:
    return g * y - _total(g * y, dim) * y


def _masked_shapes(call: Call, x: Array, *operands: Any) -> list[Shape]:
    sizes, mask = sizes_of("b h q k", x), call["mask"].shape
    masks = [(b, h, *x.shape[2:]) for b in (1, sizes["b"]) for h in (1, sizes["h"])]
    require(mask in masks and 0 < sizes["k"] <= 4096, "mask does not fit, or the last axis is out of range")
    require(not call["fixTriuMask"] and call["y"].shape == x.shape, "fixTriuMask is set, or y does not fit")
    return [x.shape]


def _window_shapes(call: Call, x: Array, mask: Any, bias: Array, *operands: Any) -> list[Shape]:
    require(x.ndim in (4, 5), "x has the wrong rank")
    require(bias.shape in [(*[1] * k, *x.shape[-3:]) for k in range(3)], "relativePosBias does not fit")
    if mask is not None:
        w, scores = math.prod(mask.shape[:-2]), x.shape[-2:]
        require(mask.shape in [(w, *scores), (w, 1, *scores), (1, w, 1, *scores)], "the mask does not fit")
        fits = w == x.shape[1] if x.ndim == 5 else 0 < w <= len(x) and not len(x) % w
        require(fits, "the windows do not fit")
    return [x.shape]


def _window_softmax(x: Array, mask: Any, bias: Array, scale: float, mode: int) -> Array:
    scores = scale * x
    if mask is not None:
        mask = mask.reshape(-1, 1, *x.shape[-2:])
        scores = scores.reshape(-1, len(mask), *x.shape[-3:]) + mask
    return _softmax(scores + bias, -1).reshape(x.shape)


KERNELS = {
    "Softmax": computed(_softmax, _along_an_axis),
    "LogSoftmax": computed(_log_softmax, _along_an_axis),
    "SoftmaxBackward": computed(_softmax_backward, _along_an_axis),
    "LogSoftmaxBackward": computed(lambda g, y, dim: g - np.exp(y) * _total(g, dim), _along_an_axis),
    "ScaledMaskedSoftmax": computed(
        lambda x, mask, scale, _: _softmax(np.where(mask, -10000, x * scale), -1), _masked_shapes
    ),
    "ScaledMaskedSoftmaxBackward": computed(
        lambda g, y, mask, scale, _: np.where(mask, 0, _softmax_backward(g, y, -1) * scale), _masked_shapes
    ),
    "MaskedSoftmaxWithRelPosBias": computed(_window_softmax, _window_shapes, misfit=TILING_ERROR),
}
