"""Operators that a user declares in a file."""

import subprocess
import sys

import numpy as np
import pytest
import standin
from support import OWN_EXPM1, ROOT, compiled, exit_code, faults, finding_files, long

import conformance
from conformance.authoring.loading import load, read_operators

EXAMPLE = ROOT / "examples/custom_operator.py"
IMPORTS = "import mpmath, numpy as np\nfrom conformance import array_operator, elementwise_operator\n"
UNARY = '"aclnnMine(const aclTensor *x, aclTensor *out)", dtypes=["float32"]'
NAIVE = (
    f"@elementwise_operator({UNARY}, numpy=lambda x: np.exp(x) - 1)\ndef f(x):\n    return mpmath.expm1(x)\n"
)
SOFTMAX = f"""
def kernel(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)

@array_operator({UNARY}, values=(-100, 100), rtol=2e-5, numpy=kernel)
def softmax(x):
    return kernel(x - x.max(-1, keepdims=True))
"""
LAYER_NORM = """
def norm(x, gamma, eps):
    mean = x.mean(-1, keepdims=True)
    return (x - mean) / np.sqrt(x.var(-1, keepdims=True) + eps) * gamma, mean

array_operator(
    "aclnnMyNorm(const aclTensor *x, const aclTensor *gamma, double eps, aclTensor *y, aclTensor *mean)",
    dtypes=["float32"], rtol=1e-4, atol=1e-3, numpy=norm,
    arguments={"gamma": lambda shape: shape[-1:], "eps": [1e-2, 1.0]},
)(norm)
"""
HEADER = """/* generated */
#include "aclnn/acl_meta.h"
/* function: aclnnMyScaleGetWorkspaceSize(x, factor) */
__attribute__((visibility("default")))
aclnnStatus aclnnMyScaleGetWorkspaceSize(
    const aclTensor *x,
    double factor,
    const aclTensor *out,
    uint64_t *workspaceSize,
    aclOpExecutor **executor);
__attribute__((visibility("default")))
aclnnStatus aclnnMyScale(void *workspace, uint64_t size, aclOpExecutor *executor, aclrtStream stream);
"""
SMOKE = ["--level", "smoke"]


@pytest.fixture
def declared(tmp_path):
    def write(text):
        (tmp_path / "mine.py").write_text(IMPORTS + text, "utf-8")
        return ["--operators", "mine.py"]

    return write


@pytest.mark.system
def test_the_example_passes_every_kind_of_check(cli):
    ended = cli("certify", "--operators", EXAMPLE, *SMOKE)
    assert ended.code == 0, ended
    passed = {(result.api, result.kind) for result in ended.run.records if result.verdict == "pass"}
    kinds = ("status", "value", "layout", "memory", "determinism", "cache")
    assert passed == {(f"aclnnMy{name}", kind) for name in ("Gelu", "Hypot", "Softmax") for kind in kinds}


@pytest.mark.system
def test_each_operator_of_the_example_can_fail(cli):
    run = cli("selfcheck", "--operators", EXAMPLE, *SMOKE).run
    assert (run.verdict, len(run.records)) == ("passed", 3)
    assert all(int(result.details["caught"]) >= 7 for result in run.records)


def test_a_faults_run_opens_without_the_file_and_replay_asks_for_it(cli, declared, tmp_path):
    own = declared(NAIVE)
    run = cli("accuracy", *own, *SMOKE).run
    [finding] = finding_files(run)
    assert faults(run) == {("value", "inaccurate")} and set(run.by_api) == {"aclnnMine"}
    assert not any("mpmath.expm1" in path.read_text() for path in run.path.rglob("*.*"))
    assert cli("replay", finding, *own).code == 1
    assert cli("replay", finding).refused("mine.py", "--operators")
    (tmp_path / "mine.py").unlink()
    assert [cli("report", run.path).code, cli("compare", run.path, run.path).code] == [0, 0]
    assert "aclnnMineGetWorkspaceSize" in cli("replay", finding, "--emit", "cpp").out
    assert cli("replay", finding, *declared(NAIVE.replace("np.exp(x) - 1", "np.expm1(x)"))).code == 0


@pytest.mark.parametrize(
    ("text", "verdict"), [(SOFTMAX, "failed"), long(LAYER_NORM, "passed")], ids=["softmax", "norm"]
)
def test_an_array_operator_is_held_to_its_bound(declared, text, verdict):
    assert conformance.certify(operators=declared(text)[1], level="smoke").verdict == verdict


def test_the_signature_comes_from_a_generated_header(cli, declared, tmp_path):
    (tmp_path / "aclnn_my_scale.h").write_text(HEADER)
    own = declared(
        'elementwise_operator(header="aclnn_my_scale.h", dtypes=["fp16"], arguments={"factor": [2, -0.5]})'
        "(lambda x, factor: x * factor)"
    )
    np.save("x.npy", np.float16([1, 3]))
    np.save("y.npy", np.float16([2, 6]))
    files = ["judge", *own, "--input", "x.npy", "--output", "y.npy"]
    assert [cli(*files, "--attr", f"factor={factor}").code for factor in (2, -0.5)] == [0, 1]


