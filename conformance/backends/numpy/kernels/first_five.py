"""The products and the circular pads."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import COMPLEX, DTYPES, Array, raw
from conformance.backends.numpy.kernel import Kernel, require

_PAD_WIDTHS = {1: 98176, 2: 49088, 4: 24544}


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


def reduced_shape(values: Array, dim: int, keep: bool) -> Shape:
    shape = list(values.shape or (1,))
    require(-len(shape) <= dim < len(shape), "dim is out of range")
    axis = dim % len(shape)
    shape[axis : axis + 1] = [1] if keep and values.shape else []
    return tuple(shape)


def _prod_dim_shape(call: Call, values: Array, dim: int, keep: bool) -> list[Shape]:
    _prod_shape(call, values)
    return [reduced_shape(values, dim, keep)]


def _circular_pad(axes: int) -> Kernel:
    def compute(call: Call, values: Array, padding: Sequence[int]) -> Array:
        pads = list(zip(padding[::2], padding[1::2], strict=True))
        return np.pad(raw(values), [(0, 0)] * (values.ndim - axes) + pads[::-1], mode="wrap").view(
            values.dtype
        )

    def shapes(call: Call, values: Array, padding: Sequence[int]) -> list[Shape]:
        require(len(padding) == 2 * axes, f"padding must hold {2 * axes} values")
        require(values.ndim > axes and all(values.shape[-axes - 1 :]), "only the batch may be empty")
        padded = list(values.shape)
        for index, pad in enumerate(padding):
            require(0 <= pad < values.shape[-1 - index // 2], "a pad is negative or too large")
            padded[-1 - index // 2] += pad
        require(
            padded[-1] < _PAD_WIDTHS.get(values.itemsize, 98176 // values.itemsize),
            "out's last dimension is too large",
        )
        return [tuple(padded)]

    return Kernel(compute, shapes)


_WITHOUT_PADS = ("950", "200I", "INF", "TRN")
KERNELS = {
    "Prod": Kernel(_prod, _prod_shape, absent_on=("200I",)),
    "ProdDim": Kernel(_prod_dim, _prod_dim_shape, absent_on=("200I",)),
    "CircularPad2d": replace(_circular_pad(2), absent_on=_WITHOUT_PADS),
    "CircularPad3d": replace(_circular_pad(3), absent_on=_WITHOUT_PADS),
}
