"""Waivers: failures that a user knows of and accepts, each with a reason."""

from __future__ import annotations

import datetime
import json
import math
from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    StringConstraints,
    field_validator,
)

from cases.abi.dtypes import parse_dtype
from cases.abi.products import LINES, chip_name, product_line
from cases.errors import UsageError
from cases.inputs.numbers import Span

PLACEHOLDER = "say why this is acceptable"
FailureKind = Literal["status", "value", "layout", "memory", "determinism", "crash", "hang", "regression"]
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
    max_ulp: Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)] | None = None
    range: str | None = None
    """The magnitudes of the first input, as LO:HI."""
    expires: Annotated[datetime.date, PlainSerializer(str)] | None = None
    """The last day on which it holds."""

    @field_validator("range")
    @classmethod
    def _two_magnitudes(cls, text: str | None) -> str | None:
        if text is not None:
            parse_range(text, "range")
        return text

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
        """A SoC name matches that chip alone, a product line all of its chips. 8.5 matches 8.5.0."""

        def same_soc(name: str) -> bool:
            is_pattern = "*" in name or (name.lower().startswith("ascend") and name not in LINES.values())
            if not is_pattern and not chip_name(name):
                return product_line(name) == line
            return any(fnmatchcase(soc.lower(), each.lower()) for each in (name, f"Ascend{name}"))

        releases = (fnmatchcase(f"{cann}.".lower(), f"{name}.*".lower()) for name in self.cann)
        return (not self.soc or any(map(same_soc, self.soc))) and (
            not self.cann or (cann is not None and any(releases))
        )

    def concerns(self, api: str, dtype: str) -> bool:
        return any(fnmatchcase(api, name) for name in self.api) and (not self.dtype or dtype in self.dtype)

    def covers(
        self, api: str, dtype: str, kind: str, ulp: float | None, span: Span | None = None, cause: str = ""
    ) -> bool:
        """A ceiling covers only failures that have a ULP error, and a range only those that have a span."""
        within = self.max_ulp is None or (ulp is not None and ulp <= self.max_ulp)
        if self.range:
            low, high = parse_range(self.range, "range")
            within = within and span is not None and low <= span[0] and span[1] <= high
        named = (not self.kind or kind in self.kind) and (not self.cause or cause in self.cause)
        return self.concerns(api, dtype) and named and within

    def as_toml(self) -> str:
        fields: dict[str, Any] = self.model_dump(exclude_defaults=True)
        fields["reason"] = fields.pop("reason")
        lines = ["[[waiver]]"]
        for key, value in fields.items():
            value = value[0] if isinstance(value, list) and len(value) == 1 else value
            lines.append(f"{key} = {json.dumps(value, ensure_ascii=False)}")
        return "\n".join(lines)


def in_force(waivers: list[Waiver], soc: str, line: str, cann: str | None) -> dict[int, Waiver]:
    """By their index."""
    return {
        k: each for k, each in enumerate(waivers) if each.applies_to(soc, line, cann) and not each.has_expired
    }
