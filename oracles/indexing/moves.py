"""A movement of data, stated as the position that each output element comes from."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from oracles.formats import Array

Shape = tuple[int, ...]
FILL = -1
"""The position of an element that is zero, or the call's fill value."""
BAD_DIM = "dim is out of range"
BAD_RANK = "the operator has no result at this rank"


@dataclass(frozen=True)
class Move:
    """One output. Making a Move builds no array, so its shape may be of any size."""

    shape: Shape
    make: Callable[[], Array]
    """The positions of its elements in the inputs, which are laid flat and end to end."""

    def positions(self) -> Array:
        return np.empty(self.shape, np.intp) if 0 in self.shape else np.reshape(self.make(), self.shape)


def counted(shape: Shape, start: int = 0) -> Array:
    """The positions of an input's own elements."""
    return np.arange(start, start + math.prod(shape)).reshape(shape)


class Contested(NamedTuple):
    """The positions of an output in which several elements may compete for one place."""

    positions: Array
    places: Array
    rivals: Array
    """For each of the flat places, the position of an element that may end there."""


class Flaw(Exception):
    """The arguments have no result."""

    def __init__(self, id: str) -> None:
        super().__init__(id)
        self.id = id


@dataclass(frozen=True)
class Source:
    moves: Callable[..., Move | list[Move]]
    flaws: Mapping[str, str]
    """The id and the text of each Flaw that it can raise."""

    def __call__(self, *arguments: Any) -> list[Move]:
        """It takes the operator's arguments, with a shape in place of each tensor."""
        moves = self.moves(*arguments)
        return moves if isinstance(moves, list) else [moves]


def source(**flaws: str) -> Callable[[Callable[..., Move | list[Move]]], Source]:
    return lambda moves: Source(moves, {id.replace("_", "-"): text for id, text in flaws.items()})


def need(condition: object, flaw: str) -> None:
    if not condition:
        raise Flaw(flaw)


def axis_of(dim: int, rank: int) -> int:
    need(-rank <= dim < rank, "dim")
    return dim % rank


def flat(shape: Shape, coordinates: Sequence[Any]) -> Any:
    """The position in row-major order."""
    return sum(k * math.prod(shape[axis + 1 :]) for axis, k in enumerate(coordinates))


def with_item(items: Sequence[Any], index: int, item: Any) -> tuple[Any, ...]:
    return (*items[:index], item, *items[index + 1 :])
