"""ATK's JSON case files."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, NonNegativeInt

from cases.abi.call import TENSOR_KINDS, Signature
from cases.abi.dtypes import DTYPES, parse_dtype
from cases.errors import UsageError
from cases.importers.attributes import attribute
from cases.importers.recipe import Case, CaseFile, TensorRecipe, Values
from cases.operators import OPERATOR_OF, find_signature
from cases.user_files import read_json, validated


class _Head(BaseModel):
    id: int | str | None = None
    aclnn_name: str | None = None
    name: str = "unnamed"


class _Input(BaseModel):
    dtype: str = ""
    shape: tuple[NonNegativeInt, ...] | None = None
    range_values: Any = None
    format: str | None = Field(None, validation_alias=AliasChoices("format", "formate"))
    outlier_values: Any = None


class _Body(BaseModel):
    inputs: list[_Input | list[_Input]]
    expected_error_msg: Any = None


class _Normal(BaseModel):
    mean: tuple[float, float]
    std: tuple[float, float]


def read_atk(path: Path) -> CaseFile:
    entries = read_json(path)
    if not isinstance(entries, list):
        raise UsageError(f"{path}: an ATK file is a JSON array of cases")
    file = CaseFile(name=path.name)
    for position, entry in enumerate(entries):
        head = validated(_Head, entry, f"{path}, item {position + 1}")
        name = str(position if head.id is None else head.id)
        signature = find_signature(head.aclnn_name or "")
        if signature is None:
            file.leave_out(head.aclnn_name or head.name)
            continue
        body = validated(_Body, entry, f"{path}, case {name}")
        unread = {
            "expected_error_msg is not applied; the page says what is refused": body.expected_error_msg,
            "outlier_values is not applied": any(
                getattr(each, "outlier_values", None) for each in body.inputs
            ),
        }
        file.notes += [note for note, value in unread.items() if value and note not in file.notes]
        try:
            file.add(_case(name, signature, body.inputs))
        except UsageError as error:
            raise UsageError(f"{path}, case {name}: {error}") from None
    return file


def _case(name: str, signature: Signature, inputs: list[_Input | list[_Input]]) -> Case:
    """Inputs are bound by position. The file has no output, so it follows from the operator."""
    params = [(param, kind) for param, kind in signature.params if kind != "out"]
    if len(inputs) != len(params):
        raise UsageError(f"{signature.api} takes {len(params)} inputs, not {len(inputs)}")
    case = Case(name=name, api=signature.api)
    for (param, kind), item in zip(params, inputs, strict=True):
        if kind not in TENSOR_KINDS:
            value = [_constant(each) for each in item] if isinstance(item, list) else _constant(item)
            if value is None:
                raise UsageError(f"{param} has no range_values")
            case.attributes[param] = attribute(param, kind, value)
        elif isinstance(item, list) or item.shape is None:
            raise UsageError(f"{param} must be one tensor with a shape")
        elif item.range_values in ("null", ["null"], None):
            return Case(name=name, api=signature.api, skip='range_values is "null", whose meaning is unknown')
        else:
            source = TensorRecipe(
                dtype=parse_dtype(item.dtype),
                shape=item.shape,
                values=_values(item.range_values),
                format=(item.format or "ND").upper(),
            )
            case.tensors[param] = source
    if not signature.in_place:
        operator = OPERATOR_OF[signature.api]
        dtype = case.attributes.get("dtype", operator.natural_output(source.dtype))
        shape = operator.out_shape(source.shape, case.attributes)
        case.tensors[signature.output] = TensorRecipe(
            dtype=str(dtype) if dtype in DTYPES else source.dtype, shape=shape
        )
    return case


def _constant(item: _Input) -> Any:
    value = item.range_values
    is_single = isinstance(value, list) and value and value.count(value[0]) == len(value) <= 2
    return value[0] if is_single else value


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
