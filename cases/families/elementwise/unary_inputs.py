"""The inputs of a function of one tensor: every binade, and the places where it is hard."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from cases.abi.call import Operands, Shape, Typing
from cases.abi.dtypes import DTYPES, FLOATS, Array, raw
from cases.declaring.parts import Problems
from cases.families.elementwise.inputs import ElementwiseInputs
from cases.inputs import boundaries, numbers, portable, unary_places
from cases.inputs.levels import Level, by_level
from cases.inputs.numbers import Span
from cases.inputs.randomness import Chooser, Stream
from oracles.formats import FORMATS

_SHORT = 2**9


@dataclass(frozen=True, eq=False, kw_only=True)
class UnaryInputs(ElementwiseInputs):
    edges: Callable[[str], list[float]] = lambda dtype: []
    """Magnitudes at which results of a float dtype overflow, underflow, or meet a zero or a pole."""
    places: Callable[[str, Stream], Array] | None = None
    """Given a float dtype, the function's hard places where they are too many for `edges`."""

    def _usual_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        (source, out), deep, in_place = typing, self.operator.deep, self.signature.in_place
        if DTYPES[source].kind == "complex":
            return super()._usual_sets(typing, level) | {
                "plane": lambda stream: [(unary_places.complex_plane(source, stream),)]
            }
        thorough = deep or (level == "full" and not in_place)
        sets: dict[str, Callable[[Stream], Iterator[Array]]] = {}
        if DTYPES[source].size <= 2:
            sets["every-value"] = lambda stream: iter([numbers.every_value(source)])
        elif source not in FLOATS:
            count = by_level(level, 2**10, 2**16 if thorough else 2**12, 2**20)
            sets["integers"] = lambda stream: iter([unary_places.integers(source, count, stream)])
        else:
            thinning = 1 if thorough else 16
            if source != out and deep:
                thinning *= 64
            elif in_place:
                thinning *= 4
            if self.attributes:  # each set is sent with each attribute
                thinning *= 4
            sets["binades"] = functools.partial(self._binades, source, level, thinning)
            is_minor = source != out if deep else in_place or source == "float64"
            sets["landmarks"] = functools.partial(self._landmarks, source, level == "smoke" or is_minor)
        if level != "smoke" and (deep or (source in FLOATS and not in_place)):
            if source in FLOATS and (source == out or not deep):
                sets["neighbours"] = functools.partial(self._mixed_company, source, thorough)
            if out == self.operator.truths.natural_output(source):
                sets["tails"] = functools.partial(self._tails, source)
        return {name: functools.partial(self._as_problems, make, level) for name, make in sets.items()}

    def _as_problems(
        self, make: Callable[[Stream], Iterator[Array]], level: Level, stream: Stream
    ) -> Iterator[Operands]:
        """A short input gets one choice of attributes. A long one is dealt out among them, to save time."""
        choices = list(zip(*self.attributes, strict=True)) or [()]
        longest = 2**12 if level == "smoke" or self.signature.in_place else by_level(level, 0, 2**16, 2**32)
        for values in make(stream):
            if len(choices) > 1 and values.size < _SHORT:
                yield values, *stream.pick(choices)
                continue
            dealt = len(choices) > 1 and values.size > longest
            parts = (
                np.array_split(stream.shuffled(values), len(choices)) if dealt else [values] * len(choices)
            )
            yield from ((part, *choice) for part, choice in zip(parts, choices, strict=True))

    def _binades(self, dtype: str, level: Level, thinning: int, stream: Stream) -> Iterator[Array]:
        """Every binade, and far more densely those where the function is neither x nor a constant."""
        if dtype == "float32":
            active = 2.0**-26, 2.0**7
            dense, sparse = by_level(level, 2**10, 2**17, 2**18), by_level(level, 2**6, 2**13, 2**14)
        else:
            active = 2.0**-56, 2.0**11
            dense, sparse = by_level(level, 2**7, 2**13, 2**17), by_level(level, 2**2, 2**6, 2**10)
        dense, sparse = max(dense // thinning, 16), max(sparse // thinning, 2)
        for span, count in (((0, active[0]), sparse), (active, dense), ((active[1], math.inf), sparse)):
            yield from numbers.strata(dtype, span, count, stream)

    def _edge_points(self, dtype: str) -> Array:
        return np.array(
            [1.0, FORMATS[dtype].smallest_normal, *(edge for name in FLOATS for edge in self.edges(name))]
        )

    def _landmarks(self, dtype: str, thin: bool, stream: Stream) -> Iterator[Array]:
        # Long enough to be sent with every choice of attributes.
        yield np.resize(numbers.specials(dtype), _SHORT) if self.attributes else numbers.specials(dtype)
        if self.places:
            yield self.places(dtype, stream)
        edges = self._edge_points(dtype)
        yield numbers.neighbours(dtype, edges, 16 if thin else 512)
        # Approach each edge, and zero, at every scale.
        count = (256 if thin else 4096) // (1 if self.operator.deep else 4)
        distances = portable.exp2(stream.uniform(count, -FORMATS[dtype].precision, -1))
        with np.errstate(over="ignore"):
            approaches = np.outer(edges, np.concatenate([1 - distances, 1 + distances]))
        yield numbers.neighbours(dtype, approaches.ravel(), 0)
        yield numbers.neighbours(dtype, distances * FORMATS[dtype].smallest_normal, 0)
        step = 1 if self.operator.deep else 5
        yield numbers.landmarks(dtype)[2 :: 35 if thin else step]

    def _mixed_company(self, dtype: str, thorough: bool, stream: Stream) -> Iterator[Array]:
        """Kernels branch on whole vectors, so a value's result can depend on those beside it."""
        surrounded = numbers.surrounded(dtype, stream)
        yield surrounded if thorough else surrounded.reshape(-1, 257)[::8].ravel()
        count = 2**15 if thorough else 2**12
        yield numbers.between(dtype, 0, numbers.pattern(dtype, math.inf), count, stream)
        values = np.concatenate([numbers.specials(dtype), numbers.assorted(dtype, 30, stream)])
        for value in values[:: 1 if thorough else 5]:
            yield np.full(stream.pick((1, 9, 64, 131)), value)

    def _tails(self, dtype: str, stream: Stream) -> Iterator[Array]:
        """A tail, or a short tensor, often has code of its own. A thin sweep goes through it."""
        if dtype in FLOATS:
            first, last = numbers.patterns_within(dtype, (2.0**-26, 2 * FORMATS[dtype].emax))
            values = np.concatenate(
                [
                    *numbers.strata(dtype, (2.0**-12, 2 * FORMATS[dtype].emax), 8, stream),
                    numbers.between(dtype, first, last, 100, stream),
                    numbers.between(dtype, 0, numbers.pattern(dtype, math.inf), 60, stream),
                    numbers.neighbours(dtype, self._edge_points(dtype), 1),
                    numbers.specials(dtype),
                ]
            )
        else:
            values = numbers.integers(dtype, 100, stream)
        length = max(boundaries.BLOCK_BYTES // DTYPES[dtype].size - 1, 7)
        for part in np.array_split(stream.shuffled(values), -(-values.size // length)):
            yield np.resize(part, stream.pick((0, 256)) + part.size)

    def fuzzed(
        self, typing: Typing, shape: Shape, choose: Chooser, stream: Stream, span: Span | None
    ) -> Operands:
        if typing[0] not in FLOATS:
            return super().fuzzed(typing, shape, choose, stream, span)
        values = self._fuzzed(typing[0], math.prod(shape), choose, stream, span)
        return self.assemble(typing, [values.reshape(shape)], choose)

    def _fuzzed(self, dtype: str, count: int, choose: Chooser, stream: Stream, span: Span | None) -> Array:
        first, last = numbers.patterns_within(dtype, span or (0, math.inf))
        recipe = choose.pick(("small", "binades", "anywhere", "landmarks", "edge"))
        if recipe == "landmarks" and not span:
            own = self.places(dtype, stream) if self.places and choose.integer(0, 1) else None
            values = stream.choices(numbers.landmarks(dtype) if own is None else own, count)
        else:
            low, high = self._window(dtype, recipe, choose)
            low, high = (max(low, first), min(high, last)) if low <= last and high >= first else (first, last)
            values = numbers.between(dtype, low, high, count, stream)
        if count and not span and choose.integer(0, 3) == 3:
            places = stream.below(count, 1 + count // 50)
            raw(values)[places] = raw(stream.choices(numbers.specials(dtype), places.size))
        return values

    def _window(self, dtype: str, recipe: str, choose: Chooser) -> tuple[int, int]:
        """A range of bit patterns. Most lie at small magnitudes, where these functions earn their names."""
        precision = FORMATS[dtype].precision
        if recipe == "small":
            return numbers.pattern(dtype, 2.0 ** -(precision + 6)), numbers.pattern(dtype, 1)
        if recipe == "binades":
            top = 2.0 ** choose.integer(-precision - 6, 11)
            return numbers.pattern(dtype, top / 2 ** choose.integer(1, 6)), numbers.pattern(dtype, top)
        if recipe == "edge":
            centre = numbers.pattern(dtype, choose.pick(self._edge_points(dtype).tolist()))
            reach = 2 ** choose.integer(0, precision)
            return centre - reach, centre + reach
        return 0, numbers.pattern(dtype, math.inf)
