"""Calls as JSON. Storages are kept as their exact bits, so no library version can change them."""

from __future__ import annotations

import base64
import math
import zlib
from collections.abc import Iterable
from typing import Annotated, Any, cast

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt, StrictBool, StrictInt, StrictStr, StringConstraints

from cases.abi.call import OUT_PARAMETERS, Call, Scalar, Signature, Tensor
from cases.abi.dtypes import ACL_FORMATS, DTYPES, EVERY_DTYPE, Array, hex_bits, numeric
from cases.abi.kinds import INTEGER_RANGES as INTEGER_RANGES
from cases.abi.kinds import KINDS, Kind, ParamKind, each_item
from cases.errors import UsageError
from cases.messages import msg

MAX_ELEMENTS = 2**26
MAX_CALL_ELEMENTS = 4 * MAX_ELEMENTS  # three inputs and an output of the largest size
_PREVIEW = 8
Identifier = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$", max_length=100)]
Params = tuple[tuple[Identifier, ParamKind], ...]
StoredPlain = StrictBool | StrictInt | StrictStr
_UNARY: Params = (("self", "in"), ("out", "out"))
_IN_PLACE: Params = (("selfRef", "inout"),)
_PAD: Params = (("self", "in"), ("padding", "ints"), ("out", "out"))
# Format 1 stored no signatures. These are the ten that it knew.
FORMAT_1_PARAMS: dict[str, Params] = {
    **dict.fromkeys(("aclnnExpm1", "aclnnLog1p", "aclnnExp2"), _UNARY),
    **dict.fromkeys(("aclnnInplaceExpm1", "aclnnInplaceLog1p", "aclnnInplaceExp2"), _IN_PLACE),
    "aclnnProd": (("self", "in"), ("dtype", "dtype"), ("out", "out")),
    "aclnnCircularPad2d": _PAD,
    "aclnnProdDim": (("self", "in"), ("dim", "int"), ("keepDim", "bool"), ("dtype", "dtype"), ("out", "out")),
    "aclnnCircularPad3d": _PAD,
}


def stored_signature(api: str, params: Params) -> Signature:
    signature = Signature(api, params or FORMAT_1_PARAMS.get(api, ()))
    if not signature.has_input_and_output:
        raise UsageError(f"unknown entry point {api!r}")
    return signature


class TooLarge(UsageError):
    """A tensor, or all those of a call, are past the limit."""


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


def check_sizes(tensors: Iterable[tuple[tuple[int, ...], int]]) -> None:
    """Of one call, before any memory is taken. Each tensor is given as its shape and its storage's size."""
    sizes = [max(math.prod(max(size, 1) for size in shape), storage) for shape, storage in tensors]
    if max(sizes, default=0) > MAX_ELEMENTS:
        reason = msg("a tensor is past the limit of {count:,} elements", count=MAX_ELEMENTS)
        raise TooLarge(reason)
    if sum(sizes) > MAX_CALL_ELEMENTS:
        reason = msg("the tensors together are past the limit of {count:,} elements", count=MAX_CALL_ELEMENTS)
        raise TooLarge(reason)


def check_view(shape: tuple[int, ...], strides: tuple[int, ...], offset: int, storage_size: int) -> None:
    if len(shape) != len(strides):
        raise UsageError(f"shape {list(shape)} and strides {list(strides)} differ in length")
    check_sizes([(shape, storage_size)])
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
    tiled: bool = False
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
            tiled=tensor.tiled,
            storage_size=tensor.storage.size,
            preview=[str(value) for value in tensor.view().flat[:_PREVIEW]],
            bits=encode_bits(tensor.storage),
        )

    def load(self) -> Tensor:
        if self.dtype not in EVERY_DTYPE or self.format not in ACL_FORMATS:
            raise UsageError(f"unknown dtype {self.dtype!r} or format {self.format!r}")
        check_view(self.shape, self.strides, self.offset, self.storage_size)
        storage = decode_bits(self.bits, self.dtype, self.storage_size)
        tensor = Tensor(self.dtype, self.shape, self.strides, self.offset, storage, self.format, self.tiled)
        if self.tiled and (len(self.shape) < 2 or math.prod(tensor.storage_shape) != storage.size):
            raise UsageError(f"a storage of {storage.size} elements is not the tiles of {list(self.shape)}")
        return tensor


