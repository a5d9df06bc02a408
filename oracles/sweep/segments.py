"""A cheap stand-in for a function over runs of consecutive float32 inputs.

Over most segments the function is a quartic in the input's index, or has one rounded value. Both are fitted
to the screen, and checked against it at further points.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from oracles.formats import FLOAT32, Array

SEGMENT = 2048
FIT_ERROR = 2.0**-16  # ULP; the polynomial is checked against the screen to an eighth of this
SURELY_ROUNDED = 0.5 - FIT_ERROR
NEITHER, SMOOTH, ZERO, NO_NUMBER = range(4)
"""The kinds of segment. NO_NUMBER holds only NaN or only overflow."""

POSITIONS = (np.arange(SEGMENT) - (SEGMENT - 1) / 2) / (SEGMENT / 2)
SPAN = 32  # segments that are first tried with one polynomial, which saves most calls of the screen
_TERMS = 5
# As shares of a span: Chebyshev's nodes, and then the places where the error of a fit to them peaks.
_PLACES = np.array([50, 422, 1023, 1625, 1997, 0, 195, 707, 1340, 1852, 2047]) / 2047
_SIGN, _INF, _LARGEST = 0x8000_0000, 0x7F80_0000, 0x7F7F_FFFF

Screen = Callable[[Array], Array]
"""From bit patterns to the true values, in float64."""


@dataclass(frozen=True)
class Model:
    """Each array has a row for each segment."""

    kind: Array
    quartic: Array
    """For SMOOTH: the ULPs in a unit, and then the coefficients of the truth in ULP, over POSITIONS."""
    right_bits: Array
    """For ZERO and NO_NUMBER: a mask, and the least and greatest masked bits of a right result."""

    def __getitem__(self, rows: slice) -> Model:
        return Model(self.kind[rows], self.quartic[rows], self.right_bits[rows])


def powers(positions: Array) -> Array:
    return np.vander(positions, _TERMS, increasing=True)


def model(screen: Screen, first: int, segments: int, saturating: bool, signed_zeros: bool) -> Model:
    """For the segments from bit pattern `first`. Their number is a multiple of SPAN."""
    starts = first + SEGMENT * np.arange(segments)
    spans = _fit(screen, starts[::SPAN], SPAN * SEGMENT, saturating, signed_zeros)
    quartic = np.empty((len(spans.kind), SPAN, 1 + _TERMS))
    quartic[:, :, 0] = spans.quartic[:, :1]
    with np.errstate(all="ignore"):
        quartic[:, :, 1:] = np.einsum("sc,cp->sp", spans.quartic[:, 1:], _SPLIT).reshape(-1, SPAN, _TERMS)
    whole = Model(
        spans.kind.repeat(SPAN), quartic.reshape(segments, -1), spans.right_bits.repeat(SPAN, axis=0)
    )
    if (rest := np.flatnonzero(whole.kind == NEITHER)).size:
        single = _fit(screen, starts[rest], SEGMENT, saturating, signed_zeros)
        whole.kind[rest], whole.quartic[rest] = single.kind, single.quartic
        whole.right_bits[rest] = single.right_bits
    return whole


def _splitting() -> Array:
    """The matrix that turns a span's coefficients into those of each of its segments."""
    split = np.zeros((_TERMS, SPAN, _TERMS))
    for part in range(SPAN):
        position = np.polynomial.Polynomial([(2 * part + 1 - SPAN) / SPAN, 1 / SPAN])
        for power in range(_TERMS):
            split[power, part, : power + 1] = (position**power).coef
    return split.reshape(_TERMS, -1)


_SPLIT = _splitting()


@functools.cache
def _design(length: int) -> tuple[Array, Array, Array]:
    """The inputs to ask the screen about, the matrix that fits the nodes, and the powers at the checks."""
    indices = np.rint(_PLACES * (length - 1)).astype(np.int64)
    nodes, checks = np.split(powers((indices - (length - 1) / 2) / (length / 2)), [_TERMS])
    return indices, np.linalg.inv(nodes), checks


def _fit(screen: Screen, starts: Array, length: int, saturating: bool, signed_zeros: bool) -> Model:
    indices, fit, checks = _design(length)
    # A column for each segment, since NumPy is slow to reduce short rows.
    true = screen((starts + indices[:, None]).astype(np.uint32).ravel()).reshape(len(indices), -1)
    with np.errstate(all="ignore"):
        ulps = FLOAT32.ulps(true)
        in_ulps = true / ulps[0]
        # Fitting the offsets from one point keeps the fit's own rounding far below FIT_ERROR.
        offsets = in_ulps - in_ulps[0]
        coefficients = np.einsum("cn,ns->cs", fit, offsets[:_TERMS])
        misfit = np.einsum("pc,cs->ps", checks, coefficients) - offsets[_TERMS:]
        coefficients[0] += in_ulps[0]
        quartic = np.column_stack([1 / ulps[0], *coefficients])
    size, negative = np.abs(true), np.signbit(true)
    same_sign = (negative == negative[0]).all(axis=0)
    smooth = (np.abs(misfit) < FIT_ERROR / 8).all(axis=0) & (ulps == ulps[0]).all(axis=0) & same_sign
    smooth &= ((np.abs(in_ulps) > 256) & (size < FLOAT32.largest / 1.001)).all(axis=0)
    zero = (size < FLOAT32.smallest * 2.0**-40).all(axis=0) & (same_sign | (not signed_zeros))
    overflow, nan = (size > 2 * FLOAT32.largest).all(axis=0) & same_sign, np.isnan(true).all(axis=0)

    mask = np.where(nan | (zero & (not signed_zeros)), _SIGN - 1, 2 * _SIGN - 1)
    sign = negative[0] * np.int64(_SIGN) & mask
    low = sign + overflow * (_LARGEST if saturating else _INF) + nan * (0 if saturating else _INF + 1)
    high = sign + overflow * _INF + nan * (0 if saturating else _SIGN - 1)
    kind = smooth * SMOOTH + zero * ZERO + (overflow | nan) * NO_NUMBER
    return Model(kind.astype(np.uint8), quartic, np.column_stack([mask, low, high]).astype(np.uint32))
