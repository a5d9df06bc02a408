"""Groups failures into faults, within one run or across several."""

from __future__ import annotations

import functools
import hashlib
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cases.abi.dtypes import DTYPES, EVERY_DTYPE
from cases.rules import deviations
from oracles.formats import FORMATS
from reports.schema.records import Failure, Result, RunInfo, joined_span

_WRONG_ZEROS = {
    deviations.SUBNORMAL_LOST.id,
    deviations.FLUSHED.id,
    deviations.FLUSHED_BEFORE_950.id,
    deviations.ZERO_SIGN.id,
    deviations.OTHER_ZERO.id,
}
_NEAR_ZERO = 2.0**-13  # above the subnormals of every dtype

_LIKELY_CAUSE = "It agrees with"
_RANKS = {"crash": 0, "hang": 0, "memory": 1, "regression": 3, "status": 4}
_WRONG_VALUES = 2


class Located(NamedTuple):
    info: RunInfo
    """Of its run."""
    result: Result
    failure: Failure


@dataclass(frozen=True, eq=False)
class Fault:
    operator: str
    kind: str
    cause: str
    members: Sequence[Located]
    """One with another cause is a side effect that the fault explains, such as a wrong zero."""

    @functools.cached_property
    def failures(self) -> list[Failure]:
        return [member.failure for member in self.members]

    @functools.cached_property
    def id(self) -> str:
        digest = hashlib.sha256(repr((self.cause, self.bands)).encode()).hexdigest()[:6]
        return re.sub(r"[^a-z0-9_]+", "-", f"{self.operator}-{self.kind}-{self.cause[:30]}-{digest}".lower())

    @property
    def bands(self) -> list[str]:
        return sorted({band for failure in self.failures for band in failure.bands})

    @property
    def ulp(self) -> float | None:
        own = [failure for failure in self.failures if failure.cause == self.cause]
        errors = [failure.ulp for failure in own if failure.ulp is not None]
        return max(errors, default=None) if len(errors) == len(own) else None

    @property
    def relative(self) -> float | None:
        return (
            max((each.relative or 0 for each in self.failures if each.cause == self.cause), default=0) or None
        )

    @functools.cached_property
    def harm(self) -> tuple[int, int, int, str]:
        """The worst sorts first. Within a rank, the decade of the error decides, and then the reach."""
        rank = _WRONG_VALUES if self.cause == "unwritten" else _RANKS.get(self.kind, _WRONG_VALUES)
        # A NaN, a wrong integer and an unwritten element have no relative error, and no right digit.
        size = min(self.relative or 1, 1)
        decades = math.inf if self.cause in _WRONG_ZEROS else -math.log10(size)
        return rank, round(min(decades, 99)), -sum(each.count for each in self.failures), self.id

    @property
    def span(self) -> tuple[float, float] | None:
        return joined_span(self.failures)

    @property
    def dtypes(self) -> list[str]:
        seen = {failure.dtype for failure in self.failures}
        return [name for name in EVERY_DTYPE if name in seen]

    @functools.cached_property
    def checks(self) -> list[str]:
        return sorted({member.result.id for member in self.members})

    @property
    def is_waived(self) -> bool:
        return all(failure.waiver is not None for failure in self.failures)

    def part(self, members: Iterable[Located]) -> Fault | None:
        kept = list(members)
        return Fault(self.operator, self.kind, self.cause, kept) if kept else None

    def within(self, *infos: RunInfo) -> Fault | None:
        wanted = set(map(id, infos))
        return self.part(each for each in self.members if id(each.info) in wanted)

    @property
    def standing(self) -> Fault | None:
        """What no waiver covers."""
        return self.part(each for each in self.members if each.failure.waiver is None)


def located(info: RunInfo, results: Iterable[Result]) -> list[Located]:
    return [Located(info, result, failure) for result in results for failure in result.failures]


