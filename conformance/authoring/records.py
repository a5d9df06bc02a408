"""Turns a declaration into an operator's record, and says what is wrong with one that cannot be."""

from __future__ import annotations

import functools
import inspect
import math
import numbers
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cases.abi.call import PARAM_INVALID, PARAM_NULLPTR, POINTER_KINDS, Operands, Shape, Signature, Typing
from cases.abi.dtypes import DTYPES, FLOATS, Array, parse_dtype
from cases.abi.products import LINES
from cases.abi.promise import Fact, Promise
from cases.abi.stored import fits
from cases.declaring.operator import Operator
from cases.errors import UsageError
from cases.families.own import FAMILY
from cases.families.own_array import OwnArray
from cases.pages.releases import NEWEST, bundled
from cases.user_files import read_text
from conformance.authoring.declarations import Declaration
from conformance.authoring.elementwise import Guard, by_dtype, elementwise_record
from conformance.authoring.signatures import read_signature


def _signature(options: dict[str, Any], folder: Path) -> Signature:
    if options["header"]:
        return read_signature(read_text(folder / options["header"]), options["signature"])
    if not isinstance(options["signature"], str):
        raise UsageError("give the C prototype as the first argument, or header=FILE")
    return read_signature(options["signature"])


def _known_names(what: str, given: Mapping[str, Any], known: Sequence[str]) -> None:
    for name in (name for name in given if name not in known):
        raise UsageError(f"{what} names {name!r}, which is none of {', '.join(known) or 'the parameters'}")


def _typings(signature: Signature, dtypes: Any) -> tuple[Typing, ...]:
    """As in an OpDef, the nth dtypes of all tensors go together."""
    given = dict(dtypes) if isinstance(dtypes, Mapping) else {signature.input: dtypes}
    _known_names("dtypes", given, signature.typed)
    lists = {
        name: [parse_dtype(str(each)) for each in ([names] if isinstance(names, str) else names)]
        for name, names in given.items()
    }
    first = lists.get(signature.input)
    if not first or any(len(names) not in (1, len(first)) for names in lists.values()):
        raise UsageError(
            f"dtypes needs a list for {signature.input}; any other list has as many items, or one"
        )
    if any(DTYPES[name].kind == "complex" for names in lists.values() for name in names):
        raise UsageError("an operator of your own cannot take complex dtypes yet")
    columns = [
        lists.get(name, ["float32"] if signature.kinds[name] == "scalar" else first)
        for name in signature.typed
    ]
    return tuple(dict.fromkeys(tuple(each[k % len(each)] for each in columns) for k in range(len(first))))


def _promise(signature: Signature, typings: Sequence[Typing], ranks: range, page: str) -> Promise:
    """aclnn's conventions: 161001 for a NULL, and 161002 for a tensor of another dtype."""
    tensors = tuple(signature.named("in", "inout", "out"))
    required = tuple(name for name in signature.named(*POINTER_KINDS) if not name.endswith("Optional"))
    lists = zip(signature.typed, zip(*typings, strict=True), strict=True)
    facts = (
        *(Fact("dtypes", (name,), tuple(dict.fromkeys(dtypes))) for name, dtypes in lists),
        Fact("null", required, status=PARAM_NULLPTR),
        Fact("dtype", tensors, status=PARAM_INVALID),
        Fact("ranks", (signature.input,), tuple(map(str, ranks))),
        Fact("scalar-table"),
    )
    model = bundled(NEWEST).promise("aclnnAdds")
    assert model
    return Promise(signature, page, dict.fromkeys(LINES, True), facts, model.tensor_table, model.scalar_table)


def _options(name: str, kind: str, given: Any) -> Callable[[Shape], Sequence[Any]]:
    @functools.cache
    def options(shape: Shape) -> list[Any]:
        values = given(shape) if callable(given) else given
        if not isinstance(values, list | tuple | range) or not values:
            raise UsageError(f"arguments needs a list of the values of {name}, not {values!r}")
        if kind in ("float", "double", "scalar") and all(isinstance(each, numbers.Real) for each in values):
            return [float(np.float32(each) if kind == "float" else each) for each in values]
        values = [tuple(each) if isinstance(each, list) else each for each in values]
        for each in (each for each in values if not fits(each, kind)):
            raise UsageError(f"arguments: {name} cannot be {each!r}")
        return values

    return options


