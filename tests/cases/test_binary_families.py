"""Right and wrong results of the operators of two operands."""

import math

import numpy as np
import pytest
from support import judged, operator_for

from cases.abi.call import Scalar
from cases.abi.dtypes import convert, raw
from cases.abi.products import Target
from cases.inputs.randomness import Stream

NAN, INF = math.nan, math.inf


def call_with(name, dtype, *values, out=None, line="A2"):
    """Each tensor holds one element. All operands but a given Scalar have the same dtype."""
    operator = operator_for(f"aclnn{name}", line=line, docs="9.1")
    signature = operator.signature

    def operand(kind, value):
        if kind == "scalar":
            return value if isinstance(value, Scalar) else Scalar.of(dtype, value)
        return convert([value], dtype) if kind in ("in", "inout") else value

    operands = tuple(map(operand, (signature.kinds[each] for each in signature.operands), values))
    return operator.build((dtype, out or dtype, *[dtype] * (len(signature.typed) - 2)), operands)


def verdict(call, result, line="A2"):
    judgement = judged(call, [result], target=Target(line, "9.1"))
    return "fail" if judgement.faults else "deviation" if judgement.deviating else "pass"


@pytest.mark.parametrize(
    ("name", "dtype", "operands", "right", "wrong"),
    [
        ("Add", "float32", (-(1 + 2**-11), 1 + 2**-12, 1 + 2**-12), [0, 2**-24], [2**-22]),
        ("Add", "float32", (2**24, 1, 1), [2**24], [2**24 + 2]),
        ("Add", "int64", (2**53, 1, 1), [2**53 + 1], [2**53]),
        ("Adds", "int8", (100, Scalar("int64", 300), 1), [-112], [127]),
        ("Rsub", "int32", (2, 10, 3), [4], [28, -28]),
        ("DivMod", "int32", (2**24 + 1, 1, 1), [2**24 + 1], [2**24]),
        ("DivMod", "int32", (-7, 2, 1), [-3], [-4]),
        ("DivMod", "int32", (-7, 2, 2), [-4], [-3]),
        ("FloorDivide", "float32", (1, 0.1), [9, 10], [8, 11]),
        ("FloorDivide", "float32", (6, 3), [2], [1]),
        ("RemainderTensorTensor", "int32", (-7, 3), [2], [-1]),
        ("RemainderTensorTensor", "int32", (-7, 0), [-7], [0, -1]),
        ("RemainderScalarTensor", "float32", (7, -3), [-2], [1, 4]),
        ("FmodTensor", "float32", (-7, 3), [-1], [2]),
        ("RightShift", "int8", (-7, 1), [-4], [-3, 124]),
        ("Gcd", "int32", (-12, -18), [6], [-6]),
        ("PowTensorTensor", "int8", (3, 5), [-13], [127]),
        ("PowTensorScalar", "float32", (-INF, 0.5), [INF, NAN], [0]),
        ("PowTensorTensor", "float32", (-INF, 0.5), [INF], [NAN]),
        ("LogAddExp", "float32", (0, -20), [2.0611537e-9], [0]),
        ("LogAddExp2", "float32", (200, 200), [201], [INF]),
        ("XLogYTensor", "float32", (0, NAN), [NAN], [0]),
        ("TanhBackward", "float32", (2, 0.5), [1.5], [0.5]),
    ],
)
def test_only_the_legal_results_pass(name, dtype, operands, right, wrong):
    call = call_with(name, dtype, *operands)
    assert [verdict(call, each) for each in right + wrong] == ["pass"] * len(right) + ["fail"] * len(wrong)


@pytest.mark.parametrize(
    ("name", "operands", "torch", "other", "cause"),
    [("Maximum", (NAN, 1), NAN, 1, "nan-lost"), ("XLogYTensor", (0, 0), 0, NAN, "zero-times-log")],
)
def test_an_answer_other_than_torchs_fails(name, operands, torch, other, cause):
    call = call_with(name, "float32", *operands)
    assert [verdict(call, each) for each in (torch, other, 5)] == ["pass", "fail", "fail"]
    assert [fault.cause for fault in judged(call, [other], target=Target("A2", "9.1")).faults] == [cause]


