"""Reads a tensor that torch.save wrote. It needs no torch, and runs no code from the file."""

from __future__ import annotations

import collections
import pickle
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from cases.abi.dtypes import DTYPES, Array
from cases.abi.stored import check_view
from cases.errors import UsageError

_MAX_BYTES = 2**32
_STORAGES = {
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Float": "float32",
    "Double": "float64",
    "Bool": "bool",
    "Char": "int8",
    "Byte": "uint8",
    "Short": "int16",
    "Int": "int32",
    "Long": "int64",
    "ComplexFloat": "complex64",
    "ComplexDouble": "complex128",
}


def _tensor(
    storage: Array, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *unused: Any
) -> Array:
    if min((offset, *shape, *strides)) < 0:
        raise ValueError("a size or a stride is negative")
    check_view(shape, strides, offset, storage.size)
    return np.lib.stride_tricks.as_strided(
        storage[offset:], shape, [each * storage.itemsize for each in strides]
    )


_CALLABLE = {
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_parameter": lambda tensor, *unused: tensor,
    "collections.OrderedDict": collections.OrderedDict,
}


class _Reader(pickle.Unpickler):
    def __init__(self, archive: zipfile.ZipFile) -> None:
        (name,) = (each for each in archive.namelist() if each.endswith("/data.pkl"))
        super().__init__(archive.open(name))
        self._archive, self._folder = archive, name.removesuffix("data.pkl")

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and name.removesuffix("Storage") in _STORAGES:
            return _STORAGES[name.removesuffix("Storage")]
        if f"{module}.{name}" not in _CALLABLE:
            raise ValueError(f"it would run {module}.{name}, and only a plain tensor is read")
        return _CALLABLE[f"{module}.{name}"]

    def persistent_load(self, reference: Any) -> Array:
        _, dtype, key, *_ = reference
        return np.frombuffer(self._archive.read(f"{self._folder}data/{key}"), DTYPES[dtype].numpy)


def load_tensor(path: Path) -> Array:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(each.file_size for each in archive.infolist()) > _MAX_BYTES:
                raise ValueError(f"it is past the limit of {_MAX_BYTES // 2**30} GiB")
            tensor = _Reader(archive).load()
        if not isinstance(tensor, np.ndarray):
            raise ValueError("it holds no single tensor")
    except zipfile.BadZipFile:
        raise UsageError(f"{path} is cut short, or was not written by torch.save") from None
    except (
        OSError,
        ValueError,
        TypeError,
        KeyError,
        EOFError,
        AttributeError,
        pickle.UnpicklingError,
        UsageError,
    ) as error:
        raise UsageError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    return tensor
