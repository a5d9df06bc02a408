"""Fills in what a case file leaves to the operator."""

from __future__ import annotations

import numpy as np

from cases.abi.call import Call, Tensor
from cases.abi.dtypes import raw
from cases.declaring.domains import Indices
from cases.declaring.named_shapes import NamedShapes
from cases.declaring.operator import Operator
from cases.declaring.sizes import by_name
from cases.importers.recipe import Case, CaseFile
from cases.inputs.layouts import fill
from cases.inputs.randomness import Stream
from cases.messages import msg


def shaped_call(case: Case) -> Call:
    """Only its descriptors count, so one element stands for each tensor."""
    recipes = {key: each for key, each in case.tensors.items() if each}
    small = {
        key: each.model_copy(update={"shape": (), "strides": (), "offset": 0, "storage_size": 1})
        for key, each in recipes.items()
    }
    call = case.model_copy(update={"tensors": small}).call(Stream(case.name))
    call = Call(call.signature, dict.fromkeys(call.signature.kinds) | dict(call.args))
    return call.with_tensors(
        {
            key: Tensor(each.dtype, recipes[key].shape, (0,) * len(recipes[key].shape), 0, each.storage)
            for key, each in call.tensors.items()
        }
    )


def complete(case: Case, operator: Operator, file: CaseFile) -> None:
    """A tensor without a format gets that of a valid call, and indices are drawn inside their domain."""
    for key, recipe in case.tensors.items():
        if recipe and key.partition("[")[0] in case.signature.tensors and not recipe.format:
            recipe.format = operator.format_of(key, len(recipe.shape))
    shapes = operator.shapes
    if not isinstance(shapes, NamedShapes) or not case.tensors:
        return
    for name in case.signature.inputs:
        domain, recipe = shapes.tensors.get(operator.own_name(name)), case.tensors.get(name)
        if domain and domain.saved and recipe and recipe.values.kind != "listed":
            file.note(msg("{name} is computed from the other inputs, as a forward call leaves it", name=name))
        if not (isinstance(domain, Indices) and recipe and recipe.values.kind == "uniform"):
            continue
        if known := shapes.known_of(shaped_call(case)):
            last = domain.last(meanings := shapes.meanings(known))
            first = -last - 1 if by_name(domain.negative, meanings) else 0
            inside = [min(max(each, first), last) for each in recipe.values.numbers]
            if inside != recipe.values.numbers:
                file.note(
                    msg("{name} is drawn only from the part of its range that holds valid indices", name=name)
                )
            recipe.values = recipe.values.model_copy(update={"numbers": inside})


def _has_a_result(call: Call, operator: Operator) -> bool:
    needed = {*call.signature.operands} - {*operator.optional_names}
    if any(call.args[name] is None for name in needed) or () in map(
        call.args.get, call.signature.input_lists
    ):
        return False
    return not operator.stage_1_expectation(call).broken and not any(operator.shapes.flaws(call.operands))


def drawn_call(case: Case, operator: Operator, stream: Stream) -> tuple[Call, list[str]]:
    """The case's call, and the inputs whose values had to be replaced.

    Those are the values that no call may hold, and what a forward call leaves to its gradient. The vendor's
    scripts replace them too. Values that the file lists one by one are kept.
    """
    call, signature = case.call(stream), operator.signature
    if not _has_a_result(call, operator):
        return call, []
    operands = operator.inputs.without_undefined(call.typing, call.operands)
    fitted = dict(zip(signature.operands, operands, strict=True))
    changes = {}
    for key, tensor in call.inputs.items():
        name, _, index = key.rstrip("]").partition("[")
        values, recipe = fitted[name][int(index)] if index else fitted[name], case.tensors[key]
        if recipe and recipe.values.kind != "listed" and not np.array_equal(raw(values), raw(tensor.view())):
            changes[key] = fill(tensor.copy(), values)
    return call.with_tensors(changes), list(changes)
