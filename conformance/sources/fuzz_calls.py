"""Draws whole Calls from Hypothesis."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from hypothesis import strategies as st

from cases.abi.call import Call, Shape, Signature
from cases.abi.dtypes import FLOATS, Array
from cases.checks import compose
from cases.families.base import Pair, Problem
from cases.inputs import numbers
from cases.inputs.numbers import Span
from cases.inputs.randomness import Chooser, Stream
from cases.operators import OPERATOR_OF
from oracles.formats import FORMATS

T = TypeVar("T")
_integers = functools.lru_cache(maxsize=4096)(st.integers)


class Drawn:
    """A Chooser whose choices Hypothesis makes, and so can vary on its way toward larger errors."""

    def __init__(self, data: st.DataObject) -> None:
        self._data = data

    def integer(self, low: int, high: int) -> int:
        return self._data.draw(_integers(low, high)) if high > low else low

    def pick(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]


@dataclass
class CallSource:
    signature: Signature
    pairs: Sequence[Pair]
    span: Span | None = None
    largest_power: int = 20
    peaks: dict[str, tuple[float, Array]] = field(default_factory=dict)
    """For each dtype, the largest error so far and its input."""

    @functools.cached_property
    def turns(self) -> Iterator[str]:
        """The input dtypes, round and round."""
        return itertools.cycle(dict.fromkeys(pair[0] for pair in self.pairs))

    def draw(self, choose: Chooser, dtype: str | None = None) -> Call:
        operator = OPERATOR_OF[self.signature.api]
        pairs = [pair for pair in self.pairs if dtype in (None, pair[0])]
        # A dtype into itself has a kernel of its own, and float32 has the most to hide.
        own = [pair for pair in pairs if pair[0] == pair[1]]
        pair = choose.pick([pair for pair in own if pair[0] == "float32"] * len(pairs) + own * 3 + pairs)
        stream = Stream(choose.integer(0, 2**32))
        mistakes = 0 if self.span else choose.pick((0, 0, 0, 0, 0, 1, 1, 2))
        shape = compose.draw_shape(operator, choose, 48) if mistakes else self._shape(choose, stream)
        values = self._values(pair, math.prod(shape), choose, stream).reshape(shape)
        problem = Problem(values, operator.draw_attributes(shape, pair[0], choose))
        call = operator.build(
            self.signature, pair, problem, *compose.draw_layouts(choose, len(shape), self.signature.in_place)
        )
        for _ in range(mistakes):
            call = compose.spoil(operator, call, choose)
        return call

    def _shape(self, choose: Chooser, stream: Stream) -> Shape:
        operator = OPERATOR_OF[self.signature.api]
        size = choose.pick(
            ("small", "small", "medium", "medium", "large", "large", "large", "small", "medium", "empty")
        )
        if size == "large":
            power = choose.integer(12, self.largest_power)
            return operator.shape_of_size(
                stream.pick((2**power - 1, 2**power, 2**power + 1, stream.integer(2**power // 2, 2**power)))
            )
        if size == "empty":
            return choose.pick(operator.empty_shapes())
        return compose.draw_shape(operator, choose, 300 if size == "small" else 2**14)

    def _values(self, pair: Pair, count: int, choose: Chooser, stream: Stream) -> Array:
        dtype = pair[0]
        values = OPERATOR_OF[self.signature.api].draw_values(pair, count, choose, stream, self.span)
        # Drawn whether or not there is a peak yet: the same choices must always lead to the same draws.
        zoom = (
            choose.integer(-2 * FORMATS[dtype].precision, FORMATS[dtype].precision) if dtype in FLOATS else 0
        )
        if zoom > 0 and dtype in self.peaks:
            peak = self.peaks[dtype][1]
            centre = numbers.pattern(dtype, abs(float(peak[0])))
            first, last = numbers.patterns_within(dtype, self.span or (0, math.inf))
            first, last = max(first, centre - 2**zoom), min(last, centre + 2**zoom)
            return numbers.from_patterns(
                dtype, first + stream.below(last - first + 1, count), bool(peak[0] < 0)
            )
        return values
