"""Product lines, rules, and what the generators promise to cover."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CATALOGUE, FIRST_TEN, call_of, operator_for, registry

from cases.abi.dtypes import raw
from cases.abi.products import Target, docs_for_release, product_line
from cases.abi.stored import StoredCall
from cases.checks import compose
from cases.checks.listing import checks_of
from cases.errors import UsageError
from cases.inputs import numbers
from cases.inputs.layouts import Layout, draw_layout, place
from cases.inputs.randomness import Stream
from cases.rules.deviations import DEVIATIONS
from cases.rules.expectation import holds


def checks(api, level="standard"):
    return {check.id: check for check in checks_of(operator_for(api), level)}


def inputs(api, prefix):
    chosen = [check for id, check in checks(api).items() if id.startswith(f"{api}/{prefix}")]
    return [call for check in chosen for call in check.calls(Stream(0, check.id))]


@pytest.mark.parametrize(
    ("soc", "line"),
    [
        ("Ascend950PR_9599", "950"),
        ("Ascend910_9391", "A3"),
        ("Ascend910B3", "A2"),
        ("Ascend910B4-1", "A2"),
        ("Atlas A2", "A2"),
        ("Ascend910B", "TRN"),
        ("Ascend910ProB", "TRN"),
        ("Ascend310B1", "200I"),
        ("Atlas 200I/500 A2", "200I"),
        ("ascend310p3", "INF"),
    ],
)
def test_a_soc_name_gives_its_product_line(soc, line):
    assert product_line(soc) == line


@pytest.mark.parametrize("soc", ["Ascend310", "Ascend610", "A4", ""])
def test_an_unknown_soc_is_not_guessed(soc):
    with pytest.raises(UsageError, match="unknown SoC"):
        product_line(soc)


def test_a_release_gets_the_newest_pages_that_are_no_newer():
    releases = [None, "8.1.RC1", "8.5.0.alpha002", "9.0.1", "9.1.0", "10.0"]
    assert list(map(docs_for_release, releases)) == ["seed", "seed", "8.5", "9.0", "9.1", "9.1"]


def test_silence_is_kept_apart_from_unsupported():
    api, call = "aclnnExpm1", call_of("aclnnExpm1", [1], "float32")
    assert [operator_for(api, docs=docs).promise.support("200I") for docs in ("seed", "9.0")] == [
        "silent",
        "no",
    ]
    verdicts = [operator_for(api, line=line).expectation(call).verdict(161002) for line in ("A3", "A2")]
    assert verdicts == ["unspecified", "fail"]
    assert registry(Target("A3")).borrowing(api).endswith("its promises for Atlas A2")
    forbidden = call_of(api, [1], "uint32", "float32")
    assert operator_for(api, line="A3").expectation(forbidden).verdict(0) == "fail"


@pytest.mark.parametrize(
    ("padding", "unsafe", "verdicts"),
    [
        ((3, 3, 0, 0), False, ["pass", "fail", "fail"]),
        ((4, 1, 0, 0), False, ["deviation", "pass", "fail"]),
        ((5, 1, 0, 0), True, ["fail", "pass", "deviation"]),
        ((5, 0, 0, 0), True, ["deviation", "pass", "deviation"]),
        ((-1, 0, 0, 0), False, ["unspecified"] * 3),
    ],
)
def test_only_the_exact_status_of_a_deviation_is_one(padding, unsafe, verdicts):
    call = call_of("aclnnCircularPad2d", np.ones((2, 3, 4), np.float32), "float32", padding=padding)
    expectation = operator_for(call.api).expectation(call)
    assert [expectation.verdict(status) for status in (0, 161002, 561103)] == verdicts
    assert expectation.unsafe == unsafe


@pytest.mark.parametrize("api", FIRST_TEN)
def test_each_rule_has_a_status_check_and_most_have_one_to_themselves(api):
    operator = operator_for(api)
    expectations = [operator.expectation(call) for call in inputs(api, "status")]
    documented = {rule.id for rule in operator.rules if rule.status}
    assert documented <= {rule.id for each in expectations for rule in each.broken}
    alone = {each.broken[0].id for each in expectations if len({rule.id for rule in each.broken}) == 1}
    # A dtype that cannot be promoted or cast is also unlisted, and an in-place form has no other shape.
    shared = {"self-dtype", "out-dtype"} if "Pad" in api else set()  # self and out share one dtype
    assert documented - alone <= {"promotable", "cast", "out-shape", *shared}


@pytest.mark.parametrize("api", ["aclnnProdDim", "aclnnAdds", "aclnnCat", "aclnnClamp", "aclnnSplitTensor"])
def test_calls_with_one_outline_meet_the_same_rules_of_the_page(api):
    operator, met = operator_for(api), {}
    rules = [rule for rule in operator.rules if rule.by_outline]
    calls = inputs(api, "status")
    for call in calls:
        applying = [holds(rule.applies, call, operator.target) for rule in rules]
        assert met.setdefault(call.outline, applying) == applying, str(call)
    assert rules and len(met) < len(calls)


def test_each_deviation_has_evidence():
    assert all(len(each.evidence) > 40 for each in DEVIATIONS.values())


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "int8", "uint8", "int16"])
def test_every_value_of_a_short_dtype_is_sent(dtype):
    out = "" if "float" in dtype else "-float32"
    [call] = inputs("aclnnLog1p", f"value/{dtype}{out}/every-value")
    assert np.unique(raw(call.input.view())).size == 256**call.input.storage.itemsize


@pytest.mark.parametrize(("dtype", "exponent_bits", "least"), [("float32", 8, 10**7), ("float64", 11, 10**6)])
def test_every_binade_of_both_signs_is_sent(dtype, exponent_bits, least):
    bits = np.concatenate([raw(call.input.view()) for call in inputs("aclnnLog1p", f"value/{dtype}/")])
    tops = bits >> bits.dtype.type(8 * bits.itemsize - 1 - exponent_bits)
    assert np.bincount(tops.astype(int)).min() > 1 and tops.max() == 2 ** (exponent_bits + 1) - 1
    assert bits.size >= least


def test_strata_leave_no_gap_of_two_runs():
    values = np.concatenate(list(numbers.strata("float32", (2**-3, 1), 2**10, Stream())))
    assert np.diff(raw(values[values > 0]).astype(int)).max() < 2 * 2**13


def test_a_stream_is_the_same_under_every_numpy():
    stream = Stream(0, "aclnnExpm1/value/float32/binades")
    assert stream.below(1000, 4).tolist() == [162, 750, 418, 964]


@given(st.integers(0, 2**32), st.lists(st.integers(1, 4), max_size=5))
def test_a_view_holds_its_values_and_its_layout_can_be_read_back(seed, shape):
    values = np.arange(np.prod(shape, dtype=int), dtype=np.int32).reshape(shape)
    tensor = place("int32", values, draw_layout(Stream(seed), len(shape), may_broadcast=False))
    assert tensor.storage[[tensor.position(index) for index in range(values.size)]].tolist() == list(
        values.flat
    )
    assert place("int32", values, Layout.of(tensor)).strides == tensor.strides


@given(st.integers(0, 2**32), st.sampled_from(list(CATALOGUE.record_of)))
def test_a_call_comes_back_from_json_bit_for_bit(seed, api):
    stream, operator = Stream(seed), operator_for(api)
    typing, shape = operator.plain_typing, compose.draw_shape(operator, stream, 50)
    layouts = compose.draw_layouts(operator, stream, len(shape))
    call = operator.build(typing, operator.inputs.fuzzed(typing, shape, stream, stream, None), *layouts)
    call = compose.spoil(operator, call, stream)
    again = StoredCall.model_validate_json(StoredCall.of(call).model_dump_json()).load()
    assert str(again) == str(call)
    for name, tensor in call.tensors.items():
        assert again.tensors[name].storage.tobytes() == tensor.storage.tobytes()
