"""Sorting, searching, counting and sampling."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import (
    Kernel,
    as_dtype,
    common_dtype,
    computed,
    require,
    require_an_axis,
    widened,
)
from conformance.backends.numpy.shapes import shaped, sizes_of

_NO_DIM = 1000


def _length(x: Array, dim: int) -> int:
    require_an_axis(dim, x.ndim)
    return int(np.atleast_1d(x).shape[dim])


def _resized(x: Array, dim: int, *sizes: int) -> list[Shape]:
    """For the values and their indices."""
    axis = dim % max(x.ndim, 1)
    return [(*x.shape[:axis], *sizes[: x.ndim], *x.shape[axis + 1 :])] * 2


def _taken(x: Array, indices: Array, dim: int, shape: Shape) -> list[Array]:
    return [np.take_along_axis(np.atleast_1d(x), indices, dim).reshape(shape), indices.reshape(shape)]


def _order(x: Array, dim: int, descending: bool, stable: bool = False) -> Array:
    x = np.atleast_1d(widened(x))
    kind: Any = "stable" if stable else None
    if descending:
        return _length(x, dim) - 1 - np.flip(np.argsort(np.flip(x, dim), dim, kind), dim)
    return np.argsort(x, dim, kind)


def _sort_shapes(call: Call, x: Array, *others: Any) -> list[Shape]:
    is_single = _length(x, call["dim"]) == 1 and call.input.dtype == "bfloat16"
    require(not is_single or "stable" in call.args, "one bfloat16 cannot be sorted")
    return [x.shape] * len(call.signature.outputs)


def _topk(call: Call, x: Array, k: int, dim: int, largest: bool, is_sorted: bool) -> list[Array]:
    keys, size = np.atleast_1d(widened(x)), _length(x, dim)
    start = size - k if largest else 0
    best = np.argpartition(keys, start if largest else k - 1, dim).take(
        range(start, start + max(k, 1)) if k else [0], dim
    )
    order = _order(np.take_along_axis(keys, best, dim), dim, largest)
    return _taken(x, np.take_along_axis(best, order, dim), dim, call.output.shape)


def _ranked_shapes(call: Call, x: Array, k: int, dim: int, flag: bool, *others: bool) -> list[Shape]:
    require(0 <= k <= _length(x, dim) and (k or others), "k is out of range")
    return _resized(x, dim, *([k] if others else [1] * flag))


def _kthvalue(call: Call, x: Array, k: int, dim: int, keep: bool) -> list[Array]:
    return _taken(x, _order(x, dim, False).take([k - 1], dim), dim, call.output.shape)


def _median(skips_nan: bool, call: Call, x: Array, dim: int | None = None, keep: bool = False) -> list[Array]:
    x, axis = (x.reshape(-1), 0) if dim is None else (np.atleast_1d(x), dim)
    numbers = np.count_nonzero(widened(x) == widened(x), axis, keepdims=True)
    rank = np.where(skips_nan | (numbers == x.shape[axis]), np.maximum(numbers - 1, 0) // 2, numbers)
    indices = np.take_along_axis(_order(x, axis, False), rank, axis)
    return _taken(x, indices, axis, call.output.shape)[: len(call.outputs)]


def _median_shapes(call: Call, x: Array, dim: int | None = None, keep: bool = False) -> list[Shape]:
    require(x.size if dim is None else _length(x, dim), "there is no element")
    return [(1,)] if dim is None else _resized(x, dim, *[1] * keep)


def _search(
    call: Call, sequence: Array, x: Any, int32: bool, right: bool, sorter: Array | None = None
) -> Array:
    if isinstance(x, np.ndarray):
        dtype = common_dtype([sequence.dtype.name, x.dtype.name]) or ""
        sequence, x = as_dtype(sequence, dtype), as_dtype(x, dtype)
    else:
        sequence, x = sequence.astype(np.longdouble), np.array([x.value], np.longdouble)
    sequence = widened(sequence if sorter is None else np.take_along_axis(sequence, sorter, -1))
    side: Any = "right" if right else "left"
    places = np.empty(x.shape, np.int64)
    for row in np.ndindex(sequence.shape[:-1]):
        places[row] = sequence[row].searchsorted(widened(x[row]), side)
    return places


def _search_shapes(
    call: Call, sequence: Array, x: Any, int32: bool, right: bool, sorter: Any = None
) -> list[Shape]:
    require(call.output.dtype == ("int32" if int32 else "int64"), "out contradicts outInt32")
    shape = getattr(x, "shape", (1,))
    require(
        sequence.ndim == 1 or (sequence.ndim and len(shape) > 1 and shape[:-1] == sequence.shape[:-1]),
        "the rows differ",
    )
    return [shape]


def _unique(call: Call, x: Array, *flags: Any) -> list[Array]:
    dim = call.args.get("dim", _NO_DIM)
    slices = x.reshape(-1) if dim == _NO_DIM else np.moveaxis(np.atleast_1d(x), dim, 0)
    keys: Array = widened(slices).reshape(len(slices), -1)
    if "sorted" not in call.args:
        keys = np.cumsum([False, *(keys[1:] != keys[:-1]).any(1).tolist()])
    elif dim != _NO_DIM:
        ranks = np.searchsorted(np.unique(keys), keys).astype(">u4", order="C")
        keys = ranks.view(f"V{ranks[0].nbytes}") if x.size else np.zeros(len(slices))
    _, firsts, inverse, counts = np.unique(keys.reshape(-1), True, True, True, equal_nan=False)
    values = slices[firsts] if dim == _NO_DIM else np.moveaxis(slices[firsts], 0, dim)
    return [values, inverse.reshape(call["inverseOut"].shape), counts][: len(call.outputs)]


def _unique_shapes(call: Call, x: Array, *flags: Any) -> list[Shape]:
    dim = call.args.get("dim", _NO_DIM)
    if dim == _NO_DIM and "UniqueDim" not in call.api:
        return [(x.size,), x.shape, (x.size,)][: len(call.outputs)]
    return [x.shape, *[(_length(x, dim),)] * 2]


def _bincount(call: Call, x: Array, weights: Array | None, least: int) -> Array:
    sums = np.bincount(x, None if weights is None else weights.astype(np.float64), call.output.size)
    return sums[: call.output.size]


def _bincount_shapes(call: Call, x: Array, weights: Array | None, least: int) -> list[Shape]:
    """Stage 1 cannot read self, so it takes the length from out."""
    sizes_of("n, n, bins", x, weights, call.output)
    return [call.output.shape]


def _histc(x: Array, bins: int, low: Any, high: Any) -> Array:
    x = x.astype(np.float64)
    low, high = (x.min(), x.max()) if low == high and x.size else (low.real, high.real)
    low, high = (low - 1, high + 1) if low == high else (low, high)
    inside = x[(x >= low) & (x <= high)].astype(np.float32)
    places = (inside - np.float32(low)) * np.float32(bins) / np.float32(high - low)
    return np.bincount(np.nan_to_num(places).clip(0, bins - 1).astype(np.int64), minlength=bins)


def _histc_shapes(call: Call, x: Array, bins: int, low: Any, high: Any) -> list[Shape]:
    require(bins > 0 and not low.value.real > high.value.real, "the bins or the limits are wrong")
    return [(bins,)]


def _codec_shapes(call: Call, x: Array, size: int) -> list[Shape]:
    count = x.size * 8 if "dtype" in call.args else (x.size + 7) // 8
    require(x.ndim == 1 and size > 0 and count % size == 0, "size does not divide the result")
    return [(size, count // size)]


def _softmax(logits: Array) -> Array:
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(weights / weights.sum(-1, keepdims=True))


def _top_k_top_p(logits: Array, p: Array | None, k: Array | None) -> Array:
    order = _order(logits, 1, False, True)
    values, out = np.take_along_axis(logits, order, 1), np.empty_like(logits)
    if k is not None:
        values[values < values[np.arange(len(k)), -k, None]] = -np.inf
    if p is not None:
        values[:, :-1][(_softmax(values).cumsum(1) <= 1 - p[:, None])[:, :-1]] = -np.inf
    np.put_along_axis(out, order, values, 1)
    return out


def _sample(call: Call, logits: Array, ks: Array, ps: Array, q: Array | None, *others: Any) -> list[Array]:
    floors = widened(call["minPs"].view()) if call.args.get("minPs") else np.zeros(len(ks))
    chosen, out = np.zeros(len(ks), np.int64), np.full(logits.shape, -np.inf, np.float32)
    for row, (x, k, p, floor) in enumerate(zip(widened(logits), ks, widened(ps), floors, strict=True)):
        if not x.size:
            break
        has_k = 1 <= k <= min(len(x), call.args.get("ksMax", 1024))
        kept = _order(x, 0, True) if has_k or p < 1 or floor >= 1 else np.arange(len(x))
        kept = kept[: k if has_k else None]
        chances = _softmax(x[kept])
        stays = (
            ((chances.cumsum() - chances < p) | (p >= 1)) & (chances >= chances.max() * floor) & (floor < 1)
        )
        stays[chances.argmax()] = True
        kept, chances = kept[stays], chances[stays]
        chosen[row] = kept[np.argmax(chances if q is None else chances / (q[row, : kept.size] + call["eps"]))]
        out[row, kept] = x[kept]
    results: list[Array] = [chosen, out, np.zeros(out.shape, np.int64), out]
    return results[: len(call.outputs)]


def _first_mode(call: Call) -> bool:
    return call["inputIsLogits"] and not call["isNeedSampleResult"]


KERNELS = {
    "Topk": Kernel(_topk, _ranked_shapes),
    "Sort": Kernel(
        lambda call, x, stable, dim, down: _taken(x, _order(x, dim, down, stable), dim, x.shape), _sort_shapes
    ),
    "Argsort": computed(lambda x, dim, down: _order(x, dim, down).reshape(x.shape), _sort_shapes),
    "Kthvalue": Kernel(_kthvalue, _ranked_shapes),
    **{
        name: Kernel(functools.partial(_median, "Nan" in name), _median_shapes)
        for name in ("Median", "MedianDim", "NanMedian", "NanMedianDim")
    },
    "SearchSorted SearchSorteds": Kernel(_search, _search_shapes, optional=(4,)),
    "Bucketize": Kernel(
        lambda call, x, edges, *flags: _search(call, edges, x, *flags),
        lambda call, x, edges, *flags: _search_shapes(call, edges, x, *flags),
    ),
    "Unique Unique2 UniqueConsecutive UniqueDim": Kernel(_unique, _unique_shapes, packed=True),
    "Bincount": Kernel(_bincount, _bincount_shapes, optional=(1,)),
    "Histc": computed(_histc, _histc_shapes),
    "SignBitsPack": computed(
        lambda x, size: np.packbits(x >= 0, bitorder="little").reshape(size, -1), _codec_shapes
    ),
    "SignBitsUnpack": computed(
        lambda x, size: np.unpackbits(x, bitorder="little").reshape(size, -1) * 2.0 - 1, _codec_shapes
    ),
    "ApplyTopKTopP": computed(_top_k_top_p, shaped("b v, b, b -> b v")),
    "TopKTopPSample": Kernel(_sample, shaped("b v, b, b, b v -> b, b v"), optional=(3,)),
    "TopKTopPSampleV2": Kernel(
        _sample, shaped("b v, b, b, b v, b -> b, b v, b v, b v", _first_mode), optional=(3, 4)
    ),
}
