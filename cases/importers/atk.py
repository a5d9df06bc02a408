"""ATK's JSON case files."""

from __future__ import annotations

import functools
import re
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, NonNegativeInt, field_validator

from cases.abi.call import Typing
from cases.abi.dtypes import DTYPES, parse_dtype
from cases.abi.kinds import INTEGER_RANGES, KINDS, ParamKind, item_kind
from cases.abi.stored import TooLarge
from cases.declaring.building import shapes_by_output
from cases.declaring.operator import Operator
from cases.errors import UsageError
from cases.importers.attributes import attribute, written_dtype
from cases.importers.completing import complete, shaped_call
from cases.importers.recipe import Case, CaseFile, TensorRecipe, Values, check_count
from cases.importers.scripted import replace_placeholders
from cases.inputs.randomness import Stream
from cases.messages import msg
from cases.operators.registry import Registry
from cases.user_files import validated

_NOT_FINITE = ("inf", "-inf", "nan")
_INTERVAL = re.compile(r"[\[(] *(-?\d+\.?\d*) *, *(-?\d+\.?\d*) *[\])]")
_WHOLE_NUMBERS = re.compile(r"\[\d{1,18}(, *\d{1,18})*\]")
_NO_VALUES = ("null", ["null"], None)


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


_Item = _Input | list[_Input]


class _Unreadable(Exception):
    """The argument says why the case cannot be followed."""


class _Body(BaseModel):
    inputs: list[_Item]
    expected_error_msg: Any = None
    api_type: Any = None
    aclnn_api_type: Any = None

    @property
    def has_script(self) -> bool:
        """A Python executor prepares the call, and the case expects it to succeed."""
        plain = (None, "function", "aclnn_function")
        return not self.expected_error_msg and not (self.api_type in plain and self.aclnn_api_type in plain)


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
            case = _case(name, head.dtype, operators[api], body, file)
            complete(file.add(case), operators[api], file)
        except UsageError as error:
            raise UsageError(f"{path}, case {name}: {error}") from None
    return file


def _case(name: str, dtype: str, operator: Operator, body: _Body, file: CaseFile) -> Case:
    """Most files have no outputs, which then follow from the operator."""
    signature = operator.signature
    case = Case(name=name, api=signature.api, params=signature.params, dtype=dtype)
    try:
        for param, item in _bound(body.inputs, operator, file).items():
            kind = signature.kinds[param]
            if KINDS[kind].has_dtype:
                case.tensors |= _recipes(param, item, operator)
            else:
                case.attributes[param] = _attribute(param, kind, item, name)
    except _Unreadable as reason:
        return case.model_copy(update={"tensors": {}, "attributes": {}, "skip": reason.args[0]})
    try:
        case.check()
    except TooLarge:
        return case  # the file reports it
    for param in replace_placeholders(case, operator) if body.has_script else ():
        file.note(
            msg(
                "a case's script is not run; where {name} of {api} does not fit the call, it is replaced",
                name=param,
                api=signature.api,
            )
        )
    _add_outputs(case, operator)
    return case


def _plain(name: object) -> str:
    return re.sub(r"_|(optional|ref)$", "", str(name).lower())


def _bound(inputs: list[_Item], operator: Operator, file: CaseFile) -> dict[str, _Item | None]:
    """By name if each has that of a parameter, or else by position. None is NULL."""
    signature = operator.signature
    given = [item for item in inputs if isinstance(item, list) or item.dtype != "non_param"]
    names = [(item[0].name if item else "") if isinstance(item, list) else item.name for item in given]
    params = {_plain(param): param for param in signature.kinds}
    named = {params.get(_plain(name), ""): item for name, item in zip(names, given, strict=True)}
    read = [param for param, kind in signature.params if KINDS[kind].reads]
    if "" in named or len(named) < len(given):
        has_outputs = named.keys() >= {*signature.named("out", "list_out")}
        for order in (read, signature.operands, *[signature.kinds] * has_outputs):
            if len(order) == len(given):
                return dict(zip(order, given, strict=True))
        if not operator.deep and _start_with(given, [signature.kinds[param] for param in read]):
            names, named = names[len(read) :], dict(zip(read, given, strict=False))
    # Many of the vendor's own files follow a torch function's arguments, and leave the rest to a script.
    if not named.keys() >= {*signature.operands} - {*operator.optional_names} or (
        operator.deep and "" in named
    ):
        reason = msg(
            "{api} takes {count} inputs, not {other_count}",
            api=signature.api,
            count=len(read),
            other_count=len(given),
        )
        raise (UsageError if operator.deep else _Unreadable)(reason)
    for name in (name for name in names if _plain(name) not in params):
        file.note(
            msg("{api} has no parameter {name}, so it is not passed", api=signature.api, name=str(name))
        )
    named.pop("", None)
    return dict.fromkeys(signature.operands) | named


