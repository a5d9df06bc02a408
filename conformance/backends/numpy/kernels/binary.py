"""The arithmetic operators with two inputs, of which one may be a scalar."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from cases.abi.call import Call, Scalar, Shape
from cases.abi.dtypes import DTYPES, Array
from conformance.backends.numpy.kernel import (
    Kernel,
    as_dtype,
    broadcast_shape,
    common_dtype,
    elementwise,
    kind_rank,
    require,
    widened,
)


def _promoted(call: Call, scalar_table: bool = True) -> str:
    dtype = common_dtype((call.args[name] for name in call.signature.operands[:2]), scalar_table)
    return dtype or call.input.dtype


def _subtract(x: Array, y: Array) -> Array:
    return np.asarray(x ^ y if x.dtype == np.bool_ else x - y)


def _scaled(values: Array, alpha: Array) -> Array:
    return values if alpha == 1 else alpha * values


def _on_numbers(function: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    """NumPy turns bool into int8 for some functions, and refuses it for others."""
    return lambda x, y: function(
        *(each.astype(np.int8) if each.dtype == np.bool_ else each for each in (x, y))
    )


def _truncated(x: Array, y: Array) -> Array:
    return np.asarray(np.trunc(x / y) if x.dtype.kind == "f" else (x - np.fmod(x, y)) // y)


def _remainder(x: Array, y: Array) -> Array:
    return np.remainder(x, y) if x.dtype.kind == "f" else np.where(y == 0, x, np.remainder(x, y))


def _in_double(function: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    """NumPy's complex64 loops overflow in their intermediate steps."""
    return lambda x, y: (
        function(x.astype(np.clongdouble), y.astype(np.clongdouble)).astype(x.dtype)
        if x.dtype.kind == "c"
        else function(x, y)
    )


def _complex_power(x: Array, y: Array) -> Array:
    """NumPy multiplies a whole exponent out, which can overflow on the way to a tiny result."""
    direct = np.power(x, y)
    return np.asarray(np.where(np.isnan(direct) & (x != 0), np.exp(y * np.log(x)), direct))


def _power(x: Array, y: Array) -> Array:
    if x.dtype.kind == "c":
        return _in_double(_complex_power)(x, y)
    if x.dtype.kind == "f":
        # A single exponent would take NumPy's shortcuts, such as a square root.
        return np.asarray(np.power(*(np.array(each) for each in np.broadcast_arrays(x, y))))
    return np.asarray(np.power(x, np.maximum(y, np.zeros_like(y))))


def _times(logarithm: Callable[[Array], Array]) -> Kernel:
    return elementwise(lambda x, y: np.where((x == 0) & (y == y), 0 * x, x * logarithm(y)), floats=True)


def _in_output_dtype(function: Callable[[Array, Array], Array]) -> Kernel:
    def compute(call: Call, *operands: Array) -> Array:
        return np.asarray(function(*(widened(as_dtype(each, call.output.dtype)) for each in operands)))

    return Kernel(compute, broadcast_shape)


def _complex(real: Array, imaginary: Array) -> Array:
    parts = np.stack(np.broadcast_arrays(real, imaginary), -1)
    return np.asarray(parts.view(f"c{2 * parts.itemsize}")[..., 0])


def _complex_shape(call: Call, *operands: Any) -> list[Shape]:
    require(
        DTYPES[call.output.dtype].component == call.input.dtype, "out's parts must have the inputs' dtype"
    )
    require(DTYPES[call.output.dtype].kind == "complex", "out must be complex")
    return broadcast_shape(call, *operands)


def _quotient_shape(call: Call, x: Any, y: Any, mode: int = 0) -> list[Shape]:
    require(mode in (0, 1, 2), "mode must be 0, 1 or 2")
    require(mode or kind_rank(call.output.dtype) >= kind_rank("float32"), "out cannot hold a true quotient")
    require(kind_rank(call.output.dtype) >= kind_rank(_promoted(call)), "out cannot hold the quotient")
    require(not mode or DTYPES[_promoted(call)].kind != "complex", "a complex quotient cannot be rounded")
    return broadcast_shape(call, x, y)


def _power_shape(call: Call, x: Any, y: Any) -> list[Shape]:
    if isinstance(y, Scalar):
        dtype, parts = _promoted(call), np.array([y.value.real, y.value.imag], np.float64)
        if DTYPES[dtype].kind == "integer":
            require(0 <= y.value.real <= np.iinfo(DTYPES[dtype].numpy).max, "exponent is out of range")
        elif dtype != "bool":
            largest = float(ml_dtypes.finfo(DTYPES[DTYPES[dtype].component].numpy).max)  # type: ignore[no-untyped-call]
            require(not np.any(np.isfinite(parts) & (np.abs(parts) > largest)), "exponent is out of range")
    return broadcast_shape(call, x, y)


_MODES = [
    elementwise(lambda x, y, _: _in_double(np.true_divide)(x, y), floats=True),
    elementwise(lambda x, y, _: _on_numbers(_truncated)(x, y)),
    elementwise(lambda x, y, _: _on_numbers(np.floor_divide)(x, y)),
]
KERNELS = {
    "Add Adds AddV3": elementwise(lambda x, y, alpha: x + _scaled(y, alpha), promotes=(0, 1)),
    "Sub Subs": elementwise(lambda x, y, alpha: _subtract(x, _scaled(y, alpha)), promotes=(0, 1)),
    "Rsub Rsubs": elementwise(lambda x, y, alpha: _subtract(y, _scaled(x, alpha)), promotes=(0, 1)),
    "Mul Muls": elementwise(np.multiply),
    "TanhBackward": elementwise(lambda gradient, y: gradient * (np.ones_like(y) - y * y)),
    "Div Divs": elementwise(_in_double(np.true_divide), floats=True, shapes=_quotient_shape),
    "DivMod DivMods": Kernel(
        lambda call, x, y, mode: _MODES[mode].compute(call, x, y, mode), _quotient_shape
    ),
    "FloorDivide FloorDivides": elementwise(_on_numbers(np.floor_divide)),
    "RemainderTensorTensor RemainderTensorScalar RemainderScalarTensor": elementwise(_on_numbers(_remainder)),
    "FmodTensor FmodScalar": elementwise(np.fmod),
    "PowTensorTensor PowTensorScalar PowScalarTensor": elementwise(_on_numbers(_power), shapes=_power_shape),
    "Atan2": elementwise(np.arctan2, floats=True),
    "Maximum": elementwise(np.maximum),
    "Minimum": elementwise(np.minimum),
    "XLogYTensor XLogYScalarOther XLogYScalarSelf": _times(np.log),
    "Xlog1py": _times(np.log1p),
    "LogAddExp": _in_output_dtype(np.logaddexp),
    "LogAddExp2": _in_output_dtype(np.logaddexp2),
    "Complex": elementwise(_complex, shapes=_complex_shape),
    "Polar": elementwise(lambda size, angle: _complex(size * np.cos(angle), size * np.sin(angle))),
    "BitwiseAndTensor BitwiseAndTensorOut BitwiseAndScalar": elementwise(np.bitwise_and),
    "BitwiseOrTensor BitwiseOrScalar": elementwise(np.bitwise_or),
    "BitwiseXorTensor BitwiseXorScalar": elementwise(np.bitwise_xor),
    "LeftShift LeftShifts": elementwise(np.left_shift),
    "RightShift": elementwise(np.right_shift),
    "Gcd": elementwise(_on_numbers(np.gcd)),
}
