"""What the operators that fold rows have in common: their value checks, and how their inputs are drawn."""

from __future__ import annotations

import functools
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from cases.abi.call import Operands, Shape, Typing
from cases.abi.dtypes import DTYPES, FLOATS, Array
from cases.declaring.parts import Problems
from cases.families.base import Family
from cases.families.reduction.reducers import Batches, Fold
from cases.inputs import numbers
from cases.inputs import rows as rows_for
from cases.inputs.levels import Level, by_level
from cases.inputs.numbers import Span
from cases.inputs.randomness import Chooser, First, Stream

MakeRows = Callable[[int, int], Array]
"""Given their number and their length, which are both above 0."""
_BATCH_ELEMENTS = 2**15
_DISTINCT_ROWS = 4093  # a prime, so that no tile is a multiple of it
_SHORT = (1, 2, 3, 8, 33, 256, 301)
_LONG = (2049, 4096, 2**16, 70001)
_MILLIONS = (2**21, 2**20 + 77)


@dataclass(frozen=True, eq=False)
class Folding(Family):
    fold: Fold

    @abstractmethod
    def filled(self, typing: Typing, shape: Shape, make: MakeRows, choose: Chooser) -> Operands:
        """Valid operands whose first input has this shape, and whose rows come from `make`."""

    @abstractmethod
    def arranged(self, typing: Typing, rows: Array, most: int, stream: Stream) -> Iterable[Operands]:
        """Operands that have these rows. If each row needs a call of its own, only `most` are chosen."""

    def lengths(self, typing: Typing, name: str, level: Level) -> tuple[int, ...]:
        """Of the rows in one value check."""
        leads = typing[0] in (self.plain_typing[0], "float16")
        if name != "seams":
            long = (4099,) * (DTYPES[typing[0]].size == 2 or leads)
            long += {"uniform": (2**16,), "one-term": (2**18 + 3,) * leads}.get(name, ())
            return by_level(level, (7, 300), (2, 7, 32, 300, *long), (*_SHORT, *_LONG))
        millions = _MILLIONS[: 2 if typing == self.plain_typing else leads]
        # Past 2^24, float32 can no longer count the elements.
        beyond = (2**24 + 33,) * (typing == self.plain_typing)
        standard = (*_SHORT, *(_LONG if leads else _LONG[::3]), *millions)
        return by_level(level, (7, 256, 2049), standard, (*_SHORT, *_LONG, *_MILLIONS, *beyond))

    def natural_output(self, dtype: str) -> str:
        return self.fold.natural_output(dtype)

    def telling_rows(self, typing: Typing, stream: Stream) -> MakeRows:
        def make(count: int, length: int) -> Array:
            places = rows_for.likely_places(min(count, _DISTINCT_ROWS), length, typing[0], stream)
            rows = self.fold.telling(typing, places, length, stream)
            return rows if len(rows) == count else np.tile(rows, (-(-count // len(rows)), 1))[:count]

        return make

    def sample(self, typing: Typing, count: int, stream: Stream) -> Array:
        return self.telling_rows(typing, stream)(1, max(count, 1))[0, :count]

    def draw(self, typing: Typing, shape: Shape, choose: Chooser, stream: Stream) -> Operands:
        return self.filled(typing, shape, self.telling_rows(typing, stream), choose)

    def order_sensitive(self, typing: Typing, shape: Shape, stream: Stream) -> Operands:
        return self.filled(typing, shape, functools.partial(self.fold.rough, typing, stream=stream), First())

    def fuzzed(
        self, typing: Typing, shape: Shape, choose: Chooser, stream: Stream, span: Span | None
    ) -> Operands:
        dtype, recipe = typing[0], choose.pick(list(self.fold.batches(typing).values()))
        first, last = numbers.patterns_within(dtype, span) if span and dtype in FLOATS else (1, 0)

        def make(count: int, length: int) -> Array:
            if first <= last:
                return numbers.between(dtype, first, last, count * length, stream).reshape(count, length)
            places = rows_for.likely_places(count, length, dtype, stream)
            rows = stream.pick(list(recipe(typing, places, length, stream)))
            return rows if len(rows) == count else np.asarray(rows[stream.below(len(rows), count)])

        return self.filled(typing, shape, make, choose)

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        def problems(name: str, batches: Batches, stream: Stream) -> Iterator[Operands]:
            budget = _BATCH_ELEMENTS * (4 if name == "seams" else 1) * by_level(level, 1, 1, 16)
            for length in self.lengths(typing, name, level):
                seams, room = rows_for.seams(length, typing[0]), max(budget // length, 1)
                places = np.concatenate([seams[-1:], stream.shuffled(seams[:-1])])
                places = np.resize(places, min(max(len(places), 6), room))
                for rows in batches(typing, places, length, stream):
                    most = by_level(level, 2, 8 if name == "seams" else 3, 64)
                    yield from self.arranged(typing, rows, most, stream)

        def edges(stream: Stream) -> Iterator[Operands]:
            for rows in self.fold.edge_rows(typing, 40, stream):
                yield from self.arranged(typing, rows, by_level(level, 4, 16, 2000), stream)

        batches = self.fold.batches(typing)
        return {name: functools.partial(problems, name, each) for name, each in batches.items()} | {
            "edges": edges
        }

    def hard_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        pairs = next(self.fold.edge_rows(typing, 16, stream))
        for rows in (pairs, self.fold.rough(typing, 12, 5, stream)):
            yield from self.arranged(typing, rows, 2, stream)
