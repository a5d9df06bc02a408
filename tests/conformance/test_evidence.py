"""A verdict needs evidence: a run that judged nothing never passes, and no gap is hidden."""

import json
import shutil

import numpy as np
import pytest
from support import ROOT, finding_files, odd, one_case, quick, specimen

import conformance
from reports.content import run_page
from reports.content.document import Section

F32 = ["--op", "expm1", "--dtype", "float32"]


def grid(run):
    blocks = run_page.Report(run).summary().blocks
    [section] = (each for each in blocks if isinstance(each, Section) and each.title == "Entry points")
    rows = section.blocks[1].blocks[0].rows
    return {row[0].text: {cell.text for cell in row[1:]} - {""} for row in rows}


@pytest.mark.parametrize(
    ("arguments", "why"),
    [
        (["fuzz", *F32, "--time", 0.3, "--against", odd("Idle")], "no value was compared"),
        (["fuzz", *F32, "--time", 0.3, "--backend", odd("ValidatesOnly")], "stage 2 is a stub"),
        (["certify", *quick(), "--backend", odd("ValidatesOnly")], "no value was judged"),
        (["accuracy", *quick(), "--soc", "950", "--backend", odd("Refuses")], "no value was judged"),
    ],
)
def test_a_run_that_judged_no_value_is_incomplete(cli, arguments, why):
    ended = cli(*arguments)
    assert (ended.code, ended.run.verdict) == (3, "incomplete")
    assert why in ended.run.info.why[0] and "--resume" not in ended.out


@pytest.mark.parametrize("backend", ["Refuses", "ValidatesOnly"])
def test_a_replay_that_computes_nothing_does_not_show_the_fault_mended(cli, backend):
    [finding] = (ROOT / "tests/formats/1/run/findings").iterdir()
    assert cli("replay", finding, "--soc", "950", "--docs", "seed", "--backend", odd(backend)).code == 3


def test_a_dump_with_no_single_right_value_is_incomplete(cli):
    np.save("x.npy", np.array([1e30, 1e30, 1e-30, 1e-30], np.float32))
    np.save("y.npy", np.array([-7], np.float32))
    ended = cli("judge", "--op", "prod", "--input", "x.npy", "--output", "y.npy")
    assert ended.code == 3 and "order of multiplication" in ended.run.info.why[0]


def test_cases_on_which_the_page_is_silent_are_no_evidence(cli, tmp_path):
    case = one_case(tmp_path, tensor_view_shapes=f"({(1,) * 9}, {(1,) * 9})")
    ended = cli("certify", "--cases", case, "--backend", odd("Refuses"))
    assert ended.code == 3 and "the page is silent on these cases" in ended.run.info.not_covered[0]


def test_an_operator_that_a_range_leaves_out_is_not_covered(cli):
    run = cli("accuracy", *quick("cat,sin"), "--range", "1e-3:1").run
    assert any(line.startswith("cat: --range keeps only") for line in run.info.not_covered)


def test_skipped_calls_are_counted_beside_a_pass(cli):
    run = cli("certify", *quick(), "--backend", odd("DenseOnly")).run
    [views] = (result for result in run.records if result.id == "aclnnExpm1/layout/float32/views")
    assert 0 < views.skipped["views are not wired up"] == views.calls - views.judged
    assert "calls skipped: views are not wired up" in views.message
    assert any("views are not wired up" in line for line in run.info.not_covered)
    assert "some promised checks were skipped" in run.info.why[1]


def test_an_operator_that_never_computed_a_value_is_not_green(cli):
    run = cli("certify", "--soc", "INF", "--docs", "8.5", *quick("exp2,log1p")).run
    assert grid(run)["aclnnExp2"] == {"not supported"} and grid(run)["aclnnLog1p"] == {"pass"}
    assert run.info.not_covered[0].startswith("aclnnExp2, aclnnInplaceExp2: not supported")


def test_a_case_run_says_how_many_cases_did_not_run(cli, tmp_path):
    path = one_case(tmp_path)
    path.write_text(
        path.read_text()
        + 'aclnnMatmulAllReduce,"((2,2),)","(fp32,)"\naclnnExpm1,"((9000,9000),)","(fp32,)"\n'
    )
    ended = cli("certify", "--cases", path)
    assert ended.code == 3 and "2 of 3 cases could not run" in ended.out.partition("INCOMPLETE")[2]
    assert any("past the limit" in line for line in ended.run.info.not_covered)


