"""The suite's checks: each has a stable id and makes its Calls from a seeded stream."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from cases import boundaries, compose
from cases.call import OUT_PARAMETERS, SUCCESS, Call, Shape, Signature
from cases.dtypes import DTYPES, FLOATS
from cases.layouts import DENSE, TIGHT, VIEWS, Layout
from cases.levels import Level, by_level
from cases.operators.base import Attributes, Operator, Pair, Problem, Problems, all_pairs
from cases.products import Target
from cases.randomness import Stream

CheckKind = Literal[
    "status",
    "value",
    "layout",
    "memory",
    "determinism",
    "cache",
    "sweep",
    "fuzz",
    "case",
    "replay",
    "selfcheck",
]
Calls = Callable[[Stream], Iterable[Call]]


@dataclass(frozen=True)
class Check:
    api: str
    kind: CheckKind
    name: str
    pair: Pair = ("", "")
    calls: Calls = lambda stream: ()
    """In a determinism check, a Call that is yielded again must give the same bits again."""
    measured: bool = False
    """Its results go into the accuracy figures."""

    @property
    def id(self) -> str:
        dtypes = "" if not self.pair[0] else self.pair[0] if len(set(self.pair)) == 1 else "-".join(self.pair)
        return "/".join(part for part in (self.api, self.kind, dtypes, self.name) if part).replace(" ", "")


def checks_of(operator: Operator, signature: Signature, target: Target, level: Level) -> Iterator[Check]:
    yield from _status_checks(operator, signature)
    yield from value_checks(operator, signature, target, level)
    if level != "smoke":
        yield from _checks_if_accepted(operator, signature, target)
    pairs = operator.pairs(signature, target)
    for pair in _layout_pairs(operator, pairs, level):
        yield from _Layouts(operator, signature, pair, level).checks()


def value_checks(operator: Operator, signature: Signature, target: Target, level: Level) -> Iterator[Check]:
    def calls(pair: Pair, problems: Problems, stream: Stream) -> Iterator[Call]:
        return (operator.build(signature, pair, problem) for problem in problems(stream))

    for pair in operator.pairs(signature, target):
        if level == "smoke" and pair[1] != operator.natural_output(pair[0]):
            continue  # its status check judges a few values
        for name, problems in operator.value_sets(signature, pair, level).items():
            # The neighbours are drawn from a few values, which would weigh too much in a mean.
            yield Check(
                signature.api,
                "value",
                name,
                pair,
                functools.partial(calls, pair, problems),
                name != "neighbours",
            )


def _checks_if_accepted(operator: Operator, signature: Signature, target: Target) -> Iterator[Check]:
    """The vendor's source accepts some dtype pairs that the page forbids. Their values must be right too."""

    def calls(pair: Pair, stream: Stream) -> Iterator[Call]:
        for count in (2, 2, 3, 4, 5, 9, 33, 70, 1025, 4099):
            shape = operator.shape_of_size(count)
            values = operator.draw_values(pair, math.prod(shape), stream, stream, None).reshape(shape)
            yield operator.build(signature, pair, Problem(values, operator.plain_attributes(shape)))

    for pair in all_pairs(signature):
        if (
            "complex32" not in pair
            and SUCCESS in operator.expectation(operator.plain_call(signature, pair), target).deviations
        ):
            yield Check(signature.api, "value", "if-accepted", pair, functools.partial(calls, pair))


def _status_checks(operator: Operator, signature: Signature) -> Iterator[Check]:
    def check(name: str, make: Callable[[], Call], pair: Pair = ("", "")) -> Check:
        return Check(signature.api, "status", name, pair, lambda stream: [make()])

    def with_null(*names: str) -> Call:
        call = operator.plain_call(signature)
        call = replace(call, null_outputs=tuple(name for name in names if name in OUT_PARAMETERS))
        return call.with_args(**{name: None for name in names if name in call.args})

    def with_format(format: str, *names: str) -> Call:
        call = operator.plain_call(signature, shape=(1, 2, 3, 4))
        return call.with_args(**{name: replace(call[name], format=format) for name in names})

    pointers = signature.named("in", "out", "inout", "ints")
    for names in dict.fromkeys([*((name,) for name in (*pointers, *OUT_PARAMETERS)), tuple(pointers)]):
        yield check("null/" + "+".join(names), functools.partial(with_null, *names))
    for pair in all_pairs(signature):
        yield check("dtypes", functools.partial(operator.plain_call, signature, pair), pair)
    tensors = signature.named("in", "out", "inout")
    for format in ("NCHW", "NHWC", "FRACTAL_NZ", "NC1HWC0"):
        for names in dict.fromkeys([*((name,) for name in tensors), tuple(tensors)]):
            yield check(f"format/{format}/" + "+".join(names), functools.partial(with_format, format, *names))
    for rank in range(11):
        shape = (*[1] * rank, 2, 2, 2)[::-1][:rank][::-1]
        yield check(f"rank/{rank}", functools.partial(operator.plain_call, signature, shape=shape))
    # The shortcut for empty tensors must not come before validation.
    empty = operator.empty_shapes()[0]
    yield check("empty", functools.partial(operator.plain_call, signature, shape=empty))
    yield check(
        "empty-uint32", functools.partial(operator.plain_call, signature, ("uint32", "uint32"), empty)
    )
    yield check("empty-rank-9", functools.partial(operator.plain_call, signature, shape=(0, *[1] * 8)))
    for name, make in operator.edge_calls(signature).items():
        yield check(name, make)


