"""The operators that look up rows of a table, and their gradient."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.declaring.attributes import AnyNumber
from cases.declaring.domains import Indices, Operand, Optional
from cases.declaring.formula import Alternative
from cases.declaring.named_shapes import Condition
from cases.declaring.shorthands import without_result
from cases.declaring.sizes import Size
from cases.families.indexing.domains import Count, Offsets
from cases.families.indexing.record import FAR, ONE_AXIS, computing, drawn, index_shape, indexing
from oracles.bounds import Value, groups, scaled_sum

SUM, MEAN, MAX = range(3)
_NO_ROW = 2**64 - 1  # -1, as a uint64_t
_INDEX_DTYPES = ("int64", "int32", "int16", "int8", "uint8", "bool", "float32", "float16", "float64")


@indexing(
    "Embedding",
    far=(FAR, 1),
    along="v",
    weight="v d",
    indices=Indices("*i", below="v"),
    out=Operand("*i d", dtype="weight"),
    sizes={"i": drawn(lambda choose, v, d: index_shape(choose, v, v * d, range(8)))},
)
def embedding(weight: Any, indices: Any) -> Any:
    return weight[indices.astype(np.int64)]


def _table_lengths(a: Shape, d: int) -> list[int]:
    """From one row that takes every term to a table in which most rows get none."""
    count = math.prod(a)
    return [min(each, max(2**17 // max(d, 1), 3)) for each in (count // 4 + 3, 1, 2, 5, 2 * count + 1, 70001)]


@computing(
    "EmbeddingDenseBackward",
    far=(),
    along="a i",
    grad="*a d",
    indices=Indices("*i", below=lambda numWeights: min(numWeights, 2**62), dtype=_INDEX_DTYPES),
    numWeights=Count(_table_lengths),
    paddingIdx=Count(lambda numWeights: [_NO_ROW, _NO_ROW, 0, max(numWeights - 1, 0), numWeights // 2]),
    scaleGradByFreq=[False, True],
    out=Operand(lambda numWeights, d: (numWeights, d), dtype="grad"),
    sizes={"i": Size(drawn=lambda choose, a: choose.pick((a, a, (math.prod(a),))))},
    conditions=[
        Condition(
            "grad and indices differ in their number of rows",
            lambda a, i: math.prod(a) == math.prod(i),
            about="indices",
        ),
        Condition(
            "Atlas training scales only short rows",
            lambda line, scaleGradByFreq, d, numWeights: (
                line != "TRN" or not scaleGradByFreq or max(d, numWeights) <= 4096
            ),
        ),
    ],
)
def embedding_dense_backward(
    grad: Any, indices: Any, d: int, numWeights: int, paddingIdx: int, scaleGradByFreq: bool
) -> Any:
    rows = (indices.centre if isinstance(indices, Value) else indices).astype(np.int64).reshape(-1)
    live = rows != min(paddingIdx, numWeights)
    fold = scaled_sum if scaleGradByFreq else np.sum
    return groups.folded(fold, grad.reshape(rows.size, d)[live], rows[live], numWeights)


def _members(indices: Any, offsets: Any, bags: int, paddingIdx: int) -> tuple[Any, Any]:
    """The bag of each index, and the places of those that take part."""
    owners = np.searchsorted(offsets[:bags], np.arange(indices.size), "right") - 1
    return owners, np.flatnonzero(indices.astype(np.int64) != paddingIdx)


def _other_conventions(
    weight: Any, indices: Any, offsets: Any, mode: int, paddingIdx: int, bags: int, b: int, line: str
) -> Any:
    """The last of equal maxima wins, and an empty bag's is in row -1. As in torch, a sum counts nothing."""
    if mode in (SUM, MEAN):
        return None, None, np.zeros(b if line == "950" else bags, np.int64) if mode == SUM else None, None
    owners, live = _members(indices, offsets, bags, paddingIdx)
    rows = indices[live[::-1]]
    return None, None, None, groups.largest(weight[rows], owners[live[::-1]], bags, rows, -1)[1]


def _winners_shape(mode: int, bags: int, d: int, line: str) -> Shape:
    if mode in (SUM, MEAN):
        return (0 if line == "950" else bags,)
    return bags, d


def _has_a_narrow_count(call: Call) -> bool:
    outputs = {call.dtype_of(name) for name in call.signature.outputs}
    return "int64" in (call["indices"].dtype, call["offsets"].dtype) and "int32" in outputs


_COUNTS = ("indices", "offsets")


@computing(
    "EmbeddingBag",
    far=(),
    along="v n",
    weight="v d",
    indices=Indices("n", below="v"),
    offsets=Offsets(
        "b",
        end=lambda n: n,
        closed=lambda includeLastOffset: includeLastOffset,
        dtype=("indices", "int32", "int64"),
    ),
    scaleGradByFreq=[False],
    mode=AnyNumber(SUM, MEAN, MAX, MEAN, MAX, 3),
    sparse=[False],
    perSampleWeights=Optional("n", dtype="weight"),
    includeLastOffset=[False, True],
    paddingIdx=AnyNumber(lambda v: [-1, -1, 0, v - 1, v // 2]),
    output=Operand(lambda bags, d: (bags, d), dtype="weight"),
    offset2bag=Operand("n", dtype=_COUNTS),
    bagSize=Operand(lambda bags, b, line: (b if line == "950" else bags,), dtype=_COUNTS),
    maxIndices=Operand(_winners_shape, dtype=_COUNTS, is_scratch=lambda mode: mode in (SUM, MEAN)),
    derived={"bags": lambda b, includeLastOffset: b - includeLastOffset},
    sizes={
        "n": Size(drawn=lambda choose, v, d: index_shape(choose, v, v * d, ONE_AXIS)[0], affordable=2**17),
        "b": Size(
            drawn=lambda choose, n, includeLastOffset: (
                choose.pick((2, 1, 3, n // 4 + 1, n + 2)) + includeLastOffset
            ),
            affordable=2**17,
        ),
    },
    conditions=[
        Condition("offsets names no bag", lambda bags: bags > 0, about="includeLastOffset"),
        Condition("paddingIdx names no row", lambda v, paddingIdx: -1 <= paddingIdx < v, about="paddingIdx"),
        Condition(
            "only a sum takes perSampleWeights",
            lambda mode, absent: mode == SUM or "perSampleWeights" in absent,
            about="perSampleWeights",
            id="weighted-mode",
        ),
        without_result(
            "narrow-count", "an output has a narrower dtype than indices or offsets", _has_a_narrow_count
        ),
    ],
    judged={"alternatives": [Alternative(_other_conventions)]},
)
def embedding_bag(
    weight: Any,
    indices: Any,
    offsets: Any,
    mode: int,
    perSampleWeights: Any,
    paddingIdx: int,
    bags: int,
    b: int,
    line: str,
) -> Any:
    owners, live = _members(indices, offsets, bags, paddingIdx)
    terms, sizes = weight[indices[live]], np.bincount(owners[live], minlength=bags)
    if perSampleWeights is not None:
        terms = terms * perSampleWeights[live, None]
    if mode in (SUM, MEAN):
        output, winners = groups.folded(scaled_sum if mode else np.sum, terms, owners[live], bags), None
    else:
        output, winners = groups.largest(terms, owners[live], bags, indices[live], 0)
    # On Ascend 950, bagSize has an element for the last offset too, which nothing defines.
    return output, owners, None if line == "950" and b > bags else sizes, winners


RECORDS = [embedding, embedding_dense_backward, embedding_bag]
