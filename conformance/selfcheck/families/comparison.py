"""Specimens of the comparisons and the operators with three inputs."""

from __future__ import annotations

from conformance.selfcheck.specimen import Specimen

SPECIMENS: list[Specimen] = []
