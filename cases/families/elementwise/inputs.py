"""The inputs of an elementwise operator: shapes that broadcast, and values that every function finds hard."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cases.abi.call import TENSOR_KINDS, Call, Operands, Scalar, Shape, Typing
from cases.abi.dtypes import DTYPES, FLOATS, Array, convert
from cases.declaring.operator import Operator
from cases.declaring.parts import AroundTheFirstInput, Problems
from cases.families.elementwise.part import ElementwisePart
from cases.inputs import broadcasting, model_shapes, numbers
from cases.inputs import operands as values_for
from cases.inputs.levels import Level, by_level
from cases.inputs.numbers import Span
from cases.inputs.randomness import Chooser, First, Stream

Columns = Sequence[Array]
"""Flat values of equal length, one array for each operand that has a dtype."""


class ValueSet(NamedTuple):
    """A value check of one record. Both functions take the record's inputs and a typing first."""

    name: str
    problems: Callable[[Any, Typing, Level, Stream], Iterable[Operands]]
    applies: Callable[[Any, Typing], bool] = lambda inputs, typing: True


def assorted(position: int, dtype: str, count: int, stream: Stream) -> Array:
    return numbers.assorted(dtype, count, stream)


@dataclass(frozen=True, eq=False, kw_only=True)
class ElementwiseInputs(ElementwisePart, AroundTheFirstInput):
    """A position counts only the operands that have a dtype."""

    attributes: Sequence[Sequence[Any]] = ()
    """For each operand that is no tensor or scalar, its legal values. The first is the plainest."""
    column: Callable[[int, str, int, Stream], Array] = assorted
    """Given a position, a dtype and a count, a tensor's values for the layout checks."""
    hard: Callable[[Sequence[str], Stream], Iterable[Columns]] | None = None
    """Given the dtypes of the tensors and scalars, the function's own hard places."""
    more_sets: Sequence[ValueSet] = ()
    briefly: Callable[[Any, Typing, Stream], Iterable[Operands]] | None = None
    """In place of `mixed_edges`, for a typing that has no value checks."""
    defined: Callable[[ElementwiseInputs, Typing, Operands], Operands] | None = None
    """Replaces the values that no call may hold."""
    statuses: Callable[[Operator], dict[str, Callable[[], Call]]] = lambda operator: {}
    scalars: Callable[[int, str], Sequence[Scalar]] = lambda _, dtype: values_for.ordinary_scalars(dtype)
    """Given a position and a dtype, a scalar's values for the layout checks."""

    def sample(self, typing: Typing, count: int, stream: Stream) -> Array:
        return self.column(self.data_names.index(self.signature.input), typing[0], count, stream)

    def without_undefined(self, typing: Typing, operands: Operands) -> Operands:
        return self.defined(self, typing, operands) if self.defined else operands

    def edge_calls(self) -> dict[str, Callable[[], Call]]:
        return self.statuses(self.operator)

    def assemble(self, typing: Typing, data: Iterable[Any], choose: Chooser) -> Operands:
        """Operands from a value for each tensor and scalar, with attributes added."""
        given, options = iter(data), iter(self.attributes)
        operands = (
            next(given) if name in self.data_names else choose.pick(next(options))
            for name in self.signature.operands
        )
        return self.without_undefined(typing, tuple(operands))

    def _filled(
        self,
        typing: Typing,
        values: Array,
        choose: Chooser,
        tensor: Callable[[int, str], Array],
        scalar: Callable[[int, str], Scalar],
    ) -> Operands:
        data: list[Array | Scalar] = []
        for k, (name, dtype) in enumerate(zip(self.data_names, self.data_dtypes(typing), strict=True)):
            make = scalar if self.signature.kinds[name] == "scalar" else tensor
            data.append(values if name == self.signature.input else make(k, dtype))
        return self.assemble(typing, data, choose)

    def _other_shape(self, position: int, shape: Shape, choose: Chooser) -> Shape:
        ranks = self.facts.ranks(self.data_names[position]) or range(9)
        if max(ranks) == 0:
            return ()
        is_same = self.facts.of_kind("same-shape") and not self.facts.has_condition("broadcast")
        keeps = is_same or math.prod(shape) > 2**16
        return shape if keeps else broadcasting.reduced(shape, min(ranks), choose)

    def complete(self, typing: Typing, values: Array, choose: Chooser, stream: Stream) -> Operands:
        def tensor(position: int, dtype: str) -> Array:
            shape = self._other_shape(position, values.shape, choose)
            return self.column(position, dtype, math.prod(shape), stream).reshape(shape)

        return self._filled(
            typing, values, choose, tensor, lambda k, dtype: choose.pick(self.scalars(k, dtype))
        )

    def plain(self, typing: Typing, shape: Shape) -> Operands:
        def tensor(position: int, dtype: str) -> Array:
            return numbers.harmless(dtype, self._other_shape(position, shape, First()), position)

        values = numbers.harmless(typing[0], shape)
        return self._filled(
            typing, values, First(), tensor, lambda position, dtype: Scalar.of(dtype, 1 + position)
        )

    def shape_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        tensors = [k for k, name in enumerate(self.data_names) if self.signature.kinds[name] != "scalar"]
        lead = tensors.index(self.data_names.index(self.signature.input))
        for shapes in broadcasting.combinations(
            len(tensors), lead if self.signature.in_place else None, stream
        ):
            shape_at = dict(zip(tensors, shapes, strict=True))
            data = [
                numbers.assorted(dtype, math.prod(shape_at[k]), stream).reshape(shape_at[k])
                if k in shape_at
                else stream.pick(values_for.ordinary_scalars(dtype))
                for k, dtype in enumerate(self.data_dtypes(typing))
            ]
            yield self.assemble(typing, data, stream)

    def model_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        tensors = [
            k for k, name in enumerate(self.signature.operands) if self.signature.kinds[name] in TENSOR_KINDS
        ]
        others = [k for k in tensors if k != self.operator.lead]

        def drawn(whole: Shape, first: Shape, rest: Shape) -> list[Any]:
            operands = list(self.draw(typing, whole, First(), stream))
            for k in tensors:
                if np.shape(operands[k]) == whole:
                    operands[k] = _corner(operands[k], first if k == self.operator.lead else rest)
            return operands

        for whole, first, rest in model_shapes.BROADCASTS if others else ():
            yield self.without_undefined(
                typing, tuple(drawn(whole, whole if self.signature.in_place else first, rest))
            )
        scalars = [self.signature.operands.index(name) for name in self.signature.named("scalar")]
        long: Shape = (2**16 + 7,)
        ways = [(long, long, long)]
        if others:
            ways += [((2, 35), (2, 35), (35,)), ((2, 35), (35,), (2, 35))]
        for turn in range(len(model_shapes.SCALARS)):
            for shapes in ways if scalars else ():
                operands = drawn(*shapes)
                for step, k in enumerate(scalars):
                    operands[k] = Scalar.of(operands[k].dtype, np.roll(model_shapes.SCALARS, -turn)[step])
                yield self.without_undefined(typing, tuple(operands))
            # A library may read a tensor of one element as a scalar, and then take the same fast paths.
            for k, shape in itertools.product(others, ((), (1,))):
                operands = drawn((259,), (259,), (259,))
                operands[k] = convert(np.full(shape, model_shapes.SCALARS[turn]), operands[k].dtype.name)
                yield self.without_undefined(typing, tuple(operands))

    def edge_problems(self, typing: Typing, shape: Shape, stream: Stream) -> Iterator[Operands]:
        operands = self.plain(typing, shape)
        yield operands
        for position, values in enumerate(operands):
            if isinstance(values, np.ndarray) and position != self.operator.lead:
                dtype = typing[self.signature.typed.index(self.signature.operands[position])]
                for other in broadcasting.misfits(shape):
                    yield (*operands[:position], numbers.harmless(dtype, other), *operands[position + 1 :])

    def fuzzed(
        self, typing: Typing, shape: Shape, choose: Chooser, stream: Stream, span: Span | None
    ) -> Operands:
        def column(dtype: str, count: int) -> Array:
            if span and dtype in FLOATS and (ends := numbers.patterns_within(dtype, span))[0] <= ends[1]:
                return numbers.between(dtype, *ends, count, stream)
            values = values_for.spread(dtype, count, stream)
            return np.where(stream.below(8, count), values, stream.choices(values_for.edges(dtype), count))

        values, related = column(typing[0], math.prod(shape)), choose.integer(0, 3) == 3 and not span

        def tensor(position: int, dtype: str) -> Array:
            other = self._other_shape(position, shape, choose)
            if related and other == shape:
                return values_for.near(values, typing[0], dtype, stream).reshape(shape)
            return column(dtype, math.prod(other)).reshape(other)

        def scalar(position: int, dtype: str) -> Scalar:
            return values_for.scalar(dtype, column(dtype, 1)[0])

        return self._filled(typing, values.reshape(shape), choose, tensor, scalar)

    def problems_from(
        self, typing: Typing, columns: Columns, calls: int, stream: Stream
    ) -> Iterator[Operands]:
        """A scalar holds one value for a whole call, so its column gives up to `calls` calls."""
        names, dtypes = self.data_names, self.data_dtypes(typing)
        scalars = [k for k, name in enumerate(names) if self.signature.kinds[name] == "scalar"]
        fixed = [k for k, name in enumerate(names) if k in scalars or self.facts.ranks(name) == (0,)]
        keys, one = np.zeros(len(columns[0]), np.int64), (1,) * (self.operator.ranks[0] - 1)
        for k in fixed:
            bits = np.ascontiguousarray(columns[k]).view(f"V{columns[k].itemsize}")
            keys = keys * len(keys) + np.unique(bits, return_inverse=True)[1]
        firsts = np.sort(np.unique(keys, return_index=True)[1])
        if len(firsts) > calls:
            firsts = firsts[np.sort(stream.shuffled(np.arange(len(firsts)))[:calls])]
        for turn, first in enumerate(firsts):
            rows = keys == keys[first]
            if np.count_nonzero(rows) < 8:  # few elements go with the scalar's value, so others come along
                rows |= np.arange(len(keys)) % max(len(keys) // 2048, 1) == 0
            data: list[Any] = [
                column[first, ...] if k in fixed else column[rows].reshape(*one, -1)
                for k, column in enumerate(columns)
            ]
            for k in scalars:
                data[k] = values_for.scalar(dtypes[k], columns[k][first])
            if fixed:
                yield self.assemble(typing, data, stream if turn else First())
            else:  # there is only one call, so it is made with each attribute
                for number in range(max(map(len, self.attributes), default=1)):
                    yield self.assemble(typing, data, _Nth(number))

    def _edge_columns(self, typing: Typing, most: int) -> Columns:
        dtypes = self.data_dtypes(typing)
        are_bytes = [DTYPES[dtype].size for dtype in dtypes] == [1, 1]
        if are_bytes and most > 2**12 and not self.has_scalar:
            return values_for.crossed(*map(numbers.every_value, dtypes))
        return values_for.crossed(
            *(values_for.edges(dtype)[: int(most ** (1 / len(dtypes)))] for dtype in dtypes)
        )

    def _random_columns(self, typing: Typing, count: int, stream: Stream, related: bool) -> Columns:
        dtypes = self.data_dtypes(typing)
        first = values_for.spread(dtypes[0], count, stream)
        rest = [values_for.spread(dtype, count, stream) for dtype in dtypes[1:]]
        if related and rest:
            rest[0] = values_for.near(first, dtypes[0], dtypes[1], stream)
        return [first, *rest]

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        sets = self._usual_sets(typing, level)
        for each in self.more_sets:
            if each.applies(self, typing):
                sets[each.name] = functools.partial(each.problems, self, typing, level)
        return sets

    def _usual_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        thinning = 4 if self.operator.is_twin else 1
        count = by_level(level, 2**9, 2**13, 2**19) // thinning
        calls = by_level(level, 2, 12, 2000) // min(thinning, 2)
        if DTYPES[typing[0]].size >= 8 or DTYPES[typing[0]].kind == "complex":
            count //= 8

        def edges(stream: Stream) -> Iterator[Operands]:
            columns = self._edge_columns(typing, by_level(level, 2**11, 2**13, 2**20))
            return self.problems_from(typing, columns, calls * 2, stream)

        def random(stream: Stream) -> Iterator[Operands]:
            for related in (False, True):
                columns = self._random_columns(typing, count, stream, related)
                yield from self.problems_from(typing, columns, calls // 8 + 1, stream)

        def hard(stream: Stream) -> Iterator[Operands]:
            for columns in self.hard(self.data_dtypes(typing), stream) if self.hard else ():
                yield from self.problems_from(typing, columns, calls, stream)

        sets: dict[str, Problems] = {"edges": edges, "random": random}
        if self.hard and next(iter(self.hard(self.data_dtypes(typing), Stream("any"))), None) is not None:
            sets["hard"] = hard
        return sets

    def hard_problems(self, typing: Typing, stream: Stream) -> Iterable[Operands]:
        return self.briefly(self, typing, stream) if self.briefly else self.mixed_edges(typing, stream)

    def mixed_edges(self, typing: Typing, stream: Stream) -> list[Operands]:
        parts = (
            self._edge_columns(typing, 400),
            *(self._random_columns(typing, 60, stream, related) for related in (False, True)),
        )
        columns = [np.concatenate(each) for each in zip(*parts, strict=True)]
        # Another scalar or attribute takes another call. A scalar that is not promoted seldom needs one.
        calls = 2 if len(self.data_names) == 2 and self.has_scalar else 1
        problems = list(self.problems_from(typing, columns, calls, stream))
        return problems if len(problems) == calls else [stream.pick(problems)]


class Pooled(ElementwiseInputs):
    """For operators for which ordinary random inputs would give the same result almost everywhere."""

    def problems_from(
        self, typing: Typing, columns: Columns, calls: int, stream: Stream
    ) -> Iterator[Operands]:
        """Fewer scalars than arithmetic needs, since each record adds the telling ones itself."""
        return super().problems_from(typing, columns, calls // 4 + 1, stream)

    def shape_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        dtypes = self.data_dtypes(typing)

        def refilled(name: str, operand: object) -> object:
            if not isinstance(operand, np.ndarray):
                return operand
            position = self.data_names.index(name)
            shape = () if self.facts.ranks(name) == (0,) else operand.shape
            return self.column(position, dtypes[position], math.prod(shape), stream).reshape(shape)

        for operands in super().shape_problems(typing, stream):
            yield tuple(map(refilled, self.signature.operands, operands))


def _corner(values: Array, shape: Shape) -> Array:
    """The first elements along each axis, as many as a shape that broadcasts to theirs has."""
    sizes = (*[1] * (values.ndim - len(shape)), *shape)
    return values[tuple(map(slice, sizes))].reshape(shape)


class _Nth:
    """Takes the nth option of every choice."""

    def __init__(self, number: int) -> None:
        self._number = number

    def integer(self, low: int, high: int) -> int:
        return low + self._number % (high - low + 1)

    def pick(self, options: Sequence[Any]) -> Any:
        return options[self._number % len(options)]
