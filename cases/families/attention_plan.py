"""What the sizes and attributes of an attention call say: its layout, and which keys each query sees."""

from __future__ import annotations

import functools
import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import Array, convert
from cases.declaring.domains import Operand
from cases.declaring.sizes import Known

TRAINING, PROMPT, DECODE, FUSED = "training", "prompt", "decode", "fused"
"""The stages: FlashAttentionScore, PromptFlashAttention, IncreFlashAttention and FusedInferAttentionScore."""
DEFAULT_MASK, ALL_MASK, LEFT_UP_CAUSAL, RIGHT_DOWN_CAUSAL, BAND = range(5)
NO_LIMIT = 2**31 - 1
TRIANGLE = (2048, 2048)
"""From LEFT_UP_CAUSAL on, the mask is this fixed triangle, whatever the lengths."""


@functools.cache
def _triangle() -> Array:
    return ~np.tri(*TRIANGLE, dtype=np.bool_)


@dataclass(frozen=True)
class Plan:
    """The names are the record's. In the layout TND, `b` is 1 and the lengths are running totals."""

    stage: str
    inputLayout: str
    b: int
    numHeads: int
    nk: int
    sq: int
    sk: int
    scaleValue: float
    keepProb: float
    preTokens: int
    nextTokens: int
    innerPrecise: int
    sparseMode: int
    pseType: int
    actualSeqQLen: tuple[int, ...] | None
    actualSeqKvLen: tuple[int, ...] | None
    softmaxLayout: str
    absent: set[str]

    @property
    def is_packed(self) -> bool:
        return self.inputLayout == "TND"

    @property
    def decodes(self) -> bool:
        return self.stage == DECODE or (self.stage == FUSED and self.sq == 1)

    @property
    def has_triangle(self) -> bool:
        return self.sparseMode >= LEFT_UP_CAUSAL and "attenMask" not in self.absent

    def by_head(self, x: Any, heads: int) -> Any:
        """From the call's layout to BNSD."""
        if self.is_packed:
            return x.swapaxes(0, 1)[None]
        if x.ndim == 3:
            x = x.reshape(*x.shape[:2], heads, x.shape[2] // heads)
        axes = self.inputLayout.replace("H", "ND")[:4]
        return x.transpose(*map(axes.index, "BNSD"))

    def laid_out(self, x: Any, is_result: bool = False) -> Any:
        """The reverse. In BNSD_BSND, the result has another layout than the operands."""
        if self.is_packed:
            return x[0].swapaxes(0, 1)
        layout = self.inputLayout.split("_")[-1 if is_result else 0]
        x = x.transpose(*map("BNSD".index, layout.replace("H", "ND")))
        return x.reshape(*x.shape[:2], x.shape[2] * x.shape[3]) if "H" in layout else x

    @property
    def has_legal_lengths(self) -> bool:
        queries, keys = self.actualSeqQLen, self.actualSeqKvLen
        if not self.is_packed:
            fewest = {self.b} if self.stage == DECODE else {1, self.b}
            return all(
                each is None or (len(each) in fewest and all(least <= length <= most for length in each))
                for each, least, most in ((queries, self.sq, self.sq), (keys, 1, self.sk))
            )
        if not queries or not keys or len(queries) != len(keys):
            return False
        return (queries[-1], keys[-1]) == (self.sq, self.sk) and min(map(min, self.lengths)) > 0

    @functools.cached_property
    def lengths(self) -> list[tuple[int, int]]:
        """How many queries and keys each sequence has. One pair may stand for a whole batch."""
        if not self.is_packed:
            return [(self.sq, keys) for keys in self.actualSeqKvLen or [self.sk]]
        totals = [(0, 0), *zip(self.actualSeqQLen or (), self.actualSeqKvLen or (), strict=False)]
        return [(q - q0, k - k0) for (q0, k0), (q, k) in itertools.pairwise(totals)]

    def window(self, queries: int, keys: int) -> tuple[int, int]:
        """Query i may see the keys from i plus the first number to i plus the second."""
        shift = keys - queries if self.sparseMode >= RIGHT_DOWN_CAUSAL else 0
        if "attenMask" in self.absent or self.sparseMode == ALL_MASK:
            return -NO_LIMIT, NO_LIMIT
        if self.sparseMode in (LEFT_UP_CAUSAL, RIGHT_DOWN_CAUSAL):
            return -NO_LIMIT, shift
        return max(shift - self.preTokens, -NO_LIMIT), min(shift + self.nextTokens, NO_LIMIT)

    @property
    def leaves_each_query_a_key(self) -> bool:
        windows = ((*self.window(*each), *each) for each in self.lengths)
        return all(max(low, 0) <= high and queries - 1 + low < keys for low, high, queries, keys in windows)

    @property
    def longest(self) -> tuple[int, int]:
        """The last two axes of a whole mask."""
        if not self.is_packed:
            return self.sq, self.sk
        return max(each[0] for each in self.lengths), max(each[1] for each in self.lengths)

    @property
    def mask_shapes(self) -> list[Shape]:
        b, whole = self.b, self.longest
        if self.has_triangle:
            return [TRIANGLE]
        if self.is_packed:
            return [whole]
        if self.decodes:
            return [(b, *whole), (b, 1, *whole), (b, self.sk)]
        own = [(b, self.numHeads, *whole)] if self.stage == TRAINING else [(b, *whole), (1, *whole)]
        return [whole, (b, 1, *whole), (1, 1, *whole), *own]

    @property
    def bias_shapes(self) -> list[Shape]:
        shapes: list[Shape] = [(b, self.numHeads, self.sq, self.sk) for b in (self.b, 1)]
        return [*shapes, (self.b, self.numHeads, 1, self.sk)] if self.stage == TRAINING else shapes

    @property
    def scores(self) -> int:
        return self.b * self.numHeads * self.sq * self.sk

    @functools.cached_property
    def _spans(self) -> Array:
        """The first key and the last that the lengths and the window leave each query, as [2, B, 1, Sq]."""
        spans, start = [], 0
        for queries, keys in self.lengths:
            ends = np.arange(queries) + np.array(self.window(queries, keys))[:, None]
            spans.append(start + np.clip(ends, 0, keys - 1))
            start += keys if self.is_packed else 0
        return np.concatenate(spans, 1).reshape(2, -1, 1, self.sq)

    @functools.cached_property
    def _places(self) -> list[Array]:
        """Of each query and each key, in its own sequence."""
        lengths = self.lengths if self.is_packed else [self.longest]
        return [np.concatenate([np.arange(each[axis]) for each in lengths]) for axis in (0, 1)]

    def _in_four_axes(self, mask: Array) -> Array:
        return mask.reshape(-1, mask.shape[1] if mask.ndim == 4 else 1, *self.longest)

    def hidden(self, mask: Array | None) -> Array:
        """The scores that take no part. It broadcasts to [B, N, Sq, Skv]."""
        (first, last), keys = self._spans[..., None], np.arange(self.sk)
        hidden = (keys < first) | (keys > last)
        if mask is None or self.has_triangle:
            return np.asarray(hidden)
        if self.is_packed and mask.ndim == 3:  # a selection, which spans all sequences
            return np.asarray(hidden | mask)
        marks = self._in_four_axes(mask != 0)
        if self.is_packed:
            marks = marks[..., self._places[0][:, None], self._places[1]]
        return np.asarray(hidden | marks)

    def fitted(self, mask: Array) -> Array:
        """The nearest bools that hide all outside the window, and that leave each query a key."""
        if self.has_triangle:
            return _triangle()
        (rows, columns), (low, high) = self.longest, self.window(*self.longest)
        ahead = np.arange(columns) - np.arange(rows)[:, None]
        marks = self._in_four_axes(mask != 0) | (ahead < low) | (ahead > high)
        batch, head, row = np.nonzero(self.hidden(marks).all(-1))
        last = self._spans[1]
        key = self._places[1][last[batch % len(last), 0, row]]
        marks[batch % len(marks), head, self._places[0][row], key] = False
        return np.asarray(marks.reshape(mask.shape))

    @property
    def has_values(self) -> bool:
        return self.scores > 0 and self.leaves_each_query_a_key

    def statistics_order(self) -> Array:
        """The place in [B, N, Sq] of each row of softmaxMax. In TND, each sequence has its own heads."""
        places = np.arange(self.b * self.numHeads * self.sq).reshape(-1, self.sq)
        if not self.is_packed:
            return places.ravel()
        if self.softmaxLayout:
            return places.T.ravel()
        return np.concatenate([each.ravel() for each in np.split(places, self.actualSeqQLen or (), 1)])


@dataclass(frozen=True)
class Mask(Operand):
    """1 hides a key. The pages give no result for a mask that `fitted` would change."""

    def holds(self, values: Array, known: Known) -> bool:
        return is_sound(values, known["plan"])

    def fitted(self, values: Array, known: Known) -> Array:
        if "plan" not in known or not known["plan"].has_values:
            return values
        marks = known["plan"].fitted(values)
        return marks.astype(values.dtype) if values.itemsize == 1 else convert(marks, values.dtype.name)


def is_sound(mask: Array | None, plan: Plan) -> bool:
    return plan.has_values and (mask is None or np.array_equal(mask, plan.fitted(mask)))
