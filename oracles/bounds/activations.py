"""Steps that the activations share.

Each takes a Value, or true numbers. A Value gets the bound of the form that the pages and libraries use.
Several of those forms cancel in a tail, so true numbers take another form there.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from oracles.bounds.functions import erf, sigmoid
from oracles.bounds.value import Value
from oracles.elementwise import precise

CUBIC, TANH_SCALE = 0.044715, math.sqrt(2 / math.pi)
_FLAT = 100  # no gate changes beyond this
_LINEAR = 80  # log(1 + exp(x)) is x from here on, and exp is about to overflow


def logistic(x: Any) -> Any:
    return sigmoid(x) if isinstance(x, Value) else 1 / (1 + np.exp(-x))


def exp_less_1(x: Any) -> Any:
    return np.exp(x) - 1 if isinstance(x, Value) else np.expm1(x)


def log_1_plus_exp(x: Any) -> Any:
    if isinstance(x, Value):
        return np.log(1 + np.exp(np.minimum(x, _LINEAR))) + np.maximum(x - _LINEAR, 0)
    return np.maximum(x, 0) + np.log1p(np.exp(-abs(x)))


def log_logistic(x: Any) -> Any:
    if isinstance(x, Value):
        return np.log(sigmoid(np.maximum(x, -_LINEAR))) + np.minimum(x + _LINEAR, 0)
    return -log_1_plus_exp(-x)


def _gate(usual: Callable[[Any], Value], x: Value, reach: float) -> Value:
    """It rises from 0 to 1. Beyond `reach` even float64 gives those, so its absolute error fades out there.

    Otherwise x times the gate could be anything for a large negative x.
    """
    gate = usual(np.clip(x, -_FLAT, _FLAT))
    fading = np.exp(-np.fmax(np.abs(x.centre) - reach, 0))
    return Value(gate.centre, np.where(np.isinf(gate.radius), np.inf, gate.radius * fading), x.arithmetic)


def erf_gate(x: Any) -> Any:
    """The normal distribution function."""
    if isinstance(x, Value):
        return _gate(lambda x: 0.5 * (1 + erf(x * math.sqrt(0.5))), x, reach=9)
    return 0.5 * precise.erfc(x * -math.sqrt(0.5))


def tanh_gate(x: Any) -> Any:
    def argument(x: Any) -> Any:
        return TANH_SCALE * (x + CUBIC * (x * x * x))

    if isinstance(x, Value):
        return _gate(lambda x: 0.5 * (1 + np.tanh(argument(x))), x, reach=8)
    return logistic(2 * argument(x))


def mish_gate(x: Any) -> Any:
    def gate(x: Any) -> Any:
        return np.tanh(log_1_plus_exp(x))

    return _gate(gate, x, reach=40) if isinstance(x, Value) else gate(x)


def one_less(x: Value) -> Value:
    """1 - x as a step of its own, which no kernel groups with other terms."""
    centre = 1 - x.centre
    rounding = x.arithmetic.roundoff * np.nan_to_num(np.abs(centre), posinf=0)
    return Value(centre, x.radius + rounding, x.arithmetic)


def compared(x: Any) -> Any:
    """For a comparison. Where no step of x rounds, a kernel has no choice of branch."""
    return x.settled() if isinstance(x, Value) else x


def product(first: Value, *others: Any) -> Value:
    """In any order of the factors. Some orders overflow or underflow on the way."""
    factors = [first, *map(first.lifted, others)]
    result, steps = functools.reduce(operator.mul, factors), first.arithmetic.steps
    most = functools.reduce(operator.mul, (np.maximum(each.finite_magnitude, 1) for each in factors))
    radius = np.where(most > steps.largest, np.inf, result.radius + len(others) * steps.smallest * most)
    return Value(result.centre, radius, first.arithmetic)
