"""A wrong value fails, unless the vendor's documents or torch's definition excuse that very value."""

import math

import numpy as np
import pytest
from support import judged, operator_for

from cases.abi.call import Scalar
from cases.abi.dtypes import convert
from cases.checks.listing import checks_of
from cases.checks.tiny import tiny_checks
from cases.inputs.randomness import Stream
from cases.rules.deviations import DEVIATIONS, KNOWN_FAULTS

NAN, INF = math.nan, math.inf


def verdict_on(api, dtype, inputs, result, out=None, attributes=(), **target):
    """The causes that fail, and the deviations."""
    operator = operator_for(api, docs="9.1", **target)
    typing = operator.typing_for(dtype, {operator.signature.output: out} if out else {})
    call = operator.build(typing, (*(convert(each, dtype) for each in inputs), *attributes))
    judgement = judged(call, convert(result, call.output.dtype), target=operator.target)
    return [fault.cause for fault in judgement.faults], list(judgement.deviations)


@pytest.mark.parametrize("line", ["950", "A2"])
@pytest.mark.parametrize(
    ("api", "dtype", "inputs"),
    [
        ("aclnnMul", "float16", [[3e-5], [1]]),
        ("aclnnMul", "float32", [[1e-39], [1]]),
        ("aclnnAbs", "bfloat16", [[1e-38]]),
        ("aclnnExp", "float16", [[-10.5]]),
        ("aclnnExp", "float64", [[-710]]),
        ("aclnnExpm1", "float16", [[3e-5]]),
        ("aclnnSin", "float32", [[1e-39]]),
    ],
)
def test_a_flushed_result_fails_where_no_instruction_flushes(api, dtype, inputs, line):
    assert verdict_on(api, dtype, inputs, [0], line=line) == (["subnormal-lost"], [])


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_only_ascend_950_has_a_document_that_lets_exp_flush(dtype):
    assert verdict_on("aclnnExp", dtype, [[-88]], [0], line="950") == ([], ["flushed-subnormal"])
    assert verdict_on("aclnnExp", dtype, [[-88]], [0], line="A2") == (["flushed-before-950"], [])
    assert verdict_on("aclnnExp", dtype, [[-88]], [0], line="950", aclnn=False) == (["subnormal-lost"], [])


def test_a_flushed_sum_fails():
    axes = ((0,), False)
    assert verdict_on("aclnnReduceSum", "float16", [[1e-5, 2e-5]], 0, attributes=axes)[0] == [
        "subnormal-lost"
    ]


def test_a_lost_nan_fails_unless_the_device_saturates():
    assert verdict_on("aclnnMaximum", "float32", [[NAN], [1]], [1]) == (["nan-lost"], [])
    assert verdict_on("aclnnMaximum", "float32", [[NAN], [1]], [1], saturating=True)[0] == []
    assert verdict_on("aclnnAmax", "float32", [[NAN, 1]], 1, attributes=((0,), False))[0] == ["nan-lost"]


def test_an_index_may_take_another_tie_but_not_pass_over_nan():
    assert verdict_on("aclnnArgMax", "float32", [[2, 2]], 1, attributes=(0, False)) == ([], ["other-index"])
    assert verdict_on("aclnnArgMax", "float32", [[NAN, 2]], 1, attributes=(0, False)) == (["nan-lost"], [])


def test_a_zero_of_the_wrong_sign_fails_where_the_truth_is_that_zero():
    assert verdict_on("aclnnNeg", "float32", [[0]], [0]) == (["zero-sign"], [])
    assert verdict_on("aclnnLog1p", "float32", [[-0.0]], [0]) == (["zero-sign"], [])
    assert verdict_on("aclnnLog1p", "float32", [[-1e-45]], [0]) == ([], ["other-zero"])
    assert verdict_on("aclnnLogAddExp2", "float32", [[-1], [-1]], [-0.0])[0] == []


def test_zero_times_a_logarithm_is_zero():
    assert verdict_on("aclnnXLogYTensor", "float32", [[0], [0]], [NAN])[0] == ["zero-times-log"]


def test_what_only_the_vendors_code_does_fails_and_names_the_source():
    operator = operator_for("aclnnReduceLogSum", docs="9.1")
    call = operator.build(("float32", "float32"), (np.zeros((2, 0), np.float32), (1,), False, False))
    (fault,) = judged(call, np.zeros(2, np.float32), target=operator.target).faults
    assert fault.cause == "empty-log-sum"
    assert "The cause is known" in fault.describe(call) and "aclnn_reduce_log_sum.cpp" in fault.describe(call)
    assert KNOWN_FAULTS.keys().isdisjoint(DEVIATIONS)


def test_an_overflow_on_the_way_is_excused_only_by_the_promotion():
    assert verdict_on("aclnnExpm1", "float16", [[12]], [INF], "float32") == (["compute-range"], [])
    assert verdict_on("aclnnMul", "float16", [[300], [300]], [INF], "float32") == ([], ["promoted-range"])


def test_maximum_on_ascend_950_may_promote_a_tensor_of_rank_0_as_torch_does():
    for line, causes in (("950", []), ("A2", ["inaccurate"])):
        operator = operator_for("aclnnMaximum", docs="9.1", line=line)
        operands = convert([1], "bfloat16"), np.array(1.001, np.float32)
        call = operator.build(("bfloat16", "float32", "float32"), operands)
        judgement = judged(call, np.ones(1, np.float32), target=operator.target)
        assert [fault.cause for fault in judgement.faults] == causes


def test_a_wrong_value_outside_the_pages_range_is_a_deviation():
    assert verdict_on("aclnnSin", "float32", [[3e7]], [NAN]) == ([], ["outside-promised-range"])
    assert verdict_on("aclnnSin", "float32", [[3e7]], [math.sin(3e7)]) == ([], [])
    assert verdict_on("aclnnSin", "float32", [[3e6]], [NAN]) == (["special-value"], [])


def test_a_failure_after_a_cancellation_does_not_read_like_a_pass():
    operator = operator_for("aclnnAdd", docs="9.1")
    call = operator.build(("float64",) * 4, (np.ones(1), -np.ones(1), Scalar("float64", 1 + 2.0**-52)))
    (fault,) = judged(call, np.zeros(1), target=operator.target).faults
    assert float(fault.expected.split()[-1]) < 2e-16 and fault.actual.endswith("2.22e-16 off")


@pytest.mark.parametrize("api", ["aclnnLog", "aclnnSqrt", "aclnnAsinh"])
def test_an_integer_that_overflows_on_its_way_to_float16_fails(api):
    cause = "compute-range" if api == "aclnnLog1p" else "operands-cast-to-out"
    assert verdict_on(api, "int32", [[70000]], [INF], "float16") == ([cause], [])


@pytest.mark.parametrize("api", ["aclnnExpm1", "aclnnAdd", "aclnnAmax", "aclnnCircularPad2d", "aclnnCat"])
@pytest.mark.parametrize("level", ["tiny", "smoke", "standard"])
def test_every_level_sends_each_dtype_a_long_ragged_tensor_and_checks_its_memory(api, level):
    operator = operator_for(api, docs="9.1")
    checks = list(tiny_checks(operator) if level == "tiny" else checks_of(operator, level))
    for typing in operator.natural_typings:
        own = [check for check in checks if check.typing == typing]
        long = (check for check in own if check.name in ("tiny-long", "brief", "large"))
        calls = (call for check in long for call in check.calls(Stream(0, check.id)))
        assert any(call.input.size > 2**16 and call.input.size % 32 for call in calls)
        assert any(check.kind == "memory" for check in own)
