"""Specimens of the arithmetic operators with two inputs."""

from __future__ import annotations

import numpy as np

from cases.abi.dtypes import Array
from conformance.selfcheck.specimen import Formula, Legal, Specimen


def _merged_leading_axes(x: Array, y: Array) -> Array | None:
    """Past the last five axes, a broadcast operand is repeated as if those axes were one."""
    shape = np.broadcast_shapes(x.shape, y.shape)
    if len(shape) < 7 or x.ndim != y.ndim or x.shape[-5:] != y.shape[-5:] or not x.size * y.size:
        return None
    return np.asarray(np.resize(x, shape) * np.resize(y, shape))


def _through(dtype: str, formula: Formula) -> Formula:
    return lambda x, y, *rest: formula(x.astype(dtype), y.astype(dtype), *rest)


def _scalar_as_tensor(x: Array, y: Array) -> Array | None:
    return x / y.astype(x.dtype) if y.dtype.kind == "f" else None


def _floor_by_formula(x: Array, y: Array) -> Array:
    return np.asarray(np.floor(x / y))


def _shifted_log_of_sum(log1p: Formula) -> Formula:
    return lambda x, y: np.where(
        x == y, x + np.log(np.float32(2)), np.maximum(x, y) + log1p(np.exp(-abs(x - y)))
    )


SPECIMENS = [
    Specimen(
        "merged-broadcast-axes",
        "aclnnMul",
        "merges the axes before the last five although one is broadcast",
        "float32",
        "shapes",
    ).follows(_merged_leading_axes),
    Specimen(
        "trunc-divide-in-float32", "aclnnDivMod", "truncates an int32 quotient in float32", "int32"
    ).follows(_through("float32", lambda x, y, mode: np.trunc(x / y) if mode == 1 else None)),
    Specimen(
        "scalar-takes-tensor-dtype",
        "aclnnDivs",
        "casts a float divisor to the tensor's int32",
        "int32",
        "mixed",
    ).follows(_scalar_as_tensor),
    Specimen("int64-product-in-float64", "aclnnMul", "multiplies int64 in float64", "int64").follows(
        _through("float64", np.multiply)
    ),
    Specimen(
        "floor-divide-truncates", "aclnnFloorDivide", "rounds a negative quotient towards zero", "int32"
    ).follows(lambda x, y: (x - np.fmod(x, y)) // y),
    Specimen(
        "floor-divide-by-reciprocal", "aclnnFloorDivide", "floors a product with the reciprocal", "float32"
    ).follows(lambda x, y: np.where(abs(y) > 1, np.floor(x * (1 / y)), x // y)),
    Specimen("remainder-has-dividend-sign", "aclnnRemainderTensorTensor", "computes fmod", "float32").follows(
        np.fmod
    ),
    Specimen(
        "remainder-by-zero-is-zero",
        "aclnnRemainderTensorTensor",
        "gives 0 for a divisor of 0",
        "int32",
        "by-zero",
    ).follows(np.remainder),
    Specimen("rsub-scales-other", "aclnnRsub", "applies alpha to other", "float32").follows(
        lambda x, y, alpha: alpha * y - x
    ),
    Specimen(
        "sum-with-alpha-1-loses-a-bit", "aclnnAdd", "drops the last bit of other when alpha is 1", "float32"
    ).follows(
        lambda x, y, alpha: x + (np.array(y).view(np.int32) & -2).view(np.float32) if alpha == 1 else None
    ),
    Specimen("shift-count-has-five-bits", "aclnnLeftShift", "takes the count modulo 32", "int64").follows(
        lambda x, y: x << (y % 32)
    ),
    Specimen(
        "right-shift-is-logical", "aclnnRightShift", "shifts zeros into a negative value", "int32"
    ).follows(_through("uint32", np.right_shift)),
    Specimen(
        "gcd-keeps-a-sign", "aclnnGcd", "gives a negative result for two negative operands", "int32"
    ).follows(lambda x, y: np.where((x < 0) & (y < 0), -1, 1) * np.gcd(x, y)),
    Specimen(
        "pow-through-logarithm", "aclnnPowTensorTensor", "computes exp(y * log(x)) in float32", "float32"
    ).follows(lambda x, y: np.where((x > 0) & np.isfinite(x * y), np.exp(y * np.log(x)), np.power(x, y))),
    Specimen(
        "integer-pow-in-float32", "aclnnPowTensorTensor", "rounds a small power to float32", "int32"
    ).follows(lambda x, y: np.where(abs(x.astype(float) ** y) < 2**30, (x**y).astype(np.float32), x**y)),
    Specimen("log-add-exp-unshifted", "aclnnLogAddExp", "lets exp overflow", "float32").follows(
        lambda x, y: np.where(np.maximum(x, y) > 50, np.log(np.exp(x) + np.exp(y)), np.logaddexp(x, y))
    ),
    Specimen("log-add-exp-near-one", "aclnnLogAddExp", "takes the logarithm of 1 + t", "float32").follows(
        _shifted_log_of_sum(lambda t: np.log(1 + t))
    ),
    Specimen("atan2-in-two-quadrants", "aclnnAtan2", "computes atan(y / x)", "float32").follows(
        lambda y, x: np.where(x < 0, np.arctan(y / x), np.arctan2(y, x))
    ),
    Legal("fused-scaled-sum", "aclnnAdd", "does not round the product", "float32").follows(
        lambda x, y, alpha: x + alpha.astype(np.float64) * y
    ),
    Legal("scaled-sum-in-float16", "aclnnSub", "rounds each step to float16", "float16").follows(
        lambda x, y, alpha: x - alpha * y
    ),
    Legal("scalar-divisor-inverted", "aclnnDivs", "multiplies by the reciprocal", "float32").follows(
        lambda x, y: x * (np.float32(1) / y)
    ),
    Legal("floor-of-rounded-quotient", "aclnnFloorDivide", "follows the page's formula", "float32").follows(
        _floor_by_formula
    ),
    Legal(
        "remainder-by-formula",
        "aclnnRemainderTensorTensor",
        "follows the page's formula in float16",
        "float16",
    ).follows(lambda x, y: x - _floor_by_formula(x, y) * y),
    Legal(
        "half-power-by-root", "aclnnPowTensorScalar", "takes a square root for the exponent 0.5", "float32"
    ).follows(lambda x, y: np.sqrt(x) if y == 0.5 else None),
    Legal(
        "log-add-exp-in-steps", "aclnnLogAddExp", "rounds exp, log1p and the sum to float32", "float32"
    ).follows(_shifted_log_of_sum(np.log1p)),
]
