"""ATK's JSON case files."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, NonNegativeInt, field_validator

from cases.abi.dtypes import DTYPES, parse_dtype
from cases.abi.kinds import KINDS, ParamKind, item_kind
from cases.abi.stored import TooLarge
from cases.declaring.operator import Operator
from cases.errors import UsageError
from cases.importers.attributes import attribute, written_dtype
from cases.importers.completing import complete, shaped_call
from cases.importers.recipe import Case, CaseFile, TensorRecipe, Values, check_count
from cases.inputs.randomness import Stream
from cases.messages import msg
from cases.operators.registry import Registry
from cases.user_files import validated


class _Head(BaseModel):
    id: int | str | None = None
    aclnn_name: str | None = None
    name: str = "unnamed"
    inputs: Any = None

    @property
    def dtype(self) -> str:
        first = self.inputs
        while isinstance(first, list) and first:
            first = first[0]
        return written_dtype(str(first.get("dtype", ""))) if isinstance(first, dict) else ""


class _Input(BaseModel):
    name: Any = None
    dtype: str = ""
    shape: tuple[NonNegativeInt, ...] | None = None
    range_values: Any = None
    format: str | None = Field(None, validation_alias=AliasChoices("format", "formate"))
    outlier_values: Any = None

    @field_validator("format", mode="before")
    @classmethod
    def _one_format(cls, value: Any) -> Any:
        """Some of the vendor's files write it as a list of one."""
        return value[0] if isinstance(value, list) and len(value) == 1 else value


class _Body(BaseModel):
    inputs: list[_Input | list[_Input]]
    expected_error_msg: Any = None


class _Normal(BaseModel):
    mean: tuple[float, float]
    std: tuple[float, float]


def read_atk(entries: Any, path: Path, operators: Registry) -> CaseFile:
    if not isinstance(entries, list):
        raise UsageError(f"{path}: an ATK file is a JSON array of cases")
    check_count(len(entries), path)
    file = CaseFile(name=path.name)
    for position, entry in enumerate(entries):
        head = validated(_Head, entry, f"{path}, item {position + 1}")
        name = str(position if head.id is None else head.id)
        api = operators.catalogue.find(head.aclnn_name or "")
        if api is None:
            file.leave_out(Case(name=name, api=head.aclnn_name or head.name, dtype=head.dtype))
            continue
        body = validated(_Body, entry, f"{path}, case {name}")
        unread = {
            "expected_error_msg is not applied; the page says what is refused": body.expected_error_msg,
            "outlier_values is not applied": any(
                getattr(each, "outlier_values", None) for each in body.inputs
            ),
        }
        for note in (note for note, value in unread.items() if value):
            file.note(note)
        try:
            complete(file.add(_case(name, head.dtype, operators[api], body.inputs)), operators[api], file)
        except UsageError as error:
            raise UsageError(f"{path}, case {name}: {error}") from None
    return file


def _case(name: str, dtype: str, operator: Operator, inputs: list[_Input | list[_Input]]) -> Case:
    """Inputs are bound by position. Most files have no output, which then follows from the operator."""
    signature = operator.signature
    case = Case(name=name, api=signature.api, params=signature.params, dtype=dtype)
    params: list[tuple[str, ParamKind]] = [each for each in signature.params if KINDS[each[1]].reads]
    given = [item for item in inputs if isinstance(item, list) or item.dtype != "non_param"]
    if len(given) == len(signature.params) and _names(given) >= {*signature.outputs}:
        params = list(signature.params)
    elif len(given) == len(signature.operands):  # the dtype argument is left to follow from the inputs
        params = [(param, kind) for param, kind in params if kind != "dtype"]
    if len(given) != len(params):
        reason = msg(
            "{api} takes {count} inputs, not {other_count}",
            api=signature.api,
            count=len(params),
            other_count=len(given),
        )
        if operator.deep:
            raise UsageError(reason)
        # Many of the vendor's own files follow a torch function's arguments instead.
        return case.model_copy(update={"skip": reason})
    for (param, kind), item in zip(params, given, strict=True):
        items = item if isinstance(item, list) else [item]
        found = KINDS[kind]
        if not found.has_dtype:
            values = [_constant(each, kind, Stream(name, param, index)) for index, each in enumerate(items)]
            if None in values:
                raise UsageError(f"{param} has no range_values")
            is_list = isinstance(item, list) or (found.item and not isinstance(values[0], list))
            case.attributes[param] = attribute(param, kind, values if is_list else values[0])
        elif isinstance(item, _Input) and _is_absent(item, param, operator):
            case.tensors[param] = None
        elif any(each.range_values in ("null", ["null"], None) for each in items):
            reason = 'range_values is "null", whose meaning is unknown'
            return case.model_copy(update={"tensors": {}, "skip": reason})
        elif isinstance(item, list) != bool(found.item) or (
            found.holds_data and any(each.shape is None for each in items)
        ):
            raise UsageError(
                f"{param} must be {'a list of tensors' if found.item else 'one tensor'} with a shape"
            )
        else:
            keys = [f"{param}[{index}]" for index in range(len(items))] if found.item else [param]
            case.tensors |= {key: _recipe(each, kind) for key, each in zip(keys, items, strict=True)}
    _add_outputs(case, operator)
    return case


