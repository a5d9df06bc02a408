"""The hard places of functions of one operand. Each maker takes a dtype and returns values of it."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable

import mpmath
import numpy as np

from cases.abi.dtypes import DTYPES, Array
from cases.inputs import numbers, portable
from cases.inputs.randomness import Stream
from oracles.formats import FORMATS

DIGAMMA_ZERO = 1.4616321449683623


def exponent_edges(dtype: str) -> list[float]:
    """The powers of two at which a result overflows, turns subnormal, and rounds to zero."""
    fmt = FORMATS[dtype]
    return [math.log2(fmt.largest), fmt.emax + 1, -fmt.emin, fmt.precision - fmt.emin]


def square_edges(dtype: str) -> list[float]:
    """Where x * x overflows, turns subnormal, is lost beside 1, and hides 1."""
    fmt = FORMATS[dtype]
    powers = (fmt.emax + 1, fmt.emin, -fmt.precision, fmt.precision)
    return [math.sqrt(2) ** (power % 2) * math.ldexp(1, power // 2) for power in powers]


def _around(dtype: str, points: Iterable[float] | Array, reach: int = 2) -> Array:
    return numbers.neighbours(dtype, np.array(list(points), np.float64), reach)


def _best_denominator(numerator: int, denominator: int, most: int) -> int:
    """The multiplier up to `most` that brings the fraction closest to an integer, by continued fractions."""
    before, best = 0, 1
    numerator %= denominator
    while numerator and (following := denominator // numerator * best + before) <= most:
        before, best, numerator, denominator = best, following, denominator % numerator, numerator
    return best


@functools.cache
def _closest_to_quarter_turns(dtype: str) -> list[float]:
    """For each exponent, the value closest to a multiple of pi / 2. A short reduction fails there."""
    fmt, bits = FORMATS[dtype], 1300
    with mpmath.workprec(bits + 10):
        turns = int(mpmath.ldexp(2 / mpmath.pi, bits))
    return [
        math.ldexp(_best_denominator(turns, 1 << (bits - exponent), 2**fmt.precision - 1), exponent)
        for exponent in range(1 - fmt.precision, fmt.emax - fmt.precision + 2)
    ]


def quarter_turns(dtype: str, stream: Stream) -> Array:
    """The zeros and poles of sin, cos and tan, up to the largest value."""
    turns = np.concatenate([np.arange(1, 400), np.rint(portable.exp2(stream.uniform(600, 8, 23)))])
    return _around(dtype, [*turns * (math.pi / 2), *_closest_to_quarter_turns(dtype)], 1)


def whole_and_half(dtype: str, stream: Stream) -> Array:
    """Integers and the ties between them, odd and even, in each binade up to the end of int64."""
    starts = np.ldexp(1.0, np.arange(66))
    inside = np.floor(np.outer(starts, stream.uniform(4, 1, 2))).ravel()
    wholes = np.concatenate([np.arange(130), starts, starts - 2, inside])
    return _around(dtype, (wholes[:, None] + np.array([0, 0.5, 1, 1.5])).ravel())


def gamma_poles(dtype: str, stream: Stream) -> Array:
    """The poles, approached at every scale. The zeros of lgamma lie at a distance of 1 / n! from them."""
    distances = portable.exp2(stream.uniform(24, -FORMATS[dtype].precision, -1))
    near = np.arange(1, 40)[:, None] + np.concatenate([distances, -distances])
    zeros = [n + side / math.factorial(n) for n in range(2, 18) for side in (1, -1)]
    return np.concatenate([whole_and_half(dtype, stream), _around(dtype, [*near.ravel(), *zeros], 0)])


def exact_powers(dtype: str, stream: Stream) -> Array:
    """Squares, and the values whose roots lie halfway between two floats."""
    precision = FORMATS[dtype].precision
    roots = np.concatenate([np.arange(1, 300), stream.below(2**precision, 700) + 0.5])
    return _around(
        dtype, np.ldexp(roots * roots, -2 * stream.below(precision, roots.size).astype(np.int32)), 1
    )


def decimal_ties(dtype: str, stream: Stream) -> Array:
    """The values halfway between two multiples of a power of ten."""
    halves = np.concatenate([np.arange(30), stream.below(3000, 30)]) + 0.5
    scales = np.array([float(f"1e{power}") for power in range(-7, 4)])
    return _around(dtype, [*np.outer(halves, scales).ravel(), *np.arange(1, 256) / 64], 1)


def complex_plane(dtype: str, stream: Stream) -> Array:
    """Both sides of each branch cut, the branch points, the unit circle, and very small and large numbers."""
    part = DTYPES[dtype].component
    fmt = FORMATS[part]
    small = portable.exp2(stream.uniform(24, -fmt.precision, -1))
    sizes = portable.exp2(stream.uniform(40, fmt.emin + 2, fmt.emax - 2))
    overflow = (fmt.emax + 1) * portable.LN2 + np.array([-2, -0.5, -0.2, 0.1, 3])
    along = np.concatenate([1 + small, 1 - small, sizes, overflow, np.arange(1, 9) * (math.pi / 2), [1, 30]])
    along, across = (
        np.concatenate([along, -along])[:, None],
        np.array([0.0, -0.0, 2.0**-12, -(2.0**-30), 0.8]),
    )
    turns = portable.turn(stream.uniform(24))
    radii = np.concatenate([[1], sizes])[:, None]
    return np.concatenate(
        [
            numbers.joined(dtype, along, across).ravel(),
            numbers.joined(dtype, across, along).ravel(),
            numbers.joined(dtype, radii * turns.real, radii * turns.imag).ravel(),
            *(numbers.joined(dtype, one + small * turns.real, small * turns.imag) for one in (1, -1)),
        ]
    )


def integers(dtype: str, count: int, stream: Stream) -> Array:
    """Small values, those around each power of two, and random ones. Unsigned dtypes get the same bits."""
    return numbers.wide_integers(dtype.removeprefix("u"), count, stream).view(DTYPES[dtype].numpy)


def cast_edges(source: str, out: str, stream: Stream) -> Array:
    """Values of `source` on and beside the ties and the ends of `out`. Both dtypes are real."""
    if source == "bool" or DTYPES[source].size == 1:
        return numbers.every_value(source)
    ties: list[Array] = [np.zeros(0)]
    for fmt in {FORMATS[name].name: FORMATS[name] for name in (out, "float32") if name in FORMATS}.values():
        lowest = fmt.emin - fmt.precision if source in FORMATS else 0
        powers = np.concatenate([np.arange(64), lowest + stream.below(fmt.emax - fmt.precision - lowest, 64)])
        halves = 2 ** (fmt.precision - 1) + stream.below(2 ** (fmt.precision - 1), powers.size) + 0.5
        with np.errstate(over="ignore"):
            ties += [np.ldexp(halves, powers.astype(np.int32)), np.array([fmt.largest + fmt.top_ulp / 2])]
        ties += [fmt.smallest * np.array([0.5, 1.5, 2.5, 2 ** (fmt.precision - 1) - 0.5])]
    points = np.concatenate(ties)
    if source in FORMATS:
        return np.concatenate(
            [_around(source, points, 1), whole_and_half(source, stream), numbers.specials(source)]
        )
    limits = np.iinfo(DTYPES[source].numpy)
    beside = (
        sign * int(tie) + step for tie in points[points < 2.0**64] for sign in (1, -1) for step in (-1, 0, 1)
    )
    held = np.array([each for each in beside if limits.min <= each <= limits.max], limits.dtype)
    return np.concatenate([held, integers(source, 256, stream)])
