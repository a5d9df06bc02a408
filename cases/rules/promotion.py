"""The vendor's rules for mixing dtypes. The tables come from the pages."""

from __future__ import annotations

from collections.abc import Iterable

from cases.abi.call import Call, NullArgument, Scalar
from cases.abi.dtypes import DTYPES, UNDEFINED
from cases.abi.promise import Promise

_CAST_ORDER = ("bool", "integer", "float", "complex")


def can_cast(source: str, target: str) -> bool:
    return _CAST_ORDER.index(DTYPES[source].kind) <= _CAST_ORDER.index(DTYPES[target].kind)


def dtypes_in(call: Call, name: str) -> list[str]:
    """Of a tensor, a list's items, a scalar or a dtype argument. NULL and ACL_DT_UNDEFINED have none."""
    value = call.args[name]
    if value is None or value == UNDEFINED:
        return []
    return (
        [value]
        if isinstance(value, str)
        else [each.dtype for each in (value if isinstance(value, tuple) else [value])]
    )


def combined(promise: Promise, tensors: Iterable[str], scalars: Iterable[str] = ()) -> str | None:
    """None if the tables do not let these dtypes meet."""
    result = ""
    for table, dtypes in ((promise.tensor_table, tensors), (promise.scalar_table, scalars)):
        for dtype in dtypes:
            result = table.get(result, {}).get(dtype, "?") if result and result != dtype else dtype
            if result == "?":
                return None
    if not result:
        raise NullArgument("every argument")
    return result


def promoted(promise: Promise, call: Call, names: Iterable[str], scalar_table: bool) -> str | None:
    tensors: list[str] = []
    scalars: list[str] = []
    for name in names:
        (scalars if scalar_table and isinstance(call.args[name], Scalar) else tensors).extend(
            dtypes_in(call, name)
        )
    return combined(promise, tensors, scalars)
