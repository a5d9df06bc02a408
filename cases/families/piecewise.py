"""What the records of the activations' gradients and of the gated activations share."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cases.abi.call import Typing
from cases.abi.dtypes import convert
from cases.declaring.formula import Alternative
from cases.declaring.operator import Operator
from cases.declaring.record import operator
from cases.declaring.sizes import Known, by_name, names_taken_by
from cases.inputs.designed_rows import Batches, DesignedRows
from cases.inputs.levels import Level, by_level
from oracles.bounds import Value, sigmoid
from oracles.bounds import activations as steps
from oracles.bounds.activations import product
from oracles.elementwise.activations import GELU_GATES

Formula = Callable[..., Any]
Variant = Callable[[Formula], Formula]
"""Makes another legal formula of a record's own."""


class _ElementRows(DesignedRows):
    """Nothing is summed, so rows for accumulators and very long ones would show no more."""

    def own_batches(self, typing: Typing) -> dict[str, Batches]:
        return {name: each for name, each in super().own_batches(typing).items() if name == "scales"}

    def lengths(self, name: str, level: Level, is_usual: bool) -> tuple[int, ...]:
        return by_level(level, (300,), (7, 300, 4099), (1, 2, 7, 33, 256, 301, 4099, 70001))


def with_variants(name: str, *variants: Variant, **options: Any) -> Callable[[Formula], Operator]:
    """As `operator`. The list that a record joins gives its family."""

    def declare(formula: Formula) -> Operator:
        alternatives = [Alternative(variant(formula)) for variant in variants]
        defaults: dict[str, Any] = {"rows": _ElementRows(), "judged": {"alternatives": alternatives}}
        return operator(name, family="", **defaults | options)(formula)

    return declare


def _changing(change: Callable[[Known], Known]) -> Variant:
    def variant(formula: Formula) -> Formula:
        @functools.wraps(formula)
        def changed(*arguments: Any) -> Any:
            named = dict(zip(names_taken_by(formula), arguments, strict=True))
            return by_name(formula, named | change(named))

        return changed

    return variant


def instead(formula: Formula) -> Variant:
    return lambda own: formula


def reading(name: str, where: Callable[[Any], Any], value: float) -> Variant:
    """These elements of a tensor may give the result that this value gives."""
    return _changing(lambda named: {name: np.where(where(named[name]), value, named[name])})


def at_limits(name: str) -> Variant:
    """At Inf the formula is NaN, and its limit is right too."""
    return _changing(
        lambda named: {name: np.where(np.isinf(named[name]), np.clip(named[name], -1e3, 1e3), named[name])}
    )


def narrowed(*scalars: str) -> Variant:
    """torch casts a scalar that is only compared to self's dtype."""
    return _changing(
        lambda named: {each: convert(named[each], str(named["self"].dtype)).item() for each in scalars}
    )


def times_swish_slope(z: Value, *factors: Any) -> Value:
    """z is beta times x."""
    s = sigmoid(z)
    return product(s, 1 + z - z * s, *factors)


def gelu_slope(x: Value, approximate: int | str) -> Any:
    gate = GELU_GATES[approximate](x)
    if GELU_GATES[approximate] is steps.erf_gate:
        return gate + x * (np.exp(-0.5 * (x * x)) / math.sqrt(2 * math.pi))
    rise = 2 * steps.TANH_SCALE * (1 + 3 * steps.CUBIC * (x * x))
    return gate + product(x, gate, steps.one_less(gate), rise)
