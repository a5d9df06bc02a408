"""Quotients and remainders."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from cases.abi.call import Call, Operands, Scalar, Typing
from cases.abi.dtypes import DTYPES, FLOATS
from cases.declaring.operator import Operator
from cases.declaring.truths import Reading
from cases.families.elementwise.binary import UNROUNDED_SCALARS, WIDE_SCALARS, binary, replaced, values_of
from cases.families.elementwise.inputs import ElementwiseInputs, ValueSet
from cases.families.elementwise.shapes import NO_BROADCAST, Flaw
from cases.families.elementwise.truths import Elementwise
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
from oracles.limits import opencl

_DIVISION = opencl(1, 2.5, 0.5)
_MODES = {0: None, 1: division.TRUNCATED, 2: division.FLOORED}


@dataclass(frozen=True)
class _Division:
    rounding: Callable[[Operands], WholeDivision | None]
    """It gives None for the true quotient."""

    def function(self, truths: Elementwise, call: Call) -> Function:
        rounding = self.rounding(call.operands)
        if rounding is division.REMAINDER and truths.vendor_says("remainder-by-zero"):
            return replace(rounding.exact, defined=lambda x, y: division.has_quotient(x, y) | (y == 0))
        return rounding.exact if rounding else division.QUOTIENT

    def variants(self, truths: Elementwise, call: Call, reading: Reading) -> Iterator[Reading]:
        if reading.compute not in FLOATS:
            return
        rounding, fmt = self.rounding(call.operands), FORMATS[reading.compute]
        if rounding:
            yield from (replace(reading, function=each) for each in rounding.by_formula[fmt])
        elif isinstance(call.operands[1], Scalar):
            yield replace(reading, function=division.by_reciprocal(FLOAT64 if fmt == FLOAT64 else FLOAT32))

    def defined(self, inputs: ElementwiseInputs, typing: Typing, operands: Operands) -> Operands:
        """An integer division by 0, or of the most negative value by -1, can stop a device."""
        x, y, *rest = operands
        if not self.rounding(operands) or not all(
            DTYPES[each].is_whole for each in inputs.data_dtypes(typing)
        ):
            return operands
        dividends, divisors = values_of(x), values_of(y)
        # A scalar, and in torch a tensor of rank 0, may be cast to the other operand's dtype.
        narrowed = divisors if divisors.ndim else cast(divisors, dividends.dtype)
        nonzero = replaced(y, narrowed == 0, 3)
        if x is y:
            return (nonzero, nonzero, *rest)
        by_minus_one = narrowed == -1
        for dtype in [dividends.dtype] if dividends.ndim else [dividends.dtype, divisors.dtype]:
            if dtype.kind == "i" and by_minus_one.any():
                lowest = cast(dividends, dtype) == np.iinfo(dtype).min
                x = replaced(x, lowest & by_minus_one if lowest.shape == divisors.shape else lowest, 100)
        return (x, nonzero, *rest)


def _by_zero(inputs: ElementwiseInputs, typing: Typing, level: Level, stream: Stream) -> Iterator[Operands]:
    edges = values_for.edges(inputs.data_dtypes(typing)[0])
    x, y = inputs.plain(typing, edges.shape)
    yield x if isinstance(x, Scalar) else edges, replaced(y, values_of(y) != 3, 0)


def _takes_zeros(inputs: ElementwiseInputs, typing: Typing) -> bool:
    kinds = {DTYPES[each].kind for each in inputs.data_dtypes(typing)}
    return kinds == {"integer"} and inputs.vendor_says("remainder-by-zero")


def whole_division(name: str, rounding: WholeDivision, **options: Any) -> Operator:
    how, sets = (
        _Division(lambda _: rounding),
        [WIDE_SCALARS, UNROUNDED_SCALARS, ValueSet("by-zero", _by_zero, _takes_zeros)],
    )
    return _dividing(
        name, how.function, variants=how.variants, defined=how.defined, more_sets=sets, **options
    )


def _mode_rules(truths: Elementwise) -> Iterator[Rule]:
    def rounds_complex(call: Call, target: object) -> bool:
        is_complex = any(DTYPES[dtype].kind == "complex" for dtype in truths.promoted_dtypes(call))
        return is_complex and call["mode"] in (1, 2)

    yield Rule("complex-mode", "a complex quotient cannot be rounded to a whole number", rounds_complex)


def _with_allowed_mode(inputs: ElementwiseInputs, typing: Typing, operands: Operands) -> Operands:
    x, y, mode = operands
    if any(DTYPES[dtype].kind == "complex" for dtype in inputs.data_dtypes(typing)):
        mode = 0
    elif not mode and DTYPES[typing[1]].is_whole:
        mode = 2
    return _BY_MODE.defined(inputs, typing, (x, y, mode))


def _each_mode(operator: Operator) -> dict[str, Callable[[], Call]]:
    count = len(operator.signature.typed)
    return {
        f"mode/{dtype}/{mode}": partial(operator.plain_call, (dtype,) * count, mode=mode)
        for dtype in ("float32", "int32", "complex64")
        for mode in (-1, 0, 1, 2, 3, 256)
    }


_BY_MODE = _Division(lambda operands: _MODES.get(operands[2]))
_dividing = partial(binary, hard=pairs.quotients)
true_division = partial(
    _dividing, function=division.QUOTIENT, limits=_DIVISION, variants=_Division(lambda _: None).variants
)
division_by_mode = partial(
    true_division,
    function=_BY_MODE.function,
    variants=_BY_MODE.variants,
    possible_flaws=[NO_BROADCAST, Flaw("mode", "mode is not 0, 1 or 2", lambda each: each[2] not in _MODES)],
    rules=_mode_rules,
    attributes=[tuple(_MODES)],
    defined=_with_allowed_mode,
    statuses=_each_mode,
)
