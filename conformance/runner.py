"""A runner holds one worker's backends, and turns checks into results."""

from __future__ import annotations

import socket
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from cases.checks import Check, Mode
from conformance.backends.hosts import Host, host_for
from conformance.backends.protocol import Setup
from conformance.backends.registry import parse_backend
from conformance.bench import Bench
from conformance.health import Health
from conformance.judging.judge import Judge
from conformance.survey import selected_apis
from conformance.trial import Casebook, Trial
from reports.records import Environment, Options, Result


@dataclass(frozen=True)
class Task:
    check: Check
    procedure: Callable[[Trial], Result | None] = Trial.run_calls
    """It may return a Result of its own in place of the trial's."""


class Runner:
    def __init__(
        self,
        options: Options,
        environment: Environment,
        against: Environment | None = None,
        card: int = 0,
        host: Host | None = None,
    ) -> None:
        """`host` replaces the backend that the options name."""
        self._seed, self._card = options.seed, card
        spec, setup = (
            parse_backend(options.backend),
            Setup({}, environment.line, environment.docs, card, selected_apis(options)),
        )
        judge = Judge(environment.target, options.profile, options.strict)
        self._bench = Bench(host or host_for(spec, setup, options.timeout), judge, margin=options.margin)
        if options.against and against:
            # Held to the same pages, so that the two verdicts can be compared.
            target = replace(against.target, line=environment.line, docs=environment.docs)
            self._bench.other = Bench(
                host_for(parse_backend(options.against), setup, options.timeout),
                Judge(target, options.profile),
            )
        self._benches: dict[Mode, Bench] = {"plain": self._bench}
        if spec.has_executor_cache:
            cached = host_for(spec, replace(setup, cache=True), options.timeout)
            self._benches["cache"] = Bench(cached, judge, uncached=self._bench)
        if spec.has_determinism_switch:
            unswitched = host_for(spec, replace(setup, deterministic=False), options.timeout)
            self._benches["default-determinism"] = Bench(unswitched, judge, deterministic=False)
        waivers = enumerate(options.waivers)
        self.casebook = Casebook(
            {
                k: waiver
                for k, waiver in waivers
                if waiver.applies_to(environment.soc, environment.line, environment.cann)
            }
        )
        self._health = Health()

    def run(self, task: Task) -> Result:
        started, check = time.perf_counter(), task.check
        if reason := self._health.reason_to_skip(check):
            result = Result(id=check.id, api=check.api, kind=check.kind, verdict="skipped", message=reason)
        else:
            trial = Trial(check, self._benches.get(check.mode, self._bench), self.casebook, self._seed)
            result = task.procedure(trial) or trial.result()
            # A waived death must not end the testing of everything else.
            if trial.fatal and result.verdict == "fail" and self.casebook.investigates:
                self._health.note_death(check, trial.fatal, self._bench)
        result.host, result.card, result.seconds = (
            socket.gethostname(),
            self._card,
            round(time.perf_counter() - started, 4),
        )
        return result

    def close(self) -> None:
        for bench in (*self._benches.values(), self._bench.other):
            if bench:
                bench.host.close()
