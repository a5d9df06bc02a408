"""The manual against the product."""

import glob
import html
import os
import re
import runpy
import shlex
import subprocess
from pathlib import Path

import pytest
from support import ROOT, TORCH_PYTHON, needs_torch

from cases.policy.waivers import PLACEHOLDER
from conformance.cli.main import build_parser

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
each_readme = pytest.mark.parametrize("readme", ["README.md", "README.zh-CN.md"])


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


def test_the_generated_tables_are_up_to_date():
    pages = runpy.run_path(str(ROOT / "docs/tables.py"))["renewed"]()
    assert "| `all` |" in pages[ROOT / "docs/operators.md"]
    assert [page.name for page, text in pages.items() if text != page.read_text("utf-8")] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text("utf-8").partition("## Documentation")[2]
    assert {page for page in PAGES if page.parent != ROOT} == {
        ROOT / name for name in re.findall(r"docs/[\w-]+\.md", readme)
    }


def commands_of(readme):
    """The arguments of each example by its job. It also writes the Python files that the examples show."""
    text, jobs = (ROOT / readme).read_text("utf-8"), {"signoff": [], "trace": [], "others": []}
    for name, source in re.findall(r"```python\n# (\S+)\n(.*?)```", text, re.DOTALL):
        Path(name).write_text(source)
    for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL):
        for name, value in re.findall(r"^(\w+)=(\S+)$", block, re.MULTILINE):
            block = block.replace(f"${name}", value)
        job = next((job for job in jobs if f"aclnn-conform {job}" in block), "others")
        lines = re.findall(r"^aclnn-conform (.*)", block, re.MULTILINE)
        jobs[job] += [shlex.split(line, comments=True) for line in lines]
    return jobs


def without_a_card(arguments):
    return [re.sub(r"^aclnn(:.*)?$", "numpy", argument) for argument in arguments]


@pytest.mark.system
@each_readme
def test_the_readmes_commands_for_a_card_run_without_one(cli, readme):
    doctor, *commands = commands_of(readme)["others"]
    assert "CANN was not found" in cli(*doctor).out
    assert {arguments[0] for arguments in commands} == {"certify", "fuzz", "accuracy"}
    for arguments in commands:
        shorter = ["--time", "1"] if arguments[0] == "fuzz" else ["--level", "tiny"]
        ended = cli(*without_a_card(arguments), *shorter)
        assert ended.code == 0, (arguments, ended)


@pytest.mark.system
@each_readme
def test_the_readmes_sign_off_works_as_it_is_written(cli, readme):
    def run(arguments):
        return cli(
            *(path for each in arguments for path in (glob.glob(each) if "*" in each else [each]))
        ).code

    *commands, again = commands_of(readme)["signoff"]
    assert [*map(run, commands)] == [0, 0, 1, 0, 1]
    page = Path("signoff/runs/Atlas_A2/operators/expm1.html").read_text("utf-8")
    [entries] = re.findall(r"<pre>(\[\[waiver.*?)</pre>", page, re.DOTALL)
    Path("waivers.toml").write_text(html.unescape(entries).replace(PLACEHOLDER, "ticket 4711"), "utf-8")
    assert run(again) == 0


@pytest.mark.system
@needs_torch
def test_the_readmes_model_is_traced_and_right(cli):
    chinese, script = commands_of("README.zh-CN.md")["trace"], Path("train.py").read_text()
    trace, certify = commands_of("README.md")["trace"]
    assert chinese == [trace, [*certify, "--lang", "zh"]] and script == Path("train.py").read_text()
    environment = os.environ | {"TORCH_DEVICE_BACKEND_AUTOLOAD": "0", "PYTHONPATH": str(ROOT)}
    subprocess.run([TORCH_PYTHON, "-m", "conformance", *trace], env=environment, check=True)
    ended = cli(*without_a_card(certify))
    assert ended.code == 0, ended
