"""Tells the user what a name after --op chose, where that may surprise."""

from __future__ import annotations

import sys

from cases.operators.registry import Catalogue
from conformance.run.settings import listed


def explain_selection(names: list[str] | None, catalogue: Catalogue) -> None:
    for note in filter(None, map(catalogue.note_on, listed(names or []))):
        print(f"aclnn-conform: {note}", file=sys.stderr)
