"""signoff, tickets, and waivers that are applied to stored runs."""

import datetime
import json
import re
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import odd, quick

from cases.policy.waivers import PLACEHOLDER
from reports.analysis.run import Run

A2, A3 = "Ascend910B3", "Ascend910_9391"


@pytest.fixture(scope="module")
def run_of(cli):
    folders = {}

    def folder(soc, cann, fault="none", *flags):
        if (key := (soc, cann, fault, flags)) not in folders:
            backend = f"{odd('Release')}:soc={soc},cann={cann},fault={fault}"
            folders[key] = cli("accuracy", "--backend", backend, "--docs", "9.1", *quick(), *flags).folder
        return folders[key]

    return folder


@pytest.fixture
def old(run_of):
    return ["--against", run_of(A2, "9.0.0"), run_of(A3, "9.0.0")]


@pytest.fixture
def waivers(run_of, tmp_path):
    """The file that the report suggests for the hole, with a reason and more lines."""

    def write(more="", reason="ticket 4711"):
        [finding] = (run_of(A2, "9.1.0", "hole") / "findings").iterdir()
        text = json.loads(finding.read_text())["waiver"].replace(PLACEHOLDER, reason)
        (tmp_path / "waivers.toml").write_text(f"{text}\n{more}\n")
        return ["--waivers", "waivers.toml"]

    return write


def page(ended):
    return (ended.folder / "report.md").read_text("utf-8")


def junit(ended):
    suite = ElementTree.parse(ended.folder / "junit.xml").find("testsuite")
    return suite.get("failures") != "0", suite.get("errors") != "0"


def test_a_sound_release_passes(cli, run_of, old):
    ended = cli("signoff", run_of(A2, "9.1.0"), run_of(A3, "9.1.0"), *old)
    assert (ended.code, junit(ended)) == (0, (False, False))
    assert page(ended).startswith("# PASSED: Sign-off of CANN 9.1.0")
    assert f"| CANN 9.1.0 | CANN 9.0.0 | {datetime.date.today()} |" in page(ended)


def test_one_fault_on_two_socs_is_one_row_and_one_ticket(cli, run_of, old):
    ended = cli("signoff", run_of(A2, "9.1.0", "hole"), run_of(A3, "9.1.0", "hole"), *old)
    assert (ended.code, junit(ended)) == (1, (True, False))
    [row] = re.findall(r"\| new \| expm1 is up to .*", page(ended))
    assert row.count("[new]") == 2 and "Regressions inside the limit" not in page(ended)
    assert all((ended.folder / link).is_file() for link in re.findall(r"\]\((.*?)\)", page(ended)))
    [ticket] = (path.read_text() for path in (ended.folder / "tickets").glob("*.md"))
    assert "| last good release | CANN 9.0.0 |" in ticket and f"{A2}, {A3}" in ticket


def test_packing_the_runs_changes_no_page(cli, run_of, old, waivers, monkeypatch):
    def written():
        folder = cli("signoff", run_of(A2, "9.1.0", "hole"), run_of(A3, "9.1.0"), *old, *waivers()).folder
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    packed = written()
    monkeypatch.setattr(Run, "packed", lambda run, shared: run)
    assert written() == packed and len(packed) > 10


def test_a_long_list_of_waivers_is_cut_short_only_in_the_terminal(cli, run_of, waivers):
    idle = '\n[[waiver]]\napi = "aclnnLog1p"\nreason = "idle-{}"\n'
    expired = idle.format("expired") + "expires = 2020-01-01"
    ended = cli(
        "signoff", run_of(A2, "9.1.0", "hole"), *waivers("".join(map(idle.format, range(110))) + expired)
    )
    assert "idle-expired" in ended.out and "and 12 more" in ended.out and "idle-109" not in ended.out
    assert page(ended).count("idle") == 111


def test_a_ticket_holds_all_that_a_kernel_team_needs(cli, run_of):
    [finding] = (run_of(A2, "9.1.0", "hole") / "findings").iterdir()
    ticket = cli("replay", finding, "--emit", "md").out
    assert re.search(r"^self = \[-?0\.001\d+ \(0x\w{8}\)\]$", ticket, re.MULTILINE)
    for part in (A2, "| CANN | 9.1.0 |", "Expected: ", "Got: ", "from 0.001 to 0.002", "4 ULP", "int main("):
        assert part in ticket


