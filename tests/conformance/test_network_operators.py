"""The operators that models run, and the kinds of parameter that they take, from call to reproducer."""

import ast
import json
import tarfile
from dataclasses import replace

import numpy as np
import pytest
import standin
from standin import every_kind
from support import (
    SHARED,
    TORCH_PYTHON,
    compiled,
    exit_code,
    faults,
    finding_files,
    judged,
    long,
    needs_torch,
    one_case,
    operator_for,
    registry,
    specimen,
)

from benchmarks.vendor_statuses import judged_rows
from cases.abi.kinds import KINDS
from cases.abi.products import Target
from cases.abi.stored import StoredCall
from cases.importers.attributes import attribute
from conformance import NumpyBackend, Setup
from conformance.backends.registry import parse_backend
from conformance.backends.torch.form import TorchForm
from conformance.backends.torch.forms import obstacle
from conformance.execution.hosts import host_for
from conformance.sources.dumps import _attribute
from conformance.triage.emit import program
from reports.schema.records import Finding

NAMES = ["Convolution", "LayerNorm", "Softmax", "Matmul", "SiluBackward", "Scatter", "InplaceScatter"]
PILOTS = [f"aclnn{name}" for name in NAMES]
FIRST_QUICKLY = [PILOTS[0], *map(long, PILOTS[1:])]
needs_vendor_files = pytest.mark.skipif(not SHARED.exists(), reason="the vendor's files are absent")


def tiny(api):
    return ["--op", api, "--level", "tiny", "--docs", "9.1"]


def on(home):
    return ["--backend", f"aclnn:home={home}"]


def test_the_probe_has_every_kind():
    assert {*every_kind.SIGNATURE.kinds.values()} == KINDS.keys() - {"other"}


def test_every_kind_is_stored_and_passes_through_the_child_and_ctypes(make_home):
    home = make_home()
    call = StoredCall.model_validate_json(StoredCall.of(every_kind.call()).model_dump_json()).load()
    host = host_for(parse_backend(f"aclnn:home={home}"), Setup(apis=(call.api,)), 60)
    try:
        seen, other = host.run(call), host.run(call.with_args(mask=(True, True, True)))
        assert host.describe().symbols[call.api] == str(home / "lib64/libopapi_cv.so")
    finally:
        host.close()
    assert (seen.outcome.status, other.outcome.status) == (0, 161002)
    assert [seen.storages[key].tolist() for key in call.outputs] == [[12, 14], [16], [9], [0, 1]]
    (entry,) = standin.ledger(home)
    assert not entry["violations"] and not any(count for key, count in entry.items() if "live_" in key)


@pytest.mark.system
def test_every_kind_is_written_as_cpp(cli, make_home):
    home = make_home()
    (path, *_) = finding_files(cli("certify", "--backend", specimen("null-is-invalid"), *tiny("expm1")).run)
    finding = Finding.model_validate_json(path.read_text())
    finding.api, finding.statuses, finding.calls = "aclnnEveryKind", [0], [StoredCall.of(every_kind.call())]
    finding.environment.symbols[finding.api] = "/cann/lib64/libopapi_cv.so"
    printed = type("Ended", (), {"out": program(finding, "cpp")})
    assert exit_code(compiled(lambda *_: printed, path, home), home) == 0
    (entry,) = standin.ledger(home)
    assert entry["stage2"] == {"aclnnEveryKind": 1}
    assert not entry["violations"] and not any(count for key, count in entry.items() if "live_" in key)


def test_every_kind_is_written_as_python():
    call = every_kind.call()
    names = ["factors", "sizes", "noSizes", "mask", "layout", "modeOptional", "cubeMathType"]
    form = TorchForm(", ".join(f"{{{call.signature.operands.index(name)}}}" for name in names) + ", {out}")
    *values, _ = ast.parse(form.source(call), mode="eval").body.elts
    assert [*map(ast.literal_eval, values)] == [(0.5, 2**40, True), *map(call.args.get, names[1:])]


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        ("int8", "-3", -3),
        ("string", "none", "none"),
        ("bools", "[true,0,1]", (True, False, True)),
        ("floats", "0.5,-inf", (0.5, -np.inf)),
        ("ints", "2x3", (2, 3)),
    ],
)
def test_a_kind_is_read_from_a_flag_and_from_a_case_file(kind, text, value):
    assert _attribute("a", kind, text) == value
    assert attribute("a", kind, value) == (("0.5", "-inf") if kind == "floats" else value)


