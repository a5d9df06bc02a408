"""The verdict on a release as a whole, from the evidence for each SoC."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from cases.abi.products import chip_name
from cases.errors import UsageError
from cases.messages import join, join_names, labelled, msg, phrase, plural
from reports.analysis import clearing
from reports.analysis.comparison import NOTHING_IN_COMMON, Comparison, Grouped, compare, no_longer_promised
from reports.analysis.evidence import UNREPEATABLE, Evidence, Made, release_of
from reports.analysis.faults import Fault, faults_of
from reports.analysis.run import Run
from reports.analysis.waiving import WORSE_THAN_BEFORE, held_to, largest_errors
from reports.schema.records import EXIT_CODES, Result, RunVerdict

State = Literal["new", "known", "not compared", "waived", "fixed"]
STANDING: tuple[State, ...] = ("new", "known", "not compared")
_WORST_FIRST: tuple[State, ...] = (*STANDING, "waived", "fixed")
_NO_LONGER_PROMISED = "the new pages no longer promise them"


def _by_soc(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Ascend910B3 and "ascend 910b3" are one SoC, and so are all the names of a product line."""
    groups: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        soc, line = run.info.environment.soc, run.info.environment.line
        plain = re.sub(r"[\W_]", "", soc.lower()).removeprefix("ascend")
        is_a_line = not chip_name(soc) and re.fullmatch(r"atlas.*|a[23]|950|200i.*|inf.*|tr(n|aining)", plain)
        groups[line if is_a_line else plain].append(run)
    return groups


def _version_order(version: str) -> tuple[list[int], bool, list[int]]:
    """9.0.0-beta.1 comes before 9.0.0, and 9.2 before 9.10."""
    suffix = version.lstrip("0123456789.")
    leading, trailing = (re.findall(r"\d+", text) for text in (version.removesuffix(suffix), suffix))
    return [*map(int, leading)], not suffix, [*map(int, trailing)]


def _releases(runs: Sequence[Run], several: bool) -> list[list[Run]]:
    """One SoC's runs by release, the newest last."""
    groups: dict[str, list[Run]] = defaultdict(list)
    for run in runs:
        groups[run.info.environment.cann or ""].append(run)
    if len(groups) > 1 and ("" in groups or not several):
        raise UsageError(
            f"the runs of {runs[0].info.environment.soc} are not of one release: "
            + ", ".join(f"{each[0].path} is of CANN {cann or 'unknown'}" for cann, each in groups.items())
        )
    return [groups[cann] for cann in sorted(groups, key=_version_order)]


def _part(run: Run, results: list[Result]) -> Run:
    return replace(run, info=run.info.model_copy(), records=results)


def _likeness(now: Made, was: Made) -> tuple[bool, bool, float]:
    """The best baseline has the same inputs and the same backend."""
    inputs = [(each.seed, each.level, each.range) for each in (was.run.info.options, now.run.info.options)]
    same_backend = clearing.backend_of(was.run) == clearing.backend_of(now.run)
    return inputs[0] == inputs[1], same_backend, clearing.started(was.run)


