"""Sentences that remember how they were built, so that a report can show them in another language.

A fixed sentence needs none of this: its English is its id.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable

FIELD = re.compile(r"\{(\w+)(?::([^{}]*))?\}")
_DEEPEST, _LONGEST_SEPARATOR = 20, 8


class Name(str):
    """A name or a user's words, where a fixed sentence could also stand. No language changes it."""


class Message(str):
    """English text, with its id and arguments. An argument that is no Message is verbatim text."""

    id: str
    """The English template, or the separator of a list."""
    arguments: dict[str, str | int] | list[str]
    """Only the `n` of a plural is an int."""


def _message(text: str, id: str, arguments: dict[str, str | int] | list[str]) -> Message:
    message = Message(text)
    message.id, message.arguments = id, arguments
    return message


@functools.lru_cache(maxsize=1024)
def _specs(id: str) -> dict[str, str]:
    return dict(FIELD.findall(id))


def forms_of(id: str) -> tuple[str, str]:
    """The singular and the plural."""
    return id.replace("(s)", ""), id.replace("(s)", "s")


def as_text(argument: str | int) -> str:
    return argument if isinstance(argument, str) else f"{argument:,}"


def _filled(id: str, arguments: dict[str, str | int]) -> Message:
    """Not with str.format, since a stored template is data."""
    count = arguments.get("n")
    template = forms_of(id)[count != 1] if isinstance(count, int) else id
    return _message(FIELD.sub(lambda field: as_text(arguments[field[1]]), template), id, arguments)


def _formatted(id: str, arguments: dict[str, object]) -> dict[str, str | int]:
    return {
        name: value if isinstance(value, Message) else format(value, _specs(id)[name])
        for name, value in arguments.items()
    }


def msg(id: str, /, **arguments: object) -> str:
    """`msg("{name} is {ulp:.3g} ULP off", name=name, ulp=ulp)`. Each field stands once."""
    return _filled(id, _formatted(id, arguments))


def plural(id: str, n: int, /, **arguments: object) -> str:
    """`plural("{n} call(s)", 1000)` is "1,000 calls"."""
    return _filled(id, {"n": int(n), **_formatted(id, arguments)})


def phrase(text: str) -> str:
    """Marks an argument that is a message or a fixed sentence of ours, so that it is translated too."""
    return text if isinstance(text, Message | Name) else _message(text, str(text), {})


def join_names(names: Iterable[object], separator: str = ", ") -> str:
    parts = [each if isinstance(each, Message) else str(each) for each in names]
    return _message(separator.join(parts), separator, parts)


def join(sentences: Iterable[str], separator: str = "; ") -> str:
    """Leaves out the empty ones."""
    parts = [phrase(each) for each in sentences if each]
    return parts[0] if len(parts) == 1 else join_names(parts, separator)


def labelled(name: object, sentence: str) -> str:
    return msg("{name}: {sentence}", name=name, sentence=phrase(sentence))


def with_aside(text: str, aside: str) -> str:
    return msg("{text} ({aside})", text=text, aside=aside) if aside else text


def stored(value: str | int) -> object:
    """As JSON: a message is [id, arguments]."""
    if not isinstance(value, Message):
        return value
    if isinstance(value.arguments, list):
        return [value.id, [*map(stored, value.arguments)]]
    return [value.id, {name: stored(each) for name, each in value.arguments.items()}]


def restored(content: object, depth: int = 0) -> str:
    """Raises ValueError for what `stored` never gives, such as a template that would multiply its text."""
    match content if depth < _DEEPEST else None:
        case str(text):
            return text
        case [str(id), list(parts)] if len(id) <= _LONGEST_SEPARATOR:
            return join_names((restored(each, depth + 1) for each in parts), id)
        case [str(id), dict(given)] if not given:
            return phrase(id)
        case [str(id), dict(given)] if sorted(given) == sorted(name for name, _ in FIELD.findall(id)):
            arguments = {k: v if type(v) is int else restored(v, depth + 1) for k, v in given.items()}
            return _filled(id, arguments)
    raise ValueError("not a stored message")
