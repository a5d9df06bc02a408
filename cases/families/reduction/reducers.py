"""A Fold is what an operator computes from each row. Its family says which elements make a row."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cases.abi.call import Typing
from cases.abi.dtypes import DTYPES, FLOATS, Array, convert, numeric
from cases.abi.products import Target
from cases.declaring.truths import Bounded, Estimate, Truth
from cases.inputs import operands as values_for
from cases.inputs import rows as rows_for
from cases.inputs.randomness import Stream
from cases.rules import deviations
from cases.rules.deviations import Deviation
from oracles.casts import cast, flushed, format_of, is_castable, widen
from oracles.formats import Format
from oracles.scans import so_far
from oracles.sums import Enclosure

Batches = Callable[[Typing, Array, int, Stream], Iterable[Array]]
"""Given one place for each row and the rows' length, arrays of rows."""


def _as_it_is(values: Array) -> Array:
    return values


@dataclass(frozen=True)
class Rows:
    """A call as a fold sees it."""

    values: Array
    dtype: str
    """The one that the call asks for: its dtype argument, or else its first output's."""
    outs: tuple[str, ...]
    target: Target
    correction: int = 0
    running: bool = False
    """There is a result for each prefix of a row."""
    to_output: Callable[[Array], Array] = _as_it_is
    """Puts results in the order of the output's elements."""
    from_output: Callable[[Array], Array] = _as_it_is
    unpromised: Array | None = None
    """The elements with which the page promises no accuracy."""

    @property
    def length(self) -> int:
        return int(self.values.shape[1])

    def reached_by(self, marks: Array) -> Array:
        """The results that a marked element goes into."""
        return so_far(marks) if self.running else np.asarray(marks.any(axis=1))

    def cast(self) -> tuple[Array, Array | bool]:
        """The values in `dtype`, and the results that an undefined cast goes into."""
        dtype = DTYPES["complex64" if self.dtype == "complex32" else self.dtype].numpy
        may_fail = dtype.kind in "iu" and self.values.dtype.kind not in "iub"
        return cast(self.values, dtype), may_fail and self.reached_by(~is_castable(self.values, dtype))

    def estimate(self, enclosure: Enclosure, deviation: Deviation | None = None) -> Estimate:
        radius = enclosure.radius
        return Estimate(
            self.to_output(enclosure.centre), self.to_output(radius) if radius.any() else 0, deviation
        )

    def bounded(
        self,
        what: str,
        enclose: Callable[[Array], Enclosure],
        values: Array,
        others: Callable[[Enclosure], Iterable[Estimate]] = lambda first: (),
        undefined: Array | bool = False,
    ) -> Bounded:
        """Adds what holds for every fold: flushed subnormals, and no Inf or NaN under saturation."""
        first, fmt = enclose(values), format_of(self.values.dtype)
        undefined = first.undefined | undefined
        if self.target.saturating and fmt:
            undefined = undefined | self.reached_by(~np.isfinite(self.values)).reshape(undefined.shape)

        def readings() -> Iterator[Estimate]:
            yield from others(first)
            if fmt and values.dtype.kind not in "iubc":
                yield self.estimate(enclose(flushed(values, fmt)), deviations.SUBNORMAL_LOST)

        undefined = self.to_output(undefined)
        return Bounded(
            what, self.estimate(first), readings, self.length, undefined, unpromised=self.outside()
        )

    def outside(self) -> Array | None:
        """The results for which the page promises no accuracy."""
        return None if self.unpromised is None else self.to_output(self.reached_by(self.unpromised))


def exactly(results: Array) -> Enclosure:
    return Enclosure(results, np.zeros(()), np.zeros(results.shape, np.bool_))


def by_parts(enclose: Callable[[Array, Format], Enclosure], values: Array, accumulator: Format) -> Enclosure:
    """For a linear function of real or complex rows."""
    if values.dtype.kind != "c":
        return enclose(widen(values, np.float64), accumulator)
    real, imaginary = (enclose(widen(part, np.float64), accumulator) for part in (values.real, values.imag))
    centre = np.empty(real.centre.shape, np.result_type(real.centre, imaginary.centre, np.complex128))
    centre.real, centre.imag = real.centre, imaginary.centre
    return Enclosure(centre, np.maximum(real.radius, imaginary.radius), real.undefined | imaginary.undefined)


def rounded_to(fmt: Format, enclosure: Enclosure) -> Iterator[Enclosure]:
    """What a result may be that was stored in this format on its way to a wider output."""
    if enclosure.centre.dtype.kind == "c":
        yield Enclosure(
            enclosure.centre, enclosure.radius + fmt.ulps(np.abs(enclosure.centre)), enclosure.undefined
        )
        return
    with np.errstate(all="ignore"):
        low, high = (fmt.rounded(enclosure.centre + sign * enclosure.radius) for sign in (-1, 1))
        yield from (exactly(low), exactly(high))
        yield Enclosure((low + high) / 2, np.nan_to_num((high - low) / 2, posinf=0), enclosure.undefined)


class Fold(ABC):
    needs_an_element: ClassVar[bool] = False
    """An empty row has no result."""

    @abstractmethod
    def truths(self, rows: Rows) -> list[Truth] | None:
        """One for each output."""

    @abstractmethod
    def telling(self, typing: Typing, places: Array, length: int, stream: Stream) -> Array:
        """Rows that every sound algorithm gets right. Each shows the loss of the element at its place."""

    def rough(self, typing: Typing, count: int, length: int, stream: Stream) -> Array:
        """Rows on which the order of evaluation and the width of the arithmetic show."""
        return rows_for.moderate(typing[0], count, length, stream)

    def own_batches(self, typing: Typing) -> dict[str, Batches]:
        return {}

    def natural_output(self, dtype: str) -> str:
        return dtype

    def batches(self, typing: Typing) -> dict[str, Batches]:
        """The value checks, by name."""
        found: dict[str, Batches] = {
            "seams": lambda *arguments: [self.telling(*arguments)],
            "random": lambda typing, places, length, stream: [
                self.rough(typing, len(places), length, stream)
            ],
        }
        return (
            found | ({"specials": self._specials} if typing[0] in FLOATS else {}) | self.own_batches(typing)
        )

    def _specials(self, typing: Typing, places: Array, length: int, stream: Stream) -> Iterator[Array]:
        """NaN at each place. Then an infinity there, two special values, and rows of nothing else."""
        dtype, count = typing[0], len(places)
        specials = convert([math.nan, math.inf, -math.inf], dtype)
        yield rows_for.planted(self.telling(typing, places, length, stream), places, specials[0])
        rows = rows_for.planted(
            self.telling(typing, places, length, stream), places, stream.choices(specials[1:], count)
        )
        twice = rows[::2]
        rows_for.planted(twice, stream.below(length, len(twice)), stream.choices(specials, len(twice)))
        yield rows
        yield np.repeat(specials[:, None], length, axis=1)

    def edge_rows(self, typing: Typing, most: int, stream: Stream) -> Iterator[Array]:
        """The first `most` edges of the dtype, alone and in pairs, and values beside their neighbours."""
        dtype = typing[0]
        edges = values_for.edges(dtype)[:most]
        yield np.stack(values_for.crossed(edges, edges), -1)
        yield edges[:, None]
        if dtype != "complex32":
            values = numeric(values_for.spread(dtype, 8 * most, stream), dtype)
            yield np.stack([values, values_for.near(values, dtype, dtype, stream)], -1)
