"""A record whose page leaves a kernel several ways to compute."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

from cases.declaring.formula import Alternative
from cases.declaring.operator import Operator
from cases.declaring.record import operator

Declare = Callable[[Callable[..., Any]], Operator]


def with_ways(c_name: str, *ways: Any, judged: Mapping[str, Any] | None = None, **record: Any) -> Declare:
    """As `operator`. With `ways`, the formula takes one of them first, and each gives a right result."""

    def declare(formula: Callable[..., Any]) -> Operator:
        formulas: list[Callable[..., Any]] = [functools.partial(formula, way) for way in ways]
        first, *others = formulas or [formula]
        own = dict(judged or {})
        own["alternatives"] = [*map(Alternative, others), *own.get("alternatives", ())]
        return operator(c_name, judged=own, **record)(first)

    return declare
