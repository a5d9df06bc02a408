"""certify from end to end: it passes the NumPy backend, and fails wrong ones for the right reason."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pandas as pd
import pytest
from support import ROOT, faults, finding_files, long, odd, quick, slow, specimen

import conformance
from cases.abi.products import LINES


@pytest.mark.parametrize(
    ("line", "level"),
    [
        *((line, "smoke") for line in ("A2", "INF")),
        *(slow(line, "standard") for line in LINES),
    ],
)
def test_the_numpy_backend_passes_strictly(cli, line, level):
    run = cli("certify", "--strict", "--soc", line, "--level", level).run
    assert (run.verdict, run.info.counts["deviation"], run.info.environment.line) == ("passed", 0, line)
    assert "the backend is numpy, not aclnn" in run.info.why[1]
    assert len({result.api for result in run.records}) == 8
    assert {"status", "value", "layout", "memory", "determinism"} <= {result.kind for result in run.records}


@pytest.mark.parametrize("docs", ["8.5", slow("9.0"), "9.1"])
def test_later_pages_drop_exp2s_complex_out(cli, docs):
    run = cli("certify", "--strict", "--docs", docs, "--soc", "Ascend950PR_9599", *quick("exp2")).run
    assert run.verdict == "passed"
    assert run.results.set_index("id").status["aclnnExp2/status/float32-complex64/dtypes"] == 161002


@pytest.mark.system
def test_the_two_further_operators_run_when_named(cli):
    run = cli("certify", "--strict", *quick("prod_dim,circular_pad3d")).run
    assert run.verdict == "passed"
    assert set(run.accuracy.api) == {"aclnnProdDim", "aclnnCircularPad3d"}


def test_a_silent_line_says_whose_promises_it_is_held_to(cli):
    ended = cli("certify", "--soc", "A3", *quick("expm1,circular_pad2d"))
    assert "the undated page is silent on Atlas A3, which is held to its promises for Atlas A2" in ended.out


def test_a_dtype_that_is_not_promised_is_shown_as_not_covered(cli):
    run = cli("certify", "--soc", "TRN", *quick(dtype="bfloat16")).run
    assert set(run.results.kind) <= {"status", "value"} and run.accuracy.empty
    assert "expm1: the page promises no results for bfloat16 on this product line" in run.info.not_covered


def test_an_unsupported_operator_is_shown_as_not_covered(cli):
    ended = cli("certify", "--soc", "TRN", *quick("expm1,circular_pad2d"))
    assert ended.code == 3 and "not supported" in ended.run.info.why[0]
    assert "circular_pad2d: the page says that this product line does not support" in ended.out


@pytest.mark.parametrize(
    ("name", "op", "expected"),
    [
        ("naive-expm1", "expm1", {("value", "inaccurate")}),
        ("null-is-invalid", "expm1", {("status", "gives-161002-for-161001")}),
        long("input-strides-ignored", "expm1", {("layout", "view")}),
        slow("output-strides-ignored", "log1p", {("layout", "view")}),
        long("output-unwritten", "exp2", {("memory", "unwritten")}),
        ("whole-block-store", "expm1", {("memory", "stray-write")}),
        long("pad-sides-swapped", "circular_pad2d", {("value", "not-a-copy")}),
        slow("prod-by-logarithms", "prod", {("value", "wrong-float-product")}),
    ],
)
def test_one_fault_gives_one_finding_of_the_right_kind(cli, name, op, expected):
    ended = cli("certify", "--backend", specimen(name), *quick(op))
    assert (ended.code, faults(ended.run)) == (1, expected)
    [path] = finding_files(ended.run)
    assert json.loads(path.read_text())["count"] > 1
    assert f"aclnn-conform replay {path} --backend {specimen(name)}" in ended.out
    assert cli("replay", path, "--backend", specimen(name)).code == 1
    assert cli("replay", path).refused("--backend")
    assert cli("replay", path, "--backend", "numpy").code == 0


def test_a_fault_in_one_dtype_fails_no_check_of_another(cli, tmp_path):
    (tmp_path / "halved.py").write_text("""
from conformance import NumpyBackend
class Halved(NumpyBackend):
    def compute(self, values, call):
        return super().compute(values, call) / (2 if call.input.dtype == "float16" else 1)
