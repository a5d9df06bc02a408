"""A page as plain data. The HTML, Markdown and terminal renderers each escape it in their own way."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from cases.messages import msg
from reports.language import translate


@dataclass(frozen=True)
class Cell:
    text: str
    tone: str = ""
    """A verdict, which colours the cell."""
    link: str = ""
    """A path relative to the page."""
    verbatim: bool = False
    """A name, or a user's own words, which no language changes."""


def _text(value: object) -> str:
    return value if isinstance(value, str) else str(value)


def verbatim(text: object, link: str = "") -> Cell:
    return Cell(str(text), link=link, verbatim=True)


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    @staticmethod
    def of(headers: Iterable[str], rows: Iterable[Iterable[object]]) -> Table:
        return Table(
            list(headers),
            [[cell if isinstance(cell, Cell) else Cell(_text(cell)) for cell in row] for row in rows],
        )

    def without_blank_columns(self) -> Table:
        kept = [k for k in range(len(self.headers)) if any(row[k].text for row in self.rows)]
        return Table([self.headers[k] for k in kept], [[row[k] for k in kept] for row in self.rows])


@dataclass(frozen=True)
class Text:
    text: str


def and_more(total: int, shown: int) -> list[Text]:
    """The line under a list or a table that was cut short."""
    return [Text(msg("and {count:,} more", count=total - shown))] if total > shown else []


@dataclass(frozen=True)
class Items:
    items: Sequence[str]
    longest: int | None = None
    """A line is cut to this length, once it is translated."""

    @staticmethod
    def at_most(count: int, items: Sequence[str], longest: int | None = None) -> Items:
        return Items([*items[:count], *(line.text for line in and_more(len(items), count))], longest)

    @property
    def lines(self) -> list[str]:
        return [item[: self.longest] for item in self.items]


@dataclass(frozen=True)
class Facts:
    facts: dict[str, str]


@dataclass(frozen=True)
class Code:
    text: str
    syntax: str = ""


@dataclass(frozen=True)
class Picture:
    description: str
    svg: str
    caption: str


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    folded: bool = False
    """Detail that only the HTML page holds, behind a click."""


def table_section(
    title: str, headers: Iterable[str], rows: Sequence[Iterable[object]], most: int | None = None
) -> list[Section]:
    """Without rows, there is no section."""
    table = Table.of(headers, rows[:most])
    return [Section(title, [table, *and_more(len(rows), len(table.rows))])] if rows else []


Block = Table | Text | Items | Facts | Code | Picture | Section


@dataclass(frozen=True)
class Page:
    title: str
    verdict: Cell | None = None
    blocks: Sequence[Block] = field(default_factory=list)
    language: str = "en"
    up: Cell | None = None
    """A link to the page that lists this one."""

    def in_language(self, language: str) -> Page:
        def say(text: str) -> str:
            return translate(text, language)

        if language == self.language:
            return self
        verdict, up = (each and _cell(each, say) for each in (self.verdict, self.up))
        return Page(say(self.title), verdict, [_said(block, say) for block in self.blocks], language, up)


def _cell(cell: Cell, say: Callable[[str], str]) -> Cell:
    return cell if cell.verbatim else Cell(say(cell.text), cell.tone, cell.link)


def texts_of(block: Block) -> list[str]:
    texts: list[str] = []

    def note(text: str) -> str:
        texts.append(text)
        return text

    _said(block, note)
    return texts


def _said(block: Block, say: Callable[[str], str]) -> Block:
    match block:
        case Table(headers, rows):
            return Table([*map(say, headers)], [[_cell(cell, say) for cell in row] for row in rows])
        case Text(text):
            return Text(say(text))
        case Items(items, longest):
            return Items([*map(say, items)], longest)
        case Facts(facts):
            return Facts({say(name): say(value) for name, value in facts.items()})
        case Picture(description, svg, caption):
            return Picture(say(description), svg, say(caption))
        case Section(title, blocks):
            return replace(block, title=say(title), blocks=[_said(each, say) for each in blocks])
    return block
