"""The operators that move data."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import Call, Scalar, Shape
from cases.abi.dtypes import DTYPES, Array, convert, numeric, raw
from conformance.backends.numpy.kernel import Kernel, as_dtype, common_dtype, require
from conformance.backends.numpy.kernels import movement_checks as checks


def _cast(values: Array, dtype: str, to: str) -> Array:
    return values if dtype == to else convert(as_dtype(numeric(values, dtype), to), to)


def _moving(
    function: Callable[..., Any],
    shapes: Callable[..., Shape | list[Shape]],
    carrier: Callable[[Call], str] = lambda call: call.input.dtype,
    optional: tuple[int, ...] = (),
) -> Kernel:
    """`function` gets each tensor and scalar as the bits of the carrier's dtype. `shapes` gets no call."""

    def compute(call: Call, *operands: Any) -> list[Array]:
        dtype = carrier(call)

        def bits(argument: Any, operand: Any) -> Any:
            if isinstance(argument, tuple):
                return tuple(map(bits, argument, operand))
            if not hasattr(argument, "dtype"):
                return operand
            values = _cast(operand.array if isinstance(operand, Scalar) else operand, argument.dtype, dtype)
            return values if dtype == "complex128" else raw(values)

        result = function(*map(bits, (call.args[name] for name in call.signature.operands), operands))
        return [
            _cast(np.asarray(values).view(DTYPES[dtype].numpy), dtype, out.dtype)
            for values, out in zip(
                result if isinstance(result, list) else [result], call.outputs.values(), strict=True
            )
        ]

    def out_shapes(call: Call, *operands: Any) -> list[Shape]:
        found = shapes(*operands)
        return found if isinstance(found, list) else [found]

    return Kernel(compute, out_shapes, optional)


def _promoted(call: Call) -> str:
    return common_dtype(call.inputs.values()) or call.output.dtype


