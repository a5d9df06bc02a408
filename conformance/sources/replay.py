"""Runs a finding's calls again."""

from __future__ import annotations

from dataclasses import replace

from cases.abi.call import Call, Signature
from conformance.backends.protocol import BackendError
from conformance.execution.recorded import Recorded
from conformance.execution.sender import Sender
from conformance.triage.diagnosis import diagnose
from conformance.workers.check_run import CheckRun
from reports.schema.records import Finding, Reproducer


def _renamed(call: Call, signature: Signature) -> Call:
    """Another release's page may give a parameter another name."""
    if [*call.signature.kinds.values()] != [*signature.kinds.values()]:
        raise BackendError(f"the finding's {call.api} has another prototype than the one that is tested")
    args = dict(zip(signature.kinds, (call.args[name] for name in call.signature.kinds), strict=True))
    return Call(signature, args, call.null_outputs, call.stage1_only)


def replay(finding: Finding, check_run: CheckRun) -> None:
    sender = check_run.sender
    calls = [
        _renamed(stored.load(), sender.judge.operators[stored.api].signature) for stored in finding.calls
    ]
    if finding.baseline and not sender.other:
        output = finding.baseline.output
        storages = dict.fromkeys(calls[-1].outputs, output.load().storage) if output else {}
        recorded = Recorded(calls[-1], finding.baseline.status, storages)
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
