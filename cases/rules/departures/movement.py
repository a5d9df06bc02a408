"""Departures of the operators that move data."""

from __future__ import annotations

from cases.rules.expectation import Departure

DEPARTURES: list[Departure] = []
