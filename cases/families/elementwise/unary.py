"""Operators that apply one function to each element of one tensor."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

from cases.abi.call import Call, Shape
from cases.abi.dtypes import COMPLEX, DTYPES, FLOATS
from cases.declaring.operator import Operator
from cases.declaring.truths import Reading
from cases.families.elementwise.record import elementwise
from cases.families.elementwise.truths import Elementwise
from cases.families.elementwise.unary_inputs import UnaryInputs
from cases.inputs.layouts import place_output
from cases.rules.expectation import SILENT, Rule
from oracles.formats import FORMATS
from oracles.functions import Function


def contiguous_only(dtypes: tuple[str, ...], truths: Elementwise) -> Iterator[Rule]:
    """For these dtypes, the page promises nothing about views."""

    def is_view(call: Call, target: object) -> bool:
        tensors = call.tensors.values() if truths.facts.has_condition("contiguous-out") else [call.input]
        return call.input.dtype in dtypes and not all(each.is_dense for each in tensors)

    if truths.target.aclnn:
        yield Rule("contiguous-only", "a tensor of this dtype is not contiguous", is_view, SILENT)


def _readings(truths: Elementwise, call: Call) -> Iterator[Reading]:
    (source, out), function = call.dtypes, truths.function_of(call)
    if (DTYPES[source].kind, DTYPES[out].kind) == ("complex", "float") and function.gives == "same":
        return  # some first stages accept it, but no page says what out then holds
    found = truths.promoted(call)
    if DTYPES[source].is_whole and DTYPES[out].kind == "complex" and not function.on_integers:
        found.append(Reading(function, out, (out,)))
    if source == "bfloat16" and truths.vendor_says("bfloat16-as-float16"):
        found.append(Reading(function, "float16", ("float16",)))
    for reading in found:
        yield from truths.with_variants(call, [reading])


def _wrong_out_shapes(operator: Operator) -> dict[str, Callable[[], Call]]:
    if operator.signature.in_place:
        return {}

    def mismatched(shape: Shape, out: Shape) -> Call:
        call = operator.plain_call(shape=shape)
        return call.with_args(**{operator.signature.output: place_output(call.output.dtype, out)})

    shapes: list[tuple[Shape, Shape]] = [
        ((2, 3), out) for out in ((3, 2), (6,), (2, 4), (2, 2), (1, 3), (3, 3), (1, 2, 3), (2, 3, 1))
    ]
    shapes += [((1, 3), (2, 3)), ((), (1,)), ((1,), ()), ((0,), (1,)), ((1,), (0,)), ((0, 3), (3, 0))]
    shapes += [((2, 1, 1, 1, 1, 1, 2, 3), (2, 1, 1, 1, 1, 1, 3, 2))]
    return {f"shape/{list(a)}-{list(b)}": functools.partial(mismatched, a, b) for a, b in shapes}


unary = functools.partial(elementwise, inputs=UnaryInputs, readings=_readings, statuses=_wrong_out_shapes)


def own_or_float32(source: str, out: str) -> str:
    return source if source in FLOATS else "float32"


def deep_unary(name: str, function: Function, compute: Callable[[str, str], str], **options: Any) -> Operator:
    """`compute` gives the dtype that the vendor's kernel runs in, from self's and out's. No other passes."""

    def readings(truths: Elementwise, call: Call) -> list[Reading]:
        source, out = call.dtypes
        if DTYPES[source].kind == "complex" or out not in FLOATS + COMPLEX:
            return []
        dtype = (compute if truths.target.aclnn else own_or_float32)(source, DTYPES[out].component)
        rounds = DTYPES[source].kind == "integer" and 8 * DTYPES[source].size - 1 > FORMATS[dtype].precision
        return [Reading(function, dtype, ("",), rounds)]

    return unary(
        name, function, readings=readings, briefly=lambda *_: (), any_output=True, deep=True, **options
    )
