"""The quantizers: worked examples, the values that their checks hold, and calls that are not covered."""

import numpy as np
import pytest
from support import judged, operator_for

from cases.abi.dtypes import convert
from cases.inputs.randomness import Stream
from cases.inputs.replacing import with_tensor


def call_with(api, dtype="float16", **arguments):
    operator = operator_for(api, docs="9.1")
    typing = operator.typing_for(dtype)
    dtypes = dict(zip(operator.signature.typed, typing, strict=True))
    operands = ((name, arguments.get(name)) for name in operator.signature.operands)
    return operator.build(
        typing,
        tuple(convert(each, dtypes[name]) if isinstance(each, list) else each for name, each in operands),
    )


def is_right(call, *results):
    return not judged(call, *results).faults


def test_quantize_adds_the_zero_point_before_it_rounds_to_even_and_saturates():
    x = [0.25, 0.75, -1.25, 100, -np.inf]
    call = call_with("aclnnQuantize", x=x, scales=[0.5], zeroPoints=[1], axis=0)
    assert is_right(call, [2, 2, -2, 127, -128])
    assert not is_right(call, [1, 3, -1, 127, -128])
    assert not is_right(call, [2, 3, -2, 127, -128])
    assert not is_right(call, [2, 2, -2, -55, -128])


def test_a_fake_quantizer_adds_it_afterwards():
    limits = {"quantMin": -2, "quantMax": 3, "fakeQuantEnabled": 1.0}
    api = "aclnnFakeQuantPerTensorAffineCachemask"
    call = call_with(api, self=[0.25, 0.75, 1.5, np.inf], scale=[0.5], zeroPoint=[1], **limits)
    assert is_right(call, [0, 1, 1, 1], [True, True, False, False])
    assert not is_right(call, [0.5, 0.5, 1, 1], [True, True, False, False])
    assert not is_right(call, [0, 1, 1, 1], [True, True, True, False])


@pytest.mark.parametrize(
    ("mode", "right", "wrong"),
    [("round", [2, -3, 1], [2, -2, 0]), ("floor", [2, -3, 0], [2, -2, 0]), ("trunc", [2, -2, 0], [2, -3, 0])],
)
def test_the_rounding_mode_decides(mode, right, wrong):
    call = call_with(
        "aclnnAscendQuant", x=[2.5, -2.5, 0.75], scale=[1], sqrtMode=False, roundMode=mode, dstType=2
    )
    assert is_right(call, right)
    assert not is_right(call, wrong)


def test_each_row_of_a_dynamic_quantizer_has_the_smoothing_of_its_group():
    smoothing = {"smoothScalesOptional": [[1, 1, 1], [9, 9, 9], [2, 2, -2]], "groupIndexOptional": [1, 1, 2]}
    call = call_with("aclnnDynamicQuantV2", x=[[0, 100, 255], [0, 100, -255]], dstType=2, **smoothing)
    integers = [[-128, -28, 127]] * 2
    assert is_right(call, integers, [1, 2], [-128, -128])
    assert not is_right(call, integers, [1, 9], [-128, -128])
    assert not is_right(call, integers, [1, 2], [-128, -127])


def test_the_checks_hold_ties_their_neighbours_and_values_past_both_ends():
    operator = operator_for("aclnnAscendQuant", docs="9.1")
    problems = operator.inputs.value_sets(operator.typing_for("float32"), "smoke")["seams"](Stream("ties"))
    exact = np.concatenate([(x * np.float64(scale)).ravel() for x, scale, *_ in problems])
    apart = np.abs(exact[np.isfinite(exact)] % 1 - 0.5)
    assert (apart == 0).any() and ((apart > 0) & (apart < 1e-5)).any()
    assert (exact > 150).any() and (exact < -150).any()


def test_packed_integers_get_no_verdict_although_their_shape_is_not_that_of_x():
    operator = operator_for("aclnnAscendQuant", docs="9.1")
    short = with_tensor(operator.plain_call(shape=(2, 16)), "y", "int8", (2, 2))
    packed = with_tensor(short, "y", "int32", (2, 2)).with_args(dstType=3)
    assert operator.expectation(short).verdict(0) == "fail"
    assert operator.expectation(packed).verdict(0) == "unspecified"
    assert operator.expectation(packed).unsafe


def test_the_valid_dtypes_are_the_rows_of_the_pages_table():
    operator = operator_for("aclnnAddRmsNormQuant", docs="9.1")
    found = {
        (dtypes["x1"], dtypes["scales1"], dtypes["zeroPoints2"])
        for dtypes in map(operator.dtypes_by_name, operator.typings)
    }
    assert found == {("float16", "float32", "int32"), ("bfloat16",) * 3}
