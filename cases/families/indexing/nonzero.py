"""The places of the elements that are not 0. out has room for all, and the result fills only its start."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cases.abi.call import Call, dense_strides
from cases.abi.dtypes import Array, convert
from cases.declaring.parts import Truths
from cases.declaring.truths import Copied, Truth
from cases.families.indexing.record import Moved
from cases.inputs import distinct
from cases.inputs.randomness import Stream


class WithZeros(Moved):
    def beside(self, name: str, dtype: str, count: int, stream: Stream) -> Array:
        zeros = convert([0.0, -0.0], dtype)[np.arange(count) % 2]
        values = np.ones(count, np.bool_) if dtype == "bool" else super().beside(name, dtype, count, stream)
        return np.where(distinct.mask((count,), stream), values, zeros)


@dataclass(frozen=True, eq=False)
class Coordinates(Truths):
    formula: Callable[[Array], Array]

    def natural_output(self, dtype: str) -> str:
        return "int64"

    def _result(self, call: Call) -> Array:
        with np.errstate(all="ignore"):
            return self.formula(call.input.view() != 0)

    def truth(self, call: Call) -> Sequence[Truth] | None:
        has_room = [call.output.shape] == self.operator.shapes.out_shapes(call.operands)
        return [Copied((self._result(call),))] if has_room and call.output.dtype == "int64" else None

    def promises_descriptor(self, call: Call, change: str) -> bool:
        """The caller learns the result's shape from out's descriptor."""
        if None in call.args.values():
            return False
        shape = self._result(call).shape
        is_stride = change.startswith("out: strides") and math.prod(shape) < 2
        return is_stride or change in (f"out: shape {[*shape]}", f"out: strides {[*dense_strides(shape)]}")
