"""`segments.score_with_numpy` as one fused loop. Needs the numba extra."""

from __future__ import annotations

import contextlib
from collections.abc import Callable

import numba
import numpy as np

from oracles.formats import Array
from oracles.segments import SURELY_ROUNDED


def scorer(positions: Array) -> Callable[[Array, Array, Array, Array, Array], None]:
    # No "nnan" among the flags: a NaN result has to reach the sums.
    compiled = numba.njit(fastmath={"reassoc", "contract"})(_score)
    with contextlib.suppress(RuntimeError):  # no folder is writable, so each worker compiles it
        compiled.enable_caching()
    return lambda *arrays: compiled(positions, *arrays)


def _score(
    positions: Array, got: Array, smooth: Array, scale: Array, coefficients: Array, scores: Array
) -> None:
    for row in range(got.shape[0]):
        if not smooth[row]:
            continue
        c0, c1, c2, c3, c4 = coefficients[row]
        results, factor = got[row], scale[row]
        largest, total, signed, within = 0, 0.0, 0.0, 0
        for index in range(positions.size):
            t = positions[index]
            error = results[index] * factor - (c0 + t * (c1 + t * (c2 + t * (c3 + t * c4))))
            size = np.float64(abs(error))
            # Non-negative floats order as their bits do, and only the integer maximum vectorises.
            largest = max(largest, int(size.view(np.int64)))
            total += size
            signed += error
            within += int(size <= SURELY_ROUNDED)
        scores[row, 0] = np.int64(largest).view(np.float64)
        scores[row, 1], scores[row, 2], scores[row, 3] = total, signed, within
