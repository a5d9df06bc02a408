"""The records of the family activation-gradient.

On a joint and at NaN, a result is torch's. A second one is right only where a variant says so.
"""

from __future__ import annotations

import functools
import math
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.dtypes import Array, convert
from cases.declaring.attributes import AnyNumber, Real
from cases.declaring.domains import Operand
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.sizes import Known
from cases.families.elementwise.record import in_family
from cases.families.piecewise import (
    at_limits,
    gelu_slope,
    instead,
    narrowed,
    reading,
    times_swish_slope,
    with_variants,
)
from cases.operators import activation_gated, activation_prelu
from oracles.bounds import Arithmetic, Value, sigmoid
from oracles.bounds.activations import compared, mish_gate, one_less, product
from oracles.casts import exactly_wide
from oracles.elementwise.activations import FAST_GELU_BETA, SELU_ALPHA, SELU_SCALE

gradient = functools.partial(with_variants, along="")
_EITHER = "*s | #s"  # most calls broadcast nothing
_ALIKE = {"gradOutput": "*s", "self": "*s"}
_BROADCAST = {"gradOutput": _EITHER, "self": _EITHER}
_AT_LIMITS = at_limits("self")


def _at(shape: str, *joints: float, **options: Any) -> Operand:
    return Operand(shape, joints=lambda: joints, **options)


@gradient("SiluBackward", _AT_LIMITS, **_ALIKE, gradInput="*s")
def silu_backward(gradOutput: Any, self: Any) -> Any:
    return times_swish_slope(self, gradOutput)


@gradient(
    "SwishBackward",
    _AT_LIMITS,
    options={"optional": (2,)},
    **_ALIKE,
    betaOptional=Real(1.702, None, 1.0, 2.0, -0.5, 0.0),
    gradInput="*s",
)
def swish_backward(gradOutput: Any, self: Any, betaOptional: float) -> Any:
    return times_swish_slope(self * betaOptional, gradOutput)


@gradient("FastGeluBackward", _AT_LIMITS, **_ALIKE, gradInput="*s")
def fast_gelu_backward(gradOutput: Any, self: Any) -> Any:
    return times_swish_slope(self * FAST_GELU_BETA, gradOutput)


@gradient("GeluBackwardV2", _AT_LIMITS, **_BROADCAST, approximate=["none", "tanh"], gradInput="*s")
def gelu_backward_v2(gradOutput: Any, self: Any, approximate: str) -> Any:
    return gradOutput * gelu_slope(self, approximate)


def _by_erf(gradOutput: Any, self: Any) -> Any:
    """The page prints this gradient, but also the tanh form, which is what aclnnGelu computes."""
    return gradOutput * gelu_slope(self, "none")


@gradient("GeluBackward", _AT_LIMITS, instead(_by_erf), **_BROADCAST, gradInput="*s")
def gelu_backward(gradOutput: Any, self: Any) -> Any:
    return gradOutput * gelu_slope(self, "tanh")


@gradient("MishBackward", _AT_LIMITS, **_BROADCAST, gradInput="*s")
def mish_backward(gradOutput: Any, self: Any) -> Any:
    gate = mish_gate(self)
    return gradOutput * (gate + self * sigmoid(self) * one_less(gate) * (1 + gate))


def _by_the_conjugate(gradOutput: Any, output: Any) -> Any:
    """torch's, for complex numbers."""
    conjugate = output.moved(np.conj)
    return product(gradOutput, conjugate, 1 - conjugate)


@gradient(
    "SigmoidBackward",
    instead(_by_the_conjugate),
    gradOutput=_EITHER,
    output=_at(_EITHER, 0, 0.5, 1),
    gradInput="*s",
)
def sigmoid_backward(gradOutput: Any, output: Any) -> Any:
    return product(gradOutput, output, 1 - output)


@gradient("LogSigmoidBackward", **_ALIKE, buffer="*s", gradInput="*s")
def log_sigmoid_backward(gradOutput: Any, self: Any) -> Any:
    return gradOutput * sigmoid(-self)