def test_known_and_fixed_faults(cli, run_of):
    before = [run_of(soc, "9.0.0", "hole") for soc in (A2, A3)]
    ended = cli("signoff", run_of(A2, "9.1.0", "hole"), run_of(A3, "9.1.0"), "--against", *before)
    assert ended.code == 1 and re.search(r"\[known\].*\[fixed\]", page(ended))
    assert not (ended.folder / "tickets").exists()


def test_a_regression_inside_the_limit_fails_until_it_is_waived(cli, run_of, old, tmp_path):
    command = ["signoff", run_of(A2, "9.1.0", "worse"), run_of(A3, "9.1.0"), *old]
    ended = cli(*command)
    assert ended.code == 1 and f"results got worse inside the limit on {A2}" in ended.out
    for kind, code in (("value", 1), ("regression", 0)):
        (tmp_path / "w.toml").write_text(
            f"[[waiver]]\napi = 'aclnn*Expm1'\nkind = '{kind}'\nreason = 'faster'"
        )
        assert cli(*command, "--waivers", "w.toml").code == code


def test_a_waived_fault_hides_no_regression_far_from_it(cli, run_of, old, waivers):
    ended = cli("signoff", run_of(A2, "9.1.0", "hole-and-worse"), run_of(A3, "9.1.0"), *old, *waivers())
    assert ended.code == 1 and "| waived |" in page(ended) and "| 2^3..2^7 |" in page(ended)


def test_a_missing_soc_a_mix_of_releases_and_an_unfinished_run_are_incomplete(cli, run_of, old, tmp_path):
    unfinished = shutil.copytree(run_of(A3, "9.1.0"), tmp_path / "unfinished")
    info = json.loads((unfinished / "run.json").read_text())
    (unfinished / "run.json").write_text(json.dumps(info | {"finished": None, "verdict": "incomplete"}))
    for more in (old, [run_of(A3, "9.0.0")], [unfinished]):
        ended = cli("signoff", run_of(A2, "9.1.0"), *more)
        assert (ended.code, junit(ended)) == (3, (False, True))


def test_the_suggested_waiver_clears_every_gate_and_changes_no_result(cli, run_of, old, waivers):
    faulty = run_of(A2, "9.1.0", "hole")
    stored = [(faulty / name).read_bytes() for name in ("run.json", "results.jsonl")]
    ended = cli("signoff", faulty, run_of(A3, "9.1.0"), *old, *waivers())
    assert (ended.code, junit(ended)) == (0, (False, False)) and "| waived | expm1 is up to" in page(ended)
    assert [cli("compare", old[1], faulty, *flags).code for flags in ([], waivers())] == [1, 0]
    assert page(cli("report", faulty, *waivers(), "--out", "waived")).startswith("# PASSED")
    assert [(faulty / name).read_bytes() for name in ("run.json", "results.jsonl")] == stored


def test_the_suggested_waiver_covers_no_wider_fault_and_no_other_soc(cli, run_of, waivers):
    assert cli("signoff", run_of(A2, "9.1.0", "wide-hole"), *waivers()).code == 1
    assert cli("signoff", run_of(A3, "9.1.0", "hole"), *waivers()).code == 1
    live = ["accuracy", "--docs", "9.1", *quick(), *waivers(), "--backend"]
    backends = (f"{odd('Release')}:soc={A2},cann=9.1.0,fault={fault}" for fault in ("hole", "wide-hole"))
    assert [cli(*live, backend).code for backend in backends] == [0, 1]


@pytest.mark.parametrize(("days", "code"), [(0, 0), (-1, 1)])
def test_a_waiver_holds_until_its_last_day(cli, run_of, waivers, days, code):
    day = datetime.date.today() + datetime.timedelta(days)
    ended = cli("signoff", run_of(A2, "9.1.0", "hole"), *waivers(f"expires = {day}"))
    assert (ended.code, f"expired on {day}" in page(ended)) == (code, bool(code))


def suggestion(run):
    texts = (json.loads(path.read_text())["waiver"] for path in (run / "findings").iterdir())
    Path("suggested.toml").write_text("\n".join(texts).replace(PLACEHOLDER, "ticket 4711"))
    return ["--waivers", "suggested.toml"]


