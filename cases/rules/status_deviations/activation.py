"""Predicates for the deviations of the activations."""

from __future__ import annotations

import math

from cases.abi.call import Call, Shape
from cases.abi.dtypes import FLOATS
from cases.abi.products import Target
from cases.inputs.broadcasting import common_shape
from cases.rules.promotion import can_cast

_INEXACT = (*FLOATS, "complex64", "complex128")
_WHOLE = ("bool", "int8", "uint8", "int16", "int32", "int64")


def suits_sigmoid(call: Call, target: Target) -> bool:
    source, out = call.dtypes
    lacks_it = source == "bfloat16" and target.line in ("INF", "TRN")
    return source in (*_INEXACT, *_WHOLE) and out in _INEXACT and not lacks_it


def self_fits_out(call: Call, target: Target) -> bool:
    return target.line == "950" or can_cast(*call.dtypes)


def mixes_into_float32(call: Call, target: Target) -> bool:
    return call.input.dtype != call["self"].dtype and call.output.dtype == "float32"


def _broadcast(call: Call) -> Shape | None:
    return common_shape([each.shape for each in call.inputs.values()])


def has_the_broadcast_shape(call: Call, target: Target) -> bool:
    return _broadcast(call) == call.output.shape


def has_the_broadcast_size(call: Call, target: Target) -> bool:
    return (shape := _broadcast(call)) is not None and math.prod(shape) == call.output.size


def has_slopes_on_several_axes(call: Call, target: Target) -> bool:
    return call["weight"].size != 1 and len(call["weight"].shape) != 1


def promotes_to_a_listed_float(call: Call, target: Target) -> bool:
    others = {call.input.dtype, call["self"].dtype} - {*_WHOLE}
    listed = ("float16", "float32") if target.line in ("INF", "TRN") else ("float16", "float32", "bfloat16")
    results = {call.output.dtype} if call.api.endswith("V2") else others
    return len(others) == 1 and others == results and others <= {*listed}
