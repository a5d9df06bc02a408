"""Checks a user's options, from the command line, pytest or Python, and reads the files they name."""

from __future__ import annotations

import hashlib
import os
import secrets
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from cases.abi.dtypes import parse_dtype
from cases.abi.products import DOCS, Target, product_line
from cases.errors import UsageError
from cases.importers.recipe import CaseFile
from cases.inputs.levels import LEVELS
from cases.operators.registry import Catalogue, Registry
from cases.pages.releases import NEWEST, pages_for
from cases.pages.schema import PagesFile
from cases.policy.reading import load_profile, load_waivers
from cases.policy.waivers import parse_range
from cases.user_files import read_json, read_text, validated
from conformance.authoring.loading import read_operators
from conformance.backends.registry import parse_backend
from conformance.lookup import catalogue_of
from conformance.run.dump_settings import read_dump, read_model_dump
from conformance.run.placement import Placement
from conformance.run.survey import Cards
from reports.analysis.findings import load_finding
from reports.language import LANGUAGES
from reports.schema.hiding import HIDDEN
from reports.schema.records import Command, Finding

_MAX_WORKERS = 256
_MAX_SECONDS = 7 * 24 * 3600
SIMULATOR_SECONDS = 3600


class Settings(NamedTuple):
    given: dict[str, Any]
    placement: Placement
    out: Path | None
    resume: bool
    language: str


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
        number = "whole number" if kind is int else "number"
        raise UsageError(f"--{flag} takes a {number} from {low} to {high}, not {value!r}")

    return check


def _backend(text: str) -> str:
    if HIDDEN in text:
        raise UsageError(
            f"{HIDDEN} stands for a value that a report hides; write the backend's own value there"
        )
    parse_backend(text)
    return text.strip()


def _soc(text: str) -> str:
    product_line(text)
    return text.strip()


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


def _case_files(paths: list[Path], operators: Registry) -> list[CaseFile]:
    from cases.case_files import load_cases  # late, since most runs have no use for its tables

    files = [load_cases(path, operators) for path in paths]
    for number, file in enumerate(files):  # each rank of a model has a dump.json of its own
        if file.model and file.name in (each.name for each in files[:number]):
            file.name += f"-{number + 1}"
    return files


def read_docs(value: Any) -> dict[str, str]:
    """The options that --docs sets: a bundled release's name, or a pages file's release and content."""
    if str(value) in DOCS:
        return {"docs": str(value)}
    path = Path(str(value))
    if not path.is_file():
        advice = "; make one with `aclnn-conform pages DIR --out FILE`" if path.is_dir() else ""
        raise UsageError(f"--docs takes {', '.join(DOCS)} or a pages file, not {str(value)!r}{advice}")
    content = read_json(path)
    if not isinstance(content, dict) or "pages_format" not in content:
        raise UsageError(f"{path} was not written by `aclnn-conform pages`")
    file = validated(PagesFile, content, path)
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return {"docs": file.release or "file", "pages": read_text(path), "pages_digest": digest}


def read_language(value: Any) -> str:
    """zh-CN and zh_CN mean zh."""
    return one_of("lang", LANGUAGES)(str(value or "en").lower().replace("_", "-").removesuffix("-cn"))


def read_selection(value: Any, catalogue: Catalogue) -> list[str]:
    return sorted({each for name in listed(value) for each in catalogue.selectors(name)})


READERS: dict[str, Callable[[Any], Any]] = {
    "backend": _backend,
    "against": _backend,
    "soc": _soc,
    "level": one_of("level", LEVELS),
    "dtype": lambda value: sorted({parse_dtype(name) for name in listed(value)}),
    "strict": bool,
    "exhaustive": bool,
    "seed": number("seed", int, 0, 2**63 - 1),
    "timeout": number("timeout", float, 0.01, _MAX_SECONDS),
    "time": number("time", float, 0.01, _MAX_SECONDS),
    "margin": number("margin", float, 0, 10**9),
    "range": lambda text: parse_range(text, "--range"),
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
    language, workers = read_language(written.pop("lang", None)), written.pop("workers", 0)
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
    given: dict[str, Any] = {"command": command} | (
        read_docs(written.pop("docs")) if "docs" in written else {}
    )
    if "operators" in written:
        given["operators"] = read_operators(Path(written.pop("operators")))
    if "range" in written and "exhaustive" in written:
        raise UsageError("--exhaustive tries every input, so it takes no --range")
    if "against" in written and "exhaustive" in written:
        raise UsageError("--exhaustive takes no --against; sweep each backend, and use compare")
    if (
        "timeout" not in written
        and parse_backend(written.get("backend", "numpy")).is_simulated
        and not resume
    ):
        given["timeout"] = SIMULATOR_SECONDS
    catalogue = catalogue_of(given.get("operators"))
    # Signatures and output shapes are all that case files and dumps need, so any product line will do.
    operators = Registry(catalogue, pages_for(given.get("docs", NEWEST), given.get("pages", "")), Target())
    readers = READERS | {
        "op": lambda value: read_selection(value, catalogue),
        "profile": lambda value: load_profile(str(value), catalogue),
        "waivers": lambda value: [
            waiver for path in _paths(value) for waiver in load_waivers(path, catalogue)
        ],
        "cases": lambda value: _case_files(_paths(value), operators),
    }
    if "dump" in written:
        given |= read_model_dump(written, operators)
    elif command == "judge":
        given["dump"] = read_dump(written, listed(written.pop("op")) if "op" in written else [], operators)
    if command == "fuzz":
        given |= {
            "seed": secrets.randbelow(2**32),
            "findings": _corpus(Path(written.pop("corpus"))) if "corpus" in written else [],
        }
    if command == "replay":
        given["findings"] = [load_finding(path) for path in _paths(written.pop("finding"))]
        given |= {"profile": given["findings"][0].profile, "strict": given["findings"][0].strict}
    given |= {name: readers[name](value) for name, value in written.items()}
    return Settings(given, placement, Path(out) if out else None, bool(resume), language)
