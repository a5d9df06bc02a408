"""The records of the family data-movement."""

from __future__ import annotations

from cases.families.base import Operator
from cases.families.concatenation import Concatenation

_FAMILY = "data-movement"
RECORDS: list[Operator] = [
    Concatenation("Cat", family=_FAMILY, all_ranks=range(1, 9)),
]
