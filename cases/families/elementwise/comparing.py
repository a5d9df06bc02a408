"""Elementwise operators that give a bool: relations, logic and closeness."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from cases.abi.call import Call, Operands, Scalar, Typing
from cases.abi.dtypes import DTYPES, FLOATS, Array, convert
from cases.declaring.parts import Problems
from cases.declaring.truths import Reading
from cases.families.elementwise import scalar_casts
from cases.families.elementwise.family import Columns
from cases.families.elementwise.readings import with_rank_0_as_scalar
from cases.families.elementwise.value_pools import Pooled
from cases.inputs import numbers, thresholds
from cases.inputs import operands as values_for
from cases.inputs.layouts import place
from cases.inputs.levels import Level, by_level
from cases.inputs.randomness import First, Stream
from cases.rules import deviations
from cases.rules.departures.comparison import CLOSE_IN_FLOAT32
from cases.rules.expectation import Rule
from cases.rules.promotion import can_cast
from oracles.casts import exactly_wide, flushed
from oracles.elementwise import comparing
from oracles.formats import FLOAT32, FORMATS
from oracles.functions import Function

_COMMON = (2, 3, 2)


@dataclass(frozen=True, eq=False)
class Predicate(Pooled):
    def natural_output(self, dtype: str) -> str:
        return "bool"

    def column(self, position: int, dtype: str, count: int, stream: Stream) -> Array:
        common = (0, 1) if dtype == "bool" else _COMMON
        return numbers.periodic(thresholds.pool_with(dtype, *common), count, stream)

    def has_condition(self, id: str) -> bool:
        return any(fact.values == (id,) for fact in self.facts.of_kind("condition"))


@dataclass(frozen=True, eq=False)
class Comparison(Predicate):
    """A relation between two operands, after both are cast to their promoted dtype."""

    _: KW_ONLY
    wraps_scalar: bool = False
    """On every line, the source casts an integer scalar to the tensor's dtype. On Ascend 950, all do."""

    def own_rules(self) -> Iterable[Rule]:
        def one_is_empty(call: Call, target: object) -> bool:
            return len({tensor.size == 0 for tensor in call.inputs.values()}) > 1

        yield from super().own_rules()
        if self.has_condition("one-empty"):
            yield Rule("one-empty", "one input is empty and the other is not", one_is_empty)

    def compute_dtypes(self, call: Call) -> list[str]:
        found = super().compute_dtypes(call)
        scalar = next((each for each in call.args.values() if isinstance(each, Scalar)), None)
        if found and scalar:
            if can_cast(scalar.dtype, call.input.dtype):  # as in torch, the scalar takes the tensor's dtype
                found.append(call.input.dtype)
            if self.target.through_torch and scalar.dtype in FLOATS and found[0] in FLOATS:
                found.append("float64")  # a Python float arrives as a double
        return list(dict.fromkeys(found))

    def readings(self, call: Call) -> Iterable[Reading]:
        arguments = [call[name] for name in self.data_names]
        found, function = list(super().readings(call)), self.function_of(call)
        if (
            found
            and "uint64" in call.typing
            and {DTYPES[each.dtype].kind for each in arguments} == {"integer"}
        ):
            found.append(Reading(function, "float64", ("", "")))  # no integer dtype holds both operands
        if not self.target.aclnn:
            return found
        if not self.facts.of_kind("scalar-table"):
            is_known = self.wraps_scalar or self.target.line == "950"
            marked = scalar_casts.with_wrapping_marked(found, arguments)
            found = [each for each in marked if is_known or not each.deviation]
        if found:
            found += with_rank_0_as_scalar(function, self.promise, self.target, call)
        return found

    def scalars(self, position: int, dtype: str) -> tuple[Scalar, ...]:
        return tuple(Scalar.of(dtype, value) for value in ((1, 0) if dtype == "bool" else _COMMON))

    def _beside_each(self, typing: Typing, values: Array, stream: Stream) -> Iterator[Operands]:
        """For each value of the scalar, a tensor with its neighbours and the edges."""
        own, other = self.data_dtypes(typing)
        for value, row in zip(values, thresholds.beside(values, other, own), strict=True):
            tensor = np.concatenate([row, values_for.edges(own)[:40]])
            yield self.assemble(typing, (tensor, values_for.scalar(other, value)), stream)

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        dtypes = self.data_dtypes(typing)

        def ties(stream: Stream) -> Iterator[Operands]:
            if self.signature.named("scalar"):
                random = values_for.spread(dtypes[1], by_level(level, 0, 6, 500), stream)
                scalars = thresholds.awkward(dtypes[1])[: by_level(level, 4, 99, 99)]
                return self._beside_each(typing, np.concatenate([scalars, random]), stream)
            pairs = thresholds.close_pairs(dtypes, by_level(level, 20, 500, 50_000), stream)
            return self.problems_from(typing, pairs, 1, stream)

        return super().value_sets(typing, level) | {"ties": ties}

    def hard_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        dtypes = self.data_dtypes(typing)
        if self.signature.named("scalar"):
            yield from self._beside_each(typing, thresholds.most_awkward(dtypes[1], dtypes[0]), stream)
            return
        parts = [
            thresholds.close_pairs(dtypes, 8, stream),
            thresholds.close_pairs(dtypes[::-1], 8, stream)[::-1],
        ]
        yield self.assemble(typing, map(np.concatenate, zip(*parts, strict=True)), First())
        if dtypes[0] != dtypes[1]:  # a tensor of rank 0 is promoted like any other
            values = thresholds.most_awkward(dtypes[1], dtypes[0])[:2]
            for k, row in enumerate(thresholds.beside(values, dtypes[1], dtypes[0])):
                yield self.assemble(typing, (row, values[k, ...]), First())

    def edge_calls(self) -> dict[str, Any]:
        def with_rank_0(first: str, second: str) -> Call:
            call = self.plain_call(self.typing_for(first))
            return call.with_args(**{self.data_names[1]: place(second, numbers.harmless(second, ()))})

        pairs = (("uint32", "int8"), ("float32", "uint16"), ("float16", "complex64"))
        return {
            f"items/{first}-{second}-of-rank-0": functools.partial(with_rank_0, first, second)
            for first, second in (() if self.signature.named("scalar") else pairs)
        }


