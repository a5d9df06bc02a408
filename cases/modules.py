"""Lets a family join a table by adding a file."""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Mapping
from types import ModuleType
from typing import Any, TypeVar

T = TypeVar("T")


def modules_in(package: str) -> list[ModuleType]:
    found = pkgutil.iter_modules(importlib.import_module(package).__path__)
    return [importlib.import_module(f"{package}.{each.name}") for each in found]


def one_name_each(table: Mapping[str, T]) -> dict[str, T]:
    """A key may hold several names, between spaces."""
    return {name: value for names, value in table.items() for name in names.split()}


def joined_table(package: str, name: str) -> dict[str, Any]:
    """Of the tables that have this name in the package's modules."""
    tables = (one_name_each(getattr(module, name, {})) for module in modules_in(package))
    return {key: value for table in tables for key, value in table.items()}