def record_of(declaration: Declaration, path: Path, guard: Guard) -> Operator:
    options = declaration.options
    signature = _signature(options, path.parent)
    try:
        inspect.signature(declaration.reference).bind(*signature.operands)
    except TypeError:
        raise UsageError(f"the reference must take {', '.join(signature.operands)}, in that order") from None
    except ValueError:
        pass  # a function written in C has no signature to check
    arguments = {
        name: guard(each) if callable(each) else each for name, each in (options["arguments"] or {}).items()
    }
    kinds, typings = signature.kinds, _typings(signature, options["dtypes"])
    free = ("in", "inout", "scalar") if declaration.is_elementwise else ("in", "inout")
    needed = [name for name in signature.operands if kinds[name] not in free]
    shaped = [name for name in signature.named("in") if name != signature.input and free[-1] != "scalar"]
    _known_names("arguments", arguments, needed + shaped)
    for name in (name for name in needed if name not in arguments):
        raise UsageError(f"say which values of {name} to test, as in arguments={{{name!r}: [...]}}")
    listed = list(options.get("ranks", range(9)))
    if not listed or listed != [rank for rank in range(9) if listed[0] <= rank <= listed[-1]]:
        raise UsageError("ranks takes consecutive numbers from 0 to 8, such as range(2, 5)")
    ranks = range(listed[0], listed[-1] + 1)
    common: dict[str, Any] = {
        "family": FAMILY,
        "promise": _promise(signature, typings, ranks, path.name),
        "declared_typings": typings,
        "views": bool(options["views"]),
        "all_ranks": ranks,
        "options": {name: _options(name, kinds[name], arguments[name]) for name in needed},
    }
    if declaration.is_elementwise:
        return elementwise_record(declaration, signature, guard, common)
    return _array(
        declaration, signature, guard, common, {name: arguments[name] for name in {*shaped} & {*arguments}}
    )


def results_of(signature: Signature, function: Callable[..., Any], operands: Operands) -> list[Array]:
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # as for the mean of an empty tensor
        result = function(*operands)
    results = [np.asarray(each) for each in (result if isinstance(result, tuple) else [result])]
    if len(results) != len(signature.outputs) or any(each.dtype.kind not in "biuf" for each in results):
        raise TypeError(f"it must return an array of numbers for each of {', '.join(signature.outputs)}")
    return results


def _array(
    declaration: Declaration,
    signature: Signature,
    guard: Guard,
    common: dict[str, Any],
    shapes: dict[str, Any],
) -> Operator:
    options = declaration.options
    bounds = [by_dtype(name, options[name], dict.fromkeys(FLOATS, 0)) for name in ("ulp", "rtol", "atol")]
    outputs = {
        each[signature.typed.index(name)] for each in common["declared_typings"] for name in signature.outputs
    }
    for dtype in sorted(outputs & {*FLOATS}):
        if not any(bound[dtype] for bound in bounds):
            raise UsageError(f"state a bound for {dtype} with ulp=, rtol= or atol=")
    for name in (name for name, each in shapes.items() if not callable(each)):
        raise UsageError(
            f"arguments: {name} is a tensor, so give a function from the first input's shape to its own"
        )
    low, high = map(float, options["values"])
    if not -math.inf < low < high < math.inf:
        raise UsageError("values takes the lowest and the highest input, such as (-8, 8)")

    def reference(*operands: Any) -> list[Array] | None:
        try:
            return results_of(signature, declaration.reference, operands)
        except ValueError:
            if all(np.size(each) for each in operands):
                raise
            return None

    return OwnArray(
        signature.api.removeprefix("aclnn"),
        reference=guard(reference),
        other_shapes={
            name: functools.partial(lambda make, shape: tuple(make(shape)), each)
            for name, each in shapes.items()
        },
        span=(low, high),
        allowance=lambda dtype: (bounds[0][dtype], bounds[1][dtype], bounds[2][dtype]),
        **common,
    )
