"""Makes the aclTensor and aclIntArray handles of one call, and reads them back afterwards."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from ctypes import POINTER, byref, c_int32, c_int64, c_uint64
from typing import Any

from cases.abi.call import Tensor
from cases.abi.dtypes import ACL_FORMATS, DTYPES, dtype_code
from conformance.backends.ascend.libraries import DELETE_ARRAY, Libraries
from conformance.backends.protocol import BackendError

_DTYPE_NAMES = {dtype.code: name for name, dtype in DTYPES.items()}


def _ints(values: Sequence[int]) -> Any:
    return (c_int64 * len(values))(*values)


class Descriptors(ExitStack):
    """Leaving it destroys the handles."""

    def __init__(self, acl: Libraries) -> None:
        super().__init__()
        self._acl = acl
        self._tensors: dict[str, tuple[Tensor, int]] = {}

    def _owned(self, handle: int | None, destroy: Any, what: object) -> int:
        if not handle:
            raise BackendError(f"CANN could not create a descriptor for {what}")
        self.callback(destroy, handle)
        return handle

    def tensor(self, name: str, tensor: Tensor, address: int) -> int:
        shape, storage = tensor.shape, tensor.storage_shape
        created = self._acl.aclCreateTensor(
            *(_ints(shape), len(shape), dtype_code(tensor.dtype), _ints(tensor.strides), tensor.offset),
            *(ACL_FORMATS[tensor.format], _ints(storage), len(storage), address),
        )
        handle = self._owned(created, self._acl.aclDestroyTensor, tensor)
        self._tensors[name] = tensor, handle
        return handle

    def int_array(self, values: Sequence[int]) -> int:
        created = self._acl.aclCreateIntArray(_ints(values), len(values))
        return self._owned(created, self._acl.aclDestroyIntArray, values)

    def changes(self) -> Iterator[str]:
        """How the views differ from what was passed. Stage 1 is free to relabel a storage and its format."""
        for name, (tensor, handle) in self._tensors.items():
            code = self._number("aclGetDataType", handle, c_int32())
            now = {
                "dtype": _DTYPE_NAMES.get(code, code) if code is not None else None,
                "shape": self._numbers("aclGetViewShape", handle),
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
