"""Elementwise operators for which ordinary random inputs would give the same result almost everywhere."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cases.abi.call import Operands, Scalar, Typing
from cases.abi.dtypes import Array
from cases.families.elementwise.family import Columns, Elementwise
from cases.inputs import numbers
from cases.inputs import operands as values_for
from cases.inputs.randomness import Chooser, Stream


@dataclass(frozen=True, eq=False)
class Pooled(Elementwise):
    """A subclass gives each operand's values for the layout checks. Positions are those in `data_names`."""

    def column(self, position: int, dtype: str, count: int, stream: Stream) -> Array:
        return numbers.assorted(dtype, count, stream)

    def scalars(self, position: int, dtype: str) -> tuple[Scalar, ...]:
        return values_for.ordinary_scalars(dtype)

    def sample(self, typing: Typing, count: int, stream: Stream) -> Array:
        return self.column(self.data_names.index(self.signature.input), typing[0], count, stream)

    def complete(self, typing: Typing, values: Array, choose: Chooser, stream: Stream) -> Operands:
        def tensor(position: int, dtype: str) -> Array:
            shape = self._other_shape(position, values.shape, choose)
            return self.column(position, dtype, math.prod(shape), stream).reshape(shape)

        def scalar(position: int, dtype: str) -> Scalar:
            return choose.pick(self.scalars(position, dtype))

        return self._filled(typing, values, choose, tensor, scalar)

    def problems_from(
        self, typing: Typing, columns: Columns, calls: int, stream: Stream
    ) -> Iterator[Operands]:
        """Fewer scalars than arithmetic needs, since each subclass adds the telling ones itself."""
        return super().problems_from(typing, columns, calls // 4 + 1, stream)

    def shape_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        dtypes = self.data_dtypes(typing)

        def refilled(name: str, operand: object) -> object:
            if not isinstance(operand, np.ndarray):
                return operand
            position = self.data_names.index(name)
            shape = () if self.facts.ranks(name) == (0,) else operand.shape
            return self.column(position, dtypes[position], math.prod(shape), stream).reshape(shape)

        for operands in super().shape_problems(typing, stream):
            yield tuple(map(refilled, self.signature.operands, operands))
