"""Operators whose result at each place is one of their operands: clamping, and selection by a mask."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cases.abi.call import Call, Operands, Scalar, Shape, Typing
from cases.abi.dtypes import DTYPES, FLOATS, Array, convert
from cases.declaring.parts import Problems
from cases.declaring.truths import Reading, Truth
from cases.families.elementwise import scalar_casts
from cases.families.elementwise.readings import with_casts
from cases.families.elementwise.value_pools import Pooled
from cases.inputs import numbers, thresholds
from cases.inputs import operands as values_for
from cases.inputs.levels import Level, by_level
from cases.inputs.randomness import Chooser, First, Stream
from cases.rules import deviations
from cases.rules.departures.comparison import CLAMPED_IN_OUT_DTYPE, UPPER_BOUND_WINS
from cases.rules.expectation import Rule
from oracles.elementwise import choosing
from oracles.functions import Function

_WIDE_BOUNDS = {
    "lower": {"bool": (0,), "integer": (1, 2), "float": (-0.7, -2.5, 0.001)},
    "upper": {"bool": (1,), "integer": (9, 100), "float": (2.5, 0.6, 7)},
}


def _is_crossed(lower: Any, upper: Any) -> bool:
    return isinstance(lower, Scalar) and isinstance(upper, Scalar) and lower.value.real > upper.value.real


@dataclass(frozen=True, eq=False)
class Clamp(Pooled):
    """The operands are x and then its bounds, which are scalars or tensors."""

    function: Function = choosing.clamping(True, True).by_the_page
    bounds: tuple[str, ...] = field(default=("lower", "upper"), kw_only=True)

    def _clamping(self, call: Call) -> choosing.Clamping:
        names = self.signature.operands[1:]
        given = [side for side, name in zip(self.bounds, names, strict=True) if call.args[name] is not None]
        return choosing.clamping("lower" in given, "upper" in given)

    def function_of(self, call: Call) -> Function:
        return self._clamping(call).by_the_page

    @functools.cached_property
    def _refuses_crossed_bounds(self) -> bool:
        return any(fact.values == ("crossed-bounds",) for fact in self.facts.of_kind("condition"))

    def own_rules(self) -> Iterable[Rule]:
        yield from super().own_rules()
        if self._refuses_crossed_bounds:
            text = "the lower bound is above the upper one"
            yield Rule("crossed-bounds", text, lambda call, _: _is_crossed(*call.operands[1:]))

    @scalar_casts.remembered
    def readings(self, call: Call) -> Iterable[Reading]:
        arguments = [call.args[name] for name in self.data_names if call.args[name] is not None]
        clamping, found = self._clamping(call), list(super().readings(call))
        if found and self.signature.named("scalar") and self.target.aclnn:
            if not self.facts.of_kind("scalar-table"):
                found = scalar_casts.with_wrapping_marked(found, arguments)
            if (out := call.output.dtype) != found[0].compute and self._may_clamp_in(out):
                casts = (out,) * len(arguments)
                found.append(Reading(clamping.by_the_page, out, casts, deviation=CLAMPED_IN_OUT_DTYPE))
        variants = []
        for reading in found:
            ways = [(clamping.upper_wins, UPPER_BOUND_WINS)] if len(arguments) == 3 else []
            ways += [
                (each, deviations.NAN_LOST) for each in clamping.skipping_nan if reading.compute in FLOATS
            ]
            if reading.compute in FLOATS:
                variants.append(replace(reading, function=clamping.other_zero))
            variants += [replace(reading, function=function, deviation=name) for function, name in ways]
        return [*found, *variants]

    def _may_clamp_in(self, out: str) -> bool:
        return DTYPES[out].kind in ("integer", "float") and (
            self.target.line != "950" or self._refuses_crossed_bounds
        )

    def truth(self, call: Call) -> list[Truth] | None:
        bounds = (each for each in call.operands if isinstance(each, Scalar))
        if any(scalar_casts.has_no_value_in(each, call.output.dtype) for each in bounds):
            return [scalar_casts.UNDEFINED_CAST]
        return super().truth(call)

    def scalars(self, position: int, dtype: str) -> tuple[Scalar, ...]:
        """Far enough apart that most elements stay as they are, and so differ from each other."""
        values = _WIDE_BOUNDS[self.bounds[position - 1]].get(DTYPES[dtype].kind, (position,))
        return tuple(Scalar.of(dtype, value) for value in values)

    def assemble(self, typing: Typing, data: Iterable[Any], choose: Chooser) -> Operands:
        operands = list(super().assemble(typing, data, choose))
        if self.optional and choose.integer(0, 4) == 4:
            operands[choose.pick(self.optional)] = None
        return tuple(operands)

    def without_undefined(self, typing: Typing, operands: Operands) -> Operands:
        """Crossed scalar bounds would give one value everywhere, so only `_crossed` makes them."""
        if len(operands) < 3 or not _is_crossed(*operands[1:]):
            return operands
        x, lower, upper = operands
        if lower.dtype == upper.dtype:
            return x, upper, lower
        zero_below = (x, Scalar.of(lower.dtype, 0), upper)
        return zero_below if upper.value.real >= 0 else (*zero_below[:2], Scalar.of(upper.dtype, 1))

    def _crossed(self, typing: Typing, x: Array) -> Iterator[Operands]:
        if len(self.bounds) == 2 and self.signature.named("scalar"):
            _, lower, upper = self.data_dtypes(typing)
            for low, high in ((5, 2), (1, 0), (3, 3)):
                yield x, Scalar.of(lower, low), Scalar.of(upper, high)

    def edge_problems(self, typing: Typing, shape: Shape, stream: Stream) -> Iterator[Operands]:
        yield from super().edge_problems(typing, shape, stream)
        yield from self._crossed(typing, numbers.harmless(typing[0], shape))

    def edge_calls(self) -> dict[str, Any]:
        if not self._refuses_crossed_bounds:
            return {}
        bounds = zip(self.data_names[1:], (Scalar("int64", 0), Scalar("float32", -0.5)), strict=True)
        changes = dict(bounds)
        return {"bounds/crossed-by-a-fraction": lambda: self.plain_call().with_args(**changes)}

    def _at_bound(self, typing: Typing, position: int, value: Array, stream: Stream) -> Iterator[Operands]:
        """x on both sides of one bound. The other bound is as far away as it can be, and then NULL."""
        dtypes = self.data_dtypes(typing)
        x = np.concatenate(
            [thresholds.beside(value, dtypes[position], dtypes[0])[0], values_for.edges(dtypes[0])]
        )
        given: list[Any] = [
            x,
            *(_farthest(dtype, side) for dtype, side in zip(dtypes[1:], self.bounds, strict=True)),
        ]
        given[position] = value
        if self.signature.named("scalar"):
            given[1:] = (
                values_for.scalar(dtype, each[0]) for dtype, each in zip(dtypes[1:], given[1:], strict=True)
            )
        if self.optional and stream.integer(0, 1):
            yield tuple(each if k in (0, position) else None for k, each in enumerate(given))
        else:
            yield self.without_undefined(typing, tuple(given))

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        def bounds(stream: Stream) -> Iterator[Operands]:
            for position, dtype in list(enumerate(self.data_dtypes(typing)))[1:]:
                values = thresholds.awkward(dtype)
                for k in range(0, len(values), by_level(level, 5, 1, 1)):
                    yield from self._at_bound(typing, position, values[[k]], stream)
            edges = values_for.edges(typing[0])
            for position in self.optional:  # what stands in for a NULL bound must not cut off any value
                operands = self.complete(typing, edges, First(), stream)
                yield (*operands[:position], None, *operands[position + 1 :])
            yield from () if self._refuses_crossed_bounds else self._crossed(typing, edges)

        return super().value_sets(typing, level) | {"bounds": bounds}

    def hard_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        if not self.signature.named("scalar"):
            yield from super().hard_problems(typing, stream)
            return
        dtypes = self.data_dtypes(typing)
        if typing[1] != typing[0]:  # values that out cannot hold until they are clamped
            yield self.complete(typing, values_for.edges(typing[0]), First(), stream)
        for position in [k for k, dtype in enumerate(dtypes) if dtype != dtypes[0]]:
            values = thresholds.most_awkward(dtypes[position], dtypes[0])
            for k in range(len(values)):
                yield from self._at_bound(typing, position, values[[k]], stream)
        if len(set(dtypes)) == 1:
            yield self.complete(typing, values_for.edges(typing[0]), stream, stream)


def _farthest(dtype: str, side: str) -> Array:
    if DTYPES[dtype].kind == "integer":
        limits = np.iinfo(DTYPES[dtype].numpy)
        return np.array([limits.min if side == "lower" else limits.max], limits.dtype)
    return convert([side == "upper"] if dtype == "bool" else [-60000 if side == "lower" else 60000], dtype)


@dataclass(frozen=True, eq=False)
class Masked(Pooled):
    """One operand is a mask, which says for each place which of the other two gives the result."""

    mask: int = field(kw_only=True)
    """The mask's position among the operands."""

    def readings(self, call: Call) -> Iterator[Reading]:
        values = [call[name] for k, name in enumerate(self.data_names) if k != self.mask]
        for compute in self.compute_dtypes(call):
            for reading in with_casts(self.function_of(call), compute, values):
                yield replace(
                    reading, casts=(*reading.casts[: self.mask], "bool", *reading.casts[self.mask :])
                )

    def truth(self, call: Call) -> list[Truth] | None:
        if self.signature.in_place and scalar_casts.has_no_value_in(
            call[self.data_names[-1]], call.output.dtype
        ):
            return [scalar_casts.UNDEFINED_CAST]
        return super().truth(call)

    def column(self, position: int, dtype: str, count: int, stream: Stream) -> Array:
        if position != self.mask or dtype == "bool":
            return super().column(position, dtype, count, stream)
        return numbers.periodic(thresholds.pool_with(dtype, 0, 0, 0, 1), count, stream)

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        def runs(stream: Stream) -> Iterator[Operands]:
            """Masks that are all one value, or nearly so, for a kernel that skips such blocks."""
            count, dtype = by_level(level, 300, 5003, 70001), self.data_dtypes(typing)[self.mask]
            places = np.arange(count)
            for pattern in (places < 0, places == count - 1, places // 257 % 2 == 0, places % 1021 == 64):
                for mask in (pattern, ~pattern):
                    operands = list(self.draw(typing, (count,), First(), stream))
                    operands[self.mask] = convert(mask, dtype)
                    yield tuple(operands)

        def fills(stream: Stream) -> Iterator[Operands]:
            dtype = self.data_dtypes(typing)[-1]
            for value in (*thresholds.awkward(dtype), *values_for.edges(dtype)[: by_level(level, 2, 12, 99)]):
                x, mask, fill = self.draw(typing, (37,), First(), stream)
                yield (
                    x,
                    mask,
                    values_for.scalar(dtype, value) if isinstance(fill, Scalar) else np.array(value),
                )

        return (
            super().value_sets(typing, level)
            | {"runs": runs}
            | ({"fills": fills} if self.signature.in_place else {})
        )
