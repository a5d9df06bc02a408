"""Departures of the reductions and scans."""

from __future__ import annotations

import itertools
import math
from collections.abc import Collection

from cases.abi.call import INNER_NULLPTR, PARAM_NULLPTR, SUCCESS, Call
from cases.abi.products import Target
from cases.rules.departures.conditions import out_in, self_in
from cases.rules.departures.forms import BEFORE_950, OLD, SOURCE, accepts, deviation, fails, fault, refuses
from cases.rules.departures.last_copy import cannot_copy_format
from cases.rules.expectation import Predicate, StatusDeviation
from cases.rules.page_rules import has_private_format

EMPTY_LOG_SUM = fault(f"""empty-log-sum
    ReduceLogSum of no elements gives 0, where the logarithm of an empty sum is -Inf.
    {SOURCE}, aclnn_reduce_log_sum.cpp: it fills the output with 0.""")
ROUNDED_MEAN = fault(f"""variance-about-rounded-mean
    Before Ascend 950, a 16-bit variance is taken about a mean that was rounded to 16 bits: float16 [1024,
    1025] gives 1 in place of 0.5.
    {SOURCE}, aclnn_var.cpp, aclnn_var_mean.cpp, aclnn_std.cpp and aclnn_std_mean_correction.cpp: the mean is
    a tensor of self's dtype, which a second kernel subtracts.""")
INT64_IN_FLOAT32 = fault(f"""int64-compared-in-float32
    On Atlas inference, MaxDim and MinDim round int64 values to float32.
    {SOURCE}, aclnn_max_dim.cpp and aclnn_min_dim.cpp: self is cast to float32 on this chip.""")
OUT_SHAPE = deviation(f"""reduction-out-shape
    An out of a wrong shape is accepted if it and the result have one element, or if self is empty. Where the
    result is only copied to it, it gives 561103.
    {SOURCE}, CheckShapeAndScalarSame and the early returns in aclnn_max.cpp, aclnn_min.cpp, aclnn_mean.cpp,
    aclnn_argmin.cpp, aclnn_reduce_sum.cpp, aclnn_reduce_nansum.cpp and aclnn_reduce_log_sum.cpp.
    aclnn_std.cpp and aclnn_std_mean_correction.cpp check no shape without dims.""")
DIM_UNCHECKED = deviation(f"""reduction-dim-unchecked
    An empty axis is accepted if dim is an empty list (Amax, Amin) or negative (Aminmax, AminmaxDim). Aminmax
    gives 161001 or 0 for a wrong dim among several, ReduceLogSum accepts a repeated one, and Cumprod reads
    only the low 32 bits of dim.
    {SOURCE}, CheckDimValid in aclnn_amax.cpp, aclnn_amin.cpp, aclnn_aminmax.cpp and aclnn_aminmax_dim.cpp.
    CheckAxesValid in aclnn_reduce_log_sum.cpp only logs a repeated axis. CheckShape in aclnn_cumprod.cpp
    converts dim to int32.""")
INDEX_DTYPE = deviation(f"""index-dtype-unchecked
    ArgMax, MaxDim and MinDim accept indices of any dtype. complex32 gives 561103 or 161001, and on Ascend 950
    MaxDim and MinDim may give 161001 for the others too.
    {SOURCE}, aclnn_argmax.cpp, aclnn_max_dim.cpp and aclnn_min_dim.cpp: they cast the indices unchecked. On
    Ascend 950 the last two pass the dtype to a kernel that is defined only for int32 and int64.""")
DTYPE_ACCEPTED = deviation(f"""reduction-dtype-accepted
    A dtype that the page leaves out is accepted: uint8 as the out of Any, int64 as the dim of Cumprod,
    bfloat16 in Cummax and Cummin, and on Ascend 950 uint16 in ArgMax and uint8 in MaxN.
    {SOURCE}, the dtype lists in aclnn_any.cpp, aclnn_cumprod.cpp, aclnn_cummax.cpp, aclnn_cummin.cpp,
    aclnn_argmax.cpp and aclnn_maxn.cpp.""")
CALL_REFUSED = deviation(f"""reduction-call-refused
    A call that the page allows gives 161002: Cummax at rank 0, bfloat16 in Cummax and StdMeanCorrection on
    Atlas training, and before Ascend 950 bfloat16 in VarMean and mixed dtypes in StdMeanCorrection.
    {SOURCE}, the checks in aclnn_cummax.cpp, aclnn_std_mean_correction.cpp and aclnn_var_mean.cpp.""")
