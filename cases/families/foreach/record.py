"""Makes the record of an operator of lists from that of one item, and states the rules about lists."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from cases.abi.call import LIST_KINDS, Call, Tensor
from cases.abi.dtypes import DTYPES
from cases.abi.products import Target
from cases.declaring.attributes import AnyNumber, Attribute, PerItem
from cases.declaring.condition_texts import WRONG_OUT_SHAPE
from cases.declaring.domains import Operand
from cases.declaring.named_shapes import Condition, NamedShapes
from cases.declaring.operator import Operator
from cases.declaring.sizes import ITEMS, Size
from cases.families.elementwise.power import holds
from cases.families.foreach.inputs import ItemInputs
from cases.families.foreach.items import MODE, ItemTruths
from cases.messages import msg
from cases.rules.expectation import Rule, always

LIST = Operand("*s", varying="s")
NUMBER, NUMBERS = AnyNumber(1), PerItem(1)
SINGLE = Operand("*one")
"""A tensor of one element, in any shape."""
ROW = Operand("*row")
"""A tensor with one element for each item."""

_COPY_CASTS = {("float32", "float16"), ("float32", "bfloat16"), ("float16", "float32")}


def over_lists(
    c_name: str,
    item: Operator,
    parameters: Mapping[str, Operand | Attribute],
    *,
    longest: int = 50,
    conditions: Sequence[Condition] = (),
    rules: Sequence[Rule] = (),
    **options: Any,
) -> Operator:
    """Each item is held to the truth of the record `item`, and gets its inputs.

    `longest` is the most items that a page, or else the vendor's tiling, allows.
    `options` may hold other `truths`, and the `finish` of `ItemInputs`.
    """
    counts = [
        *(_one_element(name) for name, each in parameters.items() if _shape_of(each) == SINGLE.shape),
        *(_one_for_each_item(name) for name, each in parameters.items() if _shape_of(each) == ROW.shape),
    ]
    shapes = NamedShapes(
        {ITEMS: Size(promised=longest)},
        [*counts, *conditions],
        rules=lambda operator: [*_rules(longest, operator), *rules],
    )
    truths = options.pop("truths", None) or ItemTruths(item)
    inputs = ItemInputs(item, longest, **options)
    return Operator(c_name, family="", parameters=parameters, shapes=shapes, truths=truths, inputs=inputs)


def _shape_of(parameter: Operand | Attribute) -> object:
    return parameter.shape if isinstance(parameter, Operand) else None


def _one_element(name: str) -> Condition:
    text = msg("{name} does not have exactly one element", name=name)
    return Condition(text, lambda one: math.prod(one) == 1, about=name)


def _one_for_each_item(name: str) -> Condition:
    text = msg("{name} does not have one element for each item", name=name)
    return Condition(text, lambda row, items: math.prod(row) == items, about=name)


def _rules(longest: int, operator: Operator) -> Iterator[Rule]:
    signature, facts = operator.signature, operator.facts

    def has_mixed_items(call: Call, target: Target) -> bool:
        lists = (call.args[name] or () for name in signature.named(*LIST_KINDS))
        return any(len({item.dtype for item in items}) > 1 for items in lists)

    def is_too_long(call: Call, target: Target) -> bool:
        return len(call[signature.input]) > longest

    def is_other_cast(call: Call, target: Target) -> bool:
        return len({*call.dtypes}) > 1 and call.dtypes not in _COPY_CASTS

    text = "the tensors of a list differ in dtype"
    yield Rule("mixed-items", text, has_mixed_items, unsafe=always, about_dtypes=True)
    if facts.has_condition("list-length"):
        yield Rule("list-length", "a list has too many items", is_too_long, unsafe=always)
    if facts.has_condition("copy-cast"):
        yield Rule(
            "copy-cast", "the page lists no such cast", is_other_cast, unsafe=always, about_dtypes=True
        )
    if "out" in signature.kinds:
        yield from _output_rules(operator)
    for name in {*signature.named("in", "scalar", "scalars")} - {MODE} if operator.is_elementwise else ():
        text = msg("{name}'s dtype does not go with that of the lists", name=name)
        applies = functools.partial(_has_unfit_dtype, operator, name)
        yield Rule("scalar-kind", text, applies, unsafe=always, about_dtypes=True, by_outline=True)
    if facts.has_condition("scalar-range"):
        yield Rule("scalar-range", "scalar lies outside the range of the lists' dtype", _is_out_of_range)


def _output_rules(operator: Operator) -> Iterator[Rule]:
    """The pages allow an output that is larger than its input, and do not say what it then holds."""

    def pairs(call: Call) -> Iterator[tuple[Tensor, Tensor]]:
        return zip(call[call.signature.input], call["out"], strict=False)

    def has_no_room(call: Call, target: Target) -> bool:
        return any(out.size < x.size if operator.is_elementwise else out.size != 1 for x, out in pairs(call))

    def has_other_shape(call: Call, target: Target) -> bool:
        return any(out.shape != x.shape and out.size >= x.size for x, out in pairs(call))

    def has_other_length(call: Call, target: Target) -> bool:
        return len(call[call.signature.input]) != len(call["out"])

    yield Rule("out-shape", WRONG_OUT_SHAPE, has_no_room, unsafe=always)
    yield Rule("out-length", "out has more or fewer items than the input", has_other_length, unsafe=always)
    if operator.is_elementwise:
        yield Rule("roomy-out", WRONG_OUT_SHAPE, has_other_shape, unsafe=always)


def _has_unfit_dtype(operator: Operator, name: str, call: Call, target: Target) -> bool:
    """Integers go with integers. A float16 scalar is for float16 lists alone."""
    own, dtype = call.dtype_of(name), call.input.dtype
    is_listed = own in operator.facts.dtypes[name]
    return is_listed and (DTYPES[own].kind != DTYPES[dtype].kind or own == "float16" != dtype)


def _is_out_of_range(call: Call, target: Target) -> bool:
    return not holds(call.input.dtype, call["scalar"].value)
