"""Right and wrong results at the traps of the comparisons and the operators with three inputs."""

import math

import numpy as np
import pytest
from support import judged, operator_for

from cases.abi.call import Scalar
from cases.abi.dtypes import convert
from cases.abi.products import Target

NAN, INF, BIG = math.nan, math.inf, 2**53


def tensor(dtype, *values):
    return convert(np.array(values), dtype)


def f32(*values):
    return tensor("float32", *values)


def verdict(name, operands, result, line="A2"):
    """What the judge says of this result: pass, the id of a deviation, or fail with any named cause."""
    operator = operator_for(f"aclnn{name}", line=line, docs="9.1")
    signature = operator.signature
    given = dict(zip(signature.operands, operands, strict=True))
    dtypes = {name: str(getattr(value, "dtype", result.dtype)) for name, value in given.items()}
    call = operator.build(tuple(dtypes.get(name, result.dtype.name) for name in signature.typed), operands)
    judgement = judged(call, result.reshape(call.output.shape), target=Target(line, "9.1"))
    assert judgement.judged
    if judgement.faults:
        return " ".join(["fail", *(each.cause for each in judgement.faults if each.remark)])
    return next((each.cause for each in judgement.deviating), "pass")


YES, NO = tensor("bool", True), tensor("bool", False)
INT8_AND_300 = (tensor("int8", 44), Scalar("int64", 300))
STEP = 2.0**-12
CANCELLING = (f32(-(1 + 2 * STEP)), f32(1 + STEP), f32(1 + STEP), Scalar("float32", 1.0))


@pytest.mark.parametrize(
    ("name", "operands", "result", "expected"),
    [
        ("GtTensor", (tensor("int64", BIG + 1), tensor("int64", BIG)), YES, "pass"),
        ("GtTensor", (tensor("int64", BIG + 1), tensor("int64", BIG)), NO, "fail"),
        # Promotion to float16 rounds 2049 to 2048.
        ("EqTensor", (tensor("int64", 2049), tensor("float16", 2048)), YES, "pass"),
        ("GeScalar", (tensor("int32", 2), Scalar("float32", 2.5)), YES, "fail"),
        ("LtScalar", INT8_AND_300, YES, "pass"),
        ("LtScalar", INT8_AND_300, NO, "fail"),
        ("EqScalar", INT8_AND_300, YES, "fail compared-scalar-wraps"),
        ("LogicalAnd", (f32(NAN), f32(0.5)), YES, "pass"),
        ("LogicalNot", (f32(-0.0),), NO, "fail"),
        ("LogicalNot", (f32(1e-40),), YES, "fail subnormal-lost"),
        ("IsClose", (f32(1.5), f32(1), 0.0, 0.5, False), NO, "fail"),
        ("IsClose", (f32(1), f32(INF), 0.25, 0.0, False), YES, "fail"),
        ("IsClose", (f32(NAN), f32(NAN), 0.0, 0.0, True), YES, "pass"),
        (
            "IsClose",
            (tensor("int32", 2**24 + 1), tensor("int32", 2**24), 0.0, 0.0, False),
            YES,
            "isclose-in-float32",
        ),
        ("Equal", (f32(1, NAN), f32(1, NAN)), YES, "fail"),
        ("Equal", (f32(0.0), f32(-0.0)), YES, "pass"),
        ("Equal", (f32(1, 1), f32(1)), YES, "fail"),
        ("IsInScalarTensor", (Scalar("float32", 2.0), f32(1, 2), False, True), NO, "pass"),
        ("IsInScalarTensor", (Scalar("float32", 2.5), tensor("int32", 2, 3), False, False), YES, "fail"),
        ("ClampTensor", (f32(NAN), f32(0), f32(1)), f32(NAN), "pass"),
        ("ClampTensor", (f32(NAN), f32(0), f32(1)), f32(0), "fail nan-lost"),
        ("ClampTensor", (f32(3), f32(5), f32(2)), f32(5), "pass"),
        ("ClampTensor", (f32(3), f32(5), f32(2)), f32(2), "clamp-upper-bound-wins"),
        ("ClampTensor", (f32(3), f32(5), f32(2)), f32(3), "fail"),
        ("ClampMinTensor", (f32(-0.0), f32(0.0)), f32(0.0), "pass"),
        ("Clamp", (f32(-INF), None, Scalar("float32", 1.0)), f32(-INF), "pass"),
        ("Clamp", (f32(-INF), None, Scalar("float32", 1.0)), f32(-3.4028235e38), "fail"),
        ("SWhere", (tensor("uint8", 2), f32(1), f32(NAN)), f32(1), "pass"),
        ("SWhere", (tensor("uint8", 2), f32(1), f32(NAN)), f32(NAN), "fail"),
        ("Addcmul", CANCELLING, f32(0), "pass"),
        ("Addcmul", CANCELLING, f32(STEP * STEP), "pass"),
        ("Addcmul", CANCELLING, f32(8 * STEP * STEP), "fail"),
        # The product of the tensors overflows, and the other two groupings do not.
        ("Addcmul", (f32(0), f32(2.0**70), f32(2.0**70), Scalar("float32", 2.0**-20)), f32(INF), "pass"),
        ("Addcmul", (f32(0), f32(2.0**70), f32(2.0**70), Scalar("float32", 2.0**-20)), f32(2.0**120), "pass"),
        ("Lerp", (f32(1e10), f32(1), f32(1)), f32(1), "pass"),
        ("Lerp", (f32(1e10), f32(1), f32(1)), f32(0), "pass"),
        ("Lerp", (f32(1), f32(3), f32(2)), f32(3), "fail"),
    ],
)
def test_a_result_at_a_trap(name, operands, result, expected):
    assert verdict(name, operands, result) == expected


def test_only_ascend_950_may_treat_rank_0_as_a_scalar():
    operands = tensor("int8", 44), np.array(300, np.int32)
    assert verdict("EqTensor", operands, YES) == "fail"
    assert verdict("EqTensor", operands, YES, "950") == "compared-rank-0-as-scalar"


def test_hardtanh_refuses_crossed_bounds_and_clamp_does_not():
    for name, documented in (("Hardtanh", [161002]), ("Clamp", [0])):
        operator = operator_for(f"aclnn{name}", docs="9.1")
        call = operator.plain_call(clipValueMin=Scalar("float32", 5.0))
        assert operator.expectation(call).documented == documented
