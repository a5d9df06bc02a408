"""What changed between two runs. Each change is stated once, however many checks show it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from cases.abi.products import release_word
from cases.messages import join_names, msg, phrase
from cases.policy.waivers import Seen
from cases.rules.deviations import FLUSHED, ONE_SIDED, OTHER_ZERO
from reports.analysis.accuracy_changes import accuracy_changes, waiver_for_band
from reports.analysis.clearing import is_own, pages_of
from reports.analysis.coverage import NOT_PROMISED
from reports.analysis.faults import Fault, faults_of, located
from reports.analysis.run import Run
from reports.schema.records import Failure, Result, check_name

DEFAULT_MARGIN = 0.25
NOTHING_IN_COMMON = "they have no check in common, and fuzz rounds never count"
_TINY = 2.0**-24
_PLANNED_BY = ("command", "level", "exhaustive", "range", "cases")
Grouped = dict[tuple[str, str], list[str]]
"""The ids of checks, by operator and by what happened to them."""


@dataclass(frozen=True)
class Comparison:
    old: Run
    new: Run
    margin: float
    caveats: list[str]
    new_faults: list[Fault]
    waived: list[Fault]
    """New, but covered by waivers."""
    fixed: list[Fault]
    lost_ground: Grouped
    """Passed before, and now deviate or go unjudged."""
    statuses: Grouped
    vanished: Grouped
    lost_checks: bool
    """Some checks vanished that no change of the pages explains."""
    worse: pd.DataFrame
    """The bands that got worse, and that no fault explains."""
    waived_worse: pd.DataFrame
    better: pd.DataFrame
    waivers_used: list[int]
    """A waiver's index, once for each band or check whose regression it covers."""

    @property
    def regressed_inside_the_limit(self) -> bool:
        return bool(self.lost_ground or len(self.worse))

    @property
    def regressed(self) -> bool:
        return bool(self.new_faults) or self.regressed_inside_the_limit or self.lost_checks

    @property
    def exit_code(self) -> int:
        if self.regressed:
            return 1
        return 3 if "incomplete" in (self.old.verdict, self.new.verdict) else 0


def _stable(run: Run) -> dict[str, Result]:
    """Hypothesis does not draw the same calls twice, so fuzz rounds are left out."""
    return {result.id: result for result in run.records if result.kind != "fuzz"}


def _settings(run: Run) -> dict[str, object]:
    options, environment = run.info.options, run.info.environment
    return {
        "level": options.level,
        "selection": " ".join(options.op + options.dtype + [file.name for file in options.cases])
        or "default",
        "exhaustive": options.exhaustive,
        "range": options.range,
        "seed": options.seed,
        "profile": options.profile.model_dump(exclude={"general"}),
        "strict": options.strict,
        "pages": join_names(
            filter(None, [release_word(environment.docs), environment.docs_digest[:12]]), " "
        ),
        "overflow mode": environment.overflow_mode,
        "tester version": environment.tester,
    }


def obstacle(old: Run, new: Run) -> str:
    """Why two runs cannot be compared; empty if they can."""
    lines, commands = (
        (old.info.environment.line, new.info.environment.line),
        (old.info.command, new.info.command),
    )
    if lines[0] != lines[1]:
        return msg(
            "one is for {old} and the other for {new}; `report` shows them side by side",
            old=lines[0],
            new=lines[1],
        )
    if commands[0] != commands[1]:
        return msg(
            "one is from {old} and the other from {new}",
            old=commands[0],
            new=commands[1],
        )
    return NOTHING_IN_COMMON if _stable(old).keys().isdisjoint(_stable(new)) else ""


def _caveats(old: Run, new: Run, differing: list[str]) -> list[str]:
    def shown(run: Run, name: str) -> object:
        return run.info.profile if name == "profile" else _settings(run)[name]

    caveats = [
        msg(
            "not fully comparable: the {setting} differs ({before} before, {now} now)",
            setting=phrase(name),
            before=shown(old, name),
            now=shown(new, name),
        )
        for name in differing
    ]
    if old.verdict == "incomplete":
        caveats.append("not fully comparable: the old run is incomplete")
    if new.verdict == "incomplete":
        caveats.append("not fully comparable: the new run is incomplete")
    return caveats


def no_longer_promised(was: Result, old: Run, new: Run) -> bool:
    """Whether the new run's pages took away what the check was about. They never make a backend skip one."""
    entry, results = new.info.entry_points.get(was.api), new.by_api.get(was.api, [])
    if pages_of(old)[:2] == pages_of(new)[:2] or is_own(old, was.api) or not (entry and results):
        return False
    if all(result.message in NOT_PROMISED for result in results):
        return True
    if any(result.id == was.id for result in results):
        return False
    before = old.info.entry_points.get(was.api, entry)
    if was.dtype in before.dtypes and was.dtype not in entry.dtypes:
        return True
    # The pages also decide on error rules and pairs of dtypes. Nothing else differs between these two plans.
    then, now = old.info.options, new.info.options
    return (
        new.verdict != "incomplete"
        and all(getattr(then, name) == getattr(now, name) for name in _PLANNED_BY)
        and (not now.dtype or (was.dtype or "float32") in now.dtype)
        and any(result.verdict != "skipped" and result.kind == was.kind for result in results)
    )


