"""The global pools."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from cases.abi.call import Call, Operands, Shape, Typing
from cases.abi.dtypes import Array
from cases.families.reduction.family import Reduction
from cases.inputs.randomness import Chooser, Stream
from cases.inputs.rows import Axes, two_factors
from cases.rules.expectation import Rule, always


@dataclass(frozen=True, eq=False)
class Pooling(Reduction):
    """It folds every axis after the batch and the channels, and keeps them."""

    def axes(self, operands: Operands) -> Axes:
        return tuple(range(2, operands[0].ndim))

    def choose_axes(self, shape: Shape, choose: Chooser) -> Axes:
        return tuple(range(2, len(shape)))

    def own_rules(self) -> Iterable[Rule]:
        def ranks_differ(call: Call, target: object) -> bool:
            return len(call.input.shape) != len(call.output.shape)

        yield Rule("same-rank", "self and out differ in rank", ranks_differ, unsafe=always)

    def out_shapes(self, operands: Operands) -> list[Shape]:
        return [(*operands[0].shape[:2], *[1] * (operands[0].ndim - 2))]

    def empty_shapes(self) -> list[Shape]:
        return [(0, 2, 2, 2), (2, 0, 3, 1), (2, 3, 0, 2), (1, 2, 2, 2, 0)]

    def arranged(self, typing: Typing, rows: Array, most: int, stream: Stream) -> Iterable[Operands]:
        shape = (*two_factors(len(rows)), *stream.pick(((), (1,))), *two_factors(rows.shape[1]))
        return [(rows.reshape(shape),)]
