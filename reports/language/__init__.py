"""Translates a report as it is rendered. Stored text is English, so every run can be shown in each language.

A language is a folder of TOML files, whose [messages] map English to its translation, as gettext's do.
A key may hold `(s)` for a plural, and these slots, which a translation places as {0}, {1} and so on:

    {}      any text, which is translated in turn
    {term}  exactly one message
    {n}     a number
    {name}  a name, or several between commas
    {list}  any items between commas
    {raw}   a path, a call, or the words of a library or a user

The last four are never translated. A message of one word applies only to a whole cell or a {term}, since
inside a sentence it may be an operator's name; those under [words] apply everywhere.
[separators] maps a pattern that joins messages to its translation. The strongest comes first.
"""

from __future__ import annotations

import functools

from reports.language.catalogue import Catalogue

LANGUAGES = ("en", "zh")
PUNCTUATION = {"en": (": ", "; "), "zh": ("\N{FULLWIDTH COLON}", "\N{FULLWIDTH SEMICOLON}")}

catalogue = functools.cache(Catalogue)


class Name(str):
    """A name that stands alone where a Cell cannot, as in a header. No language changes it."""


def translate(text: str, language: str) -> str:
    return text if language == "en" or isinstance(text, Name) else catalogue(language).translate(text)
