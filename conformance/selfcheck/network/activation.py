"""Faults of the activations and their gradients, and sound kernels that differ from the default."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import FLOATS, Array, convert
from conformance.backends.numpy.kernel import computed, widened
from conformance.backends.numpy.kernels.activation import SELU_ALPHA, SELU_SCALE, gelu_gate, sigmoid
from conformance.backends.numpy.shapes import shaped
from conformance.selfcheck.specimen import Formula, Specimen, named_after


def _kernel(
    name: str, operator: str, summary: str, function: Formula, dtype: str = "float32", **options: Any
) -> Specimen:
    """`function` gets the operands as a NumPy kernel does."""

    def compute(values: Array, call: Call) -> Any:
        is_plain = all(each.dtype in FLOATS[:3] for each in call.tensors.values())
        return computed(function, shaped("->")).compute(call, *call.operands) if is_plain else None

    options = {"shown_by": f"value/{dtype}", **options}
    return named_after(operator, name, summary, dtype, **options).computes(compute)


def _narrow(values: Any, dtype: str = "float16") -> Array:
    return widened(convert(values, dtype))


def _by_erf(x: Array) -> Any:
    return 0.5 * x * (1 + np.vectorize(math.erf, [np.float32])(x * 0.70710678))


def _by_tanh(x: Array) -> Any:
    return 0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


def _swish_without_beta(g: Array, x: Array, beta: float | None) -> Any:
    s = sigmoid(x * (1 if beta is None else beta))
    return g * s * (1 + x * (1 - s))


def _narrow_swi_glu(x: Array, dim: int) -> Any:
    a, b = np.split(x, 2, dim)
    return _narrow(a * sigmoid(a), "bfloat16") * b


_JOINT, _NAN = "takes the other branch on the joint", "takes the other branch for NaN"
SPECIMENS = [
    _kernel(
        "textbook",
        "GeluV2",
        "adds 1 to erf or tanh, and so loses the negative tail",
        lambda x, approximate: (_by_tanh if approximate else _by_erf)(x),
        legal=True,
    ),
    _kernel("tanh-form", "GeluV2", "always takes the tanh form", lambda x, approximate: _by_tanh(x)),
    _kernel("erf-form", "Gelu", "takes the erf form", lambda x: x * gelu_gate(x, "none"), "float16"),
    _kernel(
        "narrow", "Silu", "stores an intermediate as float16", lambda x: x * _narrow(sigmoid(x)), "float16"
    ),
    _kernel("narrow", "SwiGlu", "stores an intermediate as bfloat16", _narrow_swi_glu, "bfloat16"),
    _kernel("overflows", "LogSigmoid", "lets exp overflow", lambda x: np.log(sigmoid(x))),
    _kernel("overflows", "Sigmoid", "lets exp overflow", lambda x: np.exp(x) / (1 + np.exp(x))),
    _kernel("nan", "Relu", _NAN, lambda x: np.where(x > 0, x, 0)),
    _kernel("nan", "ThresholdBackward", _NAN, lambda g, x, threshold: np.where(x > threshold, g, 0)),
    _kernel("joint", "Threshold", _JOINT, lambda x, threshold, value: np.where(x < threshold, value, x)),
    _kernel(
        "joint",
        "SeluBackward",
        _JOINT,
        lambda g, y: g * np.where(y < 0, y + SELU_ALPHA * SELU_SCALE, SELU_SCALE),
    ),
    _kernel(
        "narrow-slope",
        "LeakyRelu",
        "rounds its scalar to float16",
        lambda x, slope: np.where(x < 0, x * _narrow(slope), x),
        "float16",
    ),
    _kernel("lost-beta", "SwishBackward", "leaves out a factor of beta", _swish_without_beta),
]
