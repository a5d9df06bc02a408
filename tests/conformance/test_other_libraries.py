"""Backends that are not aclnn, and what their users need."""

import importlib.util
import subprocess
import sys

import numpy as np
import pytest
from support import (
    CATALOGUE,
    MATH_FAMILIES,
    ROOT,
    faults,
    judged,
    long,
    odd,
    operator_for,
    quick,
    registry,
    specimen,
)

from cases.abi.products import Target

ELSEWHERE = Target(aclnn=False)


def test_it_is_tested_on_its_own_dtypes_and_its_report_has_no_vendor_terms(cli):
    ended = cli("accuracy", "--backend", odd("OtherLibrary"), "--op", "expm1", "--level", "smoke")
    table = ended.run.accuracy
    assert (ended.code, set(table.api), set(table.dtype)) == (0, {"aclnnExpm1"}, {"float16", "float64"})
    pages = [*ended.folder.glob("*.md"), *ended.folder.rglob("*.html")]
    for text in (ended.out, *(path.read_text() for path in pages)):
        assert not [word for word in ("SoC", "Atlas", "Inplace", "vendor", "MERE", "pages") if word in text]
    summary = (ended.folder / "summary.md").read_text()
    assert "other: 1.2.3" in summary and "| aclnnExpm1 | float64 |" in summary and len(summary) < 1000


@pytest.mark.parametrize(
    ("api", "dtype", "operands", "result", "deviation"),
    [
        ("aclnnMul", "int8", (np.int8([100]), np.int8([2])), np.int8([127]), "integer-saturates"),
        (
            "aclnnProd",
            "int32",
            (np.int32([2**20, 2**20]),),
            np.array(2**31 - 1, "i4"),
            "integer-saturates",
        ),
        (
            "aclnnTril",
            "float32",
            (np.uint32([[0x7FC00123]]).view("f4"), 0),
            np.float32([[np.nan]]),
            "nan-payload",
        ),
    ],
)
def test_what_fails_on_ascend_is_a_deviation_elsewhere(api, dtype, operands, result, deviation):
    operator = operator_for(api)
    call = operator.build(operator.typing_for(dtype), operands)
    assert judged(call, result).verdict == "fail"
    assert set(judged(call, result, ELSEWHERE).deviations) == {deviation}
    assert judged(call, np.full_like(result, 5), ELSEWHERE).verdict == "fail"


def test_accuracy_keeps_to_a_range(cli):
    naive = ["accuracy", "--backend", specimen("naive-expm1"), *quick(), "--range"]
    small, large = (cli(*naive, span).run for span in ("1e-6:1e-5", "2:7"))
    assert (small.verdict, large.verdict) == ("failed", "passed")
    assert set(small.accuracy.band) == {"all", "2^-24..2^-16"}


def test_a_fuzz_report_has_accuracy_figures(cli):
    ended = cli("fuzz", "--op", "expm1", "--dtype", "float32", "--time", 2, "--range", "1e-3:1")
    assert 0.4 < ended.run.accuracy.query("out_dtype == 'float32'").max_ulp.max() <= 4
    assert "max ULP" in (ended.folder / "report.md").read_text()


def test_the_package_runs_as_a_module():
    ended = subprocess.run([sys.executable, "-m", "conformance", "certify", "--op", "x"], capture_output=True)
    assert ended.returncode == 2 and b"unknown operator" in ended.stderr


@pytest.mark.system
@pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="JAX is not installed")
def test_the_jax_example_measures_every_dtype(cli, monkeypatch):
    monkeypatch.chdir(ROOT / "examples")
    flags = ["--op", "expm1,exp2", "--level", "smoke", "--waivers", "jax_waivers.toml"]
    run = cli("accuracy", "--backend", "jax_backend:JaxBackend", *flags).run
    totals = run.accuracy.query("band == 'all'")
    assert len(totals) == 8 and totals["count"].min() > 1000 and "jax" in run.info.environment.versions
    assert {kind for kind, _ in faults(run)} <= {"value"}
    assert {failure.cause for failure in run.waived[0]} == {"subnormal-lost"}
    assert ("value", "subnormal-lost") not in faults(run)


@pytest.mark.parametrize(
    ("families", "more"),
    [(MATH_FAMILIES, ()), long({*CATALOGUE.families} - {*MATH_FAMILIES, "quantization"}, ("int64",))],
)
def test_every_entry_point_has_a_valid_call_in_declared_dtypes(families, more):
    """Only those that need 8-bit integers or the vendor's own format have none."""
    operators = registry(Target(aclnn=False, dtypes=("float32", "int32", "bool", "complex64", *more)))
    apis = [api for api in CATALOGUE.apis_of(CATALOGUE.selected(families)) if "Nz" not in api]
    assert [api for api in apis if not operators[api].is_valid(operators[api].plain_typing)] == []
