"""Operators that fold a list of tensors, element by element."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np

from cases.abi.call import Call, Operands, Shape, Typing
from cases.abi.dtypes import DTYPES, Array, numeric
from cases.declaring.truths import Truth
from cases.families.reduction.inputs import Folding, MakeRows
from cases.families.reduction.reducers import Rows
from cases.inputs import broadcasting, numbers
from cases.inputs.layouts import place
from cases.inputs.levels import Level, by_level
from cases.inputs.randomness import Chooser, Stream


def _items(rows: Array, shape: Shape) -> tuple[Array, ...]:
    return tuple(column.reshape(shape) for column in rows.T)


@dataclass(frozen=True, eq=False)
class ListReduction(Folding):
    _: KW_ONLY
    broadcasts: bool = True

    FLAWS: ClassVar[Mapping[str, str]] = {
        "broadcast": "the tensors cannot be broadcast together",
        "item-shapes": "the tensors differ in shape",
    }

    def flaws(self, operands: Operands) -> Iterable[str]:
        shapes = [item.shape for item in operands[0]]
        if not self.broadcasts:
            return ["item-shapes"] * (len(set(shapes)) > 1)
        return ["broadcast"] * (broadcasting.common_shape(shapes) is None)

    def out_shapes(self, operands: Operands) -> list[Shape]:
        return [broadcasting.common_shape([item.shape for item in operands[0]]) or ()]

    def truth(self, call: Call) -> Sequence[Truth] | None:
        dtype = call.output.dtype
        if {tensor.dtype for tensor in call.inputs.values()} != {dtype}:
            return None
        columns = np.stack(
            [numeric(item, dtype).reshape(-1) for item in np.broadcast_arrays(*call.operands[0])]
        )
        with np.errstate(all="ignore"):
            return self.fold.truths(Rows(columns.T, dtype, (dtype,), self.target))

    def lengths(self, typing: Typing, name: str, level: Level) -> tuple[int, ...]:
        """The vendor's source adds a list in groups of 16."""
        return by_level(
            level, (3, 17), (1, 2, 3, 8, 16, 17, 33), (1, 2, 3, 8, 15, 16, 17, 31, 32, 33, 65, 129)
        )

    def filled(self, typing: Typing, shape: Shape, make: MakeRows, choose: Chooser) -> Operands:
        size = math.prod(shape)
        length = choose.pick((3, 2, 1, 5)) if size < 2**15 else 2 + (size < 2**18)
        first, *rest = _items(make(max(size, 1), length)[:size], shape)
        if self.broadcasts and size:
            shapes = [broadcasting.reduced(shape, 0, choose) for _ in rest]
            rest = [
                item.reshape(-1)[: math.prod(each)].reshape(each)
                for item, each in zip(rest, shapes, strict=True)
            ]
        return ((first, *rest),)

    def complete(self, typing: Typing, values: Array, choose: Chooser, stream: Stream) -> Operands:
        return ((values, np.roll(values, 1) if values.ndim else values.copy()),)

    def arranged(self, typing: Typing, rows: Array, most: int, stream: Stream) -> Iterable[Operands]:
        return [(_items(rows, (len(rows),)),)]

    def edge_problems(self, typing: Typing, shape: Shape, stream: Stream) -> Iterator[Operands]:
        first = numbers.harmless(typing[0], shape)
        for other in (shape, *broadcasting.misfits(shape), shape[1:], (1,) * len(shape)):
            yield ((first, first.copy(), numbers.harmless(typing[0], other, 1)),)
            yield ((numbers.harmless(typing[0], other, 1), first),)

    def shape_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        make = self.telling_rows(typing, stream)
        yield from ((_items(make(67 * 33, length), (67, 33)),) for length in (16, 17, 33))
        for shapes in list(broadcasting.combinations(3, None, stream))[::3] if self.broadcasts else ():
            sizes = [math.prod(shape) for shape in shapes]
            columns = zip(make(max(*sizes, 1), 3).T, sizes, shapes, strict=True)
            yield (tuple(column[:size].reshape(shape) for column, size, shape in columns),)

    def model_problems(self, typing: Typing, stream: Stream) -> Iterator[Operands]:
        make = self.telling_rows(typing, stream)
        return ((_items(make(size, length), (size,)),) for size, length in ((2**16 + 7, 9), (2**14, 33)))

    def edge_calls(self) -> dict[str, Callable[[], Call]]:
        def with_second(dtype: str) -> Call:
            call = self.plain_call()
            item = place(dtype, numbers.harmless(dtype, call.input.shape))
            return call.with_tensors({f"{self.signature.input}[1]": item})

        return {f"items/{dtype}": functools.partial(with_second, dtype) for dtype in DTYPES}
