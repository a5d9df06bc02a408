"""Runs the standard level against each specimen."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

from cases.abi.products import Target
from cases.checks.listing import Check
from cases.errors import UsageError
from cases.families.base import Operator, on_line
from cases.operators import OPERATORS
from cases.policy.profiles import BUNDLED
from conformance.backends.protocol import Setup
from conformance.backends.registry import parse_backend
from conformance.execution.hosts import Host, InProcess, host_for
from conformance.execution.sender import Sender
from conformance.judging.judge import Judge
from conformance.selfcheck.catalogue import SPECIMENS, backend_name
from conformance.selfcheck.specimen import Altered, Specimen
from conformance.selfcheck.vendor_test import vendor_calls, vendor_notices
from conformance.workers.check_run import CheckRun
from conformance.workers.worker import Task, Worker
from reports.schema.records import Environment, Options, Result

Plan = Callable[[Options, Environment], list[Task]]
_HANG_SECONDS = 3


def tasks(options: Options, environment: Environment, plan: Plan) -> Iterator[Task]:
    for name in set(options.specimens) - set(SPECIMENS):
        raise UsageError(f"the catalogue has no backend named {name!r}")
    target = environment.target
    for specimen in map(SPECIMENS.__getitem__, options.specimens or SPECIMENS):
        operators = [
            OPERATORS[name] for name in specimen.operators.split() if not options.op or name in options.op
        ]
        operators = [
            operator for operator in operators if operator.support(target.line, target.docs) == "yes"
        ]
        if operators and on_line([specimen.dtype or "float32"], target):
            check = Check(operators[0].signatures[0].api, "selfcheck", specimen.name)
            yield Task(check, partial(_examine, specimen, operators, options.seed, environment, plan))


def _host(specimen: Specimen, target: Target) -> Host:
    setup = Setup(line=target.line, docs=target.docs)
    if specimen.kills_process:
        return host_for(parse_backend(backend_name(specimen.name)), setup, _HANG_SECONDS)
    return InProcess(lambda: Altered(setup, specimen))


def _examine(
    specimen: Specimen,
    operators: list[Operator],
    seed: int,
    environment: Environment,
    plan: Plan,
    check_run: CheckRun,
) -> Result:
    environment = environment.model_copy(
        update={"overflow_mode": "saturation" if specimen.saturating else "infnan"}
    )
    options = Options(op=[operator.name for operator in operators], seed=seed)
    # A catch by the fuzz round would not be repeatable, so it does not count. A false alarm by it does.
    steps = [task for task in plan(options, environment) if specimen.legal or task.check.kind != "fuzz"]
    with closing(Worker(options, environment, host=_host(specimen, environment.target))) as worker:
        worker.known_faults.investigates = False
        caught = next((result for result in map(worker.run, steps) if result.verdict == "fail"), None)
    details = {"backend": specimen.name, "what it does": specimen.summary}
    if specimen.legal:
        message = f"a legal backend fails {caught.id}: {caught.message}" if caught else ""
    else:
        message = "" if caught else "no check caught it"
        finding = f"{caught.failures[0].kind}, {caught.failures[0].cause}" if caught else ""
        noticed = _vendor_catches(specimen, operators[0], environment.target, check_run)
        details |= {
            "caught by": caught.id if caught else "nothing",
            "finding": finding,
            "vendor's test": "catches" if noticed else "misses",
        }
    check = check_run.check
    return Result(
        id=check.id,
        api=check.api,
        kind=check.kind,
        verdict="fail" if message else "pass",
        message=message,
        details=details,
    )


def _vendor_catches(specimen: Specimen, operator: Operator, target: Target, check_run: CheckRun) -> bool:
    with closing(_host(specimen, target)) as host:
        sender = Sender(host, Judge(target, BUNDLED["vendor"]))
        calls = (
            call
            for signature in operator.signatures
            for call in vendor_calls(operator, signature, target, check_run.stream)
        )
        return any(vendor_notices(sender.send(call)) for call in calls)
