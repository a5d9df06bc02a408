"""The activations."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import Kernel, computed, elementwise, require, require_an_axis
from conformance.backends.numpy.shapes import shaped

SELU_ALPHA, SELU_SCALE = 1.6732632, 1.050701
APPROXIMATIONS = {0: False, "none": False, None: False, 1: True, "tanh": True}
# Abramowitz and Stegun's 7.1.26, and Giles's two polynomials for erfinv, which a Newton step follows.
_ERFC = [1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592, 0]
_CENTRE = [2.81022636e-08, 3.43273939e-07, -3.5233877e-06, -4.39150654e-06, 0.00021858087]
_CENTRE += [-0.00125372503, -0.00417768164, 0.246640727, 1.50140941]
_TAIL = [-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773]
_TAIL += [-0.0076224613, 0.00943887047, 1.00167406, 2.83297682]


def _polynomial(coefficients: list[float], x: Any) -> Any:
    return np.polyval(np.array(coefficients, np.float32), x)


def floats(x: Array) -> Array:
    return x if x.dtype.kind in "fc" else x.astype(np.float32)


def sigmoid(x: Array) -> Any:
    if x.dtype.kind == "c":
        return np.where(x.real < 0, np.exp(x) / (1 + np.exp(x)), 1 / (1 + np.exp(-x)))
    return 1 / (1 + np.exp(-x))


def softplus(x: Array) -> Any:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def gelu_gate(x: Array, approximate: Any) -> Any:
    if APPROXIMATIONS[approximate]:
        return sigmoid(1.5957691216 * (x + 0.044715 * x * x * x))
    tail = 0.5 * _polynomial(_ERFC, 1 / (1 + 0.23164189 * np.abs(x))) * np.exp(-0.5 * x * x)
    return np.where(x < 0, tail, 1 - tail)


def _erfinv(x: Array) -> Any:
    w = -np.log((1 - x) * (1 + x))
    ratio = np.where(w < 5, _polynomial(_CENTRE, w - 2.5), _polynomial(_TAIL, np.sqrt(w) - 3))
    y = (x * ratio).astype(np.float64)
    y -= (np.vectorize(math.erf, [np.float64])(y) - x) * np.exp(y * y) * math.sqrt(math.pi) / 2
    return np.where(w == np.inf, x * np.inf, np.copysign(y, x))


def _threshold(x: Array, threshold: Array, value: Array) -> Any:
    return np.where(x <= threshold, value, x)


def _elu(x: Array, alpha: float, scale: float, input_scale: float) -> Any:
    return np.where(x > 0, x * scale, np.expm1(x * input_scale) * (alpha * scale))


def _shrink(x: Array, lambd: float, bias: float) -> Any:
    return np.where(np.abs(x) <= lambd, 0, x - np.sign(x) * bias)


def _logit(x: Array, eps: float) -> Any:
    z = x if eps < 0 else np.where(x < eps, eps, np.minimum(x, 1 - eps))
    return np.log(z / (1 - z))


def _hardsigmoid(x: Array) -> Any:
    return np.clip(x + 3, 0, 6) / 6


def _unary(function: Callable[..., Any], allows: Callable[[Any], object] = lambda value: True) -> Kernel:
    """`allows` gets the operand after the tensor."""

    def is_legal(call: Call) -> bool:
        return all(allows(getattr(each, "value", each)) for each in call.operands[1:2])

    return computed(lambda x, *rest: function(floats(x), *rest), shaped("*s -> *s", is_legal))


def halved(x: Any, dim: int, approximate: Any = None) -> Shape:
    require(x.shape and approximate in APPROXIMATIONS, "an argument is out of range")
    require_an_axis(dim, len(x.shape))
    require(x.shape[dim] % 2 == 0, "the axis that is cut has an odd size")
    return tuple(size // 2 if axis == dim % len(x.shape) else size for axis, size in enumerate(x.shape))


def _gated(gate: Callable[..., Any], x: Array, dim: int) -> Any:
    return gate(*np.split(x, 2, dim))


def _ge_glu(x: Array, dim: int, approximate: int, left: bool = False) -> Any:
    other, gated = np.split(x, 2, dim)[:: -1 if left else 1]
    activated = gated * gelu_gate(gated, approximate)
    return other * activated, activated


def _clipped_swiglu(
    x: Array, groups: Any, dim: int, alpha: float, limit: float, bias: float, interleaved: bool
) -> Any:
    rows = x.reshape(*x.shape[:dim], -1)
    a, b = (rows[..., ::2], rows[..., 1::2]) if interleaved else np.split(rows, 2, -1)
    a = np.minimum(a, limit)
    return (a * sigmoid(alpha * a) * (np.clip(b, -limit, limit) + bias)).reshape(halved(x, dim))


def _fatrelu_shapes(call: Call, x: Array, threshold: Array) -> list[Shape]:
    require(threshold.size == 1, "threshold must have one element")
    return [halved(x, -1)]


def by_channel(weight: Array, x: Array) -> Array:
    require(weight.size in (1, *x.shape[1:2]), "weight must have one element, or one for each channel")
    return weight.reshape((weight.size, *[1] * (x.ndim - 2)) if x.ndim > 1 else ())


def _prelu_shapes(call: Call, x: Array, weight: Array) -> list[Shape]:
    by_channel(weight, x)
    return [x.shape]


def _half_shape(call: Call, x: Array, dim: int) -> list[Shape]:
    return [halved(x, dim)]


KERNELS = {
    "Relu": elementwise(lambda x: np.maximum(x, 0)),
    "AddRelu": elementwise(lambda x, y, alpha: np.maximum(x + alpha * y, 0), promotes=(0, 1)),
    "Threshold": elementwise(_threshold),
    "Heaviside": elementwise(lambda x, values: np.where(x == 0, values, x > 0)),
    "SquaredRelu": _unary(lambda x: np.square(np.maximum(x, 0))),
    "LeakyRelu": _unary(lambda x, slope: np.where(x < 0, x * slope, x)),
    "Hardshrink": _unary(lambda x, lambd: _shrink(x, lambd, 0)),
    "Softshrink": _unary(lambda x, lambd: _shrink(x, lambd, lambd), lambda lambd: lambd >= 0),
    "Shrink": _unary(_shrink, lambda lambd: lambd >= 0),
    "Hardsigmoid": _unary(_hardsigmoid),
    "Hardswish": _unary(lambda x: x * _hardsigmoid(x)),
    "Elu": _unary(_elu),
    "Celu": _unary(lambda x, alpha: _elu(x, alpha, 1, 1 / alpha), lambda alpha: alpha != 0),
    "Selu": _unary(lambda x: _elu(x, SELU_ALPHA, SELU_SCALE, 1)),
    "Sigmoid": _unary(sigmoid),
    "LogSigmoid": _unary(lambda x: -softplus(-x)),
    "LogSigmoidForward": computed(
        lambda x: (-softplus(-x), np.zeros(())),
        lambda call, x: [x.shape, getattr(call.args["buffer"], "shape", ())],
        optional_outputs=("buffer",),
    ),
    "Softplus": _unary(lambda x, beta, limit: np.where(x * beta > limit, x, softplus(x * beta) / beta)),
    "Logit": _unary(_logit),
    "Silu": _unary(lambda x: x * sigmoid(x)),
    "Swish": _unary(lambda x, beta: x * sigmoid(x if beta is None else x * beta)),
    "FastGelu": _unary(lambda x: x * sigmoid(1.702 * x)),
    "Gelu": _unary(lambda x: x * gelu_gate(x, "tanh")),
    "GeluV2": _unary(lambda x, approximate: x * gelu_gate(x, approximate), APPROXIMATIONS.__contains__),
    "Mish": _unary(lambda x: x * np.tanh(softplus(x))),
    "Erfinv": _unary(_erfinv),
    "Prelu": computed(lambda x, weight: np.where(x > 0, x, x * by_channel(weight, x)), _prelu_shapes),
    "Glu": computed(lambda x, dim: _gated(lambda a, b: a * sigmoid(b), x, dim), _half_shape),
    "SwiGlu": computed(lambda x, dim: _gated(lambda a, b: a * sigmoid(a) * b, x, dim), _half_shape),
    "GeGlu GeGluV3": computed(
        _ge_glu, lambda call, x, dim, approximate, *_: [halved(x, dim, approximate)] * 2
    ),
    "GeluMul": computed(
        lambda x, approximate: _ge_glu(x, -1, approximate, left=True)[0],
        lambda call, x, approximate: [halved(x, -1, approximate)],
    ),
    "FatreluMul": computed(
        lambda x, threshold: _gated(lambda a, b: np.where(a < threshold.item(), 0, a) * b, x, -1),
        _fatrelu_shapes,
    ),
    "ClippedSwiglu": computed(_clipped_swiglu, lambda call, x, groups, dim, *rest: [halved(x, dim)]),
}
