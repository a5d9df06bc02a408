"""Departures of the operators with one input."""

from __future__ import annotations

from cases.rules.expectation import Departure

DEPARTURES: list[Departure] = []
