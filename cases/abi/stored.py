"""Calls as JSON. Storages are kept as their exact bits, so no library version can change them."""

from __future__ import annotations

import base64
import math
import zlib
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt, StrictBool, StrictInt, StrictStr

from cases.abi.call import OUT_PARAMETERS, TENSOR_KINDS, Call, Tensor
from cases.abi.dtypes import ACL_FORMATS, DTYPES, UNDEFINED, Array
from cases.errors import UsageError
from cases.operators import SIGNATURES

MAX_ELEMENTS = 2**26
_PREVIEW = 8


class TooLarge(UsageError):
    """A tensor is past MAX_ELEMENTS."""


def encode_bits(storage: Array) -> str:
    return base64.b64encode(zlib.compress(storage.tobytes(), 1 if storage.size > 2**16 else 9)).decode()


def decode_bits(text: str, dtype: str, count: int) -> Array:
    size = count * DTYPES[dtype].size
    try:
        data = zlib.decompressobj().decompress(base64.b64decode(text, validate=True), size + 1)
    except (ValueError, zlib.error) as error:
        raise UsageError(f"a tensor's bits are damaged: {error}") from None
    if len(data) != size:
        raise UsageError(f"a tensor's bits do not hold {count} elements of {dtype}")
    return np.frombuffer(bytearray(data), DTYPES[dtype].numpy)


def check_view(shape: tuple[int, ...], strides: tuple[int, ...], offset: int, storage_size: int) -> None:
    if len(shape) != len(strides):
        raise UsageError(f"shape {list(shape)} and strides {list(strides)} differ in length")
    if max(math.prod(max(size, 1) for size in shape), storage_size) > MAX_ELEMENTS:
        raise TooLarge(f"shape {list(shape)} or its storage is past the limit of {MAX_ELEMENTS:,} elements")
    last = offset + sum((size - 1) * stride for size, stride in zip(shape, strides, strict=True))
    if math.prod(shape) and last >= storage_size:
        raise UsageError(
            f"shape {list(shape)} with strides {list(strides)} and offset {offset} leaves its "
            f"storage of {storage_size} elements"
        )


class StoredTensor(BaseModel):
    dtype: str
    shape: tuple[NonNegativeInt, ...] = Field(max_length=16)
    strides: tuple[NonNegativeInt, ...]
    offset: NonNegativeInt
    format: str
    storage_size: NonNegativeInt
    preview: list[str] = []
    """The view's first elements, for the reader alone."""
    bits: str
    """The whole storage, little-endian, through zlib and base64."""

    @staticmethod
    def of(tensor: Tensor) -> StoredTensor:
        return StoredTensor(
            dtype=tensor.dtype,
            shape=tensor.shape,
            strides=tensor.strides,
            offset=tensor.offset,
            format=tensor.format,
            storage_size=tensor.storage.size,
            preview=[str(value) for value in tensor.view().flat[:_PREVIEW]],
            bits=encode_bits(tensor.storage),
        )

    def load(self) -> Tensor:
        if self.dtype not in DTYPES or self.format not in ACL_FORMATS:
            raise UsageError(f"unknown dtype {self.dtype!r} or format {self.format!r}")
        check_view(self.shape, self.strides, self.offset, self.storage_size)
        storage = decode_bits(self.bits, self.dtype, self.storage_size)
        return Tensor(self.dtype, self.shape, self.strides, self.offset, storage, self.format)


class StoredCall(BaseModel):
    api: str
    args: dict[str, StoredTensor | tuple[StrictInt, ...] | StrictBool | StrictInt | StrictStr | None]
    null_outputs: tuple[str, ...] = ()
    stage1_only: bool = False

    @staticmethod
    def of(call: Call) -> StoredCall:
        args = {name: call.args[name] for name, _ in call.signature.params}
        args |= {name: StoredTensor.of(tensor) for name, tensor in call.tensors.items()}
        return StoredCall(
            api=call.api, args=args, null_outputs=call.null_outputs, stage1_only=call.stage1_only
        )

    def load(self) -> Call:
        if self.api not in SIGNATURES or not set(self.null_outputs) <= set(OUT_PARAMETERS):
            raise UsageError(f"unknown entry point {self.api!r}, or unknown null_outputs")
        args: dict[str, Any] = {}
        for name, kind in SIGNATURES[self.api].params:
            value = self.args.get(name)
            if name not in self.args or not fits(value, kind):
                raise UsageError(f"{self.api}: argument {name!r} is missing or of the wrong type")
            args[name] = value.load() if isinstance(value, StoredTensor) else value
        return Call(SIGNATURES[self.api], args, self.null_outputs, self.stage1_only)


def fits(value: object, kind: str) -> bool:
    """Whether a stored value can be the argument of a parameter of this kind."""
    if kind in TENSOR_KINDS:
        return value is None or isinstance(value, StoredTensor)
    if kind == "ints":
        return value is None or (isinstance(value, tuple) and all(fits(item, "int") for item in value))
    if kind == "dtype":
        return value in (*DTYPES, UNDEFINED)
    return isinstance(value, bool) if kind == "bool" else type(value) is int and abs(value) < 2**63
