"""Rows for reductions and scans. Each is the run of elements that goes into one result."""

from __future__ import annotations

import functools
import math

import numpy as np

from cases.abi.call import Shape, Typing
from cases.abi.dtypes import DTYPES, Array, convert
from cases.inputs import boundaries, numbers
from cases.inputs.randomness import Stream
from oracles.formats import FLOAT32, FLOAT64, FORMATS, Format

Axes = tuple[int, ...]
_INTEGER_BITS = 6  # every integer dtype holds a few terms of this size


def from_rows(rows: Array, shape: Shape, axes: Axes) -> Array:
    order = [*(axis for axis in range(len(shape)) if axis not in axes), *axes]
    return rows.reshape([shape[axis] for axis in order]).transpose(np.argsort(order))


def two_factors(count: int) -> tuple[int, int]:
    small = next((k for k in (5, 3, 2, 7) if not count % k), 1)
    return small, count // small


def accumulator_of(dtype: str) -> Format:
    return FLOAT64 if DTYPES[dtype].component == "float64" else FLOAT32


def is_signed(*dtypes: str) -> bool:
    return all(DTYPES[dtype].numpy.kind not in "ub" or dtype == "complex32" for dtype in dtypes)


def whole_numbers(low: int, high: int, shape: tuple[int, ...], stream: Stream) -> Array:
    """From low to high, both included."""
    count, span = math.prod(shape), high - low + 1
    if span > 2**12:
        return stream.below(span, count).reshape(shape) + low
    # Four numbers come from each draw, which matters for rows of millions.
    parts = stream.bits(-(-count // 4)).view(np.uint16)[:count].astype(np.int32)
    return np.asarray((parts * span >> 16) + low).reshape(shape)


@functools.lru_cache(maxsize=1024)
def seams(length: int, dtype: str) -> Array:
    """The ends of a row, and the places on both sides of where a kernel cuts it."""
    return np.array(sorted({0, max(length - 1, 0), *boundaries.seams(length, DTYPES[dtype].size)}))


def likely_places(count: int, length: int, dtype: str, stream: Stream) -> Array:
    """One for each row: the last element, a seam, or anywhere."""
    style = whole_numbers(0, 4, (count,), stream)
    places = np.where(style < 4, stream.choices(seams(length, dtype), count), stream.below(length, count))
    places = np.where(style < 2, length - 1, places)
    if length > 2**16 and count > 1:  # such rows are few, and only their last places do not fit 16 bits
        places[:1] = length - 1
    return places


def planted(rows: Array, places: Array | int, values: Array | float) -> Array:
    """The rows themselves, with one element of each replaced."""
    rows[np.arange(len(rows)), places] = values
    return rows


def as_dtype(rows: Array, dtype: str) -> Array:
    """Complex numbers take their imaginary parts from the row's other end."""
    if DTYPES[dtype].kind == "complex":
        return numbers.joined(dtype, rows, -rows[:, ::-1])
    return convert(rows & 1 if dtype == "bool" and rows.dtype.kind == "i" else rows, dtype)


def largest_exact_term(typing: Typing, length: int) -> int:
    """Whole numbers up to this add exactly in any order, and both dtypes hold each of them."""
    formats = [FORMATS.get(DTYPES[dtype].component) for dtype in typing[:2]]
    bits = min(fmt.precision if fmt else _INTEGER_BITS for fmt in formats)
    return max(min(2**bits - 1, (2 ** accumulator_of(typing[1]).precision - 1) // length), 1)


def cancelling(count: int, length: int, largest: int, stream: Stream) -> Array:
    """Whole numbers other than 0 with a small, positive total. Terms that cancel lie far apart."""
    pairs = (length - 1) // 2
    half = whole_numbers(1 - largest, largest, (count, pairs), stream)
    half -= half <= 0
    rest = whole_numbers(1, min(largest, 9), (count, length - 2 * pairs), stream)
    rows = np.concatenate([half, rest, -np.roll(half, stream.integer(0, pairs), axis=1)], axis=1)
    return np.roll(rows, stream.integer(0, length - 1), axis=1)


def moderate(dtype: str, count: int, length: int, stream: Stream) -> Array:
    """Floats with full mantissas, of one sign or of both; integers of every size."""
    if DTYPES[dtype].is_whole:
        return numbers.integers(dtype, count * length, stream).reshape(count, length)
    rows = stream.uniform(count * length, -1, 1).reshape(count, length)
    offsets = stream.choices(np.array([0, 0, 1, -1.5]), count)[:, None]
    return as_dtype(np.ldexp(rows + offsets, whole_numbers(-4, 3, (count, 1), stream)), dtype)
