"""Operators of two operands, of which one may be a scalar."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cases.abi.call import Call, Operands, Scalar, Typing
from cases.abi.dtypes import DTYPES, FLOATS, Array, convert
from cases.declaring.truths import Reading, Unjudged
from cases.families.elementwise.inputs import ElementwiseInputs, ValueSet
from cases.families.elementwise.readings import with_rank_0_as_scalar
from cases.families.elementwise.record import elementwise
from cases.families.elementwise.shapes import fixed_output
from cases.families.elementwise.truths import Elementwise
from cases.inputs import operands as values_for
from cases.inputs import pairs
from cases.inputs.levels import Level, by_level
from cases.inputs.randomness import Stream
from cases.rules.deviations import CAST_TO_OUT
from cases.rules.promotion import can_cast
from cases.rules.status_deviations.binary import OTHER_COMPUTE_DTYPE, source_compute_dtype
from oracles.formats import FLOAT16, FORMATS

# What torch makes of a Python number, for each kind of tensor.
_WIDEST = {"bool": "int64", "integer": "int64", "float": "float64", "complex": "complex128"}


def values_of(operand: Array | Scalar) -> Array:
    return operand.array if isinstance(operand, Scalar) else operand


def replaced(operand: Any, where: Array, values: Any) -> Any:
    """A tensor's values or a scalar, with other values in some places."""
    if not np.any(where):
        return operand
    old = values_of(operand)
    new = np.where(where, np.asarray(values).astype(old.dtype), old)
    return values_for.scalar(operand.dtype, new) if isinstance(operand, Scalar) else new


def past_int8_cast(values: Array) -> Array:
    """The page of Cast promises int32 to int8 only between these ends."""
    return np.asarray((values <= -2048) | (values >= 1920))


def _readings(truths: Elementwise, call: Call) -> Iterator[Reading]:
    every = truths.promoted(call)
    found = [each for each in every if each.deviation is not CAST_TO_OUT]
    yield from truths.with_variants(call, found)
    dtype = source_compute_dtype(call, truths.target) if truths.target.aclnn else None
    if dtype and dtype not in {each.compute for each in found}:
        for reading in truths.computed_in(dtype, call):
            for each in truths.with_variants(call, [reading]):
                yield replace(each, deviation=OTHER_COMPUTE_DTYPE)
    # These come last, so that a result which the vendor's source explains keeps that cause.
    yield from truths.with_variants(call, [each for each in every if each.deviation is CAST_TO_OUT])


def _unjudged(truths: Elementwise, call: Call) -> Unjudged | None:
    dtypes = truths.compute_dtypes(call)
    scalars = (each.dtype for each in call.operands if isinstance(each, Scalar))
    if dtypes and not all(can_cast(each, dtypes[0]) or DTYPES[each].is_whole for each in scalars):
        return Unjudged("a scalar cannot be cast to the dtype of the arithmetic")
    if dtypes and not can_cast(dtypes[0], call.output.dtype):
        return Unjudged("out cannot hold the kind of the result")
    return None


def _widened(inputs: ElementwiseInputs, typing: Typing) -> Typing:
    """With the widest scalars that the page lists."""
    scalars, widest = inputs.signature.named("scalar"), _WIDEST[DTYPES[typing[0]].kind]
    if widest == "float64" and any(widest not in inputs.facts.dtypes.get(name, DTYPES) for name in scalars):
        widest = "float32"
    named = zip(inputs.signature.typed, typing, strict=True)
    return tuple(widest if name in scalars else dtype for name, dtype in named)


def _wide_scalars(
    inputs: ElementwiseInputs, typing: Typing, level: Level, stream: Stream
) -> Iterator[Operands]:
    """Through torch a scalar has 64 bits, so it may hold what the tensor's dtype cannot."""
    wide = _widened(inputs, typing)
    columns = [
        stream.choices(np.concatenate([values_for.edges(each), values_for.spread(each, 40, stream)]), 512)
        for each in inputs.data_dtypes(wide)
    ]
    return inputs.problems_from(wide, columns, by_level(level, 2, 12, 400), stream)


