"""Operators that apply one function to each element of one tensor."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from cases.abi.call import Call, Operands, Shape, Typing
from cases.abi.dtypes import COMPLEX, DTYPES, FLOATS, Array, raw
from cases.declaring.parts import Problems
from cases.declaring.truths import Reading
from cases.families.elementwise.family import Elementwise
from cases.inputs import boundaries, numbers, portable, unary_places
from cases.inputs.layouts import place_output
from cases.inputs.levels import Level, by_level
from cases.inputs.numbers import Span
from cases.inputs.randomness import Chooser, Stream
from cases.rules.deviations import Deviation
from cases.rules.expectation import SILENT, Rule
from oracles.formats import FORMATS
from oracles.functions import Function

_SHORT = 2**9


def own_or_float32(source: str, out: str) -> str:
    return source if source in FLOATS else "float32"


@dataclass(frozen=True, eq=False)
class Unary(Elementwise):
    _: KW_ONLY
    edges: Callable[[str], list[float]] = lambda dtype: []
    """Magnitudes at which results of a float dtype overflow, underflow, or meet a zero or a pole."""
    places: Callable[[str, Stream], Array] | None = None
    """Given a float dtype, the function's hard places where they are too many for `edges`."""
    compute: Callable[[str, str], str] | None = None
    """The dtype that the vendor's kernel runs in, given self's and out's. Only that reading then passes."""
    of_complex: Function | None = None
    """For a complex self, where that result is inexact and the real one is not."""
    others: Sequence[tuple[Function, Deviation | None]] = ()
    """Other readings of the page for a float self, each with the deviation that it counts as."""
    fixed_output: bool = False
    """The page allows out only one dtype for each dtype of self."""
    contiguous_only: tuple[str, ...] = ()
    """The dtypes for which the page promises nothing about views."""

    def page_says(self, condition: str) -> bool:
        return any(fact.values == (condition,) for fact in self.facts.of_kind("condition"))

    def own_rules(self) -> Iterable[Rule]:
        def other_output(call: Call, target: object) -> bool:
            return call.output.dtype != self.natural_output(call.input.dtype)

        def is_view(call: Call, target: object) -> bool:
            tensors = call.tensors.values() if self.page_says("contiguous-out") else [call.input]
            return call.input.dtype in self.contiguous_only and not all(each.is_dense for each in tensors)

        yield from super().own_rules()
        if self.fixed_output:
            yield Rule(
                "result-dtype", "out does not have the result's dtype", other_output, about_dtypes=True
            )
        if self.contiguous_only and self.target.aclnn:
            yield Rule("contiguous-only", "a tensor of this dtype is not contiguous", is_view, SILENT)

    def natural_output(self, dtype: str) -> str:
        if self.of_complex and self.of_complex.gives == "real" and DTYPES[dtype].kind == "complex":
            return DTYPES[dtype].component
        return super().natural_output(dtype)

    def function_of(self, call: Call) -> Function:
        if self.of_complex and DTYPES[call.input.dtype].kind == "complex":
            return self.of_complex
        return super().function_of(call)

    def _readings_of_page(self, call: Call) -> Iterator[Reading]:
        (source, out), function = call.dtypes, self.function_of(call)
        kinds = DTYPES[source].kind, DTYPES[out].kind
        if kinds == ("complex", "float") and function.gives == "same":
            return  # some first stages accept it, but no page says what out then holds
        for each in super().readings(call):
            # An integer may be rounded to float16 first, but one that overflows there is a fault.
            narrows = kinds[0] == "integer" and each.casts == ("float16",)
            reading = replace(each, casts=("",), rounds_input=True) if narrows else each
            yield reading
            if reading.compute in FLOATS:
                yield from (replace(reading, function=other, deviation=why) for other, why in self.others)
        if kinds[0] in ("bool", "integer") and kinds[1] == "complex" and not function.on_integers:
            yield Reading(function, out, (out,))
        if source == "bfloat16" and self.target.aclnn and self.page_says("bfloat16-as-float16"):
            yield Reading(function, "float16", ("float16",))

    def readings(self, call: Call) -> Iterable[Reading]:
        source, out = call.dtypes
        if self.compute is None:
            return self._readings_of_page(call)
        if DTYPES[source].kind == "complex" or out not in FLOATS + COMPLEX:
            return []
        compute = (self.compute if self.target.aclnn else own_or_float32)(source, DTYPES[out].component)
        rounds = DTYPES[source].kind == "integer" and 8 * DTYPES[source].size - 1 > FORMATS[compute].precision
        return [Reading(self.function_of(call), compute, ("",), rounds)]

    def edge_calls(self) -> dict[str, Callable[[], Call]]:
        if self.signature.in_place:
            return {}

        def mismatched(shape: Shape, out: Shape) -> Call:
            call = self.plain_call(shape=shape)
            return call.with_args(**{self.signature.output: place_output(call.output.dtype, out)})

        shapes: list[tuple[Shape, Shape]] = [
            ((2, 3), out) for out in ((3, 2), (6,), (2, 4), (2, 2), (1, 3), (3, 3), (1, 2, 3), (2, 3, 1))
        ]
        shapes += [((1, 3), (2, 3)), ((), (1,)), ((1,), ()), ((0,), (1,)), ((1,), (0,)), ((0, 3), (3, 0))]
        shapes += [((2, 1, 1, 1, 1, 1, 2, 3), (2, 1, 1, 1, 1, 1, 3, 2))]
        return {f"shape/{list(a)}-{list(b)}": functools.partial(mismatched, a, b) for a, b in shapes}

    def hard_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        return iter(()) if self.deep else super().hard_problems(typing, stream)

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        source, out = typing
        own = super().value_sets(typing, level)
        if DTYPES[source].kind == "complex":
            return own | {"plane": lambda stream: [(unary_places.complex_plane(source, stream),)]}
        thorough = self.deep or (level == "full" and not self.signature.in_place)
        sets: dict[str, Callable[[Stream], Iterator[Array]]] = {}
        if DTYPES[source].size <= 2:
            sets["every-value"] = lambda stream: iter([numbers.every_value(source)])
        elif source not in FLOATS:
            count = by_level(level, 2**10, 2**16 if thorough else 2**12, 2**20)
            sets["integers"] = lambda stream: iter([unary_places.integers(source, count, stream)])
        else:
            thinning = (64 if source != out and self.deep else 4 if self.signature.in_place else 1) * (
                1 if thorough else 16
            )
            thinning *= 4 if self.attributes else 1  # each set is sent with each attribute
            sets["binades"] = functools.partial(self._binades, source, level, thinning)
            thin = level == "smoke" or (
                source != out if self.deep else self.signature.in_place or source == "float64"
            )
            sets["landmarks"] = functools.partial(self._landmarks, source, thin)
        if level != "smoke" and (self.deep or (source in FLOATS and not self.signature.in_place)):
            if source in FLOATS and (source == out or not self.deep):
                sets["neighbours"] = functools.partial(self._mixed_company, source, thorough)
            if out == self.natural_output(source):
                sets["tails"] = functools.partial(self._tails, source)
        problems = {name: functools.partial(self._as_problems, make, level) for name, make in sets.items()}
        return {**problems, **{name: own[name] for name in own.keys() & {"hard"}}}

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
            active, dense, sparse = (
                (2.0**-26, 2.0**7),
                by_level(level, 2**10, 2**17, 2**18),
                by_level(level, 2**6, 2**13, 2**14),
            )
        else:
            active, dense, sparse = (
                (2.0**-56, 2.0**11),
                by_level(level, 2**7, 2**13, 2**17),
                by_level(level, 2**2, 2**6, 2**10),
            )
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
        count = (256 if thin else 4096) // (1 if self.deep else 4)
        distances = portable.exp2(stream.uniform(count, -FORMATS[dtype].precision, -1))
        with np.errstate(over="ignore"):
            approaches = np.outer(edges, np.concatenate([1 - distances, 1 + distances]))
        yield numbers.neighbours(dtype, approaches.ravel(), 0)
        yield numbers.neighbours(dtype, distances * FORMATS[dtype].smallest_normal, 0)
        yield numbers.landmarks(dtype)[2 :: 35 if thin else 1 if self.deep else 5]

    def _mixed_company(self, dtype: str, thorough: bool, stream: Stream) -> Iterator[Array]:
        """Kernels branch on whole vectors, so a value's result can depend on those beside it."""
        surrounded = numbers.surrounded(dtype, stream)
        yield surrounded if thorough else surrounded.reshape(-1, 257)[::8].ravel()
        yield numbers.between(
            dtype, 0, numbers.pattern(dtype, math.inf), 2**15 if thorough else 2**12, stream
        )
        for value in np.concatenate([numbers.specials(dtype), numbers.assorted(dtype, 30, stream)])[
            :: 1 if thorough else 5
        ]:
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
        return self.assemble(
            typing, [self._fuzzed(typing[0], math.prod(shape), choose, stream, span).reshape(shape)], choose
        )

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
