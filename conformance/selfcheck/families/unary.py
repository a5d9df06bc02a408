"""Specimens of the operators with one input."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import DTYPES, Array, convert, raw
from conformance.backends.numpy.kernels import KERNELS
from conformance.selfcheck.specimen import Specimen, moved

_TWO_PI = 2 * math.pi


def _specimen(name: str, c_name: str, summary: str, dtype: str = "float32", **how: Any) -> Specimen:
    how.setdefault("shown_by", (f"value/{dtype}",))
    operator = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", c_name).lower()
    return Specimen(name, operator, summary, dtype, api=f"aclnn{c_name}", **how)


def _formula(
    name: str,
    c_name: str,
    summary: str,
    formula: Callable[[Array], Array],
    dtype: str = "float32",
    **how: Any,
) -> Specimen:
    return _specimen(name, c_name, summary, dtype, compute=lambda x, call: formula(x), **how)


def _cast(
    name: str, summary: str, dtype: str, out: str, wrong: Callable[[Array], Array], **how: Any
) -> Specimen:
    def compute(x: Array, call: Call) -> Any:
        return wrong(x) if call.output.dtype == out else KERNELS["Cast"].compute(call, x)

    return _specimen(name, "Cast", summary, dtype, compute=compute, shown_by=(f"{dtype}/mixed",), **how)


def _wide(x: Array) -> Array:
    return x.astype(np.float64)


def _short_reduction(x: Array) -> Array:
    """2 pi in 40 bits: enough for small arguments, but not beside a zero."""
    period = math.ldexp(round(math.ldexp(_TWO_PI, 37)), -37)
    return np.asarray(np.sin(_wide(x) - np.rint(_wide(x) / period) * period))


def _truncated_to_bfloat16(x: Array) -> Array:
    return np.asarray(np.where(np.isnan(x), x, (raw(x) & np.uint32(0xFFFF0000)).view(np.float32)))


def _ties_away_to_bfloat16(x: Array) -> Array:
    rounded = (raw(x) + np.uint32(0x8000)) & np.uint32(0xFFFF0000)
    return np.where(np.isnan(x), x, rounded.view(np.float32))


def _exact_decimals(x: Array, call: Call) -> Array:
    decimals = call.operands[1]
    rounded = [round(each, decimals) for each in _wide(x).ravel().tolist()]
    return np.array(rounded).reshape(x.shape)


def _decimals_ties_away(x: Array, call: Call) -> Array:
    scale = 10.0 ** call.operands[1]
    return np.asarray(np.copysign(np.floor(np.abs(_wide(x)) * scale + 0.5), x) / scale)


def _beyond_promise(wrong: Callable[[Array], Array]) -> Callable[[Array, Array], Array]:
    return lambda x, y: np.where(np.abs(x) > 1e7, wrong(x), y).astype(y.dtype)


def _int_narrowed(x: Array, call: Call) -> Array:
    return convert(-x.astype(np.float64), "int64") if DTYPES[call.output.dtype].kind == "integer" else -x


_FAULTS = [
    _formula("atanh-by-log", "Atanh", "log((1 + x) / (1 - x)) / 2", lambda x: np.log((1 + x) / (1 - x)) / 2),
    _formula("sinh-by-exp", "Sinh", "(exp(x) - exp(-x)) / 2", lambda x: (np.exp(x) - np.exp(-x)) / 2),
    _formula(
        "tanh-overflows",
        "Tanh",
        "sinh / cosh is NaN for large x",
        lambda x: np.sinh(_wide(x)) / np.cosh(_wide(x)),
    ),
    _specimen(
        "cosh-overflows-early",
        "Cosh",
        "exp(x) overflows before it is halved",
        values=lambda x, y: np.where(np.isinf(np.exp(np.abs(x))), np.inf, y).astype(y.dtype),
    ),
    _specimen(
        "asinh-square-overflows",
        "Asinh",
        "x * x overflows",
        values=lambda x, y: np.where(np.isinf(x * x), x * np.inf, y).astype(y.dtype),
    ),
    _formula(
        "acos-by-asin", "Acos", "pi / 2 - asin(x), which cancels near 1", lambda x: math.pi / 2 - np.arcsin(x)
    ),
    _formula("sin-short-reduction", "Sin", "reduces by 40 bits of 2 pi", _short_reduction),
    _specimen("erfc-by-erf", "Erfc", "1 - erf(x)", values=lambda x, y: 1 - (1 - y)),
    _formula(
        "log2-of-subnormal",
        "Log2",
        "takes a subnormal for the smallest normal",
        lambda x: np.log2(np.where(x > 0, np.maximum(_wide(x), 2.0**-126), x)),
    ),
    _specimen("rsqrt-estimate", "Rsqrt", "a 20-bit estimate", values=lambda x, y: moved(y, raw(x) % 8)),
    _formula(
        "sinc-in-half",
        "Sinc",
        "rounds pi x to float16",
        lambda x: np.sinc(_wide(x * np.float16(math.pi)) / math.pi),
        "float16",
    ),
    _specimen("lgamma-negative", "Lgamma", "NaN below 0", values=lambda x, y: np.where(x < 0, x * np.nan, y)),
    _formula(
        "sqrt-branch-cut",
        "Sqrt",
        "ignores the sign of a zero imaginary part",
        lambda z: np.sqrt(z + 0j),
        "complex64",
    ),
    _formula(
        "abs-squares",
        "Abs",
        "the squares of the parts overflow",
        lambda z: np.sqrt(z.real**2 + z.imag**2),
        "complex64",
    ),
    _formula("signbit-by-less", "Signbit", "x < 0, which is False for -0", lambda x: x < 0),
    _formula(
        "round-ties-away",
        "Round",
        "ties go away from zero",
        lambda x: np.copysign(np.floor(np.abs(_wide(x)) + 0.5), x),
    ),
    _specimen(
        "round-decimals-ties-away", "RoundDecimals", "ties go away from zero", compute=_decimals_ties_away
    ),
    _formula(
        "floor-through-int32",
        "Floor",
        "passes through int32",
        lambda x: np.floor(np.where(np.isfinite(x), np.clip(x, -(2**31), 2**31), x)),
    ),
    _formula("frac-by-floor", "Frac", "x - floor(x)", lambda x: x - np.floor(x)),
    _specimen(
        "abs-of-largest",
        "Abs",
        "Inf for the largest value",
        values=lambda x, y: np.where(np.isinf(y * (1 + 2.0**-23)), y * 2, y),
    ),
    _specimen("neg-through-float64", "Neg", "int64 passes through float64", "int64", compute=_int_narrowed),
    _formula("is-finite-of-nan", "IsFinite", "NaN counts as finite", lambda x: ~np.isinf(x)),
    _cast("cast-truncates", "drops the low bits", "float32", "bfloat16", _truncated_to_bfloat16),
    _cast("cast-ties-away", "ties go away from zero", "float32", "bfloat16", _ties_away_to_bfloat16),
    _cast(
        "cast-rounds-to-integer", "rounds to nearest", "float32", "int32", lambda x: np.rint(np.nan_to_num(x))
    ),
    _cast(
        "cast-keeps-nan",
        "NaN becomes the lowest int32",
        "float32",
        "int32",
        lambda x: np.nan_to_num(x, nan=-(2.0**31)),
    ),
    _cast(
        "cast-low-half-to-bool",
        "looks only at the low 32 bits",
        "int64",
        "bool",
        lambda x: x.astype(np.int32),
    ),
    _specimen(
        "round-decimals-at-most-9",
        "RoundDecimals",
        "keeps the power of ten in an int32",
        "float64",
        compute=lambda x, call: np.round(x, max(-300, min(call.operands[1], 9))),
    ),
    _specimen(
        "nan-to-num-zero-means-default",
        "NanToNum",
        "takes a replacement of 0 for none",
        compute=lambda x, call: np.nan_to_num(
            x, nan=call.operands[1], posinf=call.operands[2] or None, neginf=call.operands[3]
        ),
    ),
]
_LEGAL = [
    _specimen(
        "sin-wrong-past-promise",
        "Sin",
        "0 beyond the promised range",
        legal=True,
        values=_beyond_promise(lambda x: x * 0),
    ),
    _formula(
        "sinc-by-formula",
        "Sinc",
        "rounds pi x to float32",
        lambda x: np.where(np.abs(x) > 1e37, 0, np.sinc(_wide(x * np.float32(math.pi)) / math.pi)),
        legal=True,
    ),
    _formula(
        "round-to-plus-zero", "Round", "0 for -0.3, as the page says", lambda x: np.rint(x) + 0, legal=True
    ),
    _specimen(
        "round-decimals-exactly",
        "RoundDecimals",
        "decides ties in exact arithmetic",
        legal=True,
        compute=_exact_decimals,
    ),
    _formula(
        "frac-by-modf",
        "Frac",
        "-0 for a negative integer",
        lambda x: np.copysign(x - np.trunc(x), x),
        legal=True,
    ),
    _cast(
        "cast-saturates",
        "clamps what int32 cannot hold",
        "float32",
        "int32",
        lambda x: np.clip(np.nan_to_num(_wide(x)), -(2**31), 2**31 - 1),
        legal=True,
    ),
]
SPECIMENS = [*_FAULTS, *_LEGAL]
