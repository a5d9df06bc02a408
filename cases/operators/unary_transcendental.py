"""The records of the family unary-transcendental."""

from __future__ import annotations

import math

from cases.families.base import Operator
from cases.families.unary import Unary
from oracles import transcendental
from oracles.limits import opencl

_FAMILY = "unary-transcendental"
RECORDS: list[Operator] = [
    Unary(
        "Sin",
        transcendental.SIN,
        family=_FAMILY,
        limits=opencl(2, 4),
        edges=lambda dtype: [k * math.pi / 2 for k in (1, 2, 3, 4, 226, 33215)],
    ),
]
