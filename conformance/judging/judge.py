"""Judges what a backend did with a Call: status first, then memory, then values."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from cases.abi.call import AICPU_EXCEPTION, SUCCESS, Call, Shape
from cases.abi.dtypes import AI_CPU_DTYPES
from cases.abi.products import Target
from cases.declaring.truths import Bounded, Copied, Indexed, Mapped, Multiplied, Tested, Truth, Unjudged
from cases.messages import join_names, msg, phrase, with_aside
from cases.operators.registry import Registry
from cases.policy.profiles import Profile
from cases.rules.expectation import Expectation
from conformance.backends.protocol import Observation, Outcome
from conformance.judging import bounded, copied, indexed, mapped, memory, multiplied, other_library, tested
from conformance.judging.judgement import Fault, Judgement, Output
from conformance.judging.tally import Tally
from oracles.grading.vendor import MISS_SHARE

_MESSAGE_LIMIT = 600
_HUGE = 2**22


@dataclass(frozen=True)
class Judge:
    operators: Registry
    profile: Profile
    strict: bool = False
    miss_share: float = MISS_SHARE
    """Of an elementwise call's results, how many may miss the vendor's tolerance."""
    origin: Shape = ()
    """Where the call is a piece of a larger one: its first index on the leading axes."""
    samples: bool = False
    """Of a huge call it judges some parts, and the whole only if one of those is wrong."""
    truths: Mapping[str, Truth] = field(default_factory=dict)
    """By output, in place of the operator's own."""
    recent_draws: tested.Recent = field(default_factory=dict, compare=False)

    @property
    def target(self) -> Target:
        return self.operators.target

    def expect(self, call: Call) -> Expectation:
        return self.operators[call.api].expectation(call)

    def reason_not_to_send(self, call: Call, expectation: Expectation) -> str:
        if reason := self.operators.reason_not_to_test(call.api):
            return reason
        if not self.target.aclnn and (expectation.broken or expectation.unsafe):
            return "aclnn's status codes do not apply to this backend"
        if self.target.simulated and not expectation.broken and not AI_CPU_DTYPES.isdisjoint(call.dtypes):
            return "a simulator does not run the AI CPU kernels of this dtype"
        if self.target.through_torch and expectation.broken and not self.operators[call.api].deep:
            return "torch casts, broadcasts or refuses this wrong call itself, before aclnn sees it"
        return ""

    def judge(
        self, call: Call, expectation: Expectation, observation: Observation, tally: Tally | None = None
    ) -> Judgement:
        judgement = self.judge_all_but_values(call, expectation, observation)
        if judgement.executed and not self._passes_in_samples(judgement, tally):
            try:
                self._judge_values(judgement, tally)
            except (TypeError, ValueError, AttributeError, LookupError, ArithmeticError):
                # A formula is written for its page's dtypes, and a library may accept any others.
                if expectation.valid:
                    raise
                _note_undefined(judgement)
        if self.strict:
            judgement.faults += judgement.deviating
        return judgement

    def _passes_in_samples(self, judgement: Judgement, tally: Tally | None) -> bool:
        call = judgement.call
        if not self.samples or call.elements < _HUGE or judgement.status_verdict == "fail":
            return False
        parts = [
            Judgement(each, judgement.expectation, judgement.observation)
            for each in self.operators[call.api].truths.samples(call)
        ]
        for part in parts:
            self._judge_values(part, tally)
            if part.verdict != "pass":
                return False
        judgement.judged = any(part.judged for part in parts)
        return judgement.judged

    def judge_all_but_values(
        self, call: Call, expectation: Expectation, observation: Observation
    ) -> Judgement:
        judgement = Judgement(call, expectation, observation)
        outcome = observation.outcome
        # An AI CPU kernel has no other way to refuse a dtype that the page forbids and stage 1 let through.
        refused_late = outcome.run_status == AICPU_EXCEPTION and SUCCESS in expectation.deviations
        if outcome.fatal and not refused_late:
            cause, actual = outcome.cause or outcome.fatal, _quoting(phrase(outcome.cause), outcome)
            judgement.faults.append(Fault(outcome.fatal, cause, "a status", actual, detail=outcome.message))
        elif outcome.skipped:
            judgement.status_verdict, judgement.note = "skipped", outcome.skipped
            if outcome.refused and expectation.valid and not expectation.excused_refusal:
                actual = _quoting(phrase("a refusal"), outcome)
                judgement.faults.append(Fault("status", "refused", "success", actual))
        elif outcome.missing:
            judgement.status_verdict, judgement.note = "unspecified", outcome.message
            if not expectation.excused_refusal:
                judgement.faults.append(Fault("status", "missing-symbol", "the entry point", outcome.message))
        else:
            self._judge_status(judgement)
            if not outcome.run_status:
                memory.judge(judgement)
            memory.judge_descriptors(judgement, self.operators[call.api])
        return judgement

    def _judge_status(self, judgement: Judgement) -> None:
        expectation, outcome = judgement.expectation, judgement.observation.outcome
        verdict = judgement.status_verdict = expectation.verdict(outcome.status)
        if verdict == "fail":
            cause = (
                f"gives-{outcome.status}-for-{expectation.documented[0]}"
                if outcome.status
                else f"accepts-{expectation.broken[0].id}"
            )
            judgement.faults.append(_wrong_status(cause, expectation, outcome))
        elif verdict == "deviation":
            judgement.deviate(expectation.deviations[outcome.status], _wrong_status("", expectation, outcome))
        elif verdict == "unspecified":
            where = phrase("this product line")
            if not expectation.valid:
                where = msg("the status when {reason}", reason=phrase(expectation.reason))
            judgement.note = msg(
                "status {status}; the page is silent on {case}", status=outcome.status, case=where
            )
        if outcome.status or judgement.call.stage1_only:
            return
        judgement.executed = not outcome.run_status
        if outcome.run_status and expectation.valid and not expectation.excused_refusal:
            actual = _quoting(msg("status {status} from stage 2", status=outcome.run_status), outcome)
            judgement.faults.append(Fault("status", f"stage-2-gives-{outcome.run_status}", "success", actual))
        elif outcome.run_status:
            # Expm1 and Prod notice only in stage 2 that no kernel exists for a call that was never promised.
            judgement.status_verdict = "unspecified"
            judgement.note = msg("stage 2 refused it with {status}", status=outcome.run_status)

    def _judge_values(self, judgement: Judgement, first_tally: Tally | None) -> None:
        call = judgement.call
        if judgement.status_verdict == "fail" or not any(tensor.size for tensor in call.outputs.values()):
            return
        operator = self.operators[call.api]
        is_given = self.truths.keys() >= call.outputs.keys()
        own = operator.truths.after(judgement.result)
        truths = [self.truths[key] for key in call.outputs] if is_given else own.truth(call)
        if truths is None:
            if judgement.promised:
                judgement.note = msg(
                    "the suite has no reference for {dtypes}", dtypes=join_names(call.dtypes, " to ")
                )
                judgement.status_verdict = "skipped"
            else:
                _note_undefined(judgement)
            return
        for key, truth in zip(call.outputs, truths, strict=True):
            output = Output(judgement, key, self.origin)
            tally = first_tally and first_tally.of_output(call, key)
            match self.truths.get(key, truth) if output.got.size else None:
                case Mapped() as each:
                    mapped.judge(output, each, operator, self.profile, tally, self.miss_share)
                case Multiplied() as each:
                    multiplied.judge(output, each, self.target, self.profile, tally)
                case Bounded() as each:
                    bounded.judge(output, each, self.target, self.profile, tally)
                case Copied() as each:
                    copied.judge(output, each, tally)
                    memory.judge_shape(output, each.shapes)
                case Indexed() as each:
                    indexed.judge(output, each, self.target)
                case Tested() as each:
                    tested.judge(output, each, self.recent_draws, tally)
                    memory.judge_shape(output, each.shapes)
                case Unjudged(reason):
                    output.note_judged(output.got.size, reason)
            if judgement.faults and not self.target.aclnn:
                other_library.excuse(output, truth, operator)


def _note_undefined(judgement: Judgement) -> None:
    judgement.note = "the library accepted calls for which the page defines no result"
    judgement.undefined = True


def _wrong_status(cause: str, expectation: Expectation, outcome: Outcome) -> Fault:
    documented = join_names(expectation.documented, " or ")
    expected = msg(
        "status {statuses}, since {reason}", statuses=documented, reason=phrase(expectation.reason)
    )
    return Fault("status", cause, expected, _quoting(msg("status {status}", status=outcome.status), outcome))


def _quoting(actual: str, outcome: Outcome) -> str:
    """A library's first words name the cause, and so do a traceback's last."""
    text = " ".join(outcome.message.split())
    if len(text) > _MESSAGE_LIMIT:
        text = f"{text[: _MESSAGE_LIMIT // 2]} ... {text[-_MESSAGE_LIMIT // 2 :]}"
    return with_aside(actual, outcome.message if text == outcome.message else text)