def _names(inputs: list[_Input | list[_Input]]) -> set[str]:
    return {str(each.name) for each in inputs if isinstance(each, _Input)}


def _is_absent(item: _Input, name: str, operator: Operator) -> bool:
    """The vendor's files write an absent tensor as one without axes, where the page allows none such."""
    if name not in operator.optional_names or name not in operator.signature.tensors:
        return False
    return not item.shape and 0 not in (operator.facts.ranks(name) or [0])


def _recipe(item: _Input, kind: ParamKind) -> TensorRecipe:
    dtype = {"int": "int64", "attr_bool": "bool"}.get(item.dtype) or parse_dtype(item.dtype)
    shape = (item.shape or ()) if KINDS[kind].holds_data else ()
    return TensorRecipe(
        dtype=dtype, shape=shape, values=_values(item.range_values), format=(item.format or "").upper()
    )


def _add_outputs(case: Case, operator: Operator) -> None:
    signature = operator.signature
    try:
        case.check()
    except TooLarge:
        return  # the file reports it
    call = shaped_call(case)
    operands = call.operands
    chosen = {
        name: call.dtype_of(name)
        for name in signature.typed
        if name in signature.operands and call.args[name]
    }
    for name in (name for name in signature.named("dtype") if call.args[name] in DTYPES):
        chosen[signature.output] = call[name]
    dtypes = dict(zip(signature.typed, operator.typing_for(call.input.dtype, chosen), strict=True))
    fallback = [next(iter(call.inputs.values())).shape] * len(signature.outputs)
    shapes = fallback if list(operator.shapes.flaws(operands)) else operator.shapes.out_shapes(operands)
    for name in signature.named("dtype"):
        case.attributes.setdefault(name, dtypes[signature.output])
    for name in signature.named("list_out"):
        case.tensors |= {
            f"{name}[{k}]": TensorRecipe(dtype=dtypes[name], shape=shape) for k, shape in enumerate(shapes)
        }
    for name, shape in zip(signature.named("out"), shapes, strict=False):
        case.tensors.setdefault(name, TensorRecipe(dtype=dtypes[name], shape=shape))


def _constant(item: _Input, kind: ParamKind, stream: Stream) -> Any:
    """One value, or a pair of bounds to draw one from."""
    value = item.range_values
    if kind == "string" and isinstance(value, list) and value:
        return stream.pick(value)
    if (
        not isinstance(value, list)
        or len(value) not in (1, 2)
        or (KINDS[kind].item and item.shape is not None)
    ):
        return value
    low, high = value[0], value[-1]
    if item_kind(kind) == "bool" and not isinstance(low, bool):
        return stream.pick([_number(each) != 0 for each in value])
    if low == high or not all(isinstance(each, int | float) for each in value):
        return low if low == high else value
    return (
        float(stream.uniform(1, low, high)[0])
        if item_kind(kind) in ("float", "double")
        else stream.integer(*sorted((int(low), int(high))))
    )


def _number(value: Any) -> float:
    if value not in ("inf", "-inf", "nan") and not (
        isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**1000)
    ):
        raise UsageError(f"range_values holds {str(value)[:60]!r}, which is not a number")
    return int(value) if isinstance(value, int) else float(value)


def _values(written: Any) -> Values:
    if isinstance(written, dict) and written.get("name") == "nd":
        normal = validated(_Normal, written, "range_values")
        return Values(kind="normal", numbers=[*normal.mean, *normal.std])
    bounds = [_number(value) for value in (written if isinstance(written, list) else [written])]
    if len(bounds) not in (1, 2):
        raise UsageError("range_values must be a constant, [low, high] or an nd distribution")
    return Values(kind="listed" if len(bounds) == 1 else "uniform", numbers=bounds)
