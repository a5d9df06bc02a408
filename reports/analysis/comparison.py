"""What changed between two runs."""

from __future__ import annotations

from dataclasses import dataclass

import pandas as pd

from cases.errors import UsageError
from cases.rules.deviations import ONE_SIDED
from reports.analysis.run import Run
from reports.analysis.tables import KEY_COLUMNS
from reports.analysis.verdict import fails
from reports.schema.accuracy import ALL
from reports.schema.records import Result

DEFAULT_MARGIN = 0.25
_MEAN_SHARE = 0.2  # of the margin
_FEWEST_SAMPLES = 1000  # for comparing bands whose inputs differ
Change = tuple[Result | None, Result | None]


@dataclass(frozen=True)
class Comparison:
    old: Run
    new: Run
    caveats: list[str]
    new_failures: list[Change]
    fixed: list[Change]
    lost_ground: list[Change]
    """Passed before, and now deviate or go unjudged."""
    statuses: list[Change]
    vanished: list[Change]
    vanishing_counts: bool
    """False where only the pages differ, which may rightly drop a check."""
    worse: pd.DataFrame
    better: pd.DataFrame

    @property
    def regressed(self) -> bool:
        return bool(
            self.new_failures
            or self.lost_ground
            or len(self.worse)
            or (self.vanished and self.vanishing_counts)
        )

    @property
    def exit_code(self) -> int:
        return 1 if self.regressed else 3 if "incomplete" in (self.old.verdict, self.new.verdict) else 0


def _stable(run: Run) -> dict[str, Result]:
    """Hypothesis does not draw the same calls twice, so fuzz rounds are left out."""
    return {result.id: result for result in run.records if result.kind != "fuzz"}


def _has_failed(result: Result | None) -> bool:
    return result is not None and (fails(result) or result.verdict == "waived")


def _faults(result: Result | None) -> set[tuple[str, str]]:
    return {(failure.kind, failure.cause) for failure in result.failures} if result else set()


def _settings(run: Run) -> dict[str, object]:
    options, environment = run.info.options, run.info.environment
    return {
        "level": options.level,
        "selection": " ".join(options.op + options.dtype + [file.name for file in options.cases])
        or "everything",
        "exhaustive": options.exhaustive,
        "seed": options.seed,
        "profile": options.profile,
        "strict": options.strict,
        "pages": f"{environment.docs} {environment.docs_digest[:12]}".strip(),
        "overflow mode": environment.overflow_mode,
        "tester version": environment.tester,
    }


def compare(old: Run, new: Run, margin: float = DEFAULT_MARGIN) -> Comparison:
    before, after = _stable(old), _stable(new)
    lines = old.info.environment.line, new.info.environment.line
    if lines[0] != lines[1]:
        raise UsageError(
            f"the runs are not comparable: one is for {lines[0]} and the other for {lines[1]}; "
            "`report` shows them side by side"
        )
    if old.info.command != new.info.command:
        raise UsageError(
            f"the runs are not comparable: one is from {old.info.command} and the "
            f"other from {new.info.command}"
        )
    if not set(before) & set(after):
        raise UsageError(
            "the runs are not comparable: they have no check in common, and fuzz rounds never count"
        )
    first, second = _settings(old), _settings(new)
    differing = [name for name in first if first[name] != second[name]]
    shown = [
        (name, *(getattr(side[name], "name", side[name]) for side in (first, second))) for name in differing
    ]
    caveats = [
        f"not fully comparable: the {name} differs ({was} before, {now} now)" for name, was, now in shown
    ]
    caveats += [
        f"not fully comparable: the {name} run is incomplete"
        for name, run in (("old", old), ("new", new))
        if run.verdict == "incomplete"
    ]
    changes = [(before.get(id), after.get(id)) for id in sorted(before | after)]
    both = [(was, now) for was, now in changes if was and now]
    ran = [(was, now) for was, now in both if "skipped" not in (was.verdict, now.verdict)]
    same_inputs = not {"level", "seed", "exhaustive", "tester version"} & set(differing)
    # A new failure may be one more kind of fault in a check that had failed already.
    newly_failing: list[Change] = [
        (was, now)
        for was, now in changes
        if now and fails(now) and (not _has_failed(was) or (same_inputs and _faults(now) - _faults(was)))
    ]
    worse, better = _accuracy_changes(old, new, margin, same_inputs)
    return Comparison(
        old,
        new,
        caveats,
        newly_failing,
        fixed=[(was, now) for was, now in ran if _has_failed(was) and not _has_failed(now)],
        lost_ground=[(was, now) for was, now in ran if _lost_ground(was, now, same_inputs)],
        statuses=[(was, now) for was, now in ran if was.status != now.status],
        vanished=[
            (was, now)
            for was, now in changes
            if was and was.verdict != "skipped" and (not now or now.verdict == "skipped")
        ],
        vanishing_counts=new.verdict != "incomplete"
        and ("pages" not in differing or bool({"level", "selection", "exhaustive"} & set(differing))),
        worse=worse,
        better=better,
    )


def _lost_ground(was: Result, now: Result, same_inputs: bool) -> bool:
    if _has_failed(was) or _has_failed(now):
        return False
    if was.kind in ("status", "case"):
        # The same status can get another verdict from other pages, and that is no change in the library.
        return (
            was.status != now.status and now.verdict != "pass" and (was.verdict == "pass" or was.status == 0)
        )
    # One-sided rounding is a matter of accuracy, for which the margin decides.
    return (same_inputs and bool(set(now.deviations) - {*was.deviations, ONE_SIDED.id})) or (
        was.elements > 0 and now.elements == 0
    )


def _accuracy_changes(
    old: Run, new: Run, margin: float, same_inputs: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Products are left to their bound: another order of multiplication moves their error either way."""
    table = old.accuracy.merge(new.accuracy, on=KEY_COLUMNS, suffixes=("_old", "_new"))
    elementwise = [api for api, entry in new.info.entry_points.items() if entry.elementwise]
    table = table[table["api"].isin(elementwise) & (table["band"] != ALL)]
    alike = (table["count_old"] == table["count_new"]) & same_inputs
    sampled_well = table[["count_old", "count_new"]].min(axis=1) >= _FEWEST_SAMPLES

    def grew(was: str, now: str) -> pd.Series[bool]:
        largest, mean = (table[f"{name}_{now}"] - table[f"{name}_{was}"] for name in ("max_ulp", "mean_ulp"))
        exactly = (
            (largest > margin)
            | (mean > margin * _MEAN_SHARE)
            | (table[f"flushed_{now}"] > table[f"flushed_{was}"])
        )
        # Other inputs find another worst case, so only a clear rise counts.
        roughly = largest > 2 * margin + table[f"max_ulp_{was}"]
        return (
            (alike & exactly)
            | (~alike & sampled_well & roughly)
            | ((table[f"special_mismatches_{now}"] > 0) & (table[f"special_mismatches_{was}"] == 0))
        )

    worse = grew("old", "new")
    return table[worse], table[grew("new", "old") & ~worse]
