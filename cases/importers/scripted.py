"""Stands in for the script of an ATK case, which replaces some of the case's arguments before the call.

Such arguments are only placeholders in the file: indices, saved statistics, a size that follows from others.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from cases.declaring.domains import Between, Operand
from cases.declaring.named_shapes import NamedShapes
from cases.declaring.operator import Operator
from cases.declaring.size_drawing import SizeDrawing
from cases.declaring.sizes import names_taken_by
from cases.families.indexing.domains import Derived
from cases.importers.completing import shaped_call
from cases.importers.recipe import Case, TensorRecipe
from cases.inputs.randomness import First


def replace_placeholders(case: Case, operator: Operator) -> list[str]:
    """Changes only what keeps the case from being valid, and returns the names. It has no outputs yet."""
    shapes = operator.shapes
    if not isinstance(shapes, NamedShapes) or shapes.lead in shapes.lists:
        return []
    recipes, changed = {}, _outside_the_mode(case, operator)
    case.tensors |= dict.fromkeys(changed)
    for name in operator.signature.inputs:
        domain, recipe = shapes.tensors.get(operator.own_name(name)), case.tensors.get(name)
        if not domain or not recipe or name == operator.signature.input:
            continue
        if domain.left_out and not names_taken_by(domain.left_out) and domain.left_out():
            case.tensors[name] = None
            changed.append(name)
        elif _is_auxiliary(domain):
            recipes[name] = recipe
    for name, recipe in recipes.items():
        if recipe.dtype not in operator.facts.dtypes.get(name, [recipe.dtype]):
            typing = operator.typing_for(case.dtypes()[0])
            recipe.dtype = operator.dtypes_by_name(typing)[operator.own_name(name)] or recipe.dtype
            changed.append(name)
    given = dict(zip(operator.signature.operands, shaped_call(case).operands, strict=True))
    if any(shapes.flaws(tuple(given.values()))):
        changed += [*_derive(case, given, shapes)] or _reshape(recipes, given, shapes)
    return changed


def _outside_the_mode(case: Case, operator: Operator) -> list[str]:
    """The tensors that the fullest mode which fits the case has no use for."""
    signature = operator.signature
    given = {name: each for name in signature.inputs if (each := case.tensors.get(name))}
    usable = {(name, each.dtype) for name, each in given.items() if 0 not in each.shape}
    modes = (zip(signature.typed, typing, strict=True) for typing in operator.mode_typings)
    inputs = ({name: dtype for name, dtype in mode if dtype and name in signature.inputs} for mode in modes)
    fullest = max((each for each in inputs if each.items() <= usable), key=len, default=given)
    return [name for name in given if name not in fullest]


def _is_auxiliary(domain: Operand) -> bool:
    return bool(domain.saved) or type(domain) not in (Operand, Between)


def _derive(case: Case, given: dict[str, Any], shapes: NamedShapes) -> Iterator[str]:
    for name, attribute in shapes.attributes.items():
        if isinstance(attribute, Derived) and [*shapes.flaws(tuple(given.values()))] == [name]:
            known = shapes.hints(dict(zip(shapes.operand_names, given.values(), strict=True)))
            case.attributes[name] = given[name] = attribute.values(known)[0]
            yield name


def _reshape(recipes: dict[str, TensorRecipe], given: dict[str, Any], shapes: NamedShapes) -> list[str]:
    """The other arguments decide the shape of one of these tensors, or else of all."""
    operator = shapes.operator
    own = {operator.own_name(name): each for name, each in given.items()}
    dtypes = operator.dtypes_by_name(operator.typing_for(own[shapes.lead].dtype.name))
    for names in filter(None, (*([name] for name in recipes), list(recipes))):
        wish = shapes.hints(own | dict.fromkeys(map(operator.own_name, names))) | {"absent": set[str]()}
        if not (known := SizeDrawing(shapes).around(own[shapes.lead].shape, dtypes, First(), wish)):
            continue
        wanted = {name: shapes.shapes_of(operator.own_name(name), known)[0] for name in names}
        blanks = {name: np.broadcast_to(np.zeros((), given[name].dtype), wanted[name]) for name in names}
        if not any(shapes.flaws(tuple((given | blanks).values()))):
            changed = [name for name in names if recipes[name].shape != wanted[name]]
            for name in changed:
                recipes[name].shape = wanted[name]
            return changed
    return []
