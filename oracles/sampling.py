"""Tests of random draws. They fail a sound generator in fewer than one run in a million."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from oracles.formats import Array

FALSE_ALARMS = 1e-6
_TESTS_IN_A_RUN = 10**8  # a day of fuzzing makes fewer
_SURPRISING = math.log(2 * _TESTS_IN_A_RUN / FALSE_ALARMS)  # each test has two sides
_WORD = 128
_PLACES = 256  # at which a distribution is compared


class Tally(NamedTuple):
    """Counts that are each binomial, with a chance from `low` to `high`."""

    kind: str
    spacing: int
    """The length of a block, or the distance between the bits that are counted or compared."""
    hits: Array
    trials: int
    low: float
    high: float


def _tallies(bits: Array, low: float, high: float) -> Iterator[Tally]:
    yield Tally("share", bits.size, np.array([np.count_nonzero(bits)]), bits.size, low, high)
    for length in (_WORD * 8**power for power in range(10) if _WORD * 8**power < bits.size):
        # The last block overlaps the one before it, so that no tail is left out.
        blocks = np.append(bits[: bits.size // length * length], bits[-length:]).reshape(-1, length)
        yield Tally("block", length, np.count_nonzero(blocks, axis=1), length, low, high)
    if words := bits.size // _WORD:
        lanes = np.count_nonzero(bits[: words * _WORD].reshape(words, _WORD), axis=0)
        yield Tally("lane", _WORD, lanes, words, low, high)
    chances = [p * q + (1 - p) * (1 - q) for p in (low, high) for q in (low, high)]
    for power in range(bits.size.bit_length() - 1):
        # No bit is in two pairs, so the pairs are independent.
        pairs = bits[: bits.size >> power + 1 << power + 1].reshape(-1, 2, 2**power)
        agreeing = np.array([np.count_nonzero(pairs[:, 0] == pairs[:, 1])])
        yield Tally("pairs", 2**power, agreeing, pairs.size // 2, min(chances), max(chances))


def _surprise(tally: Tally) -> Array:
    """By Chernoff's bound, a count that lies so far to one side has a chance below exp(-surprise)."""
    share = tally.hits / tally.trials
    nearest = np.clip(share, tally.low, tally.high)
    with np.errstate(all="ignore"):
        sides = ((share, nearest), (1 - share, 1 - nearest))
        return np.asarray(tally.trials * sum(np.where(a > 0, a * np.log(a / b), 0) for a, b in sides))


def unlikely_counts(
    bits: Array, low: float, high: float, thorough: bool = True
) -> Iterator[tuple[Tally, int]]:
    """For independent bits that are 1 with a chance from `low` to `high`: each tally that fails, and where.

    A chance of 0 or 1 allows no exception. Unless it is `thorough`, it counts only the share of ones.
    """
    tallies = list(itertools.islice(_tallies(bits, low, high), None if thorough else 1)) if bits.size else []
    for tally in tallies:
        surprise = _surprise(tally)
        if surprise.max() > _SURPRISING + math.log(len(tallies) * tally.hits.size):
            yield tally, int(surprise.argmax())


class Gap(NamedTuple):
    value: float
    hits: int
    """How many draws are at most that value."""
    chance: float


def widest_gap(draws: Array, chance: Callable[[Array], Sequence[Array]]) -> Gap | None:
    """Where the draws are furthest from their distribution, if that is past the DKW inequality's limit."""
    if not draws.size:
        return None
    ordered = np.sort(draws).astype(np.float64)
    values = np.unique(np.append(ordered[:: -(-draws.size // _PLACES)], ordered[-1]))
    # The gap is widest at a draw, or just below one.
    values = np.append(values, np.nextafter(values, -np.inf))
    hits = np.searchsorted(ordered, values, "right")
    nearest = np.clip(hits / draws.size, *chance(values))
    gaps = np.nan_to_num(np.abs(hits / draws.size - nearest), nan=1)
    # Where the draws differ in their distributions, the inequality has a further factor of e (Bretagnolle).
    if gaps[index := int(gaps.argmax())] <= math.sqrt((_SURPRISING + 1) / (2 * draws.size)):
        return None
    return Gap(float(values[index]), int(hits[index]), float(nearest[index]))
