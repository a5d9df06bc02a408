"""The operator of one item, and how its arguments relate to those of the lists."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cases.abi.call import (
    DATA_KINDS,
    LIST_KINDS,
    Call,
    Operands,
    ParamKind,
    Scalar,
    Signature,
    Tensor,
    Typing,
)
from cases.abi.kinds import item_kind
from cases.abi.promise import Fact
from cases.declaring.operator import Operator
from cases.declaring.parts import Part, Truths
from cases.declaring.truths import Bounded, Truth
from cases.families.elementwise.shapes import Broadcast
from cases.inputs import operands as values_for
from oracles.limits import Limits

PER_ITEM = "scalars"
"""The pages' name for a list or a tensor that has a number for each item."""
MODE = "roundMode"
"""It comes as a scalar or a tensor, and is an attribute of the item's record."""


@dataclass(frozen=True, eq=False)
class OfItems(Part):
    record: Operator

    @cached_property
    def signature(self) -> Signature:
        return self.operator.signature

    @cached_property
    def item(self) -> Operator:
        """The record, held to the lists' page: what its own page concedes does not apply."""
        record, promise = self.record, self.operator.promise
        params = tuple((name, self._kind(name)) for name in self.signature.kinds)
        kept = (fact for fact in promise.facts if fact.kind in ("dtypes", "no-mix", "accurate"))
        facts = (*kept, Fact("scalar-table"), Fact("same-shape"))
        if record.is_elementwise:
            record = replace(record, shapes=Broadcast(), deep=False)
        promise = replace(promise, signature=Signature(self.signature.api, params), facts=facts)
        return record.bound(promise, self.operator.target)

    def _kind(self, name: str) -> ParamKind:
        """The tensor beside an elementwise operator's lists stands for scalars."""
        kind = self.signature.kinds[name]
        if name == MODE:
            return "int"
        return "scalar" if kind == "in" and self.record.is_elementwise else item_kind(kind)

    def item_typing(self, typing: Typing) -> Typing:
        return tuple(typing[self.signature.typed.index(name)] for name in self.item.signature.typed)

    def shares(self, name: str, value: Any, count: int) -> Sequence[Any]:
        """What each item gets of one argument, or of one operand."""
        if isinstance(value, tuple):
            return value
        values = [value]
        if self.signature.kinds[name] in DATA_KINDS and self.item.signature.kinds[name] not in DATA_KINDS:
            elements = value.view() if isinstance(value, Tensor) else value
            values = [values_for.scalar(str(value.dtype), each) for each in elements.flat]
        if name == MODE:
            values = [values[0].value]
        return values if name == PER_ITEM else values * count

    def split(self, operands: Operands) -> list[Operands]:
        count = len(operands[self.operator.lead])
        named = zip(self.signature.operands, operands, strict=True)
        return list(zip(*(self.shares(name, each, count) for name, each in named), strict=True))

    def joined(self, typing: Typing, items: Sequence[Operands]) -> Operands:
        """The first item gives what all share."""

        def operand(name: str, values: tuple[Any, ...]) -> Any:
            kind = self.signature.kinds[name]
            if kind in (*LIST_KINDS, "scalars"):
                return None if values[0] is None else values
            if name == MODE:
                values = (Scalar.of(typing[self.signature.typed.index(name)], values[0]),)
            if kind in DATA_KINDS and isinstance(values[0], Scalar):
                return np.stack([each.array for each in (values if name == PER_ITEM else values[:1])])
            return values[0]

        return tuple(map(operand, self.signature.operands, zip(*items, strict=True)))


class ItemTruths(OfItems, Truths):
    @property
    def ulp_limits(self) -> Limits | None:
        return self.record.truths.ulp_limits

    def truth(self, call: Call) -> list[Truth] | None:
        # These rules are about calls whose lists do not fit together.
        if self.operator.expectation(call).unsafe:
            return None
        count = len(call[self.signature.input])
        columns = (self.shares(name, call.args[name], count) for name in self.signature.kinds)
        by_item = []
        for k, values in enumerate(zip(*columns, strict=True)):
            args = dict(zip(self.signature.kinds, values, strict=True))
            if not self.record.is_elementwise and "out" in args:  # any shape of one element holds a norm
                args["out"] = replace(args["out"], shape=(), strides=())
            if (truths := self.item.truths.truth(Call(self.item.signature, args))) is None:
                return None
            by_item.append([_of_item(k, each) for each in truths])
        return [truth for of_output in zip(*by_item, strict=True) for truth in of_output]


def _of_item(k: int, truth: Truth) -> Truth:
    """Its suspects name the outputs, which are items here."""
    if not isinstance(truth, Bounded):
        return truth
    return replace(
        truth,
        suspects=lambda: (
            (text, {f"{name}[{k}]": each for name, each in found.items()}) for text, found in truth.suspects()
        ),
    )
