"""What was not judged never reads as safe, and what narrows a verdict stands beside it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from extraction import ENGLISH
from support import OWN_EXPM1, ROOT, finding_files, judged, one_case, operator_for

import conformance
from cases.abi.products import Target
from cases.errors import UsageError
from cases.inputs.levels import LEFT_OUT
from cases.operators.registry import Registry
from cases.rules.deviations import OUTSIDE_RANGE
from conformance.workers.check_run import CheckRun
from oracles.functions import OracleError
from reports.language import translate
from reports.schema.hiding import hide

TINY = ["--level", "tiny"]
EXPM1 = [*TINY, "--op", "expm1", "--dtype", "float32"]
NAIVE = "plugins.remote:Naive"
HEADER = "api_name,tensor_view_shapes,tensor_dtypes,is_enabled,soc_series\n"
GOOD = 'aclnnExpm1,"((4,),)",fp32,,\n'
HUGE = 'aclnnLog1p,"((9000,9000),)",bf16,,\n'
UNKNOWN = 'aclnnMatmulAllReduce,"((4,),)",fp16,,\n'


def written(name, text):
    Path(name).write_text(text)
    return name


def in_chinese(lines):
    return not any(ENGLISH.search(translate(line, "zh")) for line in lines)


@pytest.mark.parametrize(
    ("rows", "flags", "code", "words"),
    [
        (UNKNOWN + HUGE, [], 3, "2 of 3 cases could not run"),
        (UNKNOWN, ["--op", "all"], 3, "1 of 2 cases could not run"),
        (UNKNOWN + HUGE, ["--op", "expm1"], 0, "only the cases of cases.csv"),
        (UNKNOWN + HUGE, ["--dtype", "float32"], 0, "only inputs of float32"),
        (HUGE, ["--dtype", "float32,bfloat16"], 3, "1 of 2 cases could not run"),
        ("", ["--op", "expm1,sin"], 3, "sin: no value was judged"),
        (UNKNOWN.replace(",,", ",false,") + HUGE.replace(",,", ",,Ascend950"), [], 0, "turn off 2 cases"),
    ],
)
def test_only_cases_that_were_meant_to_run_make_a_run_incomplete(cli, rows, flags, code, words):
    ended = cli("certify", "--cases", written("cases.csv", HEADER + GOOD + rows), *flags)
    assert (ended.code, ended.run.exit_code) == (code, code), ended
    assert words in ended.out and in_chinese(ended.run.info.why)


def test_a_failure_wins_over_cases_that_could_not_run(cli, tmp_path):
    failing = one_case(tmp_path, input_data_ranges="((1e-7,1e-5),)")
    other = written("other.csv", HEADER + UNKNOWN)
    ended = cli("certify", "--cases", failing, "--cases", other, "--backend", NAIVE)
    assert ended.code == 1 and "1 of 2 cases could not run" in ended.run.info.why


@pytest.mark.parametrize(
    ("selection", "unsupported"),
    [
        (["--op", "mul", "--dtype", "bfloat16"], "mul, bfloat16"),
        (["--op", "mul", "--dtype", "bfloat16,int32"], "bfloat16"),
        (["--op", "neg,sin", "--dtype", "int32"], "neg"),
        (["--dtype", "bfloat16"], "bfloat16"),
        (["--op", "scan", "--dtype", "int32"], None),
    ],
)
def test_a_name_of_which_only_refusals_were_checked_is_not_supported(cli, selection, unsupported):
    ended = cli("certify", "--level", "smoke", *selection, "--soc", "Ascend310P3", "--docs", "9.1")
    assert ended.code == (3 if unsupported else 0), ended
    if unsupported:
        assert ended.run.info.why == [f"{unsupported}: not supported, so no value was judged"]
        assert in_chinese(ended.run.info.why)


def test_an_own_operator_without_a_value_does_not_pass(cli):
    formula = "1 / (x - float(x) or x == 2**-60)"  # every float is a pole, but for the one probed beside 0
    nowhere = OWN_EXPM1.replace("MyExpm1", "MyPole").replace("mpmath.expm1(x)", formula)
    ended = cli("certify", *TINY, "--operators", written("mine.py", OWN_EXPM1 + nowhere))
    assert ended.code == 3 and ended.run.info.why[0].startswith("my_pole: no value was judged")
    assert "not supported" not in ended.out
    assert "| not supported |" not in (ended.folder / "report.md").read_text().partition("## Legend")[0]


@pytest.mark.parametrize("formula", ["x / (x - x)", "x / 0"])
def test_a_reference_that_always_divides_by_zero_is_a_mistake(cli, formula):
    nowhere = written("mine.py", OWN_EXPM1.replace("mpmath.expm1(x)", formula))
    assert cli("certify", *TINY, "--operators", nowhere).refused("mine.py, line 7", "ZeroDivisionError")


@pytest.mark.parametrize("selection", [[], ["--op", "expm1"]])
def test_an_entry_point_without_a_usable_page_is_not_tested(cli, monkeypatch, selection):
    reason = "a list of dtypes on the page could not be read"
    monkeypatch.setattr(Registry, "reason_not_to_test", lambda self, api: "" if "Log1p" in api else reason)
    pages = ROOT / "tests/formats/2/pages.json"
    ended = cli("certify", *TINY, "--docs", pages, *selection)
    assert ended.code == 3 and f"not tested: {reason}" in ended.run.info.why[0]
    assert "not supported" not in ended.out and in_chinese(ended.run.info.why)
    assert cli("certify", *TINY, *selection).code == (3 if selection else 0)


@pytest.fixture(scope="module")
def narrow(cli):
    backend = f"{NAIVE}:token=hunter22"
    return cli("accuracy", *EXPM1, "--range", "1e-7:1e-5", "--profile", "opencl", "--backend", backend)


def test_what_narrows_a_result_stands_beside_every_verdict(cli, narrow):
    [finding] = narrow.run.finding_records
    texts = [(narrow.folder / name).read_text() for name in ("report.html", "report.md", "summary.md")]
    texts += [
        narrow.out.partition("FAILED")[2],
        cli("replay", *finding_files(narrow.run), "--emit", "md").out,
    ]
    for words in (LEFT_OUT["tiny"], "magnitude 1e-07 to 1e-05", "only inputs of float32"):
        assert all(words in text for text in texts), words
    assert in_chinese(finding.narrowed_by)


def test_the_other_backend_and_a_loose_profile_are_named(cli):
    flags = ["--against", f"{NAIVE}:password=hunter22", "--profile", "vendor", "--time", 0.2]
    summary = (cli("fuzz", "--op", "expm1", *flags).folder / "summary.md").read_text()
    assert f"the other backend was {NAIVE}:password=" in summary and "hunter22" not in summary
    assert "profile vendor is looser than default" in summary


def test_a_replay_never_chooses_another_backend(cli, narrow):
    assert cli("replay", *finding_files(narrow.run)).refused(NAIVE, "--backend")
    assert cli("replay", *finding_files(narrow.run), "--backend", f"{NAIVE}:token=***").refused("hides")
    content = json.loads(next((ROOT / "tests/formats/2/run/findings").iterdir()).read_text())
    content["environment"]["backend"] = "numpy"
    assert cli("replay", written("old.json", json.dumps(content))).refused("--backend")
    assert cli("replay", written("new.json", json.dumps(content | {"backend": "numpy"}))).code == 0


def test_a_wrong_value_that_only_deviates_stands_beside_the_verdict(cli):
    folder = cli("accuracy", *EXPM1).folder
    first, *rest = (folder / "results.jsonl").read_text().splitlines()
    deviating = json.loads(first) | {
        "verdict": "deviation",
        "deviations": {OUTSIDE_RANGE.id: 1, "zero-sign": 1},
        "details": {f"example of {OUTSIDE_RANGE.id}": "got nan"},
    }
    (folder / "results.jsonl").write_text("\n".join([json.dumps(deviating), *rest, ""]))
    printed = cli("report", folder).out.partition("PASSED")[2]
    top = (folder / "report.md").read_text().partition("\n## ")[0]
    for text in (printed, top, (folder / "summary.md").read_text()):
        assert f"{OUTSIDE_RANGE.id} in expm1" in text and "got nan" in text and "zero-sign in expm1" in text


@pytest.mark.parametrize("error", [UsageError, OracleError])
def test_a_mistake_inside_a_check_stops_the_run_with_one_line(cli, monkeypatch, error):
    def mistaken(*arguments):
        raise error("mine.py, line 4: no such axis")

    monkeypatch.setattr(CheckRun, "send", mistaken)
    ended = cli("certify", *EXPM1)
    assert (ended.code, ended.err) == (3, "") and "line 4: no such axis" in ended.run.info.why[0]
    assert "--resume" not in ended.out + cli("report", ended.folder).out


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ("fault=naive,API_Key=a:b=c,device=0", "fault=naive,API_Key=***,device=0"),
        ("url=https://me:p@ss@lab/x,pass=1", "url=https://***@lab/x,pass=***"),
        ("url=https://lab/x?a=1&access_token=b", "url=https://lab/x?a=1&access_token=***"),
        ("host=me:pw@lab,header=Bearer abc", "host=***@lab,header=Bearer ***"),
        ("home=/opt/keys/cann,bypass=1", "home=/opt/keys/cann,bypass=1"),
    ],
)
def test_options_that_look_like_secrets_are_hidden(options, shown):
    assert (
        hide(f"auth.keys:KeyBackend:{options}")
        == f"auth.keys:KeyBackend:{shown}"
        == hide(f"auth.keys:KeyBackend:{shown}")
    )


def holds_the_secret(folder):
    return [path.name for path in folder.rglob("*.*") if "hunter22" in path.read_text()]


def test_a_run_folder_holds_no_secret_and_resumes_with_it(cli, narrow):
    assert narrow.code == 1 and not holds_the_secret(narrow.folder) and "hunter22" not in narrow.out
    backend = ["--backend", "plugins.remote:Talkative:token=hunter22"]
    folder = cli("accuracy", *EXPM1, *backend).folder
    info = json.loads((folder / "run.json").read_text())
    (folder / "run.json").write_text(json.dumps(info | {"verdict": "incomplete", "finished": None}))
    (folder / "results.jsonl").write_text("")
    assert cli("accuracy", "--resume", folder).refused("--backend")
    assert cli("accuracy", "--resume", folder, *backend).code == 0
    assert not holds_the_secret(folder) and "'token': '***'" in (folder / "results.jsonl").read_text()


def test_the_secret_of_an_old_run_is_hidden_on_reading(cli, tmp_path):
    folder = shutil.copytree(ROOT / "tests/formats/2/run", tmp_path / "old")
    info = json.loads((folder / "run.json").read_text())
    info["options"]["backend"] += ":secret=hunter22"
    (folder / "run.json").write_text(json.dumps(info))
    assert cli("report", folder).code == 0 and holds_the_secret(folder) == ["run.json"]
    assert not holds_the_secret(cli("signoff", folder).folder)


@pytest.mark.parametrize(
    "damage",
    [
        {"band": "n<=many"},
        {"histogram": [1]},
        {"vendor_format": "x"},
        {"count": 10**400},
        {"max_ulp": np.nan},
    ],
    ids=lambda damage: next(iter(damage)),
)
def test_a_damaged_band_gets_one_line(cli, narrow, tmp_path, damage):
    folder = shutil.copytree(narrow.folder, tmp_path / "run")
    lines = [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]
    lines[0]["accuracy"][0] |= damage
    (folder / "results.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    assert cli("report", folder).refused("line 1, is damaged", *damage)
    with pytest.raises(UsageError):
        conformance.load_run(folder)


@pytest.mark.parametrize(
    ("descr", "shape"),
    [
        *(("'<f4'", shape) for shape in ("(-2, -2)", f"(0, {2**70})", "(True, 4)", str((1,) * 70 + (4,)))),
        *(("'<f4'", shape) for shape in ("(5,)", "(4,", "'''")),
        *((descr, "(4,)") for descr in ("'|O'", "'(2,)<f2'", "()", "'<f4,,'", "'|V0'")),
    ],
)
def test_a_damaged_npy_gets_one_line(cli, descr, shape):
    header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}\n".encode()
    Path("x.npy").write_bytes(b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header + bytes(16))
    assert cli("judge", "--output", "x.npy", "--expected", "x.npy").refused("x.npy")


def test_an_accepted_call_that_the_formula_cannot_take_is_recorded_and_not_judged():
    operator = operator_for("aclnnGeluBackward", line="A2", docs="9.1")
    call = operator.plain_call(operator.typing_for("float32", {"self": "int32"}))
    judgement = judged(call, np.zeros(6, np.float32), Target("A2", "9.1"))
    assert (judgement.verdict, judgement.undefined, judgement.judged) == ("deviation", True, False)
