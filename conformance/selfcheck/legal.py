"""Backends that differ from the NumPy backend in ways that the suite must allow."""

from __future__ import annotations

import math

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import DTYPES, FLOATS, Array, convert
from conformance.backends.numpy.backend import operator_name
from conformance.backends.numpy.kernels import KERNELS
from conformance.selfcheck.changes import moved, wide, wrong_at
from conformance.selfcheck.operator_faults import product
from conformance.selfcheck.specimen import Altered, Legal
from oracles.formats import FORMATS

_ELEMENTWISE = "expm1 log1p exp2"
_FUNCTIONS = {"Expm1": np.expm1, "Log1p": np.log1p, "Exp2": np.exp2}


def _accurately(values: Array, call: Call) -> Array:
    exact = wide(values).astype(np.longdouble if "float64" in call.dtypes else np.float64)
    return np.asarray(_FUNCTIONS[operator_name(call)](exact))


def _just_inside(values: Array, call: Call) -> Array:
    """Up to 3.5 ULP, or 1.5 in 16 bits, toward zero: the gaps that way are never wider."""
    source, out = call.dtypes
    if source != out:
        return _accurately(values, call)
    rounded = convert(_accurately(values, call), out).reshape(-1)
    return moved(rounded, -3 if DTYPES[out].size > 2 else -1).reshape(values.shape)


def _vector_and_tail(values: Array, call: Call) -> Array:
    result = np.reshape(KERNELS[operator_name(call)].compute(call, values), -1)
    tail = result.size // 16 * 16
    result[tail:] = moved(_accurately(values, call).astype(result.dtype).reshape(-1)[tail:], -1)
    return np.asarray(result.reshape(values.shape))


def _vendor_pipeline(values: Array, call: Call) -> Array:
    """A cast to the compute dtype, a kernel whose result has that dtype, and a cast to out's."""
    (source, out), name = call.dtypes, operator_name(call)
    compute = out if name == "Log1p" else "float32"
    if source in FLOATS and (name, source) != ("Exp2", "bfloat16"):
        compute = source
    result = convert(_accurately(convert(values, compute), call), compute).astype(np.float64)
    return np.where(np.isinf(result), _accurately(values, call), result)


def _saturating(backend: Altered, call: Call) -> None:
    backend.honestly(call)
    if DTYPES[call.output.dtype].kind in ("float", "complex"):
        result = call.output.view()
        largest = FORMATS[DTYPES[call.output.dtype].component].largest
        exact = result.astype(np.complex128 if result.dtype.kind == "c" else np.float64)
        result[...] = np.nan_to_num(exact, posinf=largest, neginf=-largest)


def _pairwise(factors: Array) -> Array:
    while factors.size > 1:
        half = factors.size // 2
        factors = np.append(factors[:half] * factors[half : 2 * half], factors[2 * half :])
    return factors


def _rescaled_log1p(x: Array, y: Array) -> Array:
    u = 1 + x
    return np.where(u == 1, x, np.where(np.isinf(u), y, np.log(wide(u)).astype(x.dtype) * (x / (u - 1))))


def _reduced_expm1(x: Array, y: Array) -> Array:
    """Range reduction and a polynomial within 2 of zero, in the style of the Ascend 950 kernel."""
    k = np.where(np.abs(x) < 0.4, 0, np.rint(x * np.float32(1.442695))).astype(np.float32)
    r = (x - k * np.float32(0.693359375)) + k * np.float32(2.12194440e-4)
    tail = np.polyval(np.array([1 / math.factorial(n) for n in range(8, 1, -1)], np.float32), r)
    return np.asarray(np.exp2(k) * (r + r * r * tail) + (np.exp2(k) - 1))


LEGAL = [
    Legal("just-inside-the-limit", _ELEMENTWISE, "up to 3.5 ULP off, or 1.5 in 16 bits").computes(
        _just_inside
    ),
    Legal("vector-and-tail-differ", _ELEMENTWISE, "the tail's code rounds differently").computes(
        _vector_and_tail
    ),
    Legal(
        "vendor-compute-dtypes",
        _ELEMENTWISE,
        "the vendor's casts before and after the kernel, where nothing overflows in them",
    ).computes(_vendor_pipeline),
    Legal(
        "instructions-flush",
        _ELEMENTWISE,
        "subnormal results become 0, as the instructions of Ascend 950 may make them",
        "float32",
        line="950",
    ).stores(lambda x, y: np.where(abs(y) < 2.0**-126, y * 0, y)),
    Legal(
        "saturation-mode", _ELEMENTWISE + " prod", "Inf becomes the largest value, and NaN 0", saturating=True
    ).executes(_saturating),
    Legal("log1p-rescaled", "log1p", "ln(u) x / (u - 1), the vendor's algorithm", "float32").stores(
        _rescaled_log1p
    ),
    Legal(
        "expm1-range-reduction", "expm1", "range reduction and a polynomial, as on Ascend 950", "float32"
    ).stores(wrong_at(lambda x: (np.abs(x) <= 2) & (x != 0), _reduced_expm1)),
    Legal("prod-pairwise", "prod", "multiplies as a tree").computes(product(_pairwise)),
    Legal("prod-largest-first", "prod", "multiplies the largest factors first").computes(
        product(lambda factors: factors[np.argsort(np.abs(factors))[::-1]])
    ),
]
