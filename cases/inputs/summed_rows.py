"""Designed rows for sums, means, variances and running products."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from cases.abi.call import Typing
from cases.abi.dtypes import DTYPES, FLOATS, Array, convert
from cases.inputs import portable
from cases.inputs import rows as rows_for
from cases.inputs.designed_rows import Batches, DesignedRows
from cases.inputs.levels import Level, by_level
from cases.inputs.randomness import Stream
from cases.inputs.rows import whole_numbers

_PAST_FLOATS = {"int32": 2**29, "int64": 2**60}  # beside such a term, a float accumulator loses the others
_DENSE_MEAN = 1024  # past this length, the bound of a mean would hide one term among equals
_SHORT = 32  # in a longer row, one ordinary term changes a bfloat16 result too little


class FoldedRows(DesignedRows):
    """For an operator with one input, which can afford longer rows."""

    def rough(self, typing: Typing, count: int, length: int, stream: Stream) -> Array:
        return rows_for.moderate(typing[0], count, length, stream)

    def own_batches(self, typing: Typing) -> dict[str, Batches]:
        return {}

    def lengths(self, name: str, level: Level, is_usual: bool) -> tuple[int, ...]:
        lengths = super().lengths(name, level, is_usual)
        if name == "seams":
            # Past 2^24, float32 can no longer count the elements.
            return lengths + (by_level(level, (), (2**21,), (2**24 + 33,)) if is_usual else ())
        longest = {"uniform": (2**16,), "one-term": (2**18 + 3,) if is_usual else ()}.get(name, ())
        return by_level(level, lengths, (*lengths[:-1], *longest), lengths)


class SumRows(FoldedRows):
    def exact(self, typing: Typing, places: Array, length: int, stream: Stream) -> Array:
        largest, shape = rows_for.largest_exact_term(typing, length), (len(places), length)
        if not rows_for.is_signed(*typing[:2]):
            return rows_for.as_dtype(whole_numbers(1, min(largest, 7), shape, stream), typing[0])
        rows = rows_for.as_dtype(rows_for.cancelling(*shape, largest, stream), typing[0])
        if typing[0] == typing[1] and typing[0] in _PAST_FLOATS:
            rows[np.arange(len(rows)), places] += _PAST_FLOATS[typing[0]]
        return rows

    def own_batches(self, typing: Typing) -> dict[str, Batches]:
        return {"one-sign": self._one_sign} if typing[0] in (*FLOATS, "bool") else {}

    def _one_sign(self, typing: Typing, places: Array, length: int, stream: Stream) -> Iterator[Array]:
        """A narrow accumulator stops growing on the first rows, and overflows on the last."""
        levels = np.array([1, 3, 2.0**-10, 2.0**14])[:, None]
        yield convert(np.repeat(levels, length, axis=1), typing[0])


class LogSumRows(SumRows):
    def rough(self, typing: Typing, count: int, length: int, stream: Stream) -> Array:
        rows = super().rough(typing, count, length, stream)
        return np.where(np.arange(count)[:, None] % 8 < 7, np.abs(rows), rows)


class MeanRows(SumRows):
    def exact(self, typing: Typing, places: Array, length: int, stream: Stream) -> Array:
        dtype, count = typing[0], len(places)
        if DTYPES[dtype].is_whole:
            if DTYPES[dtype].size >= 4:
                return convert(rows_for.cancelling(count, length, 9, stream) * np.int64(2 * length), dtype)
            levels = whole_numbers(5, 40, (count, 1), stream)
            return rows_for.as_dtype(levels + whole_numbers(-4, 4, (count, length), stream), dtype)
        # The terms grow with the length, so that the mean stays a normal float16.
        shift = min(max(length.bit_length() - 9, 0), 12)
        if not length & (length - 1) or length < 32:
            largest = min(rows_for.largest_exact_term(typing, length), 2 ** (15 - shift))
            rows = rows_for.cancelling(count, length, largest, stream)
        elif length < _DENSE_MEAN:
            rows = rows_for.cancelling(count, length, 3, stream)
        else:
            columns = np.unique([*rows_for.seams(length, dtype), *places, *stream.below(length, 500)])
            rows = np.zeros((count, length), np.int32)
            rows[:, columns] = rows_for.cancelling(count, len(columns), 3, stream)
        return rows_for.as_dtype(rows * 2**shift, dtype)

    def own_batches(self, typing: Typing) -> dict[str, Batches]:
        def one_term(typing: Typing, places: Array, length: int, stream: Stream) -> list[Array]:
            """Nothing is added, so the bound is tight enough to show a divisor that is off by one."""
            return [convert(rows_for.planted(np.zeros((len(places), length)), places, 3 * 2**13), typing[0])]

        return super().own_batches(typing) | ({"one-term": one_term} if typing[0] in FLOATS else {})


class ScannedRows(FoldedRows):
    def lengths(self, name: str, level: Level, is_usual: bool) -> tuple[int, ...]:
        # Every element has a result of its own, so one row of a million shows as much as several.
        lengths = super().lengths(name, level, is_usual)
        return tuple(length for length in lengths if level == "full" or length not in (2**16, 2**21))


class RunningSumRows(ScannedRows, SumRows):
    def exact(self, typing: Typing, places: Array, length: int, stream: Stream) -> Array:
        """The steps between small whole numbers, odd and even in turn. So no term and no carry is 0."""
        half = max(min(rows_for.largest_exact_term(typing, length), 60) // 2, 1)
        prefixes = 2 * whole_numbers(1, half, (len(places), length), stream)
        prefixes[:, ::2] -= 1
        return rows_for.as_dtype(np.diff(prefixes, axis=1, prepend=np.int32(0)), typing[0])

    def own_batches(self, typing: Typing) -> dict[str, Batches]:
        def cancelling(typing: Typing, places: Array, length: int, stream: Stream) -> list[Array]:
            return [SumRows().exact(typing, places, length, stream)]

        return SumRows.own_batches(self, typing) | ({"cancelling": cancelling} if typing[0] in FLOATS else {})


class RunningProductRows(ScannedRows):
    def exact(self, typing: Typing, places: Array, length: int, stream: Stream) -> Array:
        """Odd integers, whose product never wraps to 0; or powers of two, of which none is 1."""
        shape = (len(places), length)
        if not {*typing[:2]} <= {*FLOATS}:
            return convert(2 * whole_numbers(1, 6, shape, stream) + 1, typing[0])
        exponents = 2 * whole_numbers(-2, 2, shape, stream)
        exponents[:, ::2] += 1
        signs = (2 * whole_numbers(0, 1, shape, stream) - 1).astype(np.float32)
        factors = np.ldexp(signs, np.diff(exponents, axis=1, prepend=np.int32(0)))
        factors[:, 0] *= 3
        return convert(factors, typing[0])

    def rough(self, typing: Typing, count: int, length: int, stream: Stream) -> Array:
        if typing[0] not in FLOATS:
            return np.asarray(super().rough(typing, count, length, stream) | convert(1, typing[0]))
        reach = min(4 / math.sqrt(length), 1)
        sizes = portable.exp2(stream.uniform(count * length, -reach, reach))
        return convert(sizes * stream.signs(count * length), typing[0]).reshape(count, length)

    def own_batches(self, typing: Typing) -> dict[str, Batches]:
        def zeros(typing: Typing, places: Array, length: int, stream: Stream) -> Iterator[Array]:
            yield rows_for.planted(self.exact(typing, places, length, stream), places, 0)
            if typing[0] in FLOATS:
                # The product leaves the range of float16, and comes back.
                steps = np.array([[10, 10, -10, -10], [-14, -14, 14, 14]], np.int32)
                yield convert(np.ldexp(1.0, steps[:, np.arange(length) % 4]), typing[0])

        return {"zeros": zeros}


class VarianceRows(FoldedRows):
    def exact(self, typing: Typing, places: Array, length: int, stream: Stream) -> Array:
        """In a long row, three outliers carry most of the variance."""
        count = len(places)
        if length <= _SHORT:
            return rows_for.as_dtype(whole_numbers(-9, 12, (count, length), stream), typing[0])
        reach = int(length < 2**17)
        rows, height = whole_numbers(-reach, reach, (count, length), stream), math.isqrt(length)
        for where in (rows_for.likely_places(count, length, typing[0], stream), length - 1, places):
            rows_for.planted(rows, where, whole_numbers(height, 2 * height, (count,), stream))
        return rows_for.as_dtype(rows, typing[0])

    def own_batches(self, typing: Typing) -> dict[str, Batches]:
        usual = DesignedRows.own_batches(self, typing)
        return {name: usual[name] for name in ("large-mean",) if name in usual} | {"scales": self._scales}

    def _scales(self, typing: Typing, places: Array, length: int, stream: Stream) -> Iterator[Array]:
        """Squares that leave the range of the tensor's dtype, and ones that an added epsilon would swamp."""
        exponents = [-12, -6, 7, 13] if typing[0] == "float16" else [-50, -20, -8, 20, 45]
        rows = stream.uniform(len(exponents) * length, -2, 2).reshape(-1, length)
        yield convert(np.ldexp(rows, np.array(exponents, np.int32)[:, None]), typing[0])


