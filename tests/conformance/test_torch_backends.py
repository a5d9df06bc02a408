"""Real torch on the CPU, and the real torch_npu on the stand-in."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import standin
from support import CATALOGUE, ROOT, TORCH_PYTHON, faults, needs_torch, quick

import conformance
from conformance.backends.registry import parse_backend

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


def test_every_form_gives_a_right_result_on_the_cpu():
    environment = os.environ | {"TORCH_DEVICE_BACKEND_AUTOLOAD": "0"}
    printed = subprocess.check_output(
        [TORCH_PYTHON, ROOT / "tests/scripts/torch_on_the_cpu.py"], env=environment
    )
    reasons = json.loads(printed)
    # These have no form, or one that needs torchvision or torch_npu.
    lacking = {api for api in reasons if CATALOGUE.record_of[api].family == "vision"}
    lacking |= {"aclnnDeformableConv2dBackward", "aclnnLstmBackward"}
    assert reasons.keys() == lacking and all(each.startswith("torch ") for each in reasons.values()), reasons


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


def test_no_result_is_filed_under_an_entry_point_that_the_ledger_did_not_see(npu_home):
    home = npu_home(version="9.1.0")
    environment = parse_backend(f"torch_npu:home={home}").environment(conformance.Setup())
    command = [TORCH_PYTHON, ROOT / "tests/standin/torch_forms.py", "A2"]
    ended = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
    lines = [line.partition(" ") for line in ended.stdout.splitlines()]
    assert ended.returncode == 0, f"the process ended at {lines[-1][0] if lines else 'its start'}"
    found = {api: json.loads(counts) for api, _, counts in lines}

    def having(count):
        return {api for api, counts in found.items() if counts[count]}

    assert not having("ended_the_server"), f"first at {min(having('ended_the_server'), key=[*found].index)}"
    assert found.keys() == CATALOGUE.record_of.keys()
    assert having("misfiled") == having("lost") == set()
    # torch_npu keeps aclnnSplitWithSize for shapes far larger than these.
    assert having("has_file") == having("called") | {"aclnnSplitWithSize"}
    assert having("called") & having("diverted") >= {"aclnnChunkCat", "aclnnAddV3"}
    kept = {f"mode {mode} as {mode}" for mode in range(4)}
    modes = {api: {count for count in counts if count.startswith("mode")} for api, counts in found.items()}
    assert {api for api, each in modes.items() if each - kept} == set()
    assert modes["aclnnMatmul"] == modes["aclnnConvolution"] == kept


def test_what_torch_npu_never_calls_on_this_chip_is_skipped_and_has_no_file(npu_home):
    home = npu_home(version="9.1.0", soc="Ascend910ProB")
    run = certified(f"torch_npu:home={home}", "--level", "tiny", "--op", "im2col,neg")
    assert set(run.results.query("verdict != 'skipped'").api) == {"aclnnNeg"}
    assert set(run.info.environment.symbols) == {"aclnnNeg"}
    assert not any(entry["violations"] for entry in standin.ledger(home))


def test_torch_npu_does_not_go_on_without_a_custom_library(npu_home, built, tmp_path):
    library = standin.make_custom_opp(built, tmp_path / "custom") / "op_api/lib/libcust_opapi.so"
    os.truncate(library, 40)
    command = [TORCH_PYTHON, "-m", "conformance", "certify", "--backend", f"torch_npu:home={npu_home()}"]
    environment = os.environ | {"ASCEND_CUSTOM_OPP_PATH": str(tmp_path / "custom")}
    ended = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (ended.returncode, ended.stderr.count("\n")) == (2, 1)
    assert f"cannot load {library}: file too short" in ended.stderr


def test_torch_npu_shows_the_librarys_fault(npu_home):
    run = certified(
        f"torch_npu:home={npu_home(fault='naive')}", *quick(), "--range", "1e-7:1e-6", job="accuracy"
    )
    assert faults(run) == {("value", "inaccurate")}
