"""Rules on one product: integers and bools exactly, floats by a bound that holds in any order."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import mpmath
import numpy as np

from cases.abi.dtypes import DTYPES, Array, convert, raw
from cases.abi.products import Target
from cases.declaring.truths import Multiplied
from cases.policy.profiles import Profile
from cases.rules import deviations
from cases.rules.deviations import Deviation
from oracles.casts import widen
from oracles.formats import FLOAT32, FLOAT64, FORMATS, Format
from oracles.grading.vendor import VendorErrors, vendor_errors
from oracles.product import (
    FloatProduct,
    binary_range,
    bool_product,
    float_product,
    integer_product,
    with_units_folded,
)
from reports.schema.accuracy import LARGEST_ERROR

_SHORT = 1024  # factors; folding their units would save nothing


@dataclass(frozen=True)
class Ruling:
    verdict: Literal["right", "wrong", "undefined"] | Deviation
    right: Array
    ulp: float | None = None
    """Signed, where the result is real."""
    tolerance: float | None = None


def rule_on(
    row: Array, got: Array, dtype: str, truth: Multiplied, target: Target, profile: Profile
) -> Ruling:
    with np.errstate(all="ignore"):
        if row.dtype.kind == "c" and DTYPES[dtype].kind != "complex":
            if row.imag.any():
                return Ruling("undefined", convert(0, dtype))
            row = row.real
        if dtype == "bool":
            return _rule_bool(row, got, truth, target)
        if DTYPES[dtype].kind == "integer":
            return _rule_integer(row, got, dtype, truth)
        rulings = []
        telling = with_units_folded(row) if row.size > _SHORT and row.dtype.kind not in "iub" else row
        for factors in _casts(telling, FORMATS[DTYPES[dtype].component], DTYPES[dtype].kind == "complex"):
            rulings.append(_FloatRule(got, dtype, truth, target, profile).rule(factors, row.size))
            if rulings[-1].verdict == "right":
                return rulings[-1]
        return next((ruling for ruling in rulings if ruling.verdict != "wrong"), rulings[0])


def _rule_bool(row: Array, got: Array, truth: Multiplied, target: Target) -> Ruling:
    values = widen(row, np.float64)
    right = np.array(bool_product(values))
    if raw(got) == raw(right):
        return Ruling("right", right)
    if raw(got) <= 1 and target.saturating and not np.isfinite(values).all():
        return Ruling("undefined", right)
    lowest, highest = binary_range(values)
    strays = lowest <= FLOAT32.emin if right else highest >= FLOAT32.emax or not np.isfinite(values).all()
    excused = truth.bool_in_float32 and raw(got) <= 1 and strays
    return Ruling(deviations.PROD_BOOL_IN_FLOAT if excused else "wrong", right)


def _rule_integer(row: Array, got: Array, dtype: str, truth: Multiplied) -> Ruling:
    limits = np.iinfo(got.dtype)
    if row.dtype.kind not in "iub":
        row = np.trunc(widen(row, np.float64))
        if not ((row >= limits.min) & (row < limits.max + 1.0)).all():
            return Ruling("undefined", convert(0, dtype))
    factors = row.astype(got.dtype)
    right = integer_product(factors)
    if got == right:
        return Ruling("right", right)
    # No page says whether the cast wraps, and the vendor's Cast goes through floats for some pairs.
    if row.size and not limits.min <= int(row.min()) <= int(row.max()) <= limits.max:
        return Ruling("undefined", right)
    if truth.bytes_in_float16 and limits.bits == 8:
        wide = factors.astype(np.float64)
        if binary_range(wide)[1] >= 16 or wide.prod() != right:
            return Ruling(deviations.PROD_BYTES_IN_HALF, right)
    return Ruling("wrong", right)


def _casts(row: Array, out: Format, is_complex: bool) -> Iterator[Array]:
    """The factors as a library may see them: cast to out's dtype, cast through float32, or not cast."""
    parts = [row.real, row.imag] if row.dtype.kind == "c" else [row]
    wide = [
        widen(part, np.longdouble if row.dtype.kind in "iu" and row.dtype.itemsize == 8 else np.float64)
        for part in parts
    ]
    readings: list[tuple[Format, ...]] = [(out,), (FLOAT32, out) if out != FLOAT64 else (out,), (FLOAT64,)]
    own = FORMATS.get(parts[0].dtype.type.__name__)
    for steps in [()] if own and out.holds(own) else readings:
        cast = [functools.reduce(lambda values, fmt: fmt.rounded(values), steps, part) for part in wide]
        factors = cast[0].astype(np.complex128 if is_complex else np.float64)
        if len(cast) == 2:
            factors.imag = cast[1]
        yield factors


