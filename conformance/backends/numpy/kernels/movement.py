"""The operators that move data."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import INNER_NULLPTR, PARAM_INVALID, Call, Scalar, Shape
from cases.abi.dtypes import DTYPES, Array, convert, numeric, raw
from conformance.backends.numpy.kernel import (
    Kernel,
    Refusal,
    as_dtype,
    broadcast_shape,
    common_dtype,
    require,
)


def _cast(values: Array, dtype: str, to: str) -> Array:
    return values if dtype == to else convert(as_dtype(numeric(values, dtype), to), to)


def _listed(result: Any) -> list[Any]:
    return result if isinstance(result, list) else [result]


def _hollow(operand: Any) -> Any:
    if isinstance(operand, tuple):
        return tuple(map(_hollow, operand))
    return np.empty(operand.shape, []) if isinstance(operand, np.ndarray) else operand


def _moving(function: Callable[..., Any], shape: Callable[..., Shape] | None = None) -> Kernel:
    """`function` gets each tensor and scalar as bits.

    Without `shape`, stage 1 runs it on elements of no bytes, and refuses what NumPy refuses.
    """

    def compute(call: Call, *operands: Any) -> list[Array]:
        dtype = call.input.dtype
        if call.signature.input_lists:
            dtype = common_dtype(call.inputs.values()) or call.output.dtype

        def bits(argument: Any, operand: Any) -> Any:
            if not hasattr(argument, "dtype"):
                return operand
            values = _cast(operand.array if isinstance(operand, Scalar) else operand, argument.dtype, dtype)
            return values if dtype == "complex128" else raw(values)

        def bits_of_all(name: str, operand: Any) -> Any:
            given = call.args[name]
            return tuple(map(bits, given, operand)) if isinstance(given, tuple) else bits(given, operand)

        result = function(*map(bits_of_all, call.signature.operands, operands))
        return [
            _cast(np.asarray(values).view(DTYPES[dtype].numpy), dtype, out.dtype)
            for values, out in zip(_listed(result), call.outputs.values(), strict=True)
        ]

    def shapes(call: Call, *operands: Any) -> list[Shape]:
        if shape:
            return [shape(*operands)]
        try:
            return [each.shape for each in _listed(function(*_hollow(operands)))]
        except (ValueError, IndexError, OverflowError) as error:
            raise Refusal(PARAM_INVALID, str(error)) from None

    return Kernel(compute, shapes)


def _axis(dim: int, rank: int) -> int:
    """NumPy would cut a dim to 32 bits."""
    require(-rank <= dim < rank, "dim is out of range")
    return dim


def _cat(items: Sequence[Array], dim: int) -> Array:
    items = [item for item in items if item.shape != (0,)] or items
    return np.concatenate(items, _axis(dim, items[0].ndim))


def _chunk_cat(items: Sequence[Array], dim: int, chunks: int) -> Array:
    padded = (np.concatenate([x, np.zeros((-len(x) % chunks, *x.shape[1:]), x.dtype)]) for x in items)
    return np.concatenate([x.reshape(chunks, x.size // chunks) for x in padded], 1)


def _chunk_cat_shape(items: Sequence[Array], dim: int, chunks: int) -> Shape:
    require(all(x.ndim for x in items), "a tensor has no axis")
    require(dim == 0 and chunks > 0, "dim must be 0, and numChunks positive")
    return chunks, sum((len(x) + chunks - 1) // chunks * math.prod(x.shape[1:]) for x in items)


def _split(x: Array, length: int, dim: int) -> list[Array]:
    require(bool(length) == bool(x.shape[dim]), "splitSections must be 0 just when the dimension is")
    return np.split(x, range(length, x.shape[dim], max(length, 1)), dim)


def _split_sizes(x: Array, sizes: Shape, dim: int) -> list[Array]:
    require(sum(sizes) == x.shape[dim] and min(sizes, default=0) >= 0, "the sizes must fill the dimension")
    return np.split(x, np.cumsum(sizes), dim)[:-1]


def _slices(x: Array, starts: Shape, ends: Shape, dims: Sequence[int], steps: Shape) -> Array:
    index: list[Any] = [slice(None)] * x.ndim
    for dim, start, end, step in zip(dims, starts, ends, steps, strict=True):
        require(index[dim] == slice(None) and step > 0, "an axis is named twice, or its step is not positive")
        index[dim] = slice(start, end, step)
    return x[(*index, ...)]


def _strided_slice(x: Array, starts: Shape, ends: Shape, steps: Shape, *masks: int) -> Array:
    require(masks[2] >= 0 and masks[2].bit_count() < 2, "there is more than one ellipsis")
    index: list[Any] = []
    for k, (start, end, step) in enumerate(zip(starts, ends, steps, strict=True)):
        no_start, no_end, ellipsis, new, shrink = (mask & 2**k for mask in masks)
        require(step > 0 or (step and not shrink), "a stride is 0, or is negative on an axis that shrinks")
        bounds = slice(None if no_start else start, None if no_end else end, step)
        if ellipsis or new:
            index.append(... if ellipsis else None)
        else:
            index.append(start if shrink else bounds)
    return x[tuple(index if ... in index else [*index, ...])]


def _assign(x: Array, value: Array, starts: Shape, ends: Shape, steps: Shape, axes: Shape | None) -> Array:
    result, dims = x.copy(), range(x.ndim) if axes is None else axes
    part = _slices(result, starts, ends, dims, steps)
    require(part.shape == value.shape, "inputValue must have the shape of the slice")
    step_of = {dim % x.ndim: step for dim, step in zip(dims, steps, strict=True)}
    require(x.ndim and step_of.get(x.ndim - 1, 1) == 1, "the last axis must have the stride 1")
    part[...] = value
    return result


def _masked_select(call: Call, x: Array, mask: Array) -> Array:
    x, mask = np.broadcast_arrays(x, mask)
    return _cast(x[mask != 0], *call.dtypes)


def _confusion_transpose(x: Array, order: Shape, shape: Shape, transpose_first: bool) -> Array:
    require(min(order + shape, default=0) >= 0, "an axis or a size is negative")
    return _permute(x, order).reshape(shape) if transpose_first else _permute(x.reshape(shape), order)


def _permute(x: Array, dims: Shape) -> Array:
    return x.transpose([_axis(dim, x.ndim) for dim in dims])


def _channel_shuffle(x: Array, groups: int) -> Array:
    require(groups > 0 and not x.shape[1] % groups, "groups must divide the channels")
    return (
        x.reshape(len(x), groups, x.shape[1] // groups, -1).swapaxes(1, 2).reshape(x.shape) if x.size else x
    )


def _flatten(x: Array, axis: int) -> Array:
    return x.reshape(math.prod(x.shape[: _axis(axis, x.ndim or 1)]), math.prod(x.shape[axis:]))


def _roll(x: Array, shifts: Shape, dims: Shape) -> Array:
    if not dims:
        return _roll(x.reshape(-1), shifts, (0,)).reshape(x.shape)
    for shift, dim in zip(shifts, dims, strict=True):
        x = np.roll(x, shift % max(x.shape[dim], 1), dim)
    return x


def _repeat_shape(x: Array, repeats: Shape) -> Shape:
    require(x.ndim <= len(repeats) <= 8, "repeats has a wrong length")
    require(all(times >= 0 for times in repeats), "a repeat is negative")
    if len(repeats) - repeats.count(1) > 4:
        raise Refusal(INNER_NULLPTR, "more than 4 axes are repeated")
    shape = (1,) * (len(repeats) - x.ndim) + x.shape
    return tuple(size * times for size, times in zip(shape, repeats, strict=True))


def _matrices(x: Array, diagonal: int) -> Shape:
    require(x.ndim >= 2, "self must hold matrices")
    return x.shape


def _diag_flat_shape(x: Array, diagonal: int) -> Shape:
    return (x.size + abs(diagonal),) * 2


def _diag_shape(x: Array, k: int) -> Shape:
    require(x.ndim <= 2, "self must be a vector or a matrix")
    return x.diagonal(min(max(k, -len(x)), x.shape[1])).shape if x.ndim == 2 else _diag_flat_shape(x, k)


def _fill_diagonal(x: Array, value: Array, wrap: bool) -> Array:
    np.fill_diagonal(result := x.copy(), value, wrap)
    return result


def _fill_diagonal_shape(x: Array, value: Scalar, wrap: bool) -> Shape:
    require(x.ndim == 2 or (x.ndim > 2 and len({*x.shape}) == 1), "selfRef must be a matrix or a cube")
    number = value.value.real
    if x.dtype.kind in "iu":
        require(np.iinfo(x.dtype).min <= number <= np.iinfo(x.dtype).max, "fillValue overflows")
    elif math.isfinite(number):
        require(np.isfinite(convert(float(number), x.real.dtype.name)), "fillValue overflows")
    return x.shape


def _widths(x: Array, padding: Shape) -> list[tuple[int, int]]:
    pairs = list(zip(padding[::2], padding[1::2], strict=True))
    return [(0, 0)] * (x.ndim - len(pairs)) + pairs[::-1]


def _padded(x: Array, padding: Shape) -> Shape:
    shape = list(x.shape)
    for side, pad in enumerate(padding):
        shape[-1 - side // 2] += pad
    return tuple(shape)


def _constant_pad(x: Array, padding: Shape, value: Array) -> Array:
    """It places only what is left of x, since a pad and the crop opposite it may both be huge."""
    result, widths = np.full(_padded(x, padding), value), _widths(x, padding)
    target, source = (
        tuple(slice(max(sign * a, 0), -max(sign * b, 0) or None) for a, b in widths) for sign in (1, -1)
    )
    result[target] = x[source]
    return result


def _constant_pad_shape(x: Array, padding: Shape, value: Scalar) -> Shape:
    require(not len(padding) % 2 and len(padding) // 2 <= x.ndim, "pad has a wrong length")
    shape, least = _padded(x, padding), int(any(pad > 0 for pad in padding))
    require(all(size >= least for size in shape[::-1][: len(padding) // 2]), "the pads leave too little")
    return shape


def _border_pad(mode: Any, axes: int) -> Kernel:
    def shape(x: Array, padding: Shape) -> Shape:
        require(mode != "wrap" or x.ndim > axes, "self has too few dimensions")
        require(len(padding) == 2 * axes, "padding has a wrong length")
        require(all(x.shape[-axes - 1 :]), "only the batch may be empty")
        require(
            all(0 <= pad < x.shape[-1 - k // 2] for k, pad in enumerate(padding)), "a pad is out of range"
        )
        padded = _padded(x, padding)
        require(mode != "wrap" or padded[-1] * x.itemsize < 98176, "out's last dimension is too large")
        return padded

    kernel = _moving(lambda x, padding: np.pad(x, _widths(x, padding), mode), shape)
    return replace(kernel, absent_on=("950", "200I", "INF", "TRN")) if mode == "wrap" else kernel


def _window_counts(x: Array, *arrays: Shape) -> list[int]:
    axes = zip(x.shape[-2:], *arrays, strict=True)
    return [-((gap * (taps - 1) - size - 2 * pad) // step) for size, taps, gap, pad, step in axes]


def _im2col(x: Array, *arrays: Shape) -> Array:
    counts = _window_counts(x, *arrays)
    result = np.pad(x, [(0, 0)] * (x.ndim - 2) + [(0, 1)] * 2)
    for axis, count, taps, gap, pad, step in zip((-2, -1), counts, *arrays, strict=True):
        # Unsigned, a place before the image lies far behind it. Both read the added zero.
        places = np.arange(taps, dtype="u8")[:, None] * gap + np.arange(count, dtype="u8") * step - pad
        result = result.take(np.minimum(places, x.shape[axis]).astype(np.intp), axis)
    return result.swapaxes(-3, -2).reshape(*x.shape[:-3], -1, math.prod(counts))


def _im2col_shape(x: Array, kernel: Shape, dilation: Shape, padding: Shape, stride: Shape) -> Shape:
    require({len(kernel), len(dilation), len(padding), len(stride)} == {2}, "each array must hold 2 values")
    require(min(kernel + dilation + stride) >= 1 and min(padding) >= 0, "a value is too small")
    windows = _window_counts(x, kernel, dilation, padding, stride)
    require(min(windows) > 0, "the window does not fit")
    return (*x.shape[:-3], x.shape[-3] * math.prod(kernel), math.prod(windows))


KERNELS = {
    "Cat": _moving(_cat),
    "Stack": _moving(lambda items, dim: np.stack(items, _axis(dim, items[0].ndim + 1))),
    "ChunkCat": _moving(_chunk_cat, _chunk_cat_shape),
    "SplitTensor": _moving(_split),
    "SplitWithSize": _moving(_split_sizes),
    "Slice": _moving(lambda x, dim, start, end, step: _slices(x, (start,), (end,), (dim,), (step,))),
    "SliceV2": _moving(_slices),
    "StridedSlice": _moving(_strided_slice),
    "StridedSliceAssignV2": _moving(_assign),
    "Copy": _moving(lambda x, y: np.broadcast_to(y, x.shape)),
    "MaskedSelect": Kernel(
        _masked_select, lambda *given: [(math.prod(broadcast_shape(*given)[0]),)], packed=True
    ),
    "Permute": _moving(_permute),
    "ConfusionTranspose": _moving(_confusion_transpose),
    "ChannelShuffle": _moving(_channel_shuffle),
    "Flatten": _moving(_flatten),
    "Roll": _moving(_roll),
    "Expand": _moving(np.broadcast_to),
    "Repeat": _moving(np.tile, _repeat_shape),
    "Tril": _moving(lambda x, k: np.tril(x, min(max(k, -x.size), x.size)), _matrices),
    "Triu": _moving(lambda x, k: np.triu(x, min(max(k, -x.size), x.size)), _matrices),
    "Diag": _moving(lambda x, k: np.diag(np.atleast_1d(x), k), _diag_shape),
    "DiagFlat": _moving(np.diagflat, _diag_flat_shape),
    "FillDiagonal": _moving(_fill_diagonal, _fill_diagonal_shape),
    "ConstantPadNd": _moving(_constant_pad, _constant_pad_shape),
    **{f"ReflectionPad{axes}d": _border_pad("reflect", axes) for axes in (1, 2, 3)},
    **{f"ReplicationPad{axes}d": _border_pad("edge", axes) for axes in (1, 2, 3)},
    **{f"CircularPad{axes}d": _border_pad("wrap", axes) for axes in (2, 3)},
    "Im2col": _moving(_im2col, _im2col_shape),
}
