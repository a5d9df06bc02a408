"""Factors for products. A wrong, dropped or repeated one shows, and no order overflows."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator

import numpy as np

from cases.abi.call import Typing
from cases.abi.dtypes import DTYPES, Array, convert
from cases.inputs import boundaries, numbers, portable
from cases.inputs.randomness import Stream
from oracles.formats import FORMATS, Format

_BALANCED_POWERS = 48  # twos, and as many halves: far beyond float16's range, well inside float32's


def is_inexact(dtype: str) -> bool:
    return DTYPES[dtype].kind in ("float", "complex")


def _format(dtype: str) -> Format:
    return FORMATS[DTYPES[dtype].component]


def _units(dtype: str, count: int, stream: Stream) -> Array:
    if DTYPES[dtype].kind == "complex":
        return np.array([1, 1j, -1, -1j]).take(stream.bytes(count) & 3)
    return (
        np.ones(count)
        if dtype in ("bool", "uint8")
        else (1 - 2 * (stream.bytes(count) & 1).view(np.int8)).astype(np.float64)
    )


@functools.lru_cache(maxsize=1024)
def _seams(count: int, itemsize: int) -> Array:
    return np.array(boundaries.seams(count, itemsize) or [0])


def _places(dtype: str, count: int, wanted: int, stream: Stream) -> Array:
    """Distinct places. Tails and heads go missing, so the last and the first lead; half are at seams."""
    drawn = stream.below(count, 2 * wanted)
    drawn[::2] = stream.choices(_seams(count, DTYPES[dtype].size), wanted)
    return np.array(list(dict.fromkeys([count - 1, 0, *drawn.tolist()]))[:wanted], np.int64)


def exact(pair: Typing, count: int, stream: Stream) -> Array:
    """Factors whose product is the same in every order."""
    source, out = pair
    if count == 0 or source == "bool" or out == "bool":
        return with_one_zero(nonzero(source, count, stream), stream, stream.integer(0, 1) == 1)
    # On some chips an 8-bit product that wraps is excused, so half of those stay in range.
    if not is_inexact(source) and not is_inexact(out) and (DTYPES[out].size > 1 or stream.integer(0, 1)):
        return _odd_integers(pair, count, stream)
    complex_pair = DTYPES[source].kind == DTYPES[out].kind == "complex"
    real_units = "uint8" if out.startswith("u") or source == "uint8" else "float32"
    values = _units(source if complex_pair else real_units, count, stream)
    markers = [3.0, 5.0, 2.0, 4.0]
    if is_inexact(source) and is_inexact(out):
        markers += [2.0, 0.5] * stream.integer(_BALANCED_POWERS // 2, _BALANCED_POWERS)
        if stream.integer(0, 1):
            # One factor may fill the mantissa, which shows a partial product kept in too few bits.
            bits = min(_format(source).precision, _format(out).precision)
            markers[:2] = [(stream.integer(2 ** (bits - 1), 2**bits - 1) | 1) / 2 ** (bits - 1), 2.0]
    elif is_inexact(out):
        # Past what self's own dtype holds, as far as out allows.
        markers += [2.0] * min(8 * DTYPES[source].size, _format(out).emax - 7)
    places = _places(source, count, len(markers), stream)
    values[places] *= markers[: places.size]
    return convert(values, source)


def _odd_integers(pair: Typing, count: int, stream: Stream) -> Array:
    """Both dtypes hold each of them, and their product wraps without ever reaching zero."""
    limits = [np.iinfo(DTYPES[dtype].numpy) for dtype in pair]
    narrow = min(limits, key=lambda each: each.max)
    values = stream.bytes(count * narrow.dtype.itemsize).view(narrow.dtype) | 1
    if any(each.min == 0 for each in limits):
        values &= narrow.max
    return np.asarray(values.astype(limits[0].dtype))


def nonzero(dtype: str, count: int, stream: Stream) -> Array:
    """Mostly ones, and a few values that a careless cast to bool, or a wrapping product, makes zero."""
    values = np.ones(count)
    traps = [2.0**bits for bits in (4, 4, 8, 16, 32) if bits < 8 * DTYPES[dtype].size - 1]
    traps = [0.25, 256.0, -0.5, 2.0] if is_inexact(dtype) else traps
    places = _places(dtype, count, len(traps), stream) if count else np.array([], np.int64)
    values[places] = traps[: places.size]
    return convert(values, dtype)


def with_one_zero(values: Array, stream: Stream, wanted: bool = True) -> Array:
    if wanted and values.size:
        values[stream.pick((0, values.size - 1, stream.integer(0, values.size - 1)))] = 0
    return values


def zero_at_each_seam(pair: Typing, count: int, stream: Stream) -> Iterator[Array]:
    """A product of bools shows a lost factor only if that is the one zero."""
    for index in boundaries.seams(count, DTYPES[pair[0]].size):
        values = nonzero(pair[0], count, stream)
        values[index] = 0
        yield values


def with_specials(pair: Typing, count: int, stream: Stream) -> Iterator[Array]:
    """NaN, Inf and zero, alone and far apart, so that they meet only where partial products do."""
    nan, inf = math.nan, math.inf
    for specials in ([nan], [-inf], [-0.0], [0, nan], [nan, 0], [0, inf], [inf, 0]):
        values, third = exact(pair, count, stream), count // 3
        places = [stream.integer(0, third), stream.integer(2 * third, count - 1)]
        values[places if len(specials) == 2 else [stream.pick(places)]] = convert(specials, pair[0])
        yield values


def inexact(pair: Typing, count: int, stream: Stream) -> Array:
    """Factors with full mantissas, close enough to 1 for every sub-product to stay in range."""
    source, out = pair
    logs = stream.uniform(count, -1, 1) * min(3, 200 / count)
    # A sum of integers is the same in every order, and NumPy's order depends on the CPU.
    mean = int(np.rint(logs * 2**36).astype(np.int64).sum()) / 2**36 / count
    values = portable.exp2(logs - mean + stream.uniform(1, -2, 2) / count)
    if DTYPES[source].kind == DTYPES[out].kind == "complex":
        return convert(values * portable.turn(stream.uniform(count)), source)
    return convert(values * stream.signs(count), source)


def revealing(pair: Typing, count: int, stream: Stream) -> Array:
    """For layout checks. In a short product every factor differs; a long one is exact."""
    if all(map(is_inexact, pair)) and 0 < count <= (2048 if DTYPES[pair[1]].kind == "float" else 256):
        return inexact(pair, count, stream)
    return exact(pair, count, stream)


def hard_cases(pair: Typing, stream: Stream) -> Iterator[Array]:
    """Short products at the edges of the dtypes: zeros, signs, range, and the width of the accumulator."""
    source, out = pair
    for values in ([0], [1], [2, 3], [0, 5], [5, 0, 3], [3] * 4, [1] * 17, [1] * 33, [2] * 6):
        yield convert(values, source)
    if source not in ("bool", "uint8") and not out.startswith("u"):
        for values in ([-2, 3], [-1] * 7, [-1] * 64, [-3, -3, 0], [-1] * 1025):
            yield convert(values, source)
    if DTYPES[source].kind == "integer":
        limits = np.iinfo(DTYPES[source].numpy)
        for values in (
            [100, 3],
            [limits.max, 1],
            [limits.min, 1],
            [limits.max] * 2,
            [limits.min, limits.max],
            [2] * 70,
        ):
            yield np.array(values, limits.dtype)
        for count in (1, 2, 2, 3, 3):
            yield numbers.integers(source, count, stream)
    elif is_inexact(source):
        yield from _float_edges(pair, stream)


def _float_edges(pair: Typing, stream: Stream) -> Iterator[Array]:
    source, out = pair
    fmt = _format(source)
    if not is_inexact(out):
        yield from (
            convert(values, source) for values in ([1.5, 2.5], [0.5, 3], [1e-30, 1e-30], [math.nan, 1])
        )
        return
    narrow = min(fmt, _format(out), key=lambda each: each.emax)
    step = 2.0 ** (1 - min(fmt.precision, _format(out).precision))
    rows = [
        [1 + step] * 1024,
        [1 - step] * 1000,
        [300, 300, 2**-8],
        [255, 255],
        [2 - 2.0 ** (1 - fmt.precision), 1.5],
        [2] * 40 + [0.5] * 41,
        [0.5] * 40 + [2] * 41,
        [2**-12, 3, 2**-12, 2**12, 2**12] * 2,
        [narrow.largest / 4, 2],
        [narrow.smallest_normal * 4, 0.5],
        [narrow.smallest_normal * 3, 0.125],
        [narrow.largest, 4],
        [-narrow.largest, narrow.largest],
        [narrow.smallest_normal, narrow.smallest_normal],
    ]
    if source == out:
        rows += [[fmt.smallest * 3, fmt.largest / 4], [-fmt.largest / 4, fmt.smallest_normal * 0.75]]
    for special in (math.nan, math.inf, -math.inf, 0.0, -0.0):
        rows += [[special], [-2, special, 3], [*[1] * 64, special], [special, *[-1] * 301]]
    rows += [[math.inf, 0], [0, math.nan], [math.inf, -math.inf]]
    yield from (convert(row, source) for row in rows)
    for _ in range(8):
        exponent = stream.integer(0, narrow.emax - 4)
        yield convert(
            stream.uniform(2, 1, 2) * np.ldexp(1.0, [exponent, -stream.integer(0, exponent)]), source
        )
