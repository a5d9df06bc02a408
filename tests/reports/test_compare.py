"""compare, and report on saved runs."""

import json
import shutil

import pytest
from support import quick, specimen


@pytest.fixture(scope="module")
def run_of(cli):
    folders = {}

    def folder(name="", *flags):
        if (name, flags) not in folders:
            backend = specimen(name) if name else "numpy"
            folders[name, flags] = cli("certify", "--backend", backend, *quick(), *flags).folder
        return folders[name, flags]

    return folder


def test_two_runs_of_one_library_show_no_change(cli, run_of):
    ended = cli("compare", run_of(), run_of("", "--timeout", 20))
    assert ended.code == 0 and "NO REGRESSION nothing changed" in ended.out


def test_another_seed_is_noted_and_is_no_regression(cli, run_of):
    ended = cli("compare", run_of(), run_of("", "--seed", 5))
    assert ended.code == 0 and "the seed differs (0 before, 5 now)" in ended.out


def test_accuracy_that_got_worse_inside_the_limit_is_a_regression(cli, run_of):
    worse = run_of("just-inside-the-limit")
    assert json.loads((worse / "run.json").read_text())["verdict"] == "passed"
    ended = cli("compare", run_of(), worse)
    assert ended.code == 1 and "Accuracy that got worse" in ended.out and "New failures" not in ended.out
    assert "2^-24..2^-16" in (ended.folder / "report.md").read_text()
    assert "<img" in (ended.folder / "report.html").read_text()
    assert cli("compare", run_of(), worse, "--margin", 20).code == 0


def test_new_and_fixed_failures_and_changed_statuses(cli, run_of):
    broken = cli("compare", run_of(), run_of("null-is-invalid"))
    assert (
        broken.code == 1
        and "new failures: 1," in broken.out
        and "161001 to 161002 5, such" in " ".join(broken.out.split())
    )
    assert "now deviate" not in broken.out
    mended = cli("compare", run_of("null-is-invalid"), run_of())
    assert mended.code == 0 and "changed statuses: 1, fixed: 1" in mended.out


def test_a_new_deviation_is_a_regression(cli, run_of):
    backend = "plugins.known:Changed:table=known,where=aclnnExp+float32+A2"
    old, new = (
        cli("accuracy", *quick("aclnnExp"), "--soc", "950", "--backend", each) for each in ("numpy", backend)
    )
    assert new.code == 0
    ended = cli("compare", old.folder, new.folder)
    assert ended.code == 1 and "Checks that now deviate" in ended.out


def test_checks_that_vanished_are_a_regression(cli, run_of):
    ended = cli("compare", run_of("", "--dtype", "bool"), run_of())
    assert ended.code == 1 and "Checks that vanished" in ended.out and "the selection differs" in ended.out


def test_runs_that_are_not_comparable(cli, run_of):
    assert cli("compare", run_of(), run_of("", "--soc", "INF")).refused("not comparable", "A2", "INF")
    assert cli("compare", run_of(), cli("accuracy", *quick()).folder).refused("not comparable", "accuracy")


def test_report_builds_the_same_files_again(cli, run_of, tmp_path):
    original = run_of("null-is-invalid")
    files = {path: path.read_bytes() for path in original.rglob("*.*")}
    for path in files:
        if path.name not in ("run.json", "results.jsonl"):
            path.unlink()
    assert cli("report", original).code == 0
    assert {path: path.read_bytes() for path in original.rglob("*.*")} == files


def test_a_damaged_run_folder_is_refused(cli, run_of, tmp_path):
    copy = shutil.copytree(run_of("null-is-invalid"), tmp_path / "copy")
    lines = (copy / "results.jsonl").read_text().splitlines(keepends=True)
    for kept, cause in ((lines[:5], "is cut short"), (["{}\n", *lines], "line 1, is damaged")):
        (copy / "results.jsonl").write_text("".join(kept))
        assert cli("report", copy).refused(cause)


def test_several_runs_give_the_release_by_soc_overview(cli, make_home, tmp_path):
    homes = [make_home(), make_home(soc="Ascend310P3"), make_home(version="9.0.0", fault="naive")]
    runs = [cli("accuracy", "--backend", f"aclnn:home={home}", *quick()).folder for home in homes]
    assert cli("report", *runs, "--out", tmp_path / "overview").code == 0
    text = (tmp_path / "overview/report.md").read_text()
    for row in ("release | Ascend310P3 | Ascend910B3", "8.5.0 | passed | passed", "9.0.0 | not run | failed"):
        assert f"| {row} |" in text
