"""Binary floating-point formats, and rounding to them in one step."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import mpmath
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Real = Any  # an mpmath.mpf; a Python float for NaN, Inf and signed zeros, which mpmath cannot all hold

_EXPONENT_BITS = np.int64(0x7FF0_0000_0000_0000)


@dataclass(frozen=True)
class Format:
    name: str
    precision: int
    emin: int
    emax: int

    @cached_property
    def largest(self) -> float:
        return math.ldexp(2 - 2.0 ** (1 - self.precision), self.emax)

    @cached_property
    def smallest_normal(self) -> float:
        return math.ldexp(1, self.emin)

    @cached_property
    def smallest(self) -> float:
        return math.ldexp(1, self.emin - self.precision + 1)

    @cached_property
    def top_ulp(self) -> float:
        return math.ldexp(1, self.emax - self.precision + 1)

    def holds(self, other: Format) -> bool:
        """Whether every value of `other` is a value of this format."""
        return self.precision >= other.precision and self.emax >= other.emax

    def ulps(self, true: Array) -> Array:
        """OpenCL's ULP at each true value: at a power of two the smaller gap counts."""
        magnitude = np.asarray(np.maximum(np.abs(true), 2 * self.smallest_normal))
        if magnitude.dtype == np.float64:
            bits = magnitude.view(np.int64)
            bits -= 1
            bits &= _EXPONENT_BITS
            magnitude *= 2.0 ** (1 - self.precision)
            return magnitude
        mantissa, exponent = np.frexp(magnitude)
        return np.asarray(np.ldexp(np.ones_like(magnitude), exponent - (mantissa == 0.5) - self.precision))

    def ulp(self, true: Real) -> Real:
        """`ulps` for one exact value."""
        mantissa, exponent = _mantissa_and_exponent(true)
        binade = exponent + (mantissa - 1).bit_length() - 1 if mantissa else self.emin
        return mpmath.ldexp(1, max(binade, self.emin) - self.precision + 1)

    def rounded(self, values: Array) -> Array:
        """Round float64 or long double values to nearest even. The array keeps its dtype."""
        with np.errstate(all="ignore"):
            if self.name in ("float32", "float64"):  # the processor's own cast does just this
                return np.asarray(values).astype(self.name).astype(np.asarray(values).dtype)
            step = self.ulps(values)
            nearest = np.where(np.isfinite(values), np.rint(values / step) * step, values)
            return np.where(np.abs(nearest) > self.largest, np.copysign(np.inf, values), nearest)

    def round(self, true: Real) -> float:
        """Round one exact value, in integers: mpmath's own conversion misrounds subnormals."""
        if isinstance(true, float) and (true == 0 or not math.isfinite(true)):
            return true
        mantissa, exponent = _mantissa_and_exponent(true)
        sign = -1.0 if true < 0 else 1.0
        binade = exponent + mantissa.bit_length() - 1
        if not mantissa or binade < self.emin - self.precision:
            return sign * 0.0
        last_place = max(binade, self.emin) - self.precision + 1
        if last_place > exponent:
            kept, dropped = divmod(mantissa, 1 << (last_place - exponent))
            half = 1 << (last_place - exponent - 1)
            mantissa, exponent = kept + (dropped > half or (dropped == half and kept & 1)), last_place
        if exponent + mantissa.bit_length() - 1 > self.emax:
            return sign * math.inf
        return sign * math.ldexp(mantissa, exponent)

    def error(self, got: complex, true: Real) -> float:
        """ULP error of one finite result: signed for a real value, normwise for a complex one."""
        with mpmath.workprec(200):
            if isinstance(true, mpmath.mpc):
                return float(abs(mpmath.mpc(got) - true) / self.ulp(abs(true)))
            return float((mpmath.mpf(got.real) - true) / self.ulp(true))


FLOAT16 = Format("float16", 11, -14, 15)
BFLOAT16 = Format("bfloat16", 8, -126, 127)
FLOAT32 = Format("float32", 24, -126, 127)
FLOAT64 = Format("float64", 53, -1022, 1023)
FORMATS = {fmt.name: fmt for fmt in (FLOAT16, BFLOAT16, FLOAT32, FLOAT64)}


def exactly(value: Any) -> Real:
    """Any NumPy or Python real number as a `Real`, with no rounding."""
    if isinstance(value, int | np.integer | np.bool_):
        numerator, denominator = int(value), 1
    else:
        wide = np.longdouble(value if isinstance(value, np.longdouble) else float(value))
        if wide == 0 or not np.isfinite(wide):
            return float(wide)
        numerator, denominator = wide.as_integer_ratio()
    if numerator == 0:
        return 0.0
    with mpmath.workprec(max(numerator.bit_length(), 53)):
        return mpmath.ldexp(mpmath.mpf(numerator), 1 - denominator.bit_length())


def _mantissa_and_exponent(value: Real) -> tuple[int, int]:
    """|value| as an odd integer (or 0) times a power of two."""
    _, mantissa, exponent, _ = (value if isinstance(value, mpmath.mpf) else mpmath.mpf(value))._mpf_
    return int(mantissa), int(exponent)
