"""Stage 1 of the operators that move data. Each function refuses wrong arguments, or gives a shape."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from cases.abi.call import INNER_NULLPTR, PARAM_INVALID, Call, Scalar, Shape
from cases.abi.dtypes import DTYPES, Array, convert
from conformance.backends.numpy.kernel import Refusal, broadcast_shape, require


@contextlib.contextmanager
def _as_refusal() -> Iterator[None]:
    try:
        yield
    except (ValueError, IndexError) as error:
        raise Refusal(PARAM_INVALID, str(error)) from None


def _check_dim(dim: int, rank: int) -> None:
    require(-rank <= dim < rank, "dim is out of range")


def _resized(x: Array, dim: int, size: int) -> Shape:
    shape = list(x.shape)
    shape[dim] = size
    return tuple(shape)


def taking_part(items: Sequence[Array]) -> Sequence[Array]:
    return [item for item in items if item.shape != (0,)] or items


def cat(items: Sequence[Array], dim: int) -> Shape:
    items = taking_part(items)
    _check_dim(dim, items[0].ndim)
    require(len({item.ndim for item in items}) == 1, "the tensors differ in rank")
    require(len({_resized(item, dim, 0) for item in items}) == 1, "the tensors differ beside dim")
    return _resized(items[0], dim, sum(item.shape[dim] for item in items))


def stack(items: Sequence[Array], dim: int) -> Shape:
    _check_dim(dim, items[0].ndim + 1)
    require(len({item.shape for item in items}) == 1, "the tensors differ in shape")
    return _resized(np.expand_dims(items[0], dim), dim, len(items))


def chunk_cat(items: Sequence[Array], dim: int, chunks: int) -> Shape:
    require(dim == 0 and chunks > 0, "dim must be 0, and numChunks positive")
    return chunks, sum((len(x) + chunks - 1) // chunks * math.prod(x.shape[1:]) for x in items)


def split(x: Array, length: int, dim: int) -> list[Shape]:
    _check_dim(dim, x.ndim)
    require(bool(length) == bool(x.shape[dim]), "splitSections must be 0 just when the dimension is")
    whole, left = divmod(x.shape[dim], max(length, 1))
    return [_resized(x, dim, size) for size in [length] * whole + ([left] if left > 0 or not whole else [])]


def split_sizes(x: Array, sizes: Shape, dim: int) -> list[Shape]:
    _check_dim(dim, x.ndim)
    require(
        sum(sizes) == x.shape[dim] and all(size >= 0 for size in sizes), "the sizes must fill the dimension"
    )
    return [_resized(x, dim, size) for size in sizes]


def slices(x: Array, starts: Shape, ends: Shape, dims: Sequence[int], steps: Shape) -> tuple[Any, ...]:
    require(len({len(starts), len(ends), len(dims), len(steps)}) == 1, "the arrays differ in length")
    index = [slice(None)] * x.ndim
    for dim, start, end, step in zip(dims, starts, ends, steps, strict=True):
        _check_dim(dim, x.ndim)
        require(index[dim] == slice(None) and step > 0, "an axis is named twice, or its step is not positive")
        index[dim] = slice(start, end, step)
    return (*index, ...)


def one_slice(x: Array, dim: int, start: int, end: int, step: int) -> Array:
    return np.asarray(x[slices(x, (start,), (end,), (dim,), (step,))])


def strided_slice(x: Array, starts: Shape, ends: Shape, steps: Shape, *masks: int) -> Array:
    require(
        len(starts) == len(ends) == len(steps) and all(steps), "the arrays differ in length, or a stride is 0"
    )
    require(masks[2] >= 0 and masks[2].bit_count() < 2, "there is more than one ellipsis")
    index: list[Any] = []
    for k, (start, end, step) in enumerate(zip(starts, ends, steps, strict=True)):
        no_start, no_end, ellipsis, new, shrink = (mask & 2**k for mask in masks)
        require(step > 0 or not shrink, "an axis that shrinks has a negative stride")
        bounds = slice(None if no_start else start, None if no_end else end, step)
        if ellipsis or new:
            index.append(... if ellipsis else None)
        else:
            index.append(start if shrink else bounds)
    with _as_refusal():
        return x[tuple(index if ... in index else [*index, ...])]


def assignment(x: Array, value: Array, starts: Shape, ends: Shape, steps: Shape, dims: Shape | None) -> Shape:
    index = slices(x, starts, ends, range(x.ndim) if dims is None else dims, steps)
    require(x[index].shape == value.shape, "inputValue must have the shape of the slice")
    require(index[-2].step in (None, 1), "the last axis must have the stride 1")
    return x.shape


def masked_select(call: Call, x: Array, mask: Array) -> list[Shape]:
    return [(math.prod(broadcast_shape(call, x, mask)[0]),)]


def permute(x: Array, dims: Shape) -> Shape:
    require(len(dims) == x.ndim, "dims must name each axis")
    for dim in dims:
        _check_dim(dim, x.ndim)
    with _as_refusal():
        return x.transpose(dims).shape


def confusion_transpose(x: Array, order: Shape, shape: Shape, transpose_first: bool) -> Shape:
    require(all(size >= 0 for size in shape) and math.prod(shape) == x.size, "shape must fit x")
    require(
        sorted(order) == [*range(x.ndim if transpose_first else len(shape))], "perm must name each axis once"
    )
    return shape if transpose_first else tuple(shape[axis] for axis in order)


def channel_shuffle(x: Array, groups: int) -> Shape:
    require(groups > 0 and not x.shape[1] % groups, "groups must divide the channels")
    return x.shape


def flatten(x: Array, axis: int) -> Shape:
    _check_dim(axis, x.ndim or 1)
    return math.prod(x.shape[:axis]), math.prod(x.shape[axis:])


def roll(x: Array, shifts: Shape, dims: Shape) -> Shape:
    require(len(shifts) == (len(dims) or 1), "shifts must match dims")
    for dim in dims:
        _check_dim(dim, x.ndim)
    return x.shape


def expand(x: Array, size: Shape) -> Shape:
    with _as_refusal():
        return np.broadcast_to(x, size).shape


def repeat(x: Array, repeats: Shape) -> Shape:
    require(x.ndim <= len(repeats) <= 8, "repeats has a wrong length")
    require(all(times >= 0 for times in repeats), "a repeat is negative")
    if len(repeats) - repeats.count(1) > 4:
        raise Refusal(INNER_NULLPTR, "more than 4 axes are repeated")
    shape = (1,) * (len(repeats) - x.ndim) + x.shape
    return tuple(size * times for size, times in zip(shape, repeats, strict=True))


def matrices(x: Array, *attributes: object) -> Shape:
    require(x.ndim >= 2, "self must hold matrices")
    return x.shape


def diag_flat(x: Array, diagonal: int) -> Shape:
    return (x.size + abs(diagonal),) * 2


def diag(x: Array, diagonal: int) -> Shape:
    require(x.ndim <= 2, "self must be a vector or a matrix")
    return (
        x.diagonal(min(max(diagonal, -len(x)), x.shape[1])).shape if x.ndim == 2 else diag_flat(x, diagonal)
    )


def fill_diagonal(call: Call, x: Array, value: Scalar, wrap: bool) -> list[Shape]:
    require(
        x.ndim == 2 or (x.ndim > 2 and min(x.shape) == max(x.shape)), "selfRef must be a matrix or a cube"
    )
    dtype, number = DTYPES[call.input.dtype], value.value.real
    if dtype.kind == "integer":
        require(np.iinfo(dtype.numpy).min <= number <= np.iinfo(dtype.numpy).max, "fillValue overflows")
    elif math.isfinite(number):
        require(np.isfinite(convert(float(number), dtype.component)), "fillValue overflows")
    return [x.shape]


def _padded(x: Array, padding: Shape) -> Shape:
    shape = list(x.shape)
    for side, pad in enumerate(padding):
        shape[-1 - side // 2] += pad
    return tuple(shape)


def constant_pad(call: Call, x: Array, padding: Shape, value: Scalar) -> list[Shape]:
    require(not len(padding) % 2 and len(padding) // 2 <= x.ndim, "pad has a wrong length")
    shape = _padded(x, padding)
    least = int(any(pad > 0 for pad in padding))
    require(all(size >= least for size in shape[::-1][: len(padding) // 2]), "the pads leave too little")
    return [shape]


def border_pad(x: Array, padding: Shape, axes: int) -> Shape:
    require(len(padding) == 2 * axes, "padding has a wrong length")
    require(all(x.shape[-axes - 1 :]), "only the batch may be empty")
    require(
        all(0 <= pad < x.shape[-1 - side // 2] for side, pad in enumerate(padding)), "a pad is out of range"
    )
    return _padded(x, padding)


def im2col(x: Array, kernel: Shape, dilation: Shape, padding: Shape, stride: Shape) -> Shape:
    require({len(kernel), len(dilation), len(padding), len(stride)} == {2}, "each array must hold 2 values")
    require(min(kernel + dilation + stride) >= 1 and min(padding) >= 0, "a value is too small")
    windows = [
        len(range(0, size + 2 * pad - gap * (taps - 1), step))
        for size, taps, gap, pad, step in zip(x.shape[-2:], kernel, dilation, padding, stride, strict=True)
    ]
    require(all(windows), "the window does not fit")
    return (*x.shape[:-3], x.shape[-3] * math.prod(kernel), math.prod(windows))
