"""The tests of each distribution. They admit uniform numbers of 24 bits, and any rounding to 16 bits."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from cases.abi.dtypes import DTYPES, Array
from cases.declaring.predicates import distributed, everywhere, independent
from cases.declaring.truths import Breach
from cases.inputs.randomness import Stream
from oracles.bounds import erf
from oracles.formats import FLOAT32, FORMATS, Format

Tests = Iterator[Breach | None]

FARTHEST = 10
"""In standard deviations. A normal draw lies further out with a chance of 2e-23."""
LONGEST = 53
"""The same for an exponential draw, in means."""
_GRAIN = 2.0**-22  # a few steps of a uniform number
_FEWEST = 32  # fewer draws can show nothing but their range
_QUANTILES = np.array([0.5, *(end + sign * 2.0**-k for k in (5, 8, 11) for end, sign in ((0, 1), (1, -1)))])
_TELLING = 64  # bits. A day of fuzzing compares fewer than 2^33 pairs of fingerprints
_LONGEST_FINGERPRINT = 4096


def working(dtype: str) -> Format:
    """No page promises finer draws than float32 holds."""
    fmt = FORMATS.get(DTYPES[dtype].component, FLOAT32)
    return FLOAT32 if fmt.holds(FLOAT32) else fmt


def step(dtype: str) -> float:
    """The gap after 1, which is the most that a rounding in any direction changes a number, relatively."""
    return 2.0 ** (1 - working(dtype).precision)


def _least_step(dtype: str) -> float:
    return 1 if DTYPES[dtype].is_whole else working(dtype).smallest_normal


def limits(dtype: str, without_gaps: bool = False) -> tuple[Any, Any]:
    """The ends of what a dtype holds, or of the whole numbers that it holds without gaps."""
    if fmt := FORMATS.get(DTYPES[dtype].component):
        return (-(2**fmt.precision), 2**fmt.precision) if without_gaps else (-fmt.largest, fmt.largest)
    return (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def fits(dtype: str, *numbers: Any, without_gaps: bool = False) -> bool:
    low, high = limits(dtype, without_gaps)
    return all(low <= each <= high for each in numbers)


def fingerprints(likeliest: Any, count: int) -> list[slice]:
    """At both ends of the draws. `likeliest` is the chance of the likeliest value, for each or for all."""
    runs, likeliest = [], np.broadcast_to(likeliest, count)
    for direction in (1, -1):
        bits = np.cumsum(-np.log2(np.clip(likeliest[::direction][:_LONGEST_FINGERPRINT], 1 / 16, 1)))
        if (length := int(bits.searchsorted(_TELLING)) + 1) <= bits.size:
            runs.append(slice(0, length) if direction > 0 else slice(count - length, count))
    return runs


def _spread(
    draws: Array,
    cdf: Callable[[Array], Array],
    slack: Callable[[Array], Any],
    cuts: Sequence[float] | Array,
    what: str = "draws",
) -> Breach | None:
    """`slack` gives how far rounding may move a draw."""

    def chance(values: Array) -> list[Array]:
        return [np.clip(cdf(values + sign * slack(values)) + sign * _GRAIN, 0, 1) for sign in (-1, 1)]

    return distributed(draws, chance, list(cuts), what) if draws.size >= _FEWEST else None


def uniform_slack(low: float, high: float, dtype: str) -> float:
    """The unit draw, the span, their product, the start and the sum may each be rounded."""
    return step(dtype) * (2 * (high - low) + max(abs(low), abs(high))) + _least_step(dtype)


def uniform(draws: Array, low: float, high: float, dtype: str) -> Tests:
    """The ends may be rounded outward."""
    gaps = np.maximum(working(dtype).ulps(np.array([low, high], float)), DTYPES[dtype].is_whole)
    inside = (low - gaps[0] < draws) & (draws < high + gaps[1])
    yield everywhere("random-range", "a draw within the range", inside, draws)
    if span := high - low:
        slack = uniform_slack(low, high, dtype)
        yield _spread(draws, lambda x: (x - low) / span, lambda x: slack, low + span * _QUANTILES)


def whole_numbers(draws: Array, first: int, last: int, dtype: str) -> Tests:
    """Each from `first` to `last` is as likely. Where the dtype has gaps, they may be rounded."""
    count, is_exact = last - first + 1, fits(dtype, first, last, without_gaps=True)
    yield everywhere("random-range", "a whole number", draws == np.round(draws.real), draws)
    draws = draws.real
    if not is_exact:
        yield from uniform(draws, first, last, dtype)
        return
    yield everywhere("random-range", "a draw within the range", (first <= draws) & (draws <= last), draws)
    cuts = [*(first + count * _QUANTILES), first, last - 1]
    slack = 0 if fits("float64", first, last, without_gaps=True) else 2**11  # the test itself runs in float64
    yield _spread(draws, lambda x: (np.floor(x) - first + 1) / count, lambda x: slack, cuts)
    if count > 2**8:  # a draw with too few bits is spread well, but skips values
        yield independent("odd draws", draws.astype(np.int64) % 2, 0.49, 0.51)


def normal_slack(mean: Array, dtype: str) -> Array:
    """What rounding adds to a draw besides a share of its distance from the mean."""
    return np.asarray(2 * step(dtype) * np.abs(mean) + _least_step(dtype))


def normal(draws: Array, mean: Array, std: Array, dtype: str) -> Tests:
    shift, stretch = normal_slack(mean, dtype), 2 * step(dtype)
    distances = draws.astype(np.float64) - mean
    inside = np.abs(distances) <= FARTHEST * (1 + stretch) * std + shift
    yield everywhere("random-range", "a draw within 10 standard deviations of the mean", inside, draws)
    # Where rounding hides the spread, the range has said all.
    if np.any(spreads := np.broadcast_to(std > 2 * shift, draws.shape)):
        blur = np.max(shift / std, where=std > 2 * shift, initial=0) + 2**-11  # a quick logarithm and cosine
        yield _spread(
            (distances / std)[spreads],
            lambda z: 0.5 + erf(z / math.sqrt(2)) / 2,
            lambda z: stretch * np.abs(z) + blur,
            (0, -1, 1, -2, 2, -3, 3, -3.5, 3.5),
            "standard scores",
        )


def exponential(draws: Array, rate: float, dtype: str) -> Tests:
    inside = (draws >= 0) & (draws <= LONGEST / rate)
    yield everywhere("random-range", "a draw from 0 to 53 times the mean", inside, draws)
    yield _spread(
        draws,
        lambda x: -np.expm1(-rate * x),
        lambda x: 2 * step(dtype) * x + _least_step(dtype) + 2**-20 / rate,
        -np.log1p(-_QUANTILES) / rate,
    )


def coins(what: str, ones: Array, chance: float, dtype: str) -> Breach | None:
    """Either the chance or its complement may be rounded to the dtype."""
    rounded = working(dtype).rounded(np.array([chance, 1 - chance], float))
    chances, grain = (chance, float(rounded[0]), 1 - float(rounded[1])), _GRAIN * (0 < chance < 1)
    return independent(what, ones, max(min(chances) - grain, 0), min(max(chances) + grain, 1))


def categories(below: Array, own: Array, slack: float) -> Breach | None:
    """For draws that each have a distribution of their own: the chance of a lower value, and of this one.

    A point that is picked evenly within a draw's own chance is uniform from 0 to 1.
    """
    points = below + own * Stream("within").uniform(own.size).reshape(own.shape)
    return _spread(points, lambda u: u, lambda u: slack, _QUANTILES, "quantiles of the draws")


def shuffled(draws: Array) -> Tests:
    count, order = draws.size, np.sort(draws.astype(np.float64))
    yield everywhere("random-repeat", "its own place, in the sorted result", order == np.arange(count), order)
    if count < _FEWEST:
        return
    ties = count * 2.0**-25  # a sort by keys of 24 bits keeps equal ones in their order
    rises = draws[: count - 1 : 2] < draws[1::2]
    yield independent("rising pairs", rises, max(0.5 - ties, 0), min(0.5 + ties, 1))
    # These marks depend on each other, but their count varies no more than a binomial one.
    share, eighth = count // 2 / count, count // 8
    yield independent("low numbers in the first eighth", draws[:eighth] < count // 2, share, share, False)
    yield independent("low numbers in the last eighth", draws[-eighth:] < count // 2, share, share, False)
    share = (count - 1) / count / 2
    yield independent("numbers above their index", draws > np.arange(count), share, share, False)
