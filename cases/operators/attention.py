"""The records of the family attention."""

from __future__ import annotations

from cases.declaring.operator import Operator

RECORDS: list[Operator] = []
