"""The records of the family norm, and the norm of a vector, on which some of them rest."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.declaring.attributes import AnyNumber, Axes, Axis, Limited
from cases.declaring.domains import Indices, Operand
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.shorthands import Dtypes
from cases.declaring.sizes import Known, Size, Slot
from cases.families.reduction.folding import stated_rules
from cases.operators import norm_batch, norm_group, norm_layer
from cases.operators.norm_parts import norm
from oracles.bounds import stored
from oracles.formats import FORMATS

_ORDERS = (2.0, 1.0, 2.0, math.inf, 3.0, 0.0, -math.inf)
_MAX_NORMS = (1.0, 5.0, 0.25, 100.0)
_GUARDS = (1e-7, 0)
"""What is added to a norm before the division. Renorm's page leaves out torch's."""


def vector_norm(x: Any, order: float, axes: Shape) -> Any:
    order, sizes = order.real, abs(x)
    if not order:
        return (x != 0).sum(axes, keepdims=True)
    if math.isinf(order):
        return (np.max if order > 0 else np.min)(sizes, axes, keepdims=True)
    return (sizes**order).sum(axes, keepdims=True) ** (1 / order)


def _reduced(s: Shape, dims: Shape, keepDims: bool) -> Shape:
    return tuple(1 if axis in dims else size for axis, size in enumerate(s) if keepDims or axis not in dims)


def _linalg_norm(c_name: str, *conditions: Condition, **options: Any) -> Operator:
    @norm(
        c_name,
        family="linear-algebra",
        self="*s",
        ord=AnyNumber(*_ORDERS, 0.5, -1.0, 2.5),
        dims=Axes("s", may_be_empty=True),
        keepDims=[False, True],
        out=Operand(_reduced, dtype=("self", "float32")),
        rules=stated_rules,
        conditions=[
            Condition("a dim is repeated", lambda dims: len({*dims}) == len(dims), about="dims"),
            *conditions,
        ],
        options=options,
    )
    def formula(self: Any, ord: float, dims: Shape) -> Any:
        if not self.size and (ord.real < 0 or math.isinf(ord.real)):
            return None
        return vector_norm(self, ord, dims or (0,))

    return formula


# The page speaks of supported orders, and lists none. These are those of the vendor's source.
linalg_vector_norm = _linalg_norm(
    "LinalgVectorNorm",
    Condition("the page does not promise this order", lambda ord, line: line == "950" or ord in _ORDERS),
)


def _renormed(guard: float, x: Any, order: float, axes: Shape, limit: float, dtype: str) -> Any:
    """In torch's definition, the factor has the dtype of the tensor."""
    if not x.size:
        return x
    size = vector_norm(x, order, axes) + np.zeros_like(x[(slice(1),) * x.ndim])
    factor = limit / (size + guard)
    return np.where(size > limit, x * (stored(factor, dtype) if dtype in FORMATS else factor), x)


class _KeptAxis(Axis):
    """The formula combines along every other one."""

    def slots(self, axis: Any, known: Known) -> Iterator[Slot]:
        return ((self.name, other) for other in range(len(known[self.name])) if other != axis)


def _not_negative(*values: float) -> Limited:
    return Limited(*values, legal=lambda value: value >= 0, beyond=[0.0, -1.0])


@norm(
    "Renorm",
    *_GUARDS,
    self="*s",
    p=_not_negative(2.0, 1.0, 3.0, math.inf, 0.5),
    dim=_KeptAxis("s"),
    maxNorm=_not_negative(*_MAX_NORMS),
    out=Operand("*s", dtype="self"),
    sizes={"s": Size(ranks=range(2, 9))},
)
def renorm(guard: float, self: Any, p: float, dim: int, maxNorm: float, dtypes: Dtypes) -> Any:
    axes = tuple(axis for axis in range(self.ndim) if axis != dim)
    return _renormed(guard, self, p, axes, maxNorm, dtypes["self"])


@norm(
    "EmbeddingRenorm",
    along="n",
    selfRef="v n",
    indices=Indices("*i", below="v"),
    maxNorm=_MAX_NORMS,
    normType=[2.0, 1.0, 3.0, math.inf, 0.5],
    sizes={"v": Size(whole=True), "i": Size(affordable=2**14)},
)
def embedding_renorm(selfRef: Any, indices: Any, maxNorm: float, normType: float, dtypes: Dtypes) -> Any:
    rows, out = np.unique(indices), selfRef.copy()
    out[rows] = _renormed(_GUARDS[0], selfRef[rows], normType, (1,), maxNorm, dtypes["selfRef"])
    return out


RECORDS = [
    *norm_layer.RECORDS,
    *norm_batch.RECORDS,
    *norm_group.RECORDS,
    *(renorm, embedding_renorm, linalg_vector_norm, _linalg_norm("Norm", shares_kernel=True)),
]
