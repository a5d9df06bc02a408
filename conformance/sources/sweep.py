"""The exhaustive sweep: sends every float32 value, or every pair of 16-bit floats, in shards."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from cases.abi.call import Call, Typing
from cases.abi.dtypes import Array
from cases.checks.listing import Check
from cases.declaring.operator import Operator
from cases.declaring.truths import Mapped
from cases.families.elementwise.unary_inputs import UnaryInputs
from conformance.backends.protocol import Observation, Outcome
from conformance.execution.hosts import LendingHost
from conformance.execution.recorded import Recorded
from conformance.judging import mapped
from conformance.judging.judgement import Judgement
from conformance.judging.tally import Tally
from conformance.sources.sweep_buffers import Buffers
from conformance.sources.sweep_inputs import Inputs, Pairs, Singles
from conformance.sources.sweep_settling import Settler
from conformance.workers.check_run import CheckRun

SHARDS = 128
SHARD_SIZE = 2**32 // SHARDS
BINADE = 2**23
CALL_SIZE = 2**20
SAMPLE_STEP = 8191  # every this many results go into the histogram and the vendor's verdicts
_HALVES = ("float16", "bfloat16")

Given = tuple[Array, Array]
"""The numbers of some inputs, and what the backend gave for them."""


def shards_of(operator: Operator) -> Iterator[tuple[Check, Callable[[CheckRun], None]]]:
    for inputs in inputs_of(operator):
        for first in range(0, 2**32, SHARD_SIZE):
            check = Check(operator.api, "sweep", f"{first:08x}", inputs.typing, measured=True)
            yield check, partial(sweep, inputs, range(first, first + SHARD_SIZE, BINADE))


def inputs_of(operator: Operator) -> list[Inputs]:
    """One for each sweep that the entry point gets."""
    if not operator.is_elementwise or operator.signature.input_lists:
        return []
    signature = operator.signature
    tensors = signature.named("in", "inout")
    typings: list[Typing] = []
    # The scalars of a function of one tensor have a usual value. Others are a second operand.
    if len(tensors) == 1 and (isinstance(operator.inputs, UnaryInputs) or not signature.named("scalar")):
        typings = [operator.typing_for("float32")]
        if signature.named("dtype"):  # a cast, whose work is to round
            typings += [operator.typing_for("float32", {signature.output: out}) for out in _HALVES]
    elif len(tensors) == 2:
        typings = [operator.typing_for(dtype, dict.fromkeys(tensors, dtype)) for dtype in _HALVES]
    found = [
        (Singles if len(tensors) == 1 else Pairs)(operator, typing)
        for typing in typings
        if typing[1] in ("bool", "float32", *_HALVES) and operator.is_valid(typing)
    ]
    return [each for each in found if _truth_of(each)]


def _truth_of(inputs: Inputs) -> Mapped | None:
    call = inputs.call(range(2))
    truths = inputs.operator.truths.truth(call) if inputs.operator.expectation(call).valid else None
    return truths[0] if truths and len(truths) == 1 and isinstance(truths[0], Mapped) else None


def sweep(inputs: Inputs, firsts: Iterable[int], check_run: CheckRun, count: int = BINADE) -> None:
    """Judge the `count` inputs from each of `firsts`. It ends early if the backend dies or refuses them."""
    sweeper = _Sweeper(inputs, check_run)
    all(sweeper.run(first, count) for first in firsts)
    sweeper.finish()


class _Sweeper:
    """Whatever the fast paths leave open goes to the ordinary judge, which alone can fail a result."""

    def __init__(self, inputs: Inputs, check_run: CheckRun) -> None:
        host, truth = check_run.sender.host, _truth_of(inputs)
        assert isinstance(host, LendingHost) and truth and check_run.tally
        self._inputs, self._check_run, self._host = inputs, check_run, host
        self._judge, self._tally = check_run.sender.judge, check_run.tally
        self._grader = mapped.grader_for(
            inputs.operator, truth.readings[0], inputs.typing[1], self._judge.profile
        )
        self._expectation = self._judge.expect(inputs.call(range(2)))
        self._buffers: Buffers | None = None
        self._faultless: Judgement | None = None
        """Of an earlier call's status and memory. It stands for each call that ends in the same way."""
        self._settlers: list[Settler] = []
        self._sample: list[Given] = []
        self._has_faults = False

    def run(self, first: int, count: int) -> bool:
        settler = Settler(self._inputs, self._grader, first, count)
        self._settlers.append(settler)
        return all(self._send(start, settler) for start in range(first, first + count, CALL_SIZE))

    def _send(self, first: int, settler: Settler) -> bool:
        buffers = self._buffers = self._buffers or Buffers(self._host, self._inputs, CALL_SIZE)
        outcome = buffers.run(first)
        judgement = self._all_but_values(buffers, outcome)
        if judgement.executed:
            places = np.arange(-first % SAMPLE_STEP, CALL_SIZE, SAMPLE_STEP, dtype=np.uint32)
            self._sample.append((places + np.uint32(first), buffers.results.got.take(places)))
            judgement = self._with_values(judgement, buffers, first, settler.settle(first, buffers.results))
        if judgement.faults or not buffers.intact:
            self._buffers = None  # looking into a fault sends other calls
        self._record(judgement)
        return judgement.executed and not self._check_run.fatal

    def _record(self, judgement: Judgement) -> None:
        self._has_faults |= bool(judgement.faults)
        self._check_run.record(judgement)

    def _all_but_values(self, buffers: Buffers, outcome: Outcome) -> Judgement:
        if buffers.intact:
            if self._faultless is None or outcome != self._faultless.observation.outcome:
                # The memory is known to be right, so a short call stands in for the judge's look at it.
                short = self._inputs.call(range(2))
                storages = {key: tensor.storage for key, tensor in short.tensors.items()}
                judgement = self._judged_but_for_values(short, Observation(outcome, storages))
                self._faultless = None if judgement.faults else replace(judgement, call=buffers.call)
            if self._faultless:
                return self._faultless
        return self._judged_but_for_values(*buffers.as_sent(outcome))

    def _judged_but_for_values(self, call: Call, observation: Observation) -> Judgement:
        judgement = self._judge.judge_all_but_values(call, self._expectation, observation)
        judgement.judged = judgement.executed
        if self._judge.strict:
            judgement.faults += judgement.deviating
        return judgement

    def _with_values(
        self, judgement: Judgement, buffers: Buffers, first: int, left: Array | None
    ) -> Judgement:
        if left is None:
            return judgement
        if not (is_whole := left.all()):
            places = np.flatnonzero(left)
            part = self._judged(
                [((first + places).astype(np.uint32), buffers.results.got.take(places))], self._tally
            )
            if not part.faults:
                # The part repeats no deviation of the status or of a descriptor, which the whole has counted.
                deviations = Counter({**part.deviations, **judgement.deviations})
                unjudged = part.note if part.undefined else ""
                return replace(judgement, deviations=deviations, partly=part.partly or unjudged)
        # A finding needs the call as it was sent.
        call, observation = buffers.as_sent(judgement.observation.outcome)
        return self._judge.judge(call, self._expectation, observation, self._tally if is_whole else None)

    def _judged(self, parts: Sequence[Given], tally: Tally) -> Judgement:
        numbers, results = map(np.concatenate, zip(*parts, strict=True))
        call = self._inputs.call(numbers)
        observation = Recorded.with_result(call, results).run(call)
        return self._judge.judge(call, self._expectation, observation, tally)

    def finish(self) -> None:
        # The ordinary judge names each worst input, has mpmath settle it, and audits the screen.
        worst = [each for settler in self._settlers for each in settler.worst() if each[0].size]
        if worst and (judgement := self._judged(worst, self._tally)).faults:
            self._record(judgement)
        for settler in self._settlers:
            for band in settler.bands():
                self._tally.add(band)
        if self._sample:
            sample = Tally()
            judgement = self._judged(self._sample, sample)
            self._tally.sample = sample if self._grader.yardstick else None
            # A function with a feature narrower than the gaps between a model's points would show here.
            # The vendor's tolerance counts a share of one call's results, so a sample is no test of it.
            if judgement.faults and not (self._has_faults or self._judge.profile.vendor):
                self._record(judgement)
