"""Places values in a storage: transposed, gapped, offset or broadcast, with guard elements around them."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cases.abi.call import Call, Shape, Tensor, dense_strides, tile_shape
from cases.abi.dtypes import DTYPES, Array, convert, raw
from cases.inputs.randomness import Chooser

# Wide enough to hold the overrun of a whole 256-byte vector.
GUARD_BYTES = 256
# Different, so that a kernel which copies past the end of both tensors still shows.
INPUT_GUARD, OUTPUT_GUARD = 0x5A, 0xA5
MAX_RANK = 9


@dataclass(frozen=True)
class Layout:
    """A way to lay out a tensor of any shape. The tuples are indexed from the last axis."""

    depth: tuple[int, ...] = ()
    """Axes with a smaller number lie closer together in memory. Missing numbers continue in order."""
    gaps: tuple[int, ...] = ()
    """Unused elements after each step, from the innermost axis in memory outward."""
    offset: int = 0
    guarded: bool = True
    broadcast: tuple[int, ...] = ()

    def strides(self, shape: Shape) -> Shape:
        depth = (*self.depth, *range(len(self.depth), len(shape)))
        strides, span = [0] * len(shape), 1
        moving = sorted((k for k in range(len(shape)) if k not in self.broadcast), key=depth.__getitem__)
        for level, k in enumerate(moving):
            strides[-1 - k] = max(span + (self.gaps[level] if level < len(self.gaps) else 0), 0)
            span = strides[-1 - k] * max(shape[-1 - k], 1)
        return tuple(strides)

    @staticmethod
    def of(tensor: Tensor) -> Layout:
        """The layout that gives this tensor's strides, to be used again at another shape."""
        strides, shape = tensor.strides[::-1], tensor.shape[::-1]
        moving = sorted(
            (k for k in range(len(shape)) if strides[k]), key=lambda k: (strides[k], shape[k] > 1)
        )
        gaps, span = [], 1
        for k in moving:
            gaps.append(max(strides[k] - span, 0))
            span = strides[k] * max(shape[k], 1)
        return Layout(
            tuple(moving.index(k) if k in moving else k for k in range(len(shape))),
            tuple(gaps),
            tensor.offset,
            tensor.storage.size > _end(tensor.shape, tensor.strides, tensor.offset),
            tuple(k for k in range(len(shape)) if not strides[k]),
        )


Layouts = Layout | Sequence[Layout]
"""One layout for all of some tensors, or one for each in turn."""
DENSE = Layout()
TIGHT = Layout(guarded=False)
VIEWS = {
    "dense": DENSE,
    "tight": TIGHT,
    "framed": Layout(offset=64),
    "offset": Layout(offset=3),
    "suffix": Layout(offset=2, guarded=False),
    "transposed": Layout(depth=(1, 0)),
    "reversed-axes": Layout(depth=tuple(range(MAX_RANK, 0, -1)), guarded=False),
    "outer-swapped": Layout(depth=(0, 2, 1)),
    "stepped": Layout(gaps=(1,)),
    "padded-rows": Layout(gaps=(0, 3), offset=1),
    "padded-planes": Layout(gaps=(0, 0, 5)),
    "scrambled": Layout(depth=(2, 0, 3, 1), gaps=(2, 1, 0, 3), offset=7),
}


def in_turn(layouts: Layouts) -> Iterator[Layout]:
    return itertools.repeat(layouts) if isinstance(layouts, Layout) else itertools.cycle(layouts)


def draw_layout(choose: Chooser, rank: int, may_broadcast: bool) -> Layout:
    style = choose.integer(0, 5)
    if style < 2:
        return (DENSE, TIGHT)[style]
    if style == 2:
        return choose.pick(list(VIEWS.values()))
    axes = range(min(rank, 4))
    return Layout(
        tuple(choose.integer(0, rank) for _ in range(rank)) if style != 3 else (),
        tuple(choose.pick((0, 0, 1, 3)) for _ in axes),
        choose.pick((0, 1, 5, 8, 16, 33, 1000)),
        choose.integer(0, 3) > 0,
        (choose.integer(0, rank - 1),) if may_broadcast and rank and style == 5 else (),
    )


def _end(shape: Shape, strides: Shape, offset: int) -> int:
    if 0 in shape:
        return offset
    return offset + 1 + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))


