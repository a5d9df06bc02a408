"""Departures of the reductions and scans."""

from __future__ import annotations

from cases.rules.expectation import Departure

DEPARTURES: list[Departure] = []