def _as_a_quotient(gradOutput: Any, self: Any, beta: float, threshold: float) -> Any:
    """torch's order, which overflows for a huge gradient."""
    z = gradOutput.lifted(self) * beta
    return np.where(compared(z) > threshold, gradOutput, gradOutput * np.exp(z) / (np.exp(z) + 1))


@gradient(
    "SoftplusBackward",
    instead(_as_a_quotient),
    gradOutput="*s",
    self=Operand("*s", joints=lambda beta, threshold: [threshold / (beta or 1)]),
    beta=Real(1.0, 2.0, -1.0, 0.3),
    threshold=Real(20.0, 1.0, 0.0, 2.1),
    gradInput=Operand("*s", dtype="self"),
)
def softplus_backward(gradOutput: Any, self: Any, beta: float, threshold: float) -> Any:
    z = gradOutput.lifted(self) * beta
    return np.where(compared(z) > threshold, gradOutput, gradOutput * sigmoid(z))


@gradient(
    "EluBackward",
    reading("selfOrResult", np.isnan, 1),
    conditions=[
        Condition(
            "alpha is negative although isResult is set",
            lambda alpha, isResult: alpha >= 0 or not isResult,
            "alpha",
        )
    ],
    gradOutput="*s",
    alpha=Real(1.7, 1.0, 0.0, -2.0),
    scale=Real(1.05, 1.0, 2.0),
    inputScale=Real(0.3, 1.0, 2.0),
    isResult=[True, False],
    selfOrResult=_at("*s", 0),
    gradInput="*s",
)
def elu_backward(
    gradOutput: Any, selfOrResult: Any, alpha: float, scale: float, inputScale: float, isResult: bool
) -> Any:
    x, factor = selfOrResult, selfOrResult.lifted(alpha) * scale
    rest = [x + factor] if isResult else [factor, np.exp(x * inputScale)]
    return np.where(x > 0, gradOutput * scale, product(gradOutput, inputScale, *rest))


@gradient(
    "SeluBackward",
    reading("result", np.isnan, 1),
    gradOutput="*s",
    result=_at("*s", 0, dtype="gradOutput"),
    gradInput=Operand("*s", dtype="gradOutput"),
)
def selu_backward(gradOutput: Any, result: Any) -> Any:
    g, y = map(Value.of(np.zeros(()), Arithmetic()).lifted, (gradOutput, result))
    value = np.where(y > 0, g * SELU_SCALE, g * (y + y.lifted(SELU_ALPHA) * SELU_SCALE))
    # The page does not say whether an integer result is truncated or rounded.
    return value if isinstance(gradOutput, Value) else replace(value, radius=value.radius + 0.5, grain=None)


@gradient(
    "LeakyReluBackward",
    conditions=[
        Condition(
            "negativeSlope is negative although selfIsResult is set",
            lambda negativeSlope, selfIsResult: negativeSlope >= 0 or not selfIsResult,
            "negativeSlope",
        )
    ],
    gradOutput=_EITHER,
    self=_at(_EITHER, 0),
    negativeSlope=Real(0.01, 0.2, 0.0, 3.0, -0.5),
    selfIsResult=[True, False],
    out="*s",
)
def leaky_relu_backward(gradOutput: Any, self: Any, negativeSlope: float) -> Any:
    return np.where(self > 0, gradOutput, gradOutput * negativeSlope)


@gradient(
    "ThresholdBackward",
    narrowed("threshold"),
    conditions=[
        Condition(
            "Ascend 950 offers only a threshold of 0", lambda line, threshold: line != "950" or not threshold
        )
    ],
    gradOutput=_EITHER,
    self=Operand(_EITHER, joints=lambda threshold: [threshold]),
    threshold=Real(0.0, 0.0, 1.0, -2.0, 0.1),
    out="*s",
)
def threshold_backward(gradOutput: Any, self: Any, threshold: float) -> Any:
    return np.where(self <= threshold, 0, gradOutput)


def _shrink_backward(name: str, *conditions: Condition) -> Operator:
    @gradient(
        name,
        narrowed("lambd"),
        reading("self", np.isnan, 0),
        conditions=conditions,
        gradOutput=_EITHER,
        self=Operand(_EITHER, joints=lambda lambd: [max(lambd, 0), min(-lambd, 0)]),
        lambd=Real(0.5, 0.0, 2.0, 0.3, -1.0),
        gradInput="*s",
    )
    def backward(gradOutput: Any, self: Any, lambd: float) -> Any:
        return np.where(abs(self) <= max(lambd, 0), 0, gradOutput)

    return backward


