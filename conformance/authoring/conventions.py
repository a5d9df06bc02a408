"""What a page would say about a user's operator: its dtypes, ranks and statuses, by aclnn's conventions."""

from __future__ import annotations

import numbers
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from cases.abi.call import PARAM_INVALID, PARAM_NULLPTR, POINTER_KINDS, Signature, Typing
from cases.abi.dtypes import DTYPES, parse_dtype
from cases.abi.products import LINES
from cases.abi.promise import Fact, Promise
from cases.abi.stored import fits
from cases.errors import UsageError
from cases.pages.releases import NEWEST, bundled


def require_known(what: str, given: Collection[str], known: Sequence[str]) -> None:
    for name in (name for name in given if name not in known):
        raise UsageError(f"{what} names {name!r}, which is none of {', '.join(known) or 'the parameters'}")


def typings_of(
    signature: Signature, dtypes: Any, tied: Mapping[str, Sequence[str]] | None = None
) -> tuple[Typing, ...]:
    """As in an OpDef, the nth dtypes of all tensors go together.

    `tied` holds what `dtype=` says of a tensor: dtypes, or the parameters whose dtype it shares.
    """
    given, tied = dict(dtypes) if isinstance(dtypes, Mapping) else {signature.input: dtypes}, tied or {}
    require_known("dtypes", given, signature.typed)
    lists = {
        name: [parse_dtype(str(each)) for each in ([names] if isinstance(names, str) else names)]
        for name, names in given.items()
    }
    first = lists.get(signature.input)
    if not first or any(len(names) not in (1, len(first)) for names in lists.values()):
        raise UsageError(
            f"dtypes needs a list for {signature.input}; any other list has as many items, or one"
        )
    for name in lists.keys() & tied.keys():
        raise UsageError(f"both dtypes and dtype= give the dtype of {name}; keep one")
    rows = [{name: each[k % len(each)] for name, each in lists.items()} for k in range(len(first))]
    for name in (name for name in signature.typed if name not in lists and name not in tied):
        is_scalar = signature.kinds[name] == "scalar"
        rows = [row | {name: "float32" if is_scalar else row[signature.input]} for row in rows]
    for name, choices in tied.items():
        for later in {*choices} & tied.keys() - rows[0].keys():
            raise UsageError(f"{name} takes its dtype from {later}, which must then come before it")
        rows = [row | {name: row.get(each) or parse_dtype(each)} for row in rows for each in choices]
    if any(DTYPES[dtype].kind == "complex" for row in rows for dtype in row.values()):
        raise UsageError("an operator of your own cannot take complex dtypes yet")
    return tuple(dict.fromkeys(tuple(row[name] for name in signature.typed) for row in rows))


def ranks_of(given: Sequence[int]) -> range:
    listed = list(given)
    if not listed or listed != [rank for rank in range(9) if listed[0] <= rank <= listed[-1]]:
        raise UsageError("ranks takes consecutive numbers from 0 to 8, such as range(2, 5)")
    return range(listed[0], listed[-1] + 1)


def attribute_values(name: str, kind: str, values: Any) -> list[Any]:
    """As a call holds them."""

    def held(value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if kind in ("float", "double", "scalar") and isinstance(value, numbers.Real):
            return float(np.float32(value) if kind == "float" else value)
        if kind in ("ints", "floats", "bools") and isinstance(value, list | tuple | range):
            return tuple(attribute_values(name, kind.removesuffix("s"), value))
        if not (isinstance(value, str) if kind == "string" else fits(value, kind)):
            raise UsageError(f"{name} cannot be {value!r}")
        return value

    if not isinstance(values, list | tuple | range):
        raise UsageError(f"{name} needs a list of its values, not {values!r}")
    return [None if each is None and kind in POINTER_KINDS else held(each) for each in values]


def promise_of(
    signature: Signature,
    typings: Sequence[Typing],
    ranks: Sequence[int],
    page: str,
    optional: Collection[str] = (),
) -> Promise:
    """161001 for a NULL, and 161002 for a tensor of another dtype."""
    pointers = signature.named(*POINTER_KINDS)
    required = tuple(name for name in pointers if name not in optional and not name.endswith("Optional"))
    lists = zip(signature.typed, zip(*typings, strict=True), strict=True)
    facts = (
        *(Fact("dtypes", (name,), tuple(dict.fromkeys(dtypes))) for name, dtypes in lists),
        Fact("null", required, status=PARAM_NULLPTR),
        Fact("dtype", tuple(signature.tensors), status=PARAM_INVALID),
        Fact("ranks", (signature.input,), tuple(map(str, ranks))),
        Fact("scalar-table"),
    )
    model = bundled(NEWEST).promise("aclnnAdds")
    assert model
    return Promise(signature, page, dict.fromkeys(LINES, True), facts, model.tensor_table, model.scalar_table)