def _unrounded_scalars(
    inputs: ElementwiseInputs, typing: Typing, level: Level, stream: Stream
) -> Iterator[Operands]:
    """Scalars that 16 bits would change most: nearly halfway beside a power of two, or out of range."""
    wide, fmt = _widened(inputs, typing), FORMATS[typing[0]]
    half = 0.98 * 2.0**-fmt.precision
    tiny = [fmt.smallest / 4] if fmt == FLOAT16 else []
    scalars = [1 + half, 1 - half / 2, -2 - 2 * half, 8 + 24 * half, fmt.largest * (1 + 0.75 * half), *tiny]
    plain = convert([1.96, -1.96, 1, -1, 0, 2, 1000, 2.0**-10], typing[0])
    pool = np.concatenate([plain] * 30 + [values_for.spread(typing[0], 240, stream)])
    for scalar in scalars:
        data = (
            stream.choices(pool, 512) if dtype == typing[0] else Scalar.of(dtype, scalar)
            for dtype in inputs.data_dtypes(wide)
        )
        yield inputs.assemble(wide, data, stream)


def _could_narrow(inputs: ElementwiseInputs, typing: Typing) -> bool:
    return typing[0] in ("float16", "bfloat16") and _can_widen(inputs, typing)


def _can_widen(inputs: ElementwiseInputs, typing: Typing) -> bool:
    return (wide := _widened(inputs, typing)) != typing and inputs.operator.is_valid(wide)


def _extremum_readings(truths: Elementwise, call: Call) -> Iterator[Reading]:
    yield from _readings(truths, call)
    yield from with_rank_0_as_scalar(truths.function_of(call), truths.operator, call)


def _are_whole(truths: Elementwise, call: Call) -> bool:
    return all(DTYPES[each].is_whole for each in truths.compute_dtypes(call))


def _with_magnitudes(inputs: ElementwiseInputs, typing: Typing, operands: Operands) -> Operands:
    """The most negative value has no magnitude, and Euclid's algorithm may divide it by -1."""
    defined = {
        id(each): replaced(each, each == np.iinfo(each.dtype).min, 0) if each.dtype.kind == "i" else each
        for each in operands
    }
    return tuple(defined[id(each)] for each in operands)


def _within_width(inputs: ElementwiseInputs, typing: Typing, operands: Operands) -> Operands:
    """A count is defined from 0 to below the width of the first operand's own dtype."""
    values, count = operands
    if DTYPES[inputs.data_dtypes(typing)[1]].kind != "integer":
        return operands
    counts, width = values_of(count), 8 * values.dtype.itemsize
    defined = replaced(count, (counts < 0) | (counts >= width), counts.astype(np.uint8) % width)
    return (defined if values is count else values), defined


def _past_width(truths: Elementwise, call: Call, compute: str) -> Callable[..., Array]:
    return lambda _, count: count >= 8 * DTYPES[call.input.dtype].size


def in_output_dtype(truths: Elementwise, call: Call) -> list[str]:
    """For a page that does not promote the inputs, but casts each of them to out's dtype."""
    is_cast = truths.target.aclnn and call.output.dtype in FLOATS
    return [call.output.dtype] if is_cast else truths.usual_dtypes(call)


def _are_floats(truths: Elementwise, call: Call) -> bool:
    return all(each.dtype in FLOATS for each in call.inputs.values())


_part_rules = partial(fixed_output, id="part-dtype", text="out's parts do not have the inputs' dtype")
WIDE_SCALARS = ValueSet("wide-scalars", _wide_scalars, _can_widen)
UNROUNDED_SCALARS = ValueSet("unrounded-scalars", _unrounded_scalars, _could_narrow)
binary = partial(
    elementwise, readings=_readings, unjudged=_unjudged, more_sets=[WIDE_SCALARS, UNROUNDED_SCALARS]
)
extremum = partial(binary, readings=_extremum_readings)
on_integers = partial(binary, covers=_are_whole)
gcd = partial(on_integers, hard=pairs.common_factors, defined=_with_magnitudes)
shift = partial(on_integers, hard=pairs.shifts, defined=_within_width, warned=_past_width)
from_parts = partial(binary, rules=_part_rules, covers=_are_floats)
