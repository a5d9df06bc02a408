"""Tensors of one element that hold a setting, such as a learning rate or a step count."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import Array, convert
from cases.declaring.domains import Operand
from cases.declaring.sizes import Known, by_name
from cases.inputs.randomness import Stream


@dataclass(frozen=True)
class Among(Operand):
    """These values are sent. A function gives them for each call."""

    values: Sequence[float] | Callable[..., Sequence[float]] = ()

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        values = by_name(self.values, known) if callable(self.values) else self.values
        return convert(np.full(shape, stream.pick(values)), dtype)
