"""Translates a report as it is rendered. Stored text is English, so any run shows in each language."""

from __future__ import annotations

import functools
import gettext
import io
import re
from collections.abc import Iterable
from pathlib import Path

from cases.messages import FIELD, Message, Name, as_text, forms_of

LANGUAGES = ("en", "zh")
PUNCTUATION = {"en": (": ", "; "), "zh": ("\N{FULLWIDTH COLON}", "\N{FULLWIDTH SEMICOLON}")}
_NEEDS_A_SPACE = re.compile("[\u4e00-\u9fff][!-~]|[!-~][\u4e00-\u9fff]")


@functools.cache
def _translations(language: str) -> gettext.GNUTranslations:
    from babel.messages import mofile, pofile

    compiled = io.BytesIO()
    with Path(__file__).with_name(f"{language}.po").open("rb") as file:
        mofile.write_mo(compiled, pofile.read_po(file), use_fuzzy=False)
    return gettext.GNUTranslations(io.BytesIO(compiled.getvalue()))


def translate(text: str, language: str) -> str:
    if language == "en" or isinstance(text, Name):
        return text
    catalogue = _translations(language)

    def looked_up(id: str) -> str:
        line = id.lstrip("\n")
        return id.removesuffix(line) + catalogue.gettext(line) if line else id

    def said(argument: str | int) -> str:
        return translate(argument, language) if isinstance(argument, Message) else as_text(argument)

    if not isinstance(text, Message) or not text.arguments:
        return text if FIELD.search(text) else looked_up(text)
    if isinstance(text.arguments, list):
        # Chinese has one comma for clauses, and another for names.
        context = "clauses" if any(isinstance(each, Message) for each in text.arguments) else "names"
        separator = catalogue.pgettext(context, text.id)
        return _spaced([piece for each in text.arguments for piece in (separator, said(each))][1:])
    count = text.arguments.get("n")
    template = catalogue.ngettext(*forms_of(text.id), count) if isinstance(count, int) else looked_up(text.id)
    pieces = FIELD.split(template)  # text, then a field's name and its format, and so on
    pieces[1::3] = [said(text.arguments.get(name, "")) for name in pieces[1::3]]
    del pieces[2::3]
    return _spaced(pieces)


def _spaced(pieces: Iterable[str]) -> str:
    """Chinese sets Latin letters and digits off with a space, and puts none after its full stop."""
    text = ""
    for piece in pieces:
        if _NEEDS_A_SPACE.fullmatch(text[-1:] + piece[:1]):
            text += " "
        if piece != " " or not text.endswith("\N{IDEOGRAPHIC FULL STOP}"):
            text += piece
    return text
