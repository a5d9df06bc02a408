"""References for x + value * dividend / divisor, and for steps that flush their subnormal results."""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace

import numpy as np

from oracles.casts import exactly_wide, flushed
from oracles.elementwise import arithmetic
from oracles.formats import Array, Format
from oracles.functions import Function
from oracles.limits import opencl

_DIVISION = opencl(1, 2.5, 0.5)
SMALL_INTEGERS = 2**22
"""Below this, a sum of two integers is exact in float32 too."""


@functools.cache
def with_inexact_division(name: str, formula: arithmetic.Formula) -> Function:
    """The one division may be as far off as OpenCL allows, where `fused_or_not` has it correctly rounded."""
    function = arithmetic.fused_or_not(name, formula)

    def slack(fmt: Format, x: Array, *others: Array) -> Array:
        assert function.slack
        term = np.abs(formula(np.zeros_like(x), *others))
        one_ulp = 2.0 ** (1 - fmt.precision)  # at most, as a share of the quotient
        return np.asarray(function.slack(fmt, x, *others) + (_DIVISION.of(fmt.name) - 0.5) * one_ulp * term)

    return replace(function, slack=slack)


def _whole_sum(x: Array, dividend: Array, divisor: Array, value: Array) -> Array:
    return np.asarray(x + value * (dividend // np.where(divisor == 0, 1, divisor)))


def _is_whole(x: Array, dividend: Array, divisor: Array, value: Array) -> Array:
    sizes = (exactly_wide(x), exactly_wide(dividend) * np.where(value == 0, 1, value), exactly_wide(divisor))
    is_small = np.logical_and.reduce([np.abs(each) < SMALL_INTEGERS for each in sizes])
    return np.asarray(is_small & (divisor != 0) & (dividend % np.where(divisor == 0, 1, divisor) == 0))


# Truncation, rounding down and a division of floats all agree where the division leaves no remainder.
WHOLE_QUOTIENT_SUM = Function("addcdiv", _whole_sum, on_integers=_whole_sum, defined=_is_whole)


@dataclass(frozen=True)
class _Flushing(Format):
    def rounded(self, values: Array) -> Array:
        return flushed(super().rounded(values), self)


@functools.cache
def flushing_each_step(name: str, formula: arithmetic.Formula, fmt: Format, saturating: bool) -> Function:
    return arithmetic.step_by_step(
        name, formula, _Flushing(fmt.name, fmt.precision, fmt.emin, fmt.emax), saturating
    )
