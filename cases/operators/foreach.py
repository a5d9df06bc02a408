"""The records of the family foreach. Each names the record that its items are held to."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import add, sub
from typing import Any

import numpy as np

from cases.abi.call import Call, Operands
from cases.declaring.attributes import AnyNumber
from cases.declaring.domains import Among, Operand
from cases.declaring.formula import Formula
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.record import operator
from cases.declaring.shorthands import Dtypes
from cases.declaring.truths import Reading
from cases.families.elementwise.arithmetic import of_two
from cases.families.elementwise.record import in_family
from cases.families.elementwise.truths import Elementwise
from cases.families.elementwise.unary import unary
from cases.families.foreach.record import LIST, NUMBER, NUMBERS, ROW, SINGLE, over_lists
from cases.inputs import pairs, rows, unary_places
from cases.inputs.randomness import Stream
from cases.inputs.short_rows import ShortRows
from cases.operators import activation, binary, tensor_scalar, ternary, unary_exact, unary_transcendental
from oracles.elementwise import foreach as truth
from oracles.functions import Function

_MODULES = (activation, unary_transcendental, unary_exact, binary, tensor_scalar, ternary)
_OF = {record.c_name: record for module in _MODULES for record in module.RECORDS}


def _unscaled_sums(dtypes: Sequence[str], stream: Stream) -> Iterator[Sequence[Any]]:
    return (columns[:2] for columns in pairs.sums([*dtypes, dtypes[1]], stream))


def _rounding(truths: Elementwise, call: Call) -> Function:
    return truth.roundings(call.operands[1])[0]


def _other_roundings(truths: Elementwise, call: Call, reading: Reading) -> Iterator[Reading]:
    return (replace(reading, function=each) for each in truth.roundings(call.operands[1])[1:])


# No entry point of one tensor computes just these.
_OF |= {
    "Plus": of_two("Plus", add, hard=_unscaled_sums),
    "Minus": of_two("Minus", sub, hard=_unscaled_sums),
    "Zero": unary("Zero", truth.ZERO),
    "RoundByMode": unary(
        "RoundByMode",
        _rounding,
        variants=_other_roundings,
        attributes=[(1, 2, 3, 4, 5, 6, 7, 0)],
        places=unary_places.whole_and_half,
    ),
}


def _foreach(name: str, item: str, lists: str, **others: Any) -> Operator:
    parameters = {**dict.fromkeys(lists.split(), LIST), **others, "out": LIST}
    return over_lists(f"Foreach{name}", _OF[item], parameters)


def _with_a_scalar(name: str, item: str, lists: str = "x", per_item: Any = NUMBERS) -> list[Operator]:
    return [
        _foreach(f"{name}Scalar", item, lists, scalar=SINGLE),
        _foreach(f"{name}ScalarV2", item, lists, scalar=NUMBER),
        _foreach(f"{name}ScalarList", item, lists, scalars=per_item),
    ]


def _orders(line: str, dtypes: Dtypes) -> list[float]:
    """Ascend 950 has the maximum, and takes every order but 1 for 2."""
    if line != "950":
        return [2, 1, 2, 3]
    return [2, 1, 2, 2 if dtypes["scalar"] == "int64" else math.inf]


@operator("ForeachNorm", family="", along="s", x="*s", scalar=AnyNumber(_orders), out="")
def _norm(x: Any, scalar: float, line: str) -> Any:
    if scalar == 1:
        return abs(x).sum()
    if scalar == 2:
        return np.sqrt((x * x).sum())
    if line == "950":
        return abs(x).max() if scalar == math.inf and x.size else None
    return (abs(x) ** scalar).sum() ** (1 / scalar) if 1 < scalar < math.inf else None


@operator(
    "ForeachNonFiniteCheckAndUnscale",
    family="",
    rows=ShortRows(),
    scaledGrads="*s",
    foundInf=Among("1", (0, 0, 0, 0, 0, 1, 0.5)),
    invScale=Among("1", (2**-16, 1, 0.3, 2**-7, 1 / 3, 1024)),
)
def _unscale(scaledGrads: Any, foundInf: Any, invScale: Any) -> Any:
    """It takes the whole list, since all items share the flag."""
    is_finite = all(np.isfinite(each).all() for each in scaledGrads)
    flag = foundInf if is_finite else np.ones(foundInf.shape)
    return [each * invScale.reshape(()) for each in scaledGrads], flag


def _with_one_special(operands: Operands, stream: Stream) -> Operands:
    """The flag shows an overlooked Inf or NaN only if there is no other."""
    grads = operands[0]
    if stream.integer(0, 2) and all(np.isfinite(each).all() for each in grads):
        chosen = stream.pick([max(grads, key=np.size), grads[-1], stream.pick(grads)])
        for place in rows.likely_places(1, chosen.size, chosen.dtype.name, stream) if chosen.size else ():
            chosen.flat[place] = stream.pick((math.inf, -math.inf, math.nan))
    return operands


_UNARY = (
    "Abs Acos Asin Atan Cos Cosh Erf Erfc Exp Expm1 Log Log10 Log1p Log2 Neg Reciprocal Sigmoid Sign Sin "
    "Sinh Sqrt Tan Tanh"
)
_AN_ORDER = Condition(
    "the page defines no norm of this order",
    lambda scalar, line: scalar in (1, 2, math.inf) if line == "950" else 1 <= scalar.real < math.inf,
)
_ONE_FLAG = Condition("foundInf does not have exactly one element", lambda f: math.prod(f) == 1, "foundInf")
RECORDS = in_family(
    "foreach",
    *(_foreach(name, name, "x") for name in _UNARY.split()),
    _foreach("Copy", "Cast", "x"),
    _foreach("RoundOffNumber", "RoundByMode", "x", roundMode=SINGLE),
    _foreach("RoundOffNumberV2", "RoundByMode", "x", roundMode=NUMBER),
    *_with_a_scalar("Add", "Plus"),
    *_with_a_scalar("Sub", "Minus"),
    *_with_a_scalar("Mul", "Muls"),
    *_with_a_scalar("Div", "Divs"),
    *_with_a_scalar("Pow", "PowTensorScalar"),
    *_with_a_scalar("Maximum", "Maximum"),
    *_with_a_scalar("Minimum", "Minimum"),
    *_with_a_scalar("Addcmul", "Addcmul", "x1 x2 x3", ROW),
    *_with_a_scalar("Addcdiv", "Addcdiv", "x1 x2 x3", ROW),
    _foreach("AddcmulList", "Addcmul", "x1 x2 x3", scalars=ROW),
    _foreach("AddcdivList", "Addcdiv", "x1 x2 x3", scalars=ROW),
    *(_foreach(f"{name}List", name, "x1 x2", alpha=SINGLE) for name in ("Add", "Sub")),
    *(_foreach(f"{name}ListV2", name, "x1 x2", alpha=NUMBER) for name in ("Add", "Sub")),
    *(_foreach(f"{name}List", name, "x1 x2") for name in ("Mul", "Div", "Maximum", "Minimum")),
    _foreach("PowList", "PowTensorTensor", "x1 x2"),
    _foreach("PowScalarAndTensor", "PowScalarTensor", "x", scalar=NUMBER),
    _foreach("LerpList", "Lerp", "x1 x2", weight=LIST),
    _foreach("LerpScalar", "Lerps", "x1 x2", weight=NUMBER),
    over_lists("ForeachZeroInplace", _OF["Zero"], {"x": LIST}),
    over_lists(
        "ForeachNorm",
        _norm,
        {"x": LIST, "scalar": NUMBER, "out": Operand("")},
        longest=256,
        conditions=[_AN_ORDER],
    ),
    over_lists(
        "ForeachNonFiniteCheckAndUnscale",
        _unscale,
        {
            "scaledGrads": LIST,
            "foundInf": Operand("*f", dtype="float32"),
            "invScale": replace(SINGLE, dtype="float32"),
        },
        longest=256,
        conditions=[_ONE_FLAG],
        truths=Formula(_unscale.truths.formula),  # type: ignore[attr-defined]
        finish=_with_one_special,
    ),
)
