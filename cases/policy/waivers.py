"""Waivers: failures that a user knows of and accepts, each with a reason."""

from __future__ import annotations

import datetime
import functools
import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    StringConstraints,
    field_validator,
)

from cases.abi.dtypes import Array, parse_dtype
from cases.abi.products import LINES, chip_name, product_line
from cases.errors import UsageError
from cases.inputs.numbers import Span
from cases.user_files import read_toml

KNOWN_FAULTS_FILE = Path(__file__).with_name("known-faults.toml")
PLACEHOLDER = "say why this is acceptable"
FailureKind = Literal["status", "value", "layout", "memory", "determinism", "crash", "hang", "regression"]
_UNBOUNDED = (-math.inf, math.inf)
_OneOrMany = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Names = Annotated[list[str], _OneOrMany]


def parse_range(text: str, what: str) -> Span:
    try:
        low, high = map(float, text.split(":"))
    except ValueError:
        low = high = math.nan
    if not 0 <= low <= high or math.isinf(low):
        raise UsageError(
            f"{what} takes two magnitudes LO:HI with 0 <= LO <= HI, such as 1e-8:1e-4, not {text!r}"
        )
    return low, high


class Seen(NamedTuple):
    """A failure or a regression, as far as a waiver asks about it."""

    api: str
    dtype: str
    kind: str
    cause: str = ""
    ulp: float | None = None
    span: Span | None = None
    other_spans: Mapping[str, Span] = {}
    check: str = ""
    """Its name, without entry point and dtypes."""


def _ends(text: str | None) -> Span:
    return parse_range(text, "range") if text else _UNBOUNDED


def _inside(span: Span | None, low: Any, high: Any) -> Any:
    """For one range or for arrays of them. Without a span, it is inside only where there is no range."""
    first, last = span or _UNBOUNDED
    return (low <= first) & (last <= high)


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(each)}" for key, each in value.items()) + " }"
    return json.dumps(value[0] if isinstance(value, list) and len(value) == 1 else value, ensure_ascii=False)


def _day_text(day: datetime.date) -> str:
    return day.isoformat()


class Waiver(BaseModel):
    """An empty list matches anything."""

    model_config = ConfigDict(extra="forbid")
    reason: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    api: Annotated[Names, Field(min_length=1)]
    dtype: Names = []
    kind: Annotated[list[FailureKind], _OneOrMany] = []
    cause: Names = []
    soc: Names = []
    cann: Names = []
    checks: Names = []
    max_ulp: Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)] | None = None
    range: str | None = None
    """The magnitudes of the first input, as LO:HI."""
    other_ranges: dict[str, str] = {}
    """Those of other operands, by their C names."""
    expires: Annotated[datetime.date, PlainSerializer(_day_text)] | None = None
    """The last day on which it holds."""
    approver: Annotated[str, StringConstraints(strip_whitespace=True)] = ""
    ticket: Annotated[str, StringConstraints(strip_whitespace=True)] = ""

    @field_validator("approver", "ticket", mode="before")
    @classmethod
    def _a_number_will_do(cls, value: Any) -> Any:
        return str(value) if type(value) is int else value

    @field_validator("range")
    @classmethod
    def _two_magnitudes(cls, text: str | None) -> str | None:
        if text is not None:
            parse_range(text, "range")
        return text

    @field_validator("other_ranges")
    @classmethod
    def _two_magnitudes_each(cls, texts: dict[str, str]) -> dict[str, str]:
        for name, text in texts.items():
            parse_range(text, f"other_ranges.{name}")
        return texts

    @field_validator("expires", mode="before")
    @classmethod
    def _a_day(cls, value: Any) -> Any:
        if isinstance(value, int | float):
            raise ValueError("write a date such as 2027-06-30")
        return value.date() if isinstance(value, datetime.datetime) else value

    @property
    def has_expired(self) -> bool:
        return self.expires is not None and self.expires < datetime.date.today()

    @field_validator("dtype")
    @classmethod
    def _known_dtypes(cls, names: list[str]) -> list[str]:
        return [parse_dtype(name) for name in names]

    @field_validator("soc")
    @classmethod
    def _known_socs(cls, names: list[str]) -> list[str]:
        for name in names:
            if "*" not in name:
                product_line(name)
        return names

    @field_validator("cann", mode="before")
    @classmethod
    def _quoted_releases(cls, value: Any) -> Any:
        if any(isinstance(item, int | float) for item in (value if isinstance(value, list) else [value])):
            raise ValueError('put the release in quotes, as in "8.5"; as a number, 8.10 would be 8.1')
        return value

    def applies_to(self, soc: str, line: str, cann: str | None) -> bool:
        return not self.misses(soc, line, cann)

    def misses(self, soc: str, line: str, cann: str | None) -> list[str]:
        """A SoC name matches that chip alone, a product line all of its chips. 8.5 matches 8.5.0."""

        def same_soc(name: str) -> bool:
            is_pattern = "*" in name or (name.lower().startswith("ascend") and name not in LINES.values())
            if not is_pattern and not chip_name(name):
                return product_line(name) == line
            return any(fnmatchcase(soc.lower(), each.lower()) for each in (name, f"Ascend{name}"))

        releases = (fnmatchcase(f"{cann}.".lower(), f"{name}.*".lower()) for name in self.cann)
        fits = {"soc": any(map(same_soc, self.soc)), "cann": cann is not None and any(releases)}
        return [field for field in fits if getattr(self, field) and not fits[field]]

    def as_toml(self) -> str:
        fields: dict[str, Any] = self.model_dump(exclude_defaults=True)
        fields["reason"] = fields.pop("reason")
        return "\n".join(["[[waiver]]", *(f"{key} = {_toml(value)}" for key, value in fields.items())])


