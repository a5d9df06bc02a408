"""Groups failures into faults, within one run or across several."""

from __future__ import annotations

import functools
import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cases.abi.dtypes import DTYPES
from reports.schema.records import Failure, Result, RunInfo, joined_span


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
        errors = [failure.ulp for failure in self.failures if failure.ulp is not None]
        return max(errors) if len(errors) == len(self.failures) else None

    @property
    def span(self) -> tuple[float, float] | None:
        return joined_span(self.failures)

    @property
    def dtypes(self) -> list[str]:
        seen = {failure.dtype for failure in self.failures}
        return [name for name in DTYPES if name in seen]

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
    """Failures are one fault if operator, kind and cause agree and their inputs' magnitudes overlap."""
    alike: dict[tuple[str, str, str], list[Located]] = defaultdict(list)
    for each in failures:
        alike[each.info.operator_of(each.failure.api), each.failure.kind, each.failure.cause].append(each)
    for operator in {key[0] for key in alike}:
        # A kernel that misreads a view writes beside it, even on a call whose values come out right.
        misread, stray = (
            {(id(each.result), each.failure.waiver is None) for each in alike[(operator, *name)]}
            for name in (("layout", "view"), ("memory", "stray-write"))
        )
        if stray <= misread:
            del alike[operator, "memory", "stray-write"]
    faults = (Fault(*key, cluster) for key, members in alike.items() for cluster in _clusters(members))
    return sorted(faults, key=lambda fault: fault.id)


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
