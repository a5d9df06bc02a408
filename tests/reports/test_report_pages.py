"""Text from libraries and users stays text, and the HTML page works in a browser."""

import re
import shutil
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt
from support import ROOT, quick, specimen

import conformance
from reports.analysis.run import Run
from reports.content.run_page import Report
from reports.render.html import render
from reports.text import markdown_text, spreadsheet_text

HOSTILE = (
    '<script>document.title="run"</script><img src=x> | [a](http://a.invalid) `x` [bold] \x1b[2J\x00 ]]>'
)
CHROMIUM = shutil.which("chromium")
NOTHING_IS_CUT_OFF = """() => {
    const folded = [...document.querySelectorAll('details')];
    folded.forEach(each => each.open = true);
    const fits = [...document.querySelectorAll('html, .scroll')].every(e => e.scrollWidth <= e.clientWidth);
    folded.forEach(each => each.open = false);
    return fits;
}"""


@pytest.fixture
def hostile(cli, make_home, tmp_path):
    home = make_home(fault="wrong_status", error_text=HOSTILE.replace("\0", "").encode() + b"\xff")
    (tmp_path / "w.toml").write_text("[[waiver]]\napi = '*'\nkind = 'hang'\nreason = '<b>bold</b> **b** # h'")
    return cli("certify", "--backend", f"aclnn:home={home}", *quick(), "--waivers", "w.toml")


def test_hostile_text_stays_text_in_every_report(hostile):
    html, markdown, junit = (
        (hostile.folder / name).read_text() for name in ("report.html", "report.md", "junit.xml")
    )
    for page in (html, MarkdownIt("commonmark").enable("table").render(markdown)):
        assert "&lt;script&gt;" in page and "&lt;b&gt;bold&lt;/b&gt; **b**" in page
        assert not any(tag in page for tag in ("<script", "<img src=x", "<b>", "\x1b"))
        assert set(re.findall(r'<a href="([^#].*?)"', page)) == {"operators/expm1.html"}
    assert "<script>" in ElementTree.fromstring(junit.encode()).find(".//failure").get("message")
    assert "[bold] \\x1b[2J" in hostile.out and "\x1b" not in hostile.out


@pytest.mark.parametrize("text", [HOSTILE[:-12], "# a", "1. a", "- a", "a_b _c_ *d* ~~e~~", "&amp;", "a\\"])
def test_markdown_shows_text_as_written(text):
    _, inline, _ = MarkdownIt("commonmark").enable("strikethrough").parse(markdown_text(text))
    assert [(token.type, token.content) for token in inline.children] == [
        ("text", " ".join(text.replace("\x1b", "\\x1b").split()))
    ]


def test_a_spreadsheet_reads_no_text_as_a_formula():
    cells = ["=1+1", " @A1", "+1", "-2+3", "-1.5e-08", "-inf", "2^-3..1"]
    assert list(map(spreadsheet_text, cells)) == ["'=1+1", "' @A1", "'+1", "'-2+3", *cells[4:]]


def test_the_summary_counts_each_familys_entry_points_by_their_worst_verdict(cli):
    flags = ["--op", "expm1,max", "--level", "tiny", "--backend", specimen("naive-expm1")]
    blocks = Report(cli("accuracy", *flags).run).summary().blocks
    [table] = next(each for each in blocks if getattr(each, "title", "") == "Entry points by family").blocks
    rows = {
        row[0].text: dict(zip(table.headers, (cell.text for cell in row), strict=True)) for row in table.rows
    }
    assert [rows["unary-transcendental"][name] for name in ("entry points", "fail", "pass")] == ["2", "2", ""]
    assert [rows["reduction"][name] for name in ("entry points", "fail")] == ["1", ""]


def test_the_summary_stays_small_when_every_operator_fails_in_many_ways():
    run = conformance.load_run(ROOT / "tests/formats/1/run")
    model = next(result for result in run.records if any(each.reproducer for each in result.failures))
    failure, entry = (
        next(each for each in model.failures if each.reproducer),
        run.info.entry_points[model.api],
    )
    results = []
    for api in (f"aclnnOperatorNumber{number}" for number in range(300)):
        run.info.entry_points[api] = entry.model_copy(update={"operator": api})
        failures = [failure.model_copy(update={"api": api, "cause": f"cause-{k}"}) for k in range(6)]
        results.append(model.model_copy(update={"id": f"{api}/value", "api": api, "failures": failures}))
    summary = render(Report(Run(run.path, run.info, results)).summary())
    assert len(summary.encode()) < 10**6
    assert (
        summary.index("What is wrong")
        < summary.index("aclnnOperatorNumber299)</a>")
        < summary.rindex("Legend")
    )


@pytest.fixture
def open_page():
    """Opens a report offline, on a laptop's screen. It must ask for nothing else, and log no error."""
    if not CHROMIUM:
        pytest.skip("chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM)
        page, events = browser.new_page(viewport={"width": 1280, "height": 720}, offline=True), []
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))

        def opened(folder, name="report.html"):
            events.clear()
            page.goto((folder / name).as_uri())
            assert [event for event in events if not event.startswith("data:")] == [page.url]
            assert page.evaluate(NOTHING_IS_CUT_OFF)
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            return page

        yield opened
        browser.close()


def first_screen(page):
    shown = (
        "[...document.querySelectorAll('h1, h2, li, dd')].filter(e => e.getBoundingClientRect().bottom < 720)"
    )
    return page.evaluate(shown + ".map(e => e.textContent).join('|')")


@pytest.mark.system
def test_a_passing_and_a_failing_report_in_a_browser(cli, make_home, hostile, open_page):
    home = make_home(soc="Ascend310P3", version="9.0.0")
    page = open_page(cli("certify", "--backend", f"aclnn:home={home}", *quick("log1p,exp2")).folder)
    assert "incomplete" in first_screen(page) and "exp2: the page says" in first_screen(page)
    page = open_page(cli("certify", "--backend", f"aclnn:home={home}", *quick("log1p")).folder)
    for fact in ("passed", "no certificate", "Ascend310P3", "9.0.0", "|aclnn|", "default"):
        assert fact in first_screen(page)
    assert page.locator("img").count() == 1 and page.get_by_text("format-unchecked").is_visible()
    page.get_by_role("link", name="aclnnLog1p", exact=True).click()
    assert page.evaluate(NOTHING_IS_CUT_OFF)
    row = page.get_by_role("row", name="null/self 161001 161001 pass", exact=True)
    assert not row.is_visible()
    page.locator("section", has_text="Statuses").last.locator("summary").first.click()
    assert row.is_visible()

    failing = cli("certify", "--backend", specimen("naive-expm1"), *quick()).folder
    for language, verdict in (("en", "FAILED"), ("zh", "不通过")):
        signed = cli("signoff", failing, "--lang", language).folder
        assert all(open_page(signed, name).title() for name in signed.rglob("*.html"))
        assert open_page(signed).inner_text("#verdict") == verdict

    page = open_page(failing)
    assert page.inner_text("#verdict") == "FAILED" and "1 distinct finding" in first_screen(page)
    assert page.locator("pre").first.inner_text().startswith("aclnn-conform replay ")

    page = open_page(hostile.folder)
    assert page.title() == "failed: aclnn-conform certify" and page.locator("script").count() == 0
    assert '<script>document.title="run"</script>' in page.inner_text("body")
