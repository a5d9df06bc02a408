"""Powers, with a tensor or a scalar on either side."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from cases.abi.call import Call, Operands, Scalar, Typing
from cases.abi.dtypes import DTYPES, FLOATS
from cases.declaring.operator import Operator
from cases.declaring.truths import Reading
from cases.families.elementwise.binary import binary, past_int8_cast, replaced, values_of
from cases.families.elementwise.inputs import ElementwiseInputs
from cases.families.elementwise.truths import Elementwise, Region
from cases.inputs import pairs
from cases.rules.expectation import Rule
from cases.rules.promotion import combined
from oracles.elementwise import bivariate
from oracles.formats import FORMATS
from oracles.functions import Function
from oracles.limits import opencl

_QUICK_EXPONENT = 2**14  # the page warns of time-outs from 20000 on


def holds(dtype: str, value: complex) -> bool:
    """Whether the value lies in the dtype's range. Every float dtype has Inf and NaN."""
    if DTYPES[dtype].kind == "integer":
        limits = np.iinfo(DTYPES[dtype].numpy)
        return bool(limits.min <= value.real <= limits.max)
    fmt = FORMATS.get(DTYPES[dtype].component)
    return not fmt or not any(fmt.largest < abs(part) < math.inf for part in (value.real, value.imag))


def _function(truths: Elementwise, call: Call) -> Function:
    is_complex = any(DTYPES[dtype].kind == "complex" for dtype in truths.promoted_dtypes(call))
    return bivariate.COMPLEX_POWER if is_complex else bivariate.POWER


def _rules(truths: Elementwise) -> Iterator[Rule]:
    def negative(call: Call, target: object) -> bool:
        dtypes = truths.promoted_dtypes(call)
        return bool(dtypes) and DTYPES[dtypes[0]].is_whole and call["exponent"].value.real < 0

    def outside(quantifier: Callable[[Iterable[bool]], bool], call: Call, target: object) -> bool:
        dtypes = truths.promoted_dtypes(call)
        return bool(dtypes) and quantifier(not holds(each, call["exponent"].value) for each in dtypes)

    if truths.signature.kinds["exponent"] == "scalar":
        text = "exponent lies outside the range of the promoted dtype"
        yield Rule("negative-exponent", "an integer is raised to a negative power", negative)
        yield Rule("exponent-range", text, partial(outside, all))
        # The page does not say by which table a scalar is promoted.
        yield Rule("exponent-range-by-one-table", text, partial(outside, any))


def _edge_exponents(operator: Operator) -> dict[str, Callable[[], Call]]:
    if operator.signature.kinds["exponent"] != "scalar":
        return {}
    exponents = {
        "int32": [Scalar("int32", -1), Scalar("int64", -2), Scalar("int32", 0)],
        "int8": [Scalar("int8", 127), Scalar("int64", 128)],
        "float16": [Scalar("float64", 65504.0), Scalar("float64", 1e5), Scalar("int32", 100000)],
    }
    count = len(operator.signature.typed)
    return {
        f"exponent/{dtype}/{each}": partial(operator.plain_call, (dtype,) * count, exponent=each)
        for dtype in exponents
        for each in exponents[dtype]
    }


def _variants(truths: Elementwise, call: Call, reading: Reading) -> Iterator[Reading]:
    exponent = call[call.signature.operands[1]]
    if isinstance(exponent, Scalar) and reading.compute in FLOATS and exponent.value in (0.5, -0.5):
        yield replace(reading, function=bivariate.POWER_BY_ROOT)
    if DTYPES[reading.compute].kind in ("integer", "float") and truths.vendor_says("saturates"):
        yield replace(reading, function=bivariate.power_within(FORMATS.get(reading.compute)))


def _int8_squares(truths: Elementwise, call: Call, compute: str) -> Region | None:
    if compute == call.input.dtype == "int8" and truths.vendor_says("int8-square"):
        return lambda x, y: (y == 2) & past_int8_cast(x * x)
    return None


def _defined(inputs: ElementwiseInputs, typing: Typing, operands: Operands) -> Operands:
    """Integer exponents are neither negative nor slow, and a scalar one fits the promoted dtype."""
    (x, y), dtypes, promise = operands, inputs.data_dtypes(typing), inputs.operator.promise
    exponents, defined = values_of(y), y
    if DTYPES[dtypes[0]].is_whole and DTYPES[dtypes[1]].kind == "integer":
        # A scalar, and in torch a tensor of rank 0, may be cast to the other operand's dtype.
        wild = (exponents < 0) | (exponents > (_QUICK_EXPONENT if exponents.ndim else 127))
        defined = replaced(y, wild, exponents.astype(np.uint8) % 11)
    elif isinstance(y, Scalar) and not holds(combined(promise, dtypes[:1], dtypes[1:]) or "bool", y.value):
        defined = Scalar.of(y.dtype, 5)
    elif isinstance(y, Scalar) and not holds(combined(promise, dtypes) or "bool", y.value):
        defined = Scalar.of(y.dtype, 6)
    return (defined if x is y else x), defined


power = partial(
    binary,
    function=_function,
    limits=opencl(4, 16),
    rules=_rules,
    variants=_variants,
    warned=_int8_squares,
    hard=pairs.powers,
    defined=_defined,
    statuses=_edge_exponents,
)
