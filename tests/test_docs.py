"""The manual against the product."""

import re
import runpy

import pytest
from support import ROOT

from conformance.cli.main import build_parser

PAGES = [*ROOT.glob("README*.md"), *sorted((ROOT / "docs").rglob("*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    links = re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8"))
    for name, anchor in links:
        target = page.parent / name if name else page
        assert target.is_file() and (not anchor or anchor in anchors(target)), (name, anchor)


def test_every_flag_is_in_the_manual_and_every_example_parses():
    parser, manual = build_parser(), (ROOT / "docs/commands.md").read_text(encoding="utf-8")
    commands = parser._subparsers._group_actions[0].choices.values()
    flags = {flag for command in commands for flag in re.findall(r"--[a-z-]+", command.format_usage())}
    assert {flag for flag in flags if f"`{flag}" not in manual} == set()
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES).replace("\\\n", "")
    examples = re.findall(r"^aclnn-conform ([^#>\n]*)", text, re.MULTILINE)
    assert len([parser.parse_args(example.split()) for example in examples]) > 10


@pytest.mark.parametrize("readme", ["README.md", "README.zh-CN.md"])
def test_the_table_of_coverage_is_up_to_date(readme):
    text = runpy.run_path(str(ROOT / "docs/coverage_table.py"))["renewed"](ROOT / readme)
    assert "| `all` |" in text and text == (ROOT / readme).read_text("utf-8")
