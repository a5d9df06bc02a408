"""The matrix products."""

from __future__ import annotations

import numpy as np

from cases.abi.call import PARAM_INVALID, Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import Kernel, Refusal, require, widened


def _matmul_shapes(call: Call, a: Array, b: Array, mode: int) -> list[Shape]:
    require(0 <= mode <= 4, "cubeMathType is unknown")
    require(a.ndim and b.ndim and a.shape[-1] == b.shape[-2:][0], "the inner sizes differ")
    try:
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    except ValueError:
        raise Refusal(PARAM_INVALID, "the batches cannot be broadcast together") from None
    return [(*batch, *a.shape[-2:-1], *(b.shape[-1:] if b.ndim > 1 else ()))]


def _matmul(call: Call, a: Array, b: Array, mode: int) -> Array:
    return np.asarray(np.ascontiguousarray(widened(a)) @ np.ascontiguousarray(widened(b)))


KERNELS = {"Matmul": Kernel(_matmul, _matmul_shapes)}
