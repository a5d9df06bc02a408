"""The operators that find a value's place in an ascending sequence."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import DTYPES, FLOATS, Array, convert, raw
from cases.declaring.attributes import AnyNumber
from cases.declaring.domains import Indices, Operand
from cases.declaring.formula import Alternative
from cases.declaring.operator import Operator
from cases.declaring.record import operator
from cases.declaring.shorthands import Dtypes, without_result
from cases.declaring.sizes import Known, Size
from cases.declaring.sparing import sparing
from cases.inputs.ordered_rows import OrderedRows
from cases.operators.sort import OrderedInputs
from oracles.casts import comparable


class _Ascending(Operand):
    """Without NaN, which has no place in it. With a sorter, it may have any order."""

    def fitted(self, values: Array, known: Known) -> Array:
        plain = np.fmin(comparable(values), np.inf) if values.dtype.name in FLOATS else values
        is_sorted = values.ndim and "sorter" in known.get("absent", ())
        return convert(np.sort(plain, kind="stable") if is_sorted else plain, values.dtype.name)


class _Rising(_Ascending):
    """No two are equal."""

    def suits(self, shape: Shape, known: Known) -> bool:
        return math.prod(shape) <= 1 << 8 * DTYPES[known["dtypes"]["sortedSequence"]].size

    def fitted(self, values: Array, known: Known) -> Array:
        if values.dtype.kind == "c":  # only a call that tests a status has them
            return values
        # Adding 0 leaves one kind of zero, since which of the two np.unique keeps depends on the CPU.
        own, one = np.unique(comparable(super().fitted(values, known)) + 0), convert([1], values.dtype.name)
        ladder = (raw(one) + np.arange(values.size).astype(raw(one).dtype)).view(values.dtype)
        more = np.setdiff1d(comparable(ladder), own)[: values.size - own.size]
        return convert(np.resize(np.union1d(own, more), values.shape), values.dtype.name)


class _AsOutNeeds(AnyNumber):
    def edges(self, known: Known, drawn: Any) -> Iterator[Any]:
        yield from (False, True)


def _names_another_dtype(call: Call) -> bool:
    return call.output.dtype != ("int32" if call["outInt32"] else "int64")


def _with_hits(self: Array, sortedSequence: Array) -> Array | None:
    """Every other value is one of its sequence, from the last one down to the first."""
    if not (self.ndim and sortedSequence.size):
        return None
    places = np.linspace(sortedSequence.shape[-1] - 1, 0, self.shape[-1]).astype(np.int64)
    return np.where(np.arange(places.size) % 2, self, sortedSequence[..., places])


def _places(sequence: Array, x: Array, right: bool) -> Array:
    """The first place whose element is not below x, or is above it. NaN has none, and so comes last."""
    if (sequence.dtype.kind == "f") != (x.dtype.kind == "f"):
        sequence, x = sequence.astype(np.longdouble), x.astype(np.longdouble)
    size, rows = sequence.shape[-1], x if sequence.ndim > 1 else x.reshape(-1)
    passed = np.zeros(rows.shape, np.int64)
    for bit in reversed(range(size.bit_length())):
        further = np.minimum(passed + 2**bit, size)
        last = np.take_along_axis(sequence, further - 1, -1)
        passed = np.where(last > rows if right else last >= rows, passed, further)
    return passed.reshape(x.shape)


def _in_order(sequence: Array, sorter: Array | None) -> Array:
    return sequence if sorter is None else np.take_along_axis(sequence, sorter, -1)


def _exactly(sortedSequence: Array, self: Any, right: bool, sorter: Array | None) -> Any:
    sequence = _in_order(sortedSequence, sorter)
    return _places(sequence, np.asarray(self), right) if (sequence == np.sort(sequence)).all() else None


def _promoted(sortedSequence: Array, self: Any, right: bool, sorter: Any, dtypes: Dtypes) -> Any:
    """An integer beside a float, or a scalar beside a tensor, may be rounded to the common dtype first."""
    floats = [each for each in (dtypes["sortedSequence"], dtypes["self"]) if each in FLOATS]
    if floats and not isinstance(self, np.ndarray):
        floats = [dtypes["sortedSequence"] if sortedSequence.dtype.kind == "f" else "float32"]
    if len(floats) != 1:
        return None
    sequence, x = (comparable(convert(each, floats[0])) for each in (sortedSequence, self))
    return _places(_in_order(sequence, sorter), x, right)


def _search(c_name: str, shape: str, out: str, **record: Any) -> Operator:
    declare = operator(
        c_name,
        family="sort",
        along="n",
        rows=OrderedRows(without=("bits", "ordered")),
        defaults={"sorter": None},
        outInt32=_AsOutNeeds(lambda dtypes: [dtypes["out"] == "int32"]),
        right=[False, True],
        sorter=Indices(
            shape,
            below="n",
            optional=True,
            saved=lambda sortedSequence: sortedSequence.argsort(kind="stable"),
        ),
        out=Operand(out, usual_dtype=lambda dtype: "int64"),
        conditions=[without_result("out-int32", "out's dtype is not that of outInt32", _names_another_dtype)],
        judged={
            "exact": True,
            "orders": True,
            "what": "the place in the sequence",
            "alternatives": [Alternative(_promoted)],
        },
        **{"sortedSequence": _Ascending(shape), **record},
    )
    return sparing(declare(_exactly), OrderedInputs)


RECORDS = [
    _search(
        "SearchSorted",
        "n | *b n",
        "*s | *b m",
        self=Operand("*s | *b m", saved=_with_hits),
        sizes={"b": Size(ranks=range(1, 8))},
    ),
    _search("SearchSorteds", "n", "1", self=AnyNumber(2, 0, -3, 1, 2.5, 1.5, 100, 2**28 + 3, 2**60 + 3)),
    _search(
        "Bucketize",
        "n",
        "*s",
        self=Operand("*s", saved=_with_hits),
        sortedSequence=_Rising("n"),
        sizes={"n": Size(affordable=4099)},
        options={"renamed": lambda name: "sortedSequence" if name == "boundaries" else name},
    ),
]
