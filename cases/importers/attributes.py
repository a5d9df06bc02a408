"""Checks an imported attribute against its C parameter."""

from __future__ import annotations

from typing import Any

from cases.abi.dtypes import DTYPES, UNDEFINED, parse_dtype
from cases.abi.kinds import KINDS, ParamKind, each_item, item_kind, wanted
from cases.abi.stored import fits, stored_item
from cases.errors import UsageError

_BY_CODE = {dtype.code: name for name, dtype in DTYPES.items()} | {-1: UNDEFINED}


def written_dtype(text: str) -> str:
    """Of a case that is not run, which may name a dtype that the suite does not know."""
    try:
        return parse_dtype(text)
    except UsageError:
        return text


def _item(kind: ParamKind, value: Any) -> Any:
    if kind == "dtype" and isinstance(value, str):
        return parse_dtype(value.lower().removeprefix("torch.").removeprefix("acl_"))
    if kind == "dtype" and type(value) is int:
        return _BY_CODE.get(value, value)
    if kind == "uint64" and type(value) is int and -(2**63) <= value < 0:
        return value + 2**64  # as C converts it; a page may give a negative value a meaning
    return bool(value) if kind == "bool" and value in (0, 1) else value


def attribute(name: str, kind: ParamKind, value: Any) -> Any:
    """The value as it is stored, with a float as text."""
    if KINDS[kind].item and isinstance(value, list | tuple):
        value = tuple(_item(item_kind(kind), each) for each in value)
    else:
        value = _item(kind, value)
    if not fits(value, kind):
        raise UsageError(f"{name} must be {wanted(kind)}, not {str(value)[:60]}")
    return each_item(value, kind, stored_item)
