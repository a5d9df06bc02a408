"""The records of the family unary-exact."""

from __future__ import annotations

from cases.families.base import Operator

RECORDS: list[Operator] = []
