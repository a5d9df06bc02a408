"""A worker holds one process's backends, and turns checks into results."""

from __future__ import annotations

import socket
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from cases.checks.listing import Check, Mode
from cases.policy.waivers import in_force
from conformance.backends.registry import parse_backend
from conformance.execution.hosts import Host, host_for
from conformance.execution.sender import Sender
from conformance.judging.judge import Judge
from conformance.lookup import registry_of, setup_of
from conformance.workers.check_run import CheckRun, KnownFaults
from conformance.workers.health import Health
from reports.schema.records import Environment, Options, Result


@dataclass(frozen=True)
class Task:
    check: Check
    procedure: Callable[[CheckRun], Result | None] = CheckRun.run_calls
    """It may return a Result of its own in place of the check_run's."""


class Worker:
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
            setup_of(options, environment.line, environment.docs, card),
        )
        judge = Judge(
            registry_of(options, environment.target),
            options.profile,
            options.strict,
            samples=bool(options.cases),
        )
        is_switched_on = environment.versions.get("determinism") == "on"
        host = host or host_for(spec, setup, options.timeout)
        self._sender = Sender(host, judge, margin=options.margin, is_switched_on=is_switched_on)
        if options.against and against:
            # Held to the same pages, so that the two verdicts can be compared.
            target = replace(against.target, line=environment.line, docs=environment.docs)
            self._sender.other = Sender(
                host_for(parse_backend(options.against), setup, options.timeout),
                Judge(registry_of(options, target), options.profile),
            )
        self._senders: dict[Mode, Sender] = {"plain": self._sender}
        if spec.has_executor_cache:
            cached = host_for(spec, replace(setup, cache=True), options.timeout)
            self._senders["cache"] = Sender(
                cached, judge, uncached=self._sender, is_switched_on=is_switched_on
            )
        if spec.has_determinism_switch:
            unswitched = host_for(spec, replace(setup, deterministic=False), options.timeout)
            self._senders["default-determinism"] = Sender(unswitched, judge, deterministic=False)
        waivers = in_force(options.waivers, environment.soc, environment.line, environment.cann)
        self.known_faults = KnownFaults(waivers)
        self._health = Health(judge.operators.catalogue)

    def run(self, task: Task) -> Result:
        started, check = time.perf_counter(), task.check
        if reason := self._health.reason_to_skip(check):
            result = Result(id=check.id, api=check.api, kind=check.kind, verdict="skipped", message=reason)
        else:
            check_run = CheckRun(
                check, self._senders.get(check.mode, self._sender), self.known_faults, self._seed
            )
            result = task.procedure(check_run) or check_run.result()
            # A waived death must not end the testing of everything else.
            if check_run.fatal and result.verdict == "fail" and self.known_faults.investigates:
                self._health.note_death(check, check_run.fatal, self._sender)
        result.host, result.card, result.seconds = (
            socket.gethostname(),
            self._card,
            round(time.perf_counter() - started, 4),
        )
        return result

    def close(self) -> None:
        for sender in (*self._senders.values(), self._sender.other):
            if sender:
                sender.host.close()
