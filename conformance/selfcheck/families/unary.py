"""Specimens of the operators with one input."""

from __future__ import annotations

import math

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import Array, convert, raw
from conformance.selfcheck.algorithms import cut
from conformance.selfcheck.changes import moved, wide, wrong_at
from conformance.selfcheck.specimen import Compute, Formula, Legal, Specimen

_TWO_PI = 2 * math.pi


def _cast_to(out: str, wrong: Formula) -> Compute:
    return lambda x, call: wrong(x) if call.output.dtype == out else None


def _short_reduction(x: Array) -> Array:
    """2 pi in 40 bits: enough for small arguments, but not beside a zero."""
    period = math.ldexp(round(math.ldexp(_TWO_PI, 37)), -37)
    return np.asarray(np.sin(wide(x) - np.rint(wide(x) / period) * period))


def _to_bfloat16(rounding: str) -> Compute:
    return _cast_to("bfloat16", lambda x: np.where(np.isnan(x), x, cut(x, 8, rounding)))


def _exact_decimals(x: Array, call: Call) -> Array:
    decimals = call.operands[1]
    rounded = [round(each, decimals) for each in wide(x).ravel().tolist()]
    return np.array(rounded).reshape(x.shape)


def _decimals_ties_away(x: Array, call: Call) -> Array:
    scale = 10.0 ** call.operands[1]
    return np.asarray(np.copysign(np.floor(np.abs(wide(x)) * scale + 0.5), x) / scale)


