"""Departures that many operators share."""

from __future__ import annotations

from cases.rules.expectation import Departure

DEPARTURES: list[Departure] = []
