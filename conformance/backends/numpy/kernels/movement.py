"""The operators that move data."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array, numeric, raw
from conformance.backends.numpy.kernel import Kernel, as_dtype, common_dtype, require


def _cat(call: Call, items: Sequence[Array], dim: int) -> Array:
    tensors = call.inputs.values()
    if all(tensor.dtype == call.output.dtype for tensor in tensors):
        return np.concatenate([raw(item) for item in items], dim).view(items[0].dtype)
    dtype = common_dtype(tensors) or call.output.dtype
    joined = np.concatenate(
        [as_dtype(numeric(item, each.dtype), dtype) for item, each in zip(items, tensors, strict=True)], dim
    )
    return joined


def _cat_shape(call: Call, items: Sequence[Array], dim: int) -> list[Shape]:
    shape = list(items[0].shape)
    require(-len(shape) <= dim < len(shape), "dim is out of range")
    require(all(item.ndim == len(shape) for item in items), "the tensors differ in rank")
    require(len({tuple(np.delete(item.shape, dim)) for item in items}) == 1, "the tensors differ beside dim")
    shape[dim] = sum(item.shape[dim] for item in items)
    return [tuple(shape)]


KERNELS = {
    "Cat": Kernel(_cat, _cat_shape),
}
