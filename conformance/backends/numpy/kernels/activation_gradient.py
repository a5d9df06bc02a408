"""The gradients of the activations."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import Kernel, broadcast_shape, computed, require
from conformance.backends.numpy.kernels.activation import (
    APPROXIMATIONS,
    SELU_ALPHA,
    SELU_SCALE,
    by_channel,
    floats,
    gelu_gate,
    halved,
    sigmoid,
    softplus,
)
from conformance.backends.numpy.shapes import shaped

_ALIKE, _BROADCAST = "*s, *s -> *s", "#s, #s -> *s"


def _swish_slope(z: Array) -> Any:
    s = sigmoid(z)
    return s * (1 + z * (1 - s))


def _gelu_slope(x: Array, approximate: Any) -> Any:
    gate = gelu_gate(x, approximate)
    if APPROXIMATIONS[approximate]:
        return gate + x * gate * (1 - gate) * (1.5957691216 + 0.2140644488 * x * x)
    return gate + x * 0.3989422804 * np.exp(-0.5 * x * x)


def _mish(gradient: Array, x: Array) -> Any:
    gate = np.tanh(softplus(x))
    return gradient * (gate + x * sigmoid(x) * (1 - gate * gate))


def _softplus(gradient: Array, x: Array, beta: float, threshold: float) -> Any:
    z = floats(x) * beta
    return np.where(z > threshold, gradient, gradient * sigmoid(z))


def _elu(gradient: Array, alpha: float, scale: float, input_scale: float, is_result: bool, x: Array) -> Any:
    below = x + alpha * scale if is_result else alpha * scale * np.exp(x * input_scale)
    return gradient * np.where(x > 0, scale, input_scale * below)


def _hardswish(is_beyond: np.ufunc) -> Kernel:
    return _gradient(
        lambda g, x: np.where(is_beyond(-x, 3), 0, np.where(is_beyond(x, 3), g, g * (x / 3 + 0.5)))
    )


def _shrink(gradient: Array, x: Array, lambd: float) -> Any:
    return np.where(np.abs(x) <= max(lambd, 0), 0, gradient)


def _logit(x: Array, gradient: Array, eps: float) -> Any:
    is_outside = (x < max(eps, 0)) | (x > 1 - max(eps, 0))
    return np.where(is_outside, np.nan if eps < 0 else 0, gradient / (x * (1 - x)))


def _prelu(gradient: Array, x: Array, weight: Array) -> Any:
    terms = np.where(x > 0, 0, gradient * x)
    sums = (
        (terms.swapaxes(0, 1) if weight.size > 1 else terms).reshape(weight.size, -1 if x.size else 0).sum(1)
    )
    return np.where(x > 0, gradient, gradient * by_channel(weight, x)), sums.reshape(weight.shape)


def _prelu_shapes(call: Call, gradient: Array, x: Array, weight: Array) -> list[Shape]:
    by_channel(weight, x)
    require(broadcast_shape(call, gradient, x) == [x.shape], "gradOutput cannot be broadcast to self")
    return [x.shape, weight.shape]


def _glu(gradient: Array, x: Array, dim: int) -> Any:
    a, b = np.split(x, 2, dim)
    s = sigmoid(b)
    return np.concatenate([gradient * s, gradient * s * (a - a * s)], dim)


def _swi_glu(gradient: Array, x: Array, dim: int) -> Any:
    a, b = np.split(x, 2, dim)
    return np.concatenate([gradient * b * _swish_slope(a), gradient * (a * sigmoid(a))], dim)


def _ge_glu(gradient: Array, x: Array, gelu: Array, dim: int, approximate: int, left: bool = False) -> Any:
    order = -1 if left else 1
    other, gated = np.split(x, 2, dim)[::order]
    return np.concatenate([gradient * gelu, gradient * other * _gelu_slope(gated, approximate)][::order], dim)


def _gated_shapes(call: Call, gradient: Array, x: Array, *rest: Any) -> list[Shape]:
    shape = halved(x, call["dim"], call.args.get("approximate"))
    halves = [each.shape for each in (gradient, *rest) if isinstance(each, np.ndarray)]
    require({*halves} == {shape}, "the gradient must have the shape of one half")
    return [x.shape]


def _gradient(function: Callable[..., Any], shapes: str = _ALIKE, allows: Any = lambda call: True) -> Kernel:
    return computed(function, shaped(shapes, allows))


KERNELS = {
    "SiluBackward": _gradient(lambda g, x: g * _swish_slope(x)),
    "SwishBackward": _gradient(lambda g, x, beta: g * _swish_slope(x if beta is None else x * beta)),
    "FastGeluBackward": _gradient(lambda g, x: g * _swish_slope(1.702 * x)),
    "GeluBackward": _gradient(lambda g, x: g * _gelu_slope(x, "tanh"), _BROADCAST),
    "GeluBackwardV2": _gradient(
        lambda g, x, approximate: g * _gelu_slope(x, approximate),
        _BROADCAST,
        lambda call: call["approximate"] in APPROXIMATIONS,
    ),
    "MishBackward": _gradient(_mish, _BROADCAST),
    "SigmoidBackward": _gradient(lambda g, y: g * (1 - y) * y, _BROADCAST),
    "LogSigmoidBackward": _gradient(lambda g, x, buffer: g * sigmoid(-x), "*s, *s, *buffer -> *s"),
    "SoftplusBackward": _gradient(_softplus),
    "EluBackward": _gradient(_elu, allows=lambda call: call["alpha"].value >= 0 or not call["isResult"]),
    "SeluBackward": _gradient(lambda g, y: _elu(floats(g), SELU_ALPHA, SELU_SCALE, 1, True, floats(y))),
    "LeakyReluBackward": _gradient(
        lambda g, x, slope, is_result: np.where(x > 0, g, g * slope),
        _BROADCAST,
        lambda call: call["negativeSlope"].value >= 0 or not call["selfIsResult"],
    ),
    "ThresholdBackward": _gradient(lambda g, x, threshold: np.where(x <= threshold, 0, g), _BROADCAST),
    "HardshrinkBackward": _gradient(_shrink, _BROADCAST),
    "SoftshrinkBackward": _gradient(_shrink, _BROADCAST, lambda call: call.operands[2].value >= 0),
    "HardtanhBackward": _gradient(lambda g, x, low, high: np.where((x <= low) | (x >= high), 0, g)),
    "HardsigmoidBackward": _gradient(lambda g, x: np.where(np.abs(x) < 3, g / 6, 0)),
    "HardswishBackward": _hardswish(np.greater),
    "HardswishBackwardV2": _hardswish(np.greater_equal),
    "LogitGrad": _gradient(_logit),
    "PreluBackward": computed(_prelu, _prelu_shapes),
    "GluBackward": computed(_glu, _gated_shapes),
    "SwiGluGrad": computed(_swi_glu, _gated_shapes),
    "GeGluBackward GeGluV3Backward": computed(_ge_glu, _gated_shapes),
}
