"""Operators that are a formula of +, -, * and /."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass, field, replace

import numpy as np

from cases.abi.call import Call, Operands, Scalar, Typing
from cases.abi.dtypes import FLOATS, Array
from cases.declaring.truths import Reading
from cases.families.elementwise.binary import Binary, past_int8_cast
from cases.inputs import pairs
from cases.inputs.randomness import Chooser, Stream
from oracles.elementwise import arithmetic
from oracles.formats import FLOAT32, FORMATS
from oracles.functions import Function


@dataclass(frozen=True, eq=False)
class Arithmetic(Binary):
    """`function` is the formula itself. Each of its steps may be rounded, or fused with the next."""

    function: arithmetic.Formula
    _: KW_ONLY
    any_order: bool = False
    """The formula has a product of three factors, which a kernel may group in any way."""

    def function_of(self, call: Call) -> Function:
        ones = (isinstance(each, Scalar) and each.value == 1 for each in call.operands)
        if arithmetic.roundings(self.function, *ones) <= 1:
            return arithmetic.one_step(self.name, self.function)
        return arithmetic.fused_or_not(self.name, self.function, self.any_order)

    def variants(self, call: Call, reading: Reading) -> Iterator[Reading]:
        if reading.compute in FLOATS and not reading.function.is_exact:
            own = FORMATS[reading.compute]
            for fmt in dict.fromkeys([own, *[FLOAT32] * FLOAT32.holds(own)]):
                steps = arithmetic.step_by_step(self.name, self.function, fmt, self.target.saturating)
                yield replace(reading, function=steps)


@dataclass(frozen=True, eq=False)
class ScaledSum(Arithmetic):
    """A sum or difference in which the third operand, alpha, scales one term."""

    SHAPELESS = ("alpha",)

    _: KW_ONLY
    promotes: tuple[int, ...] | None = (0, 1)
    hard: Callable[..., pairs.Batches] = field(default_factory=lambda: pairs.sums)

    def complete(self, typing: Typing, values: Array, choose: Chooser, stream: Stream) -> Operands:
        """An alpha of 1 is the usual call, and takes a kernel of its own."""
        x, y, alpha = super().complete(typing, values, choose, stream)
        return x, y, Scalar.of(alpha.dtype, 1) if choose.integer(0, 1) else alpha


@dataclass(frozen=True, eq=False)
class Multiplication(Arithmetic):
    function: arithmetic.Formula = field(default_factory=lambda: operator.mul)
    _: KW_ONLY
    hard: Callable[..., pairs.Batches] = field(default_factory=lambda: pairs.products)

    def warned_of(self, call: Call, compute: str) -> Callable[..., Array] | None:
        if compute in ("int32", "int64") and self.page_says("integers-lose-digits"):
            return lambda x, y: np.maximum(np.abs(x), 1) * np.maximum(np.abs(y), 1) > 2**24
        if (compute, *call.dtypes) == ("int32", "int8", "int8") and self.page_says("int8-cast"):
            return lambda x, y: past_int8_cast(x * y)
        return None
