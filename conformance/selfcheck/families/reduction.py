"""Specimens of the reductions and scans."""

from __future__ import annotations

from conformance.selfcheck.specimen import Specimen

SPECIMENS: list[Specimen] = []
