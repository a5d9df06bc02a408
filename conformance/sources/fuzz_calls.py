"""Draws whole Calls from Hypothesis."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from hypothesis import strategies as st

from cases.abi.call import Call, Operands, Shape, Typing
from cases.abi.dtypes import FLOATS, Array
from cases.checks import compose
from cases.declaring.building import arrays_in
from cases.declaring.operator import Operator
from cases.importers.recipe import Case
from cases.inputs import numbers
from cases.inputs.numbers import Span
from cases.inputs.randomness import Chooser, Stream
from cases.models.filling import CaseCalls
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
    operator: Operator
    dtypes: Sequence[str]
    """Of the first input."""
    span: Span | None = None
    largest_power: int = 20
    peaks: dict[str, tuple[float, Array]] = field(default_factory=dict)
    """For each dtype, the largest error so far and its input."""
    starts: Sequence[Case] = ()
    """A model's cases. With these, each call is one of them, or lies near one."""

    @functools.cached_property
    def turns(self) -> Iterator[str]:
        """The input dtypes, round and round."""
        return itertools.cycle(self.dtypes)

    def _typing(self, choose: Chooser, dtype: str | None) -> Typing:
        """A dtype's natural typing has a kernel of its own, and float32 has the most to hide."""
        operator = self.operator
        favoured = ["float32"] * len(self.dtypes) if "float32" in self.dtypes else []
        dtype = dtype or choose.pick([*favoured, *self.dtypes])
        if choose.integer(0, 3) < (1 if operator.mode_typings else 3):
            return operator.typing_for(dtype)
        return choose.pick([typing for typing in operator.typings_around(dtype) if operator.is_valid(typing)])

    def _near_the_model(self, choose: Chooser, dtype: str | None, stream: Stream) -> Call:
        """Its shapes with other values, or its attributes with fewer rows or with one size off by one."""
        operator = self.operator
        case = choose.pick([each for each in self.starts if dtype in (None, each.dtypes()[0])])
        start, style = CaseCalls(case, operator), choose.integer(0, 3)
        shape = list(start.first_shape)
        if style < 2 and sum(each.size for each in arrays_in(start.operands)) <= 2**self.largest_power:
            return start.built(
                start.like_the_model(stream)
                if style
                else operator.inputs.refilled(start.typing, start.operands, stream, exact=False)
            )
        for axis in range(len(shape)):
            while math.prod(shape) > 2 ** (self.largest_power - 3) and shape[axis] > 1:
                shape[axis] //= 2
        if shape and style == 3:
            shape[choose.integer(0, len(shape) - 1)] += choose.pick((1, -1))
        drawn = operator.inputs.fuzzed(start.typing, tuple(shape), choose, stream, self.span)
        operands = operator.with_attributes_of(start.operands, drawn)
        operands = (
            drawn
            if any(operator.shapes.flaws(operands))
            else operator.inputs.without_undefined(start.typing, operands)
        )
        return operator.build(start.typing, operands, *compose.draw_layouts(operator, choose, len(shape)))

    def draw(self, choose: Chooser, dtype: str | None = None) -> Call:
        if self.starts:
            return self._near_the_model(choose, dtype, Stream(choose.integer(0, 2**32)))
        operator, typing = self.operator, self._typing(choose, dtype)
        stream = Stream(choose.integer(0, 2**32))
        mistakes = 0 if self.span else choose.pick((0, 0, 0, 0, 0, 1, 1, 2))
        shape = compose.draw_shape(operator, choose, 48) if mistakes else self._shape(choose, stream)
        operands = self._operands(typing, shape, choose, stream)
        call = operator.build(typing, operands, *compose.draw_layouts(operator, choose, len(shape)))
        for _ in range(mistakes):
            call = compose.spoil(operator, call, choose)
        return call

    def draw_plainly(self, typing: Typing, stream: Stream) -> Call:
        """A dense call without mistakes, which owes nothing to earlier results."""
        shape = compose.draw_shape(self.operator, stream, 2**12)
        return self.operator.build(
            typing, self.operator.inputs.fuzzed(typing, shape, stream, stream, self.span)
        )

    def _shape(self, choose: Chooser, stream: Stream) -> Shape:
        operator = self.operator
        size = choose.pick(
            ("small", "small", "medium", "medium", "large", "large", "large", "small", "medium", "empty")
        )
        if size == "large":
            power = choose.integer(12, self.largest_power)
            return operator.inputs.shape_of_size(
                stream.pick((2**power - 1, 2**power, 2**power + 1, stream.integer(2**power // 2, 2**power)))
            )
        if size == "empty":
            return choose.pick(operator.inputs.empty_shapes())
        return compose.draw_shape(operator, choose, 300 if size == "small" else 2**14)

    def _operands(self, typing: Typing, shape: Shape, choose: Chooser, stream: Stream) -> Operands:
        dtype, lead = typing[0], self.operator.lead
        operands = self.operator.inputs.fuzzed(typing, shape, choose, stream, self.span)
        # Drawn whether or not there is a peak yet: the same choices must always lead to the same draws.
        zoom = (
            choose.integer(-2 * FORMATS[dtype].precision, FORMATS[dtype].precision) if dtype in FLOATS else 0
        )
        if zoom > 0 and dtype in self.peaks:
            peak = self.peaks[dtype][1]
            centre = numbers.pattern(dtype, abs(float(peak[0])))
            first, last = numbers.patterns_within(dtype, self.span or (0, math.inf))
            first, last = max(first, centre - 2**zoom), min(last, centre + 2**zoom)
            patterns = first + stream.below(max(last - first, 0) + 1, math.prod(shape))
            values = numbers.from_patterns(dtype, patterns, bool(peak[0] < 0)).reshape(shape)
            zoomed = (values, *operands[lead][1:]) if isinstance(operands[lead], tuple) else values
            return self.operator.inputs.without_undefined(
                typing, (*operands[:lead], zoomed, *operands[lead + 1 :])
            )
        return operands
