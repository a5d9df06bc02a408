"""Translates a report as it is rendered. Stored text is English, so every run can be shown in each language.

A catalogue maps English messages to translations, as gettext's do. In a message, {} stands for any text,
which is translated in turn, and {n} for a number. A translation places them as {0}, {1} and so on.
"""

from __future__ import annotations

import functools
import re
from pathlib import Path

import tomli

LANGUAGES = ("en", "zh")
_LONGEST = 4000  # characters; longer text is a library's or a user's


class Catalogue:
    def __init__(self, language: str) -> None:
        files = [
            tomli.loads(path.read_text("utf-8"))
            for path in sorted(Path(__file__).with_name(language).glob("*.toml"))
        ]
        self.messages: dict[str, str] = {
            key: text for file in files for key, text in file["messages"].items()
        }
        self._words: dict[str, str] = {
            key: text for file in files for key, text in file.get("words", {}).items()
        }
        """The single words that are translated inside a sentence too. Any other may be a name."""
        self._separators: dict[str, str] = {
            key: text for file in files for key, text in file.get("separators", {}).items()
        }
        self._templates = [
            (max(re.split(r"\{n?\}", key), key=len), key)
            for key in self.messages
            if re.search(r"\{n?\}", key)
        ]
        self._phrase = functools.lru_cache(maxsize=2**16)(self._best)

    def translate(self, text: str) -> str:
        return "\n".join(self.messages.get(line) or self._phrase(line) for line in text.split("\n"))

    def _best(self, text: str) -> str:
        """Of all the ways to read the text as messages, the one that leaves the least English."""
        if " " not in text or len(text) > _LONGEST:
            return self._words.get(text, text)
        if text in self.messages:
            return self.messages[text]
        readings = [text]
        for literal, key in self._templates:
            if literal in text and (found := _pattern(key).fullmatch(text)):
                readings.append(self.messages[key].format(*map(self._phrase, found.groups())))
        for pattern, joint in self._separators.items():
            if len(parts := re.split(pattern, text)) > 1:
                readings.append(joint.join(map(self._phrase, parts)))
        return min(readings, key=lambda reading: len(re.findall("[A-Za-z]", reading)))


@functools.cache
def _pattern(key: str) -> re.Pattern[str]:
    escaped = re.escape(key).replace(r"\{n\}", r"(-?[\d.,]+(?:e[-+]\d+)?|inf)")
    return re.compile(escaped.replace(r"\{\}", "(.+?)"))


catalogue = functools.cache(Catalogue)


def translate(text: str, language: str) -> str:
    return text if language == "en" else catalogue(language).translate(text)
