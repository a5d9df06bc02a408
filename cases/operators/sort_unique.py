"""The operators that drop repeated elements or slices. As in torch, each NaN differs from all others."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import Array
from cases.declaring.attributes import Axis
from cases.declaring.domains import Operand
from cases.declaring.predicates import either, everywhere
from cases.declaring.record import operator
from cases.declaring.shorthands import without_result
from cases.declaring.sizes import Known, Slot
from cases.declaring.sparing import sparing
from cases.declaring.truths import Breach, Tested
from cases.declaring.ways import Declare
from cases.inputs.ordered_rows import OrderedRows
from cases.inputs.randomness import Chooser
from cases.operators.sort import OrderedInputs, in_range
from oracles.indexing.moves import with_item
from oracles.indexing.places import same

NO_DIM = 1000
"""What torch_npu sends for None."""
Keys = Callable[[Array], Array]
"""Given slices as rows, it numbers their groups from 0, in the order of the result."""
_FLAG = [True, False]


class _AxisOrNone(Axis):
    def draw(self, known: Known, choose: Chooser) -> Any:
        return super().draw(known, choose) if known["s"] and choose.integer(0, 1) else NO_DIM

    def allows(self, value: Any, known: Known) -> bool:
        return value == NO_DIM or (bool(known["s"]) and super().allows(value, known))

    def meaning(self, value: Any, known: Known) -> Any:
        return None if value == NO_DIM else super().meaning(value, known)

    def slots(self, axis: Any, known: Known) -> Iterator[Slot]:
        return (("s", k) for k in range(len(known["s"])) if axis in (None, k))


def _slices(x: Array, axis: int) -> Array:
    return np.moveaxis(x, axis, 0).reshape(x.shape[axis], -1)


def _with_equal_slices(self: Array, dim: int | None) -> Array | None:
    """Of each three, the second repeats the first, but for its last element now and then."""
    if dim is None or not self.ndim or self.size == self.shape[dim]:
        return None
    slices = _slices(self, dim).copy()
    slices[5::6] = slices[0]
    slices[1::6], slices[4::6, :-1] = slices[:-1:6], slices[3:-1:6, :-1]
    return np.moveaxis(slices.reshape(np.moveaxis(self, dim, 0).shape), 0, dim)


def _ranks(rows: Array) -> Array:
    """Each step ranks the pairs of neighbouring columns."""
    ranks = np.unique(rows, return_inverse=True, equal_nan=False)[1].reshape(rows.shape)
    if (width := rows.shape[1]) == 1:
        return ranks[:, 0]
    ranks = np.pad(ranks, ((0, 0), (0, width % 2)))
    return _ranks(ranks[:, ::2] * rows.size + ranks[:, 1::2])


def _with_two_zeros(rows: Array) -> Array:
    return _ranks(np.column_stack([_ranks(rows), np.signbit(rows)]))


def _runs(rows: Array) -> Array:
    return np.append(0, (rows[1:] != rows[:-1]).any(1).cumsum())


def _grouped(x: Array, axis: int, keys_of: Keys, in_order: bool) -> list[Tested]:
    """The values, the inverse and the counts."""
    slices = _slices(x, axis)
    keys = keys_of(slices)
    sizes = np.bincount(keys)
    shape, wanted = with_item(x.shape, axis, sizes.size), np.empty_like(slices[: sizes.size])
    wanted[keys] = slices

    def filled(values: Array) -> Array:
        return _slices(values.reshape(-1)[: wanted.size].reshape(shape), axis)

    def order(values: Array) -> Array:
        return np.argsort(keys_of(filled(values)))

    def distinct(values: Array, *others: Array) -> Iterator[Breach | None]:
        found = filled(values) if in_order else filled(values)[order(values)]
        yield everywhere("not-unique", "each different value once, in its order", same(found, wanted), found)

    def inverse(values: Array, places: Array, *others: Array) -> Iterator[Breach | None]:
        yield in_range(places, sizes.size)
        flat = places.reshape(-1)
        holds = same(filled(values)[flat], slices).all(1) & ((flat == keys) | (keys_of is not _runs))
        holds &= np.bincount(flat)[flat] == sizes[keys]  # no two NaNs share a place
        yield everywhere(
            "wrong-index", "the place of this element's value", holds.reshape(places.shape), places
        )

    def counts(values: Array, places: Array, found: Array) -> Iterator[Breach | None]:
        holds = found[: sizes.size] == sizes[np.argsort(order(values))]
        yield everywhere("wrong-count", "how often this value occurs", holds, found[: sizes.size])

    return [
        Tested(distinct, wanted.size, shapes=[shape]),
        Tested(inverse),
        Tested(counts, sizes.size, shapes=[sizes.shape]),
    ]


def _of_elements(self: Array, sorted: bool, line: str, aclnn: bool) -> list[Tested]:
    """The pages let Atlas A2 and A3 keep both zeros."""
    readings = [_grouped(self.reshape(-1), 0, _ranks, sorted)]
    if aclnn and line in ("A2", "A3") and np.unique(np.signbit(self[self == 0])).size > 1:
        readings.append(_grouped(self.reshape(-1), 0, _with_two_zeros, sorted))
    return list(map(either, *readings))


def _flat(s: Shape, dim: int | None) -> Shape:
    return (math.prod(s) if dim is None or not s else s[dim],)


def _unique(
    c_name: str, no_inverse: Callable[..., bool], no_counts: Callable[..., bool], **record: Any
) -> Declare:
    places = functools.partial(Operand, dtype="int64", packed=True)
    return operator(
        c_name,
        family="sort",
        defaults={"dim": None},
        judged={"exact": True},
        self=Operand("*s", saved=_with_equal_slices),
        sorted=_FLAG,
        returnInverse=_FLAG,
        returnCounts=_FLAG,
        valueOut=Operand(lambda s, dim: _flat(s, dim) if dim is None else s, dtype="self", packed=True),
        inverseOut=places(lambda s, dim: s if dim is None else _flat(s, dim), is_scratch=no_inverse),
        countsOut=places(_flat, is_scratch=no_counts),
        **{"rows": OrderedRows(), **record},
    )


def _without_inverse(returnInverse: bool) -> bool:
    return not returnInverse


def _without_counts(returnCounts: bool) -> bool:
    return not returnCounts


_INVERSE_SHAPE = without_result(
    "inverse-shape",
    "returnInverse is true, and inverseOut does not have the shape of self",
    lambda call: call["returnInverse"] and call["inverseOut"].shape != call.input.shape,
)
_COUNTS_SHAPE = without_result(
    "counts-shape",
    "returnCounts is true, and countsOut does not have the shape of valueOut",
    lambda call: call["returnCounts"] and call["countsOut"].shape != call.output.shape,
)


@_unique(
    "Unique",
    _without_inverse,
    lambda: True,
    along="s",
    conditions=[_INVERSE_SHAPE],
    options={"shares_kernel": True},
)
def unique(self: Array, sorted: bool, line: str, aclnn: bool) -> Any:
    return (*_of_elements(self, sorted, line, aclnn)[:2],)


@_unique(
    "Unique2",
    lambda returnInverse, returnCounts, line, s: (
        not returnInverse and (not returnCounts or (line, len(s)) == ("950", 1))
    ),
    _without_counts,
    along="s",
    conditions=[_INVERSE_SHAPE, _COUNTS_SHAPE],
)
def unique2(self: Array, sorted: bool, line: str, aclnn: bool) -> Any:
    values, inverse, counts = _of_elements(self, sorted, line, aclnn)
    # A caller takes the number of counts from valueOut.
    return values, inverse, replace(counts, shapes=[*counts.shapes, (self.size,)])


@_unique("UniqueConsecutive", _without_inverse, _without_counts, dim=_AxisOrNone("s"))
def unique_consecutive(self: Array, dim: int | None) -> Any:
    return (
        (*_grouped(self.reshape(-1) if dim is None else self, dim or 0, _runs, True),) if self.size else None
    )


@_unique(
    "UniqueDim",
    _without_inverse,
    lambda: False,
    dim=Axis("s"),
    rows=OrderedRows(without=("bits", "ordered", "specials")),
)
def unique_dim(self: Array, sorted: bool, dim: int) -> Any:
    """Slices with NaN have no order, in torch either."""
    return (*_grouped(self, dim, _ranks, sorted),) if self.size and (self == self).all() else None


RECORDS = [sparing(each, OrderedInputs) for each in (unique, unique2, unique_consecutive, unique_dim)]
