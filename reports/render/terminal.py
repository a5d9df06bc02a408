"""Renders a page in the terminal, without its pictures and folded detail."""

from __future__ import annotations

import sys
from collections.abc import Iterable

import rich.box
import rich.table
import rich.text
from rich.console import Console

from reports.content.document import Block, Code, Facts, Items, Page, Section, Table, Text
from reports.language import PUNCTUATION
from reports.text import printable

_STYLES = {
    **dict.fromkeys(("pass", "passed", "certified"), "green"),
    **dict.fromkeys(("fail", "failed"), "bold red"),
    **dict.fromkeys(("deviation", "incomplete"), "yellow"),
    "waived": "magenta",
    "unspecified": "blue",
    "skipped": "dim",
}
_LOG_WIDTH = 200


def _plain(text: str, style: str = "") -> rich.text.Text:
    """rich would read square brackets in a str as markup."""
    return rich.text.Text(printable(text), _STYLES.get(style, style))


def show(page: Page, language: str = "en") -> None:
    """The verdict comes last, where a reader's eye is when the command ends."""
    page = page.in_language(language)
    console = Console(width=None if sys.stdout.isatty() else _LOG_WIDTH, highlight=False)
    _show(console, page.blocks, page.language)
    if page.verdict:
        console.print(
            _plain(f"\n{page.verdict.text.upper()}", page.verdict.tone), _plain(page.title), soft_wrap=True
        )


def _show(console: Console, blocks: Iterable[Block], language: str) -> None:
    for block in blocks:
        match block:
            case Section(title, inner, folded=False):
                console.print(_plain(f"\n{title}", "bold"), soft_wrap=True)
                _show(console, inner, language)
            case Text(text) | Code(text):
                console.print(_plain(text), soft_wrap=True)
            case Items(lines=items):
                for item in items:
                    console.print(_plain(f"- {item}"), soft_wrap=True)
            case Facts(facts):
                colon, semicolon = PUNCTUATION[language]
                console.print(_plain(semicolon.join(map(colon.join, facts.items()))), soft_wrap=True)
            case Table(headers, rows):
                table = rich.table.Table(
                    box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True
                )
                for header in headers:
                    table.add_column(_plain(header), overflow="fold")
                for row in rows:
                    table.add_row(*(_plain(cell.text, cell.tone) for cell in row))
                console.print(table)
