"""A movement of data, stated as the position that each output element comes from."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from oracles.formats import Array

Shape = tuple[int, ...]
FILL = -1
"""The position of an element that is zero, or the call's fill value."""
BAD_RANK = "the operator has no result at this rank"


class Contested(NamedTuple):
    """The positions of an output in which several elements may compete for one place."""

    positions: Array
    places: Array
    rivals: Array
    """For each of the flat places, the position of an element that may end there."""


def flat(shape: Shape, coordinates: Sequence[Any]) -> Any:
    """The position in row-major order."""
    return sum(k * math.prod(shape[axis + 1 :]) for axis, k in enumerate(coordinates))


def with_item(items: Sequence[Any], index: int, item: Any) -> tuple[Any, ...]:
    return (*items[:index], item, *items[index + 1 :])
