"""Specimens of the operators that move data."""

from __future__ import annotations

from conformance.selfcheck.specimen import Specimen

SPECIMENS: list[Specimen] = []
