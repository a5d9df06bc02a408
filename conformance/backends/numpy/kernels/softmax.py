"""Softmax and its relatives."""

from __future__ import annotations

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import Kernel, require_an_axis, widened


def _softmax_shapes(call: Call, x: Array, dim: int) -> list[Shape]:
    require_an_axis(dim, x.ndim)
    return [x.shape]


def _softmax(call: Call, x: Array, dim: int) -> Array:
    rows = np.moveaxis(np.atleast_1d(widened(x)), dim, -1).copy()
    rows -= rows.max(-1, keepdims=True)
    np.exp(rows, out=rows)
    rows *= 1 / rows.sum(-1, keepdims=True)
    return np.moveaxis(rows, -1, dim).reshape(x.shape)


KERNELS = {"Softmax": Kernel(_softmax, _softmax_shapes)}
