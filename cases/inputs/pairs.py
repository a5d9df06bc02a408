"""The hard places of the functions of two operands.

Each generator takes the operands' dtypes and yields one column for each. A scalar holds one value for a
whole call, so one of the columns mostly has few different values.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from cases.abi.dtypes import DTYPES, FLOATS, Array, convert, raw
from cases.inputs import numbers, operands, portable
from cases.inputs.randomness import Stream
from oracles.formats import FORMATS

Batches = Iterator[Sequence[Array]]
_COUNT = 2048


def _among(stream: Stream, *values: float) -> Array:
    return stream.choices(np.array(values, np.float64), _COUNT)


def _wide(values: Array) -> Array:
    with np.errstate(invalid="ignore"):
        return values.astype(np.float64)


def _nudged(values: Array, dtype: str, stream: Stream) -> Array:
    """Each value in this dtype, or one that lies a step or two beside it."""
    exact = convert(values, dtype)
    steps = stream.choices(np.array([0, 0, 1, -1, 2, -2]), exact.size).astype(raw(exact).dtype)
    return np.asarray(raw(exact) + steps * (raw(exact) << 1 > 4)).view(exact.dtype)


def _as(dtypes: Sequence[str], *columns: Any) -> list[Array]:
    return [convert(each, dtype) for each, dtype in zip(np.broadcast_arrays(*columns), dtypes, strict=True)]


def _floats(dtypes: Sequence[str]) -> bool:
    return all(dtype in FLOATS for dtype in dtypes)


def _integers(dtypes: Sequence[str]) -> bool:
    return all(DTYPES[dtype].kind == "integer" for dtype in dtypes)


def sums(dtypes: Sequence[str], stream: Stream) -> Batches:
    """For x + alpha * y and its kin. An alpha of 1 takes a kernel of its own."""
    first, second, _ = dtypes
    y = stream.choices(operands.spread(second, 64, stream), _COUNT)
    one = convert(np.ones(_COUNT), dtypes[2])
    yield operands.spread(first, _COUNT, stream), y, one
    x, edge = operands.crossed(operands.edges(first), operands.edges(second))
    yield x, edge, convert(np.ones(x.size), dtypes[2])
    if not _floats(dtypes):
        return
    fmt = FORMATS[first]
    # y is half a step of x, or just beside that: ties, and the bits that break them.
    x = np.ldexp(stream.uniform(_COUNT, 1, 2), fmt.precision) * stream.signs(_COUNT)
    yield _as(dtypes, x, _among(stream, 1, -1, 1 + 2.0 ** (1 - fmt.precision), 1 - 2.0**-fmt.precision), 1)
    # The product cancels the other term, whichever operand alpha scales.
    y, alpha = _wide(convert([_among(stream, 1.1, -77.7), _among(stream, 0.3, -3)], first))
    x = np.where(stream.below(2, _COUNT), y * alpha, y / alpha) * stream.signs(_COUNT)
    yield _as(dtypes, _nudged(x, first, stream), y, alpha)
    # The product overflows, although the result need not.
    yield _as(dtypes, stream.uniform(_COUNT, -1, 1) * fmt.largest, 0.75 * fmt.largest, _among(stream, 1, 2))


def products(dtypes: Sequence[str], stream: Stream) -> Batches:
    """Results that are ties, and results at both ends of the range."""
    if _floats(dtypes):
        fmt, y = FORMATS[dtypes[0]], _among(stream, 1.5, -3, 0.1, 1.25)
        x = stream.uniform(_COUNT, 1, 2) * _among(stream, 1, -1, fmt.largest / 2, fmt.smallest_normal)
        yield _as(dtypes, x, y)


def quotients(dtypes: Sequence[str], stream: Stream) -> Batches:
    """Multiples of the divisor and their neighbours, in all four pairs of signs and of every size."""
    if _floats(dtypes):
        y = _wide(convert(_among(stream, 0.1, -0.1, 3, -7, 49, 2 * math.pi), dtypes[1]))
        sizes = portable.exp2(stream.uniform(_COUNT, -1, FORMATS[dtypes[0]].precision + 2))
        yield _as(dtypes, _nudged(np.floor(sizes) * stream.signs(_COUNT) * y, dtypes[0], stream), y)
    elif _integers(dtypes):
        largest = np.iinfo(DTYPES[dtypes[1]].numpy).max
        y = convert(stream.choices(np.array([1, -1, 3, -7, 49, largest // 5]), _COUNT), dtypes[1])
        x = numbers.integers(dtypes[0], _COUNT, stream).astype(np.int64) // 2
        yield convert(x - x % y.astype(np.int64) + stream.below(3, _COUNT) - 1, dtypes[0]), y


def powers(dtypes: Sequence[str], stream: Stream) -> Batches:
    if _integers(dtypes):
        yield _as(dtypes, *operands.crossed(np.arange(-12, 13), np.arange(8 * DTYPES[dtypes[0]].size + 2)))
    if DTYPES[dtypes[0]].kind == "bool":
        return
    # Libraries have a kernel of their own for each of these exponents.
    is_whole = DTYPES[dtypes[1]].is_whole
    usual = convert([0, 1, 2, 3] if is_whole else [0.5, -0.5, 1, 2, 3, -1, -2, 1 / 3], dtypes[1])
    yield operands.crossed(
        np.concatenate([operands.edges(dtypes[0]), operands.spread(dtypes[0], 200, stream)]), usual
    )
    if not _floats(dtypes):
        return
    fmt = FORMATS[dtypes[0]]
    # exp(y * log(x)) loses digits where the result is far from 1, so results cover the whole range.
    binades = stream.uniform(_COUNT, fmt.emin - fmt.precision, fmt.emax + 2)
    x = _wide(convert(_among(stream, 2, 10, 0.3, 1 + 2.0 ** (3 - fmt.precision)), dtypes[0]))
    yield _as(dtypes, x, binades * portable.LN2 / portable.log(x))
    y = _among(stream, 7.3, -40, 101, 2.0 ** (fmt.precision - 1) + 1)
    yield _as(dtypes, portable.exp2(binades / y) * stream.signs(_COUNT), y)


def logarithms(dtypes: Sequence[str], stream: Stream) -> Batches:
    """For x * log(y) and x * log1p(y): y beside 1, 0 and -1, and over the whole positive range."""
    if _floats(dtypes):
        fmt, x = FORMATS[dtypes[1]], _among(stream, 1, -2.5, 1000, 0)
        offsets = portable.exp2(stream.uniform(_COUNT, -fmt.precision, 0)) * stream.signs(_COUNT)
        yield _as(dtypes, x, _among(stream, 1, 0, -1) + offsets)
        yield _as(dtypes, x, portable.exp2(stream.uniform(_COUNT, fmt.emin, fmt.emax)))


def exponentials(dtypes: Sequence[str], stream: Stream) -> Batches:
    """For log(exp(x) + exp(y)): terms that overflow or underflow alone, and sums beside 1."""
    if _floats(dtypes):
        x = _among(stream, 0, 1e-3, -portable.LN2, -1, 12, 90, -110, 800, -3e4)
        gaps = portable.exp2(stream.uniform(_COUNT, -12, 7))
        yield _as(dtypes, x, x - gaps)
        yield _as(dtypes, x - gaps, x)


def angles(dtypes: Sequence[str], stream: Stream) -> Batches:
    """For atan2: every direction, at sizes whose squares overflow or underflow."""
    if _floats(dtypes):
        fmt, point = FORMATS[dtypes[0]], portable.turn(stream.uniform(_COUNT))
        size = _among(stream, 1, 3, fmt.largest / 2, fmt.smallest_normal * 4)
        yield _as(dtypes, point.imag * size, point.real * size)


def quarter_turns(dtypes: Sequence[str], stream: Stream) -> Batches:
    if _floats(dtypes):
        turns = np.floor(portable.exp2(stream.uniform(_COUNT, 0, 22))) * stream.signs(_COUNT)
        yield _as(dtypes, stream.uniform(_COUNT, 0, 9), _nudged(turns * (math.pi / 2), dtypes[1], stream))


def tanh_outputs(dtypes: Sequence[str], stream: Stream) -> Batches:
    """1 - y * y cancels as y nears 1 or -1."""
    if _floats(dtypes):
        gaps = portable.exp2(stream.uniform(_COUNT, -FORMATS[dtypes[1]].precision, 0))
        yield _as(dtypes, stream.uniform(_COUNT, -9, 9), (1 - gaps) * stream.signs(_COUNT))


def shifts(dtypes: Sequence[str], stream: Stream) -> Batches:
    """Every count that the width allows."""
    if _integers(dtypes):
        values = np.concatenate([operands.edges(dtypes[0]), numbers.integers(dtypes[0], 40, stream)])
        yield operands.crossed(values, convert(np.arange(8 * DTYPES[dtypes[0]].size), dtypes[1]))


def common_factors(dtypes: Sequence[str], stream: Stream) -> Batches:
    """Large common factors, and neighbouring Fibonacci numbers, which take Euclid's algorithm longest."""
    if _integers(dtypes):
        largest = min(int(np.iinfo(DTYPES[dtype].numpy).max) for dtype in (*dtypes, "int64"))
        factor = (stream.below(largest // 30, _COUNT) >> stream.below(largest.bit_length(), _COUNT)) + 1
        yield _as(dtypes, *(factor * (stream.below(59, _COUNT) - 29) for _ in dtypes))
        fibonacci = [1, 2]
        while sum(fibonacci[-2:]) <= largest:
            fibonacci.append(sum(fibonacci[-2:]))
        yield _as(dtypes, np.array(fibonacci[1:] + fibonacci[:-1]), np.array(fibonacci[:-1] + fibonacci[1:]))
