"""The parts of the circular pads."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from cases.abi.call import Call, Operands, Shape, Typing
from cases.abi.dtypes import DTYPES, Array, raw
from cases.declaring.parts import AroundTheFirstInput, Problems, Shapes, Truths
from cases.declaring.truths import Copied
from cases.inputs import boundaries, numbers
from cases.inputs.boundaries import pad_width_limit as width_limit
from cases.inputs.layouts import place_output
from cases.inputs.levels import Level, by_level
from cases.inputs.randomness import Chooser, Stream
from cases.rules import movement_conditions
from cases.rules.expectation import Rule
from oracles.indexing.borders import cropped, left_after_crop, padded, padded_shape, sides

_WIDTH_DTYPES = ("float16", "bfloat16", "float32", "int8", "int32")
_SHORT_PAD = 3
_PLANE_BYTES = 96 * 1024  # the kernel changes algorithm near this


def wrapped(values: Array, padding: Shape) -> Copied:
    """No page defines a negative pad. torch crops first, and wraps what is left."""
    whole = padded(values, padding, np.mod)
    if min(padding) >= 0:
        return Copied((whole,))
    left, added = cropped(values, padding), tuple(max(pad, 0) for pad in padding)
    wraps_once = all(max(axis[1:]) <= left_after_crop(*axis) for axis in sides(values.shape, padding))
    return Copied((padded(left, added, np.mod) if left.size else whole, whole), binding=wraps_once)


class Wrapped(Truths):
    def truth(self, call: Call) -> list[Copied]:
        return [wrapped(raw(call.input.view()), call["padding"])]


class Padded(Shapes):
    def own_rules(self) -> Sequence[Rule]:
        return movement_conditions.circular_pads(2)

    def out_shapes(self, operands: Operands) -> list[Shape]:
        return [padded_shape(operands[0].shape, operands[1])]


def circular_pads(axes: int, shape: Shape, dtypes: Mapping[str, str], choose: Chooser) -> Shape:
    padding, shape = [], (*[1] * axes, *shape)
    room = width_limit(dtypes["self"]) - 1 - shape[-1]
    for side in range(2 * axes):
        most = max(min(shape[-1 - side // 2] - 1, room if side < 2 else 40), 0)
        is_long = math.prod(shape) < 2**16 and choose.integer(0, 1)
        padding.append(choose.integer(0, most if is_long else min(most, _SHORT_PAD)))
        room -= padding[-1]
    return tuple(padding)


def _large_shapes(dtype: str) -> Iterator[tuple[Shape, Shape]]:
    """Each of plane size, plane count, pad width and pad height past its boundary, alone and together."""
    size = DTYPES[dtype].size
    block = boundaries.BLOCK_BYTES // size
    for row in (block, 8 * block, 64 * block):
        for height in boundaries.around([(_PLANE_BYTES - slack) // (row * size) for slack in (0, 128)]):
            yield (2, height, row - 3), (1, 2, 1, 1)
    side = math.isqrt(_PLANE_BYTES // size) + 5
    for leading in ((2, 3), (max(boundaries.CORES) + 3,), (3, 17)):
        yield (*leading, side, side), (2, 1, 1, 3)
    for leading in ((2**16 + 3,), (257, 257)):
        yield (*leading, 2, 3), (1, 2, 1, 1)
    for before, after in ((1, 0), (0, 1), (1, 1)):
        yield (1, 300, 300), (299 * before, 299 * after) * 2
        reach = (width_limit(dtype) - 2) // (1 + before + after)
        yield (2, 3, reach + 1), (reach * before, reach * after, 1, 2)
        for rows in (2**12 + 1, 2**16 + 1):
            yield (2, rows + 2, 3), (1, 0, rows * before, rows * after)


@dataclass(frozen=True, eq=False)
class CircularPadInputs(AroundTheFirstInput):
    axes: int

    def sample(self, typing: Typing, count: int, stream: Stream) -> Array:
        return numbers.random_bits(typing[0], count, stream)

    def _problem(self, typing: Typing, shape: Shape, padding: Shape, stream: Stream) -> Operands:
        return self._shaped(self.sample, typing, shape, stream), padding

    def shape_of_size(self, count: int) -> Shape:
        """At least `count` elements, with the padded axes about equal."""
        side = max(min(int(count ** (1 / self.axes)), 509), 2)
        return (math.ceil(count / side ** (self.axes - 1) / (side + 1)), *[side] * (self.axes - 1), side + 1)

    def plain(self, typing: Typing, shape: Shape) -> Operands:
        return self.fit((numbers.harmless(typing[0], shape), (1, 2, 0, 1, 1, 0)[: 2 * self.axes]))

    def order_sensitive(self, typing: Typing, shape: Shape, stream: Stream) -> Operands:
        return self._problem(typing, shape, self.plain(typing, shape)[1], stream)

    def complete(self, typing: Typing, values: Array, choose: Chooser, stream: Stream) -> Operands:
        return values, circular_pads(self.axes, values.shape, {"self": typing[0]}, choose)

    def fit(self, operands: Operands) -> Operands:
        values, padding = operands
        sizes = (*values.shape[::-1], *[1] * self.axes)
        return values, tuple(min(pad, max(sizes[k // 2] - 1, 0)) for k, pad in enumerate(padding))

    def empty_shapes(self) -> list[Shape]:
        return [(0, 2, *[3] * self.axes), (0, 1, *[1] * self.axes)]

    def boundary_problems(
        self, typing: Typing, sizes: Sequence[int], wide: bool, stream: Stream
    ) -> Iterator[Operands]:
        dtype = typing[0]
        size, inner = DTYPES[dtype].size, [2] * (self.axes - 2)
        block = boundaries.BLOCK_BYTES // size
        shapes = [(2, *inner, 3, width) for width in boundaries.small_sizes(size)]
        shapes += [(1, *inner, height, 5) for height in boundaries.around([2, 16, 32, 256, 4096])]
        planes = boundaries.around([*boundaries.CORES, 2 * max(boundaries.CORES), 1024])
        shapes += [
            shape for count in planes for shape in ((count, *inner, 3, 5), (count, 2, *inner, 2, block + 1))
        ]
        for shape in shapes:
            yield self.draw(typing, shape, stream, stream)
        rest = (1,) * (2 * self.axes - 2)
        for pads in itertools.product((0, *boundaries.around([block, 2 * block])), repeat=2):
            # Aligned sides have a path of their own, and so has each absent top or bottom.
            aligned = not any(pad % block for pad in pads)
            for rows in itertools.product((0, 1) if aligned else (1,), repeat=2):
                for width in (3 * block, 3 * block + 1):
                    yield self._problem(typing, (1, *inner, 2, width), (*pads, *rows, *rest[2:]), stream)
        for before, after in ((0, 0), (1, 1), (block + 1, 0), (1000, 2001)):
            for width in (width_limit(dtype) - 1, width_limit(dtype) - 2, width_limit(dtype) // 2 + 1):
                yield self._problem(
                    typing, (1, *inner, 2, width - before - after), (before, after, *rest), stream
                )
        if wide:
            for (*leading, height, width), padding in _large_shapes(dtype):
                yield self._problem(typing, (*leading, *inner, height, width), (*padding, *rest[2:]), stream)

    def long_shape(self, rank: int, axis: int, length: int, dtype: str) -> Shape:
        shape = super().long_shape(rank, axis, length, dtype)
        if axis < rank - 1:
            return shape
        width = min(length, width_limit(dtype) - 2 * _SHORT_PAD - 3)
        return (*shape[:-2], max(shape[-2], -(-length // width)), width)

    def edge_problems(self, typing: Typing, shape: Shape, stream: Stream) -> list[Operands]:
        none = (0,) * (2 * self.axes)
        paddings = [none, (1,) * len(none)]
        for axis, size in enumerate(shape[::-1][: self.axes]):
            pairs = ((pad, other) for pad in (-1, 1, size - 1, size, size + 1) for other in (0, 1))
            for pads in (each for pair in pairs for each in (pair, pair[::-1])):
                paddings.append((*none[: 2 * axis], *pads, *none[2 * axis + 2 :]))
        return [self._problem(typing, shape, padding, stream) for padding in dict.fromkeys(paddings)]

    def edge_calls(self) -> dict[str, Callable[[], Call]]:
        shape = (2, *[3] * (self.axes - 1), 4)
        none, ones = (0,) * (2 * self.axes), (1,) * (2 * self.axes)
        calls: dict[str, Callable[[], Call]] = {}

        def add(
            name: str, shape: Shape, padding: Shape, out: Shape | None = None, dtype: str = "float32"
        ) -> None:
            def make() -> Call:
                typing = (dtype, dtype)
                call = self.operator.build(typing, self._problem(typing, shape, padding, Stream(name)))
                return call if out is None else call.with_args(out=place_output(dtype, out))

            calls[name] = make

        for axis in range(self.axes):
            size = shape[-1 - axis]
            for pads in itertools.product((-size, 1 - size, -1, 0, 1, size - 1, size, size + 1), repeat=2):
                padding = (*none[: 2 * axis], *pads, *none[2 * axis + 2 :])
                add(f"padding/{list(padding)}", shape, padding)
        for name, pad in (("equal", 3), ("larger", 9)):
            for batch in (0, 2):
                add(f"padding/batch-{batch}-{name}", (batch, 2, *[3] * self.axes), (pad,) * len(ones))
        out = padded_shape(shape, ones)
        for length in (0, 1, len(ones) - 2, len(ones) - 1, len(ones) + 1, len(ones) + 2):
            add(f"padding-length/{length}", shape, (*ones, 0, 0)[:length], out)

        def with_pad(side: int, pad: int) -> Call:
            call = self.operator.plain_call(shape=shape, padding=ones)
            return call.with_args(padding=(*ones[:side], pad, *ones[side + 1 :]))

        # Cut to 8, 16 or 32 bits, each of these is the 1 that out's shape fits.
        for side, pad in itertools.product(range(len(ones)), (2**8 + 1, 2**16 + 1, 2**32 + 1, 1 - 2**32)):
            calls[f"padding/side-{side}-is-{pad}"] = functools.partial(with_pad, side, pad)
        wrong = [(*out[:k], out[k] + step, *out[k + 1 :]) for k in range(len(out)) for step in (-1, 1)]
        for other in (*wrong, (1, *out), out[1:], (*out[:-2], out[-1], out[-2]), shape):
            add(f"out-shape/{list(other)}", shape, ones, other)
        for whole in (shape, (2, *shape)):
            for k in range(len(whole)):
                empty = (*whole[:k], 0, *whole[k + 1 :])
                add(f"empty/{list(empty)}", empty, none)
        for dtype in _WIDTH_DTYPES:
            for width, pad in ((width_limit(dtype), 0), (width_limit(dtype) - 2, 1)):
                row = (*[1] * self.axes, width)
                add(f"width/{dtype}/{width}+{2 * pad}", row, (pad, pad, *none[2:]), dtype=dtype)
        return calls

    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        def every_padding(stream: Stream) -> Iterator[Operands]:
            shape = (2, *[2] * (self.axes - 2), 3, by_level(level, 2, 4, 6))
            sides = [range(shape[-1 - side // 2]) for side in range(2 * self.axes)]
            return (self._problem(typing, shape, padding, stream) for padding in itertools.product(*sides))

        def bit_patterns(stream: Stream) -> Iterator[Operands]:
            values = numbers.bit_patterns(typing[0], stream)
            shape = self.shape_of_size(values.size)
            widest = tuple(shape[-1 - side // 2] - 1 for side in range(2 * self.axes))
            yield np.resize(raw(values), shape).view(values.dtype), widest

        return {"every-padding": every_padding, "bit-patterns": bit_patterns}
