"""A report says what matters first, says it once, and explains its words."""

import csv
import re
import shlex
from collections import Counter
from pathlib import Path

import pytest
from support import CATALOGUE, ROOT, SHARED, quick

from cases.operators.uncovered import REASONS, reason_for, uncovered
from cases.pages.releases import NEWEST, bundled
from cases.policy.waivers import PLACEHOLDER, Waiver
from conformance import load_run
from reports.analysis.faults import faults_of, located
from reports.analysis.gaps import NO_REFERENCE, gap
from reports.analysis.waiving import with_waivers
from reports.content import fault_sections
from reports.content.cells import cells_by_kind, worst_cell
from reports.content.document import Page, Section, Text
from reports.content.legend import explained, legend
from reports.content.run_page import Report
from reports.render import markdown
from reports.schema.records import Failure

NARROW_ACCUMULATOR = """
import numpy as np
from conformance import operator

def kernel(a, b):
    products = (a[:, None, :] * b.T).astype(np.float16)
    return np.cumsum(products, -1, dtype=np.float16)[..., -1] if a.shape[1] else a @ b

@operator(
    "aclnnMyMm(const aclTensor *a, const aclTensor *b, aclTensor *out)",
    dtypes=["float16"], a="m k", b="k n", out="m n", along="k", numpy=kernel,
)
def mm(a, b):
    return a @ b
"""


def library(fault, cann="9.1.0"):
    return f"plugins.releases:Library:fault={fault},cann={cann}"


@pytest.fixture(scope="module")
def runs(cli):
    flags = ["--op", "expm1", "--dtype", "float32", "--level", "tiny", "--docs", "seed", "--backend"]
    backends = {"old": library("none", "9.0.0"), "naive": library("naive")}
    return {name: cli("certify", *flags, backend) for name, backend in backends.items()}


def text_of(ended, name="report.md"):
    return (ended.folder / name).read_text("utf-8").replace("\\", "")


def test_faults_are_ranked_by_harm(runs):
    def failure(api, kind, cause, **more):
        return Failure(api=api, kind=kind, cause=cause, dtype="", out_dtype="", message="", **more)

    worst_first = [
        failure("z", "crash", "SIGSEGV"),
        failure("y", "memory", "stray-write"),
        failure("x", "value", "special-value", count=9),
        failure("w", "layout", "size", ulp=1e7, relative=1),
        failure("v", "value", "inaccurate", ulp=9e3, relative=1e-3, count=10**6),
        failure("u", "value", "inaccurate", ulp=2e4, relative=1.2e-3, count=5),
        failure("t", "value", "inaccurate", ulp=9, relative=1e-6, count=10**9),
        failure("s", "value", "subnormal-lost", ulp=8e6, relative=1),
        failure("r", "regression", "less-accurate"),
        failure("q", "status", "gives-0", count=10**9),
    ]
    run = runs["old"].run
    results = [run.records[0].model_copy(update={"failures": [each]}) for each in reversed(worst_first)]
    assert "".join(each.operator for each in faults_of(located(run.info, results))) == "zyxwvutsrq"


def test_a_large_ulp_figure_has_its_relative_error_beside_it(runs):
    ended = runs["naive"]
    assert re.search(r"expm1 is up to [\d,]+ ULP off \(relative error 1[.\d]*\)", text_of(ended))
    assert re.search(r"\| [\d,]{9,} \(relative error 1[.\d]*\) \|", text_of(ended, "summary.md"))
    assert "relative error" in ended.run.finding_records[0].actual
    assert "(relative error" not in text_of(runs["old"])


@pytest.mark.system
def test_a_narrow_accumulator_is_one_finding_and_its_waiver_covers_all_of_it(cli):
    Path("mm.py").write_text(NARROW_ACCUMULATOR)
    ended = cli("certify", "--operators", "mm.py", "--level", "smoke")
    [finding] = ended.run.finding_records
    assert finding.kind == "value" and "a float16 accumulator" in finding.message
    Path("w.toml").write_text(finding.waiver.replace(PLACEHOLDER, "known"))
    assert cli("signoff", ended.folder, "--waivers", "w.toml").code == 0


