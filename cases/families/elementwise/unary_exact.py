"""The operators of one tensor that have arguments or casts of their own."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from cases.abi.call import Call, Operands, Typing
from cases.abi.dtypes import DTYPES, FLOATS, Array, convert
from cases.declaring.truths import Reading, Unjudged
from cases.families.elementwise.inputs import ElementwiseInputs, ValueSet
from cases.families.elementwise.truths import Elementwise
from cases.families.elementwise.unary import contiguous_only, unary
from cases.inputs import numbers, unary_places
from cases.inputs import operands as values_for
from cases.inputs.levels import Level
from cases.inputs.randomness import Stream
from cases.rules.deviations import listed
from cases.rules.expectation import SILENT, Rule, always
from oracles.elementwise import unary_exact as exact
from oracles.formats import FLOAT32, FLOAT64, FORMATS, Format
from oracles.functions import Function

REPLACEMENT_CLAMPED = listed(
    "replacement-clamped",
    "NanToNum stores the largest finite value for a replacement that overflows. torch stores Inf.",
    "The page does not say how a float argument is converted to a 16-bit dtype.",
)
_MOST_DECIMALS = {"float16": 5, "bfloat16": 12, "float32": 12, "float64": 22}
_FAR_DECIMALS = (-30, 30, -40, 40, -300, 300)  # 10 to these powers fits no integer, and then no float32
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


def _cast_rules(truths: Elementwise) -> Iterator[Rule]:
    def has_no_path(call: Call, target: object) -> bool:
        pair = frozenset(call.dtypes)
        return not pair.isdisjoint({"complex32", "complex64"}) and pair not in _COMPLEX_PATHS_OF_950

    def other_dtype(call: Call, target: object) -> bool:
        return bool(call[call.signature.named("dtype")[0]] != call.output.dtype)

    yield from contiguous_only(("bool", "complex32", "complex64", "complex128"), truths)
    yield Rule("other-dtype", "out does not have the dtype that dtype names", other_dtype, SILENT, always)
    if truths.facts.has_condition("complex-paths"):
        yield Rule("complex-paths", "the page lists no such cast", has_no_path, SILENT, about_dtypes=True)


def _cast_function(truths: Elementwise, call: Call) -> Function:
    kind = DTYPES[call.output.dtype].kind
    if kind == "integer" and truths.target.aclnn:
        return exact.CAST_NAN_TO_ZERO
    return replace(exact.REAL, name="cast") if kind == "float" else exact.CAST


def _cast_readings(truths: Elementwise, call: Call) -> Iterator[Reading]:
    source, out = call.dtypes
    yield Reading(truths.function_of(call), source, ("",))
    if DTYPES[source].component == "float64" and DTYPES[out].component in ("float16", "bfloat16"):
        # Few machines have this cast in one step. torch goes through float32 too.
        step = "float32" if source == "float64" else "complex64"
        yield Reading(truths.function_of(call), step, (step,))


def _cast_edges(inputs: ElementwiseInputs, typing: Typing, stream: Stream) -> Iterator[Operands]:
    yield from inputs.mixed_edges(typing, stream)
    source, part = typing[0], DTYPES[typing[0]].component
    values = unary_places.cast_edges(part, DTYPES[typing[1]].component, stream)
    if source != part:
        values = numbers.joined(source, values, stream.choices(values_for.edges(part)[:6], values.size))
    yield (values,)


cast = partial(
    unary,
    function=_cast_function,
    rules=_cast_rules,
    any_output=True,
    readings=_cast_readings,
    range_for=lambda call, compute: "_to_".join(call.dtypes),
    briefly=_cast_edges,
)


def _working_format(call: Call) -> Format:
    return FLOAT64 if call.input.dtype == "float64" else FLOAT32


def _rounding(truths: Elementwise, call: Call, other_side: bool = False) -> Function:
    if not (decimals := call.operands[1]):
        return exact.ROUND_TO_PLUS_ZERO if other_side else exact.ROUND
    return exact.round_decimals(max(-308, min(decimals, 308)), _working_format(call), other_side)


def _other_side(truths: Elementwise, call: Call, reading: Reading) -> Iterator[Reading]:
    if reading.compute in FLOATS:
        yield replace(reading, function=_rounding(truths, call, other_side=True))


def _scale_overflows(truths: Elementwise, call: Call) -> Unjudged | None:
    if abs(call.operands[1]) > math.log10(_working_format(call).largest):
        return Unjudged("10 to the power of decimals overflows, and the page does not say what follows")
    return None


def _each_place(inputs: object, typing: Typing, level: Level, stream: Stream) -> Iterator[Operands]:
    """Every usual number of decimals and some far ones, on values with digits on both sides of it."""
    dtype = typing[0]
    largest = FORMATS[dtype].largest if dtype in FLOATS else np.iinfo(DTYPES[dtype].numpy).max
    first, last = min(int(math.log10(largest)), 18), _MOST_DECIMALS.get(dtype, 2)
    far = [each for each in _FAR_DECIMALS if abs(each) < math.log10(largest) - 4 and dtype in FLOATS]
    for decimals in [*range(-first, last + 1), *far][:: 4 if level == "smoke" else 1]:
        reach = min(float(f"1e{2 - decimals}"), largest / 4)
        yield convert(stream.uniform(67, -reach, reach), dtype), decimals


round_decimals = partial(
    unary,
    function=_rounding,
    variants=_other_side,
    unjudged=_scale_overflows,
    range_for=lambda call, compute: compute if call.operands[1] else None,
    attributes=[(2, 0, -1, 1, 5, -3)],
    more_sets=[ValueSet("decimals", _each_place)],
)


def _clamped(truths: Elementwise, call: Call, reading: Reading) -> Iterator[Reading]:
    if reading.compute in ("float16", "bfloat16"):
        largest = FORMATS[reading.compute].largest
        clamped = (
            each if math.isinf(each) else np.clip(each, -largest, largest) for each in call.operands[1:]
        )
        yield replace(reading, function=exact.nan_to_num(*clamped), deviation=REPLACEMENT_CLAMPED)


def _often_replaced(position: int, dtype: str, count: int, stream: Stream) -> Array:
    """A quarter of the values are replaced, so that a wrong replacement shows on every path."""
    if dtype not in FLOATS:
        return numbers.assorted(dtype, count, stream)
    replaced = convert([math.nan, math.inf, -math.inf] * 200, dtype)
    return numbers.periodic(np.concatenate([numbers.assorted(dtype, 1800, stream), replaced]), count, stream)


def _each_replacement(inputs: object, typing: Typing, level: Level, stream: Stream) -> Iterator[Operands]:
    """Each value in each of the three roles, since a library may take one of them for "not given"."""
    for turn in range(len(_REPLACEMENTS)):
        values = _often_replaced(0, typing[0], 67, stream)
        values[:3] = convert([math.nan, math.inf, -math.inf], typing[0])
        yield values, *(_REPLACEMENTS[turn - role] for role in range(3))
    yield values, 0.0, 0.0, 0.0


nan_to_num = partial(
    unary,
    function=lambda truths, call: exact.nan_to_num(*call.operands[1:]),
    variants=_clamped,
    attributes=[
        (0.0, FLOAT32.round(0.1), math.inf, -7.0),
        (65504.0, FLOAT32.largest, FLOAT32.round(-2.7), math.nan),
        (-65504.0, -FLOAT32.largest, math.nan, 1027.0),
    ],
    column=_often_replaced,
    more_sets=[ValueSet("replacements", _each_replacement, lambda _, typing: typing[0] in FLOATS)],
)