SCAN_CAST = deviation(f"""scan-cast-unchecked
    Cumsum and Cummin accept a self that cannot be cast to the output. On Ascend 950, Cummin gives 561103 for
    an output of another dtype, unless self has one byte for each element.
    {SOURCE}, aclnn_cumsum.cpp and aclnn_cummin.cpp: neither asks CanCast, and ExecCumminRegbase has no
    cast.""")
LIST_DTYPES = deviation(f"""summed-list-dtypes
    AddN and Sum accept tensors of mixed dtypes, and give 561103 if out differs from the first. AddN then
    skips all its other checks.
    {SOURCE}, aclnn_sum.cpp compares no dtypes. CheckParams in aclnn_add_n.cpp returns false, which is 0.""")
FORMAT_UNCHECKED = deviation(f"""reduction-format-unchecked
    A format other than ND is accepted, where the page gives 161002. ArgMin refuses only private formats.
    {SOURCE}, aclnn_amax.cpp, aclnn_amin.cpp, aclnn_max.cpp, aclnn_min.cpp, aclnn_max_dim.cpp, aclnn_mean.cpp
    and aclnn_cumprod.cpp at most log a warning. See also CheckFormat in aclnn_argmin.cpp.""")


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


def _status_of_out_shape(call: Call, target: Target) -> Collection[int]:
    if not call.input.size or _result_size(call) == call.output.size == 1:
        return (SUCCESS,)
    if call.api in ("aclnnMax", "aclnnMin"):
        return () if call.output.size else (SUCCESS,)
    has_shortcut = call.api in ("aclnnReduceSum", "aclnnArgMin") and not call.input.shape
    return _status_of_copy(call) if has_shortcut or _is_noop(call) else ()


def _status_of_copy(call: Call) -> Collection[int]:
    """ViewCopy refuses another shape, but has nothing to do for an empty output."""
    return (INNER_NULLPTR,) if all(out.size for out in call.outputs.values()) else (SUCCESS, INNER_NULLPTR)


def _status_of_std_shape(call: Call, target: Target) -> Collection[int]:
    if _dims(call):
        return ()
    if not call.input.size or all(out.size == 1 for out in call.outputs.values()):
        return (SUCCESS,)
    # Without a degree of freedom, an output of any shape is filled with a constant.
    return (SUCCESS, INNER_NULLPTR) if call.input.size <= call["correction"] else _status_of_copy(call)


def _status_of_aminmax_dim(call: Call, target: Target) -> Collection[int]:
    if len(call["dim"]) == 1 or not call.input.size:
        return ()
    rank = len(call.input.shape)
    valid = itertools.takewhile(lambda dim: -rank <= dim < rank, call["dim"])
    # Shape inference stops reading dim once it has found each axis there.
    is_unread = not call["keepDim"] and len({dim % rank for dim in valid}) == rank
    return (SUCCESS,) if is_unread or not rank else (PARAM_NULLPTR,)


def _low_bits_are_a_dim(call: Call, target: Target) -> bool:
    rank = max(len(call.input.shape), 1)
    return bool(call["dim"].dtype == "int64" and (call["dim"].value + rank) % 2**32 < 2 * rank)


def _status_of_index_cast(call: Call, target: Target) -> Collection[int]:
    indices = call[call.signature.outputs[-1]]
    if not call.input.size or not indices.size:
        return (SUCCESS,)
    if call.api != "aclnnArgMax" and target.line == "950":
        return (SUCCESS, PARAM_NULLPTR)
    if indices.dtype != "complex32":
        return (SUCCESS,)
    return (INNER_NULLPTR if call.api == "aclnnArgMax" else PARAM_NULLPTR,)


def _status_of_cumsum_cast(call: Call, target: Target) -> Collection[int]:
    # Which casts from complex32 exist depends on the chip.
    return (SUCCESS, INNER_NULLPTR) if call.input.dtype == "complex32" and call.input.size else (SUCCESS,)


def _cummin_lacks_cast(call: Call, target: Target) -> bool:
    source, out = call.dtypes
    return target.line == "950" and call.input.size > 0 and source not in (out, "int8", "uint8", "bool")


def _out_differs(call: Call, target: Target) -> bool:
    return call.input.dtype != call.output.dtype


def _status_of_list(call: Call, target: Target) -> Collection[int]:
    deciding = list(call.inputs.values()) if call.api == "aclnnAddN" else [call.input]
    is_copied = all(tensor.size for tensor in deciding)
    return (INNER_NULLPTR if is_copied and _out_differs(call, target) else SUCCESS,)


