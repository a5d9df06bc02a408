"""Deviations of Expm1, Log1p, Exp2, the products and the circular pads."""

from __future__ import annotations

from collections.abc import Collection

from cases.abi.call import INNER_NULLPTR, SUCCESS, Call
from cases.abi.dtypes import COMPLEX, FLOATS
from cases.abi.products import Target
from cases.inputs.boundaries import pad_width_limit
from oracles.indexing.borders import left_after_crop, sides


def status_of_cast(call: Call, target: Target) -> Collection[int]:
    source, out = call.dtypes
    if out == "complex32":
        has_cast = not call.input.size or (target.line == "950" and source == "float16")
        return (SUCCESS if has_cast else INNER_NULLPTR,)
    return (SUCCESS,) if out in FLOATS + COMPLEX else ()


def status_of_unlisted_out(call: Call, target: Target) -> Collection[int]:
    source, out = call.dtypes
    if not call.input.size:
        return (SUCCESS,) if out == "bfloat16" else ()
    if out != "complex32" or (target.line == "950" and source == "float16"):
        return (SUCCESS,)
    # Ascend 950 has had a cast from complex64 since 9.0.
    return (SUCCESS, INNER_NULLPTR) if target.line == "950" and source == "complex64" else (INNER_NULLPTR,)


def status_of_out_shape(call: Call, target: Target) -> Collection[int]:
    if call.output.size == 1 or not call.input.size:
        return (SUCCESS,)
    # The shape is checked after the cast, so a missing cast is reported first.
    return set(status_of_unlisted_out(call, target)) - {SUCCESS}


def tiling_status(call: Call, target: Target) -> Collection[int]:
    """What the kernel's tiling code makes of a call that stage 1's own checks let through."""
    if not call.input.size or not call.output.size:
        return (SUCCESS,)
    axes = sides(call.input.shape, call["padding"])
    too_large = [axis for axis in axes if max(axis[1:]) > left_after_crop(*axis)]
    too_wide = call.input.shape[-1:] >= (pad_width_limit(call.input.dtype),)
    if too_wide or any(all(axis[1:]) for axis in too_large):
        return (INNER_NULLPTR,)
    # With 0 opposite, the source looks at the pad only after 9.1.
    return (SUCCESS, INNER_NULLPTR) if too_large else (SUCCESS,)
