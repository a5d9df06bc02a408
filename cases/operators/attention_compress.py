"""Native sparse attention's compression: a window of tokens becomes their weighted sum.

The pages leave the sum to the paper. torch_npu's tests and the vendor's kernels spell it out.
"""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from cases.abi.call import Shape, Typing
from cases.abi.dtypes import Array
from cases.declaring.attributes import Follows, Limited
from cases.declaring.condition_texts import NOT_OFFERED
from cases.declaring.domains import Between, Indices, Moderate, Operand
from cases.declaring.named_shapes import Condition
from cases.declaring.parts import Problems
from cases.declaring.record import operator
from cases.declaring.sizes import Known, Size
from cases.declaring.sparing import ShortenedInputs, sparing
from cases.declaring.ways import Declare
from cases.inputs.levels import Level
from cases.inputs.randomness import Chooser
from oracles.bounds.groups import folded
from oracles.bounds.interpolation import MODERATE

_BLOCKS = (32, 16, 48, 64, 128)


class _Tokens(Between):
    def suits(self, shape: Shape, known: Known) -> bool:
        """Each window of the gradient brings up to a block of tokens."""
        return math.prod(shape) <= 2**17


class _WithSmallCalls(ShortenedInputs):
    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        """Few other calls are small enough for the tiny level."""
        shapes = [(first, *[1] * (self.operator.ranks[0] - 1)) for first in (1, 2)] * 6
        return super().value_sets(typing, level) | {
            "small": lambda stream: (self.draw(typing, shape, stream, stream) for shape in shapes)
        }


def _windows_in(ends: Shape, block: int, stride: int) -> list[range]:
    """For each sequence, the tokens at which its windows start."""
    return [range(start, end - block + 1, max(stride, 1)) for start, end in itertools.pairwise((0, *ends))]


def _tokens(ends: Shape, block: int, stride: int) -> Array:
    """One row for each window."""
    starts = np.fromiter(itertools.chain(*_windows_in(ends, block, stride)), int)
    return np.asarray(starts[:, None] + np.arange(block))


def _compressed(windows: Any, weight: Any) -> Any:
    return (windows * weight[..., None]).sum(1)


