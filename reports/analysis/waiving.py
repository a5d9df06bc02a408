"""Applies waivers to a stored run, in memory. What the folder holds stays as it was measured."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace

from cases.policy.waivers import InForce, Waiver, in_force
from cases.rules.deviations import KNOWN_FAULTS
from reports.analysis.faults import Located, located
from reports.analysis.run import Run
from reports.analysis.verdict import conclude
from reports.schema.records import Failure, Result, Verdict, waiver_covering

CLEARLY_WORSE = 2
"""The factor by which an error must grow."""
WORSE_THAN_BEFORE = "a fault is clearly worse than in the earlier release, so its waiver needs a max_ulp"
Errors = dict[tuple[str, ...], float]


def with_waivers(run: Run, added: list[Waiver]) -> Run:
    """The run's own waivers go on counting, unless they have expired since."""
    own, environment = run.info.options.waivers, run.info.environment
    if not added and not any(waiver.has_expired for waiver in own):
        return run
    known = {waiver.model_dump_json() for waiver in own}
    waivers = [*own, *(waiver for waiver in added if waiver.model_dump_json() not in known)]
    active = in_force(waivers, environment.soc, environment.line, environment.cann)

    def waiver_for(result: Result, failure: Failure) -> int | None:
        if failure.waiver in active and not failure.parts:
            return failure.waiver
        return waiver_covering(failure, result.id, active)

    return _judged_again(run, waivers, waiver_for)


def _name(failure: Failure) -> tuple[str, ...]:
    return failure.api, failure.dtype, failure.out_dtype, failure.kind, failure.cause


def largest_errors(failures: Iterable[Located]) -> Errors:
    errors: Errors = {}
    for _, _, failure in failures:
        if failure.ulp:
            errors[_name(failure)] = max(failure.ulp, errors.get(_name(failure), 0))
    return errors


def held_to(run: Run, before: Errors) -> Run:
    """A waiver without a ceiling accepts a fault as the earlier release had it, and no clearly worse one."""
    with_ceiling = InForce(item for item in run.waivers_in_force.items() if item[1].max_ulp)

    def waiver_for(result: Result, failure: Failure) -> int | None:
        # The fuzzer finds another worst case each time, and a known fault's cause names one exact result.
        if failure.waiver is None or result.kind == "fuzz" or failure.cause in KNOWN_FAULTS:
            return failure.waiver
        if _name(failure) in before and (failure.ulp or 0) > CLEARLY_WORSE * before[_name(failure)]:
            return waiver_covering(failure, result.id, with_ceiling)
        return failure.waiver

    waived = (each for each in located(run.info, run.records) if each.failure.waiver is not None)
    if all(waiver_for(each.result, each.failure) is not None for each in waived):
        return run
    changed = _judged_again(run, run.info.options.waivers, waiver_for)
    changed.info.why.append(WORSE_THAN_BEFORE)
    return changed


def _judged_again(
    run: Run, waivers: list[Waiver], waiver_for: Callable[[Result, Failure], int | None]
) -> Run:
    def waived(result: Result) -> Result:
        failures = [each.model_copy(update={"waiver": waiver_for(result, each)}) for each in result.failures]
        verdict: Verdict = "fail" if result.verdict == "waived" else result.verdict
        if all(each.waiver is not None for each in failures):
            verdict = "waived"
        return result.model_copy(update={"failures": failures, "verdict": verdict})

    info = run.info.model_copy(update={"options": run.info.options.model_copy(update={"waivers": waivers})})
    changed = replace(
        run, info=info, records=[waived(each) if each.failures else each for each in run.records]
    )
    missing = max(info.planned - len(run.records), not info.finished)
    conclude(changed, missing, deselected=run.verdict == "passed" and not run.info.counts["waived"])
    if changed.verdict == "certified" != run.verdict:
        info.verdict, info.why = run.info.verdict, run.info.why
    return changed
