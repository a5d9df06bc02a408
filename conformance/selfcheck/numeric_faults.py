"""Faults in the arithmetic of the elementwise operators."""

from __future__ import annotations

import math

import numpy as np

from cases.abi.dtypes import Array, convert, raw
from conformance.selfcheck.changes import in_tail, moved, off_at, wide, wrong_at
from conformance.selfcheck.specimen import Specimen, Values
from oracles.casts import is_signalling


def _hole(low: float, high: float, steps: int) -> Values:
    return off_at(lambda x: (x >= low) & (x <= high), steps)


def _naive_expm1(x: Array, y: Array) -> Array:
    """Only the cancellation is at fault. NumPy's float32 exp would add an error that depends on the CPU."""
    return np.asarray(np.exp(wide(x)).astype(x.dtype) - 1)


def _short_polynomial(x: Array, y: Array) -> Array:
    """A polynomial near zero that lacks a term, as the Atlas A2 kernel of 8.1 seems to."""
    return np.asarray(np.copysign(x + x * x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * x / 720))), x))


def _small_vectors_only(x: Array, y: Array) -> Array:
    padded = np.resize(x, -(-x.size // 64) * 64).reshape(-1, 64)
    shortcut = np.repeat((np.abs(padded) < 2**-10).all(axis=1), 64)[: x.size]
    return np.where(shortcut, x, y)


FAULTS = [
    Specimen("naive-expm1", "expm1", "exp(x) - 1, as on Atlas training and inference").stores(_naive_expm1),
    Specimen("naive-log1p", "log1p", "log(1 + x)").stores(lambda x, y: np.log(1 + x)),
    Specimen("expm1-dropped-term", "expm1", "a polynomial below 0.48 that lacks a term", "float32").stores(
        wrong_at(lambda x: abs(x) < 0.48, _short_polynomial)
    ),
    Specimen("exp2-by-exp", "exp2", "exp(x ln 2), as before Ascend 950", "float32").stores(
        lambda x, y: np.exp(x * x.dtype.type(math.log(2)))
    ),
    Specimen("exp2-bfloat16-ln2", "exp2", "x ln 2 rounded to bfloat16", "bfloat16").stores(
        lambda x, y: np.exp(convert(x * 0.69140625, "bfloat16").astype(y.dtype))
    ),
    Specimen("expm1-identity-too-far", "expm1", "returns x up to 2^-19", "float32").stores(
        wrong_at(lambda x: abs(x) < 2**-19, lambda x, y: x)
    ),
    Specimen("expm1-early-overflow", "expm1", "Inf from 88.7, just short of the overflow", "float32").stores(
        wrong_at(lambda x: x > 88.7, np.inf)
    ),
    Specimen("exp2-early-overflow", "exp2", "Inf for the last float64 values below 1024", "float64").stores(
        wrong_at(lambda x: x > 1024 - 1e-11, np.inf)
    ),
    Specimen("expm1-zero-far-left", "expm1", "0 in place of -1 below -87").stores(
        wrong_at(lambda x: x < -87, 0)
    ),
    Specimen("expm1-nan-on-overflow", "expm1", "NaN in place of Inf").stores(
        lambda x, y: np.where(np.isinf(y) & np.isfinite(x), np.nan, y)
    ),
    Specimen("exp2-exponent-wraps", "exp2", "the exponent wraps from 256 on", "float32").stores(
        wrong_at(lambda x: (x >= 256) & (x < 384), lambda x, y: np.exp2(x - 256))
    ),
    Specimen("exp2-masks-overflow", "exp2", "0/1 masks turn overflow into NaN").stores(
        lambda x, y: y + 0 * y
    ),
    Specimen("exp2-saturates-unasked", "exp2", "the largest value in place of Inf, in Inf/NaN mode").stores(
        lambda x, y: np.minimum(y, np.finfo(y.dtype).max)
    ),
    Specimen("log1p-inf-is-nan", "log1p", "log1p(Inf) is NaN").stores(wrong_at(np.isposinf, np.nan)),
    Specimen("log1p-pole-is-finite", "log1p", "log1p(-1) is finite").stores(wrong_at(lambda x: x == -1, -87)),
    Specimen("log1p-no-domain-check", "log1p", "a number below -1").stores(
        wrong_at(lambda x: x < -1, lambda x, y: np.log(np.abs(1 + x)))
    ),
    Specimen("signalling-nan-lost", "exp2", "a signalling NaN gives Inf", "float32").computes(
        lambda x, call: np.where(is_signalling(x), np.inf, np.exp2(wide(x)))
    ),
    Specimen(
        "flushes-normal-numbers", "log1p", "flushes below 2^-120, past the subnormals", "float32"
    ).stores(wrong_at(lambda x: abs(x) < 2.0**-120, 0)),
    Specimen("flushed-subnormals", "expm1 log1p exp2", "subnormal results become 0", "float16").stores(
        lambda x, y: np.where(abs(y) < 2.0**-14, y * 0, y)
    ),
    Specimen("minus-zero-lost", "expm1", "-0 gives +0", "float32").stores(wrong_at(lambda x: x == 0, 0)),
    Specimen(
        "overflows-before-the-cast", "expm1", "a float16 input overflows although out is wider", "float16"
    ).computes(lambda x, call: np.expm1(wide(x)).astype(np.float16)),
    Specimen(
        "exp2-subnormals-garbled", "exp2", "subnormal results stick at the smallest normal", "float32"
    ).stores(wrong_at(lambda x: (x < -126) & (x > -149), 2.0**-126)),
    Specimen("hole-float32", "expm1", "8 ULP off over 100 consecutive inputs", "float32").stores(
        _hole(0.0137131, 0.0137132, 8)
    ),
    Specimen("hole-float32-tiny", "log1p", "off over one part in 3,000 of a tiny binade", "float32").stores(
        _hole(-3.1419e-25, -3.1409e-25, 64)
    ),
    Specimen("hole-float64", "log1p", "12 ULP off over one part in 3,000 of a binade", "float64").stores(
        _hole(7.7731e-7, 7.7747e-7, 12)
    ),
    Specimen("hole-at-a-switch", "exp2", "wrong at the one input where two branches meet", "float32").stores(
        off_at(lambda x: x == np.float32(0.347), 40)
    ),
    Specimen("hole-float16", "exp2", "one float16 input is wrong", "float16").stores(
        wrong_at(lambda x: x == np.float16(-3.6152), lambda x, y: y * 1.01)
    ),
    Specimen("just-over-the-limit", "log1p", "5 ULP off", "float32").computes(
        lambda x, call: moved(np.log1p(wide(x)).astype(np.float32).reshape(-1), 5).reshape(x.shape)
    ),
    Specimen("float64-in-float32", "exp2", "float64 has float32's digits", "float64").stores(
        lambda x, y: (raw(y) & ~np.uint64(2**29 - 1)).view(y.dtype)
    ),
    Specimen("in-place-only", "expm1", "exp(x) - 1 in the in-place form alone", in_place_only=True).stores(
        _naive_expm1
    ),
    Specimen("uint8-read-as-signed", "log1p", "uint8 is read as int8", "uint8").computes(
        lambda x, call: np.log1p(wide(x.view(np.int8)))
    ),
    Specimen("int64-cut-to-32-bits", "log1p", "int64 loses its upper half", "int64").computes(
        lambda x, call: np.log1p(wide(x.astype(np.int32)))
    ),
    Specimen("int16-through-float16", "log1p", "int16 is cast to float16 whatever out is", "int16").computes(
        lambda x, call: np.log1p(wide(x.astype(np.float16)))
    ),
    Specimen("naive-tail", "expm1", "the scalar tail uses exp(x) - 1", "float32").stores(
        wrong_at(in_tail, _naive_expm1)
    ),
    Specimen(
        "small-vector-shortcut", "log1p", "returns x when a whole vector is below 2^-10", "float32"
    ).stores(_small_vectors_only),
    Specimen("inf-spoils-its-neighbour", "exp2", "an Inf makes the next lane NaN").stores(
        wrong_at(lambda x: np.isinf(np.roll(x, 1)) & np.isfinite(x), np.nan)
    ),
]
