"""Applies waivers to a stored run, in memory. What the folder holds stays as it was measured."""

from __future__ import annotations

from cases.policy.waivers import Waiver, in_force
from reports.analysis.run import Run
from reports.analysis.verdict import conclude
from reports.schema.records import Result, waiver_covering


def with_waivers(run: Run, added: list[Waiver]) -> Run:
    """The run's own waivers go on counting, unless they have expired since."""
    own, environment = run.info.options.waivers, run.info.environment
    if not added and not any(waiver.has_expired for waiver in own):
        return run
    waivers = [*own, *(waiver for waiver in added if waiver not in own)]
    active = in_force(waivers, environment.soc, environment.line, environment.cann)

    def waived(result: Result) -> Result:
        failures = [
            each
            if each.waiver in active and not each.parts
            else each.model_copy(update={"waiver": waiver_covering(each, result.id, active)})
            for each in result.failures
        ]
        stands = any(each.waiver is None for each in failures)
        verdict = "waived" if not stands else "fail" if result.verdict == "waived" else result.verdict
        return result.model_copy(update={"failures": failures, "verdict": verdict})

    info = run.info.model_copy(update={"options": run.info.options.model_copy(update={"waivers": waivers})})
    changed = Run(run.path, info, [waived(result) if result.failures else result for result in run.records])
    missing = max(info.planned - len(run.records), not info.finished)
    conclude(changed, missing, deselected=run.verdict == "passed" and not run.info.counts["waived"])
    if changed.verdict == "certified" != run.verdict:
        info.verdict, info.why = run.info.verdict, run.info.why
    return changed
