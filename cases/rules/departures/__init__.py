"""Where the vendor's source departs from its pages, one module for each group of operators."""

from __future__ import annotations

from cases.abi.call import is_named
from cases.rules.departures import (
    binary,
    comparison,
    core,
    last_copy,
    movement,
    network,
    reduction,
    shared,
    unary,
)
from cases.rules.expectation import StatusDeviation

DEPARTURES = [
    each
    for module in (core, shared, last_copy, unary, binary, comparison, reduction, movement, network)
    for each in module.DEPARTURES
]


def departures_of(api: str, line: str) -> list[StatusDeviation]:
    return [
        each
        for each in DEPARTURES
        if is_named(api, each.operators) and line in (each.lines.split() or [line])
    ]
