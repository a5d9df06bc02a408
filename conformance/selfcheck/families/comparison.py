"""Specimens of the comparisons and the operators with three inputs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from cases.abi.call import Call, Scalar
from cases.abi.dtypes import Array, raw
from conformance.backends.numpy.kernel import elementwise
from conformance.backends.numpy.kernels import KERNELS
from conformance.selfcheck.specimen import Specimen

Formula = Callable[..., Any]


def _specimen(
    name: str, operator: str, dtype: str, shown_by: str, summary: str, formula: Formula, legal: bool = False
) -> Specimen:
    """`formula` takes each scalar as an array. A legal one is used only where all dtypes agree."""
    kernel, api = KERNELS[operator], f"aclnn{'Inplace' * operator.startswith('Masked')}{operator}"

    def compute(values: Array, call: Call) -> Any:
        dtypes = {call.dtype_of(each) for each in call.signature.operands if each in call.signature.typed}
        if "" in dtypes or (legal and dtypes != {dtype}):
            return kernel.compute(call, *call.operands)
        return np.asarray(
            formula(*(each.array if isinstance(each, Scalar) else each for each in call.operands))
        )

    return Specimen(
        name, operator.lower(), summary, dtype, compute=compute, legal=legal, api=api, shown_by=(shown_by,)
    )


def _promoted(
    name: str, operator: str, dtype: str, summary: str, formula: Formula, legal: bool = False
) -> Specimen:
    """`formula` takes operands that are promoted already."""
    kernel = elementwise(formula, promotes=(0, 1) if operator.startswith("Lerp") else (0, 1, 2))

    def compute(values: Array, call: Call) -> Any:
        return kernel.compute(call, *call.operands)

    return Specimen(
        name,
        operator.lower(),
        summary,
        dtype,
        compute=compute,
        legal=legal,
        api=f"aclnn{operator}",
        shown_by=("value/",),
    )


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


def _wide(values: Array) -> Array:
    return values.astype(np.float64)


def _from_the_nearer_end(start: Array, end: Array, weight: Array) -> Array:
    near, far = start + weight * (end - start), end - (end - start) * (1 - weight)
    return np.asarray(np.where(np.abs(weight) < 0.5, near, far))


def _in_16_bits(x: Array, first: Array, second: Array, value: Array) -> Array:
    if x.dtype != np.float32:
        return np.asarray(x + value * first * second)
    return np.asarray(x + value * (first * second).astype(np.float16))


SPECIMENS: list[Specimen] = [
    _specimen(
        "compares-int64-as-double",
        "EqTensor",
        "int64",
        "ties",
        "int64 is compared as float64",
        lambda x, y: _wide(x) == _wide(y),
    ),
    _specimen(
        "compares-low-words",
        "EqScalar",
        "int64",
        "ties",
        "only the low 32 bits of an int64 are compared",
        lambda x, y: x.astype(np.int32) == y.astype(np.int32),
    ),
    _specimen(
        "compares-bits",
        "EqTensor",
        "float32",
        "edges",
        "floats are equal when their bits are",
        lambda x, y: raw(x) == raw(y.real.astype(x.dtype)),
    ),
    _specimen(
        "ge-as-not-less",
        "GeTensor",
        "float32",
        "edges",
        "x >= y is not (x < y), which is true for NaN",
        lambda x, y: ~(x < y),
    ),
    _specimen(
        "compares-by-difference",
        "LtTensor",
        "int32",
        "edges",
        "the sign of x - y decides, although it can wrap",
        lambda x, y: x - y.astype(x.dtype) < 0,
    ),
    _specimen(
        "compared-scalar-truncated",
        "GeScalar",
        "int32",
        "mixed",
        "a float scalar takes an integer tensor's dtype",
        lambda x, y: x >= (y.astype(x.dtype) if y.dtype.kind == "f" and abs(y) < 100 else y),
    ),
    _specimen(
        "compared-scalar-wrapped",
        "GtScalar",
        "int8",
        "mixed",
        "the scalar 300 becomes 44 beside an int8 tensor",
        lambda x, y: x > (y.astype(x.dtype) if y.dtype.kind == "i" else y),
    ),
    _specimen(
        "compares-merged-axes",
        "GtTensor",
        "float32",
        "shapes",
        "axes beyond the last five are merged, though one is broadcast",
        _merged_beyond_five_axes,
    ),
    _specimen(
        "logical-and-bitwise",
        "LogicalAnd",
        "int32",
        "bits",
        "2 and 1 is false, as their bits do not meet",
        lambda x, y: x & y.real.astype(x.dtype) != 0,
    ),
    _specimen(
        "logical-not-low-word",
        "LogicalNot",
        "int64",
        "bits",
        "2^32 counts as zero",
        lambda x: x.astype(np.int32) == 0,
    ),
    _specimen(
        "isclose-scales-self",
        "IsClose",
        "float32",
        "threshold",
        "rtol scales self in place of other",
        lambda x, y, rtol, atol, nan: _close(x, y, atol + rtol * np.abs(x), nan),
    ),
    _specimen(
        "isclose-strict",
        "IsClose",
        "float32",
        "threshold",
        "a distance equal to the tolerance is too far",
        lambda x, y, rtol, atol, nan: _close(x, y, atol + rtol * np.abs(y), nan, np.less),
    ),
    _specimen(
        "equal-skips-tail",
        "Equal",
        "float32",
        "places",
        "the last partial block of a long tensor is skipped",
        lambda x, y: [x.shape == y.shape and np.array_equal(_whole_blocks(x), _whole_blocks(y))],
    ),
    _specimen(
        "equal-to-itself",
        "Equal",
        "float32",
        "aliases",
        "a tensor that is passed twice is equal without a look at it",
        lambda x, y: [x is y or np.array_equal(x, y)],
    ),
    _specimen(
        "equal-ignores-shapes",
        "Equal",
        "float32",
        "shapes",
        "tensors of unlike shapes are compared flat",
        lambda x, y: [np.array_equal(x.ravel(), y.ravel())],
    ),
    _specimen(
        "clamp-int64-as-double",
        "ClampMin",
        "int64",
        "bounds",
        "int64 is clamped as float64",
        lambda x, lower: np.maximum(np.clip(_wide(x), -(2.0**63), 2.0**63 - 1024), _wide(lower)).astype(
            x.dtype
        ),
    ),
    _specimen(
        "clamp-bound-truncated",
        "ClampMax",
        "int32",
        "mixed",
        "a float bound takes an integer tensor's dtype",
        lambda x, upper: np.minimum(x, np.trunc(upper) if upper.dtype.kind == "f" else upper),
    ),
    _specimen(
        "where-by-arithmetic",
        "SWhere",
        "float32",
        "edges",
        "c * x + (1 - c) * y lets an unchosen NaN through",
        lambda condition, x, y: (condition != 0) * x + (condition == 0) * y,
    ),
    _specimen(
        "masked-fill-through-float",
        "MaskedFillScalar",
        "int64",
        "fills",
        "the value is rounded to float32",
        lambda x, mask, value: np.where(mask, value.astype(np.float32).astype(x.dtype), x),
    ),
    _promoted(
        "addcmul-product-in-half", "Addcmul", "float32", "the product is rounded to float16", _in_16_bits
    ),
    _promoted(
        "lerp-weight-clamped",
        "Lerp",
        "float32",
        "a weight outside 0 to 1 is clamped",
        lambda start, end, weight: start + np.clip(weight, 0, 1) * (end - start),
    ),
    _promoted(
        "lerp-from-nearer-end", "Lerp", "float32", "works from the nearer end", _from_the_nearer_end, True
    ),
    _promoted(
        "addcdiv-scales-first",
        "Addcdiv",
        "float32",
        "multiplies the dividend by value before it divides",
        lambda x, dividend, divisor, value: x + value * dividend / divisor,
        True,
    ),
    _specimen(
        "isclose-in-half",
        "IsClose",
        "float16",
        "threshold",
        "every step is rounded to float16",
        lambda x, y, rtol, atol, nan: _close(x, y, np.float16(atol) + np.float16(rtol) * np.abs(y), nan),
        True,
    ),
]
