"""An index that points at a wanted value. Where several elements have it, each of their indices is right."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from oracles.formats import Array


def same(first: Array, second: Array) -> Array:
    equal = np.asarray(first == second)
    return equal | (np.isnan(first) & np.isnan(second)) if first.dtype.kind in "fc" else equal


@dataclass(frozen=True)
class Places:
    values: Array
    wanted: Array
    """It has one element along the axis, or one for each prefix if it is `running`."""
    axis: int
    running: bool = False
    anywhere: Array | bool = False
    """The results for which any index will do that lies inside."""
    packed_in: ClassVar[str] = ""
    """The dtype of an output that holds the bytes of the indices."""

    @functools.cached_property
    def _positions(self) -> Array:
        return np.arange(self.values.shape[self.axis]).reshape(-1, *[1] * (self.values.ndim - 1 - self.axis))

    @property
    def preferred(self) -> Array:
        """torch takes the first place of a row, and the last of a prefix."""
        found = same(self.values, self.wanted)
        if self.running:
            return np.maximum.accumulate(found * self._positions, self.axis)
        return np.asarray(found.argmax(self.axis, keepdims=True))

    @property
    def contested(self) -> Array:
        winners = same(self.values, self.wanted).sum(self.axis, keepdims=True)
        return np.asarray((winners > 1) | (self.wanted != self.wanted))

    def accepts(self, indices: Array) -> Array:
        indices = indices.reshape(self.wanted.shape)
        inside = (indices >= 0) & (indices <= (self._positions if self.running else len(self._positions) - 1))
        found = np.take_along_axis(self.values, np.where(inside, indices, 0).astype(np.int64), self.axis)
        return np.asarray(inside & (same(found, self.wanted) | self.anywhere))
