"""Reads the vendor's case files. They hold recipes, so the values are ours and the distribution theirs."""

from __future__ import annotations

from pathlib import Path

from cases.errors import UsageError
from cases.importers.atk import read_atk
from cases.importers.recipe import CaseFile
from cases.importers.ttk import read_ttk
from cases.operators.registry import Registry


def load_cases(path: Path, operators: Registry) -> CaseFile:
    """`operators` supplies signatures, and the output shapes that an ATK file leaves out."""
    readers = {".json": read_atk, ".csv": read_ttk}
    if path.suffix.lower() not in readers:
        raise UsageError(f"{path}: a case file is ATK .json or TTK .csv (from Excel, save as CSV UTF-8)")
    file = readers[path.suffix.lower()](path, operators)
    if not file.cases and not file.left_out:
        raise UsageError(f"{path} holds no case")
    return file
