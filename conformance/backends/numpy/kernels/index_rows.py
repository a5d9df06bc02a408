"""The operators that look up, repeat or add up whole rows."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import TILING_ERROR, Kernel, require, require_an_axis, widened
from conformance.backends.numpy.kernels.index import fitted
from conformance.backends.numpy.shapes import shaped, sizes_of


def sums(rows: Array, owners: Array, count: int, mean: bool = False) -> Array:
    out = np.zeros((count, *rows.shape[1:]), rows.dtype)
    np.add.at(out, owners, rows)
    return out / np.bincount(owners, minlength=count).clip(1).astype(rows.dtype)[:, None] if mean else out


def _table_gradient_shapes(call: Call, grad: Array, index: Array, count: int, *rest: Any) -> list[Shape]:
    require(np.prod(grad.shape[:-1]) == index.size, "grad and indices do not fit")
    return [(count, grad.shape[-1])]


def _table_gradient(grad: Array, index: Array, count: int, padding: int, scales: bool) -> Array:
    out = sums(
        widened(grad).reshape(index.size, grad.shape[-1]), index.reshape(-1).astype(np.int64), count, scales
    )
    out[padding : padding + 1] = 0
    return out


def _bag_shapes(call: Call, *operands: Any) -> list[Shape]:
    sizes = sizes_of("v d, n, b, n", *(call.args[name] for name in call.signature.inputs))
    bags = sizes["b"] - call["includeLastOffset"]
    require(bags > 0 and (not call["mode"] or call.args["perSampleWeights"] is None), "no bag, or weights")
    return [
        (bags, sizes["d"]),
        (sizes["n"],),
        (bags,),
        (bags,) if call["mode"] in (0, 1) else (bags, sizes["d"]),
    ]


def _bag_shapes_950(call: Call, *operands: Any) -> list[Shape]:
    output, owners, _, winners = _bag_shapes(call)
    return [output, owners, call["offsets"].shape, winners if len(winners) > 1 else (0,)]


def _bag(call: Call, table: Array, index: Array, offsets: Array, *rest: Any) -> list[Array]:
    _, mode, _, factors, _, padding = rest
    bags, live = call.output.shape[0], index != padding
    owners = np.repeat(np.arange(bags), np.diff(offsets[:bags], append=len(index)))
    rows = widened(table[index] if factors is None else widened(table[index]) * widened(factors)[:, None])[
        live
    ]
    sizes = np.bincount(owners[live], minlength=call["bagSize"].size)
    if mode in (0, 1):
        return [sums(rows, owners[live], bags, mode == 1), owners, sizes, sizes[: call["maxIndices"].size]]
    out, winners = np.zeros(call.output.shape, rows.dtype), np.zeros(call.output.shape, np.int64)
    # Sorted by bag and then by falling value, each bag's first row is its winner.
    order = np.lexsort((-rows, np.broadcast_to(owners[live, None], rows.shape)), axis=0)
    filled = np.flatnonzero(sizes)
    best = order[(np.cumsum(sizes) - sizes)[filled]]
    out[filled], winners[filled] = np.take_along_axis(rows, best, 0), index[live][best]
    return [out, owners, sizes, winners]


def _repeat_shapes(call: Call, x: Array, repeats: Any, *rest: int) -> list[Shape]:
    *dim, total = rest
    shape, axis = (list(x.shape), dim[0]) if dim else ([x.size], 0)
    require(-len(shape) <= axis < len(shape), "dim is out of range")
    if isinstance(repeats, int):
        require(repeats >= 0 and total == repeats * shape[axis], "repeats or outputSize is wrong")
    else:
        require(repeats.size in (1, shape[axis]), "repeats has the wrong size")
    shape[axis] = total
    return [tuple(shape)]


def _repeat_gradient_shapes(call: Call, grad: Array, repeats: Array, axis: int) -> list[Shape]:
    """Stage 1 cannot read a single count, which decides out's shape."""
    require_an_axis(axis, grad.ndim)
    require(repeats.size, "repeats is empty")
    shape = list(grad.shape or (1,))
    shape[axis] = repeats.size
    return [tuple(shape) if repeats.size > 1 else call.output.shape]


def _repeat_gradient(grad: Array, repeats: Array, axis: int) -> Array:
    count = repeats.size if repeats.size > 1 else grad.shape[axis] // int(repeats[0])
    return np.moveaxis(
        sums(np.moveaxis(widened(grad), axis, 0), np.repeat(np.arange(count), repeats), count), 0, axis
    )


def _jagged_shapes(call: Call, order: Array, starts: Array, offsets: Array, total: int) -> list[Shape]:
    require(order.ndim == 1 and starts.shape == offsets.shape == (order.size + 1,), "the shapes do not fit")
    return [(total,)]


def _jagged(order: Array, starts: Array, offsets: Array, total: int) -> Array:
    parts = np.searchsorted(offsets, np.arange(total), "right") - 1
    return np.asarray(starts[order[parts]] + np.arange(total) - offsets[parts])


def _one_hot_shapes(call: Call, x: Array, classes: int, on: Array, off: Array, axis: int) -> list[Shape]:
    require(classes >= (not x.size) and -1 <= axis <= x.ndim and on.size and off.size, "an argument is wrong")
    shape = list(x.shape)
    shape.insert(x.ndim if axis < 0 else axis, classes)
    return [tuple(shape)]


def _one_hot(x: Array, classes: int, on: Array, off: Array, axis: int) -> Array:
    out, inside = np.repeat(off.reshape(-1)[:1], x.size * classes).reshape(*x.shape, classes), x < classes
    out[(*np.nonzero(inside), x[inside])] = on.reshape(-1)[:1]
    return np.moveaxis(out, -1, axis)


_BAG = Kernel(_bag, _bag_shapes, optional=(6,))
KERNELS = {
    "Embedding": fitted(lambda table, index: table[index], shaped("v d, *i -> *i d")),
    "EmbeddingDenseBackward": fitted(_table_gradient, _table_gradient_shapes),
    "EmbeddingBag": replace(_BAG, on_lines={"950": replace(_BAG, shapes=_bag_shapes_950)}),
    "RepeatInterleave RepeatInterleaveInt": fitted(
        lambda x, repeats, total: x.repeat(repeats), _repeat_shapes
    ),
    "RepeatInterleaveWithDim RepeatInterleaveIntWithDim": fitted(
        lambda x, repeats, dim, total: x.repeat(repeats, dim), _repeat_shapes
    ),
    "RepeatInterleaveTensor": fitted(
        lambda repeats, total: np.searchsorted(repeats.cumsum(), np.arange(total), "right"),
        lambda call, repeats, total: [(total,)],
    ),
    "RepeatInterleaveGrad": fitted(_repeat_gradient, _repeat_gradient_shapes, misfit=TILING_ERROR),
    "ExpandIntoJaggedPermute": fitted(_jagged, _jagged_shapes, misfit=TILING_ERROR),
    "OneHot": fitted(_one_hot, _one_hot_shapes),
}
