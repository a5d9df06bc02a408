"""Sorting, searching, counting, sampling and routing: every legal answer passes, and no other."""

import numpy as np
import pytest
import standin
from support import (
    CATALOGUE,
    TORCH_PYTHON,
    compiled,
    exit_code,
    faults,
    finding_files,
    judged,
    needs_torch,
    operator_for,
    specimen,
)

from cases.abi.call import Scalar
from cases.abi.products import Target

FAMILIES = ("sort", "histogram", "codec", "routing")
NAN, INF = np.nan, np.inf


def floats(*values):
    return np.array(values, np.float32)


def ints(*values, dtype=np.int64):
    return np.array(values, dtype)


def causes(api, operands, *results, line="A2"):
    operator = operator_for(f"aclnn{api}", line=line, docs="9.1")
    named = zip(operator.signature.operands, operands, strict=True)
    dtypes = {name: str(each.dtype) for name, each in named if isinstance(each, np.ndarray | Scalar)}
    call = operator.build(operator.typing_for(operands[0].dtype.name, dtypes), operands)
    judgement = judged(call, *results, target=Target(line, "9.1"))
    assert judgement.judged and not judgement.deviations
    return {fault.cause for fault in judgement.faults}


def test_no_error_line_is_left_unread():
    apis = [api for api, record in CATALOGUE.record_of.items() if record.family in FAMILIES]
    assert len(apis) > 20
    for api in apis:
        assert not [fact for fact in operator_for(api, line="A2", docs="9.1").unread if fact.status], api


def test_ties_may_come_in_any_order_unless_the_sort_is_stable():
    x, values = floats(NAN, 0, 1, -0.0, -NAN), [-0.0, -0.0, 1, NAN, NAN]
    assert not causes("Sort", (x, True, 0, False), values, [1, 3, 2, 0, 4])
    for indices in ([3, 1, 2, 0, 4], [1, 3, 2, 4, 0]):
        assert not causes("Sort", (x, False, 0, False), values, indices)
        assert causes("Sort", (x, True, 0, False), values, indices) == {"unstable"}
    assert not causes("Sort", (x, True, 0, True), values[::-1], [0, 4, 2, 1, 3])


def test_topk_names_each_of_its_elements_once():
    operands = (ints(2**60, 2**60 + 1, 2**60 + 1, 5), 2, 0, True, True)
    values = ints(2**60 + 1, 2**60 + 1)
    assert not causes("Topk", operands, values, [2, 1])
    assert causes("Topk", operands, values, [1, 1]) == {"repeated-index"}
    assert (
        causes("Topk", operands, values, [1, 0])
        == causes("Topk", operands, values, [1, -2])
        == {"wrong-index"}
    )
    assert causes("Topk", operands, values - 1, [1, 2])


def test_a_value_may_not_be_one_step_off():
    x = floats(1.5, 1)
    assert causes("Topk", (x, 1, 0, True, True), np.nextafter(x[:1], 2), [0])


def test_an_unsorted_topk_keeps_each_value_with_its_index():
    operands = (floats(1, 4, 3), 2, 0, True, False)
    assert not causes("Topk", operands, [3, 4], [2, 1])
    assert causes("Topk", operands, [3, 4], [1, 2]) == {"wrong-value"}
    assert causes("Topk", operands, [1, 4], [0, 1]) == {"wrong-index"}


def test_only_the_nan_median_passes_over_nan():
    operands = (floats(1, NAN, 3, 2), 0, True)
    assert not causes("MedianDim", operands, [NAN], [1]) and causes("MedianDim", operands, [2], [3])
    assert not causes("NanMedianDim", operands, [2], [3]) and causes("NanMedianDim", operands, [3], [2])


def test_unique_values_may_have_any_order_that_the_other_outputs_follow():
    x, results = floats(2, NAN, 1, 2, NAN), ([NAN, 2, NAN, 1, 9], [1, 2, 3, 1, 0], [1, 2, 1, 1, 9])
    operands = (x, False, True, True)
    assert not causes("Unique2", operands, *results)
    assert causes("Unique2", (x, True, True, True), *results) == {"not-unique"}
    assert causes("Unique2", operands, results[0], [1, 0, 3, 1, 0], results[2]) == {"wrong-index"}
    assert causes("Unique2", operands, *results[:2], [1, 1, 1, 2, 9]) == {"wrong-count"}


def test_only_a2_and_a3_may_keep_both_zeros():
    call = "Unique2", (floats(0, -0.0, 0, 1), True, True, True)
    both = [-0.0, 0, 1, 9], [1, 0, 1, 2], [1, 2, 1, 9]
    assert not causes(*call, *both) and causes(*call, *both, line="950")
    assert not causes(*call, [-0.0, 1, 9, 9], [0, 0, 0, 1], [3, 1, 9, 9])


def test_unique_slices_are_packed_into_the_start_of_the_output():
    operands = (floats([2, 1, 2], [5, 7, 5]), True, True, 1)
    assert not causes("UniqueDim", operands, [1, 2, 7, 5, 9, 9], [1, 0, 1], [1, 2, 9])
    assert causes("UniqueDim", operands, [1, 2, 9, 7, 5, 9], [1, 0, 1], [1, 2, 9])