@pytest.mark.system
def test_the_fuzzer_and_pytest_take_the_file(cli, declared):
    own = declared(NAIVE)
    assert faults(cli("fuzz", *own, "--time", 2, "--range", "1e-8:1e-4").run) == {("value", "inaccurate")}
    flags = ["--aclnn-operators=mine.py", "--aclnn-level=smoke", "--aclnn-out=run", "-n2"]
    command = [sys.executable, "-m", "pytest", "-pconformance.plugin", "--pyargs", "conformance", *flags]
    assert subprocess.run(command, capture_output=True).returncode == 1
    assert faults(conformance.load_run("run")) == {("value", "inaccurate")}


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("def f(x:\n", 3, "never closed"),
        ("x = max(1，2)\n", 3, "full-width"),
        ("import nowhere\n", 3, "No module named 'nowhere'"),
        (f"@elementwise_operator({UNARY})\ndef f(x):\n    return mpmath.gelu(x)\n", 5, "gelu"),
        (f"@elementwise_operator({UNARY})\ndef f(x, y):\n    return x\n", 3, "must take x"),
        (f"@elementwise_operator({UNARY.replace('32', '33')})\ndef f(x):\n    return x\n", 3, "float33"),
        (f"@elementwise_operator({UNARY}, ulps=2)\ndef f(x):\n    return x\n", 3, "ulps"),
        (f"@elementwise_operator({UNARY})\ndef f(x):\n    x + 1\n", 3, "return"),
        (f"@elementwise_operator({UNARY})\ndef f(x):\n    return float('0,5') * x\n", 5, "0,5"),
        ('@elementwise_operator(header="no.h", dtypes="float32")\ndef f(x):\n    return x\n', 3, "no.h"),
    ],
)
def test_a_mistake_gets_its_line_and_cause(cli, declared, text, line, cause):
    assert cli("certify", *declared(text)).refused(f"mine.py, line {line}: ", cause)


def test_a_mistake_that_needs_a_large_input_stops_the_run_with_its_line(cli, declared):
    own = declared(
        f"@elementwise_operator({UNARY})\ndef f(x):\n    return x if x < 100 else mpmath.expp(x)\n"
    )
    ended = cli("accuracy", *own, "--level", "tiny")
    assert ended.code == 3 and "mine.py, line 5: " in ended.run.info.why[0] and "--resume" not in ended.out


def test_a_numpy_form_of_another_shape_is_refused(cli, declared):
    text = f"array_operator({UNARY}, rtol=1e-4, numpy=lambda x: x.ravel()[:2])(lambda x: x * 2)"
    assert cli("certify", *declared(text)).refused("numpy=", "the shape [2]")


@pytest.mark.parametrize(
    ("formula", "level"), [long("x / (1 + mpmath.exp(-x))", "smoke"), ("mpmath.gamma(x)", "tiny")]
)
def test_a_reference_that_underflows_or_has_poles_passes_against_itself(cli, declared, formula, level):
    ended = cli("certify", *declared(f"elementwise_operator({UNARY})(lambda x: {formula})"), "--level", level)
    assert ended.code == 0, ended


def test_an_optional_input_may_be_null(declared, tmp_path):
    prototype = "aclnnMine(const aclTensor *x, const aclTensor *biasOptional, aclTensor *out)"
    declared(f"array_operator({prototype!r}, dtypes='float32', ulp=1)(lambda x, bias: x + bias)")
    record = load(read_operators(tmp_path / "mine.py"))["aclnnMine"].record
    calls = (record.plain_call().with_args(**{name: None}) for name in ("x", "biasOptional"))
    assert [record.expectation(call).verdict(0) for call in calls] == ["fail", "unspecified"]


def test_the_reproducer_links_against_the_users_library(cli, built, make_home, tmp_path, monkeypatch):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(standin.make_own_opp(built, tmp_path / "opp")))
    (tmp_path / "mine.py").write_text(OWN_EXPM1)
    home = make_home()
    run = cli("accuracy", "--operators", "mine.py", "--backend", f"aclnn:home={home}", "--level", "tiny").run
    assert exit_code(compiled(cli, finding_files(run)[0], home), home) == 1


def test_a_file_without_operators_is_refused(cli, declared):
    assert cli("certify", *declared("")).refused("declares no operator")


@pytest.mark.parametrize(("sound", "found"), [(False, {("value", "inaccurate")}), long(True, set())])
def test_a_users_library_is_called_through_ctypes(cli, built, make_home, tmp_path, monkeypatch, sound, found):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(standin.make_own_opp(built, tmp_path / "opp", sound)))
    (tmp_path / "mine.py").write_text(OWN_EXPM1)
    run = cli("accuracy", "--operators", "mine.py", "--backend", f"aclnn:home={make_home()}", *SMOKE).run
    assert faults(run) == found and run.accuracy["count"].max() > 1000


def test_a_library_without_the_operator_fails(cli, declared, make_home):
    run = cli("accuracy", *declared(NAIVE), "--backend", f"aclnn:home={make_home()}", *SMOKE).run
    assert faults(run) == {("status", "missing-symbol")}
