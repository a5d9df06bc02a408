"""The rules and inputs of a user's elementwise operator, whose declaration stands in for the page."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cases.abi.call import PARAM_INVALID, Call, Operands, Shape, Typing
from cases.abi.dtypes import Array
from cases.declaring.operator import Operator
from cases.families.elementwise.inputs import ElementwiseInputs
from cases.families.elementwise.shapes import NO_BROADCAST, shapes_of
from cases.inputs import numbers
from cases.inputs.numbers import Span
from cases.inputs.randomness import Chooser, Stream
from cases.rules.expectation import SILENT, Rule, always

FAMILY = "own"
_POOL = 53  # values of one operand in a layout check; mpmath has to work out each combination
_FRESH = 1021  # the same, in one call of the fuzzer


UNEQUAL_SHAPES = NO_BROADCAST._replace(applies=lambda operands: len(set(shapes_of(operands))) > 1)


def declared_rules(operator: Operator, views: bool) -> Iterator[Rule]:
    """Those that every form of declaration has."""
    tensors = [k for k, name in enumerate(operator.signature.typed) if name in operator.signature.tensors]

    def undeclared(call: Call, target: object) -> bool:
        present = [k for k in tensors if call.typing[k]]
        return not any(all(call.typing[k] == each[k] for k in present) for each in operator.declared_typings)

    def is_view(call: Call, target: object) -> bool:
        return not all(tensor.is_dense for tensor in call.tensors.values())

    yield Rule("dtypes", "these dtypes were not declared together", undeclared, PARAM_INVALID, always)
    if not views:
        yield Rule("view", "a tensor is not contiguous", is_view, SILENT, always)


@dataclass(frozen=True, eq=False, kw_only=True)
class OwnInputs(ElementwiseInputs):
    """Of several operands. Long inputs repeat a few values, unless the user gave a fast reference."""

    broadcasts: bool
    is_fast: bool

    def _other_shape(self, position: int, shape: Shape, choose: Chooser) -> Shape:
        return super()._other_shape(position, shape, choose) if self.broadcasts else shape

    def _from_a_pool(self, operands: Operands, stream: Stream) -> Operands:
        def pooled(values: Array) -> Array:
            pool = numbers.assorted(values.dtype.name, _POOL, Stream("own"))
            return numbers.periodic(pool, values.size, stream).reshape(values.shape)

        return tuple(pooled(each) if isinstance(each, np.ndarray) else each for each in operands)

    def draw(self, typing: Typing, shape: Shape, choose: Chooser, stream: Stream) -> Operands:
        operands = super().draw(typing, shape, choose, stream)
        return operands if self.is_fast else self._from_a_pool(operands, stream)

    def shape_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        problems = super().shape_problems(typing, stream) if self.broadcasts else ()
        return (self._from_a_pool(each, stream) for each in problems)

    def model_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        return super().model_problems(typing, stream) if self.is_fast else iter(())

    def _random_columns(self, typing: Typing, count: int, stream: Stream, related: bool) -> Sequence[Array]:
        return super()._random_columns(
            typing, count if self.is_fast else max(count // 8, 60), stream, related
        )

    def fuzzed(
        self, typing: Typing, shape: Shape, choose: Chooser, stream: Stream, span: Span | None
    ) -> Operands:
        return tuple(
            np.resize(each.reshape(-1)[:_FRESH], each.shape)
            if isinstance(each, np.ndarray) and not self.is_fast
            else each
            for each in super().fuzzed(typing, shape, choose, stream, span)
        )
