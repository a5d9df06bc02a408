"""The record of an `operator`."""

from __future__ import annotations

import copy
import inspect
import keyword
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Any, TypeVar

from cases.abi.call import DATA_KINDS, Signature
from cases.abi.dtypes import DTYPES
from cases.declaring import record
from cases.declaring.attributes import Attribute, Axis, ForEach, OneOf, SizesOf
from cases.declaring.domains import Indices, Operand
from cases.declaring.formula import Formula
from cases.declaring.named_shapes import NamedShapes
from cases.declaring.operator import Operator
from cases.declaring.sizes import ITEMS, Pattern, Size, names_taken_by
from cases.errors import UsageError
from cases.families.own import FAMILY
from conformance.authoring import declarations
from conformance.authoring.conventions import (
    attribute_values,
    promise_of,
    ranks_of,
    require_known,
    typings_of,
)
from conformance.authoring.parts import Guard, OwnFormula, OwnShapes, Values

T = TypeVar("T")
_TAKEN = {
    name
    for decorator in (declarations.operator, record.operator)
    for name, each in inspect.signature(decorator).parameters.items()
    if each.kind == each.KEYWORD_ONLY
} | {*keyword.kwlist, "line", "form", "dtype", ITEMS}
_KINDS_OF = {Axis: ("int", "int32", "int8"), SizesOf: ("ints",), ForEach: ("ints",)}


def _with_guards(part: T, guard: Guard) -> T:
    twin = copy.copy(part)
    vars(twin).update({name: guard(each) for name, each in vars(part).items() if callable(each)})
    return twin


def _tensor(name: str, written: Any, guard: Guard) -> Operand:
    operand = Operand(written) if isinstance(written, str) or callable(written) else written
    if not isinstance(operand, Operand):
        raise UsageError(f'{name} is a tensor, so it needs a shape such as "*rows n"')
    return _with_guards(replace(operand, optional=operand.optional or name.endswith("Optional")), guard)


def _attribute(name: str, kind: str, written: Any, guard: Guard, parameters: Collection[str]) -> Attribute:
    up_to = None
    if isinstance(written, OneOf):
        given, up_to = written.given, written.up_to
        written = given[0] if given and callable(given[0]) else given
    if not isinstance(written, Attribute):
        taken = names_taken_by(written) if callable(written) else ()
        sizes = [each for each in taken if each not in {*parameters, *_TAKEN}]
        return Values(name, kind, written, guard, up_to, sizes)
    if kind not in _KINDS_OF.get(type(written), (kind,)):
        raise UsageError(f"the C type of {name} does not suit {type(written).__name__}")
    return _with_guards(written, guard)


def _size(name: str, written: Any, guard: Guard) -> Size:
    size = written if isinstance(written, Size) else Size(usual=written)
    usual = attribute_values(f"the size {name}", "int", size.usual)
    if not all(0 < each <= 2**24 for each in usual):
        raise UsageError(f"the size {name} needs values from 1 to {2**24:,}")
    if not all(each is None or callable(each) for each in (size.at_least, size.at_most)):
        raise UsageError(f"at_least and at_most take functions of other sizes; limit {name} with promised=")
    return _with_guards(replace(size, usual=usual, ranks=ranks_of(size.ranks)), guard)


def _check_sizes(shapes: NamedShapes) -> None:
    for form in shapes.forms:
        given = {
            *shapes.attributes,
            *shapes.derived,
            *(each for name in shapes.inputs for each in form[name].names),
        }
        for name, operand in shapes.tensors.items():
            if isinstance(operand, Indices) and isinstance(operand.below, str):
                require_known(f"below= of {name}", [operand.below], sorted(given))
        for name in shapes.outputs:
            for size in (size for size in form.get(name, Pattern(())).names if size not in given):
                raise UsageError(f"the shape of {name} has the size {size}, which no input has")


def named_record(
    options: dict[str, Any], formula: Callable[..., Any], signature: Signature, guard: Guard, page: str
) -> Operator:
    keywords = {name: f"{name}_" if name in _TAKEN else name for name in signature.kinds}
    written = options["parameters"]
    for name in (name for name in written if name not in keywords.values()):
        raise UsageError(f"{name}= is none of the parameters {', '.join(keywords.values())}")
    for name in (name for name in keywords.values() if name not in written):
        raise UsageError(
            f'{name}= is missing: give a tensor a shape such as "*rows n", or an attribute a list'
        )
    tensors = {name: _tensor(keywords[name], written[keywords[name]], guard) for name in signature.tensors}
    first = tensors[signature.input]
    if first.optional or callable(first.shape):
        raise UsageError(f"{signature.input} is the first input, so it needs named sizes and cannot be NULL")
    for name, each in tensors.items():
        require_known(f"varying= of {name}", each.varying.split(), str(each.shape).replace("*", " ").split())
    tied = {name: each.dtypes for name, each in tensors.items() if each.dtypes}
    typings = typings_of(signature, options["dtypes"], tied)
    for name in (name for name, each in tensors.items() if each.GUARDS_MEMORY):
        if any(DTYPES[typing[signature.typed.index(name)]].kind != "integer" for typing in typings):
            raise UsageError(f'{name} holds indices, so it needs a dtype such as dtype="int64"')
    parameters: dict[str, Any] = {
        own: replace(tensors[name], dtype=())
        if signature.kinds[name] in DATA_KINDS
        else _attribute(own, signature.kinds[name], written[own], guard, written)
        for name, own in keywords.items()
    }
    optional = [name for name, own in keywords.items() if getattr(parameters[own], "optional", False)]
    made = record.operator(
        signature.api.removeprefix("aclnn"),
        family=FAMILY,
        along=options["along"],
        sizes={name: _size(name, each, guard) for name, each in (options["sizes"] or {}).items()},
        derived={name: guard(each) for name, each in (options["derived"] or {}).items()},
        conditions=[_with_guards(each, guard) for each in options["conditions"]],
        options={"declared_typings": typings, "promise": promise_of(signature, typings, range(9), page)},
        **parameters,
    )(guard(formula))
    shapes, truths = made.shapes, made.truths
    assert isinstance(shapes, NamedShapes) and isinstance(truths, Formula)
    if options["ranks"] is None:  # few kernels take rank 0
        ranks = [rank for rank in made.ranks if rank] or [0]
    elif not (ranks := [rank for rank in ranks_of(options["ranks"]) if shapes.has_rank(rank)]):
        raise UsageError(f"the shape of {signature.input} has none of these ranks")
    own = OwnShapes(shapes.sizes, shapes.conditions, shapes.derived, views=bool(options["views"]))
    made = replace(
        made,
        shapes=own,
        truths=OwnFormula(truths.formula, truths.along, guard=guard),
        promise=promise_of(signature, typings, ranks, page, optional),
    )
    assert isinstance(made.shapes, NamedShapes)
    _check_sizes(made.shapes)
    return made
