"""Deviations that come from ViewCopy, the inner operator that writes nearly every result to its output."""

from __future__ import annotations

from collections.abc import Collection

from cases.abi.call import INNER_NULLPTR, PARAM_NULLPTR, Call, Tensor, is_named
from cases.abi.dtypes import PRIVATE_FORMATS
from cases.abi.products import Target

INNER = 561000  # ACLNN_ERR_INNER

_FORMAT_RANKS = {
    "NCL": 3,
    **dict.fromkeys(("NCHW", "NHWC", "HWCN", "FRACTAL_Z"), 4),
    **dict.fromkeys(("NCDHW", "NDHWC", "NC1HWC0"), 5),
    "NDC1HWC0": 6,
}
_STATUSES = {"aclnnMaxDim": PARAM_NULLPTR, "aclnnMinDim": PARAM_NULLPTR, "aclnnPowScalarTensor": INNER}


def cannot_copy_format(call: Call) -> bool:
    """For a result that keeps the input's format."""
    return call.output.size > 0 and call.input.format not in ("ND", call.output.format)


def cannot_take_format(call: Call) -> bool:
    """For a result that is given out's format."""
    rank = len(call.output.shape)
    return call.output.size > 0 and _FORMAT_RANKS.get(call.output.format, rank) != rank


def _gaps(axes: list[tuple[int, int]]) -> list[int]:
    """For (stride, size) from the innermost axis on: by how much a stride exceeds what lies inside it."""
    extents = [1, *(stride * size for stride, size in axes)]
    return [stride - extent for (stride, _), extent in zip(axes, extents, strict=False) if stride != extent]


def _has_no_kernel(out: Tensor, target: Target) -> bool:
    is_unsigned = out.dtype in ("uint16", "uint32", "uint64") and target.line != "950"
    if not (is_unsigned or out.dtype == "complex32") or out.size < 2 or out.format in PRIVATE_FORMATS:
        return False
    axes = list(zip(out.strides, out.shape, strict=True))[::-1]
    if not _gaps(sorted(axis for axis in axes if axis[1] > 1)):
        return False
    gaps = _gaps(axes)
    return not (is_unsigned and len(gaps) == 1 and gaps[0] > 0)


def status_of_strided_out(call: Call, target: Target) -> Collection[int]:
    if not any(_has_no_kernel(out, target) for out in call.outputs.values()):
        return ()
    # Their pages list no such out, and no check sends them one with gaps.
    if is_named(call.api, "Expm1 Log1p Exp2 Prod ProdDim CircularPad2d"):
        return ()
    return (_STATUSES.get(call.api, INNER_NULLPTR),)
