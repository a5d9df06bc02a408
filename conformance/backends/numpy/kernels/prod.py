"""The products."""

from __future__ import annotations

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import COMPLEX, DTYPES, Array
from conformance.backends.numpy.kernel import Kernel, require, require_an_axis


def accumulable(values: Array, call: Call) -> Array:
    """Factors cast to the result's dtype, and then widened if that has only 16 bits."""
    factors = values.astype(DTYPES[call.output.dtype].numpy, copy=False)
    return factors.astype(np.float32) if call.output.dtype in ("float16", "bfloat16") else factors


def _prod(call: Call, values: Array) -> Array:
    factors = accumulable(values, call)
    return np.asarray(np.prod(factors, dtype=factors.dtype))


def _prod_shape(call: Call, values: Array) -> list[Shape]:
    require(values.size > 0 or call.output.dtype not in COMPLEX, "an empty product cannot be complex")
    return [(1,)]


def _prod_dim(call: Call, values: Array, dim: int, keep: bool) -> Array:
    factors = np.atleast_1d(accumulable(values, call))
    return np.asarray(np.prod(factors, dim, factors.dtype)).reshape(call.output.shape)


def _reduced_shape(values: Array, dim: int, keep: bool) -> Shape:
    require_an_axis(dim, values.ndim)
    shape = list(values.shape or (1,))
    axis = dim % len(shape)
    shape[axis : axis + 1] = [1] if keep and values.shape else []
    return tuple(shape)


def _prod_dim_shape(call: Call, values: Array, dim: int, keep: bool) -> list[Shape]:
    _prod_shape(call, values)
    return [_reduced_shape(values, dim, keep)]


KERNELS = {
    "Prod": Kernel(_prod, _prod_shape, absent_on=("200I",)),
    "ProdDim": Kernel(_prod_dim, _prod_dim_shape, absent_on=("200I",)),
}
