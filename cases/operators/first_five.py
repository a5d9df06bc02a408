"""The default run's five operators, and the two that share their pages. They are tested in the most depth."""

from __future__ import annotations

import functools
import math

from cases.abi.dtypes import FLOATS
from cases.declaring.operator import Operator
from cases.families.elementwise.unary import Unary, own_or_float32
from cases.families.reduction.prod import Prod
from cases.families.reduction.prod_dim import ProdDim
from oracles.elementwise.transcendental import EXP2, EXPM1, LOG1P
from oracles.formats import FORMATS
from oracles.limits import FIRST_THREE


def exponent_edges(dtype: str) -> list[float]:
    """The powers of two at which a result overflows, turns subnormal, and rounds to zero."""
    fmt = FORMATS[dtype]
    return [math.log2(fmt.largest), fmt.emax + 1, -fmt.emin, fmt.precision - fmt.emin]


_unary = functools.partial(
    Unary, family="unary-transcendental", by_default=True, deep=True, limits=FIRST_THREE, rank_0_implied=False
)
RECORDS: list[Operator] = [
    _unary(
        "Expm1",
        EXPM1,
        compute=own_or_float32,
        edges=lambda dtype: [k * math.log(2) for k in (*exponent_edges(dtype), FORMATS[dtype].precision + 1)],
    ),
    _unary(
        "Log1p",
        LOG1P,
        compute=lambda source, out: source if source in FLOATS else out,
        edges=lambda dtype: [
            2.0 ** -FORMATS[dtype].precision,
            2.0 ** FORMATS[dtype].precision,
            FORMATS[dtype].largest,
        ],
    ),
    _unary(
        "Exp2",
        EXP2,
        compute=lambda source, out: source if source in ("float16", "float64") else "float32",
        edges=exponent_edges,
    ),
    Prod("Prod", family="reduction", by_default=True, deep=True),
    ProdDim("ProdDim", family="reduction", deep=True),
]
