"""The magnitudes of the inputs at which a fault was seen. Two holes stay two, so each can have a waiver."""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from cases.user_files import StoredNumber
from reports.schema.accuracy import Error

GAP = 2
"""Magnitudes within this factor of each other belong to one part."""
MOST_PARTS = 8
_NEXT_TO_ZERO = 1e-7  # above float16's smallest value


def _magnitude(number: float) -> float:
    if not (0 <= number <= sys.float_info.max or number == math.inf):
        raise ValueError("it is no magnitude")
    return number


Magnitude = Annotated[StoredNumber, AfterValidator(_magnitude)]
StoredSpan = tuple[Magnitude, Magnitude]


class Part(NamedTuple):
    low: Magnitude
    high: Magnitude
    ulp: Error | None = None
    """The largest error in it."""


def _gap(below: Part, above: Part) -> float:
    if above.low <= (below.high or _NEXT_TO_ZERO):
        return 1
    return above.low / below.high if below.high else math.inf


def as_one(parts: Sequence[Part]) -> Part:
    errors = [part.ulp for part in parts if part.ulp is not None]
    ulp = max(errors) if len(errors) == len(parts) else None
    return Part(min(part.low for part in parts), max(part.high for part in parts), ulp)


def merged(parts: Iterable[Part], gap: float = GAP) -> list[Part]:
    """In rising order. Of too many parts, those with the narrowest gaps between them are joined."""
    apart: list[Part] = []
    for part in sorted(parts, key=lambda part: part.low):
        if apart and _gap(apart[-1], part) <= gap:
            part = as_one([apart.pop(), part])
        apart.append(part)
    widest = sorted(range(1, len(apart)), key=lambda k: -_gap(apart[k - 1], apart[k]))[: MOST_PARTS - 1]
    cuts = [0, *sorted(widest), len(apart)] if apart else []
    return [as_one(apart[start:stop]) for start, stop in itertools.pairwise(cuts)]


def shared_spans(spans: Sequence[Mapping[str, tuple[float, float]]]) -> dict[str, tuple[float, float]]:
    """For each operand that has a span in all of them, the span that holds those."""
    names = [name for name in spans[0] if all(name in each for each in spans)]
    return {
        name: (min(each[name][0] for each in spans), max(each[name][1] for each in spans)) for name in names
    }
