"""Operators whose result at each place is a function of their operands' elements there, after broadcasting."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar

import numpy as np

from cases.abi.call import TYPED_KINDS, Call, Operands, Scalar, Shape, Tensor, Typing
from cases.abi.dtypes import DTYPES, FLOATS, Array, numeric
from cases.families import broadcasting, readings
from cases.families.base import Operator, Problems
from cases.families.truth import Mapped, Reading, Truth, Unjudged
from cases.inputs import numbers
from cases.inputs import operands as values_for
from cases.inputs.levels import Level, by_level
from cases.inputs.numbers import Span
from cases.inputs.randomness import Chooser, First, Stream
from cases.rules.expectation import SILENT, Rule
from cases.rules.promotion import can_cast
from oracles.casts import exactly_wide
from oracles.functions import Function
from oracles.limits import ROUNDED, Limits

Columns = Sequence[Array]
"""Flat values of equal length, one array for each operand that has a dtype."""


@dataclass(frozen=True, eq=False)
class Elementwise(Operator):
    function: Function | Callable[..., Function]
    """It takes the tensors and scalars. Where other arguments matter, give a maker that takes all operands."""
    _: KW_ONLY
    limits: Limits = ROUNDED
    promotes: tuple[int, ...] | None = None
    """The positions of the operands whose dtypes decide the compute dtype; by default, all."""
    attributes: Sequence[Sequence[Any]] = ()
    """For each operand that is no tensor or scalar, its legal values. The first is the plainest."""
    hard: Callable[[Sequence[str], Stream], Iterable[Columns]] | None = None
    """Given the dtypes of the tensors and scalars, the function's own hard places."""

    FLAWS: ClassVar[Mapping[str, str]] = {"broadcast": "the inputs' shapes cannot be broadcast together"}

    # Shapes and rules.

    def flaws(self, operands: Operands) -> Iterable[str]:
        return ["broadcast"] * (broadcasting.common_shape(_shapes(operands)) is None)

    def out_shapes(self, operands: Operands) -> list[Shape]:
        return [broadcasting.common_shape(_shapes(operands)) or ()]

    def own_rules(self) -> Iterable[Rule]:
        def cannot_hold(call: Call, target: object) -> bool:
            found = self.compute_dtypes(call)
            gives = self.function_of(call).gives if found else "bool"
            result = {"bool": "bool", "complex": "complex64"}.get(gives) or found[0]
            return not can_cast(DTYPES[result].component if gives == "real" else result, call.output.dtype)

        def too_many_runs(call: Call, target: object) -> bool:
            slow_path = {*(each.dtype for each in call.inputs.values()), *self.compute_dtypes(call)[:1]}
            shapes = [tensor.shape for tensor in call.inputs.values()]
            return broadcasting.merged_rank(shapes) >= 6 and not slow_path.isdisjoint(
                broadcasting.LIMITED_DTYPES
            )

        if not self.deep:
            yield Rule(
                "result-cast",
                "out cannot hold the kind of the result",
                cannot_hold,
                SILENT,
                about_dtypes=True,
            )
        if len(self.signature.named("in", "inout")) > 1 and self.target.aclnn:
            text = "the broadcast has six or more merged axes, in a dtype that does not support that"
            yield Rule("broadcast-rank", text, too_many_runs, SILENT, source="the page on broadcasting")

    def natural_output(self, dtype: str) -> str:
        function = self.function if isinstance(self.function, Function) else None
        if function and function.gives != "same":
            as_complex = {"float16": "complex32", "float64": "complex128"}.get(dtype, "complex64")
            return {"bool": "bool", "real": DTYPES[dtype].component, "complex": as_complex}[function.gives]
        is_whole = DTYPES[dtype].kind in ("bool", "integer")
        return "float32" if function and is_whole and not function.on_integers else dtype

    # Truth.

    @functools.cached_property
    def data_names(self) -> list[str]:
        """The operands that have a dtype."""
        return [name for name in self.signature.operands if self.signature.kinds[name] in TYPED_KINDS]

    def data_dtypes(self, typing: Typing) -> list[str]:
        return [typing[self.signature.typed.index(name)] for name in self.data_names]

    def function_of(self, call: Call) -> Function:
        return self.function if isinstance(self.function, Function) else self.function(*call.operands)

    def compute_dtypes(self, call: Call) -> list[str]:
        """Each dtype in which a library may do the arithmetic; empty if the inputs cannot be promoted."""
        names = (
            self.data_names if self.promotes is None else [self.signature.operands[k] for k in self.promotes]
        )
        return readings.compute_dtypes(self.facts, self.target, call, names, lambda: self.function_of(call))

    def readings(self, call: Call) -> Iterable[Reading]:
        arguments = [call.args[name] for name in self.data_names if call.args[name] is not None]
        for compute in self.compute_dtypes(call):
            yield from readings.with_casts(self.function_of(call), compute, arguments)

    def truth(self, call: Call) -> list[Truth] | None:
        found = tuple(each for each in self.readings(call) if readings.has_reference(each))
        if not found:
            return None
        first = found[0]
        is_inexact = DTYPES[first.compute].kind in ("float", "complex") and not first.function.is_exact
        if (
            is_inexact
            and first.function.gives != "bool"
            and DTYPES[call.output.dtype].kind in ("bool", "integer")
        ):
            return [Unjudged("an inexact result is cast to an integer, so its last bit decides the value")]
        names = [name for name in self.data_names if call.args[name] is not None]
        arrays = tuple(_array(call[name]) for name in names)
        unpromised = self.unpromised(call, names, first.compute) if self.target.aclnn else None
        return [Mapped(arrays, found, names.index(self.signature.input), unpromised)]

    def unpromised(self, call: Call, names: Sequence[str], compute: str) -> Callable[..., Array] | None:
        """Where the page limits its promise of accuracy to a range."""
        ranges = [
            (names.index(name), float(fact.values[0]), float(fact.values[1]))
            for fact in self.facts.of_kind("accurate")
            for name in fact.params
            if name in names and (not fact.values[2:] or {call.dtype_of(name), compute} & {*fact.values[2:]})
        ]

        def outside(*x: Array) -> Array:
            wide = [(exactly_wide(x[k].real), low, high) for k, low, high in ranges]
            return np.asarray(
                np.logical_or.reduce([((v < low) | (v > high)) & np.isfinite(v) for v, low, high in wide])
            )

        return outside if ranges else None

    def element(self, call: Call, index: int) -> Operands:
        """The operands cut down to those of one output element."""
        shape = call.output.shape
        place = np.unravel_index(index, shape) if shape else ()
        one = (1,) * max(self.ranks[0], 1)

        def cut(values: Array) -> Array:
            return np.array(np.broadcast_to(values, shape)[(*place, ...)]).reshape(
                one if values.ndim or self.deep else ()
            )

        return tuple(cut(each) if isinstance(each, np.ndarray) else each for each in call.operands)

    # Inputs.

    def sample(self, typing: Typing, count: int, stream: Stream) -> Array:
        return numbers.assorted(typing[0], count, stream)

    def assemble(self, typing: Typing, data: Iterable[Any], choose: Chooser) -> Operands:
        """Operands from a value for each tensor and scalar, with attributes added."""
        given, options = iter(data), iter(self.attributes)
        operands = (
            next(given) if name in self.data_names else choose.pick(next(options))
            for name in self.signature.operands
        )
        return self.tamed(typing, tuple(operands))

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
        thinning = 4 if self.signature.in_place else 1
        count, calls = (
            by_level(level, 2**10, 2**15, 2**19) // thinning,
            by_level(level, 4, 40, 2000) // thinning,
        )
        count //= 8 if DTYPES[typing[0]].size >= 8 or DTYPES[typing[0]].kind == "complex" else 1

        def edges(stream: Stream) -> Iterator[Operands]:
            return self.problems_from(
                typing, self._edge_columns(typing, by_level(level, 2**11, 2**16, 2**20)), calls * 2, stream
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
        return itertools.islice(self.problems_from(typing, columns, 3, stream), 3)


class _Nth:
    """Takes the nth option of every choice."""

    def __init__(self, number: int) -> None:
        self._number = number

    def integer(self, low: int, high: int) -> int:
        return low + self._number % (high - low + 1)

    def pick(self, options: Sequence[Any]) -> Any:
        return options[self._number % len(options)]


def _shapes(operands: Operands) -> list[Shape]:
    return [each.shape for each in operands if isinstance(each, np.ndarray)]


def _array(argument: Tensor | Scalar) -> Array:
    return numeric(argument.view() if isinstance(argument, Tensor) else argument.array, argument.dtype)