def _layout_pairs(operator: Operator, pairs: tuple[Pair, ...], level: Level) -> list[Pair]:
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
class _Layouts:
    """The layout, memory, determinism and cache checks of one dtype pair."""

    operator: Operator
    signature: Signature
    pair: Pair
    level: Level

    @property
    def main(self) -> bool:
        """A pair with a kernel of its own. The others reach those kernels through a cast."""
        return self.pair[0] == self.pair[1]

    def checks(self) -> Iterator[Check]:
        groups: list[tuple[CheckKind, str, Calls]] = [
            ("layout", "ranks", self.ranks),
            ("layout", "empty", self.empty),
            ("layout", "views", self.views),
            ("layout", "sizes", self.sizes),
            ("layout", "assorted", self.assorted),
            ("layout", "large", self.large),
            ("memory", "guards", self.guards),
            ("determinism", "repeats", self.repeats),
            ("cache", "descriptors", self.cached),
        ]
        if not self.signature.in_place:
            groups.insert(3, ("layout", "broadcast", self.broadcast))
        for kind, name, calls in groups:
            yield Check(self.signature.api, kind, name, self.pair, calls)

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

    def ranks(self, stream: Stream) -> Iterator[Call]:
        for rank in self.operator.ranks:
            for shape in ((2, 3, 2, 2, 3, 2, 2, 3)[:rank], (1,) * rank, (3, 1, 2, 1, 1, 4, 1, 2)[:rank]):
                for layout in (DENSE, VIEWS["reversed-axes"], VIEWS["scrambled"]):
                    yield self.call(stream, shape, layout, layout if stream.integer(0, 1) else TIGHT)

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

    def broadcast(self, stream: Stream) -> Iterator[Call]:
        for shape in map(self.at_rank, ((3,), (2, 3), (2, 3, 2), (2, 2, 33))):
            for axes in ((0,), (1,), (2,), (0, 2), (0, 1, 2)):
                yield self.call(stream, shape, Layout(broadcast=axes, offset=stream.integer(0, 1)))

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
            yield self.call(stream, shape_of(boundaries.past_all_buffers(max(DTYPES[self.pair[0]].size, 2))))
        if self.pair[0] == "float16" and self.level == "full":
            # Past the last index that float32 can count.
            yield self.call(stream, shape_of(2**24 + 33))

    def guards(self, stream: Stream) -> Iterator[Call]:
        """Short runs at every alignment, where a whole-block store would reach the elements beside them."""
        for offset, count in itertools.product((0, 1, 7, 31), (1, 3, 9, 31, 33)):
            layout = Layout(offset=offset, gaps=(0, stream.pick((1, 32))))
            yield self.call(stream, self.at_rank((2, count)), layout, layout)
            yield self.call(stream, self.at_rank((count,)), Layout(offset=offset), Layout(offset=offset))

    def repeats(self, stream: Stream) -> Iterator[Call]:
        """The same calls again and again, with others of every sort between them."""
        rounds = by_level(self.level, 8, 150 if self.main and self.pair[0] in FLOATS else 15, 1000)
        subjects = []
        for count in (67, 4099, 70001):
            shape = self.operator.shape_of_size(count)
            values = self.operator.order_sensitive(self.pair, math.prod(shape), stream).reshape(shape)
            problem = Problem(values, self.operator.plain_attributes(shape))
            subjects.append(self.operator.build(self.signature, self.pair, problem))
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
