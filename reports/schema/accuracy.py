"""Accuracy figures of one band of inputs, in a form that adds up across checks and workers."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable
from typing import Annotated

from pydantic import BaseModel, Field, field_validator

from oracles.formats import FORMATS

_BAND_POWERS = (-126, -64, -24, -16, -10, -6, -3, 0, 3, 7)
BAND_EDGES = (*(2.0**power for power in _BAND_POWERS), math.inf)
_EDGE_NAMES = ("0", *("1" if power == 0 else f"2^{power}" for power in _BAND_POWERS), "inf")
# Each band holds its lower edge and not its upper one. Inf and NaN inputs have the last to themselves.
BANDS = (*(f"{low}..{high}" for low, high in itertools.pairwise(_EDGE_NAMES)), "nonfinite")
ALL = "all"
HISTOGRAM_EDGES = (0.5, 1, 2, 4, 8, 64, 4096)
HISTOGRAM_COLUMNS = (*(f"ulp_le_{edge}" for edge in HISTOGRAM_EDGES), f"ulp_gt_{HISTOGRAM_EDGES[-1]}")
_BINS = len(HISTOGRAM_COLUMNS)
LARGEST_ERROR = 1e290  # errors are capped, so that sums of them stay finite
Count = Annotated[int, Field(ge=0, lt=2**63)]
Error = Annotated[float, Field(ge=0)]
"""In ULP. It may be Inf, and is never NaN."""


def length_band(length: int) -> str:
    """For products: lengths up to 4, 16, 64 and so on."""
    return f"n<={4 ** max(-(-(length - 1).bit_length() // 2), 1)}"


def span_of_bands(bands: Iterable[str]) -> tuple[float, float] | None:
    edges, names = (0, *BAND_EDGES), list(bands)
    if not names or not set(names) <= set(BANDS[:-1]):
        return None
    return edges[min(map(BANDS.index, names))], edges[max(map(BANDS.index, names)) + 1]


def bands_meeting(low: float, high: float) -> list[str]:
    edges = itertools.pairwise((0, *BAND_EDGES))
    return [name for name, (first, end) in zip(BANDS, edges, strict=False) if first <= high and low < end]


def band_order(band: str) -> float:
    if band in BANDS:
        return BANDS.index(band)
    return float(band[3:]) if band.startswith("n<=") else -1


class Sample(BaseModel):
    """One result, as text: JSON has no NaN, and a bit pattern is exact."""

    input: str
    input_hex: str
    got: str
    got_hex: str
    expected: str


class Band(BaseModel):
    band: str
    count: Count = 0
    scored: Count = 0
    """Results with a ULP error. The rest are Inf, NaN, flushed or out of the compute range."""
    max_ulp: Error = 0
    sum_ulp: float = 0
    sum_signed: float = 0
    rounded: int = Field(default=0, gt=-(2**63), lt=2**63)
    near_ties: Count = 0
    """Results too close to 0.5 ULP for the fast reference. `rounded` leaves them out."""
    failed: Count = 0
    special: Count = 0
    flushed: Count = 0
    limit: Error | None = None
    worst: Sample | None = None
    special_example: Sample | None = None
    sampled: Count = 0
    """The results behind the histogram and the vendor's figures. Only an exhaustive sweep samples them."""
    histogram: list[Count] = Field(default=[0] * _BINS, min_length=_BINS, max_length=_BINS)
    vendor_format: str | None = None
    vendor_missed: Count = 0
    vendor_over_cap: Count = 0
    vendor_sum: float = 0
    vendor_max: float = 0

    @field_validator("band")
    @classmethod
    def _known_band(cls, band: str) -> str:
        if band not in (*BANDS, ALL, "copy", "complex") and not re.fullmatch(r"n<=[0-9]{1,20}", band):
            raise ValueError(f"{band[:40]!r} is no band")
        return band

    @field_validator("vendor_format")
    @classmethod
    def _known_format(cls, name: str | None) -> str | None:
        if name is not None and name not in FORMATS:
            raise ValueError(f"it is none of {', '.join(FORMATS)}")
        return name


SAMPLED_FIELDS = {"sampled", "histogram", *(name for name in Band.model_fields if name.startswith("vendor_"))}
_SUMS = (
    "count",
    "scored",
    "sum_ulp",
    "sum_signed",
    "rounded",
    "near_ties",
    "failed",
    "special",
    "flushed",
    "sampled",
    "vendor_missed",
    "vendor_over_cap",
    "vendor_sum",
)


def combined(name: str, parts: Iterable[Band]) -> Band:
    parts = list(parts)
    worst = max(parts, key=lambda part: (part.max_ulp, part.worst is not None))
    return worst.model_copy(
        update={
            "band": name,
            **{field: sum(getattr(part, field) for part in parts) for field in _SUMS},
            "histogram": [sum(counts) for counts in zip(*(part.histogram for part in parts), strict=True)],
            "special_example": next((part.special_example for part in parts if part.special_example), None),
            "vendor_max": max(part.vendor_max for part in parts),
        }
    )