def test_the_waivers_for_two_holes_leave_out_what_lies_between(cli, run_of):
    holes, between = (run_of(A2, "9.1.0", fault) for fault in ("two-holes", "one-long-hole"))
    assert [cli("signoff", run, *suggestion(holes)).code for run in (holes, between)] == [0, 1]
    entries = [
        f"[[waiver]]\napi = '*'\nrange = '{each}'\nreason = 'known'\n" for each in ("0.001:0.002", "9:11")
    ]
    for count, code in ((1, 1), (2, 0)):
        Path("own.toml").write_text("".join(entries[:count]))
        ended = cli("signoff", holes, "--waivers", "own.toml")
        assert ended.code == code
    assert "stale" not in ended.out


@pytest.mark.parametrize(
    ("command", "known", "wider"),
    [
        (["accuracy", *quick("add")], "AddWithHole:high=256", "AddWithHole:high=1e30"),
        (["certify", *quick()], "RefusesRanks:lowest=8", "RefusesRanks:lowest=2"),
    ],
)
def test_a_waiver_is_narrow_where_the_first_input_says_nothing(cli, command, known, wider):
    runs = [cli(*command, "--backend", odd(name)).folder for name in (known, wider)]
    assert [cli("signoff", run, *suggestion(runs[0])).code for run in runs] == [0, 1]
    assert cli(*command, "--backend", odd(known), *suggestion(runs[0])).code == 0


@pytest.mark.system
def test_a_waived_fault_of_layout_hides_no_loss_of_accuracy(cli):
    old, view, both = (
        cli("certify", *quick(), "--backend", f"{odd('Release')}:soc={A2},cann=9.1.0,fault={fault}").folder
        for fault in ("none", "view", "view-and-worse")
    )
    assert cli("signoff", view, "--against", old, *suggestion(view)).code == 0
    ended = cli("signoff", both, "--against", old, *suggestion(view))
    assert ended.code == 1 and "worse inside the limit on" in ended.out
    assert re.search(rf"\[{A2}\]\S+ \| failed \|", page(ended))


@pytest.mark.parametrize(
    ("more", "code"), [("range = '1e-4:1'", 0), ("range = '0.01:0.011'", 1), ("cause = 'view'", 1)]
)
def test_a_waiver_of_a_regression_must_hold_all_of_it_and_is_shown(cli, run_of, more, code):
    Path("w.toml").write_text(f"[[waiver]]\napi = '*'\nkind = 'regression'\nreason = 'faster'\n{more}")
    ended = cli(
        "signoff", run_of(A2, "9.1.0", "worse"), "--against", run_of(A2, "9.0.0"), "--waivers", "w.toml"
    )
    assert ended.code == code
    assert [text in page(ended) for text in ("Waived regressions", "(regression)")] == [not code] * 2


def test_other_pages_do_not_excuse_an_entry_point_that_the_backend_skips(cli):
    old = cli("accuracy", *quick(), "--docs", "9.0").folder
    for backend, codes in (("numpy", [0, 0]), (odd("SkipsOutOfPlace"), [3, 1])):
        new = cli("accuracy", *quick(), "--docs", "9.1", "--backend", backend).folder
        assert [cli("signoff", new, "--against", old).code, cli("compare", old, new).code] == codes


def test_a_later_run_of_other_checks_does_not_clear_a_fault(cli, run_of):
    backend = f"{odd('Release')}:soc={A2},cann=9.1.0,fault=none"
    later = cli("accuracy", *quick(), "--backend", backend, "--range", "1:2").folder
    assert cli("signoff", run_of(A2, "9.1.0", "hole"), later).code == 1


def test_each_reason_of_a_verdict_is_translated_by_itself(cli, run_of, old):
    ended = cli("signoff", run_of(A2, "9.1.0", "hole"), *old, "--lang", "zh")
    assert f"{A2} 上有 1 个缺陷未被豁免\N{FULLWIDTH SEMICOLON}{A3}" in " ".join(ended.out.split())


def test_bad_usage(cli, run_of, waivers):
    run = run_of(A2, "9.1.0")
    assert cli("signoff", run, *waivers(reason=PLACEHOLDER)).refused("placeholder")
    assert cli("signoff", run, *waivers("expires = 2027")).refused("expires", "2027-06-30")
    assert cli("signoff", run, "--against", run).refused("both as a run and after --against")
