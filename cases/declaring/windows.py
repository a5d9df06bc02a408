"""The attributes, domains and rows of the records that work on windows of an image."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from cases.abi.call import Call, Operands, Shape, Typing
from cases.abi.dtypes import FLOATS, Array, convert
from cases.declaring.attributes import Drawn
from cases.declaring.domains import Indices, Operand
from cases.declaring.size_drawing import SizeDrawing
from cases.declaring.sizes import Known
from cases.declaring.sparing import FewerRows, SparingInputs
from cases.inputs import rows as rows_for
from cases.inputs.designed_rows import Batches
from cases.inputs.randomness import Chooser, Stream
from cases.rules.expectation import SILENT, Rule, always
from oracles.casts import comparable
from oracles.formats import FORMATS
from oracles.indexing.windows import packed, unpacked

SIZES, COUNTS = ("d", "h", "w"), ("od", "oh", "ow")
"""The names of an image's sizes, and of the numbers of its windows."""
_LARGEST_IMAGE = 2**14  # that large windows of a gradient may give


def _has_channels_last(call: Call, target: object) -> bool:
    return any(each.format in ("NHWC", "NDHWC") for each in call.tensors.values())


CHANNELS_LAST = Rule("channels-last", "the channels are the last axis", _has_channels_last, SILENT, always)


@dataclass(frozen=True)
class PerAxis(Drawn):
    """A list with a number for each axis of an image. The formula gets it at that length."""

    FOLLOWS_SIZES: ClassVar[bool] = True
    axes: int
    least: int = 1
    most: Callable[[str], float] = lambda line: math.inf
    also: Sequence[int] = (1,)
    """Its other lengths. A single number holds for every axis."""
    default: int | str = 1
    """What an empty list stands for: a number, or another list."""

    def draw(self, known: Known, choose: Chooser) -> Any:
        value = self.function(Image(known, self.axes), choose)
        shorter = (each for each in ((), value[:1]) if len(each) in self.also)
        return choose.pick([value, value, *(each for each in shorter if self.meaning(each, known) == value)])

    def allows(self, value: Any, known: Known) -> bool:
        most = self.most(known["line"])
        return len(value) in (self.axes, *self.also) and all(self.least <= each <= most for each in value)

    def meaning(self, value: Any, known: Known) -> Any:
        if not value:
            value = known[self.default] if isinstance(self.default, str) else (self.default,)
        return value * self.axes if len(value) == 1 else value

    def edges(self, known: Known, drawn: Any) -> Iterator[Any]:
        yield from super().edges(known, drawn)
        yield from ((each,) * length for each in (1, 2, 3) for length in (self.axes, *self.also) if length)


class Image:
    """What is known when a list is drawn. A forward call has sizes by then, and a gradient has counts."""

    def __init__(self, known: Known, axes: int) -> None:
        self.axes, self.known = axes, known
        self.sizes, self.counts = (
            tuple(known[name] for name in names[-axes:]) if names[-1] in known else ()
            for names in (SIZES, COUNTS)
        )
        self.elements = int(np.prod(known["n"])) * math.prod(self.counts or self.sizes)
        self.kernel = (known.get("kernelSize", ()) * axes)[:axes]

    def each(self, choose: Chooser, options: Sequence[Any]) -> list[Any]:
        """Models mostly treat all axes alike, and libraries have paths for that."""
        shared, differs = choose.pick(options), choose.integer(0, 2) == 2
        return [choose.pick(options) if differs else shared for _ in range(self.axes)]


