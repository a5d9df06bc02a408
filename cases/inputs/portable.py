"""Functions for making inputs that give the same bits on every CPU.

NumPy's exp2, log and cos differ in the last bit between instruction sets. These use only +, -, * and /,
which IEEE 754 defines exactly. They are good to about 1e-15, which is all that an input needs.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cases.abi.dtypes import Array

LN2 = 0.6931471805599453


def _series(x: Array, coefficients: Sequence[float]) -> Array:
    total = np.full(x.shape, coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        total *= x
        total += coefficient
    return total


def exp2(x: Any) -> Array:
    whole = np.rint(x)
    fraction = _series(np.asarray((x - whole) * LN2), [1 / math.factorial(k) for k in range(14)])
    with np.errstate(over="ignore"):
        return np.asarray(np.ldexp(fraction, whole.astype(np.int32)))


def log(x: Any) -> Array:
    """For positive, finite values."""
    fraction, exponent = np.frexp(np.asarray(x) * math.sqrt(2))
    ratio = (fraction - math.sqrt(0.5)) / (fraction + math.sqrt(0.5))
    return np.asarray(
        2 * ratio * _series(ratio * ratio, [1 / (2 * k + 1) for k in range(12)]) + (exponent - 1) * LN2
    )


def turn(share: Array) -> Array:
    """The point on the unit circle at this share of a full turn."""
    angle = (share - np.rint(share)) * (2 * math.pi)
    point = np.empty(angle.shape, np.complex128)
    point.real = _series(angle * angle, [(-1) ** k / math.factorial(2 * k) for k in range(15)])
    point.imag = angle * _series(angle * angle, [(-1) ** k / math.factorial(2 * k + 1) for k in range(15)])
    return point
