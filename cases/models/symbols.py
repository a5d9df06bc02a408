"""A tensor of a model. Its shape is known, and its values are known only if a dump saved them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cases.abi.call import Shape, dense_strides
from cases.abi.dtypes import DTYPES, Array
from cases.importers.recipe import Values


@dataclass(frozen=True, eq=False)
class Symbol:
    dtype: str
    shape: Shape
    strides: Shape | None = None
    """None for a contiguous tensor."""
    values: Values | None = None
    """What the file says about them."""
    needs_gradient: bool = False
    source: Any = None
    """Where the values come from: the name of a saved file, an array, or a launch and its output's key."""
    moves: tuple[Callable[[Any], Any], ...] = ()
    """The views that lead from the source to this tensor."""

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def kind(self) -> str:
        return DTYPES[self.dtype].kind

    @property
    def placeholder(self) -> Array:
        """An array of this shape and dtype that takes no memory."""
        return np.broadcast_to(np.zeros((), DTYPES[self.dtype].numpy), self.shape)

    def _moved(self, move: Callable[[Any], Any], strides: Shape | None) -> Symbol:
        shape = move(self.placeholder).shape
        if shape == self.shape and strides in (None, self.strides):
            return self
        return replace(self, shape=shape, strides=strides, moves=(*self.moves, move))

    def reshape(self, *shape: int) -> Symbol:
        return self._moved(lambda values: np.reshape(values, shape), None)

    def permute(self, *axes: int) -> Symbol:
        strides = self.strides or dense_strides(self.shape)
        return self._moved(lambda values: np.transpose(values, axes), tuple(strides[axis] for axis in axes))

    def expand(self, shape: Sequence[int]) -> Symbol:
        if tuple(shape) == self.shape:
            return self
        own = zip(self.shape, self.strides or dense_strides(self.shape), strict=True)
        strides = (*[0] * (len(shape) - self.ndim), *(stride if size > 1 else 0 for size, stride in own))
        return self._moved(lambda values: np.broadcast_to(values, shape), strides)

    def rows(self, start: int, stop: int) -> Symbol:
        return self._moved(lambda values: values[start:stop], self.strides)

    @property
    def T(self) -> Symbol:
        """With the last two axes swapped."""
        return self.permute(*range(self.ndim - 2), self.ndim - 1, self.ndim - 2)


def constant(dtype: str, shape: Shape, value: float) -> Symbol:
    array = np.broadcast_to(np.array(value).astype(DTYPES[dtype].numpy), shape)
    return Symbol(dtype, shape, values=Values(kind="listed", numbers=[value]), source=array)


def symbols_in(arguments: Any) -> list[Symbol]:
    if isinstance(arguments, dict):
        return symbols_in(list(arguments.values()))
    if isinstance(arguments, list | tuple):
        return [each for item in arguments for each in symbols_in(item)]
    return [arguments] if isinstance(arguments, Symbol) else []