SPECIMENS = [
    Specimen("atanh-by-log", "aclnnAtanh", "log((1 + x) / (1 - x)) / 2", "float32").follows(
        lambda x: np.log((1 + x) / (1 - x)) / 2
    ),
    Specimen("sinh-by-exp", "aclnnSinh", "(exp(x) - exp(-x)) / 2", "float32").follows(
        lambda x: (np.exp(x) - np.exp(-x)) / 2
    ),
    Specimen("tanh-overflows", "aclnnTanh", "sinh / cosh is NaN for large x", "float32").follows(
        lambda x: np.sinh(wide(x)) / np.cosh(wide(x))
    ),
    Specimen("cosh-overflows-early", "aclnnCosh", "exp(x) overflows before it is halved", "float32").stores(
        wrong_at(lambda x: np.isinf(np.exp(np.abs(x))), np.inf)
    ),
    Specimen("asinh-square-overflows", "aclnnAsinh", "x * x overflows", "float32").stores(
        lambda x, y: np.where(np.isinf(x * x), x * np.inf, y).astype(y.dtype)
    ),
    Specimen("acos-by-asin", "aclnnAcos", "pi / 2 - asin(x), which cancels near 1", "float32").follows(
        lambda x: math.pi / 2 - np.arcsin(x)
    ),
    Specimen("sin-short-reduction", "aclnnSin", "reduces by 40 bits of 2 pi", "float32").follows(
        _short_reduction
    ),
    Specimen("erfc-by-erf", "aclnnErfc", "1 - erf(x)", "float32").stores(lambda x, y: 1 - (1 - y)),
    Specimen(
        "log2-of-subnormal", "aclnnLog2", "takes a subnormal for the smallest normal", "float32"
    ).follows(lambda x: np.log2(np.where(x > 0, np.maximum(wide(x), 2.0**-126), x))),
    Specimen("rsqrt-estimate", "aclnnRsqrt", "a 20-bit estimate", "float32").stores(
        lambda x, y: moved(y, raw(x) % 8)
    ),
    Specimen("sinc-in-half", "aclnnSinc", "rounds pi x to float16", "float16").follows(
        lambda x: np.sinc(wide(x * np.float16(math.pi)) / math.pi)
    ),
    Specimen("lgamma-negative", "aclnnLgamma", "NaN below 0", "float32").stores(
        wrong_at(lambda x: x < 0, np.nan)
    ),
    Specimen(
        "sqrt-branch-cut", "aclnnSqrt", "ignores the sign of a zero imaginary part", "complex64"
    ).follows(lambda z: np.sqrt(z + 0j)),
    Specimen("abs-squares", "aclnnAbs", "the squares of the parts overflow", "complex64").follows(
        lambda z: np.sqrt(z.real**2 + z.imag**2)
    ),
    Specimen("signbit-by-less", "aclnnSignbit", "x < 0, which is False for -0", "float32").follows(
        lambda x: x < 0
    ),
    Specimen("round-ties-away", "aclnnRound", "ties go away from zero", "float32").follows(
        lambda x: np.copysign(np.floor(np.abs(wide(x)) + 0.5), x)
    ),
    Specimen("round-decimals-ties-away", "aclnnRoundDecimals", "ties go away from zero", "float32").computes(
        _decimals_ties_away
    ),
    Specimen("floor-through-int32", "aclnnFloor", "passes through int32", "float32").follows(
        lambda x: np.floor(np.where(np.isfinite(x), np.clip(x, -(2**31), 2**31), x))
    ),
    Specimen("frac-by-floor", "aclnnFrac", "x - floor(x)", "float32").follows(lambda x: x - np.floor(x)),
    Specimen("abs-of-largest", "aclnnAbs", "Inf for the largest value", "float32").stores(
        lambda x, y: np.where(np.isinf(y * (1 + 2.0**-23)), y * 2, y)
    ),
    Specimen("neg-through-float64", "aclnnNeg", "int64 passes through float64", "int64").computes(
        _cast_to("int64", lambda x: convert(-wide(x), "int64"))
    ),
    Specimen("is-finite-of-nan", "aclnnIsFinite", "NaN counts as finite", "float32").follows(
        lambda x: ~np.isinf(x)
    ),
    Specimen("cast-truncates", "aclnnCast", "drops the low bits", "float32", "mixed").computes(
        _to_bfloat16("zero")
    ),
    Specimen("cast-ties-away", "aclnnCast", "ties go away from zero", "float32", "mixed").computes(
        _to_bfloat16("away")
    ),
    Specimen("cast-rounds-to-integer", "aclnnCast", "rounds to nearest", "float32", "mixed").computes(
        _cast_to("int32", lambda x: np.rint(np.nan_to_num(x)))
    ),
    Specimen("cast-keeps-nan", "aclnnCast", "NaN becomes the lowest int32", "float32", "mixed").computes(
        _cast_to("int32", lambda x: np.nan_to_num(x, nan=-(2.0**31)))
    ),
    Specimen(
        "cast-low-half-to-bool", "aclnnCast", "looks only at the low 32 bits", "int64", "mixed"
    ).computes(_cast_to("bool", lambda x: x.astype(np.int32))),
    Specimen(
        "round-decimals-at-most-9", "aclnnRoundDecimals", "keeps the power of ten in an int32", "float64"
    ).computes(lambda x, call: np.round(x, max(-300, min(call.operands[1], 9)))),
    Specimen(
        "nan-to-num-zero-means-default", "aclnnNanToNum", "takes a replacement of 0 for none", "float32"
    ).computes(
        lambda x, call: np.nan_to_num(
            x, nan=call.operands[1], posinf=call.operands[2] or None, neginf=call.operands[3]
        )
    ),
    Legal("sin-wrong-past-promise", "aclnnSin", "0 beyond the promised range", "float32").stores(
        lambda x, y: np.where(np.abs(x) > 1e7, x * 0, y)
    ),
    Legal("sinc-by-formula", "aclnnSinc", "rounds pi x to float32", "float32").computes(
        lambda x, call: np.where(np.abs(x) > 1e37, 0, np.sinc(wide(x * np.float32(math.pi)) / math.pi))
    ),
    Legal("round-to-plus-zero", "aclnnRound", "0 for -0.3, as the page says", "float32").computes(
        lambda x, call: np.rint(x) + 0
    ),
    Legal(
        "round-decimals-exactly", "aclnnRoundDecimals", "decides ties in exact arithmetic", "float32"
    ).computes(_exact_decimals),
    Legal("frac-by-modf", "aclnnFrac", "-0 for a negative integer", "float32").computes(
        lambda x, call: np.copysign(x - np.trunc(x), x)
    ),
    Legal("cast-saturates", "aclnnCast", "clamps what int32 cannot hold", "float32", "mixed").computes(
        _cast_to("int32", lambda x: np.clip(np.nan_to_num(wide(x)), -(2**31), 2**31 - 1))
    ),
]
