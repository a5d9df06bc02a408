"""The kernels that fill a tensor from their attributes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from cases.abi.call import Call, Scalar, Shape
from cases.abi.dtypes import Array, numeric
from conformance.backends.numpy.kernel import Kernel, as_dtype, computed, require, widened
from conformance.backends.numpy.shapes import shaped


def _range_shapes(call: Call, start: Scalar, end: Scalar, step: Scalar, out: Array) -> list[Shape]:
    first, last, stride = (each.value.real for each in (start, end, step))
    require(stride and (last - first) * stride >= 0, "step does not lead from start to end")
    require(math.isfinite(last - first), "the range has no end")
    ratio = (last - first) / stride
    return [(math.floor(ratio) + 1 if call.api == "aclnnRange" else math.ceil(ratio),)]


def _range(start: Any, end: Any, step: Any, out: Array) -> Array:
    return np.asarray(out.dtype.type(start) + np.arange(out.size).astype(out.dtype) * out.dtype.type(step))


def _steps_shapes(call: Call, *operands: Any) -> list[Shape]:
    require(call["steps"] == call.output.size, "out does not have steps elements")
    return [call.output.shape]


def _linspace(start: float, end: float, steps: int, out: Array) -> Any:
    """Each half counts from its own end."""
    to: Any = np.float64 if out.dtype == np.float64 else np.float32
    step, k = (to(end) - to(start)) / to(max(steps - 1, 1)), np.arange(steps, dtype=to)
    return np.where(k < steps / 2, to(start) + k * step, to(end) - k[::-1] * step).reshape(out.shape)


def _filled(call: Call, x: Array, value: Scalar) -> Array:
    return np.full(x.shape, as_dtype(widened(numeric(value.array, value.dtype)), call.input.dtype))


def _one_value(call: Call) -> bool:
    return call["value"].shape in ((), (1,))


KERNELS = {
    "Zero": Kernel(lambda call, x: np.zeros_like(x), shaped("*s -> *s")),
    "One": Kernel(lambda call, x: np.ones_like(x), shaped("*s -> *s")),
    "FillScalar": Kernel(_filled, shaped("*s -> *s")),
    "FillTensor": Kernel(
        lambda call, x, value: np.broadcast_to(value.reshape(()), x.shape), shaped("*s, *v -> *s", _one_value)
    ),
    "Eye": computed(
        lambda n, m, out: np.eye(n, m, dtype=out.dtype),
        shaped("n m -> n m", lambda call: call.output.shape == (call["n"], call["m"])),
    ),
    "Arange Range": computed(_range, _range_shapes),
    "Linspace": computed(_linspace, _steps_shapes),
    "LogSpace": computed(
        lambda start, end, steps, base, out: np.float32(base) ** _linspace(start, end, steps, out),
        _steps_shapes,
    ),
}
