"""The product along one dimension."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping

from cases.abi.call import Call, Operands, Shape, Typing
from cases.abi.dtypes import Array
from cases.declaring.parts import Shapes
from cases.families.reduction.folding import dim_at_rank_0, folded
from cases.families.reduction.prod import DTYPE_RULES, Factors
from cases.inputs.randomness import Chooser, Stream
from cases.rules.expectation import Rule

_FEW_ROWS = 24  # each distinct row is judged by itself, so calls with many are slow


class ProductsAlongDim(Shapes):
    @property
    def flaw_texts(self) -> Mapping[str, str]:
        return {"dim": "dim is out of range"}

    def flaws(self, operands: Operands) -> Iterable[str]:
        rank = max(operands[0].ndim, 1)
        return [] if -rank <= operands[1] < rank else ["dim"]

    def own_rules(self) -> Iterable[Rule]:
        return (*DTYPE_RULES, dim_at_rank_0("dim"))

    def out_shapes(self, operands: Operands) -> list[Shape]:
        values, dim, keep = operands
        return [folded(values.shape, dim % max(values.ndim, 1), keep)]


class FactorsAlongDim(Factors):
    def complete(self, typing: Typing, values: Array, choose: Chooser, stream: Stream) -> Operands:
        shape = values.shape
        rows = {axis: math.prod(shape[:axis] + shape[axis + 1 :]) for axis in range(len(shape))} or {0: 1}
        axis = choose.pick(
            [axis for axis, count in rows.items() if count <= max(_FEW_ROWS, min(rows.values()))]
        )
        return values, axis - len(shape) * choose.integer(0, 1), choose.integer(0, 1) == 1

    def edge_problems(self, typing: Typing, shape: Shape, stream: Stream) -> Iterator[Operands]:
        values = self._shaped(self.sample, typing, shape, stream)
        return (
            (values, dim, keep) for dim in range(-len(shape) - 1, len(shape) + 1) for keep in (False, True)
        )

    def fit(self, operands: Operands) -> Operands:
        return (operands[0], -1, operands[2]) if list(self.operator.shapes.flaws(operands)) else operands

    def edge_calls(self) -> dict[str, Callable[[], Call]]:
        calls = {
            name: make for name, make in super().edge_calls().items() if not name.startswith("out-shape")
        }
        for out in ((2,), (1, 3), (4,), ()):
            calls[f"out-shape/{list(out)}"] = functools.partial(self.with_out, (2, 3), out)
        for dim in range(-5, 5):
            for keep in (False, True):
                calls[f"dim/{dim}/keepDim-{keep}"] = functools.partial(
                    self.operator.plain_call, shape=(2, 3, 4), dim=dim, keepDim=keep
                )
        return calls
