"""Real torch on the CPU, and the real torch_npu on the stand-in."""

import subprocess
from pathlib import Path

import pytest
import standin
from support import TORCH_PYTHON, faults, needs_torch, quick

import conformance

pytestmark = [pytest.mark.system, needs_torch]


def certified(backend, *flags, job="certify"):
    command = [Path(TORCH_PYTHON).with_name("aclnn-conform"), job, "--backend", backend, "--out", "run"]
    ended = subprocess.run([*command, *flags], capture_output=True, text=True)
    assert ended.returncode in (0, 1), ended.stderr
    return conformance.load_run("run")


@pytest.fixture
def npu_home(make_home):
    return lambda **settings: make_home(torch_library=standin.find_torch_library(TORCH_PYTHON), **settings)


def test_torch_on_the_cpu_fails_only_where_it_accumulates_in_16_bits():
    run = certified("torch:device=cpu", "--level", "smoke")
    failed = run.results.query("verdict == 'fail'")
    assert (set(failed.api), set(failed.out_dtype)) == ({"aclnnProd"}, {"float16", "bfloat16"})
    assert len(set(run.accuracy.api)) == 8
    assert run.results.set_index("id").verdict["aclnnExpm1/status/null/self"] == "skipped"


def test_torch_npu_reaches_aclnn_and_says_what_it_cannot_test(npu_home):
    home = npu_home(version="9.1.0")
    run = certified(f"torch_npu:home={home}", "--level", "smoke")
    results, found = run.results.set_index("id"), run.info.environment
    assert (run.verdict, found.soc, found.cann) == ("passed", "Ascend910B3", "9.1.0")
    assert set(results.query("api == 'aclnnCircularPad2d'").verdict) == {"skipped"}
    assert any("builds the result from other operators" in line for line in run.info.not_covered)
    assert results.status["aclnnExpm1/status/float64/dtypes"] == 161002
    assert run.accuracy.query("api == 'aclnnLog1p' and dtype == 'float64'").max_ulp.max() < 1
    reached = {api for entry in standin.ledger(home) for api in entry["stage2"]}
    assert reached >= set(run.accuracy.api) and len(set(run.accuracy.api)) == 7
    assert not any(entry["violations"] for entry in standin.ledger(home))


def test_torch_npu_shows_the_librarys_fault(npu_home):
    run = certified(
        f"torch_npu:home={npu_home(fault='naive')}", *quick(), "--range", "1e-7:1e-6", job="accuracy"
    )
    assert faults(run) == {("value", "inaccurate")}
