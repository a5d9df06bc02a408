"""Departures of the comparisons and the operators with three inputs."""

from __future__ import annotations

from cases.rules.expectation import Departure

DEPARTURES: list[Departure] = []
