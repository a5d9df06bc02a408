"""Operators that move data and fill the other places with a scalar."""

from __future__ import annotations

import cmath
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cases.abi.call import Call, Operands, Scalar, Typing
from cases.abi.dtypes import DTYPES, Array, numeric, raw
from cases.declaring.parts import Problems
from cases.declaring.truths import Copied, Truth, Unjudged
from cases.families.movement.family import Movement
from cases.inputs import operands as values_for
from cases.inputs.arrangements import Arguments
from cases.inputs.levels import Level
from cases.inputs.randomness import First, Stream
from cases.rules.movement_conditions import holds
from oracles.casts import cast, flushed, is_castable
from oracles.formats import FORMATS
from oracles.indexing.moves import with_item

_PAST_A_RANGE = {"int8": 128, "uint8": 256, "int16": -(2**15) - 1, "int32": 2**31, "float16": 70000}
_PAST_THE_OTHER_END = {"int8": -200, "uint8": -300, "int16": 2**15 + 9, "int32": -(2**32), "float16": -70000}


@dataclass(frozen=True, eq=False)
class Filling(Movement):
    @functools.cached_property
    def _scalar_name(self) -> str:
        return self.signature.named("scalar")[0]

    def _with_scalar(self, operands: Operands, scalar: Scalar) -> Operands:
        return with_item(operands, self.signature.operands.index(self._scalar_name), scalar)

    def _fills(self, scalar: Scalar, dtype: str) -> list[Array]:
        """The scalar is converted, so it may pass through float32, and a NaN may change its bits."""
        value, held_as = numeric(scalar.array, scalar.dtype), DTYPES[dtype].numpy
        fills = [cast(value, held_as)]
        if fmt := FORMATS.get(dtype):
            if held_as.itemsize == 2:
                fills.append(cast(cast(value, np.dtype(np.float32)), held_as))
            wide = cast(fills[0], np.dtype(np.float64))
            if scalar.dtype != dtype:
                fills.append(cast(flushed(wide, fmt), held_as))
            if self.target.saturating:
                fills.append(cast(np.asarray(np.clip(wide, -fmt.largest, fmt.largest)), held_as))
            if np.isnan(wide):
                ones, sign = 256**held_as.itemsize - 1, 256**held_as.itemsize // 2
                patterns = (ones, ones - sign, int(raw(fills[0])) ^ sign)
                fills += [np.array(bits, raw(fills[0]).dtype) for bits in patterns]
        return list({fill.tobytes(): fill for fill in fills}.values())

    def truth(self, call: Call) -> Sequence[Truth] | None:
        scalar, dtype = call[self._scalar_name], call.input.dtype
        if dtype != call.output.dtype or dtype == "complex32" or self.flaws(call.operands):
            return None
        if not is_castable(numeric(scalar.array, scalar.dtype), DTYPES[dtype].numpy):
            return [Unjudged("the tensor's dtype cannot hold the fill value")]
        moves = self.moves(call.operands)
        return [Copied(tuple(self.copies(call, moves, fill)[0] for fill in self._fills(scalar, dtype)))]

    def _scalars(self, typing: Typing, candidates: Sequence[Scalar]) -> list[Scalar]:
        """Those that the tensor's dtype holds. Libraries differ on the other part of a complex NaN or Inf."""
        is_real = DTYPES[typing[0]].kind != "complex"
        return [
            each for each in candidates if holds(typing[0], each) and (is_real or cmath.isfinite(each.value))
        ]

    def filled(self, typing: Typing, values: Array, arguments: Arguments, stream: Stream | None) -> Operands:
        usual = self._scalars(typing, values_for.ordinary_scalars(typing[-1]))
        scalar = stream.pick(usual) if stream else Scalar.of(typing[-1], 7)
        return self._with_scalar((values, *arguments), scalar)

    def hard_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        model, dtype = self.draw(typing, (3, 5), First(), stream), typing[-1]
        edges = [values_for.scalar(dtype, each) for each in values_for.edges(dtype)[:12]]
        if dtype != typing[0]:
            edges = [stream.pick(edges)]
        return (self._with_scalar(model, scalar) for scalar in self._scalars(typing, edges))

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        def wide_scalars(stream: Stream) -> Iterator[Operands]:
            """torch passes every scalar in one of these dtypes."""
            model = self.draw(typing, (3, 5), First(), stream)
            is_float = DTYPES[typing[0]].kind in ("float", "complex")
            values = (
                (0.1, -0.0, 1 / 3, -math.inf, math.nan) if is_float else (-1, 1, 100, 2**24 + 1, 2**53 + 1)
            )
            scalars = [Scalar("float64" if is_float else "int64", value) for value in values]
            return (self._with_scalar(model, scalar) for scalar in self._scalars(typing, scalars))

        sets = super().value_sets(typing, level)
        return sets if level == "smoke" else sets | {"scalars": wide_scalars}

    def edge_calls(self) -> dict[str, Callable[[], Call]]:
        def with_value(dtype: str, scalar: Scalar) -> Call:
            return self.plain_call(self.typing_for(dtype)).with_args(**{self._scalar_name: scalar})

        scalars = [(dtype, Scalar("int64", value)) for dtype, value in _PAST_A_RANGE.items()]
        scalars += [(dtype, Scalar("float64", 1e300)) for dtype in ("float32", "bfloat16", "int64")]
        others = [(dtype, Scalar("int64", value)) for dtype, value in _PAST_THE_OTHER_END.items()]
        others += [("float32", Scalar("float64", -1e300))]
        return {
            f"fill/{dtype}{end}": functools.partial(with_value, dtype, scalar)
            for end, pairs in (("", scalars), ("/other-end", others))
            for dtype, scalar in pairs
        }
