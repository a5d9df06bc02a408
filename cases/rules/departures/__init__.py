"""Joins the tables of cases/pages/departures to the functions that they name, which are in this package."""

from __future__ import annotations

import importlib
from typing import Any

from cases.abi.call import is_named
from cases.rules.departure_tables import StatusRow, departure_entries
from cases.rules.deviations import DEVIATIONS
from cases.rules.expectation import StatusDeviation, always


def _function(name: str) -> Any:
    module, _, function = name.rpartition(".")
    return getattr(importlib.import_module(f"{__name__}.{module or 'conditions'}"), function)


def _departure(id: str, row: StatusRow) -> StatusDeviation:
    when: Any = _function(row.when) if row.when else always
    if row.dtypes:
        when = when(*row.dtypes.split())
    gives = _function(row.gives) if isinstance(row.gives, str) else row.gives
    return StatusDeviation(DEVIATIONS[id], row.operators, row.rules, gives, when, row.lines, row.first)


DEPARTURES = [_departure(id, row) for id, entry in departure_entries() for row in entry.statuses]
# Of two that give a call the same status, the later one names it.
DEPARTURES.sort(key=lambda each: each.operators != "*")


def departures_of(api: str, line: str) -> list[StatusDeviation]:
    return [
        each
        for each in DEPARTURES
        if is_named(api, each.operators) and line in (each.lines.split() or [line])
    ]
