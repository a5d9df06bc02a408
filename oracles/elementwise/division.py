"""References for quotients that are rounded to a whole number, and for their remainders."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oracles.elementwise.integers import magnitudes
from oracles.formats import FLOAT32, FORMATS, Array, Format
from oracles.functions import Function

QUOTIENT = Function("div", operator.truediv, operator.truediv, on_complex=operator.truediv)


@functools.cache
def by_reciprocal(fmt: Format) -> Function:
    """A product with the rounded reciprocal, which is how libraries divide by a scalar."""
    return Function("div", lambda x, y: x * fmt.rounded(1 / y))


def _whole_quotient(x: Array, y: Array, down: bool) -> Array:
    """As uint64, so modulo 2^64. A divisor of 0 counts as 1."""
    size, rest = np.divmod(magnitudes(x), np.maximum(magnitudes(y), np.uint64(1)))
    return np.where((x < 0) != (y < 0), -(size + ((rest != 0) & down)), size)


def has_quotient(x: Array, y: Array) -> Array:
    """C gives no integer result for a divisor of 0, or for the most negative value divided by -1."""
    if x.dtype.kind not in "biu":
        return np.ones(x.shape, np.bool_)
    overflows = (x == np.iinfo(x.dtype).min) & (y == -1) if x.dtype.kind == "i" else False
    return np.asarray((y != 0) & ~np.asarray(overflows))


def _exact_rest(x: Array, y: Array, down: bool) -> Array:
    rest = np.fmod(x, y)
    return np.where((rest != 0) & ((rest < 0) != (y < 0)), rest + y, rest) if down else rest


def _exact_floor(x: Array, y: Array) -> Array:
    """The floor of the true quotient. The rounded quotient misleads only where it is a whole number."""
    quotient = x / y
    whole = np.floor(quotient)
    doubtful = (whole == quotient) & (np.abs(whole) < 2 / np.finfo(whole.dtype).eps) & np.isfinite(y)
    whole[doubtful] -= _exact_rest(x[doubtful], y[doubtful], down=True) / y[doubtful] > 0.5
    return np.asarray(whole)


def _exact_trunc(x: Array, y: Array) -> Array:
    return np.asarray(np.copysign(_exact_floor(np.abs(x), np.abs(y)), x / y))


def _floor_from_rest(fmt: Format, x: Array, y: Array) -> Array:
    """Python's and torch's way, with each step rounded: take the remainder off first, and then divide."""
    rest = np.fmod(x, y)
    quotient = fmt.rounded(fmt.rounded(fmt.rounded(x - rest) / y) - ((rest != 0) & ((rest < 0) != (y < 0))))
    whole = np.floor(quotient)
    whole = np.where(quotient == 0, np.copysign(0, x / y), whole + (quotient - whole > 0.5))
    return np.where(y == 0, x / y, whole)


def _halves(values: Array) -> tuple[Array, Array]:
    """Veltkamp's split of long doubles into two parts whose products are exact."""
    scaled = values * (2.0 ** (np.finfo(np.longdouble).nmant // 2 + 1) + 1)
    high = scaled - (scaled - values)
    return high, values - high


def _minus_product(x: Array, a: Array, b: Array) -> Array:
    """x - a * b, where the product is close to x and is not rounded."""
    (a_high, a_low), (b_high, b_low) = _halves(a.astype(np.longdouble)), _halves(b.astype(np.longdouble))
    fused = x - a_high * b_high - a_high * b_low - a_low * b_high - a_low * b_low
    return np.asarray(np.where(np.isfinite(fused), fused, x - a * b), x.dtype)


@dataclass(frozen=True)
class WholeDivision:
    """A division whose quotient is rounded down or towards zero."""

    name: str
    down: bool
    gives_rest: bool

    def _on_integers(self, x: Array, y: Array) -> Array:
        """The remainder of a division by 0 is the dividend."""
        quotient = _whole_quotient(x, y, self.down)
        result = x.astype(np.uint64) - quotient * y.astype(np.uint64) if self.gives_rest else quotient
        return np.asarray(result.astype(x.dtype))

    def _function(self, on_floats: Callable[[Array, Array], Array]) -> Function:
        # Python gives a zero remainder the divisor's sign, torch the dividend's, and the formula neither.
        signed = not (self.gives_rest and self.down)
        return Function(
            self.name, on_floats, on_integers=self._on_integers, defined=has_quotient, signed_zeros=signed
        )

    @functools.cached_property
    def exact(self) -> Function:
        if self.gives_rest:
            return self._function(functools.partial(_exact_rest, down=self.down))
        return self._function(_exact_floor if self.down else _exact_trunc)

    @functools.cached_property
    def by_formula(self) -> dict[Format, list[Function]]:
        """The page's formula and its kin, with each step rounded to the compute format or to float32."""
        ways = {fmt: list(map(self._function, self._ways(fmt))) for fmt in FORMATS.values()}
        return {
            fmt: own + ways[FLOAT32] if fmt.precision < FLOAT32.precision else own
            for fmt, own in ways.items()
        }

    def _ways(self, fmt: Format) -> list[Callable[[Array, Array], Array]]:
        def quotient(x: Array, y: Array) -> Array:
            return np.asarray((np.floor if self.down else np.trunc)(fmt.rounded(x / y)))

        if not self.gives_rest:
            return [quotient, functools.partial(_floor_from_rest, fmt)] if self.down else [quotient]
        return [
            lambda x, y: x - fmt.rounded(quotient(x, y) * y),
            lambda x, y: _minus_product(x, quotient(x, y), y),
        ]


FLOORED = WholeDivision("floor_divide", down=True, gives_rest=False)
TRUNCATED = WholeDivision("trunc_divide", down=False, gives_rest=False)
REMAINDER = WholeDivision("remainder", down=True, gives_rest=True)
FMOD = WholeDivision("fmod", down=False, gives_rest=True)
