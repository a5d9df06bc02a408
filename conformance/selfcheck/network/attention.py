"""Attention's usual faults, and the ways in which a sound kernel may differ."""

from __future__ import annotations

from typing import Any

import numpy as np

from cases.abi.dtypes import Array
from conformance.backends.attention_calls import Piece
from conformance.backends.numpy.kernels.attention_flash import Attention
from conformance.selfcheck.specimen import Specimen

_FORWARD = "flash_attention_score prompt_flash_attention_v3 incre_flash_attention_v4"
_GRADIENT = "flash_attention_score_grad"
_FUSED = "fused_infer_attention_score_v3"


class _Online(Attention):
    """It walks over tiles of keys, and rescales what it has whenever the largest score grows."""

    def shift(self, largest: Array) -> Array:
        return np.where(np.isinf(largest), 0, largest)

    def carried(self, result: Array, factor: Array) -> Array:
        return np.asarray(result * factor)

    def attend(self, piece: Piece, scores: Array, v: Array) -> tuple[Array, Array, Array]:
        kept, largest = self.dropped(piece, np.ones_like(scores)), np.full_like(scores[..., :1], -np.inf)
        result, total = np.zeros_like(largest), np.zeros_like(largest)
        for start in range(0, scores.shape[-1], 32):
            tile = slice(start, start + 32)
            earlier, largest = largest, np.maximum(largest, scores[..., tile].max(-1, keepdims=True))
            e, factor = (np.exp(each - self.shift(largest)) for each in (scores[..., tile], earlier))
            result = self.carried(result, factor) + self.narrowed(e * kept[..., tile]) @ v[:, tile]
            total = total * factor + e.sum(-1, keepdims=True)
        return result / total, largest, total


class _NormalisedFirst(Attention):
    def attend(self, piece: Piece, scores: Array, v: Array) -> tuple[Array, Array, Array]:
        _, largest, total = super().attend(piece, scores, v)
        return self.narrowed(self.dropped(piece, np.exp(scores - largest) / total)) @ v, largest, total


class _MaskedTile(_Online):
    def shift(self, largest: Array) -> Array:
        return largest


class _NoRescale(_Online):
    def carried(self, result: Array, factor: Array) -> Array:
        return result


class _NarrowAccumulator(_Online):
    def carried(self, result: Array, factor: Array) -> Array:
        return self.narrowed(result * factor)


class _ShortMask(Attention):
    def hidden(self, piece: Piece) -> Array:
        return np.asarray(super().hidden(piece) & (np.arange(piece.keys) < 512))


class _WideWindow(Attention):
    def hidden(self, piece: Piece) -> Array:
        return super().hidden(piece._replace(high=piece.high + 1))


class _FiniteMask(Attention):
    def scores(self, piece: Piece, q: Array, k: Array) -> Array:
        return np.where(self.hidden(piece), np.float32(-10000), super().scores(piece, q, k))


class _NarrowScores(Attention):
    def scores(self, piece: Piece, q: Array, k: Array) -> Array:
        return self.narrowed(super().scores(piece, q, k))


class _HeadsInTurn(Attention):
    def for_each_query_head(self, name: str) -> Array:
        return np.tile(self.packed(name, self.key_heads), (self.heads // self.key_heads, 1, 1))


class _LateBias(Attention):
    adds_bias_first = False


class _WholeCache(Attention):
    key_lengths = None


class _OneOfEachGroup(Attention):
    def summed_over_groups(self, x: Array) -> Array:
        return x[:: self.heads // self.key_heads]


class _SumOfOne(Attention):
    def attend(self, piece: Piece, scores: Array, v: Array) -> tuple[Array, Array, Array]:
        result, largest, total = super().attend(piece, scores, v)
        return result, largest, np.ones_like(total) if piece.keys > 2048 else total


def _specimen(kernel: type[Attention], name: str, operators: str, summary: str, **options: Any) -> Specimen:
    specimen = Specimen(
        f"attention-{name}", operators, summary, **{"shown_by": "masks windows seams", **options}
    )
    return specimen.computes(lambda values, call: kernel(call).results())


SPECIMENS = [
    _specimen(_Online, "online", "flash_attention_score", "an online softmax over tiles of keys", legal=True),
    _specimen(
        _NormalisedFirst,
        "normalised",
        "prompt_flash_attention_v3",
        "the probabilities are rounded after the division",
        legal=True,
    ),
    _specimen(_MaskedTile, "masked-tile", _FORWARD, "a wholly masked tile gives NaN"),
    _specimen(_NoRescale, "no-rescale", _FORWARD, "earlier tiles are not rescaled"),
    _specimen(
        _NarrowAccumulator, "narrow-sum", _FORWARD, "the running result has 16 bits", shown_by="one-sign"
    ),
    _specimen(_ShortMask, "short-mask", f"{_FORWARD} {_GRADIENT}", "the mask is ignored past key 512"),
    _specimen(_WideWindow, "wide-window", f"{_GRADIENT} {_FUSED}", "a causal query sees one key too many"),
    _specimen(_FiniteMask, "finite-mask", _FORWARD, "a hidden score becomes -10000", shown_by="scales"),
    _specimen(_NarrowScores, "narrow-scores", f"{_FORWARD} {_GRADIENT}", "the scores have 16 bits"),
    _specimen(
        _HeadsInTurn, "heads-in-turn", _FORWARD, "query heads take the key heads in turn", shown_by="shapes"
    ),
    _specimen(_LateBias, "late-bias", _GRADIENT, "the bias is added after the scaling"),
    _specimen(_WholeCache, "whole-cache", _FUSED, "keys past the actual length take part"),
    _specimen(_OneOfEachGroup, "one-of-group", _GRADIENT, "a key head gets the gradient of one query head"),
    _specimen(
        _SumOfOne, "long-statistics", f"flash_attention_score {_FUSED}", "long rows lose their softmax sum"
    ),
]
