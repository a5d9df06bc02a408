"""Turns a fault into a reproducer: shrunk, and tried again on a freshly started backend."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from cases.abi.call import Call
from cases.abi.stored import StoredCall, StoredTensor
from cases.messages import msg, phrase
from conformance.execution.sender import Sender
from conformance.judging.judgement import Fault, Judgement
from conformance.triage.diagnosis import alone, diagnose, typing_of
from conformance.triage.shrinking import Shrinker
from reports.schema.records import Baseline, Reproducer, Spot

SHRINK_SECONDS = 8
_SEARCH_SECONDS = 8
_TRIMMING_SECONDS = 30  # each try restarts the backend, and there are at most ten
_MOST_REPEATS = 20_000
_NAMED_CALLS = 3
_SMALL_ENOUGH = 64  # elements of a call that hangs; each step of shrinking it costs a whole timeout


@dataclass(frozen=True)
class Evidence:
    judgement: Judgement
    fault: Fault
    before: Sequence[Call] = ()
    repeat: int = 1
    confirmed: bool = False

    @property
    def message(self) -> str:
        text = self.fault.describe(self.judgement.call)
        if not (self.before and self.confirmed):
            return text
        calls = "; ".join(map(str, self.before[-_NAMED_CALLS:]))
        if len(self.before) > _NAMED_CALLS:
            calls = msg("{calls}; and others", calls=calls)
        return msg("{text}. It is wrong only after an earlier call: {calls}", text=text, calls=calls)

    def reproducer(self, sender: Sender) -> Reproducer:
        call, expectation, other = self.judgement.call, self.judgement.expectation, self.judgement.baseline
        statuses = [*expectation.documented, *([] if sender.judge.strict else expectation.deviations)]
        baseline = None
        if other and self.fault.kind == "regression":
            status, name = other.observation.outcome.status, next(iter(call.outputs), "")
            output = (
                StoredTensor.of(replace(call.outputs[name], storage=other.observation.storages[name]))
                if other.executed and len(call.outputs) == 1
                else None
            )
            baseline, statuses = Baseline(status=status, output=output, margin=sender.margin), [status]
        return Reproducer(
            calls=[StoredCall.of(each) for each in (*self.before, call)],
            repeat=self.repeat,
            cache=sender.uncached is not None,
            deterministic=sender.deterministic,
            detail=self.fault.detail,
            confirmed=self.confirmed,
            expected=self.fault.expected,
            actual=self.fault.actual,
            statuses=statuses,
            spots=self._spots(),
            baseline=baseline,
            rules=self._rules(sender),
        )

    def _spots(self) -> list[Spot]:
        spot, outputs = self.fault.spot, self.judgement.call.outputs
        if spot and spot.checksum:  # one output may be right by itself, and wrong only beside another
            return [self.judgement.checksum(key) for key, tensor in outputs.items() if tensor.size]
        return [spot] if spot else []

    def _rules(self, sender: Sender) -> list[str]:
        operator = sender.judge.operators[self.judgement.call.api]
        page, broken = operator.promise.page, self.judgement.expectation.broken
        rules = [
            msg(
                "{page} ({source}) gives status {status} when {text}.",
                page=page,
                source=phrase(rule.source),
                status=rule.status,
                text=phrase(rule.text),
            )
            for rule in broken
        ]
        if self.judgement.expectation.valid:
            rules.append(msg("{page} lists these dtypes and arguments as supported.", page=page))
        if self.fault.ulp and (limits := operator.truths.ulp_limits):
            rules.append(msg("The accuracy limit comes from: {source}.", source=phrase(limits.source)))
        return rules


def shrunk(sender: Sender, judgement: Judgement, fault: Fault, seconds: float = SHRINK_SECONDS) -> Evidence:
    best = Evidence(judgement, fault, fault.before)

    def fails(call: Call) -> bool:
        nonlocal best
        attempt = sender.send(call)
        if not attempt.faults or attempt.expectation.broken != judgement.expectation.broken:
            return False
        for other in diagnose(sender, attempt):
            if other.name == fault.name and (not fault.bands or set(fault.bands[:1]) & set(other.bands)):
                best = Evidence(attempt, other)
                return True
        return False

    call, suspect, operator = judgement.call, None, sender.judge.operators[judgement.call.api]
    rules = {rule.id for rule in (*judgement.expectation.broken, *judgement.expectation.silent)}
    if fault.kind == "determinism" or fault.before or rules & {"null", "null-result", "empty-list"}:
        return best
    if judgement.errors and fault.index is not None:
        single = alone(operator, call, fault)
        if fails(single):
            return best
        suspect = None if call.signature.input_lists else single.operands
    worth_the_wait = fault.kind != "hang" or call.input.size > _SMALL_ENOUGH
    if worth_the_wait and not call.stage1_only and "complex32" not in call.dtypes:
        Shrinker(operator, typing_of(operator, call), call, fails, seconds).shrink(suspect)
    return best


def confirmed(sender: Sender, small: Evidence, original: Evidence, history: Sequence[Call]) -> Evidence:
    """Find the shortest sequence that shows the fault from a fresh start, where `history` led up to it."""
    deadline = time.monotonic() + _SEARCH_SECONDS

    def shows(evidence: Evidence) -> Evidence | None:
        sender.restart()
        calls = [*evidence.before, evidence.judgement.call]
        for count, judgement in enumerate(sender.play(calls, evidence.repeat)):
            if judgement.call.args is calls[-1].args and _is_the_same(evidence, judgement):
                rounds = count // len(calls) + 1
                # A fault that comes by chance needs room to come again.
                repeat = (
                    min(max(20 * rounds, 200), _MOST_REPEATS)
                    if rounds > 1 or evidence.fault.cause == "varies"
                    else 1
                )
                return replace(evidence, repeat=repeat, confirmed=True)
            if time.monotonic() > deadline:
                break
        return None

    if found := shows(small):
        return found
    whole = replace(original, before=history, repeat=2)
    for candidate in _sequences(original, history):
        if time.monotonic() > deadline:
            break
        if found := shows(candidate):
            deadline = time.monotonic() + _TRIMMING_SECONDS
            return _without_bystanders(found, shows) if len(found.before) > 1 else found
    return replace(whole, repeat=200)


def _is_the_same(evidence: Evidence, judgement: Judgement) -> bool:
    """Results that vary can be wrong in any way. Any other fault must be of the kind first seen."""
    kinds = {fault.kind for fault in judgement.faults}
    if evidence.fault.kind == "determinism":
        return bool(kinds)
    return not kinds.isdisjoint(fault.kind for fault in evidence.judgement.faults)


def _sequences(original: Evidence, history: Sequence[Call]) -> Iterator[Evidence]:
    yield replace(original, repeat=30)
    yield replace(original, before=history[-1:], repeat=3)
    yield replace(original, before=history, repeat=3)
    yield replace(original, repeat=_MOST_REPEATS // 4)


def _without_bystanders(found: Evidence, shows: Callable[[Evidence], Evidence | None]) -> Evidence:
    """Halve the earlier calls while either half is enough."""
    while len(found.before) > 1:
        middle = len(found.before) // 2
        halves = (
            replace(found, before=half, repeat=3) for half in (found.before[middle:], found.before[:middle])
        )
        shorter = next(filter(None, map(shows, halves)), None)
        if shorter is None:
            break
        found = shorter
    return found
