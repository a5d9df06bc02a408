"""The operators that read the elements which indices name."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import DTYPES, Array, convert
from cases.declaring.attributes import Axis, OneOf
from cases.declaring.domains import Indices, Operand
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.shorthands import Dtypes, without_result
from cases.declaring.sizes import Size
from cases.declaring.truths import Copied
from cases.families.indexing import subscripts
from cases.families.indexing.domains import DistinctAxes, Guarded
from cases.families.indexing.record import (
    NO_COORDINATES,
    ONE_AXIS,
    UP_TO_ONE_AXIS,
    Moved,
    along_dim,
    drawn,
    index_shape,
    indexing,
    length,
    tuples_shape,
)
from cases.inputs import distinct
from cases.inputs.randomness import Chooser, Stream
from oracles.indexing import scattering
from oracles.indexing.moves import with_item

INTO_DIM = Indices("*i", below=length)
FITS_THE_RANK = Condition(
    "the last axis of indices is longer than the rank", lambda s, i: i and i[-1] <= len(s), about="indices"
)
SUBSCRIPTS = Guarded("*i", varying="i", dtype=("int64", "int32", "bool"))
ONE_FOR_EACH_AXIS = Condition(
    "indices holds more tensors than there are axes",
    lambda s, items: items <= max(len(s), 1),
    about="indices",
)
_ONE_OF_A_SCALAR = without_result(
    "scalar-index",
    "self has rank 0, and index has not just one element",
    lambda call: not call.input.shape and call["index"].size != 1,
)


def one_index_each(choose: Chooser, s: Shape, dim: int, is_distinct: bool = False) -> Shape:
    """Along the other axes, the indices may cover only the start of s."""
    if not s:
        return ()
    own = [choose.pick((size, size, (size + 1) // 2, min(size, 2))) for size in s]
    elements = math.prod(with_item(own, dim, s[dim]))
    return with_item(own, dim, index_shape(choose, s[dim], elements, ONE_AXIS, is_distinct)[0])


def within_self(drawn: Any) -> Size:
    return Size(like="s", drawn=drawn, at_most=lambda s, dim: with_item(s, dim, np.inf)[: len(s)])


@indexing(
    "Gather",
    self="*s",
    dim=Axis("s"),
    index=Indices("*i", below=length, negative=lambda: True),
    out=Operand("*i", dtype="self"),
    sizes={"i": within_self(lambda choose, s, dim: one_index_each(choose, s, dim))},
    conditions=[
        Condition(
            "index points into an empty axis", lambda s, dim, i: length(s, dim) or 0 in i, about="index"
        )
    ],
)
def gather(self: Any, dim: int, index: Any) -> Any:
    return self.reshape(-1)[scattering.elements(self.shape, dim, index)]


def _taken(self: Any, dim: int, index: Any) -> Any:
    return np.take(self, index.astype(np.int64), dim)


def _in_place_of_dim(choose: Chooser, s: Shape, dim: int, batch: int = 0) -> Shape:
    ranks = range(1, min(10 - len(s), 9 - batch))
    return (*s[:batch], *index_shape(choose, s[dim], math.prod(s), ranks)) if s else (1,)


_SLICES: dict[str, Any] = {
    "self": "*s",
    "dim": Axis("s"),
    "index": INTO_DIM,
    "out": Operand(lambda s, dim, i: (*s[:dim], *(i or [1]), *s[dim + 1 :]) if s else (), dtype="self"),
    "conditions": [_ONE_OF_A_SCALAR],
}
index_select = indexing("IndexSelect", **_SLICES, sizes={"i": along_dim(UP_TO_ONE_AXIS)})(_taken)
gather_v2 = indexing(
    "GatherV2", **_SLICES, sizes={"i": drawn(lambda choose, s, dim: _in_place_of_dim(choose, s, dim))}
)(_taken)


@indexing(
    "GatherV3",
    along="s",
    self="*s",
    dim=OneOf(lambda s, line: range(-len(s), len(s)) if s and line == "950" else [0]),
    index=INTO_DIM,
    batchDims=OneOf(lambda s, dim: range(dim % max(len(s), 1) + 1)),
    mode=[1],
    out=Operand(
        lambda s, axis, i, batchDims: (*s[:axis], *i[batchDims:], *s[axis + 1 :]) if s else (), dtype="self"
    ),
    derived={"axis": lambda s, dim: dim % max(len(s), 1)},
    sizes={"i": drawn(lambda choose, s, dim, batchDims: _in_place_of_dim(choose, s, dim, batchDims))},
    conditions=[
        _ONE_OF_A_SCALAR,
        Condition(
            "index and self differ in their batch axes",
            lambda s, i, batchDims: s[:batchDims] == i[:batchDims],
            about="batchDims",
        ),
    ],
)
def gather_v3(self: Any, s: Shape, axis: int, index: Any, batchDims: int) -> Any:
    batch = math.prod(s[:batchDims])
    rows = self.reshape(batch, -1, length(s, axis), math.prod(s[axis + 1 :]))
    return np.take_along_axis(rows, index.astype(np.int64).reshape(batch, 1, -1, 1), 2)


@indexing(
    "GatherNd",
    along="s",
    self="*s",
    indices=Indices(
        "*i", below=lambda s, i: s[: i[-1]], negative=lambda negativeIndexSupport: negativeIndexSupport
    ),
    negativeIndexSupport=[False, True],
    out=Operand(lambda s, i: (*i[:-1], *s[i[-1] :]), dtype="self"),
    sizes={"i": drawn(lambda choose, s: tuples_shape(choose, s))},
    conditions=[FITS_THE_RANK, NO_COORDINATES],
)
def gather_nd(self: Any, indices: Any) -> Any:
    return self.reshape(-1)[scattering.at_tuples(self.shape, indices)]


@indexing(
    "Take",
    self="*s",
    index=Indices("*i", below=lambda s: math.prod(s)),
    out=Operand("*i", dtype="self"),
    sizes={"i": drawn(lambda choose, s: index_shape(choose, math.prod(s), math.prod(s), range(9)))},
)
def take(self: Any, index: Any) -> Any:
    return np.take(self, index.astype(np.int64))


@indexing(
    "Index",
    self="*s",
    indices=SUBSCRIPTS,
    out=Operand("*selected", dtype="self"),
    conditions=[ONE_FOR_EACH_AXIS],
    result=subscripts.selected,
    parts={"inputs": subscripts.SubscriptInputs()},
)
def index(self: Any, indices: Any) -> Any:
    return self[scattering.subscript(indices)]


@indexing(
    "Flip",
    far=(),
    self="*s",
    dims=DistinctAxes("s"),
    out=Operand("*s", dtype="self"),
    conditions=[Condition("dims is empty", lambda dims: dims)],
)
def flip(self: Any, dims: Shape) -> Any:
    return np.flip(self, dims)


class _WithZeros(Moved):
    def beside(self, name: str, dtype: str, count: int, stream: Stream) -> Array:
        zeros = convert([0.0, -0.0], dtype)[np.arange(count) % 2]
        values = np.ones(count, np.bool_) if dtype == "bool" else super().beside(name, dtype, count, stream)
        return np.where(distinct.mask((count,), stream), values, zeros)


def _nonzero(c_name: str, order: int) -> Operator:
    """With an order of -1, each axis has a row, and each element a column."""

    def coordinates(self: Any, dtypes: Dtypes) -> Any:
        found = np.argwhere(self).transpose((0, 1)[::order])
        return Copied((found,), shapes=[found.shape]) if dtypes["out"] == "int64" else None

    return indexing(
        c_name,
        self="*s",
        out=Operand(lambda s: (math.prod(s), len(s))[::order], usual_dtype=lambda _: "int64", packed=True),
        rows=_WithZeros(),
        copies=lambda: False,
        conditions=[
            Condition(
                "an axis is too long for an int32 index",
                lambda s, line: line == "950" or max(s, default=0) < 2**31,
                about="self",
            )
        ],
        judged={"exact": True, "defined_for": DTYPES},
    )(coordinates)


RECORDS = [
    *(gather, gather_v2, gather_v3, gather_nd, index_select, take, index, flip),
    *(_nonzero("Nonzero", 1), _nonzero("NonzeroV2", -1)),
]
