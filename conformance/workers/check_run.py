"""Gathers what the calls of one check showed into one Result."""

from __future__ import annotations

import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from cases.abi.call import Call
from cases.checks.listing import Check
from cases.inputs.randomness import Stream
from cases.messages import join, phrase, plural
from cases.policy.waivers import InForce
from cases.rules.deviations import DEVIATIONS
from cases.rules.expectation import Expectation
from conformance.backends.protocol import Outcome
from conformance.execution.sender import Sender
from conformance.judging.judgement import Fault, Judgement
from conformance.judging.tally import Tally
from conformance.triage import evidence
from conformance.triage.diagnosis import diagnose
from conformance.triage.evidence import Evidence
from reports.analysis.unsent import ALL_SENT, CUT_SHORT, DEATHS, NOT_SENT
from reports.schema.extent import as_one
from reports.schema.records import Failure, OutputAccuracy, Result, Verdict, Work, waiver_covering


@dataclass
class KnownFaults:
    """What one worker knows across its checks."""

    waivers: InForce = field(default_factory=InForce)
    """Those that apply to this SoC and release, by their index in the file."""
    investigates: bool = True
    shown: dict[tuple[str, ...], float] = field(default_factory=dict)
    """The faults that have a reproducer, and the largest error among those."""
    findings: defaultdict[tuple[str, ...], dict[frozenset[str], float]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    """For each fault, the groups of bands that calls have linked, with `largest_confirmed` for each."""
    stateless: set[tuple[str, ...]] = field(default_factory=set)
    """The faults that a single call was seen to show on a fresh backend."""
    stateful: set[tuple[str, ...]] = field(default_factory=set)
    """The faults that were seen to need an earlier call."""
    reproduces_alone: dict[tuple[str, ...], bool] = field(default_factory=dict)
    """For the faults of calls that were sent in between: whether they need no earlier call."""
    seconds_investigating: float = 0
    waived_deaths: Counter[str] = field(default_factory=Counter)
    """By kind."""

    def largest_confirmed(self, name: tuple[str, ...], fault: Fault, now: float = -1) -> float:
        """The largest error that a fresh backend has shown for the finding that this fault joins, or -1."""
        groups = self.findings[name]
        joined = [bands for bands in groups if not bands.isdisjoint(fault.bands)]
        largest = groups[frozenset(fault.bands).union(*joined)] = max([now, *map(groups.pop, joined)])
        return largest


def _failure(call: Call, fault: Fault) -> Failure:
    parts = list(fault.parts) if fault.kind in ("value", "regression") else []
    return Failure(
        kind=fault.kind,
        cause=fault.cause,
        api=call.api,
        dtype=call.dtypes[0],
        out_dtype=call.dtypes[1],
        message="",
        count=0,
        ulp=fault.ulp,
        span=as_one(parts)[:2] if parts else None,
        parts=parts if len(parts) > 1 else [],
        other_spans=dict(fault.other_spans) if fault.kind == "value" else {},
    )


def _by_output(tallies: Mapping[tuple[str, str], Tally], dtype: str) -> list[OutputAccuracy]:
    return [
        OutputAccuracy(output=name, dtype=dtype, out_dtype=out_dtype, bands=bands)
        for (name, out_dtype), each in tallies.items()
        if (bands := each.bands())
    ]


def _add_outputs(result: Result, tally: Tally, dtype: str, out_dtype: str) -> None:
    result.accuracy_by_output += _by_output(tally.outputs, dtype)
    if other := tally.other:
        result.accuracy_against += _by_output({("", out_dtype): other, **other.outputs}, dtype)


def _batches(calls: Iterable[Call]) -> Iterator[list[Call]]:
    """Short calls cost a sixth less if several are made at once, while that code is in the CPU's caches."""
    batch: list[Call] = []
    for call in calls:
        batch.append(call)
        if len(batch) == _BATCH_CALLS or call.elements > _BATCH_ELEMENTS:
            yield batch
            batch = []
    yield batch


class CheckRun:
    def __init__(self, check: Check, sender: Sender, known_faults: KnownFaults, seed: int) -> None:
        self.check, self.sender, self.stream = check, sender, Stream(seed, check.id)
        sender.judge.recent_draws.clear()  # a result must not depend on which checks this worker had before
        self.tally = Tally() if check.measured else None
        self.tallies: dict[tuple[str, str], Tally] | None = None
        """By dtypes, for a check that mixes them."""
        self.details: dict[str, str] = {}
        self.notes: Counter[str] = Counter()
        self.fatal: Fault | None = None
        """The crash or the hang after which the check should not go on."""
        self._deaths: Counter[str] = Counter()
        self.known_faults = known_faults
        self._verdicts: Counter[Verdict] = Counter()
        self._deviations: Counter[str] = Counter()
        self._failures: dict[tuple[object, ...], Failure] = {}
        self._elements = self._promised = self._compared = 0
        self._skipped: Counter[str] = Counter()
        self._unjudged: Counter[str] = Counter()
        self.judged_calls: Counter[str] = Counter()
        """By the first input's dtype."""
        self._judged_elements: Counter[str] = Counter()
        self.seconds_investigating = 0.0
        self._last: tuple[Outcome, Expectation] | None = None

    def run_calls(self) -> None:
        """The usual procedure. It counts the calls that a crash or a hang keeps it from sending."""
        first: dict[int, tuple[Call, Judgement]] = {}
        calls = (
            prepared
            for batch in _batches(self.check.calls(self.stream))
            for prepared in [(call, self.sender.judge.expect(call)) for call in batch]
        )
        for call, expectation in calls:
            judgement = self.send(call, first[id(call)][1] if id(call) in first else None, expectation)
            if self.check.kind == "determinism":
                first.setdefault(id(call), (call, judgement))
            if judgement.faults and not self.known_faults.investigates:
                return
            if self.fatal:
                self._skipped += Counter(NOT_SENT for _ in calls)
                return

    def send(
        self, call: Call, earlier: Judgement | None = None, expectation: Expectation | None = None
    ) -> Judgement:
        history = tuple(self.sender.history)
        tally = self.tally
        # Figures for the longest calls would take most of a fuzzer's time.
        if self.tallies is not None and call.elements <= _MEASURED_ELEMENTS and all(call.dtypes):
            tally = self.tallies.setdefault(call.dtypes, Tally(ties_to_settle=0))
        judgement = self.sender.send(call, tally, earlier, expectation)
        if not self._belongs_to_another_check(judgement):
            self.record(judgement, history)
        return judgement

    def _belongs_to_another_check(self, judgement: Judgement) -> bool:
        """Some checks send calls of other dtypes or operators in between. Those have checks of their own."""
        call, known = judgement.call, self.known_faults.reproduces_alone
        if self.check.kind == "determinism" and call.api != self.check.api:
            return True
        if self.check.kind not in ("determinism", "cache") or call.dtypes[0] == self.check.typing[0]:
            return False
        if any(fault.kind in ("determinism", "crash", "hang") for fault in judgement.faults):
            return False
        operator = self.sender.judge.operators[call.api].name
        names = {(operator, *fault.name) for fault in judgement.faults}
        known |= dict.fromkeys(names & self.known_faults.stateless - set(known), True)
        if names - set(known):
            self.sender.restart()
            alone = {(operator, *fault.name) for fault in self.sender.send(call).faults}
            known |= {name: name in alone for name in names}
        return bool(names) and all(known[name] for name in names)

    def record(self, judgement: Judgement, history: Sequence[Call] = ()) -> None:
        """Count a call, and look into any fault that it has."""
        self.count(judgement)
        for fault in diagnose(self.sender, judgement) if judgement.faults else ():
            book, found = self.known_faults, None
            name = (self.sender.judge.operators[judgement.call.api].name, *fault.name)
            if book.investigates and self._waiver_for(_failure(judgement.call, fault)) is None:
                started = time.monotonic()
                found = self._investigate(name, Evidence(judgement, fault), history)
                self.seconds_investigating += time.monotonic() - started
                book.seconds_investigating += time.monotonic() - started
            if name in book.stateful and name not in book.stateless:
                fault = replace(fault, kind="determinism", cause="earlier-call", bands=())
            failure = self.fail(judgement, fault)
            if found and (found.confirmed or not failure.reproducer):
                failure.reproducer, failure.message = found.reproducer(self.sender), found.message

    def count(self, judgement: Judgement) -> None:
        # Not the judgement itself, which would keep the call's storages alive.
        self._last = judgement.observation.outcome, judgement.expectation
        self._verdicts[judgement.verdict] += 1
        if judgement.deviations:
            self._deviations.update(judgement.deviations)
        for fault in judgement.deviating:
            if fault.kind == "value" and f"example of {fault.cause}" not in self.details:
                self.details[f"example of {fault.cause}"] = fault.describe(judgement.call)
        elements = max((tensor.size for tensor in judgement.call.inputs.values()), default=0)
        self._elements += elements if judgement.executed else 0
        self._promised += judgement.promised
        if judgement.status_verdict == "skipped":
            self._skipped[judgement.note] += 1
        elif judgement.undefined:
            self._unjudged[judgement.note] += 1
        elif judgement.partly:
            self._unjudged[judgement.partly] += 1
        if judgement.judged:
            self.judged_calls[judgement.call.dtypes[0]] += 1
            self._judged_elements[judgement.call.dtypes[0]] += elements
        if other := judgement.baseline:
            self._compared += judgement.judged and other.judged
            if other.status_verdict == "skipped" and judgement.status_verdict != "skipped":
                self._unjudged[f"the other backend skipped them: {other.note}"] += 1
        if judgement.note:
            self.notes[judgement.note] += 1
        if judgement.about_the_other:
            self.details.setdefault("other backend", judgement.about_the_other)

    def _waiver_for(self, failure: Failure) -> int | None:
        return waiver_covering(failure, self.check.id, self.known_faults.waivers)

    def add(self, failure: Failure) -> None:
        """One that the check's calls show together."""
        failure.waiver = self._waiver_for(failure)
        self._failures[failure.cause, failure.message] = failure

    def fail(self, judgement: Judgement, fault: Fault) -> Failure:
        call = judgement.call
        new = _failure(call, fault)
        new.waiver = self._waiver_for(new)
        if fault.kind in DEATHS:
            self._note_death(fault, is_waived=new.waiver is not None)
        key = (
            fault.name,
            call.api,
            call.dtypes,
            new.waiver,
            fault.bands[:1],
            fault.ulp is None,
            not new.span,
        )
        failure = self._failures.setdefault(key, new)
        failure.count += fault.count
        failure.relative = max(failure.relative or 0, fault.relative or 0) or None
        failure.absorb_extent(new)
        failure.bands = list(dict.fromkeys([*failure.bands, *fault.bands]))
        # A description may judge the call again to find the cause, so only the ones that are kept get one.
        if failure is new or (fault.ulp or 0) > (failure.ulp or 0):
            failure.ulp = fault.ulp
            failure.message = failure.message if failure.reproducer else fault.describe(call)
        return failure

    def _note_death(self, fault: Fault, is_waived: bool) -> None:
        """The next calls would most likely repeat it. Only a waiver makes them worth the restarts."""
        kind, in_all = fault.kind, self.known_faults.waived_deaths
        self._deaths[kind] += 1
        if is_waived:
            in_all[kind] += 1
            self._unjudged["the calls ended in a waived crash or hang, so they gave no value"] += 1
        if (
            not is_waived
            or self._deaths[kind] >= _DEATHS_IN_A_CHECK[kind]
            or in_all[kind] >= _DEATHS_IN_ALL[kind]
        ):
            self.fatal = fault

    def _account_for_deaths(self) -> None:
        """The fuzzer and the sweep cannot count what they would still have sent."""
        ended_at_one = self.fatal and self._last and self._last[0].fatal
        if self.check.kind == "sweep" or (self.check.kind == "fuzz" and ended_at_one):
            self._skipped[CUT_SHORT] = 1
        elif NOT_SENT not in self._skipped:
            self.details[ALL_SENT] = "yes"

    def _investigate(
        self, name: tuple[str, ...], original: Evidence, history: Sequence[Call]
    ) -> Evidence | None:
        """Shrinking is slow, so each fault gets it once, and again only when a far larger error turns up."""
        book, fault = self.known_faults, original.fault
        key, largest = (*name, *fault.bands[:1]), book.largest_confirmed(name, fault)
        if key in book.shown and not (
            fault.bands and name in book.stateless and (fault.ulp or 0) > 2 * book.shown[key]
        ):
            return None
        book.shown[key] = fault.ulp or 0
        # A library with hundreds of faults must not hold the run up for hours.
        seconds = evidence.SHRINK_SECONDS / (1 + book.seconds_investigating / _PATIENT_SECONDS) ** 2
        found = evidence.shrunk(self.sender, original.judgement, fault, seconds)
        if (fault.ulp or 0) <= 2 * largest:  # a restart is slower still, and a finding shows only one example
            return found
        found = evidence.confirmed(self.sender, found, original, history)
        if found.confirmed and not found.before and found.repeat == 1:
            book.stateless.add(name)
            book.largest_confirmed(name, fault, fault.ulp or 0)
        elif found.confirmed and found.before and fault.cause != "executor-cache" and not fault.before:
            book.stateful.add(name)
        return found

    @property
    def _judged(self) -> int:
        return self.judged_calls.total()

    def result(self) -> Result:
        if self._deaths:
            self._account_for_deaths()
        check, failures = self.check, list(self._failures.values())
        standing = [failure for failure in failures if failure.waiver is None]
        faults = [failure for failure in standing if failure.cause not in DEVIATIONS]
        verdict: Verdict
        if faults:
            verdict, message = "fail", max(faults, key=lambda failure: failure.ulp or 0).message
        elif failures and not standing:
            verdict, message = "waived", failures[0].message
        elif self._deviations:
            verdict, message = "deviation", join((DEVIATIONS[name].summary for name in self._deviations), " ")
        elif not self._verdicts:
            verdict, message = "unspecified", "the operator has no call of this kind"
        else:
            verdict = next((each for each in _BEST_FIRST if self._verdicts[each]), "skipped")
            if verdict == "pass" and self._promised and not self._judged:
                verdict = "skipped" if self._skipped else "unspecified"
            message = join(itertools.islice(self._skipped if verdict == "skipped" else self.notes, 3))
            if verdict == "pass":
                message = join(
                    plural("{n} call(s) skipped: {why}", n, why=phrase(why))
                    for why, n in self._skipped.items()
                )
        result = Result(
            id=check.id, api=check.api, kind=check.kind, verdict=verdict, message=message, failures=failures
        )
        result.dtype, result.out_dtype = check.typing[:2]
        result.calls, result.elements = self._verdicts.total(), self._elements
        result.promised, result.compared = self._promised, self._compared
        result.judged = self._judged
        result.skipped, result.unjudged = dict(self._skipped), dict(self._unjudged)
        for dtype, calls in self.judged_calls.items() if check.kind == "fuzz" else ():
            result.work[dtype] = Work(calls=calls, elements=self._judged_elements[dtype])
        result.deviations, result.details = dict(self._deviations), self.details
        if self.tally:
            result.accuracy, result.curve = self.tally.bands(), self.tally.curve
            _add_outputs(result, self.tally, result.dtype, result.out_dtype)
        for dtypes, tally in (self.tallies or {}).items():
            if bands := tally.bands():
                result.accuracy_by_dtypes[" ".join(dtypes)] = bands
            _add_outputs(result, tally, *dtypes)
        if self._last and check.kind in ("status", "case") and verdict != "skipped" and result.calls == 1:
            outcome, expectation = self._last
            result.status = None if outcome.fatal or outcome.missing else outcome.status
            result.expected = expectation.documented
        return result


# A hang costs a whole timeout, a crash only a new process.
_DEATHS_IN_A_CHECK = {"crash": 100, "hang": 3}
_DEATHS_IN_ALL = {"crash": 2000, "hang": 30}  # for one worker
_PATIENT_SECONDS = 120
_BATCH_CALLS = 64
_BATCH_ELEMENTS = 2**16  # a longer call ends its batch
_MEASURED_ELEMENTS = 2**17
_BEST_FIRST: tuple[Verdict, ...] = ("pass", "unspecified")
