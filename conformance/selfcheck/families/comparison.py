"""Specimens of the comparisons and the operators with three inputs."""

from __future__ import annotations

from typing import Any

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import Array, raw
from conformance.backends.numpy.kernel import elementwise
from conformance.selfcheck.changes import wide
from conformance.selfcheck.specimen import Compute, Formula, Legal, Specimen


def _promoted(formula: Formula) -> Compute:
    """`formula` takes operands that are promoted already."""

    def compute(values: Array, call: Call) -> Any:
        kernel = elementwise(formula, promotes=(0, 1) if call.api == "aclnnLerp" else (0, 1, 2))
        return kernel.compute(call, *call.operands)

    return compute


def _merged_beyond_five_axes(x: Array, y: Array) -> Array:
    shape = np.broadcast_shapes(x.shape, y.shape)
    if len(shape) > 6 and y.ndim == len(shape) and y.size:
        y = np.resize(y, (*shape[:-5], *y.shape[-5:]))
    return np.asarray(x > y)


def _close(x: Array, y: Array, limit: Array, equal_nan: bool, within: Formula = np.less_equal) -> Array:
    close = np.where(np.isfinite(x) & np.isfinite(y), within(np.abs(x - y), limit), False) | (x == y)
    return np.asarray(close | (np.isnan(x) & np.isnan(y) & equal_nan))