@dataclass(frozen=True)
class _FloatRule:
    got: Array
    dtype: str
    truth: Multiplied
    target: Target
    profile: Profile

    @property
    def out(self) -> Format:
        return FORMATS[DTYPES[self.dtype].component]

    @property
    def rounded_to(self) -> Format:
        return FORMATS[DTYPES[self.truth.rounded_to].component]

    @property
    def accumulator(self) -> Format:
        return FLOAT64 if self.out == FLOAT64 else FLOAT32

    def rule(self, factors: Array, length: int) -> Ruling:
        product = float_product(factors, self.accumulator, length)
        true = product.value
        rounded: complex = self.out.round(true.real)
        if isinstance(true, mpmath.mpc):
            rounded = complex(rounded.real, self.out.round(true.imag))
        ruling = Ruling("wrong", convert(rounded, self.dtype), tolerance=0)
        got = complex(self.got) if self.got.dtype.kind == "c" else float(self.got)
        saturated = self.target.saturating and (product.may_overflow or not np.isfinite(factors).all())
        if isinstance(got, complex) and not saturated and np.isfinite(got) and not np.isfinite(factors).all():
            return ruling  # formulas differ on which part is NaN or Inf, but none gives a finite result
        if product.order_decides or saturated:
            return replace(ruling, verdict="undefined")
        if isinstance(true, float) and not math.isfinite(true):
            ruling = replace(ruling, verdict="right" if repr(got) == repr(true) else "wrong")
        else:
            with mpmath.workprec(300):
                ruling = self._rule_finite(product, got, ruling, length, self.out)
                if ruling.verdict == "wrong" and self.rounded_to != self.out:
                    early = self._rule_finite(product, got, ruling, length, self.rounded_to).verdict
                    ruling = replace(
                        ruling, verdict=deviations.PROD_ROUNDED_EARLY if early == "right" else early
                    )
        if ruling.verdict != "wrong" or got != 0:
            return ruling
        has_subnormal = ((factors != 0) & (np.abs(factors) < self.rounded_to.smallest_normal)).any()
        tiny = abs(true) - product.tolerance < self.rounded_to.smallest_normal
        if has_subnormal or product.may_underflow or tiny:
            return replace(ruling, verdict=deviations.SUBNORMAL_LOST, ulp=None)
        return ruling

    def _rule_finite(
        self, product: FloatProduct, got: complex, ruling: Ruling, length: int, fmt: Format
    ) -> Ruling:
        """For a kernel that rounds its result to `fmt`."""
        true, tolerance = product.value, product.tolerance
        if true != 0 and (fmt != self.accumulator or abs(true) < fmt.smallest_normal):
            tolerance += fmt.ulp(abs(true) + tolerance) / 2
        shown = float(tolerance + fmt.ulp(abs(true)) / 2) if tolerance else 0.0
        ruling = replace(ruling, tolerance=min(shown, LARGEST_ERROR))
        if np.isfinite(got):
            ruling = replace(ruling, ulp=max(min(fmt.error(got, true), LARGEST_ERROR), -LARGEST_ERROR))
            is_near = abs(mpmath.mpmathify(got) - true) <= tolerance
            if self.profile.vendor and np.isfinite(ruling.right):
                errors = vendor_errors_of(self.got, ruling.right, fmt, length)
                is_near = not (errors.missed.any() or errors.over_cap.any())
            is_zero = isinstance(got, float) and got == 0
            if is_near and is_zero and np.signbit(got) != np.signbit(float(ruling.right)):
                return replace(ruling, verdict=deviations.ZERO_SIGN, tolerance=None)
            if is_near:
                return replace(ruling, verdict="right")
        huge = math.isinf(got.real) or (self.target.saturating and abs(got) >= fmt.largest / 2)
        if isinstance(got, float) and huge and (got > 0) == (true > 0):
            reach = abs(true) + product.tolerance
            if math.isinf(self.out.round(reach)):
                return replace(ruling, verdict="right", ulp=None)
            if math.isinf(fmt.round(reach)):
                return replace(ruling, verdict=deviations.COMPUTE_RANGE, ulp=None)
        return ruling


def vendor_errors_of(got: Array, right: Array, fmt: Format, terms: int) -> VendorErrors:
    """A complex result counts as its two parts."""
    got, right = (widen(np.atleast_1d(value).view(value.real.dtype), np.float64) for value in (got, right))
    return vendor_errors(got, right, fmt, terms)
