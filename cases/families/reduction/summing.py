"""Sums, means, and running sums and products."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from cases.abi.call import Typing
from cases.abi.dtypes import DTYPES, FLOATS, Array, convert
from cases.declaring.truths import Estimate, Truth, Unjudged
from cases.families.reduction.reducers import Batches, Fold, Rows, by_parts, exactly, rounded_to
from cases.inputs import portable
from cases.inputs import rows as rows_for
from cases.inputs.randomness import Stream
from cases.inputs.rows import accumulator_of, whole_numbers
from cases.rules.departures.reduction import EMPTY_LOG_SUM
from oracles import scans, sums
from oracles.casts import exactly_wide, widen
from oracles.formats import FORMATS
from oracles.sums import Enclosure

_DENSE_MEAN = 1024  # past this length, the bound of a mean would hide one term among equals


def _is_whole(values: Array) -> bool:
    return values.dtype.kind in "iub"


def _uncast(rows: Rows) -> Array | None:
    """Where a page does not say that self is cast first, a kernel may add it as it is."""
    values = rows.values
    if values.dtype == DTYPES[rows.dtype].numpy or DTYPES[rows.dtype].kind in ("bool", "integer"):
        return None
    return values.real if values.dtype.kind == "c" and rows.dtype in FLOATS else values


@dataclass(frozen=True)
class Sum(Fold):
    skips_nan: bool = False

    def natural_output(self, dtype: str) -> str:
        return "int64" if dtype == "bool" else dtype

    def truths(self, rows: Rows) -> list[Truth] | None:
        if self.skips_nan and not _is_whole(rows.values):
            rows = replace(
                rows, values=np.where(np.isnan(rows.values), np.zeros_like(rows.values), rows.values)
            )

        def enclose(terms: Array) -> Enclosure:
            if rows.dtype == "bool":
                return exactly(np.asarray(terms.any(axis=1)))
            if DTYPES[rows.dtype].kind == "integer":
                return exactly(sums.wrapping_sum(terms))
            return by_parts(sums.total, terms, accumulator_of(rows.dtype))

        def others(first: Enclosure) -> Iterator[Estimate]:
            if (values := _uncast(rows)) is not None:
                yield rows.estimate(enclose(values))

        terms, undefined = rows.cast()
        return [rows.bounded("the sum", enclose, terms, others, undefined)]

    def telling(self, typing: Typing, places: Array, length: int, stream: Stream) -> Array:
        largest, shape = rows_for.largest_exact_term(typing, length), (len(places), length)
        if not rows_for.is_signed(*typing[:2]):
            return rows_for.as_dtype(whole_numbers(1, min(largest, 7), shape, stream), typing[0])
        return rows_for.as_dtype(rows_for.cancelling(*shape, largest, stream), typing[0])

    def own_batches(self, typing: Typing) -> dict[str, Batches]:
        return {"one-sign": self._one_sign} if typing[0] in (*FLOATS, "bool") else {}

    def _one_sign(self, typing: Typing, places: Array, length: int, stream: Stream) -> Iterator[Array]:
        """A narrow accumulator stops growing on the first rows, and overflows on the last."""
        levels = np.array([1, 3, 2.0**-10, 2.0**14])[:, None]
        yield convert(np.repeat(levels, length, axis=1), typing[0])


class LogSum(Sum):
    def truths(self, rows: Rows) -> list[Truth] | None:
        fmt, accumulator = FORMATS.get(rows.values.dtype.name), accumulator_of(rows.dtype)
        if not fmt:
            return None

        def total(terms: Array) -> Enclosure:
            return sums.total(widen(terms, np.float64), accumulator)

        def enclose(terms: Array) -> Enclosure:
            return sums.logarithm(total(terms), accumulator)

        def others(first: Enclosure) -> Iterator[Estimate]:
            if not rows.length:
                yield Estimate(np.zeros(len(rows.values)), deviation=EMPTY_LOG_SUM)
            # The page describes two steps, so the sum may be stored in the tensor's dtype between them.
            for stored in rounded_to(fmt, total(rows.values)):
                yield rows.estimate(sums.logarithm(stored, accumulator))

        return [rows.bounded("the logarithm of the sum", enclose, rows.values, others)]

    def rough(self, typing: Typing, count: int, length: int, stream: Stream) -> Array:
        rows = super().rough(typing, count, length, stream)
        return np.where(np.arange(count)[:, None] % 8 < 7, np.abs(rows), rows)


class Mean(Sum):
    def truths(self, rows: Rows) -> list[Truth] | None:
        if DTYPES[rows.dtype].kind in ("bool", "integer"):
            if not rows.length:
                return [Unjudged("the mean of no integers has no value")]
            return None if rows.dtype == "bool" else self._of_integers(rows)

        def enclose(terms: Array) -> Enclosure:
            return by_parts(sums.mean, terms, accumulator_of(rows.dtype))

        def others(first: Enclosure) -> Iterator[Estimate]:
            if (values := _uncast(rows)) is not None:
                yield rows.estimate(enclose(values))
            if rows.dtype != rows.outs[0]:
                yield from map(rows.estimate, rounded_to(FORMATS[DTYPES[rows.dtype].component], first))

        return [rows.bounded("the mean", enclose, rows.cast()[0], others)]

    def _of_integers(self, rows: Rows) -> list[Truth]:
        """No page says how the quotient is rounded, or how wide the sum is."""
        terms, undefined = rows.cast()

        def enclose(terms: Array) -> Enclosure:
            floor, rest = sums.integer_means(terms)
            return exactly(floor + ((floor < 0) & (rest > 0)))

        def others(first: Enclosure) -> Iterator[Estimate]:
            wrapped = np.divmod(sums.wrapping_sum(terms).astype(np.int64), rows.length)
            for floor, rest in (sums.integer_means(terms), wrapped):
                yield from (Estimate(floor), Estimate(floor + (rest > 0)))

        return [rows.bounded("the mean", enclose, terms, others, undefined)]

    def telling(self, typing: Typing, places: Array, length: int, stream: Stream) -> Array:
        dtype, count = typing[0], len(places)
        if DTYPES[dtype].kind in ("bool", "integer"):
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


class RunningSum(Sum):
    def truths(self, rows: Rows) -> list[Truth] | None:
        def enclose(terms: Array) -> Enclosure:
            if _is_whole(terms):
                return exactly(scans.wrapping(terms, np.add))
            return by_parts(scans.running_sum, terms, accumulator_of(rows.dtype))

        terms, undefined = rows.cast()
        return [rows.bounded("the running sum", enclose, terms, undefined=undefined)]

    def telling(self, typing: Typing, places: Array, length: int, stream: Stream) -> Array:
        """The steps between small whole numbers, odd and even in turn. So no term and no carry is 0."""
        half = max(min(rows_for.largest_exact_term(typing, length), 60) // 2, 1)
        prefixes = 2 * whole_numbers(1, half, (len(places), length), stream)
        prefixes[:, ::2] -= 1
        return rows_for.as_dtype(np.diff(prefixes, axis=1, prepend=np.int32(0)), typing[0])

    def own_batches(self, typing: Typing) -> dict[str, Batches]:
        def cancelling(typing: Typing, places: Array, length: int, stream: Stream) -> list[Array]:
            return [Sum().telling(typing, places, length, stream)]

        return super().own_batches(typing) | ({"cancelling": cancelling} if typing[0] in FLOATS else {})


class RunningProduct(Fold):
    def truths(self, rows: Rows) -> list[Truth] | None:
        def enclose(factors: Array) -> Enclosure:
            if _is_whole(factors):
                return exactly(scans.wrapping(factors, np.multiply))
            return scans.running_product(exactly_wide(factors), accumulator_of(rows.dtype))

        factors, undefined = rows.cast()
        if factors.dtype.kind == "c":
            return None
        return [rows.bounded("the running product", enclose, factors, undefined=undefined)]

    def telling(self, typing: Typing, places: Array, length: int, stream: Stream) -> Array:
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
            yield rows_for.planted(self.telling(typing, places, length, stream), places, 0)
            if typing[0] in FLOATS:
                # The product leaves the range of float16, and comes back.
                steps = np.array([[10, 10, -10, -10], [-14, -14, 14, 14]], np.int32)
                yield convert(np.ldexp(1.0, steps[:, np.arange(length) % 4]), typing[0])

        return {"zeros": zeros}
