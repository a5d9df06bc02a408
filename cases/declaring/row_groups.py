"""A tensor that divides the rows of another into groups, one for each expert."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import Array, convert
from cases.declaring.domains import Operand
from cases.declaring.sizes import Known, by_name
from cases.inputs.randomness import Stream


@dataclass(frozen=True, kw_only=True)
class RowGroups(Operand):
    """The checks' groups take up all rows, since the others have no result."""

    rows: Callable[..., int]
    cumulative: Callable[..., bool] = lambda: False
    """Whether it holds where each group ends, and not how many rows it has."""

    GUARDS_MEMORY: ClassVar[bool] = True

    def _counts(self, values: Array, known: Known) -> list[int]:
        flat = values.reshape(-1).astype(object)  # no sum overflows
        return list(np.diff(flat, prepend=0) if by_name(self.cumulative, known) else flat)

    def suits(self, shape: Shape, known: Known) -> bool:
        return bool(shape[0])

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        rows = by_name(self.rows, known)
        ends = np.append(np.sort(stream.below(rows + 1, shape[0] - 1)), rows)
        return convert(ends if by_name(self.cumulative, known) else np.diff(ends, prepend=0), dtype)

    def holds(self, values: Array, known: Known) -> bool:
        if values.dtype.kind not in "iu":
            return False
        counts = self._counts(values, known)
        return bool(min(counts, default=0) >= 0 and sum(counts) <= by_name(self.rows, known))

    def fitted(self, values: Array, known: Known) -> Array:
        is_whole = self.holds(values, known) and sum(self._counts(values, known)) == by_name(self.rows, known)
        if is_whole or not values.size:
            return values
        return self.draw(values.dtype.name, values.shape, known, Stream("groups"))
