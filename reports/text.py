"""Keeps text from libraries and users as text, wherever it is shown."""

from __future__ import annotations

import math
import re

from cases.messages import msg

_LARGE_ULP = 100
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# An underscore inside a word is not markup. A colon or dot is where it would start a link.
_MARKDOWN = re.compile(
    r"[\\`*\[\]<>|&~$@!#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.|^[-+=]|(?<=^\d)[.)](?= )"
)


def printable(text: str) -> str:
    """Control characters would move a terminal's cursor, and XML has no place for them."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def markdown_text(text: str) -> str:
    entities = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
    return _MARKDOWN.sub(
        lambda found: entities.get(found[0], "\\" + found[0]), printable(" ".join(text.split()))
    )


def spreadsheet_text(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from reading text as a formula."""
    if not isinstance(cell, str) or re.fullmatch(r"-(\d[\d.]*(e[-+]?\d+)?|inf)", cell):
        return cell
    return "'" + printable(cell) if cell.lstrip().startswith(("=", "+", "-", "@")) else printable(cell)


def figure(value: float | None) -> str:
    """A ULP error or a limit, to three or four digits."""
    if value is None or value != value:
        return "-"
    if abs(value) < 1000:
        return f"{value:.3f}"
    return f"{value:,.0f}" if abs(value) < 1e9 else f"{value:.3g}"


def with_relative(text: str, ulp: float | None, relative: float | None) -> str:
    """Nobody can picture a large ULP figure."""
    if not (ulp and relative and ulp >= _LARGE_ULP):
        return text
    return msg("{text} (relative error {relative:.2g})", text=text, relative=relative)


def relative_error(got: complex, expected: complex) -> float | None:
    error = math.hypot((got - expected).real, (got - expected).imag)
    error = error / math.hypot(expected.real, expected.imag) if expected else math.nan
    return error if math.isfinite(error) else None
