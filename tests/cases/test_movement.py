"""Right and wrong results at the traps of the operators that move data."""

import math

import numpy as np
import pytest
from support import judged, operator_for, registry

from cases.abi.call import Scalar
from cases.abi.dtypes import DTYPES, convert, raw
from cases.inputs.distinct import distinct
from cases.inputs.movement_shapes import is_narrow
from cases.inputs.randomness import Stream
from cases.operators.data_movement import RECORDS


def call_of(name, *operands, dtype="float32", **target):
    operator = operator_for(f"aclnn{name}", **target)
    return operator.build(operator.typing_for(dtype), operands)


def floats(values):
    return convert(values, "float32")


def bits(*patterns):
    return np.array(patterns, np.uint32).view(np.float32)


def test_a_nan_keeps_its_payload_and_a_zero_its_sign():
    call = call_of("Roll", bits(0x7F800001, 0x80000000), (1,), (0,))
    assert not judged(call, bits(0x80000000, 0x7F800001)).faults
    assert judged(call, bits(0x80000000, 0x7FC00001)).faults
    assert judged(call, bits(0, 0x7F800001)).faults


def test_a_cleared_triangle_holds_positive_zeros():
    call = call_of("InplaceTril", floats([[1, -2], [3, 4]]), 0)
    assert not judged(call, [[1, 0], [3, 4]]).faults
    assert judged(call, [[1, -0.0], [3, 4]]).faults


def test_only_the_start_of_a_selection_is_judged():
    call = call_of("MaskedSelect", floats([1, 2, 3]), np.array([False, True, True]))
    assert not judged(call, [2, 3, 99]).faults
    assert judged(call, [1, 2, 3]).faults


def test_a_fill_value_may_become_any_usual_nan_but_loses_no_digit():
    call = call_of("ConstantPadNd", floats([1]), (1, 0), Scalar("float64", math.nan))
    assert not judged(call, bits(0x7FFFFFFF, 0x3F800000)).faults
    assert judged(call, [0, 1]).faults
    call = call_of("ConstantPadNd", np.array([1]), (0, 1), Scalar("int64", 2**53 + 1), dtype="int64")
    assert not judged(call, [1, 2**53 + 1]).faults
    assert judged(call, [1, 2**53]).faults


@pytest.mark.parametrize("name", ["ConstantPadNd", "InplaceFillDiagonal"])
def test_a_subnormal_fill_value_is_not_flushed(name):
    tiny = Scalar("float64", 1e-40)
    arguments = ((-1, 1), tiny) if name == "ConstantPadNd" else (tiny, False)
    call = call_of(name, floats([[1]]), *arguments)
    assert not judged(call, [[1e-40]]).faults
    assert judged(call, [[0]]).faults


@pytest.mark.parametrize(
    ("name", "padding", "right"),
    [
        ("ReflectionPad2d", (2, 1, 0, 1), [[3, 2, 1, 2, 3, 2], [6, 5, 4, 5, 6, 5], [3, 2, 1, 2, 3, 2]]),
        ("ReplicationPad2d", (2, 1, 0, 1), [[1, 1, 1, 2, 3, 3], [4, 4, 4, 5, 6, 6], [4, 4, 4, 5, 6, 6]]),
        ("CircularPad2d", (2, 1, 0, 1), [[2, 3, 1, 2, 3, 1], [5, 6, 4, 5, 6, 4], [2, 3, 1, 2, 3, 1]]),
    ],
)
def test_each_kind_of_pad(name, padding, right):
    call = call_of(name, floats([[[1, 2, 3], [4, 5, 6]]]), padding)
    assert not judged(call, [right]).faults
    assert judged(call, np.flip([right], -1)).faults


def test_a_negative_circular_pad_has_two_readings():
    call = call_of("CircularPad2d", floats([[[1, 2, 3, 4]]]), (-1, 1, 0, 0))
    assert not judged(call, [[[2, 3, 4, 2]]]).faults
    assert not judged(call, [[[2, 3, 4, 1]]]).faults
    assert judged(call, [[[2, 3, 4, 4]]]).faults


def test_a_rank_without_a_result_does_not_excuse_a_wrong_status():
    call = call_of("ReflectionPad2d", floats([1, 2]), (1, 1, 0, 0))
    assert operator_for(call.api).expectation(call).verdict(161001) == "fail"


def test_the_default_operators_keep_their_order():
    assert registry().catalogue.selected([]) == ["expm1", "log1p", "exp2", "prod", "circular_pad2d"]


def test_each_output_of_a_split_is_judged():
    call = call_of("SplitTensor", floats([1, 2, 3]), 2, 0)
    assert not judged(call, [1, 2], [3]).faults
    assert judged(call, [1, 2], [2]).faults


def test_a_mixed_list_is_promoted_and_not_cast_to_its_first_dtype():
    operator = operator_for("aclnnCat")
    call = operator.build(("int8", "float32"), ((convert([3], "int8"), floats([2.5])), 0))
    assert not judged(call, [3, 2.5]).faults
    assert judged(call, [3, 2]).faults


@pytest.mark.parametrize(
    ("name", "accepted"), [("ReplicationPad1d", "deviation"), ("ReflectionPad1d", "fail")]
)
def test_a_pad_as_long_as_its_dimension(name, accepted):
    call = call_of(name, floats([[1, 2]]), (2, 0))
    expectation = operator_for(call.api).expectation(call)
    assert (expectation.verdict(161002), expectation.verdict(0)) == ("pass", accepted)


@pytest.mark.parametrize("dtype", [name for name in DTYPES if name != "bool"])
def test_no_two_elements_are_equal(dtype):
    assert len({each.tobytes() for each in raw(distinct(dtype, 250, Stream(dtype)))}) == 250


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record.name)
def test_a_draw_has_a_result_of_bounded_size(record):
    operator, stream = operator_for(registry().catalogue.apis_of([record.name])[0]), Stream(record.name)
    rank, typing = operator.ranks[-1], operator.typing_for("float16")
    for shape in (
        operator.inputs.shape_of_size(2**17),
        operator.inputs.long_shape(rank, 0, 2**13, "float16"),
    ):
        operands = operator.inputs.draw(typing, shape, stream, stream)
        assert 0 < sum(map(math.prod, operator.shapes.out_shapes(operands))) < 2**21
        assert "Reflection" not in record.c_name or not is_narrow(operands[0].shape, 4096)


def test_a_spoiled_argument_builds_no_huge_output():
    call = call_of("Repeat", floats([1, 2]), (2**20, 2**20))
    assert call.elements < 1000
    assert operator_for(call.api).expectation(call).unsafe
