"""Quotients and remainders."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import ClassVar

import numpy as np

from cases.abi.call import Call, Operands, Scalar, Typing
from cases.abi.dtypes import DTYPES, FLOATS
from cases.declaring.parts import Problems
from cases.declaring.truths import Reading
from cases.families.elementwise.binary import Binary, is_whole, replaced, values_of
from cases.inputs import operands as values_for
from cases.inputs import pairs
from cases.inputs.levels import Level
from cases.inputs.randomness import Stream
from cases.rules.expectation import Rule
from oracles.casts import cast
from oracles.elementwise import division
from oracles.elementwise.division import WholeDivision
from oracles.formats import FLOAT32, FLOAT64, FORMATS
from oracles.functions import Function
from oracles.limits import ROUNDED, Limits, opencl

DIVISION = opencl(1, 2.5, 0.5)
_MODES = {0: None, 1: division.TRUNCATED, 2: division.FLOORED}


@dataclass(frozen=True, eq=False)
class Division(Binary):
    function: WholeDivision | None = None  # type: ignore[assignment]
    """None for the true quotient."""
    _: KW_ONLY
    limits: Limits = ROUNDED
    hard: Callable[..., pairs.Batches] = field(default_factory=lambda: pairs.quotients)

    def rounding(self, operands: Operands) -> WholeDivision | None:
        return self.function

    def natural_output(self, dtype: str) -> str:
        return "float32" if is_whole(dtype) and not self.function else dtype

    def function_of(self, call: Call) -> Function:
        rounding = self.rounding(call.operands)
        if rounding is division.REMAINDER and self._keeps_dividend:
            return replace(rounding.exact, defined=lambda x, y: division.has_quotient(x, y) | (y == 0))
        return rounding.exact if rounding else division.QUOTIENT

    @functools.cached_property
    def _keeps_dividend(self) -> bool:
        return self.page_says("remainder-by-zero")

    def variants(self, call: Call, reading: Reading) -> Iterator[Reading]:
        if reading.compute not in FLOATS:
            return
        rounding, fmt = self.rounding(call.operands), FORMATS[reading.compute]
        if rounding:
            yield from (replace(reading, function=each) for each in rounding.by_formula[fmt])
        elif isinstance(call.operands[1], Scalar):
            yield replace(reading, function=division.by_reciprocal(FLOAT64 if fmt == FLOAT64 else FLOAT32))

    def without_undefined(self, typing: Typing, operands: Operands) -> Operands:
        """An integer division by 0, or of the most negative value by -1, can stop a device."""
        x, y, *rest = operands
        if not self.rounding(operands) or not all(map(is_whole, self.data_dtypes(typing))):
            return operands
        dividends, divisors = values_of(x), values_of(y)
        # A scalar, and in torch a tensor of rank 0, may be cast to the other operand's dtype.
        narrowed = divisors if divisors.ndim else cast(divisors, dividends.dtype)
        tame = replaced(y, narrowed == 0, 3)
        if x is y:
            return (tame, tame, *rest)
        by_minus_one = narrowed == -1
        for dtype in (dividends.dtype, *[divisors.dtype] * (not dividends.ndim)):
            if dtype.kind == "i" and by_minus_one.any():
                lowest = cast(dividends, dtype) == np.iinfo(dtype).min
                x = replaced(x, lowest & by_minus_one if lowest.shape == divisors.shape else lowest, 100)
        return (x, tame, *rest)

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        def by_zero(stream: Stream) -> Iterator[Operands]:
            dtypes = self.data_dtypes(typing)
            x, y = self.plain(typing, values_for.edges(dtypes[0]).shape)
            x = x if isinstance(x, Scalar) else values_for.edges(dtypes[0])
            yield x, replaced(y, values_of(y) != 3, 0)

        has_zeros = self._keeps_dividend and all(
            DTYPES[each].kind == "integer" for each in self.data_dtypes(typing)
        )
        return super().value_sets(typing, level) | ({"by-zero": by_zero} if has_zeros else {})


@dataclass(frozen=True, eq=False)
class DivisionByMode(Division):
    """The third operand chooses the true quotient, or the one rounded towards zero or down."""

    FLAWS: ClassVar[Mapping[str, str]] = {**Division.FLAWS, "mode": "mode is not 0, 1 or 2"}

    def rounding(self, operands: Operands) -> WholeDivision | None:
        return _MODES.get(operands[2])

    def natural_output(self, dtype: str) -> str:
        return dtype

    def flaws(self, operands: Operands) -> Iterable[str]:
        return [*super().flaws(operands), *["mode"] * (operands[2] not in _MODES)]

    def own_rules(self) -> Iterable[Rule]:
        def rounds_complex(call: Call, target: object) -> bool:
            is_complex = any(DTYPES[dtype].kind == "complex" for dtype in self.promoted_dtypes(call))
            return is_complex and call["mode"] in (1, 2)

        yield from super().own_rules()
        yield Rule("complex-mode", "a complex quotient cannot be rounded to a whole number", rounds_complex)

    def without_undefined(self, typing: Typing, operands: Operands) -> Operands:
        """With a mode that the dtypes allow."""
        x, y, mode = operands
        is_complex = any(DTYPES[dtype].kind == "complex" for dtype in self.data_dtypes(typing))
        return super().without_undefined(typing, (x, y, 0 if is_complex else mode or 2 * is_whole(typing[1])))

    def edge_calls(self) -> dict[str, Callable[[], Call]]:
        def call(dtype: str, mode: int) -> Call:
            return self.plain_call((dtype,) * len(self.signature.typed), mode=mode)

        return {
            f"mode/{dtype}/{mode}": functools.partial(call, dtype, mode)
            for dtype in ("float32", "int32", "complex64")
            for mode in (-1, 0, 1, 2, 3, 256)
        }
