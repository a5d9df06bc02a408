"""Departures of the operators that move data."""

from __future__ import annotations

import itertools
from collections.abc import Collection

from cases.abi.call import INNER_NULLPTR, SUCCESS, Call, Shape
from cases.abi.dtypes import COMPLEX, PRIVATE_FORMATS
from cases.abi.products import Target
from cases.rules.departures.comparison import PROMOTION
from cases.rules.departures.conditions import UNSIGNED, both, has_one_format, has_plain_formats
from cases.rules.departures.forms import BEFORE_950, OLD, SOURCE, accepts, deviation, fails, refuses
from cases.rules.departures.last_copy import cannot_copy_format
from cases.rules.expectation import Predicate, StatusDeviation
from cases.rules.promotion import can_cast
from oracles.indexing.borders import sides
from oracles.indexing.slicing import diag_shape, on_axes, shape_at, with_masks

DTYPE_REFUSED = deviation(f"""movement-dtype-refused
    A dtype that the page lists for this product line gives 161002.
    {SOURCE}: it is missing from the lists in aclnn_cat.cpp, aclnn_diag.cpp, aclnn_diag_flat.cpp,
    aclnn_flatten.cpp, aclnn_fill_diagonal.cpp, aclnn_roll.cpp, aclnn_repeat.cpp and both files of the splits.
    aclnn_cat.cpp also refuses a list that promotes to complex128.""")
DTYPE_ACCEPTED = deviation(f"""movement-dtype-accepted
    bfloat16, or complex128 for Permute, is accepted on an older product line whose page excludes it.
    {SOURCE}: aclnn_permute.cpp, aclnn_repeat.cpp, aclnn_channel_shuffle.cpp, aclnn_split_tensor.cpp and
    aclnn_split_with_size.cpp have it in their list for those lines.""")
FORMAT_ACCEPTED = deviation(f"""movement-format-unchecked
    A format other than ND is accepted, or gives 561103 if out has another. The page gives 161002.
    {SOURCE}: aclnn_cat.cpp and aclnn_chunk_cat.cpp refuse private formats, and Cat and the pads refuse
    unequal ones. aclnn_expand.cpp, aclnn_repeat.cpp and aclnn_roll.cpp leave formats to ViewCopy.""")
FLAT_EMPTY_UNCHECKED = deviation(f"""cat-flat-empty-unchecked
    Cat does not check a tensor of shape [0], and checks nothing at all if the list holds no other.
    {SOURCE}, aclnn_cat.cpp: it removes these tensors first. aclnn_chunk_cat.cpp also returns at once for an
    empty list.""")
CHUNK_DIM = deviation(f"""chunk-cat-dim
    ChunkCat gives 561103 for a dim other than 0, and accepts it if every tensor is empty.
    {SOURCE}: aclnn_chunk_cat.cpp only logs it, and chunk_cat_infershape.cpp refuses it later.""")
DIAG_FLAT_NULL = deviation(f"""diag-flat-null
    DiagFlat gives 561103 for NULL.
    {SOURCE}, aclnn_diag_flat.cpp: CheckParams returns that.""")
FILL_UNCHECKED = deviation(f"""fill-value-unchecked
    ConstantPadNd accepts a value of any dtype, and FillDiagonal one that overflows bfloat16 or lies just
    above the largest int32 or int64.
    {SOURCE}: aclnn_constant_pad_nd.cpp never looks at the dtype of value, and the overflow check in
    aclnn_fill_diagonal.cpp has no case for bfloat16 and compares with limits that are rounded to floats.""")
COPY_CASTS = deviation(f"""copy-cast-unchecked
    InplaceCopy casts between any two dtypes, such as float to integer, as torch does.
    {SOURCE}, aclnn_copy.cpp: it casts src without asking CanCast.""")
IM2COL_REFUSES = deviation(f"""im2col-refusals
    Im2col gives 161002 for an empty image or more than 2^31 windows along an axis, and 561103 for most casts
    of complex32.
    {SOURCE}: aclnn_im2col.cpp lets only the batch be empty and counts windows in an int, and cast.cpp pairs
    complex32 only with float16 and complex64.""")
EMPTY_UNCHECKED = deviation(f"""empty-movement-unchecked
    For an empty input, Triu accepts rank 1 and Roll accepts dims that are out of range.
    {SOURCE}: aclnn_triu.cpp and aclnn_roll.cpp make these checks only for an input that has elements.""")
OUT_SHAPE_UNCHECKED = deviation(f"""movement-out-shape
    An out of a wrong shape is accepted where nothing is computed, or where the result has one element.
    {SOURCE}: aclnn_diag.cpp, aclnn_strided_slice.cpp and aclnn_reflection_pad1d.cpp to 3d.cpp compare the
    whole shape only after their shortcuts. StridedSlice without indices leaves it to ViewCopy, which gives
    561103.""")
