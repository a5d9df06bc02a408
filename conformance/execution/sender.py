"""Sends Calls to a backend and has them judged."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import raw
from cases.inputs.layouts import with_another_prefill
from cases.messages import msg
from cases.rules.expectation import Expectation
from conformance.backends.protocol import Observation, Outcome
from conformance.execution.hosts import Host
from conformance.judging import differential
from conformance.judging.judge import Judge
from conformance.judging.judgement import Fault, Judgement, show
from conformance.judging.memory import same_bits
from conformance.judging.tally import Tally

_REMEMBERED_CALLS = 24
_REMEMBERED_ELEMENTS = 2**19


@dataclass
class Sender:
    host: Host
    judge: Judge
    other: Sender | None = None
    """The backend that a differential run compares with."""
    margin: float = 1
    uncached: Sender | None = None
    """Set on a sender whose executor cache is on: the same backend with it off."""
    deterministic: bool = True
    """What the backend was asked for. Most backends have no such switch."""
    is_switched_on: bool = False
    """Whether the backend has turned the library's determinism switch on."""
    history: deque[Call] = field(default_factory=lambda: deque(maxlen=_REMEMBERED_CALLS))
    probed: dict[object, Any] = field(default_factory=dict)
    """What triage has learned from small calls, which it would otherwise send again for each fault."""

    def send(
        self,
        call: Call,
        tally: Tally | None = None,
        earlier: Judgement | None = None,
        expectation: Expectation | None = None,
    ) -> Judgement:
        """Send one call. With `earlier`, the judgement of the same call, the bits are compared."""
        expectation = expectation or self.judge.expect(call)
        if expectation.unsafe:
            call = replace(call, stage1_only=True)
        if reason := self.judge.reason_not_to_send(call, expectation):
            return Judgement(call, expectation, Observation(Outcome(skipped=reason)), "skipped", note=reason)
        observation = self.host.run(call)
        if call.elements <= _REMEMBERED_ELEMENTS:
            self.history.append(call)
        if earlier and not observation.outcome.fatal and not earlier.observation.outcome.fatal:
            difference = _difference(earlier, observation)
            if not difference or self.judge.operators[call.api].must_repeat(self.is_switched_on):
                return _repeated(earlier, observation, difference)
        judgement = self.judge.judge(call, expectation, observation, tally)
        if unwritten := _unwritten(judgement):
            self._try_another_prefill(judgement, unwritten)
        if self.other:
            statuses_apply = self.judge.target.aclnn and self.other.judge.target.aclnn
            baseline = self.other.send(call, tally and tally.of_the_other())
            differential.compare(judgement, baseline, self.margin, statuses_apply)
        return judgement

    def _try_another_prefill(self, judgement: Judgement, unwritten: Fault) -> None:
        """The library may have written a wrong value that equals the prefill."""
        second = with_another_prefill(judgement.call, judgement.results())
        observation, key = self.host.run(second), unwritten.tensor
        if key in observation.storages and same_bits(observation.storages[key], second.outputs[key].storage):
            return
        again = self.judge.judge(second, judgement.expectation, observation)
        if not again.executed or _unwritten(again):
            return
        # Where any value is right, the same bits once more show that the first were written too.
        if again.faults or again.results()[key].tobytes() == judgement.results()[key].tobytes():
            judgement.faults = again.faults

    def play(self, calls: Sequence[Call], repeat: int) -> Iterator[Judgement]:
        """Send a sequence over and over. Each result is compared with the first of its call."""
        first: dict[int, Judgement] = {}
        for _ in range(repeat):
            for call in calls:
                judgement = self.send(call, earlier=first.get(id(call)))
                first.setdefault(id(call), judgement)
                yield judgement

    def restart(self) -> None:
        self.host.close()
        self.history.clear()
        self.judge.recent_draws.clear()


def _unwritten(judgement: Judgement) -> Fault | None:
    return next((fault for fault in judgement.faults if fault.name == ("memory", "unwritten")), None)


def _repeated(earlier: Judgement, observation: Observation, difference: Fault | None) -> Judgement:
    judgement = Judgement(
        earlier.call, earlier.expectation, observation, earlier.status_verdict, executed=earlier.executed
    )
    judgement.judged, judgement.undefined, judgement.note = earlier.judged, earlier.undefined, earlier.note
    if difference:
        judgement.faults.append(difference)
    return judgement


def _difference(earlier: Judgement, second: Observation) -> Fault | None:
    first = earlier.observation
    before, after = (
        (seen.outcome.status, seen.outcome.run_status, seen.outcome.overruns) for seen in (first, second)
    )
    if before != after:
        return Fault(
            "determinism",
            "varies",
            msg("statuses and overruns {before}, as before", before=before),
            str(after),
        )
    for name, storage in second.storages.items():
        if not same_bits(first.storages[name], storage):
            differs = raw(first.storages[name]) != raw(storage)
            if name in earlier.defined:  # a device may leave anything in the rest of that output
                view = earlier.call.outputs[name].view(differs)
                view[...] &= (np.arange(view.size) < earlier.defined[name]).reshape(view.shape)
            if not (changed := np.flatnonzero(differs)).size:
                continue
            old, new = (show(values[changed[0], ...]) for values in (first.storages[name], storage))
            expected = msg(
                "{value} at index {index} of {name}'s storage, as before",
                value=old,
                index=changed[0],
                name=name,
            )
            return Fault("determinism", "varies", expected, new, changed.size)
    return None