def _start_with(given: list[_Item], kinds: list[ParamKind]) -> bool:
    """Whether the first inputs are tensors just where these kinds are."""
    firsts = (item[0] if isinstance(item, list) and item else item for item in given)
    shaped = [isinstance(each, _Input) and each.shape is not None for each in firsts]
    return shaped[: len(kinds)] == [KINDS[kind].holds_data for kind in kinds]


def _attribute(param: str, kind: ParamKind, item: _Item | None, case_name: str) -> Any:
    if item is None:
        return None
    items = item if isinstance(item, list) else [item]
    values = [_constant(each, kind, Stream(case_name, param, index)) for index, each in enumerate(items)]
    if None in values:
        raise UsageError(f"{param} has no range_values")
    if item_kind(kind) in INTEGER_RANGES and any(value in _NOT_FINITE for value in values):
        raise _Unreadable(msg("{name} is an integer, and the case gives it an infinity or NaN", name=param))
    if kind in INTEGER_RANGES and values == [False]:  # a file writes a reserved integer so
        return 0
    is_list = isinstance(item, list) or (KINDS[kind].item and not isinstance(values[0], list))
    return attribute(param, kind, values if is_list else values[0])


def _recipes(param: str, item: _Item | None, operator: Operator) -> dict[str, TensorRecipe | None]:
    kind = operator.signature.kinds[param]
    found = KINDS[kind]
    if item is None or (isinstance(item, _Input) and _is_absent(item, param, operator)):
        return {param: None}
    text = str(item.range_values) if isinstance(item, _Input) and item.dtype == "string" else ""
    if kind == "in" and _WHOLE_NUMBERS.fullmatch(text):  # a script makes a tensor of it
        values = Values(kind="listed", numbers=[*map(int, text[1:-1].split(","))])
        dtype = operator.dtypes_by_name(operator.plain_typing)[operator.own_name(param)]
        return {param: TensorRecipe(dtype=dtype, shape=(len(values.numbers),), values=values)}
    items = item if isinstance(item, list) else [item]
    if any(each.range_values in _NO_VALUES for each in items):
        raise _Unreadable('range_values is "null", whose meaning is unknown')
    if isinstance(item, list) != bool(found.item) or (
        found.holds_data and (not items or any(each.shape is None for each in items))
    ):
        raise UsageError(
            f"{param} must be {'a list of tensors' if found.item else 'one tensor'} with a shape"
        )
    keys = [f"{param}[{index}]" for index in range(len(items))] if found.item else [param]
    return {key: _recipe(each, kind) for key, each in zip(keys, items, strict=True)}


def _is_absent(item: _Input, name: str, operator: Operator) -> bool:
    """The vendor's files give an absent tensor no values, or no axes where the page allows none such."""
    if name not in operator.optional_names:
        return False
    if item.range_values in (*_NO_VALUES, "default"):
        return True
    return (
        name in operator.signature.tensors and not item.shape and 0 not in (operator.facts.ranks(name) or [0])
    )


