"""The designed rows of a formula that combines no elements."""

from __future__ import annotations

from cases.abi.call import Typing
from cases.inputs.designed_rows import Batches, DesignedRows
from cases.inputs.levels import Level, by_level


class ShortRows(DesignedRows):
    """Without a sum, only the magnitudes matter. The layout checks send the long tensors."""

    def own_batches(self, typing: Typing) -> dict[str, Batches]:
        return {name: each for name, each in super().own_batches(typing).items() if name == "scales"}

    def lengths(self, name: str, level: Level, is_usual: bool) -> tuple[int, ...]:
        return by_level(level, (33,), (7, 300), (7, 33, 300, 4099))
