"""The operands that the checks send to an operator that only moves data."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from cases.abi.call import DATA_KINDS, Call, Operands, Scalar, Shape, Typing
from cases.abi.dtypes import DTYPES, Array, convert, raw
from cases.declaring.attributes import Attribute
from cases.declaring.building import HUGE, arrays_in
from cases.declaring.operator import Operator
from cases.declaring.parts import AroundTheFirstInput, Problems
from cases.inputs import boundaries, distinct, model_shapes, numbers
from cases.inputs import operands as values_for
from cases.inputs.arrangements import Arguments, Draw
from cases.inputs.levels import Level, by_level
from cases.inputs.movement_shapes import Examples
from cases.inputs.randomness import Chooser, First, Stream
from cases.rules.movement_conditions import fillable
from oracles.indexing.moves import with_item

Calls = dict[str, Callable[[], Call]]

_TRIES = 6
_SMALL = 2**16  # Any input may grow to this many elements, and a larger one to a little over twice its size.


@dataclass(frozen=True, eq=False)
class MovementInputs(AroundTheFirstInput):
    arguments: Draw | None = None
    """Without it, the record's attributes draw them. Its first input is then a run called `shape`."""
    examples: Examples = lambda block: ()
    in_models: Examples = lambda block: ()
    _: KW_ONLY
    suited: Callable[[Shape], Shape] = tuple
    """Given the shape that a check asks for, the nearest one of that rank to use."""
    masked: bool = False
    """The second tensor is a mask. Otherwise, its elements are moved too."""
    own_values: Callable[[Operator, Typing, Level], dict[str, Problems]] = lambda *_: {}
    own_calls: Callable[[Operator], Calls] = lambda _: {}

    @functools.cached_property
    def _kinds(self) -> list[str]:
        signature = self.operator.signature
        return [signature.kinds[name] for name in signature.operands]

    def sample(self, typing: Typing, count: int, stream: Stream) -> Array:
        if typing[0] == typing[1]:
            return distinct.distinct(typing[0], count, stream)
        if self.masked:
            return convert(stream.below(2 if "bool" in typing[:2] else 128, count), typing[0])
        return distinct.castable(typing[0], typing[1], count, stream)

    def _items(self, typing: Typing, shapes: Sequence[Shape], stream: Stream | None) -> tuple[Array, ...]:
        """They are cut from one sample, so that no two of them share an element."""
        if not stream:
            return tuple(numbers.harmless(typing[0], shape, 1) for shape in shapes)
        ends = np.cumsum([0, *map(math.prod, shapes)])
        values = self.sample(typing, int(ends[-1]), stream)
        return tuple(values[ends[k] : ends[k + 1]].reshape(shape) for k, shape in enumerate(shapes))

    def _filled(self, typing: Typing, values: Array, arguments: Arguments, stream: Stream | None) -> Operands:
        """With the tensors and scalars that the arguments stand for; harmless ones without a stream."""
        if self._kinds[0] == "list":
            return (values, *self._items(typing, arguments[0], stream)), *arguments[1:]
        if self.masked:
            return values, convert(distinct.mask(arguments[0], stream), typing[2])
        if self._kinds[1] == "in":
            return values, *self._items((typing[2], typing[0]), arguments[:1], stream), *arguments[1:]
        if "scalar" in self._kinds:
            usual = fillable(typing[0], values_for.ordinary_scalars(typing[-1]))
            scalar = stream.pick(usual) if stream else Scalar.of(typing[-1], 7)
            return with_item((values, *arguments), self._kinds.index("scalar"), scalar)
        return values, *arguments

    def _sketch(self, shape: Shape, arguments: Arguments) -> Operands:
        """Operands whose tensors take no memory."""
        blank = functools.partial(np.broadcast_to, False)
        if self._kinds[0] == "list":
            return tuple(map(blank, (shape, *arguments[0]))), *arguments[1:]
        named = zip(self._kinds, (shape, *arguments), strict=True)
        return tuple(blank(each) if kind in DATA_KINDS else each for kind, each in named)

    def _out_elements(self, operands: Operands) -> int | None:
        shapes = self.operator.shapes
        return None if any(shapes.flaws(operands)) else sum(map(math.prod, shapes.out_shapes(operands)))

    def _disproportion(self, shape: Shape, arguments: Arguments) -> float:
        """By what factor the output is too large, or too small to fill the device as a large input should."""
        size, out = math.prod(shape), self._out_elements(self._sketch(shape, arguments))
        if out is None:
            return math.inf
        too_small = size / (4 * out + 1) if size >= (_SMALL if out else 256) else 0
        return max(out / max(_SMALL, 2.25 * size), too_small)

    def _any_arguments(self, shape: Shape, choose: Chooser) -> Arguments:
        if self.arguments:
            return self.arguments(shape, choose)
        declared = self.operator.declared.values()
        return tuple(each.draw({"shape": shape}, choose) for each in declared if isinstance(each, Attribute))

    def _drawn(self, shape: Shape, choose: Chooser) -> Arguments:
        tried = []
        for turn in range(_TRIES + 1):
            arguments = self._any_arguments(shape, choose if turn < _TRIES else First())
            tried.append((self._disproportion(shape, arguments), arguments))
            if tried[-1][0] <= 1:
                break
        return min(tried, key=lambda pair: pair[0])[1]

    def _problem(self, typing: Typing, shape: Shape, arguments: Arguments, stream: Stream) -> Operands:
        if self._kinds[0] == "list":
            return self._items(typing, (shape, *arguments[0]), stream), *arguments[1:]
        return self._filled(typing, self._shaped(self.sample, typing, shape, stream), arguments, stream)

    def complete(self, typing: Typing, values: Array, choose: Chooser, stream: Stream) -> Operands:
        return self._filled(typing, values, self._drawn(values.shape, choose), stream)

    def draw(self, typing: Typing, shape: Shape, choose: Chooser, stream: Stream) -> Operands:
        shape = self.suited(shape)
        return self._problem(typing, shape, self._drawn(shape, choose), stream)

    def plain(self, typing: Typing, shape: Shape) -> Operands:
        shape = self.suited(shape)
        values = numbers.harmless(typing[0], shape)
        return self._filled(typing, values, self._any_arguments(shape, First()), None)

    def fit(self, operands: Operands) -> Operands:
        first = arrays_in(operands)[0]
        if (out := self._out_elements(operands)) is not None:
            if out > max(HUGE, 4 * first.size) and self.suited(first.shape) != first.shape:
                return np.resize(first, self.suited(first.shape)), *operands[1:]
            return operands
        stream = Stream("fit")
        choosers: list[Chooser] = [First(), *[stream] * _TRIES]
        for choose in choosers:
            drawn = self._sketch(first.shape, self._drawn(first.shape, choose))
            fitted = tuple(
                old if kind in (*DATA_KINDS, "scalar") else new
                for kind, old, new in zip(self._kinds, operands, drawn, strict=True)
            )
            if self._out_elements(fitted) is not None:
                return self.fit(fitted)
        return operands

    # The problems of the checks

    def _with_last(self, *sizes: int) -> Shape:
        return (*[2] * (self.operator.ranks[0] - len(sizes)), *sizes)

    def shape_of_size(self, count: int) -> Shape:
        """The last two axes are about equal. A multiple of a large power of two is met exactly."""
        count = max(count >> max(self.operator.ranks[0] - 2, 0), 6)
        width = 1 << (count.bit_length() // 2)
        width += count % width > 0
        return self._with_last(-(-count // width), width)

    def empty_shapes(self) -> list[Shape]:
        ranks = self.operator.ranks
        if ranks[0] < 2 or len(ranks) > 2:
            return super().empty_shapes()
        # These operators take images, and only a batch of them may be empty.
        return [(0, *[size] * (ranks[-1] - 1)) for size in (3, 1)]

    def boundary_problems(
        self, typing: Typing, sizes: Sequence[int], wide: bool, stream: Stream
    ) -> Iterator[Operands]:
        # To save time, each typing but the plainest takes half of the sizes.
        if wide and typing != self.operator.plain_typing:
            sizes = sizes[stream.integer(0, 1) :: 2]
        for size in sizes:
            rows = stream.pick((3, 2, 5)) if size < 5000 else 2
            shape = self._with_last(*((rows, size) if size < 68 or stream.integer(0, 2) else (size, rows)))
            if size >= 5000:
                shape = (*[1] * (len(shape) - 2), *shape[-2:])
            elif 1 in self.operator.ranks and stream.integer(0, 3) == 3:
                shape = (size,)
            yield self.draw(typing, shape, stream, stream)

    def shape_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        block = max(boundaries.BLOCK_BYTES // DTYPES[typing[0]].size, 2)
        for shape, arguments in self.examples(block):
            yield self._problem(typing, shape, arguments, stream)
        # Rows around a block, more planes than cores, and planes of 2^16 elements.
        planes: list[Shape] = [(4, block + step) for step in (-1, 0, 1)]
        planes += [(max(boundaries.CORES) + 1, 3, 5), (2, 256, 257)]
        for rank in [rank for rank in self.operator.ranks if rank >= 2][:2]:
            for sizes in planes:
                shape = (*[1] * rank, *sizes)[-rank:]
                yield from (self.draw(typing, shape, choose, stream) for choose in (First(), stream))

    def model_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        block = max(boundaries.BLOCK_BYTES // DTYPES[typing[0]].size, 2)
        for shape, arguments in self.in_models(block):
            yield self._problem(typing, shape, arguments, stream)
        for sizes in model_shapes.aligned(block):
            shape = (*[1] * (self.operator.ranks[0] - len(sizes)), *sizes)[-self.operator.ranks[-1] :]
            yield from (self.draw(typing, shape, choose, stream) for choose in (First(), stream))

    def edge_problems(self, typing: Typing, shape: Shape, stream: Stream) -> Iterator[Operands]:
        """Each integer in turn takes the values around 0, the rank and each size, and one past 32 bits."""
        yield self._problem(typing, shape, self._any_arguments(shape, First()), stream)
        model = self.draw(typing, shape, First(), stream)
        points = (0, len(shape), *arrays_in(model)[0].shape)
        near = sorted({sign * point + step for point in points for sign in (1, -1) for step in (-1, 0, 1)})
        changed: list[Operands] = []
        for place, (kind, old) in enumerate(zip(self._kinds, model, strict=True)):
            options = list[Any]()
            if kind in ("int", "uint64"):
                options = [value for value in (*near, old + 2**32) if kind == "int" or value >= 0]
            elif kind == "ints" and old is not None:
                options = [
                    with_item(old, k, new) for k in range(len(old)) for new in (*near, old[k] % 2**32 + 2**32)
                ]
                options += [(), old[:-1], (*old, 1), (*old, 1, 1), (*[1] * 9, *old)[-9:]]
            changed += [with_item(model, place, option) for option in options if option != old]
        step = 1 if min(shape, default=0) > 1 else -(-len(changed) // 16) or 1
        yield from changed[stream.integer(0, step - 1) :: step]
        if self._kinds[0] == "list":
            others = [with_item(shape, axis, size + 1) for axis, size in enumerate(shape)]
            for other in (*others, (1, *shape), shape[1:], (0,)):
                yield self._problem(typing, shape, ((shape, other), *self.plain(typing, shape)[1:]), stream)

    def edge_calls(self) -> Calls:
        return self.own_calls(self.operator)

    def _holding(self, typing: Typing, values: Array, stream: Stream) -> Operands:
        """Plain operands that move these values."""
        shape = self.suited(self.shape_of_size(values.size))
        first = np.resize(raw(values), shape).view(values.dtype)
        operands = self._filled(typing, first, self._any_arguments(shape, First()), stream)
        if self.masked:
            return first, np.ones_like(operands[1])
        if self._kinds[1] == "in":
            return with_item(operands, 1, np.resize(raw(values), operands[1].shape).view(values.dtype))
        return operands

    def hard_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        if "scalar" in self._kinds:
            model, dtype = self.draw(typing, (3, 5), First(), stream), typing[-1]
            edges = [values_for.scalar(dtype, each) for each in values_for.edges(dtype)[:12]]
            for scalar in fillable(typing[0], edges if dtype == typing[0] else [stream.pick(edges)]):
                yield with_item(model, self._kinds.index("scalar"), scalar)

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        def bit_patterns(stream: Stream) -> Iterator[Operands]:
            if typing[0] == typing[1]:
                unusual = distinct.unusual(typing[0])
                yield self._holding(typing, stream.choices(raw(unusual), 2**11).view(unusual.dtype), stream)
                if level != "smoke":
                    yield self._holding(typing, distinct.patterns(typing[0], stream), stream)
            yield from self.hard_problems(typing, stream)

        def arguments(stream: Stream) -> Iterator[Operands]:
            ranks = self.operator.ranks
            counts = (40, 100, 1500) if typing == self.operator.plain_typing else (2, 5, 300)
            for _ in range(by_level(level, *counts)):
                rank = stream.pick([*ranks, *ranks[:4] * 2])
                shape = tuple(stream.pick((1, 2, 3, 4, 6, 9)[: 6 if rank < 5 else 3]) for _ in range(rank))
                yield self.draw(typing, shape, stream, stream)

        own = self.own_values(self.operator, typing, level)
        return {"bit-patterns": bit_patterns, "arguments": arguments, **own}
