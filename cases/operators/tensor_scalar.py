"""The records of the family tensor-scalar."""

from __future__ import annotations

from cases.families.arithmetic import Arithmetic
from cases.families.base import Operator

_FAMILY = "tensor-scalar"
RECORDS: list[Operator] = [
    Arithmetic("Adds", lambda x, y, alpha: x + alpha * y, family=_FAMILY, promotes=(0, 1)),
]
