"""Shapes written with named sizes, such as "#batch m k" or "*rows 2*half".

A word is a size, a whole number, or a product of those.
`*` starts a run of axes, and `#` one that broadcasts.
"""

from __future__ import annotations

import functools
import inspect
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.errors import UsageError, full_width_hint
from cases.inputs.broadcasting import common_shape

Known = dict[str, Any]
"""What is known of one call, by name: its sizes, its runs as tuples, its attributes, `line` and `dtypes`."""

Slot = tuple[str, int | None]
"""A single size, or one axis of a run."""

ITEMS = "items"
"""The named size that counts the tensors of every list."""

_NAME = r"[A-Za-z_]\w*"
_WORD = re.compile(rf"[*#]{_NAME}|(?:{_NAME}|[1-9]\d*)(?:\*(?:{_NAME}|[1-9]\d*))*", re.ASCII)


@functools.cache
def names_taken_by(function: Callable[..., Any]) -> tuple[str, ...]:
    return tuple(inspect.signature(function).parameters)


def by_name(function: Callable[..., Any], known: Known) -> Any:
    """Call a record's function with whatever its parameters name."""
    return function(*map(known.__getitem__, names_taken_by(function)))


@dataclass(frozen=True)
class Size:
    """What a record says about a named size, or about each axis of a run."""

    usual: Sequence[int] = ()
    """Values that the checks must send."""
    like: str = ""
    """Another run, which has as many axes."""
    ranks: range = range(9)
    at_least: Callable[..., Any] | None = None
    at_most: Callable[..., Any] | None = None
    """Functions of earlier sizes and of the attributes. A call outside them has no result."""
    drawn: Callable[..., Any] | None = None
    """A function of `choose`, earlier sizes and the attributes, which draws it."""
    follows: bool = False
    """Its limits leave it so little room that no check sets it."""
    after: str = ""
    """A size of a later tensor that the limits depend on. It is drawn first."""
    promised: int = 2**62
    """The page promises nothing for a larger one."""
    promised_from: Callable[..., int] | None = None
    """Given the `line` and the `dtypes`, nor for a smaller one. In a run, this limits the last axis."""
    whole: bool = False
    """The formula must see all of it at once, as where indices point along it."""
    affordable: int = 2**62
    """No check sends a larger one, or a run with more elements."""

    @property
    def is_free(self) -> bool:
        """It does not depend on other sizes."""
        return not (self.at_least or self.at_most or self.drawn)

    @property
    def longest(self) -> int:
        return min(self.promised, self.affordable)

    def allows(self, value: Any, known: Known) -> bool:
        if isinstance(value, tuple) and len(value) not in self.ranks:
            return False
        low, high = self.limits(known)
        if isinstance(low, int | float) and isinstance(high, int | float):
            return all(low <= each <= high for each in flat(value))
        return bool(np.all(np.less_equal(low, value) & np.less_equal(value, high)))

    def limits(self, known: Known) -> tuple[Any, Any]:
        return (
            by_name(self.at_least, known) if self.at_least else 0,
            by_name(self.at_most, known) if self.at_most else math.inf,
        )


@dataclass(frozen=True)
class Word:
    names: tuple[str, ...]
    factor: int = 1
    sign: str = ""
    """The * or # of a run."""


def own_run(run: str, tensor: str) -> str:
    """The key in `Known` of what one tensor has of a run that broadcasts."""
    return f"{run} of {tensor}"


def pick_of(tensor: str) -> str:
    """The key in `Known` of which of its legal shapes a tensor has."""
    return f"{tensor}/pick"


@dataclass(frozen=True)
class Pattern:
    words: tuple[Word, ...]

    @staticmethod
    def of(text: str) -> Pattern:
        words = []
        for word in text.split():
            if not _WORD.fullmatch(word):
                raise UsageError(
                    f"{word!r} is no size such as n, 2*n, *rows or #batch{full_width_hint(word)}"
                )
            if word[0] in "*#":
                words.append(Word((word[1:],), sign=word[0]))
            else:
                parts = word.split("*")
                names = tuple(part for part in parts if not part.isdigit())
                words.append(Word(names, math.prod(int(part) for part in parts if part.isdigit())))
        return Pattern(tuple(words))

    @functools.cached_property
    def runs(self) -> list[str]:
        return [word.names[0] for word in self.words if word.sign]

    @functools.cached_property
    def names(self) -> list[str]:
        return [name for word in self.words for name in word.names]

    @property
    def single_axes(self) -> int:
        return len(self.words) - len(self.runs)

    def shape(self, known: Known, tensor: str) -> Shape:
        shape: list[int] = []
        for word in self.words:
            if word.sign:
                run = word.names[0]
                shape += known[own_run(run, tensor) if own_run(run, tensor) in known else run]
            else:
                shape.append(word.factor * math.prod(map(known.__getitem__, word.names)))
        return tuple(shape)

    def cut(self, shape: Shape, lengths: dict[str, int]) -> list[Any] | None:
        """The part of the shape that each word stands for, given the lengths of all runs but one."""
        open_runs = [run for run in self.runs if run not in lengths]
        spare = len(shape) - self.single_axes - sum(lengths.get(run, 0) for run in self.runs)
        if len(open_runs) > 1:
            raise UsageError(f"nothing says where the run {open_runs[0]} ends and {open_runs[1]} begins")
        if spare < 0 or (spare and not open_runs):
            return None
        parts: list[Any] = []
        for word in self.words:
            length = lengths.get(word.names[0], spare) if word.sign else 1
            parts.append(shape[:length] if word.sign else shape[0])
            shape = shape[length:]
        return parts

    def learn(self, parts: Sequence[Any], known: Known, tensor: str, rounding: bool = False) -> bool:
        """Add the sizes that these parts give. False if they contradict what is known.

        With `rounding`, a size that is no multiple of its factors is rounded up.
        """
        for word, part in zip(self.words, parts, strict=True):
            if word.sign == "#":
                run = word.names[0]
                known[own_run(run, tensor)], known[run] = part, common_shape([known.get(run, ()), part])
                if known[run] is None:
                    return False
            elif word.sign:
                if known.setdefault(word.names[0], part) != part:
                    return False
            else:
                unknown = [name for name in word.names if name not in known]
                divisor = word.factor * math.prod(known[name] for name in word.names if name in known)
                if len(unknown) > 1 and not rounding:
                    raise UsageError(f"no earlier tensor or attribute gives {' or '.join(unknown)}")
                known |= dict.fromkeys(unknown[:-1], 1) | dict.fromkeys(
                    unknown[-1:], -(-part // (divisor or 1))
                )
                if not rounding and word.factor * math.prod(known[name] for name in word.names) != part:
                    return False
        return True


def flat(size: Any) -> Iterator[int]:
    """Each number of a size, a run, or a list's runs."""
    if isinstance(size, tuple):
        yield from (each for item in size for each in flat(item))
    else:
        yield size


def size_at(known: Known, slot: Slot) -> int:
    name, axis = slot
    return int(known[name] if axis is None else known[name][axis])


def set_size(known: Known, slot: Slot, value: int) -> None:
    """In a run that broadcasts, the tensors that have the axis whole follow."""
    name, axis = slot
    if axis is None:
        known[name] = value
        return
    old, from_end = known[name][axis], axis - len(known[name])
    for key in [name, *(key for key in known if key.startswith(own_run(name, "")))]:
        sizes = list(known[key])
        if len(sizes) >= -from_end and sizes[from_end] == old:
            sizes[from_end] = value
            known[key] = tuple(sizes)
