"""Reads a file of --cases: one of the vendor's, or the calls of a user's model."""

from __future__ import annotations

from pathlib import Path

from cases.errors import UsageError
from cases.importers.atk import read_atk
from cases.importers.recipe import CaseFile
from cases.importers.ttk import read_ttk
from cases.models.cases import cases_of
from cases.models.profiler import is_profile, read_profile
from cases.models.torch_calls import MAX_MODEL_BYTES, dump_file_in, torch_calls
from cases.operators.registry import Registry
from cases.user_files import read_json, read_text


def load_cases(path: Path, operators: Registry) -> CaseFile:
    """`operators` supplies signatures, and the output shapes that a file leaves out."""
    path = dump_file_in(path) if path.is_dir() else path
    if path.suffix.lower() == ".json":
        content = read_json(path, MAX_MODEL_BYTES)
        if isinstance(content, dict):
            return cases_of(path.name, torch_calls(content, path), operators)
        file = read_atk(content, path, operators)
    elif path.suffix.lower() == ".csv":
        if is_profile(text := read_text(path, MAX_MODEL_BYTES)):
            return read_profile(text, path, operators)
        file = read_ttk(path, operators)
    else:
        raise UsageError(f"{path}: a case file is .json or .csv (from Excel, save as CSV UTF-8)")
    if not file.cases and not file.left_out:
        raise UsageError(f"{path} holds no case")
    return file
