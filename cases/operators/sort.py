"""The operators that put elements in order. As in torch, NaN is the largest, and both zeros are equal."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import Operands, Shape, Typing
from cases.abi.dtypes import Array
from cases.declaring.attributes import AnyNumber
from cases.declaring.domains import Operand
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.parts import Problems
from cases.declaring.predicates import everywhere
from cases.declaring.record import operator
from cases.declaring.shorthands import Dtypes
from cases.declaring.sizes import Known
from cases.declaring.sparing import SmallInputs, sparing
from cases.declaring.truths import Breach, Tested
from cases.families.reduction.folding import DIM, FLAG, examples_for, folded, length
from cases.inputs.levels import Level
from cases.inputs.ordered_rows import OrderedRows
from cases.inputs.randomness import Stream
from cases.messages import msg
from oracles.indexing.moves import with_item
from oracles.indexing.places import same

_EXACT = {"exact": True, "orders": True, "what": "the element of this rank"}
_sorting = functools.partial(operator, family="sort", rows=OrderedRows(), judged=_EXACT, self="*s")
_ONE_BFLOAT16 = "self is bfloat16, and the axis to sort has one element"
_NO_ELEMENT = Condition("a dimension to reduce is empty", length, "self", "empty-axis")
# The experts of a router, and the vocabulary of a language model.
_IN_MODELS = [((64, 8), 2), ((64, 64), 6), ((33, 256), 8), ((2, 151936), 50), ((3, 32000), 1024)]


class OrderedInputs(SmallInputs):
    """Only the designed rows and the examples are large, since each call is sorted several times."""

    SETS_LONG_AXES = True

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        has_widths = typing[0] in ("float32", "float16") and not self.operator.is_twin
        return {
            name: each
            for name, each in super().value_sets(typing, level).items()
            if has_widths or name != "widths"
        }


class _OfAKernel(OrderedInputs):
    """The other operators call these two."""

    MOST_ELEMENTS = 2**17


class _Count(AnyNumber):
    """Of elements along dim."""

    FOLLOWS_SIZES = True

    def uses(self) -> tuple[str, ...]:
        return ("s",)

    def _most(self, known: Known) -> int:
        return length(known["s"], DIM.meaning(known["dim"], known))

    def values(self, known: Known) -> list[int]:
        most = self._most(known)
        return [min(each, most) for each in (*self.given, most, most // 2 + 1, max(most - 1, 1))]

    def allows(self, value: Any, known: Known) -> bool:
        return bool(0 <= value <= self._most(known))

    def edges(self, known: Known, drawn: Any) -> Iterator[Any]:
        yield from (0, -1, *super().edges(known, drawn))


_COUNT = _Count(2, 1, 8, 17, 100, 1025)


def _outputs(shape: Any) -> dict[str, Any]:
    return {"valuesOut": Operand(shape, dtype="self"), "indicesOut": Operand(shape, dtype="int64")}


def in_range(indices: Array, end: int) -> Breach | None:
    what = msg("an index from 0 to {last}", last=end - 1)
    return everywhere("wrong-index", what, (indices >= 0) & (indices < end), indices)


def none_twice(indices: Array, axis: int) -> Breach | None:
    ordered = np.sort(indices, axis)
    holds = np.diff(ordered, axis=axis, prepend=-1) != 0
    return everywhere("repeated-index", "no index twice among the sorted indices", holds, ordered)


def _pointing(x: Array, dim: int, wanted: Array, stable: bool = False, in_order: bool = True) -> Tested:
    """Indices of the wanted values. Without `in_order`, those are ascending, and may come in any order."""

    def tests(*outputs: Array) -> Iterator[Breach | None]:
        indices = outputs[-1].reshape(wanted.shape)
        yield in_range(indices, x.shape[dim])
        found = np.take_along_axis(x, indices, dim)
        is_right = same(found if in_order else np.sort(found, dim), wanted)
        yield everywhere("wrong-index", "the index of an element of this rank", is_right, indices)
        yield none_twice(indices, dim)
        if stable:
            rises = np.diff(indices, axis=dim, prepend=-1) > 0
            holds = rises | ~same(wanted, np.roll(wanted, 1, dim))
            yield everywhere(
                "unstable", "a later index than that of the equal element before", holds, indices
            )

    return Tested(tests)


def _first(x: Array, dim: int, count: int, descending: bool) -> Array:
    ordered = np.sort(x, dim)
    return (np.flip(ordered, dim) if descending else ordered)[(*[slice(None)] * dim, slice(count))]


@_sorting(
    "Topk",
    dim=DIM,
    k=_COUNT,
    largest=[True, False],
    sorted=[True, False],
    **_outputs(lambda s, dim, k: with_item(s, dim, k) if s else ()),
    conditions=[Condition("sorted is false", lambda sorted: sorted)],
    examples=[
        *examples_for(DIM),
        *((s, {"dim": -1, "k": k, "largest": True, "sorted": each}) for s, k in _IN_MODELS for each in FLAG),
    ],
)
def topk(self: Array, k: int, dim: int, largest: bool, sorted: bool) -> Any:
    wanted = _first(self, dim, k, largest)
    if sorted:
        return wanted, _pointing(self, dim, wanted)

    def paired(values: Array, indices: Array) -> Iterator[Breach | None]:
        found = np.take_along_axis(self, indices.reshape(wanted.shape).clip(0, self.shape[dim] - 1), dim)
        yield everywhere("wrong-value", "the element that its index names", same(values, found), values)

    return Tested(paired), _pointing(self, dim, np.sort(wanted, dim), in_order=False)


class _WithLongestRows(_OfAKernel):
    """The vendor's Topk has a path of its own for more than ten million elements."""

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        def longest(stream: Stream) -> Iterator[Operands]:
            row, *_ = self.order_sensitive(typing, (2**16 + 1,), stream)
            row = np.resize(row, 10**7 + 1)
            row[-2:] = np.inf, -np.inf
            return ((row, 1, 0, largest, True) for largest in FLAG)

        is_sent = typing == self.operator.plain_typing and level != "smoke"
        return super().value_sets(typing, level) | ({"longest": longest} if is_sent else {})


