"""Reads a call of any version of fused attention as a list of sequences, for the NumPy and torch backends."""

from __future__ import annotations

import itertools
from typing import Any, NamedTuple

from cases.abi.call import Call, Shape

_ALIASES = {
    "keyIn": "key",
    "keyInRope": "keyRope",
    "realShift": "pseShift",
    "attentionOutGrad": "dy",
    "headNum": "numHeads",
    "softmaxInLayout": "softmaxOutLayout",
}
_UNUSED = ("softmaxOutOut", "dpseOut")
_FAR = 2**31
LANES = 8
_POINTERS = """
    pseShift attenMask actualSeqLengths actualSeqLengthsKv deqScale1 deqScale2 dequantScale1 dequantScale2
    quantScale1 quantScale2 quantOffset2 antiquantScale antiquantOffset blockTable blocktable queryPaddingSize
    kvPaddingSize softmaxLse softmaxOutOut dpseOut
"""
POINTERS = tuple(_POINTERS.split())
"""Those that may be NULL, although their names do not end in Optional."""
_VERSIONS = {
    "FlashAttentionScore": ("", "V2", "Grad", "GradV2"),
    "FlashAttentionVarLenScore": ("", "V2", "V3", "V4"),
    "FlashAttentionUnpaddingScoreGrad": ("", "V2", "V3", "V4"),
    "PromptFlashAttention": ("", "V2", "V3"),
    "IncreFlashAttention": ("", "V2", "V3", "V4"),
    "FusedInferAttentionScore": ("", "V2", "V3", "V4"),
    "NsaSelectedAttention": ("", "Grad"),
}
VERSIONS = [name + version for name, versions in _VERSIONS.items() for version in versions]


class Illegal(Exception):
    """The arguments have no result."""


def _require(condition: object, reason: str) -> None:
    if not condition:
        raise Illegal(reason)


class Piece(NamedTuple):
    """One sequence. Its ranges count along all batches, laid end to end."""

    batch: int
    first_query: int
    queries: int
    first_key: int
    keys: int
    low: int
    high: int
    """Query i sees no key before i + low, or after i + high."""


