"""The designed rows of a formula that combines no elements."""

from __future__ import annotations

import numpy as np

from cases.abi.call import Typing
from cases.abi.dtypes import Array
from cases.inputs.designed_rows import Batches, DesignedRows
from cases.inputs.levels import Level, by_level
from cases.inputs.randomness import Stream

_PERIOD = 4091  # a prime, so that no tile is a multiple of it


class ShortRows(DesignedRows):
    """Without a sum, only the magnitudes matter. The layout checks send the long tensors."""

    def beside(self, name: str, dtype: str, count: int, stream: Stream) -> Array:
        """A third are 0, as an optimizer's state is at first, and the gradient of an unused weight."""
        values = super().beside(name, dtype, min(count, _PERIOD), stream)
        return np.resize(np.where(stream.below(3, values.size), values, np.zeros_like(values)), count)

    def own_batches(self, typing: Typing) -> dict[str, Batches]:
        return {name: each for name, each in super().own_batches(typing).items() if name == "scales"}

    def lengths(self, name: str, level: Level, is_usual: bool) -> tuple[int, ...]:
        return by_level(level, (33,), (7, 300), (7, 33, 300, 4099))
