"""What the records of the losses share."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from cases.abi.call import Typing
from cases.abi.dtypes import Array
from cases.declaring.attributes import OneOf
from cases.declaring.sizes import Known
from cases.declaring.ways import with_ways
from cases.inputs.designed_rows import DesignedRows
from cases.inputs.levels import Level, by_level
from cases.inputs.randomness import Stream
from oracles.bounds import Value, scaled_sum

NONE, MEAN, SUM, BATCH_MEAN = range(4)


class Reduction(OneOf):
    def edges(self, known: Known, drawn: Any) -> Iterator[Any]:
        yield from ("none", "mean", "sum", "", "Mean") if isinstance(drawn, str) else (*range(-1, 5), 2**32)


class RowsInTurn(DesignedRows):
    """A loss has many inputs and a costly formula, and most of its results come from one element each."""

    takes_turns = True

    def lengths(self, name: str, level: Level, is_usual: bool) -> tuple[int, ...]:
        longest = (70001,) if is_usual and name in ("seams", "one-sign") else ()
        return by_level(level, (7, 300), (2, 33, 300, 4099, *longest), super().lengths(name, level, is_usual))

    def edge_rows(self, typing: Typing, most: int, stream: Stream) -> Iterator[Array]:
        return super().edge_rows(typing, min(most, 24), stream)


class VeryShortRows(RowsInTurn):
    """For a formula whose work grows much faster than a row."""

    def lengths(self, name: str, level: Level, is_usual: bool) -> tuple[int, ...]:
        return by_level(level, (7, 19), (2, 7, 33, 65), (2, 7, 33, 65, 256))


REDUCTION = Reduction(NONE, MEAN, SUM)
loss = functools.partial(with_ways, family="loss", rows=RowsInTurn())


def product(*factors: Any) -> Value:
    """In any order, so a part of it may overflow or underflow where the whole does not. None stands for 1."""
    first, *others = (each for each in factors if each is not None)
    result: Value = functools.reduce(np.multiply, others, first)
    fmt = first.arithmetic.steps
    reach = math.prod(np.maximum(first.lifted(each).magnitude, 1) for each in (first, *others))
    spare = np.where(reach > fmt.largest, np.inf, reach * fmt.smallest_normal)
    return Value(result.centre, result.radius + np.where(np.isfinite(reach), spare, 0), first.arithmetic)


def reduced(terms: Any, reduction: int, axis: int | None = None) -> Any:
    if reduction == NONE:
        return terms
    if reduction == SUM:
        return terms.sum(axis)
    if reduction == BATCH_MEAN:
        return terms.sum() / math.prod(terms.shape[:1])
    return scaled_sum(terms, axis) if terms.size else np.full(terms.sum(axis).shape, math.nan)
