"""What each command runs. It depends on the options and environment alone, so all workers agree."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from cases.abi.call import Signature
from cases.abi.dtypes import FLOATS
from cases.abi.products import LINES
from cases.checks.listing import Check, Mode, checks_of, value_checks
from cases.errors import UsageError
from cases.families.base import Operator, Pair
from cases.families.unary import Elementwise
from cases.importers.recipe import Case
from cases.inputs import numbers
from cases.operators import OPERATOR_OF
from conformance.backends.registry import parse_backend
from conformance.run.survey import selected_operators
from conformance.sources import dumps, sweep
from conformance.sources.replay import replay
from conformance.workers.check_run import CheckRun
from conformance.workers.worker import Task
from reports.analysis.coverage import NOT_ON_THIS_LINE
from reports.schema.records import Environment, Options, Result

_ROUND_SECONDS = 3
_FUZZ_CALLS = {"standard": 80, "full": 2000}  # for each entry point, as part of certify


def plan(options: Options, environment: Environment) -> list[Task]:
    planner = _Planner(options, environment)
    steps: Callable[[], Iterator[Task]] = getattr(planner, options.command)
    tasks = list(_with_unique_ids(steps()))
    if not tasks:
        raise UsageError(f"the selection matches nothing {_scope(options, environment)}")
    return tasks + list(planner.unsupported())


def _scope(options: Options, environment: Environment) -> str:
    line = LINES[environment.line]
    if options.cases:
        return "in the case files"
    if options.command == "selfcheck":
        return f"in the catalogue that runs on {line}"
    promised = f"that the {environment.docs} pages promise for {line}"
    if options.range:
        return f"{promised}; --range keeps only elementwise operators, and float dtypes with a value in it"
    return promised


def _with_unique_ids(tasks: Iterator[Task]) -> Iterator[Task]:
    seen: Counter[str] = Counter()
    for task in tasks:
        check = task.check
        while check.id in seen:
            seen[task.check.id] += 1
            check = replace(task.check, name=f"{task.check.name}#{seen[task.check.id]}")
        seen[check.id] = 1
        yield task if check is task.check else replace(task, check=check)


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

    def _supported(self, operator: Operator) -> bool:
        return operator.support(self._target.line, self._target.docs) != "no"

    def _entry_points(self) -> list[tuple[Operator, Signature]]:
        operators = filter(self._supported, selected_operators(self._options))
        return [(operator, signature) for operator in operators for signature in operator.signatures]

    def _wanted(self, dtype: str) -> bool:
        """Checks that name no dtype are made in float32."""
        return not self._options.dtype or (dtype or "float32") in self._options.dtype

    def unsupported(self) -> Iterator[Task]:
        if self._options.command in ("certify", "fuzz", "accuracy") and not self._options.cases:
            for operator in selected_operators(self._options):
                if not self._supported(operator):
                    yield from (
                        _skipped(Check(each.api, "status", "support"), NOT_ON_THIS_LINE)
                        for each in operator.signatures
                    )

    def certify(self) -> Iterator[Task]:
        options = self._options
        if options.cases:
            yield from self._cases()
            return
        has_switch = parse_backend(options.backend).has_determinism_switch
        for operator, signature in self._entry_points():
            for check in checks_of(operator, signature, self._target, options.level):
                if self._wanted(check.pair[0]) and (has_switch or check.mode != "default-determinism"):
                    yield Task(check)
            if options.level in _FUZZ_CALLS and (pairs := self._fuzz_pairs(operator, signature)):
                yield Task(
                    Check(signature.api, "fuzz", "round"),
                    partial(_bounded_fuzz, signature, pairs, _FUZZ_CALLS[options.level]),
                )
        if options.level == "full":
            yield from self._sweeps(in_place_too=True)

    def _cases(self) -> Iterator[Task]:
        def task(file: str, case: Case) -> Task:
            check = Check(
                case.api, "case", f"{file}/{case.name}", case.dtypes(), lambda stream: [case.call(stream)]
            )
            reason = case.reason_to_skip(self._target.line)
            return _skipped(check, reason) if reason else Task(check)

        for file in self._options.cases:
            for case in file.cases:
                named = not self._options.op or OPERATOR_OF[case.api].name in self._options.op
                if named and self._wanted(case.dtypes()[0]):
                    yield task(file.name, case)

    def accuracy(self) -> Iterator[Task]:
        for operator, signature in self._entry_points():
            checks = value_checks(operator, signature, self._target, self._options.level)
            yield from (Task(check) for check in checks if check.measured and self._wanted(check.pair[0]))
        if self._options.exhaustive:
            sweeps = list(self._sweeps(in_place_too=False))
            if not sweeps:
                raise UsageError(
                    "--exhaustive sweeps float32 through an elementwise operator, and the selection has none"
                )
            yield from sweeps

    def _sweeps(self, in_place_too: bool) -> Iterator[Task]:
        for operator, signature in self._entry_points():
            if (
                isinstance(operator, Elementwise)
                and self._wanted("float32")
                and (in_place_too or not signature.in_place)
            ):
                for shard in range(sweep.SHARDS):
                    check = Check(
                        signature.api,
                        "sweep",
                        f"{shard * sweep.SHARD_SIZE:08x}",
                        ("float32", "float32"),
                        measured=True,
                    )
                    yield Task(check, partial(sweep.sweep, signature, shard))

    def _fuzz_pairs(self, operator: Operator, signature: Signature) -> list[Pair]:
        pairs = [pair for pair in operator.pairs(signature, self._target) if self._wanted(pair[0])]
        if span := self._options.range:
            floats = [pair for pair in pairs if pair[0] in FLOATS and isinstance(operator, Elementwise)]
            return [pair for pair in floats if (ends := numbers.patterns_within(pair[0], span))[0] <= ends[1]]
        return pairs

    def fuzz(self) -> Iterator[Task]:
        from conformance.sources.fuzz_calls import CallSource
        from conformance.sources.fuzz_search import Clock, search

        options = self._options
        pairs = {
            signature: self._fuzz_pairs(operator, signature) for operator, signature in self._entry_points()
        }
        sources = [
            CallSource(signature, its_pairs, options.range)
            for signature, its_pairs in pairs.items()
            if its_pairs
        ]
        if not sources:
            return
        yield from (
            task for task in self.replay() if OPERATOR_OF[task.check.api] in selected_operators(options)
        )
        rounds = math.ceil(options.time / len(sources) / _ROUND_SECONDS)
        clock = Clock(options.time / len(sources) / rounds)
        for number in range(rounds * options.lanes):
            for source in sources:
                yield Task(
                    Check(source.signature.api, "fuzz", f"round-{number}"),
                    partial(search, source, clock=clock),
                )

    def replay(self) -> Iterator[Task]:
        for finding in self._options.findings:
            mode: Mode = (
                "cache" if finding.cache else "plain" if finding.deterministic else "default-determinism"
            )
            yield Task(Check(finding.api, "replay", finding.id, mode=mode), partial(replay, finding))

    def judge(self) -> Iterator[Task]:
        assert self._options.dump
        call, result = dumps.load_dump(self._options.dump, self._target)
        yield Task(
            Check(call.api, "value", "dump", call.dtypes, measured=True),
            partial(dumps.judge_dump, call, result),
        )

    def selfcheck(self) -> Iterator[Task]:
        from conformance.selfcheck.examine import tasks

        return tasks(self._options, self._environment, plan)


def _bounded_fuzz(signature: Signature, pairs: list[Pair], calls: int, check_run: CheckRun) -> None:
    from conformance.sources.fuzz_calls import CallSource
    from conformance.sources.fuzz_search import search

    search(CallSource(signature, pairs, largest_power=17), check_run, calls)
