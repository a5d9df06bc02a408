"""The records of the family ternary."""

from __future__ import annotations

from functools import partial

from cases.declaring.operator import Operator
from cases.families.elementwise.clamp_where import Clamp, Masked
from cases.families.elementwise.formulas import QuotientSum, Rearranged
from cases.inputs import triples
from oracles.elementwise.choosing import MASKED_FILL, WHERE

_FAMILY = "ternary"
RECORDS: list[Operator] = [
    Rearranged(
        "Addcmul",
        lambda x, a, b, value: x + value * a * b,
        equivalents=(lambda x, a, b, value: x + value * (a * b), lambda x, a, b, value: x + value * b * a),
        family=_FAMILY,
        promotes=(0, 1, 2),
        hard=partial(triples.scaled_terms, lambda a, b, value: value * a * b),
    ),
    QuotientSum(
        "Addcdiv",
        lambda x, a, b, value: x + value * (a / b),
        equivalents=(lambda x, a, b, value: x + value * a / b, lambda x, a, b, value: x + value / b * a),
        family=_FAMILY,
        promotes=(0, 1, 2),
        hard=partial(triples.scaled_terms, lambda a, b, value: value * a / b),
    ),
    *(
        Rearranged(
            name,
            lambda start, end, weight: start + weight * (end - start),
            equivalents=(
                lambda start, end, weight: end - (1 - weight) * (end - start),
                lambda start, end, weight: (1 - weight) * start + weight * end,
            ),
            family=_FAMILY,
            promotes=(0, 1),
            signed_zeros=False,
            hard=triples.interpolations,
        )
        for name in ("Lerp", "Lerps")
    ),
    Clamp("Clamp", family=_FAMILY, optional=(1, 2)),
    Clamp("ClampTensor", family=_FAMILY, optional=(1, 2)),
    Clamp("ClampMin", family=_FAMILY, bounds=("lower",)),
    Clamp("ClampMinTensor", family=_FAMILY, bounds=("lower",)),
    Clamp("ClampMax", family=_FAMILY, bounds=("upper",)),
    Clamp("ClampMaxTensor", family=_FAMILY, bounds=("upper",)),
    Clamp("Hardtanh", family=_FAMILY),
    Masked("MaskedFillScalar", MASKED_FILL, family=_FAMILY, mask=1, promotes=(0,)),
    Masked("MaskedFillTensor", MASKED_FILL, family=_FAMILY, mask=1, promotes=(0,)),
    Masked("SWhere", WHERE, family=_FAMILY, mask=0, promotes=(1, 2)),
]
