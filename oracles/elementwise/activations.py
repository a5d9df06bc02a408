"""The activations' formulas. Each runs on arrays, on mpmath's numbers and on values with error bounds.

A NaN takes the branch that it takes in torch.
"""

from __future__ import annotations

import math
from typing import Any

import mpmath
import numpy as np

from oracles.bounds import activations as steps
from oracles.elementwise import special_functions
from oracles.formats import Array, Format
from oracles.functions import Function

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805
FAST_GELU_BETA = 1.702
GELU_GATES = {0: steps.erf_gate, "none": steps.erf_gate, 1: steps.tanh_gate, "tanh": steps.tanh_gate}
"""By the value of `approximate`."""


def relu(x: Any) -> Any:
    return np.maximum(x, 0)


def squared_relu(x: Any) -> Any:
    return relu(x) * relu(x)


def leaky_relu(x: Any, slope: Any) -> Any:
    return np.where(x > 0, x, x * slope)


def threshold(x: Any, limit: Any, value: Any) -> Any:
    return np.where(x <= limit, value, x)


def heaviside(x: Any, value: Any) -> Any:
    return np.where(x == 0, value, x > 0)


def hardshrink(x: Any, lambd: Any) -> Any:
    return np.where(abs(x) <= lambd, 0, x)


def shrink(x: Any, lambd: Any, bias: Any) -> Any:
    return np.where(abs(x) <= lambd, 0, np.where(x > 0, x - bias, x + bias))


def softshrink(x: Any, lambd: Any) -> Any:
    return shrink(x, lambd, lambd)


def hardsigmoid(x: Any) -> Any:
    return np.minimum(relu(x + 3), 6) / 6


def hardswish(x: Any) -> Any:
    return x * hardsigmoid(x)


def elu(x: Any, alpha: Any, scale: Any, input_scale: Any) -> Any:
    return np.where(x > 0, x * scale, steps.exp_less_1(x * input_scale) * alpha * scale)


def celu(x: Any, alpha: Any) -> Any:
    return np.where(x > 0, x, steps.exp_less_1(x / alpha) * alpha)


def selu(x: Any) -> Any:
    return elu(x, SELU_ALPHA, SELU_SCALE, 1)


def swish(x: Any, beta: Any = 1) -> Any:
    return x * steps.logistic(x * beta)


def fast_gelu(x: Any) -> Any:
    return swish(x, FAST_GELU_BETA)


def gelu(x: Any, approximate: int | str = "tanh") -> Any:
    return x * GELU_GATES[approximate](x)


def mish(x: Any) -> Any:
    return x * steps.mish_gate(x)


def softplus(x: Any, beta: Any, limit: Any) -> Any:
    return np.where(steps.compared(x * beta) > limit, x, steps.log_1_plus_exp(x * beta) / beta)


def logit(x: Any, eps: float) -> Any:
    if eps >= 0:
        x = np.where(x < eps, eps, np.minimum(x, 1 - eps))
    return np.log(x) - np.log1p(-x)


def _erfinv(x: Array) -> Array:
    """Winitzki's estimate, and then Halley's steps on erfc, or on erf near 0."""
    size, log = np.abs(x), np.log1p(-x * x)
    middle = 2 / (math.pi * 0.147) + log / 2
    y, near = np.sqrt(np.maximum(np.sqrt(middle * middle - log / 0.147) - middle, 0)), size < 0.5
    y, miss = np.where(size < 1e-3, size, y), np.empty_like(size)
    for _ in range(3):
        miss[near] = special_functions.erf(y[near]) - size[near]
        miss[~near] = 1 - size[~near] - special_functions.erfc(y[~near])
        step = miss * np.exp(y * y) * math.sqrt(math.pi) / 2
        y = y - step / (1 + y * step)
    return np.asarray(np.copysign(np.where(size == 1, np.inf, y), x))


def _complex_sigmoid(z: Array) -> Any:
    return np.where(z.real < 0, np.exp(z) / (1 + np.exp(z)), steps.logistic(z))


def _near_poles(fmt: Format, z: Array) -> Array:
    """1 + exp(-z) cancels there."""
    s = _complex_sigmoid(z)
    return np.asarray(2.0 ** (4 - fmt.precision) * np.abs(s * (1 - s)) + fmt.smallest_normal)


ERFINV = Function("erfinv", _erfinv, mpmath.erfinv)
COMPLEX_SIGMOID = Function(
    "sigmoid", steps.logistic, mpmath.sigmoid, slack=_near_poles, on_complex=_complex_sigmoid
)
