"""The functions of `segments_scoring` as fused loops. Needs the numba extra."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from oracles.formats import Array
from oracles.sweep.segments import FIT_ERROR, NEITHER, NO_NUMBER, POSITIONS, SEGMENT, SMOOTH, SURELY_ROUNDED
from oracles.sweep.segments_scoring import (
    EXPONENT_BITS,
    LARGEST,
    RECIPROCAL_BITS,
    ROUNDED,
    SCORED,
    SETTLED,
    SIGNED,
    TOTAL,
    Bounds,
    Loops,
    Results,
)


def _compiled(loop: Callable[..., Any]) -> Any:
    # No "nnan" among the flags: a NaN has to fail each comparison.
    compiled = numba.njit(fastmath={"reassoc", "contract"})(loop)
    with contextlib.suppress(RuntimeError):  # no folder is writable, so each worker compiles it
        compiled.enable_caching()
    return compiled


@_compiled
def _by_model(
    results: Results, kind: Array, quartic: Array, right_bits: Array, threshold: float, scores: Array
) -> None:
    got, prefill, wiped, lines = results
    bits, blank = got.view(np.uint32), np.uint32(prefill[0])
    for row in range(got.shape[0]):
        if kind[row] == NEITHER:
            continue
        # In most binades the truth is a constant or a straight line, and the results are evenly spaced.
        first, step = bits[row, 0], np.uint32(bits[row, 1] - bits[row, 0])
        last = np.int64(first) + np.int64(np.int32(step)) * (SEGMENT - 1)
        scale, c0, c1 = quartic[row, 0], quartic[row, 1], quartic[row, 2]
        c2, c3, c4 = quartic[row, 3], quartic[row, 4], quartic[row, 5]
        mask, low, high = right_bits[row, 0], right_bits[row, 1], right_bits[row, 2]
        # Only within one binade do evenly spaced bits mean evenly spaced values.
        even, common = (first ^ last) >> 23 == 0, 0.0
        if kind[row] == SMOOTH:
            common = got[row, 0] * scale - (c0 + c1 * POSITIONS[0])
            drift = (np.float64(got[row, 1]) - got[row, 0]) * scale * SEGMENT - 2 * c1
            even &= abs(drift) + abs(c2) + abs(c3) + abs(c4) < FIT_ERROR / 8 and abs(common) < threshold
        else:
            even &= low <= first & mask <= high and low <= last & mask <= high
        if even:
            expected, differs = first, np.uint32(0)
            for index in range(SEGMENT):
                differs = np.uint32(differs | (bits[row, index] ^ expected))
                expected = np.uint32(expected + step)
            even = not differs
        worst, total, signed = abs(common), SEGMENT * abs(common), SEGMENT * common
        rounded = SEGMENT * (worst <= SURELY_ROUNDED)
        if even:
            wiped[row], lines[row, 0], lines[row, 1] = True, first, step
            for index in range(SEGMENT):
                bits[row, index] = blank
        elif kind[row] == SMOOTH:
            largest, total, signed, rounded = 0, 0.0, 0.0, 0
            for index in range(SEGMENT):
                t = POSITIONS[index]
                error = got[row, index] * scale - (c0 + t * (c1 + t * (c2 + t * (c3 + t * c4))))
                distance = np.float64(abs(error))
                # Non-negative floats order as their bits do, and only the integer maximum vectorises.
                largest = max(largest, int(distance.view(np.int64)))
                total += distance
                signed += error
                rounded += int(distance <= SURELY_ROUNDED)
            worst = np.int64(largest).view(np.float64)
            if not worst < threshold:
                continue
        else:
            farthest = np.uint32(0)
            for index in range(SEGMENT):
                farthest = max(farthest, np.uint32((bits[row, index] & mask) - low))
            if farthest > high - low:
                continue
        scores[row, LARGEST], scores[row, TOTAL], scores[row, SIGNED] = worst, total, signed
        scores[row, ROUNDED], scores[row, SETTLED] = rounded, SEGMENT
        scores[row, SCORED] = SEGMENT * (kind[row] != NO_NUMBER)


@_compiled
def _scale(size: float, bounds: Bounds) -> Any:
    """1 / ULP at a true value of this size."""
    bits = max(np.float64(size).view(np.int64), np.float64(bounds.least_binade).view(np.int64))
    return np.int64(RECIPROCAL_BITS - ((bits - 1) & EXPONENT_BITS) + bounds.scale_bits).view(np.float64)


@_compiled
def _all_plain(results: Array, truths: Array, bounds: Bounds, scores: Array) -> bool:
    """Most segments have no zero, NaN or overflow, and this loop is several times as fast as `_each`."""
    largest, total, signed, rounded, unusual = 0, 0.0, 0.0, 0, 0
    for index in range(SEGMENT):
        result, truth = np.float64(results[index]), truths[index]
        scale = _scale(abs(truth), bounds)
        error = (result - truth) * scale
        distance = np.float64(abs(error))
        largest = max(largest, int(distance.view(np.int64)))
        total += distance
        signed += error
        if bounds.threshold:
            rounded += int(distance <= SURELY_ROUNDED)
        else:
            rounded += int(np.rint(truth * scale) == result * scale)
        unusual += int((result == 0) | (not abs(truth) < bounds.overflow_from))
    worst = np.int64(largest).view(np.float64)
    scores[LARGEST], scores[TOTAL], scores[SIGNED] = worst, total, signed
    scores[ROUNDED], scores[SCORED], scores[SETTLED] = rounded, SEGMENT, SEGMENT
    return not unusual and bool(worst < bounds.threshold or rounded == SEGMENT)


@_compiled
def _each(results: Array, truths: Array, bounds: Bounds, marks: Array, scores: Array) -> None:
    largest, total, signed, all_rounded, all_scored, all_special = 0, 0.0, 0.0, 0, 0, 0
    for index in range(SEGMENT):
        result, truth = np.float64(results[index]), np.float64(truths[index])
        size = abs(truth)
        scale = _scale(size, bounds)
        error = (result - truth) * scale
        if bounds.threshold:
            scored, rounded = abs(error) < bounds.threshold, abs(error) <= SURELY_ROUNDED
        else:
            scored = rounded = np.rint(truth * scale) == result * scale
        same_sign, is_zero = (result.view(np.int64) ^ truth.view(np.int64)) >= 0, result == 0
        scored &= size < bounds.overflow_from
        scored &= (not is_zero) | (rounded & (same_sign | (not bounds.signed_zeros)))
        special = (truth != truth) & ((result != result) | (is_zero & bounds.zero_for_nan))
        special |= (size >= bounds.overflow_from) & (abs(result) >= bounds.overflow_as) & same_sign
        marks[index] = scored | special
        error = error if scored else 0.0
        distance = np.float64(abs(error))
        largest = max(largest, int(distance.view(np.int64)))
        total += distance
        signed += error
        all_rounded += scored & rounded
        all_scored += scored
        all_special += special
    scores[LARGEST] = np.int64(largest).view(np.float64)
    scores[TOTAL], scores[SIGNED], scores[SCORED] = total, signed, all_scored
    scores[ROUNDED], scores[SETTLED] = all_rounded + all_special, all_scored + all_special


@_compiled
def _by_truth(got: Array, true: Array, bounds: Bounds, settled: Array, scores: Array) -> None:
    for row in range(got.shape[0]):
        middle = got[row, SEGMENT // 2]
        if 0 < abs(middle) < np.inf and _all_plain(got[row], true[row], bounds, scores[row]):
            settled[row] = True
        else:
            _each(got[row], true[row], bounds, settled[row], scores[row])


@_compiled
def _advance(patterns: Array, first: int) -> bool:
    step, expected, changed = np.uint32(patterns.size), np.uint32(first), np.uint32(0)
    for index in range(patterns.size):
        changed = np.uint32(changed | (patterns[index] ^ expected))
        patterns[index] += step
        expected = np.uint32(expected + np.uint32(1))
    if changed:
        for index in range(patterns.size):
            patterns[index] -= step
    return not changed


LOOPS = Loops(_by_model, _by_truth, _advance)
