"""Operators that compare many elements and give one bool."""

from __future__ import annotations

import functools
import operator
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cases.abi.call import Call, Operands, Scalar, Shape, Typing
from cases.abi.dtypes import DTYPES, Array, convert, numeric, raw
from cases.declaring.operator import Operator
from cases.declaring.parts import AroundTheFirstInput, Problems, Shapes, Truths
from cases.declaring.truths import Bounded, Estimate, Reading, Truth
from cases.families.elementwise.comparing import compared_in, relation_readings
from cases.families.elementwise.truths import Elementwise, given
from cases.inputs import numbers, thresholds
from cases.inputs import operands as values_for
from cases.inputs.levels import Level, by_level
from cases.inputs.randomness import Chooser, Stream
from cases.rules import deviations
from cases.rules.deviations import leniency
from oracles.casts import exactly_wide
from oracles.elementwise import comparing

_EQUAL = comparing.relation("eq", operator.eq, on_complex=True)


@dataclass(frozen=True, eq=False)
class _OneAnswer(Shapes):
    shape: Shape

    def out_shapes(self, operands: Operands) -> list[Shape]:
        return [self.shape]


@dataclass(frozen=True, eq=False)
class _Answer(Truths):
    answer: Callable[[Call, Array], bool]
    """Given which pairs of elements are equal."""

    @functools.cached_property
    def _pairwise(self) -> Elementwise:
        """The comparison of one pair, which knows the legal promotions."""
        return Elementwise(_EQUAL, computes=compared_in, operator=self.operator)

    def natural_output(self, dtype: str) -> str:
        return "bool"

    def _estimates(self, call: Call, readings: Sequence[Reading]) -> Iterator[Estimate]:
        def cast(reading: Reading) -> Iterator[Array]:
            for argument, dtype in zip(given(call).values(), reading.casts, strict=True):
                values = argument.array if isinstance(argument, Scalar) else argument.view()
                dtype = dtype or argument.dtype
                yield numeric(thresholds.recast(values, argument.dtype, dtype), dtype)

        def centre(x: Array, y: Array) -> Array:
            if x.dtype != y.dtype:
                x, y = (each if each.dtype.kind == "c" else exactly_wide(each) for each in (x, y))
            with np.errstate(all="ignore"):
                return np.full(call.output.shape, self.answer(call, np.asarray(x == y)))

        for reading in sorted(readings, key=lambda reading: leniency(reading.deviation)):
            yield Estimate(centre(*cast(reading)), deviation=reading.deviation)
            if self.operator.target.saturating:
                as_read = (comparing.parts_changed(each, comparing.saturated) for each in cast(reading))
                yield Estimate(centre(*as_read), deviation=reading.deviation)
        for reading in readings:
            yield Estimate(
                centre(*map(comparing.without_subnormals, cast(reading))), deviation=deviations.SUBNORMAL_LOST
            )

    def truth(self, call: Call) -> list[Truth] | None:
        if len({tensor.shape for tensor in call.inputs.values()}) > 1:
            return [Bounded("the answer for unlike shapes", Estimate(np.zeros(call.output.shape, np.bool_)))]
        if not (readings := relation_readings(self._pairwise, call, wraps_scalar=True)):
            return None
        estimates = functools.partial(self._estimates, call, readings)
        return [Bounded("the answer", next(estimates()), estimates, call.input.size)]


