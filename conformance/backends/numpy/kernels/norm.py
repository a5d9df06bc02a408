"""The normalisations."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import Kernel, require, widened


def _layer_norm_shapes(
    call: Call, x: Array, normalized: Shape, weight: Any, bias: Any, eps: float
) -> list[Shape]:
    require(
        normalized and x.shape[-len(normalized) :] == normalized, "normalizedShape is not input's last axes"
    )
    require(
        all(each is None or each.shape == normalized for each in (weight, bias)),
        "weight or bias does not fit",
    )
    statistics = (*x.shape[: -len(normalized)], *[1] * len(normalized))
    return [x.shape, statistics, statistics]


def _layer_norm(call: Call, x: Array, normalized: Shape, weight: Any, bias: Any, eps: float) -> list[Array]:
    shape = _layer_norm_shapes(call, x, normalized, weight, bias, eps)[1]
    rows = widened(x).reshape(math.prod(shape), math.prod(normalized))
    mean = rows.sum(1, keepdims=True) / np.float32(rows.shape[1])
    apart = rows - mean
    rstd = 1 / np.sqrt((apart * apart).sum(1, keepdims=True) / np.float32(rows.shape[1]) + np.float32(eps))
    apart *= rstd
    if weight is not None:
        apart *= widened(weight).reshape(-1)
    if bias is not None:
        apart += widened(bias).reshape(-1)
    return [apart.reshape(x.shape), mean.reshape(shape), rstd.reshape(shape)]


KERNELS = {"LayerNorm": Kernel(_layer_norm, _layer_norm_shapes)}
