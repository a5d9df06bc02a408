"""Powers, with a tensor or a scalar on either side."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from cases.abi.call import Call, Operands, Scalar, Typing
from cases.abi.dtypes import DTYPES, FLOATS, Array
from cases.declaring.truths import Reading
from cases.families.elementwise.binary import Binary, is_whole, past_int8_cast, replaced, values_of
from cases.rules.expectation import Rule
from cases.rules.promotion import combined
from oracles.elementwise import bivariate
from oracles.formats import FORMATS
from oracles.functions import Function

_QUICK_EXPONENT = 2**14  # the page warns of time-outs from 20000 on


def holds(dtype: str, value: complex) -> bool:
    """Whether the value lies in the dtype's range. Every float dtype has Inf and NaN."""
    if DTYPES[dtype].kind == "integer":
        limits = np.iinfo(DTYPES[dtype].numpy)
        return bool(limits.min <= value.real <= limits.max)
    fmt = FORMATS.get(DTYPES[dtype].component)
    return not fmt or not any(fmt.largest < abs(part) < math.inf for part in (value.real, value.imag))


@dataclass(frozen=True, eq=False)
class Power(Binary):
    def function_of(self, call: Call) -> Function:
        is_complex = any(DTYPES[dtype].kind == "complex" for dtype in self.promoted_dtypes(call))
        return bivariate.COMPLEX_POWER if is_complex else bivariate.POWER

    @functools.cached_property
    def _has_scalar_exponent(self) -> bool:
        return self.signature.kinds["exponent"] == "scalar"

    def own_rules(self) -> Iterable[Rule]:
        def negative(call: Call, target: object) -> bool:
            dtypes = self.promoted_dtypes(call)
            return bool(dtypes) and is_whole(dtypes[0]) and call["exponent"].value.real < 0

        def outside(quantifier: Callable[[Iterable[bool]], bool], call: Call, target: object) -> bool:
            dtypes = self.promoted_dtypes(call)
            return bool(dtypes) and quantifier(not holds(each, call["exponent"].value) for each in dtypes)

        yield from super().own_rules()
        if self._has_scalar_exponent:
            text = "exponent lies outside the range of the promoted dtype"
            yield Rule("negative-exponent", "an integer is raised to a negative power", negative)
            yield Rule("exponent-range", text, functools.partial(outside, all))
            # The page does not say by which table a scalar is promoted.
            yield Rule("exponent-range-by-one-table", text, functools.partial(outside, any))

    def edge_calls(self) -> dict[str, Callable[[], Call]]:
        def call(dtype: str, exponent: Scalar) -> Call:
            return self.plain_call((dtype,) * len(self.signature.typed), exponent=exponent)

        exponents = {
            "int32": [Scalar("int32", -1), Scalar("int64", -2), Scalar("int32", 0)],
            "int8": [Scalar("int8", 127), Scalar("int64", 128)],
            "float16": [Scalar("float64", 65504.0), Scalar("float64", 1e5), Scalar("int32", 100000)],
        }
        return {
            f"exponent/{dtype}/{each}": functools.partial(call, dtype, each)
            for dtype in (exponents if self._has_scalar_exponent else ())
            for each in exponents[dtype]
        }

    def variants(self, call: Call, reading: Reading) -> Iterator[Reading]:
        if self._has_scalar_exponent and reading.compute in FLOATS and call["exponent"].value in (0.5, -0.5):
            yield replace(reading, function=bivariate.POWER_BY_ROOT)
        if DTYPES[reading.compute].kind in ("integer", "float") and self.page_says("saturates"):
            yield replace(reading, function=bivariate.power_within(FORMATS.get(reading.compute)))

    def warned_of(self, call: Call, compute: str) -> Callable[..., Array] | None:
        if compute == call.input.dtype == "int8" and self.page_says("int8-square"):
            return lambda x, y: (y == 2) & past_int8_cast(x * x)
        return None

    def without_undefined(self, typing: Typing, operands: Operands) -> Operands:
        """Integer exponents are neither negative nor slow, and a scalar one fits the promoted dtype."""
        (x, y), dtypes = operands, self.data_dtypes(typing)
        exponents, tame = values_of(y), y
        if is_whole(dtypes[0]) and DTYPES[dtypes[1]].kind == "integer":
            # A scalar, and in torch a tensor of rank 0, may be cast to the other operand's dtype.
            wild = (exponents < 0) | (exponents > (_QUICK_EXPONENT if exponents.ndim else 127))
            tame = replaced(y, wild, exponents.astype(np.uint8) % 11)
        elif isinstance(y, Scalar) and not holds(
            combined(self.promise, dtypes[:1], dtypes[1:]) or "bool", y.value
        ):
            tame = Scalar.of(y.dtype, 5)
        elif isinstance(y, Scalar) and not holds(combined(self.promise, dtypes) or "bool", y.value):
            tame = Scalar.of(y.dtype, 6)
        return (tame if x is y else x), tame