class LogSumExpRows(FoldedRows):
    def exact(self, typing: Typing, places: Array, length: int, stream: Stream) -> Array:
        """In a long row only three terms count. All are below 0, which is what an idle lane may hold."""
        dtype, count = typing[0], len(places)
        if length <= 8 or dtype == "bool":
            rows = whole_numbers(-4, -1, (count, length), stream)
        else:
            rows = whole_numbers(-100, -80, (count, length), stream)
            level = whole_numbers(-6, -2, (count,), stream)
            for where in (rows_for.likely_places(count, length, dtype, stream), length - 1, places):
                rows_for.planted(rows, where, level)
        return rows_for.as_dtype(rows if rows_for.is_signed(dtype) else rows + 101, dtype)

    def own_batches(self, typing: Typing) -> dict[str, Batches]:
        def far(typing: Typing, places: Array, length: int, stream: Stream) -> Iterator[Array]:
            """exp overflows or underflows on these, unless each row is shifted by its own largest term."""
            levels = np.array([0, 12, -18, 90, -105, 120, 750, -750, 30000, -30000])[:, None]
            levels = levels[np.abs(levels[:, 0]) < 2 ** (8 * DTYPES[typing[0]].size - 1)]
            rows = levels + stream.uniform(len(levels) * length, -2, 0).reshape(-1, length)
            rows[0] = 0
            yield convert(rows if rows_for.is_signed(typing[0]) else np.abs(rows), typing[0])

        return {"far": far} if typing[0] != "bool" else {}