class _Search(AroundTheFirstInput):
    """At most one element decides the answer of a generated call, so an element that is skipped shows."""

    @abstractmethod
    def decided_at(self, typing: Typing, values: Array, index: int | None, choose: Chooser) -> Operands:
        """Operands in which this element alone changes the answer; with None, no element does."""

    def sample(self, typing: Typing, count: int, stream: Stream) -> Array:
        return numbers.periodic(thresholds.finite_pool(typing[0]), count, stream)

    def draw(self, typing: Typing, shape: Shape, choose: Chooser, stream: Stream) -> Operands:
        values = self._shaped(self.sample, typing, shape, stream)
        index = choose.pick([None, values.size - 1, stream.integer(0, max(values.size - 1, 0))])
        return self.decided_at(typing, values, index if values.size else None, choose)

    def complete(self, typing: Typing, values: Array, choose: Chooser, stream: Stream) -> Operands:
        return self.decided_at(typing, values, None, choose)

    def _at_places(
        self, typing: Typing, count: int, places: Iterable[int | None], stream: Stream
    ) -> Iterator[Operands]:
        values = self.sample(typing, count, stream)
        return (self.decided_at(typing, values, index, stream) for index in places)

    def boundary_problems(
        self, typing: Typing, sizes: Sequence[int], wide: bool, stream: Stream
    ) -> Iterator[Operands]:
        for count in filter(None, sizes):
            yield from self._at_places(typing, count, (None, count - 1), stream)

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        def places(stream: Stream) -> Iterator[Operands]:
            is_main = typing == self.operator.plain_typing and level != "smoke"
            yield from self._at_places(typing, 67, (None, *range(0, 67, 1 if is_main else 11)), stream)
            for count in (4099, 2**17 + 3, 2**20 + 5)[: 3 if is_main else by_level(level, 1, 2, 3)]:
                random = stream.below(count, by_level(level, 1, 8 if is_main else 2, 64))
                yield from self._at_places(
                    typing, count, (0, count // 2, count - 1, *map(int, random)), stream
                )

        def ties(stream: Stream) -> Iterator[Operands]:
            return self._single_pairs(typing, by_level(level, 8, 24, 2000), stream)

        return {"places": places, "ties": ties}

    def hard_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        return self._single_pairs(typing, 4, stream)

    def _single_pairs(self, typing: Typing, count: int, stream: Stream) -> Iterator[Operands]:
        """One call for each pair of values that are equal or nearly so. The edges come first."""
        own, other = typing[0], typing[2]
        if own == other and count > 8:
            edges = values_for.edges(own)[:9]
            yield from (self.around_pair(typing, edges[[k]], edges[[k]], stream) for k in range(len(edges)))
            yield self.around_pair(typing, edges[[0]], edges[[1]], stream)
        awkward = thresholds.awkward(other) if count > 8 else thresholds.most_awkward(other, own)
        rounded = thresholds.recast(awkward, other, own)
        yield from (self.around_pair(typing, rounded[[k]], awkward[[k]], stream) for k in range(len(awkward)))
        if count > 8:  # each way in which a large value can differ from its neighbour
            large = thresholds.most_awkward(other, own)[-1:]
            row = thresholds.beside(large, other, own)[0]
            yield from (self.around_pair(typing, row[[k]], large, stream) for k in range(len(row)))
        x, y = thresholds.close_pairs((own, other), 8, stream)
        yield from (
            self.around_pair(typing, x[[k]], y[[k]], stream) for k in stream.below(len(x), count // 3)
        )

    @abstractmethod
    def around_pair(self, typing: Typing, x: Array, y: Array, stream: Stream) -> Operands:
        """Operands whose answer depends only on whether these two single values are equal."""


class _NearlyEqual(_Search):
    def sample(self, typing: Typing, count: int, stream: Stream) -> Array:
        if typing[0] == typing[2]:
            return super().sample(typing, count, stream)
        end = 2 if "bool" in typing[::2] else 100  # both dtypes hold these
        return convert(stream.below(end, count), typing[0])

    def decided_at(self, typing: Typing, values: Array, index: int | None, choose: Chooser) -> Operands:
        other = np.array(thresholds.recast(values, typing[0], typing[2]), order="C")
        if index is not None:
            flat, one = other.reshape(-1), convert(1, typing[2])
            flat[index] = convert(0, typing[2]) if flat[index] == one else one
        return values, other

    def around_pair(self, typing: Typing, x: Array, y: Array, stream: Stream) -> Operands:
        before, after = stream.integer(0, 40), stream.integer(0, 40)
        return tuple(
            np.concatenate([convert(np.ones(before), dtype), value, convert(np.zeros(after), dtype)])
            for dtype, value in ((typing[0], x), (typing[2], y))
        )

    def shape_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        """Equal elements in shapes that differ, although they may broadcast or have the same size."""
        for shapes in (
            ((2, 3), (3, 2)), ((6,), (2, 3)), ((1, 3), (3,)), ((2, 3), (1, 3)), ((), (1,)), ((5,), (4,)),
            ((0,), (0, 3)), ((0, 2), (0, 3)), ((0,), (1,)), ((0, 3), (0, 3)), ((), ()),
        ):  # fmt: skip
            for order in (shapes, shapes[::-1]):
                yield tuple(
                    convert(np.ones(shape), dtype) for shape, dtype in zip(order, typing[::2], strict=True)
                )


class _Haystack(_Search):
    def decided_at(self, typing: Typing, values: Array, index: int | None, choose: Chooser) -> Operands:
        sought = 1 if "bool" in typing[::2] else choose.pick((3, 5, 100))
        with np.errstate(all="ignore"):  # any value that a promotion could turn into the one sought goes
            wide = np.complex64 if DTYPES[typing[0]].kind == "complex" else np.float32
            is_near = np.abs(numeric(values, typing[0]).astype(wide) - sought) < 1
        tensor = np.array(np.where(is_near, convert(0, typing[0]), values), order="C")
        if index is not None:
            tensor.reshape(-1)[index] = convert(sought, typing[0])
        is_unique = tensor.size < 2 and choose.pick((False, True))
        return Scalar.of(typing[2], sought), tensor, is_unique, choose.pick((False, True))

    def around_pair(self, typing: Typing, x: Array, y: Array, stream: Stream) -> Operands:
        # The source, like torch, promotes in another way from 10 elements on.
        count = 0 if typing[0] == "bool" else stream.pick((0, 3, 8, 9, 20))
        others = convert(np.arange(40, 40 + count), typing[0])
        tensor = stream.shuffled(np.concatenate([x, others[raw(others) != raw(x)]]))
        return (
            values_for.scalar(typing[2], y[0]),
            tensor,
            stream.pick((False, True)),
            stream.pick((False, True)),
        )


def all_equal(name: str) -> Operator:
    """Whether two tensors have the same shape and the same elements."""
    truths = _Answer(lambda call, equal: bool(equal.all()))
    return Operator(name, family="", shapes=_OneAnswer((1,)), truths=truths, inputs=_NearlyEqual())


def membership(name: str) -> Operator:
    """Whether a tensor holds a scalar, or with `invert` whether it does not."""
    truths = _Answer(lambda call, equal: bool(equal.any()) != bool(call.operands[3]))
    return Operator(name, family="", shapes=_OneAnswer(()), truths=truths, inputs=_Haystack())
