"""Renders a page as Markdown, without its pictures and folded detail."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from reports.content.document import Block, Cell, Code, Facts, Items, Page, Section, Table, Text
from reports.language import PUNCTUATION
from reports.text import markdown_text, printable


def render(page: Page) -> str:
    colon = PUNCTUATION[page.language][0]
    title = page.verdict.text.upper() + colon + page.title if page.verdict else page.title
    return "\n\n".join([f"# {markdown_text(title)}", *_paragraphs(page.blocks, 2)]) + "\n"


def _row(cells: Iterable[str | Cell]) -> str:
    def written(cell: str | Cell) -> str:
        text = markdown_text(cell if isinstance(cell, str) else cell.text)
        return f"[{text}]({cell.link})" if isinstance(cell, Cell) and cell.link else text

    return "| " + " | ".join(map(written, cells)) + " |"


def _paragraphs(blocks: Iterable[Block], depth: int) -> Iterator[str]:
    for block in blocks:
        match block:
            case Section(title, inner, folded=False):
                if paragraphs := list(_paragraphs(inner, depth + 1)):
                    yield from (f"{'#' * depth} {markdown_text(title)}", *paragraphs)
            case Text(text):
                yield markdown_text(text)
            case Items(lines=items):
                yield "\n".join(f"- {markdown_text(item)}" for item in items)
            case Facts(facts):
                yield "\n".join([_row(facts), "|" + "---|" * len(facts), _row(facts.values())])
            case Code(text, syntax):
                fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
                yield f"{fence}{syntax}\n{printable(text).rstrip()}\n{fence}"
            case Table(headers, rows):
                yield "\n".join([_row(headers), "|" + "---|" * len(headers), *map(_row, rows)])
