"""Reads the profiles and waivers that users write."""

from __future__ import annotations

from collections.abc import Collection
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from cases.abi.dtypes import FLOATS, parse_dtype
from cases.errors import UsageError
from cases.operators.registry import Catalogue
from cases.policy.profiles import BUNDLED, Limit, Profile
from cases.policy.waivers import KNOWN_FAULTS_FILE, PLACEHOLDER, Waiver
from cases.user_files import read_toml, validated
from oracles.limits import ROUNDED


class _ProfileFile(BaseModel):
    model_config = ConfigDict(extra="forbid")
    name: str | None = None
    base: str = "default"
    ulp: dict[str, Limit] = {}
    operators: dict[str, dict[str, Limit]] = {}


def _by_dtype(limits: dict[str, float]) -> dict[str, float]:
    named = {parse_dtype(dtype): limit for dtype, limit in limits.items()}
    if not set(named) <= set(FLOATS) or len(named) < len(limits):
        raise UsageError(f"limits are for {', '.join(FLOATS)}, once each")
    return named


def load_profile(name: str, catalogue: Catalogue) -> Profile:
    if name in BUNDLED:
        return BUNDLED[name]
    path = Path(name)
    if not path.exists():
        raise UsageError(f"profile {name!r} is neither a file nor one of {', '.join(BUNDLED)}")
    file = validated(_ProfileFile, read_toml(path), path)
    try:
        if file.base not in ("default", "opencl"):
            raise UsageError("base must be default or opencl")
        base, ulp = BUNDLED[file.base], _by_dtype(file.ulp)
        operators = {
            op: {dtype: limit for dtype, limit in limits.items() if dtype not in ulp}
            for op, limits in base.operators.items()
        }
        for written, limits in file.operators.items():
            record = catalogue.records[operator := catalogue.operator_named(written)]
            if record.truths.ulp_limits is None or record.truths.ulp_limits is ROUNDED:
                raise UsageError(f"{operator} has no ULP limit to set: its bound follows from the arithmetic")
            operators[operator] = operators.get(operator, {}) | _by_dtype(limits)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    return Profile(name=file.name or path.name, ulp=base.ulp | ulp, operators=operators, general=list(ulp))


def load_waivers(path: Path, catalogue: Catalogue, more_apis: Collection[str] = ()) -> list[Waiver]:
    """`more_apis` holds the entry points of stored runs, which the catalogue need not know."""
    if str(path) == KNOWN_FAULTS_FILE.stem and not path.is_file():
        path = KNOWN_FAULTS_FILE
    content = read_toml(path)
    entries = content.pop("waiver", [])
    if content or not isinstance(entries, list):
        raise UsageError(
            f"{path}: every entry must start with a [[waiver]] line"
            + "".join(f"; found {key!r}" for key in list(content)[:1])
        )
    apis = [*catalogue.record_of, *more_apis]
    return [_read_entry(entry, f"{path}, waiver {k}", catalogue, apis) for k, entry in enumerate(entries, 1)]


def _read_entry(entry: Any, where: str, catalogue: Catalogue, apis: list[str]) -> Waiver:
    waiver = validated(Waiver, entry, where)
    if waiver.reason.lower().rstrip(".") == PLACEHOLDER:
        raise UsageError(f"{where}: reason is still the placeholder; write why the fault is acceptable")
    for name in waiver.api:
        if not any(fnmatchcase(api, name) for api in apis):
            meant = catalogue.find(name)
            raise UsageError(
                f"{where}: api: {name!r} matches no entry point" + (f"; write {meant}" if meant else "")
            )
    for key, value in entry.items():
        if value == []:
            raise UsageError(f"{where}: {key} is an empty list; leave the key out to match anything")
    return waiver
