"""The kinds of parameter that an entry point takes. Their names are stored, so they never change."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

ParamKind = Literal[
    "in", "out", "inout", "list", "list_out", "list_inout", "scalar", "scalars", "ints", "floats", "bools",
    "string", "int", "int32", "int8", "uint64", "float", "double", "bool", "dtype", "other",
]  # fmt: skip


@dataclass(frozen=True)
class Kind:
    c_type: str
    """Without const or spaces."""
    reads: bool = True
    writes: bool = False
    holds_data: bool = False
    """It is made of tensors, which live on the device."""
    has_dtype: bool = False

    @property
    def is_pointer(self) -> bool:
        return self.c_type.endswith("*")


KINDS: dict[ParamKind, Kind] = {
    "in": Kind("aclTensor*", holds_data=True, has_dtype=True),
    "out": Kind("aclTensor*", reads=False, writes=True, holds_data=True, has_dtype=True),
    "inout": Kind("aclTensor*", writes=True, holds_data=True, has_dtype=True),
    "list": Kind("aclTensorList*", holds_data=True, has_dtype=True),
    "list_out": Kind("aclTensorList*", reads=False, writes=True, holds_data=True, has_dtype=True),
    "list_inout": Kind("aclTensorList*", writes=True, holds_data=True, has_dtype=True),
    "scalar": Kind("aclScalar*", has_dtype=True),
    "scalars": Kind("aclScalarList*", has_dtype=True),
    "ints": Kind("aclIntArray*"),
    "floats": Kind("aclFloatArray*"),
    "bools": Kind("aclBoolArray*"),
    "string": Kind("char*"),
    "int": Kind("int64_t"),
    "int32": Kind("int32_t"),
    "int8": Kind("int8_t"),
    "uint64": Kind("uint64_t"),
    "float": Kind("float"),
    "double": Kind("double"),
    "bool": Kind("bool"),
    "dtype": Kind("aclDataType"),
    "other": Kind(""),  # a C type that the suite cannot pass
}
TENSOR_KINDS = tuple(name for name, kind in KINDS.items() if kind.c_type == "aclTensor*")
LIST_KINDS = tuple(name for name, kind in KINDS.items() if kind.c_type == "aclTensorList*")
DATA_KINDS = tuple(name for name, kind in KINDS.items() if kind.holds_data)
TYPED_KINDS = tuple(name for name, kind in KINDS.items() if kind.has_dtype)
POINTER_KINDS = tuple(name for name, kind in KINDS.items() if kind.is_pointer)

_SPELLINGS = {"int": "int32_t", "int64": "int64_t"}


def kind_for(c_type: str, reads: bool = True, writes: bool = False) -> ParamKind:
    """Only data has a direction. Pages misprint a type's case, and drop or double a handle's star."""
    plain = re.sub(r"const|\s", "", c_type).lower()
    plain = re.sub(r"^(acl(?:tensor|scalar|\w+array)(?:list)?)\**$", r"\1*", _SPELLINGS.get(plain, plain))
    for name, kind in KINDS.items():
        in_direction = (kind.reads, kind.writes) == (reads or not writes, writes)
        if kind.c_type.lower() == plain and (in_direction or not kind.holds_data):
            return name
    return "other"
