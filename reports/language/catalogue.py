"""Reads English text as the messages that it was built from."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import tomli

SLOT = re.compile(r"\{(|term|n|name|list|raw)\}")
_NUMBER = re.compile(r"-?(\d[\d.,]*(e[-+]?\d+)?|inf|nan)")
_WORD = re.compile(r"\b[A-Za-z]{2,}\b")
_NOT_IN_A_NAME = re.compile(r"[\s()\[\]=;]")
_NEEDS_A_SPACE = re.compile("[\u4e00-\u9fff][!-~]|[!-~][\u4e00-\u9fff]")
_LIST_COMMA = "、"
_MOST_PARTS = 4  # into which one separator may cut a single message
_EFFORT = 150_000  # characters examined for one line, which bounds the time that any text can take


class Reading(NamedTuple):
    text: str
    unread: int = 0
    """Letters that no message accounts for."""
    quoted: int = 0
    """Letters in a {raw} or a {list}."""
    is_open: bool = False
    """The English ends in a {raw}, so a comma after it is more likely the quotation's than ours."""

    @property
    def cost(self) -> tuple[int, int]:
        return self.unread + self.quoted, self.unread


class _Template(NamedTuple):
    clue: str
    """The longest literal, which rules out most texts at once."""
    literals: list[str]
    slots: list[str]
    translation: list[str]
    """Text and slot numbers, in turn."""


class Catalogue:
    def __init__(self, language: str) -> None:
        paths = sorted(Path(__file__).with_name(language).glob("*.toml"))
        files = [tomli.loads(path.read_text("utf-8")) for path in paths]

        def table(name: str) -> dict[str, str]:
            entries = (entry for file in files for entry in file.get(name, {}).items())
            return {key.replace("(s)", ending): text for key, text in entries for ending in ("", "s")}

        self.words = table("words")
        self.messages = table("messages") | self.words
        self.separators = {re.compile(pattern): text for pattern, text in table("separators").items()}
        self.templates: list[_Template] = []
        for key, text in self.messages.items():
            if len(parts := SLOT.split(key)) > 1:
                clue, translation = max(parts[::2], key=len), re.split(r"\{(\d)\}", text)
                self.templates.append(_Template(clue, parts[::2], parts[1::2], translation))
        # Of two readings that are as good, the first wins, so the more specific templates lead.
        self.templates.sort(key=lambda template: -len("".join(template.literals)))
        self.read = functools.lru_cache(maxsize=2**14)(self._read)

    def translate(self, text: str) -> str:
        if not _WORD.search(text):
            return text
        return "\n".join(self.read(line).text for line in text.split("\n"))

    def _read(self, line: str) -> Reading:
        if line in self.messages:
            return Reading(self.messages[line])
        reading = _Search(self).best(line)
        return reading if reading.unread < _letters(line) else Reading(line, reading.unread)


