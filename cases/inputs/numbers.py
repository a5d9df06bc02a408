"""Inputs for elementwise functions, chosen as bit patterns."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator

import mpmath
import numpy as np

from cases.abi.dtypes import DTYPES, Array, convert, raw
from cases.inputs.randomness import Stream
from oracles.formats import FORMATS

BLOCK = 2**18  # elements in one call of a long sweep
# Long layout samples repeat after this many elements, which spares the judge. No tile or share is a
# multiple of this prime, so an element from the wrong place still shows.
PERIOD = 32749
Span = tuple[float, float]


def pattern(dtype: str, magnitude: float) -> int:
    """The bits of a magnitude. Patterns of positive floats order as their values do."""
    return int(raw(convert([magnitude], dtype))[0])


def patterns_within(dtype: str, span: Span) -> tuple[int, int]:
    """The first and last finite pattern whose value lies in the span; first > last if there is none."""
    low, high = span[0], min(span[1], FORMATS[dtype].largest)
    first = pattern(dtype, low) + (float(convert(low, dtype)) < low)
    return first, pattern(dtype, high) - (float(convert(high, dtype)) > high)


def from_patterns(dtype: str, patterns: Array, negative: Array | bool = False) -> Array:
    unsigned = np.dtype(f"u{DTYPES[dtype].size}")
    sign = np.asarray(negative).astype(unsigned) * np.array([1 << (8 * unsigned.itemsize - 1)], unsigned)
    return np.asarray(patterns.astype(unsigned) | sign).view(DTYPES[dtype].numpy)


def every_value(dtype: str) -> Array:
    """All values of a bool, 8-bit or 16-bit dtype."""
    count = 2 if dtype == "bool" else 256 ** DTYPES[dtype].size
    return np.arange(count).astype(f"u{DTYPES[dtype].size}").view(DTYPES[dtype].numpy)


def between(dtype: str, first: int, last: int, count: int, stream: Stream) -> Array:
    """Random patterns from first to last, so evenly over the binades, with either sign."""
    return from_patterns(dtype, first + stream.below(last - first + 1, count), stream.below(2, count))


def strata(dtype: str, span: Span, per_binade: int, stream: Stream) -> Iterator[Array]:
    """One random value from each of `per_binade` equal runs of every binade, for both signs.

    A fault that covers two runs' worth of consecutive values cannot be missed.
    """
    first, end = pattern(dtype, span[0]), pattern(dtype, span[1])
    width = max(2 ** (FORMATS[dtype].precision - 1) // per_binade, 1)
    runs = -(-(end - first) // width)
    for negative in (False, True):
        for start in range(0, runs, BLOCK):
            run = np.arange(start, min(start + BLOCK, runs), dtype=np.int64)
            yield from_patterns(dtype, first + run * width + stream.below(width, run.size), negative)


def neighbours(dtype: str, points: Array, reach: int) -> Array:
    """Each finite point with the `reach` values on either side of it, in both signs."""
    centres = np.sort(raw(convert(np.abs(points), dtype)).astype(np.int64), axis=None)
    centres = centres[np.diff(centres, prepend=-1) != 0]  # np.unique would hash them, which is far slower
    patterns = (centres[centres < pattern(dtype, math.inf), None] + np.arange(-reach, reach + 1)).ravel()
    patterns = np.clip(patterns, 0, pattern(dtype, math.inf))
    return np.concatenate([from_patterns(dtype, patterns, negative) for negative in (False, True)])


@functools.cache
def specials(dtype: str) -> Array:
    """Zeros, ones, the ends of the subnormal and normal ranges, Inf, and NaNs of several payloads."""
    fmt = FORMATS[dtype]
    infinity, quiet = pattern(dtype, math.inf), 2 ** (fmt.precision - 2)
    normal = pattern(dtype, fmt.smallest_normal)
    payloads = (1, quiet // 3, quiet - 1, quiet, quiet + 1, quiet + quiet // 5, 2 * quiet - 1)
    ordinary = (0, 1, quiet, normal - 1, normal, pattern(dtype, 1), infinity - 1, infinity)
    patterns = np.array([*ordinary, *(infinity + payload for payload in payloads)], np.uint64)
    return np.concatenate([from_patterns(dtype, patterns, negative) for negative in (False, True)])


def _powers_of_ten(first: int, end: int) -> Array:
    return np.array([float(f"1e{power}") for power in range(first, end)])


@functools.cache
def landmarks(dtype: str) -> Array:
    """Values near the constants that kernels compare with or reduce by, and bit patterns that carry."""
    fmt = FORMATS[dtype]
    binades = np.ldexp(1.0, np.arange(fmt.emin - fmt.precision + 1, fmt.emax + 1))
    active = np.ldexp(1.0, np.arange(-64, 64))
    decimals = np.outer(np.arange(1, 1000), _powers_of_ten(-12, 4)).ravel()
    steps = np.arange(1, 4400) / 4
    bits = np.ldexp(1.0, -np.arange(1, fmt.precision))
    mantissas = np.concatenate([1 + bits, 2 - bits, 1 + np.arange(256) / 256])
    with np.errstate(over="ignore"):
        points = [
            binades,
            decimals,
            _powers_of_ten(-308, 309),
            steps,
            steps * math.log(2),
            np.arange(1, 2048) * math.log(2) / 64,
            np.array([float(mpmath.expm1(step)) for step in (*steps[:400], *-steps[:160])]),
            *(active * factor - 1 for factor in (1, math.sqrt(2), 4 / 3, 1.5)),
            np.outer(active[34:76], mantissas).ravel(),
        ]
    return neighbours(dtype, np.concatenate(points), 2)


def surrounded(dtype: str, stream: Stream) -> Array:
    """Each special value at every lane of a vector that otherwise holds ordinary values."""
    unusual, spacing, lanes = specials(dtype), 257, 128
    values = between(
        dtype, pattern(dtype, 2**-12), pattern(dtype, 0.9), unusual.size * lanes * spacing // 4, stream
    )
    places = np.arange(0, values.size, spacing)
    raw(values)[places] = raw(np.repeat(unusual, lanes // 4))
    return values


def integers(dtype: str, count: int, stream: Stream) -> Array:
    """Integers of every bit length, in both signs where the dtype has them."""
    if dtype == "bool":
        return stream.below(2, count).astype(np.bool_)
    width = 8 * DTYPES[dtype].size
    full = stream.bits(count).astype(DTYPES[dtype].numpy)
    return np.asarray(full >> stream.below(width, count).astype(full.dtype))


def wide_integers(dtype: str, count: int, stream: Stream) -> Array:
    """For int32 and int64: every small value, the values around each power of two, and random ones."""
    limits = np.iinfo(DTYPES[dtype].numpy)
    centres = [sign * 2**k for k in range(limits.bits) for sign in (1, -1)] + [65504, 65520, 70000]
    edges = [
        value
        for centre in centres
        for value in range(centre - 2, centre + 3)
        if limits.min <= value <= limits.max
    ]
    return np.concatenate(
        [np.array([*range(-1200, 1201), *edges], limits.dtype), integers(dtype, count, stream)]
    )


def random_bits(dtype: str, count: int, stream: Stream) -> Array:
    """For operators that only move data: NaNs of any payload are among these, and few elements are equal."""
    if dtype == "bool":
        return integers(dtype, count, stream)
    return stream.bits(-(-count * DTYPES[dtype].size // 8)).view(DTYPES[dtype].numpy)[:count]


def bit_patterns(dtype: str, stream: Stream) -> Array:
    """Every value of a narrow dtype; the special ones and many others of a wide one."""
    if DTYPES[dtype].size <= 2:
        return every_value(dtype)
    if DTYPES[dtype].kind == "integer":
        return wide_integers(dtype, 2**16, stream)
    unusual = np.tile(specials(DTYPES[dtype].component), 8).view(DTYPES[dtype].numpy)
    return np.concatenate([unusual, random_bits(dtype, 2**16, stream)])


def assorted(dtype: str, count: int, stream: Stream) -> Array:
    """For layout checks: values that differ from place to place, with tiny and special ones among them."""
    return periodic(_pool(dtype), count, stream)


def periodic(pool: Array, count: int, stream: Stream) -> Array:
    """Random choices from the pool, which repeat after PERIOD elements."""
    chosen = stream.choices(raw(pool), min(count, PERIOD))
    return (chosen if count <= PERIOD else np.tile(chosen, -(-count // PERIOD))[:count]).view(pool.dtype)


def joined(dtype: str, real: Array, imaginary: Array) -> Array:
    """Complex numbers from their parts. Arithmetic would lose the sign of a zero, and turn Inf into NaN."""
    parts = np.stack(
        [convert(part, DTYPES[dtype].component) for part in np.broadcast_arrays(real, imaginary)], -1
    )
    return parts.view(DTYPES[dtype].numpy)[..., 0]


def harmless(dtype: str, shape: tuple[int, ...], start: int = 0) -> Array:
    """Small whole numbers that every dtype holds."""
    values = np.array([1, 2, 1, 3, 1, 1])[np.arange(start, start + math.prod(shape)) % 6]
    return convert(values.reshape(shape), dtype)


@functools.cache
def _pool(dtype: str) -> Array:
    """Mostly values whose results are finite and all differ; but a path may be wrong only on the rest."""
    stream = Stream("pool", dtype)
    if dtype == "bool":
        return every_value(dtype)
    if DTYPES[dtype].kind == "complex":
        part = DTYPES[dtype].component
        real, imaginary = (between(part, pattern(part, 2**-6), pattern(part, 4), 8000, stream) for _ in "ri")
        return joined(dtype, real, imaginary)
    if DTYPES[dtype].kind != "float":
        small = np.concatenate([stream.below(11, 5000), stream.below(128, 1000), -stream.below(26, 500)])
        return np.concatenate([small.astype(DTYPES[dtype].numpy), integers(dtype, 1500, stream)])
    tiny = between(dtype, pattern(dtype, 2**-30), pattern(dtype, 2**-5), 3000, stream)
    moderate = between(dtype, pattern(dtype, 2**-5), pattern(dtype, 0.99), 3000, stream)
    large = convert(stream.uniform(2000, 1, 10), dtype)
    active = between(dtype, pattern(dtype, 1), pattern(dtype, 2 * FORMATS[dtype].emax), 1500, stream)
    anywhere = between(dtype, 0, pattern(dtype, math.inf), 500, stream)
    return np.concatenate([tiny, moderate, large, active, anywhere, *[specials(dtype)] * 4])