def blank(dtype: str, shape: Shape, strides: Shape, offset: int, size: int, guard: int) -> Tensor:
    """A tensor over a storage of `size` elements whose every byte is `guard`."""
    storage = np.full(size * DTYPES[dtype].size, guard, np.uint8).view(DTYPES[dtype].numpy)
    return Tensor(dtype, shape, strides, offset, storage)


@functools.lru_cache(maxsize=4096)
def _geometry(shape: Shape, layout: Layout) -> tuple[Shape, int]:
    strides = layout.strides(shape)
    return strides, _end(shape, strides, layout.offset)


def _laid_out(dtype: str, shape: Shape, layout: Layout, guard: int, values: Array) -> Tensor:
    strides, end = _geometry(shape, layout)
    size = end + layout.guarded * GUARD_BYTES // DTYPES[dtype].size
    if layout.offset or strides != dense_strides(shape):
        return fill(blank(dtype, shape, strides, layout.offset, size, guard), values)
    # Most large tensors are dense, and this writes each of their bytes once.
    storage = np.empty(size, DTYPES[dtype].numpy)
    raw(storage)[:end].reshape(shape)[...] = raw(values)
    storage[end:].view(np.uint8)[:] = guard
    return Tensor(dtype, shape, strides, 0, storage)


def input_guard(dtype: str) -> int:
    # False is the only bool that a product notices.
    return 0 if dtype == "bool" else INPUT_GUARD


def fill(tensor: Tensor, values: Array) -> Tensor:
    """Write `values` through the view. Along a broadcast axis, the first of them stands for all."""
    if tensor.tiled:
        return in_format(fill(replace(tensor, tiled=False), values), "FRACTAL_NZ")
    first = (*(slice(None if stride else 1) for stride in tensor.strides), ...)
    tensor.view(raw(tensor.storage))[first] = raw(values)[first if values.ndim else ...]
    return tensor


def place(dtype: str, values: Array, layout: Layout = DENSE) -> Tensor:
    return _laid_out(dtype, values.shape, layout, input_guard(dtype), values)


def in_format(tensor: Tensor, format: str) -> Tensor:
    """For an input. Only FRACTAL_NZ moves the elements. It keeps a transposition, and pads with zeros."""
    if format != "FRACTAL_NZ" or len(tensor.shape) < 2:
        return replace(tensor, format=format)
    values = raw(tensor.view().swapaxes(-1, -2) if tensor.is_transposed else tensor.view())
    *batch, across, down, height, width = tile_shape(values.shape, values.itemsize)
    padded = np.zeros((*batch, down * height, across * width), values.dtype)
    padded[..., : values.shape[-2], : values.shape[-1]] = values
    tiles = np.moveaxis(padded.reshape(*batch, down, height, across, width), -2, -4)
    strides = tensor.strides if tensor.is_transposed else dense_strides(tensor.shape)
    return Tensor(
        tensor.dtype, tensor.shape, strides, 0, tiles.ravel().view(tensor.storage.dtype), format, True
    )


@functools.cache
def prefill(dtype: str) -> Array:
    """What an output holds before the call: nothing that a test input leads to."""
    if dtype == "complex32" or DTYPES[dtype].kind in ("integer", "bool"):
        # Even, where integer products are odd; and neither false nor true.
        return np.full(DTYPES[dtype].size, 0xC6, np.uint8).view(DTYPES[dtype].numpy).reshape(())
    return convert(-1232 - 1232j if DTYPES[dtype].kind == "complex" else -1232, dtype)


def place_output(dtype: str, shape: Shape, layout: Layout = DENSE) -> Tensor:
    return _laid_out(dtype, shape, layout, OUTPUT_GUARD, prefill(dtype))


def with_another_prefill(call: Call, results: Mapping[str, Array]) -> Call:
    """The call with outputs in which no element starts as it is in its result."""
    changes = {}
    for key, result in results.items():
        if call.owners[key] not in call.inputs:
            inverted = (~np.ascontiguousarray(result).view(np.uint8)).view(result.dtype)
            changes[key] = fill(call.outputs[key].copy(), inverted.reshape(call.outputs[key].shape))
    return call.with_tensors(changes)
