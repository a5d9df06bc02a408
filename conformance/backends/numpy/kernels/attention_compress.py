"""Native sparse attention's compression, one place of the window at a time."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import computed, require
from conformance.backends.numpy.shapes import sizes_of


def _starts(ends: Shape, block: int, stride: int) -> Array:
    return np.concatenate(
        [np.arange(first, end - block + 1, stride) for first, end in itertools.pairwise((0, *ends))]
    )


def _check_window(call: Call, x: Array, weight: Array, kind: int) -> None:
    sizes_of("*tokens n d, block n", x, weight)
    require(x.size and not x.shape[-1] % 16, "the width is no multiple of 16")
    require(0 < call["compressStride"] <= call["compressBlockSize"] == len(weight), "the window does not fit")
    require(call["actSeqLenType"] == kind, "actSeqLenType is not offered")


def _compressed_shape(call: Call, x: Array, weight: Array, ends: Shape | None, layout: str) -> Shape:
    _check_window(call, x, weight, 0)
    require(layout == "TND", "the layout is not offered")
    require(
        ends and ends[-1] == len(x) and all(a <= b for a, b in itertools.pairwise((0, *ends))),
        "wrong lengths",
    )
    return len(_starts(ends or (), len(weight), call["compressStride"])), *x.shape[1:]


def _compress(x: Array, weight: Array, ends: Shape, layout: str, block: int, stride: int, kind: int) -> Any:
    starts = _starts(ends, block, stride)
    return sum(x[starts + place] * weight[place, :, None] for place in range(block))


def _gradients(
    dy: Array, x: Array, weight: Array, ends: Shape, block: int, stride: int, *others: Any
) -> list[Array]:
    starts, dx, dw = _starts(ends, block, stride), np.zeros_like(x), np.zeros_like(weight)
    for place in range(block):
        dx[starts + place] += dy * weight[place, :, None]
        dw[place] = (dy * x[starts + place]).sum((0, 2))
    return [dx, dw]


def _gradient_shapes(
    call: Call, dy: Array, x: Array, weight: Array, ends: Shape, *others: Any
) -> list[Shape]:
    require(dy.shape == _compressed_shape(call, x, weight, ends, others[-1]), "outputGrad does not fit")
    return [x.shape, weight.shape]


def _into_cache(
    pages: Array, weight: Array, slots: Array, lengths: Shape, table: Array, *others: Any
) -> Array:
    _, block, stride, _, page, cache = others
    cache = cache.copy()
    for slot, length, own in zip(slots, lengths, table, strict=True):
        if length >= block and not (length - block) % stride:
            tokens = np.arange(length - block, length)
            cache[slot] = np.einsum("tnd,tn->nd", pages[own[tokens // page], tokens % page], weight)
    return np.asarray(cache)


def _cache_shapes(
    call: Call, pages: Array, weight: Array, slots: Array, lengths: Shape, table: Any, *others: Any
) -> Any:
    page, cache = others[-2:]
    require(table is not None and lengths and page in (64, 128), "only a paged input is offered")
    sizes = sizes_of(f"pages {page} n d, b, b reach, slots n d", pages, slots, table, cache)
    _check_window(call, pages, weight, 1)
    require(not (len(weight) % 16 or call["compressStride"] % 16), "the window is no multiple of 16")
    require(
        len(lengths) == len(slots) and 0 < min(lengths) <= max(lengths) <= sizes["reach"] * page,
        "wrong lengths",
    )
    return [cache.shape]


KERNELS = {
    "NsaCompress": computed(_compress, lambda call, *operands: [_compressed_shape(call, *operands[:4])]),
    "NsaCompressGrad": computed(_gradients, _gradient_shapes),
    "NsaCompressWithCache": computed(_into_cache, _cache_shapes, misfit=561002),
}
