"""An elementwise reference: mpmath for the truth, and a wider float type as a fast screen."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import mpmath
import numpy as np

from oracles.casts import exactly_wide, widen
from oracles.formats import FLOAT64, Array, Format, Real, exactly

# The screen's relative error, in units of its own type's epsilon. `Function.audit` holds it to this.
SCREEN_ERROR = 8


class OracleError(Exception):
    """The screen disagrees with mpmath, so no verdict of this process can be trusted."""


@dataclass(frozen=True)
class Function:
    """Each callable takes one argument for each operand."""

    name: str
    vectorised: Callable[..., Array]
    """On float64 or long double arrays. It must follow IEEE 754 at zeros, infinities and NaN."""
    regular: Callable[..., Real] | None = None
    """The value at an ordinary point, through mpmath. None where `vectorised` is exact, as floor is."""
    _: KW_ONLY
    special: Callable[..., float | None] | None = None
    """The result at zeros, infinities, poles and outside the domain; None elsewhere.

    Without it, the screen decides wherever an operand is 0 or not finite, or mpmath has no real value.
    """
    lean: Callable[[Array, Array], Array] | None = None
    """Given x and y: the sign of (truth - y) where y is a round number that the truth only approaches.

    It matters because the ULP doubles just above a power of two, as at exp2(1e-30).
    """
    correctly_rounded: bool = False
    """Only the rounded truth is right. `vectorised` must then be exact, or one IEEE 754 operation."""
    slack: Callable[..., Array] | None = None
    """Given the compute Format and the operands: an absolute error that is allowed besides the limit."""
    plain_ulp: bool = False
    """The slack stands in for a limit, so errors are still measured in ULP of the result."""
    on_integers: Callable[..., Array] | None = None
    """On arrays of one integer or bool dtype. Without it, integers are computed as floats."""
    on_complex: Callable[..., Array] | None = None
    """On complex128 or complex long double arrays."""
    gives: Literal["same", "bool", "real", "complex"] = "same"
    """The kind of the result, where it is not that of the operands."""
    defined: Callable[..., Array] | None = None
    """Given the operands in the compute dtype: where the result has a value, unlike an integer 1 // 0."""
    signed_zeros: bool = True
    """False where either zero is right, as for the maximum of -0 and 0."""
    has_rounded_constant: bool = False
    """A kernel needs a constant that its format lacks, and that moves all results one way."""
    may_signal: bool = False
    """A signalling NaN may give NaN where a quiet one gives a number, as IEEE 754 has it for pow(1, NaN)."""

    @property
    def is_exact(self) -> bool:
        return self.correctly_rounded or self.regular is None

    def exact(self, *x: Any) -> Real:
        points = [exactly(each) for each in x]
        if self.special:
            known = math.nan if any(map(math.isnan, points)) else self.special(*map(float, points))
            if known is not None:
                return known
        elif self.regular is None or any(isinstance(point, float) for point in points):
            return self._screened(x)
        assert self.regular
        # Enough bits to tell the value from x, 1 or -1 when it lies very close to them.
        closeness = max(
            -mpmath.mag(point) if 0 < abs(point) < 1 else int(min(max(-2 * point, 0), 2400))
            for point in points
        )
        with mpmath.workprec(160 + closeness):
            try:
                value = self.regular(*map(mpmath.mpf, points))
            except (ZeroDivisionError, ValueError):  # mpmath's two ways to say "a pole"
                return self._screened(x)
        is_ordinary = isinstance(value, mpmath.mpf) and mpmath.isfinite(value) and value != 0
        return value if is_ordinary or self.special else self._screened(x)

    def _screened(self, x: Sequence[Any]) -> Real:
        return exactly(
            self.screen(*(widen(exactly_wide(np.reshape(each, 1)), np.longdouble) for each in x))[0]
        )

    def screen(self, *x: Array) -> Array:
        """The value in the operands' own type, float64 or long double, within SCREEN_ERROR."""
        with np.errstate(all="ignore"):
            y = self.vectorised(*x)
            if self.lean and (lean := self.lean(x[0], y)).any():
                # More than half a step and less than one and a half, so it moves by one step.
                y = np.where(lean, y + np.abs(y) * (lean * (0.625 * np.finfo(y.dtype).eps)), y)
            return y

    def allowance(self, fmt: Format, *x: Array) -> Array:
        with np.errstate(all="ignore"):
            return np.nan_to_num(self.slack(fmt, *x), posinf=0) if self.slack else np.zeros(x[0].shape)

    def audit(self, *x: Array) -> None:
        """Check the screen at these points against mpmath."""
        limits = np.finfo(x[0].dtype)
        for screened, allowed, *point in zip(self.screen(*x), self.allowance(FLOAT64, *x), *x, strict=True):
            true, value = self.exact(*point), exactly(screened)
            if isinstance(true, float) and not math.isfinite(true):
                agrees = repr(true) == repr(value)
            elif np.isinf(screened):
                agrees = abs(true) > exactly(limits.max) / 2 and (true > 0) == (screened > 0)
            else:
                slack = abs(true) * float(limits.eps) + exactly(limits.smallest_subnormal) + exactly(allowed)
                with mpmath.workprec(200):
                    agrees = abs(value - true) <= SCREEN_ERROR * slack
            if not agrees:
                raise OracleError(
                    f"{self.name}{tuple(point)!r} is {true} by mpmath but {screened!r} by NumPy"
                )
