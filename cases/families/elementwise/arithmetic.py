"""Operators that are a formula of +, -, * and /."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from cases.abi.call import Call, Operands, Scalar, Typing
from cases.abi.dtypes import DTYPES, FLOATS, Array
from cases.declaring.operator import Operator
from cases.declaring.truths import Reading, Unjudged
from cases.families.elementwise.binary import UNROUNDED_SCALARS, binary, past_int8_cast
from cases.families.elementwise.inputs import ElementwiseInputs
from cases.families.elementwise.readings import UNDEFINED_CAST, has_no_value_in
from cases.families.elementwise.record import elementwise
from cases.families.elementwise.truths import Elementwise, Region
from cases.inputs import pairs
from cases.inputs.randomness import Chooser, Stream
from cases.rules.deviations import SUBNORMAL_LOST
from oracles.elementwise import quotient_sums
from oracles.elementwise.arithmetic import Formula, fused_or_not, one_step, roundings, step_by_step
from oracles.formats import FLOAT32, FORMATS
from oracles.functions import Function

_DIVISORS = np.array([1, 2, -3, 4, 5, -6, -1])
_COMMON_MULTIPLE = 60


@dataclass(frozen=True)
class Arithmetic:
    """The page's formula. Each of its steps may be rounded, or fused with the next."""

    formula: Formula
    equivalents: Sequence[Formula] = ()
    """The other legal arrangements. Each has a bound of its own, so that none is wider than it must be."""
    reference: Callable[[str, Formula], Function] = fused_or_not
    signed_zeros: bool = True
    """False where the arrangements disagree on the sign of a zero result."""
    on_integers: Function | None = None

    def function(self, truths: Elementwise, call: Call) -> Function:
        ones = (isinstance(each, Scalar) and each.value == 1 for each in call.operands)
        make = one_step if roundings(self.formula, *ones) <= 1 else self.reference
        function = make(truths.operator.name, self.formula)
        return function if self.signed_zeros else replace(function, signed_zeros=False)

    def in_steps(
        self, truths: Elementwise, call: Call, reading: Reading, make: Callable[..., Function] = step_by_step
    ) -> Iterator[Reading]:
        """Only a reading that rounds every step shows what an overflow or underflow on the way leads to."""
        if reading.compute not in FLOATS or reading.function.is_exact:
            return
        own = FORMATS[reading.compute]
        for fmt in dict.fromkeys([own, FLOAT32 if FLOAT32.holds(own) else own]):
            for formula in (self.formula, *self.equivalents):
                function = make(truths.operator.name, formula, fmt, truths.target.saturating)
                yield replace(reading, function=function)

    def rearranged(self, truths: Elementwise, call: Call) -> Iterator[Reading]:
        found = truths.promoted(call)
        for each in found:
            is_whole = DTYPES[each.compute].is_whole
            yield replace(each, function=self.on_integers) if is_whole and self.on_integers else each
        for formula in self.equivalents:
            function = self.reference(truths.operator.name, formula)
            yield from (replace(each, function=function) for each in found if each.compute in FLOATS)
        for make, deviation in ((step_by_step, None), (quotient_sums.flushing_each_step, SUBNORMAL_LOST)):
            for reading in found:
                for each in self.in_steps(truths, call, reading, make):
                    yield replace(each, deviation=deviation or reading.deviation)


def of_two(name: str, formula: Formula, any_order: bool = False, **options: Any) -> Operator:
    """With `any_order`, a kernel may group the formula's product of three factors in any way."""
    arithmetic = Arithmetic(formula, reference=partial(fused_or_not, any_order=any_order))
    return binary(name, arithmetic.function, variants=arithmetic.in_steps, **options)


class _OftenUnscaled(ElementwiseInputs):
    def complete(self, typing: Typing, values: Array, choose: Chooser, stream: Stream) -> Operands:
        """An alpha of 1 is the usual call, and takes a kernel of its own."""
        x, y, alpha = super().complete(typing, values, choose, stream)
        return x, y, Scalar.of(alpha.dtype, 1) if choose.integer(0, 1) else alpha


def _lost_digits(truths: Elementwise, call: Call, compute: str) -> Region | None:
    if compute in ("int32", "int64") and truths.vendor_says("integers-lose-digits"):
        return lambda x, y: np.maximum(np.abs(x), 1) * np.maximum(np.abs(y), 1) > 2**24
    if (compute, *call.dtypes) == ("int32", "int8", "int8") and truths.vendor_says("int8-cast"):
        return lambda x, y: past_int8_cast(x * y)
    return None


scaled_sum = partial(of_two, inputs=_OftenUnscaled, shapeless=("alpha",), promotes=(0, 1), hard=pairs.sums)
product = partial(of_two, formula=operator.mul, warned=_lost_digits, hard=pairs.products)


def _unfit_scalar(truths: Elementwise, call: Call) -> Unjudged | None:
    scalar, computes = call.operands[-1], truths.compute_dtypes(call)
    if isinstance(scalar, Scalar) and computes:
        if has_no_value_in(scalar, computes[0]):
            return UNDEFINED_CAST
        if DTYPES[computes[0]].kind == "integer" and scalar.value.real % 1:
            return Unjudged("the page forbids a scalar with a fraction for integer tensors")
    return None


def of_three(name: str, arithmetic: Arithmetic, **options: Any) -> Operator:
    options |= {"readings": arithmetic.rearranged, "remembers": True, "unjudged": _unfit_scalar}
    return elementwise(name, arithmetic.function, more_sets=[UNROUNDED_SCALARS], **options)


def without_remainders(inputs: ElementwiseInputs, typing: Typing, operands: Operands) -> Operands:
    """For Addcdiv, whose page does not say how integers divide."""
    x, dividend, divisor, value = operands
    if any(dtype != "int64" for dtype in inputs.data_dtypes(typing)[:3]):
        return operands
    dividend = np.fmod(dividend, 500) * _COMMON_MULTIPLE
    tensors = np.fmod(x, 2**20), dividend, _DIVISORS[divisor % len(_DIVISORS)]
    return (*map(np.asarray, tensors), value if abs(value.value) < 100 else Scalar.of(value.dtype, 7))
