"""The operators with one input."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import Kernel, elementwise


def _in_double(function: Callable[[Array], Array]) -> Kernel:
    """NumPy's float32 loops differ from CPU to CPU, and some of them miss OpenCL's limits."""
    return elementwise(
        lambda x: function(x.astype(np.result_type(x, np.float64))).astype(x.dtype), floats=True
    )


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
    return np.where(x == 0, 1, np.sin(np.pi * np.fmod(x, 2)) / (np.pi * x))


KERNELS = {
    "Exp": _in_double(np.exp),
    "Log": _in_double(np.log),
    "Log2": _in_double(np.log2),
    "Log10": _in_double(np.log10),
    "Sqrt": _in_double(np.sqrt),
    "Rsqrt": _in_double(lambda x: 1 / np.sqrt(x)),
    "Reciprocal": _in_double(lambda x: 1 / x),
    "Sin": _in_double(np.sin),
    "Cos": _in_double(np.cos),
    "Tan": _in_double(np.tan),
    "Sinc": _in_double(_sinc),
    "Asin": _in_double(np.arcsin),
    "Acos": _in_double(np.arccos),
    "Atan": _in_double(np.arctan),
    "Sinh": _in_double(np.sinh),
    "Cosh": _in_double(np.cosh),
    "Tanh": _in_double(np.tanh),
    "Asinh": _in_double(np.arcsinh),
    "Acosh": _in_double(np.arccosh),
    "Atanh": _in_double(np.arctanh),
    "Erf": _in_double(_each(math.erf)),
    "Erfc": _in_double(_each(math.erfc)),
    "Lgamma": _in_double(_each(_lgamma)),
    "Digamma": _in_double(_digamma),
}
