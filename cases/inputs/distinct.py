"""Values for the operators that only move data."""

from __future__ import annotations

import functools
import math

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import DTYPES, Array, convert, raw
from cases.inputs import boundaries, numbers, operands
from cases.inputs.randomness import Stream


@functools.cache
def unusual(dtype: str) -> Array:
    """What a copy by arithmetic would change: -0, subnormals, Inf, NaN payloads and the widest integers."""
    if DTYPES[dtype].is_whole:
        return operands.edges(dtype)
    return numbers.specials(DTYPES[dtype].component).view(DTYPES[dtype].numpy)


def patterns(dtype: str, stream: Stream) -> Array:
    """Every value of a narrow dtype, and many of a wide one."""
    return numbers.every_value(dtype) if DTYPES[dtype].size <= 2 else distinct(dtype, 2**13, stream)


def distinct(dtype: str, count: int, stream: Stream) -> Array:
    """Any bits, with unusual values among them. They all differ, as far as the dtype has enough values."""
    size = DTYPES[dtype].size
    if dtype == "bool" or count > 256**size:
        return numbers.random_bits(dtype, count, stream)
    # Multiplying by an odd number, adding, and folding the high half in are each one-to-one.
    width = min(size, 8)
    words = np.arange(count * size // width, dtype=f"u{width}")
    factor, start = stream.bits(2).astype(words.dtype)
    words = words * (factor | words.dtype.type(1)) + start
    words ^= words >> words.dtype.type(4 * width)
    values: Array = words.view(DTYPES[dtype].numpy)
    if DTYPES[dtype].kind != "integer":
        rare = stream.shuffled(raw(unusual(dtype)))[: count // 4]
        rare = rare[(rare[:, None] != words).all(1)] if size == 2 else rare
        raw(values)[stream.below(count, rare.size)] = rare
    return values


def castable(dtype: str, target: str, count: int, stream: Stream) -> Array:
    """Values whose cast to `target` C defines, inside the ranges that aclnnCast's page promises."""
    kind, target_kind = DTYPES[dtype].kind, DTYPES[target].kind
    if target_kind == "integer" and kind in ("float", "complex"):
        return convert(stream.uniform(count, 0 if target.startswith("u") else -120, 120), dtype)
    values = np.resize(np.concatenate([operands.edges(dtype), operands.spread(dtype, count, stream)]), count)
    values = stream.shuffled(values) if count < 1000 else values
    if kind == "integer" and DTYPES[dtype].size > 2:
        if target_kind == "integer" and DTYPES[target].size == 1:
            return np.asarray(np.fmod(values, values.dtype.type(1900)))
        if target_kind in ("float", "complex") and DTYPES[dtype].size == 8:
            return np.asarray(np.fmod(values, values.dtype.type(2**31 - 1)))
    return values


def mask(shape: Shape, stream: Stream | None) -> Array:
    """Full, dense, sparse, empty, in long runs, or true only at the places where a kernel cuts its work."""
    count = math.prod(shape)
    places = np.arange(count).reshape(shape)
    if not stream:
        return np.asarray(places % 4 != 1)
    style = stream.pick(("all", "all", "half", "half", "most", "few", "runs", "seams", "none"))
    if style == "runs":
        length = stream.integer(2, max(count // 3, 2))
        return np.asarray(places // length % 2 == stream.integer(0, 1))
    if style == "seams":
        return np.isin(places, [*boundaries.seams(count, 4), count - 1])
    share = {"all": 256, "most": 240, "half": 128, "few": 8, "none": 0}[style]
    return np.asarray(numbers.random_bits("uint8", count, stream).astype(np.int16).reshape(shape) < share)
