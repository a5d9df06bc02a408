"""The operators that take indices."""

from __future__ import annotations

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import Kernel, require, require_an_axis, widened


def _scatter_shapes(call: Call, x: Array, dim: int, index: Array, source: Array, reduce: int) -> list[Shape]:
    require_an_axis(dim, x.ndim)
    require(
        x.ndim == index.ndim == source.ndim and reduce in range(3), "the ranks differ, or reduce is unknown"
    )
    for axis, size in enumerate(index.shape):
        require(
            size <= source.shape[axis] and (axis == dim % x.ndim or size <= x.shape[axis]),
            "index is too large",
        )
    return [x.shape]


def _scatter(call: Call, x: Array, dim: int, index: Array, source: Array, reduce: int) -> Array:
    out, index, source = (np.atleast_1d(each) for each in (x.copy(), index, source))
    places: list[Array] = list(np.indices(index.shape, sparse=True))
    updates, places[dim] = source[tuple(places)], index
    if not reduce:
        out[tuple(places)] = updates
        return out.reshape(x.shape)
    out = widened(out)
    (np.add if reduce == 1 else np.multiply).at(out, tuple(places), widened(updates))
    return out.reshape(x.shape)


KERNELS = {"Scatter": Kernel(_scatter, _scatter_shapes)}
