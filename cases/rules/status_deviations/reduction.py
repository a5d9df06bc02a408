"""Deviations of the reductions and scans."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection

from cases.abi.call import INNER_NULLPTR, PARAM_NULLPTR, SUCCESS, Call
from cases.abi.products import Target
from cases.rules.deviations import KNOWN_FAULTS
from cases.rules.expectation import Predicate
from cases.rules.page_rules import has_private_format
from cases.rules.status_deviations.last_copy import cannot_copy_format

EMPTY_LOG_SUM = KNOWN_FAULTS["empty-log-sum"]
ROUNDED_MEAN = KNOWN_FAULTS["variance-about-rounded-mean"]
INT64_IN_FLOAT32 = KNOWN_FAULTS["int64-compared-in-float32"]


def _dims(call: Call) -> tuple[int, ...]:
    dim = call.args[call.signature.operands[1]] if len(call.signature.operands) > 1 else None
    return (dim,) if isinstance(dim, int) else dim or ()


def _is_noop(call: Call) -> bool:
    return bool(call.args.get("noopWithEmptyAxes")) and not _dims(call)


def _result_size(call: Call) -> int:
    shape = call.input.shape
    if not _dims(call) or not shape:
        return call.input.size if _is_noop(call) else 1
    axes = {dim % len(shape) for dim in _dims(call)}
    return math.prod(size for axis, size in enumerate(shape) if axis not in axes)


def status_of_out_shape(call: Call, target: Target) -> Collection[int]:
    if not call.input.size or _result_size(call) == call.output.size == 1:
        return (SUCCESS,)
    if call.api in ("aclnnMax", "aclnnMin"):
        return () if call.output.size else (SUCCESS,)
    has_shortcut = call.api in ("aclnnReduceSum", "aclnnArgMin") and not call.input.shape
    return _status_of_copy(call) if has_shortcut or _is_noop(call) else ()


def _status_of_copy(call: Call) -> Collection[int]:
    """ViewCopy refuses another shape, but has nothing to do for an empty output."""
    return (INNER_NULLPTR,) if all(out.size for out in call.outputs.values()) else (SUCCESS, INNER_NULLPTR)


def status_of_std_shape(call: Call, target: Target) -> Collection[int]:
    if _dims(call):
        return ()
    if not call.input.size or all(out.size == 1 for out in call.outputs.values()):
        return (SUCCESS,)
    # Without a degree of freedom, an output of any shape is filled with a constant.
    return (SUCCESS, INNER_NULLPTR) if call.input.size <= call["correction"] else _status_of_copy(call)


def status_of_aminmax_dim(call: Call, target: Target) -> Collection[int]:
    if len(call["dim"]) == 1 or not call.input.size:
        return ()
    rank = len(call.input.shape)
    valid = itertools.takewhile(lambda dim: -rank <= dim < rank, call["dim"])
    # Shape inference stops reading dim once it has found each axis there.
    is_unread = not call["keepDim"] and len({dim % rank for dim in valid}) == rank
    return (SUCCESS,) if is_unread or not rank else (PARAM_NULLPTR,)


def low_bits_are_a_dim(call: Call, target: Target) -> bool:
    rank = max(len(call.input.shape), 1)
    return bool(call["dim"].dtype == "int64" and (call["dim"].value + rank) % 2**32 < 2 * rank)


def status_of_index_cast(call: Call, target: Target) -> Collection[int]:
    indices = call[call.signature.outputs[-1]]
    if not call.input.size or not indices.size:
        return (SUCCESS,)
    if call.api != "aclnnArgMax" and target.line == "950":
        return (SUCCESS, PARAM_NULLPTR)
    if indices.dtype != "complex32":
        return (SUCCESS,)
    return (INNER_NULLPTR if call.api == "aclnnArgMax" else PARAM_NULLPTR,)


def status_of_cumsum_cast(call: Call, target: Target) -> Collection[int]:
    # Which casts from complex32 exist depends on the chip.
    return (SUCCESS, INNER_NULLPTR) if call.input.dtype == "complex32" and call.input.size else (SUCCESS,)


def cummin_lacks_cast(call: Call, target: Target) -> bool:
    source, out = call.dtypes
    return target.line == "950" and call.input.size > 0 and source not in (out, "int8", "uint8", "bool")


def out_differs(call: Call, target: Target) -> bool:
    return call.input.dtype != call.output.dtype


def status_of_list(call: Call, target: Target) -> Collection[int]:
    deciding = list(call.inputs.values()) if call.api == "aclnnAddN" else [call.input]
    is_copied = all(tensor.size for tensor in deciding)
    return (INNER_NULLPTR if is_copied and out_differs(call, target) else SUCCESS,)


def status_of_format(call: Call, target: Target) -> Collection[int]:
    if call.api == "aclnnArgMin":
        if has_private_format(call, target):
            return ()
        # The result is given out's format, which fails at a wrong rank.
        may_fail = call.output.format != "ND" or (not call.input.shape and cannot_copy_format(call))
    else:
        # Only a self that needs no reducing is copied, and then keeps its format.
        may_fail = call.input.size == call.output.size and cannot_copy_format(call)
    return (SUCCESS, INNER_NULLPTR) if may_fail else (SUCCESS,)


def unlisted_only(dtype: str, *others: str) -> Predicate:
    """Self and the first output have this dtype, or one of the others."""
    return lambda call, _: dtype in call.dtypes and {*call.dtypes} <= {dtype, *others}


def status_of_cummin_cast(call: Call, target: Target) -> Collection[int]:
    return (INNER_NULLPTR if cummin_lacks_cast(call, target) else SUCCESS,)


def has_no_dims(call: Call, target: Target) -> bool:
    return not call["dim"]


def has_one_negative_dim(call: Call, target: Target) -> bool:
    return len(_dims(call)) == 1 and _dims(call)[0] < 0


def dim_is_int64(call: Call, target: Target) -> bool:
    return bool(call["dim"].dtype == "int64")


def has_rank_0(call: Call, target: Target) -> bool:
    return not call.input.shape


def mixes_dtypes(call: Call, target: Target) -> bool:
    return len(set(call.typing)) > 1
