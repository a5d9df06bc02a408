"""`--waivers known-faults` covers the vendor's known faults, and neither a worse nor another one."""

import re
from pathlib import Path

import numpy as np
import pytest
from plugins.known import EMULATED, UNRELATED
from support import CATALOGUE, ROOT, call_of, faults, judged, long, quick

from cases.policy.reading import load_waivers
from cases.policy.waivers import InForce, Seen
from cases.rules.deviations import KNOWN_FAULTS

NAME = Path("known-faults")
WAIVERS = load_waivers(NAME, CATALOGUE)  # the catalogue has imported each module that names a fault
WAIVED = ["--waivers", NAME]


def flags(table, where):
    api, dtype, soc = where.split()
    backend = f"plugins.known:Changed:table={table},where={where.replace(' ', '+')}"
    return ["--backend", backend, *quick(api, dtype), "--soc", soc]


def first_two_quickly(names):
    return [name if k < 2 else long(name) for k, name in enumerate(names)]


def test_each_known_fault_has_an_entry_and_is_on_the_page():
    assert KNOWN_FAULTS.keys() <= {cause for waiver in WAIVERS for cause in waiver.cause}
    page = (ROOT / "docs/known-faults.md").read_text()
    assert [id for id in KNOWN_FAULTS if f"`{id}`" not in page] == []


def test_each_entry_is_bounded_and_names_its_source():
    for waiver in WAIVERS:
        assert waiver.kind and waiver.cause and "*" not in "".join(waiver.api)
        bounds = waiver.max_ulp, waiver.range, waiver.other_ranges, waiver.checks
        assert set(waiver.cause) <= KNOWN_FAULTS.keys() or any(bounds)
        assert re.search(r"\.(cpp|h)\b|\w/\w", waiver.reason)


def test_a_file_of_that_name_wins_and_a_folder_does_not():
    NAME.mkdir()
    assert load_waivers(NAME, CATALOGUE) == WAIVERS
    NAME.rmdir()
    NAME.write_text('[[waiver]]\napi = "aclnnExp"\nreason = "ours"\n')
    assert [waiver.reason for waiver in load_waivers(NAME, CATALOGUE)] == ["ours"]


@pytest.mark.parametrize("where", first_two_quickly(EMULATED))
def test_the_file_covers_a_known_fault_and_not_a_worse_one(cli, where):
    known = cli("certify", *flags("known", where))
    assert known.code == 1
    signoff = cli("signoff", known.folder, *WAIVED)
    assert signoff.code == 0, signoff
    assert cli("certify", *flags("worse", where), *WAIVED).code == 1


@pytest.mark.parametrize("where", first_two_quickly(UNRELATED))
def test_the_file_covers_no_other_fault(cli, where):
    assert cli("certify", *flags("unrelated", where), *WAIVED).code == 1


@pytest.mark.parametrize(
    ("name", "dtypes", "x", "got"),
    [
        *((name, "float16 float32", 12, np.inf) for name in ("Exp", "Sinh", "Cosh")),
        ("Tan", "float16 float32", 177.5, -np.inf),
        ("Reciprocal", "float16 float32", 1e-6, np.inf),
        ("Cosh", "int32 float64", 100, np.inf),
        ("Rsqrt", "int32 float16", 70000, 0),
    ],
)
def test_an_overflow_before_the_cast_is_covered_where_the_source_has_it(name, dtypes, x, got):
    call = call_of(f"aclnn{name}", [x], *dtypes.split())
    [fault] = judged(call, [got]).faults
    seen = Seen(call.api, call.input.dtype, fault.kind, fault.cause)
    assert fault.cause == ("operands-cast-to-out" if name == "Rsqrt" else "compute-range")
    assert list(InForce(enumerate(WAIVERS)).covering(seen))


@pytest.mark.system
def test_the_crashes_of_the_first_stage_are_covered(cli):
    names = "cumprod,aclnnInplaceSinc,chunk_cat,slice_v2,split_tensor"
    run = cli(
        "certify", "--backend", "plugins.known:Careless", "--op", names, "--level", "smoke", *WAIVED
    ).run
    assert run.verdict == "passed" and len(run.waived) == 4


def test_a_wrong_value_outside_the_pages_range_still_fails_a_strict_run(cli):
    assert cli("certify", *flags("outside", "aclnnSin float32 A2"), "--strict", *WAIVED).code == 1


def test_each_command_takes_the_name(cli, tmp_path):
    where = "aclnnReduceLogSum float32 A2"
    good, bad = cli("certify", *quick(*where.split()[:2])), cli("certify", *flags("known", where))
    assert [cli("compare", good.folder, bad.folder, *more).code for more in ([], WAIVED)] == [1, 0]
    cli("report", bad.folder, *WAIVED, "--out", tmp_path / "report")
    for folder in (tmp_path / "report", cli("signoff", bad.folder, *WAIVED).folder):
        page = (folder / "report.md").read_text()
        assert "fills the output with 0 if" in page and "not tested by this run" not in page
    assert cli("certify", *flags("known", where), *WAIVED).run.verdict == "passed"


@pytest.mark.system
def test_a_crash_is_covered_only_in_the_checks_that_send_an_empty_list(cli):
    known, worse = (
        cli("certify", "--backend", f"plugins.known:{name}", "--op", "stack", "--level", "smoke", *WAIVED).run
        for name in ("CrashesOnAnEmptyList", "CrashesOnNullToo")
    )
    assert known.verdict == "passed" and known.waived
    assert faults(worse) == {("crash", "Segmentation fault")}
