"""Operators that pick the largest or smallest element along one dimension, and say where it is."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from cases.abi.call import Call, Operands, Shape, Typing
from cases.abi.dtypes import DTYPES, FLOATS, Array, convert
from cases.families.base import Operator, Problems
from cases.families.truth import Bounded, Estimate, Indexed, Truth
from cases.inputs import boundaries, numbers
from cases.inputs import operands as values_for
from cases.inputs.levels import Level, by_level
from cases.inputs.randomness import Chooser, Stream
from cases.rules import deviations
from oracles import extremes


def axis_of(dim: int, rank: int) -> int | None:
    """None if dim is out of range. A tensor of rank 0 counts as one of rank 1."""
    return dim % max(rank, 1) if -max(rank, 1) <= dim < max(rank, 1) else None


@dataclass(frozen=True, eq=False)
class Selection(Operator):
    """Its operands are self, dim and keepdim. Its outputs are the values and then their indices."""

    _: KW_ONLY
    largest: bool

    FLAWS: ClassVar[Mapping[str, str]] = {
        "dim": "dim is out of range",
        "empty-axis": "the dimension to reduce is empty",
    }

    def flaws(self, operands: Operands) -> Iterable[str]:
        values, dim, _ = operands
        axis = axis_of(dim, values.ndim)
        return ["dim"] if axis is None else ["empty-axis"] * (values.shape[axis : axis + 1] == (0,))

    def out_shapes(self, operands: Operands) -> list[Shape]:
        values, dim, keep = operands
        axis, shape = dim % max(values.ndim, 1), values.shape
        return [(*shape[:axis], *[1] * (keep and bool(shape)), *shape[axis + 1 :])] * 2

    def truth(self, call: Call) -> list[Truth] | None:
        values, dim, _ = call.operands
        if DTYPES[call.input.dtype].kind == "complex":
            return None
        rows = extremes.rows_along(values, dim)
        best = extremes.extreme(rows, self.largest)

        def without_nan() -> list[Estimate]:
            return [
                Estimate(
                    extremes.extreme(rows, self.largest, skip_nan=True).values,
                    deviation=deviations.NAN_SKIPPED,
                )
            ]

        return [
            Bounded(
                "the largest" if self.largest else "the smallest",
                Estimate(best.values),
                without_nan,
                rows.shape[1],
            ),
            Indexed(best.indices, lambda results: extremes.point_at(rows, results[1], results[0])),
        ]

    def sample(self, typing: Typing, count: int, stream: Stream) -> Array:
        return values_for.spread(typing[0], count, stream)

    def complete(self, typing: Typing, values: Array, choose: Chooser, stream: Stream) -> Operands:
        axes = [axis for axis, size in enumerate(values.shape) if size] or [0]
        return values, choose.pick(axes) - values.ndim * choose.integer(0, 1), choose.integer(0, 1) == 1

    def fit(self, operands: Operands) -> Operands:
        values, dim, keep = operands
        return values, -1 if axis_of(dim, values.ndim) is None else dim, keep

    def edge_problems(self, typing: Typing, shape: Shape, stream: Stream) -> Iterator[Operands]:
        values = numbers.harmless(typing[0], shape)
        dims = (*range(-len(shape) - 1, len(shape) + 1), 2**32, -(2**63))
        return ((values, dim, keep) for dim in dims for keep in (False, True))

    def _planted(
        self, dtype: str, length: int, places: Sequence[Sequence[int]], special: float | None, stream: Stream
    ) -> Array:
        """One row for each item of `places`, with its winner at those places. No row holds 0, an idle lane's value."""
        sign = 1 if self.largest else -1
        base = stream.below(40, len(places) * length).reshape(len(places), length) + 2
        negative = DTYPES[dtype].numpy.kind not in "ub"
        rows = (
            -sign * base
            if negative
            else 50 - sign * base
            if dtype != "bool"
            else np.full(base.shape, not self.largest)
        )
        values = convert(rows, dtype)
        for row, where in enumerate(places):
            winner = -sign if negative else 50 if dtype != "bool" else self.largest
            values[row, list(where)] = convert(winner if special is None else special, dtype)
        return values

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        dtype = typing[0]
        lengths = by_level(
            level, (7, 300), (1, 2, 7, 33, 300, 2049, 70001), (1, 2, 7, 33, 300, 2049, 70001, 2**20 + 1)
        )

        def problems(pair_up: bool, specials: Sequence[float | None]) -> Problems:
            def make(stream: Stream) -> Iterator[Operands]:
                for length in lengths:
                    seams = sorted({0, length - 1, *boundaries.seams(length, DTYPES[dtype].size)})
                    seams = seams if length < 2**12 else [seams[-1], *(stream.pick(seams) for _ in range(5))]
                    places = [[seam, *[stream.pick(seams)] * pair_up] for seam in seams]
                    for special in specials:
                        rows = self._planted(dtype, length, places, special, stream)
                        yield from (
                            (rows, 1, False),
                            (np.ascontiguousarray(rows.T), 0, True),
                            (rows[-1], -1, False),
                        )

            return make

        def edges(stream: Stream) -> Iterator[Operands]:
            yield from self.hard_problems(typing, stream)

        sets = {"winners": problems(False, [None]), "ties": problems(True, [None]), "edges": edges}
        return sets | (
            {"specials": problems(True, [math.nan, math.inf, -math.inf])} if dtype in FLOATS else {}
        )

    def hard_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        edges = values_for.edges(typing[0])
        yield np.stack(values_for.crossed(edges, edges), -1), -1, False
        values = values_for.spread(typing[0], 500, stream)
        yield np.stack([values, values_for.near(values, typing[0], typing[0], stream)]), 0, False
