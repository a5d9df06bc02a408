"""The shapes of an elementwise operator, and the rules that all such operators have."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cases.abi.call import Call, Operands, Shape
from cases.abi.dtypes import DTYPES
from cases.declaring.parts import Shapes
from cases.families.elementwise.truths import Elementwise
from cases.inputs import broadcasting
from cases.rules.expectation import SILENT, Rule
from cases.rules.promotion import can_cast

_OTHER_DTYPE = "out does not have the result's dtype"


class Flaw(NamedTuple):
    id: str
    text: str
    applies: Callable[[Operands], bool]


def shapes_of(operands: Operands) -> list[Shape]:
    return [each.shape for each in operands if isinstance(each, np.ndarray)]


NO_BROADCAST = Flaw(
    "broadcast",
    "the inputs' shapes cannot be broadcast together",
    lambda operands: broadcasting.common_shape(shapes_of(operands)) is None,
)


def fixed_output(truths: Elementwise, id: str = "result-dtype", text: str = _OTHER_DTYPE) -> Iterator[Rule]:
    """The page allows out only one dtype for each dtype of self."""

    def is_other(call: Call, target: object) -> bool:
        return call.output.dtype != truths.natural_output(call.input.dtype)

    yield Rule(id, text, is_other, about_dtypes=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class Broadcast(Shapes):
    rules: Callable[[Elementwise], Iterable[Rule]] = lambda truths: ()
    """The record's own."""
    if_stated: Sequence[Rule] = ()
    """More of them. Each holds only where the page has the condition with its id."""
    possible_flaws: Sequence[Flaw] = (NO_BROADCAST,)
    any_output: bool = False
    """out need not hold the kind of the result."""
    shapeless: tuple[str, ...] = ()

    @property
    def flaw_texts(self) -> dict[str, str]:
        return {flaw.id: flaw.text for flaw in self.possible_flaws}

    def flaws(self, operands: Operands) -> list[str]:
        return [flaw.id for flaw in self.possible_flaws if flaw.applies(operands)]

    def out_shapes(self, operands: Operands) -> list[Shape]:
        return [broadcasting.common_shape(shapes_of(operands)) or ()]

    def own_rules(self) -> Iterator[Rule]:
        truths = self.operator.truths
        assert isinstance(truths, Elementwise)

        def cannot_hold(call: Call, target: object) -> bool:
            found = truths.compute_dtypes(call)
            gives = truths.function_of(call).gives if found else "bool"
            result = {"bool": "bool", "complex": "complex64"}.get(gives) or found[0]
            return not can_cast(DTYPES[result].component if gives == "real" else result, call.output.dtype)

        def too_many_runs(call: Call, target: object) -> bool:
            shapes = [tensor.shape for tensor in call.inputs.values()]
            if max(map(len, shapes), default=0) < 6 or broadcasting.merged_rank(shapes) < 6:
                return False
            dtypes = {*(each.dtype for each in call.inputs.values()), *truths.compute_dtypes(call)[:1]}
            return not dtypes.isdisjoint(broadcasting.LIMITED_DTYPES)

        if not self.any_output:
            text = "out cannot hold the kind of the result"
            yield Rule("result-cast", text, cannot_hold, SILENT, about_dtypes=True)
        is_the_vendors = truths.target.aclnn and not self.operator.declared_typings
        if is_the_vendors and len(truths.signature.named("in", "inout")) > 1:
            text = "the broadcast has six or more merged axes, in a dtype that does not support that"
            yield Rule("broadcast-rank", text, too_many_runs, SILENT, source="the page on broadcasting")
        yield from self.rules(truths)
        yield from (rule for rule in self.if_stated if truths.facts.has_condition(rule.id))
