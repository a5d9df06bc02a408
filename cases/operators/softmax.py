"""The records of the family softmax."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array, convert
from cases.declaring.attributes import Axis, Limited
from cases.declaring.domains import Operand, Optional
from cases.declaring.named_shapes import Condition
from cases.declaring.record import operator
from cases.declaring.shorthands import without_result
from cases.declaring.sizes import Known, Size
from cases.declaring.ways import Declare
from cases.inputs.randomness import Stream
from cases.operators.norm_parts import norm, one_block
from oracles.bounds import Value

_SCALES = [1.0, 0.125, 2.0, 0.3, -1.0]


def _softmax(self: Any, dim: int) -> Any:
    e = np.exp(self - self.max(dim, keepdims=True))
    return e / e.sum(dim, keepdims=True)


def log_softmax_of(self: Any, dim: int) -> Any:
    shifted = self - self.max(dim, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(dim, keepdims=True))


softmax = operator("Softmax", family="softmax", self="*s", dim=Axis("s"), out="*s")(_softmax)
log_softmax = operator("LogSoftmax", family="softmax", self="*s", dim=Axis("s"), out="*s")(log_softmax_of)


def _total(x: Any, dim: int) -> Any:
    """Each result multiplies it by a factor of its own, so a kernel must finish the sum first."""
    total = x.sum(dim, keepdims=True)
    return total.settled() if isinstance(total, Value) else total


def _softmax_backward(gradOutput: Any, output: Any, dim: int) -> Any:
    return gradOutput * output - _total(gradOutput * output, dim) * output


def _backward(name: str, **domain: Any) -> Declare:
    output = Operand("*s", dtype="gradOutput", **domain)
    return norm(
        name, family="softmax", regrouped=True, gradOutput="*s", output=output, dim=Axis("s"), out="*s"
    )


# Any values do as the output, and whole numbers keep the longest sums exact.
softmax_backward = _backward("SoftmaxBackward")(_softmax_backward)


@_backward("LogSoftmaxBackward", saved=lambda output: -1.0 * np.abs(output))
def log_softmax_backward(gradOutput: Any, output: Any, dim: int) -> Any:
    return gradOutput - _total(gradOutput, dim) * np.exp(output)


@dataclass(frozen=True)
class _Mask(Operand):
    """Rows with scattered places, with a long run at either end, with nothing and with everything masked."""

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        count, length = math.prod(shape[:-1]), math.prod(shape[-1:])
        places, few = np.arange(length), 1 + stream.below(min(length, 3), count)[:, None]
        scattered = stream.below(3, count * length).reshape(count, length) == 0
        anywhere = stream.below(length, count)[:, None]
        kinds: list[Any] = [*[scattered] * 4, places < length - few, places >= few, places > anywhere, False]
        rows = np.choose(stream.below(len(kinds), count)[:, None], kinds)
        rows[3::16] = True
        return convert(rows.reshape(shape), dtype)


_SCORES, _MOST_KEYS = "b h q k", 4096
_MASKED: dict[str, Any] = {
    "family": "softmax",
    "along": "k",
    "mask": _Mask("b h q k | b 1 q k | 1 h q k | 1 1 q k"),
    "scale": _SCALES,
    "fixTriuMask": Limited(False, legal=lambda fixed: not fixed, beyond=[True]),
    "sizes": {"k": Size(affordable=_MOST_KEYS, usual=(_MOST_KEYS,))},
}


def _keys(about: str) -> list[Condition]:
    return [Condition("the last axis is empty, or longer than 4096", lambda k: 0 < k <= _MOST_KEYS, about)]


# The page multiplies by the mask. torch puts -Inf there, and the vendor's reference puts -10000.
@norm(
    "ScaledMaskedSoftmax",
    -10000,
    -math.inf,
    x=_SCORES,
    y=Operand(_SCORES, dtype="x"),
    conditions=_keys("x"),
    **_MASKED,
)
def scaled_masked_softmax(fill: float, x: Any, mask: Any, scale: float) -> Any:
    return _softmax(np.where(mask, fill, scale * x), -1)


@norm(
    "ScaledMaskedSoftmaxBackward",
    regrouped=True,
    gradOutput=_SCORES,
    y=Operand(_SCORES, dtype="gradOutput"),
    out=Operand(_SCORES, dtype="gradOutput"),
    conditions=_keys("gradOutput"),
    **_MASKED,
)
def scaled_masked_softmax_backward(gradOutput: Any, y: Any, mask: Any, scale: float) -> Any:
    return np.where(mask, 0, _softmax_backward(gradOutput, y, -1) * scale)


def _fits_the_batch(windows: int, batch: Shape) -> bool:
    return windows == batch[1] if len(batch) == 2 else bool(windows and not batch[0] % windows)


@dataclass(frozen=True)
class _Windows(Operand):
    def suits(self, shape: Shape, known: Known) -> bool:
        return _fits_the_batch(known["w"], known["b"])


def _has_other_windows(call: Call) -> bool:
    mask, batch = call["attenMaskOptional"].shape, call["x"].shape[:-3]
    return len(batch) in (1, 2) and not _fits_the_batch(math.prod(mask[:-2]), batch)


_WINDOWS, _HEADS = zip(
    *itertools.product(("w q k", "w 1 q k", "1 w 1 q k"), ("h q k", "1 h q k", "1 1 h q k")), strict=True
)


@norm(
    "MaskedSoftmaxWithRelPosBias",
    family="softmax",
    along="k",
    x="*b h q k",
    attenMaskOptional=Optional(_Windows("|".join(_WINDOWS)), dtype="x"),
    relativePosBias=Operand("|".join(_HEADS), dtype="x"),
    scaleValue=_SCALES,
    innerPrecisionMode=[0],
    out=Operand("*b h q k", dtype="x"),
    sizes={
        "b": Size(ranks=range(1, 3), whole=True),
        "w": Size(at_most=lambda b: b[-1], follows=True),
        "k": Size(promised=6000, usual=(49, 144), promised_from=one_block("x")),  # a row must fit the buffer
    },
    conditions=[
        without_result("windows", "the windows of the mask do not fit the batch", _has_other_windows),
        Condition(
            "the last axis does not fill whole blocks of 32 bytes",
            lambda k, line, dtypes: not k % one_block("x")(line, dtypes),
        ),
    ],
)
def masked_softmax_with_rel_pos_bias(
    x: Any, attenMaskOptional: Any, relativePosBias: Any, scaleValue: float, h: int, q: int, k: int
) -> Any:
    if not x.size:
        return x
    scores = scaleValue * x
    if attenMaskOptional is not None:
        mask = attenMaskOptional.reshape(-1, 1, q, k)
        scores = (scores.reshape(-1, len(mask), h, q, k) + mask).reshape(x.shape)
    return _softmax(scores + relativePosBias.reshape(h, q, k), -1)


RECORDS = [
    *(softmax, softmax_backward, log_softmax, log_softmax_backward),
    *(scaled_masked_softmax, scaled_masked_softmax_backward, masked_softmax_with_rel_pos_bias),
]
