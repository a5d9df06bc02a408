"""The operators that write or combine whole slices at the places which indices name."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.declaring.attributes import AnyNumber, Axis, OneOf
from cases.declaring.domains import Indices, Operand, Optional
from cases.declaring.formula import Alternative
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.shorthands import Dtypes, must_fit
from cases.declaring.sizes import Size
from cases.families.indexing.domains import AnyFill, Divisors, IndexList, Mask, Skipped
from cases.families.indexing.record import (
    FAR,
    NO_COORDINATES,
    ONE_AXIS,
    UP_TO_ONE_AXIS,
    along_dim,
    computing,
    drawn,
    index_shape,
    indexing,
    length,
    tuples_shape,
)
from cases.inputs.randomness import Chooser
from cases.operators.index_gather import FITS_THE_RANK, INTO_DIM
from cases.operators.index_scatter import in_dtype
from oracles.bounds import Value, stored
from oracles.indexing import scattering
from oracles.indexing.moves import FILL, with_item

_OUT = Operand("*s", dtype="self")
_SOURCE = Operand(lambda s, dim, i: with_item(s, dim, math.prod(i))[: len(s)], dtype="self")
_ONE_FOR_A_SCALAR = Condition(
    "self has rank 0, and index has not just one element", lambda s, i: s or math.prod(i) == 1, about="index"
)


def _added(self: Any, dim: int, index: Any, source: Any, alpha: Any) -> Any:
    if alpha is None:
        return None
    if alpha != 1:
        is_float = isinstance(source, Value)
        source = stored(source * alpha.real, source.dtype) if is_float else source * source.dtype.type(alpha)
    return scattering.updated(self, scattering.slices(self.shape, dim, index.reshape(-1)), source, np.add)


def _index_add(self: Any, dim: int, index: Any, source: Any, alpha: Any, dtypes: Dtypes) -> Any:
    """The page casts alpha to self's dtype."""
    return _added(self, dim, index, source, in_dtype(alpha, dtypes["self"]))


def _with_all_digits(self: Any, dim: int, index: Any, source: Any, alpha: Any) -> Any:
    return _added(self, dim, index, source, alpha if isinstance(self, Value) else None)


def _fast_mode(self: Any, dim: int, index: Any, source: Any, mode: int) -> Any:
    """It ignores alpha, unless the caller has turned determinism on."""
    return _added(self, dim, index, source, None if mode else 1)


def _has_a_fast_mode(s: Shape, dim: int, dtypes: Dtypes) -> bool:
    is_listed = dtypes["self"] in ("float32", "float16", "bfloat16", "int32", "int16")
    return is_listed and (len(s), dim % 2) == (2, 0)


_ADDING: dict[str, Any] = {
    "along": "i",
    "self": "*s",
    "dim": Axis("s"),
    "index": INTO_DIM,
    "source": _SOURCE,
    "alpha": AnyNumber(2, 1, 1, -3, 0.3),
}
index_add = computing(
    "IndexAdd",
    **_ADDING,
    out=_OUT,
    sizes={"i": along_dim(UP_TO_ONE_AXIS)},
    conditions=[_ONE_FOR_A_SCALAR],
    judged={"alternatives": [Alternative(_with_all_digits)]},
)(_index_add)
index_add_v2 = computing(
    "IndexAddV2",
    **_ADDING,
    mode=AnyNumber(1, 0, 0, 2),
    out=_OUT,
    sizes={"i": along_dim(ONE_AXIS)},
    conditions=[
        _ONE_FOR_A_SCALAR,
        Condition(
            "mode 0 is not offered for this call",
            lambda mode, s, dim, dtypes: mode or _has_a_fast_mode(s, dim, dtypes),
        ),
    ],
    examples=[(shape, {"dim": 0, "mode": 0}) for shape in ((5, 7), (300, 64), (33, 1031), (4099, 3))],
    judged={"alternatives": [Alternative(_with_all_digits), Alternative(_fast_mode)]},
)(_index_add)


@indexing(
    "IndexCopy",
    self="*s",
    dim=Axis("s"),
    index=Indices("*i", below=length, distinct=lambda: True),
    source=_SOURCE,
    out=_OUT,
    sizes={"i": along_dim(UP_TO_ONE_AXIS, is_distinct=True)},
    conditions=[_ONE_FOR_A_SCALAR],
)
def index_copy(self: Any, dim: int, index: Any, source: Any) -> Any:
    return scattering.updated(self, scattering.slices(self.shape, dim, index.reshape(-1)), source)


def _index_fill(self: Any, dim: int, index: Any) -> Any:
    index, end, out = np.array(index, np.int64).reshape(-1), self.shape[dim], self.copy()
    np.moveaxis(out, dim, 0)[index[(index >= -end) & (index < end)]] = FILL
    return out


