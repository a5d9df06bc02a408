"""The optimizers: every tensor that a step updates is judged."""

import numpy as np
import pytest
from support import judged, operator_for

from cases.abi.products import Target

A2 = Target("A2", "9.1")


def adam_w(step):
    """With lr, both betas and the decay 0.5, no eps, and amsgrad."""
    state = (np.float32([each]) for each in (4, 2, 8, 1, 4, step))
    operator = operator_for("aclnnApplyAdamWV2", line="A2", docs="9.1")
    return operator.build(operator.plain_typing, (*state, 0.5, 0.5, 0.5, 0.5, 0.0, True, False))


# At step 2: m = 3 and v = 12, both corrections are 0.75, and the update is 4 / sqrt(16).
AFTER = [np.float32([each]) for each in (2.5, 3, 12, 12)]


@pytest.mark.parametrize(("k", "name"), [*enumerate(["varRef", "mRef", "vRef", "maxGradNormOptionalRef"])])
def test_each_state_tensor_is_judged(k, name):
    results = [each * np.float32(1.0001) if place == k else each for place, each in enumerate(AFTER)]
    assert [fault.tensor for fault in judged(adam_w(2), *results, target=A2).faults] == [name]


@pytest.mark.parametrize(("step", "verdict"), [(2, "pass"), (1, "deviation"), (3, "fail")])
def test_counting_steps_from_zero_is_a_deviation(step, verdict):
    assert judged(adam_w(step), *AFTER, target=A2).verdict == verdict


def test_only_amsgrad_needs_the_maximum():
    operator = operator_for("aclnnApplyAdamWV2", line="A2", docs="9.1")
    calls = (operator.plain_call(maxGradNormOptionalRef=None, amsgrad=each) for each in (False, True))
    assert [operator.expectation(call).documented for call in calls] == [[0], [161001]]


@pytest.mark.parametrize(
    ("scale", "count", "found", "after"),
    [(8, 2, 0, (16, 0)), (8, 1, 0, (8, 2)), (8, 2, 1, (4, 0)), (40000, 2, 0, (40000, 0))],
)
def test_a_loss_scale_grows_only_where_its_dtype_has_room(scale, count, found, after):
    operator = operator_for("aclnnAmpUpdateScale", line="A2", docs="9.1")
    operands = np.float16([scale]), np.int32([count]), np.float16([found]), 2.0, 0.5, 3
    call = operator.build(operator.typing_for("float16"), operands)
    assert judged(call, np.float16(after[:1]), np.int32(after[1:]), target=A2).verdict == "pass"
    assert judged(call, np.float16(after[:1]), np.int32([7]), target=A2).faults


def test_a_step_may_overflow_on_the_way_to_a_huge_result():
    """A kernel may divide by the root before it applies the rate."""
    state = (np.float32([each]) for each in (0, -1e38, 0, 0, 0, 100_000))
    operator = operator_for("aclnnApplyAdamWV2", line="A2", docs="9.1")
    call = operator.build(operator.plain_typing, (*state, 0.5, 0.5, 0.5, 0.0, 0.25, True, False))
    assert judged(call, [np.inf], [-5e37], [0], [0], target=A2).verdict == "pass"
