"""The functions of `segments_scoring` as fused loops. Needs the numba extra."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from oracles.formats import Array
from oracles.segments import NEITHER, POSITIONS, SEGMENT, SMOOTH, SURELY_ROUNDED, ZERO
from oracles.segments_scoring import (
    EXPONENT_BITS,
    LARGEST,
    ROUNDED,
    SCORED,
    SETTLED,
    SIGNED,
    TOTAL,
    Bounds,
    Loops,
)


def _by_model(
    got: Array, kind: Array, quartic: Array, right_bits: Array, threshold: float, scores: Array
) -> None:
    for row in range(got.shape[0]):
        results = got[row]
        if kind[row] == SMOOTH:
            scale, c0, c1, c2, c3, c4 = quartic[row]
            largest, total, signed, rounded = 0, 0.0, 0.0, 0
            for index in range(SEGMENT):
                t = POSITIONS[index]
                error = results[index] * scale - (c0 + t * (c1 + t * (c2 + t * (c3 + t * c4))))
                distance = np.float64(abs(error))
                # Non-negative floats order as their bits do, and only the integer maximum vectorises.
                largest = max(largest, int(distance.view(np.int64)))
                total += distance
                signed += error
                rounded += int(distance <= SURELY_ROUNDED)
            worst = np.int64(largest).view(np.float64)
            if worst < threshold:
                scores[row, LARGEST], scores[row, TOTAL], scores[row, SIGNED] = worst, total, signed
                scores[row, ROUNDED], scores[row, SCORED], scores[row, SETTLED] = rounded, SEGMENT, SEGMENT
        elif kind[row] != NEITHER:
            mask, low, high = right_bits[row]
            bits, farthest = results.view(np.uint32), np.uint32(0)
            for index in range(SEGMENT):
                farthest = max(farthest, np.uint32((bits[index] & mask) - low))
            if farthest <= high - low:
                scores[row, ROUNDED] = scores[row, SETTLED] = SEGMENT
                scores[row, SCORED] = SEGMENT * (kind[row] == ZERO)


def _by_truth(got: Array, true: Array, bounds: Bounds, settled: Array, scores: Array) -> None:
    threshold, least_binade, scale_bits, overflow_from, overflow_as, zero_for_nan, signed_zeros = bounds
    least_bits = np.float64(least_binade).view(np.int64)
    for row in range(got.shape[0]):
        results, truths, marks = got[row], true[row], settled[row]
        # Exact functions mostly give the truth itself, and half of all inputs can give NaN.
        same = numbers = 0
        for index in range(SEGMENT):
            result, truth = np.float64(results[index]), np.float64(truths[index])
            same += (result.view(np.int64) == truth.view(np.int64)) | ((result != result) & (truth != truth))
            numbers += abs(truth) < np.inf
        if same == SEGMENT:
            marks[:] = True
            scores[row, :ROUNDED] = 0
            scores[row, ROUNDED], scores[row, SCORED], scores[row, SETTLED] = SEGMENT, numbers, SEGMENT
            continue
        largest, total, signed, all_rounded, all_scored, all_special = 0, 0.0, 0.0, 0, 0, 0
        for index in range(SEGMENT):
            result, truth = np.float64(results[index]), np.float64(truths[index])
            size = np.float64(abs(truth))
            binade = (max(size.view(np.int64), least_bits) - 1) & EXPONENT_BITS
            scale = np.int64(scale_bits - binade).view(np.float64)
            error = (result - truth) * scale
            if threshold:
                scored, rounded = abs(error) < threshold, abs(error) <= SURELY_ROUNDED
            else:
                scored = rounded = np.rint(truth * scale) == result * scale
            same_sign, is_zero = (result.view(np.int64) ^ truth.view(np.int64)) >= 0, result == 0
            scored &= (size < overflow_from) & ((not is_zero) | (rounded & (same_sign | (not signed_zeros))))
            special = (truth != truth) & ((result != result) | (is_zero & zero_for_nan))
            special |= (size >= overflow_from) & (abs(result) >= overflow_as) & same_sign
            marks[index] = scored | special
            error = error if scored else 0.0
            distance = np.float64(abs(error))
            largest = max(largest, int(distance.view(np.int64)))
            total += distance
            signed += error
            all_rounded += scored & rounded
            all_scored += scored
            all_special += special
        scores[row, LARGEST] = np.int64(largest).view(np.float64)
        scores[row, TOTAL], scores[row, SIGNED], scores[row, SCORED] = total, signed, all_scored
        scores[row, ROUNDED], scores[row, SETTLED] = all_rounded + all_special, all_scored + all_special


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


def _compiled(loop: Callable[..., Any]) -> Any:
    # No "nnan" among the flags: a NaN has to fail each comparison.
    compiled = numba.njit(fastmath={"reassoc", "contract"})(loop)
    with contextlib.suppress(RuntimeError):  # no folder is writable, so each worker compiles it
        compiled.enable_caching()
    return compiled


LOOPS = Loops(_compiled(_by_model), _compiled(_by_truth), _compiled(_advance))
