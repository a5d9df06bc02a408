"""Makes the record of an operator whose every output element is an input element, zero or a fill value.

The formula takes the operands in order, with each tensor as the positions of its elements. It also runs on
elements of no bytes, which gives the call's flaw or its outputs' shapes and takes no memory.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cases.abi.call import Call, Operands, Shape, Tensor
from cases.abi.dtypes import Array
from cases.declaring.copies import copied
from cases.declaring.named_shapes import Misfit
from cases.declaring.operator import Operator
from cases.declaring.parts import Shapes, Truths
from cases.declaring.truths import Copied, Truth
from cases.families.movement.inputs import MovementInputs
from cases.rules.expectation import Rule

Formula = Callable[..., Any]
_NO_BYTES = np.dtype([])


class Later(NamedTuple):
    """A result that needs real positions, or whose shape no array may be able to have."""

    shape: Shape
    make: Callable[[], Array]


def need(condition: object, flaw: str) -> None:
    if not condition:
        raise Misfit(flaw)


def _results(formula: Formula, operands: Operands, stand_in: Callable[[Array], Array]) -> list[Any]:
    def argument(operand: Any) -> Any:
        if isinstance(operand, tuple) and operand and isinstance(operand[0], np.ndarray):
            return list(map(stand_in, operand))
        return stand_in(operand) if isinstance(operand, np.ndarray) else operand

    results = formula(*map(argument, operands))
    return results if isinstance(results, list) else [results]


@dataclass(frozen=True, eq=False)
class _Shapes(Shapes):
    formula: Formula
    texts: Mapping[str, str]
    conditions: Sequence[Rule]
    if_stated: Sequence[Rule]

    @property
    def flaw_texts(self) -> Mapping[str, str]:
        return {id.replace("_", "-"): text for id, text in self.texts.items()}

    def flaws(self, operands: Operands) -> list[str]:
        try:
            self.out_shapes(operands)
        except Misfit as flaw:
            return [str(flaw)]
        return []

    def out_shapes(self, operands: Operands) -> list[Shape]:
        return [
            each.shape for each in _results(self.formula, operands, lambda x: np.empty(x.shape, _NO_BYTES))
        ]

    def own_rules(self) -> Iterable[Rule]:
        is_stated = self.operator.facts.has_condition
        return (*self.conditions, *(rule for rule in self.if_stated if is_stated(rule.id)))


@dataclass(frozen=True, eq=False)
class _Truths(Truths):
    formula: Formula
    moved: Callable[[list[Tensor]], list[Tensor]]

    def truth(self, call: Call) -> Sequence[Truth] | None:
        inputs = [*call.inputs.values()]
        ends = itertools.pairwise(itertools.accumulate((each.size for each in inputs), initial=0))
        try:
            results = _results(self.formula, call.operands, lambda x: np.arange(*next(ends)).reshape(x.shape))
        except Misfit:
            return None
        positions = (each.make().reshape(each.shape) if isinstance(each, Later) else each for each in results)
        fill = next((call[name] for name in call.signature.named("scalar")), None)
        return copied(self.operator, call, self.moved(inputs), [Copied((each,)) for each in positions], fill)


def movement(
    c_name: str,
    inputs: MovementInputs,
    ranks: range = range(9),
    conditions: Sequence[Rule] = (),
    if_stated: Sequence[Rule] = (),
    moved: Callable[[list[Tensor]], list[Tensor]] = list,
    options: Mapping[str, Any] | None = None,
    **flaws: str,
) -> Callable[[Formula], Operator]:
    """The keywords give the id and the text of each flaw that the formula can `need` to be absent.

    `conditions` are about calls that have a result, but that the page forbids or does not promise.
    Only some releases or product lines have those of `if_stated`.
    `moved` picks the input tensors that the positions count through.
    `options` holds further fields of the Operator.
    """
    return lambda formula: Operator(
        c_name,
        family="data-movement",
        all_ranks=ranks,
        shapes=_Shapes(formula, flaws, conditions, if_stated),
        inputs=inputs,
        **{"truths": _Truths(formula, moved), **(options or {})},
    )