class SocResult:
    def __init__(self, runs: Sequence[Run], against: Sequence[Run], margin: float) -> None:
        self.soc, self._margin = min(run.info.environment.soc for run in runs), margin
        if all(run.info.command == "replay" for run in runs):
            raise UsageError(f"{runs[0].path} is from replay; a sign-off also needs a run of certify")
        self.earlier_releases = [Evidence(each) for each in _releases(against, several=True)]
        self.old = self.earlier_releases[-1] if self.earlier_releases else None
        errors = largest_errors(self.old.failures if self.old else ())
        [release] = _releases(runs, several=False)
        self.new = Evidence([held_to(run, errors) for run in release])

    @functools.cached_property
    def comparisons(self) -> list[Comparison]:
        """Each result is set beside the baseline's for that check. Each pair of runs gives one comparison."""
        pairs: dict[tuple[int, int], list[tuple[Made, Made]]] = defaultdict(list)
        for check, results in self.new.made.items():
            for now in results:
                line = now.run.info.environment.line
                before = self.old.made.get(check, []) if self.old else []
                before = [was for was in before if was.run.info.environment.line == line]
                if before and now.result.kind not in UNREPEATABLE:
                    was = max(before, key=functools.partial(_likeness, now))
                    pairs[id(was.run), id(now.run)].append((was, now))
        return [
            compare(
                _part(each[0][0].run, [was.result for was, _ in each]),
                _part(each[0][1].run, [now.result for _, now in each]),
                self._margin,
            )
            for each in pairs.values()
        ]

    @functools.cached_property
    def vanished(self) -> Grouped:
        """Every check of the baseline must be made again, and every entry point of any earlier release."""
        apis = {results[0].result.api for results in self.new.made.values()}
        groups: dict[tuple[str, str], set[str]] = defaultdict(set)
        for release in self.earlier_releases:
            for run, result in (each for results in release.made.values() for each in results):
                if release is self.old and result.kind not in UNREPEATABLE:
                    again = self.new.made.get(result.id, ())
                    is_made = any(not clearing.obstacle_in_depth(run, each.run) for each in again)
                else:
                    is_made = result.api in apis
                if not is_made:
                    groups[run.info.operator_of(result.api), self._why_vanished(run, result)].add(result.id)
        return {key: sorted(checks) for key, checks in groups.items()}

    def _why_vanished(self, old: Run, result: Result) -> str:
        if any(no_longer_promised(result, old, run) for run in self.new.runs_of(result.api)):
            return _NO_LONGER_PROMISED
        if result.id in self.new.made:
            return "they were made at a lower level or in a narrower range"
        return "no run of the new release made them"

    @property
    def regressed(self) -> bool:
        return any(each.regressed_inside_the_limit for each in self.comparisons)

    @functools.cached_property
    def gaps(self) -> list[str]:
        gaps = [
            msg("{path} is incomplete: {why}", path=run.path, why=phrase(run.info.why[0]))
            for run in self._incomplete
        ]
        if hidden := self.new.hidden:
            gaps.append(
                plural(
                    "a crash or a hang left calls of {n} check(s) unsent, such as {id}",
                    len(hidden),
                    id=hidden[0].result.id,
                )
            )
        if any(why != _NO_LONGER_PROMISED for _, why in self.vanished):
            gaps.append("some checks of the earlier release were not run")
        if self.old and not self.comparisons:
            gaps.append(
                msg(
                    "the runs are not comparable: {reason}",
                    reason=phrase(NOTHING_IN_COMMON),
                )
            )
        return gaps

    @property
    def _incomplete(self) -> list[Run]:
        return [run for side in (self.new, *self.earlier_releases) for run in side.incomplete]

    @functools.cached_property
    def failures(self) -> list[str]:
        """Besides its faults and regressions."""
        failures = [run.info.why[0] for run in self.new.failed_without_a_fault]
        if self.has_standing_faults and any(WORSE_THAN_BEFORE in run.info.why for run in self.new.runs):
            failures.append(WORSE_THAN_BEFORE)
        return failures

    @property
    def has_standing_faults(self) -> bool:
        return any(each.failure.waiver is None for each in self.new.failures)

    @property
    def verdict(self) -> RunVerdict:
        if self.has_standing_faults or self.failures or self.regressed:
            return "failed"
        if self.gaps:
            return "incomplete"
        return "certified" if all(run.verdict == "certified" for run in self.new.runs) else "passed"

    def state(self, fault: Fault) -> State | None:
        now, before = self.new.part_of(fault), self.old.part_of(fault) if self.old else None
        if now is None:
            return "fixed" if before and self.new.tested(before) else None
        if now.is_waived:
            return "waived"
        if before:
            return "known"
        return "new" if self.old and self.old.tested(now) else "not compared"

    def is_new(self, fault: Fault) -> bool:
        """Waived or not, and as far as is known."""
        return bool(self.new.part_of(fault)) and not (self.old and self.old.part_of(fault))

    @functools.cached_property
    def judged(self) -> int:
        """How many entry points."""
        return len({each.result.api for each in self.new.results if each.result.judged})

    def last_good(self, fault: Fault) -> Evidence | None:
        good = (each for each in reversed(self.earlier_releases) if not each.part_of(fault))
        return next((each for each in good if each.tested(fault)), None)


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
        now = self.fault.within(*(run.info for each in self.states for run in each.new.runs))
        return (now.standing or now) if now else self.fault


