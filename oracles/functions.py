"""The elementwise references: mpmath for the truth, libm in a wider type as the screen."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mpmath
import numpy as np

from oracles.formats import Array, Real, exactly

# The screen's relative error, in units of its own type's epsilon. `Function.audit` holds it to this.
SCREEN_ERROR = 8


class OracleError(Exception):
    """The screen disagrees with mpmath, so no verdict of this process can be trusted."""


@dataclass(frozen=True)
class Function:
    name: str
    regular: Callable[[Real], Real]
    """The value at an ordinary point, through mpmath."""
    special: Callable[[float], float | None]
    """The IEEE 754 result at zeros, infinities, poles and outside the domain; None elsewhere."""
    vectorised: Callable[[Array], Array]
    lean: Callable[[Array, Array], Array] = lambda x, y: np.zeros(x.shape, np.int8)
    """The sign of (truth - y) where y is a round number that the truth only approaches; else 0.

    It matters because the ULP doubles just above a power of two, as at exp2(1e-30).
    """

    def exact(self, x: Any) -> Real:
        point = exactly(x)
        if math.isnan(point):
            return math.nan
        known = self.special(float(point))
        if known is not None:
            return known
        # Enough bits to tell the value from x, 1 or -1 when it lies very close to them.
        closeness = -mpmath.mag(point) if abs(point) < 1 else int(min(max(-2 * point, 0), 2400))
        with mpmath.workprec(160 + closeness):
            return self.regular(mpmath.mpf(point))

    def screen(self, x: Array) -> Array:
        """The value in x's own type, float64 or long double, within SCREEN_ERROR."""
        with np.errstate(all="ignore"):
            y = self.vectorised(x)
            lean = self.lean(x, y)
            if lean.any():
                # More than half a step and less than one and a half, so it moves by one step.
                y = np.where(lean, y + np.abs(y) * (lean * (0.625 * np.finfo(x.dtype).eps)), y)
            return y

    def audit(self, x: Array) -> None:
        """Check the screen at these points against mpmath."""
        limits = np.finfo(x.dtype)
        for point, screened in zip(x, self.screen(x), strict=True):
            true, value = self.exact(point), exactly(screened)
            if isinstance(true, float) and not math.isfinite(true):
                agrees = repr(true) == repr(value)
            elif np.isinf(screened):
                agrees = abs(true) > exactly(limits.max) / 2 and (true > 0) == (screened > 0)
            else:
                slack = abs(true) * float(limits.eps) + exactly(limits.smallest_subnormal)
                with mpmath.workprec(200):
                    agrees = abs(value - true) <= SCREEN_ERROR * slack
            if not agrees:
                raise OracleError(f"{self.name}({point!r}) is {true} by mpmath but {screened!r} by NumPy")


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
    mpmath.expm1,
    _expm1_special,
    np.expm1,
    lambda x, y: (_rounds_to_input(x, y) | ((y == -1) & (x != -np.inf))).view(np.int8),
)
LOG1P = Function(
    "log1p", mpmath.log1p, _log1p_special, np.log1p, lambda x, y: -_rounds_to_input(x, y).view(np.int8)
)
EXP2 = Function(
    "exp2",
    lambda x: mpmath.power(2, x),
    _exp2_special,
    np.exp2,
    lambda x, y: ((y == 1) & (x > 0)).view(np.int8) - ((y == 1) & (x < 0)).view(np.int8),
)
