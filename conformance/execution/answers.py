"""Checks what a plug-in returns, so that a wrong type is named here and breaks nothing later."""

from __future__ import annotations

import dataclasses
import numbers
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np

from cases.messages import Message
from conformance.backends.protocol import BackendError, Description, Outcome

Answer = TypeVar("Answer", Description, Outcome)


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_shape(value: Any) -> bool:
    return isinstance(value, tuple | list) and all(isinstance(each, numbers.Integral) for each in value)


def _plain(value: str) -> str:
    return value if type(value) is Message else str(value)


# By a field's annotation: what it must be, the test for that, and its plain form.
_FIELDS: dict[str, tuple[str, Callable[[Any], bool], Callable[[Any], Any]]] = {
    "int": ("an int", lambda value: isinstance(value, numbers.Integral), int),
    "bool": ("a bool", lambda value: isinstance(value, int | np.bool_), bool),
    "str": ("a str", _is_text, _plain),
    "str | None": ("a str or None", lambda value: value is None or _is_text(value), lambda v: v and str(v)),
    "tuple[str, ...]": (
        "a tuple of str",
        lambda value: isinstance(value, tuple | list) and all(map(_is_text, value)),
        lambda value: tuple(map(_plain, value)),
    ),
    "Mapping[str, str]": (
        "a dict from str to str",
        lambda value: isinstance(value, Mapping) and all(map(_is_text, (*value, *value.values()))),
        lambda value: {str(key): _plain(item) for key, item in value.items()},
    ),
    "Mapping[str, Shape]": (
        "a dict from str to a tuple of int",
        lambda value: isinstance(value, Mapping) and all(map(_is_shape, value.values())),
        lambda value: {str(key): tuple(map(int, item)) for key, item in value.items()},
    ),
    "Literal['', 'crash', 'hang']": ('"", "crash" or "hang"', ("", "crash", "hang").__contains__, str),
}


def checked(answer: object, wanted: type[Answer], method: str) -> Answer:
    if not isinstance(answer, wanted):
        raise BackendError(
            f"{method}() returned {type(answer).__name__}, not a conformance.{wanted.__name__}"
        )
    plain = {}
    for field in dataclasses.fields(wanted):
        value = getattr(answer, field.name)
        words, fits, convert = _FIELDS[str(field.type)]
        if not fits(value):
            raise BackendError(
                f"{method}() returned {wanted.__name__}.{field.name} = {repr(value)[:80]}; it must be {words}"
            )
        plain[field.name] = convert(value)
    return wanted(**plain)
