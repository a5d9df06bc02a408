"""Random operators: what fails a generator, what does not, and findings that need two calls."""

import json

import numpy as np
import pytest
from support import CATALOGUE, faults, finding_files, judged, operator_for, registry, specimen

from cases.abi.call import OFFSETS, SEEDS, Tensor
from cases.abi.dtypes import convert
from cases.abi.products import Target
from cases.families import distributions
from cases.inputs.layouts import place
from cases.inputs.randomness import Stream
from cases.policy.profiles import BUNDLED
from conformance import Setup
from conformance.backends.numpy.backend import NumpyBackend
from conformance.execution.hosts import InProcess
from conformance.execution.sender import Sender
from conformance.judging.judge import Judge

A2 = Target("A2", "9.1")
SOURCE = np.random.default_rng(5)
SEEDED = [
    (api, name)
    for api, record in CATALOGUE.record_of.items()
    if record.family == "random"
    for name in CATALOGUE.signature(api).kinds
    if name in (*SEEDS, *OFFSETS)
]


class Ignoring(NumpyBackend):
    name = ""

    def execute(self, call):
        own = call[self.name]
        super().execute(
            call.with_args(**{self.name: place(own.dtype, own.view() * 0) if isinstance(own, Tensor) else 0})
        )


def cause(tests):
    with np.errstate(all="ignore"):
        return next((breach.cause for breach in tests if breach), None)


@pytest.mark.parametrize(("api", "name"), SEEDED)
def test_each_part_of_a_seed_or_offset_must_have_an_effect(api, name):
    target = Target("950", "9.1") if registry(A2).reason_not_to_test(api) else A2
    operator, backend = registry(target)[api], Ignoring(Setup(line=target.line, docs="9.1"))
    backend.name, typing = name, operator.plain_typing
    sender = Sender(InProcess(lambda: backend), Judge(registry(target), BUNDLED["default"]))
    problems = operator.inputs.value_sets(typing, "smoke")["streams"](Stream(0))
    found = (fault for each in problems for fault in sender.send(operator.build(typing, each)).faults)
    assert next(found).cause == "random-stream"


def test_a_finding_of_two_calls_holds_both_and_replays(cli):
    backend, flags = specimen("offset-ignored"), ("--docs", "9.1", "--level", "smoke", "--dtype", "float32")
    run = cli("certify", "--op", "sim_thread_exponential", "--backend", backend, *flags).run
    assert faults(run) == {("value", "random-stream")}
    (file,) = finding_files(run)
    finding = json.loads(file.read_text())
    assert (len(finding["calls"]), finding["confirmed"], finding["repeat"]) == (2, True, 1)
    assert [cli("replay", file, "--backend", each).code for each in (backend, "numpy")] == [1, 0]


@pytest.mark.parametrize(
    ("draws", "verdict"),
    [([2, 2.5], "pass"), ([2, 5], "deviation"), ([1.999, 3], "fail"), ([3, 5.004], "fail")],
)
def test_a_uniform_draw_may_be_rounded_to_the_end_of_its_range_but_not_past_it(draws, verdict):
    operator = operator_for("aclnnInplaceUniform", line="A2", docs="9.1")
    call = operator.plain_call(operator.typing_for("float16"), (2,), **{"from": 2.0, "to": 5.0})
    assert judged(call, draws, target=A2).verdict == verdict


@pytest.mark.parametrize(
    ("out", "verdict"), [([2, 0, 6], "pass"), ([0, 4, 6], "fail"), ([2.00001, 0, 6], "fail")]
)
def test_dropout_scales_just_what_its_own_mask_keeps(out, verdict):
    call = operator_for("aclnnDropout", line="A2", docs="9.1").plain_call(
        shape=(3,), input=np.float32([1, 2, 3]), p=0.5
    )
    assert judged(call, out, [0b101] * 16, target=A2).verdict == verdict


@pytest.mark.parametrize(
    ("noise", "out", "verdict"),
    [
        ([1, 0.25], [3, -1], "pass"),
        ([1, 0.3], [3, -1], "fail"),
        ([0.25, 0.25], [3, -1], "fail"),
        ([1, 1], [3, -4], "fail"),
    ],
)
def test_rrelu_applies_the_slopes_that_it_stores(noise, out, verdict):
    operator = operator_for("aclnnRReluWithNoise", line="A2", docs="9.1")
    call = operator.build(
        operator.plain_typing, (np.float32([3, -4]), *operator.plain_call(shape=(2,)).operands[1:])
    )
    assert judged(call, noise, out, target=A2).verdict == verdict


def test_draws_without_replacement_come_in_the_order_of_their_drawing():
    operator = operator_for("aclnnMultinomial", line="A2", docs="9.1")
    weights = np.tile(np.float32([1, 2, 0, 5]), (4096, 1))
    call = operator.build(operator.plain_typing, (weights, 3, False, 1, 0))
    picks = np.array([SOURCE.choice(4, 3, False, weights[0] / 8) for _ in weights])
    assert [judged(call, each, target=A2).verdict for each in (picks, np.sort(picks))] == ["pass", "fail"]


def test_a_row_without_enough_weights_is_no_valid_call():
    operator = operator_for("aclnnMultinomial", line="A2", docs="9.1")
    calls = (operator.build(operator.plain_typing, (np.float32([1, 0, 2]), k, False, 1, 0)) for k in (2, 3))
    assert [operator.expectation(call).valid for call in calls] == [True, False]


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_three_per_cent_show_in_a_uniform_range(dtype):
    units = SOURCE.random(2**17)
    found = [cause(distributions.uniform(convert(units * k, dtype), 0, 1, dtype)) for k in (1, 0.97, 1.03)]
    assert found == [None, "random-distribution", "random-range"]


def test_a_wide_range_needs_more_bits_than_float32_has():
    draws = SOURCE.integers(0, 2**40, 4096)
    found = [
        cause(distributions.whole_numbers(each, 0, 2**40 - 1, "int64")) for each in (draws, draws >> 16 << 16)
    ]
    assert found == [None, "random-share"]
