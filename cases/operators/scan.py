"""The records of the family scan."""

from __future__ import annotations

from cases.families.base import Operator

RECORDS: list[Operator] = []
