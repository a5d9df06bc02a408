"""Reads an array that was dumped elsewhere, as .npy or as raw bytes."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import DTYPES, Array
from cases.abi.stored import MAX_ELEMENTS
from cases.errors import UsageError

_NPY_MAGIC = b"\x93NUMPY"
_HEADER_READERS = {
    (1, 0): np.lib.format.read_array_header_1_0,
    **dict.fromkeys([(2, 0), (3, 0)], np.lib.format.read_array_header_2_0),
}
_MAX_RANK = 32  # NumPy 1 holds no more
_TORCH_FILE = (
    "is a torch file. It can hold code, so it is never loaded; convert it with "
    "numpy.save('x.npy', torch.load(FILE, weights_only=True).cpu().numpy()), "
    "and for bfloat16 put .view(torch.int16) before .numpy()"
)
_OTHER_FILES = {
    ".pt": _TORCH_FILE,
    ".pth": _TORCH_FILE,
    ".npz": "is an .npz archive of arrays; take one out with numpy.save('x.npy', numpy.load(FILE)[NAME])",
}


@dataclass(frozen=True)
class ArrayFile:
    """It is read a part at a time, and never mapped, since mapped pages stay in memory."""

    path: Path
    shape: Shape
    dtype: np.dtype[Any]
    stored: np.dtype[Any]
    """It may have another byte order, or stand in for bfloat16."""
    offset: int = 0
    fortran: bool = False

    def __post_init__(self) -> None:
        shape, itemsize = self.shape, self.stored.itemsize
        if len(shape) > _MAX_RANK or any(type(size) is not int or size < 0 for size in shape):
            raise UsageError(f"{self.path} cannot have the shape {str(list(shape))[:80]}")
        if self.fortran or not self.size:
            self._require_room()
        needed, available = self.size * itemsize, self.path.stat().st_size - self.offset
        if available != needed:
            raise UsageError(
                f"{self.path} {'is truncated' if available < needed else 'is too long'}: shape {list(shape)} "
                f"at {itemsize} bytes each needs {needed:,} bytes of data, and it has {available:,}"
            )

    def _require_room(self) -> None:
        if (count := math.prod(filter(None, self.shape))) > MAX_ELEMENTS:
            raise UsageError(
                f"{self.path} has {count:,} elements, past the limit of {MAX_ELEMENTS:,}; split it"
            )

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def _as_stored(self, start: int, count: int) -> Array:
        width = self.stored.itemsize
        data = np.fromfile(self.path, np.uint8, count * width, offset=self.offset + start * width)
        if data.size < count * width:
            raise UsageError(f"{self.path} was cut short while it was read")
        return np.asarray(data.view(self.stored), self.stored.newbyteorder("=")).view(self.dtype)

    @functools.cached_property
    def _transposed(self) -> Array:
        return self._as_stored(0, self.size).reshape(self.shape, order="F")

    def read(self, start: int, count: int) -> Array:
        """Flat, and counted in C order."""
        return self._transposed.flat[start : start + count] if self.fortran else self._as_stored(start, count)

    def whole(self) -> Array:
        self._require_room()
        return self.read(0, self.size).reshape(self.shape)


def _open_npy(path: Path, dtype: str | None, flag: str) -> ArrayFile:
    with path.open("rb") as file:
        try:
            version = np.lib.format.read_magic(file)
            if version not in _HEADER_READERS:
                raise ValueError(f"unknown version {version}")
            shape, fortran, stored = _HEADER_READERS[version](file)
        except Exception as error:  # the header is Python text, and its parser raises errors of many kinds
            raise UsageError(f"{path} is not a NumPy .npy file, or its header is damaged: {error}") from None
        if stored.hasobject:
            raise UsageError(
                f"{path} holds pickled Python objects, which are never loaded; save a numeric array"
            )
        if stored.shape or not stored.itemsize:
            raise UsageError(f"{path} holds {stored}, which is no aclnn dtype")
        offset, meant = file.tell(), stored.newbyteorder("=")
    # NumPy has no bfloat16, so such a file holds two-byte records or integers.
    carries_bfloat16 = stored.itemsize == 2 and stored.kind in "Vui"
    if carries_bfloat16 and (dtype == "bfloat16" or (dtype is None and stored.kind == "V")):
        meant = DTYPES["bfloat16"].numpy
    if meant.name not in DTYPES or dtype not in (None, meant.name):
        raise UsageError(
            f"{path} holds {meant.name}"
            + (f", but {flag} says {dtype}" if dtype else ", which is no aclnn dtype")
        )
    return ArrayFile(path, shape, meant, stored, offset, fortran)


def open_array(
    name: str, dtype: str | None, shape: Shape | None, flag: str, raw_dtype: str | None = None
) -> ArrayFile:
    path = Path(name)
    try:
        with path.open("rb") as file:
            is_npy = file.read(len(_NPY_MAGIC)) == _NPY_MAGIC
        if not is_npy and path.suffix.lower() in _OTHER_FILES:
            raise UsageError(f"{path} {_OTHER_FILES[path.suffix.lower()]}")
        if is_npy or path.suffix.lower() != ".bin":
            return _open_npy(path, dtype, flag)
        dtype = dtype or raw_dtype
        if dtype is None:
            raise UsageError(f"{path} is raw bytes, so it needs {flag}")
        stored = DTYPES[dtype].numpy
        flat = (-(-path.stat().st_size // stored.itemsize),)
        return ArrayFile(path, flat if shape is None else shape, stored, stored)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
