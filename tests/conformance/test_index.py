"""The operators that take indices: what is held, and what never reaches a device."""

import numpy as np
import pytest
from gradients import assert_is_gradient, evaluated
from support import CATALOGUE, SHARED, faults, judged, long, operator_for, specimen

from benchmarks.vendor_statuses import judged_rows
from cases.abi.products import Target
from cases.inputs.randomness import Stream

FAMILY = [api for api, record in CATALOGUE.record_of.items() if record.family == "index"]
A2 = Target("A2", "9.1")


def bound(api, line="A2"):
    return operator_for(f"aclnn{api}", line=line, docs="9.1")


def built(api, *operands):
    operator = bound(api)
    named = dict(zip(operator.signature.operands, operands, strict=True))
    dtypes = {name: each.dtype.name for name, each in named.items() if isinstance(each, np.ndarray)}
    return operator.build(operator.typing_for(operands[0].dtype.name, dtypes), operands)


def is_right(call, *results):
    judgement = judged(call, *results, target=A2)
    assert judgement.promised and judgement.judged
    return not judgement.faults


def floats(*values, dtype=np.float32):
    return np.array(values, dtype)


def ints(*values):
    return np.array(values, np.int64)


def test_all_46_entry_points_leave_no_error_line_unread():
    assert len(FAMILY) == 46
    for api in FAMILY:
        for line in ("A2", "950"):
            assert not [fact for fact in operator_for(api, line=line, docs="9.1").unread if fact.status], api


@pytest.mark.parametrize(
    ("api", "operands", "is_safe"),
    [
        ("Gather", (floats(1, 2), 0, ints(-2, 1)), True),
        ("Gather", (floats(1, 2), 0, ints(-3, 1)), False),
        ("Embedding", (floats([1], [2]), ints(-1)), False),
        ("Embedding", (floats([1], [2]), ints(2)), False),
        ("GatherNd", (floats([1, 2, 3], [4, 5, 6]), ints([1, 2]), False), True),
        ("GatherNd", (floats([1, 2, 3], [4, 5, 6]), ints([2, 1]), False), False),
        ("GatherNd", (floats([1, 2, 3], [4, 5, 6]), ints([-1, 1]), False), False),
        ("GatherNd", (floats([1, 2, 3], [4, 5, 6]), ints([-1, 1]), True), True),
        ("Index", (floats([1, 2, 3], [4, 5, 6]), (ints(1), ints(2))), True),
        ("Index", (floats([1, 2, 3], [4, 5, 6]), (ints(2), ints(1))), False),
        ("RepeatInterleave", (floats(1, 2), ints(1, 2), 3), True),
        ("RepeatInterleave", (floats(1, 2), ints(2, 2), 3), False),
        ("RepeatInterleave", (floats(1, 2), ints(-1, 4), 3), False),
        ("InplaceMaskedScatter", (floats(1, 2), np.array([True, False]), floats(3)), True),
        ("InplaceMaskedScatter", (floats(1, 2), np.array([True, True]), floats(3)), False),
        ("InplaceScatterUpdate", (floats([1, 2, 3]), ints(1), floats([4, 5]), 1), True),
        ("InplaceScatterUpdate", (floats([1, 2, 3]), ints(2), floats([4, 5]), 1), False),
    ],
)
def test_a_call_that_could_leave_its_tensors_stops_after_stage_1(api, operands, is_safe):
    expectation = bound(api).expectation(built(api, *operands))
    assert (expectation.valid, expectation.unsafe) == (is_safe, not is_safe)


def test_a_mask_with_more_marks_than_out_has_room_for_is_unsafe():
    call = built("Index", floats(1, 2, 3), (np.array([True, False, False]),))
    assert bound("Index").expectation(call).valid
    other = built("Index", floats(1, 2, 3), (np.array([True, True, False]),)).with_args(out=call["out"])
    assert bound("Index").expectation(other).unsafe


