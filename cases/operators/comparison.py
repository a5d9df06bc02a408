"""The records of the family comparison."""

from __future__ import annotations

import operator

from cases.families.base import Operator
from cases.families.elementwise import Elementwise
from oracles.functions import Function

_FAMILY = "comparison"
RECORDS: list[Operator] = [
    Elementwise(
        "GtTensor", Function("gt", operator.gt, on_integers=operator.gt, gives="bool"), family=_FAMILY
    ),
]
