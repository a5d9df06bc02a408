"""The records of the family linear-algebra that have a formula: distances, cross products and traces."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape, Typing
from cases.abi.dtypes import DTYPES, Array, convert
from cases.declaring.attributes import AnyNumber, Axis, Limited
from cases.declaring.domains import Between, Operand
from cases.declaring.few_inputs import AroundTiles
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.record import operator
from cases.declaring.shorthands import must_fit, without_result
from cases.declaring.sizes import Known, Size, own_run
from cases.declaring.sparing import sparing
from cases.declaring.ways import Declare
from cases.inputs.designed_rows import Batches, DesignedRows
from cases.inputs.randomness import Chooser, Stream
from cases.operators.norm import vector_norm
from cases.rules.expectation import Rule
from oracles.bounds import Value

_FAMILY = "linear-algebra"
_FINITE_ORDERS = (2.0, 1.0, 2.0, 3.0, 1.5, 0.5)
_ORDER = Limited(*_FINITE_ORDERS, math.inf, 0.0, legal=lambda p: p >= 0, beyond=[-1.0, -math.inf])


class _Points(DesignedRows):
    """Those that are close lie far from the origin, where |a|^2 + |b|^2 - 2ab loses its digits."""

    def beside(self, name: str, dtype: str, count: int, stream: Stream) -> Array:
        if name != "close":
            return super().beside(name, dtype, count, stream)
        return convert(100 + stream.uniform(count) * stream.below(2, count), dtype)

    def own_batches(self, typing: Typing) -> dict[str, Batches]:
        def close(typing: Typing, places: Array, length: int, stream: Stream) -> Iterator[Array]:
            yield self.beside("close", typing[0], len(places) * length, stream).reshape(-1, length)

        scales = {name: each for name, each in super().own_batches(typing).items() if name == "scales"}
        return scales | {"close": close}


def _distances(c_name: str, sizes: dict[str, Size], **parameters: Any) -> Declare:
    sizes = {"i": Size(affordable=65), "m": Size(affordable=4099), **sizes}
    record = operator(c_name, family=_FAMILY, rows=_Points(), sizes=sizes, **{"along": "m", **parameters})
    return lambda formula: sparing(record(formula), AroundTiles)


def _apart(a: Any, b: Any) -> Any:
    """Each coordinate's difference is taken first, so it is rounded only once."""
    return (
        a.lifted(a.centre - b.centre) if isinstance(a, Value) and not (a.has_error or b.has_error) else a - b
    )


def _distance(a: Any, b: Any, p: float) -> Any:
    """At p = 0, a NaN gives NaN in torch's distances, and counts as 1 in its norms."""
    apart = _apart(a, b)
    return None if not p and np.isnan(apart).any() else vector_norm(apart, p if apart.size else 1, (-1,))


def _in_pairs(x1: Any, x2: Any) -> tuple[Any, Any]:
    return x1[..., :, None, :], x2[..., None, :, :]


@_distances(
    "Cdist",
    {},
    x1="#b i m",
    x2=Operand("#b j m", dtype="x1"),
    p=_ORDER,
    compute_mode=AnyNumber(2, 2, 0, 1),
    out=Operand("*b i j", dtype="x1"),
    conditions=[
        Condition("p is 2, and compute_mode is not", lambda p, compute_mode: p != 2 or compute_mode == 2)
    ],
)
def cdist(x1: Any, x2: Any, p: float, compute_mode: int) -> Any:
    """In torch, mode 2 forbids a matrix product. The other modes allow one."""
    return _distance(*_in_pairs(x1, x2), p) if p != 2 or compute_mode == 2 else None


