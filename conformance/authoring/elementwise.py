"""The record of an `elementwise_operator`."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape, Signature
from cases.abi.dtypes import FLOATS, parse_dtype
from cases.declaring.operator import Operator
from cases.errors import UsageError
from cases.families.elementwise.record import elementwise
from cases.families.elementwise.truths import Elementwise
from cases.families.elementwise.unary import unary
from cases.families.own import UNEQUAL_SHAPES, OwnInputs, declared_rules
from cases.policy.profiles import DEFAULT_LIMITS
from cases.rules.expectation import SILENT, Rule, always
from conformance.authoring.declarations import Declaration
from conformance.authoring.parts import Guard
from oracles.elementwise.tabulated import Tabulated
from oracles.functions import Function
from oracles.limits import Limits

Options = Mapping[str, Callable[[Shape], Sequence[Any]]]
"""For each attribute, given the first input's shape, the values to test."""


@dataclass(frozen=True)
class _StatedLimits(Limits):
    by_dtype: Mapping[str, float] = field(default_factory=dict)

    def of(self, dtype: str) -> float:
        return self.by_dtype[dtype]


def by_dtype(what: str, given: Any, default: Mapping[str, float]) -> dict[str, float]:
    stated = (
        given if isinstance(given, Mapping) else dict.fromkeys(FLOATS if given is not None else (), given)
    )
    if not all(isinstance(each, numbers.Real) and 0 <= float(each) < math.inf for each in stated.values()):
        raise UsageError(f"{what} takes a number of 0 or more, or one for each dtype, not {given!r}")
    return {**default, **{parse_dtype(dtype): float(each) for dtype, each in stated.items()}}


def elementwise_record(
    declaration: Declaration, signature: Signature, guard: Guard, arguments: Options, common: dict[str, Any]
) -> Operator:
    options, name = declaration.options, signature.api.removeprefix("aclnn")
    if len(signature.outputs) > 1 or not {*FLOATS}.issuperset(sum(common["declared_typings"], ())):
        raise UsageError("an elementwise operator has one output and float dtypes; use array_operator")
    ulp = by_dtype("ulp", options["ulp"], DEFAULT_LIMITS)
    if min(ulp.values()) < 0.5:
        raise UsageError("ulp must be 0.5 or more, since correct rounding alone scores up to 0.5")
    atol = by_dtype("atol", options["atol"], dict.fromkeys(FLOATS, 0))
    attributes = [signature.operands.index(each) for each in arguments]

    def with_attributes(function: Callable[..., Any], values: tuple[Any, ...]) -> Callable[..., Any]:
        def call(*data: Any) -> Any:
            operands = list(data)
            for position, value in zip(attributes, values, strict=True):
                operands.insert(position, value)
            return function(*operands)

        return guard(call)

    @functools.cache
    def function_for(*values: Any) -> Function:
        return Tabulated(with_attributes(declaration.reference, values)).function(
            name,
            options["fast"] and with_attributes(options["fast"], values),
            slack=(lambda fmt, *x: np.full(x[0].shape, atol[fmt.name])) if any(atol.values()) else None,
        )

    def maker(truths: Elementwise, call: Call) -> Function:
        return function_for(*(call.operands[position] for position in attributes))

    def other_value(call: Call, target: object) -> bool:
        whole = (each for each in arguments if signature.kinds[each] not in ("float", "double"))
        return any(call[each] not in arguments[each](call.input.shape) for each in whole)

    unlisted = Rule("argument", "an argument has a value that was not declared", other_value, SILENT, always)
    common |= {
        "limits": _StatedLimits(ulp["float16"], ulp["float32"], ulp["float64"], "as declared", by_dtype=ulp),
        "attributes": [values(()) for values in arguments.values()],
        "rules": lambda truths: [unlisted, *declared_rules(truths.operator, bool(options["views"]))],
        "any_output": True,
    }
    function = maker if attributes else function_for()
    if len(signature.operands) - len(attributes) == 1:
        return unary(name, function, **common)
    if not options["broadcasts"]:
        common["possible_flaws"] = [UNEQUAL_SHAPES]
    return elementwise(
        name, function, OwnInputs, broadcasts=options["broadcasts"], is_fast=bool(options["fast"]), **common
    )
