"""The comparisons, and the operators with three inputs."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import Call, Scalar, Shape
from cases.abi.dtypes import DTYPES, Array, numeric
from conformance.backends.numpy.kernel import (
    Kernel,
    as_dtype,
    broadcast_shape,
    common_dtype,
    elementwise,
    require,
    widened,
)


def _promoted(call: Call, operands: Sequence[Any], positions: Sequence[int]) -> list[Any]:
    """The operands at these positions, in their common dtype. An integer scalar is never wrapped."""
    arguments = [call.args[call.signature.operands[k]] for k in positions]
    dtype = common_dtype(arguments) or call.input.dtype
    scalars = [each for each in arguments if isinstance(each, Scalar)]
    is_whole = DTYPES[dtype].kind == "integer"
    if is_whole and dtype != "uint64" and any(each.dtype != dtype for each in scalars):
        dtype = "int64"

    def cast(argument: Any, operand: Any) -> Array | None:
        if argument is None:
            return None
        values = argument.array if isinstance(argument, Scalar) else operand
        return widened(as_dtype(numeric(values, argument.dtype), dtype))

    return [cast(argument, operands[k]) for argument, k in zip(arguments, positions, strict=True)]


def _relation(holds: Callable[[Array, Array], Array]) -> Kernel:
    return Kernel(lambda call, *operands: holds(*_promoted(call, operands, (0, 1))), broadcast_shape)


def _eq_shapes(call: Call, x: Array, y: Array) -> list[Shape]:
    require(not call.signature.in_place or (x.size == 0) == (y.size == 0), "only one input is empty")
    return broadcast_shape(call, x, y)


def _is_in(call: Call, *operands: Any) -> Array:
    return np.asarray(np.equal(*_promoted(call, operands, (0, 1))) ^ bool(operands[3]))


def _holds_scalar(call: Call, *operands: Any) -> Array:
    return np.array(np.equal(*_promoted(call, operands, (0, 1))).any() ^ bool(operands[3]))


def _all_equal(call: Call, x: Array, y: Array) -> Array:
    return np.array([np.array_equal(*_promoted(call, (x, y), (0, 1)))])


def _is_close(call: Call, x: Array, y: Array, rtol: float, atol: float, equal_nan: bool) -> Array:
    x, y = (
        each if each.dtype.kind == "f" else each.astype(np.longdouble)
        for each in _promoted(call, (x, y), (0, 1))
    )
    within = np.abs(x - y) <= x.dtype.type(atol) + x.dtype.type(rtol) * np.abs(y)
    close = np.where(np.isfinite(x) & np.isfinite(y), within, x == y)
    return np.asarray(close | (np.isnan(x) & np.isnan(y) & bool(equal_nan)))


def _logical(function: Callable[..., Array]) -> Kernel:
    return Kernel(lambda call, *operands: function(*(each != 0 for each in operands)), broadcast_shape)


def _xor_shapes(call: Call, *operands: Array) -> list[Shape]:
    require(all(each.dtype.kind != "c" or each.ndim < 8 for each in operands), "a complex input has rank 8")
    return broadcast_shape(call, *operands)


def _clamp(*sides: Callable[[Array, Array], Array], optional: tuple[int, ...] = ()) -> Kernel:
    """`sides` has np.maximum for a lower bound and np.minimum for an upper one. The lower is applied last."""

    def compute(call: Call, *operands: Any) -> Array:
        result, *bounds = _promoted(call, operands, range(len(operands)))
        for side, bound in reversed(list(zip(sides, bounds, strict=True))):
            result = result if bound is None else side(result, bound)
        return np.asarray(result)

    return Kernel(compute, broadcast_shape, optional)


def _hardtanh_shapes(call: Call, x: Array, lower: Scalar, upper: Scalar) -> list[Shape]:
    require(not lower.value.real > upper.value.real, "the lower bound is above the upper one")
    return [x.shape]


def _where(call: Call, *operands: Any) -> Array:
    return np.asarray(np.where(operands[0] != 0, *_promoted(call, operands, (1, 2))))


def _masked_fill(call: Call, x: Array, mask: Array, value: Any) -> Array:
    return np.where(mask, as_dtype(value.array if isinstance(value, Scalar) else value, call.input.dtype), x)


def _addcdiv(x: Array, dividend: Array, divisor: Array, value: Array) -> Array:
    return np.asarray(x + value * (dividend / divisor if x.dtype.kind == "f" else dividend // divisor))


def _lerp(start: Array, end: Array, weight: Array) -> Array:
    return np.asarray(start + weight * (end - start))


_RELATIONS = {
    "Eq": np.equal,
    "Ne": np.not_equal,
    "Ge": np.greater_equal,
    "Gt": np.greater,
    "Le": np.less_equal,
    "Lt": np.less,
}
KERNELS = {
    **{
        name + other: _relation(holds) for name, holds in _RELATIONS.items() for other in ("Tensor", "Scalar")
    },
    "EqTensor": replace(_relation(np.equal), shapes=_eq_shapes),
    "IsInTensorScalar": Kernel(_is_in, broadcast_shape),
    "IsInScalarTensor": Kernel(_holds_scalar, lambda call, *operands: [()]),
    "Equal": Kernel(_all_equal, lambda call, *operands: [(1,)]),
    "IsClose": Kernel(_is_close, broadcast_shape),
    "LogicalAnd": _logical(np.logical_and),
    "LogicalOr": _logical(np.logical_or),
    "LogicalXor": replace(_logical(np.logical_xor), shapes=_xor_shapes),
    "LogicalNot": _logical(np.logical_not),
    "Addcdiv": elementwise(_addcdiv, promotes=(0, 1, 2)),
    "Addcmul": elementwise(lambda x, first, second, value: x + value * first * second, promotes=(0, 1, 2)),
    "Lerp Lerps": elementwise(_lerp, promotes=(0, 1)),
    "Clamp ClampTensor": _clamp(np.maximum, np.minimum, optional=(1, 2)),
    "ClampMin ClampMinTensor": _clamp(np.maximum),
    "ClampMax ClampMaxTensor": _clamp(np.minimum),
    "Hardtanh": replace(_clamp(np.maximum, np.minimum), shapes=_hardtanh_shapes),
    "MaskedFillScalar MaskedFillTensor": Kernel(_masked_fill, broadcast_shape),
    "SWhere": Kernel(_where, broadcast_shape),
}