def test_a_search_tells_wide_integers_apart():
    operands = (ints(2**60, 2**60 + 1, 2**60 + 1), ints(2**60 + 1, 2**60), False)
    assert not causes("SearchSorted", (*operands, False, None), [1, 0])
    assert not causes("SearchSorted", (*operands, True, None), [3, 1])
    assert causes("SearchSorted", (*operands, False, None), [0, 0])


def test_only_an_element_within_rounding_of_an_edge_may_change_its_bin():
    def counted(x, bins, counts):
        return not causes("Histc", (floats(*x), bins, Scalar("float32", 0), Scalar("float32", 1)), counts)

    assert counted([1 / 3, 1, 2, NAN], 3, [1, 0, 1]) and counted([1 / 3, 1], 3, [0, 1, 1])
    assert not counted([1 / 3, 1], 3, [0, 0, 1]) and not counted([0.3334], 3, [1, 0, 0])
    assert counted([0.5], 2, [0, 1]) and not counted([0.5], 2, [1, 0])


def test_sign_bits_follow_the_example_of_torch_npu():
    x = floats(5, 4, 3, 2, 0, -1, -2, 4, 3, 2, 1, 0, -1, -2)
    assert not causes("SignBitsPack", (x, 2), [159, 15])
    assert not causes("SignBitsUnpack", (ints(159, dtype=np.uint8), 1), [1, 1, 1, 1, 1, -1, -1, 1])


def test_top_p_keeps_the_logit_that_reaches_p():
    x = np.log(floats([0.2, 0.5, 0.3]))

    def keeps(p, *kept):
        return not causes("ApplyTopKTopP", (x, floats(p), None), np.where(kept, x, -INF).astype(np.float32))

    assert (
        keeps(0.6, 0, 1, 1)
        and not keeps(0.6, 0, 1, 0)
        and not keeps(0.6, 1, 1, 1)
        and not keeps(0.6, 1, 1, 0)
    )
    assert keeps(0.5, 0, 1, 0) and keeps(0.5, 0, 1, 1)


def test_a_sample_divides_the_kept_probabilities_by_q_in_their_order():
    operands = (floats([1, 3, 2, 0]).astype(np.float16), ints(2, dtype=np.int32), np.ones(1, np.float16))
    operands += (floats([8, 1, 1e-3, 1]), 1e-8, True, 32)
    wrong = [bool(causes("TopKTopPSample", operands, [k], [-INF, 3, 2, -INF])) for k in range(4)]
    assert wrong == [True, True, False, True]


def test_a_router_chooses_among_the_best_groups():
    x = floats([3, -5, -5, 2, 1, -5])
    scores = 1 / (1 + np.exp(-x[0]))

    def chooses(mode, *experts):
        y = scores[[*experts]] / scores[[*experts]].sum()
        return not causes(
            "MoeGatingTopK", (x, None, 2, 1, 2, mode, 0, 1, True, 1.0, 1e-20), y, experts, scores
        )

    assert chooses(1, 3, 4) and not chooses(1, 4, 3) and not chooses(1, 0, 3) and not chooses(1, 0, 1)
    assert chooses(0, 0, 1) and chooses(0, 0, 2) and not chooses(0, 3, 4)


def test_a_reported_shape_must_be_that_of_the_result(cli):
    flags = "--op", "unique2", "--dtype", "int32", "--level", "tiny", "--docs", "9.1"
    run = cli("certify", "--backend", specimen("unique-keeps-its-room"), *flags).run
    assert faults(run) == {("value", "result-shape")}


@pytest.mark.system
@pytest.mark.parametrize(
    ("name", "op", "language"),
    [
        ("sort-unstable", "sort", "cpp"),
        pytest.param("sort-unstable", "sort", "torch", marks=needs_torch),
        # torch_npu passes an empty tensor for an output that is not asked for, which the stand-in refuses.
        ("unique-keeps-its-room", "unique2", "cpp"),
    ],
)
def test_a_reproducer_fails_only_on_the_faulty_library(cli, make_home, tmp_path, name, op, language):
    library = {"torch_library": standin.find_torch_library(TORCH_PYTHON)} if language == "torch" else {}
    homes = make_home(version="9.1.0", specimen=name, **library), make_home(version="9.1.0", **library)
    flags = "--op", f"aclnn{op.title()}", "--dtype", "float32,int32", "--level", "tiny"
    runs = [cli("certify", "--backend", f"aclnn:home={home}", *flags).run for home in homes]
    assert faults(runs[0]) and not faults(runs[1])
    finding = finding_files(runs[0])[0]
    if language == "torch":
        (tmp_path / "ticket.py").write_text(cli("replay", finding, "--emit", "torch").out)
    program = (
        [TORCH_PYTHON, tmp_path / "ticket.py"] if language == "torch" else compiled(cli, finding, homes[1])
    )
    assert [exit_code(program, home) for home in homes] == [1, 0]


def test_bucketize_can_be_sent_complex_boundaries():
    operator = operator_for("aclnnBucketize", line="950", docs="9.1")
    call = operator.plain_call(operator.uniform_typing("complex128"))
    assert not operator.expectation(call).valid
