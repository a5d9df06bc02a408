"""A sign-off weighs all runs of a SoC. Nothing hides a failure, and good evidence passes."""

import datetime
import itertools
import json
import re
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import OWN_EXPM1, finding_files, one_case

from cases.errors import UsageError
from cases.policy.waivers import PLACEHOLDER
from cases.rules.deviations import KNOWN_FAULTS, Deviation
from conformance import load_run
from conformance.workers import check_run
from reports.analysis.signoff import Signoff
from reports.analysis.unsent import NOT_SENT
from reports.store.folder import claimed

START = datetime.datetime(2026, 1, 1, tzinfo=datetime.timezone.utc)


def library(fault="none", cann="9.1.0", name="Library", more=""):
    release = f",cann={cann}" if cann else ""
    return f"plugins.releases:{name}:fault={fault}{release}{more}"


@pytest.fixture(autouse=True)
def _no_plots(monkeypatch):
    monkeypatch.setattr("reports.content.plots.pictures", lambda *arguments: [])


@pytest.fixture(scope="module")
def stored(cli):
    folders = {}

    def folder(*arguments):
        if arguments not in folders:
            ended = cli(*arguments)
            assert ended.code != 2, ended
            folders[arguments] = ended.folder
        return folders[arguments]

    return folder


def edit(folder, change):
    info = json.loads((folder / "run.json").read_text())
    change(info)
    (folder / "run.json").write_text(json.dumps(info))
    return folder


