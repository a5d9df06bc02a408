"""Right and wrong results of reductions and scans."""

from math import inf, log, nan

import numpy as np
import pytest
from support import judged, operator_for

from cases.abi.call import Scalar
from cases.abi.dtypes import convert
from cases.abi.products import Target
from cases.inputs.randomness import Stream

ROW = ((0,), False)
BIG = 2**53


def call_on(name, dtype, values, *options, out=None, line="A2"):
    operator = operator_for(f"aclnn{name}", line=line, docs="9.1")
    typing = operator.typing_for(dtype, {operator.signature.output: out} if out else None)
    return operator.build(typing, (convert(values, dtype), *options))


def causes(call, *results, line="A2"):
    return [fault.cause for fault in judged(call, *results, target=Target(line, "9.1")).faults]


def outcome(call, *results, line="A2"):
    judgement = judged(call, *results, target=Target(line, "9.1"))
    return "fail" if judgement.faults else " ".join(judgement.deviations) or "right" * judgement.judged


@pytest.mark.parametrize(
    ("name", "dtype", "values", "options", "right", "wrong"),
    [
        ("ReduceSum", "float16", [2048, 1, 1, -2048], ROW, 2, 0),
        ("ReduceSum", "float32", [2**24, 1, -(2**24)], ROW, 0, 9),
        ("ReduceSum", "float32", [1, nan], ROW, nan, 1),
        ("ReduceSum", "int8", [100, 100], ROW, -56, 127),
        ("ReduceSum", "int64", [BIG, 1], ROW, BIG + 1, BIG),
        ("ReduceSum", "float32", [[1, 2], [3, 4]], ((-2,), False), [4, 6], [3, 7]),
        ("ReduceNansum", "float32", [nan, nan], ROW, 0, nan),
        ("ReduceLogSum", "float32", [1, 2], (*ROW, False), log(3), log(2)),
        ("ReduceLogSum", "float32", [1, 2], ((), False, True), [1, 2], [0, log(2)]),
        ("Mean", "float16", [60000, 60000], ROW, 60000, inf),
        ("Mean", "float32", [], ROW, nan, 0),
        ("Mean", "int32", [-3, -4], ROW, -3, -5),
        ("VarCorrection", "float32", [10000, 10001, 10002], ((0,), 1, False), 1, 0),
        ("VarCorrection", "float32", [1, 2], (None, 2, False), inf, 0.5),
        ("Var", "float32", [1], ((), True, False), nan, 0),
        ("Std", "float16", [-1000, 1000], ((0,), 0, False), 1000, inf),
        ("LogSumExp", "float32", [1000, 1000], ROW, 1000 + log(2), inf),
        ("LogSumExp", "float32", [-inf, -inf], ROW, -inf, nan),
        ("Amax", "int32", [-5, -7], ROW, -5, 0),
        ("Any", "int64", [0, 2**32], ROW, True, False),
        ("All", "float32", [nan, 1e-30], ROW, True, False),
        ("ArgMin", "int64", [BIG + 1, BIG], (0, False), 1, 0),
        ("CumsumV2", "int32", [1, 2, 4], (0, True, True), [6, 4, 0], [0, 1, 3]),
        ("Cumsum", "float16", [2048, 1, 1], (0,), [2048, 2048, 2050], [2048, 2048, 2048]),
        ("Cumprod", "float32", [2, 0, inf], (Scalar("int32", 0),), [2, 0, nan], [2, 0, 0]),
    ],
)
def test_a_right_result_passes_and_a_wrong_one_fails(name, dtype, values, options, right, wrong):
    call = call_on(name, dtype, values, *options)
    assert (outcome(call, right), outcome(call, wrong)) == ("right", "fail")


def test_self_is_cast_before_it_is_added():
    call = call_on("ReduceSum", "float32", [1.5, 1.5], *ROW, out="int32")
    assert (outcome(call, 2), outcome(call, 3)) == ("right", "fail")


