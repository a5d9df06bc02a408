"""The 2^32 inputs of a sweep. Each has a number, which is its bit pattern."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from cases.abi.call import Call, Scalar, Typing
from cases.abi.dtypes import DTYPES, Array
from cases.declaring.operator import Operator
from conformance.judging.reading_grades import cast_to
from oracles.casts import widen
from oracles.sweep import segments_scoring

_HALF = 2**16
_EVERY = np.arange(_HALF, dtype=np.uint16)

Numbers = Array | range
"""A flat uint32 array, or consecutive numbers."""


def as_array(numbers: Numbers) -> Array:
    if isinstance(numbers, range):
        return np.asarray(segments_scoring.ramp(len(numbers)) + np.uint32(numbers.start))
    return numbers


def _wide(values: Array, cast: str) -> Array:
    values = cast_to(values, cast)
    return values if values.dtype.kind in "biu" else widen(values, np.float64)


@functools.cache
def _every_wide(dtype: str, cast: str) -> Array:
    table = _wide(_EVERY.view(DTYPES[dtype].numpy), cast)
    table.flags.writeable = False
    return table


class Inputs(ABC):
    """Builds the calls of one entry point and typing. Scalars and attributes keep their plainest value."""

    def __init__(self, operator: Operator, typing: Typing) -> None:
        self.operator, self.typing = operator, typing
        self.names = operator.signature.named("in", "inout")
        self._plain = dict(
            zip(
                operator.signature.operands,
                operator.inputs.plain(typing, operator.inputs.shape_of_size(2)),
                strict=True,
            )
        )
        if isinstance(alpha := self._plain.get("alpha"), Scalar):
            self._plain["alpha"] = Scalar.of(alpha.dtype, 1)
        self._last_key: object = None
        self._casts: dict[str, str] = {}
        self._scalars: dict[str, Array] = {}

    def call(self, numbers: Numbers) -> Call:
        numbers = as_array(numbers)
        shape = self.operator.inputs.shape_of_size(numbers.size)
        tensors = {
            name: each.reshape(shape) for name, each in zip(self.names, self.values(numbers), strict=True)
        }
        return self.operator.build(self.typing, tuple((self._plain | tensors).values()))

    def arguments(self, numbers: Numbers, casts: tuple[str, ...]) -> list[Array]:
        """What a reading with these casts gives its function, with floats in float64."""
        key = casts, len(numbers)
        if key != self._last_key:
            given = [name for name in self.operator.signature.typed_operands if self._plain[name] is not None]
            self._last_key, self._casts = key, dict(zip(given, casts, strict=True))
            self._scalars = {
                name: np.broadcast_to(_wide(self._plain[name].array.reshape(1), cast), len(numbers))
                for name, cast in self._casts.items()
                if name not in self.names
            }
        tensors = iter(self._widened(numbers, [self._casts[name] for name in self.names]))
        return [self._scalars[name] if name in self._scalars else next(tensors) for name in self._casts]

    def _widened(self, numbers: Numbers, casts: Sequence[str]) -> list[Array]:
        return list(map(_wide, self.values(as_array(numbers)), casts))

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

    def values(self, numbers: Array) -> list[Array]:
        return [
            half.astype(np.uint16).view(DTYPES[self.typing[0]].numpy) for half in (numbers >> 16, numbers)
        ]

    def _widened(self, numbers: Numbers, casts: Sequence[str]) -> list[Array]:
        if not isinstance(numbers, range) or numbers[0] // _HALF != numbers[-1] // _HALF:
            return super()._widened(numbers, casts)
        # One value with a run of others needs no cast and no copy.
        upper, lower = divmod(numbers.start, _HALF)
        first, second = (_every_wide(self.typing[0], cast) for cast in casts)
        return [np.broadcast_to(first[upper], len(numbers)), second[lower : lower + len(numbers)]]

    def advance(self, tensors: Sequence[Array], first: int) -> bool:
        upper, lower = (each.reshape(-1, _HALF) for each in tensors)
        expected = (first // _HALF + np.arange(len(upper))).astype(np.uint16)
        if (upper != expected[:, None]).any() or (lower != _EVERY).any():
            return False
        upper += np.uint16(len(upper))
        return True
