"""The records of the family generator."""

from __future__ import annotations

from cases.declaring.operator import Operator

RECORDS: list[Operator] = []
