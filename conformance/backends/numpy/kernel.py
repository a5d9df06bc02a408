"""What the NumPy backend holds for each operator, and the dtype arithmetic that its kernels share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cases.abi.call import PARAM_INVALID, Call, Scalar, Shape, Tensor
from cases.abi.dtypes import DTYPES, Array, numeric

TILING_ERROR = 561002
KINDS = ["bool", "integer", "float", "complex"]
_ALONE = {"uint16", "uint32", "uint64"}
_WIDE = {"float16": "float32", "bfloat16": "float32", "complex32": "complex64"}


class Refusal(Exception):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


def require(condition: object, reason: str, status: int = PARAM_INVALID) -> None:
    if not condition:
        raise Refusal(status, reason)


def require_an_axis(dim: int, rank: int) -> None:
    require(-max(rank, 1) <= dim < max(rank, 1), "dim is out of range")


def distinct_axes(dims: Sequence[int], rank: int) -> list[int]:
    """Counted from 0, in ascending order. A tensor of rank 0 has one axis."""
    for dim in dims:
        require_an_axis(dim, rank)
    axes = sorted(dim % max(rank, 1) for dim in dims)
    require(len(set(axes)) == len(axes), "dim is repeated")
    return axes


@dataclass(frozen=True)
class Kernel:
    """Both functions take the call and then its operands, with arrays in place of tensors."""

    compute: Callable[..., Array | Sequence[Array]]
    """The result, or one for each output, in the dtype that it was computed in."""
    shapes: Callable[..., Sequence[Shape]]
    """The shape of each output. It raises Refusal for arguments that have no result."""
    optional: tuple[int, ...] = ()
    """The positions of operands that may be NULL."""
    on_lines: Mapping[str, Kernel] = field(default_factory=dict)
    """For the product lines on which the operator means something else."""
    misfit: int = PARAM_INVALID
    """The status for shapes and attributes that have no result."""
    absent_on: tuple[str, ...] = ()
    """Product lines that lack the operator, although some release's page is silent on them."""
    optional_outputs: tuple[str, ...] = ()
    packed: bool = False
    """The sizes of the results depend on the data, so each fills only the start of its output."""
    pointwise: bool = False
    """Each result depends only on the operands' elements at its place."""


def kind_rank(dtype: str) -> int:
    return KINDS.index(DTYPES[dtype].kind)


def _complex_over(part: str) -> str:
    return {"float16": "complex32", "float64": "complex128"}.get(part, "complex64")


def promote(first: str, second: str) -> str | None:
    """As torch promotes two tensors; None where the vendor lets the dtypes meet nothing else."""
    if first == second or {first, second} & _ALONE:
        return first if first == second else None
    low, high = sorted((first, second), key=kind_rank)
    if DTYPES[high].kind == "complex" and kind_rank(low) >= kind_rank("float16"):
        part = (
            DTYPES[high].component
            if low == "bfloat16"
            else promote(DTYPES[low].component, DTYPES[high].component)
        )
        return _complex_over(part or "")
    if kind_rank(low) < kind_rank(high):
        return high
    if DTYPES[low].size == DTYPES[high].size:
        return "float32" if DTYPES[low].kind == "float" else "int16"
    return max(low, high, key=lambda dtype: DTYPES[dtype].size)


def promote_scalar(tensor: str, scalar: str) -> str | None:
    """A scalar changes the dtype only if it is of a higher kind."""
    if (DTYPES[scalar].kind == "float" and tensor in _ALONE) or (tensor == "bool" and scalar in _ALONE):
        return None
    if (scalar, DTYPES[tensor].kind) == ("float64", "complex"):
        return "complex128"
    if kind_rank(scalar) <= kind_rank(tensor):
        return tensor
    return {"integer": scalar, "float": "float32"}.get(DTYPES[scalar].kind) or _complex_over(tensor)


def common_dtype(arguments: Iterable[Any], scalar_table: bool = True) -> str | None:
    """Of tensors, lists, scalars and dtype names. NULLs are passed over."""
    items = [
        item
        for each in arguments
        for item in (each if isinstance(each, tuple) else [each])
        if item is not None
    ]
    result: str | None = ""
    for item in sorted(items, key=lambda item: scalar_table and isinstance(item, Scalar)):
        dtype = item if isinstance(item, str) else item.dtype
        step = promote_scalar if scalar_table and isinstance(item, Scalar) else promote
        result = step(result, dtype) if result and result != dtype else dtype
        if result is None:
            break
    return result


def as_dtype(values: Array, dtype: str) -> Array:
    """In a form to compute with: complex32 is held as complex64."""
    if dtype == "complex32":
        return numeric(
            np.stack([values.real, values.imag], -1).astype(np.float16).view(np.uint32)[..., 0], dtype
        )
    return (values if DTYPES[dtype].kind in ("complex", "bool") else values.real).astype(
        DTYPES[dtype].numpy, copy=False
    )


def widened(values: Array) -> Array:
    """16-bit floats as float32, which is what kernels compute in."""
    return (
        values.astype(np.float32) if values.dtype.itemsize == 2 and values.dtype.kind not in "iu" else values
    )


def _plain(operand: Any) -> Any:
    if isinstance(operand, tuple):
        return tuple(map(_plain, operand))
    if isinstance(operand, Scalar):
        return operand.value
    return widened(operand) if isinstance(operand, np.ndarray) else operand


def computed(function: Callable[..., Any], shapes: Callable[..., Sequence[Shape]], **options: Any) -> Kernel:
    """`function` gets the operands in order, with 16-bit floats as float32 and scalars as numbers."""
    return Kernel(lambda call, *operands: function(*map(_plain, operands)), shapes, **options)


def common_shape(*shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise Refusal(PARAM_INVALID, "the inputs cannot be broadcast together") from None


def broadcast_shape(call: Call, *operands: Any) -> list[Shape]:
    shapes = {each.shape for each in operands if isinstance(each, np.ndarray)}
    return [*shapes] if len(shapes) == 1 else [common_shape(*shapes)]


def elementwise(
    function: Callable[..., Array],
    promotes: Sequence[int] | None = None,
    floats: bool = False,
    shapes: Callable[..., Sequence[Shape]] = broadcast_shape,
) -> Kernel:
    """`function` gets the operands, with tensors and scalars cast to their common dtype and then widened.

    `promotes` holds the positions of the operands that decide that dtype.
    With `floats`, it is never an integer.
    """

    def compute(call: Call, *operands: Any) -> Array:
        arguments = [call.args[name] for name in call.signature.operands]
        deciding = (
            each
            for k, each in enumerate(arguments)
            if isinstance(each, Tensor | Scalar) and (promotes is None or k in promotes)
        )
        dtype = common_dtype(deciding) or call.input.dtype
        dtype = "float32" if floats and kind_rank(dtype) < kind_rank("float32") else dtype

        def prepared(argument: Any, operand: Any) -> Any:
            if isinstance(argument, Scalar):
                return as_dtype(numeric(argument.array, argument.dtype), _WIDE.get(dtype, dtype))
            return (
                widened(as_dtype(numeric(operand, argument.dtype), dtype))
                if isinstance(argument, Tensor)
                else operand
            )

        return np.asarray(function(*map(prepared, arguments, operands)))

    return Kernel(compute, shapes, pointwise=True)