""")
    run = cli("certify", "--backend", "halved:Halved", *quick(dtype="float16,float32")).run
    assert set(run.results.query("verdict == 'fail'").dtype) == {"float16"}


def test_the_run_folder_holds_what_the_manual_says(cli):
    folder = cli("certify", "--backend", specimen("naive-expm1"), "--seed", 7, *quick()).folder
    info = json.loads((folder / "run.json").read_text())
    lines = [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]
    assert [info[key] for key in ("format", "verdict", "seed", "profile")] == [3, "failed", 7, "default"]
    assert sum(info["counts"].values()) == len({line["id"] for line in lines}) == len(lines)
    suite = ElementTree.parse(folder / "junit.xml").getroot()[0]
    assert (suite.get("tests"), suite.get("failures")) == (str(len(lines)), str(info["counts"]["fail"]))
    table = pd.read_csv(folder / "accuracy.csv").query("api == 'aclnnExpm1'").set_index("band")
    assert table["count"].drop("all").sum() == table["count"]["all"]
    assert table.max_ulp["2^-24..2^-16"] > 10**5 > 4 > table.max_ulp["2^3..2^7"]
    assert table.loc["2^-24..2^-16", ["verdict", "vendor_mixed"]].tolist() == ["fail", "pass"]
    assert "passes the vendor's mixed tolerance, yet is" in (folder / "report.md").read_text()


@pytest.mark.system
def test_profiles_and_strict_decide_the_verdict(cli):
    def code(name, *flags):
        return cli("accuracy", "--backend", specimen(name), *quick(), *flags).code

    assert [code("just-inside-the-limit"), code("just-inside-the-limit", "--profile", "opencl")] == [0, 1]
    truncates = ["accuracy", "--backend", odd("Truncates"), *quick()]
    assert [cli(*truncates).code, cli(*truncates, "--strict").code] == [0, 1]
    assert code("flushed-subnormals", "--dtype", "float16") == 1
    assert code("naive-expm1", "--profile", "vendor") == 0


def test_the_seed_decides_the_inputs(cli):
    first, again, other = (cli("accuracy", *quick(), "--seed", seed).run.accuracy for seed in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("certify --soc Ascend9000", "unknown SoC 'Ascend9000'"),
        ("certify --op sine", "unknown operator 'sine'"),
        ("certify --dtype float8", "unknown dtype 'float8'"),
        ("certify --level quick", "--level takes tiny, smoke, standard, full"),
        ("certify --docs 7.0", "--docs takes"),
        ("certify --backend npu", "unknown backend 'npu'"),
        ("certify --backend numpy:fast=1", "unknown backend option 'fast'"),
        ("certify --backend no_such_module:Class", "cannot load no_such_module:Class"),
        ("certify --backend json:JSONDecoder", "is not a subclass"),
        ("certify --profile tight", "neither a file nor one of"),
        ("certify --waivers absent.toml", "cannot read absent.toml"),
        ("certify --seed -1", "--seed takes"),
        ("certify --timeout nan", "--timeout takes"),
        ("certify -n many", "--workers takes"),
        ("certify --devices 0,0", "--devices takes"),
        ("certify --frobnicate", "unrecognized arguments"),
        ("certify --op circular_pad2d --soc TRN", "the selection matches nothing"),
        ("accuracy --op circular_pad2d --dtype float64", "the selection matches nothing"),
        ("accuracy --op prod --exhaustive", "the selection has none"),
        ("fuzz --range 1:0", "--range takes"),
        ("fuzz --op prod --range 0:1", "--range keeps only elementwise operators"),
        ("fuzz --margin 2", "--margin needs --against"),
        ("certify --soc 910B", "'910B' is ambiguous"),
        ("certify --backend aclnn:hom=/opt/cann", "unknown backend option 'hom'"),
        ("selfcheck --specimens naive-expm1 --op prod", "matches nothing in the catalogue"),
        ("selfcheck --specimens nobody", "no backend named 'nobody'"),
        ("matrix --soc A9", "unknown SoC"),
        ("report nowhere", "not a run folder"),
        ("replay nothing.json", "cannot read nothing.json"),
    ],
)
def test_bad_usage_gets_one_line_and_leaves_nothing(cli, arguments, cause):
    ended = cli(*arguments.split())
    assert ended.refused(cause)
    assert ended.folder is None or not any(ended.folder.iterdir())


def test_an_existing_folder_is_never_overwritten(cli, tmp_path):
    (tmp_path / "run.json").write_text("mine")
    assert cli("certify", *quick(), "--out", tmp_path).refused("exists and is not empty")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_matrix_prints_support_dtypes_errors_and_deviations(cli):
    text = " ".join(cli("matrix", "--op", "expm1").out.split())
    assert "expm1 undated page silent page silent supported page silent supported supported" in text
    assert "expm1 9.0 supported supported supported unsupported supported supported" in text
    assert "161001 self is NULL line 153" in text
    assert "self bool float16 float32 int64 out float16 float32 float64" in text
    assert "unlisted-out-dtype: " in text


@pytest.mark.system
@pytest.mark.parametrize(
    ("backend", "workers", "code"), [("numpy", "2", 0), (specimen("naive-expm1"), "0", 1)]
)
def test_pytest_runs_the_suite_itself(tmp_path, backend, workers, code):
    flags = {
        "backend": backend,
        "soc": "A3",
        "level": "smoke",
        "op": "expm1",
        "dtype": "bfloat16",
        "out": tmp_path,
    }
    ours = [f"--aclnn-{name}={value}" for name, value in flags.items()]
    command = [
        sys.executable,
        "-m",
        "pytest",
        "conformance",
        "-q",
        "-pno:cacheprovider",
        "-n",
        workers,
        *ours,
    ]
    ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    run = conformance.load_run(tmp_path)
    assert (ended.returncode, run.exit_code, run.info.environment.line) == (code, code, "A3"), ended.stdout
    assert f"aclnn-conformance: {run.verdict}" in ended.stdout


@pytest.mark.parametrize("workers", ["0", "1"])
def test_a_pytest_selection_that_matches_nothing_is_bad_usage(tmp_path, workers):
    flags = ["-pno:cacheprovider", "-n", workers, "-k", "sine", "--aclnn-op=prod", f"--aclnn-out={tmp_path}"]
    ended = subprocess.run(
        [sys.executable, "-m", "pytest", "conformance", *flags], cwd=ROOT, capture_output=True, text=True
    )
    assert ended.returncode == 2 and "selection matches nothing" in ended.stdout


def test_the_python_api_gives_data_frames(tmp_path, capsys):
    run = conformance.certify(op="expm1", dtype=["bf16"], level="smoke", backend=specimen("naive-expm1"))
    again = conformance.load_run(run.path)
    assert (run.verdict, run.exit_code, capsys.readouterr().out) == ("failed", 1, "")
    assert again.results.equals(run.results) and again.accuracy.equals(run.accuracy)
    assert again.findings[["operator", "kind"]].to_numpy().tolist() == [["expm1", "value"]]
    with pytest.raises(conformance.UsageError, match="unknown SoC"):
        conformance.certify(soc="A9")