def compare(old: Run, new: Run, margin: float = DEFAULT_MARGIN) -> Comparison:
    """For runs that have no `obstacle`."""
    before, after = _stable(old), _stable(new)
    differing = [name for name, value in _settings(old).items() if value != _settings(new)[name]]
    same_inputs = {"level", "seed", "exhaustive", "range", "tester version"}.isdisjoint(differing)
    ran = [(before[id], now) for id, now in after.items() if id in before]
    ran = [(was, now) for was, now in ran if "skipped" not in (was.verdict, now.verdict)]
    sound = [(was, now) for was, now in ran if not was.failures and not now.failures]

    def grouped(changes: Iterable[tuple[Result, str]]) -> Grouped:
        groups: Grouped = defaultdict(list)
        for result, what in changes:
            if what:
                groups[old.info.operator_of(result.api), what].append(result.id)
        return dict(groups)

    old_faults, new_faults = (faults_of(located(run.info, _stable(run).values())) for run in (old, new))
    run_again = {now.id: now for _, now in ran}
    appeared = [fault for fault in new_faults if _is_new(fault, before, same_inputs)]
    fixed = [fault for fault in old_faults if _is_gone(fault, run_again, same_inputs)]
    remaining = {(fault.operator, fault.kind, fault.cause) for fault in new_faults}
    worse, better = accuracy_changes(old, new, margin, same_inputs, appeared, fixed)
    accepted = [waiver_for_band(row, new) for row in worse.to_dict("records")]
    is_accepted = pd.Series([index is not None for index in accepted], worse.index, bool)
    lost = [
        (now, change, _waiver_for_check(now, new))
        for was, now in sound
        if (change := _lost_ground(was, now, same_inputs)) and not _is_explained(was, now, new, appeared)
    ]
    gone = [
        was
        for id, was in before.items()
        if was.verdict != "skipped" and (id not in after or after[id].verdict == "skipped")
    ]
    return Comparison(
        old,
        new,
        margin,
        _caveats(old, new, differing),
        new_faults=[part for fault in appeared if (part := fault.standing)],
        waived=[fault for fault in appeared if fault.is_waived],
        fixed=[
            fault
            for fault in fixed
            if fault.bands or (fault.operator, fault.kind, fault.cause) not in remaining
        ],
        lost_ground=grouped((now, change) for now, change, waiver in lost if waiver is None),
        statuses=grouped(
            (now, join_names([was.status, now.status], " to "))
            for was, now in sound
            if was.status != now.status
        ),
        vanished=grouped((was, _why_vanished(after.get(was.id), new, differing)) for was in gone),
        lost_checks=new.verdict != "incomplete"
        and not all(no_longer_promised(was, old, new) for was in gone),
        worse=worse[~is_accepted],
        waived_worse=worse[is_accepted],
        better=better,
        waivers_used=[index for index in (*accepted, *(each[2] for each in lost)) if index is not None],
    )


def _shows(result: Result | None, fault: Fault | Failure, same_inputs: bool) -> bool:
    """With other inputs, one fault can take another name."""
    names = [(each.kind, each.cause) for each in result.failures] if result else []
    return (fault.kind, fault.cause) in names if same_inputs else bool(names)


def _is_new(fault: Fault, before: dict[str, Result], same_inputs: bool) -> bool:
    return not all(_shows(before.get(each.result.id), each.failure, same_inputs) for each in fault.members)


def _is_gone(fault: Fault, run_again: dict[str, Result], same_inputs: bool) -> bool:
    again = [run_again[id] for id in fault.checks if id in run_again]
    return bool(again) and not any(_shows(result, fault, same_inputs) for result in again)


def _why_vanished(now: Result | None, new: Run, differing: list[str]) -> str:
    if now:
        return msg("they are skipped now: {message}", message=phrase(now.message))
    if new.verdict == "incomplete" and len(new.records) < new.info.planned:
        return "the new run stopped before them"
    reasons = [
        name
        for name in differing
        if name in ("level", "selection", "exhaustive", "range", "pages", "tester version")
    ]
    return (
        msg("the {setting} differs", setting=phrase(reasons[0]))
        if reasons
        else "the new run did not plan them"
    )


def _waiver_for_check(result: Result, run: Run) -> int | None:
    seen = Seen(result.api, result.dtype, "regression", check=check_name(result.id))
    return next(run.waivers_in_force.covering(seen), None)


def _is_explained(was: Result, now: Result, new: Run, appeared: list[Fault]) -> bool:
    """By a new fault with the same status, or by one at tiny inputs, which spoils zeros too."""
    added = set(now.deviations) - set(was.deviations) - {ONE_SIDED.id}
    ours = [fault for fault in appeared if fault.operator == new.info.operator_of(now.api)]
    if was.status != now.status:
        return any(
            fault.kind == "status" and fault.cause.startswith(f"gives-{now.status}-") for fault in ours
        )
    near_zero = any(fault.span and fault.span[0] < _TINY for fault in ours)
    return near_zero and bool(added) and added <= {FLUSHED.id, OTHER_ZERO.id}


def _lost_ground(was: Result, now: Result, same_inputs: bool) -> str:
    # One-sided rounding is a matter of accuracy, for which the margin decides.
    deviations = join_names(sorted(set(now.deviations) - {*was.deviations, ONE_SIDED.id}))
    if was.kind in ("status", "case") and was.calls == now.calls == 1:
        # The same status can get another verdict from other pages, and that is no change in the library.
        if (
            was.status == now.status
            or now.verdict == "pass"
            or not (was.verdict == "pass" or was.status == 0)
        ):
            return ""
        if not deviations:
            return msg("status {now} in place of {before}", now=now.status, before=was.status)
    elif not (same_inputs and deviations and (was.kind != "status" or was.calls == now.calls)):
        return "calls that gave values are now refused" if was.elements and not now.elements else ""
    return msg("new deviation: {deviations}", deviations=deviations)
