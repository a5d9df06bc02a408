"""The calls that test one typing's layouts, memory, determinism and executor cache."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from cases.abi.call import Call, Operands, Shape, Tensor, Typing
from cases.abi.dtypes import DTYPES, EVERY_DTYPE, FLOATS, FORMAT_RANKS
from cases.checks import compose
from cases.declaring.operator import Operator
from cases.inputs import boundaries
from cases.inputs.layouts import DENSE, TIGHT, VIEWS, Layout, Layouts
from cases.inputs.levels import Level, by_level
from cases.inputs.randomness import First, Stream

T = TypeVar("T")
_CASTS = (
    ("float16", "float32"),
    ("float32", "float16"),
    ("float32", "float64"),
    ("int8", "int64"),
    ("float32", "complex64"),
)
_LEADING = ("float32", "float16", "int8", "int64", "int32", "uint8", "int16", "float64", *EVERY_DTYPE)


def at_rank(operator: Operator, shape: Shape) -> Shape:
    """With axes added or dropped in front, if the operator lacks the shape's rank."""
    return (*[2] * (operator.ranks[0] - len(shape)), *shape)[-max(operator.ranks[-1], 1) :]


def thorough_typings(operator: Operator, level: Level) -> list[Typing]:
    """The typings that get every layout check. The others get a brief one."""
    natural = list(operator.natural_typings)
    if level == "full":
        return list(operator.typings) if operator.deep else natural
    if level == "smoke" or (operator.is_twin and not operator.deep):
        return [operator.plain_typing]
    if operator.deep:
        return list(dict.fromkeys([*natural, *(pair for pair in _CASTS if pair in operator.typings)]))
    return one_of_each_width(operator)


def one_of_each_width(operator: Operator) -> list[Typing]:
    """A kernel's tiling depends on the width of an element, and not on what its bits mean."""
    natural = sorted(operator.natural_typings, key=lambda each: -_LEADING.index(each[0]))
    by_width = {DTYPES[each[0]].size: each for each in natural}
    return list(dict.fromkeys([operator.plain_typing, *by_width.values()]))