LONG_REPLICATION = deviation(f"""replication-pad-size
    A replication pad may be as long as its dimension or longer, as in torch. The page gives 161002.
    {SOURCE}: aclnn_replication_pad1d.cpp to 3d.cpp have no such check.""")
MANY_REPEATS = deviation(f"""repeat-many-axes
    Repeat accepts more than 4 repeated axes. The page gives 561103.
    {SOURCE}, aclnn_repeat.cpp: it passes all repeats to one Tile, and does not count them.""")
SHORT_STEPS = deviation(f"""slice-steps-unchecked
    SliceV2 gives 0 or 561103 for fewer steps than axes, if out has the shape that those steps give, and may
    do so for more steps.
    {SOURCE}, aclnn_slice_v2.cpp: CheckArray compares only starts and ends with axes. With more steps,
    CheckShape reads past the end of the other arrays.""")
SELECTION_RESIZES_OUT = deviation(f"""masked-select-resizes-out
    MaskedSelect changes the shape of the caller's out to the number of selected elements.
    {SOURCE}, masked_select_v3: the kernel reports its output's shape. The page does not say so.""")

_SPLITS = "SplitTensor SplitWithSize"
_REFLECTIONS = "ReflectionPad1d ReflectionPad2d ReflectionPad3d"
_REPLICATIONS = "ReplicationPad1d ReplicationPad2d ReplicationPad3d"


def _dtypes(call: Call) -> set[str]:
    return {tensor.dtype for tensor in call.tensors.values()}


def _has(*dtypes: str) -> Predicate:
    return lambda call, _: not _dtypes(call).isdisjoint(dtypes)


def _has_only(dtype: str) -> Predicate:
    return lambda call, _: _dtypes(call) == {dtype}


def _rolls_nothing(call: Call, target: Target) -> bool:
    return not call.input.size and call.input.shape == call.output.shape


def _status_of_view_copy(call: Call, target: Target) -> Collection[int]:
    # The kernels of Expand and Repeat give ND, and Roll's may.
    may_keep_format = call.api == "aclnnRoll" or call.input.shape == call.output.shape
    return (SUCCESS, INNER_NULLPTR) if may_keep_format and cannot_copy_format(call) else (SUCCESS,)


def _unsigned_follow_complex(call: Call, target: Target) -> bool:
    """Each wide unsigned tensor comes after a complex one. Cat first drops the tensors of shape [0]."""
    dtypes = [each.dtype for each in call["tensors"] if each.shape != (0,) or call.api == "aclnnStack"]
    real = set(itertools.takewhile(lambda dtype: dtype not in COMPLEX, dtypes))
    return not {*dtypes}.isdisjoint(COMPLEX) and real.isdisjoint(UNSIGNED)


def _rounds_to_the_limit(call: Call, target: Target) -> bool:
    fill = call["fillValue"]
    is_single = fill.dtype in ("bfloat16", "float32", "complex64")
    limit = {"int64": 2.0**63, "int32": 2.0**31 if is_single else None}.get(call.input.dtype)
    return bool(float(fill.value.real) == limit and not fill.value.imag)


def _cat_refuses(call: Call, target: Target) -> bool:
    dtypes = {tensor.dtype for tensor in call.inputs.values() if tensor.shape != (0,)}
    lacks = target.line != "950" and not {*dtypes, call.output.dtype}.isdisjoint(UNSIGNED)
    return lacks or {"float64", "complex64"} <= dtypes


def _all_flat_empty(call: Call, target: Target) -> bool:
    return all(tensor.shape == (0,) for tensor in call["tensors"])


def _rest_is_fine(call: Call, target: Target) -> bool:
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


def _status_of_chunk_dim(call: Call, target: Target) -> Collection[int]:
    return (INNER_NULLPTR if any(tensor.size for tensor in call["tensors"]) else SUCCESS,)


def _has_too_many_windows(call: Call, target: Target) -> bool:
    arrays = (call[name] for name in ("kernelSize", "dilation", "padding", "stride"))
    return any(
        stride > 0 and (size + 2 * pad - dilation * (kernel - 1) - 1) // stride >= 2**31
        for size, kernel, dilation, pad, stride in zip(call.input.shape[-2:], *arrays, strict=False)
    )


def _lacks_cast(call: Call, target: Target) -> bool:
    others = set(call.dtypes) - {"complex32"}
    return "complex32" in call.dtypes and call.input.size > 0 and not others <= {"float16", "complex64"}


def _both_have_one_element(call: Call, result: Shape) -> bool:
    return call.output.size == 1 and {*result} <= {1}


def _diag_skips_out(call: Call, target: Target) -> bool:
    shape = call.input.shape
    is_just_outside = len(shape) == 2 and call["diagonal"] in (-shape[0], shape[1])
    return (
        not call.input.size
        or is_just_outside
        or _both_have_one_element(call, diag_shape(shape, call["diagonal"]))
    )


