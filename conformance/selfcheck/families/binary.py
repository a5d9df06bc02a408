"""Specimens of the arithmetic operators with two inputs."""

from __future__ import annotations

from conformance.selfcheck.specimen import Specimen

SPECIMENS: list[Specimen] = []