def test_the_fuzzer_gives_every_dtype_a_turn_and_names_a_starved_entry_point(cli):
    ended = cli("fuzz", "--op", "log1p", "--time", 4, "--seed", 1)
    work = {dtype: each for result in ended.run.records for dtype, each in result.work.items()}
    assert len(work) == 10 and "Values judged" in ended.out
    starved = cli("fuzz", "--op", "log1p", "--time", 0.01, "--seed", 1).run
    assert any(line.startswith("aclnnLog1p: the values of only") for line in starved.info.not_covered)


@pytest.fixture
def failed_run(cli):
    return cli("accuracy", *quick(), "--backend", specimen("naive-expm1")).folder


def test_an_edited_verdict_is_not_believed(cli, failed_run):
    info = json.loads((failed_run / "run.json").read_text())
    (failed_run / "run.json").write_text(json.dumps(info | {"verdict": "certified"}))
    assert conformance.load_run(failed_run).verdict == "failed"
    assert "CERTIFIED" not in cli("report", failed_run).out


def test_a_repeated_id_hides_no_failure(failed_run):
    lines = [json.loads(line) for line in (failed_run / "results.jsonl").read_text().splitlines()]
    passes = [line | {"verdict": "pass", "failures": []} for line in lines]
    (failed_run / "results.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines + passes))
    assert conformance.load_run(failed_run).verdict == "failed"


def leaves(value, path=()):
    items = (
        value.items() if isinstance(value, dict) else enumerate(value[:1]) if isinstance(value, list) else ()
    )
    yield from [path] * bool(path)
    for key, item in items:
        yield from leaves(item, (*path, key))


@pytest.mark.system
@pytest.mark.parametrize("file", ["run.json", "results.jsonl"])
def test_a_malformed_run_folder_gives_a_report_or_one_line(cli, failed_run, tmp_path, file, monkeypatch):
    # The pages are built, and not drawn: that is where a strange value would be met.
    monkeypatch.setattr("reports.content.plots.pictures", lambda *arguments: [])
    monkeypatch.setattr("reports.render.terminal.show", lambda *arguments: None)
    monkeypatch.setattr("reports.render.html.render", lambda page: "")
    text = (failed_run / file).read_text()
    original = text if file == "run.json" else next(line for line in text.split("\n") if "reproducer" in line)
    # Of the many entries of one kind in a table, the first stands for all.
    paths = {
        tuple(key for key in path if isinstance(key, str) and not key.startswith("aclnn")): path
        for path in leaves(json.loads(original))
    }
    for number, path in enumerate(paths.values()):
        for value in ("unknown", ([], -1)[number % 2]):
            content = place = json.loads(original)
            for key in path[:-1]:
                place = place[key]
            place[path[-1]] = value
            copy = shutil.copytree(failed_run, tmp_path / "copy", dirs_exist_ok=True)
            (copy / file).write_text(text.replace(original, json.dumps(content)))
            ended = cli("report", copy)
            assert ended.code == 0 or ended.refused(), (path, value)


def test_a_release_newer_than_the_pages_gets_no_certificate(cli, make_home):
    run = cli("certify", "--backend", f"aclnn:home={make_home(version='12.0.0')}", *quick(dtype="bool")).run
    assert "CANN 12.0.0 is newer than the newest known pages" in run.info.why[1]


@pytest.mark.parametrize(("soc", "code"), [("Ascend910B1", 1), ("Ascend910B3", 0), ("910B3", 0), ("A2", 1)])
def test_a_waiver_for_a_chip_covers_that_chip_alone(cli, tmp_path, soc, code):
    (tmp_path / "w.toml").write_text('[[waiver]]\napi = "aclnnExpm1"\nsoc = "910B3"\nreason = "one chip"')
    np.save("x.npy", np.float32([0.5]))
    files = ["--input", "x.npy", "--output", "x.npy", "--waivers", "w.toml"]
    assert cli("judge", "--op", "expm1", *files, "--soc", soc).code == code


@pytest.mark.parametrize(("limit", "failed"), [(0.5, 200), (4, 0)])
def test_counts_near_a_tie_are_true(cli, tmp_path, limit, failed):
    # expm1(x) lies above x + x^2/2, which for these x is a tie between two doubles.
    x = np.full(200, 2.0**-52)
    np.save("x.npy", x)
    (tmp_path / "p.toml").write_text(f"[ulp]\nfloat64 = {limit}")
    run = cli("judge", "--op", "expm1", "--input", "x.npy", "--output", "x.npy", "--profile", "p.toml").run
    total = run.accuracy.iloc[0]
    assert (total.failed, total.correctly_rounded, total.correctly_rounded_is_lower_bound) == (
        failed,
        0,
        False,
    )
    assert total.max_ulp > 0.5 and len(finding_files(run)) == bool(failed)
