"""Checks an imported attribute against its C parameter."""

from __future__ import annotations

from typing import Any

from cases.abi.dtypes import DTYPES, UNDEFINED, parse_dtype
from cases.abi.stored import fits
from cases.errors import UsageError

_BY_CODE = {dtype.code: name for name, dtype in DTYPES.items()} | {-1: UNDEFINED}


def written_dtype(text: str) -> str:
    """Of a case that is not run, which may name a dtype that the suite does not know."""
    try:
        return parse_dtype(text)
    except UsageError:
        return text


def attribute(name: str, kind: str, value: Any) -> Any:
    """The value as it is stored, with a float as text."""
    if kind == "dtype" and isinstance(value, str):
        value = parse_dtype(value.lower().removeprefix("torch.").removeprefix("acl_"))
    elif kind == "dtype" and type(value) is int:
        value = _BY_CODE.get(value, value)
    elif kind == "ints" and isinstance(value, list):
        value = tuple(value)
    elif kind == "bool" and value in (0, 1):
        value = bool(value)
    if kind in ("float", "double") and fits(value, kind):
        return repr(float(value))
    if not fits(value, kind):
        wanted = {
            "dtype": "a dtype name or aclDataType code",
            "ints": "a list of integers",
            **dict.fromkeys(("int", "int32", "uint64"), "an integer that its C type holds"),
            **dict.fromkeys(("float", "double"), "a number"),
            "bool": "true or false",
        }
        raise UsageError(f"{name} must be {wanted[kind]}, not {str(value)[:60]}")
    return value
