"""The calls that test one dtype pair's layouts, memory, determinism and executor cache."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

from cases.abi.call import Call, Shape, Signature
from cases.abi.dtypes import DTYPES, FLOATS
from cases.checks import compose
from cases.families.base import Attributes, Operator, Pair, Problem
from cases.inputs import boundaries
from cases.inputs.layouts import DENSE, TIGHT, VIEWS, Layout
from cases.inputs.levels import Level, by_level
from cases.inputs.randomness import Stream


def thorough_pairs(operator: Operator, pairs: tuple[Pair, ...], level: Level) -> list[Pair]:
    """Every input dtype with its natural output, and the casts that widen and narrow."""
    if level == "full":
        return list(pairs)
    if level == "smoke":
        return [("float32", "float32")]
    natural = [(source, operator.natural_output(source)) for source, _ in pairs]
    casts = [
        ("float16", "float32"),
        ("float32", "float16"),
        ("float32", "float64"),
        ("int8", "int64"),
        ("float32", "complex64"),
    ]
    return [pair for pair in dict.fromkeys(natural + casts) if pair in pairs]


@dataclass(frozen=True)
class LayoutCalls:
    operator: Operator
    signature: Signature
    pair: Pair
    level: Level
    siblings: list[Pair]
    """The pairs that get all of these checks."""

    @property
    def main(self) -> bool:
        """A pair with a kernel of its own. The others reach those kernels through a cast."""
        return self.pair[0] == self.pair[1]

    def call(
        self,
        stream: Stream,
        shape: Shape,
        source: Layout = DENSE,
        out: Layout = DENSE,
        attributes: Attributes | None = None,
    ) -> Call:
        values = self.operator.sample(self.pair, math.prod(shape), stream).reshape(shape)
        if attributes is None:
            attributes = self.operator.draw_attributes(shape, self.pair[0], stream)
        return self.operator.build(self.signature, self.pair, Problem(values, attributes), source, out)

    def at_rank(self, shape: Shape) -> Shape:
        return (*[2] * (self.operator.ranks[0] - len(shape)), *shape)

    def brief(self, stream: Stream) -> Iterator[Call]:
        """For a pair that gets no other layout check: its cast is still code of its own."""
        yield self.call(stream, (1,) * self.operator.ranks[0])
        yield self.call(stream, self.operator.empty_shapes()[0])
        yield self.call(stream, self.at_rank((stream.integer(129, 300) * 2 + 1,)))
        yield self.call(stream, self.at_rank((3, 5, 17)), VIEWS["scrambled"])
        yield self.call(stream, self.at_rank((3, 5, 17)), DENSE, VIEWS["scrambled"])

    def ranks(self, stream: Stream) -> Iterator[Call]:
        for rank in self.operator.ranks:
            for shape in ((2, 3, 2, 2, 3, 2, 2, 3)[:rank], (1,) * rank, (3, 1, 2, 1, 1, 4, 1, 2)[:rank]):
                for layout in (DENSE, VIEWS["reversed-axes"], VIEWS["scrambled"]):
                    yield self.call(stream, shape, layout, layout if stream.integer(0, 1) else TIGHT)
        rank = self.operator.ranks[-1]
        for axis in range(rank):
            gapped = Layout(gaps=(*[0] * axis, 3))
            yield self.call(stream, (2,) * rank, gapped, gapped)

    def empty(self, stream: Stream) -> Iterator[Call]:
        for shape in self.operator.empty_shapes():
            for layout in (DENSE, TIGHT, VIEWS["offset"]):
                yield self.call(stream, shape, layout, layout)

    def views(self, stream: Stream) -> Iterator[Call]:
        """Each view on the input alone, on the output alone, and on both."""
        shapes = ((4, 4), (3, 5, 17), (5,), (2, 3, 4, 8))
        for shape in map(self.at_rank, shapes[: 4 if self.main and self.level != "smoke" else 2]):
            for layout in VIEWS.values():
                yield self.call(stream, shape, layout, layout)
                if not self.signature.in_place:
                    yield self.call(stream, shape, layout, TIGHT)
                    yield self.call(stream, shape, TIGHT, layout)
        if self.main:
            for layout in VIEWS.values():
                yield self.call(stream, self.at_rank((3, 67, 131)), layout, stream.pick(list(VIEWS.values())))
            # Strides and offsets that no longer fit 16 bits.
            far = Layout(gaps=(0, 70001), offset=66000)
            yield self.call(stream, self.at_rank((3, 5)), far, far)
        if self.main and self.level != "smoke":
            for shape in boundaries.long_copies(DTYPES[self.pair[0]].size):
                yield self.call(stream, self.at_rank(shape), VIEWS["padded-rows"], VIEWS["padded-rows"])

    def broadcast(self, stream: Stream) -> Iterator[Call]:
        for shape in map(self.at_rank, ((3,), (2, 3), (2, 3, 2), (2, 2, 33))):
            for axes in ((0,), (1,), (2,), (0, 2), (0, 1, 2)):
                yield self.call(stream, shape, Layout(broadcast=axes, offset=stream.integer(0, 1)))
        # Sliding windows: the rows overlap.
        for shape, gaps in (
            ((5, 4), (0, -3)),
            ((3, 6), (0, -2)),
            ((2, 2, 2), (0, -1, 3)),
            ((4, 40), (0, -8)),
        ):
            yield self.call(stream, self.at_rank(shape), Layout(gaps=gaps, guarded=False))

    def sizes(self, stream: Stream) -> Iterator[Call]:
        wide = self.level == "full" or (self.main and self.level == "standard")
        for shape, attributes in self.operator.boundary_shapes(self.pair[0], wide, stream):
            yield self.call(stream, shape, attributes=attributes)

    def assorted(self, stream: Stream) -> Iterator[Call]:
        for _ in range(by_level(self.level, 20, 100 if self.main else 25, 1000)):
            shape = compose.draw_shape(self.operator, stream, stream.pick((64, 1024, 2**14)))
            yield self.call(stream, shape, *compose.draw_layouts(stream, len(shape), self.signature.in_place))

    def large(self, stream: Stream) -> Iterator[Call]:
        shape_of = self.operator.shape_of_size
        if self.level == "smoke" or not self.main:
            yield self.call(stream, shape_of(2**17 + 3))
            return
        yield self.call(stream, shape_of(2**20 + stream.integer(1, 999)))
        if self.pair[0] == "float32" or self.level == "full":
            yield self.call(stream, shape_of(2**20), TIGHT, TIGHT)
            yield self.call(stream, self.at_rank((1031, 1021)), VIEWS["transposed"], VIEWS["padded-rows"])
        if self.pair[0] == "int8" or (self.pair[0] == "float16" and self.level == "full"):
            # Past the last index that float32 can count.
            yield self.call(stream, shape_of(2**24 + 33))

    def tiles(self, stream: Stream) -> Iterator[Call]:
        """Sizes at which a counter of repeats wraps, every buffer is full, or a share has no remainder."""
        widths = [DTYPES[dtype].size for dtype in self.pair]
        counts = [boundaries.past_all_repeats(boundaries.VECTOR_BYTES // width) for width in (4, *widths)]
        counts += [boundaries.past_all_buffers(widths[0]), *boundaries.whole_tiles(max(widths))]
        for count in dict.fromkeys(counts):
            yield self.call(stream, self.operator.shape_of_size(count))

    def long_axes(self, stream: Stream) -> Iterator[Call]:
        """At each rank, each axis in turn is the long one. Dtypes of one width share the axes out."""
        peers = [pair for pair in self.siblings if DTYPES[pair[0]].size == DTYPES[self.pair[0]].size]
        leads = self.level == "full" or self.pair == peers[0]
        for rank in filter(None, self.operator.ranks):
            for axis in range(rank) if leads else [stream.integer(0, rank - 1)]:
                yield self.call(stream, self.operator.long_shape(rank, axis, 2**16 + 3, self.pair[0]))

    def guards(self, stream: Stream) -> Iterator[Call]:
        """Short runs at every alignment, where a whole-block store would reach the elements beside them."""
        for offset, count in itertools.product((0, 1, 7, 31), (1, 3, 9, 31, 33)):
            layout = Layout(offset=offset, gaps=(0, stream.pick((1, 32))))
            yield self.call(stream, self.at_rank((2, count)), layout, layout)
            yield self.call(stream, self.at_rank((count,)), Layout(offset=offset), Layout(offset=offset))

    def repeats(self, stream: Stream) -> Iterator[Call]:
        """The same calls again and again, with others of every sort between them."""
        rounds = by_level(self.level, 8, 150 if self.main and self.pair[0] in FLOATS else 15, 1000)
        subjects = [self._order_sensitive(count, stream) for count in (67, 4099, 70001)]
        others = [
            self.call(stream, self.operator.shape_of_size(count), VIEWS["stepped"]) for count in (5, 67, 5000)
        ]
        others += [
            self.operator.plain_call(self.signature, (dtype, dtype))
            for dtype in ("float16", "float32", "uint32")
        ]
        others += [
            self.call(stream, self.operator.empty_shapes()[0]),
            subjects[0].with_args(**{self.signature.input: None}),
        ]
        for turn in range(rounds):
            yield from subjects[: 3 if turn % 8 < 2 else 2]
            yield others[turn % len(others)]
        if self.pair == ("float32", "float32") and self.level != "smoke":
            # Only a call that keeps every core busy can show a race between them.
            yield from [self._order_sensitive(2**20 + 3, stream)] * 8

    def _order_sensitive(self, count: int, stream: Stream) -> Call:
        shape = self.operator.shape_of_size(count)
        values = self.operator.order_sensitive(self.pair, math.prod(shape), stream).reshape(shape)
        problem = Problem(values, self.operator.plain_attributes(shape))
        return self.operator.build(self.signature, self.pair, problem)

    def cached(self, stream: Stream) -> Iterator[Call]:
        """Descriptors repeated with new data, among others that differ from them in one respect."""
        shape, other = self.at_rank((2, 6, 6)), self.at_rank((6, 2, 6))
        first, second = (
            self.operator.draw_attributes(self.at_rank((2, 2, 6)), self.pair[0], stream) for _ in "12"
        )
        views = [DENSE, Layout(offset=8), Layout(offset=8, depth=(1, 0)), VIEWS["transposed"]]
        for _ in range(3):
            for view in views:
                yield self.call(stream, shape, view, DENSE, first)
                yield self.call(stream, shape, DENSE, view, first)
            yield self.call(stream, other, attributes=first)
            yield self.call(stream, shape, attributes=second)
            yield self.operator.plain_call(self.signature, self.pair, shape)
            yield self.operator.plain_call(self.signature, ("uint32", "uint32"), shape)
        # A key that holds element sizes in place of dtypes confuses these with ours.
        for pair in self.siblings if self.main else ():
            if all(DTYPES[name].size == DTYPES[self.pair[0]].size for name in pair):
                yield self.operator.plain_call(self.signature, pair, shape)
        if self.pair == ("float32", "float32"):
            # The first descriptors again, once many others have had the chance to evict them.
            for offset in (*range(by_level(self.level, 10, 300, 11_000)), *range(10)):
                yield self.call(stream, shape, Layout(offset=offset), DENSE, first)
