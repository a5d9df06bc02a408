"""Makes the record of an operator whose every output element is an input element, zero or a fill value."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cases.abi.call import Call, Operands, Shape, Tensor
from cases.declaring.copies import copied
from cases.declaring.operator import Operator
from cases.declaring.parts import Shapes, Truths
from cases.declaring.truths import Copied, Truth
from cases.families.movement.inputs import MovementInputs
from cases.inputs.arrangements import Draw
from cases.rules.expectation import Rule
from oracles.indexing.moves import Flaw, Move, Source


def _shapes_in(operand: Any) -> Any:
    if isinstance(operand, tuple):
        return tuple(map(_shapes_in, operand))
    return operand.shape if isinstance(operand, np.ndarray) else operand


def _moves(source: Source, operands: Operands) -> list[Move]:
    return source(*_shapes_in(operands))


@dataclass(frozen=True, eq=False)
class SourceShapes(Shapes):
    source: Source
    conditions: Sequence[Rule]
    """About calls that have a result, but that the page forbids or does not promise."""
    if_stated: Sequence[Rule]
    """Conditions that only some releases or product lines have."""

    @property
    def flaw_texts(self) -> Mapping[str, str]:
        return self.source.flaws

    def flaws(self, operands: Operands) -> list[str]:
        try:
            _moves(self.source, operands)
        except Flaw as flaw:
            return [flaw.id]
        return []

    def out_shapes(self, operands: Operands) -> list[Shape]:
        return [move.shape for move in _moves(self.source, operands)]

    def own_rules(self) -> Iterable[Rule]:
        is_stated = self.operator.facts.has_condition
        return (*self.conditions, *(rule for rule in self.if_stated if is_stated(rule.id)))


@dataclass(frozen=True, eq=False)
class SourceTruths(Truths):
    source: Source
    moved: Callable[[list[Tensor]], list[Tensor]]
    """Of the input tensors, those that the positions count through."""

    def truth(self, call: Call) -> Sequence[Truth] | None:
        if any(self.operator.shapes.flaws(call.operands)):
            return None
        positions = [Copied((move.positions(),)) for move in _moves(self.source, call.operands)]
        fill = next((call[name] for name in call.signature.named("scalar")), None)
        return copied(self.operator, call, self.moved([*call.inputs.values()]), positions, fill)


def movement(
    c_name: str,
    source: Source,
    arguments: Draw,
    ranks: range = range(9),
    *,
    conditions: Sequence[Rule] = (),
    if_stated: Sequence[Rule] = (),
    moved: Callable[[list[Tensor]], list[Tensor]] = list,
    options: Mapping[str, Any] | None = None,
    **inputs: Any,
) -> Operator:
    """`options` holds further fields of the Operator, and the other keywords are those of its inputs."""
    return Operator(
        c_name,
        family="data-movement",
        all_ranks=ranks,
        shapes=SourceShapes(source, conditions, if_stated),
        inputs=MovementInputs(arguments, **inputs),
        **{"truths": SourceTruths(source, moved), **(options or {})},
    )