def _stride(choose: Chooser, compressBlockSize: int) -> int:
    return 16 * choose.integer(1, max(compressBlockSize // 16, 1))


def _cut(choose: Chooser, t: int, compressBlockSize: int) -> Shape:
    """One sequence holds a window for sure, and others may be too short for any."""
    cuts = sorted(
        {0, *(choose.integer(0, max(t - compressBlockSize, 0)) for _ in range(choose.integer(0, 3)))}
    )
    longer = choose.pick(cuts)
    return (
        *(each + compressBlockSize * (each > longer) for each in cuts[1:] if each + compressBlockSize < t),
        t,
    )


def _around_windows(choose: Chooser, o: int, compressBlockSize: int, compressStride: int) -> Shape:
    """Sequences that hold o windows together."""
    cuts = sorted([0, o, *(choose.integer(0, o) for _ in range(choose.integer(0, 2)))])
    lengths = (
        compressBlockSize + (end - start - 1) * compressStride + choose.integer(0, compressStride - 1)
        for start, end in itertools.pairwise(cuts)
    )
    return tuple(itertools.accumulate(max(each, 1) for each in lengths))


def _declare(name: str, *conditions: Condition, sizes: dict[str, Size], **parameters: Any) -> Declare:
    own = {"n": Size(promised=128, usual=(4,)), "d": Size(promised=16, usual=(8, 12)), **sizes}
    fits = Condition(
        "compressBlockSize is not the weight's length, or is below the stride",
        lambda block, compressBlockSize, compressStride: 0 < compressStride <= compressBlockSize == block,
        "compressBlockSize",
    )
    declare = operator(
        name,
        family="attention",
        sizes={"block": Size(drawn=lambda compressBlockSize: compressBlockSize, follows=True), **own},
        conditions=[
            fits,
            Condition(
                NOT_OFFERED,
                lambda block, compressStride: block <= 128 and not (block % 16 or compressStride % 16),
            ),
            *conditions,
        ],
        options={"renamed": lambda name: name.replace("Optional", "")},
        weight=Moderate("block n", misfit="broadcast"),
        layout=["TND"],
        **parameters,
    )
    return lambda formula: sparing(declare(formula), _WithSmallCalls)


_LENGTHS = "the lengths of the sequences do not fit the tensors"
_PACKED = Condition(
    _LENGTHS,
    lambda actSeqLen, t: actSeqLen[-1:] == (t,) and sorted((0, *actSeqLen)) == [0, *actSeqLen],
    "actSeqLen",
)


def _count(actSeqLen: Shape, compressBlockSize: int, compressStride: int) -> int:
    return sum(map(len, _windows_in(actSeqLen, compressBlockSize, compressStride)))


@_declare(
    "NsaCompress",
    _PACKED,
    Condition(NOT_OFFERED, _count),
    along="t",
    sizes={"t": Size(promised_from=lambda: 16, affordable=4099)},
    input=Moderate("t n 16*d"),
    compressBlockSize=Follows(
        "t", lambda choose, t: choose.pick([each for each in _BLOCKS if each <= max(t, 16)])
    ),
    compressStride=Follows("t", _stride),
    actSeqLen=Follows("t", _cut),
    actSeqLenType=[0],
    output=Operand(
        lambda actSeqLen, block, compressStride, n, d: (_count(actSeqLen, block, compressStride), n, 16 * d),
        dtype="input",
    ),
)
def compress(input: Any, weight: Any, actSeqLen: Shape, block: int, compressStride: int) -> Any:
    return _compressed(input[_tokens(actSeqLen, block, compressStride)], weight)


@_declare(
    "NsaCompressGrad",
    _PACKED,
    Condition(
        _LENGTHS,
        lambda actSeqLen, block, compressStride, o: o == _count(actSeqLen, block, compressStride),
        "outputGrad",
    ),
    Condition(NOT_OFFERED, lambda block, compressStride: block > compressStride),
    along="o d",
    sizes={"o": Size(affordable=130), "t": Size(drawn=lambda actSeqLen: actSeqLen[-1], follows=True)},
    outputGrad=Moderate("o n 16*d"),
    input=_Tokens("t n 16*d", -MODERATE, MODERATE, dtype="outputGrad"),
    compressBlockSize=Follows("o", lambda choose: choose.pick((32, 32, 48, 64, 128))),
    compressStride=Follows("o", lambda choose, compressBlockSize: _stride(choose, compressBlockSize - 16)),
    actSeqLen=Follows("o", _around_windows),
    actSeqLenType=[0],
    inputGradOut=Operand("t n 16*d", dtype="input"),
    weightGradOut=Operand("block n", dtype="weight"),
)
def compress_grad(
    outputGrad: Any, input: Any, weight: Any, actSeqLen: Shape, block: int, compressStride: int
) -> Any:
    if not outputGrad.size:
        return None
    tokens, upstream = _tokens(actSeqLen, block, compressStride), outputGrad[:, None]
    shares = (upstream * weight[..., None]).reshape(tokens.size, -1)
    return folded(np.sum, shares, tokens.ravel(), len(input)).reshape(input.shape), (
        upstream * input[tokens]
    ).sum((0, 3))


def _cached_lengths(
    choose: Chooser, b: int, reach: int, pageBlockSize: int, compressBlockSize: int, compressStride: int
) -> Shape:
    """Most of them end a window."""
    most = reach * pageBlockSize
    full = range(compressBlockSize, most + 1, compressStride) or [1]
    return tuple(
        choose.pick((choose.pick(full), choose.pick(full), choose.integer(1, most))) for _ in range(b)
    )


def _fewest_slots(pages: int, pageBlockSize: int, compressBlockSize: int, compressStride: int) -> int:
    return (pages * pageBlockSize - compressBlockSize) // max(compressStride, 1) + 1


@_declare(
    "NsaCompressWithCache",
    Condition(
        _LENGTHS,
        lambda actSeqLen, b, reach, pageBlockSize: (
            len(actSeqLen) == b and all(0 < each <= reach * pageBlockSize for each in actSeqLen)
        ),
        "actSeqLen",
    ),
    Condition(
        NOT_OFFERED,
        lambda block, n, slots, fewest: block <= 64 and (n <= 50 or not n % 2) and slots >= fewest,
    ),
    along="pages",
    sizes={
        "pages": Size(affordable=17),
        "n": Size(promised=64, usual=(4,), whole=True),
        "b": Size(affordable=67, whole=True),
        "reach": Size(affordable=33, whole=True),
        "slots": Size(drawn=lambda fewest, b: max(fewest, b + 1), follows=True),
    },
    derived={"fewest": _fewest_slots},
    input=Moderate("pages pageBlockSize n 16*d"),
    slotMapping=Indices("b", below="slots", distinct=lambda: True, dtype="int32"),
    blockTable=Indices("b reach", below="pages", dtype="int32"),
    compressBlockSize=Limited(*_BLOCKS[:4], beyond=(0, 24)),
    compressStride=Follows("pages", _stride),
    actSeqLen=Follows("reach", _cached_lengths),
    actSeqLenType=[1],
    pageBlockSize=[64, 128],
    outputCache=Operand("slots n 16*d", dtype="input"),
)
def compress_with_cache(
    input: Any, weight: Any, slotMapping: Array, blockTable: Array, outputCache: Any, actSeqLen: Shape,
    block: int, compressStride: int, pageBlockSize: int,
) -> Any:  # fmt: skip
    """Only a sequence whose newest token ends a window writes its slot."""
    if len(np.unique(slotMapping)) < len(slotMapping):
        return None
    starts = np.array(actSeqLen, int) - block
    due = np.flatnonzero((starts >= 0) & (starts % compressStride == 0))
    page, place = np.divmod(starts[due, None] + np.arange(block), pageBlockSize)
    rows = np.arange(len(outputCache))
    rows[slotMapping[due]] = len(rows) + np.arange(due.size)
    return np.concatenate([outputCache, _compressed(input[blockTable[due[:, None], page], place], weight)])[
        rows
    ]


RECORDS = [compress, compress_grad, compress_with_cache]