@pytest.mark.parametrize("api", FIRST_QUICKLY)
def test_a_sound_library_passes_through_ctypes(cli, make_home, api):
    home = make_home(version="9.1.0")
    run = cli("certify", *on(home), *tiny(api)).run
    assert not faults(run) and run.info.environment.symbols[api] == str(home / "lib64/libopapi_nn.so")
    passed = {result.kind for result in run.records if result.api == api and result.verdict == "pass"}
    assert passed >= {"status", "value", "layout", "memory"}
    for entry in standin.ledger(home):
        assert not entry["violations"] and not any(count for key, count in entry.items() if "live_" in key)


@pytest.mark.system
@pytest.mark.parametrize("api", PILOTS)
@pytest.mark.parametrize(
    ("mutant", "kind"), [("wrong-value", "value"), ("wrong-status", "status"), ("stray-write", "memory")]
)
def test_a_faulty_library_fails_through_ctypes(cli, make_home, api, mutant, kind):
    faulty = make_home(version="9.1.0", specimen=f"{api}-{mutant}")
    run = cli("certify", *on(faulty), *tiny(api), "--dtype", "float32").run
    assert run.verdict == "failed" and kind in {kind for kind, _ in faults(run)}


@pytest.mark.parametrize("api", FIRST_QUICKLY)
def test_the_fuzzer_shrinks_a_wrong_value_to_a_small_valid_call(cli, api):
    backend = ["--backend", specimen(f"{api}-wrong-value")]
    run = cli("fuzz", "--op", api, "--docs", "9.1", "--time", 1, "--seed", 1, *backend).run
    assert run.finding_records
    for finding in run.finding_records:
        call = finding.calls[-1].load()
        assert finding.confirmed and operator_for(api, docs="9.1").expectation(call).valid
        assert max(tensor.size for tensor in call.tensors.values()) <= 16, str(call)
    assert [
        cli("replay", finding_files(run)[0], *each).code for each in (backend, ["--backend", "numpy"])
    ] == [1, 0]


def wrong_value(cli, api):
    run = cli("certify", "--backend", specimen(f"{api}-wrong-value"), *tiny(api), "--dtype", "float32").run
    return finding_files(run)[0]


@pytest.mark.system
@pytest.mark.parametrize("api", PILOTS[:2])
def test_a_finding_replays_through_ctypes_and_as_cpp(cli, make_home, api):
    finding = wrong_value(cli, api)
    homes = make_home(version="9.1.0", specimen=f"{api}-wrong-value"), make_home(version="9.1.0")
    assert [cli("replay", finding, *on(home)).code for home in homes] == [1, 0]
    ticket = compiled(cli, finding, homes[1])
    assert [exit_code(ticket, home) for home in homes] == [1, 0]


@pytest.mark.system
@needs_torch
def test_a_finding_replays_through_torch_npu(cli, make_home, tmp_path):
    api, settings = PILOTS[0], {"version": "9.1.0", "torch_library": standin.find_torch_library(TORCH_PYTHON)}
    (tmp_path / "ticket.py").write_text(cli("replay", wrong_value(cli, api), "--emit", "torch").out)
    homes = make_home(specimen=f"{api}-wrong-value", **settings), make_home(**settings)
    assert [exit_code([TORCH_PYTHON, "ticket.py"], home) for home in homes] == [1, 0]


def test_torch_expresses_only_the_formats_that_torch_npu_gives():
    call = operator_for("aclnnConvolution", docs="9.1").plain_call(padding=(1,))
    as_nd = {key: replace(tensor, format="ND") for key, tensor in call.tensors.items()}
    assert not obstacle(call, on_npu=True)
    for changes in (as_nd, {"input": as_nd["input"]}):
        assert "a chosen format" in obstacle(call.with_tensors(changes), on_npu=True)


@pytest.mark.parametrize(("mode", "fails"), [(0, True), (2, False), (3, False)])
def test_a_bias_may_be_rounded_only_where_the_factors_may(mode, fails):
    target = Target("950", "9.1")
    one, bias = np.ones((1, 1, 1), np.float32), np.float32([-1 - 2**-13])
    operands = one, one, bias, (1,), (0,), (1,), False, (0,), 1, mode
    call = registry(target)["aclnnConvolution"].build(("float32",) * 4, operands)
    assert bool(judged(call, 0 * one, target=target).faults) == fails


def test_matmul_may_take_the_formats_that_torch_npu_gives():
    operator = operator_for("aclnnMatmul", docs="9.1")
    call = operator.plain_call(shape=(1, 2, 3, 4))
    calls = (call.with_args(self=replace(call.input, format=each)) for each in ("NCHW", "FRACTAL_NZ"))
    assert [operator.expectation(each).verdict(0) for each in calls] == ["deviation", "fail"]


