"""The vendor's ATK and TTK case files."""

import json
import math
import os
import tarfile
from pathlib import Path

import numpy as np
import pytest
from support import SHARED, faults, one_case, registry, spawn, specimen

import conformance
from cases import case_files
from cases.errors import UsageError
from cases.importers.completing import drawn_call
from cases.inputs.randomness import Stream

VENDOR_FILES = sorted((SHARED / "vendor-cases").glob("*.json"))
HEADER = "testcase_name,api_name,tensor_view_shapes,tensor_dtypes,input_data_ranges,attributes,is_enabled\n"
TTK = (
    HEADER
    + """\
tiny,aclnnExpm1,"((4,8),(4,8))","('fp32',)","((-1e-4,1e-4,-0.0,nan),)",,true
wrap,aclnnCircularPad2d,"((2,3,4),(2,5,6))","('int8',)",,"{'padding': [1,1,1,1]}",
widen,aclnnProd,"((5,),(1,))","('int8','int64')","((1,9),)",,
refused,aclnnInplaceExp2,"((3,),)","('int32',)",,,
off,aclnnLog1p,"((3,),(3,))","('fp16',)",,,false
other,aclnnMatmulAllReduce,"((3,),(3,))","('fp16',)",,,
"""
)


def written(text, name="cases.csv"):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return Path(name)


def atk(**changes):
    tensor = {
        "name": "self",
        "type": "tensor",
        "dtype": "fp32",
        "shape": [3, 5],
        "range_values": [-1e-5, 1e-5],
    }
    return written(json.dumps([{"id": 0, "aclnn_name": "Expm1", "inputs": [tensor | changes]}]), "cases.json")


@pytest.mark.skipif(not VENDOR_FILES, reason="the vendor's case files are not here")
@pytest.mark.parametrize("backend", ["numpy", pytest.param("aclnn", marks=pytest.mark.system)])
def test_all_of_the_vendors_cases_run_without_a_false_failure(cli, make_home, backend):
    backend += f":home={make_home()}" * (backend == "aclnn")
    files = (part for path in VENDOR_FILES for part in ("--cases", path))
    ended = cli("certify", "--backend", backend, "--waivers", "known-faults", *files)
    counts = ended.run.info.counts
    waived = {failure.cause for failures in ended.run.waived.values() for failure in failures}
    assert waived == (set() if backend == "numpy" else {"prod-bool-in-float32"})
    assert (ended.code, sum(counts.values()), counts["skipped"]) == (0, 407, 0), ended
    assert counts["pass"] + counts["deviation"] > 300


def test_a_ttk_file_runs_under_our_judge(cli):
    ended = cli("certify", "--cases", written(TTK))
    verdicts = {result.id.rpartition("/")[2]: (result.verdict, result.status) for result in ended.run.records}
    assert verdicts == {
        **dict.fromkeys(("tiny", "wrap", "widen"), ("pass", 0)),
        "refused": ("pass", 161002),
        "off": ("skipped", None),
    }
    assert "skipped 1 case for other operators (aclnnMatmulAllReduce)" in ended.out
    assert any("only their refusal was tested (1 check)" in line for line in ended.run.info.not_covered)
    assert cli("certify", "--cases", written(TTK), "--dtype", "bool").refused("nothing in the case files")
    # The TTK file has a -0, and no input small enough to show that one fault causes both.
    for path, causes in ((written(TTK), ["inaccurate", "zero-sign"]), (atk(), ["inaccurate"])):
        run = cli("certify", "--cases", path, "--backend", specimen("naive-expm1")).run
        assert faults(run) == {("value", cause) for cause in causes}


def test_ttk_ranges_views_and_pinned_values_reach_the_call():
    text = "api_name,tensor_view_shapes,tensor_dtypes,tensor_view_strides,tensor_view_offsets,"
    text += "tensor_storage_shapes,input_data_ranges,attributes\n"
    text += 'aclnnInplaceExp2,"((40,2),)",fp32,"((1,50),)","(3,)","((100,),)","((1,2,-0,inf),)",\n'
    text += """aclnnInplaceExp2,"((3,),)",fp16,,,,,"{'selfRef': [1,-2,0.5]}"\n"""
    viewed, pinned = (case.call(Stream()).input for case in load_cases(written(text)).cases)
    assert (viewed.shape, viewed.strides, viewed.offset) == ((40, 2), (1, 50), 3)
    outside = {repr(value) for value in viewed.view().ravel().tolist() if not 1 <= value <= 2}
    assert outside == {"-0.0", "inf"} and pinned.view().tolist() == [1, -2, 0.5]


def test_atk_distributions_reach_the_call():
    def values(written_as):
        return load_cases(atk(shape=[4000], range_values=written_as)).cases[0].call(Stream()).input.view()

    assert 2 <= values([2, 3]).min() < 2.01 and 2.99 < values([2, 3]).max() <= 3
    assert set(values("-inf")) == {-np.inf} and set(values(7)) == {7}
    normal = values({"name": "nd", "mean": [50, 50], "std": [2, 2]})
    assert (round(normal.mean()), round(normal.std())) == (50, 2)


