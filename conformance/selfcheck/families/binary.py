"""Specimens of the arithmetic operators with two inputs."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from cases.abi.call import Call, Scalar
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernels import KERNELS
from conformance.selfcheck.specimen import Specimen

Formula = Callable[..., Any]


def _specimen(
    name: str,
    c_name: str,
    dtype: str,
    summary: str,
    formula: Formula,
    shown_by: str = "value/",
    legal: bool = False,
) -> Specimen:
    """`formula` gets the operands of the calls whose tensors all have `dtype`. It may decline with None."""

    def compute(values: Array, call: Call) -> Any:
        operands = [each.array if isinstance(each, Scalar) else each for each in call.operands]
        scalars = (each.dtype for each in call.operands if isinstance(each, Scalar))
        is_plain = {each.dtype for each in call.inputs.values()} == {dtype}
        is_plain &= not legal or {call.output.dtype, *scalars} == {dtype}
        result = formula(*operands) if is_plain else None
        return KERNELS[c_name].compute(call, *call.operands) if result is None else np.asarray(result)

    operator = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", c_name).lower()
    return Specimen(
        name,
        operator,
        summary,
        dtype,
        compute=compute,
        legal=legal,
        api=f"aclnn{c_name}",
        shown_by=(shown_by,),
    )


def _legal(name: str, c_name: str, dtype: str, summary: str, formula: Formula) -> Specimen:
    return _specimen(name, c_name, dtype, summary, formula, legal=True)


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
    _specimen(
        "merged-broadcast-axes",
        "Mul",
        "float32",
        "merges the axes before the last five although one is broadcast",
        _merged_leading_axes,
        "shapes",
    ),
    _specimen(
        "trunc-divide-in-float32",
        "DivMod",
        "int32",
        "truncates an int32 quotient in float32",
        _through("float32", lambda x, y, mode: np.trunc(x / y) if mode == 1 else None),
    ),
    _specimen(
        "scalar-takes-tensor-dtype",
        "Divs",
        "int32",
        "casts a float divisor to the tensor's int32",
        _scalar_as_tensor,
        "mixed",
    ),
    _specimen(
        "int64-product-in-float64",
        "Mul",
        "int64",
        "multiplies int64 in float64",
        _through("float64", np.multiply),
    ),
    _specimen(
        "floor-divide-truncates",
        "FloorDivide",
        "int32",
        "rounds a negative quotient towards zero",
        lambda x, y: (x - np.fmod(x, y)) // y,
    ),
    _specimen(
        "floor-divide-by-reciprocal",
        "FloorDivide",
        "float32",
        "floors a product with the reciprocal",
        lambda x, y: np.where(abs(y) > 1, np.floor(x * (1 / y)), x // y),
    ),
    _specimen("remainder-has-dividend-sign", "RemainderTensorTensor", "float32", "computes fmod", np.fmod),
    _specimen(
        "remainder-by-zero-is-zero",
        "RemainderTensorTensor",
        "int32",
        "gives 0 for a divisor of 0",
        np.remainder,
        "by-zero",
    ),
    _specimen(
        "rsub-scales-other", "Rsub", "float32", "applies alpha to other", lambda x, y, alpha: alpha * y - x
    ),
    _specimen(
        "sum-with-alpha-1-loses-a-bit",
        "Add",
        "float32",
        "drops the last bit of other when alpha is 1",
        lambda x, y, alpha: x + (np.array(y).view(np.int32) & -2).view(np.float32) if alpha == 1 else None,
    ),
    _specimen(
        "shift-count-has-five-bits",
        "LeftShift",
        "int64",
        "takes the count modulo 32",
        lambda x, y: x << (y % 32),
    ),
    _specimen(
        "right-shift-is-logical",
        "RightShift",
        "int32",
        "shifts zeros into a negative value",
        _through("uint32", np.right_shift),
    ),
    _specimen(
        "gcd-keeps-a-sign",
        "Gcd",
        "int32",
        "gives a negative result for two negative operands",
        lambda x, y: np.where((x < 0) & (y < 0), -1, 1) * np.gcd(x, y),
    ),
    _specimen(
        "pow-through-logarithm",
        "PowTensorTensor",
        "float32",
        "computes exp(y * log(x)) in float32",
        lambda x, y: np.where((x > 0) & np.isfinite(x * y), np.exp(y * np.log(x)), np.power(x, y)),
    ),
    _specimen(
        "integer-pow-in-float32",
        "PowTensorTensor",
        "int32",
        "rounds a small power to float32",
        lambda x, y: np.where(abs(x.astype(float) ** y) < 2**30, (x**y).astype(np.float32), x**y),
    ),
    _specimen(
        "log-add-exp-unshifted",
        "LogAddExp",
        "float32",
        "lets exp overflow",
        lambda x, y: np.where(np.maximum(x, y) > 50, np.log(np.exp(x) + np.exp(y)), np.logaddexp(x, y)),
    ),
    _specimen(
        "log-add-exp-near-one",
        "LogAddExp",
        "float32",
        "takes the logarithm of 1 + t",
        _shifted_log_of_sum(lambda t: np.log(1 + t)),
    ),
    _specimen(
        "atan2-in-two-quadrants",
        "Atan2",
        "float32",
        "computes atan(y / x)",
        lambda y, x: np.where(x < 0, np.arctan(y / x), np.arctan2(y, x)),
    ),
    _legal(
        "fused-scaled-sum",
        "Add",
        "float32",
        "does not round the product",
        lambda x, y, alpha: x + alpha.astype(np.float64) * y,
    ),
    _legal(
        "scaled-sum-in-float16",
        "Sub",
        "float16",
        "rounds each step to float16",
        lambda x, y, alpha: x - alpha * y,
    ),
    _legal(
        "scalar-divisor-inverted",
        "Divs",
        "float32",
        "multiplies by the reciprocal",
        lambda x, y: x * (np.float32(1) / y),
    ),
    _legal(
        "floor-of-rounded-quotient", "FloorDivide", "float32", "follows the page's formula", _floor_by_formula
    ),
    _legal(
        "remainder-by-formula",
        "RemainderTensorTensor",
        "float16",
        "follows the page's formula in float16",
        lambda x, y: x - _floor_by_formula(x, y) * y,
    ),
    _legal(
        "half-power-by-root",
        "PowTensorScalar",
        "float32",
        "takes a square root for the exponent 0.5",
        lambda x, y: np.sqrt(x) if y == 0.5 else None,
    ),
    _legal(
        "log-add-exp-in-steps",
        "LogAddExp",
        "float32",
        "rounds exp, log1p and the sum to float32",
        _shifted_log_of_sum(np.log1p),
    ),
]