def faults_of(failures: Iterable[Located]) -> list[Fault]:
    """Failures are one fault if operator, kind and cause agree and their inputs' magnitudes overlap.

    The worst fault comes first.
    """
    alike: dict[tuple[str, str, str], list[Located]] = defaultdict(list)
    for each in failures:
        alike[each.info.operator_of(each.failure.api), each.failure.kind, each.failure.cause].append(each)
    for operator in {key[0] for key in alike}:
        _join_lost_precision(alike, operator)
        # A kernel that misreads a view writes beside it, even on a call whose values come out right.
        misread, stray = (
            {(id(each.result), each.failure.waiver is None) for each in alike[(operator, *name)]}
            for name in (("layout", "view"), ("memory", "stray-write"))
        )
        if stray <= misread:
            del alike[operator, "memory", "stray-write"]
    faults = [Fault(*key, cluster) for key, members in alike.items() for cluster in _clusters(members)]
    return sorted(_with_wrong_zeros(faults), key=lambda fault: fault.harm)


def _join_lost_precision(alike: dict[tuple[str, str, str], list[Located]], operator: str) -> None:
    """A narrow accumulator is right in short sums, and a few of its results are what a flush would give."""
    wrong, flushed, sized = (
        alike[(operator, *name)]
        for name in (
            ("value", "wrong-float-result"),
            ("value", deviations.SUBNORMAL_LOST.id),
            ("layout", "size"),
        )
    )

    def place(each: Located, where: object) -> tuple[int, str, bool]:
        return id(where), each.failure.dtype, each.failure.waiver is None

    explained = {place(each, each.info) for each in wrong if _LIKELY_CAUSE in each.failure.message}
    if all(place(each, each.info) in explained for each in sized):
        wrong += sized
        sized.clear()
    counts: Counter[tuple[int, str, bool]] = Counter()
    for each in wrong:
        counts[place(each, each.result)] += each.failure.count
    if all(counts[place(each, each.result)] > each.failure.count for each in flushed):
        wrong += flushed
        flushed.clear()


def _wipes_out(failure: Failure) -> bool:
    """Whether it leaves no right digit for inputs that are all but zero, as exp(x) - 1 does."""
    names = [DTYPES[name].component for name in (failure.dtype, failure.out_dtype) if name in EVERY_DTYPE]
    formats = [FORMATS[name] for name in names if name in FORMATS]
    if (failure.kind, failure.cause) != ("value", "inaccurate") or not formats:
        return False
    precision = min(each.precision for each in formats)
    tiny = max(2.0 ** (-2 * precision), *(4 * each.smallest_normal for each in formats))
    return any(part.low < tiny and (part.ulp or 0) >= 2 ** (precision - 2) for part in failure.extent)


def _is_wrong_zero(failure: Failure) -> bool:
    return failure.cause in _WRONG_ZEROS and failure.span is not None and failure.span[1] < _NEAR_ZERO


def _with_wrong_zeros(faults: list[Fault]) -> list[Fault]:
    """A fault that wipes out tiny results also explains the lost subnormals and signs of the same run."""
    owners: dict[tuple[str, int, bool], Fault] = {}
    for fault in faults:
        for info, _, failure in fault.members:
            if _wipes_out(failure):
                # A waived fault takes no standing failure, which needs an example of its own.
                for is_waived in (True, failure.waiver is not None):
                    owners.setdefault((fault.operator, id(info), is_waived), fault)
    members: dict[Fault, list[Located]] = {fault: [] for fault in faults}
    for fault in faults:
        for each in fault.members:
            key = fault.operator, id(each.info), each.failure.waiver is not None
            members[owners.get(key, fault) if _is_wrong_zero(each.failure) else fault].append(each)
    return [part for fault, kept in members.items() if (part := fault.part(kept))]


def _clusters(members: list[Located]) -> list[list[Located]]:
    """There are few bands, so those are joined first, and the failures are then dealt out in one pass."""
    joined: dict[str, frozenset[str]] = {}
    for bands in {frozenset(each.failure.bands or [""]) for each in members}:
        whole = bands.union(*(joined.get(band, ()) for band in bands))
        joined |= dict.fromkeys(whole, whole)
    clusters: dict[frozenset[str], list[Located]] = defaultdict(list)
    for each in members:
        clusters[joined[(each.failure.bands or [""])[0]]].append(each)
    return list(clusters.values())
