"""An operator of a user's own whose reference is a NumPy function."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from cases.abi.call import Call, Operands, Scalar, Shape, Typing
from cases.abi.dtypes import FLOATS, Array, convert
from cases.declaring.parts import Problems
from cases.declaring.truths import Bounded, Estimate, Truth
from cases.families.own import Own
from cases.inputs import numbers
from cases.inputs.levels import Level, by_level
from cases.inputs.numbers import Span
from cases.inputs.randomness import Chooser, First, Stream
from oracles.casts import widen
from oracles.formats import FORMATS


@dataclass(frozen=True, eq=False, kw_only=True)
class OwnArray(Own):
    """Of any other shape: a NumPy function in float64 is the truth, within the user's bound."""

    reference: Callable[..., list[Array] | None]
    """One array for each output; None where an empty input has no result."""
    other_shapes: Mapping[str, Callable[[Shape], Shape]]
    """For an input tensor, its shape given the first input's. By default the two are equal."""
    span: Span
    """The lowest and the highest input."""
    allowance: Callable[[str], tuple[float, float, float]]
    """Given an output's dtype: the ULP, the relative error and the absolute error that are allowed."""

    FLAWS: ClassVar[Mapping[str, str]] = {"shapes": "the reference has no result for these arguments"}

    def _shape_of(self, name: str, shape: Shape) -> Shape:
        return self.other_shapes[name](shape) if name in self.other_shapes else shape

    @functools.cached_property
    def _out_shapes(self) -> dict[object, list[Shape] | None]:
        return {}

    def _shapes_for(self, operands: Operands) -> list[Shape] | None:
        key = tuple(each.shape if isinstance(each, np.ndarray) else each for each in operands)
        if key not in self._out_shapes:
            shape, named = operands[self.lead].shape, dict(zip(self.signature.operands, key, strict=True))
            fits = len(shape) in self.ranks and all(
                named[name] == self._shape_of(name, shape) for name in self.signature.named("in", "inout")
            )
            whole = (name for name in self.options if isinstance(named[name], int | tuple))
            fits = fits and all(named[name] in self.options[name](shape) for name in whole)
            results = self.reference(*wide_operands(operands)) if fits else None
            self._out_shapes[key] = [each.shape for each in results] if results else None
        return self._out_shapes[key]

    def flaws(self, operands: Operands) -> Iterable[str]:
        return ["shapes"] * (self._shapes_for(operands) is None)

    def out_shapes(self, operands: Operands) -> Sequence[Shape]:
        return self._shapes_for(operands) or []

    def truth(self, call: Call) -> Sequence[Truth] | None:
        def bounded(result: Array, dtype: str) -> Bounded:
            radius: Array | float = 0
            if dtype in FLOATS:
                ulp, relative, absolute = self.allowance(dtype)
                size = np.nan_to_num(np.abs(result), posinf=0)
                radius = ulp * FORMATS[dtype].ulps(size) + relative * size + absolute
            return Bounded("the reference's value", Estimate(result, radius), terms=call.input.size)

        results = self.reference(*wide_operands(call.operands))
        dtypes = (tensor.dtype for tensor in call.outputs.values())
        return list(map(bounded, results, dtypes)) if results else None

    def _values(self, dtype: str, count: int, stream: Stream, part: tuple[float, float] = (0, 1)) -> Array:
        low, high = (self.span[0] + (self.span[1] - self.span[0]) * share for share in part)
        pool = convert(stream.uniform(min(count, numbers.PERIOD) or 1, low, high), dtype)
        return np.resize(pool, count)

    def sample(self, typing: Typing, count: int, stream: Stream) -> Array:
        return self._values(typing[0], count, stream, stream.pick(((0, 1), (0.48, 0.52))))

    def complete(self, typing: Typing, values: Array, choose: Chooser, stream: Stream) -> Operands:
        dtypes, is_usable = dict(zip(self.signature.typed, typing, strict=True)), values.ndim in self.ranks

        def operand(name: str) -> Any:
            if name in self.options:
                value = choose.pick(self.options[name](values.shape if is_usable else self.shape_of_size(1)))
                return Scalar.of(dtypes[name], value) if name in dtypes else value
            shape = self._shape_of(name, values.shape) if is_usable else values.shape
            return self._values(dtypes[name], math.prod(shape), stream).reshape(shape)

        return tuple(
            values if name == self.signature.input else operand(name) for name in self.signature.operands
        )

    def plain(self, typing: Typing, shape: Shape) -> Operands:
        stream = Stream("plain")
        return self.complete(typing, self._shaped(self.sample, typing, shape, stream), First(), stream)

    def fit(self, operands: Operands) -> Operands:
        shape = operands[self.lead].shape

        def fitted(name: str, value: Any) -> Any:
            if isinstance(value, np.ndarray):
                return np.resize(value, self._shape_of(name, shape))
            options = self.options[name](shape)
            return value if isinstance(value, float | Scalar) or value in options else options[0]

        return tuple(map(fitted, self.signature.operands, operands)) if len(shape) in self.ranks else operands

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        def problems(part: tuple[float, float], stream: Stream) -> Iterator[Operands]:
            lengths = (1, 2, 7, 33, 257, 1000, 4099, 33000)[: by_level(level, 5, 8, 8)]
            for length in lengths * by_level(level, 1, 2, 20):
                rank = stream.pick([rank for rank in self.ranks if rank <= max(3, self.ranks[0])])
                shape = self.long_shape(rank, stream.integer(0, max(rank - 1, 0)), length, typing[0])
                values = self._values(typing[0], math.prod(shape), stream, part).reshape(shape)
                yield self.complete(typing, values, stream, stream)

        parts = {"range": (0, 1), "low": (0, 0.25), "high": (0.75, 1), "middle": (0.49, 0.51)}
        return {name: functools.partial(problems, part) for name, part in parts.items()}


def wide_operands(operands: Operands) -> list[Any]:
    """As a user's NumPy function gets them: floats as float64, and scalars as numbers."""

    def wide(each: Any) -> Any:
        if isinstance(each, np.ndarray):
            return widen(each, np.float64) if each.dtype.name in FLOATS else each.copy()
        return each.value if isinstance(each, Scalar) else each

    return [wide(each) for each in operands]