@functools.cache
def bundled_waivers() -> list[Waiver]:
    return [Waiver.model_validate(entry) for entry in read_toml(KNOWN_FAULTS_FILE)["waiver"]]


class InForce(dict[int, Waiver]):
    """Waivers by their index. A file can hold thousands, so a question is put to all of them at once."""

    def __init__(self, waivers: Iterable[tuple[int, Waiver]] = ()) -> None:
        super().__init__(waivers)
        self._indices = np.array(list(self), int)
        self._ceilings = np.array([each.max_ulp or math.inf for each in self.values()])
        self._ranges = np.array([_ends(each.range) for each in self.values()]).reshape(-1, 2).T
        self._places: dict[str, dict[str | None, list[int]]] = defaultdict(lambda: defaultdict(list))
        for key in ("api", "dtype", "kind", "cause", "checks"):
            for place, waiver in enumerate(self.values()):
                for name in getattr(waiver, key) or [None]:
                    self._places[key][name].append(place)
        self._patterns = {
            key: [name for name in self._places[key] if name and {*name} & {*"*?["}]
            for key in ("api", "checks")
        }
        self._naming = functools.cache(self._find)

    def _find(self, key: str, name: str) -> Array:
        places, found = self._places[key], np.zeros(len(self), np.bool_)
        patterns = self._patterns.get(key, [])
        literal = [] if name in patterns else [name]
        for each in (None, *literal, *(pattern for pattern in patterns if fnmatchcase(name, pattern))):
            found[places.get(each, [])] = True
        return found

    def concerning(self, api: str, dtype: str) -> list[int]:
        return [*self._indices[self._naming("api", api) & self._naming("dtype", dtype)].tolist()]

    def _fits(self, seen: Seen) -> dict[str, Array]:
        """By field. A ceiling covers only what has a ULP error, and a range only what has a span."""
        return {
            **{key: self._naming(key, getattr(seen, key)) for key in ("api", "dtype", "kind", "cause")},
            "checks": self._naming("checks", seen.check),
            "max_ulp": self._ceilings >= (math.inf if seen.ulp is None else seen.ulp),
            "range": _inside(seen.span, *self._ranges),
        }

    def _others_fit(self, index: int, seen: Seen) -> bool:
        others = self[index].other_ranges.items()
        return all(_inside(seen.other_spans.get(name), *_ends(text)) for name, text in others)

    def covering(self, seen: Seen) -> Iterator[int]:
        fit = functools.reduce(np.logical_and, self._fits(seen).values())
        return (index for index in self._indices[fit].tolist() if self._others_fit(index, seen))

    def nearest(self, failures: Iterable[Seen]) -> dict[int, tuple[Seen, list[str]]]:
        """For each waiver, the failure of its entry points that it misses by the fewest fields."""
        found: dict[int, tuple[Seen, list[str]]] = {}
        fewest = np.full(len(self), np.inf)
        with_others = [(place, index) for place, index in enumerate(self) if self[index].other_ranges]
        for seen in failures:
            fits = self._fits(seen) | {"other_ranges": np.ones(len(self), np.bool_)}
            for place, index in with_others:
                fits["other_ranges"][place] = not fits["api"][place] or self._others_fit(index, seen)
            misses = len(fits) - np.sum([*fits.values()], axis=0)
            for place in np.flatnonzero(fits["api"] & (misses < fewest)).tolist():
                fewest[place] = misses[place]
                found[int(self._indices[place])] = seen, [key for key in fits if not fits[key][place]]
        return found


def in_force(waivers: list[Waiver], soc: str, line: str, cann: str | None) -> InForce:
    return InForce(
        (k, each)
        for k, each in enumerate(waivers)
        if each.applies_to(soc, line, cann) and not each.has_expired
    )
