"""Operators that apply one real function to each element."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from cases.abi.call import INNER_NULLPTR, SUCCESS, Call, Shape, Signature
from cases.abi.dtypes import COMPLEX, DTYPES, FLOATS, Array, convert, raw
from cases.abi.products import Docs, Target
from cases.families.base import Attributes, Operator, Pair, Problem, Problems, on_line
from cases.families.truth import Mapped
from cases.inputs import boundaries, numbers
from cases.inputs.layouts import place_output
from cases.inputs.levels import Level, by_level
from cases.inputs.numbers import Span
from cases.inputs.randomness import Chooser, Stream
from cases.rules import deviations
from cases.rules.expectation import (
    NULL_RULES,
    RANK_RULE,
    SILENT,
    SILENT_FORMAT_RULE,
    Rule,
    always,
    exceeds_rank_8,
    has_private_format,
    is_not_nd,
)
from oracles.formats import FORMATS
from oracles.functions import Function


def unary_signatures(name: str) -> tuple[Signature, ...]:
    return (
        Signature(f"aclnn{name}", (("self", "in"), ("out", "out"))),
        Signature(f"aclnnInplace{name}", (("selfRef", "inout"),)),
    )


def own_or_float32(source: str, out: str) -> str:
    return source if source in FLOATS else "float32"


@dataclass(frozen=True, eq=False, kw_only=True)
class Elementwise(Operator):
    function: Function
    inputs: tuple[str, ...]
    outputs: tuple[str, ...] = FLOATS
    more_outputs: Mapping[Docs, tuple[str, ...]] = field(default_factory=dict)
    compute: Callable[[str, str], str] = own_or_float32
    """The dtype that the vendor's kernel runs in, given self's and out's."""
    edges: Callable[[str], list[float]] = lambda dtype: []
    """Magnitudes at which results of a float dtype overflow, underflow or meet a pole."""
    checks_out_dtype: bool = True
    """False where the source takes any out that the result can be cast to."""
    documents_rank_limit: bool = True
    documents_format_error: bool = False
    documents_rank_0: tuple[Docs, ...] = ()

    def rules(self, signature: Signature) -> tuple[Rule, ...]:
        return self._in_place_rules if signature.in_place else self._rules

    @functools.cached_property
    def _shared_rules(self) -> tuple[Rule, ...]:
        silent_rank = Rule(
            "rank", RANK_RULE.text, "not on the page; the source gives 161002", exceeds_rank_8, SILENT
        )
        format_error = Rule(
            "format",
            SILENT_FORMAT_RULE.text,
            "error list",
            is_not_nd,
            unsafe=has_private_format,
            deviation=deviations.FORMAT_UNCHECKED,
        )
        return (
            RANK_RULE if self.documents_rank_limit else silent_rank,
            format_error if self.documents_format_error else SILENT_FORMAT_RULE,
            Rule(
                "empty",
                "self is empty",
                "not on the page; the source accepts it",
                lambda call, _: not call.input.size,
                SILENT,
            ),
            Rule(
                "rank-0",
                "self has rank 0",
                "only on Log1p's pages from 9.0; the source accepts it",
                lambda call, target: not call.input.shape and target.docs not in self.documents_rank_0,
                SILENT,
            ),
        )

    @functools.cached_property
    def _in_place_rules(self) -> tuple[Rule, ...]:
        floats = [dtype for dtype in self.inputs if dtype in FLOATS]
        unsupported = Rule(
            "self-dtype",
            "selfRef's dtype is unsupported",
            "error list",
            lambda call, target: call.input.dtype not in on_line(floats, target),
        )
        return (*NULL_RULES, unsupported, *self._shared_rules)

    @functools.cached_property
    def _rules(self) -> tuple[Rule, ...]:
        return (
            *NULL_RULES,
            Rule(
                "self-dtype",
                "self's dtype is unsupported",
                "error list",
                lambda call, target: call.input.dtype not in on_line(self.inputs, target),
            ),
            Rule(
                "out-dtype",
                "out's dtype is unsupported",
                "parameter list and error list",
                lambda call, target: (
                    call.output.dtype
                    not in on_line(self.outputs + self.more_outputs.get(target.docs, ()), target)
                ),
                deviation=None if self.checks_out_dtype else deviations.UNLISTED_OUT,
                instead=_status_of_cast,
            ),
            Rule(
                "shape",
                "self and out differ in shape",
                "error list",
                lambda call, _: call.input.shape != call.output.shape,
                unsafe=always,
            ),
            *self._shared_rules,
        )

    def out_shape(self, shape: Shape, attributes: Attributes) -> Shape:
        return shape

    def natural_output(self, dtype: str) -> str:
        return own_or_float32(dtype, dtype)

    def truth(self, call: Call, target: Target) -> Mapped | None:
        source, out = call.dtypes
        if DTYPES[source].kind == "complex" or out not in FLOATS + COMPLEX:
            return None
        compute = FORMATS[(self.compute if target.aclnn else own_or_float32)(source, DTYPES[out].component)]
        rounds = DTYPES[source].kind == "integer" and 8 * DTYPES[source].size - 1 > compute.precision
        return Mapped(self.function, compute, rounds)

    def sample(self, pair: Pair, count: int, stream: Stream) -> Array:
        if DTYPES[pair[0]].kind == "complex":
            return convert(np.ones(count), pair[0])
        return numbers.assorted(pair[0], count, stream)

    def edge_calls(self, signature: Signature) -> dict[str, Callable[[], Call]]:
        if signature.in_place:
            return {}

        def mismatched(shape: Shape, out: Shape) -> Call:
            return self.plain_call(signature, shape=shape).with_args(out=place_output("float32", out))

        shapes: list[tuple[Shape, Shape]] = [
            ((2, 3), out) for out in ((3, 2), (6,), (2, 4), (2, 2), (1, 3), (3, 3), (1, 2, 3), (2, 3, 1))
        ]
        shapes += [((1, 3), (2, 3)), ((), (1,)), ((1,), ()), ((0,), (1,)), ((1,), (0,)), ((0, 3), (3, 0))]
        shapes += [((2, 1, 1, 1, 1, 1, 2, 3), (2, 1, 1, 1, 1, 1, 3, 2))]
        return {f"shape/{list(a)}-{list(b)}": functools.partial(mismatched, a, b) for a, b in shapes}

    def value_sets(self, signature: Signature, pair: Pair, level: Level) -> dict[str, Problems]:
        source, out = pair
        sets: dict[str, Callable[[Stream], Iterator[Array]]] = {}
        if DTYPES[source].size <= 2:
            sets["every-value"] = lambda stream: iter([numbers.every_value(source)])
        elif source not in FLOATS:
            count = by_level(level, 2**10, 2**16, 2**20)
            sets["integers"] = lambda stream: iter([numbers.wide_integers(source, count, stream)])
        else:
            thinning = 64 if source != out else 4 if signature.in_place else 1
            sets["binades"] = functools.partial(self._binades, source, level, thinning)
            sets["landmarks"] = functools.partial(self._landmarks, source, level == "smoke" or source != out)
        if source == out and level != "smoke":
            sets["neighbours"] = functools.partial(self._mixed_company, source)
        if out == self.natural_output(source) and level != "smoke":
            sets["tails"] = functools.partial(self._tails, source)
        return {name: functools.partial(_as_problems, make) for name, make in sets.items()}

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
        yield numbers.specials(dtype)
        edges = self._edge_points(dtype)
        yield numbers.neighbours(dtype, edges, 16 if thin else 512)
        # Approach each edge, and zero, at every scale.
        distances = np.exp2(stream.uniform(256 if thin else 4096, -FORMATS[dtype].precision, -1))
        with np.errstate(over="ignore"):
            approaches = np.outer(edges, np.concatenate([1 - distances, 1 + distances]))
        yield numbers.neighbours(dtype, approaches.ravel(), 0)
        yield numbers.neighbours(dtype, distances * FORMATS[dtype].smallest_normal, 0)
        yield numbers.landmarks(dtype)[2 :: 35 if thin else 1]

    def _mixed_company(self, dtype: str, stream: Stream) -> Iterator[Array]:
        """Kernels branch on whole vectors, so a value's result can depend on those beside it."""
        yield numbers.surrounded(dtype, stream)
        yield numbers.between(dtype, 0, numbers.pattern(dtype, math.inf), 2**15, stream)
        for value in np.concatenate([numbers.specials(dtype), numbers.assorted(dtype, 30, stream)]):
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

    def draw_values(
        self, pair: Pair, count: int, choose: Chooser, stream: Stream, span: Span | None
    ) -> Array:
        dtype = pair[0]
        if dtype not in FLOATS:
            return numbers.integers(dtype, count, stream)
        first, last = numbers.patterns_within(dtype, span or (0, math.inf))
        recipe = choose.pick(("small", "binades", "anywhere", "landmarks", "edge"))
        if recipe == "landmarks" and not span:
            values = stream.choices(numbers.landmarks(dtype), count)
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


def _as_problems(make: Callable[[Stream], Iterator[Array]], stream: Stream) -> Iterator[Problem]:
    return map(Problem, make(stream))


def _status_of_cast(call: Call, target: Target) -> Collection[int]:
    source, out = call.dtypes
    if out == "complex32":
        has_cast = not call.input.size or (target.line == "950" and source == "float16")
        return (SUCCESS if has_cast else INNER_NULLPTR,)
    return (SUCCESS,) if out in FLOATS + COMPLEX else ()
