"""Settles the results that `grading` would surely pass, a segment at a time, and sums their errors."""

from __future__ import annotations

import functools
import importlib.util
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from oracles.formats import FLOAT32, Array
from oracles.functions import Function
from oracles.grading.grading import Yardstick
from oracles.sweep.segments import (
    FIT_ERROR,
    NO_NUMBER,
    POSITIONS,
    SEGMENT,
    SMOOTH,
    SURELY_ROUNDED,
    ZERO,
    powers,
)

COLUMNS = 6
LARGEST, TOTAL, SIGNED, ROUNDED, SCORED, SETTLED = range(COLUMNS)
"""A segment's scores. They cover its settled results: three figures of their errors, and three counts."""
EXPONENT_BITS = 0x7FF0_0000_0000_0000
RECIPROCAL_BITS = 0x7FE0_0000_0000_0000  # less the bits of a power of two, it gives those of its reciprocal

_POWERS = np.ascontiguousarray(powers(POSITIONS).T)
_BLOCK = 16  # segments scored at once, so that the temporaries stay in cache


class Bounds(NamedTuple):
    """What is surely right, in plain numbers that a compiled loop can take."""

    threshold: float
    """In ULP. It is 0 where only the rounded truth is right."""
    least_binade: float
    """All values below this share one ULP."""
    scale_bits: int
    """Added to the bits of 1 / x, where x starts a binade, it gives the bits of 1 / ULP there."""
    overflow_from: float
    overflow_as: float
    """From `overflow_from` on, a result of this size or more is right."""
    zero_for_nan: bool
    signed_zeros: bool

    @staticmethod
    def of(function: Function, yardstick: Yardstick) -> Bounds:
        """For a yardstick whose compute format holds its output format."""
        fmt, saturating = yardstick.out, yardstick.saturating
        # No result this close can miss the vendor's tolerance, which applies where there is no limit.
        limit = yardstick.limit if math.isfinite(yardstick.limit) else 32 if fmt == FLOAT32 else 1
        return Bounds(
            0.0 if function.is_exact else limit - FIT_ERROR,
            2 * fmt.smallest_normal,
            (fmt.precision - 1) << 52,
            fmt.largest + fmt.top_ulp * (1 if saturating else 0.5),
            fmt.largest if saturating else math.inf,
            saturating,
            function.signed_zeros,
        )


class Results(NamedTuple):
    """One call's results, a segment in each row, in a storage that needs its prefill before the next call.

    A loop may put the prefill back while a settled row is in cache, if the row's bits were evenly spaced.
    """

    got: Array
    prefill: Array
    """Its bits, as one element."""
    wiped: Array
    lines: Array
    """A wiped row's first bits and their step, from which `bits` gives it back."""

    @staticmethod
    def over(prefilled: Array) -> Results:
        got = prefilled.reshape(-1, SEGMENT)
        prefill = got.view(f"u{got.itemsize}")[0, :1].copy()
        return Results(got, prefill, np.zeros(len(got), np.bool_), np.zeros((len(got), 2), np.uint32))

    def bits(self, rows: slice) -> Array:
        """A copy of these rows as the backend left them."""
        bits, wiped = self.got[rows].view(self.prefill.dtype).copy(), self.wiped[rows]
        lines = self.lines[rows][wiped]
        bits[wiped] = lines[:, :1] + lines[:, 1:] * ramp(SEGMENT)
        return np.asarray(bits)

    def reset(self) -> None:
        bits = self.got.view(self.prefill.dtype)
        if self.wiped.any():
            bits[~self.wiped] = self.prefill[0]
        else:
            bits.fill(self.prefill[0])
        self.wiped[:] = False


