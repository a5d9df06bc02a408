"""The records of the family reduction."""

from __future__ import annotations

from cases.families.base import Operator
from cases.families.selection import Selection

_FAMILY = "reduction"
RECORDS: list[Operator] = [
    Selection("MaxDim", family=_FAMILY, largest=True),
]
