"""What each command runs. It depends on the options and environment alone, so all workers agree."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cases.abi.dtypes import DTYPES, EVERY_DTYPE, FLOATS
from cases.abi.products import LINES, release_word
from cases.checks.listing import Check, Mode, checks_of, range_check, value_checks
from cases.checks.tiny import tiny_checks
from cases.declaring.operator import Operator
from cases.errors import UsageError
from cases.importers.completing import drawn_call
from cases.importers.recipe import Case
from cases.inputs import numbers
from conformance.backends.registry import parse_backend
from conformance.lookup import registry_of, selected_apis
from conformance.sources import dumps, golden, model_cases, sweep
from conformance.sources.replay import replay
from conformance.workers.check_run import CheckRun
from conformance.workers.worker import Task
from oracles.functions import OracleError
from reports.analysis.coverage import NOT_PROMISED, OUTSIDE_THE_RANGE
from reports.schema.records import Environment, Options, Result

if TYPE_CHECKING:
    from conformance.sources.fuzz_calls import CallSource

_ROUND_SECONDS = 3
_FUZZ_CALLS = {"standard": 80, "full": 2000}  # in certify, for a deep entry point; a fifth for the others


def plan(options: Options, environment: Environment) -> list[Task]:
    planner = _Planner(options, environment)
    steps: Callable[[], Iterator[Task]] = getattr(planner, options.command)
    try:
        tasks = list(_with_unique_ids(steps()))
    except OracleError as error:  # from a user's own operator
        raise UsageError(str(error)) from None
    obstacles = list(planner.obstacles())
    if (
        not tasks
        and not any(file.model for file in options.cases)
        and all(reason in (*NOT_PROMISED, OUTSIDE_THE_RANGE) for _, reason in obstacles)
    ):
        raise UsageError(f"the selection matches nothing {_scope(options, environment)}")
    return tasks + [_skipped(check, reason) for check, reason in obstacles]


def _scope(options: Options, environment: Environment) -> str:
    line = LINES[environment.line]
    if options.cases:
        return "in the case files"
    if options.command == "selfcheck":
        return f"in the catalogue that runs on {line}"
    promised = f"that the {release_word(environment.docs)} pages promise for {line}"
    if options.range:
        return f"{promised}; {OUTSIDE_THE_RANGE}"
    return f"{promised}, so it is not supported there"


def _with_unique_ids(tasks: Iterator[Task]) -> Iterator[Task]:
    seen: Counter[str] = Counter()
    for task in tasks:
        check = task.check
        while check.id in seen:
            seen[task.check.id] += 1
            check = replace(task.check, name=f"{task.check.name}#{seen[task.check.id]}")
        seen[check.id] = 1
        yield task if check is task.check else replace(task, check=check)


def _send_case(case: Case, check_run: CheckRun) -> None:
    call, replaced = drawn_call(case, check_run.sender.judge.operators[case.api], check_run.stream)
    if replaced:
        check_run.details["replaced values"] = ", ".join(replaced)
    check_run.send(call)


def _skipped(check: Check, reason: str) -> Task:
    return Task(
        check,
        lambda check_run: Result(
            id=check.id, api=check.api, kind=check.kind, verdict="skipped", message=reason
        ),
    )


class _Planner:
    def __init__(self, options: Options, environment: Environment) -> None:
        self._options, self._environment, self._target = options, environment, environment.target
        self._operators, self._selected = registry_of(options, self._target), selected_apis(options)
        if not environment.aclnn and not environment.in_place:
            twins = {api.replace("aclnn", "aclnnInplace", 1) for api in self._selected}
            self._selected = [api for api in self._selected if api not in twins]

    def _entry_points(self) -> list[Operator]:
        return [self._operators[api] for api in self._selected if not self._operators.reason_not_to_test(api)]

    def _wanted(self, dtype: str) -> bool:
        """Checks that name no dtype are made in float32."""
        return not self._options.dtype or (dtype or "float32") in self._options.dtype

    def _checks(self, operator: Operator) -> Iterator[Check]:
        level = self._options.level
        checks = tiny_checks(operator) if level == "tiny" else checks_of(operator, level)
        # Another library has no statuses, but the valid calls of those checks still have values.
        declared = (
            operator.facts.dtypes.get(operator.signature.input, DTYPES)
            if self._target.dtypes
            else EVERY_DTYPE
        )
        return (check for check in checks if check.typing[0] in ("", *declared))

    def obstacles(self) -> Iterator[tuple[Check, str]]:
        """For each selected entry point that gets no call, the check that says why."""
        if self._options.command in ("certify", "fuzz", "accuracy") and not self._options.cases:
            for api in self._selected:
                if reason := self._operators.reason_not_to_test(api):
                    yield Check(api, "status", "support"), reason
                elif self._options.range and self._options.op and not self._fuzz_dtypes(self._operators[api]):
                    yield Check(api, "value", "range"), OUTSIDE_THE_RANGE

    def certify(self) -> Iterator[Task]:
        options = self._options
        if options.cases:
            yield from self._cases()
            return
        has_switch = parse_backend(options.backend).has_determinism_switch
        for operator in self._entry_points():
            for check in self._checks(operator):
                if self._wanted(check.typing[0]) and (has_switch or check.mode != "default-determinism"):
                    yield Task(check)
            if options.level in _FUZZ_CALLS and self._fuzz_dtypes(operator):
                calls = _FUZZ_CALLS[options.level] // (1 if operator.deep else 5)
                yield Task(
                    Check(operator.api, "fuzz", "round"),
                    partial(_bounded_fuzz, operator, self._fuzz_dtypes(operator), calls),
                )
        if options.level == "full":
            yield from self._sweeps(in_place_too=True)

    def _cases(self) -> Iterator[Task]:
        def task(file: str, case: Case) -> Task:
            check = Check(case.api, "case", f"{file}/{case.name}", case.dtypes())
            reason = case.reason_to_skip(self._target.line)
            obstacle = self._operators.reason_not_to_test(case.api)
            if case.of_a_model:
                return model_cases.task(check, case, f"{file}/{case.name}", reason or obstacle)
            if self._options.pages and obstacle not in NOT_PROMISED:
                reason = reason or obstacle
            return _skipped(check, reason) if reason else Task(check, partial(_send_case, case))

        for file in self._options.cases:
            for case in file.cases:
                named = not self._options.op or case.api in self._selected
                if named and case.may_have(self._options.dtype):
                    yield task(file.name, case)

    def accuracy(self) -> Iterator[Task]:
        for operator in self._entry_points():
            level, span = self._options.level, self._options.range
            checks = tiny_checks(operator) if level == "tiny" else value_checks(operator, level)
            if span:
                typings = map(operator.typing_for, self._fuzz_dtypes(operator))
                checks = (range_check(operator, typing, span, level) for typing in typings)
            yield from (Task(check) for check in checks if check.measured and self._wanted(check.typing[0]))
        if self._options.against:
            yield from _means(self._sources())
        if self._options.exhaustive:
            sweeps = list(self._sweeps(in_place_too=False))
            if not sweeps:
                raise UsageError(
                    "--exhaustive sweeps float32, or pairs of 16-bit floats, through an elementwise "
                    "operator, and the selection has none"
                )
            yield from sweeps

    def _sweeps(self, in_place_too: bool) -> Iterator[Task]:
        for operator in self._entry_points():
            if not operator.signature.in_place or (in_place_too and operator.deep):
                shards = sweep.shards_of(operator)
                yield from (
                    Task(check, procedure) for check, procedure in shards if self._wanted(check.typing[0])
                )

    def _fuzz_dtypes(self, operator: Operator) -> list[str]:
        dtypes = [typing[0] for typing in operator.natural_typings if self._wanted(typing[0])]
        if span := self._options.range:
            floats = [dtype for dtype in dtypes if dtype in FLOATS and operator.is_elementwise]
            return [dtype for dtype in floats if (ends := numbers.patterns_within(dtype, span))[0] <= ends[1]]
        return dtypes

    def _sources(self) -> list[CallSource]:
        from conformance.sources.fuzz_calls import CallSource

        return [
            CallSource(each, dtypes, self._options.range)
            for each in self._entry_points()
            if (dtypes := self._fuzz_dtypes(each))
        ]

    def fuzz(self) -> Iterator[Task]:
        from conformance.sources.fuzz_search import Clock, search

        options = self._options
        sources = self._model_sources() if options.cases else self._sources()
        if not sources:
            return
        yield from (
            task
            for task in self.replay()
            if task.check.api in {each.operator.api for each in sources} or task.check.api in self._selected
        )
        if options.against:
            yield from _means(sources)
        rounds = math.ceil(options.time / len(sources) / _ROUND_SECONDS)
        clock = Clock(options.time / len(sources) / rounds)
        for number in range(rounds * options.lanes):
            for source in sources:
                yield Task(
                    Check(source.operator.api, "fuzz", f"round-{number}"),
                    partial(search, source, clock=clock),
                )

    def _model_sources(self) -> list[CallSource]:
        from conformance.sources.fuzz_calls import CallSource

        cases: dict[str, list[Case]] = {}
        for file in self._options.cases:
            if not file.model:
                raise UsageError(
                    f"fuzz --cases takes a model's dump, trace or profile, and {file.name} is none"
                )
            for case in file.cases:
                is_named = not self._options.op or case.api in self._selected
                if is_named and case.may_have(self._options.dtype) and not case.skip:
                    cases.setdefault(case.api, []).append(case)
        return [
            CallSource(
                self._operators[api],
                list(dict.fromkeys(each.dtypes()[0] for each in own)),
                self._options.range,
                starts=own,
            )
            for api, own in cases.items()
            if not self._operators.reason_not_to_test(api)
        ]

    def replay(self) -> Iterator[Task]:
        for finding in self._options.findings:
            if self._options.command == "replay":
                if finding.operators_file and not self._options.operators:
                    name = Path(finding.operators_file).name
                    raise UsageError(f"{finding.api} is declared in {name}; name that file with --operators")
                self._operators[finding.api]  # refuses an operator that this installation lacks
            mode: Mode = "plain" if finding.deterministic else "default-determinism"
            if finding.cache:
                mode = "cache"
            yield Task(Check(finding.api, "replay", finding.id, mode=mode), partial(replay, finding))

    def judge(self) -> Iterator[Task]:
        assert self._options.dump
        if (dump := self._options.dump).of_a_model:
            from conformance.sources import model_dump

            yield from model_dump.tasks(Path(dump.input), self._operators)
            return
        if dump.expected:
            for number, (got, expected) in enumerate(golden.load_pairs(dump)):
                check = Check(
                    dump.api, "value", f"golden-{number}" if number else "golden", (got.dtype.name,) * 2
                )
                yield Task(check, partial(golden.judge_pair, got, expected, self._options.profile))
            return
        dumped = dumps.load_dump(self._options.dump, self._operators[self._options.dump.api])
        yield Task(Check(dump.api, "value", "dump", dumped.call.dtypes, measured=True), dumped.judge)

    def selfcheck(self) -> Iterator[Task]:
        from conformance.selfcheck.examine import tasks

        return tasks(self._options, self._environment, plan)


def _means(sources: list[CallSource]) -> Iterator[Task]:
    from conformance.sources.fuzz_means import compare_means

    for source in sources:
        for typing in (source.operator.typing_for(dtype) for dtype in source.dtypes if dtype in FLOATS):
            yield Task(Check(source.operator.api, "fuzz", "means", typing), partial(compare_means, source))


def _bounded_fuzz(operator: Operator, dtypes: list[str], calls: int, check_run: CheckRun) -> None:
    from conformance.sources.fuzz_calls import CallSource
    from conformance.sources.fuzz_search import search

    search(CallSource(operator, dtypes, largest_power=17 if operator.deep else 14), check_run, calls)
