"""The inputs of an elementwise operator: shapes that broadcast, and values that every function finds hard."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from cases.abi.call import TENSOR_KINDS, TYPED_KINDS, Operands, Scalar, Shape, Typing
from cases.abi.dtypes import DTYPES, FLOATS, Array, convert
from cases.declaring.parts import Problems
from cases.families.base import Family
from cases.inputs import broadcasting, model_shapes, numbers
from cases.inputs import operands as values_for
from cases.inputs.levels import Level, by_level
from cases.inputs.numbers import Span
from cases.inputs.randomness import Chooser, First, Stream

Columns = Sequence[Array]
"""Flat values of equal length, one array for each operand that has a dtype."""


@dataclass(frozen=True, eq=False)
class ElementwiseInputs(Family):
    _: KW_ONLY
    attributes: Sequence[Sequence[Any]] = ()
    """For each operand that is no tensor or scalar, its legal values. The first is the plainest."""
    hard: Callable[[Sequence[str], Stream], Iterable[Columns]] | None = None
    """Given the dtypes of the tensors and scalars, the function's own hard places."""

    @functools.cached_property
    def data_names(self) -> list[str]:
        """The operands that have a dtype."""
        return [name for name in self.signature.operands if self.signature.kinds[name] in TYPED_KINDS]

    def data_dtypes(self, typing: Typing) -> list[str]:
        return [typing[self.signature.typed.index(name)] for name in self.data_names]

    def sample(self, typing: Typing, count: int, stream: Stream) -> Array:
        return numbers.assorted(typing[0], count, stream)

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
        data = [
            values
            if name == self.signature.input
            else (scalar if self.signature.kinds[name] == "scalar" else tensor)(k, dtype)
            for k, (name, dtype) in enumerate(zip(self.data_names, self.data_dtypes(typing), strict=True))
        ]
        return self.assemble(typing, data, choose)

    def _other_shape(self, position: int, shape: Shape, choose: Chooser) -> Shape:
        ranks = self.facts.ranks(self.data_names[position]) or range(9)
        if max(ranks) == 0:
            return ()
        keeps = math.prod(shape) > 2**16 or (self.facts.of_kind("same-shape") and not self._broadcasts)
        return shape if keeps else broadcasting.reduced(shape, min(ranks), choose)

    @functools.cached_property
    def _broadcasts(self) -> bool:
        return any(fact.values == ("broadcast",) for fact in self.facts.of_kind("condition"))

    def complete(self, typing: Typing, values: Array, choose: Chooser, stream: Stream) -> Operands:
        def tensor(position: int, dtype: str) -> Array:
            shape = self._other_shape(position, values.shape, choose)
            return numbers.assorted(dtype, math.prod(shape), stream).reshape(shape)

        return self._filled(
            typing, values, choose, tensor, lambda _, dtype: choose.pick(values_for.ordinary_scalars(dtype))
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
        written = (
            tensors.index(self.data_names.index(self.signature.input)) if self.signature.in_place else None
        )
        for shapes in broadcasting.combinations(len(tensors), written, stream):
            data = [
                numbers.assorted(dtype, math.prod(shapes[tensors.index(k)]), stream).reshape(
                    shapes[tensors.index(k)]
                )
                if k in tensors
                else stream.pick(values_for.ordinary_scalars(dtype))
                for k, dtype in enumerate(self.data_dtypes(typing))
            ]
            yield self.assemble(typing, data, stream)

    def model_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        tensors = [
            k for k, name in enumerate(self.signature.operands) if self.signature.kinds[name] in TENSOR_KINDS
        ]
        others = [k for k in tensors if k != self.lead]

        def drawn(whole: Shape, first: Shape, rest: Shape) -> list[Any]:
            operands = list(self.draw(typing, whole, First(), stream))
            for k in tensors:
                if np.shape(operands[k]) == whole:
                    operands[k] = _corner(operands[k], first if k == self.lead else rest)
            return operands

        for whole, first, rest in model_shapes.BROADCASTS if others else ():
            yield self.without_undefined(
                typing, tuple(drawn(whole, whole if self.signature.in_place else first, rest))
            )
        scalars = [self.signature.operands.index(name) for name in self.signature.named("scalar")]
        long: Shape = (2**16 + 7,)
        for turn in range(len(model_shapes.SCALARS)):
            ways = [(long, long, long), ((2, 35), (2, 35), (35,)), ((2, 35), (35,), (2, 35))]
            for shapes in ways[: 3 if others else 1] if scalars else ():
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
            if isinstance(values, np.ndarray) and position != self.lead:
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

        return self._filled(
            typing,
            values.reshape(shape),
            choose,
            tensor,
            lambda _, dtype: values_for.scalar(dtype, column(dtype, 1)[0]),
        )

    def problems_from(
        self, typing: Typing, columns: Columns, calls: int, stream: Stream
    ) -> Iterator[Operands]:
        """A scalar holds one value for a whole call, so its column gives up to `calls` calls."""
        kinds = [self.signature.kinds[name] for name in self.data_names]
        dtypes = self.data_dtypes(typing)
        one = (1,) * (self.ranks[0] - 1)
        fixed = [
            k
            for k, kind in enumerate(kinds)
            if kind == "scalar" or self.facts.ranks(self.data_names[k]) == (0,)
        ]
        keys = np.zeros(len(columns[0]), np.int64)
        for k in fixed:
            keys = (
                keys * len(keys)
                + np.unique(
                    np.ascontiguousarray(columns[k]).view(f"V{columns[k].itemsize}"), return_inverse=True
                )[1]
            )
        firsts = np.sort(np.unique(keys, return_index=True)[1])
        for turn, first in enumerate(
            firsts
            if len(firsts) <= calls
            else firsts[np.sort(stream.shuffled(np.arange(len(firsts)))[:calls])]
        ):
            # Where few elements go with the scalar's value, the other elements come along.
            rows = keys == keys[first]
            rows |= (
                np.arange(len(keys)) % max(len(keys) // 2048, 1) == 0 if np.count_nonzero(rows) < 8 else False
            )
            data = [
                values_for.scalar(dtype, column[first])
                if kind == "scalar"
                else column[first, ...]
                if k in fixed
                else column[rows].reshape(*one, -1)
                for k, (kind, dtype, column) in enumerate(zip(kinds, dtypes, columns, strict=True))
            ]
            # Without a scalar there is only one call, so it is made with each attribute.
            for chooser in (
                [stream if turn else First()]
                if fixed
                else map(_Nth, range(max(map(len, self.attributes), default=1)))
            ):
                yield self.assemble(typing, data, chooser)

    def _edge_columns(self, typing: Typing, most: int) -> Columns:
        dtypes = self.data_dtypes(typing)
        if (
            len(dtypes) == 2
            and all(DTYPES[dtype].size == 1 for dtype in dtypes)
            and most > 2**12
            and not self.signature.named("scalar")
        ):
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
        thinning = 4 if self.is_twin else 1
        count, calls = (
            by_level(level, 2**9, 2**13, 2**19) // thinning,
            by_level(level, 2, 12, 2000) // min(thinning, 2),
        )
        count //= 8 if DTYPES[typing[0]].size >= 8 or DTYPES[typing[0]].kind == "complex" else 1

        def edges(stream: Stream) -> Iterator[Operands]:
            return self.problems_from(
                typing, self._edge_columns(typing, by_level(level, 2**11, 2**13, 2**20)), calls * 2, stream
            )

        def random(stream: Stream) -> Iterator[Operands]:
            for related in (False, True):
                yield from self.problems_from(
                    typing, self._random_columns(typing, count, stream, related), calls // 8 + 1, stream
                )

        def hard(stream: Stream) -> Iterator[Operands]:
            for columns in self.hard(self.data_dtypes(typing), stream) if self.hard else ():
                yield from self.problems_from(typing, columns, calls, stream)

        has_hard = (
            self.hard and next(iter(self.hard(self.data_dtypes(typing), Stream("any"))), None) is not None
        )
        return {"edges": edges, "random": random} | ({"hard": hard} if has_hard else {})

    def hard_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        parts = (
            self._edge_columns(typing, 400),
            *(self._random_columns(typing, 60, stream, related) for related in (False, True)),
        )
        columns = [np.concatenate(each) for each in zip(*parts, strict=True)]
        # Another scalar or attribute takes another call. A scalar that is not promoted seldom needs one.
        calls = 2 if len(self.data_names) == 2 and self.signature.named("scalar") else 1
        problems = list(self.problems_from(typing, columns, calls, stream))
        return iter(problems if len(problems) == calls else [stream.pick(problems)])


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
