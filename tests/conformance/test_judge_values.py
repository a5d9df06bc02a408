"""What the judge passes, fails and lists as a deviation, given a result."""

import math

import numpy as np
import pytest
from support import call_of, judged, registry

from cases.abi.products import Target
from cases.inputs import factors
from cases.inputs.randomness import Stream
from cases.policy.profiles import BUNDLED
from conformance.backends.ascend.backend import device_error
from conformance.backends.protocol import Observation, Outcome
from conformance.judging.judge import Judge

INF, NAN = math.inf, math.nan
SATURATING = Target("INF", saturating=True)


def ruling(judgement):
    return [fault.cause for fault in judgement.faults] or list(judgement.deviations) or judgement.verdict


@pytest.mark.parametrize(
    ("api", "dtypes", "x", "got", "expected"),
    [
        # The limit includes its end.
        ("aclnnExp2", "float32", 3, 8 - 4 * 2**-21, "pass"),
        ("aclnnExp2", "float32", 3, 8 - 5 * 2**-21, ["inaccurate"]),
        ("aclnnExp2", "float64", 3, 8 - 4 * 2**-50, "pass"),
        ("aclnnExp2", "float64", 3, 8 - 5 * 2**-50, ["inaccurate"]),
        ("aclnnExp2", "float16", 3, 8 - 2 * 2**-8, "pass"),
        ("aclnnExp2", "float16", 3, 8 - 3 * 2**-8, ["inaccurate"]),
        ("aclnnExp2", "bfloat16", 3, 8 - 3 * 2**-5, ["inaccurate"]),
        # Just above a power of two the ULP is the larger gap, however close the truth is.
        ("aclnnExp2", "float32", 1e-30, 1 + 4 * 2**-23, "pass"),
        ("aclnnExp2", "float32", -1e-30, 1 + 3 * 2**-23, ["inaccurate"]),
        ("aclnnExpm1", "float32", 1e-9, 0, ["inaccurate"]),
        ("aclnnExpm1", "float32", 1, NAN, ["special-value"]),
        ("aclnnExpm1", "float32", 1, INF, ["special-value"]),
        ("aclnnExpm1", "float32", NAN, 0, ["special-value"]),
        ("aclnnExpm1", "float32", 100, 3.4028234e38, ["special-value"]),
        ("aclnnExpm1", "float32", 100, -INF, ["special-value"]),
        ("aclnnExpm1", "float32", 88.7, INF, ["special-value"]),
        ("aclnnExp2", "float32", 128, 3.4028234e38, ["special-value"]),
        ("aclnnLog1p", "float32", -2, NAN, "pass"),
        ("aclnnLog1p", "float32", -1, -INF, "pass"),
        ("aclnnLog1p", "float32", -1, NAN, ["special-value"]),
        ("aclnnLog1p", "float32", 1, -1232, ["unwritten"]),
        ("aclnnExpm1", "float32", -0.0, 0.0, ["zero-sign"]),
        ("aclnnExpm1", "float32", 1e-40, 0, ["flushed-before-950"]),
        ("aclnnExpm1", "float32", 1e-40, 2e-40, ["inaccurate"]),
        ("aclnnExpm1", "float32", 2e-38, 0, ["inaccurate"]),
        ("aclnnExp2", "float32", -140, 0, ["flushed-before-950"]),
        ("aclnnLog1p", "float32", 2**-149, 0, "pass"),
        # Mixed dtypes are judged at the coarser one, and more accuracy is welcome.
        ("aclnnExpm1", "float16 float32", 1, 1.71875, "pass"),
        ("aclnnExpm1", "float16 float32", 1, math.e - 1, "pass"),
        ("aclnnExpm1", "float16 float32", 1, 1.73, ["inaccurate"]),
        ("aclnnExpm1", "float32 float64", 1, 1.71875, ["inaccurate"]),
        ("aclnnExpm1", "float16 float32", 12, INF, ["compute-range"]),
        ("aclnnExpm1", "float16 float32", 12, math.expm1(12), "pass"),
        ("aclnnExpm1", "float16 float32", 10, INF, ["special-value"]),
        ("aclnnLog1p", "int32 float16", 70000, INF, ["compute-range"]),
        ("aclnnLog1p", "int32 float16", 60000, INF, ["special-value"]),
        ("aclnnLog1p", "int32 float32", 70000, INF, ["special-value"]),
        ("aclnnExp2", "int8 float32", 20, INF, ["special-value"]),
        ("aclnnExp2", "float32 complex64", 1, 2, "pass"),
        ("aclnnExp2", "float32 complex64", 1, 2 + 1e-30j, ["special-value"]),
    ],
)
def test_an_elementwise_result(api, dtypes, x, got, expected):
    assert ruling(judged(call_of(api, [x], *dtypes.split()), [got])) == expected