def _whole_blocks(values: Array) -> Array:
    return values.reshape(-1)[: values.size // 64 * 64 if values.size > 4096 else None]


def _from_the_nearer_end(start: Array, end: Array, weight: Array) -> Array:
    near, far = start + weight * (end - start), end - (end - start) * (1 - weight)
    return np.asarray(np.where(np.abs(weight) < 0.5, near, far))


def _in_16_bits(x: Array, first: Array, second: Array, value: Array) -> Array:
    if x.dtype != np.float32:
        return np.asarray(x + value * first * second)
    return np.asarray(x + value * (first * second).astype(np.float16))


SPECIMENS = [
    Specimen(
        "compares-int64-as-double", "aclnnEqTensor", "int64 is compared as float64", "int64", "ties"
    ).follows(lambda x, y: wide(x) == wide(y)),
    Specimen(
        "compares-low-words",
        "aclnnEqScalar",
        "only the low 32 bits of an int64 are compared",
        "int64",
        "ties",
    ).follows(lambda x, y: x.astype(np.int32) == y.astype(np.int32)),
    Specimen(
        "compares-bits", "aclnnEqTensor", "floats are equal when their bits are", "float32", "edges"
    ).follows(lambda x, y: raw(x) == raw(y.real.astype(x.dtype))),
    Specimen(
        "ge-as-not-less", "aclnnGeTensor", "x >= y is not (x < y), which is true for NaN", "float32", "edges"
    ).follows(lambda x, y: ~(x < y)),
    Specimen(
        "compares-by-difference",
        "aclnnLtTensor",
        "the sign of x - y decides, although it can wrap",
        "int32",
        "edges",
    ).follows(lambda x, y: x - y.astype(x.dtype) < 0),
    Specimen(
        "compared-scalar-truncated",
        "aclnnGeScalar",
        "a float scalar takes an integer tensor's dtype",
        "int32",
        "mixed",
    ).follows(lambda x, y: x >= (y.astype(x.dtype) if y.dtype.kind == "f" and abs(y) < 100 else y)),
    Specimen(
        "compared-scalar-wrapped",
        "aclnnGtScalar",
        "the scalar 300 becomes 44 beside an int8 tensor",
        "int8",
        "mixed",
    ).follows(lambda x, y: x > (y.astype(x.dtype) if y.dtype.kind == "i" else y)),
    Specimen(
        "compares-merged-axes",
        "aclnnGtTensor",
        "axes beyond the last five are merged, though one is broadcast",
        "float32",
        "shapes",
    ).follows(_merged_beyond_five_axes),
    Specimen(
        "logical-and-bitwise",
        "aclnnLogicalAnd",
        "2 and 1 is false, as their bits do not meet",
        "int32",
        "bits",
    ).follows(lambda x, y: x & y.real.astype(x.dtype) != 0),
    Specimen("logical-not-low-word", "aclnnLogicalNot", "2^32 counts as zero", "int64", "bits").follows(
        lambda x: x.astype(np.int32) == 0
    ),
    Specimen(
        "isclose-scales-self", "aclnnIsClose", "rtol scales self in place of other", "float32", "threshold"
    ).follows(lambda x, y, rtol, atol, nan: _close(x, y, atol + rtol * np.abs(x), nan)),
    Specimen(
        "isclose-strict",
        "aclnnIsClose",
        "a distance equal to the tolerance is too far",
        "float32",
        "threshold",
    ).follows(lambda x, y, rtol, atol, nan: _close(x, y, atol + rtol * np.abs(y), nan, np.less)),
    Specimen(
        "equal-skips-tail",
        "aclnnEqual",
        "the last partial block of a long tensor is skipped",
        "float32",
        "places",
    ).follows(lambda x, y: [x.shape == y.shape and np.array_equal(_whole_blocks(x), _whole_blocks(y))]),
    Specimen(
        "equal-to-itself",
        "aclnnEqual",
        "a tensor that is passed twice is equal without a look at it",
        "float32",
        "aliases",
    ).follows(lambda x, y: [x is y or np.array_equal(x, y)]),
    Specimen(
        "equal-ignores-shapes",
        "aclnnEqual",
        "tensors of unlike shapes are compared flat",
        "float32",
        "shapes",
    ).follows(lambda x, y: [np.array_equal(x.ravel(), y.ravel())]),
    Specimen(
        "clamp-int64-as-double", "aclnnClampMin", "int64 is clamped as float64", "int64", "bounds"
    ).follows(
        lambda x, lower: np.maximum(np.clip(wide(x), -(2.0**63), 2.0**63 - 1024), wide(lower)).astype(x.dtype)
    ),
    Specimen(
        "clamp-bound-truncated",
        "aclnnClampMax",
        "a float bound takes an integer tensor's dtype",
        "int32",
        "mixed",
    ).follows(lambda x, upper: np.minimum(x, np.trunc(upper) if upper.dtype.kind == "f" else upper)),
    Specimen(
        "where-by-arithmetic",
        "aclnnSWhere",
        "c * x + (1 - c) * y lets an unchosen NaN through",
        "float32",
        "edges",
    ).follows(lambda condition, x, y: (condition != 0) * x + (condition == 0) * y),
    Specimen(
        "masked-fill-through-float",
        "aclnnInplaceMaskedFillScalar",
        "the value is rounded to float32",
        "int64",
        "fills",
    ).follows(lambda x, mask, value: np.where(mask, value.astype(np.float32).astype(x.dtype), x)),
    Specimen(
        "addcmul-product-in-half", "aclnnAddcmul", "the product is rounded to float16", "float32"
    ).computes(_promoted(_in_16_bits)),
    Specimen("lerp-weight-clamped", "aclnnLerp", "a weight outside 0 to 1 is clamped", "float32").computes(
        _promoted(lambda start, end, weight: start + np.clip(weight, 0, 1) * (end - start))
    ),
    Legal("lerp-from-nearer-end", "aclnnLerp", "works from the nearer end", "float32").computes(
        _promoted(_from_the_nearer_end)
    ),
    Legal(
        "addcdiv-scales-first",
        "aclnnAddcdiv",
        "multiplies the dividend by value before it divides",
        "float32",
    ).computes(_promoted(lambda x, dividend, divisor, value: x + value * dividend / divisor)),
    Legal(
        "isclose-in-half", "aclnnIsClose", "every step is rounded to float16", "float16", "threshold"
    ).follows(
        lambda x, y, rtol, atol, nan: _close(x, y, np.float16(atol) + np.float16(rtol) * np.abs(y), nan)
    ),
]
