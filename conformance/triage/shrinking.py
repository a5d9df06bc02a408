"""Shrinks a failing Call to the smallest one that still fails in the same way."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array, convert
from cases.families.base import Attributes, Problem
from cases.inputs.layouts import DENSE, Layout
from cases.operators import OPERATOR_OF

_EVERY_SIZE_UP_TO = 40  # tail faults come and go with the size, so small sizes are tried one by one


@dataclass(frozen=True)
class _Draft:
    values: Array
    attributes: Attributes
    source: Layout
    out: Layout


class Shrinker:
    def __init__(self, call: Call, fails: Callable[[Call], bool], seconds: float) -> None:
        self.call, self._fails = call, fails
        self._deadline = time.monotonic() + seconds
        self._operator = OPERATOR_OF[call.api]
        self._draft = _Draft(
            call.input.view(), call.attributes, Layout.of(call.input), Layout.of(call.output)
        )

    def shrink(self, suspect: Array | None) -> Call:
        """`suspect` is the input element whose result was worst, where there is one."""
        self._simplify_values(suspect)
        before = None
        while before is not self._draft:
            before = self._draft
            self._simplify_layouts()
            self._reshape()
            for axis in range(self._draft.values.ndim):
                self._shorten(axis)
            self._simplify_attributes()
        self._simplify_values(suspect)
        return self.call

    def _try(self, **changes: object) -> bool:
        if time.monotonic() > self._deadline:
            return False
        draft = replace(self._draft, **changes)  # type: ignore[arg-type]
        if draft.values.shape != self._draft.values.shape:
            draft = replace(
                draft, attributes=self._operator.fit_attributes(draft.values.shape, draft.attributes)
            )
        problem = Problem(draft.values, draft.attributes)
        call = self._operator.build(self.call.signature, self.call.dtypes, problem, draft.source, draft.out)
        if not self._fails(call):
            return False
        self.call, self._draft = call, replace(draft, values=call.input.view())
        return True

    def _simplify_values(self, suspect: Array | None) -> None:
        """With repeating values, any part of the tensor is as good as another, and the finding is small."""
        patterns = [
            convert([1], self.call.input.dtype),
            convert([1, 2, 3, 4, 5, 6, 7], self.call.input.dtype),
        ]
        for pattern in patterns if suspect is None else [*patterns, suspect.reshape(1)]:
            if self._try(values=np.resize(pattern, self._draft.values.shape)):
                return

    def _simplify_layouts(self) -> None:
        for side in ("source",) if self.call.signature.in_place else ("source", "out"):
            for simpler in (lambda _: DENSE, *map(_without, ("depth", "gaps", "offset", "broadcast"))):
                layout = getattr(self._draft, side)
                if simpler(layout) != layout:
                    self._try(**{side: simpler(layout)})

    def _reshape(self) -> None:
        values, lowest = self._draft.values, max(self._operator.ranks[0], 1)
        if values.ndim > lowest and self._try(values=values.reshape((*[1] * (lowest - 1), -1))):
            return
        for axis in reversed(range(values.ndim)):
            values = self._draft.values
            if values.ndim > lowest and values.shape[axis]:
                self._try(values=np.take(values, 0, axis))

    def _shorten(self, axis: int) -> None:
        def cut(size: int) -> bool:
            values = self._draft.values
            ends = (slice(size), slice(values.shape[axis] - size, None))
            return any(self._try(values=values[(*[slice(None)] * axis, end)]) for end in ends)

        def length() -> int:
            return int(self._draft.values.shape[axis])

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
        for name, value in self._draft.attributes.items():
            for index in range(len(value) if isinstance(value, tuple) else 0):
                items: Shape = self._draft.attributes[name]
                for smaller in dict.fromkeys((0, 1, items[index] // 2, items[index] - 1)):
                    changed = (*items[:index], smaller, *items[index + 1 :])
                    if 0 <= smaller < items[index] and self._try(
                        attributes=self._draft.attributes | {name: changed}
                    ):
                        break


def _without(feature: str) -> Callable[[Layout], Layout]:
    return lambda layout: replace(layout, **{feature: getattr(DENSE, feature)})


def _doubling(limit: int) -> Iterator[int]:
    """Each power of two and the size after it: one of the two has a tail, and the other has none."""
    return (
        size for power in range(2, limit.bit_length()) for size in (2**power, 2**power + 1) if size < limit
    )