class StoredScalar(BaseModel):
    dtype: str
    preview: str = ""
    hex: str = Field(pattern=r"^0x([0-9a-f]{2})+$")

    @staticmethod
    def of(scalar: Scalar) -> StoredScalar:
        return StoredScalar(dtype=scalar.dtype, preview=str(scalar.value), hex=hex_bits(scalar.array))

    def load(self) -> Scalar:
        data = bytes.fromhex(self.hex[2:])[::-1]
        if self.dtype not in DTYPES or len(data) != DTYPES[self.dtype].size:
            raise UsageError(f"the scalar {self.hex[:40]} is no {self.dtype[:40]}")
        return Scalar(self.dtype, numeric(np.frombuffer(data, DTYPES[self.dtype].numpy), self.dtype).item())


_StoredItem = StoredTensor | StoredScalar | StoredPlain


def stored_item(value: Any, kind: Kind) -> Any:
    if kind.plain:
        return kind.plain.store(value)
    return StoredTensor.of(value) if kind.holds_data else StoredScalar.of(value)


def loaded_item(value: Any, kind: Kind) -> Any:
    return kind.plain.load(value) if kind.plain else value.load()


class StoredCall(BaseModel):
    api: Identifier
    params: Params = ()
    args: dict[str, _StoredItem | tuple[_StoredItem, ...] | None]
    """A float is stored as text, since JSON has no NaN."""
    same: dict[str, str] = {}
    """The tensors that are another one, passed again."""
    null_outputs: tuple[str, ...] = ()
    stage1_only: bool = False

    @staticmethod
    def of(call: Call) -> StoredCall:
        args = {name: each_item(call.args[name], kind, stored_item) for name, kind in call.signature.params}
        same = {key: owner for key, owner in call.owners.items() if key != owner}
        return StoredCall(
            api=call.api,
            params=call.signature.params,
            args=args,
            same=same,
            null_outputs=call.null_outputs,
            stage1_only=call.stage1_only,
        )

    @property
    def tensors(self) -> list[StoredTensor]:
        items = (item for arg in self.args.values() for item in (arg if isinstance(arg, tuple) else [arg]))
        return [item for item in items if isinstance(item, StoredTensor)]

    def load(self) -> Call:
        signature = stored_signature(self.api, self.params)
        if not set(self.null_outputs) <= set(OUT_PARAMETERS):
            raise UsageError(f"{self.api}: unknown null_outputs")
        check_sizes((tensor.shape, tensor.storage_size) for tensor in self.tensors)
        args: dict[str, Any] = {}
        for name, kind in signature.params:
            value: Any = self.args.get(name)
            if name not in self.args or not fits(value, kind):
                raise UsageError(f"{self.api}: argument {name!r} is missing or of the wrong type")
            args[name] = each_item(value, kind, loaded_item)
        call = Call(signature, args, self.null_outputs, self.stage1_only)
        if not {*self.same, *self.same.values()} <= set(call.tensors):
            raise UsageError(f"{self.api}: `same` names a tensor that the call does not have")
        return call.with_tensors({key: call.tensors[owner] for key, owner in self.same.items()})


def fits(value: object, kind: str) -> bool:
    """Whether a stored value can be the argument of a parameter of this kind."""
    found = KINDS[cast(ParamKind, kind)]
    if value is None:
        return found.is_pointer
    if found.item:
        return isinstance(value, tuple) and all(each is not None and fits(each, found.item) for each in value)
    if found.plain:
        return found.plain.fits(value)
    return found.has_dtype and isinstance(value, StoredTensor if found.holds_data else StoredScalar)