def _sorts_bfloat16(s: Shape, dim: int, dtypes: Dtypes) -> bool:
    return dtypes["self"] != "bfloat16" or length(s, dim) != 1


@_sorting(
    "Sort",
    stable=[True, False],
    dim=DIM,
    descending=FLAG,
    **_outputs("*s"),
    conditions=[
        Condition(
            _ONE_BFLOAT16, lambda s, dim, dtypes, line: line == "950" or _sorts_bfloat16(s, dim, dtypes)
        )
    ],
    examples=examples_for(DIM),
)
def sort(self: Array, stable: bool, dim: int, descending: bool) -> Any:
    wanted = _first(self, dim, self.shape[dim], descending)
    return wanted, _pointing(self, dim, wanted, stable)


@_sorting(
    "Argsort",
    dim=DIM,
    descending=FLAG,
    out=Operand("*s", dtype="int64"),
    conditions=[Condition(_ONE_BFLOAT16, _sorts_bfloat16, "self", "one-bfloat16")],
    examples=examples_for(DIM),
)
def argsort(self: Array, dim: int, descending: bool) -> Any:
    return _pointing(self, dim, _first(self, dim, self.shape[dim], descending))


def _at_rank(x: Array, dim: int, ranks: Any) -> tuple[Array, Tested]:
    wanted = np.take_along_axis(np.sort(x, dim), np.broadcast_to(ranks, with_item(x.shape, dim, 1)), dim)
    return wanted, _pointing(x, dim, wanted)


@_sorting(
    "Kthvalue",
    dim=DIM,
    k=_COUNT,
    keepdim=[True, False],
    **_outputs(lambda s, dim, keepdim: folded(s, dim, keepdim)),
    conditions=[Condition("k is 0, which names no element", lambda k: k, "k", "k-zero")],
    examples=examples_for(DIM),
)
def kthvalue(self: Array, k: int, dim: int) -> Any:
    return _at_rank(self, dim, k - 1)


def _medians(c_name: str, out: str, rank: Callable[[Array, int], Array]) -> Iterator[Operator]:
    """`rank` gets the number of NaNs in each row, and the rows' length."""

    def along(self: Array, dim: int) -> tuple[Array, Tested]:
        return _at_rank(self, dim, rank((self != self).sum(dim, keepdims=True), self.shape[dim]))

    output: dict[str, Any] = {out: Operand("1", dtype="self")}
    yield _sorting(
        c_name,
        along="s",
        **output,
        conditions=[
            replace(_NO_ELEMENT, holds=lambda s: all(s)),
            Condition(_ONE_BFLOAT16, lambda s, dtypes: _sorts_bfloat16(s, len(s) - 1, dtypes)),
        ],
    )(lambda self: along(self.reshape(-1), 0)[0])
    yield _sorting(
        f"{c_name}Dim",
        dim=DIM,
        keepDim=FLAG,
        **_outputs(folded),
        conditions=[_NO_ELEMENT, Condition(_ONE_BFLOAT16, _sorts_bfloat16)],
        examples=examples_for(DIM),
    )(along)


_ON_A_SORT = [
    *(argsort, kthvalue),
    *_medians("Median", "valuesOut", lambda nans, size: np.where(nans, size - 1, (size - 1) // 2)),
    *_medians("NanMedian", "out", lambda nans, size: np.maximum(size - nans - 1, 0) // 2),
]
RECORDS = [
    *(sparing(topk, _WithLongestRows), sparing(sort, _OfAKernel)),
    *(sparing(replace(each, shares_kernel=True), OrderedInputs) for each in _ON_A_SORT),
]
