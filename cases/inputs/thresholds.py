"""Values on both sides of a threshold, for the operators that compare."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from cases.abi.dtypes import DTYPES, Array, convert, numeric, raw
from cases.inputs import numbers, operands
from cases.inputs.randomness import Stream
from oracles.casts import cast

# Fractions, values that a narrower dtype would wrap or round, and values that it cannot reach at all.
_AWKWARD: dict[str, Sequence[complex]] = {
    "bool": [True, False],
    "integer": [300, -1, 2**24 + 1, 2**53 + 1, 2**32 + 5, -200, 2049, 200, 65536, 0, 7],
    "float": [2.5, -0.1, -0.5, 2.0**24, 70000.0, 1 + 2.0**-30, 1e-9, -1e39, 1e-50, 0.0, math.nan, math.inf],
    "complex": [2, 2 + 1j, 0.1, 0.1 - 1.5j, 0],
}


def recast(values: Array, source: str, dtype: str) -> Array:
    """The nearest values of another dtype, with 0 for a float that an integer dtype cannot hold."""
    values = numeric(values, source)
    return convert(values, dtype) if dtype == "complex32" else cast(values, DTYPES[dtype].numpy)


@functools.cache
def awkward(dtype: str) -> Array:
    """Scalars that a tensor of another dtype often cannot hold, with the most telling first."""
    values: Sequence[complex] = _AWKWARD[DTYPES[dtype].kind]
    if DTYPES[dtype].kind != "integer":
        return convert(values, dtype)
    limits = np.iinfo(DTYPES[dtype].numpy)
    held = [value for value in values if limits.min <= value.real <= limits.max]
    return np.array([*held, limits.max, limits.min], limits.dtype)


@functools.cache
def most_awkward(dtype: str, other: str) -> Array:
    """Up to two values of `dtype` that `other` cannot hold, and the largest one that it can."""
    values = awkward(dtype)
    with np.errstate(all="ignore"):
        is_held = recast(recast(values, dtype, other), other, dtype) == values
        held = values[is_held & np.isfinite(values)]
        return np.concatenate([values[~is_held][:2], held[[np.abs(held).argmax()]]])


def beside(values: Array, source: str, dtype: str) -> Array:
    """One row for each value: the nearest value of `dtype`, those next to it, and its negative."""
    centre = np.ascontiguousarray(recast(values, source, dtype))
    if dtype == "bool":
        return np.stack([centre, ~centre], -1)
    # The sign of a float is its top bit, and a complex number has one lane for each part.
    lanes = raw(centre.view(DTYPES[DTYPES[dtype].component].numpy)).reshape(len(centre), 1, -1)
    count, top = lanes.shape[-1], 8 * lanes.itemsize - 1
    steps = np.array([0, 1, -1, 2, -2, 1 << (top + 1) // 2]).astype(lanes.dtype)
    steps = np.concatenate([steps, np.array([1 << top], lanes.dtype)])
    moves = (steps[:, None, None] * np.eye(count, dtype=lanes.dtype)).reshape(-1, count)
    return np.asarray(lanes + moves).view(centre.dtype)[..., 0]


def one_bit_set(dtype: str) -> Array:
    """Zero, and each value that has a single bit. A test for zero that skips a bit misjudges one of them."""
    if dtype == "bool":
        return numbers.every_value(dtype)
    width = 8 * DTYPES[dtype].size
    return np.packbits(np.eye(width + 1, width, -1, np.uint8), axis=1).view(DTYPES[dtype].numpy).ravel()


def close_pairs(dtypes: Sequence[str], count: int, stream: Stream) -> tuple[Array, Array]:
    """The edges and random values of the second dtype, each with its neighbours in the first."""
    seconds = np.concatenate(
        [awkward(dtypes[1]), operands.edges(dtypes[1]), operands.spread(dtypes[1], count, stream)]
    )
    firsts = beside(seconds, dtypes[1], dtypes[0])
    return firsts.ravel(), np.repeat(seconds, firsts.shape[1])


@functools.cache
def pool_with(dtype: str, *common: int) -> Array:
    """Two thirds are the common values, so that a comparison's result differs from place to place."""
    others = numbers.assorted(dtype, 1200, Stream("pool with", dtype))
    return np.concatenate([others, np.resize(convert(common, dtype), 2400)])


@functools.cache
def finite_pool(dtype: str) -> Array:
    """Values that equal themselves in every mode of a chip."""
    values = numbers.assorted(dtype, 4000, Stream("finite pool", dtype))
    with np.errstate(all="ignore"):
        return values[np.isfinite(numeric(values, dtype))]