def semicolons(text):
    return '"'.join(
        part if index % 2 else part.replace(",", ";") for index, part in enumerate(text.split('"'))
    )


@pytest.mark.parametrize(
    "save",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", ",,\n") + ",,,,,,\n\n",
        lambda text: text.replace("true", "TRUE").replace("false", "FALSE"),
        lambda text: "用例表,,,\n\n" + text,
        lambda text: "sep=;\n" + semicolons(text),
        lambda text: text.rstrip(),
    ],
    ids=["bom-crlf", "empty-cells", "capitals", "title", "semicolons", "no-last-newline"],
)
def test_a_csv_as_excel_saves_it_gives_the_same_cases(save):
    assert load_cases(written(save(TTK))).model_dump_json() == load_cases(written(TTK)).model_dump_json()


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (
            """a,aclnnExp2,"__import__('os').mkdir('evaluated')",fp32""",
            "row 2: tensor_view_shapes: .*never evaluated",
        ),
        ('a,aclnnExp2,"((2**10,),)",fp32', "row 2: .*never evaluated"),
        ('a,aclnnExp2,"((-1,),)",fp32', "row 2: self: shape"),
        ('a,aclnnExp2,"((2,),(2,),(2,))",fp32', "row 2: tensor_view_shapes has 3 items"),
        ('a,aclnnExp2,"((2,),)",fp7', "row 2: unknown dtype 'fp7'"),
        ('a,aclnnExp2,"((2,),)",', "row 2: tensor_dtypes is missing"),
        ("a,aclnnExp2,((2,3),(2,3)),fp32,,,true", "row 2: more cells than the header"),
        ('a,aclnnExp2,"((2,),)",fp32,,,perhaps', "row 2: is_enabled"),
        ('a,aclnnCircularPad2d,"((1,2,2),)",fp32', "row 2: attributes has no 'padding'"),
        ('a,aclnnExp2,"((2,),', "row 2: unexpected end"),
        pytest.param(f"a,aclnnExp2,{'(' * 5000},fp32", "row 2: .*not a literal", id="deep"),
        ("", "holds no case"),
    ],
)
def test_a_bad_row_is_named_and_never_evaluated(row, cause):
    with pytest.raises(UsageError, match=cause):
        load_cases(written(HEADER + row))
    assert not Path("evaluated").exists()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: written(TTK.replace("tiny", "很小的值").encode("gbk")), "line 2: not UTF-8.*CSV UTF-8"),
        (lambda: written("op_name,input_shapes\n"), "kernel mode"),
        (lambda: written(b"PK", "cases.xlsx"), "save as CSV UTF-8"),
        (lambda: written(b" " * (2**25 + 1)), "past the limit of 32 MiB"),
        (lambda: written("[{", "cases.json"), "not valid JSON"),
        (lambda: written("{}", "cases.json"), "a JSON array"),
        (lambda: atk(range_values=["a", "b"]), "case 0: range_values holds 'a'"),
    ],
)
def test_a_bad_file_names_the_cause(make, cause):
    with pytest.raises(UsageError, match=cause):
        load_cases(make())


def test_names_in_any_script_run_in_any_locale(tmp_path):
    row = """小输入\\n,aclnnExpm1,"((8,),(8,))","('fp32',)","((-1e-4,1e-4),)\""""
    (tmp_path / "cases.csv").write_text(HEADER + row, encoding="utf-8")
    (tmp_path / "lab.toml").write_text('name = "实验室"', encoding="utf-8")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    flags = ["--cases", "cases.csv", "--profile", "lab.toml", "--backend", specimen("naive-expm1")]
    process = spawn("certify", *flags, "--out", "run", env=ascii_only)
    printed = process.communicate()[0]
    assert (process.returncode, "Traceback" in printed) == (1, False), printed
    assert conformance.load_run("run").records[0].id.endswith("小输入\\n")


def load_cases(path):
    return case_files.load_cases(path, registry())


