"""The one error that users are meant to see, and the hints that go into it."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections.abc import Iterable

# What a Chinese input method types in place of ASCII punctuation.
_FULL_WIDTH = re.compile(
    "[\uff01-\uff0f\uff1a-\uff20\uff3b-\uff40\uff5b-\uff5e\u3000-\u3002\u3010\u3011\u2018\u2019\u201c\u201d]"
)
_MEANT = dict(zip("\u3001\u3002\u3010\u3011\u2018\u2019\u201c\u201d", ",.[]''\"\"", strict=True))


class UsageError(Exception):
    """A bad option, a bad file or an empty selection. The command prints it and exits with 2."""


def full_width_hint(text: str) -> str:
    """To append to a message about text that looks right and is not."""
    if not (found := _FULL_WIDTH.search(text)):
        return ""
    meant = _MEANT.get(found[0]) or unicodedata.normalize("NFKC", found[0])
    return f"; it holds the full-width character {found[0]} (U+{ord(found[0]):04X}), so type {meant!r} there"


def nearest(name: str, known: Iterable[str], count: int = 1) -> list[str]:
    by_lower_case = {each.lower(): each for each in known}
    matches = difflib.get_close_matches(name.lower()[:100], by_lower_case, count, cutoff=0.5)
    return [by_lower_case[match] for match in matches]
