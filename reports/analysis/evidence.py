"""All runs of one release on one SoC, merged by check."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cases.messages import join_names
from reports.analysis import clearing
from reports.analysis.faults import Fault, Located, faults_of, located
from reports.analysis.run import Run
from reports.analysis.unsent import hides_calls
from reports.analysis.verdict import fails
from reports.schema.records import Failure, Result

UNREPEATABLE = ("fuzz", "replay")
"""The kinds of check whose ids do not tell their calls."""
Outcome = tuple[Run, str]
"""A later run, and the obstacle that keeps it from clearing, if any."""


class Made(NamedTuple):
    run: Run
    result: Result


class Ruling(NamedTuple):
    """What a later run means for a failure that no waiver covers."""

    failure: Located
    run: Run
    later: Run
    obstacle: str
    """Empty if it cleared the failure."""


def release_of(run: Run) -> str:
    environment = run.info.environment
    return f"CANN {environment.cann}" if environment.cann else environment.backend


class Evidence:
    """A result counts until a later run makes the same check again, by the rule in `clearing`."""

    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs = sorted(runs, key=lambda run: (clearing.started(run), str(run.path)))
        self.results: list[Made] = []
        self.failures: list[Located] = []
        self.rulings: list[Ruling] = []
        self._by_id = {id(run): {result.id: result for result in run.records} for run in self.runs}
        self._latest_first: dict[str, list[Run]] = defaultdict(list)
        for run in reversed(self.runs):
            for api in run.by_api:
                self._latest_first[api].append(run)
        for run in self.runs:
            self._add(run)

    @property
    def release(self) -> str:
        return join_names(sorted({release_of(run) for run in self.runs}))

    @functools.cached_property
    def made(self) -> dict[str, list[Made]]:
        """The results that count and were not skipped, by check."""
        checks: dict[str, list[Made]] = defaultdict(list)
        for each in self.results:
            if each.result.verdict != "skipped":
                checks[each.result.id].append(each)
        return dict(checks)

    @functools.cached_property
    def incomplete(self) -> list[Run]:
        unfinished = (run for run in self.runs if run.verdict == "incomplete")
        return [run for run in unfinished if not any(clearing.completes(later, run) for later in self.runs)]

    @functools.cached_property
    def failed_without_a_fault(self) -> list[Run]:
        return [run for run in self.runs if run.verdict == "failed" and not run.faults]

    @functools.cached_property
    def hidden(self) -> list[Made]:
        """The checks in which a crash or a hang left calls unsent."""
        return [each for each in self.results if hides_calls(each.result) and not fails(each.result)]

    def runs_of(self, api: str) -> list[Run]:
        return self._latest_first.get(api, [])

    def part_of(self, fault: Fault) -> Fault | None:
        return fault.within(*(run.info for run in self.runs))

    def tested(self, fault: Fault) -> bool:
        """Whether a check that shows the fault was made. A fuzz round does not repeat its calls."""
        return any(each.result.kind != "fuzz" and each.result.id in self.made for each in fault.members)

    def _later(self, run: Run, api: str) -> list[Run]:
        """With those of the same second, so that the page can say why they clear nothing."""
        start = clearing.started(run)
        return [each for each in self.runs_of(api) if each is not run and clearing.started(each) >= start]

    def _add(self, run: Run) -> None:
        outcomes: dict[str, Outcome] = {}
        for api, results in run.by_api.items():
            later = [
                (each, clearing.obstacle_in_judging(run, each, api) or clearing.obstacle_in_calls(run, each))
                for each in self._later(run, api)
            ]
            if not any(result.failures or hides_calls(result) for result in results):
                # Only the same inputs show a slight loss of accuracy, so a deeper run does not replace these.
                later = [each for each in later if each[0].info.options.level == run.info.options.level]
            for result in results:
                if result.kind not in UNREPEATABLE and (outcome := _best(self._tries(run, result, later))):
                    outcomes[result.id] = outcome
        remaining = self._rule_on_failures(run, outcomes)
        replaced = {check for check, (_, obstacle) in outcomes.items() if not obstacle}
        replaced |= {result.id for result in run.records if result.failures}
        replaced -= remaining
        self.results += [Made(run, result) for result in run.records if result.id not in replaced]

    def _rule_on_failures(self, run: Run, outcomes: dict[str, Outcome]) -> set[str]:
        """Returns the checks in which a failure remains."""
        failures, remaining = located(run.info, run.records), set()
        by_kind: dict[str, list[Located]] = defaultdict(list)  # so that no fault swallows another
        for each in failures:
            by_kind[each.failure.kind].append(each)
        for fault in (fault for alike in by_kind.values() for fault in faults_of(alike)):
            by_chance = self._outcome_by_chance(run, fault, outcomes)
            for each in fault.members:
                outcome = by_chance if each.result.kind in UNREPEATABLE else outcomes.get(each.result.id)
                if not (outcome and self._is_replaced(each, run, *outcome)):
                    self.failures.append(each)
                    remaining.add(each.result.id)
        return remaining

    def _is_replaced(self, each: Located, run: Run, later: Run, obstacle: str) -> bool:
        if each.failure.waiver is not None:
            return not obstacle
        if not obstacle and _shows_again(each.failure, later):
            if each.result.kind not in UNREPEATABLE and later.info.options.level == run.info.options.level:
                return True  # the same calls were sent again, and their failures now count in its place
            obstacle = "it shows the fault too"
        self.rulings.append(Ruling(each, run, later, obstacle))
        return not obstacle

    def _tries(self, run: Run, result: Result, later: list[Outcome]) -> Iterator[Outcome]:
        for each, obstacle in later:
            yield (
                each,
                obstacle or clearing.obstacle_in_check(run, result, each, self._again(run, result, each)),
            )

    def _again(self, run: Run, result: Result, later: Run) -> list[Result]:
        if same := self._by_id[id(later)].get(result.id):
            return [same]
        if run.info.options.level != "tiny" or later.info.options.level == "tiny":
            return []
        # The tiny level has ids of its own. A status check there has no dtype, but its failures do.
        dtypes = {result.dtype, *(failure.dtype for failure in result.failures if not result.dtype)}
        alike = [
            each for each in later.by_api[result.api] if each.kind == result.kind and each.dtype in dtypes
        ]
        is_whole = later.verdict != "incomplete" and {each.dtype for each in alike} == dtypes
        return alike if is_whole and result.id.endswith(("/tiny", "/tiny-long")) else []

    def _outcome_by_chance(self, run: Run, fault: Fault, outcomes: dict[str, Outcome]) -> Outcome | None:
        """What the fuzzer met goes with the fixed checks that show the fault, or else with a replay."""
        if fixed := [each.result.id for each in fault.members if each.result.kind not in UNREPEATABLE]:
            if not all(check in outcomes for check in fixed):
                return None
            return max((outcomes[check] for check in fixed), key=lambda outcome: bool(outcome[1]))
        shown = [each for each in fault.members if each.failure.reproducer] or fault.members
        return _best(
            (later, _obstacle_in_replay(run, each, later))
            for each in shown
            for later in self._later(run, each.failure.api)
        )


def _shows_again(failure: Failure, later: Run) -> bool:
    return any(
        (each.kind, each.cause, each.dtype) == (failure.kind, failure.cause, failure.dtype)
        and (not failure.bands or not set(failure.bands).isdisjoint(each.bands))
        for result in later.by_api.get(failure.api, ())
        for each in result.failures
    )


def _best(tries: Iterator[Outcome]) -> Outcome | None:
    """The first run without an obstacle, or else the first with its obstacle."""
    first = None
    for each in tries:
        if not each[1]:
            return each
        first = first or each
    return first


def _obstacle_in_replay(run: Run, shown: Located, later: Run) -> str:
    api, reproducer = shown.failure.api, shown.failure.reproducer
    checks = {
        f"{api}/replay/{finding.id}"
        for finding in later.info.options.findings
        if reproducer and finding.calls == reproducer.calls
    }
    again = [result for result in later.by_api[api] if result.id.partition("#")[0] in checks]
    if not again:
        return "only the fuzzer found the fault, and this run did not replay its finding"
    return clearing.obstacle_in_judging(run, later, api) or clearing.obstacle_in_check(
        run, shown.result, later, again
    )