def edit_results(folder, change):
    lines = [json.loads(line) for line in (folder / "results.jsonl").read_text().splitlines()]
    for line in lines:
        change(line)
    (folder / "results.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    return folder


@pytest.fixture
def run(stored):
    """A copy of a stored run, which starts a minute after the last one that was asked for."""
    minutes = itertools.count()

    def copy(fault="none", *flags, command="certify", op="expm1", level="tiny", **backend):
        selection = ["--op", op, "--dtype", "float32", "--level", level, "--docs", "9.1"]
        source = stored(command, *selection, "--backend", library(fault, **backend), *flags)
        minute = next(minutes)
        started = (START + datetime.timedelta(minutes=minute)).isoformat()
        return edit(shutil.copytree(source, Path(f"run-{minute}")), lambda info: info.update(started=started))

    return copy


def killed(folder):
    first = (folder / "results.jsonl").read_text().splitlines(keepends=True)[0]
    (folder / "results.jsonl").write_text(first)
    return edit(folder, lambda info: info.update(finished=None, verdict="incomplete"))


def page(ended):
    return (ended.folder / "report.md").read_text("utf-8")


def waivers(text):
    Path("waivers.toml").write_text(text.replace(PLACEHOLDER, "ticket 4711"))
    return ["--waivers", Path("waivers.toml").absolute()]


def suggestion(folder):
    return "\n".join(finding.waiver for finding in load_run(folder).finding_records)


@pytest.mark.parametrize("level", ["tiny", "smoke"])
def test_a_rerun_of_the_fixed_library_clears_its_failure(cli, run, level):
    failed, fixed = run("naive"), run(level=level)
    ended = cli("signoff", fixed, failed)
    assert ended.code == 0 and f"| {failed} | {fixed} | cleared |" in page(ended)


def test_the_wrong_zeros_of_a_naive_expm1_are_one_fault_with_its_inaccuracy(cli, run):
    failed = run("naive")
    [fault], [finding] = load_run(failed).faults, load_run(failed).finding_records
    assert {each.cause for each in fault.failures} == {"inaccurate", "zero-sign", "flushed-before-950"}
    assert finding.cause == "inaccurate" and finding.ulp > 1e7 and "ULP off" in finding.message
    ended = cli("signoff", failed)
    assert len(list((ended.folder / "tickets").glob("*.md"))) == 1 and "cause is known" not in page(ended)
    assert cli("signoff", failed, *waivers(finding.waiver)).code == 0
    assert cli("signoff", run("naive+garbage"), *waivers(finding.waiver)).code == 1
    ended = cli("signoff", failed, *waivers(finding.waiver.partition("\n\n")[0]))
    assert ended.code == 1 and "no waiver covers 2 faults" in ended.out


def test_a_fault_is_no_regression_where_a_check_shows_only_its_wrong_zeros(cli, run):
    def only_zeros(line):
        if line["kind"] == "value":
            line["failures"] = [each for each in line["failures"] if each["cause"] != "inaccurate"]

    old, new = (edit_results(run("naive"), only_zeros) for _ in range(2))
    assert cli("compare", old, new).code == 0


def test_wrong_zeros_are_faults_of_their_own_where_nothing_explains_them(cli, run):
    def on(soc, folder):
        return edit(folder, lambda info: info["environment"].update(soc=soc))

    causes = {fault.cause for fault in load_run(run("flushes+hole")).faults}
    assert causes == {"inaccurate", "zero-sign", "flushed-before-950"}
    ended = cli("signoff", on("Ascend910B3", run("naive")), on("Ascend910B4", run("flushes")))
    assert "no waiver covers 3 faults" in ended.out


def test_an_earlier_pass_clears_nothing(cli, run):
    assert cli("signoff", run(), run("naive")).code == 1


@pytest.mark.parametrize(
    ("later", "why"),
    [
        (lambda run: run("naive", "--profile", "vendor"), "its limits are looser"),
        (lambda run: run(name="Twin"), "it tested another backend"),
        (lambda run: run("none", "--seed", 1), "it has another seed"),
        (lambda run: run("skips"), "it left out calls of that check"),
        (lambda run: run(command="accuracy"), "it did not make that check"),
        (lambda run: edit(run(), lambda info: info["environment"].update(docs="9.0")), "other pages"),
        (
            lambda run: edit(run(), lambda info: info["environment"].update(simulator="sim")),
            "another backend",
        ),
        (
            lambda run: edit(run(), lambda info: info["environment"].update(overflow_mode="saturation")),
            "another overflow mode",
        ),
        (
            lambda run: edit(
                run(), lambda info: info["entry_points"]["aclnnExpm1"]["limits"].update(float32=9)
            ),
            "its limits are looser",
        ),
        (lambda run: edit(run(), lambda info: info.update(started=START.isoformat())), "did not start later"),
    ],
)
def test_a_weaker_run_hides_no_failure(cli, run, later, why):
    runs = [run("naive"), later(run)]
    ended = cli("signoff", *runs)
    assert ended.code == 1 and re.search(f"not cleared: .*{why}", page(ended))
    assert Signoff([*map(load_run, reversed(runs))], [], 0.25).exit_code == 1


def test_a_lower_level_a_narrower_range_and_dropping_strict_hide_no_failure(cli, run):
    deeper = edit(run("naive", level="smoke"), lambda info: info["options"].update(level="standard"))
    wide, narrow = (run("naive", "--range", each, command="accuracy") for each in ("1e-6:10", "1:10"))
    for runs, why in (
        ([deeper, run(level="smoke")], "its level is lower"),
        ([wide, narrow], "its range is narrower"),
        ([run("naive", "--strict"), run()], "its limits are looser"),
    ):
        ended = cli("signoff", *runs)
        assert ended.code == 1 and why in page(ended)
    assert "| passed | tiny | 1:10 | 2 |" in page(cli("signoff", narrow))


@pytest.mark.parametrize("cann", ["9.0.0", None])
def test_runs_of_two_releases_on_one_soc_are_refused(cli, run, cann):
    assert cli("signoff", run("naive"), run(cann=cann)).refused("not of one release", "9.1.0")


def test_one_soc_may_be_spelt_in_several_ways(cli, run):
    def on(soc, folder):
        return edit(folder, lambda info: info["environment"].update(soc=soc))

    failed = on("Ascend910B3", run("naive"))
    assert [cli("signoff", failed, on(soc, run())).code for soc in ("ascend 910b3", "Ascend910B4")] == [0, 1]


def test_what_only_the_fuzzer_found_needs_a_replay(cli, run):
    rounds = itertools.count()

    def as_fuzz(line):
        if line.get("failures"):
            line.update(kind="fuzz", id=f"{line['api']}/fuzz/round-{next(rounds)}")

    failed = edit_results(run("naive"), as_fuzz)
    ended = cli("signoff", failed, rerun := run())
    assert ended.code == 1 and "did not replay its finding" in page(ended)
    for fault, code in (("naive", 1), ("none", 0)):
        replay = cli("replay", *finding_files(load_run(failed)), "--backend", library(fault)).folder
        edit(replay, lambda info: info.update(started="2026-02-01T00:00:00+00:00"))
        assert cli("signoff", failed, rerun, replay).code == code
    assert cli("signoff", replay).refused("also needs a run of certify")


def test_families_are_merged_on_both_sides(cli, run):
    old = ["--against", run(cann="9.0.0"), run(op="log1p", cann="9.0.0")]
    worse, sound, other = run("ulp"), run(), run(op="log1p")
    ended = cli("signoff", sound, other, *old)
    assert ended.code == 0 and re.match(
        r"# PASSED: Sign-off of CANN 9.1.0: 4 of \d{3} entry points\n", page(ended)
    )
    missing, total = re.search(
        r"(\d+) of the suite's (\d+) entry points were in no run", page(ended)
    ).groups()
    assert int(total) - int(missing) == 4 and "were not selected" not in page(ended)
    links = set(re.findall(r"\]\((.*?)\)", page(ended)))
    assert len(links) == 2 and all((ended.folder / link).is_file() for link in links)
    assert cli("signoff", worse, other, *old).code == 1
    assert cli("signoff", worse, sound, other, *old).code == 0
    assert cli("signoff", other, *old).code == 3


def test_the_newest_of_several_earlier_releases_is_the_baseline(cli, run):
    old = [run("naive", cann="8.10.0"), run(cann="8.9.0")]
    ended = cli("signoff", run("naive"), "--against", *old)
    assert "| CANN 9.1.0 | CANN 8.10.0 |" in page(ended) and "| known |" in page(ended)


def test_a_killed_run_is_a_gap_on_either_side_until_it_is_made_again(cli, run):
    stopped = killed(run())
    assert cli("signoff", stopped, run(op="log1p")).code == 3
    assert cli("signoff", run(), "--against", stopped).code == 3
    assert cli("signoff", stopped, run()).code == 0


def test_other_pages_excuse_only_what_they_no_longer_promise(cli):
    Path("two.py").write_text(
        OWN_EXPM1 + OWN_EXPM1.replace("MyExpm1", "MyOther").replace("def expm1", "def b")
    )
    Path("one.py").write_text(OWN_EXPM1)
    for before, now, codes in (
        (["--operators", "two.py"], ["--operators", "one.py"], [3, 1]),
        (["--op", "expm1,log1p"], ["--op", "expm1"], [3, 1]),
        (["--op", "expm1,aclnnAddV3"], ["--op", "expm1,aclnnAddV3"], [3, 3]),  # named, and not judged
        (["--op", "tensor-scalar"], ["--op", "tensor-scalar"], [0, 0]),  # 9.1 drops its member AddV3
    ):
        old, new = (
            cli("accuracy", *flags, "--level", "tiny", "--dtype", "float32", "--docs", docs).folder
            for flags, docs in ((before, "9.0"), (now, "9.1"))
        )
        assert [cli("signoff", new, "--against", old).code, cli("compare", old, new).code] == codes


def test_a_crash_that_is_waived_afterwards_leaves_a_gap(cli, run):
    crashed = run("crash+rows")
    flags = waivers(suggestion(crashed))
    ended = cli("signoff", crashed, *flags)
    assert ended.code == 3 and NOT_SENT in page(ended)

    def as_an_earlier_release_stored_it(line):
        line.pop("skipped", None)

    assert cli("signoff", edit_results(crashed, as_an_earlier_release_stored_it), *flags).code == 3


def test_a_check_goes_on_after_a_waived_crash(cli, run):
    crashed = run("crash")
    flags = waivers(suggestion(crashed))
    assert cli("signoff", crashed, run("crash", *flags), *flags).code == 0
    assert {fault.kind for fault in load_run(run("crash+rows", *flags)).faults} == {"layout"}


def test_restarts_after_a_waived_crash_are_bounded(cli, run, monkeypatch):
    monkeypatch.setitem(check_run._DEATHS_IN_A_CHECK, "crash", 2)
    folder = run("dies", *waivers("[[waiver]]\napi = '*'\nkind = 'crash'\nreason = 'known'"))
    records = load_run(folder).records
    assert max(failure.count for result in records for failure in result.failures) == 2
    assert any(NOT_SENT in line for line in load_run(folder).info.not_covered)
    assert cli("signoff", folder).code == 3


def test_a_suggested_waiver_does_not_cover_a_worse_fault(cli, run):
    old, same, worse = run("naive", cann=None), run("naive", cann=None), run("naive+garbage", cann=None)
    text = suggestion(old)
    assert [cli("signoff", each, *waivers(text)).code for each in (same, worse)] == [0, 1]
    flags = waivers(re.sub(r"max_ulp = .*\n", "", text))
    assert [cli("signoff", each, "--against", old, *flags).code for each in (same, worse)] == [0, 1]
    assert cli("compare", old, worse, *flags).code == 1


def test_a_waiver_with_checks_covers_no_case_and_no_replay_that_it_does_not_name(cli, run, tmp_path):
    cases = one_case(tmp_path, input_data_ranges="((1e-7,1e-5),)")
    for command in (["certify", "--cases", cases], ["replay", *finding_files(load_run(run("naive")))]):
        folder = cli(*command, "--backend", library("naive")).folder
        for checks, verdict in (("'status/*'", "FAILED"), ("['case/*', 'replay/*']", "PASSED")):
            flags = waivers(f"[[waiver]]\napi = '*'\nchecks = {checks}\nreason = 'known'")
            assert verdict in cli("report", folder, *flags).out


def test_a_known_fault_gets_a_waiver_that_is_ready_to_paste(cli, run, monkeypatch):
    monkeypatch.setitem(
        KNOWN_FAULTS, "inaccurate", Deviation("inaccurate", "Small inputs are lost.", "x.cpp")
    )
    failed = run("garbage")
    text = suggestion(failed)
    assert 'reason = "Small inputs are lost."' in text and "max_ulp" not in text and "checks" not in text
    assert cli("signoff", failed, *waivers(text)).code == 0


def test_waivers_never_rewrite_a_runs_own_reports(cli, run):
    def files(folder):
        return {path: path.read_bytes() for path in folder.rglob("*.*")}

    before = files(failed := run("naive"))
    assert cli("report", failed, *waivers("[[waiver]]\napi = '*'\nreason = 'known'")).code == 0
    [junit] = Path("aclnn-runs").glob("report-*/junit.xml")
    assert files(failed) == before and ElementTree.parse(junit).find("testsuite").get("failures") == "0"

    waived = run("naive", *waivers("[[waiver]]\napi = '*'\nreason = 'known'"))
    before = files(edit(waived, lambda info: info["options"]["waivers"][0].update(expires="2020-01-01")))
    assert "FAILED" in cli("report", waived).out and files(waived) == before


def test_only_one_command_gets_a_folder(cli, run):
    sound = run()
    with claimed(Path("out"), "signoff"):
        for command in (["signoff", sound], ["compare", sound, sound], ["report", sound], ["certify"]):
            assert cli(*command, "--out", "out").refused("exists and is not empty")

    def write(folder, barrier):
        barrier.wait()
        try:
            with claimed(folder, "signoff"):
                (folder / "report.md").touch()
        except UsageError:
            return False
        return True

    with ThreadPoolExecutor(4) as pool:
        for number in range(50):
            assert sum(pool.map(write, [Path(f"race-{number}")] * 4, [threading.Barrier(4)] * 4)) == 1


def test_the_pages_to_send_hold_no_backend_option(cli, run):
    old, new = (run(more=",token=SECRET") for _ in range(2))
    for folder in (old, new):
        edit(folder, lambda info: info.update(against=info["environment"]))
        edit(folder, lambda info: info["options"].update(against=info["options"]["backend"]))
    for ended in (cli("signoff", new, "--against", old), cli("compare", old, new)):
        assert "SECRET" not in ended.out + page(ended) + (ended.folder / "report.html").read_text()
