"""Joins the tables of cases/pages/deviations to the functions that they name, which are in this package."""

from __future__ import annotations

import importlib
from typing import Any

from cases.abi.call import is_named
from cases.rules.deviation_tables import StatusRow, deviation_entries
from cases.rules.deviations import DEVIATIONS
from cases.rules.expectation import StatusDeviation, always


def _function(name: str) -> Any:
    module, _, function = name.rpartition(".")
    return getattr(importlib.import_module(f"{__name__}.{module or 'conditions'}"), function)


def _status_deviation(id: str, row: StatusRow) -> StatusDeviation:
    when: Any = _function(row.when) if row.when else always
    if row.dtypes:
        when = when(*row.dtypes.split())
    gives = _function(row.gives) if isinstance(row.gives, str) else row.gives
    return StatusDeviation(DEVIATIONS[id], row.operators, row.rules, gives, when, row.lines, row.first)


STATUS_DEVIATIONS = [
    _status_deviation(id, row) for id, entry in deviation_entries() for row in entry.statuses
]
# Of two that give a call the same status, the later one names it.
STATUS_DEVIATIONS.sort(key=lambda each: each.operators != "*")


def status_deviations_of(api: str, line: str) -> list[StatusDeviation]:
    return [
        each
        for each in STATUS_DEVIATIONS
        if is_named(api, each.operators) and line in (each.lines.split() or [line])
    ]
