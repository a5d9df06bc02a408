"""The kinds of parameter that an entry point takes. Their names are stored, so they never change."""

from __future__ import annotations

import ctypes
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from cases.abi.dtypes import EVERY_DTYPE, UNDEFINED, dtype_code, parse_dtype
from cases.messages import msg, phrase

ParamKind = Literal[
    "in", "out", "inout", "list", "list_out", "list_inout", "scalar", "scalars", "ints", "floats", "bools",
    "string", "int", "int32", "int8", "uint64", "float", "double", "bool", "dtype", "other",
]  # fmt: skip


def _same(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class Plain:
    """A value that C takes without a descriptor."""

    ctype: Any
    wanted: str
    """What a message asks for."""
    fits: Callable[[Any], bool]
    """Whether a value, or its stored form, is one of these."""
    parse: Callable[[str], Any]
    literal: Callable[[Any], str]
    """In C++."""
    to_c: Callable[[Any], Any] = _same
    store: Callable[[Any], Any] = _same
    load: Callable[[Any], Any] = _same


@dataclass(frozen=True)
class Kind:
    c_type: str
    """Without const or spaces."""
    plain: Plain | None = None
    item: ParamKind | None = None
    """Of a list or an array, which Python holds as a tuple."""
    reads: bool = True
    writes: bool = False
    holds_data: bool = False
    """It is made of tensors, which live on the device."""
    has_dtype: bool = False

    @property
    def is_pointer(self) -> bool:
        return self.c_type.endswith("*")

    @property
    def descriptor(self) -> str:
        """As in aclCreateIntArray and aclDestroyIntArray."""
        return self.c_type.removeprefix("acl").removesuffix("*")

    @property
    def ctype(self) -> Any:
        return self.plain.ctype if self.plain else ctypes.c_void_p


INTEGER_RANGES = {
    "int": range(-(2**63), 2**63),
    "int32": range(-(2**31), 2**31),
    "int8": range(-128, 128),
    "uint64": range(2**64),
}


def _integer(kind: str, ctype: Any, suffix: str = "") -> Plain:
    return Plain(
        ctype,
        "an integer that its C type holds",
        lambda value: type(value) is int and value in INTEGER_RANGES[kind],
        int,
        lambda value: "INT64_MIN" if value == -(2**63) else f"{value}{suffix}",
    )


def _real(ctype: Any) -> Plain:
    def literal(value: float) -> str:
        held = float(ctype(value).value)
        return held.hex() if math.isfinite(held) else str(held).upper().replace("INF", "INFINITY")

    return Plain(
        ctype,
        "a number",
        lambda value: bool(re.fullmatch(r"-?(nan|inf|\d+\.?\d*(e[-+]?\d+)?)", str(value))),
        float,
        literal,
        store=lambda value: repr(float(value)),  # JSON has no NaN
        load=float,
    )


def _c_string(text: str) -> str:
    """Octal escapes have a fixed length, so no text can end the literal or change its neighbours."""
    escaped = re.sub(rb"[^\w ,.:=+-]", lambda found: b"\\%03o" % found[0][0], text.encode())
    return f'"{escaped.decode()}"'


_BOOL = Plain(
    ctypes.c_bool,
    "true or false",
    lambda value: isinstance(value, bool),
    lambda text: text.strip().lower() == "true" or (text.strip().lower() != "false" and bool(int(text))),
    lambda value: "true" if value else "false",
)
_STRING = Plain(
    ctypes.c_char_p,
    "a text without a zero byte",
    lambda value: isinstance(value, str) and not re.search("[\0\ud800-\udfff]", value),
    str,
    _c_string,
    to_c=str.encode,
)
_DTYPE = Plain(
    ctypes.c_int32,
    "a dtype name or aclDataType code",
    lambda value: value in (*EVERY_DTYPE, UNDEFINED),
    parse_dtype,
    lambda value: str(dtype_code(value)),
    to_c=dtype_code,
)
KINDS: dict[ParamKind, Kind] = {
    "in": Kind("aclTensor*", holds_data=True, has_dtype=True),
    "out": Kind("aclTensor*", reads=False, writes=True, holds_data=True, has_dtype=True),
    "inout": Kind("aclTensor*", writes=True, holds_data=True, has_dtype=True),
    "list": Kind("aclTensorList*", item="in", holds_data=True, has_dtype=True),
    "list_out": Kind("aclTensorList*", item="out", reads=False, writes=True, holds_data=True, has_dtype=True),
    "list_inout": Kind("aclTensorList*", item="inout", writes=True, holds_data=True, has_dtype=True),
    "scalar": Kind("aclScalar*", has_dtype=True),
    "scalars": Kind("aclScalarList*", item="scalar", has_dtype=True),
    "ints": Kind("aclIntArray*", item="int"),
    "floats": Kind("aclFloatArray*", item="float"),
    "bools": Kind("aclBoolArray*", item="bool"),
    "string": Kind("char*", _STRING),
    "int": Kind("int64_t", _integer("int", ctypes.c_int64)),
    "int32": Kind("int32_t", _integer("int32", ctypes.c_int32)),
    "int8": Kind("int8_t", _integer("int8", ctypes.c_int8)),
    "uint64": Kind("uint64_t", _integer("uint64", ctypes.c_uint64, "u")),
    "float": Kind("float", _real(ctypes.c_float)),
    "double": Kind("double", _real(ctypes.c_double)),
    "bool": Kind("bool", _BOOL),
    "dtype": Kind("aclDataType", _DTYPE),
    "other": Kind(""),  # a C type that the suite cannot pass
}
TENSOR_KINDS = tuple(name for name, kind in KINDS.items() if kind.c_type == "aclTensor*")
LIST_KINDS = tuple(name for name, kind in KINDS.items() if kind.c_type == "aclTensorList*")
DATA_KINDS = tuple(name for name, kind in KINDS.items() if kind.holds_data)
TYPED_KINDS = tuple(name for name, kind in KINDS.items() if kind.has_dtype)
POINTER_KINDS = tuple(name for name, kind in KINDS.items() if kind.is_pointer)
INPUT_KINDS = tuple(name for name in DATA_KINDS if KINDS[name].reads)
OUTPUT_KINDS = tuple(name for name in DATA_KINDS if KINDS[name].writes)

_SPELLINGS = {"int": "int32_t", "int64": "int64_t"}


def item_kind(kind: ParamKind) -> ParamKind:
    """Of a list's items, or else the kind itself."""
    return KINDS[kind].item or kind


def each_item(value: Any, kind: ParamKind, change: Callable[[Any, Kind], Any]) -> Any:
    """An argument changed, or each item of a list or an array. NULL stays NULL."""
    if value is None:
        return None
    item = KINDS[item_kind(kind)]
    return tuple(change(each, item) for each in value) if KINDS[kind].item else change(value, item)


def wanted(kind: ParamKind) -> str:
    """What a message asks for."""
    plain = KINDS[item_kind(kind)].plain
    one = plain.wanted if plain else "a number, or a dtype and a number such as float32:0.5"
    return msg("a list, of which each item is {one}", one=phrase(one)) if KINDS[kind].item else one


def kind_for(c_type: str, reads: bool = True, writes: bool = False) -> ParamKind:
    """Only data has a direction. Pages misprint a type's case, and drop or double a handle's star."""
    plain = re.sub(r"const|\s", "", c_type).lower()
    plain = re.sub(r"^(acl(?:tensor|scalar|\w+array)(?:list)?)\**$", r"\1*", _SPELLINGS.get(plain, plain))
    for name, kind in KINDS.items():
        in_direction = (kind.reads, kind.writes) == (reads or not writes, writes)
        if kind.c_type.lower() == plain and (in_direction or not kind.holds_data):
            return name
    return "other"
