"""The one rule by which a later run may speak for an earlier one. Each obstacle is empty if it may."""

from __future__ import annotations

import datetime
import math
from collections.abc import Sequence

from cases.abi.products import release_number
from cases.inputs.levels import LEVELS
from reports.analysis.run import Run
from reports.analysis.unsent import hides_calls
from reports.schema.extent import StoredSpan
from reports.schema.records import Result

_SELECTION = ("command", "level", "op", "dtype", "cases", "exhaustive", "range", "findings", "time")


def started(run: Run) -> float:
    return datetime.datetime.fromisoformat(run.info.started).timestamp()


def backend_of(run: Run) -> tuple[str, str, bool]:
    """Without its options, since a patched library is rerun with another home=."""
    environment, (spec, has_options, _) = run.info.environment, run.info.options.backend.partition("=")
    name = spec.rpartition(":")[0] if has_options else spec
    return environment.backend, name.strip(": "), bool(environment.simulator)


def pages_of(run: Run) -> tuple[str, str, str]:
    environment = run.info.environment
    return environment.docs, environment.docs_digest, environment.line


def obstacle_in_judging(run: Run, later: Run, api: str) -> str:
    """Whether it came later, tested the same library, and judged this entry point as strictly."""
    was, now = run.info, later.info
    if started(later) <= started(run):
        return "it did not start later"
    if backend_of(later) != backend_of(run):
        return "it tested another backend"
    if pages_of(later) != pages_of(run):
        return "it was held to other pages"
    if now.environment.overflow_mode != was.environment.overflow_mode:
        return "it ran in another overflow mode"
    if release_number(now.environment.tester) < release_number(was.environment.tester):
        return "an older version of the tester made it"
    if is_own(run, api) and _operators_digest(later) != _operators_digest(run):
        return "its --operators file differs"
    return "its limits are looser" if _is_looser(run, later, api) else ""


def obstacle_in_calls(run: Run, later: Run) -> str:
    """Whether a check of the same id sends at least as much."""
    if later.info.seed != run.info.seed:
        return "it has another seed"
    return obstacle_in_depth(run, later)


def obstacle_in_depth(run: Run, other: Run) -> str:
    was, now = run.info.options, other.info.options
    if LEVELS.index(now.level) < LEVELS.index(was.level):
        return "its level is lower"
    return "" if _holds(now.range, was.range) else "its range is narrower"


def obstacle_in_check(run: Run, result: Result, later: Run, again: Sequence[Result]) -> str:
    """Whether the results `again` really made the calls of `result`."""
    was, now = run.info.options, later.info.options
    if not again or any(each.verdict == "skipped" for each in again):
        return "it did not make that check"
    if result.kind == "case" and now.cases != was.cases:
        return "its case files differ"
    # Without --against, a replay compares with what the finding recorded.
    if now.against and was.against and (now.against != was.against or now.margin > was.margin):
        return "it has another --against or a wider --margin"
    for each in again:
        if now.level == was.level and each.id == result.id:
            skips_more = any(count > result.skipped.get(why, 0) for why, count in each.skipped.items())
        else:
            skips_more = not each.skipped.keys() <= result.skipped.keys()
        if skips_more or hides_calls(each) or (result.judged and each.promised and not each.judged):
            return "it left out calls of that check"
    return ""


def completes(later: Run, run: Run) -> bool:
    """Whether it made all that an incomplete run had planned. A plan follows from the options."""
    was, now = run.info.options, later.info.options
    return (
        later.verdict != "incomplete"
        and later.info.planned >= run.info.planned
        and all(getattr(now, name) == getattr(was, name) for name in _SELECTION)
        and not obstacle_in_calls(run, later)
        and not any(obstacle_in_judging(run, later, api) for api in run.info.entry_points)
    )


def is_own(run: Run, api: str) -> bool:
    entry = run.info.entry_points.get(api)
    return entry is not None and entry.family == "own"


def _operators_digest(run: Run) -> str:
    file = run.info.options.operators
    return file.digest if file else ""


def _holds(outer: StoredSpan | None, inner: StoredSpan | None) -> bool:
    return outer is None or (inner is not None and outer[0] <= inner[0] and inner[1] <= outer[1])


def _is_looser(run: Run, later: Run, api: str) -> bool:
    was, now = run.info.options, later.info.options
    if (was.strict and not now.strict) or (now.profile.vendor and not was.profile.vendor):
        return True
    before, after = run.info.entry_points.get(api), later.info.entry_points.get(api)
    if before is None or after is None:
        return now.profile != was.profile
    return (after.looser and not before.looser) or any(
        after.limits.get(dtype, math.inf) > limit for dtype, limit in before.limits.items()
    )
