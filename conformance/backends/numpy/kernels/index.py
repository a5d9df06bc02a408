"""The operators that read or write the elements which indices name."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cases.abi.call import PARAM_INVALID, Call, Scalar, Shape
from cases.abi.dtypes import DTYPES, Array, numeric
from conformance.backends.numpy.kernel import (
    Kernel,
    Refusal,
    as_dtype,
    computed,
    distinct_axes,
    require,
    require_an_axis,
    widened,
)
from conformance.backends.numpy.shapes import shaped

Items = Sequence[Array]
_REDUCTIONS = (None, np.add, np.multiply)


def fitted(compute: Callable[..., Array], shapes: Callable[..., Sequence[Shape]], **options: Any) -> Kernel:
    """`compute` gets the operands with at least one axis, and may give its results in any shape."""

    def in_shape(call: Call, *operands: Any) -> Array:
        lifted = (np.atleast_1d(each) if isinstance(each, np.ndarray) else each for each in operands)
        return np.reshape(compute(*lifted), call.output.shape)

    return Kernel(in_shape, shapes, **options)


def _written(x: Array, key: Any, updates: Array, operation: np.ufunc | None = None) -> Array:
    if operation is None:
        out = x.copy()
        out[key] = updates
        return out
    out = widened(x).copy()
    # ufunc.at reads past the end of some updates that it has to broadcast.
    operation.at(out, key, np.broadcast_to(widened(updates), out[key].shape))
    return out


def _slices(dim: int, rank: int, index: Any) -> tuple[Any, ...]:
    return (*[slice(None)] * (dim % rank), index)


def _elements(dim: int, index: Array) -> tuple[Array, ...]:
    key: list[Array] = list(np.indices(index.shape, sparse=True))
    key[dim] = index
    return tuple(key)


def _tuples(index: Array) -> tuple[Array, ...]:
    return tuple(index[..., k] for k in range(index.shape[-1]))


def _number(value: Scalar, like: Array) -> Array:
    return as_dtype(numeric(value.array, value.dtype), like.dtype.name)


def _require_elements(x: Array, dim: int, index: Array) -> None:
    require_an_axis(dim, x.ndim)
    require(x.ndim == index.ndim, "the ranks differ")
    others = (axis for axis in range(x.ndim) if axis != dim % x.ndim)
    require(all(index.shape[axis] <= x.shape[axis] for axis in others), "index is too large")


def _gather_shapes(call: Call, x: Array, dim: int, index: Array) -> list[Shape]:
    _require_elements(x, dim, index)
    require(np.atleast_1d(x).shape[dim] or not index.size, "the axis is empty")
    return [index.shape]


def _scatter_shapes(
    call: Call, x: Array, dim: int, index: Array, source: Array | Scalar, reduce: int = 1
) -> list[Shape]:
    _require_elements(x, dim, index)
    require(reduce in range(3), "reduce is unknown")
    if isinstance(source, Scalar):
        require(DTYPES[source.dtype].kind != "complex" or x.dtype.kind == "c", "value is complex")
    else:
        require(
            source.ndim == x.ndim and np.all(np.less_equal(index.shape, source.shape)), "src is too small"
        )
    return [x.shape]


def _scatter(x: Array, dim: int, index: Array, source: Array | Scalar, reduce: int = 1) -> Array:
    updates = _number(source, x) if isinstance(source, Scalar) else source[tuple(map(slice, index.shape))]
    return _written(x, _elements(dim, index), updates, _REDUCTIONS[reduce])


def _select_shapes(
    call: Call, x: Array, dim: int, index: Array, batch: int = 0, mode: int = 1
) -> list[Shape]:
    require_an_axis(dim, x.ndim)
    axis, own = dim % max(x.ndim, 1), index.shape if "mode" in call.args else index.shape or (1,)
    require(0 <= batch <= axis and x.shape[:batch] == own[:batch] and mode == 1, "batchDims or mode is wrong")
    return [(*x.shape[:axis], *own[batch:], *x.shape[axis + 1 :]) if x.ndim else ()]


def _index_select_shapes(call: Call, x: Array, dim: int, index: Array) -> list[Shape]:
    require(index.ndim < 2, "index has more than one axis")
    return _select_shapes(call, x, dim, index)


def _select(x: Array, dim: int, index: Array, batch: int = 0, mode: int = 1) -> Array:
    count = math.prod(x.shape[:batch])
    x, index = (
        x.reshape(count, -1, x.shape[dim], math.prod(x.shape[dim % x.ndim + 1 :])),
        index.reshape(count, -1),
    )
    return np.moveaxis(x[np.arange(count)[:, None], :, index], 1, 2)


def _at_tuples(x: Array, index: Array) -> Shape:
    require(index.ndim and index.shape[-1] <= x.ndim, "indices names too many axes")
    return (*index.shape[:-1], *x.shape[index.shape[-1] :])


def _scatter_nd_shapes(call: Call, x: Array, index: Array, updates: Array) -> list[Shape]:
    require(updates.shape == _at_tuples(x, index), "updates has the wrong shape")
    return [x.shape]


def _is_by_rows(x: Array, index: Array, updates: Array) -> bool:
    return bool(updates.shape == (*index.shape, *x.shape[1:]))


def _rows_shapes(call: Call, x: Array, index: Array, updates: Array, lock: bool) -> list[Shape]:
    require(_is_by_rows(x, index, updates), "updates has the wrong shape")
    return [x.shape]


def _tf_shapes(call: Call, x: Array, index: Array, updates: Array) -> list[Shape]:
    if _is_by_rows(x, index, updates) and (len(x) or not index.size):
        return [x.shape]
    return _scatter_nd_shapes(call, x, index, updates)


def _tf_add(x: Array, index: Array, updates: Array) -> Array:
    return _written(x, index if _is_by_rows(x, index, updates) else _tuples(index), updates, np.add)


def _by_rows(operation: np.ufunc) -> Kernel:
    return fitted(lambda x, index, updates, lock: _written(x, index, updates, operation), _rows_shapes)


def _divide(x: Array, index: Array, updates: Array, lock: bool) -> Array:
    if x.dtype.kind == "f":
        return _written(x, index, updates, np.divide)
    # float64 holds every product of divisors that leaves more than 0.
    return np.asarray(
        np.trunc(x / _written(np.ones(x.shape), index, updates.astype(np.float64), np.multiply))
    )


def _source_shapes(call: Call, x: Array, dim: int, index: Array, source: Array, *rest: Any) -> list[Shape]:
    require(x.ndim or index.size == 1, "a scalar takes one index")
    require(
        [source.shape] == _index_select_shapes(call, x, dim, index.reshape(-1)), "source has the wrong shape"
    )
    require(index.ndim < 2, "index has more than one axis")
    return [x.shape]


def _index_add(x: Array, dim: int, index: Array, source: Array, alpha: Scalar, mode: int = 1) -> Array:
    return _written(x, _slices(dim, x.ndim, index), widened(source) * widened(_number(alpha, x)), np.add)


def _fill_shapes(call: Call, x: Array, dim: int, index: Array | Shape, value: Scalar) -> list[Shape]:
    require_an_axis(dim, x.ndim)
    end = np.atleast_1d(x).shape[dim]
    require(
        isinstance(index, np.ndarray) or all(-end <= each < end for each in index), "an index is out of range"
    )
    return [x.shape]


def _fill(x: Array, dim: int, index: Array | Shape, value: Scalar) -> Array:
    places = np.array(index, np.int64)
    inside = places[(-x.shape[dim] <= places) & (places < x.shape[dim])]
    return _written(x, _slices(dim, x.ndim, inside), _number(value, x))


def _put_shapes(call: Call, x: Array, index: Array, source: Array, accumulate: bool) -> list[Shape]:
    require(index.size == source.size and (x.size or not index.size), "index does not fit")
    return [x.shape]


def _put(x: Array, index: Array, source: Array, accumulate: bool) -> Array:
    return _written(x.reshape(-1), index.reshape(-1), source.reshape(-1), _REDUCTIONS[accumulate])


def _key(items: Items) -> tuple[Any, ...]:
    """An empty item beside others leaves its axis whole."""
    return tuple(item if item.size or not any(map(np.size, items)) else slice(None) for item in items)


def _index_shapes(call: Call, x: Array, items: Items, *assignment: Any) -> list[Shape]:
    """Stage 1 cannot read the tensors, so it trusts out's shape where a mask decides that."""
    require(len(items) <= x.ndim, "there are more indices than axes")
    has_mask = any(item.dtype == np.bool_ for item in items)
    try:
        blank = [
            np.zeros(() if has_mask and item.size and item.dtype != np.bool_ else item.shape, item.dtype)
            for item in items
        ]
        shape = np.broadcast_to(False, x.shape)[_key(blank)].shape
    except IndexError as error:
        raise Refusal(PARAM_INVALID, str(error)) from None
    return [call.output.shape if has_mask or assignment else shape]