def test_a_fault_colours_only_its_own_cell(runs):
    run = runs["naive"].run
    assert len({result.kind for result in run.records if result.failures}) > 1
    section = next(
        each for each in Report(run).summary().blocks if getattr(each, "title", "") == "Entry points"
    )
    [table] = section.blocks[1].blocks
    for row in table.rows:
        assert [name for name, cell in zip(table.headers, row, strict=True) if cell.tone == "fail"] == [
            "value"
        ]


def test_a_deviation_of_values_colours_only_their_cell(runs):
    run = runs["old"].run
    for result in run.records:
        result.verdict, result.deviations = "deviation", {"other-zero" if result.judged else "of-a-status": 1}
    cells = cells_by_kind(run)["aclnnExpm1"]
    assert {kind for kind in cells if worst_cell(cells[kind]).tone == "deviation"} <= {"value", "status"}
    assert [worst_cell(cells[kind]).tone for kind in ("value", "layout")] == ["deviation", "pass"]


def test_many_gaps_are_counted_at_the_top_and_listed_below(runs):
    run = runs["old"].run
    run.info.gaps = [gap(NO_REFERENCE, f"reason-{k % 7}", [f"aclnnOther{k}"]) for k in range(400)]
    report = Report(run)
    top, rest = markdown.render(report.summary()).split("## Entry points", 1)
    assert "the suite has no reference: 400 entry points" in top and top.count("\n- ") < 10
    assert len(set(re.findall(r"aclnnOther\d+", rest.partition("## Not covered, in full")[2]))) == 400
    assert len(markdown.render(report.terminal())) < 4000


def test_a_run_says_how_much_of_the_suite_it_left_out(runs):
    total = len(CATALOGUE.record_of)
    assert f"{total - 2} of the suite's {total} entry points were not selected" in runs["old"].out


def test_the_first_run_explains_its_words(cli):
    out = cli("certify", "--level", "tiny", "--op", "prod").out
    assert set(re.findall(r"\w* ?seed", out)) == {"random seed"}
    assert "\nULP: Unit in the last place" in out and "\nundated pages: Five pages" in out
    assert not re.search(r"depart", markdown.render(Page("", None, [legend()])))


def test_a_term_is_explained_once_where_it_first_stands():
    folded, shown = (
        Section("a", [Text("stage 1")], folded=True),
        Section("b", [Text("in stage 2"), Text("x")]),
    )
    text = markdown.render(explained(Page("", None, [folded, shown, Text("stage 1 again")])))
    assert "in stage 2\n\nstage 1: The call of aclnnXxxGetWorkspaceSize" in text
    assert text.count("GetWorkspaceSize") == 1


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"max_ulp": 2.0}, r"has max_ulp: [\d,.]+$"),
        ({"dtype": "float16", "kind": "status"}, "has dtype: float32; kind: value$"),
        ({"range": "5:6"}, r"has range: \S+:\S+$"),
        ({"checks": "cache/nothing"}, r"has checks: \w+/\S+$"),
        ({"cann": "8.5", "soc": "A3"}, "has soc: Atlas A2; cann: 9.1.0$"),
        ({"other_ranges": {"other": "1:2"}}, "has other_ranges: none$"),
        ({"api": "aclnnLog1p"}, "not tested by this run"),
    ],
)
def test_a_waiver_that_matches_nothing_says_which_field_missed(runs, fields, said):
    waiver = Waiver.model_validate({"api": "aclnnExpm1", "reason": "known", "cause": "inaccurate"} | fields)
    [row] = fault_sections.waiver_rows(with_waivers(runs["naive"].run, [waiver]))
    assert re.search(said, row[fault_sections.WAIVER_HEADERS.index("effect")].text)


