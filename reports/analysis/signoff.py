"""The verdict on a release as a whole, from one run for each SoC."""

from __future__ import annotations

import datetime
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from reports.analysis.comparison import Comparison, compare, obstacle
from reports.analysis.faults import Fault, faults_of, located
from reports.analysis.run import Run
from reports.schema.records import EXIT_CODES, RunVerdict
from reports.text import counted

State = Literal["new", "known", "not compared", "waived", "fixed"]
STANDING: tuple[State, ...] = ("new", "known", "not compared")
_WORST_FIRST: tuple[State, ...] = (*STANDING, "waived", "fixed")


def release_of(run: Run) -> str:
    environment = run.info.environment
    return f"CANN {environment.cann}" if environment.cann else environment.backend


def _by_soc(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """The latest comes last. Of two that began in the same second, that is the one named last."""
    groups: dict[str, list[Run]] = {}
    for run in sorted(runs, key=lambda run: datetime.datetime.fromisoformat(run.info.started).timestamp()):
        groups.setdefault(run.info.environment.soc, []).append(run)
    return dict(sorted(groups.items()))


@dataclass(frozen=True, eq=False)
class SocResult:
    soc: str
    runs: list[Run]
    earlier_releases: list[Run]
    margin: float

    @property
    def run(self) -> Run:
        return self.runs[-1]

    @property
    def old(self) -> Run | None:
        return self.earlier_releases[-1] if self.earlier_releases else None

    @functools.cached_property
    def comparison(self) -> Comparison | None:
        return (
            compare(self.old, self.run, self.margin)
            if self.old and not obstacle(self.old, self.run)
            else None
        )

    @property
    def regressed(self) -> bool:
        return bool(self.comparison and self.comparison.regressed_inside_the_limit)

    @property
    def lost_checks(self) -> bool:
        return bool(self.comparison and self.comparison.lost_checks)

    @property
    def not_repeated(self) -> list[Run]:
        """Replaced runs with a fault that the later run did not look for."""
        return [run for run in self.runs[:-1] if not all(_tested(self.run, fault) for fault in run.faults)]

    @property
    def verdict(self) -> RunVerdict:
        if self.regressed or self.run.verdict == "failed":
            return "failed"
        is_whole = not (self.lost_checks or self.not_repeated) and bool(self.comparison) == bool(self.old)
        return self.run.info.verdict if is_whole else "incomplete"

    def state(self, fault: Fault) -> State | None:
        now, before = fault.within(self.run.info), fault.within(self.old.info) if self.old else None
        if now and now.is_waived:
            return "waived"
        if now:
            return "known" if before else "new" if self.old and _tested(self.old, now) else "not compared"
        return "fixed" if before and _tested(self.run, before) else None

    def last_good(self, fault: Fault) -> Run | None:
        good = (run for run in reversed(self.earlier_releases) if not fault.within(run.info))
        return next((run for run in good if _tested(run, fault)), None)


def _tested(run: Run, fault: Fault) -> bool:
    """Whether the run made a check that shows the fault. A fuzz round does not repeat its calls."""
    ids = {each.result.id for each in fault.members if each.result.kind != "fuzz"}
    return any(result.id in ids and result.verdict != "skipped" for result in run.results_of(fault.operator))


@dataclass(frozen=True, eq=False)
class Entry:
    fault: Fault
    """With its failures in every run, old and new."""
    states: dict[SocResult, State]

    @property
    def state(self) -> State:
        return min(self.states.values(), key=_WORST_FIRST.index)

    @property
    def shown(self) -> Fault:
        """As the release has it, or as it was before it was fixed."""
        now = self.fault.within(*(each.run.info for each in self.states))
        return (now.standing or now) if now else self.fault


class Signoff:
    def __init__(self, runs: Sequence[Run], against: Sequence[Run], margin: float) -> None:
        new, old = _by_soc(runs), _by_soc(against)
        self.socs = [SocResult(soc, each, old.get(soc, []), margin) for soc, each in new.items()]
        self.not_run = [soc for soc in old if soc not in new]
        self.has_baseline = bool(against)
        self.releases = sorted({release_of(each.run) for each in self.socs})
        counting = [run for each in self.socs for run in (each.run, *each.earlier_releases)]
        entries = (
            Entry(fault, {each: state for each in self.socs if (state := each.state(fault))})
            for fault in faults_of(failure for run in counting for failure in located(run.info, run.records))
        )
        self.entries = sorted(
            (each for each in entries if each.states), key=lambda each: _WORST_FIRST.index(each.state)
        )
        self.failures, self.gaps = list(self._failures()), list(self._gaps())

    def _failures(self) -> Iterator[str]:
        if standing := [each for each in self.entries if each.state in STANDING]:
            socs = {soc.soc for each in standing for soc, state in each.states.items() if state in STANDING}
            yield f"no waiver covers {counted(len(standing), 'fault')} on {', '.join(sorted(socs))}"
        for each in self.socs:
            if each.run.verdict == "failed" and not each.run.faults:
                yield f"{each.soc}: {each.run.info.why[0]}"
        if regressed := [each.soc for each in self.socs if each.regressed]:
            yield f"results got worse inside the limit on {', '.join(regressed)}"

    def _gaps(self) -> Iterator[str]:
        for each in self.socs:
            if each.run.verdict == "incomplete":
                yield f"{each.soc}: {each.run.info.why[0]}"
            if each.lost_checks:
                yield f"{each.soc}: some checks of the earlier release were not run"
            for run in each.not_repeated:
                yield f"{each.soc}: the later run did not repeat the checks that failed in {run.path}"
            if each.old and not each.comparison:
                yield f"{each.soc}: the runs are not comparable: {obstacle(each.old, each.run)}"
        if self.not_run:
            yield f"{', '.join(self.not_run)}: only the earlier release was run"
        if len({each.run.info.environment.cann for each in self.socs}) > 1:
            yield f"the runs are of different releases: {', '.join(self.releases)}"

    @property
    def verdict(self) -> RunVerdict:
        if self.failures or self.gaps:
            return "failed" if self.failures else "incomplete"
        return "certified" if all(each.run.verdict == "certified" for each in self.socs) else "passed"

    @property
    def why(self) -> list[str]:
        others = [each.soc for each in self.socs if each.run.verdict != "certified"]
        fine = ["nothing stands against the release", f"there is no certificate for {', '.join(others)}"]
        return [*self.failures, *self.gaps] or (fine if others else ["every SoC is certified"])

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]
