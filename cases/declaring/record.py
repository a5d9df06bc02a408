"""`@operator`, which makes a record of a formula, and checks it for mistakes."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from cases.declaring.attributes import Attribute, Axis, OneOf
from cases.declaring.domains import Operand
from cases.declaring.formula import Formula
from cases.declaring.list_inputs import AlongTheList
from cases.declaring.named_inputs import Example, NamedInputs
from cases.declaring.named_shapes import Condition, NamedShapes
from cases.declaring.operator import Operator
from cases.declaring.sizes import ITEMS, Known, Pattern, Size, Slot, names_taken_by
from cases.errors import UsageError
from cases.inputs.designed_rows import DesignedRows
from cases.rules.expectation import Rule

Parameter = Operand | Attribute
_ALWAYS_KNOWN = ("line", "aclnn", "dtypes", "dtype", "form", "absent", "drawn", ITEMS)
_RESERVED = (*_ALWAYS_KNOWN[:-1], "places", "fitting", "lengths")


def operator(
    c_name: str,
    /,
    *,
    family: str,
    along: str | None = None,
    sizes: Mapping[str, Size] | None = None,
    derived: Mapping[str, Callable[..., Any]] | None = None,
    defaults: Mapping[str, Any] | None = None,
    conditions: Sequence[Condition | Rule] = (),
    copies: Callable[..., bool] = lambda: False,
    rows: DesignedRows | None = None,
    rules: Callable[[Operator], Iterable[Rule]] = lambda operator: (),
    examples: Sequence[Example] = (),
    in_place_forms: int | None = None,
    judged: Mapping[str, Any] | None = None,
    options: Mapping[str, Any] | None = None,
    **parameters: Any,
) -> Callable[[Callable[..., Any]], Operator]:
    """Each parameter of the entry point gets a keyword. docs/adding-an-operator.md has a worked example.

    `along` names the sizes along which the formula combines elements, besides those that an Axis names.
    `rules` gives further conditions, which depend on the entry point's page.
    `judged` holds further fields of the Formula.
    `options` holds further fields of the Operator, or `inputs` in place of those that the sizes give.
    """

    def declare(formula: Callable[..., Any]) -> Operator:
        declared = {name: _parameter(name, each) for name, each in parameters.items()}
        on_sizes = [each for each in conditions if isinstance(each, Condition)]
        on_calls = [each for each in conditions if isinstance(each, Rule)]
        named = NamedShapes(
            sizes or {},
            on_sizes,
            derived or {},
            lambda bound: [*on_calls, *rules(bound)],
            in_place_forms,
            defaults or {},
        )
        _check(declared, named, (along or "").split(), [formula, copies])
        combined = functools.partial(_combined, (along or "").split(), declared)
        is_stated = along is not None or any(isinstance(each, Axis) for each in declared.values())
        inputs = AlongTheList if along == ITEMS else NamedInputs
        return Operator(
            c_name,
            family=family,
            parameters=declared,
            shapes=named,
            truths=Formula(formula, combined if is_stated else None, copies, **(judged or {})),
            **{"inputs": inputs(combined, rows or DesignedRows(), examples), **(options or {})},
        )

    return declare


def _parameter(name: str, written: Any) -> Parameter:
    """A text or a function is a tensor's shape, and a list holds an attribute's values."""
    if isinstance(written, Operand | Attribute):
        return written
    if isinstance(written, list | tuple | range) and len(written):
        return OneOf(*(tuple(each) if isinstance(each, list) else each for each in written))
    if isinstance(written, str) or callable(written):
        return Operand(written)
    raise UsageError(f'{name} needs a shape such as "*rows n", or a list of values, not {written!r}')


def _combined(names: Sequence[str], declared: Mapping[str, Parameter], known: Known) -> Iterator[Slot]:
    for name in (name for name in names if name in known):
        is_run = isinstance(known[name], tuple)
        yield from [(name, axis) for axis in range(len(known[name]))] if is_run else [(name, None)]
    for name, each in declared.items():
        if isinstance(each, Axis):
            yield from each.slots(known[name], known)


def _check(
    declared: Mapping[str, Parameter],
    named: NamedShapes,
    along: Sequence[str],
    functions: list[Callable[..., Any]],
) -> None:
    functions += [*named.derived.values(), *(each.holds for each in named.conditions)]
    signs: dict[str, str] = {}
    for name, operand in declared.items():
        if not isinstance(operand, Operand):
            continue
        if callable(operand.shape):
            functions.append(operand.shape)
            continue
        try:
            words = [word for text in operand.shape.split("|") for word in Pattern.of(text).words]
        except UsageError as error:
            raise UsageError(f"the shape of {name}: {error}") from None
        for word in words:
            for size in word.names:
                if size in _RESERVED or isinstance(declared.get(size), Operand):
                    raise UsageError(f"the shape of {name}: {size} cannot be the name of a size")
                if bool(signs.setdefault(size, word.sign)) != bool(word.sign):
                    raise UsageError(
                        f"the shape of {name}: {size} is a single size in one place and a run in another"
                    )
    uses: list[tuple[str, Sequence[str]]] = [
        ("along", [name for name in along if name != ITEMS]),
        ("sizes", [name for name in named.sizes if name != ITEMS]),
    ]
    uses += [(name, each.uses()) for name, each in declared.items() if isinstance(each, Attribute)]
    for where, names in uses:
        for name in (name for name in names if name not in signs):
            raise UsageError(f"{where} names the size {name}, which no shape has")
    for function in functions:
        for name in (
            name
            for name in names_taken_by(function)
            if name not in (*declared, *signs, *named.derived, *named.defaults, *_ALWAYS_KNOWN)
        ):
            raise UsageError(f"{function.__name__} takes {name}, which is neither a parameter nor a size")
