"""A record whose page leaves a kernel several ways to compute."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from cases.declaring.formula import Alternative
from cases.declaring.operator import Operator
from cases.declaring.record import operator
from oracles.bounds import Arithmetic, Value
from oracles.formats import FLOAT32, FLOAT64, Format

Declare = Callable[[Callable[..., Any]], Operator]
_LOWERED = {FLOAT32: Format("float32", 24, -126, 111), FLOAT64: Format("float64", 53, -1022, 1007)}
_HEADROOM = {Arithmetic.of(usual): Arithmetic(lowered, lowered) for usual, lowered in _LOWERED.items()}


def on_tensors(change: Callable[[Value], Any], formula: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    return formula(*(change(each) if isinstance(each, Value) else each for each in arguments))


def with_headroom(formula: Callable[..., Any]) -> Callable[..., Any]:
    """It leaves a result open if some step comes within 2^16 of an overflow."""

    def lowered(x: Value) -> Value:
        return replace(x, arithmetic=_HEADROOM[x.arithmetic]) if x.arithmetic in _HEADROOM else x

    return functools.wraps(formula)(lambda *arguments: on_tensors(lowered, formula, arguments))


def with_ways(
    c_name: str, *ways: Any, regrouped: bool = False, judged: Mapping[str, Any] | None = None, **record: Any
) -> Declare:
    """As `operator`. With `ways`, the formula takes one of them first, and each gives a right result.

    With `regrouped`, sound kernels apply its factors in many orders, and some overflow sooner than others.
    """

    def declare(formula: Callable[..., Any]) -> Operator:
        formulas: list[Callable[..., Any]] = [functools.partial(formula, way) for way in ways]
        first, *others = formulas or [formula]
        others += [with_headroom(first)] if regrouped else []
        own = dict(judged or {})
        own["alternatives"] = [*map(Alternative, others), *own.get("alternatives", ())]
        return operator(c_name, judged=own, **record)(first)

    return declare