def test_a_waived_new_fault_is_in_the_headline_and_keeps_a_ticket_that_stands_alone(cli, runs, monkeypatch):
    Path("w.toml").write_text(
        "[[waiver]]\napi = '*'\nreason = 'known'\napprover = '<b>Li</b>'\nticket = 4711"
    )
    ended = cli("signoff", runs["naive"].folder, "--against", runs["old"].folder, "--waivers", "w.toml")
    scope = f"2 of {len(CATALOGUE.record_of)} entry points; it rests on waivers for 1 fault"
    assert text_of(ended).startswith(f"# PASSED: Sign-off of CANN 9.1.0: {scope}\n")
    assert "PASSED it rests on waivers for 1 fault" in ended.out
    [path] = (ended.folder / "tickets").glob("*.md")
    ticket = path.read_text("utf-8")
    for text in (ticket, text_of(ended)):
        assert "| known | &lt;b&gt;Li&lt;/b&gt; | 4711 |" in text
    assert re.search(r"\| pass, up to [\d.]+ ULP \| waived, up to [\d,]{9,} ULP \|", ticket)
    assert "| page | aclnnExpm1&amp;aclnnInplaceExpm1 |" in ticket and "seed" not in ticket
    pages = [ticket, *(each.read_text("utf-8") for each in ended.folder.glob("runs/**/*.html"))]
    assert not any(str(runs["naive"].folder) in each for each in pages)
    monkeypatch.chdir(path.parent)
    assert cli(*shlex.split(re.search(r"(?m)^aclnn-conform (replay .*)", ticket)[1])).code == 1


def test_a_soc_without_the_fault_says_so(cli, runs):
    flags = ["--op", "expm1", "--dtype", "float32", "--level", "tiny", "--soc", "A3"]
    clean = cli("certify", *flags, "--backend", library("none")).folder
    assert "| not seen |" in text_of(cli("signoff", runs["naive"].folder, clean))


@pytest.mark.parametrize("command", ["accuracy", "fuzz", "compare"])
def test_old_against_new_is_one_table_that_names_both(cli, runs, command):
    if command == "compare":
        ended = cli(command, runs["old"].folder, runs["naive"].folder)
    else:
        amount = ["--time", 0.5] if command == "fuzz" else ["--level", "tiny"]
        backends = ["--backend", library("naive"), "--against", library("none", "9.0.0")]
        ended = cli(command, *quick()[2:], "--range", "1e-8:1e-3", *amount, *backends)
    summary = text_of(ended, "summary.md")
    assert ended.code == 1 and re.search("old library: .*CANN 9.0.0.*\n- new library: .*CANN 9.1.0", summary)
    _, _, count, old, new, *_, change = re.search(r"\| (aclnnExpm1 \| float32 .*) \|", summary)[1].split(
        " | "
    )
    assert re.fullmatch(r"[\d,]+", count) and float(old) < 4 and "relative error" in new and change == "worse"


def test_accuracy_against_passes_an_equal_library_and_takes_no_sweep(cli):
    flags = ["--op", "exp2", "--dtype", "float32", "--level", "tiny", "--against", "numpy"]
    ended = cli("accuracy", *flags)
    assert ended.code == 0 and text_of(ended, "summary.md").count("| same |") == 2
    assert cli("accuracy", *flags, "--exhaustive").refused("--exhaustive takes no --against")


def test_an_older_run_is_signed_off_without_a_total_that_it_never_stored(cli):
    folder = ROOT / "tests/formats/2/run"
    judged = len({result.api for result in load_run(folder).records if result.judged})
    assert f": entry points: {judged}" in text_of(cli("signoff", folder)).partition("\n")[0]


def test_every_entry_point_is_covered_or_has_a_reason():
    pages = bundled(NEWEST)
    others = uncovered(CATALOGUE, pages)
    assert {*others, *CATALOGUE.record_of} >= {*pages.apis} and not {*others} & {*CATALOGUE.record_of}
    assert REASONS.keys() <= {*pages.apis}
    assert Counter(reason_for(api, pages) for api in others)["they need several cards"] == 30


def test_the_reasons_agree_with_the_census():
    if not (path := SHARED / "vendor-pages/census-network.csv").exists():
        pytest.skip("the vendor's pages are absent")
    pages = bundled(NEWEST)
    others = uncovered(CATALOGUE, pages)
    words = {"communicator": "several cards", "private-format": "private", "low-bit": "4-bit"}
    words |= {"deprecated": "deprecated", "no-product": "no product", "no-page": "placeholder"}
    for row in csv.DictReader(path.read_text("utf-8").splitlines()):
        assert row["api"] in others or row["api"] in CATALOGUE.record_of
        needs = [words[each] for each in row["needs"].split() if each in words]
        if row["api"] in others and row["api"] in pages.apis and row["api"] not in REASONS:
            reason = reason_for(row["api"], pages)
            assert any(each in reason for each in needs or ["yet"]), row["api"]