@pytest.mark.system
@pytest.mark.parametrize(("line", "docs"), [("950", "9.1"), ("INF", "9.1"), ("A2", "8.5"), ("A2", "9.0")])
def test_the_numpy_backend_passes_on_other_lines_and_releases(cli, line, docs):
    flags = ["--op", ",".join(PILOTS), "--level", "tiny", "--soc", line, "--docs", docs]
    run = cli("certify", "--backend", "numpy", *flags).run
    offered = {"aclnnSoftmax", "aclnnMatmul", "aclnnConvolution"} if line == "INF" else {*PILOTS}
    assert not faults(run) and {each.api for each in run.records if each.verdict == "pass"} == offered


def test_accuracy_has_rows_for_each_operator(cli):
    run = cli("accuracy", "--backend", "numpy", *tiny(",".join(PILOTS)), "--dtype", "float32").run
    assert not faults(run) and {*run.accuracy.api} >= {*PILOTS[:-1]}


def test_a_plug_in_sees_the_pages_names_and_none_for_an_absent_tensor():
    operator = operator_for("aclnnLayerNorm", docs="9.1")
    call = operator.plain_call(weightOptional=None).with_args(meanOutOptional=None).with_private_storages()
    assert " ".join(call.args) == (
        "input normalizedShape weightOptional biasOptional eps out meanOutOptional rstdOutOptional"
    )
    assert call.args["weightOptional"] is call.inputs["weightOptional"] is None
    assert call.args["meanOutOptional"] is call.outputs["meanOutOptional"] is None
    assert call.inputs["input"] is call.args["input"] and "weightOptional" not in call.inputs
    with pytest.raises(KeyError):
        call.inputs["weight"]
    assert NumpyBackend(Setup(docs="9.1")).run(call).status == 0


X, W = np.float32([[1, 5, 2], [7, 0, 3]]), np.float32([4, 1, 2])
RSTD = 1 / np.sqrt(X.var(1, keepdims=True) + np.float32(1e-5))
NORMAL = (X - X.mean(1, keepdims=True)) * RSTD
NORM = "normalizedShape=3 eps=1e-5"
CONVOLVE = "stride=1 padding=0 dilation=1 transposed=false outputPadding=0 groups=1 cubeMathType=1"


def judge(cli, api, inputs, attributes, outputs):
    flags = [f"--attr={each}" for each in attributes.split()]
    for side, arrays in (("input", inputs), ("output", outputs)):
        for number, values in enumerate(arrays):
            np.save(f"{side}{number}.npy", values)
            flags += [f"--{side}", f"{side}{number}.npy"]
    return cli("judge", "--op", api, *flags)


@pytest.mark.parametrize(
    ("api", "inputs", "attributes", "outputs"),
    [
        ("aclnnLayerNorm", [X], NORM, [NORMAL]),
        ("aclnnLayerNorm", [X, W], f"{NORM} weightOptional=null meanOutOptional=null", [NORMAL + W, RSTD]),
        ("aclnnLayerNorm", [X, W, W], NORM, [NORMAL * W + W, X.mean(1, keepdims=True), RSTD]),
        ("aclnnMatmul", [X, W], "cubeMathType=0", [X @ W]),
        ("aclnnConvolution", [X[:, None], W[None, None]], CONVOLVE, [(X @ W)[:, None, None]]),
        ("aclnnSoftmax", [X], "dim=-1", [np.exp(X) / np.exp(X).sum(1, keepdims=True)]),
        ("aclnnSiluBackward", [X, 0 * X], "", [X / 2]),
        ("aclnnScatter", [W, np.int64([2, 2]), W], "dim=0 reduce=1", [np.float32([4, 1, 7])]),
    ],
)
def test_judge_takes_only_the_files_of_the_tensors_that_are_there(cli, api, inputs, attributes, outputs):
    results = outputs, [*outputs[:-1], outputs[-1][::-1]]
    assert [judge(cli, api, inputs, attributes, each).code for each in results] == [0, 1]