def _pdist(c_name: str, **options: Any) -> Operator:
    @_distances(
        c_name,
        {"i": Size(affordable=65, whole=True)},
        self="i m",
        p=_ORDER,
        out=Operand(lambda i: (i * (i - 1) // 2,), dtype="self"),
        options=options,
    )
    def pdist(self: Any, p: float, i: int) -> Any:
        first, second = np.triu_indices(i, 1)
        return _distance(self[first], self[second], p)

    return pdist


@_distances(
    "CdistBackward",
    {
        "i": Size(affordable=4099),
        "j": Size(affordable=4099),
        "c": Size(like="b", drawn=lambda choose, b: tuple(choose.pick((n, n, 1)) for n in b), follows=True),
    },
    along="j",
    grad=Between("*b i j", -1e3, 1e3),
    x1=Between("*b i m", -1e3, 1e3, dtype="grad"),
    x2=Between("*c j m", -1e3, 1e3, dtype="grad"),
    cdist=Operand("*b i j", dtype="grad", saved=lambda x1, x2, p: _distance(*_in_pairs(1.0 * x1, x2), p)),
    p=_FINITE_ORDERS,
    out=Operand("*b i m", dtype="grad"),
    conditions=[
        must_fit("x2", lambda b, c: all(own in (1, size) for own, size in zip(c, b, strict=True))),
        Condition("the page does not promise this order", lambda p: 0 < p < math.inf),
    ],
)
def cdist_backward(grad: Any, x1: Any, x2: Any, cdist: Any, p: float) -> Any:
    """Where the page divides 0 by 0, torch has 0."""
    if not 0 < p < math.inf:
        return None
    apart, distance = _apart(*_in_pairs(x1, x2)), cdist[..., None]
    terms = grad[..., None] * (apart * abs(apart) ** (p - 2)) / distance ** (p - 1)
    return np.where((apart == 0) | ((distance == 0) & (p != 1)), 0, terms).sum(-2)


@dataclass(frozen=True)
class _AxisOfThree(Axis):
    def draw(self, known: Known, choose: Chooser) -> Any:
        sizes = known[own_run(self.name, "self")]
        axis = choose.pick([axis for axis, size in enumerate(sizes) if size == 3] or [0])
        return axis - len(sizes) * choose.integer(0, 1)


class _Triples(AroundTiles):
    def _around(self, typing: Typing, shape: Shape, choose: Chooser) -> Known:
        if shape and 3 not in shape:
            axis = choose.pick([k for k, size in enumerate(shape) if 0 < size < 5] or [len(shape) - 1])
            shape = (*shape[:axis], 3, *shape[axis + 1 :])
        return super()._around(typing, shape, choose)


def _lacks_the_axis(call: Call) -> bool:
    """The page's two tables disagree on whether dim counts before or after the broadcast."""
    shape, rank = call["self"].shape, len(call["other"].shape)
    return len(shape) < rank or (-len(shape) <= call["dim"] < len(shape) and shape[call["dim"]] == 1)


@operator(
    "LinalgCross",
    family=_FAMILY,
    self="#s",
    other=Operand("#s", dtype="self", misfit="broadcast"),
    dim=_AxisOfThree("s"),
    out=Operand("*s", dtype="self"),
    sizes={"s": Size(ranks=range(1, 9))},
    conditions=[
        Condition("the axis dim does not have 3 elements", lambda s, dim: s[dim] == 3, "dim"),
        without_result("self-broadcast", "self lacks an axis, or is broadcast along dim", _lacks_the_axis),
    ],
    examples=[((70001, 3), {}), ((3, 70001), {}), ((129, 3, 257), {})],
)
def linalg_cross(self: Any, other: Any, dim: int, s: Shape) -> Any:
    a, b = (np.broadcast_to(each, s) for each in (self, other))
    return np.roll(a, -1, dim) * np.roll(b, 1, dim) - np.roll(a, 1, dim) * np.roll(b, -1, dim)


def _dtype_of_the_trace(dtype: str) -> str:
    return "int64" if DTYPES[dtype].kind in ("bool", "integer") else dtype


@operator(
    "Trace",
    family=_FAMILY,
    self="m n",
    out=Operand("", usual_dtype=_dtype_of_the_trace),
    conditions=[
        Rule(
            "trace-dtype",
            "out's dtype is not that of self, or int64 for an integer",
            lambda call, _: call["out"].dtype != _dtype_of_the_trace(call["self"].dtype),
            about_dtypes=True,
            by_outline=True,
        )
    ],
    examples=[((300, 257), {}), ((1025, 1031), {})],
)
def trace(self: Any) -> Any:
    diagonal = np.diagonal(self)
    return diagonal.sum() if isinstance(self, Value) else diagonal.sum(dtype=np.int64)


RECORDS = [
    *(cdist, cdist_backward, _pdist("Pdist"), _pdist("PdistForward", shares_kernel=True)),
    *(sparing(linalg_cross, _Triples), sparing(trace, AroundTiles)),
]
