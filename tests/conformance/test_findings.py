"""A finding tells its reader what to do."""

import re

import numpy as np
import pytest
from support import call_of, faults, judged, long, odd, one_case, quick

from cases.abi.products import Target
from reports.analysis.faults import _clusters, located
from reports.schema.records import Failure, Result


def test_a_fault_that_needs_an_earlier_call_shows_that_call(cli):
    run = cli("certify", *quick(), "--backend", odd("RemembersRefusals")).run
    assert faults(run) == {("determinism", "earlier-call")}
    [finding] = run.finding_records
    assert finding.confirmed and len(finding.calls) == 2
    assert re.search(r"only after an earlier call: aclnnExpm1\(.*out=NULL", finding.message)


@pytest.mark.parametrize("op", ["expm1", "prod", "circular_pad2d"])
def test_a_fault_that_depends_on_size_is_named_so(cli, op):
    run = cli("certify", *quick(op), "--backend", odd("WrongWhenLong")).run
    assert ("layout", "size") in faults(run) and (op == "prod" or len(faults(run)) == 1)
    assert all(
        "first wrong element is at index [" in f.message for f in run.finding_records if f.kind == "layout"
    )


@pytest.mark.parametrize("op", ["cat", long("cumsum")])
def test_a_size_fault_has_one_name_at_every_rank_and_in_every_list(cli, op):
    assert faults(cli("certify", *quick(op), "--backend", odd("WrongPast300")).run) == {("layout", "size")}


def test_a_wrong_value_that_equals_the_prefill_is_a_wrong_value(cli, tmp_path):
    case = one_case(tmp_path, input_data_ranges="((2,),)")
    assert faults(cli("certify", "--cases", case, "--backend", odd("WritesThePrefill")).run) == {
        ("value", "inaccurate")
    }
    np.save("x.npy", np.float32([2]))
    np.save("y.npy", np.float32([-1232]))
    assert faults(cli("judge", "--op", "expm1", "--input", "x.npy", "--output", "y.npy").run) == {
        ("value", "inaccurate")
    }


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "float32"])
def test_a_cast_that_truncates_is_a_deviation_that_the_terminal_names(cli, dtype):
    flags = ["accuracy", *quick(dtype=dtype), "--backend", odd("Truncates")]
    ended = cli(*flags)
    assert ended.code == 0 and "one-sided-rounding (" in ended.out
    strict = cli(*flags, "--strict").run
    assert strict.verdict == "failed" and ("value", "one-sided-rounding") in faults(strict)


@pytest.mark.parametrize(
    ("x", "op", "code"),
    [
        (1e-40, ["log1p"], 1),
        (1e-40, ["log1p", "--soc", "950"], 0),
        (3e-45, ["log1p"], 0),  # zero is inside the limit
        (1e-40, ["max"], 1),
        (1e-40, ["cumsum", "--attr", "dim=0"], 1),
    ],
)
def test_a_flushed_subnormal_is_neither_exact_nor_the_largest_error(cli, x, op, code):
    np.save("x.npy", np.float32([x]))
    np.save("y.npy", np.float32([0]))
    ended = cli("judge", "--op", *op, "--input", "x.npy", "--output", "y.npy")
    assert ended.code == code and "exact" not in ended.out
    assert ("1 wrong" if code else "1 flushed") in ended.out and set(ended.run.accuracy.flushed) == {1}
    assert ended.run.accuracy.max_ulp.isna().all()


def test_a_plug_ins_exception_is_stored_whole(cli, tmp_path):
    [finding] = cli("certify", "--cases", one_case(tmp_path), "--backend", odd("Raises")).run.finding_records
    assert "in execute" in finding.detail and finding.detail.count("in descend") == 13
    assert "ValueError: the kernel table is empty" in finding.message


def test_grouping_looks_at_each_failure_a_few_times():
    class Counted(list):
        reads = 0

        def __iter__(self):
            Counted.reads += 1
            return super().__iter__()

    known = {"kind": "value", "cause": "c", "api": "aclnnExpm1", "dtype": "", "out_dtype": "", "message": ""}
    bands = [["a"], ["b"], ["c", "d"], ["d", "e"], ["e", "a"]]
    failures = [Failure.model_construct(**known, bands=Counted(bands[k % 5])) for k in range(3000)]
    clusters = _clusters(located(None, [Result.model_construct(failures=failures)]))
    assert sorted(map(len, clusters)) == [600, 2400] and Counted.reads <= 2 * len(failures)


def test_a_product_rounded_to_16_bits_first_fails_and_is_a_known_fault_on_950():
    call = call_of("aclnnProd", [255, 255], "bfloat16", "float32")
    for line, cause in (("950", "prod-rounded-to-16-bits"), ("A2", "wrong-float-product")):
        right, *wrong = (judged(call, [got], Target(line)) for got in (65025, 65024, 65280))
        assert right.verdict == "pass"
        causes = [[fault.cause for fault in each.faults] for each in wrong]
        assert causes == [[cause], ["wrong-float-product"]]


def test_the_vendors_profile_applies_the_vendors_standard_alone():
    # Any order of multiplication may stray this far, but the vendor's tolerance does not allow it.
    factors = np.resize(np.float32([1.0000001, 0.9999999]), 2**15)
    call, result = call_of("aclnnProd", factors, "float32"), [1.001]
    assert [judged(call, result, profile=name).verdict for name in ("default", "vendor")] == ["pass", "fail"]
