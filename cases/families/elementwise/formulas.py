"""Arithmetic on three tensors, which a kernel may arrange in several ways."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from cases.abi.call import Call, Operands, Scalar, Typing
from cases.abi.dtypes import DTYPES, FLOATS
from cases.declaring.truths import Reading, Truth, Unjudged
from cases.families.elementwise import scalar_casts
from cases.families.elementwise.family import Elementwise
from cases.inputs.randomness import Stream
from cases.rules import deviations
from oracles.elementwise import arithmetic, quotient_sums
from oracles.formats import FLOAT32, FORMATS
from oracles.functions import Function

_DIVISORS = np.array([1, 2, -3, 4, 5, -6, -1])
_COMMON_MULTIPLE = 60


@dataclass(frozen=True, eq=False)
class Rearranged(Elementwise):
    """`function` is the page's formula. Each step of it may be rounded, or fused with the next."""

    function: arithmetic.Formula
    _: KW_ONLY
    equivalents: Sequence[arithmetic.Formula]
    """The other legal arrangements. Each has a bound of its own, so that none is wider than it must be."""

    signed_zeros: bool = True
    """False where the arrangements disagree on the sign of a zero result."""

    def reference(self, formula: arithmetic.Formula) -> Function:
        return arithmetic.fused_or_not(self.name, formula)

    @functools.cached_property
    def _by_the_page(self) -> Function:
        return replace(self.reference(self.function), signed_zeros=self.signed_zeros)

    def function_of(self, call: Call) -> Function:
        return self._by_the_page

    @scalar_casts.remembered
    def readings(self, call: Call) -> Iterable[Reading]:
        found, formulas = list(super().readings(call)), (self.function, *self.equivalents)
        yield from found
        floats, saturating = [each for each in found if each.compute in FLOATS], self.target.saturating
        for formula in self.equivalents if floats else ():
            yield from (Reading(self.reference(formula), each.compute, each.casts) for each in floats)
        # Only a reading that rounds every step shows what an overflow or underflow on the way leads to.
        for make, deviation in (
            (arithmetic.step_by_step, None),
            (quotient_sums.flushing_each_step, deviations.SUBNORMAL_LOST),
        ):
            for each in floats:
                own = FORMATS[each.compute]
                for fmt in dict.fromkeys([own, *[FLOAT32] * FLOAT32.holds(own)]):
                    for formula in formulas:
                        function = make(self.name, formula, fmt, saturating)
                        yield Reading(function, each.compute, each.casts, deviation=deviation)

    def hard_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        """One call is enough for each of the many typings of three tensors."""
        return itertools.islice(super().hard_problems(typing, stream), 1)

    def truth(self, call: Call) -> list[Truth] | None:
        scalar, computes = call.operands[-1], self.compute_dtypes(call)
        if isinstance(scalar, Scalar) and computes:
            if scalar_casts.has_no_value_in(scalar, computes[0]):
                return [scalar_casts.UNDEFINED_CAST]
            if DTYPES[computes[0]].kind == "integer" and scalar.value.real % 1:
                return [Unjudged("the page forbids a scalar with a fraction for integer tensors")]
        return super().truth(call)


@dataclass(frozen=True, eq=False)
class QuotientSum(Rearranged):
    """Addcdiv. Its page does not say how integers divide, so int64 calls leave no remainder."""

    def reference(self, formula: arithmetic.Formula) -> Function:
        return quotient_sums.with_inexact_division(self.name, formula)

    def readings(self, call: Call) -> Iterator[Reading]:
        for each in super().readings(call):
            is_whole = DTYPES[each.compute].kind in ("bool", "integer")
            yield replace(each, function=quotient_sums.WHOLE_QUOTIENT_SUM) if is_whole else each

    def without_undefined(self, typing: Typing, operands: Operands) -> Operands:
        x, dividend, divisor, value = operands
        if any(dtype != "int64" for dtype in self.data_dtypes(typing)[:3]):
            return operands
        dividend = np.fmod(dividend, 500) * _COMMON_MULTIPLE
        tensors = np.fmod(x, 2**20), dividend, _DIVISORS[divisor % len(_DIVISORS)]
        is_small = abs(value.value) < 100
        return (*map(np.asarray, tensors), value if is_small else Scalar.of(value.dtype, 7))
