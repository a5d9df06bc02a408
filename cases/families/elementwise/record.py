"""Operators whose result at each place is a function of their broadcast operands' elements there."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import Any

from cases.declaring.operator import Operator
from cases.families.elementwise.inputs import ElementwiseInputs
from cases.families.elementwise.shapes import Broadcast
from cases.families.elementwise.truths import Elementwise, FunctionOf
from oracles.functions import Function


def elementwise(
    name: str,
    function: Function | FunctionOf,
    inputs: type[ElementwiseInputs] = ElementwiseInputs,
    family: str = "",
    **options: Any,
) -> Operator:
    """Each option is a field of `Broadcast`, of `Elementwise`, of `inputs` or of `Operator`."""

    def made(part: type[Any], *given: Any) -> Any:
        return part(
            *given, **{each.name: options.pop(each.name) for each in fields(part) if each.name in options}
        )

    parts = {"shapes": made(Broadcast), "truths": made(Elementwise, function), "inputs": made(inputs)}
    return Operator(name, family=family, **parts, **options)


def in_family(family: str, *records: Operator) -> list[Operator]:
    return [replace(record, family=family) for record in records]
