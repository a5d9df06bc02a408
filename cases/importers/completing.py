"""Fills in what a case file leaves to the operator."""

from __future__ import annotations

from cases.abi.call import Call, Tensor
from cases.declaring.domains import Indices
from cases.declaring.named_shapes import NamedShapes
from cases.declaring.operator import Operator
from cases.importers.recipe import Case, CaseFile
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
        domain, recipe = shapes.tensors[operator.own_name(name)], case.tensors.get(name)
        if not (isinstance(domain, Indices) and recipe and recipe.values.kind == "uniform"):
            continue
        if known := shapes.known_of(shaped_call(case)):
            last = domain.last(shapes.meanings(known))
            inside = [min(max(each, 0), last) for each in recipe.values.numbers]
            if inside != recipe.values.numbers:
                file.note(
                    msg("{name} is drawn only from the part of its range that holds valid indices", name=name)
                )
            recipe.values = recipe.values.model_copy(update={"numbers": inside})
