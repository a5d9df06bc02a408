"""Operators whose every output element is an input element, zero or a fill value."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from cases.abi.call import DATA_KINDS, Call, Operands, Shape, Typing
from cases.abi.dtypes import DTYPES, Array, numeric, raw
from cases.declaring.building import build
from cases.declaring.parts import Problems
from cases.declaring.truths import Bounded, Copied, Estimate, Truth
from cases.families.base import Family
from cases.inputs import boundaries, distinct, model_shapes, numbers
from cases.inputs.arrangements import Arguments, Draw
from cases.inputs.layouts import DENSE, Layout, Layouts, in_turn
from cases.inputs.levels import Level, by_level
from cases.inputs.movement_shapes import Examples
from cases.inputs.randomness import Chooser, First, Stream
from cases.rules.expectation import Expectation, Rule, always
from oracles.casts import cast
from oracles.indexing.moves import Flaw, Move, Source, with_item

_TRIES = 6
_SMALL = 2**16  # Any input may grow to this many elements, and a larger one to a little over twice its size.
_HUGE = 2**23


def shapes_in(operand: Any) -> Any:
    """The operand as a Source takes it."""
    if isinstance(operand, tuple) and operand and isinstance(operand[0], np.ndarray):
        return tuple(item.shape for item in operand)
    return operand.shape if isinstance(operand, np.ndarray) else operand


def arrays_in(operands: Operands) -> list[Array]:
    items = (item for each in operands for item in (each if isinstance(each, tuple) else (each,)))
    return [item for item in items if isinstance(item, np.ndarray)]


def _elements(moves: Iterable[Move]) -> int:
    return sum(math.prod(move.shape) for move in moves)


@dataclass(frozen=True, eq=False)
class Movement(Family):
    source: Source
    arguments: Draw
    _: KW_ONLY
    family: str = "data-movement"
    conditions: tuple[Rule, ...] = ()
    """About calls that have a result, but that the page forbids or does not promise."""
    if_stated: tuple[Rule, ...] = ()
    """Conditions that only some releases or product lines have."""
    suited: Callable[[Shape], Shape] | None = None
    """Given the shape that a check asks for, the nearest one of that rank to use."""
    examples: Examples | None = None
    in_models: Examples | None = None

    # Rules and truth

    @property
    def FLAWS(self) -> Mapping[str, str]:  # type: ignore[override]
        return self.source.flaws

    def moves(self, operands: Operands) -> list[Move]:
        return self.source(*map(shapes_in, operands))

    def flaws(self, operands: Operands) -> list[str]:
        try:
            self.moves(operands)
        except Flaw as flaw:
            return [flaw.id]
        return []

    def out_shapes(self, operands: Operands) -> list[Shape]:
        return [move.shape for move in self.moves(operands)]

    def own_rules(self) -> Iterable[Rule]:
        stated = {fact.values[0] for fact in self.facts.of_kind("condition")}
        return (*self.conditions, *(rule for rule in self.if_stated if rule.id in stated))

    @cached_property
    def rules(self) -> tuple[Rule, ...]:
        # A rank without a result shares the id of the page's rule, so that it does not excuse a wrong status.
        changes: dict[str, dict[str, Any]] = {"any-rank": {"id": "rank"}, "no-views": {"unsafe": always}}
        return tuple(replace(rule, **changes.get(rule.id, {})) for rule in super().rules)

    def expectation(self, call: Call) -> Expectation:
        """Where the page gives a call no status, a refusal does not depart from it."""
        found = super().expectation(call)
        return replace(found, deviations={}) if found.silent and not found.broken else found

    def moved(self, call: Call) -> list[tuple[Array, str]]:
        """The tensors that the positions count through, each with its dtype."""
        return [(tensor.view(), tensor.dtype) for tensor in call.inputs.values()]

    def carrier(self, dtypes: list[str]) -> str | None:
        """The dtype that the inputs have in common before they are cast to out's."""
        return dtypes[0] if len(set(dtypes)) == 1 else None

    def copies(self, call: Call, moves: Sequence[Move], fill: Array) -> list[Array]:
        parts = [raw(values).reshape(-1) for values, _ in self.moved(call)]
        elements = np.concatenate([*parts, raw(fill).reshape(1)])
        return [move.gather(elements) for move in moves]

    def truth(self, call: Call) -> Sequence[Truth] | None:
        if self.flaws(call.operands):
            return None
        moves, inputs = self.moves(call.operands), self.moved(call)
        dtypes = [dtype for _, dtype in inputs]
        carrier = self.carrier(dtypes)
        if carrier is None:
            return None

        def converted(move: Move, out: str) -> Bounded:
            def through(dtype: str) -> Estimate:
                held_as = DTYPES["complex64" if dtype == "complex32" else dtype].numpy
                parts = [cast(numeric(values, own), held_as).reshape(-1) for values, own in inputs]
                return Estimate(move.gather(np.concatenate([*parts, np.zeros(1, held_as)])))

            direct = [out] * (len(set(dtypes)) > 1)
            return Bounded(
                "the cast of the input", through(carrier), lambda: map(through, direct), signed_zeros=True
            )

        outs = [tensor.dtype for tensor in call.outputs.values()]
        is_copy = [{out} == set(dtypes) for out in outs]
        zero = np.zeros((), DTYPES[carrier].numpy)
        copies = self.copies(call, moves, zero) if any(is_copy) else []
        return [
            Copied((copies[k],)) if is_copy[k] else converted(move, outs[k]) for k, move in enumerate(moves)
        ]

    # Drawing operands

    def sample(self, typing: Typing, count: int, stream: Stream) -> Array:
        if typing[0] != typing[1]:
            return distinct.castable(typing[0], typing[1], count, stream)
        return distinct.distinct(typing[0], count, stream)

    def sketch(self, shape: Shape, arguments: Arguments) -> Arguments:
        """What the Source takes for drawn arguments."""
        return shape, *arguments

    def filled(self, typing: Typing, values: Array, arguments: Arguments, stream: Stream | None) -> Operands:
        """With the tensors and scalars that the arguments stand for; harmless ones without a stream."""
        return values, *arguments

    def _disproportion(self, shape: Shape, arguments: Arguments) -> float:
        """By what factor the output is too large, or too small to fill the device as a large input should."""
        try:
            size, out = math.prod(shape), _elements(self.source(*self.sketch(shape, arguments)))
        except Flaw:
            return math.inf
        return max(out / max(_SMALL, 2.25 * size), size / (4 * out + 1) * (size >= (_SMALL if out else 256)))

    def _drawn(self, shape: Shape, choose: Chooser) -> Arguments:
        tried = []
        for turn in range(_TRIES + 1):
            arguments = self.arguments(shape, choose if turn < _TRIES else First())
            tried.append((self._disproportion(shape, arguments), arguments))
            if tried[-1][0] <= 1:
                break
        return min(tried, key=lambda pair: pair[0])[1]

    def _suited(self, shape: Shape) -> Shape:
        return self.suited(shape) if self.suited else shape

    def complete(self, typing: Typing, values: Array, choose: Chooser, stream: Stream) -> Operands:
        return self.filled(typing, values, self._drawn(values.shape, choose), stream)

    def problem(self, typing: Typing, shape: Shape, arguments: Arguments, stream: Stream) -> Operands:
        return self.filled(typing, self._shaped(self.sample, typing, shape, stream), arguments, stream)

    def draw(self, typing: Typing, shape: Shape, choose: Chooser, stream: Stream) -> Operands:
        shape = self._suited(shape)
        return self.problem(typing, shape, self._drawn(shape, choose), stream)

    def plain(self, typing: Typing, shape: Shape) -> Operands:
        shape = self._suited(shape)
        return self.filled(typing, numbers.harmless(typing[0], shape), self.arguments(shape, First()), None)

    def fit(self, operands: Operands) -> Operands:
        first = arrays_in(operands)[0]
        if not self.flaws(operands):
            if _elements(self.moves(operands)) > max(_HUGE, 4 * first.size) and self.suited:
                return np.resize(first, self.suited(first.shape)), *operands[1:]
            return operands
        kinds = [self.signature.kinds[name] for name in self.signature.operands]
        stream = Stream("fit")
        choosers: list[Chooser] = [First(), *[stream] * _TRIES]
        for choose in choosers:
            drawn = self.sketch(first.shape, self._drawn(first.shape, choose))
            fitted = tuple(
                old if kind in (*DATA_KINDS, "scalar") else new
                for kind, old, new in zip(kinds, operands, drawn, strict=True)
            )
            if not self.flaws(fitted):
                return self.fit(fitted)
        return operands

    def build(
        self,
        typing: Typing,
        operands: Operands,
        source: Layouts = DENSE,
        out: Layouts = DENSE,
    ) -> Call:
        """A spoiled argument can ask for any size. Such a call gets an out of the wrong shape instead."""
        shapes = None if self.flaws(operands) else self.out_shapes(operands)
        if (
            sum(map(math.prod, shapes or ())) > _HUGE
            and sum(each.size for each in arrays_in(operands)) < 1024
        ):
            shapes = None
        if self.facts.of_kind("no-views"):
            out = Layout(guarded=next(in_turn(out)).guarded)
        return build(self.signature, typing, operands, shapes, source, out)

    # The problems of the checks

    @cached_property
    def _usual_rank(self) -> int:
        return max(self.ranks[0], 2)

    def _with_last(self, *sizes: int) -> Shape:
        return (*[2] * (self._usual_rank - len(sizes)), *sizes)

    def shape_of_size(self, count: int) -> Shape:
        """The last two axes are about equal. A multiple of a large power of two is met exactly."""
        count = max(count >> (self._usual_rank - 2), 6)
        width = 1 << (count.bit_length() // 2)
        width += count % width > 0
        return self._with_last(-(-count // width), width)

    def empty_shapes(self) -> list[Shape]:
        if self.ranks[0] < 2 or len(self.ranks) > 2:
            return super().empty_shapes()
        # These operators take images, and only a batch of them may be empty.
        return [(0, *[size] * (self.ranks[-1] - 1)) for size in (3, 1)]

    def boundary_problems(
        self, typing: Typing, sizes: Sequence[int], wide: bool, stream: Stream
    ) -> Iterator[Operands]:
        # To save time, each typing but the plainest takes half of the sizes.
        for size in sizes if typing == self.plain_typing or not wide else sizes[stream.integer(0, 1) :: 2]:
            rows = stream.pick((3, 2, 5)) if size < 5000 else 2
            shape = (
                self._with_last(rows, size)
                if size < 68 or stream.integer(0, 2)
                else self._with_last(size, rows)
            )
            if size >= 5000:
                shape = (*[1] * (len(shape) - 2), *shape[-2:])
            elif 1 in self.ranks and stream.integer(0, 3) == 3:
                shape = (size,)
            yield self.draw(typing, shape, stream, stream)

    def shape_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        block = max(boundaries.BLOCK_BYTES // DTYPES[typing[0]].size, 2)
        for shape, arguments in self.examples(block) if self.examples else ():
            yield self.problem(typing, shape, arguments, stream)
        # Rows around a block, more planes than cores, and planes of 2^16 elements.
        planes = [(4, block + step) for step in (-1, 0, 1)] + [
            (max(boundaries.CORES) + 1, 3, 5),
            (2, 256, 257),
        ]
        for rank in [rank for rank in self.ranks if rank >= 2][:2]:
            for sizes in planes:
                shape = (*[1] * rank, *sizes)[-rank:]
                yield from (self.draw(typing, shape, choose, stream) for choose in (First(), stream))

    def model_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        block = max(boundaries.BLOCK_BYTES // DTYPES[typing[0]].size, 2)
        for shape, arguments in self.in_models(block) if self.in_models else ():
            yield self.problem(typing, shape, arguments, stream)
        for sizes in model_shapes.aligned(block):
            shape = (*[1] * (self.ranks[0] - len(sizes)), *sizes)[-self.ranks[-1] :]
            yield from (self.draw(typing, shape, choose, stream) for choose in (First(), stream))

    def edge_problems(self, typing: Typing, shape: Shape, stream: Stream) -> Iterator[Operands]:
        """Each integer in turn takes the values around 0, the rank and each size, and one past 32 bits."""
        yield self.problem(typing, shape, self.arguments(shape, First()), stream)
        model = self.draw(typing, shape, First(), stream)
        points = (0, len(shape), *arrays_in(model)[0].shape)
        near = sorted({sign * point + step for point in points for sign in (1, -1) for step in (-1, 0, 1)})
        changed: list[Operands] = []
        for place, (name, old) in enumerate(zip(self.signature.operands, model, strict=True)):
            kind, options = self.signature.kinds[name], list[Any]()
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

    def edge_calls(self) -> dict[str, Callable[[], Call]]:
        """A page's own limits can need many axes at once, which `edge_problems` changes one by one."""

        def all_twos(name: str) -> Call:
            shape = (2,) * min(self.ranks, key=lambda rank: abs(rank - 5))
            # Not through plain_call's keywords, since an operand may be called shape.
            operands = dict(zip(self.signature.operands, self.plain(self.plain_typing, shape), strict=True))
            operands[name] = (2,) * len(operands[name])
            return self.build(self.plain_typing, tuple(operands.values()))

        names = self.signature.named("ints") if self.conditions else ()
        return {f"twos/{name}": functools.partial(all_twos, name) for name in names}

    def holding(self, typing: Typing, values: Array, stream: Stream) -> Operands:
        """Plain operands that move these values."""
        shape = self._suited(self.shape_of_size(values.size))
        first = np.resize(raw(values), shape).view(values.dtype)
        return self.filled(typing, first, self.arguments(shape, First()), stream)

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        def bit_patterns(stream: Stream) -> Iterator[Operands]:
            if typing[0] == typing[1]:
                unusual = distinct.unusual(typing[0])
                yield self.holding(typing, stream.choices(raw(unusual), 2**11).view(unusual.dtype), stream)
                if level != "smoke":
                    yield self.holding(typing, distinct.patterns(typing[0], stream), stream)
            yield from self.hard_problems(typing, stream)

        def arguments(stream: Stream) -> Iterator[Operands]:
            counts = (40, 100, 1500) if typing == self.plain_typing else (2, 5, 300)
            for _ in range(by_level(level, *counts)):
                rank = stream.pick([*self.ranks, *self.ranks[:4] * 2])
                shape = tuple(stream.pick((1, 2, 3, 4, 6, 9)[: 6 if rank < 5 else 3]) for _ in range(rank))
                yield self.draw(typing, shape, stream, stream)

        return {"bit-patterns": bit_patterns, "arguments": arguments}
