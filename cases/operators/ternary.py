"""The records of the family ternary."""

from __future__ import annotations

from functools import partial

from cases.declaring.domains import Operand, Optional
from cases.families.elementwise.arithmetic import Arithmetic, of_three, without_remainders
from cases.families.elementwise.clamp_where import clamp, masked
from cases.families.elementwise.record import in_family
from cases.inputs import triples
from oracles.elementwise.choosing import MASKED_FILL, WHERE
from oracles.elementwise.quotient_sums import WHOLE_QUOTIENT_SUM, with_inexact_division

_ADDCMUL = Arithmetic(
    lambda x, a, b, value: x + value * a * b,
    (lambda x, a, b, value: x + value * (a * b), lambda x, a, b, value: x + value * b * a),
)
_ADDCDIV = Arithmetic(
    lambda x, a, b, value: x + value * (a / b),
    (lambda x, a, b, value: x + value * a / b, lambda x, a, b, value: x + value / b * a),
    reference=with_inexact_division,
    on_integers=WHOLE_QUOTIENT_SUM,
)
_LERP = Arithmetic(
    lambda start, end, weight: start + weight * (end - start),
    (
        lambda start, end, weight: end - (1 - weight) * (end - start),
        lambda start, end, weight: (1 - weight) * start + weight * end,
    ),
    signed_zeros=False,
)
_PRODUCTS = partial(triples.scaled_terms, lambda a, b, value: value * a * b)
_QUOTIENTS = partial(triples.scaled_terms, lambda a, b, value: value * a / b)
_EITHER_BOUND = {
    "self": Operand(),
    "clipValueMin": Optional(""),
    "clipValueMax": Optional(""),
    "out": Operand(),
}
RECORDS = in_family(
    "ternary",
    of_three("Addcmul", _ADDCMUL, promotes=(0, 1, 2), hard=_PRODUCTS),
    of_three("Addcdiv", _ADDCDIV, promotes=(0, 1, 2), hard=_QUOTIENTS, defined=without_remainders),
    of_three("Lerp", _LERP, promotes=(0, 1), hard=triples.interpolations),
    of_three("Lerps", _LERP, promotes=(0, 1), hard=triples.interpolations),
    clamp("Clamp", "lower", "upper", parameters=_EITHER_BOUND),
    clamp("ClampTensor", "lower", "upper", parameters=_EITHER_BOUND),
    clamp("ClampMin", "lower"),
    clamp("ClampMinTensor", "lower"),
    clamp("ClampMax", "upper"),
    clamp("ClampMaxTensor", "upper"),
    clamp("Hardtanh", "lower", "upper"),
    masked("MaskedFillScalar", MASKED_FILL, mask=1, promotes=(0,)),
    masked("MaskedFillTensor", MASKED_FILL, mask=1, promotes=(0,)),
    masked("SWhere", WHERE, mask=0, promotes=(1, 2)),
)
