"""Operators that move data and take a second tensor: a source to write from, or a mask."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cases.abi.call import Call, Operands, Shape, Typing
from cases.abi.dtypes import DTYPES, Array, convert, numeric, raw
from cases.declaring.parts import Problems
from cases.declaring.truths import Copied, Truth, Unjudged
from cases.families.movement.family import Movement
from cases.inputs import boundaries, numbers
from cases.inputs.arrangements import Arguments
from cases.inputs.levels import Level
from cases.inputs.randomness import Stream
from cases.rules.departures.movement import SELECTION_RESIZES_OUT
from cases.rules.deviations import Deviation
from cases.rules.promotion import can_cast
from oracles.casts import cast
from oracles.formats import FORMATS
from oracles.indexing.rearranging import common_shape


@dataclass(frozen=True, eq=False)
class Assignment(Movement):
    """It writes its second tensor into its first."""

    def filled(self, typing: Typing, values: Array, arguments: Arguments, stream: Stream | None) -> Operands:
        shape, *rest = arguments
        if stream:
            return values, self._shaped(self.sample, (typing[2], typing[0]), shape, stream), *rest
        return values, numbers.harmless(typing[2], shape, 1), *rest

    def holding(self, typing: Typing, values: Array, stream: Stream) -> Operands:
        first, second, *rest = super().holding(typing, values, stream)
        return first, np.resize(raw(values), second.shape).view(values.dtype), *rest


@dataclass(frozen=True, eq=False)
class Copying(Assignment):
    """Nothing of the first tensor is left."""

    def moved(self, call: Call) -> list[tuple[Array, str]]:
        return super().moved(call)[1:]

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        def narrowing(stream: Stream) -> Iterator[Operands]:
            """The page forbids these casts. torch makes them, and the vendor's source accepts them."""
            for dtype in ("float32", "float16", "int32"):
                if not can_cast(dtype, typing[0]):
                    yield self.draw((*typing[:2], dtype), (6, 21), stream, stream)

        sets = super().value_sets(typing, level)
        return sets if can_cast("float32", typing[0]) else sets | {"if-accepted": narrowing}


def _mask(count: int, stream: Stream) -> Array:
    """Full, dense, sparse, empty, in long runs, or true only at the places where a kernel cuts its work."""
    style = stream.pick(("all", "all", "half", "half", "most", "few", "runs", "seams", "none"))
    if style == "runs":
        length = stream.integer(2, max(count // 3, 2))
        return np.asarray(np.arange(count) // length % 2 == stream.integer(0, 1))
    if style == "seams":
        mask = np.zeros(count, np.bool_)
        mask[[*boundaries.seams(count, 4), *[count - 1] * (count > 0)]] = True
        return mask
    share = {"all": 256, "most": 240, "half": 128, "few": 8, "none": 0}[style]
    return np.asarray(numbers.random_bits("uint8", count, stream).astype(np.int16) < share)


@dataclass(frozen=True, eq=False)
class MaskedSelection(Movement):
    """out has room for every element. Only its start, which holds the selected ones, is defined."""

    def moved(self, call: Call) -> list[tuple[Array, str]]:
        return super().moved(call)[:1]

    def _selected(self, call: Call) -> Array:
        values, mask = call.operands
        return np.broadcast_to(mask != 0, common_shape(values.shape, mask.shape)).reshape(-1)

    def truth(self, call: Call) -> Sequence[Truth] | None:
        if self.flaws(call.operands):
            return None
        values, (dtype, out) = call.operands[0], call.dtypes
        (every,) = self.copies(call, self.moves(call.operands), np.zeros((), values.dtype))
        chosen = every[self._selected(call)]
        if dtype == out:
            return [Copied((chosen,))]
        chosen = numeric(chosen.view(values.dtype), dtype)
        converted = cast(chosen, DTYPES[out].numpy)
        size = np.abs(cast(chosen, np.dtype(np.float64)))
        is_plain = (size == 0) | ((size >= FORMATS["float16"].smallest_normal) & (size < math.inf))
        if out == "complex32" or not np.all(is_plain & (cast(converted, chosen.dtype) == chosen)):
            return [Unjudged("the page does not say how a selected element is rounded to out's dtype")]
        return [Copied((converted,))]

    def sample(self, typing: Typing, count: int, stream: Stream) -> Array:
        if typing[0] == typing[1]:
            return super().sample(typing, count, stream)
        return convert(stream.below(2 if "bool" in typing[:2] else 128, count), typing[0])

    def filled(self, typing: Typing, values: Array, arguments: Arguments, stream: Stream | None) -> Operands:
        shape: Shape = arguments[0]
        count = math.prod(shape)
        mask = _mask(count, stream) if stream else np.arange(count) % 4 != 1
        return values, convert(mask.reshape(shape), typing[2])

    def holding(self, typing: Typing, values: Array, stream: Stream) -> Operands:
        first, mask = super().holding(typing, values, stream)
        return first, np.ones_like(mask)

    def excuse_for_descriptor(self, call: Call, change: str) -> Deviation | None:
        if None in call.args.values() or self.flaws(call.operands):
            return None
        count = np.count_nonzero(self._selected(call))
        return SELECTION_RESIZES_OUT if change == f"{self.signature.output}: shape [{count}]" else None