def test_any_of_equal_indices_may_win_but_nothing_else():
    call = built("InplaceIndexCopy", floats(0, 0), 0, ints(1, 1), floats(5, 6))
    assert [is_right(call, floats(0, last)) for last in (5, 6, 11, 0)] == [True, True, False, False]


def test_a_bag_is_summed_in_float32_and_every_defined_output_is_judged():
    table = floats([2048], [1], [1], dtype=np.float16)
    call = built("EmbeddingBag", table, ints(0, 1, 2), ints(0), False, 0, False, None, False, -1)

    def gives(total=2050, owners=(0, 0, 0), size=3):
        return is_right(call, floats([total], dtype=np.float16), ints(*owners), ints(size), ints(77))

    assert gives() and gives(size=0)
    assert not gives(total=2048) and not gives(owners=(0, 0, 1)) and not gives(size=2)


def test_nonzero_is_packed_into_the_start_of_out():
    call = built("NonzeroV2", floats([0, np.nan], [3, -0.0]))
    assert is_right(call, ints([0, 1, 1, 0], [9, 9, 9, 9])) and not is_right(
        call, ints([0, 1, 9, 9], [1, 0, 9, 9])
    )


def test_the_gradients_are_those_of_their_forward_formulas():
    stream, index, repeats = Stream("gradients"), ints(2, 0, 2, 1), ints(2, 0, 2)
    x, upstream = stream.normal(6).reshape(3, 2), stream.normal(8).reshape(4, 2)
    others = {"d": 2, "numWeights": 3, "paddingIdx": 2**64 - 1, "scaleGradByFreq": False}
    (table,) = evaluated(bound("EmbeddingDenseBackward"), grad=upstream, indices=index, **others)
    assert_is_gradient(
        table, lambda x: evaluated(bound("Embedding"), weight=x, indices=index)[0], x, upstream
    )
    (sums,) = evaluated(bound("RepeatInterleaveGrad", "950"), yGrad=upstream, repeats=repeats, axis=0)
    forward = bound("RepeatInterleaveWithDim")
    assert_is_gradient(sums, lambda x: evaluated(forward, self=x, repeats=repeats, dim=0)[0], x, upstream)


@pytest.mark.parametrize(
    "api", ["aclnnEmbedding", *map(long, ["aclnnIndex", "aclnnEmbeddingBag", "aclnnScatterList"])]
)
def test_a_sound_library_passes_through_ctypes(cli, make_home, api):
    backend = f"aclnn:home={make_home(version='9.1.0')}"
    run = cli("certify", "--backend", backend, "--op", api, "--level", "tiny", "--docs", "9.1").run
    assert not faults(run)
    assert {result.kind for result in run.records if result.verdict == "pass"} >= {
        "status",
        "value",
        "memory",
    }


@pytest.mark.system
@pytest.mark.skipif(not SHARED.exists(), reason="the vendor's files are absent")
def test_no_status_of_the_vendors_unit_tests_fails():
    table = SHARED / "vendor-status/ops-nn-unit-tests.jsonl.xz"
    verdicts = [verdict for _, verdict, *_ in judged_rows(table, ["index"])]
    assert "fail" not in verdicts and verdicts.count("unspecified") < len(verdicts) / 3


@pytest.mark.system
@pytest.mark.parametrize("api", ["aclnnIndexPutImpl", "aclnnGatherNd", "aclnnEmbeddingDenseBackward"])
def test_the_fuzzer_shrinks_a_wrong_value_to_a_small_valid_call(cli, api):
    backend = specimen(f"{api}-wrong-value")
    run = cli("fuzz", "--op", api, "--docs", "9.1", "--time", 1, "--seed", 1, "--backend", backend).run
    assert run.finding_records
    for finding in run.finding_records:
        call = finding.calls[-1].load()
        assert finding.confirmed and operator_for(api, docs="9.1").expectation(call).valid
        assert max(tensor.size for tensor in call.inputs.values()) <= 16, str(call)