@pytest.mark.parametrize(
    ("x", "got", "expected"),
    [
        (100, 3.4028234e38, "pass"),
        (NAN, 0, "pass"),
        (INF, 3.4028234e38, "pass"),
        (100, 1e30, ["special-value"]),
        (80, 3.4028234e38, ["inaccurate"]),
        (NAN, 5, ["special-value"]),
    ],
)
def test_saturation_mode_excuses_only_overflow_and_nan(x, got, expected):
    assert ruling(judged(call_of("aclnnExpm1", [x], "float32"), [got], SATURATING)) == expected


def test_strict_makes_a_deviation_fail():
    call = call_of("aclnnExpm1", [1e-40], "float32")
    verdicts = [judged(call, [0.0], Target("950"), strict=strict).verdict for strict in (False, True)]
    assert verdicts == ["deviation", "fail"]


def test_a_nan_does_not_hide_the_largest_error():
    x = np.float32([1, 2, 3, 4])
    judgement = judged(call_of("aclnnExp2", x, "float32"), [2, NAN, 8 + 2**-10, 16])
    assert {fault.cause: fault.ulp for fault in judgement.faults} == {
        "inaccurate": 2048,
        "special-value": None,
    }


def test_the_vendors_tolerance_cannot_see_a_naive_expm1():
    x = np.float32(np.geomspace(1e-9, 5, 1000))
    call, naive = call_of("aclnnExpm1", x, "float32"), np.exp(x) - 1
    assert judged(call, naive).verdict == "fail"
    assert judged(call, naive, profile="vendor").verdict == "pass"
    assert judged(call, naive * np.float32(1.002), profile="vendor").verdict == "fail"


@pytest.mark.parametrize(
    ("dtypes", "row", "got", "line", "expected"),
    [
        ("int8", [100, 3], 44, "A2", "pass"),
        ("int8", [100, 3], 127, "A2", ["wrong-integer-product"]),
        ("int8", [100, 3], 127, "TRN", ["prod-8-bit-in-float16"]),
        ("int8", [10, 3], 31, "TRN", ["wrong-integer-product"]),
        ("int32 int8", [300, 1], 44, "A2", "pass"),
        ("int32 int8", [300, 1], 127, "A2", "unspecified"),
        ("int32 int8", [100, 3], 127, "A2", ["wrong-integer-product"]),
        ("int8 int64", [100, 3], 44, "A2", ["wrong-integer-product"]),
        ("int64", [2**31 + 1] * 2, 2**62 + 2**32, "A2", ["wrong-integer-product"]),
        ("float32 int32", [1.5, 2.5], 2, "A2", ["prod-cast-unchecked"]),
        ("float32 int32", [1.5, 2.5], 3, "A2", ["wrong-integer-product"]),
        ("float16", [300, 300, 2**-8], 351.5, "A2", "pass"),
        ("float16", [300, 300, 2**-8], INF, "A2", ["wrong-float-product"]),
        ("bfloat16", [1.0078125] * 1000, 2400, "A2", "pass"),
        ("bfloat16", [1.0078125] * 1000, 2384, "A2", ["wrong-float-product"]),
        ("bfloat16", [1.0078125] * 1000, 1632, "A2", ["wrong-float-product"]),
        ("float32", [1e30, 1e30, 1e-30, 1e-30], NAN, "A2", "unspecified"),
        ("float32", [1e30, 1e30, 1e-30, 1e-30], -1232, "A2", ["unwritten"]),
        ("float32", [3, 0.5, 5], 7.5 + 2**-21, "A2", ["wrong-float-product"]),
        ("float32", [-2, 0], 0.0, "A2", ["zero-sign"]),
        ("float32", [INF, 0], NAN, "A2", "pass"),
        ("float32", [INF, -2], INF, "A2", ["wrong-float-product"]),
        ("float32", [1e-20, 1e-20], 0, "A2", ["subnormal-lost"]),
        ("float32", [1e-10, 1e-20], 0, "A2", ["wrong-float-product"]),
        ("float32", [], 1, "A2", "pass"),
        ("float32", [], 0, "A2", ["wrong-float-product"]),
        ("float16 float32", [1 + 2**-10] * 2, 1 + 2**-9, "950", ["prod-rounded-to-16-bits"]),
        ("float16 float32", [1 + 2**-10] * 2, 1 + 2**-9, "A2", ["wrong-float-product"]),
        ("float16 float32", [300, 300], INF, "950", ["compute-range"]),
        ("float32 bool", [1e-30, 1e-30], False, "A2", ["prod-bool-in-float32"]),
        ("float32 bool", [1e-30, 1e-30], False, "950", ["wrong-integer-product"]),
        ("complex64", [1j, 1 + 1j], -1 + 1j, "A2", "pass"),
        ("complex64", [1j, 1 + 1j], -1 - 1j, "A2", ["wrong-float-product"]),
    ],
)
def test_a_product(dtypes, row, got, line, expected):
    call = call_of("aclnnProd", row, *dtypes.split())
    assert ruling(judged(call, [got], Target(line, "9.1"))) == expected