def _status_of_format(call: Call, target: Target) -> Collection[int]:
    if call.api == "aclnnArgMin":
        if has_private_format(call, target):
            return ()
        # The result is given out's format, which fails at a wrong rank.
        may_fail = call.output.format != "ND" or (not call.input.shape and cannot_copy_format(call))
    else:
        # Only a self that needs no reducing is copied, and then keeps its format.
        may_fail = call.input.size == call.output.size and cannot_copy_format(call)
    return (SUCCESS, INNER_NULLPTR) if may_fail else (SUCCESS,)


def _unlisted_only(dtype: str, *others: str) -> Predicate:
    """Self and the first output have this dtype, or one of the others."""
    return lambda call, _: dtype in call.dtypes and {*call.dtypes} <= {dtype, *others}


def _has_bfloat16(call: Call, target: Target) -> bool:
    return "bfloat16" in call.typing


_CUMULATIVE = ("float16", "float32", "float64", "int8", "uint8", "int16", "int32", "int64", "bool")
_BFLOAT16_SCAN = _unlisted_only("bfloat16", *_CUMULATIVE)
_SCAN_RULES = "self-dtype valuesOut-dtype"
DEPARTURES = [
    StatusDeviation(
        OUT_SHAPE,
        "Max Min Mean ArgMin ReduceSum ReduceNansum ReduceLogSum",
        "out-shape",
        _status_of_out_shape,
    ),
    StatusDeviation(OUT_SHAPE, "Std StdMeanCorrection", "out-shape", _status_of_std_shape),
    accepts(DIM_UNCHECKED, "Amax Amin", "empty-axis", lambda call, _: not call["dim"]),
    accepts(
        DIM_UNCHECKED,
        "Aminmax AminmaxDim",
        "empty-axis",
        lambda call, _: len(_dims(call)) == 1 and _dims(call)[0] < 0,
    ),
    StatusDeviation(DIM_UNCHECKED, "Aminmax", "dim", _status_of_aminmax_dim),
    accepts(DIM_UNCHECKED, "Cumprod", "dim", _low_bits_are_a_dim),
    accepts(DIM_UNCHECKED, "ReduceLogSum", "dim-repeated"),
    StatusDeviation(INDEX_DTYPE, "ArgMax", "out-dtype", _status_of_index_cast),
    StatusDeviation(INDEX_DTYPE, "MaxDim MinDim", "indices-dtype", _status_of_index_cast),
    accepts(DTYPE_ACCEPTED, "Any", "out-dtype", out_in("uint8")),
    accepts(DTYPE_ACCEPTED, "Cumprod", "dim-dtype", lambda call, _: call["dim"].dtype == "int64"),
    accepts(DTYPE_ACCEPTED, "Cummax", _SCAN_RULES, _BFLOAT16_SCAN, "A3"),
    accepts(DTYPE_ACCEPTED, "Cummin", _SCAN_RULES, _BFLOAT16_SCAN, OLD),
    accepts(DTYPE_ACCEPTED, "ArgMax", "self-dtype", self_in("uint16"), "950"),
    accepts(DTYPE_ACCEPTED, "MaxN", "tensors-dtype out-dtype", _unlisted_only("uint8"), "950"),
    refuses(CALL_REFUSED, "Cummax", lambda call, _: not call.input.shape),
    refuses(CALL_REFUSED, "Cummax StdMeanCorrection", _has_bfloat16, "TRN"),
    refuses(CALL_REFUSED, "VarMean", _has_bfloat16, "A3 A2"),
    refuses(CALL_REFUSED, "StdMeanCorrection", lambda call, _: len(set(call.typing)) > 1, BEFORE_950),
    StatusDeviation(SCAN_CAST, "Cumsum", "cast", _status_of_cumsum_cast),
    accepts(SCAN_CAST, "Cummin", "cast", lambda call, target: not _cummin_lacks_cast(call, target)),
    fails(SCAN_CAST, "Cummin", "cast", _cummin_lacks_cast),
    fails(SCAN_CAST, "Cummin", "", _cummin_lacks_cast),
    StatusDeviation(LIST_DTYPES, "AddN Sum", "same-dtype", _status_of_list),
    StatusDeviation(LIST_DTYPES, "AddN", "", _status_of_list, _out_differs, first=True),
    StatusDeviation(FORMAT_UNCHECKED, "Amax Amin ArgMin Max Mean MeanV2", "format", _status_of_format),
    accepts(FORMAT_UNCHECKED, "Min MaxDim Cumprod", "format"),
]
