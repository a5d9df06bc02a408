"""Shrinks a failing Call to the smallest one that still fails in the same way."""

from __future__ import annotations

import functools
import itertools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cases.abi.call import Call, Operands, Scalar, Typing
from cases.abi.dtypes import Array
from cases.declaring.building import arrays_in
from cases.declaring.operator import Operator
from cases.inputs.layouts import DENSE, Layout

_EVERY_SIZE_UP_TO = 40  # tail faults come and go with the size, so small sizes are tried one by one


@dataclass(frozen=True)
class _Draft:
    operands: Operands
    layouts: tuple[Layout, ...]
    """One for each input tensor, and last the outputs'."""


def _mapped(operands: Operands, change: Callable[[Array], Array]) -> Operands:
    """An array that is there twice stays one array."""
    changed = {id(array): change(array) for array in arrays_in(operands)}
    return tuple(
        tuple(changed.get(id(item), item) for item in each)
        if isinstance(each, tuple)
        else changed.get(id(each), each)
        for each in operands
    )


class Shrinker:
    def __init__(
        self, operator: Operator, typing: Typing, call: Call, fails: Callable[[Call], bool], seconds: float
    ) -> None:
        self.call, self._fails, self._operator, self._typing = call, fails, operator, typing
        self._deadline = time.monotonic() + seconds
        output = call.outputs.get(call.signature.output) or next(iter(call.outputs.values()), call.input)
        self._draft = _Draft(call.operands, tuple(map(Layout.of, (*call.inputs.values(), output))))

    def shrink(self, suspect: Operands | None) -> Call:
        """`suspect` holds the operands of the element whose result was worst, where there is one."""
        self._simplify_values(suspect)
        before = None
        while before is not self._draft:
            before = self._draft
            self._simplify_layouts()
            self._shorten_lists()
            self._reshape()
            for number, array in enumerate(self._tensors):
                for axis in range(-array.ndim, 0):
                    self._shorten(number, axis)
            self._simplify_attributes()
        self._simplify_values(suspect)
        return self.call

    @property
    def _tensors(self) -> list[Array]:
        return arrays_in(self._draft.operands)

    def _try(self, operands: Operands | None = None, layouts: tuple[Layout, ...] | None = None) -> bool:
        if time.monotonic() > self._deadline:
            return False
        operands, layouts = operands or self._draft.operands, layouts or self._draft.layouts
        shapes = [each.shape for each in self._tensors]
        if [each.shape for each in arrays_in(operands)] != shapes:
            operands = self._operator.inputs.fit(operands)
            if [each.shape for each in arrays_in(operands)] == shapes:  # as where an even size was made odd
                return False
        call = self._operator.build(self._typing, operands, layouts[:-1], layouts[-1])
        if not self._fails(call):
            return False
        self.call, self._draft = call, _Draft(call.operands, layouts)
        return True

    def _try_each(self, change: Callable[[Array], Array]) -> bool:
        return self._try(_mapped(self._draft.operands, change))

    def _with(self, position: int, value: Any) -> Operands:
        return (*self._draft.operands[:position], value, *self._draft.operands[position + 1 :])

    def _simplify_values(self, suspect: Operands | None) -> None:
        """With repeating values, any part of the tensor is as good as another, and the finding is small."""
        for pattern in (np.array([1]), np.arange(1, 8)):
            if self._try_each(functools.partial(_repeating, pattern, itertools.count())):
                return
        if suspect:
            values = iter(arrays_in(suspect))
            self._try_each(lambda array: np.resize(next(values), array.shape))

    def _simplify_layouts(self) -> None:
        for side in range(len(self._draft.layouts) - self.call.signature.in_place):
            for simpler in (lambda _: DENSE, *map(_without, ("depth", "gaps", "offset", "broadcast"))):
                layouts = self._draft.layouts
                if simpler(layouts[side]) != layouts[side]:
                    self._try(layouts=(*layouts[:side], simpler(layouts[side]), *layouts[side + 1 :]))

    def _shorten_lists(self) -> None:
        """Lists of one length lose the same item."""

        def lengths() -> set[int]:
            names = self.call.signature.named("list", "list_inout", "scalars")
            return {len(items) for name in names if (items := self.call.args[name])}

        for index in reversed(range(min(lengths()) if len(lengths()) == 1 else 0)):
            if kept := [k for k in range(min(lengths())) if k != index]:
                keyed = zip((*self.call.inputs, ""), self._draft.layouts, strict=False)
                self._try(
                    self._operator.inputs.with_items(self._draft.operands, kept),
                    tuple(layout for key, layout in keyed if not key.endswith(f"[{index}]")),
                )

    def _reshape(self) -> None:
        lowest = max(self._operator.ranks[0], 1)
        rank = max(array.ndim for array in self._tensors)
        if rank > lowest and self._try_each(lambda array: array.reshape((*[1] * (lowest - 1), array.size))):
            return
        for axis in range(-rank, 0):
            if max(array.ndim for array in self._tensors) > lowest:
                self._try_each(functools.partial(_without_axis, axis))

    def _shorten(self, number: int, axis: int) -> None:
        """Cut one tensor along an axis, and with it every other that has the same length there."""

        def length() -> int:
            return int(self._tensors[number].shape[axis])

        def cut(size: int) -> bool:
            whole = length()

            def part(end: slice) -> Callable[[Array], Array]:
                index: tuple[Any, ...] = (..., end, *[slice(None)] * (-axis - 1))
                return lambda array: (
                    array[index] if array.ndim >= -axis and array.shape[axis] == whole else array
                )

            return any(self._try_each(part(end)) for end in (slice(size), slice(whole - size, None)))

        if any(cut(size) for size in range(1, min(length(), 4))):
            return
        for size in _doubling(length()):
            if cut(size):
                break
        low = 3
        while low + 1 < length():
            middle = (low + length()) // 2
            low = low if cut(middle) else middle
        any(cut(size) for size in range(4, min(length(), _EVERY_SIZE_UP_TO)))

    def _simplify_attributes(self) -> None:
        for position, value in enumerate(self._draft.operands):
            if isinstance(value, Scalar) and value.value not in (1, 2):
                any(self._try(self._with(position, Scalar.of(value.dtype, simpler))) for simpler in (1, 2))
            is_int_array = isinstance(value, tuple) and all(type(item) is int for item in value)
            for index in range(len(value) if is_int_array else 0):
                items = self._draft.operands[position]
                for smaller in dict.fromkeys((0, 1, items[index] // 2, items[index] - 1)):
                    changed = (*items[:index], smaller, *items[index + 1 :])
                    if 0 <= smaller < items[index] and self._try(self._with(position, changed)):
                        break


def _repeating(pattern: Array, turns: Iterator[int], array: Array) -> Array:
    """Each tensor starts at another place in the pattern, so that swapped operands still show."""
    return np.resize(np.roll(pattern, -3 * next(turns)), array.shape).astype(array.dtype)


def _without_axis(axis: int, array: Array) -> Array:
    return np.take(array, 0, axis) if array.ndim >= max(-axis, 2) and array.shape[axis] else array


def _without(feature: str) -> Callable[[Layout], Layout]:
    return lambda layout: replace(layout, **{feature: getattr(DENSE, feature)})


def _doubling(limit: int) -> Iterator[int]:
    """Each power of two and the size after it: one of the two has a tail, and the other has none."""
    return (
        size for power in range(2, limit.bit_length()) for size in (2**power, 2**power + 1) if size < limit
    )
