"""A Call: one use of an aclnn entry point, as plain data."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from cases.abi.dtypes import DTYPES, Array

Shape = tuple[int, ...]
ParamKind = Literal["in", "out", "inout", "dtype", "ints", "int", "bool"]
TENSOR_KINDS = ("in", "out", "inout")
OUT_PARAMETERS = ("workspaceSize", "executor")

SUCCESS = 0
PARAM_NULLPTR = 161001
PARAM_INVALID = 161002
INNER_NULLPTR = 561103
AICPU_EXCEPTION = 507018


class NullArgument(LookupError):
    """The argument that was asked for is NULL in this call."""


@dataclass(frozen=True)
class Signature:
    """Stage 1's parameters in C order, without the trailing workspaceSize and executor."""

    api: str
    params: tuple[tuple[str, ParamKind], ...]

    def named(self, *kinds: ParamKind) -> list[str]:
        return [name for name, kind in self.params if kind in kinds]

    @cached_property
    def input(self) -> str:
        return self.named("in", "inout")[0]

    @cached_property
    def output(self) -> str:
        return self.named("out", "inout")[0]

    @property
    def in_place(self) -> bool:
        return self.input == self.output


def dense_strides(shape: Shape) -> Shape:
    return tuple(math.prod(max(size, 1) for size in shape[axis + 1 :]) for axis in range(len(shape)))


@dataclass(frozen=True, eq=False)
class Tensor:
    """A view into a flat storage. Strides and offset count elements."""

    dtype: str
    shape: Shape
    strides: Shape
    offset: int
    storage: Array
    format: str = "ND"

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_dense(self) -> bool:
        return self.offset == 0 and self.strides == dense_strides(self.shape)

    @property
    def storage_shape(self) -> Shape:
        """As the vendor's samples pass it where the view is the whole storage, else as torch_npu does."""
        return self.shape if self.is_dense and self.size == self.storage.size else (self.storage.size,)

    def view(self, storage: Array | None = None) -> Array:
        """The tensor's elements in `storage`, by default its own, without a copy."""
        storage = self.storage if storage is None else storage
        if not self.size:
            return np.empty(self.shape, storage.dtype)
        width = storage.dtype.itemsize
        strides = tuple(stride * width for stride in self.strides)
        return np.ndarray(self.shape, storage.dtype, storage.view(np.uint8), self.offset * width, strides)

    def position(self, index: int) -> int:
        """Where in the storage the view's `index`th element lies."""
        coordinates = np.unravel_index(index, self.shape) if self.shape else ()
        return self.offset + sum(int(k) * stride for k, stride in zip(coordinates, self.strides, strict=True))

    def __str__(self) -> str:
        layout = "" if self.is_dense else f" strides {list(self.strides)} offset {self.offset}"
        return f"{self.dtype}{list(self.shape)}{layout}{'' if self.format == 'ND' else ' ' + self.format}"

    def __reduce__(self) -> tuple[Any, ...]:
        # As bytes, every dtype (bfloat16 too) can travel outside the pickle stream.
        return _tensor_from_bytes, (
            self.dtype,
            self.shape,
            self.strides,
            self.offset,
            self.storage.view(np.uint8),
            self.format,
        )


def _tensor_from_bytes(
    dtype: str, shape: Shape, strides: Shape, offset: int, data: Array, format: str
) -> Tensor:
    return Tensor(dtype, shape, strides, offset, data.view(DTYPES[dtype].numpy), format)


@dataclass(frozen=True, eq=False)
class Call:
    signature: Signature
    args: Mapping[str, Any]
    """By parameter name: a Tensor, a tuple of ints, a dtype name, an int or a bool. None is NULL."""
    null_outputs: tuple[str, ...] = ()
    """Which of OUT_PARAMETERS are passed as NULL."""
    stage1_only: bool = False

    @property
    def api(self) -> str:
        return self.signature.api

    def __getitem__(self, name: str) -> Any:
        if self.args[name] is None:
            raise NullArgument(name)
        return self.args[name]

    @property
    def input(self) -> Tensor:
        tensor: Tensor = self[self.signature.input]
        return tensor

    @property
    def output(self) -> Tensor:
        tensor: Tensor = self[self.signature.output]
        return tensor

    @cached_property
    def tensors(self) -> dict[str, Tensor]:
        return {name: value for name, value in self.args.items() if isinstance(value, Tensor)}

    @property
    def attributes(self) -> dict[str, Any]:
        return {name: self.args[name] for name, kind in self.signature.params if kind not in TENSOR_KINDS}

    @property
    def dtypes(self) -> tuple[str, str]:
        """The input's and the output's dtype; empty for a NULL tensor."""
        first, second = self.args[self.signature.input], self.args[self.signature.output]
        return first.dtype if first else "", second.dtype if second else ""

    @property
    def elements(self) -> int:
        return sum(tensor.storage.size for tensor in self.tensors.values())

    def with_args(self, /, **changes: Any) -> Call:
        return replace(self, args={**self.args, **changes})

    def __str__(self) -> str:
        shown = {name: self.args[name] for name, _ in self.signature.params} | dict.fromkeys(
            self.null_outputs
        )
        parts = (
            f"{name}={'NULL' if value is None else list(value) if isinstance(value, tuple) else value}"
            for name, value in shown.items()
        )
        return f"{self.api}({', '.join(parts)})"
