"""Specimens of the operators with one input."""

from __future__ import annotations

from conformance.selfcheck.specimen import Specimen

SPECIMENS: list[Specimen] = []