@pytest.mark.skipif(not (SHARED / "vendor-cases").exists(), reason="the vendor's case files are not here")
@pytest.mark.system
def test_each_of_the_vendors_atk_files_is_read(tmp_path):
    with tarfile.open(SHARED / "vendor-cases/ops-math-atk.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    files = [load_cases(path) for path in tmp_path.rglob("*.json")]
    assert sum(not case.reason_to_skip("A2") for file in files for case in file.cases) > 20_000


@pytest.mark.parametrize(
    ("cell", "lines"),
    [
        ("-Ascend 950", ["A2", "INF"]),
        ("('- ascend950',)", ["A2", "INF"]),
        ("Ascend 910B", ["A2"]),
        ("Ascend950PR Ascend910B", ["950", "A2"]),
        ("(Ascend310P, Ascend610)", ["INF"]),
        ("None", ["950", "A2", "INF"]),
    ],
)
def test_soc_series_is_read_however_it_is_spaced(tmp_path, cell, lines):
    [case] = load_cases(one_case(tmp_path, soc_series=cell)).cases
    assert [line for line in ("950", "A2", "INF") if not case.reason_to_skip(line)] == lines


@pytest.mark.parametrize("cell", ["Acend910B", "-Ascend905", "Ascend950\uff0cAscend910B", "-"])
def test_a_name_that_is_no_soc_is_refused(tmp_path, cell):
    with pytest.raises(UsageError, match="row 2: soc_series: unknown SoC"):
        load_cases(one_case(tmp_path, soc_series=cell))


def test_a_remark_is_no_header_and_joined_files_are_read(tmp_path):
    text = one_case(tmp_path, remark="API name").read_text()
    joined = text + 'tensor_dtypes,api_name,tensor_view_shapes\nfp16,aclnnSin,"((2,),)"\n'
    assert [case.api for case in load_cases(written(joined)).cases] == ["aclnnExpm1", "aclnnSin"]


def test_the_limits_hold_for_a_whole_case_and_come_before_the_work(tmp_path):
    shapes = str((((2**26,),) * 5, (4,)))
    path = one_case(tmp_path, api_name="aclnnCat", tensor_view_shapes=shapes, attributes="{'dim': 0}")
    assert "together are past the limit" in load_cases(path).cases[0].skip
    for path in (written(HEADER + "a,aclnnExp2,wrong\n" * 50_001), written(str([0] * 50_001), "cases.json")):
        with pytest.raises(UsageError, match="limit of 50,000 cases"):
            load_cases(path)


def _atk_case(name, *inputs, **more):
    return written(json.dumps([{"id": 0, "aclnn_name": name, "inputs": inputs, **more}]), "cases.json")


def _input(name, dtype, values, shape=None):
    return {"name": name, "dtype": dtype, "shape": shape, "range_values": values}


def _drawn(path):
    [case] = load_cases(path).cases
    return drawn_call(case, registry()[case.api], Stream())


def test_atk_inputs_are_bound_by_name_where_they_are_not_those_of_the_entry_point():
    path = _atk_case(
        "LayerNorm",
        _input("eps", "double", 0.25),
        _input("input", "fp32", "(2, 3]", [4, 5]),
        [_input("normalized_shape", "int", 5)],
        _input("elementwiseAffine", "bool", False),
    )
    call, replaced = _drawn(path)
    assert (call["eps"], call["normalizedShape"], call.args["weightOptional"]) == (0.25, (5,), None)
    assert call.input.view().min() >= 2 and call.input.view().max() <= 3 and not replaced
    assert "no parameter elementwiseAffine" in load_cases(path).notes[0]


def test_an_index_that_a_case_draws_stays_in_range():
    table = _input("weight", "fp32", [0, 1], [5, 2])
    normal = {"name": "nd", "mean": [0, 0], "std": [99, 99]}
    call, replaced = _drawn(_atk_case("Embedding", table, _input("indices", "int64", normal, [200])))
    assert (set(call["indices"].view()), replaced) == (set(range(5)), ["indices"])


def test_only_a_case_with_a_script_has_its_placeholders_replaced():
    inputs = _input("input", "fp32", [0, 1], [3]), _input("repeats", "int", 2), _input("outputSize", "int", 1)
    calls = (
        _drawn(_atk_case("RepeatInterleaveInt", *inputs, api_type=each))[0] for each in ("function", "own")
    )
    assert [call["outputSize"] for call in calls] == [1, 6]


@pytest.mark.skipif(not (SHARED / "vendor-cases").exists(), reason="the vendor's case files are not here")
def test_small_cases_of_the_vendors_network_files_are_judged_right(cli):
    names = (
        "Celu Logit ClippedSwiglu Gemm DeepNormGrad BatchNorm CrossEntropyLossGrad EmbeddingDenseBackward "
        "IndexPutImpl MaxPool2dWithMaskBackward ForeachAddList ApplyFusedEmaAdam"
    )
    wanted, flags = {f"atk_aclnn{name}.json" for name in names.split()}, []
    with tarfile.open(SHARED / "vendor-cases/ops-nn-atk.tar.xz") as archive:
        for member in (each for each in archive if Path(each.name).name in wanted):
            cases = json.load(archive.extractfile(member))
            small = [case for case in cases if all(0 < size < 3000 for size in _sizes(case["inputs"]))]
            flags += ["--cases", written(json.dumps(small[:3]), Path(member.name).name)]
    records = cli("certify", "--docs", "9.1", *flags).run.records
    assert len(records) == 3 * len(wanted)
    assert [each.id for each in records if (each.verdict, each.judged) != ("pass", 1)] == []


def _sizes(inputs):
    for each in inputs:
        if isinstance(each, list):
            yield from _sizes(each)
        elif each["shape"] is not None:
            yield math.prod(each["shape"])