@dataclass(frozen=True, eq=False)
class Logical(Predicate):
    """A function of bools. Each operand is compared with 0 in its own dtype, so nothing is promoted."""

    def own_rules(self) -> Iterable[Rule]:
        def complex_at_rank_8(call: Call, target: object) -> bool:
            return any(
                DTYPES[each.dtype].kind == "complex" and len(each.shape) > 7 for each in call.inputs.values()
            )

        yield from super().own_rules()
        if self.has_condition("complex-rank"):
            yield Rule("complex-rank", "a complex input has more than 7 dimensions", complex_at_rank_8)

    def edge_calls(self) -> dict[str, Any]:
        if not self.has_condition("complex-rank"):
            return {}
        return {
            f"rank/complex-{rank}": lambda rank=rank: self.plain_call(
                self.typing_for("complex64"), (1,) * rank
            )
            for rank in (7, 8)
        }

    def compute_dtypes(self, call: Call) -> list[str]:
        return ["bool"]

    def readings(self, call: Call) -> Iterator[Reading]:
        function, count = self.function_of(call), len(self.data_names)
        yield Reading(function, "bool", ("bool",) * count)
        if self.target.saturating:
            yield Reading(comparing.logic_after(function, comparing.saturated), "bool", ("",) * count)
        yield Reading(
            comparing.logic_after(function, flushed),
            "bool",
            ("",) * count,
            deviation=deviations.SUBNORMAL_LOST,
        )

    def column(self, position: int, dtype: str, count: int, stream: Stream) -> Array:
        common = (0, 1) if dtype == "bool" else (0, 0, 0, 1)
        return numbers.periodic(thresholds.pool_with(dtype, *common), count, stream)

    def _single_bits(self, typing: Typing) -> Iterator[Operands]:
        columns = [thresholds.one_bit_set(dtype) for dtype in self.data_dtypes(typing)]
        yield self.assemble(typing, values_for.crossed(*columns), First())

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        return super().value_sets(typing, level) | {"bits": lambda stream: self._single_bits(typing)}

    def hard_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        return itertools.chain(super().hard_problems(typing, stream), self._single_bits(typing))


def closeness(x: Any, y: Any, rtol: float, atol: float, equal_nan: bool) -> Function:
    return comparing.relation("isclose", comparing.Tolerance(rtol, atol, bool(equal_nan)).holds)


@dataclass(frozen=True, eq=False)
class Closeness(Predicate):
    """IsClose. Where the rounding of a step can decide the answer, both answers pass."""

    def readings(self, call: Call) -> Iterator[Reading]:
        rtol, atol, equal_nan = call.operands[2:]
        tolerance = comparing.Tolerance(rtol, atol, bool(equal_nan))
        for compute in (each for each in self.compute_dtypes(call) if DTYPES[each].kind != "complex"):
            for function in tolerance.functions(FORMATS.get(compute, FLOAT32)):
                yield Reading(function, compute, (compute, compute))
            if compute in ("int32", "int64"):
                for function in tolerance.functions(FLOAT32)[1:]:
                    yield Reading(function, "float32", ("float32", "float32"), deviation=CLOSE_IN_FLOAT32)

    def _at_the_threshold(self, dtype: str, rtol: float, atol: float, count: int, stream: Stream) -> Columns:
        """x at, just inside, just outside and well away from the distance that y allows."""
        whole = convert(np.arange(-16, 17) * 4, dtype)
        y = np.concatenate([whole, values_for.edges(dtype), values_for.spread(dtype, count, stream)])
        shares = np.array([1, -1, 0.9, -0.9, 1.1, -1.1, 0.5, -2, 1.001, -0.999])
        with np.errstate(all="ignore"):
            wide = exactly_wide(y).astype(np.float64)[:, None]
            x = np.nan_to_num(wide + shares * (atol + rtol * np.abs(wide)))
        rows = thresholds.beside(x.ravel(), "float64", dtype)[:, :3]
        return rows.ravel(), np.repeat(y, rows.size // y.size)

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        def threshold(stream: Stream) -> Iterator[Operands]:
            rtols, atols, _ = self.attributes
            pairs = list(itertools.product(rtols, atols))[:: by_level(level, 4, 1, 1)]
            for turn, (rtol, atol) in enumerate(pairs):
                x, y = self._at_the_threshold(typing[0], rtol, atol, by_level(level, 4, 40, 4000), stream)
                yield x, y, rtol, atol, bool(turn % 2)

        return super().value_sets(typing, level) | (
            {"threshold": threshold} if typing[0] == typing[2] else {}
        )
