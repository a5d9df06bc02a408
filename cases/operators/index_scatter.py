"""The operators that write or add single elements at the places which indices name."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import DTYPES
from cases.declaring.attributes import Axis
from cases.declaring.domains import Indices, Operand
from cases.declaring.formula import Alternative
from cases.declaring.named_shapes import Condition
from cases.declaring.shorthands import Dtypes, without_result
from cases.declaring.sizes import Size
from cases.families.indexing import subscripts
from cases.families.indexing.domains import AnyFill, Mask
from cases.families.indexing.record import AlsoMoved, computing, drawn, index_shape, indexing, length
from cases.inputs import broadcasting
from cases.inputs.randomness import Chooser
from cases.operators.index_gather import INTO_DIM, ONE_FOR_EACH_AXIS, SUBSCRIPTS, one_index_each, within_self
from oracles.bounds import Value
from oracles.casts import cast, is_castable
from oracles.indexing import scattering
from oracles.indexing.moves import FILL

REPLACE, ADD, MULTIPLY = range(3)
_OPERATIONS = (None, np.add, np.multiply)
_FROM_SRC = Size(like="s", at_least=lambda i: i)


def _one_source_each(reduce: int, dim: int, line: str) -> int | None:
    """No page names a winner among equal indices, and on Ascend 950 their product has no fixed order."""
    return dim if reduce == REPLACE or (reduce, line) == (MULTIPLY, "950") else None


def _for_reduce(choose: Chooser, s: Shape, dim: int, reduce: int, line: str) -> Shape:
    return one_index_each(choose, s, dim, _one_source_each(reduce, dim, line) is not None)


def _scatter(self: Any, dim: int, index: Any, src: Any, reduce: int) -> Any:
    places = scattering.elements(self.shape, dim, index)
    return scattering.updated(self, places, src[tuple(map(slice, index.shape))], _OPERATIONS[reduce])


scatter = indexing(
    "Scatter",
    along="s i j",
    self="*s",
    dim=Axis("s"),
    index=Indices("*i", below=length, distinct_along=_one_source_each),
    src=Operand("*j", dtype="self"),
    reduce=[ADD, REPLACE, MULTIPLY],
    out=Operand("*s", dtype="self"),
    sizes={"i": within_self(_for_reduce), "j": _FROM_SRC},
    rows=AlsoMoved(),
    copies=lambda reduce: reduce == REPLACE,
)(_scatter)


@computing(
    "ScatterAdd",
    along="s i j",
    self="*s",
    dim=Axis("s"),
    index=INTO_DIM,
    src=Operand("*j", dtype="self"),
    out=Operand("*s", dtype="self"),
    sizes={"i": within_self(lambda choose, s, dim: one_index_each(choose, s, dim)), "j": _FROM_SRC},
)
def scatter_add(self: Any, dim: int, index: Any, src: Any) -> Any:
    return _scatter(self, dim, index, src, ADD)


def in_dtype(scalar: Any, dtype: str) -> Any:
    """None where C does not define the cast."""
    given, held_as = np.array(scalar), DTYPES[dtype].numpy
    return cast(given, held_as).item() if is_castable(given, held_as) else None


def _scatter_number(self: Any, dim: int, index: Any, value: Any, reduce: int) -> Any:
    if value is None:
        return None
    src = (
        self.lifted(np.full(index.shape, value))
        if isinstance(self, Value)
        else np.full(index.shape, value, self.dtype)
    )
    return _scatter(self, dim, index, src, reduce)


def _with_all_digits(self: Any, dim: int, index: Any, value: Any, reduce: int) -> Any:
    return _scatter_number(self, dim, index, value if isinstance(self, Value) else None, reduce)


@indexing(
    "ScatterValue",
    along="s i",
    self="*s",
    dim=Axis("s"),
    index=Indices("*i", below=length, distinct_along=_one_source_each),
    value=AnyFill(),
    reduce=[ADD, REPLACE, MULTIPLY],
    out=Operand("*s", dtype="self"),
    sizes={"i": within_self(_for_reduce)},
    conditions=[
        without_result(
            "complex-value",
            "value is complex, and self is not",
            lambda call: DTYPES[call["value"].dtype].kind == "complex" != DTYPES[call.input.dtype].kind,
        )
    ],
    copies=lambda reduce: reduce == REPLACE,
    judged={"alternatives": [Alternative(_with_all_digits)]},
)
def scatter_value(self: Any, dim: int, index: Any, value: Any, reduce: int, dtypes: Dtypes) -> Any:
    """The page turns value into a tensor like self. A kernel may also keep its digits."""
    if reduce == REPLACE:
        return _scatter_number(self, dim, index, FILL, reduce).positions
    return _scatter_number(self, dim, index, in_dtype(value, dtypes["self"]), reduce)


@indexing(
    "Put",
    along="s i j",
    self="*s",
    index=Indices("*i", below=lambda s: math.prod(s), distinct=lambda accumulate: not accumulate),
    source=Operand("*j", dtype="self"),
    accumulate=[True, False],
    sizes={
        "i": drawn(
            lambda choose, s, accumulate: index_shape(
                choose, math.prod(s), math.prod(s), range(9), not accumulate
            )
        ),
        "j": drawn(lambda choose, i: choose.pick((i, i, (math.prod(i),), i[::-1]))),
    },
    conditions=[
        Condition(
            "source and index differ in size", lambda i, j: math.prod(i) == math.prod(j), about="source"
        ),
        Condition("index points into an empty axis", lambda s, i: 0 not in s or 0 in i, about="index"),
    ],
    copies=lambda accumulate: not accumulate,
)
def put(self: Any, index: Any, source: Any, accumulate: bool) -> Any:
    return scattering.updated(self, index.astype(np.int64), source, np.add if accumulate else None)


@indexing(
    "IndexPutImpl",
    self="*s",
    indices=SUBSCRIPTS,
    values=Operand("*v", dtype="self"),
    accumulate=[True, False],
    unsafe=[False, True],
    conditions=[
        ONE_FOR_EACH_AXIS,
        without_result(
            "mask-shape", "a mask does not have the shape of its axes", subscripts.has_misfit_mask
        ),
    ],
    copies=lambda accumulate: not accumulate,
    result=subscripts.assigned,
    parts={"inputs": subscripts.SubscriptInputs()},
)
def index_put(self: Any, indices: Any, values: Any, accumulate: bool) -> Any:
    places = np.asarray(scattering.counted(self.shape)[scattering.subscript(indices)])
    return scattering.updated(
        self, places, np.broadcast_to(values, places.shape), np.add if accumulate else None
    )


@indexing(
    "MaskedScatter",
    far=(),
    self="*s",
    mask=Mask("*m", over=lambda s: math.prod(s), most=lambda v: math.prod(v)),
    source=Operand("*v", dtype="self"),
    sizes={
        "m": Size(drawn=lambda choose, s: broadcasting.reduced(s, 0, choose)),
        "v": Size(drawn=lambda choose, s: choose.pick((s, s, (math.prod(s) + 3,), (math.prod(s) // 2 + 1,)))),
    },
    conditions=[
        Condition(
            "mask cannot be broadcast to selfRef",
            lambda s, m: broadcasting.common_shape([s, m]) == s,
            about="mask",
            id="broadcast",
        )
    ],
)
def masked_scatter(self: Any, mask: Any, source: Any) -> Any:
    places = np.flatnonzero(np.broadcast_to(mask != 0, self.shape))
    return scattering.updated(self, places, source.reshape(-1)[: places.size]).positions


RECORDS = [scatter, scatter_add, scatter_value, put, index_put, masked_scatter]