def by_model(
    results: Results, kind: Array, quartic: Array, right_bits: Array, threshold: float, scores: Array
) -> None:
    """Fill the scores of each segment that its model settles as a whole. The others' stay 0."""
    error, true = np.empty((2, _BLOCK, SEGMENT))
    got, smooth = results.got, kind == SMOOTH
    with np.errstate(all="ignore"):
        for start in range(0, len(got), _BLOCK):
            rows = slice(start, start + _BLOCK)
            if not smooth[rows].any():
                continue
            part = scores[rows]
            error[...] = got[rows]
            error *= quartic[rows, :1]
            error -= np.matmul(quartic[rows, 1:], _POWERS, out=true)
            part[:, SIGNED] = error.sum(axis=1)
            np.abs(error, out=error)
            part[:, LARGEST], part[:, TOTAL], part[:, ROUNDED:] = (
                error.max(axis=1),
                error.sum(axis=1),
                SEGMENT,
            )
            if not part[:, LARGEST].max() <= SURELY_ROUNDED:
                part[:, ROUNDED] = _count(error <= SURELY_ROUNDED)
            part[~(smooth[rows] & (part[:, LARGEST] < threshold))] = 0
    if (level := (kind == ZERO) | (kind == NO_NUMBER)).any():
        bits = got.view(np.uint32) & right_bits[:, :1]
        level &= (bits.min(axis=1) >= right_bits[:, 1]) & (bits.max(axis=1) <= right_bits[:, 2])
        scores[level, ROUNDED] = scores[level, SETTLED] = scores[level & (kind == ZERO), SCORED] = SEGMENT


def by_truth(got: Array, true: Array, bounds: Bounds, settled: Array, scores: Array) -> None:
    """Mark in `settled` each result that is surely right, and fill the scores."""
    with np.errstate(all="ignore"):
        got, size = got.astype(np.float64), np.abs(true)
        binade = (np.maximum(size, bounds.least_binade).view(np.int64) - 1) & EXPONENT_BITS
        scale = (RECIPROCAL_BITS - binade + bounds.scale_bits).view(np.float64)
        error = (got - true) * scale
        distance = np.abs(error)
        if bounds.threshold:
            scored, rounded = distance < bounds.threshold, distance <= SURELY_ROUNDED
        else:
            scored = rounded = np.rint(true * scale) == got * scale
        same_sign, is_zero = np.signbit(got) == np.signbit(true), got == 0
        scored = scored & (size < bounds.overflow_from)
        scored &= ~is_zero | (rounded & (same_sign | (not bounds.signed_zeros)))
        special = np.isnan(true) & (np.isnan(got) | (is_zero & bounds.zero_for_nan))
        special |= (size >= bounds.overflow_from) & (np.abs(got) >= bounds.overflow_as) & same_sign
    np.bitwise_or(scored, special, out=settled)
    error[~scored] = 0
    scores[:, SIGNED] = error.sum(axis=1)
    np.abs(error, out=error)
    scores[:, LARGEST], scores[:, TOTAL] = error.max(axis=1), error.sum(axis=1)
    scores[:, ROUNDED] = _count((scored & rounded) | special)
    scores[:, SCORED], scores[:, SETTLED] = _count(scored), _count(settled)


def advance(patterns: Array, first: int) -> bool:
    """If these are the consecutive bit patterns from `first`, make them the next as many."""
    if not np.array_equal(patterns - np.uint32(first), ramp(patterns.size)):
        return False
    patterns += np.uint32(patterns.size)
    return True


@functools.lru_cache(maxsize=32)
def ramp(count: int) -> Array:
    numbers = np.arange(count, dtype=np.uint32)
    numbers.flags.writeable = False
    return numbers


def _count(flags: Array) -> Array:
    return np.asarray(flags.view(np.uint8).sum(axis=1, dtype=np.uint16))


@dataclass(frozen=True)
class Loops:
    by_model: Callable[[Results, Array, Array, Array, float, Array], None]
    by_truth: Callable[[Array, Array, Bounds, Array, Array], None]
    advance: Callable[[Array, int], bool]


NUMPY_LOOPS = Loops(by_model, by_truth, advance)


@functools.cache
def fastest_loops() -> Loops:
    if importlib.util.find_spec("numba") is None:
        return NUMPY_LOOPS
    try:
        from oracles.sweep.segments_numba import LOOPS
    except ImportError:  # numba refuses to load beside a NumPy that is newer than it knows
        return NUMPY_LOOPS
    return LOOPS