class AttentionCall:
    def __init__(self, call: Call) -> None:
        self.call = call
        bare = {name.removesuffix("Optional"): name for name in call.args}
        self.names = {_ALIASES.get(short, short): name for short, name in bare.items()}
        self.selects = "topkIndices" in self.names
        if self.selects and "dy" in self.names:
            self.names["attentionIn"] = self.names.pop("attentionOut")
        self.trains = self.selects or call.api.startswith("aclnnFlash")
        layouts = str(self.get("inputLayout")).split("_")
        self.layout, self.result_layout = layouts[0], layouts[-1]
        self.heads: int = self.get("numHeads")

    def get(self, name: str, default: Any = None) -> Any:
        """An argument by its usual name. Of a list of tensors, the first."""
        value = self.call.args[self.names[name]] if name in self.names else default
        return value[0] if name in ("key", "value") and isinstance(value, tuple) else value

    def sizes(self, name: str, heads: int) -> tuple[int, int, int, int]:
        """As B, N, S and D."""
        axes = dict(zip(self.layout.replace("T", "S"), self.get(name).shape, strict=True))
        width = axes["D"] if "D" in axes else axes["H"] // max(heads, 1)
        return axes.get("B", 1), axes.get("N", heads), axes["S"], width

    @property
    def key_heads(self) -> int:
        if "N" in self.layout:
            return int(self.get("key").shape[self.layout.index("N")])
        return int(self.get("key").shape[-1] // max(self.sizes("query", self.heads)[3], 1))

    @property
    def has_rope(self) -> bool:
        """Further columns of the query and the key, in tensors of their own."""
        return self.trains and "queryRope" in self.names

    @property
    def has_tokens_outermost(self) -> bool:
        """In the statistics of a packed call."""
        return self.selects or bool(self.get("softmaxOutLayout"))

    def with_unused(self, results: list[Any], filler: Any = None) -> list[Any]:
        """`results` lacks the reserved output, which gets the filler."""
        rest = iter(results)
        return [filler if name in _UNUSED else next(rest) for name in self.call.signature.outputs]

    @property
    def gradients(self) -> list[str]:
        return [name for name in self.call.signature.outputs if name not in _UNUSED]

    @property
    def adds_bias_first(self) -> bool:
        return self.trains and self.get("pseType", 1) == 1

    @property
    def has_whole_mask(self) -> bool:
        """In the causal and band modes, the mask is a fixed triangle that the window makes needless."""
        return self.get("attenMask") is not None and self.get("sparseMode", 0) < 2

    def _window(self, queries: int, keys: int) -> tuple[int, int]:
        before, after, shift = self.get("preTokens", _FAR), self.get("nextTokens", _FAR), keys - queries
        windows = {2: (-_FAR, 0), 3: (-_FAR, shift), 4: (shift - before, shift + after)}
        if self.get("attenMask") is None or self.has_whole_mask:
            return -_FAR, _FAR
        low, high = (min(max(each, -_FAR), _FAR) for each in windows[self.get("sparseMode")])
        return low, high

    @property
    def key_lengths(self) -> Any:
        decodes = self.call.api.startswith("aclnnIncre")
        return self.get("actualSeqLengths" if decodes else "actualSeqLengthsKv")

    @property
    def pieces(self) -> list[Piece]:
        (batches, _, sq, _), sk = self.sizes("query", self.heads), self.sizes("key", 1)[2]
        if self.layout == "TND":
            ends = [(0, 0), *zip(self.get("actualSeqQLen"), self.get("actualSeqKvLen"), strict=True)]
            spans = [(0, q, q_end - q, k, k_end - k) for (q, k), (q_end, k_end) in itertools.pairwise(ends)]
        else:
            lengths = self.key_lengths or [sk]
            spans = [(b, b * sq, sq, b * sk, lengths[b % len(lengths)]) for b in range(batches)]
        return [Piece(*span, *self._window(span[2], span[4])) for span in spans]

    def _shape(self, layout: str, b: int, n: int, s: int, d: int) -> Shape:
        sizes = {"B": b, "N": n, "S": s, "T": s, "D": d, "H": n * d}
        return tuple(sizes[axis] for axis in layout)

    def _check_lengths(self, b: int, sq: int, sk: int) -> None:
        if self.layout == "TND":
            queries, keys = self.get("actualSeqQLen"), self.get("actualSeqKvLen")
            _require(queries and keys and len(queries) == len(keys), "each sequence needs two lengths")
            _require((queries[-1], keys[-1]) == (sq, sk), "the lengths do not add up to T")
        else:
            _require(self.key_lengths is None or len(self.key_lengths) in (1, b), "too few or many lengths")
        _require(all(each.queries > 0 and 0 < each.keys <= sk for each in self.pieces), "a length is wrong")

    def _check_masks(self, b: int, sq: int, sk: int) -> None:
        if self.layout == "TND":
            sq, sk = max(each.queries for each in self.pieces), max(each.keys for each in self.pieces)
        leading = [(), (1,), (b,), (1, 1), (b, 1), (b, self.heads)]
        masks = [(*each, sq, sk) for each in leading] + ([(b, sk)] if sq == 1 else [])
        legal = {
            "attenMask": masks if self.has_whole_mask else [(2048, 2048)],
            "pseShift": [(batch, self.heads, rows, sk) for batch in (1, b) for rows in (1, sq)],
        }
        for name, shapes in legal.items():
            _require(self.get(name) is None or self.get(name).shape in shapes, f"{name} has a wrong shape")
        bits = self.get("dropMask")
        _require(
            bits is None or (len(bits.shape) == 1 and 8 * bits.size >= b * self.heads * sq * sk),
            "dropMask is too short",
        )

    def _check_selection(self, sq: int) -> None:
        block, count = self.get("selectedBlockSize"), self.get("selectedBlockCount")
        _require(block in range(16, 129, 16) and 0 < count <= 32, "the blocks are too large or too many")
        _require(self.get("topkIndices").shape == (sq, self.key_heads, count), "topkIndices does not fit")
        _require(
            all(each.keys >= block * count and not each.keys % block for each in self.pieces), "wrong keys"
        )

    def shapes(self) -> list[Shape]:
        operands = [self.get(name) for name in ("query", "key", "value")]
        layouts = ["TND"] if "actualSeqQLen" in self.names else ["BNSD", "BSND", "BSH", "SBH", "BNSD_BSND"]
        _require(
            self.get("inputLayout") in layouts and 0 < self.heads <= 256, "the layout or heads are unknown"
        )
        _require(all(len(each.shape) == len(self.layout) and each.size for each in operands), "a wrong rank")
        _require(len({each.dtype for each in operands}) == 1 and operands[0].dtype != "int8", "a wrong dtype")
        _require(
            0 <= self.get("sparseMode", 0) <= 4 and self.get("pseType", 0) in (0, 1), "a mode is unknown"
        )
        (b, _, sq, d), n, nk = self.sizes("query", self.heads), self.heads, self.key_heads
        _require(nk and not n % nk, "the heads cannot be grouped")
        _, _, sk, dv = self.sizes("value", nk)
        wanted = [self._shape(self.layout, b, *each) for each in ((n, sq, d), (nk, sk, d), (nk, sk, dv))]
        _require([each.shape for each in operands] == wanted, "query, key and value do not fit each other")
        if self.has_rope:
            ropes = [self.get(name).shape for name in ("queryRope", "keyRope")]
            _require(ropes == [(sq, n, *ropes[0][-1:]), (sk, nk, *ropes[0][-1:])], "a rope does not fit")
            wanted = [wanted[0], ropes[0], wanted[1], ropes[1], wanted[2]]
        self._check_lengths(b, sq, sk)
        self._check_masks(b, sq, sk)
        if self.selects:
            self._check_selection(sq)
        result = self._shape(self.result_layout, b, n, sq, dv)
        statistic = (sq, n, LANES) if self.layout == "TND" else (b, n, sq, LANES)
        if "dy" in self.names:
            saved = map(self.get, ("dy", "attentionIn", "softmaxMax", "softmaxSum"))
            _require(
                [each and each.shape for each in saved] == [result, result, statistic, statistic],
                "a saved tensor does not fit",
            )
            return self.with_unused(wanted, (0,))
        if self.trains:
            return self.with_unused([statistic, statistic, result], (0,))
        _require(self.get("softmaxLse") or not self.get("softmaxLseFlag"), "softmaxLse is NULL")
        return [result, (b, n, sq, 1)][: len(self.call.signature.outputs)]
