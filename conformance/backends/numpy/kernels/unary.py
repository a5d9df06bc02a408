"""The operators with one input."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import DTYPES, Array, numeric
from conformance.backends.numpy.kernel import Kernel, broadcast_shape, elementwise, require, widened


@dataclass(frozen=True)
class InFloat32:
    """A kernel that is one ufunc, so the backend can have it write straight into a float32 output."""

    ufunc: Callable[..., Array]

    def __call__(self, call: Call, values: Array) -> Array:
        wide = any(DTYPES[dtype].component == "float64" for dtype in call.dtypes)
        return self.ufunc(values.astype(np.float64 if wide else np.float32, copy=False))


def _in_double(function: Callable[[Array], Array]) -> Kernel:
    """NumPy's float32 loops differ from CPU to CPU, and some of them miss OpenCL's limits."""
    return elementwise(
        lambda x: function(x.astype(np.result_type(x, np.float64))).astype(x.dtype), floats=True
    )


def _to_the_range_of_out(function: Callable[[Array], Array]) -> Kernel:
    """For a function that overflows float32 where a float64 out still holds the result."""
    usual = _in_double(function)

    def compute(call: Call, values: Array) -> Any:
        if call.output.dtype in ("float64", "complex128") and values.dtype.kind != "c":
            return function(values.astype(np.float64))
        return usual.compute(call, values)

    return replace(usual, compute=compute)


def _periodic(function: Callable[[Array], Array]) -> Kernel:
    """glibc's float64 functions lose digits at the huge arguments that lie closest to their zeros."""

    def compute(x: Array) -> Array:
        y = np.asarray(function(x))
        if x.dtype == np.float64:
            doubtful = (np.abs(x) > 1) & ((np.abs(y) < 1e-6) | (np.abs(y) > 1e6))
            y[doubtful] = function(x[doubtful].astype(np.longdouble))
        return y

    return _in_double(compute)


def _each(function: Callable[[float], float]) -> Callable[[Array], Array]:
    def mapped(x: Array) -> Array:
        distinct, places = np.unique(x.view(np.int64), return_inverse=True)
        results = np.fromiter(map(function, distinct.view(np.float64).tolist()), np.float64)
        return results[places].reshape(x.shape)

    return mapped


def _lgamma(x: float) -> float:
    try:
        return math.lgamma(x)
    except (ValueError, OverflowError):
        return math.inf


def _digamma(x: Array) -> Array:
    """Sixteen steps of the recurrence and then the asymptotic series, after a reflection below 0."""
    wide = x.astype(np.longdouble)
    start = np.where(x < 0, 1 - wide, wide)
    far = start + 16
    series = np.polyval([-691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12, 0], 1 / (far * far))
    result = np.log(far) - 0.5 / far - series - sum(1 / (start + k) for k in range(16))
    pi, rest = np.arccos(np.longdouble(-1)), wide - np.rint(wide)
    reflected = np.where(rest == 0, np.nan, result - pi / np.tan(pi * rest))
    return np.where(x == 0, -1 / x, np.where(x < 0, reflected, result))


def _sinc(x: Array) -> Array:
    return np.where(x == 0, 1, np.sin(np.pi * (x - 2 * np.rint(x / 2))) / (np.pi * x))


def _keeping_integers(function: Callable[[Array], Array]) -> Kernel:
    return elementwise(lambda x: function(x) if x.dtype.kind == "f" else x)


def _shape_for_real_part(call: Call, x: Array) -> list[Shape]:
    require(
        call.output.dtype == DTYPES[call.input.dtype].component, "out must have the dtype of self's real part"
    )
    return [x.shape]


def _sign(x: Array) -> Array:
    if x.dtype.kind == "c":
        wide = x.astype(np.clongdouble)
        return np.where(x == 0, 0, wide / np.abs(wide)).astype(x.dtype)
    return x if x.dtype.kind == "b" else np.sign(np.where(x == x, x, 0))


