"""Sums and what is built on them, with the error that any order of addition may reach.

Each function takes float64 rows, and gives one result for each row.
docs/numerics.md derives the bounds.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from oracles.formats import FLOAT32, Array, Format

FUNCTION_ROUNDOFFS = 6  # OpenCL allows exp, log and sqrt 3 ULP, and a division 2.5
_NEGLIGIBLE = -60.0  # a billion terms of exp(-60) add less than one roundoff to a sum of 1


@dataclass(frozen=True)
class Enclosure:
    centre: Array
    radius: Array
    undefined: Array
    """Where the order of evaluation decides what kind of result there is."""


def roundoff(accumulator: Format) -> float:
    return 2.0**-accumulator.precision


def wider(rows: Array, accumulator: Format) -> Array:
    """In a type whose own errors are small beside the accumulator's."""
    return rows if FLOAT32.holds(accumulator) else rows.astype(np.longdouble)


def padded_roundoff(accumulator: Format, wide: Array) -> float:
    """The accumulator's roundoff, and that of the reference, which is worked out in the type of `wide`."""
    return roundoff(accumulator) + 2 * float(np.finfo(wide.dtype).eps)


def finite_sizes(rows: Array) -> Array:
    sizes = np.abs(rows)
    return sizes if np.isfinite(sizes.max(initial=0)) else np.where(np.isfinite(sizes), sizes, 0)


def adds_exactly(sizes: Array, total: Array, accumulator: Format) -> Array:
    """Whether all terms of a row are multiples of one power of two, and their total fits the mantissa."""
    step = np.maximum(np.ldexp(1.0, np.frexp(total)[1] - accumulator.precision), accumulator.smallest)[
        :, None
    ]
    steps = np.rint(sizes / step)
    steps *= step
    return np.asarray((steps == sizes).all(axis=1) & (total <= accumulator.largest))


def wrapping_sum(rows: Array) -> Array:
    """Of integers, in their own type."""
    return np.asarray(rows.sum(axis=1, dtype=np.uint64).astype(rows.dtype))


def integer_means(rows: Array) -> tuple[Array, Array]:
    """The exact mean of integers, as its floor and the remainder."""
    count = rows.shape[1]
    whole, rest = np.divmod(rows.astype(np.uint64 if rows.dtype == np.uint64 else np.int64), count)
    carry, rest = np.divmod(rest.sum(axis=1), count)
    return whole.sum(axis=1) + carry, rest


@np.errstate(all="ignore")
def total(rows: Array, accumulator: Format) -> Enclosure:
    sizes = finite_sizes(rows)
    size = sizes.sum(axis=1)
    exact = adds_exactly(sizes, size, accumulator)
    if exact.all():
        return Enclosure(rows.sum(axis=1), np.zeros(len(rows)), ~exact)
    wide = wider(rows, accumulator)
    centre, size = wide.sum(axis=1), wider(sizes, accumulator).sum(axis=1)
    additions = np.maximum(np.count_nonzero(sizes, axis=1) - 1, 0)
    radius = np.where(exact, 0, additions * padded_roundoff(accumulator, wide) * size)
    undefined = (size + radius > accumulator.largest) & (rows.shape[1] > 2)
    if undefined.any():
        undefined &= (rows > 0).any(axis=1) & (rows < 0).any(axis=1) & ~np.isnan(rows).any(axis=1)
    return Enclosure(centre, radius, undefined)


@np.errstate(all="ignore")
def mean(rows: Array, accumulator: Format) -> Enclosure:
    """The sum may be scaled at the end, or each term before it is added."""
    count, summed = rows.shape[1], total(rows, accumulator)
    sizes = finite_sizes(rows)
    size, terms = sizes.sum(axis=1), np.count_nonzero(sizes, axis=1)
    radius = (terms + FUNCTION_ROUNDOFFS) * padded_roundoff(accumulator, summed.centre) * size / max(count, 1)
    if not count & (count - 1):
        radius = np.where(summed.radius == 0, 0, radius)
    may_underflow = size < count * accumulator.smallest_normal * 2.0**accumulator.precision
    radius = radius + may_underflow * terms * accumulator.smallest
    may_overflow = (size + summed.radius > accumulator.largest) & (terms > 1)
    return Enclosure(summed.centre / count, radius, may_overflow & ~np.isnan(rows).any(axis=1))


@np.errstate(all="ignore")
def logarithm(summed: Enclosure, accumulator: Format) -> Enclosure:
    centre, size = np.log(summed.centre), np.abs(summed.centre)
    radius = FUNCTION_ROUNDOFFS * roundoff(accumulator) * np.abs(centre) - np.log1p(-summed.radius / size)
    sign_unknown = (summed.radius > 0) & (summed.radius >= size)
    may_overflow = np.isfinite(size) & (size + summed.radius > accumulator.largest)
    return Enclosure(
        centre, np.where(np.isfinite(radius), radius, 0), summed.undefined | sign_unknown | may_overflow
    )


@np.errstate(all="ignore")
def log_sum_exp(rows: Array, accumulator: Format) -> Enclosure:
    """The bound allows one shift by the largest term, a running shift, and a chain of logaddexp."""
    largest = rows.max(axis=1, initial=-np.inf)
    shift = np.where(np.isfinite(largest), largest, 0)
    below = rows - shift[:, None]
    logs = np.log(np.exp(below).sum(axis=1))
    terms = np.count_nonzero(below > _NEGLIGIBLE, axis=1)
    each = (FUNCTION_ROUNDOFFS + 2 + np.abs(shift) + logs) * padded_roundoff(accumulator, rows)
    radius = np.where(np.isfinite(largest), (terms + 2) * each, 0)
    return Enclosure(shift + logs, radius, np.zeros(len(rows), np.bool_))
