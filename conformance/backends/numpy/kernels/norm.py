"""The norms over the last axes, and the norms of vectors. The other norms use their steps."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cases.abi.call import PARAM_NULLPTR, Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import (
    TILING_ERROR,
    Kernel,
    computed,
    distinct_axes,
    require,
    require_an_axis,
)
from conformance.backends.numpy.shapes import shaped

Shapes = Callable[..., list[Shape]]


def average(x: Array, axes: Shape) -> Any:
    return x.sum(axes, keepdims=True) / math.prod(x.shape[axis] for axis in axes)


def affine(x: Array, weight: Any, bias: Any = None) -> Any:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


def moments(x: Array, axes: Shape) -> tuple[Any, Any]:
    mean = average(x, axes)
    return mean, average(np.square(x - mean), axes)


def standardised(x: Array, axes: Shape, weight: Any, bias: Any, eps: float) -> list[Any]:
    mean, variance = moments(x, axes)
    rstd = 1 / np.sqrt(variance + eps)
    return [affine((x - mean) * rstd, weight, bias), mean, rstd]


def gradients(
    g: Array, x: Array, mean: Array, rstd: Array, weight: Any, axes: Shape, shared: Shape
) -> list[Any]:
    """The statistics are over `axes`, and one weight serves all of `shared`."""
    unit, scaled = (x - mean) * rstd, affine(g, weight)
    dx = (scaled - average(scaled, axes) - unit * average(scaled * unit, axes)) * rstd
    return [dx, (g * unit).sum(shared), g.sum(shared)]


def asking(
    shapes: Callable[..., Any], wanted: Callable[[Call], Any] = lambda call: call["outputMask"]
) -> Shapes:
    """`wanted` says for each output whether it must be there."""

    def checked(call: Call, *operands: Any) -> Any:
        require(len(flags := wanted(call)) == len(call.signature.outputs), "outputMask has the wrong length")
        for name, is_wanted in zip(call.signature.outputs, flags, strict=True):
            require(not is_wanted or call.args[name] is not None, f"{name} is NULL", PARAM_NULLPTR)
        return shapes(call, *operands)

    return checked


def _rows(inputs: str, outputs: str, allows: Callable[[Call], object] = lambda call: True) -> Shapes:
    """Each tensor has letters for the shapes that it may have.

    x is the whole, n the normalised axes, r the others, and s those with a 1 for each normalised axis.
    p has a row for each sequence, and q the same with an axis of 1. g is a matrix of one row.
    """

    def shapes(call: Call, x: Array, *operands: Any) -> list[Shape]:
        if "normalizedShape" in call.args:
            count = len(call["normalizedShape"])
            require(x.shape[-count:] == call["normalizedShape"], "normalizedShape is not the last axes")
        elif "g" in inputs and call.args["rstdOut"] is None:
            count = 1
        else:
            count = len(call["gamma"].shape) if "gamma" in call.args else 1
        require(0 < count <= x.ndim and allows(call), "an argument is out of range")
        rows, n = x.shape[:-count], x.shape[-count:]
        known = {"x": x.shape, "n": n, "r": rows, "s": (*rows, *[1] * count), "g": (1, *n)}
        known |= {"p": (*rows[:-1], *n), "q": (*rows[:-1], 1, *n)}
        for name, letters in zip(call.signature.inputs, inputs.split(), strict=True):
            if tensor := call.args[name]:
                require(tensor.shape in [known[each] for each in letters], f"{name} does not fit")
        return [known[each] if each in known else call[each].shape for each in outputs.split()]

    return shapes


def _split(x: Array, count: int) -> tuple[Shape, Shape]:
    """The last axes, and the others."""
    return tuple(range(x.ndim - count, x.ndim)), tuple(range(x.ndim - count))


def layer_norm(x: Array, normalized: Shape, weight: Any, bias: Any, eps: float, mode: int = 0) -> list[Any]:
    return standardised(x, _split(x, len(normalized))[0], weight, bias, eps)


def _has_a_mode(call: Call) -> bool:
    is_half = all(each.dtype == "float16" for each in call.inputs.values())
    return call["implMode"] in (0, 1) or (call["implMode"] == 2 and is_half)


def _layer_norm_backward(
    g: Array, x: Array, normalized: Shape, mean: Array, rstd: Array, weight: Any, *rest: Any
) -> Any:
    return gradients(g, x, mean, rstd, weight, *_split(x, len(normalized)))


def _per_sequence(values: Array, x: Array) -> Array:
    return values.reshape(*x.shape[:-2], 1, x.shape[-1])


def ada_layer_norm(x: Array, scale: Array, shift: Array, weight: Any, bias: Any, eps: float) -> list[Any]:
    y, mean, rstd = standardised(x, (-1,), weight, bias, eps)
    return [y * (1 + _per_sequence(scale, x)) + _per_sequence(shift, x), mean, rstd]


def _ada_backward(g: Array, x: Array, _: Shape, rstd: Array, mean: Array, *parameters: Any) -> list[Any]:
    scale, shift, weight, bias = parameters
    dx, *rest = gradients(g * (1 + _per_sequence(scale, x)), x, mean, rstd, weight, *_split(x, 1))
    dscale = (g * affine((x - mean) * rstd, weight, bias)).sum(-2)
    return [dx, dscale.reshape(scale.shape), g.sum(-2).reshape(shift.shape), *rest]


def _add_layer_norm(x1: Array, x2: Array, gamma: Array, beta: Array, bias: Any, eps: float, _: bool) -> Any:
    x = affine(x1.astype(np.float64) + x2, None, bias).astype(np.float32)  # the same in any order
    return [*layer_norm(x, gamma.shape, gamma, beta, eps), x]


def _add_layer_norm_grad(
    g: Array, x1: Array, x2: Array, rstd: Array, mean: Array, gamma: Array, more: Any
) -> Any:
    dx, *rest = _layer_norm_backward(g, x1 + x2, gamma.shape, mean, rstd, gamma)
    return [affine(dx, None, more), *rest]


def _deep_norm(x: Array, gx: Array, beta: Array, gamma: Array, alpha: float, eps: float) -> list[Any]:
    y, mean, rstd = layer_norm(alpha * x + gx, gamma.shape, gamma, beta, eps)
    return [mean, rstd, y]


def _deep_norm_grad(
    g: Array, x: Array, gx: Array, gamma: Array, mean: Array, rstd: Array, alpha: float
) -> Any:
    dgx, dgamma, dbeta = _layer_norm_backward(g, alpha * x + gx, gamma.shape, mean, rstd, gamma)
    return [alpha * dgx, dgx, dbeta, dgamma]


def rms_norm(x: Array, gamma: Array, eps: float) -> list[Any]:
    rstd = 1 / np.sqrt(average(x * x, _split(x, gamma.ndim)[0]) + eps)
    return [x * rstd * gamma, rstd]


def rms_norm_grad(g: Array, x: Array, rstd: Array, gamma: Array) -> list[Any]:
    axes, rows = _split(x, gamma.ndim)
    rstd = rstd.reshape(*x.shape[: len(rows)], *[1] * gamma.ndim)
    unit, scaled = x * rstd, g * gamma
    return [(scaled - unit * average(scaled * unit, axes)) * rstd, (g * unit).sum(rows)]


def _add_rms_norm(call: Call, x1: Array, x2: Array, gamma: Array, eps: float) -> list[Any]:
    x, gamma = np.add(x1, x2, dtype=np.float32), gamma.astype(np.float32)
    is_a_row = call.args["rstdOut"] is None and gamma.ndim == 2
    y, rstd = rms_norm(x, gamma[0] if is_a_row else gamma, eps)
    results = {"x1Ref": y, "yOut": y, "y2Out": y, "rstdOut": rstd, "x2Ref": x, "xOut": x}
    return [y.astype(x1.dtype) if name == "y1Out" else results[name] for name in call.signature.outputs]


def _add_rms_norm_shapes(call: Call, *operands: Any) -> list[Shape]:
    if call.signature.in_place:
        return _rows("x x n", "x x s")(call, *operands)
    shapes = _rows("x x n" if call.args["rstdOut"] else "x x g", "x s x", lambda call: call["epsilon"] >= 0)
    return asking(shapes, lambda call: (True, False, bool(call.args["rstdOut"])))(call, *operands)


def vector_norm(x: Array, order: float, axes: Shape | None, keep: bool = True) -> Any:
    sizes = np.abs(np.atleast_1d(x))
    if order == math.inf:
        return sizes.max(axes, keepdims=keep, initial=0)
    if order == -math.inf:
        return sizes.min(axes, keepdims=keep, initial=math.inf)
    if not order:
        return (sizes != 0).sum(axes, keepdims=keep).astype(sizes.dtype)
    return (sizes**order).sum(axes, keepdims=keep) ** (1 / order)


def _vector_norm_shapes(call: Call, x: Array, order: Any, dims: Shape, keep: bool) -> list[Shape]:
    axes = distinct_axes(dims, x.ndim)
    folded = [not dims or axis in axes for axis in range(x.ndim)]
    return [
        tuple(1 if gone else size for size, gone in zip(x.shape, folded, strict=True) if keep or not gone)
    ]


def _linalg_vector_norm(x: Array, order: float, dims: Shape, keep: bool) -> Any:
    return vector_norm(x, order, dims or None, keep and bool(x.ndim))


def _renorm(x: Array, order: float, dim: int, limit: float) -> Any:
    size = vector_norm(x, order, tuple(axis for axis in range(x.ndim) if axis != dim % x.ndim))
    return np.where(size > limit, x * (limit / (size + 1e-7)), x)


def _may_renorm(call: Call) -> bool:
    require_an_axis(call["dim"], len(call.input.shape))
    return bool(min(call["p"].value, call["maxNorm"].value) >= 0)


def _embedding_renorm(x: Array, indices: Array, limit: float, order: float) -> Array:
    out, rows = x.copy(), np.unique(indices)
    out[rows] = _renorm(x[rows], order, 0, limit)
    return out


_GRADIENTS = ("gradInputOut", "gradScaleOut", "gradShiftOut", "gradWeightOut", "gradBiasOut")
KERNELS = {
    "LayerNorm FastLayerNorm": computed(layer_norm, _rows("x n n", "x s s")),
    "LayerNormWithImplMode": computed(layer_norm, _rows("x n n", "x s s", _has_a_mode)),
    "LayerNormBackward": computed(
        _layer_norm_backward, asking(_rows("x x s s n n", "x n n")), optional_outputs=_GRADIENTS
    ),
    "AdaLayerNorm": computed(lambda *operands: ada_layer_norm(*operands)[0], _rows("x pq pq n n", "x")),
    "AdaLayerNormV2": computed(ada_layer_norm, _rows("x pq pq n n", "x s s")),
    "AdaLayerNormBackward": computed(
        _ada_backward,
        _rows("x x s s pq pq n n", "x scale shift n n", lambda call: len(call["normalizedShape"]) == 1),
        optional_outputs=_GRADIENTS,
    ),
    "AddLayerNorm": computed(_add_layer_norm, _rows("x x n n nx", "x s s x"), misfit=TILING_ERROR),
    "AddLayerNormGrad": computed(_add_layer_norm_grad, _rows("x x x s s n x", "x n n")),
    "DeepNorm": computed(_deep_norm, _rows("x x n n", "s s x")),
    "DeepNormGrad": computed(_deep_norm_grad, _rows("x x x n s s", "x x n n")),
    "RmsNorm": computed(rms_norm, _rows("x n", "x s"), misfit=TILING_ERROR),
    "GemmaRmsNorm": computed(
        lambda x, gamma, eps: rms_norm(x, 1 + gamma, eps), _rows("x n", "x s"), misfit=TILING_ERROR
    ),
    "RmsNormGrad": computed(rms_norm_grad, _rows("x x rs n", "x n"), misfit=TILING_ERROR),
    "AddRmsNorm": Kernel(_add_rms_norm, _add_rms_norm_shapes, optional_outputs=("rstdOut", "xOut")),
    "AddRmsNormCast": Kernel(_add_rms_norm, _rows("x x n", "x x s x"), misfit=TILING_ERROR),
    "LinalgVectorNorm Norm": computed(_linalg_vector_norm, _vector_norm_shapes),
    "Renorm": computed(_renorm, shaped("*s -> *s", _may_renorm)),
    "EmbeddingRenorm": computed(_embedding_renorm, shaped("v n, *i -> v n")),
}
