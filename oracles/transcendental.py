"""The references of the transcendental functions of one operand."""

from __future__ import annotations

import math

import mpmath
import numpy as np

from oracles.formats import Array
from oracles.functions import Function


def _expm1_special(x: float) -> float | None:
    return x if x in (0, math.inf) else -1.0 if x == -math.inf else None


def _log1p_special(x: float) -> float | None:
    return x if x in (0, math.inf) else -math.inf if x == -1 else math.nan if x < -1 else None


def _exp2_special(x: float) -> float | None:
    return {0: 1.0, math.inf: math.inf, -math.inf: 0.0}.get(x)


def _rounds_to_input(x: Array, y: Array) -> Array:
    return np.asarray((y == x) & (x != 0) & (x != np.inf))


EXPM1 = Function(
    "expm1",
    np.expm1,
    mpmath.expm1,
    special=_expm1_special,
    lean=lambda x, y: (_rounds_to_input(x, y) | ((y == -1) & (x != -np.inf))).view(np.int8),
)
LOG1P = Function(
    "log1p",
    np.log1p,
    mpmath.log1p,
    special=_log1p_special,
    lean=lambda x, y: -_rounds_to_input(x, y).view(np.int8),
)
EXP2 = Function(
    "exp2",
    np.exp2,
    lambda x: mpmath.power(2, x),
    special=_exp2_special,
    lean=lambda x, y: ((y == 1) & (x > 0)).view(np.int8) - ((y == 1) & (x < 0)).view(np.int8),
)
SIN = Function("sin", np.sin, mpmath.sin, on_complex=np.sin)
