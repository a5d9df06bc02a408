"""The kernels of the family math-gradient."""

from __future__ import annotations

from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import TILING_ERROR, Kernel, computed, require
from conformance.backends.numpy.shapes import shaped, sizes_of


def _pad_gradient(kind: str, axes: int) -> Kernel:
    def compute(g: Array, x: Array, padding: Shape) -> Array:
        for axis in range(1, axes + 1):
            g, size, before = np.moveaxis(g, -axis, 0), x.shape[-axis], padding[2 * axis - 2]
            left, middle, right = g[:before], g[before : before + size].copy(), g[before + size :]
            if kind == "Reflection":
                middle[1 : 1 + len(left)] += left[::-1]
                middle[::-1][1 : 1 + len(right)] += right
            elif kind == "Circular":
                middle[size - len(left) :] += left
                middle[: len(right)] += right
            else:
                middle[0] += left.sum(0)
                middle[-1] += right.sum(0)
            g = np.moveaxis(middle, 0, -axis)
        return g

    def shapes(call: Call, g: Array, x: Array, padding: Shape) -> list[Shape]:
        require(x.ndim - axes in (1, 2) and all(x.shape[1:]), "self has the wrong rank, or is empty")
        require(len(padding) == 2 * axes and min(padding) >= 0, "padding has the wrong length or sign")
        sizes = list(x.shape)
        for k, pad in enumerate(padding):
            require(pad < x.shape[-1 - k // 2], "a pad is too long")
            sizes[-1 - k // 2] += pad
        require(list(g.shape) == sizes, "gradOutput does not have the padded shape")
        is_limited = axes == 2 and kind != "Circular" and call["self"].dtype == "bfloat16"
        require(not is_limited or max(padding) < 8, "a pad is too long for bfloat16")
        return [x.shape]

    return computed(compute, shapes)


def _unfold(g: Array, sizes: Shape, dim: int, size: int, step: int) -> Array:
    result = np.zeros(sizes, g.dtype)
    ours, windows = np.moveaxis(result, dim, 0), np.moveaxis(g, (dim, -1), (0, 1))
    if size < len(windows):
        for k in range(size):
            ours[k::step][: len(windows)] += windows[:, k]
    else:
        for k, window in enumerate(windows):
            ours[k * step : k * step + size] += window
    return result


def _unfold_shapes(call: Call, g: Array, sizes: Shape, dim: int, size: int, step: int) -> list[Shape]:
    require(dim >= 0 and len(sizes) - dim in (1, 2), "dim is out of range")
    require(0 < size <= sizes[dim] and step > 0, "size or step is out of range")
    along_last, across = (49088, 88) if g.dtype == np.float32 else (32720, 72)
    require(max(size, step) <= (along_last if dim == len(sizes) - 1 else across), "size or step is too large")
    windows = (sizes[dim] - size) // step + 1
    require(g.shape == (*sizes[:dim], windows, *sizes[dim + 1 :], size), "gradOut does not fit")
    return [sizes]


def _grouped(g: Array, groups: Array | None, holds_sizes: int = 0) -> Array:
    if groups is None:
        return np.asarray(g.sum(1))
    ends = np.cumsum(groups) if holds_sizes else groups
    return np.stack([part.sum(0) for part in np.split(g, ends[:-1])])


def _grouped_shapes(call: Call, g: Array, groups: Array | None, mode: int = 0) -> list[Shape]:
    sizes = sizes_of("g n h, g" if groups is None else "n h, g", g, groups)
    require(mode in (0, 1) and (groups is None or groups.size <= 2048), "an argument is out of range")
    return [(sizes["g"], sizes["h"])]


def _exp_segsum(g: Array, y: Array) -> Array:
    return np.asarray(np.tril(np.tril(g * y, -1)[..., ::-1, :].cumsum(-2)[..., ::-1, :], -1).sum(-1))


def _chamfer(a: Array, b: Array, *others: Any) -> list[Array]:
    results, batch = [np.zeros_like(a), np.zeros_like(b)], np.arange(len(a))[:, None]
    for k, (own, other) in enumerate(((a, b), (b, a))):
        pulls = 2 * others[2 + k][..., None] * (own - other[batch, others[k]])
        results[k] += pulls
        np.subtract.at(results[1 - k], (batch, others[k]), pulls)
    return results


KERNELS = {
    **{
        f"{kind}Pad{axes}dBackward": _pad_gradient(kind, axes)
        for kind, first in (("Reflection", 1), ("Replication", 1), ("Circular", 2))
        for axes in range(first, 4)
    },
    "UnfoldGrad": computed(_unfold, _unfold_shapes, misfit=TILING_ERROR),
    "GroupedBiasAddGrad GroupedBiasAddGradV2": computed(_grouped, _grouped_shapes),
    "ExpSegsumBackward": computed(_exp_segsum, shaped("*b n n, *b n n -> *b n")),
    "ChamferDistanceBackward": computed(_chamfer, shaped("b n 2, b n 2, b n, b n, b n, b n -> b n 2, b n 2")),
}