@pytest.mark.parametrize(
    ("api", "inputs", "attributes", "message"),
    [
        ("aclnnLayerNorm", [X, W], NORM, "one --input for each of input, weightOptional, biasOptional"),
        ("aclnnLayerNorm", [X], f"{NORM} out=null", "has no result without out"),
        ("aclnnLayerNorm", [X], f"{NORM} biasOptional=1", "biasOptional is a tensor"),
        ("aclnnLayerNorm", [X], "normalizedShape=null eps=1", "normalizedShape"),
        ("aclnnMatmul", [X, W], "cubeMathType=300", "an integer that its C type holds"),
        ("aclnnMatmul", [X, W], "cubeMathType=null", "an integer that its C type holds"),
        ("aclnnScatter", [W, np.int64([3]), W], "dim=0 reduce=1", "index out of range"),
    ],
)
def test_judge_names_a_mistake(cli, api, inputs, attributes, message):
    assert judge(cli, api, inputs, attributes, [X]).refused(message)


def run_cases(cli, path):
    run = cli("certify", "--backend", "numpy", "--docs", "9.1", "--cases", path).run
    return run, [result for result in run.records if result.kind == "case"]


@pytest.mark.parametrize(
    ("name", "shapes", "dtypes", "attributes"),
    [
        ("Matmul", "(4,8),(8,8),(4,8)", "'fp32',", ""),
        ("LayerNorm", "(2,3),None,(3,),(2,3),None,(2,1)", "'fp16',", "'normalizedShape':[3],'eps':1e-5"),
        ("Scatter", "(3,2),(9,2),(9,2),(3,2)", "'fp32','int64','fp32','fp32'", "'dim':0,'reduce':1"),
        (
            "Convolution",
            "(1,2,5),(3,2,2),None,(1,3,4)",
            "'fp16',",
            "'stride':[1],'padding':[0],'dilation':[1],'transposed':False,'outputPadding':[0],'groups':1",
        ),
    ],
)
def test_a_ttk_case_is_run_and_judged(cli, tmp_path, name, shapes, dtypes, attributes):
    columns = {"tensor_view_shapes": f"({shapes})", "tensor_dtypes": f"({dtypes})"}
    path = one_case(tmp_path, api_name=f"aclnn{name}", attributes=f"{{{attributes}}}", **columns)
    _, (result,) = run_cases(cli, path)
    assert (result.verdict, result.judged) == ("pass", 1)


def elements(case):
    return sum(
        np.prod(each.get("shape") or [], dtype=float) for each in case["inputs"] if isinstance(each, dict)
    )


@needs_vendor_files
@pytest.mark.system
@pytest.mark.parametrize(
    "name", [*(name for name in NAMES[:-1] if name != "LayerNorm"), "LayerNorm_withFunctional"]
)
def test_the_vendors_smallest_cases_are_run_and_judged(cli, tmp_path, name):
    with tarfile.open(SHARED / "vendor-cases/ops-nn-atk.tar.xz") as archive:
        member = next(each for each in archive if each.name.endswith(f"/atk_aclnn{name}.json"))
        cases = sorted(json.load(archive.extractfile(member)), key=elements)[:20]
    (tmp_path / "cases.json").write_text(json.dumps(cases))
    run, results = run_cases(cli, tmp_path / "cases.json")
    assert not faults(run) and len(results) == len(cases)
    assert all(result.judged for result in results)


@needs_vendor_files
def test_no_status_that_the_vendors_unit_tests_assert_is_a_failure():
    table = SHARED / "vendor-status/ops-nn-unit-tests.jsonl.xz"
    verdicts = [verdict for _, verdict, _, _ in judged_rows(table, PILOTS)]
    assert "fail" not in verdicts and verdicts.count("pass") > len(verdicts) / 2


@pytest.mark.parametrize(("saturating", "causes"), [(True, []), (False, ["wrong-float-result"])])
def test_an_infinite_input_is_judged_unless_the_device_saturates(saturating, causes):
    operator = operator_for("aclnnSoftmax", docs="9.1")
    call = operator.build(operator.plain_typing, (np.array([[np.inf, 0], [0, 0]], np.float32), 1))
    judgement = judged(call, [[1, 0], [0.5, 0.5]], target=Target("A2", "9.1", saturating=saturating))
    assert [fault.cause for fault in judgement.faults] == causes


@pytest.mark.parametrize(("tiny", "causes"), [(-17, []), (-12, ["subnormal-lost"])])
def test_a_truncating_cast_may_lose_only_what_is_below_the_smallest_subnormal(tiny, causes):
    operator = operator_for("aclnnSoftmax", docs="9.1")
    call = operator.build(("float16", "float16"), (np.float16([0, tiny]), 0))
    judgement = judged(call, [1 - 2**-11, 0], target=Target("A2", "9.1"))
    assert [fault.cause for fault in judgement.faults if fault.cause != "wrong-float-result"] == causes
    assert bool(judgement.faults) == bool(causes)
