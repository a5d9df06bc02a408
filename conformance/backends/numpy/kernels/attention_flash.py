"""Attention and its gradient, one sequence at a time, with 16-bit probabilities as in a real kernel."""

from __future__ import annotations

from typing import Any

import numpy as np

from cases.abi.call import PARAM_INVALID, Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.attention_calls import LANES, POINTERS, VERSIONS, AttentionCall, Illegal, Piece
from conformance.backends.numpy.kernel import Kernel, Refusal, as_dtype, widened


class Attention(AttentionCall):
    """A specimen of selfcheck changes one of the methods."""

    def array(self, name: str) -> Any:
        return None if self.get(name) is None else widened(self.get(name).view())

    def packed(self, name: str, heads: int) -> Array:
        """As [N, B * S, D]."""
        axes = self.layout.replace("T", "BS").replace("H", "ND")
        sizes = dict(zip("BNSD", self.sizes(name, heads), strict=True))
        x = (
            self.array(name)
            .reshape([sizes[axis] for axis in axes])
            .transpose([axes.index(each) for each in "NBSD"])
        )
        x = np.ascontiguousarray(x).reshape(heads, -1, sizes["D"])
        is_split = self.has_rope and name in ("query", "key")
        return np.concatenate([x, self.packed(f"{name}Rope", heads)], -1) if is_split else x

    def unpacked(self, x: Array, like: str) -> Array:
        axes = self.result_layout.replace("T", "BS").replace("H", "ND")
        x = x.reshape(len(x), self.sizes("query", self.heads)[0], -1, x.shape[-1])
        return x.transpose(["NBSD".index(axis) for axis in axes]).reshape(self.call[like].shape)

    def for_each_query_head(self, name: str) -> Array:
        return np.repeat(self.packed(name, self.key_heads), self.heads // self.key_heads, 0)

    def narrowed(self, x: Array) -> Array:
        return widened(as_dtype(x, self.call.input.dtype))

    def hidden(self, piece: Piece) -> Array:
        if self.selects:
            chosen = self.get("topkIndices").view()[piece.first_query :][: piece.queries].swapaxes(0, 1)
            blocks = np.arange(piece.keys) // self.get("selectedBlockSize")
            return np.repeat((chosen[..., None] != blocks).all(2), self.heads // self.key_heads, 0)
        ahead = np.arange(piece.keys) - np.arange(piece.queries)[:, None]
        if not self.has_whole_mask:
            return np.asarray((ahead < piece.low) | (ahead > piece.high))
        mask = self.get("attenMask").view()
        rows = len(mask) if self.layout == "TND" else piece.queries
        mask = mask.reshape(-1, mask.shape[1] if mask.ndim == 4 else 1, rows, mask.shape[-1])
        return np.asarray(mask[piece.batch % len(mask), :, : piece.queries, : piece.keys] != 0)

    def scores(self, piece: Piece, q: Array, k: Array) -> Array:
        scale, bias = np.float32(self.get("scaleValue")), self.array("pseShift")
        scores = q @ k.swapaxes(1, 2) * scale
        if bias is not None:
            scores += bias[piece.batch % len(bias), ..., : piece.keys] * (
                scale if self.adds_bias_first else 1
            )
        return np.where(self.hidden(piece), np.float32(-np.inf), scores)

    def dropped(self, piece: Piece, x: Array) -> Array:
        if self.get("dropMask") is None:
            return x
        bits = np.unpackbits(self.array("dropMask"), bitorder="little")[piece.batch * x.size :][: x.size]
        return np.asarray(x * bits.reshape(x.shape) / np.float32(self.get("keepProb")))

    def attend(self, piece: Piece, scores: Array, v: Array) -> tuple[Array, Array, Array]:
        largest = scores.max(-1, keepdims=True)
        e = np.exp(scores - largest)
        total = e.sum(-1, keepdims=True)
        return self.narrowed(self.dropped(piece, e)) @ v / total, largest, total

    def forward(self) -> list[Any]:
        q, k, v = self.packed("query", self.heads), *map(self.for_each_query_head, ("key", "value"))
        parts = []
        for piece in self.pieces:
            rows, keys = _slices(piece)
            parts.append(self.attend(piece, self.scores(piece, q[rows], k[keys]), v[keys]))
        results, *statistics = zip(*parts, strict=True)
        result = self.unpacked(np.concatenate(results, 1), self.names.get("attentionOut", "attentionOutOut"))
        if not self.trains:
            return [result, np.stack(statistics[0]) + np.log(statistics[1])][
                : len(self.call.signature.outputs)
            ]
        order = (1, 0, 2) if self.has_tokens_outermost else (0, 1, 2)
        flat = (np.concatenate([each.transpose(order).ravel() for each in part]) for part in statistics)
        shape = self.call["softmaxMaxOut"].shape
        return self.with_unused([*(each.repeat(LANES).reshape(shape) for each in flat), result])

    def saved(self, name: str, piece: Piece) -> Array:
        own = self.array(name)[..., 0].ravel()[piece.first_query * self.heads :][: piece.queries * self.heads]
        rows = own.reshape(-1, self.heads).T if self.has_tokens_outermost else own.reshape(self.heads, -1)
        return np.asarray(rows[..., None])

    def summed_over_groups(self, x: Array) -> Array:
        return np.asarray(x.reshape(self.key_heads, -1, *x.shape[1:]).sum(1))

    def backward(self) -> list[Any]:
        q, dy, y = (self.packed(name, self.heads) for name in ("query", "dy", "attentionIn"))
        k, v = map(self.for_each_query_head, ("key", "value"))
        dq, dk, dv = map(np.zeros_like, (q, k, v))
        scale = np.float32(self.get("scaleValue"))
        for piece in self.pieces:
            rows, keys = _slices(piece)
            p = np.exp(self.scores(piece, q[rows], k[keys]) - self.saved("softmaxMax", piece))
            p /= self.saved("softmaxSum", piece)
            dp = self.dropped(piece, dy[rows] @ v[keys].swapaxes(1, 2))
            ds = self.narrowed(p * (dp - (dy[rows] * y[rows]).sum(-1, keepdims=True)))
            dq[rows], dk[keys] = ds @ k[keys] * scale, ds.swapaxes(1, 2) @ q[rows] * scale
            dv[keys] = self.narrowed(self.dropped(piece, p)).swapaxes(1, 2) @ dy[rows]
        dk, dv = map(self.summed_over_groups, (dk, dv))
        cuts = [self.get("query").shape[-1]] if self.has_rope else []
        parts = *np.split(dq, cuts, -1), *np.split(dk, cuts, -1), dv
        return self.with_unused(list(map(self.unpacked, parts, self.gradients)))

    def results(self) -> list[Any]:
        return self.backward() if "dy" in self.names else self.forward()


def _slices(piece: Piece) -> tuple[Any, Any]:
    return (
        np.s_[:, piece.first_query : piece.first_query + piece.queries],
        np.s_[:, piece.first_key : piece.first_key + piece.keys],
    )


def _results(call: Call, *operands: Any) -> list[Any]:
    return Attention(call).results()


def _shapes(call: Call, *operands: Any) -> list[Shape]:
    try:
        return Attention(call).shapes()
    except Illegal as error:
        raise Refusal(PARAM_INVALID, str(error)) from None


KERNELS = dict.fromkeys(VERSIONS, Kernel(_results, _shapes, optional_outputs=POINTERS))
