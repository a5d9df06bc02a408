"""Right and wrong results of the operators with one input."""

import math

import numpy as np
import pytest
from support import judged, operator_for

from cases.abi.dtypes import convert
from cases.abi.products import Target
from cases.inputs import unary_places
from cases.inputs.randomness import Stream

NAN, INF = math.nan, math.inf


def verdict(name, dtypes, x, result, *attributes, line="A2"):
    source, _, out = dtypes.partition(" ")
    operator = operator_for(f"aclnn{name}", line=line, docs="9.1")
    call = operator.build((source, out or source), (convert([x], source), *attributes))
    return judged(call, [result], target=Target(line, "9.1")).verdict


@pytest.mark.parametrize(
    ("name", "dtypes", "x", "right", "wrong"),
    [
        ("Atanh", "float32", 1e-8, 1e-8, 0),
        ("Cosh", "float32", 89, 2.2448064e38, INF),
        ("Erfc", "float32", 5, 1.5374598e-12, 0),
        ("Rsqrt", "float32", -0.0, -INF, INF),
        ("Lgamma", "float32", 1, 3e-7, 1e-5),
        ("Lgamma", "float32", -0.5, 1.2655121, 0.5723649),
        ("Digamma", "float32", 0, -INF, NAN),
        ("Sinc", "float32", 1, -2.8e-8, 1e-6),
        ("Sqrt", "complex64", complex(-4, -0.0), -2j, 2j),
        ("Abs", "complex64 float32", 3e30 + 4e30j, 5e30, INF),
        ("Abs", "float16", 65504, 65504, INF),
        ("Neg", "int64", 2**53 + 1, -(2**53) - 1, -(2**53)),
        ("Signbit", "float32 bool", -0.0, True, False),
        ("Round", "float32", 2.5, 2, 3),
        ("Round", "float32", -0.5, 0.0, -1),
        ("Frac", "float32", -2.25, -0.25, 0.75),
        ("AngleV2", "int8 float32", -3, math.pi, 0),
        ("Cast", "float32 bfloat16", 1 + 2**-8, 1, 1 + 2**-7),
        ("Cast", "float32 int32", NAN, 0, -(2**31)),
        ("Cast", "float32 int32", -2.9, -2, -3),
        ("Cast", "complex64 bool", 1j, True, False),
        ("Cast", "int32 int8", 300, 44, 127),
        ("Cast", "float64 float16", 1 + 2**-11 + 2**-40, 1, 1 + 2**-9),
    ],
)
def test_a_right_result_passes_and_a_wrong_one_fails(name, dtypes, x, right, wrong):
    assert [verdict(name, dtypes, x, each) for each in (right, wrong)] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("name", "dtypes", "x", "other"),
    [
        ("Sign", "float32", NAN, NAN),
        ("Signbit", "float32 bool", -NAN, False),
        ("AngleV2", "float32", -0.0, math.pi),
    ],
)
def test_an_answer_other_than_that_of_torch_is_a_deviation(name, dtypes, x, other):
    assert verdict(name, dtypes, x, other) == "deviation"


def test_round_decimals_may_cross_a_near_tie_but_not_an_exact_one():
    near = [verdict("RoundDecimals", "float32", 2.675, each, 2) for each in (2.66, 2.67, 2.675, 2.68)]
    assert near == ["fail", "pass", "fail", "pass"]
    assert [verdict("RoundDecimals", "float32", 0.125, each, 2) for each in (0.12, 0.13)] == ["pass", "fail"]


def test_a_range_of_accuracy_holds_only_where_the_page_sets_it():
    assert verdict("RoundDecimals", "float32", 400000.5, 7, 2) != "fail"
    assert verdict("RoundDecimals", "float32", 400000.5, 7, 0) == "fail"
    assert verdict("Cast", "int32 int8", 5000, 127) != "fail"
    assert verdict("Cast", "int32 int8", 5000, 127, line="950") == "fail"
    assert verdict("Cast", "int32 int16", 5000, 127) == "fail"


def test_the_hardest_argument_of_a_float64_cosine_is_found():
    # J.-M. Muller, Elementary Functions, gives this as the worst case of the reduction by pi / 2.
    assert np.ldexp(6381956970095103.0, 797) in unary_places.quarter_turns("float64", Stream("any"))