def _places(choose: Chooser, s: Shape, dim: int) -> Shape:
    end, count = length(s, dim), choose.pick((2, 1, 3, 17, 300))
    step = choose.pick((2, 1, 7, end // 3 + 1))
    return tuple((end - 1 - k * step) % end for k in range(min(count, (end + 1) // 2 + 1))) if end else ()


index_fill = indexing(
    "IndexFill",
    self="*s",
    dim=Axis("s"),
    index=Skipped("*i", below=length, negative=lambda: True),
    value=AnyFill(),
    out=_OUT,
    sizes={"i": along_dim(UP_TO_ONE_AXIS, is_distinct=True)},
)(_index_fill)
index_fill_tensor = indexing(
    "IndexFillTensor",
    self="*s",
    dim=Axis("s"),
    index=IndexList(_places),
    value=AnyFill(),
    out=_OUT,
    conditions=[
        Condition(
            "index holds an index out of range",
            lambda s, dim, index: all(-length(s, dim) <= each < length(s, dim) for each in index),
            about="index",
        ),
        Condition("index is empty, or holds a negative index", lambda index: min(index, default=-1) >= 0),
    ],
)(_index_fill)


def _at_tuples(s: Shape, i: Shape) -> Shape:
    return (*i[:-1], *s[i[-1] :])


def _scatter_nd(data: Any, indices: Any, updates: Any) -> Any:
    return scattering.updated(data, scattering.at_tuples(data.shape, indices), updates)


_TUPLES: dict[str, Any] = {
    "along": "s",
    "data": "*s",
    "indices": Indices("*i", below=lambda s, i: s[: i[-1]], distinct=lambda: True),
    "updates": Operand(_at_tuples, dtype="data"),
    "sizes": {"i": drawn(lambda choose, s: tuples_shape(choose, s, is_distinct=True))},
}
scatter_nd = indexing(
    "ScatterNd", **_TUPLES, out=Operand("*s", dtype="data"), conditions=[FITS_THE_RANK, NO_COORDINATES]
)(_scatter_nd)
scatter_nd_update = indexing(
    "ScatterNdUpdate",
    **_TUPLES,
    conditions=[
        FITS_THE_RANK,
        NO_COORDINATES,
        Condition("indices has one axis, or names 8 axes", lambda i: len(i) > 1 and i[-1] < 8),
    ],
)(_scatter_nd)


def _rows_shape(choose: Chooser, s: Shape, is_distinct: bool = False) -> Shape:
    return index_shape(choose, length(s, 0), math.prod(s), range(1, min(10 - len(s), 9)), is_distinct)


@computing(
    "TfScatterAdd",
    along="s i",
    var="*s",
    indices=Indices("*i|*i", below=lambda s, i, form: s[: i[-1]] if form else length(s, 0)),
    updates=Operand(lambda s, i, form: _at_tuples(s, i) if form else (*i, *s[1:]), dtype="var"),
    sizes={"i": drawn(lambda choose, s, form: (tuples_shape if form else _rows_shape)(choose, s))},
    conditions=[
        NO_COORDINATES,
        must_fit("indices", lambda s, i, form: i and i[-1] <= len(s) if form else length(s, 0) or 0 in i),
    ],
)
def tf_scatter_add(var: Any, indices: Any, updates: Any, form: int) -> Any:
    places = scattering.at_tuples(var.shape or (1,), indices if form else indices[..., None])
    return scattering.updated(var, places, updates, np.add)


def _divided(var: Any, places: Any, updates: Any) -> Any:
    """Integers are divided as in C. Every order of the divisors then gives the same quotient."""
    if isinstance(var, Value):
        return scattering.updated(var, places, 1 / updates, np.multiply)
    wide, divisors = var.astype(np.int64), updates.astype(np.int64)
    if np.isin(divisors, (0, -1)).any():
        return None
    signs = scattering.updated(np.sign(wide), places, np.sign(divisors), np.multiply)
    return signs * scattering.updated(np.abs(wide), places, np.abs(divisors), np.floor_divide)


def _by_rows(
    c_name: str, combine: np.ufunc | Callable[..., Any], updates: type[Operand] = Operand
) -> Operator:
    def formula(var: Any, indices: Any, updates: Any) -> Any:
        places = scattering.slices(var.shape or (1,), 0, indices)
        if isinstance(combine, np.ufunc):
            return scattering.updated(var, places, updates, combine)
        return combine(var, places, updates)

    return computing(
        c_name,
        along="s i",
        var="*s",
        indices=Indices("*i", below=lambda s: length(s, 0)),
        updates=updates(lambda s, i: (*i, *s[1:]), dtype="var"),
        useLocking=[False, True],
        sizes={"i": drawn(lambda choose, s: _rows_shape(choose, s, is_distinct=True))},
    )(formula)


def _later_axes(rank: int) -> list[int]:
    """Any but the first."""
    return [*range(-1, -rank, -1), *range(1, rank)]


def _part_of(choose: Chooser, s: Shape, axis: int) -> Shape:
    """As when a cache gets one new token, or several."""
    return (
        with_item(s, axis % len(s), min(s[axis], choose.pick(((s[axis] + 1) // 2, 1, 1, 3, s[axis]))))
        if s
        else ()
    )


def _is_part_of(s: Shape, u: Shape, axis: int) -> bool:
    return len(u) == len(s) and u[axis] <= s[axis] and with_item(u, axis % len(s), s[axis]) == s


def _written_at(data: Any, batches: Any, starts: Any, updates: Any, axis: int) -> Any:
    """Each row of the updates goes to one row of the data, from its start along the axis."""
    corner = scattering.counted(data.shape[1:])[tuple(map(slice, updates.shape[1:]))]
    shifts = batches * data[0].size + starts * math.prod(data.shape[axis % data.ndim + 1 :])
    return scattering.updated(data, np.add.outer(shifts, corner), updates)


def _starts_below(s: Shape, u: Shape, i: Shape, axis: int) -> int | Shape:
    room = s[axis] - u[axis] + 1
    return (s[0], room) if len(i) == 2 else room


def _batches_shape(choose: Chooser, s: Shape) -> Shape:
    count = choose.pick((*[length(s, 0)] * 2, (length(s, 0) + 1) // 2))
    return choose.pick(((count,), (count,), (count, 2), (count,) if count != 1 else ()))


@indexing(
    "ScatterUpdate",
    far=(1, FAR),
    data="*s",
    indices=Indices("*i", below=_starts_below, distinct=lambda i: len(i) == 2),
    updates=Operand("*u", dtype="data"),
    axis=OneOf(lambda s: _later_axes(len(s))),
    sizes={
        "s": Size(ranks=range(2, 9)),
        "i": Size(drawn=_batches_shape),
        "u": Size(drawn=lambda choose, s, i, axis: (length(i, 0), *_part_of(choose, s, axis)[1:])),
    },
    conditions=[
        Condition(
            "a tensor is empty, or has the wrong rank",
            lambda s, i, u: len(u) == len(s) and len(i) < 3 and (i or u[0] == 1) and 0 not in (*s, *i, *u),
            about="updates",
            id="ranks",
        ),
        must_fit(
            "updates",
            lambda s, i, u, axis: (
                length(i, 0) == u[0] <= s[0] and i[1:] in ((), (2,)) and _is_part_of(s, (s[0], *u[1:]), axis)
            ),
        ),
        # They must fit the chip's buffer at once.
        Condition("indices has more than 16,384 elements", lambda i: math.prod(i) <= 2**14),
    ],
)
def scatter_update(data: Any, indices: Any, updates: Any, axis: int) -> Any:
    """With two axes, each row of indices names the batch too."""
    wide = indices.astype(np.int64)
    batches, starts = wide.T if wide.ndim == 2 else (np.arange(wide.size), wide.reshape(-1))
    return _written_at(data, batches, starts, updates, axis)


@indexing(
    "ScatterList",
    far=(),
    var="*s",
    indice=Indices(lambda items: (items,), below=lambda s, u, own_axis: s[own_axis] - u[1:][own_axis] + 1),
    updates=Operand("*u", dtype="var"),
    maskOptional=Optional(Mask(lambda items: (items,), over=lambda: 0, most=lambda: 0)),
    reduceOptional=["update"],
    axis=OneOf(lambda s: _later_axes(len(s) + 1)),
    derived={"own_axis": lambda s, axis: axis % (len(s) + 1) - 1},
    sizes={
        "s": Size(ranks=range(2, 8)),
        "u": Size(drawn=lambda choose, s, own_axis, items: (items, *_part_of(choose, s, own_axis))),
    },
    conditions=[
        must_fit(
            "updates",
            lambda s, u, own_axis, items: (
                u[:1] == (items,) and _is_part_of(s, u[1:], own_axis) and 0 not in u
            ),
        )
    ],
)
def scatter_list(var: Any, indice: Any, updates: Any, maskOptional: Any, axis: int) -> Any:
    """As ScatterUpdate, with one tensor for each batch. The page's formula is that of another operator."""
    batches = np.arange(len(var)) if maskOptional is None else np.flatnonzero(maskOptional)
    starts = indice.astype(np.int64)[batches]
    return list(_written_at(np.stack(var), batches, starts, updates[batches], axis).positions)


RECORDS = [
    *(index_add, index_add_v2, index_copy, index_fill, index_fill_tensor),
    *(scatter_nd, scatter_nd_update, tf_scatter_add, scatter_update, scatter_list),
    _by_rows("ScatterMul", np.multiply),
    _by_rows("ScatterDiv", _divided, Divisors),
    _by_rows("ScatterMax", np.maximum),
    _by_rows("ScatterMin", np.minimum),
]