def _recipe(item: _Input, kind: ParamKind) -> TensorRecipe:
    dtype = {"int": "int64", "attr_bool": "bool"}.get(item.dtype) or parse_dtype(item.dtype)
    shape = (item.shape or ()) if KINDS[kind].holds_data else ()
    return TensorRecipe(
        dtype=dtype, shape=shape, values=_values(item.range_values), format=(item.format or "").upper()
    )


def _add_outputs(case: Case, operator: Operator) -> None:
    signature, call = operator.signature, shaped_call(case)
    operands = call.operands
    chosen = {name: dtype for name in signature.typed if (dtype := call.dtype_of(name))}
    for name in (name for name in signature.named("dtype") if call.args[name] in DTYPES):
        chosen.setdefault(signature.output, call[name])
    for dtype in operator.facts.dtypes.get(signature.output, ()) if "dstType" in call.args else ():
        if dtype in DTYPES and DTYPES[dtype].code == call.args["dstType"]:  # the C type is an integer
            chosen.setdefault(signature.output, dtype)
    dtypes = dict(zip(signature.typed, _typing(operator, tuple(chosen.items())), strict=True))
    fallback = [call.input.shape] * len(signature.outputs)
    shapes = fallback if any(operator.shapes.flaws(operands)) else operator.shapes.out_shapes(operands)
    for name in signature.named("dtype"):
        case.attributes.setdefault(name, dtypes[signature.output])
    first = case.tensors.get(signature.input)
    formats = {len(first.shape): first.format} if first else {}
    unwanted = {*operator.shapes.unwanted(operands), *operator.always_null}
    for name, own in shapes_by_output(signature, shapes).items():
        if name in signature.inputs or {name, f"{name}[0]"} & case.tensors.keys():
            continue
        recipes = [
            TensorRecipe(dtype=dtypes[name], shape=shape, format=formats.get(len(shape), "")) for shape in own
        ]
        if name in unwanted:
            case.tensors[name] = None
        elif signature.kinds[name] == "list_out":
            case.tensors |= {f"{name}[{k}]": each for k, each in enumerate(recipes)}
        else:
            case.tensors[name] = recipes[0]


@functools.lru_cache(maxsize=256)
def _typing(operator: Operator, given: tuple[tuple[str, str], ...]) -> Typing:
    """Where no typing is valid, the output gets the dtype that breaks the fewest rules."""

    def flaws(typing: Typing) -> tuple[int, int]:
        expectation = operator.expectation(operator.plain_call(typing))
        return len(expectation.broken), len(expectation.silent)

    chosen, signature = dict(given), operator.signature
    natural = operator.typing_for(chosen[signature.input], chosen)
    if signature.output in chosen or operator.is_valid(natural):
        return natural
    outs = dict.fromkeys([*chosen.values(), "float32"])
    others = (operator.typing_for(natural[0], chosen | {signature.output: each}) for each in outs)
    return min(natural, *others, key=flaws)


def _constant(item: _Input, kind: ParamKind, stream: Stream) -> Any:
    """One value, or a pair of bounds to draw one from."""
    value = item.range_values
    if kind == "string" and isinstance(value, list) and value:
        return stream.pick(value)
    if kind == "bool" and value in ("true", "false"):
        return value == "true"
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
    if value not in _NOT_FINITE and not (
        isinstance(value, float) or (isinstance(value, int) and abs(value) < 2**1000)
    ):
        raise UsageError(f"range_values holds {str(value)[:60]!r}, which is not a number")
    return int(value) if isinstance(value, int) else float(value)


def _values(written: Any) -> Values:
    if isinstance(written, dict) and written.get("name") == "nd":
        normal = validated(_Normal, written, "range_values")
        return Values(kind="normal", numbers=[*normal.mean, *normal.std])
    if isinstance(written, str) and (ends := _INTERVAL.fullmatch(written)):
        written = [float(end) for end in ends.groups()]
    numbers = [_number(value) for value in (written if isinstance(written, list) else [written])]
    if not numbers:
        raise UsageError("range_values must be a constant, [low, high] or an nd distribution")
    if len(numbers) > 2:
        return Values(kind="listed", numbers=numbers)
    return Values(numbers=[numbers[0], numbers[-1]])
