"""The features of calls meet, and the faults that need them to are caught."""

import itertools

import numpy as np
import pytest
from support import judged, long, operator_for

from cases.abi.call import Scalar
from cases.abi.dtypes import convert
from cases.abi.products import Target
from cases.checks import single_changes
from cases.checks.features import IS_LARGE, Feature, features_of, pairs_in
from cases.checks.listing import checks_of
from cases.inputs.layouts import VIEWS
from cases.inputs.randomness import Stream


def features_in(operator, *names):
    checks = (check for check in checks_of(operator, "standard") if check.name in names)
    calls = [call for check in checks for call in check.calls(Stream(0, check.id))]
    assert all(operator.expectation(call).valid for call in calls)
    return [features_of(operator, call) for call in calls]


def test_a_call_is_described_by_each_of_its_features():
    operator = operator_for("aclnnTriu", docs="9.1")
    call = operator.build(("int8", "int8"), (np.ones((2, 300, 1), np.int8), -5), VIEWS["stepped"])
    assert {tuple(each) for each in features_of(operator, call)} == {
        *(("dtype", name, "int8") for name in ("self", "out")),
        *(("rank", name, 3) for name in ("self", "out")),
        ("layout", "self", "gapped"),
        ("layout", "out", "dense"),
        ("attribute", "diagonal", "negative"),
        ("size", "", "medium"),
        ("long axis", "", -2),
        ("beside", "", "before"),
    }


@pytest.mark.parametrize("api", ["aclnnSoftmax", long("aclnnNeg"), long("aclnnMul")])
def test_each_dtype_and_rank_meets_each_layout_and_size(api):
    operator = operator_for(api, docs="9.1")
    met = set().union(*map(pairs_in, features_in(operator, "pairs")))
    dtypes = [Feature("dtype", "self", each[0]) for each in operator.natural_typings]
    ranks = [Feature("rank", "self", rank) for rank in range(2, 9)]
    others = [
        Feature("layout", name, each) for name in ("self", "out") for each in ("offset", "gapped", "permuted")
    ]
    others += [Feature("size", "", each) for each in ("single", "small", "medium", "large")]
    wanted = [*itertools.product(dtypes + ranks, others), *itertools.product(dtypes, ranks)]
    assert [pair for pair in wanted if frozenset(pair) not in met] == []


@pytest.mark.system
def test_large_calls_have_each_dtype_at_each_rank():
    operator = operator_for("aclnnNeg", docs="9.1")
    met = set().union(*(pairs_in(each) for each in features_in(operator, "long-axes") if IS_LARGE in each))
    for (dtype, _), rank in itertools.product(operator.natural_typings, range(1, 9)):
        assert {Feature("dtype", "self", dtype), Feature("rank", "self", rank)} in met


def test_large_calls_of_a_small_operator_have_each_dtype_at_each_rank_and_long_axis():
    operator = operator_for("aclnnSilu", docs="9.1")
    calls = features_in(operator, "long-axes")
    for (dtype, _), rank, axis in itertools.product(operator.natural_typings, range(3, 9), (-1, -2, -3)):
        wanted = {
            Feature("dtype", "self", dtype),
            Feature("rank", "self", rank),
            Feature("long axis", "", axis),
        }
        assert any(wanted <= each for each in calls), wanted


def test_integer_attributes_reach_both_ends_of_their_type():
    calls = list(single_changes.integer_ends(operator_for("aclnnRoll", docs="9.1"), Stream(0)))
    for name in ("shifts", "dims"):
        assert {-(2**63), 2**63 - 1} <= {each for call in calls for each in call[name]}


def test_the_cache_check_changes_each_argument_alone():
    operator = operator_for("aclnnAdd", docs="9.1")
    calls = list(single_changes.near_twins(operator, operator.plain_typing, Stream(0)))

    def described(call):
        tensors = {
            (name, part): getattr(each, part)
            for name, each in call.tensors.items()
            for part in ("dtype", "strides", "offset")
        }
        return {*tensors.items(), (("alpha", "value"), call["alpha"].value)}

    changes = [
        described(twin) - described(first) for first, twin in zip(calls[::2], calls[1::2], strict=True)
    ]
    alone = {key for each in changes if len(each) == 1 for key, _ in each}
    assert alone >= {
        *itertools.product(("self", "other", "out"), ("dtype", "strides", "offset")),
        ("alpha", "value"),
    }


@pytest.mark.parametrize(("aclnn", "verdict"), [(True, "fail"), (False, "deviation")])
def test_a_scalar_must_not_be_narrowed_before_the_arithmetic(aclnn, verdict):
    target = Target("950", "9.1", aclnn=aclnn)
    operands = convert([1000], "float16"), Scalar("float64", 1.0004)
    call = operator_for("aclnnFloorDivides", docs="9.1").build(("float16", "float16", "float64"), operands)
    assert [judged(call, [each], target).verdict for each in (999, 1000)] == ["pass", verdict]


def test_an_integer_must_not_be_rounded_to_the_dtype_of_out_first():
    call = operator_for("aclnnSin", docs="9.1").build(("int32", "float16"), (convert([2049], "int32"),))
    right, wrong = (judged(call, [np.sin(each)], Target("A2", "9.1")) for each in (2049, 2048))
    assert (right.verdict, [fault.cause for fault in wrong.faults]) == ("pass", ["operands-cast-to-out"])
