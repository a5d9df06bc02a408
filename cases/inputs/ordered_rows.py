"""Designed rows for operators that sort, search or count."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cases.abi.call import Typing
from cases.abi.dtypes import DTYPES, FLOATS, Array, convert, raw
from cases.inputs import distinct, operands
from cases.inputs.designed_rows import Batches, DesignedRows
from cases.inputs.levels import Level, by_level
from cases.inputs.randomness import Stream
from cases.inputs.rows import is_signed, likely_places, planted

_LARGEST_WHOLE = {"bool": 1, "int8": 126, "uint8": 126, "bfloat16": 255, "float16": 2047}


@dataclass(frozen=True)
class OrderedRows(DesignedRows):
    without: tuple[str, ...] = ()
    """The batches that do not suit the operator."""

    def exact(self, typing: Typing, places: Array, length: int, stream: Stream) -> Array:
        """Whole numbers, some of them equal. The largest and the smallest lie where a kernel cuts the row."""
        dtype, count = typing[0], len(places)
        reach = min(length // 2 + 2, _LARGEST_WHOLE.get(dtype, 2**14))
        rows = 1 + stream.below(2 * reach - 1, count * length).reshape(count, length)
        # In a row that rises or falls, a few tiles hold all the winners.
        ordered = rows[stream.integer(0, 2) :: 3]
        ordered[:] = np.sort(ordered)[:, :: stream.pick((1, -1))]
        ends = stream.shuffled(np.array([0, 2 * reach]))
        planted(planted(rows, likely_places(count, length, dtype, stream), ends[0]), places, ends[1])
        return convert(rows - reach * is_signed(dtype), dtype)

    def rough(self, typing: Typing, count: int, length: int, stream: Stream) -> Array:
        return operands.spread(typing[0], count * length, stream).reshape(count, length)

    def beside(self, name: str, dtype: str, count: int, stream: Stream) -> Array:
        if name == "bits":
            return distinct.distinct(dtype, count, stream)
        if name == "close" and (dtype in FLOATS or DTYPES[dtype].kind == "integer"):
            # Neighbours in the dtype, which a narrower one or a float cannot tell apart.
            first = convert([1.5 if dtype in FLOATS else 2 ** (8 * DTYPES[dtype].size - 4)], dtype)
            return np.asarray(raw(first) + stream.below(60, count).astype(raw(first).dtype)).view(first.dtype)
        if name in ("ties", "close"):
            few = [0.0, -0.0, 1, 1 + 1j if DTYPES[dtype].kind == "complex" else 2]
            return stream.choices(convert(few, dtype), count)
        if name == "ordered":
            return np.sort(self.beside("seams", dtype, count, stream), kind="stable")[:: stream.pick((1, -1))]
        if name == "random":
            return operands.spread(dtype, count, stream)
        return self.exact((dtype,), np.zeros(1, np.int64), count, stream).ravel()

    def _rows(self, name: str, typing: Typing, places: Array, length: int, stream: Stream) -> Iterator[Array]:
        yield np.stack([self.beside(name, typing[0], length, stream) for _ in places[:6]])

    def own_batches(self, typing: Typing) -> dict[str, Batches]:
        return {name: functools.partial(self._rows, name) for name in ("ties", "close", "bits", "ordered")}

    def batches(self, typing: Typing) -> dict[str, Batches]:
        unused = {*self.without} if typing[0] in FLOATS else {*self.without, "random"}
        if DTYPES[typing[0]].size == 1:  # its few values give ties and neighbours in any row
            unused |= {"ties", "close", "ordered"}
        return {name: each for name, each in super().batches(typing).items() if name not in unused}

    def lengths(self, name: str, level: Level, is_usual: bool) -> tuple[int, ...]:
        every = super().lengths(name, level, is_usual)
        if name == "seams":
            return by_level(level, every, (1, 2, 8, 33, 256, 2049, 70001, *[2**20 + 77] * is_usual), every)
        return by_level(level, (300,), (7, 300, 4099, *[70001] * is_usual), every)
