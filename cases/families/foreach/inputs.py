"""Lists whose items are the inputs of the item's record, in many shapes and numbers."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cases.abi.call import Call, Operands, Shape, Typing
from cases.declaring.building import arrays_in
from cases.declaring.parts import Inputs, Problems
from cases.families.foreach.items import PER_ITEM, OfItems
from cases.inputs import rows
from cases.inputs.levels import Level
from cases.inputs.numbers import Span
from cases.inputs.randomness import Chooser, First, Stream
from cases.inputs.replacing import with_tensor

_SMALL: tuple[Shape, ...] = ((5,), (2, 3), (), (33,), (1,), (2, 1, 9), (16,), (0,), (2, 0))
_LENGTHS = (1, 9, 17, 25, 33)  # torch_npu cuts its lists at 12, 16, 24 and 48
_MODELS: tuple[Sequence[Shape], ...] = (
    [(64,)] * 4,
    [(3,), (2**17 + 5,)],
    [(96, 768), (768,), (768,), (), (3, 3, 16, 16), (1000,)],
    [(7,), (2**15 + 3,), (1,), (2**16,), (9,), (2**14 - 1,)],
)


@dataclass(frozen=True, eq=False)
class ItemInputs(OfItems, Inputs):
    longest: int
    finish: Callable[[Operands, Stream], Operands] = lambda operands, stream: operands
    """For a record whose items are not independent."""

    @functools.cached_property
    def _small(self) -> tuple[Shape, ...]:
        return _SMALL if self.operator.facts.of_kind("empty") else tuple(filter(math.prod, _SMALL))

    def _list(self, typing: Typing, items: Sequence[Operands], stream: Stream) -> Operands:
        return self.finish(self.joined(typing, items), stream)

    def _small_shapes(self, count: int, choose: Chooser) -> list[Shape]:
        start = choose.integer(0, len(self._small) - 1)
        return [self._small[(start + k) % len(self._small)] for k in range(count)]

    def _beside(self, typing: Typing, first: Operands, shapes: Sequence[Shape], stream: Stream) -> Operands:
        """The plainest choices give an item every optional tensor."""
        own, choose = self.item_typing(typing), stream if PER_ITEM in self.signature.kinds else First()
        return self._list(
            typing, [first, *(self.item.inputs.draw(own, each, choose, stream) for each in shapes)], stream
        )

    def _of_shapes(self, typing: Typing, shapes: Sequence[Shape], stream: Stream) -> Operands:
        first = self.item.inputs.draw(self.item_typing(typing), shapes[0], stream, stream)
        return self._beside(typing, first, shapes[1:], stream)

    def draw(self, typing: Typing, shape: Shape, choose: Chooser, stream: Stream) -> Operands:
        """The other items are no larger than the first."""
        first = self.item.inputs.draw(self.item_typing(typing), shape, choose, stream)
        count = choose.pick((2, 1, 2, 3, 4))
        others = self._small_shapes(count - 1, choose)
        return self._beside(typing, first, [min(each, shape, key=math.prod) for each in others], stream)

    def order_sensitive(self, typing: Typing, shape: Shape, stream: Stream) -> Operands:
        first = self.item.inputs.order_sensitive(self.item_typing(typing), shape, stream)
        return self._beside(typing, first, self._small[:1], stream)

    def exact_inputs(self, typing: Typing, shape: Shape, stream: Stream) -> Operands:
        return self._of_shapes(typing, [shape, *self._small_shapes(1, stream)], stream)

    def plain(self, typing: Typing, shape: Shape) -> Operands:
        own = self.item_typing(typing)
        return self.joined(typing, [self.item.inputs.plain(own, each) for each in (shape, shape[::-1])])

    def fuzzed(
        self, typing: Typing, shape: Shape, choose: Chooser, stream: Stream, span: Span | None
    ) -> Operands:
        first = self.item.inputs.fuzzed(self.item_typing(typing), shape, choose, stream, span)
        count = 1 if span else choose.pick((1, 2, 3, 2, 3, 5, 9, min(self.longest, 50)))
        return self._beside(typing, first, self._small_shapes(count - 1, choose), stream)

    def with_items(self, operands: Operands, kept: Sequence[int]) -> Operands:
        named = zip(self.signature.operands, super().with_items(operands, kept), strict=True)
        return tuple(
            np.resize(each, max(kept) + 1)[list(kept)]
            if name == PER_ITEM and isinstance(each, np.ndarray)
            else each
            for name, each in named
        )

    def fit(self, operands: Operands) -> Operands:
        """The first list gives the number of items and their shapes."""
        shapes = [each.shape for each in operands[self.operator.lead]]

        def fitted(name: str, operand: Any) -> Any:
            if isinstance(operand, np.ndarray):
                return np.resize(operand, len(shapes) if name == PER_ITEM else 1)
            if not isinstance(operand, tuple):
                return operand
            items = zip(itertools.cycle(operand), shapes)
            return tuple(each if name == PER_ITEM else np.resize(each, shape) for each, shape in items)

        is_unfit = any(self.operator.shapes.flaws(operands))
        return tuple(map(fitted, self.signature.operands, operands)) if is_unfit else operands

    def without_undefined(self, typing: Typing, operands: Operands) -> Operands:
        own = self.item_typing(typing)
        items = [self.item.inputs.without_undefined(own, each) for each in self.split(operands)]
        return self.joined(typing, items)

    def _shared(self, item: Operands) -> list[Any]:
        """What two items must agree in to be in one call."""

        def key(name: str, operand: Any) -> Any:
            if name == PER_ITEM or name in self.signature.input_lists:
                return operand is None
            return operand.tobytes() if isinstance(operand, np.ndarray) else repr(operand)

        return list(map(key, self.signature.operands, item))

    def _gathered(self, typing: Typing, problems: Problems, stream: Stream) -> Iterator[Operands]:
        """The item's problems, several in a call. One that stands alone is cut into items."""
        for _, alike in itertools.groupby(problems(stream), self._shared):
            while items := list(itertools.islice(alike, stream.integer(2, 6))):
                is_cut = len(items) == 1 and self.record.is_elementwise
                yield self._list(typing, _cut(items[0], stream) if is_cut else items, stream)

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        sets = self.item.inputs.value_sets(self.item_typing(typing), level)
        return {name: functools.partial(self._gathered, typing, each) for name, each in sets.items()}

    def hard_problems(self, typing: Typing, stream: Stream) -> Iterable[Operands]:
        problems = functools.partial(self.item.inputs.hard_problems, self.item_typing(typing))
        return self._gathered(typing, problems, stream)

    def boundary_problems(
        self, typing: Typing, sizes: Sequence[int], wide: bool, stream: Stream
    ) -> Iterator[Operands]:
        """A core's share then begins and ends inside items."""
        shapes = ((int(size),) for size in stream.shuffled(np.array(sizes)))
        while some := list(itertools.islice(shapes, stream.integer(1, 5))):
            yield self._of_shapes(typing, some, stream)

    def shape_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        for count in _LENGTHS:
            yield self._of_shapes(typing, self._small_shapes(count, stream), stream)
        for pattern in ("0110", "1001", "0001", "000") if (0,) in self._small else ():
            yield self._of_shapes(typing, [(37 * int(each),) for each in pattern], stream)
        yield self._of_shapes(typing, [(stream.integer(1, 9),) for _ in range(self.longest)], stream)

    def model_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        yield from (self._of_shapes(typing, shapes, stream) for shapes in _MODELS)
        if self.item.signature.named("scalar") and self.record.is_elementwise:
            for item in self.item.inputs.model_problems(self.item_typing(typing), stream):
                if len({each.shape for each in arrays_in(item)}) == 1:
                    yield self._beside(typing, item, self._small[:1], stream)

    def edge_problems(self, typing: Typing, shape: Shape, stream: Stream) -> Iterator[Operands]:
        operands = self.plain(typing, shape)
        yield operands
        for k, each in enumerate(operands):
            others: list[Any] = []
            if isinstance(each, tuple):
                others = [each[:1], (*each, each[0])]
            elif isinstance(each, np.ndarray):
                others = [each[:0], np.resize(each, each.size + 1), each.reshape(1, -1), each[0, ...]]
            yield from ((*operands[:k], other, *operands[k + 1 :]) for other in others)
        if not self.signature.named("scalar", "scalars") and not self.record.is_elementwise:
            for item in self.item.inputs.edge_problems(self.item_typing(typing), shape, stream):
                yield self.joined(typing, [item])

    def edge_calls(self) -> dict[str, Callable[[], Call]]:
        operator, signature = self.operator, self.signature

        def with_last(name: str, dtype: str, shape: Shape) -> Call:
            return with_tensor(operator.plain_call(), f"{name}[1]", dtype, shape)

        def of_length(count: int) -> Call:
            typing = operator.plain_typing
            return operator.build(typing, self._of_shapes(typing, [(2,)] * count, Stream("length")))

        def in_place(typing: Typing) -> Call:
            call = operator.build(typing, self._of_shapes(typing, _MODELS[-1][:3], Stream("in place")))
            return call.with_args(out=call[signature.input])

        calls: dict[str, Callable[[], Call]] = {
            "items/too-many": functools.partial(of_length, self.longest + 1)
        }
        for name in signature.named("list", "list_inout", "list_out"):
            changes: list[tuple[str, Shape]] = [("float16", (6,)), *(("float32", (n,)) for n in (1, 5, 7))]
            for dtype, shape in changes:
                calls[f"items/{name}/{dtype}{list(shape)}"] = functools.partial(with_last, name, dtype, shape)
        # torch_npu serves torch's in-place forms by passing the first list as out.
        for typing in (
            operator.natural_typings if "out" in signature.kinds and operator.is_elementwise else ()
        ):
            calls[f"updated/{typing[0]}"] = functools.partial(in_place, typing)
        return calls


def _cut(item: Operands, stream: Stream) -> list[Operands]:
    """Into a flat item and one of two axes."""
    size = arrays_in(item)[0].size
    if size < 2:
        return [item]
    end = stream.integer(1, size - 1)

    def part(where: slice, shape: Shape) -> Operands:
        return tuple(each.ravel()[where].reshape(shape) if np.ndim(each) else each for each in item)

    return [part(slice(end), (end,)), part(slice(end, None), rows.two_factors(size - end))]
