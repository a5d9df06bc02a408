"""The tables in cases/pages/deviations, which say where the vendor's source deviates from its pages."""

from __future__ import annotations

import functools
from pathlib import Path

import tomli
from pydantic import BaseModel


class StatusRow(BaseModel, extra="forbid"):
    """A StatusDeviation, with names in place of its functions."""

    operators: str
    rules: str = ""
    gives: int | str
    when: str = ""
    dtypes: str = ""
    """With these, `when` names a function that makes a predicate of them."""
    lines: str = ""
    first: bool = False


class Entry(BaseModel, extra="forbid"):
    summary: str = ""
    """Without one, the entry adds statuses to the deviation that another file states."""
    evidence: str = ""
    fails: bool = False
    statuses: list[StatusRow] = []


@functools.cache
def deviation_entries() -> list[tuple[str, Entry]]:
    files = sorted(Path(__file__).parents[1].glob("pages/deviations/*.toml"))
    tables = (tomli.loads(file.read_text("utf-8")) for file in files)
    return [(id, Entry(**entry)) for table in tables for id, entry in table.items()]