def _outside_the_bounds(gradOutput: Any, self: Any, min: float, max: float) -> Any:
    """The page's formula, which passes the gradient on a bound too."""
    return gradOutput * self.lifted(~((self < min) | (self > max)))


@gradient(
    "HardtanhBackward",
    narrowed("min", "max"),
    reading("self", np.isnan, math.inf),
    instead(_outside_the_bounds),
    gradOutput="*s",
    self=Operand("*s", joints=lambda min, max: [min, max]),
    min=Real(-1.0, 0.0, -2.3),
    max=Real(1.0, 6.0, 0.7),
    out="*s",
)
def hardtanh_backward(gradOutput: Any, self: Any, min: float, max: float) -> Any:
    return np.where((self <= min) | (self >= max), 0, gradOutput)


@gradient("HardsigmoidBackward", gradOutput="*s", self=_at("*s", -3, 3), out="*s")
def hardsigmoid_backward(gradOutput: Any, self: Any) -> Any:
    return np.where(abs(self) < 3, gradOutput / 6, 0)


def _hardswish_backward(name: str, is_beyond: np.ufunc) -> Operator:
    def slope(self: Any) -> Any:
        return np.where(is_beyond(abs(self), 3), self > 0, self / 3 + 0.5)

    # The page multiplies, so that Inf times 0 is NaN. torch selects.
    @gradient(
        name,
        instead(lambda gradOutput, self: gradOutput * slope(self)),
        reading("self", np.isnan, 4),
        reading("self", np.isnan, -4),
        gradOutput="*s",
        self=_at("*s", -3, 3),
        out="*s",
    )
    def backward(gradOutput: Any, self: Any) -> Any:
        return np.where(is_beyond(-self, 3), 0, gradOutput * slope(self))

    return backward


class _Probabilities(Operand):
    """Most lie between 0 and 1."""

    def fitted(self, values: Array, known: Known) -> Array:
        wide = exactly_wide(values.real)
        with np.errstate(invalid="ignore"):
            is_far = np.isfinite(wide) & ((wide < -0.01) | (wide > 1.01))
            return convert(np.where(is_far, np.abs(np.modf(wide * 0.618)[0]), wide), values.dtype.name)


@gradient(
    "LogitGrad",
    reading("x", np.isnan, 2),
    reading("x", np.isinf, math.nan),
    reading("x", lambda x: x == 0, 0),
    conditions=[Condition("eps is 1 or more", lambda eps: eps < 1)],
    x=_Probabilities("*s", joints=lambda eps: [0, 1, eps, 1 - eps]),
    dy=Operand("*s", dtype="x"),
    eps=AnyNumber(-1.0, 0.0, 0.25, 1e-6, 1e-3),
    out=Operand("*s", dtype="x"),
)
def logit_grad(x: Any, dy: Any, eps: float) -> Any:
    if eps >= 1:
        return None
    low, outside = (0, math.nan) if eps < 0 else (eps, 0)
    return np.where((x < low) | (x > 1 - low), outside, dy / x / one_less(x))


RECORDS = in_family(
    "activation-gradient",
    *(silu_backward, swish_backward, fast_gelu_backward, gelu_backward, gelu_backward_v2, mish_backward),
    *(sigmoid_backward, log_sigmoid_backward, softplus_backward, elu_backward, selu_backward),
    *(leaky_relu_backward, threshold_backward),
    _shrink_backward("HardshrinkBackward"),
    _shrink_backward(
        "SoftshrinkBackward", Condition("lambda is negative", lambda lambd: lambd >= 0, "lambd")
    ),
    hardtanh_backward,
    hardsigmoid_backward,
    _hardswish_backward("HardswishBackward", np.greater),
    _hardswish_backward("HardswishBackwardV2", np.greater_equal),
    logit_grad,
    activation_prelu.prelu_backward,
    *activation_gated.BACKWARD,
)
