"""Whole layers of a quantized model."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import TILING_ERROR, Kernel, computed, require, widened
from conformance.backends.numpy.kernels.convolution import convolved, geometry_of, result_shape
from conformance.backends.numpy.shapes import sizes_of


def _convolution(
    call: Call, x: Array, w: Array, bias: Array, scale: Array, offset: None, *others: Any
) -> Array:
    sums = convolved(call.output.shape, x.astype(np.float32), w.astype(np.float32), None, geometry_of(call))
    return np.asarray(sums * scale.reshape(-1, 1, 1, 1) + widened(bias).reshape(-1, 1, 1, 1))


def _convolution_shapes(
    call: Call, x: Array, w: Array, bias: Array, scale: Array, offset: None, *others: Any
) -> Any:
    sizes_of("n c d h w, f c *k, f, f", x, w, bias, scale)
    require(
        x.size and w.size and call["groups"] == 1 and not call["transposed"], "no such convolution is offered"
    )
    return [result_shape(x, w, bias, geometry_of(call), (), 0)]


def _linear(
    x: Array, w: Array, by_column: Array, bias: None, by_row: Any, offset: None, smooth: Any, *others: Any
) -> Array:
    x = x if smooth is None else x * smooth
    by_row = np.abs(x).max(1, keepdims=True) / 127 if by_row is None else by_row[:, None]
    sums = np.rint(np.nan_to_num(x / by_row)).clip(-128, 127).astype(np.float64) @ w.T
    return np.asarray(sums.astype(np.float32) * by_column * by_row)


def _linear_shapes(call: Call, x: Array, w: Array, by_column: Array, *others: Any) -> list[Shape]:
    _, by_row, _, smooth, mode, is_transposed = others
    sizes_of(f"m k, n k, n, {'m' if mode == 'pertoken' else 1}, k", x, w, by_column, by_row, smooth)
    require(mode == "pertoken" or (mode == "pertensor" and by_row is not None), "the mode is not offered")
    require(is_transposed and x.size and not any(size % 16 for size in w.shape), "the weight does not fit")
    return [(len(x), len(w))]


def _swiglu_gradients(dy: Array, x: Array, weight: Any, y: Any, groups: Any, limit: float) -> list[Any]:
    if groups is not None:
        dy = dy * (np.arange(math.prod(dy.shape[:-1])).reshape(*dy.shape[:-1], 1) < groups.sum())
    limit, (a, b) = np.inf if limit < 0 else limit, np.split(x, 2, -1)
    gated, upstream = np.minimum(a, limit), dy if weight is None else dy * weight
    gate = 1 / (1 + np.exp(-gated))
    da = upstream * b.clip(-limit, limit) * (gate * (1 + gated * (1 - gate))) * (a < limit)
    db = upstream * (gated * gate) * (np.abs(b) < limit)
    return [np.concatenate([da, db], -1), None if weight is None else (dy * y).sum(-1, keepdims=True)]


def _swiglu_shapes(
    call: Call, dy: Array, x: Array, weight: Any, y: Any, groups: Any, limit: float
) -> list[Shape]:
    sizes = sizes_of("*rows h, *rows both, *rows 1, *rows h, g", dy, x, weight, y, groups)
    require(sizes["both"] == 2 * sizes["h"] and (limit > 0 or limit == -1), "x or clampLimit does not fit")
    require(
        weight is None or (y is not None and call.args["gradWeightOutOptional"]),
        "a weight needs y and an output",
    )
    return [x.shape, (*sizes["rows"], 1)]


KERNELS = {
    "QuantConvolution": Kernel(
        _convolution, _convolution_shapes, optional_outputs=("offset", "outputPadding", "roundMode")
    ),
    "QuantMatmulDequant": computed(_linear, _linear_shapes, misfit=TILING_ERROR),
    "SwigluGroupQuantGrad": computed(_swiglu_gradients, _swiglu_shapes, misfit=TILING_ERROR),
}
