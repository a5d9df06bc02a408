"""Values for the operators that combine several operands, in any dtype."""

from __future__ import annotations

import functools
import math

import numpy as np

from cases.abi.call import Scalar
from cases.abi.dtypes import DTYPES, Array, convert, numeric, raw
from cases.inputs import numbers
from cases.inputs.randomness import Stream
from oracles.formats import FORMATS


@functools.cache
def edges(dtype: str) -> Array:
    """The values at which operators go wrong, with the most telling first."""
    kind, part = DTYPES[dtype].kind, DTYPES[dtype].component
    if kind == "bool":
        return numbers.every_value(dtype)
    if kind == "integer":
        limits = np.iinfo(DTYPES[dtype].numpy)
        ends = [
            limits.max,
            limits.min,
            2**24 + 1,
            2**53 + 1,
            limits.max - 1,
            limits.min + 1,
            limits.max // 2 + 1,
        ]
        small = [
            100,
            -100,
            127,
            128,
            255,
            256,
            300,
            2049,
            65504,
            65536,
            2**24,
            -(2**24) - 1,
            2**31,
            2**32 + 5,
            -(2**53) - 1,
        ]
        values = dict.fromkeys([0, 1, -1, 2, -3, 7, *ends, -2, 3, -7, *small])
        return np.array([value for value in values if limits.min <= value <= limits.max], limits.dtype)
    if kind == "complex":
        # Both sides of each axis, since that is where the branch cuts lie.
        parts = np.array([0.0, -0.0, 1.5, -2.0, 0.5, -1.0, 1.0, -0.25])
        grid = numbers.joined(dtype, parts[:, None], parts).ravel()
        far = 2.0 ** (FORMATS[part].emax * 3 // 4)
        others = numbers.joined(
            dtype, np.array([far, 1 / far, math.nan, math.inf]), np.array([-far, 1 / far, math.nan, 1])
        )
        return np.concatenate([grid[::9], others, np.delete(grid, np.s_[::9])])
    fmt = FORMATS[dtype]
    step = 2.0 ** (1 - fmt.precision)
    first = [
        0.0,
        -0.0,
        1,
        -1,
        2.5,
        -0.1,
        math.nan,
        math.inf,
        -math.inf,
        fmt.largest,
        fmt.smallest_normal,
        1 + step,
    ]
    sizes = [
        0.5,
        1.5,
        2,
        3,
        7,
        255,
        1 - step / 2,
        1 / step + 1,
        2 / step,
        math.sqrt(fmt.largest) * 1.5,
        fmt.smallest * 3,
    ]
    return convert(
        [*first, 0.1, -2.5, -fmt.largest, -fmt.smallest_normal, *sizes, *(-size for size in sizes)], dtype
    )


def spread(dtype: str, count: int, stream: Stream) -> Array:
    """Random values with full mantissas: most of moderate size, and a quarter from the whole range."""
    kind, part = DTYPES[dtype].kind, DTYPES[dtype].component
    if kind in ("bool", "integer"):
        return numbers.integers(dtype, count, stream)

    def sized(low: float, high: float) -> Array:
        return numbers.between(part, numbers.pattern(part, low), numbers.pattern(part, high), count, stream)

    if kind == "complex":
        return numbers.joined(dtype, sized(2**-10, 2**4), sized(2**-10, 2**4))
    return np.where(stream.below(4, count), sized(2**-8, 2**8), sized(0, FORMATS[part].largest))


def near(values: Array, source: str, dtype: str, stream: Stream) -> Array:
    """Each value or one a few steps from it, in either sign, so that sums cancel and comparisons tie."""
    values = numeric(values, source)
    moved = convert(values if DTYPES[dtype].kind == "complex" else values.real, dtype)
    if DTYPES[dtype].kind in ("bool", "complex"):
        return moved
    bits = raw(moved) + stream.choices(np.array([0, 0, 1, -1, 2, -5]), moved.size).astype(raw(moved).dtype)
    result = bits.view(moved.dtype)
    with np.errstate(all="ignore"):
        return np.asarray(np.where(stream.below(3, moved.size), result, -result))


def crossed(*columns: Array) -> tuple[Array, ...]:
    """Every combination of one value from each column."""
    places = np.indices([len(column) for column in columns]).reshape(len(columns), -1)
    return tuple(column[place] for column, place in zip(columns, places, strict=True))


def scalar(dtype: str, element: Array) -> Scalar:
    return Scalar(dtype, numeric(np.asarray(element), dtype).item())


@functools.cache
def ordinary_scalars(dtype: str) -> tuple[Scalar, ...]:
    """None is 0 or 1, so that a kernel which ignores its scalar shows."""
    choices: dict[str, list[complex]] = {
        "bool": [True, False],
        "integer": [2, 3, 5, 7],
        "float": [2, 0.3, -1.7, 2.5],
        "complex": [2, 0.3 - 1.5j, -1.7 + 0.25j],
    }
    return tuple(Scalar.of(dtype, value) for value in choices[DTYPES[dtype].kind])
