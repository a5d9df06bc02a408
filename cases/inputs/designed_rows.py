"""Rows that show the usual faults of a kernel that adds up terms, where random data would not."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from cases.abi.call import Typing
from cases.abi.dtypes import DTYPES, FLOATS, Array, convert, numeric
from cases.inputs import numbers, portable
from cases.inputs import operands as values_for
from cases.inputs import rows as rows_for
from cases.inputs.levels import Level, by_level
from cases.inputs.randomness import Stream
from cases.inputs.rows import whole_numbers
from oracles.formats import FORMATS

Batches = Callable[[Typing, Array, int, Stream], Iterable[Array]]
"""Given one place for each row and the rows' length, arrays of rows in the typing's first dtype."""

_CARRIER = 30  # exp of its negative is below every roundoff, and its square outweighs a thousand small terms
_COMBS = 32
_THIRTEEN_BITS = 4097  # TF32 and HF32 cannot hold it


def _normal(count: int, length: int, stream: Stream) -> Array:
    return numbers.periodic(stream.normal(min(count * length, 2**14)), count * length, stream).reshape(
        count, length
    )


def _small_whole(count: int, length: int, stream: Stream) -> Array:
    """From -3 to 3, without 0."""
    values = whole_numbers(-2, 3, (count, length), stream)
    return np.asarray(values - (values <= 0))


class DesignedRows:
    """A row holds the elements of one tensor that go into one result. A record may bring rows of its own."""

    takes_turns = False
    """At each length, only one input besides the first gets the rows. It is for records with many inputs."""

    def exact(self, typing: Typing, places: Array, length: int, stream: Stream) -> Array:
        """Rows that every sound algorithm gets right, and that show the loss of the element at each place.

        Small whole numbers add exactly. Where no step is exact, a few large terms carry a row.
        """
        dtype, count = typing[0], len(places)
        rows = _small_whole(count, length, stream)
        if dtype in FLOATS and length > 8:
            height = max(_CARRIER, min(math.isqrt(length), 200))
            carried = rows[stream.integer(0, 1) if count > 1 else 0 :: 2]
            likely = rows_for.likely_places(len(carried), length, dtype, stream)
            for where in (0, likely, length - 1, places[: len(carried)]):
                rows_for.planted(carried, where, whole_numbers(height, height + 1, (len(carried),), stream))
        return rows_for.as_dtype(rows if rows_for.is_signed(dtype) else np.abs(rows), dtype)

    def rough(self, typing: Typing, count: int, length: int, stream: Stream) -> Array:
        """Rows on which the order of evaluation and the width of the arithmetic show."""
        if typing[0] in FLOATS:
            return convert(_normal(count, length, stream), typing[0])
        return rows_for.moderate(typing[0], count, length, stream)

    def beside(self, name: str, dtype: str, count: int, stream: Stream) -> Array:
        """Flat values for the other tensors of a call that has rows of the batch of this name."""
        if name in ("seams", "many-bits") or DTYPES[dtype].kind == "complex":
            values = _small_whole(1, count, stream)
            return rows_for.as_dtype(values if rows_for.is_signed(dtype) else np.abs(values), dtype).ravel()
        values = self.rough((dtype,), 1, count, stream).ravel()
        return np.abs(values) if name == "one-sign" else values

    def own_batches(self, typing: Typing) -> dict[str, Batches]:
        if typing[0] not in FLOATS:
            return {}
        found: dict[str, Batches] = {"one-sign": _one_sign, "large-mean": _large_mean, "scales": _scales}
        found["sparse"] = _sparse
        return found | ({"many-bits": _many_bits} if typing[0] == "float32" else {})

    def batches(self, typing: Typing) -> dict[str, Batches]:
        """The value checks, by name."""
        found: dict[str, Batches] = {
            "seams": lambda *arguments: [self.exact(*arguments)],
            "random": lambda typing, places, length, stream: [
                self.rough(typing, len(places), length, stream)
            ],
        }
        return (
            found | ({"specials": self._specials} if typing[0] in FLOATS else {}) | self.own_batches(typing)
        )

    def lengths(self, name: str, level: Level, is_usual: bool) -> tuple[int, ...]:
        """Of the rows in one value check. The usual dtypes get the longest."""
        if name != "seams":
            return by_level(
                level, (7, 300), (2, 7, 32, 300, 4099, 2**14), (1, 2, 3, 8, 33, 256, 301, 4099, 70001)
            )
        longest = (2**16, 2**20 + 77) if is_usual else ()
        standard = (1, 2, 3, 8, 33, 256, 301, 2049, 4096, 70001, *longest)
        return by_level(level, (7, 256, 2049), standard, (*standard, 2**21))

    def _specials(self, typing: Typing, places: Array, length: int, stream: Stream) -> Iterator[Array]:
        """NaN at each place. Then an infinity there, two special values, and rows of nothing else."""
        dtype, count = typing[0], len(places)
        specials = convert([math.nan, math.inf, -math.inf], dtype)
        yield rows_for.planted(self.exact(typing, places, length, stream), places, specials[0])
        rows = rows_for.planted(
            self.exact(typing, places, length, stream), places, stream.choices(specials[1:], count)
        )
        twice = rows[::2]
        rows_for.planted(twice, stream.below(length, len(twice)), stream.choices(specials, len(twice)))
        yield rows
        yield np.repeat(specials[:, None], length, axis=1)
        yield self._masked(typing, length, stream)

    def _masked(self, typing: Typing, length: int, stream: Stream) -> Array:
        """A long masked run before or after a few live values, as attention's scores have."""
        rows, live = self.rough(typing, 4, length, stream), max(min(length // 4, 3), 1)
        for row, mask in enumerate((-math.inf, -FORMATS[typing[0]].largest)):
            rows[2 * row, :-live] = rows[2 * row + 1, live:] = convert(mask, typing[0])
        return rows

    def edge_rows(self, typing: Typing, most: int, stream: Stream) -> Iterator[Array]:
        """The first `most` edges of the dtype, alone and in pairs, and values beside their neighbours."""
        dtype = typing[0]
        edges = values_for.edges(dtype)[:most]
        yield np.stack(values_for.crossed(edges, edges), -1)
        yield edges[:, None]
        if dtype != "complex32":
            values = numeric(values_for.spread(dtype, 8 * most, stream), dtype)
            yield np.stack([values, values_for.near(values, dtype, dtype, stream)], -1)


def _one_sign(typing: Typing, places: Array, length: int, stream: Stream) -> Iterator[Array]:
    """A narrow accumulator stops growing on these, and rounds the same way again and again."""
    levels = np.array([1, 3, 2.0**-10, 0.1])[:, None] + np.zeros(length)
    yield convert(np.concatenate([levels, stream.uniform(2 * length).reshape(2, length)]), typing[0])


def _large_mean(typing: Typing, places: Array, length: int, stream: Stream) -> Iterator[Array]:
    """The mean of squares less the squared mean loses every digit here. The last row is constant."""
    fmt, count = FORMATS[typing[0]], 12
    # On a long row, sound kernels too lose every digit to the largest means.
    least, most = (12, 13) if length > 1024 and typing[0] == "float32" else (9, 17)
    bits = np.minimum(whole_numbers(least, most, (count, 1), stream), fmt.precision - 1)
    means = np.ldexp(stream.uniform(count, 1, 1.9)[:, None], bits) * stream.signs(count)[:, None]
    rows = np.rint(means) + whole_numbers(-2, 2, (count, length), stream)
    # A narrow dtype has too few digits for that, unless only one element differs from the others.
    rows[::2] = rows[::2, :1]
    rows[::2, -1] += 1
    rows[-1] = means[-1] / 3
    yield convert(rows, typing[0])


def _scales(typing: Typing, places: Array, length: int, stream: Stream) -> Iterator[Array]:
    """Near the root of an epsilon, past where exp or a float16 square overflows, and far below 0."""
    scales = np.array([1e-6, 3e-5, 1e-3, 3e-3, 0.05, 8, 30, 300, 4000, 1, 1, 1])[:, None]
    offsets = np.array([*[0] * 9, 100, -100, -1000])[:, None]
    yield convert(_normal(len(scales), length, stream) * scales + offsets, typing[0])
    yield convert(
        portable.exp2(stream.uniform(2 * length, -20, 7)) * stream.signs(2 * length), typing[0]
    ).reshape(2, -1)


def _sparse(typing: Typing, places: Array, length: int, stream: Stream) -> Iterator[Array]:
    """Zeros add no error, so a long row gets the tight bound of a short one."""
    rows, few = np.zeros((12, length)), min(length, 3)
    for row in rows:
        row[stream.below(length, few)] = stream.normal(few)
    yield convert(rows, typing[0])
    # Each place carries one of these rows with each sign, so that a term is missed wherever it is lost.
    turn, row = np.divmod(np.arange(length), min(length, _COMBS))
    combs = np.where(row == np.arange(min(length, _COMBS))[:, None], _CARRIER * (-1) ** turn, 0)
    yield convert(np.concatenate([combs, -combs]), typing[0])


def _many_bits(typing: Typing, places: Array, length: int, stream: Stream) -> Iterator[Array]:
    rows = _small_whole(len(places), length, stream)
    yield convert(rows_for.planted(rows, places, _THIRTEEN_BITS), typing[0])
