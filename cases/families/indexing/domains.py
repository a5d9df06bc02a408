"""Tensors and attributes, other than plain indices, that decide which memory a call touches."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import FLOATS, Array, convert
from cases.declaring.attributes import AnyNumber, Axes, Drawn, Fill
from cases.declaring.domains import Indices, Operand
from cases.declaring.sizes import Known, by_name
from cases.inputs import distinct
from cases.inputs.randomness import Chooser, Stream


@dataclass(frozen=True)
class Guarded(Operand):
    """A formula gets its values as they are."""

    GUARDS_MEMORY: ClassVar[bool] = True

    def fitted(self, values: Array, known: Known) -> Array:
        if self.holds(values, known):
            return values
        drawn = self.draw(values.dtype.name, values.shape, known, Stream("fitted"))
        return values if drawn is None else drawn


def _cuts(count: int, end: int, stream: Stream) -> Array:
    """Rising from 0, and at most `end`. The steps are even, or of any length with empty ones among them."""
    if not stream.integer(0, 3):
        return np.arange(count) * (end // count)
    cuts = np.sort(stream.below(min(end + 1, 2**62), count))
    cuts[0] = 0
    return cuts


@dataclass(frozen=True, kw_only=True)
class Offsets(Guarded):
    """Where each part of a run begins."""

    end: Callable[..., int]
    closed: Callable[..., bool]
    """Whether the last one is the end itself."""
    shortest: int = 0

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        count, end = math.prod(shape), by_name(self.end, known)
        offsets = _cuts(count, end - self.shortest * (count - 1), stream) + self.shortest * np.arange(count)
        if by_name(self.closed, known):
            offsets[-1] = end
        return convert(offsets.reshape(shape), dtype)

    def holds(self, values: Array, known: Known) -> bool:
        if values.dtype.kind not in "iu" or not values.size:
            return not values.size
        offsets, end = values.reshape(-1).astype(np.int64), by_name(self.end, known)
        ends_well = offsets[-1] == end if by_name(self.closed, known) else offsets[-1] <= end
        return bool(
            offsets.min() == offsets[0] == 0 and ends_well and (np.diff(offsets) >= self.shortest).all()
        )


@dataclass(frozen=True, kw_only=True)
class Counts(Guarded):
    """How often each element is repeated. One count alone stands for all."""

    total: Callable[..., int]
    elements: Callable[..., int] | None = None
    """How many it stands for. Without this, it may be any divisor of the total."""

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        count, total = math.prod(shape), by_name(self.total, known)
        if count > 1:
            return convert(np.diff(_cuts(count, total, stream), append=total), dtype)
        if self.elements:
            return convert(np.full(shape, total // max(by_name(self.elements, known), 1)), dtype)
        return convert(np.full(shape, math.gcd(total, stream.pick((total, 2, 12, 35))) or 1), dtype)

    def holds(self, values: Array, known: Known) -> bool:
        if values.dtype.kind not in "iu" or not values.size or values.min() < 0:
            return not values.size
        total, own = by_name(self.total, known), sum(values.reshape(-1).tolist())
        if values.size > 1:
            return bool(own == total)
        return bool(
            own * by_name(self.elements, known) == total if self.elements else own and not total % own
        )


@dataclass(frozen=True, kw_only=True)
class Mask(Guarded):
    over: Callable[..., int]
    """The number of elements that it is broadcast to."""
    most: Callable[..., int]
    """How many of those it may select."""

    def _room(self, size: int, known: Known) -> int:
        over = by_name(self.over, known)
        return int(by_name(self.most, known) * size // over) if over else size

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        mask = distinct.mask(shape, stream)
        return convert(mask & (mask.cumsum().reshape(shape) <= self._room(mask.size, known)), dtype)

    def holds(self, values: Array, known: Known) -> bool:
        return bool(np.count_nonzero(values) <= self._room(values.size, known))


@dataclass(frozen=True, kw_only=True)
class Skipped(Indices):
    """The page says what becomes of an index that is too large, so half of the calls have some."""

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        indices, end = super().draw(dtype, shape, known, stream), self.last(known) + 1
        if dtype not in ("int32", "int64") or not stream.integer(0, 1):
            return indices
        # The last would be in range if it were cut to 32 bits.
        outside = [end, end + 1, 2**31 - 1, 2**32 if dtype == "int64" else 2 * end]
        if by_name(self.negative, known):
            outside += [-end - 1, -(2**31)]
        others = stream.choices(convert(outside, dtype), indices.size).reshape(shape)
        return np.where(stream.below(3, indices.size).reshape(shape), indices, others)

    def suits(self, shape: Shape, known: Known) -> bool:
        return True

    def holds(self, values: Array, known: Known) -> bool:
        is_whole = values.dtype.kind in "iu"
        return not values.size or (is_whole and bool(by_name(self.negative, known) or values.min() >= 0))


class Divisors(Operand):
    """Of integers, 0 has no quotient, and -1 may overflow."""

    def fitted(self, values: Array, known: Known) -> Array:
        if values.dtype.kind not in "iu":
            return values
        return np.where((values == 0) | (values == -1), values.dtype.type(1), values)


class Count(AnyNumber):
    """Any whole number from 0 up."""

    FOLLOWS_SIZES = True

    def allows(self, value: Any, known: Known) -> bool:
        return bool(value >= 0)

    def edges(self, known: Known, drawn: Any) -> Iterator[Any]:
        yield from (*self.values(known), -1, 0, drawn + 1)


class AfterDim(Count):
    def uses(self) -> tuple[str, ...]:
        """An attribute that names a size is drawn after the others, and so after the dim before it."""
        return ("s",)


class Derived(AfterDim):
    """The one value that follows from the other arguments."""

    def allows(self, value: Any, known: Known) -> bool:
        return value in self.values(known)


class AnyFill(Fill):
    def draw(self, known: Known, choose: Chooser) -> Any:
        if known["dtypes"]["value"] in FLOATS:
            return choose.pick((3, 0.1, -0.0, -2.5, -math.inf, math.nan))
        return choose.pick((3, 0, -2, 2**24 + 1, 2**53 + 1))


class DistinctAxes(Axes):
    """An empty list names no axis."""

    def allows(self, value: Any, known: Known) -> bool:
        return super().allows(value, known) and len({*self.meaning(value, known)}) == len(value)

    def meaning(self, value: Any, known: Known) -> Any:
        return super().meaning(value, known) if value else ()


class IndexList(Drawn):
    """Places along the axis of the run s that dim names."""

    FOLLOWS_SIZES = True

    def uses(self) -> tuple[str, ...]:
        return ("s",)

    def edges(self, known: Known, drawn: Any) -> Iterator[Any]:
        end = known["s"][known["dim"]] if known["s"] else 1
        yield from ((), *((0, each) for each in (end - 1, end, -1, -end, -end - 1, 2**32)))