def _chunk_cat(items: Sequence[Array], dim: int, chunks: int) -> Array:
    padded = (np.concatenate([x, np.zeros((-len(x) % chunks, *x.shape[1:]), x.dtype)]) for x in items)
    return np.concatenate([x.reshape(chunks, x.size // chunks) for x in padded], 1)


def _assign(x: Array, value: Array, starts: Shape, ends: Shape, steps: Shape, axes: Shape | None) -> Array:
    result = x.copy()
    result[checks.slices(x, starts, ends, range(x.ndim) if axes is None else axes, steps)] = value
    return result


def _masked_select(call: Call, x: Array, mask: Array) -> Array:
    x, mask = np.broadcast_arrays(x, mask)
    chosen, result = _cast(x[mask != 0], *call.dtypes), call.output.view().copy()
    result[: chosen.size] = chosen
    return result


def _confusion_transpose(x: Array, order: Shape, shape: Shape, transpose_first: bool) -> Array:
    return x.transpose(order).reshape(shape) if transpose_first else x.reshape(shape).transpose(order)


def _channel_shuffle(x: Array, groups: int) -> Array:
    return x.reshape(len(x), groups, x.shape[1] // groups, -1).swapaxes(1, 2).reshape(x.shape)


def _roll(x: Array, shifts: Shape, dims: Shape) -> Array:
    if not dims:
        return np.roll(x.reshape(-1), shifts[0] % x.size).reshape(x.shape)
    for shift, dim in zip(shifts, dims, strict=True):
        x = np.roll(x, shift % x.shape[dim], dim)
    return x


def _triangle(keep: Callable[[Array, int], Array]) -> Kernel:
    return _moving(lambda x, k: keep(x, min(max(k, -x.size), x.size)), checks.matrices)


def _fill_diagonal(x: Array, value: Array, wrap: bool) -> Array:
    result = x.copy()
    np.fill_diagonal(result, value, wrap)
    return result


def _widths(x: Array, padding: Shape) -> list[tuple[int, int]]:
    pairs = list(zip(padding[::2], padding[1::2], strict=True))
    return [(0, 0)] * (x.ndim - len(pairs)) + pairs[::-1]


def _constant_pad(x: Array, padding: Shape, value: Array) -> Array:
    widths = _widths(x, padding)
    result = np.full(
        [size + max(a, 0) + max(b, 0) for size, (a, b) in zip(x.shape, widths, strict=True)], value
    )
    result[
        tuple(slice(max(a, 0), max(a, 0) + size) for size, (a, _) in zip(x.shape, widths, strict=True))
    ] = x
    kept = (slice(max(-a, 0), size + min(b, 0)) for size, (a, b) in zip(result.shape, widths, strict=True))
    return np.asarray(result[tuple(kept)])


def _border_pad(mode: Any, axes: int) -> Kernel:
    return _moving(
        lambda x, pads: np.pad(x, _widths(x, pads), mode), lambda x, pads: checks.border_pad(x, pads, axes)
    )


def _circular_pad(axes: int) -> Kernel:
    def shape(x: Array, pads: Shape) -> Shape:
        require(x.ndim > axes, "self has too few dimensions")
        padded = checks.border_pad(x, pads, axes)
        require(padded[-1] * x.itemsize < 98176, "out's last dimension is too large")
        return padded

    kernel = _moving(lambda x, pads: np.pad(x, _widths(x, pads), "wrap"), shape)
    return replace(kernel, absent_on=("950", "200I", "INF", "TRN"))


def _im2col(x: Array, kernel: Shape, dilation: Shape, padding: Shape, stride: Shape) -> Array:
    padded = np.pad(x, [(0, 0)] * (x.ndim - 2) + [(pad, pad) for pad in padding])
    span = tuple(step * (size - 1) + 1 for size, step in zip(kernel, dilation, strict=True))
    windows = np.lib.stride_tricks.sliding_window_view(padded, span, (-2, -1))
    taps = windows[..., :: stride[0], :: stride[1], :: dilation[0], :: dilation[1]]
    return np.moveaxis(taps, (-2, -1), (-4, -3)).reshape(*x.shape[:-3], -1, math.prod(taps.shape[-4:-2]))


KERNELS = {
    "Cat": _moving(lambda items, dim: np.concatenate(checks.taking_part(items), dim), checks.cat, _promoted),
    "Stack": _moving(np.stack, checks.stack, _promoted),
    "ChunkCat": _moving(_chunk_cat, checks.chunk_cat),
    "SplitTensor": _moving(lambda x, n, dim: np.split(x, range(n, x.shape[dim], n), dim), checks.split),
    "SplitWithSize": _moving(
        lambda x, sizes, dim: np.split(x, np.cumsum(sizes)[:-1], dim), checks.split_sizes
    ),
    "Slice": _moving(checks.one_slice, lambda *operands: checks.one_slice(*operands).shape),
    "SliceV2": _moving(
        lambda x, *rest: x[checks.slices(x, *rest)], lambda x, *rest: x[checks.slices(x, *rest)].shape
    ),
    "StridedSlice": _moving(checks.strided_slice, lambda *operands: checks.strided_slice(*operands).shape),
    "StridedSliceAssignV2": _moving(_assign, checks.assignment, optional=(5,)),
    "Copy": _moving(lambda x, y: np.broadcast_to(y, x.shape), lambda x, y: checks.expand(y, x.shape)),
    "MaskedSelect": Kernel(_masked_select, checks.masked_select),
    "Permute": _moving(np.transpose, checks.permute),
    "ConfusionTranspose": _moving(_confusion_transpose, checks.confusion_transpose),
    "ChannelShuffle": _moving(_channel_shuffle, checks.channel_shuffle),
    "Flatten": _moving(lambda x, axis: x.reshape(checks.flatten(x, axis)), checks.flatten),
    "Roll": _moving(_roll, checks.roll),
    "Expand": _moving(np.broadcast_to, checks.expand),
    "Repeat": _moving(np.tile, checks.repeat),
    "Tril": _triangle(np.tril),
    "Triu": _triangle(np.triu),
    "Diag": _moving(lambda x, k: np.diag(np.atleast_1d(x), k), checks.diag),
    "DiagFlat": _moving(np.diagflat, checks.diag_flat),
    "FillDiagonal": Kernel(_moving(_fill_diagonal, checks.matrices).compute, checks.fill_diagonal),
    "ConstantPadNd": Kernel(_moving(_constant_pad, checks.matrices).compute, checks.constant_pad),
    **{f"ReflectionPad{axes}d": _border_pad("reflect", axes) for axes in (1, 2, 3)},
    **{f"ReplicationPad{axes}d": _border_pad("edge", axes) for axes in (1, 2, 3)},
    **{f"CircularPad{axes}d": _circular_pad(axes) for axes in (2, 3)},
    "Im2col": _moving(_im2col, checks.im2col),
}
