"""Variances, with the error that two passes, Welford's updates or Chan's merges may reach in any order."""

from __future__ import annotations

import numpy as np

from oracles.formats import Array, Format
from oracles.sums import FUNCTION_ROUNDOFFS, Enclosure, finite_sizes, padded_roundoff, roundoff


@np.errstate(all="ignore")
def running_mean(rows: Array, accumulator: Format) -> Enclosure:
    """A mean that may have been updated term by term. Such an update turns Inf into NaN."""
    sizes, centre = finite_sizes(rows), rows.sum(axis=1) / rows.shape[1]
    size = sizes.sum(axis=1)
    reach = size + (FUNCTION_ROUNDOFFS + 2) * sizes.max(axis=1, initial=0)
    radius = padded_roundoff(accumulator, rows) * reach + rows.shape[1] * accumulator.smallest
    return Enclosure(centre, radius, np.isinf(centre) | ((size > accumulator.largest) & ~np.isnan(centre)))


@np.errstate(all="ignore")
def variance(rows: Array, mean: Enclosure, correction: int, accumulator: Format) -> Enclosure:
    """About the centre of `mean`, which a kernel knows only to within its radius."""
    count, divisor = rows.shape[1], float(max(rows.shape[1] - correction, 0))
    apart = rows - mean.centre[:, None]
    squares = np.einsum("ij,ij->i", apart, apart)
    drift = np.sqrt(2 * count) * mean.radius
    error = (count + 2 * FUNCTION_ROUNDOFFS) * padded_roundoff(accumulator, rows) * squares
    error += drift * (2 * np.sqrt(squares) + drift) + (count + divisor) * accumulator.smallest_normal
    may_overflow = np.isfinite(mean.centre) & (
        mean.undefined | (4 * count * (squares + error) > accumulator.largest)
    )
    centre = squares / divisor if count else np.full(len(rows), np.nan)
    return Enclosure(centre, np.where(np.isfinite(centre), error / divisor, 0), may_overflow)


@np.errstate(all="ignore")
def root(square: Enclosure, accumulator: Format) -> Enclosure:
    centre = np.sqrt(square.centre)
    high, low = np.sqrt(square.centre + square.radius), np.sqrt(np.maximum(square.centre - square.radius, 0))
    radius = np.maximum(high - centre, centre - low) + FUNCTION_ROUNDOFFS * roundoff(accumulator) * high
    return Enclosure(centre, np.where(np.isfinite(radius), radius, 0), square.undefined)