def _round_decimals(x: Array, decimals: int) -> Array:
    if x.dtype.kind == "f":
        scaled = np.round(x, max(-300, min(decimals, 300)))
        return np.where(np.isinf(scaled) & (decimals > 0), x, scaled)
    if decimals >= 0 or decimals < -18:
        return x * (decimals >= 0)
    unit = 10**-decimals
    quotient, rest = np.divmod(x.astype(np.int64), unit)
    return np.asarray((quotient + (2 * rest + quotient % 2 > unit)) * unit).astype(x.dtype)


def _nan_to_num(x: Array, nan: float, posinf: float, neginf: float) -> Array:
    return np.nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)


def _cast(call: Call, x: Array) -> Array:
    values = widened(numeric(x, call.input.dtype))
    if DTYPES[call.output.dtype].kind == "integer":
        return np.where(np.isnan(values.real), 0, values.real) if values.dtype.kind in "fc" else values
    return values.astype(np.complex64) if call.output.dtype == "complex32" else values


def _cast_shape(call: Call, x: Array) -> list[Shape]:
    require(
        call[call.signature.named("dtype")[0]] == call.output.dtype,
        "out must have the dtype that dtype names",
    )
    return [x.shape]


KERNELS = {
    "Expm1": Kernel(InFloat32(np.expm1), broadcast_shape, pointwise=True, absent_on=("200I",)),
    "Log1p": Kernel(InFloat32(np.log1p), broadcast_shape, pointwise=True, absent_on=("200I",)),
    "Exp2": Kernel(InFloat32(np.exp2), broadcast_shape, pointwise=True, absent_on=("INF",)),
    "Exp": _to_the_range_of_out(np.exp),
    "Log": _in_double(np.log),
    "Log2": _in_double(np.log2),
    "Log10": _in_double(np.log10),
    "Sqrt": _in_double(np.sqrt),
    "Rsqrt": _in_double(lambda x: 1 / np.sqrt(x)),
    "Reciprocal": _to_the_range_of_out(lambda x: 1 / x),
    "Sin": _periodic(np.sin),
    "Cos": _periodic(np.cos),
    "Tan": _periodic(np.tan),
    "Sinc": _in_double(_sinc),
    "Asin": _in_double(np.arcsin),
    "Acos": _in_double(np.arccos),
    "Atan": _in_double(np.arctan),
    "Sinh": _to_the_range_of_out(np.sinh),
    "Cosh": _to_the_range_of_out(np.cosh),
    "Tanh": _in_double(np.tanh),
    "Asinh": _in_double(np.arcsinh),
    "Acosh": _in_double(np.arccosh),
    "Atanh": _in_double(np.arctanh),
    "Erf": _in_double(_each(math.erf)),
    "Erfc": _in_double(_each(math.erfc)),
    "Lgamma": _in_double(_each(_lgamma)),
    "Digamma": _in_double(_digamma),
    "Abs": elementwise(np.abs, shapes=_shape_for_real_part),
    "Neg": elementwise(np.negative),
    "Square": elementwise(np.square),
    "BitwiseNot": elementwise(np.invert),
    "Real": elementwise(np.real, shapes=_shape_for_real_part),
    "Sign": elementwise(_sign),
    "AngleV2": _in_double(lambda x: np.angle(x if x.dtype.kind == "c" else x + 0.0)),
    "Ceil": _keeping_integers(np.ceil),
    "Floor": _keeping_integers(np.floor),
    "Trunc": _keeping_integers(np.trunc),
    "Frac": elementwise(lambda x: x - np.trunc(x) if x.dtype.kind == "f" else x * 0),
    "Round": _keeping_integers(np.rint),
    "RoundDecimals": elementwise(_round_decimals),
    "IsFinite": elementwise(np.isfinite),
    "IsInf": elementwise(np.isinf),
    "IsPosInf": elementwise(np.isposinf, floats=True),
    "IsNegInf": elementwise(np.isneginf, floats=True),
    "Signbit": elementwise(np.signbit, floats=True),
    "NanToNum": elementwise(_nan_to_num),
    "Cast": Kernel(_cast, _cast_shape),
}
