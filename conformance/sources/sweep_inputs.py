"""The 2^32 inputs of a sweep. Each has a number, which is its bit pattern."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from cases.abi.call import Call, Scalar, Typing
from cases.abi.dtypes import DTYPES, Array, raw
from cases.families.elementwise import Elementwise
from conformance.judging.reading_grades import cast_to
from oracles import segments_scoring
from oracles.casts import widen

_HALF = 2**16


def _wide(values: Array, cast: str) -> Array:
    return widen(cast_to(values, cast), np.float64)


class Inputs(ABC):
    """Builds the calls of one entry point and typing. Operands that are no tensors keep their plainest value."""

    def __init__(self, operator: Elementwise, typing: Typing) -> None:
        self.operator, self.typing = operator, typing
        self.names = operator.signature.named("in", "inout")
        self._plain = dict(
            zip(operator.signature.operands, operator.plain(typing, operator.shape_of_size(2)), strict=True)
        )
        if isinstance(alpha := self._plain.get("alpha"), Scalar):
            self._plain["alpha"] = Scalar.of(alpha.dtype, 1)

    def call(self, numbers: Array) -> Call:
        shape = self.operator.shape_of_size(numbers.size)
        tensors = {
            name: each.reshape(shape) for name, each in zip(self.names, self.values(numbers), strict=True)
        }
        return self.operator.build(self.typing, tuple((self._plain | tensors).values()))

    def arguments(self, numbers: Array, casts: Sequence[str]) -> list[Array]:
        """What a reading with these casts gives its function, in float64."""
        names = [name for name in self.operator.data_names if self._plain[name] is not None]
        cast_of = dict(zip(names, casts, strict=True))
        tensors = dict(
            zip(self.names, self._widened(numbers, [cast_of[name] for name in self.names]), strict=True)
        )
        return [
            tensors[name]
            if name in tensors
            else np.broadcast_to(_wide(self._plain[name].array.reshape(1), cast_of[name]), numbers.shape)
            for name in names
        ]

    def _widened(self, numbers: Array, casts: Sequence[str]) -> list[Array]:
        return list(map(_wide, self.values(numbers), casts))

    @abstractmethod
    def values(self, numbers: Array) -> list[Array]:
        """Each input tensor's elements, for a flat uint32 array."""

    @abstractmethod
    def advance(self, tensors: Sequence[Array], first: int) -> bool:
        """If the tensors' bits are the inputs from `first` on, make them the next as many."""


class Singles(Inputs):
    """Every float32 value."""

    def values(self, numbers: Array) -> list[Array]:
        return [numbers.view(np.float32)]

    def advance(self, tensors: Sequence[Array], first: int) -> bool:
        return segments_scoring.fastest_loops().advance(tensors[0], first)


class Pairs(Inputs):
    """Every pair of 16-bit values. The first operand is the number's upper half."""

    def __init__(self, operator: Elementwise, typing: Typing) -> None:
        super().__init__(operator, typing)
        self._every = np.arange(_HALF, dtype=np.uint16).view(DTYPES[typing[0]].numpy)
        self._tables: dict[str, Array] = {}

    def values(self, numbers: Array) -> list[Array]:
        return [half.astype(np.uint16).view(self._every.dtype) for half in (numbers >> 16, numbers)]

    def _widened(self, numbers: Array, casts: Sequence[str]) -> list[Array]:
        # A look-up is several times as fast as NumPy's cast of float16.
        for cast in set(casts) - set(self._tables):
            self._tables[cast] = _wide(self._every, cast)
        halves = numbers >> 16, numbers & (_HALF - 1)
        return [self._tables[cast].take(half) for cast, half in zip(casts, halves, strict=True)]

    def advance(self, tensors: Sequence[Array], first: int) -> bool:
        upper, lower = (each.reshape(-1, _HALF) for each in tensors)
        expected = (first // _HALF + np.arange(len(upper))).astype(np.uint16)
        if (upper != expected[:, None]).any() or (lower != raw(self._every)).any():
            return False
        upper += np.uint16(len(upper))
        return True
