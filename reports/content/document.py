"""A page as plain data. The HTML, Markdown and terminal renderers each escape it in their own way."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Cell:
    text: str
    tone: str = ""
    """A verdict, which colours the cell."""


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[Cell]]

    @staticmethod
    def of(headers: Iterable[str], rows: Iterable[Iterable[object]]) -> Table:
        return Table(
            list(headers),
            [[cell if isinstance(cell, Cell) else Cell(str(cell)) for cell in row] for row in rows],
        )


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Items:
    items: Sequence[str]


@dataclass(frozen=True)
class Facts:
    facts: dict[str, str]


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Picture:
    description: str
    svg: bytes


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    folded: bool = False
    """Detail that only the HTML page holds, behind a click."""


Block = Table | Text | Items | Facts | Code | Picture | Section


@dataclass(frozen=True)
class Page:
    title: str
    verdict: Cell | None = None
    blocks: Sequence[Block] = field(default_factory=list)