def _status_of_sliced_out(call: Call, target: Target) -> Collection[int]:
    result = shape_at(call.input.shape, with_masks(*call.operands[1:]))
    if not call.input.size or _both_have_one_element(call, result):
        return (SUCCESS,)
    return () if call["begin"] else (INNER_NULLPTR,)


def _reflection_skips_out(call: Call, target: Target) -> bool:
    shape, out = call.input.shape, call.output.shape
    padded = tuple(map(sum, sides(shape, call["padding"])))[::-1]
    is_batch = len(shape) == len(out) == len(padded) + 2
    return is_batch and out[2:] == padded and 0 in (*shape, *out)


def _status_of_steps(call: Call, target: Target) -> Collection[int]:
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


_DTYPE_RULES = "self-dtype out-dtype"
DEPARTURES = [
    refuses(DTYPE_REFUSED, "Cat", _cat_refuses),
    refuses(DTYPE_REFUSED, "Diag DiagFlat Flatten FillDiagonal Roll", _has("bfloat16"), OLD),
    refuses(DTYPE_REFUSED, "Roll", _has("int16"), OLD),
    refuses(DTYPE_REFUSED, "FillDiagonal", _has("complex64")),
    refuses(DTYPE_REFUSED, "Repeat", _has("uint16"), "200I TRN"),
    refuses(DTYPE_REFUSED, _SPLITS, _has(*UNSIGNED), BEFORE_950),
    accepts(DTYPE_ACCEPTED, "Permute", _DTYPE_RULES, _has_only("complex128"), OLD),
    accepts(DTYPE_ACCEPTED, "Repeat ChannelShuffle", _DTYPE_RULES, _has_only("bfloat16"), OLD),
    accepts(
        DTYPE_ACCEPTED,
        _SPLITS,
        _DTYPE_RULES,
        lambda call, _: _dtypes(call).isdisjoint({"complex32", *UNSIGNED}),
        OLD,
    ),
    accepts(FORMAT_ACCEPTED, "Cat", "format", both(has_one_format, has_plain_formats)),
    accepts(FORMAT_ACCEPTED, "ChunkCat", "format", has_plain_formats),
    accepts(FORMAT_ACCEPTED, f"{_REFLECTIONS} {_REPLICATIONS}", "format", has_one_format),
    StatusDeviation(FORMAT_ACCEPTED, "Expand Repeat Roll", "format", _status_of_view_copy),
    accepts(PROMOTION, "Stack", "promotable", _unsigned_follow_complex),
    accepts(PROMOTION, "Cat", "promotable", _unsigned_follow_complex, "950"),
    StatusDeviation(
        FLAT_EMPTY_UNCHECKED,
        "Cat",
        "null tensors-dtype promotable cast format dim",
        when=_all_flat_empty,
        first=True,
    ),
    accepts(FLAT_EMPTY_UNCHECKED, "Cat", "tensors-dtype promotable cast format", _rest_is_fine),
    StatusDeviation(
        FLAT_EMPTY_UNCHECKED, "ChunkCat", "null", when=lambda call, _: not call["tensors"], first=True
    ),
    StatusDeviation(CHUNK_DIM, "ChunkCat", "dim", _status_of_chunk_dim),
    StatusDeviation(DIAG_FLAT_NULL, "DiagFlat", "null", INNER_NULLPTR, first=True),
    accepts(FILL_UNCHECKED, "ConstantPadNd", "promotable value-dtype"),
    accepts(FILL_UNCHECKED, "FillDiagonal", "overflow", _has("bfloat16"), "950 A3 A2"),
    accepts(FILL_UNCHECKED, "FillDiagonal", "overflow", _rounds_to_the_limit),
    accepts(COPY_CASTS, "Copy", "cast"),
    refuses(IM2COL_REFUSES, "Im2col", lambda call, _: 0 in call.input.shape[-3:]),
    refuses(IM2COL_REFUSES, "Im2col", _has_too_many_windows),
    fails(IM2COL_REFUSES, "Im2col", "", _lacks_cast),
    accepts(
        EMPTY_UNCHECKED,
        "Triu",
        "rank",
        lambda call, _: {each.shape for each in call.tensors.values()} == {(0,)},
    ),
    accepts(EMPTY_UNCHECKED, "Roll", "dim", _rolls_nothing),
    accepts(OUT_SHAPE_UNCHECKED, "Diag", "out-shape", _diag_skips_out),
    StatusDeviation(OUT_SHAPE_UNCHECKED, "StridedSlice", "out-shape", _status_of_sliced_out),
    accepts(OUT_SHAPE_UNCHECKED, _REFLECTIONS, "out-shape", _reflection_skips_out),
    accepts(LONG_REPLICATION, _REPLICATIONS, "pad-size"),
    accepts(MANY_REPEATS, "Repeat", "repeated-axes"),
    StatusDeviation(SHORT_STEPS, "SliceV2", "lengths", _status_of_steps),
]
