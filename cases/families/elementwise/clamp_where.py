"""Operators whose result at each place is one of their operands: clamping, and selection by a mask."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from cases.abi.call import Call, Operands, Scalar, Shape, Typing
from cases.abi.dtypes import DTYPES, FLOATS, Array, convert
from cases.declaring.operator import Operator
from cases.declaring.truths import Reading, Unjudged
from cases.families.elementwise.inputs import Pooled, ValueSet
from cases.families.elementwise.readings import (
    UNDEFINED_CAST,
    has_no_value_in,
    with_casts,
    with_wrapping_marked,
)
from cases.families.elementwise.record import elementwise
from cases.families.elementwise.truths import Elementwise, given
from cases.inputs import numbers, thresholds
from cases.inputs import operands as values_for
from cases.inputs.levels import Level, by_level
from cases.inputs.randomness import Chooser, First, Stream
from cases.rules import deviations
from cases.rules.expectation import Rule
from cases.rules.status_deviations.comparison import CLAMPED_IN_OUT_DTYPE, UPPER_BOUND_WINS
from oracles.elementwise import choosing
from oracles.functions import Function

_WIDE_BOUNDS = {
    "lower": {"bool": (0,), "integer": (1, 2), "float": (-0.7, -2.5, 0.001)},
    "upper": {"bool": (1,), "integer": (9, 100), "float": (2.5, 0.6, 7)},
}


def _is_crossed(lower: Any, upper: Any) -> bool:
    return isinstance(lower, Scalar) and isinstance(upper, Scalar) and lower.value.real > upper.value.real


_CROSSED = Rule(
    "crossed-bounds",
    "the lower bound is above the upper one",
    lambda call, _: _is_crossed(*call.operands[1:]),
)


def _clamping(sides: tuple[str, ...], call: Call) -> choosing.Clamping:
    bounds = zip(sides, call.signature.operands[1:], strict=True)
    present = [side for side, name in bounds if call.args[name] is not None]
    return choosing.clamping("lower" in present, "upper" in present)


def _clamp_readings(sides: tuple[str, ...], truths: Elementwise, call: Call) -> Iterator[Reading]:
    arguments, out = list(given(call).values()), call.output.dtype
    clamping, found = _clamping(sides, call), truths.promoted(call)
    if found and truths.has_scalar and truths.target.aclnn:
        if not truths.facts.of_kind("scalar-table"):
            found = with_wrapping_marked(found, arguments)
        may_cast_first = truths.target.line != "950" or truths.facts.has_condition("crossed-bounds")
        if may_cast_first and out != found[0].compute and DTYPES[out].kind in ("integer", "float"):
            casts = (out,) * len(arguments)
            found.append(Reading(clamping.by_the_page, out, casts, deviation=CLAMPED_IN_OUT_DTYPE))
    yield from found
    for reading in found:
        if reading.compute in FLOATS:
            yield replace(reading, function=clamping.other_zero)
        if len(arguments) == 3:
            yield replace(reading, function=clamping.upper_wins, deviation=UPPER_BOUND_WINS)
        for each in clamping.skipping_nan if reading.compute in FLOATS else ():
            yield replace(reading, function=each, deviation=deviations.NAN_LOST)


def _unfit_bound(truths: Elementwise, call: Call) -> Unjudged | None:
    bounds = (each for each in call.operands if isinstance(each, Scalar))
    return UNDEFINED_CAST if any(has_no_value_in(each, call.output.dtype) for each in bounds) else None


def _wide_bounds(sides: tuple[str, ...], position: int, dtype: str) -> list[Scalar]:
    """Far enough apart that most elements stay as they are, and so differ from each other."""
    values = _WIDE_BOUNDS[sides[position - 1]].get(DTYPES[dtype].kind, (position,))
    return [Scalar.of(dtype, value) for value in values]


@dataclass(frozen=True, eq=False, kw_only=True)
class _ClampInputs(Pooled):
    sides: tuple[str, ...]

    @property
    def optional(self) -> list[int]:
        return [self.data_names.index(name) for name in self.operator.optional_names]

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
        if len(self.sides) == 2 and self.has_scalar:
            _, lower, upper = self.data_dtypes(typing)
            for low, high in ((5, 2), (1, 0), (3, 3)):
                yield x, Scalar.of(lower, low), Scalar.of(upper, high)

    def edge_problems(self, typing: Typing, shape: Shape, stream: Stream) -> Iterator[Operands]:
        yield from super().edge_problems(typing, shape, stream)
        yield from self._crossed(typing, numbers.harmless(typing[0], shape))

    def edge_calls(self) -> dict[str, Callable[[], Call]]:
        if not self.facts.has_condition("crossed-bounds"):
            return {}
        bounds = dict(zip(self.data_names[1:], (Scalar("int64", 0), Scalar("float32", -0.5)), strict=True))
        return {"bounds/crossed-by-a-fraction": lambda: self.operator.plain_call().with_args(**bounds)}

    def _at_bound(self, typing: Typing, position: int, value: Array, stream: Stream) -> Iterator[Operands]:
        """x on both sides of one bound. The other bound is as far away as it can be, and then NULL."""
        dtypes = self.data_dtypes(typing)
        beside = thresholds.beside(value, dtypes[position], dtypes[0])[0]
        operands: list[Any] = [np.concatenate([beside, values_for.edges(dtypes[0])])]
        for k, side in enumerate(self.sides, 1):
            bound = value if k == position else _farthest(dtypes[k], side)
            operands.append(values_for.scalar(dtypes[k], bound[0]) if self.has_scalar else bound)
        if self.optional and stream.integer(0, 1):
            yield tuple(each if k in (0, position) else None for k, each in enumerate(operands))
        else:
            yield self.without_undefined(typing, tuple(operands))

    def at_bounds(self, typing: Typing, level: Level, stream: Stream) -> Iterator[Operands]:
        for position, dtype in list(enumerate(self.data_dtypes(typing)))[1:]:
            values = thresholds.awkward(dtype)
            for k in range(0, len(values), by_level(level, 5, 1, 1)):
                yield from self._at_bound(typing, position, values[[k]], stream)
        edges = values_for.edges(typing[0])
        for position in self.optional:  # what stands in for a NULL bound must not cut off any value
            operands = self.complete(typing, edges, First(), stream)
            yield (*operands[:position], None, *operands[position + 1 :])
        if not self.facts.has_condition("crossed-bounds"):
            yield from self._crossed(typing, edges)

    def hard_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        if not self.has_scalar:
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
    if dtype == "bool":
        return convert([side == "upper"], dtype)
    return convert([-60000 if side == "lower" else 60000], dtype)


def clamp(name: str, *sides: str, **options: Any) -> Operator:
    """The operands are x and then its "lower" or "upper" bounds, which are scalars or tensors."""
    return elementwise(
        name,
        lambda truths, call: _clamping(sides, call).by_the_page,
        _ClampInputs,
        sides=sides,
        if_stated=[_CROSSED],
        readings=partial(_clamp_readings, sides),
        remembers=True,
        unjudged=_unfit_bound,
        scalars=partial(_wide_bounds, sides),
        more_sets=[ValueSet("bounds", _ClampInputs.at_bounds)],
        **options,
    )


def _unfit_fill(truths: Elementwise, call: Call) -> Unjudged | None:
    fill = call[truths.data_names[-1]]
    return UNDEFINED_CAST if truths.signature.in_place and has_no_value_in(fill, call.output.dtype) else None


def _fills(inputs: Pooled, typing: Typing, level: Level, stream: Stream) -> Iterator[Operands]:
    dtype = inputs.data_dtypes(typing)[-1]
    for value in (*thresholds.awkward(dtype), *values_for.edges(dtype)[: by_level(level, 2, 12, 99)]):
        x, mask, _ = inputs.draw(typing, (37,), First(), stream)
        yield x, mask, values_for.scalar(dtype, value) if inputs.has_scalar else np.array(value)


def masked(name: str, function: Function, mask: int, **options: Any) -> Operator:
    """The operand at the position `mask` says for each place which of the other two gives the result."""

    def readings(truths: Elementwise, call: Call) -> Iterator[Reading]:
        values = [call[name] for k, name in enumerate(truths.data_names) if k != mask]
        for compute in truths.compute_dtypes(call):
            for reading in with_casts(function, compute, values):
                yield replace(reading, casts=(*reading.casts[:mask], "bool", *reading.casts[mask:]))

    def column(position: int, dtype: str, count: int, stream: Stream) -> Array:
        if position != mask or dtype == "bool":
            return numbers.assorted(dtype, count, stream)
        return numbers.periodic(thresholds.pool_with(dtype, 0, 0, 0, 1), count, stream)

    def runs(inputs: Pooled, typing: Typing, level: Level, stream: Stream) -> Iterator[Operands]:
        """Masks that are all one value, or nearly so, for a kernel that skips such blocks."""
        count, dtype = by_level(level, 300, 5003, 70001), inputs.data_dtypes(typing)[mask]
        places = np.arange(count)
        for pattern in (places < 0, places == count - 1, places // 257 % 2 == 0, places % 1021 == 64):
            for values in (pattern, ~pattern):
                operands = list(inputs.draw(typing, (count,), First(), stream))
                operands[mask] = convert(values, dtype)
                yield tuple(operands)

    sets = [ValueSet("runs", runs), ValueSet("fills", _fills, lambda inputs, _: inputs.signature.in_place)]
    options |= {"readings": readings, "unjudged": _unfit_fill, "column": column, "more_sets": sets}
    return elementwise(name, function, Pooled, **options)
