"""What each release stored still opens whole. The samples in formats/ are never edited."""

import json
import shutil

import pandas as pd
import pytest
from support import ROOT, finding_files, quick, specimen

import conformance
from reports.analysis.findings import load_finding

VERSIONS = sorted((ROOT / "tests/formats").iterdir())
pytestmark = pytest.mark.parametrize("sample", VERSIONS, ids=lambda sample: sample.name)


def holds(read, stored):
    """Whether everything that was stored is in what was read. Later releases may add keys."""
    if isinstance(stored, dict):
        return all(key in read and holds(read[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(read) == len(stored) and all(map(holds, read, stored))
    return read == stored


def test_a_run_folder_opens_whole(sample):
    run = conformance.load_run(sample / "run")
    assert holds(run.info.model_dump(mode="json"), json.loads((sample / "run/run.json").read_text()))
    lines = map(json.loads, (sample / "run/results.jsonl").read_text().splitlines())
    stored = sorted(lines, key=lambda line: line["id"])
    assert holds([result.model_dump(mode="json") for result in run.records], stored)
    assert sorted(finding.id for finding in run.finding_records) == [path.stem for path in finding_files(run)]


def test_its_reports_are_built_again_and_it_can_be_compared(cli, sample, tmp_path):
    copy = shutil.copytree(sample / "run", tmp_path / "run")
    assert cli("report", copy).code == 0 and (copy / "report.html").exists()
    stored = pd.read_csv(sample / "run/accuracy.csv")
    pd.testing.assert_frame_equal(pd.read_csv(copy / "accuracy.csv")[stored.columns], stored)
    assert cli("compare", sample / "run", copy).code == 0


def test_a_finding_opens_whole_and_replays(cli, sample):
    [path] = (sample / "run/findings").glob("*-inaccurate-*")
    assert holds(load_finding(path).model_dump(mode="json"), json.loads(path.read_text()))
    codes = [cli("replay", path, "--backend", each).code for each in (specimen("naive-expm1"), "numpy")]
    assert codes == [1, 0]


def test_waivers_and_profiles_keep_their_meaning(cli, sample):
    files = ["--waivers", sample / "waivers.toml", "--profile", sample / "profile.toml"]
    options = cli("accuracy", *quick(dtype="bool"), *files).run.info.options.model_dump(mode="json")
    stored = json.loads((sample / "run/run.json").read_text())["options"]
    assert holds(options, {key: stored[key] for key in ("waivers", "profile")})


def test_a_pages_file_still_holds_a_run(cli, sample):
    if not (sample / "pages.json").exists():
        pytest.skip("this format had no pages file")
    run = cli("accuracy", "--docs", sample / "pages.json", *quick("sin", "float16")).run
    assert run.info.environment.docs == "9.7.0"
    # The sample has no page for the in-place form.
    verdicts = {api: {each.verdict for each in results} for api, results in run.by_api.items()}
    assert (run.verdict, verdicts) == ("incomplete", {"aclnnSin": {"pass"}, "aclnnInplaceSin": {"skipped"}})


def test_it_compares_with_a_run_of_today(cli, sample):
    level = conformance.load_run(sample / "run").info.options.level
    today = cli("certify", "--level", level, "--op", "expm1", "--dtype", "float32").folder
    findings = [*(sample / "run/findings").iterdir()]
    assert f"fixed: {len(findings)}" in cli("compare", sample / "run", today).out