class Signoff:
    def __init__(self, runs: Sequence[Run], against: Sequence[Run], margin: float) -> None:
        new, old = _by_soc(runs), _by_soc(against)
        socs = (SocResult(each, old.get(key, []), margin) for key, each in new.items())
        self.socs = sorted(socs, key=lambda each: each.soc)
        self.not_run = sorted(each[0].info.environment.soc for key, each in old.items() if key not in new)
        self.has_baseline = bool(against)
        self.releases = sorted({release_of(run) for run in runs})
        self._is_one_release = len({run.info.environment.cann for run in runs}) == 1
        sides = [side for each in self.socs for side in (each.new, *each.earlier_releases)]
        entries = (
            Entry(fault, {each: state for each in self.socs if (state := each.state(fault))})
            for fault in faults_of(failure for side in sides for failure in side.failures)
        )
        self.entries = sorted(
            (each for each in entries if each.states),
            key=lambda each: (max(_WORST_FIRST.index(each.state) - len(STANDING), -1), each.shown.harm),
        )
        self.failures, self.gaps = list(self._failures()), list(self._gaps())

    def _failures(self) -> Iterator[str]:
        if socs := [each.soc for each in self.socs if each.has_standing_faults]:
            standing = sum(each.state in STANDING for each in self.entries)
            yield plural("no waiver covers {n} fault(s) on {names}", standing, names=join_names(socs))
        yield from (labelled(each.soc, failure) for each in self.socs for failure in each.failures)
        if regressed := [each.soc for each in self.socs if each.regressed]:
            yield msg("results got worse inside the limit on {socs}", socs=join_names(regressed))

    def _gaps(self) -> Iterator[str]:
        yield from (labelled(each.soc, gap) for each in self.socs for gap in each.gaps)
        if self.not_run:
            yield labelled(join_names(self.not_run), "only the earlier release was run")
        if not self._is_one_release:
            yield msg("the runs are of different releases: {names}", names=join_names(self.releases))

    @property
    def verdict(self) -> RunVerdict:
        if self.failures or self.gaps:
            return "failed" if self.failures else "incomplete"
        return "certified" if all(each.verdict == "certified" for each in self.socs) else "passed"

    @property
    def why(self) -> list[str]:
        others = [each.soc for each in self.socs if each.verdict != "certified"]
        fine = [
            self.reliance or "nothing stands against the release",
            msg("there is no certificate for {names}", names=join_names(others)),
        ]
        return [*self.failures, *self.gaps] or (fine if others else ["every SoC is certified"])

    @property
    def reliance(self) -> str:
        """What only waivers keep from failing the release."""
        faults = sum("waived" in each.states.values() for each in self.entries)
        parts = [plural("{n} fault(s)", faults)] if faults else []
        if any(each.waivers_used for soc in self.socs for each in soc.comparisons):
            parts.append("results that got worse")
        return msg("it rests on waivers for {what}", what=join(parts, ", and ")) if parts else ""

    @property
    def scope(self) -> str:
        """The SoCs may differ, and none must look better tested than it was."""
        counts = [each.judged for each in self.socs]
        judged = join_names(dict.fromkeys([f"{min(counts):,}", f"{max(counts):,}"]), " to ")
        if total := max(run.info.in_suite for each in self.socs for run in each.new.runs):
            return plural("{count} of {n} entry point(s)", max(total, *counts), count=judged)
        return labelled(phrase("entry points"), judged)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]