def _masked_scatter(x: Array, mask: Array, source: Array) -> Array:
    marks = np.broadcast_to(mask != 0, x.shape)
    return _written(x, marks, source.reshape(-1)[: np.count_nonzero(marks)])


def _require_part(shape: Shape, part: Shape, axis: int) -> None:
    require(0 < abs(axis) < len(shape) == len(part) and all((*shape, *part)), "axis or a rank is wrong")
    for k, (whole, own) in enumerate(zip(shape, part, strict=True)):
        require(own <= whole if k in (0, axis % len(shape)) else own == whole, "updates has the wrong shape")


def _update_shapes(call: Call, x: Array, index: Array, updates: Array, axis: int) -> list[Shape]:
    _require_part(x.shape, updates.shape, axis)
    require((index.shape or (1,)) in ((len(updates),), (len(updates), 2)), "indices has the wrong shape")
    return [x.shape]


def _update(x: Array, index: Array, updates: Array, axis: int) -> Array:
    batches, starts = index.T if index.ndim == 2 else (np.arange(len(index)), index)
    out = x.copy()
    places = batches[:, None], starts[:, None] + np.arange(updates.shape[axis])
    np.moveaxis(out, axis, 1)[places] = np.moveaxis(updates, axis, 1)
    return out


def _list_shapes(
    call: Call, items: Items, index: Array, updates: Array, mask: Array | None, reduce: str, axis: int
) -> list[Shape]:
    _require_part((len(items), *items[0].shape), updates.shape, axis)
    counts = {updates.shape[:1], index.shape, index.shape if mask is None else mask.shape}
    require(counts == {(len(items),)} and len({*map(np.shape, items)}) == 1, "the shapes do not fit")
    require(reduce == "update", "reduce is unknown")
    return [item.shape for item in items]


