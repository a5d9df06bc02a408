"""The operators that spread each element over several places."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.declaring.attributes import Axis, OneOf
from cases.declaring.domains import Indices, Operand
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.sizes import Size
from cases.families.indexing.domains import AfterDim, Count, Counts, Derived, Offsets, Skipped
from cases.families.indexing.record import UP_TO_ONE_AXIS, computing, indexing, length
from oracles.bounds import groups
from oracles.indexing.moves import with_item


def _factors(s: Shape) -> list[int]:
    """Small tensors also get long runs."""
    return [each for each in (2, 1, 3, 17, 67, 1031) if each < 3 or each * math.prod(s) <= 2**15]


def _totals(count: int, s: Shape) -> list[int]:
    return [*(count * each for each in _factors(s)), count // 2 + 1, count + 3]


def _repeated(self: Any, repeats: Any, dim: int | None) -> Any:
    return np.repeat(self, np.reshape(repeats, -1).astype(np.int64), dim)


# `count` is the number of elements or slices that are repeated.
_REPEATS = Counts("*r", total=lambda outputSize: outputSize, elements=lambda count: count)
_ONE_OR_EACH = Size(
    drawn=lambda choose, count: choose.pick(((count,), (count,), (1,), ())), ranks=UP_TO_ONE_AXIS
)
_FIT = [
    Condition(
        "repeats has neither one count nor one for each",
        lambda r, count: math.prod(r) in (1, count),
        about="repeats",
    ),
    Condition(
        "no such repeats give outputSize",
        lambda r, count, outputSize: math.prod(r) > 1 or (outputSize % count if count else outputSize) == 0,
        about="outputSize",
    ),
]
_FLAT_OUT = Operand(lambda outputSize: (outputSize,), dtype="self")
_LONGER_OUT = Operand(lambda s, dim, outputSize: with_item(s, dim, outputSize), dtype="self")
_HAS_AN_AXIS = Size(ranks=range(1, 9))


def _repeat(version: str, **record: Any) -> Operator:
    declare = indexing(f"RepeatInterleave{version}", far=(), defaults={"dim": None}, self="*s", **record)
    return declare(_repeated)


repeat_interleave = _repeat(
    "",
    repeats=_REPEATS,
    outputSize=Count(lambda s: _totals(math.prod(s), s)),
    out=_FLAT_OUT,
    derived={"count": lambda s: math.prod(s)},
    sizes={"r": _ONE_OR_EACH},
    conditions=_FIT,
)
repeat_interleave_with_dim = _repeat(
    "WithDim",
    repeats=_REPEATS,
    dim=Axis("s"),
    outputSize=AfterDim(lambda s, dim: _totals(length(s, dim), s)),
    out=_LONGER_OUT,
    derived={"count": length},
    sizes={"s": _HAS_AN_AXIS, "r": _ONE_OR_EACH},
    conditions=_FIT,
)
repeat_interleave_int = _repeat(
    "Int",
    repeats=Count(_factors),
    outputSize=Derived(lambda s, repeats: [math.prod(s) * repeats]),
    out=_FLAT_OUT,
)
repeat_interleave_int_with_dim = _repeat(
    "IntWithDim",
    repeats=Count(_factors),
    dim=Axis("s"),
    outputSize=Derived(lambda s, dim, repeats: [length(s, dim) * repeats]),
    out=_LONGER_OUT,
    sizes={"s": _HAS_AN_AXIS},
)


@computing(
    "RepeatInterleaveTensor",
    far=(),
    repeats=Counts("n", total=lambda outputSize: outputSize, elements=lambda: 1),
    outputSize=Count(lambda n: _totals(n, (n,))),
    out=Operand(lambda outputSize: (outputSize,), dtype="repeats"),
    conditions=[
        Condition(
            "no such repeats give outputSize", lambda n, outputSize: n or not outputSize, about="outputSize"
        ),
        Condition("outputSize is above 2^22", lambda outputSize: outputSize <= 2**22),
    ],
)
def repeat_interleave_tensor(repeats: Any) -> Any:
    return np.repeat(np.arange(repeats.size), repeats.astype(np.int64))


def _counts(rows: int, repeats: Any) -> Any:
    """One count alone stands for as many as there is room for."""
    counts = repeats.astype(np.int64).reshape(-1)
    return counts if counts.size > 1 else np.repeat(counts, rows // max(int(counts[0]), 1))


def _summed_shape(yGrad: Any, repeats: Any, axis: int) -> Shape | None:
    if repeats.dtype.kind not in "iu":
        return None
    shape = yGrad.shape or (1,)
    return with_item(shape, axis % len(shape), _counts(shape[axis], repeats).size)[
        : yGrad.ndim or repeats.size - 1
    ]


@computing(
    "RepeatInterleaveGrad",
    far=(),
    along="s r",
    yGrad="*s",
    repeats=Counts("*r", total=lambda s, axis: length(s, axis)),
    axis=Axis("s"),
    out=Operand(lambda s, axis, r: with_item(s, axis, math.prod(r)), dtype="yGrad"),
    sizes={
        "r": Size(
            drawn=lambda choose, s, axis: choose.pick(((3,), (2,), (length(s, axis) // 3 + 2,), (1,), ())),
            ranks=UP_TO_ONE_AXIS,
        )
    },
    conditions=[Condition("repeats is empty", lambda r: 0 not in r, about="repeats", id="no-repeats")],
    result=_summed_shape,
)
def repeat_interleave_grad(yGrad: Any, repeats: Any, axis: int) -> Any:
    rows, counts = np.moveaxis(yGrad, axis, 0), _counts(yGrad.shape[axis], repeats)
    owners = np.repeat(np.arange(counts.size), counts)
    sums = groups.folded(np.sum, rows.reshape(len(rows), math.prod(rows.shape[1:])), owners, counts.size)
    return np.moveaxis(sums.reshape(counts.size, *rows.shape[1:]), 0, axis)


_PARTS: dict[str, Any] = {
    "end": lambda outputSize: outputSize,
    "closed": lambda: True,
    "shortest": 1,
    "dtype": "permute",
}


@computing(
    "ExpandIntoJaggedPermute",
    far=(),
    permute=Indices("n", below="n"),
    inputOffset=Offsets(lambda n: (n + 1,), **_PARTS),
    outputOffset=Offsets(lambda n: (n + 1,), **_PARTS),
    outputSize=Count(lambda n: _totals(n, (n,))),
    outputPermuteOut=Operand(lambda outputSize: (outputSize,), dtype="permute"),
    conditions=[
        Condition(
            "no such offsets give outputSize",
            lambda n, outputSize: 0 < n <= outputSize < 2**30,
            about="outputSize",
        )
    ],
)
def expand_into_jagged_permute(permute: Any, inputOffset: Any, outputOffset: Any, outputSize: int) -> Any:
    shifts = inputOffset[permute.astype(np.int64)] - outputOffset[:-1]
    return np.arange(outputSize) + np.repeat(shifts, np.diff(outputOffset))


_ONE_VALUE = Size(drawn=lambda choose: choose.pick(((1,), (1,), (2,), (1, 1), (2, 3))), affordable=64)


@indexing(
    "OneHot",
    far=(),
    self=Skipped("*s", below="numClasses"),
    numClasses=Count(
        lambda s: [
            each for each in (3, 1, 2, 10, 33, 1031, 70001) if each < 4 or each * math.prod(s) <= 2**18
        ]
    ),
    onValue=Operand("*p", dtype="out"),
    offValue=Operand("*q", dtype="out"),
    axis=OneOf(lambda s: [-1, *range(len(s) + 1)]),
    out=Operand(
        lambda s, place, numClasses: (*s[:place], numClasses, *s[place:]),
        usual_dtype=lambda first: "float32" if first == "int32" else first,
    ),
    derived={"place": lambda s, axis: axis % (len(s) + 1)},
    sizes={"p": _ONE_VALUE, "q": _ONE_VALUE},
    conditions=[
        Condition(
            "self is empty, and numClasses is 0",
            lambda s, numClasses: numClasses or 0 not in s,
            about="numClasses",
        ),
        Condition("onValue or offValue is empty", lambda p, q: 0 not in (*p, *q), about="onValue"),
    ],
)
def one_hot(self: Any, numClasses: int, onValue: Any, offValue: Any, place: int) -> Any:
    marks = np.moveaxis(self[..., None] == np.arange(numClasses), -1, place)
    return np.where(marks, onValue.flat[0], offValue.flat[0])


RECORDS = [
    *(repeat_interleave, repeat_interleave_with_dim, repeat_interleave_int, repeat_interleave_int_with_dim),
    *(repeat_interleave_tensor, repeat_interleave_grad, expand_into_jagged_permute, one_hot),
]
