"""Departures of the arithmetic operators with two inputs."""

from __future__ import annotations

from cases.rules.expectation import Departure

DEPARTURES: list[Departure] = []