@dataclass(frozen=True)
class LayoutCalls:
    operator: Operator
    typing: Typing
    level: Level
    siblings: list[Typing]
    """The typings that get all of these checks."""

    @property
    def natural(self) -> bool:
        return self.typing in self.operator.natural_typings

    @property
    def main(self) -> bool:
        """It has a kernel of its own. The other typings reach those kernels through a cast."""
        return (
            self.typing[0] == self.typing[1]
            if self.operator.deep
            else self.typing == self.operator.plain_typing
        )

    @property
    def in_models(self) -> bool:
        """Models run in the plain dtype and in float16, so fast paths are written for those."""
        is_usual = self.main or self.typing[0] == "float16" or self.level == "full"
        return is_usual and self.level != "smoke" and not self.operator.deep

    @property
    def in_depth(self) -> bool:
        return self.operator.deep or self.level == "full"

    @property
    def is_sparing(self) -> bool:
        return self.level == "smoke" and self.operator.inputs.is_costly

    def some(self, items: Sequence[T], stream: Stream, one_in: int = 4) -> Sequence[T]:
        """All for a deep operator or a main typing, and else a share that differs from check to check."""
        whole = self.in_depth or (self.main and self.level != "smoke" and not self.operator.is_twin)
        one_in *= 2 if self.is_sparing else 1
        return items if whole else items[stream.integer(0, min(one_in, len(items) or 1) - 1) :: one_in]

    def call(self, stream: Stream, shape: Shape, source: Layouts = DENSE, out: Layouts = DENSE) -> Call:
        return self.operator.build(
            self.typing, self.operator.inputs.draw(self.typing, shape, stream, stream), source, out
        )

    def at_rank(self, shape: Shape) -> Shape:
        return at_rank(self.operator, shape)

    @property
    def _empty(self) -> Shape:
        return self.operator.inputs.empty_shapes()[0]

    def brief(self, stream: Stream) -> Iterator[Call]:
        """For a typing that gets no other layout check: its cast is still code of its own."""
        yield self.call(stream, (1,) * self.operator.ranks[0])
        yield self.call(stream, self._empty)
        yield self.call(stream, self.at_rank((stream.integer(129, 300) * 2 + 1,)))
        yield self.call(stream, self.at_rank((3, 5, 17)), VIEWS["scrambled"])
        yield self.call(stream, self.at_rank((3, 5, 17)), DENSE, VIEWS["scrambled"])
        if not self.operator.deep:
            yield self.call(stream, self.operator.inputs.shape_of_size(2**16 + stream.integer(1, 999) | 1))
            # A narrow dtype that has no kernel of its own is computed in 16 bits or more.
            lanes = boundaries.VECTOR_BYTES // min(max(DTYPES[self.typing[0]].size, 2), 8)
            yield self.call(stream, self.operator.inputs.shape_of_size(boundaries.past_all_repeats(lanes)))

    def ragged(self, stream: Stream) -> Iterator[Call]:
        """A long tensor that ends inside a block."""
        shapes = [self.operator.inputs.shape_of_size(2**17 + 3 + 521 * k) for k in range(8)]
        yield self.call(stream, max(shapes, key=lambda shape: math.prod(shape) % 32 != 0))

    def ranks(self, stream: Stream) -> Iterator[Call]:
        for rank in self.operator.ranks:
            shapes = ((2, 3, 2, 2, 3, 2, 2, 3)[:rank], (1,) * rank, (3, 1, 2, 1, 1, 4, 1, 2)[:rank])
            ways = list(itertools.product(shapes, (DENSE, VIEWS["reversed-axes"], VIEWS["scrambled"])))
            for shape, layout in self.some(ways, stream, 3):
                yield self.call(stream, shape, layout, layout if stream.integer(0, 1) else TIGHT)
        rank = self.operator.ranks[-1]
        for axis in self.some(range(rank), stream):
            gapped = Layout(gaps=(*[0] * axis, 3))
            yield self.call(stream, (2,) * rank, gapped, gapped)

    def empty(self, stream: Stream) -> Iterator[Call]:
        ways = list(itertools.product(self.operator.inputs.empty_shapes(), (DENSE, TIGHT, VIEWS["offset"])))
        return (self.call(stream, shape, layout, layout) for shape, layout in self.some(ways, stream))

    def views(self, stream: Stream) -> Iterator[Call]:
        """Each view on each input alone, on the outputs alone, and on all."""
        signature = self.operator.signature
        inputs = len(signature.named("in", "inout")) + 2 * len(signature.input_lists)
        inputs = 2 if self.operator.mode_typings else inputs  # the others are short scales, or NULL
        shapes = ((4, 4), (3, 5, 17), (5,), (2, 3, 4, 8))[: 4 if self.main and self.level != "smoke" else 2]
        # Where there are many inputs, they take turns, except in the main typing of the deeper levels.
        turns = itertools.cycle(range(inputs))
        most = inputs if self.in_depth or (self.main and self.level != "smoke") else 3
        if self.is_sparing:
            most = 1
        if inputs == 1 and signature.in_place:
            most = 0
        for layout in VIEWS.values():
            for shape in self.some([self.at_rank(shape) for shape in shapes], stream, 2):
                yield self.call(stream, shape, layout, layout)
                for alone in itertools.islice(turns, min(inputs, most, self.operator.inputs.MOST_LONE_VIEWS)):
                    yield self.call(
                        stream, shape, [layout if k == alone else TIGHT for k in range(inputs)], TIGHT
                    )
                if not signature.in_place:
                    yield self.call(stream, shape, TIGHT, layout)
                if len(signature.outputs) > 1 or signature.named("list_out"):
                    yield self.call(stream, shape, TIGHT, stream.pick(([TIGHT, layout], [layout, TIGHT])))
        if self.main:
            for layout in self.some(list(VIEWS.values()), stream):
                yield self.call(stream, self.at_rank((3, 67, 131)), layout, stream.pick(list(VIEWS.values())))
            yield self._far_apart(stream)
        if self.main and self.level != "smoke":
            for shape in boundaries.long_copies(DTYPES[self.typing[0]].size):
                yield self.call(stream, self.at_rank(shape), VIEWS["padded-rows"], VIEWS["padded-rows"])

    def _far_apart(self, stream: Stream) -> Call:
        """Strides and offsets that no longer fit 16 bits. With many rows, only the first axis has them."""

        def far(tensor: Tensor) -> Layout:
            has_few_rows = self.operator.deep or math.prod(tensor.shape[:-1]) <= 16
            return Layout(gaps=(*[0] * (1 if has_few_rows else len(tensor.shape) - 1), 70001), offset=66000)

        choose = stream if self.operator.deep else First()
        operands = self.operator.inputs.draw(self.typing, self.at_rank((3, 5)), choose, stream)
        dense = self.operator.build(self.typing, operands)
        outputs = [far(each) for key, each in dense.outputs.items() if key not in dense.inputs]
        return self.operator.build(
            self.typing, operands, [*map(far, dense.inputs.values())], outputs or DENSE
        )

    def broadcast(self, stream: Stream) -> Iterator[Call]:
        """Inputs with a stride of 0, and with rows that overlap."""
        ways = list(
            itertools.product(((3,), (2, 3), (2, 3, 2), (2, 2, 33)), ((0,), (1,), (2,), (0, 2), (0, 1, 2)))
        )
        for shape, axes in self.some(ways, stream, 3):
            layout = Layout(broadcast=axes, offset=stream.integer(0, 1))
            yield self.call(
                stream,
                self.at_rank(shape),
                stream.pick(([layout], [layout, DENSE], [DENSE, layout]))
                if not self.operator.deep
                else layout,
            )
        for shape, gaps in (
            ((5, 4), (0, -3)),
            ((3, 6), (0, -2)),
            ((2, 2, 2), (0, -1, 3)),
            ((4, 40), (0, -8)),
        ):
            if len(self.operator.signature.inputs) == 1 and not self.operator.signature.input_lists:
                yield self.call(stream, self.at_rank(shape), Layout(gaps=gaps, guarded=False))

    def shapes(self, stream: Stream) -> Iterator[Call]:
        problems = list(self.operator.inputs.shape_problems(self.typing, stream))
        is_usual = self.in_models or (self.typing[0] == "bfloat16" and self.level != "smoke")
        is_whole = is_usual and not self.main and not self.operator.is_twin
        for operands in problems if is_whole else self.some(problems, stream, 2 if self.main else 4):
            layouts = [stream.pick((DENSE, DENSE, TIGHT, VIEWS["scrambled"])) for _ in range(3)]
            yield self.operator.build(self.typing, operands, layouts)

    def models(self, stream: Stream) -> Iterator[Call]:
        calls = (
            self.operator.build(self.typing, each)
            for each in self.operator.inputs.model_problems(self.typing, stream)
        )
        return (call for call in calls if self.operator.expectation(call).valid)

    def without_optional_outputs(self, stream: Stream) -> Iterator[Call]:
        """Each set of them in turn is NULL, which takes another path to the others."""
        signature, inputs = self.operator.signature, self.operator.inputs
        optional = self.operator.optional_outputs
        sizes = (67,) if self.is_sparing else (67, 2**16 + 3)
        for count, size in itertools.product(range(1, len(optional) + 1), sizes):
            for absent in itertools.combinations(optional, count):
                typing = tuple(
                    "" if name in absent else each
                    for name, each in zip(signature.typed, self.typing, strict=True)
                )
                yield self.operator.build(
                    typing, inputs.draw(self.typing, inputs.shape_of_size(size), stream, stream)
                )

    def formats(self, stream: Stream) -> Iterator[Call]:
        """The same data takes another path in each listed format that has the channels second."""
        operator, listed = self.operator, self.operator.facts.formats
        names = [each for each in listed(operator.signature.input) if each.startswith(("ND", "NC"))]
        shapes = ((2, 3, 5, 2, 3), (8, 512, 4, 1, 1), (3, 67, 9, 8, 2))[: by_level(self.level, 2, 3, 3)]
        for name, rank, shape in itertools.product(names, operator.ranks, shapes):
            if name != "NDHWC" and rank <= len(shape) and FORMAT_RANKS.get(name, rank) == rank:
                for choose in (First(), stream):
                    call = operator.build(
                        self.typing, operator.inputs.draw(self.typing, shape[:rank], choose, stream)
                    )
                    own = (key for key in call.tensors if name in listed(key.partition("[")[0]))
                    call = call.with_tensors({key: replace(call.tensors[key], format=name) for key in own})
                    if operator.expectation(call).valid:
                        yield call

    def aliases(self, stream: Stream) -> Iterator[Call]:
        """One tensor as two inputs, as in x * x."""

        def same(first: object, other: object) -> object:
            if isinstance(first, tuple) and isinstance(other, tuple) and len(first) == len(other):
                return tuple(map(same, first, other))
            fits = (
                isinstance(first, np.ndarray)
                and isinstance(other, np.ndarray)
                and (first.dtype, first.shape) == (other.dtype, other.shape)
            )
            return first if fits else other

        ways = list(itertools.product(((5,), (3, 67), (9001,)), (DENSE, VIEWS["scrambled"])))
        problems = [
            (self.operator.inputs.order_sensitive(self.typing, self.at_rank(shape), stream), layout)
            for shape, layout in (ways if self.typing in self.siblings else ways[2:3])
        ]
        # A shortcut such as x == x or x - x = 0 is wrong only for NaN and Inf.
        for special in (math.nan, math.inf) if self.typing[0] in FLOATS else ():
            operands = self.operator.inputs.exact_inputs(self.typing, self.at_rank((9,)), stream)
            first = operands[self.operator.lead]
            (first[0] if isinstance(first, tuple) else first).flat[-1:] = special
            problems.append((operands, DENSE))
        for operands, layout in problems:
            lead = operands[self.operator.lead]
            # Only the first input may be read and written at once.
            named = zip(self.operator.signature.operands, operands, strict=True)
            twice = tuple(
                each if name in self.operator.signature.outputs else same(lead, each) for name, each in named
            )
            if isinstance(lead, tuple):
                twice = self.operator.inputs.with_items(twice, [*range(len(lead)), 0])
            yield self.operator.build(
                self.typing, self.operator.inputs.without_undefined(self.typing, twice), layout
            )

    def sizes(self, stream: Stream) -> Iterator[Call]:
        operator = self.operator
        wide = self.level == "full" or (self.level == "standard" and (self.main or not operator.deep))
        small = boundaries.small_sizes(DTYPES[self.typing[0]].size)
        medium = boundaries.medium_sizes(DTYPES[self.typing[0]].size) if wide else []
        sizes = [
            *self.some(small, stream, 2),
            *(medium if self.in_depth else self.some(medium[stream.integer(0, 1) :: 2], stream)),
        ]
        return (
            operator.build(self.typing, each)
            for each in operator.inputs.boundary_problems(self.typing, sizes, wide, stream)
        )

    def assorted(self, stream: Stream) -> Iterator[Call]:
        counts = (
            (20, 100 if self.main else 25, 1000) if self.operator.deep else (5, 30 if self.main else 8, 300)
        )
        for _ in range(by_level(self.level, *counts)):
            shape = compose.draw_shape(self.operator, stream, stream.pick((64, 1024, 2**14)))
            yield self.call(stream, shape, *compose.draw_layouts(self.operator, stream, len(shape)))

    def large(self, stream: Stream) -> Iterator[Call]:
        shape_of, dtype = self.operator.inputs.shape_of_size, self.typing[0]
        if self.level == "smoke" or not self.main:
            yield from self.ragged(stream)
            return
        yield self.call(stream, shape_of(2**20 + stream.integer(1, 999)))
        if not self.in_depth:
            yield self.call(stream, self.at_rank((259, 263)), VIEWS["transposed"], VIEWS["padded-rows"])
        elif dtype == "float32" or self.level == "full":
            yield self.call(stream, shape_of(2**20), TIGHT, TIGHT)
            yield self.call(stream, self.at_rank((1031, 1021)), VIEWS["transposed"], VIEWS["padded-rows"])
        if self.in_depth and (dtype == "int8" or (dtype == "float16" and self.level == "full")):
            # Past the last index that float32 can count.
            yield self.call(stream, shape_of(2**24 + 33))

    def tiles(self, stream: Stream) -> Iterator[Call]:
        """Sizes at which a counter of repeats wraps, every buffer is full, or a share has no remainder."""
        widths = [DTYPES[dtype].size for dtype in self.typing[:2]]
        counts = [boundaries.past_all_repeats(boundaries.VECTOR_BYTES // width) for width in (4, *widths)]
        if self.in_depth:
            counts += [boundaries.past_all_buffers(widths[0]), *boundaries.whole_tiles(max(widths))]
        else:
            counts = [*counts[widths[0] > 4 : 2], *boundaries.whole_tiles(max(widths), 32 * 1024)]
        for count in dict.fromkeys(counts):
            yield self.call(stream, self.operator.inputs.shape_of_size(count))

    def long_axes(self, stream: Stream) -> Iterator[Call]:
        """At each rank, each axis in turn is the long one. Dtypes of one width share the axes out."""
        peers = [each for each in self.siblings if DTYPES[each[0]].size == DTYPES[self.typing[0]].size]
        places = [(rank, axis) for rank in self.operator.ranks for axis in range(rank)]
        if self.level != "full" and self.typing != peers[0]:
            places = [(rank, stream.integer(0, rank - 1)) for rank in filter(None, self.operator.ranks)]
        # The plainest arguments keep an output of the widest elements within a worker's memory.
        choose = stream if self.operator.deep or DTYPES[self.typing[0]].size < 16 else First()
        for rank, axis in places:
            shape = self.operator.inputs.long_shape(rank, axis, 2**16 + 3, self.typing[0])
            yield self.operator.build(
                self.typing, self.operator.inputs.draw(self.typing, shape, choose, stream)
            )

    def guards(self, stream: Stream) -> Iterator[Call]:
        """Short runs at every alignment, where a whole-block store would reach the elements beside them."""
        ways = list(itertools.product((0, 1, 7, 31), (1, 3, 9, 31, 33)))
        for offset, count in self.some(ways, stream, 3) if self.typing in self.siblings else ways[::7]:
            layout = Layout(offset=offset, gaps=(0, stream.pick((1, 32))))
            yield self.call(stream, self.at_rank((2, count)), layout, layout)
            yield self.call(stream, self.at_rank((count,)), Layout(offset=offset), Layout(offset=offset))

    def repeats(self, stream: Stream) -> Iterator[Call]:
        """The same calls again and again, with others of every sort between them."""
        operator = self.operator
        many = self.main and self.typing[0] in FLOATS
        usual = 40 if self.main else 8
        if operator.deep:
            usual = 150 if many else 15
        rounds = by_level(self.level, 8, usual, 1000)
        subjects = [self._order_sensitive(count, stream) for count in (67, 4099, 70001)]
        others = [
            self.call(stream, operator.inputs.shape_of_size(count), VIEWS["stepped"])
            for count in (5, 67, 5000)
        ]
        others += [
            operator.plain_call((dtype,) * len(self.typing)) for dtype in ("float16", "float32", "uint32")
        ]
        others += [self.call(stream, self._empty), subjects[0].with_args(**{operator.signature.input: None})]
        for turn in range(rounds):
            yield from subjects[: 3 if turn % 8 < 2 else 2]
            yield others[turn % len(others)]
        if self.typing == operator.plain_typing and self.level != "smoke":
            # Only a call that keeps every core busy can show a race between them.
            yield from [self._order_sensitive((2**20 if self.in_depth else 2**18) + 3, stream)] * 8

    def _order_sensitive(self, count: int, stream: Stream) -> Call:
        operator = self.operator
        return operator.build(
            self.typing,
            operator.inputs.order_sensitive(self.typing, operator.inputs.shape_of_size(count), stream),
        )

    def cached(self, stream: Stream) -> Iterator[Call]:
        """Descriptors repeated with new data, among others that differ from them in one respect."""
        operator, typing = self.operator, self.typing
        shape, other = self.at_rank((2, 6, 6)), self.at_rank((6, 2, 6))
        seed = stream.integer(0, 2**32)
        first, second = (
            operator.inputs.draw(typing, self.at_rank((2, 2, 6)), each, stream)
            for each in (Stream(seed), stream)
        )

        def call(model: Operands, shape: Shape, source: Layout = DENSE, out: Layout = DENSE) -> Call:
            fresh = operator.inputs.draw(typing, shape, Stream(seed), stream)
            operands = operator.with_attributes_of(model, fresh)
            return operator.build(
                typing, fresh if list(operator.shapes.flaws(operands)) else operands, source, out
            )

        views = [DENSE, Layout(offset=8), Layout(offset=8, depth=(1, 0)), VIEWS["transposed"]]
        for _ in range(3 if self.in_depth else 2):
            for view in views:
                yield from (call(first, shape, view), call(first, shape, DENSE, view))
            yield from (call(first, other), call(second, shape))
            yield from (operator.plain_call(each, shape) for each in (typing, ("uint32",) * len(typing)))
        # A key that holds element sizes in place of dtypes confuses these with ours.
        others = self.siblings if operator.deep else operator.natural_typings
        for each in others if self.main else ():
            if [name and DTYPES[name].size for name in each] == [
                name and DTYPES[name].size for name in typing
            ]:
                yield operator.plain_call(each, shape)
        if typing == operator.plain_typing and self.in_depth:
            # The first descriptors again, once many others have had the chance to evict them.
            for offset in (*range(by_level(self.level, 10, 300, 11_000)), *range(10)):
                yield call(first, shape, Layout(offset=offset))
