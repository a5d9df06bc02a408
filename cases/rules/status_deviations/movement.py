"""Deviations of the operators that move data."""

from __future__ import annotations

import itertools
from collections.abc import Collection

from cases.abi.call import INNER_NULLPTR, SUCCESS, Call, Shape
from cases.abi.dtypes import COMPLEX, PRIVATE_FORMATS
from cases.abi.products import Target
from cases.rules.expectation import Predicate
from cases.rules.promotion import can_cast
from cases.rules.status_deviations.conditions import UNSIGNED
from cases.rules.status_deviations.last_copy import cannot_copy_format
from oracles.indexing.borders import sides
from oracles.indexing.slicing import diag_shape, on_axes, shape_at, with_masks


def _dtypes(call: Call) -> set[str]:
    return {tensor.dtype for tensor in call.tensors.values()}


def has(*dtypes: str) -> Predicate:
    return lambda call, _: not _dtypes(call).isdisjoint(dtypes)


def has_only(*dtypes: str) -> Predicate:
    return lambda call, _: _dtypes(call) == {*dtypes}


def rolls_nothing(call: Call, target: Target) -> bool:
    return not call.input.size and call.input.shape == call.output.shape


def status_of_view_copy(call: Call, target: Target) -> Collection[int]:
    # The kernels of Expand and Repeat give ND, and Roll's may.
    may_keep_format = call.api == "aclnnRoll" or call.input.shape == call.output.shape
    return (SUCCESS, INNER_NULLPTR) if may_keep_format and cannot_copy_format(call) else (SUCCESS,)


def unsigned_follow_complex(call: Call, target: Target) -> bool:
    """Each wide unsigned tensor comes after a complex one. Cat first drops the tensors of shape [0]."""
    dtypes = [each.dtype for each in call["tensors"] if each.shape != (0,) or call.api == "aclnnStack"]
    real = set(itertools.takewhile(lambda dtype: dtype not in COMPLEX, dtypes))
    return not {*dtypes}.isdisjoint(COMPLEX) and real.isdisjoint(UNSIGNED)


def rounds_to_the_limit(call: Call, target: Target) -> bool:
    fill = call["fillValue"]
    is_single = fill.dtype in ("bfloat16", "float32", "complex64")
    limit = {"int64": 2.0**63, "int32": 2.0**31 if is_single else None}.get(call.input.dtype)
    return bool(float(fill.value.real) == limit and not fill.value.imag)


def cat_refuses(call: Call, target: Target) -> bool:
    dtypes = {tensor.dtype for tensor in call.inputs.values() if tensor.shape != (0,)}
    lacks = target.line != "950" and not {*dtypes, call.output.dtype}.isdisjoint(UNSIGNED)
    return lacks or {"float64", "complex64"} <= dtypes


def all_flat_empty(call: Call, target: Target) -> bool:
    return all(tensor.shape == (0,) for tensor in call["tensors"])


def rest_is_fine(call: Call, target: Target) -> bool:
    rest, out = [tensor for tensor in call["tensors"] if tensor.shape != (0,)], call.output
    dtypes = {tensor.dtype for tensor in rest}
    unlisted = {"complex32", "complex128"}
    if target.line != "950":
        unlisted.update(UNSIGNED)
    if not target.has_bfloat16:
        unlisted.add("bfloat16")
    return (
        len(rest) < len(call["tensors"])
        and unlisted.isdisjoint({*dtypes, out.dtype})
        and (len(dtypes) == 1 or dtypes.isdisjoint(UNSIGNED))
        and all(can_cast(tensor.dtype, out.dtype) and tensor.format == out.format for tensor in rest)
        and out.format not in PRIVATE_FORMATS
    )


def status_of_chunk_dim(call: Call, target: Target) -> Collection[int]:
    return (INNER_NULLPTR if any(tensor.size for tensor in call["tensors"]) else SUCCESS,)


def has_too_many_windows(call: Call, target: Target) -> bool:
    arrays = (call[name] for name in ("kernelSize", "dilation", "padding", "stride"))
    return any(
        stride > 0 and (size + 2 * pad - dilation * (kernel - 1) - 1) // stride >= 2**31
        for size, kernel, dilation, pad, stride in zip(call.input.shape[-2:], *arrays, strict=False)
    )


def lacks_cast(call: Call, target: Target) -> bool:
    others = set(call.dtypes) - {"complex32"}
    return "complex32" in call.dtypes and call.input.size > 0 and not others <= {"float16", "complex64"}


def _both_have_one_element(call: Call, result: Shape) -> bool:
    return call.output.size == 1 and {*result} <= {1}


def diag_skips_out(call: Call, target: Target) -> bool:
    shape = call.input.shape
    is_just_outside = len(shape) == 2 and call["diagonal"] in (-shape[0], shape[1])
    return (
        not call.input.size
        or is_just_outside
        or _both_have_one_element(call, diag_shape(shape, call["diagonal"]))
    )


def status_of_sliced_out(call: Call, target: Target) -> Collection[int]:
    result = shape_at(call.input.shape, with_masks(*call.operands[1:]))
    if not call.input.size or _both_have_one_element(call, result):
        return (SUCCESS,)
    return () if call["begin"] else (INNER_NULLPTR,)


def reflection_skips_out(call: Call, target: Target) -> bool:
    shape, out = call.input.shape, call.output.shape
    padded = tuple(map(sum, sides(shape, call["padding"])))[::-1]
    is_batch = len(shape) == len(out) == len(padded) + 2
    return is_batch and out[2:] == padded and 0 in (*shape, *out)


def status_of_steps(call: Call, target: Target) -> Collection[int]:
    shape, (starts, ends, axes, steps) = call.input.shape, call.operands[1:]

    def fits_out(steps: Shape) -> bool:
        return shape_at(shape, on_axes(len(shape), starts, ends, axes, steps)) == call.output.shape

    if not len(axes) == len(starts) == len(ends):
        return ()
    if len(steps) > len(axes):
        return SUCCESS, INNER_NULLPTR  # what lies behind the shorter arrays decides
    if not fits_out(steps):
        return ()
    # Shape inference slices every axis, and takes a missing step for 1.
    return (SUCCESS if fits_out((*steps, *[1] * len(axes))) or not call.input.size else INNER_NULLPTR,)


def splits_listed_dtypes(call: Call, target: Target) -> bool:
    return _dtypes(call).isdisjoint({"complex32", *UNSIGNED})


def list_is_empty(call: Call, target: Target) -> bool:
    return not call["tensors"]


def image_is_empty(call: Call, target: Target) -> bool:
    return 0 in call.input.shape[-3:]


def all_have_shape_0(call: Call, target: Target) -> bool:
    return {each.shape for each in call.tensors.values()} == {(0,)}