def test_another_winner_of_a_tie_is_a_deviation():
    call = call_on("ArgMax", "float32", np.arange(2000) % 3, 0, False)
    outcomes = [outcome(call, index) for index in (2, 512, 513, 2000, -3)]
    assert outcomes == ["right", "other-index", "fail", "fail", "fail"]


def test_a_nan_that_never_wins_fails():
    call = call_on("Cummin", "float32", [1, nan], 0)
    assert outcome(call, [1, nan], [0, 1]) == "right"
    assert causes(call, [1, 1], [0, 0]) == ["nan-lost", "nan-lost"]  # in each output
    assert outcome(call, [1, nan], [0, 0]) == "fail"


def test_an_index_of_a_scan_may_not_run_ahead():
    call = call_on("Cummax", "float32", [5, 5], 0)
    outcomes = [outcome(call, [5, 5], indices) for indices in ([0, 1], [0, 0], [1, 1])]
    assert outcomes == ["right", "other-index", "fail"]


@pytest.mark.parametrize(
    ("line", "expected"), [("A2", "variance-about-rounded-mean"), ("950", "wrong-float-result")]
)
def test_a_rounded_mean_is_a_known_fault_only_where_the_source_has_it(line, expected):
    call = call_on("Var", "float16", [1024, 1025], (0,), True, False, line=line)
    assert (outcome(call, 0.5, line=line), causes(call, 1, line=line)) == ("right", [expected])


@pytest.mark.parametrize("name", ["ReduceSum", "Mean"])
@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
def test_any_one_term_of_a_long_row_shows(name, dtype):
    operator, length = operator_for(f"aclnn{name}", docs="9.1"), 2**16
    row = operator.inputs.rows.exact((dtype, dtype), np.array([0]), length, Stream("long"))[0].astype(
        np.float64
    )
    call, divisor = call_on(name, dtype, row, *ROW), length if name == "Mean" else 1
    assert outcome(call, row.sum() / divisor) == "right"
    assert outcome(call, (row.sum() - np.abs(row).min()) / divisor) == "fail"


def test_accepting_a_call_on_which_the_page_is_silent_is_no_deviation():
    operator = operator_for("aclnnAddN")
    expectation = operator.expectation(operator.plain_call(("float32", "int32"), (0,)))
    assert not expectation.broken
    assert expectation.verdict(0) == "unspecified"


@pytest.mark.parametrize(
    ("name", "dtype", "out", "values", "options", "rights", "wrongs"),
    [
        ("ReduceSum", "float64", "float32", [1e300, 1], ROW, [inf], [7, nan]),
        ("ReduceSum", "complex64", None, [3e38, 3e38j, 1], ROW, [3e38 + 3e38j], [0]),
        ("Mean", "complex64", None, [3e38, 3e38j, 1], ROW, [1e38 + 1e38j], [0]),
        (
            "Cumsum",
            "complex64",
            None,
            [3e38, 3e38j, 1],
            (0,),
            [[3e38, *[3e38 + 3e38j] * 2]],
            [[3e38, 3e38 + 3e38j, 0]],
        ),
        ("ReduceLogSum", "float16", None, [65504, 16, 2**-10], (*ROW, False), [log(65520), inf], [0, nan]),
        ("VarCorrection", "float16", "float32", [0.0055, 362], ((0,), 1, False), [65504, inf], [0, nan]),
    ],
)
def test_a_possible_overflow_excuses_no_other_value(name, dtype, out, values, options, rights, wrongs):
    call = call_on(name, dtype, values, *options, out=out)
    assert {outcome(call, each) for each in rights} == {"right"}
    assert {outcome(call, each) for each in wrongs} == {"fail"}


@pytest.mark.parametrize("name", ["MeanV2", "ReduceNansum", "VarMean"])
def test_rank_0_is_sent_with_the_empty_list_that_the_page_promises(name):
    operator = operator_for(f"aclnn{name}", docs="9.1")
    assert operator.expectation(operator.plain_call(shape=())).valid
