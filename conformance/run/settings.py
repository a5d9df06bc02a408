"""Checks a user's options, from the command line, pytest or Python, and reads the files they name."""

from __future__ import annotations

import math
import os
import secrets
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cases.abi.dtypes import parse_dtype
from cases.abi.products import DOCS, product_line
from cases.errors import UsageError
from cases.importers import load_cases
from cases.inputs.levels import LEVELS
from cases.operators import OPERATORS, parse_operator
from cases.policy.profiles import load_profile
from cases.policy.waivers import load_waivers
from conformance.backends.registry import parse_backend
from conformance.run.placement import Placement
from conformance.run.survey import Cards
from reports.analysis.findings import load_finding
from reports.schema.records import Command, Dump, Finding

_MAX_WORKERS = 256
_MAX_SECONDS = 7 * 24 * 3600


class Settings(NamedTuple):
    given: dict[str, Any]
    placement: Placement
    out: Path | None
    resume: bool


def listed(value: Any) -> list[str]:
    """One value or several, each of which may itself hold several between commas."""
    items = value if isinstance(value, list | tuple) else [value]
    return [part.strip() for item in items for part in str(item).split(",")]


def _paths(value: Any) -> list[Path]:
    return [Path(item) for item in (value if isinstance(value, list | tuple) else [value])]


def one_of(flag: str, choices: Sequence[str]) -> Callable[[Any], str]:
    def check(value: Any) -> str:
        if str(value) not in choices:
            raise UsageError(f"--{flag} takes {', '.join(choices)}, not {value!r}")
        return str(value)

    return check


def number(flag: str, kind: type[int] | type[float], low: float, high: float) -> Callable[[Any], Any]:
    def check(value: Any) -> float:
        try:
            if low <= kind(str(value)) <= high:
                return kind(str(value))
        except ValueError:
            pass
        raise UsageError(
            f"--{flag} takes a {'whole ' * (kind is int)}number from {low} to {high}, not {value!r}"
        )

    return check


def _backend(text: str) -> str:
    parse_backend(text)
    return text.strip()


def _soc(text: str) -> str:
    product_line(text)
    return text.strip()


def _range(text: str) -> tuple[float, float]:
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        low = high = math.nan
    if not 0 <= low <= high or math.isinf(low):
        raise UsageError(
            f"--range takes two magnitudes LO:HI with 0 <= LO <= HI, such as 1e-8:1e-4, not {text!r}"
        )
    return low, high


def _cards(value: Any) -> Cards:
    names = listed(value)
    if names == ["all"]:
        return "all"
    if not all(name.isdecimal() for name in names) or len(set(map(int, names))) < len(names):
        raise UsageError(f"--devices takes all, or different card numbers such as 0,1,2,3, not {value!r}")
    return [int(name) for name in names]


def _corpus(folder: Path) -> list[Finding]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"cannot use {folder} as a corpus folder: {error.strerror}") from None
    return [load_finding(path) for path in sorted(folder.glob("*.json"))]


def _attribute(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    if value.lower() in ("true", "false"):
        return name, value.lower() == "true"
    items = _integers(f"--attr {name}", value)
    return name, items if len(items) != 1 else items[0]


def _integers(flag: str, text: str) -> tuple[int, ...]:
    try:
        return tuple(int(part) for part in text.strip("[]() ").replace("x", ",").split(",") if part.strip())
    except ValueError:
        raise UsageError(f"{flag} takes whole numbers between commas, not {text!r}") from None


def _dump(written: dict[str, Any]) -> Dump:
    operators = {parse_operator(name) for name in listed(written.pop("op"))} if "op" in written else set()
    if len(operators) != 1:
        raise UsageError(f"judge needs one --op: {', '.join(OPERATORS)}")
    signature = OPERATORS[operators.pop()].signatures[0]
    attributes = dict(map(_attribute, written.pop("attr", [])))
    if "padding" in written:
        attributes["padding"] = _integers("--padding", written.pop("padding"))
    for name, kind in signature.params:
        if name in attributes and (kind == "ints") != isinstance(attributes[name], tuple):
            raise UsageError(f"{name} takes {'several numbers' if kind == 'ints' else 'one value'}")
    shape = _integers("--shape", written.pop("shape")) if "shape" in written else None
    if shape and min(shape) < 0:
        raise UsageError("--shape takes sizes of 0 or more")
    dtype, out_dtype = (
        parse_dtype(",".join(listed(written.pop(name)))) if name in written else None
        for name in ("dtype", "out_dtype")
    )
    files = {name: str(written.pop(name)) for name in ("input", "output")}
    return Dump(
        api=signature.api,
        **files,
        dtype=dtype,
        out_dtype=out_dtype,
        shape=shape,
        attributes=attributes,
        saturating=written.pop("saturation", False),
    )


READERS: dict[str, Callable[[Any], Any]] = {
    "backend": _backend,
    "against": _backend,
    "soc": _soc,
    "docs": one_of("docs", DOCS),
    "level": one_of("level", LEVELS),
    "op": lambda value: sorted({parse_operator(name) for name in listed(value)}),
    "dtype": lambda value: sorted({parse_dtype(name) for name in listed(value)}),
    "profile": lambda value: load_profile(str(value)),
    "strict": bool,
    "exhaustive": bool,
    "waivers": lambda value: [waiver for path in _paths(value) for waiver in load_waivers(path)],
    "cases": lambda value: [load_cases(path) for path in _paths(value)],
    "seed": number("seed", int, 0, 2**63 - 1),
    "timeout": number("timeout", float, 0.01, _MAX_SECONDS),
    "time": number("time", float, 0.01, _MAX_SECONDS),
    "margin": number("margin", float, 0, 10**9),
    "range": _range,
    "specimens": listed,
}


def read(command: Command, written: dict[str, Any]) -> Settings:
    """`written` is by flag name. None and False stand for a flag that was not given."""
    written = {
        name: value
        for name, value in written.items()
        if value is not None and value is not False and value != []
    }
    if "margin" in written and "against" not in written:
        raise UsageError("--margin needs --against")
    workers = written.pop("workers", 0)
    workers = (
        len(os.sched_getaffinity(0))
        if workers == "auto"
        else number("workers", int, 0, _MAX_WORKERS)(workers)
    )
    cards = _cards(written.pop("devices")) if "devices" in written else None
    gateways = written.pop("tx", [])
    placement = Placement(workers, cards, [gateways] if isinstance(gateways, str) else list(gateways))
    if placement.gateways and workers:
        raise UsageError("-n and --tx do not go together; write --tx 4*popen for workers on this host")
    resume, out = written.pop("resume", False), written.pop("out", None)
    if resume not in (False, True):
        if out and Path(out).resolve() != Path(resume).resolve():
            raise UsageError("--resume and --out name different folders")
        out = resume
    given: dict[str, Any] = {"command": command}
    if command == "judge":
        given["dump"] = _dump(written)
    if command == "fuzz":
        given |= {
            "seed": secrets.randbelow(2**32),
            "findings": _corpus(Path(written.pop("corpus"))) if "corpus" in written else [],
        }
    if command == "replay":
        given["findings"] = [load_finding(path) for path in _paths(written.pop("finding"))]
        given |= {"profile": given["findings"][0].profile, "strict": given["findings"][0].strict}
    given |= {name: READERS[name](value) for name, value in written.items()}
    return Settings(given, placement, Path(out) if out else None, bool(resume))