def _update_list(
    call: Call, items: Items, index: Array, updates: Array, mask: Array | None, reduce: str, axis: int
) -> list[Array]:
    batches = np.arange(len(items))[slice(None) if mask is None else mask != 0]
    return list(_update(np.stack(items), np.stack([batches, index[batches]], 1), updates[batches], axis))


def _flip_shapes(call: Call, x: Array, dims: Shape) -> list[Shape]:
    distinct_axes(dims, x.ndim)
    return [x.shape]


KERNELS = {
    "Gather": fitted(lambda x, dim, index: x[_elements(dim, index)], _gather_shapes),
    "GatherV2 GatherV3": fitted(_select, _select_shapes),
    "IndexSelect": fitted(_select, _index_select_shapes),
    "GatherNd": fitted(
        lambda x, index, negative: x[_tuples(index)], lambda call, x, index, negative: [_at_tuples(x, index)]
    ),
    "Take": fitted(lambda x, index: x.flat[index], shaped("*s, *i -> *i")),
    "Index": fitted(lambda x, items: x[_key(items)], _index_shapes),
    "Flip": fitted(np.flip, _flip_shapes),
    "Nonzero": computed(np.argwhere, lambda call, x: [(x.size, x.ndim)], packed=True),
    "NonzeroV2": computed(lambda x: np.argwhere(x).T, lambda call, x: [(x.ndim, x.size)], packed=True),
    "Scatter ScatterAdd ScatterValue": fitted(_scatter, _scatter_shapes),
    "Put": fitted(_put, _put_shapes),
    "IndexPutImpl": fitted(
        lambda x, items, values, accumulate, unsafe: _written(
            x, _key(items), values, _REDUCTIONS[accumulate]
        ),
        _index_shapes,
    ),
    "MaskedScatter": fitted(_masked_scatter, shaped("#s, #s, *v -> *s")),
    "IndexAdd": fitted(_index_add, _source_shapes),
    "IndexAddV2": fitted(_index_add, _source_shapes),
    "IndexCopy": fitted(
        lambda x, dim, index, source: _written(x, _slices(dim, x.ndim, index), source), _source_shapes
    ),
    "IndexFill IndexFillTensor": fitted(_fill, _fill_shapes),
    "ScatterNd ScatterNdUpdate": fitted(
        lambda x, index, updates: _written(x, _tuples(index), updates), _scatter_nd_shapes
    ),
    "TfScatterAdd": fitted(_tf_add, _tf_shapes),
    "ScatterMul": _by_rows(np.multiply),
    "ScatterMax": _by_rows(np.maximum),
    "ScatterMin": _by_rows(np.minimum),
    "ScatterDiv": fitted(_divide, _rows_shapes),
    "ScatterUpdate": fitted(_update, _update_shapes),
    "ScatterList": Kernel(_update_list, _list_shapes),
}
