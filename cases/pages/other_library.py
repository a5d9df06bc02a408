"""Adapts a page's promise to a library that is not aclnn, and that declares its own dtypes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from cases.abi.call import PARAM_INVALID
from cases.abi.dtypes import DTYPES
from cases.abi.products import LINES
from cases.abi.promise import Fact, Promise

_OF_THE_PRODUCT = ("dtypes", "more-dtypes", "no-dtypes", "accurate", "no-mix", "unread")


def _widened(listed: Sequence[str], declared: Sequence[str]) -> tuple[str, ...]:
    """With each declared dtype of a kind that the page lists. An index or a mask keeps its own list."""
    kinds = [DTYPES[name].kind for name in listed if name in DTYPES]
    is_data = "float" in kinds or kinds.count("integer") > 2
    return tuple(
        name
        for name in declared
        if name in listed or (is_data and name in DTYPES and DTYPES[name].kind in kinds)
    )


def with_declared_dtypes(promise: Promise, line: str, declared: Sequence[str]) -> Promise:
    own, signature = promise.on(line), promise.signature
    facts = [
        replace(fact, products=(), values=() if fact.kind == "promoted-dtype" else fact.values)
        for fact in own.facts
        if fact.kind not in _OF_THE_PRODUCT
    ]
    # Some pages list only the dtypes that the inputs may be promoted to.
    lists = (fact.values for fact in own.of_kind("promoted-dtype") if fact.values)
    promoted = dict(zip([signature.input], lists, strict=False))
    for name, listed in (promoted | own.dtypes).items():
        widened = _widened(listed, declared)
        is_index = name != signature.input and {*listed} <= {"int32", "int64", "bool"}
        if signature.kinds[name] == "scalar" or is_index or (name != signature.input and not widened):
            widened = tuple(dict.fromkeys([*listed, *widened]))
        # The status only keeps the other dtypes from being sent.
        facts += [Fact("dtypes", (name,), widened), Fact("dtype", (name,), status=PARAM_INVALID)]
    return replace(promise, supported=dict.fromkeys(LINES, True), facts=tuple(facts))
