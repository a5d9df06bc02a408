"""The windows of a pool. Each is a box, so a sum or a maximum can be taken along one axis after another."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from oracles.formats import Array
from oracles.indexing.moves import Shape
from oracles.indexing.places import Places, same


@dataclass(frozen=True)
class Spans:
    """The windows along an axis of this size. Each holds range(start, end, step)."""

    size: int
    starts: Array
    ends: Array
    step: int = 1

    @functools.cached_property
    def lengths(self) -> Array:
        return np.asarray(np.maximum(-((self.starts - self.ends) // self.step), 0))

    def taps(self, filler: int | Array) -> Array:
        """A column of places for each window. The filler completes the shorter ones."""
        places = self.starts + self.step * np.arange(self.lengths.max(initial=0))[:, None]
        return np.where(places < self.ends, places, filler)

    def transposed(self) -> Spans:
        """For each place, the windows that hold it."""
        first, last = (each.searchsorted(np.arange(self.size), "right") for each in (self.ends, self.starts))
        return Spans(len(self.starts), first, last)


@dataclass(frozen=True)
class Windows:
    """Over the last axes of a tensor. An index counts through those axes in row-major order."""

    axes: Sequence[Spans]

    @property
    def sizes(self) -> Shape:
        return tuple(each.size for each in self.axes)

    @property
    def are_filled(self) -> bool:
        """No window holds only padding."""
        return all(each.lengths.all() for each in self.axes)

    @property
    def volumes(self) -> Array:
        return np.asarray(math.prod(np.ix_(*(each.lengths for each in self.axes))))

    @property
    def corners(self) -> Array:
        """The index of each window's first element."""
        return np.asarray(np.ravel_multi_index(np.ix_(*(each.starts for each in self.axes)), self.sizes))

    def _in_turn(self) -> Iterator[tuple[int, Spans]]:
        """The axes that shrink come first, which keeps the partial results small."""
        numbered = enumerate(self.axes, -len(self.axes))
        return iter(sorted(numbered, key=lambda each: len(each[1].starts) / max(each[1].size, 1)))

    def sums(self, x: Array) -> Array:
        for axis, spans in self._in_turn():
            zeros = np.zeros((*x.shape[:axis], 1, *x.shape[axis:][1:]), x.dtype)
            x = np.concatenate([x, zeros], axis).take(spans.taps(spans.size), axis).sum(axis - 1)
        return x

    def transposed(self) -> Windows:
        return Windows([each.transposed() for each in self.axes])

    def maxima(self, x: Array) -> tuple[Array, Array]:
        """With torch's indices: that of the last NaN, or else that of the first maximum."""
        count = math.prod(self.sizes)
        keys = np.arange(count, dtype=np.int32).reshape(self.sizes)
        keys = np.where(x != x, -keys, keys)
        for axis, spans in self._in_turn():
            taps = spans.taps(spans.starts)
            rivals = x.take(taps, axis)
            x = rivals.max(axis - 1)
            wins = (rivals == np.expand_dims(x, axis - 1)) | (rivals != rivals)
            keys = np.where(wins, keys.take(taps, axis), count).min(axis - 1)
        return x, np.abs(keys)

    def hold(self, indices: Array) -> Array:
        """Whether each index lies in its own window."""
        inside = (indices >= 0) & (indices < math.prod(self.sizes))
        rest = indices.astype(np.int32)
        for later, spans in enumerate(self.axes[::-1]):
            places, rest = rest, rest // spans.size
            offsets = places - rest * spans.size - spans.starts.reshape(-1, *[1] * later)
            inside &= (offsets >= 0) & (offsets < (spans.ends - spans.starts).reshape(-1, *[1] * later))
            if spans.step > 1:
                inside &= offsets % spans.step == 0
        return np.asarray(inside)


def adaptive(sizes: Shape, counts: Shape) -> Windows:
    def spans(size: int, count: int) -> Spans:
        borders = np.arange(count + 1) * size
        return Spans(size, borders[:-1] // max(count, 1), -(-borders[1:] // max(count, 1)))

    return Windows(list(map(spans, sizes, counts)))


@dataclass(frozen=True)
class Slide:
    """How a window moves along one axis."""

    kernel: int
    stride: int
    before: int
    after: int
    dilation: int
    rounds_up: bool = False
    may_start_behind: bool = False
    """A pool drops a window that would start behind the last element, and a convolution does not."""

    @property
    def reach(self) -> int:
        return self.dilation * (self.kernel - 1) + 1

    def count(self, size: int) -> int:
        spare = size + self.before + self.after - self.reach
        last = -(-spare // self.stride) if self.rounds_up else spare // self.stride
        return last + (self.may_start_behind or last * self.stride < size + self.before)

    def sizes(self, count: int) -> tuple[int, int]:
        """The least and the largest size that has this many windows."""
        last = (count - 1) * self.stride - self.before
        fitting = last + self.reach - self.after
        if self.rounds_up:
            return max(fitting - self.stride, last, 0) + 1, max(fitting, last + self.stride)
        return max(fitting, 1), fitting + self.stride - 1

    def spans(self, size: int) -> Spans:
        starts = np.arange(self.count(size)) * self.stride - self.before
        inside = np.where(starts < 0, starts % self.dilation, starts)
        return Spans(size, inside, np.minimum(starts + self.reach, size), self.dilation)

    def padded(self, size: int) -> Spans:
        """With the padding as a part of the axis."""
        starts, whole = np.arange(self.count(size)) * self.stride, size + self.before + self.after
        return Spans(whole, starts, np.minimum(starts + self.kernel, whole))


def packed(indices: Array, size: int) -> Array:
    """As the int8 mask of this size holds them."""
    return np.pad(indices.astype("<i4").reshape(-1).view(np.int8), (0, size - 4 * indices.size))


def unpacked(mask: Array, shape: Shape) -> Array:
    return np.ascontiguousarray(mask.reshape(-1)[: 4 * math.prod(shape)]).view("<i4").reshape(shape)


@dataclass(frozen=True, kw_only=True)
class InWindows(Places):
    """The index of each window's maximum, which is `wanted`."""

    windows: Windows
    first: Array

    @property
    def preferred(self) -> Array:
        return self.first

    @property
    def contested(self) -> Array:
        return np.ones(self.first.shape, np.bool_)

    def accepts(self, indices: Array) -> Array:
        indices, batch = indices.reshape(self.wanted.shape), self.values.shape[: self.axis]
        inside = self.windows.hold(indices)
        places = np.where(inside, indices, 0).reshape(*batch, -1)
        found = np.take_along_axis(self.values.reshape(*batch, -1), places, -1).reshape(indices.shape)
        return np.asarray(inside & same(found, self.wanted))


class InAMask(InWindows):
    """The same as int32 at the start of an int8 tensor, whose other bytes are free."""

    packed_in: ClassVar[str] = "int8"

    @property
    def preferred(self) -> Array:
        return packed(self.first, 4 * self.first.size)

    def accepts(self, indices: Array) -> Array:
        right = super().accepts(unpacked(indices, self.first.shape)).reshape(-1).repeat(4)
        return np.pad(right, (0, indices.size - right.size), constant_values=True)