def kernel(image: Image, choose: Chooser) -> Shape:
    wanted = image.each(choose, (2, 3, 2, 3, 1, 5, 33, 2**20))
    if image.sizes:
        spare = choose.pick((0, 0, 0, 2))  # the padding makes room for it
        return tuple(max(min(each, size + spare), 1) for each, size in zip(wanted, image.sizes, strict=True))
    room = max(_LARGEST_IMAGE // max(image.elements, 1), 9 if image.elements < 2**14 else 3)
    for axis in np.argsort(image.counts, kind="stable")[::-1]:
        wanted[axis] = min(wanted[axis], 41, room)
        room //= wanted[axis]
    return tuple(wanted)


def stride(image: Image, choose: Chooser) -> Shape:
    """Windows touch, overlap or leave gaps. Large ones overlap only by half, which keeps the work small."""
    styles = zip(image.each(choose, range(5)), image.kernel, strict=True)
    return tuple((k, -(-k // 2), 1 + k // 6 * 3, k, k + (k > 1))[style] for style, k in styles)


def padding(image: Image, choose: Chooser) -> Shape:
    shares = zip(image.each(choose, (0, 1, 2**20)), image.kernel, strict=True)
    return tuple(min(most, k // 2) for most, k in shares)


def padding_of_each_side(image: Image, choose: Chooser) -> Shape:
    before = padding(image, choose)
    return choose.pick((before, before + padding(image, choose)))


def dilation(image: Image, choose: Chooser) -> Shape:
    """Only Ascend 950 has any other than 1."""
    return tuple(image.each(choose, (1, 1, 2, 3) if image.known["line"] == "950" else (1,)))


def counts(image: Image, choose: Chooser) -> Shape:
    """Of an adaptive pool. They may divide the sizes, leave unequal windows, or exceed the sizes."""
    spare = 2 if image.elements < 2**13 else 0
    styles = zip(image.each(choose, range(7)), image.sizes, strict=True)
    return tuple(max(min((2, 1, 1, s // 2, 7, s - 1, s + 2)[style], s + spare), 1) for style, s in styles)


@dataclass(frozen=True, kw_only=True)
class Comparable(Operand):
    """Without NaN and -Inf, which some pages of maximum pools exclude."""

    except_on: tuple[str, ...] = ()

    def fitted(self, values: Array, known: Known) -> Array:
        if values.dtype.name not in FLOATS or known["line"] in self.except_on:
            return values
        wide = comparable(values)
        if (kept := wide > -np.inf).all():
            return values
        return np.where(kept, values, convert(-FORMATS[values.dtype.name].largest, values.dtype.name))


@dataclass(frozen=True, kw_only=True)
class Argmax(Operand):
    """Indices that each lie in their own window, as a forward call leaves them. Kernels rely on that."""

    GUARDS_MEMORY: ClassVar[bool] = True

    def suits(self, shape: Shape, known: Known) -> bool:
        return bool(known["windows"]().are_filled)

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        return convert(np.zeros(shape), dtype)

    def holds(self, values: Array, known: Known) -> bool:
        if not values.size:
            return True
        windows = known["windows"]()
        return values.dtype.kind == "i" and windows.are_filled and bool(windows.hold(values).all())

    def fitted(self, values: Array, known: Known) -> Array:
        if values.dtype.kind != "i" or not self.suits(values.shape, known) or self.holds(values, known):
            return values
        windows = known["windows"]()
        return np.where(windows.hold(values), values, windows.corners).astype(values.dtype)


@dataclass(frozen=True, kw_only=True)
class Mask(Argmax):
    """The same in an int8 tensor. A mask of the private layout holds bits, which are harmless."""

    def holds(self, values: Array, known: Known) -> bool:
        if not known["holds_indices"] or values.dtype != np.int8:
            return not known["holds_indices"]
        return Argmax().holds(unpacked(values, known["n"] + known["o"]), known)

    def fitted(self, values: Array, known: Known) -> Array:
        if values.dtype != np.int8 or self.holds(values, known):
            return values
        indices = Argmax().fitted(unpacked(values, known["n"] + known["o"]), known)
        return packed(indices, values.size).reshape(values.shape)


@dataclass(frozen=True, kw_only=True)
class InAnImage(Indices):
    """Indices through the last axes, which do not repeat within an image."""

    def suits(self, shape: Shape, known: Known) -> bool:
        return True

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        images = math.prod(known["n"])
        return super().draw(dtype, (images, math.prod(shape) // images), known, stream).reshape(shape)


class GradientRows(FewerRows):
    def beside(self, name: str, dtype: str, count: int, stream: Stream) -> Array:
        """Without ties, the maxima lie anywhere in their windows."""
        return super().beside("random", dtype, count, stream)


class PeakRows(FewerRows):
    """For maxima. Every second row is below 0 throughout, so that a padding of zeros would win."""

    def exact(self, typing: Typing, places: Array, length: int, stream: Stream) -> Array:
        rows = rows_for.whole_numbers(-120, -2, (len(places), length), stream)
        rows = rows_for.planted(rows, places, -1)
        rows[1::2] += 60
        return rows_for.as_dtype(rows if rows_for.is_signed(typing[0]) else rows + 120, typing[0])

    def own_batches(self, typing: Typing) -> dict[str, Batches]:
        """Those are about sums."""
        return {}


class _WithRoomForAMask(SizeDrawing):
    def has_result(self, known: Known, most: float = math.inf) -> bool:
        return super().has_result(known, 2 * most)


class ImageInputs(SparingInputs):
    """A row is a whole image of the first input."""

    @functools.cached_property
    def drawing(self) -> SizeDrawing:
        return _WithRoomForAMask(self.shapes)

    def shape_of_size(self, count: int) -> Shape:
        """A gradient's result is several times as large as its first input."""
        return super().shape_of_size(count // 4 if count > 2**14 and self.shapes.lead != "self" else count)

    def _batch(
        self,
        typing: Typing,
        name: str,
        batches: Batches,
        places: Array,
        length: int,
        turn: int,
        stream: Stream,
    ) -> Iterable[Array]:
        return () if turn else batches(typing, places, length, stream)

    def _at_widths(
        self, typing: Typing, name: str, widths: Iterable[int], stream: Stream
    ) -> Iterator[Operands]:
        """Those of language models mean nothing here. The record names the usual sizes."""
        return iter(())