@pytest.mark.parametrize("pair", ["int32 int8", "int8 uint8", "uint8 int8", "int64 int16", "int8 int8"])
def test_drawn_integer_products_leave_a_wrong_result_no_excuse(pair):
    def verdicts(line):
        calls = (
            call_of("aclnnProd", factors.exact(pair.split(), 99, Stream(k)), *pair.split()) for k in range(20)
        )
        return [judged(call, [0], Target(line, "9.1")).verdict for call in calls]

    assert set(verdicts("A2")) == {"fail"}
    assert verdicts("TRN").count("fail") >= 5


@pytest.mark.parametrize(
    ("out", "outcome", "expected"),
    [
        ("uint32", device_error(507018, ""), ["unlisted-out-dtype"]),
        ("uint32", device_error(507035, ""), ["device error 507035"]),
        ("int32", device_error(507018, ""), ["device error 507018"]),
        ("int32", Outcome(skipped="no code", refused=True), ["refused"]),
        ("uint32", Outcome(skipped="no code", refused=True), "skipped"),
    ],
)
def test_only_a_call_that_was_never_promised_may_be_refused_without_a_status(out, outcome, expected):
    judge, call = Judge(registry(), BUNDLED["default"]), call_of("aclnnProd", [2, 3], "int32", out)
    assert ruling(judge.judge(call, judge.expect(call), Observation(outcome))) == expected


def test_the_bound_of_a_product_grows_with_its_length():
    def verdict(count):
        row = np.float32(np.exp(np.linspace(-0.01, 0.01, count)))
        return judged(
            call_of("aclnnProd", row, "float32"), [np.prod(row, dtype=float) * (1 + 2**-18)]
        ).verdict

    assert [verdict(10), verdict(1000)] == ["fail", "pass"]


@pytest.mark.parametrize(
    ("bits", "got", "expected"),
    [
        (0x7F800001, 0x7F800001, "pass"),
        (0x7F800001, 0x7FC00001, ["not-a-copy"]),
        (1 << 31, 0, ["not-a-copy"]),
    ],
)
def test_a_pad_is_exact_to_the_bit(bits, got, expected):
    x, y = (np.full((1, 1, 1), each, np.uint32).view(np.float32) for each in (bits, got))
    assert ruling(judged(call_of("aclnnCircularPad2d", x, "float32", padding=(0, 0, 0, 0)), y)) == expected


@pytest.mark.parametrize(("dtype", "out"), [("float16", "float64"), ("float32",) * 2, ("int64", "float32")])
def test_only_a_right_result_is_remembered_as_right(dtype, out):
    call = call_of("aclnnExp2", [0, 3], dtype, out)
    results = ([0, 8], [0, 8], [1, 8], [1, 8], [1, 9], [1, 9], [8, 1])
    wrong = [sum(fault.count for fault in judged(call, result).faults) for result in results]
    assert wrong == [1, 1, 0, 0, 1, 1, 2]
