"""Runs the standard level against each specimen."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

from cases.abi.products import Target
from cases.checks.listing import Check
from cases.errors import UsageError
from cases.messages import join_names, msg, phrase
from cases.operators.registry import Registry
from cases.policy.profiles import BUNDLED
from conformance.backends.registry import parse_backend
from conformance.execution.hosts import Host, InProcess, host_for
from conformance.execution.sender import Sender
from conformance.judging.judge import Judge
from conformance.lookup import catalogue_of, registry_of, selected_apis, setup_of
from conformance.selfcheck.catalogue import SPECIMENS, backend_name, find_specimen
from conformance.selfcheck.mutants import mutants_of
from conformance.selfcheck.specimen import Altered, Specimen
from conformance.selfcheck.vendor_test import vendor_calls, vendor_notices
from conformance.workers.check_run import CheckRun
from conformance.workers.worker import Task, Worker
from reports.content.fault_sections import kind_and_cause
from reports.schema.records import Environment, Options, Result, Verdict

Plan = Callable[[Options, Environment], list[Task]]
_HANG_SECONDS = 3


def tasks(options: Options, environment: Environment, plan: Plan) -> Iterator[Task]:
    operators, selected = registry_of(options, environment.target), selected_apis(options)
    setup = setup_of(options, environment.line, environment.docs)
    specimens = [find_specimen(name, operators, setup) for name in options.specimens]
    for name in (name for name, found in zip(options.specimens, specimens, strict=True) if found is None):
        raise UsageError(f"the catalogue has no backend named {name!r}")

    def is_supported(api: str) -> bool:
        return (
            not operators.reason_not_to_test(api)
            and operators[api].promise.support(environment.line) == "yes"
        )

    def apis_of(specimen: Specimen) -> list[str]:
        names = specimen.operators.split()
        apis = names if names[0] in operators.catalogue.record_of else operators.catalogue.apis_of(names)
        return [
            api
            for api in apis
            if is_supported(api) and (api in selected or (options.specimens and not options.op))
        ]

    for specimen in filter(None, specimens) if specimens else SPECIMENS.values():
        apis = apis_of(specimen) if specimen.line in (None, environment.line) else []
        if apis and (specimen.dtype != "bfloat16" or environment.target.has_bfloat16):
            yield Task(
                Check(apis[0], "selfcheck", specimen.name),
                partial(_examine, specimen, apis, options, environment, plan),
            )
    for api in filter(is_supported, () if specimens else selected):
        yield Task(
            Check(api, "selfcheck", "mutants"), partial(_examine_mutants, api, options, environment, plan)
        )


def _host(specimen: Specimen, options: Options, target: Target) -> Host:
    setup = setup_of(options, target.line, target.docs)
    if specimen.kills_process:
        return host_for(parse_backend(backend_name(specimen.name)), setup, _HANG_SECONDS)
    return InProcess(lambda: Altered(setup, specimen))


def _steps(apis: list[str], options: Options, environment: Environment, plan: Plan) -> list[Task]:
    changes = {
        "command": "certify",
        "op": [catalogue_of(options.operators).record_of[api].apis[0] for api in apis],
        "specimens": [],
    }
    return [task for task in plan(options.model_copy(update=changes), environment) if task.check.api in apis]


def _first_failure(
    specimen: Specimen, steps: list[Task], options: Options, environment: Environment
) -> Result | None:
    # A catch by the fuzz round would not be repeatable, so it does not count. A false alarm by it does.
    steps = [task for task in steps if specimen.legal or task.check.kind != "fuzz"]
    if specimen.dtype and not specimen.legal:
        steps = [task for task in steps if task.check.typing[0] in ("", specimen.dtype)]
    steps.sort(key=lambda task: not any(part in task.check.id for part in specimen.shown_by.split()))
    with closing(Worker(options, environment, host=_host(specimen, options, environment.target))) as worker:
        worker.known_faults.investigates = False
        return next((result for result in map(worker.run, steps) if result.verdict == "fail"), None)


def _result(check: Check, message: str, details: dict[str, str]) -> Result:
    verdict: Verdict = "fail" if message else "pass"
    return Result(
        id=check.id, api=check.api, kind=check.kind, verdict=verdict, message=message, details=details
    )


def _examine_mutants(
    api: str, options: Options, environment: Environment, plan: Plan, check_run: CheckRun
) -> Result:
    steps = _steps([api], options, environment, plan)
    setup = setup_of(options, environment.line, environment.docs)
    mutants = list(mutants_of(check_run.sender.judge.operators[api], setup))
    missed = [each.name for each in mutants if not _first_failure(each, steps, options, environment)]
    names = " ".join(each.name.partition("-")[2] for each in mutants)
    details = {
        "entry point": api,
        "caught": str(len(mutants) - len(missed)),
        "of": str(len(mutants)),
        "mutants": names,
    }
    message = msg("no check caught {names}", names=join_names(missed)) if missed else ""
    return _result(check_run.check, message, details)


def _examine(
    specimen: Specimen,
    apis: list[str],
    options: Options,
    environment: Environment,
    plan: Plan,
    check_run: CheckRun,
) -> Result:
    environment = environment.model_copy(
        update={"overflow_mode": "saturation" if specimen.saturating else "infnan"}
    )
    caught = _first_failure(specimen, _steps(apis, options, environment, plan), options, environment)
    details = {"backend": specimen.name, "what it does": specimen.summary}
    if specimen.legal:
        message = (
            msg("a legal backend fails {id}: {message}", id=caught.id, message=phrase(caught.message))
            if caught
            else ""
        )
    else:
        message = "" if caught else "no check caught it"
        finding = kind_and_cause(caught.failures[0].kind, caught.failures[0].cause) if caught else ""
        noticed = _vendor_catches(
            specimen, apis, options, registry_of(options, environment.target), check_run
        )
        details |= {
            "caught by": caught.id if caught else "nothing",
            "finding": finding,
            "vendor's test": "catches" if noticed else "misses",
        }
    return _result(check_run.check, message, details)


def _vendor_catches(
    specimen: Specimen, apis: list[str], options: Options, operators: Registry, check_run: CheckRun
) -> bool:
    with closing(_host(specimen, options, operators.target)) as host:
        sender = Sender(host, Judge(operators, BUNDLED["vendor"]))
        ours = [operators[api] for api in apis if operators[api].name == operators[apis[0]].name]
        calls = (call for operator in ours for call in vendor_calls(operator, check_run.stream))
        return any(vendor_notices(sender.send(call)) for call in calls)
