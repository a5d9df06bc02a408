"""The reductions and scans."""

from __future__ import annotations

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import Kernel, require, widened
from conformance.backends.numpy.kernels.first_five import reduced_shape


def _max_dim(call: Call, values: Array, dim: int, keep: bool) -> list[Array]:
    values = np.atleast_1d(widened(values))
    indices = np.argmax(values, dim, keepdims=True)
    return [each.reshape(call.output.shape) for each in (np.take_along_axis(values, indices, dim), indices)]


def _selection_shapes(call: Call, values: Array, dim: int, keep: bool) -> list[Shape]:
    shape = reduced_shape(values, dim, keep)
    require(np.atleast_1d(values).shape[dim], "the dimension to reduce is empty")
    return [shape, shape]


KERNELS = {
    "MaxDim": Kernel(_max_dim, _selection_shapes),
}
