"""Scores runs of consecutive float32 inputs without a transcendental call per input.

Over one segment the function is a low-degree polynomial in the input's index, fitted to the screen
and checked against it at further points. Segments that this cannot settle are left to `grading`.
"""

from __future__ import annotations

import functools
import importlib.util
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oracles.formats import FLOAT32, Array
from oracles.functions import Function

SEGMENT = 2048
FIT_ERROR = 2.0**-16  # ULP; the polynomial is checked against the screen to an eighth of this
SURELY_ROUNDED = 0.5 - FIT_ERROR

_NODES = np.array([50, 422, 1023, 1625, 1997])  # Chebyshev's, to the nearest input
_CHECKS = np.array([0, 195, 707, 1340, 1852, SEGMENT - 1])  # where the fit's error peaks
_POINTS = np.concatenate([_NODES, _CHECKS])
POSITIONS = (np.arange(SEGMENT) - (SEGMENT - 1) / 2) / (SEGMENT / 2)
_POWERS = np.ascontiguousarray(np.vander(POSITIONS, len(_NODES), increasing=True).T)
_FIT = np.linalg.inv(_POWERS[:, _NODES])
_BLOCK = 16  # segments scored at once by NumPy, so that its temporaries stay in cache

Scorer = Callable[[Array, Array, Array, Array, Array], None]


@dataclass(frozen=True)
class Model:
    """The reference over consecutive segments."""

    smooth: Array
    """The polynomial holds, and the whole segment has one ULP size."""
    level: Array
    """Every input has the same rounded result, far from any other: NaN, an Inf or zero."""
    scale: Array
    coefficients: Array
    first_true: Array


def model(function: Function, first: int, segments: int) -> Model:
    """Fit the segments that start at bit pattern `first`, a multiple of SEGMENT."""
    # A column for each segment, since NumPy is slow to reduce short rows.
    bits = (first + SEGMENT * np.arange(segments) + _POINTS[:, None]).astype(np.uint32)
    with np.errstate(all="ignore"):
        x = bits.view(np.float32).astype(np.float64)
        true = function.screen(x.ravel()).reshape(x.shape)
        ulps = FLOAT32.ulps(true)
        scale = 1 / ulps[0]
        in_ulps = true * scale
        # Fitting the offsets from one point keeps the fit's own rounding far below FIT_ERROR.
        offsets = in_ulps - in_ulps[0]
        coefficients = np.einsum("ns,nc->cs", offsets[: len(_NODES)], _FIT)
        misfit = np.einsum("cs,cp->ps", coefficients, _POWERS[:, _CHECKS]) - offsets[len(_NODES) :]
        coefficients[0] += in_ulps[0]
        size = np.abs(true)
        smooth = (np.abs(misfit) < FIT_ERROR / 8).all(axis=0) & (ulps == ulps[0]).all(axis=0)
        smooth &= ((np.abs(in_ulps) > 256) & (size < FLOAT32.largest / 1.001)).all(axis=0)
        same_sign = (np.signbit(true) == np.signbit(true[0])).all(axis=0)
        beyond = (size > 2 * FLOAT32.largest).all(axis=0) | (size < FLOAT32.smallest * 2.0**-40).all(axis=0)
        level = np.isnan(true).all(axis=0) | (beyond & same_sign)
    return Model(smooth, level, scale, np.ascontiguousarray(coefficients.T), true[0])


def score_with_numpy(got: Array, smooth: Array, scale: Array, coefficients: Array, scores: Array) -> None:
    """Fill each smooth segment's `scores`: largest, summed and signed error, and the count surely rounded."""
    error, true = np.empty((2, _BLOCK, SEGMENT))
    within = np.empty((_BLOCK, SEGMENT), np.bool_)
    with np.errstate(all="ignore"):
        for start in range(0, len(got), _BLOCK):
            rows = slice(start, start + _BLOCK)
            if not smooth[rows].any():
                continue
            error[...] = got[rows]
            error *= scale[rows, None]
            error -= np.matmul(coefficients[rows], _POWERS, out=true)
            scores[rows, 2] = error.sum(axis=1)
            np.abs(error, out=error)
            scores[rows, 0], scores[rows, 1] = error.max(axis=1), error.sum(axis=1)
            if scores[rows, 0].max() <= SURELY_ROUNDED:
                scores[rows, 3] = SEGMENT
            else:
                scores[rows, 3] = (
                    np.less_equal(error, SURELY_ROUNDED, out=within)
                    .view(np.uint8)
                    .sum(axis=1, dtype=np.uint16)
                )


@functools.cache
def fastest_scorer() -> Scorer:
    if importlib.util.find_spec("numba") is None:
        return score_with_numpy
    from oracles.segments_numba import scorer

    return scorer(POSITIONS)
