"""Operators that are a formula of +, -, * and /."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace

from cases.abi.call import Call, Scalar
from cases.abi.dtypes import FLOATS
from cases.families.elementwise import Elementwise
from cases.families.truth import Reading
from oracles import arithmetic
from oracles.formats import FLOAT32, FORMATS
from oracles.functions import Function


@dataclass(frozen=True, eq=False)
class Arithmetic(Elementwise):
    """`function` is the formula itself. Each of its steps may be rounded, or fused with the next."""

    function: arithmetic.Formula
    _: KW_ONLY
    any_order: bool = False
    """The formula has a product of three factors, which a kernel may group in any way."""

    def function_of(self, call: Call) -> Function:
        ones = (isinstance(each, Scalar) and each.value == 1 for each in call.operands)
        if arithmetic.roundings(self.function, *ones) == 1:
            return arithmetic.one_step(self.name, self.function)
        return arithmetic.fused_or_not(self.name, self.function, self.any_order)

    def readings(self, call: Call) -> Iterator[Reading]:
        found = list(super().readings(call))
        yield from found
        for reading in found:
            if reading.compute in FLOATS and not reading.function.is_exact:
                own = FORMATS[reading.compute]
                for fmt in dict.fromkeys([own, *[FLOAT32] * FLOAT32.holds(own)]):
                    steps = arithmetic.step_by_step(self.name, self.function, fmt, self.target.saturating)
                    yield replace(reading, function=steps)
