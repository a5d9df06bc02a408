"""Makes the handles of one call's arguments, and reads the tensors' back afterwards."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from ctypes import POINTER, byref, c_int32, c_int64, c_uint64
from typing import Any

from cases.abi.call import Call, Shape, Tensor
from cases.abi.dtypes import ACL_FORMATS, EVERY_DTYPE, dtype_code
from cases.abi.kinds import KINDS, Kind
from conformance.backends.ascend.libraries import DELETE_ARRAY, Libraries
from conformance.backends.protocol import BackendError

_DTYPE_NAMES = {dtype.code: name for name, dtype in EVERY_DTYPE.items()}


def _ints(values: Sequence[int]) -> Any:
    return (c_int64 * len(values))(*values)


class Descriptors(ExitStack):
    """Leaving it destroys the handles."""

    def __init__(self, acl: Libraries) -> None:
        super().__init__()
        self._acl = acl
        self._tensors: dict[str, tuple[Tensor, int]] = {}
        self.shapes: dict[str, Shape] = {}
        """As `changes` found them."""

    def argument(self, name: str, call: Call, addresses: Mapping[str, int]) -> Any:
        """A parameter's value as C takes it."""
        value, kind, owner = call.args[name], KINDS[call.signature.kinds[name]], call.owners.get(name, "")
        if value is None:
            return None
        if owner in self._tensors and "[" not in owner:
            return self._tensors[owner][1]  # as a caller would, it passes one handle twice for one tensor
        made = self._made(name, value, kind, addresses)
        if made and not kind.plain:  # a list takes its items with it
            self.callback(getattr(self._acl, f"aclDestroy{kind.descriptor}"), made)
        return made

    def _made(self, key: str, value: Any, kind: Kind, addresses: Mapping[str, int]) -> Any:
        if kind.plain:
            return kind.plain.to_c(value)
        if kind.item:
            item = KINDS[kind.item]
            items = [self._made(f"{key}[{k}]", each, item, addresses) for k, each in enumerate(value)]
            create = getattr(self._acl, f"aclCreate{kind.descriptor}")
            if not (handle := create((item.ctype * len(items))(*items), len(items))):
                raise BackendError(f"CANN could not create a descriptor for {key}")
            return handle
        if kind.holds_data:
            return self._tensor(key, value, addresses[key])
        # CANN has no scalars of some dtypes. A C caller would pass the NULL on, and so does this.
        return self._acl.aclCreateScalar(value.array.tobytes().ljust(16, b"\0"), dtype_code(value.dtype))

    def _tensor(self, name: str, tensor: Tensor, address: int) -> int:
        shape, storage = tensor.shape, tensor.storage_shape
        created = self._acl.aclCreateTensor(
            *(_ints(shape), len(shape), dtype_code(tensor.dtype), _ints(tensor.strides), tensor.offset),
            *(ACL_FORMATS[tensor.format], _ints(storage), len(storage), address),
        )
        if not created:
            raise BackendError(f"CANN could not create a descriptor for {tensor}")
        self._tensors[name] = tensor, created
        return int(created)

    def changes(self) -> Iterator[str]:
        """How the views differ from what was passed. Stage 1 is free to relabel a storage and its format."""
        for name, (tensor, handle) in self._tensors.items():
            code = self._number("aclGetDataType", handle, c_int32())
            if (shape := self._numbers("aclGetViewShape", handle)) is not None:
                self.shapes[name] = shape
            now = {
                "dtype": _DTYPE_NAMES.get(code, code) if code is not None else None,
                "shape": shape,
                "strides": self._numbers("aclGetViewStrides", handle) if tensor.size > 1 else None,
                "offset": self._number("aclGetViewOffset", handle, c_int64()),
            }
            for field, value in now.items():
                if value not in (None, getattr(tensor, field)):
                    yield f"{name}: {field} {list(value) if isinstance(value, tuple) else value}"

    def _number(self, getter: str, handle: int, number: c_int32 | c_int64) -> int | None:
        known = self._acl.has(getter) and not getattr(self._acl, getter)(handle, byref(number))
        return number.value if known else None

    def _numbers(self, getter: str, handle: int) -> tuple[int, ...] | None:
        acl, items, count = self._acl, POINTER(c_int64)(), c_uint64()
        if not (acl.has(getter) and acl.has(DELETE_ARRAY)) or getattr(acl, getter)(
            handle, byref(items), byref(count)
        ):
            return None
        values = tuple(items[: count.value])
        getattr(acl, DELETE_ARRAY)(items)
        return values
