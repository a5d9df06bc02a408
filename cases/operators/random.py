"""The records of dropout. A mask has a bit for each element, lowest first, and 1 means keep."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import Array, convert
from cases.declaring.attributes import Follows, Limited, Null, OneOf
from cases.declaring.condition_texts import WRONG_OUT_SHAPE
from cases.declaring.domains import Operand
from cases.declaring.formula import Alternative
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.shorthands import must_fit
from cases.declaring.sizes import Known, Size
from cases.declaring.sparing import sparing
from cases.declaring.truths import Tested
from cases.declaring.ways import Declare, with_ways
from cases.families.distributions import coins, fingerprints
from cases.families.generating import Overwritten
from cases.families.seeded import Activations, Seeded, allowed, seeded
from cases.inputs.randomness import Chooser, Stream

_DTYPES = {0: "float32", 1: "float16", 27: "bfloat16"}  # by aclDataType

Probability = functools.partial(Limited, beyond=(-1e-6, 1 + 1e-6, -1.0, 2.0))
CHANCES = Probability(0.1, 0.5, 0.9, 0.3, 0.999, 1e-3, 0.0, 1.0)
IS_A_CHANCE = allowed("prob", lambda prob: 0 <= prob <= 1)


class Bits(Operand):
    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        return convert(stream.bytes(math.prod(shape)), dtype).reshape(shape)


def _mask_bytes(shape: Shape) -> int:
    return -(-math.prod(shape) // 128) * 16


def unpacked(mask: Array, count: int) -> Array:
    return np.unpackbits(mask.astype(np.uint8).reshape(-1), count=count, bitorder="little")


def _masked(x: Any, mask: Array, scale: Any, multiplies: bool) -> Any:
    """torch multiplies, so there a dropped Inf or NaN gives NaN."""
    kept = unpacked(mask, x.size).reshape(x.shape)
    return x * kept * scale if multiplies else np.where(kept, x * scale, 0)


def _dropped(x: Any, mask: Array | None, prob: float, multiplies: bool = False) -> Any:
    if prob in (0, 1):
        return x if not prob else x * 0 if multiplies else np.zeros_like(x)
    return None if mask is None else _masked(x, mask, 1 / (1 - x.lifted(prob)), multiplies)


def _with_a_mask(name: str, condition: Condition, **record: Any) -> Declare:
    def mask_shape(choose: Chooser, s: Shape) -> Shape:
        return choose.pick([(_mask_bytes(s),)] * 3 + [(_mask_bytes(s) // 16, 16)])

    return with_ways(
        name,
        *(False, True),
        family="random",
        sizes={"m": Size(drawn=mask_shape, follows=True)},
        conditions=[condition, must_fit("mask", lambda s, m: math.prod(m) == _mask_bytes(s))],
        **record,
    )


@_with_a_mask(
    "DropoutDoMask",
    IS_A_CHANCE,
    self="*s",
    mask=Bits("*m"),
    prob=Probability(0.1, 0.5, 0.9, 0.3, 0.999, 1e-4, 0.0, 1.0),
    out="*s",
)
def dropout_do_mask(multiplies: bool, self: Any, mask: Array, prob: float) -> Any:
    return _dropped(self, mask, prob, multiplies)


@_with_a_mask(
    "DropoutBackward",
    allowed("scale", lambda scale: scale == 0 or scale >= 1),
    gradOutput="*s",
    mask=Bits("*m"),
    scale=Limited(1 / 0.9, 2.0, 10.0, 1000.0, 0.0, 1.0, beyond=(1 - 1e-6, 1e-6, -1.0)),
    out="*s",
    options={"shares_kernel": True},
)
def dropout_backward(multiplies: bool, gradOutput: Any, mask: Array, scale: float) -> Any:
    """A kernel may divide by the chance to keep."""
    if scale in (0, 1):
        return _dropped(gradOutput, mask, 1 - scale, multiplies)
    return _masked(gradOutput, mask, 1 / (1 / gradOutput.lifted(scale)), multiplies)


def _drawn_mask(count: int, prob: float, dtype: str) -> Tested:
    return Tested(
        lambda *outputs: [coins("ones in the mask", unpacked(outputs[-1], count), 1 - prob, dtype)],
        fingerprints=fingerprints(max(prob, 1 - prob) ** 8, count // 8),
    )


def _masked_shape(choose: Chooser, words: int) -> Shape:
    count = max(128 * words - choose.pick((0, 0, 1, 8, 77, 127)), 0)
    return choose.pick([(count,), *((rows, count // rows) for rows in (1, 2, 3, 64) if not count % rows)])


_MASKS = seeded(
    "DropoutGenMaskV2 DropoutGenMask DropoutGenMaskV2Tensor",
    lambda shape, prob, probDataType: _drawn_mask(math.prod(shape), prob, _DTYPES[probDataType]),
    Seeded(examples=[((2**18,), {})]),
    shape=Follows("words", _masked_shape),
    prob=CHANCES,
    probDataType=OneOf(lambda line: [0, 1] if line == "TRN" else list(_DTYPES)),
    out=Overwritten("16*words"),
    sizes={"words": Size(affordable=2**15)},
    defaults={"probDataType": 1},  # the first version's page does not say how finely prob is held
    conditions=[
        IS_A_CHANCE,
        Condition(
            WRONG_OUT_SHAPE,
            lambda shape, words: min(shape, default=0) >= 0 and _mask_bytes(shape) == 16 * words,
            "out",
        ),
    ],
)


def _dropout(self: Any, drawn: Array | None, prob: float, train: bool) -> Any:
    return _dropped(self, drawn, prob * train), _drawn_mask(self.size, prob, self.dtype)


def _multiplied(self: Any, drawn: Array | None, prob: float, train: bool) -> Any:
    return _dropped(self, drawn, prob * train, True), None


_dropouts = functools.partial(
    seeded,
    formula=_dropout,
    self=Activations("*s"),
    optionalNoiseShape=Null(),
    prob=CHANCES,
    train=[True, True, True, False],
    out="*s",
    defaults={"train": True},
    conditions=[allowed("p", lambda prob: 0 <= prob <= 1)],
    judged={"follows": "maskOut", "alternatives": [Alternative(_multiplied)]},
    maskOut=Operand(lambda s: (_mask_bytes(s),), is_scratch=lambda prob, train: prob * train in (0, 1)),
)

RECORDS: list[Operator] = [
    *(dropout_do_mask, sparing(dropout_backward), *_MASKS),
    *(*_dropouts("Dropout"), *_dropouts("DropoutV3")),
]
