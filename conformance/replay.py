"""Runs a finding's calls again."""

from __future__ import annotations

from dataclasses import replace

from conformance.backends.recorded import Recorded
from conformance.bench import Bench
from conformance.diagnosis import diagnose
from conformance.trial import Trial
from reports.records import Finding, Reproducer


def replay(finding: Finding, trial: Trial) -> None:
    calls, bench = [stored.load() for stored in finding.calls], trial.bench
    if finding.baseline and not bench.other:
        output = finding.baseline.output
        recorded = Recorded(calls[-1], finding.baseline.status, output.load().storage if output else None)
        bench = replace(bench, other=Bench(recorded, bench.judge), margin=finding.baseline.margin)
    bench.restart()  # the sequence was found on a fresh backend
    for judgement in bench.play(calls, finding.repeat):
        trial.count(judgement)
        for fault in diagnose(bench, judgement):
            now = {"expected": fault.expected, "actual": fault.actual, "detail": fault.detail}
            trial.fail(judgement, fault).reproducer = Reproducer.model_validate(
                dict(finding) | now | {"confirmed": True}
            )
        if judgement.faults:
            return