class _Search:
    """Of the ways to read one line as messages, finds the one that leaves the least English."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue, self._effort = catalogue, _EFFORT
        self._known: dict[str, Reading] = {}

    def best(self, text: str) -> Reading:
        if text not in self._known:
            self._known[text] = self._best(text)
        return self._known[text]

    def _best(self, text: str) -> Reading:
        messages = self._catalogue.messages if " " in text else self._catalogue.words
        if text in messages:
            return Reading(messages[text])
        best = Reading(_as_list(text) if _is_names(text) else text, _letters(text))
        if " " not in text or self._effort < 0 or not best.unread:
            return best
        self._effort -= len(text) + 100
        # A list of whole statements is tried first, or the last slot of the first would swallow the others.
        strongest, *others = self._catalogue.separators.items()
        ways = (
            self._by_separators(text, [strongest]),
            self._by_templates(text),
            self._by_separators(text, others),
        )
        for reading in itertools.chain(*ways):
            best = min(best, reading, key=lambda each: each.cost)
            if not any(best.cost) or self._effort < 0:
                break
        return best

    def _by_templates(self, text: str) -> Iterator[Reading]:
        for clue, literals, slots, translation in self._catalogue.templates:
            if clue not in text or not (text.startswith(literals[0]) and text.endswith(literals[-1])):
                continue
            inner = text[len(literals[0]) : len(text) - len(literals[-1])]
            for values in self._fillings(inner, slots, literals[1:-1], _depth(text) == 0):
                parts = list(map(self._filled, slots, values))
                if any(map(_cuts_a_quotation, parts, literals[1:])):
                    continue
                placed = [parts[int(each)] if k % 2 else Reading(each) for k, each in enumerate(translation)]
                is_open = not literals[-1] and (slots[-1] == "raw" or parts[-1].is_open)
                yield _joined(placed)._replace(is_open=is_open)

    def _fillings(self, text: str, slots: list[str], between: list[str], whole: bool) -> Iterator[list[str]]:
        if not between:
            yield from [[text]] * self._fits(slots[0], text, whole)
            return
        self._effort -= len(text) // 8
        starts = [found.start() for found in re.finditer(re.escape(between[0]), text)]
        # A long quotation may repeat the literal, and the true one stands before or after it.
        for start in dict.fromkeys(starts[:4] + starts[-2:]):
            if self._fits(slots[0], text[:start], whole):
                rest = self._fillings(text[start + len(between[0]) :], slots[1:], between[1:], whole)
                yield from ([text[:start], *values] for values in rest)

    def _fits(self, slot: str, text: str, whole: bool) -> bool:
        """Where the brackets pair up, no slot ends inside one, which keeps a quotation in one piece."""
        if slot == "n":
            return bool(_NUMBER.fullmatch(text))
        if slot == "term":
            return text in self._catalogue.messages or text.isdigit()
        if slot == "name":
            return _is_names(text)
        return (bool(text) or slot == "raw") and not (whole and _depth(text))

    def _filled(self, slot: str, text: str) -> Reading:
        if slot == "term":
            return Reading(self._catalogue.messages.get(text, text))
        if slot in ("raw", "list"):
            return Reading(text if slot == "raw" else _as_list(text), quoted=_letters(text))
        return Reading(_as_list(text)) if slot else self.best(text)

    def _by_separators(self, text: str, separators: list[tuple[re.Pattern[str], str]]) -> Iterator[Reading]:
        for pattern, joint in separators:
            cuts = list(_outside_brackets(pattern, text))
            starts, ends = [0, *(cut.end() for cut in cuts)], [*(cut.start() for cut in cuts), len(text)]
            up_to: list[Reading] = []  # the best reading as far as each end
            for last, end in enumerate(ends if cuts else ()):
                if self._effort < 0:
                    return
                self._effort -= 20
                options = []
                for first in range(last, max(last - _MOST_PARTS, -1), -1):
                    before = [up_to[first - 1], Reading(joint)] if first else []
                    if first and _cuts_a_quotation(before[0], cuts[first - 1][0]):
                        continue
                    if (starts[first], end) != (0, len(text)):
                        options.append(_joined([*before, self.best(text[starts[first] : end])]))
                if not options:
                    break
                up_to.append(min(options, key=lambda each: each.cost))
            yield from up_to[len(cuts) :]


def _cuts_a_quotation(before: Reading, after: str) -> bool:
    return before.is_open and after.startswith(",")


def _outside_brackets(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    depth = counted = 0
    for found in pattern.finditer(text):
        depth, counted = depth + _depth(text[counted : found.start()]), found.start()
        if depth <= 0:
            yield found


def _depth(text: str) -> int:
    return text.count("(") + text.count("[") - text.count(")") - text.count("]")


def _letters(text: str) -> int:
    return sum(map(len, _WORD.findall(text)))


def _is_names(text: str) -> bool:
    return bool(text) and not _NOT_IN_A_NAME.search(text.replace(", ", ""))


def _as_list(text: str) -> str:
    return text.replace(", ", _LIST_COMMA)


def _joined(parts: Sequence[Reading]) -> Reading:
    """Chinese sets Latin letters and digits off with a space."""
    text = ""
    for part in parts:
        text += " " * bool(_NEEDS_A_SPACE.fullmatch(text[-1:] + part.text[:1])) + part.text
    unread, quoted = sum(part.unread for part in parts), sum(part.quoted for part in parts)
    return Reading(text, unread, quoted, parts[-1].is_open)
