"""The records of the family binary."""

from __future__ import annotations

from cases.families.arithmetic import Arithmetic
from cases.families.base import Operator

_FAMILY = "binary"
RECORDS: list[Operator] = [
    Arithmetic("Add", lambda x, y, alpha: x + alpha * y, family=_FAMILY, promotes=(0, 1)),
]
