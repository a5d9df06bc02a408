"""Turns a declaration into an operator's record, and says what is wrong with one that cannot be."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from cases.abi.call import LIST_KINDS, Shape, Signature
from cases.declaring.operator import Operator
from cases.errors import UsageError
from cases.families.own import FAMILY
from cases.user_files import read_text
from conformance.authoring.arrays import array_record
from conformance.authoring.conventions import (
    attribute_values,
    promise_of,
    ranks_of,
    require_known,
    typings_of,
)
from conformance.authoring.declarations import Declaration
from conformance.authoring.elementwise import elementwise_record
from conformance.authoring.named import named_record
from conformance.authoring.parts import Guard
from conformance.authoring.signatures import read_signature


def _signature(options: dict[str, Any], folder: Path) -> Signature:
    if options["header"]:
        return read_signature(read_text(folder / options["header"]), options["signature"])
    if not isinstance(options["signature"], str):
        raise UsageError("give the C prototype as the first argument, or header=FILE")
    return read_signature(options["signature"])


def _options(name: str, kind: str, given: Any, guard: Guard) -> Callable[[Shape], Sequence[Any]]:
    def options(shape: Shape) -> list[Any]:
        if not (values := attribute_values(name, kind, given(shape) if callable(given) else given)):
            raise UsageError(f"{name} needs at least one value")
        return values

    return functools.cache(guard(options))


def _attributes(declaration: Declaration, signature: Signature) -> list[str]:
    """For the two forms that have `arguments`, and whose reference takes the operands in their order."""
    for name in signature.named(*LIST_KINDS):
        raise UsageError(f"{name} is a list of tensors, so declare the operator with @operator")
    try:
        inspect.signature(declaration.reference).bind(*signature.operands)
    except TypeError:
        raise UsageError(f"the reference must take {', '.join(signature.operands)}, in that order") from None
    except ValueError:
        pass  # a function written in C has no signature to check
    attributes = [name for name in signature.operands if name not in signature.inputs]
    shaped = [name for name in signature.named("in") if name != signature.input]
    if declaration.is_elementwise:
        attributes, shaped = [name for name in attributes if signature.kinds[name] != "scalar"], []
    arguments = declaration.options["arguments"] or {}
    require_known("arguments", arguments, attributes + shaped)
    for name in (name for name in attributes if name not in arguments):
        raise UsageError(f"say which values of {name} to test, as in arguments={{{name!r}: [...]}}")
    return attributes


def record_of(declaration: Declaration, path: Path, guard: Guard) -> Operator:
    options = declaration.options
    signature = _signature(options, path.parent)
    if declaration.form == "record":
        return named_record(options, declaration.reference, signature, guard, path.name)
    attributes = _attributes(declaration, signature)
    typings, ranks = typings_of(signature, options["dtypes"]), ranks_of(options.get("ranks", range(9)))
    common: dict[str, Any] = {
        "family": FAMILY,
        "promise": promise_of(signature, typings, ranks, path.name),
        "declared_typings": typings,
        "all_ranks": ranks,
    }
    if declaration.form == "array":
        return array_record(options, declaration.reference, signature, guard, ranks, **common)
    arguments = {
        name: _options(name, signature.kinds[name], options["arguments"][name], guard) for name in attributes
    }
    return elementwise_record(declaration, signature, guard, arguments, common)
