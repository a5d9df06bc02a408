"""Reads an array that was dumped elsewhere, as .npy or as raw bytes."""

from __future__ import annotations

import math
from pathlib import Path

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


def _read_npy(path: Path, dtype: str | None, flag: str) -> Array:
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
        _check_size(path, stored.itemsize, path.stat().st_size - file.tell(), shape)
        values = np.fromfile(file, stored, math.prod(shape)).reshape(shape, order="F" if fortran else "C")
    values = np.asarray(values, stored.newbyteorder("="), order="C")
    # NumPy has no bfloat16, so such a file holds two-byte records or integers.
    carries_bfloat16 = stored.itemsize == 2 and stored.kind in "Vui"
    if carries_bfloat16 and (dtype == "bfloat16" or (dtype is None and stored.kind == "V")):
        return values.view(DTYPES["bfloat16"].numpy)
    if values.dtype.name not in DTYPES or dtype not in (None, values.dtype.name):
        raise UsageError(
            f"{path} holds {values.dtype.name}"
            + (f", but {flag} says {dtype}" if dtype else ", which is no aclnn dtype")
        )
    return values


def _check_size(path: Path, itemsize: int, available: int, shape: Shape) -> None:
    if len(shape) > _MAX_RANK or any(type(size) is not int or size < 0 for size in shape):
        raise UsageError(f"{path} cannot have the shape {str(list(shape))[:80]}")
    if (count := math.prod(filter(None, shape))) > MAX_ELEMENTS:
        raise UsageError(f"{path} has {count:,} elements, past the limit of {MAX_ELEMENTS:,}; split it")
    count = math.prod(shape)
    if available != count * itemsize:
        state = "is truncated" if available < count * itemsize else "is too long"
        raise UsageError(
            f"{path} {state}: shape {list(shape)} at {itemsize} bytes each needs {count * itemsize:,} "
            f"bytes of data, and it has {available:,}"
        )


def read_array(
    name: str, dtype: str | None, shape: Shape | None, flag: str, raw_dtype: str | None = None
) -> Array:
    path = Path(name)
    try:
        with path.open("rb") as file:
            is_npy = file.read(len(_NPY_MAGIC)) == _NPY_MAGIC
        if not is_npy and path.suffix.lower() in _OTHER_FILES:
            raise UsageError(f"{path} {_OTHER_FILES[path.suffix.lower()]}")
        if is_npy or path.suffix.lower() != ".bin":
            return _read_npy(path, dtype, flag)
        dtype = dtype or raw_dtype
        if dtype is None:
            raise UsageError(f"{path} is raw bytes, so it needs {flag}")
        size, width = path.stat().st_size, DTYPES[dtype].size
        shape = (-(-size // width),) if shape is None else shape
        _check_size(path, width, size, shape)
        return np.fromfile(path, np.uint8).view(DTYPES[dtype].numpy).reshape(shape)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