def test_a_float_scalar_does_not_take_an_integer_tensors_dtype():
    call = call_with("Divs", "int32", 7, Scalar("float32", 2.5), out="float32")
    assert [verdict(call, each) for each in (2.8, 3.5)] == ["pass", "fail"]


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize(("operands", "name"), [((1, NAN), "exponent"), ((NAN, 0), "self")])
def test_a_power_of_1_may_be_nan_only_for_a_signalling_operand(dtype, operands, name):
    call = call_with("PowTensorTensor", dtype, *operands)
    assert [verdict(call, each) for each in (1, NAN, 0)] == ["pass", "fail", "fail"]
    call = call_with("PowTensorTensor", dtype, *operands)
    raw(call[name].view())[...] = raw(convert([INF], dtype)) + 1
    assert [verdict(call, each) for each in (1, NAN, 0)] == ["pass", "pass", "fail"]


def test_a_power_may_saturate_on_the_older_lines():
    call = call_with("PowTensorTensor", "int8", 3, 5, line="INF")
    assert [verdict(call, each, "INF") for each in (127, 126)] == ["pass", "fail"]


@pytest.mark.parametrize(
    "name", ["FloorDivide", "FmodScalar", "RemainderScalarTensor", "LeftShift", "PowTensorTensor"]
)
def test_no_generated_integer_call_holds_an_undefined_value(name):
    operator = operator_for(f"aclnn{name}", docs="9.1")
    typing = operator.typing_for("int32")
    for operands in operator.inputs.value_sets(typing, "standard")["edges"](Stream("test")):
        x, y = np.broadcast_arrays(*(each.array if isinstance(each, Scalar) else each for each in operands))
        assert np.all(y != 0) or name in ("LeftShift", "PowTensorTensor")
        assert operator.truths.function_of(operator.build(typing, operands)).defined(x, y).all()


@pytest.mark.parametrize(
    ("name", "dtype", "operands", "line", "accepting"),
    [
        ("DivMod", "float32", (1, 1, 3), "A2", "fail"),
        ("DivMod", "complex64", (1, 1, 2), "A2", "fail"),
        ("DivMod", "int32", (1, 1, 0), "950", "fail"),
        ("PowTensorScalar", "int32", (2, -1), "950", "fail"),
        ("PowTensorScalar", "int32", (2, -1), "A2", "deviation"),
        ("Muls", "float32", (2, Scalar("uint32", 2)), "A2", "deviation"),
        ("Muls", "bool", (1, Scalar("uint32", 2)), "A2", "fail"),
    ],
)
def test_a_wrong_call_is_excused_only_where_the_source_accepts_it(name, dtype, operands, line, accepting):
    operator = operator_for(f"aclnn{name}", line=line, docs="9.1")
    expectation = operator.expectation(call_with(name, dtype, *operands, line=line))
    assert (expectation.verdict(161002), expectation.verdict(0)) == ("pass", accepting)


def test_a_float64_product_may_reach_bfloat16_through_float32():
    call = call_with("Mul", "float64", 272, math.nextafter(272, INF), out="bfloat16")
    assert [verdict(call, result) for result in (74240, 73728, 73216)] == ["pass", "pass", "fail"]


def test_the_rounded_logarithm_of_a_broadcast_operand_is_no_one_sided_rounding():
    operator = operator_for("aclnnXLogYTensor", docs="9.1")
    x, y = np.geomspace(1, 1000, 400, dtype=np.float32)[:, None], np.float32([100.08046, 100.08046])
    too_large = np.nextafter(np.log(y.astype(np.float64)).astype(np.float32), np.float32(9))
    judgement = judged(operator.build(operator.plain_typing, (x, y)), x * too_large, Target("A2", "9.1"))
    assert not judgement.faults and not judgement.deviations
