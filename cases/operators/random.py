"""The records of the family random. A mask has a bit for each element, lowest first, and 1 means keep."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import Array, convert
from cases.declaring.attributes import AnyNumber, OneOf
from cases.declaring.domains import Operand
from cases.declaring.formula import Alternative
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.predicates import independent
from cases.declaring.record import operator
from cases.declaring.sizes import Known, Size
from cases.declaring.truths import Breach, Tested
from cases.families.generating import Follows, Generating, Overwritten
from cases.inputs.randomness import Chooser, Stream
from cases.messages import msg
from oracles.formats import BFLOAT16, FLOAT16, FLOAT32

_FORMATS = {0: FLOAT32, 1: FLOAT16, 27: BFLOAT16}  # by aclDataType
_CHANCE = Condition(
    msg("{name} has a value that is not allowed", name="prob"), lambda prob: 0 <= prob <= 1, "prob"
)


class Probability(OneOf):
    def edges(self, known: Known, drawn: Any) -> Iterator[Any]:
        yield from (*self.values(known), -1e-6, 1 + 1e-6, -1.0, 2.0)


class Bits(Operand):
    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        return convert(stream.bytes(math.prod(shape)), dtype).reshape(shape)


def _mask_bytes(shape: Shape) -> int:
    return -(-math.prod(shape) // 128) * 16


def unpacked(mask: Array, count: int) -> Array:
    return np.unpackbits(mask.astype(np.uint8).reshape(-1), count=count, bitorder="little")


def _multiplied(self: Any, mask: Any, prob: float) -> Any:
    """As in torch, where a dropped Inf or NaN gives NaN."""
    if prob in (0, 1):
        return self * (1 - prob)
    return self * unpacked(mask, self.size).reshape(self.shape) * (1 / (1 - self.lifted(prob)))


@operator(
    "DropoutDoMask",
    family="random",
    self="*s",
    mask=Bits("*m"),
    prob=Probability(0.1, 0.5, 0.9, 0.3, 0.999, 1e-4, 0.0, 1.0),
    out="*s",
    sizes={
        "m": Size(
            drawn=lambda choose, s: choose.pick([(_mask_bytes(s),)] * 3 + [(_mask_bytes(s) // 16, 16)]),
            follows=True,
        )
    },
    conditions=[
        _CHANCE,
        Condition(
            msg("the shape of {name} does not fit the other arguments", name="mask"),
            lambda s, m: math.prod(m) == _mask_bytes(s),
            "mask",
        ),
    ],
    judged={"alternatives": [Alternative(_multiplied)]},
)
def dropout_do_mask(self: Any, mask: Any, prob: float) -> Any:
    if prob in (0, 1):
        return np.zeros_like(self) if prob else self
    return np.where(unpacked(mask, self.size).reshape(self.shape), self * (1 / (1 - self.lifted(prob))), 0)


def _masked_shape(choose: Chooser, words: int) -> Shape:
    count = max(128 * words - choose.pick((0, 0, 1, 8, 77, 127)), 0)
    return choose.pick([(count,), *((rows, count // rows) for rows in (1, 2, 3, 64) if not count % rows)])


@operator(
    "DropoutGenMaskV2",
    family="random",
    shape=Follows("words", _masked_shape),
    prob=Probability(0.1, 0.5, 0.9, 0.3, 0.999, 1e-3, 0.0, 1.0),
    seed=AnyNumber(1234, 0, 1, 2**32 + 5, 2**63 - 1),
    offset=AnyNumber(0, 12, 4096, 2**33),
    probDataType=OneOf(lambda line: [0, 1] if line == "TRN" else list(_FORMATS)),
    out=Overwritten("16*words"),
    sizes={"words": Size(affordable=2**15)},
    conditions=[
        _CHANCE,
        Condition(
            msg("{output} does not have the result's shape", output="out"),
            lambda shape, words: min(shape, default=0) >= 0 and _mask_bytes(shape) == 16 * words,
            "out",
        ),
    ],
    options={"inputs": Generating()},
)
def dropout_gen_mask(shape: Shape, prob: float, seed: int, offset: int, probDataType: int) -> Tested:
    """Either the chance to drop or the chance to keep may be rounded to probDataType."""
    rounded = _FORMATS[probDataType].rounded(np.array([prob, 1 - prob]))
    chances = 1 - prob, 1 - float(rounded[0]), float(rounded[1])

    def tests(mask: Array) -> Iterator[Breach | None]:
        yield independent("ones in the mask", unpacked(mask, math.prod(shape)), min(chances), max(chances))

    # A generator may count its offset in fours, and may fold numbers past 32 bits.
    is_plain = 0 <= seed < 2**32 and 0 <= offset < 2**32 and not offset % 4
    tells = is_plain and math.prod(shape) >= 1024 and 0.05 <= prob <= 0.95  # 0.95 ** 1024 is below 1e-22
    return Tested(tests, fingerprints=[slice(0, 128)] if tells else [])


RECORDS: list[Operator] = [dropout_do_mask, dropout_gen_mask]
