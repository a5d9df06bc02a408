"""The operators of one tensor that have arguments or casts of their own."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cases.abi.call import Call, Operands, Typing
from cases.abi.dtypes import DTYPES, FLOATS, Array, convert
from cases.declaring.parts import Problems
from cases.declaring.truths import Reading, Truth, Unjudged
from cases.families.elementwise.unary import Unary
from cases.inputs import numbers, unary_places
from cases.inputs import operands as values_for
from cases.inputs.levels import Level
from cases.inputs.randomness import Stream
from cases.rules.deviations import listed
from cases.rules.expectation import SILENT, Rule, always
from oracles.elementwise import unary_exact as exact
from oracles.formats import FLOAT32, FLOAT64, FORMATS
from oracles.functions import Function

REPLACEMENT_CLAMPED = listed(
    "replacement-clamped",
    "NanToNum stores the largest finite value for a replacement that overflows. torch stores Inf.",
    "The page does not say how a float argument is converted to a 16-bit dtype.",
)
_MOST_DECIMALS = {"float16": 5, "bfloat16": 12, "float32": 12, "float64": 22}
_REPLACEMENTS = (0.0, 1.0, -0.0, -1.0, math.inf, 2.0**-12, -math.inf, 3.0, math.nan)
_COMPLEX_PATHS_OF_950 = {
    frozenset(pair)
    for pair in (
        ("complex32", "complex64"),
        ("complex32", "float16"),
        ("complex64", "float32"),
        ("complex64", "bfloat16"),
    )
}


@dataclass(frozen=True, eq=False)
class Cast(Unary):
    def own_rules(self) -> Iterable[Rule]:
        def has_no_path(call: Call, target: object) -> bool:
            pair = frozenset(call.dtypes)
            return not pair.isdisjoint({"complex32", "complex64"}) and pair not in _COMPLEX_PATHS_OF_950

        def other_dtype(call: Call, target: object) -> bool:
            return bool(call[self.signature.named("dtype")[0]] != call.output.dtype)

        yield from (rule for rule in super().own_rules() if rule.id != "result-cast")
        yield Rule("other-dtype", "out does not have the dtype that dtype names", other_dtype, SILENT, always)
        if self.page_says("complex-paths"):
            yield Rule("complex-paths", "the page lists no such cast", has_no_path, SILENT, about_dtypes=True)

    def function_of(self, call: Call) -> Function:
        kind = DTYPES[call.output.dtype].kind
        if kind == "integer" and self.target.aclnn:
            return exact.CAST_NAN_TO_ZERO
        return replace(exact.REAL, name="cast") if kind == "float" else exact.CAST

    def readings(self, call: Call) -> Iterator[Reading]:
        source, out = call.dtypes
        yield Reading(self.function_of(call), source, ("",))
        if DTYPES[source].component == "float64" and DTYPES[out].component in ("float16", "bfloat16"):
            # Few machines have this cast in one step. torch goes through float32 too.
            step = "float32" if source == "float64" else "complex64"
            yield Reading(self.function_of(call), step, (step,))

    def unpromised(self, call: Call, names: Sequence[str], compute: str) -> Callable[..., Array] | None:
        return super().unpromised(call, names, "_to_".join(call.dtypes))

    def hard_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        yield from super().hard_problems(typing, stream)
        source, part = typing[0], DTYPES[typing[0]].component
        values = unary_places.cast_edges(part, DTYPES[typing[1]].component, stream)
        if source != part:
            values = numbers.joined(source, values, stream.choices(values_for.edges(part)[:6], values.size))
        yield (values,)


@dataclass(frozen=True, eq=False)
class RoundDecimals(Unary):
    def function_of(self, call: Call, other_side: bool = False) -> Function:
        decimals, working = call.operands[1], FLOAT64 if call.input.dtype == "float64" else FLOAT32
        if not decimals:
            return exact.ROUND_TO_PLUS_ZERO if other_side else exact.ROUND
        return exact.round_decimals(max(-308, min(decimals, 308)), working, other_side)

    def readings(self, call: Call) -> Iterator[Reading]:
        for reading in super().readings(call):
            yield reading
            if reading.compute in FLOATS:
                yield replace(reading, function=self.function_of(call, other_side=True))

    def truth(self, call: Call) -> list[Truth] | None:
        working = FLOAT64 if call.input.dtype == "float64" else FLOAT32
        if abs(call.operands[1]) > math.log10(working.largest):
            return [Unjudged("10 to the power of decimals overflows, and the page does not say what follows")]
        return super().truth(call)

    def unpromised(self, call: Call, names: Sequence[str], compute: str) -> Callable[..., Array] | None:
        return super().unpromised(call, names, compute) if call.operands[1] else None

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        def each_place(stream: Stream) -> Iterator[Operands]:
            """Every number of decimals that the dtype has, on values with digits on both sides of it."""
            dtype = typing[0]
            largest = FORMATS[dtype].largest if dtype in FLOATS else np.iinfo(DTYPES[dtype].numpy).max
            first, last = min(int(math.log10(largest)), 18), _MOST_DECIMALS.get(dtype, 2)
            for decimals in range(-first, last + 1)[:: 4 if level == "smoke" else 1]:
                reach = min(float(f"1e{2 - decimals}"), largest / 4)
                yield convert(stream.uniform(67, -reach, reach), dtype), decimals

        return super().value_sets(typing, level) | {"decimals": each_place}


@dataclass(frozen=True, eq=False)
class NanToNum(Unary):
    def readings(self, call: Call) -> Iterator[Reading]:
        for reading in super().readings(call):
            yield reading
            if reading.compute in ("float16", "bfloat16"):
                largest = FORMATS[reading.compute].largest
                clamped = (
                    each if math.isinf(each) else np.clip(each, -largest, largest)
                    for each in call.operands[1:]
                )
                yield replace(reading, function=exact.nan_to_num(*clamped), deviation=REPLACEMENT_CLAMPED)

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        def each_replacement(stream: Stream) -> Iterator[Operands]:
            """Each value in each of the three roles, since a library may take one of them for "not given"."""
            for turn in range(len(_REPLACEMENTS)):
                values = self.sample(typing, 67, stream)
                values[:3] = convert([math.nan, math.inf, -math.inf], typing[0])
                yield values, *(_REPLACEMENTS[turn - role] for role in range(3))
            yield values, 0.0, 0.0, 0.0

        return super().value_sets(typing, level) | (
            {"replacements": each_replacement} if typing[0] in FLOATS else {}
        )

    def sample(self, typing: Typing, count: int, stream: Stream) -> Array:
        """A quarter of the values are replaced, so that a wrong replacement shows on every path."""
        if typing[0] not in FLOATS:
            return super().sample(typing, count, stream)
        replaced = convert([math.nan, math.inf, -math.inf] * 200, typing[0])
        return numbers.periodic(
            np.concatenate([super().sample(typing, 1800, stream), replaced]), count, stream
        )
