"""Runs a finding's calls again."""

from __future__ import annotations

from dataclasses import replace

from conformance.execution.recorded import Recorded
from conformance.execution.sender import Sender
from conformance.triage.diagnosis import diagnose
from conformance.workers.check_run import CheckRun
from reports.schema.records import Finding, Reproducer


def replay(finding: Finding, check_run: CheckRun) -> None:
    calls, sender = [stored.load() for stored in finding.calls], check_run.sender
    if finding.baseline and not sender.other:
        output = finding.baseline.output
        recorded = Recorded(calls[-1], finding.baseline.status, output.load().storage if output else None)
        sender = replace(sender, other=Sender(recorded, sender.judge), margin=finding.baseline.margin)
    sender.restart()  # the sequence was found on a fresh backend
    for judgement in sender.play(calls, finding.repeat):
        check_run.count(judgement)
        for fault in diagnose(sender, judgement):
            now = {"expected": fault.expected, "actual": fault.actual, "detail": fault.detail}
            check_run.fail(judgement, fault).reproducer = Reproducer.model_validate(
                dict(finding) | now | {"confirmed": True}
            )
        if judgement.faults:
            return
