"""What the records of the reductions and scans share: their parameters, their rules and their examples."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import COMPLEX, DTYPES, UNDEFINED, Array
from cases.declaring.attributes import Axes, Axis
from cases.declaring.domains import Operand
from cases.declaring.named_inputs import Example
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.record import operator
from cases.declaring.ways import Declare
from cases.inputs import model_shapes
from cases.inputs.designed_rows import DesignedRows
from cases.messages import msg
from cases.rules.expectation import Rule, always

FLAG = [False, True]
DIM, DIMS = Axis("s"), Axes("s")

# With equal sizes, only the values show a wrong axis. The rest have many rows, or very many short ones.
_FOLDS: list[tuple[Shape, Shape]] = [
    *(
        ((3,) * rank, axes)
        for rank in (2, 3, 4)
        for n in range(rank)
        for axes in itertools.combinations(range(rank), n + 1)
    ),
    *(((2,) * rank, (axis,)) for rank in range(5, 9) for axis in range(rank)),
    *(((2,) * 8, tuple(range(start, 8, 2))) for start in (0, 1)),
    ((3, 1, 4), (1,)),
    ((1, 5, 1), (0, 2)),
    ((49, 1031), (1,)),
    ((1031, 49), (0,)),
    ((5, 1031, 9), (1,)),
    ((9001, 3), (1,)),
    ((3, 9001), (0,)),
    ((130, 3, 67), (1,)),
    ((67, 5, 131), (0, 2)),
    ((3, 67, 2, 33), (1, 3)),
    *model_shapes.FOLDS,
]


def examples_for(dim: Axis) -> list[Example]:
    if isinstance(dim, Axes):
        return [(shape, {"dim": axes}) for shape, axes in _FOLDS]
    return [(shape, {"dim": axes[0]}) for shape, axes in _FOLDS if len(axes) == 1]


def axes_of(dim: int | Shape) -> Shape:
    return dim if isinstance(dim, tuple) else (dim,)


def folded(s: Shape, dim: int | Shape, keepDim: bool) -> Shape:
    axes = axes_of(dim)
    return tuple(1 if k in axes else size for k, size in enumerate(s) if keepDim or k not in axes)


def length(s: Shape, dim: int | Shape) -> int:
    """How many elements go into one result."""
    return math.prod(size for k, size in enumerate(s) if k in axes_of(dim))


def anywhere(marks: Array, dim: int | Shape) -> Array:
    return np.asarray(marks.any(dim, keepdims=True))


def reduction(
    c_name: str,
    rows: DesignedRows,
    *,
    dim: Axis = DIMS,
    takes: dict[str, Any] | None = None,
    outputs: tuple[Operand, ...] = (Operand(folded),),
    needs_an_element: bool = False,
    **judged: Any,
) -> Declare:
    """`takes` holds the attributes after dim, in the page's order."""
    conditions = []
    if isinstance(dim, Axes):
        conditions.append(
            Condition(
                "dim names a dimension twice", lambda dim: len({*dim}) == len(dim), "dim", "dim-repeated"
            )
        )
    if needs_an_element:
        conditions.append(Condition("a dimension to reduce is empty", length, "self", "empty-axis"))

    def rules(operator: Operator) -> Iterator[Rule]:
        name = operator.signature.operands[1]
        yield dim_at_rank_0(name)
        if isinstance(dim, Axes) and not dim.may_be_empty:
            yield Rule("no-dims", msg("{name} is empty", name=name), lambda call, _: not call[name])
        yield from stated_rules(operator)

    later: dict[str, Any] = (takes or {"keepDim": FLAG}) | dict(
        zip(("out", "secondOut"), outputs, strict=False)
    )
    return operator(
        c_name,
        family="reduction",
        conditions=conditions,
        rules=rules,
        rows=rows,
        examples=examples_for(dim),
        judged={"reach": anywhere, **judged},
        self="*s",
        dim=dim,
        **later,
    )


def dim_at_rank_0(name: str) -> Rule:
    text = "self has rank 0, and so no dimension"
    return Rule("dim-at-rank-0", text, lambda call, _: not call.input.shape and call[name] != ())


def stated_rules(operator: Operator) -> Iterator[Rule]:
    """Those about a dtype argument, and those that only some pages have."""
    is_stated = operator.facts.has_condition
    for name in operator.signature.named("dtype"):
        yield _dtype_rule(name, is_stated("dtype-from-input"))
    if is_stated("empty-complex"):
        yield EMPTY_COMPLEX
    if is_stated("empty-without-one-dim"):
        dim = operator.signature.operands[1]
        text = msg("self is empty and {dim} does not hold one value", dim=dim)
        yield Rule("empty-without-one-dim", text, lambda call, _: not call.input.size and len(call[dim]) != 1)
    if is_stated("integer-rank-8"):
        yield Rule(
            "integer-rank-8",
            "self holds integers and has rank 8",
            lambda call, _: len(call.input.shape) == 8 and DTYPES[call.input.dtype].kind == "integer",
        )


EMPTY_COMPLEX = Rule(
    "empty-complex",
    "self is empty and out is complex",
    lambda call, _: not call.input.size and call.output.dtype in COMPLEX,
)


def _dtype_rule(name: str, from_input: bool) -> Rule:
    def differs(call: Call, target: object) -> bool:
        return bool(call.output.dtype != (call.input.dtype if call[name] == UNDEFINED else call[name]))

    if not from_input:
        return Rule(
            "dtype-undefined", msg("{name} is undefined", name=name), lambda call, _: call[name] == UNDEFINED
        )
    # The vendor's source returns 0 for such a call, and no executor.
    return Rule(
        "dtype-from-input",
        msg("out does not have the dtype that {name} asks for", name=name),
        differs,
        unsafe=always,
    )
