"""Sends the cases of a user's model."""

from __future__ import annotations

import functools

from cases.checks.listing import Check
from cases.importers.recipe import Case
from cases.models.filling import CaseCalls
from conformance.judging.tally import Tally
from conformance.workers.check_run import CheckRun
from conformance.workers.worker import Task
from reports.schema.records import MODEL_CALL, Result


def task(check: Check, case: Case, label: str, reason_to_skip: str) -> Task:
    return Task(check, functools.partial(_send, case, label, reason_to_skip))


def _send(case: Case, label: str, reason_to_skip: str, check_run: CheckRun) -> Result:
    check_run.details[MODEL_CALL] = label
    if reason_to_skip:
        return check_run.result().model_copy(update={"verdict": "skipped", "message": reason_to_skip})
    # Only the values that are like the model's go into the accuracy figures.
    check_run.tally = tally = Tally(ties_to_settle=0)
    for call in CaseCalls(case, check_run.sender.judge.operators[case.api]).calls(check_run.stream):
        expectation = check_run.send(call).expectation
        check_run.tally = None
        if not expectation.valid:
            check_run.details["rule"] = expectation.reason
        if check_run.fatal:
            break
    check_run.tally = tally
    return check_run.result()
