"""The aclDataType values that the suite sends, and how NumPy holds each."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from cases.errors import UsageError
from oracles.caching import cached_property

Array = NDArray[Any]
Kind = Literal["bool", "integer", "float", "complex"]


@dataclass(frozen=True)
class DType:
    name: str
    code: int
    kind: Kind
    numpy: np.dtype[Any]

    @cached_property
    def size(self) -> int:
        return self.numpy.itemsize

    @cached_property
    def is_whole(self) -> bool:
        return self.kind in ("bool", "integer")

    @cached_property
    def component(self) -> str:
        """The real dtype that each part of a complex number has; otherwise the dtype itself."""
        return {"complex32": "float16", "complex64": "float32", "complex128": "float64"}.get(
            self.name, self.name
        )


def _dtype(name: str, code: int, kind: Kind, held_as: Any = None) -> DType:
    return DType(name, code, kind, np.dtype(held_as or name))


EIGHT_BIT_FLOATS = {
    name: _dtype(name, code, "float", getattr(ml_dtypes, name))
    for name, code in (("float8_e4m3fn", 36), ("float8_e5m2", 35), ("float8_e8m0fnu", 37))
}


class _Common(dict[str, DType]):
    """Every operator is sent these. It also finds the 8-bit floats, which only a record's modes send."""

    def __missing__(self, name: str) -> DType:
        return EIGHT_BIT_FLOATS[name]


DTYPES = _Common(
    (dtype.name, dtype)
    for dtype in (
        _dtype("float16", 1, "float"),
        _dtype("bfloat16", 27, "float", ml_dtypes.bfloat16),
        _dtype("float32", 0, "float"),
        _dtype("float64", 11, "float"),
        _dtype("int8", 2, "integer"),
        _dtype("uint8", 4, "integer"),
        _dtype("int16", 6, "integer"),
        _dtype("uint16", 7, "integer"),
        _dtype("int32", 3, "integer"),
        _dtype("uint32", 8, "integer"),
        _dtype("int64", 9, "integer"),
        _dtype("uint64", 10, "integer"),
        _dtype("bool", 12, "bool"),
        _dtype("complex32", 33, "complex", np.uint32),  # NumPy has no such type; only its bits travel
        _dtype("complex64", 16, "complex"),
        _dtype("complex128", 17, "complex"),
    )
)
EVERY_DTYPE = {**DTYPES, **EIGHT_BIT_FLOATS}
UNDEFINED = "undefined"  # ACL_DT_UNDEFINED, which only a `dtype` argument can be
FLOATS = ("float16", "bfloat16", "float32", "float64")
INTEGERS = ("int8", "uint8", "int16", "int32", "int64")  # the ones that pages list
COMPLEX = ("complex64", "complex128")

_ALIASES = {
    **dict.fromkeys(("fp16", "f16", "half"), "float16"),
    **dict.fromkeys(("fp32", "f32", "float"), "float32"),
    **dict.fromkeys(("fp64", "f64", "double"), "float64"),
    "bf16": "bfloat16",
    "float8_e8m0": "float8_e8m0fnu",
    "c32": "complex32",
    "c64": "complex64",
    "c128": "complex128",
}

ACL_FORMATS = {"NCHW": 0, "NHWC": 1, "ND": 2, "HWCN": 16, "NDHWC": 27, "NCDHW": 30, "NC": 35, "NCL": 47}
FORMAT_RANKS = {name: len(name) for name in ACL_FORMATS if name != "ND"}
FORMAT_OF_RANK = {3: "NCL", 4: "NCHW", 5: "NCDHW"}
"""What torch_npu gives a tensor by its rank alone. Any other is ND."""
PRIVATE_FORMATS = {"NC1HWC0": 3, "FRACTAL_Z": 4, "FRACTAL_NZ": 29, "NDC1HWC0": 32}
ACL_FORMATS |= PRIVATE_FORMATS
_PLAIN_BITS = {size: np.dtype(f"u{size}" if size <= 8 else "V16") for size in (1, 2, 4, 8, 16)}


def dtype_code(name: str) -> int:
    return -1 if name == UNDEFINED else DTYPES[name].code


def usual_name(name: str) -> str:
    return _ALIASES.get(name, name)


def parse_dtype(text: str) -> str:
    name = usual_name(text.strip().lower())
    if name not in EVERY_DTYPE:
        raise UsageError(f"unknown dtype {text!r}; choose from {', '.join(EVERY_DTYPE)}")
    return name


def raw(values: Array) -> Array:
    """The same elements as plain bits, so that comparing and copying them changes no NaN."""
    return values.view(_PLAIN_BITS[values.dtype.itemsize])


def convert(values: Any, dtype: str) -> Array:
    """Cast test inputs to a dtype, without NumPy's warnings about overflow and NaN."""
    with np.errstate(all="ignore"):
        if dtype == "complex32":
            parts = np.stack([np.real(values), np.imag(values)], -1).astype(np.float16)
            return parts.view(np.uint32)[..., 0]
        return np.asarray(values).astype(DTYPES[dtype].numpy)


def numeric(values: Array, dtype: str) -> Array:
    """Elements of this dtype in a form that NumPy can compute with, which for complex32 is complex64."""
    if dtype != "complex32":
        return values
    return np.array(values)[..., None].view(np.float16).astype(np.float32).view(np.complex64)[..., 0]


def hex_bits(element: Array) -> str:
    """One element's bits, most significant first."""
    return "0x" + np.asarray(element).tobytes()[::-1].hex()


# The vendor's operators hand these to AI CPU kernels, which a simulator does not run.
AI_CPU_DTYPES = frozenset(
    {"float64", "int16", "uint16", "uint32", "uint64", "complex32", "complex64", "complex128"}
)
