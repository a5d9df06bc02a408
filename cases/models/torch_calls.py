"""Reads the torch calls of msprobe's dump.json, and of a trace, which has the same form of arguments."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, NonNegativeInt, PositiveInt

from cases.abi.dtypes import DTYPES
from cases.errors import UsageError
from cases.importers.recipe import Values
from cases.messages import msg
from cases.models.symbols import Symbol
from cases.user_files import validated

TRACE_FORMAT = 1
MAX_MODEL_BYTES = 2**29
_KEY = re.compile(r"(?P<operator>\w+\.[\w.]+?)\.\d+\.(?P<phase>forward|backward)(?:\.\d+)?")
_MOST_AXES, _LONGEST_AXIS = 16, 2**40


@dataclass
class TorchCall:
    key: str
    """Where in the model it is."""
    operator: str
    """Such as Functional.linear or aten.addmm."""
    phase: str
    arguments: list[Any] = field(default_factory=list)
    """For a dump's backward call, the gradients that reach it."""
    options: dict[str, Any] = field(default_factory=dict)
    results: list[Any] = field(default_factory=list)
    count: int = 1
    forward: TorchCall | None = None
    """The call that a dump's backward call belongs to."""
    unreadable: str = ""


class _Unreadable(Exception):
    """The argument is the reason."""


class _Tensor(BaseModel):
    dtype: str
    shape: tuple[NonNegativeInt, ...] = Field(max_length=_MOST_AXES)
    strides: tuple[NonNegativeInt, ...] | None = None
    Max: Any = None
    Min: Any = None
    Mean: Any = None
    Norm: Any = None
    requires_grad: Any = False
    data_name: str | None = None

    def values(self) -> Values | None:
        try:
            low, high = float(self.Min), float(self.Max)
        except (TypeError, ValueError):
            return None
        moments = [each if isinstance(each, float | int) else math.nan for each in (self.Mean, self.Norm)]
        mean, norm = moments
        spread = math.sqrt(max(norm * norm / max(math.prod(self.shape), 1) - mean * mean, 0))
        return Values(kind="statistics", numbers=[low, high, mean, spread])

    def symbol(self) -> Symbol:
        dtype = self.dtype.removeprefix("torch.")
        if dtype not in DTYPES:
            raise _Unreadable(msg("the suite does not send {dtype}", dtype=dtype))
        if math.prod(max(size, 1) for size in self.shape) > _LONGEST_AXIS:
            raise _Unreadable("a tensor is larger than any card's memory")
        strides = self.strides if len(self.strides or ()) == len(self.shape) else None
        return Symbol(
            dtype, self.shape, strides, self.values(), self.requires_grad in (True, "True"), self.data_name
        )


def _argument(written: Any, where: str) -> Any:
    if isinstance(written, list):
        return [_argument(each, where) for each in written]
    if not isinstance(written, dict):
        return written
    if "shape" in written and "dtype" in written:
        return validated(_Tensor, written, where).symbol()
    kind, value = written.get("type"), written.get("value")
    if kind == "slice" and isinstance(value, list):
        return slice(*value[:3])
    if kind == "torch.dtype":
        return str(value).removeprefix("torch.")
    if kind == "float" and value in ("inf", "-inf", "nan"):
        return float(value)
    return ... if kind == "ellipsis" else value


class _Entry(BaseModel):
    input_args: list[Any] = []
    input_kwargs: dict[str, Any] = {}
    input: list[Any] = []
    output: Any = []

    def fill(self, call: TorchCall, where: str) -> TorchCall:
        try:
            call.arguments = _argument(self.input_args or self.input, where)
            call.options = {name: _argument(each, where) for name, each in self.input_kwargs.items()}
            call.results = _argument(self.output if isinstance(self.output, list) else [self.output], where)
        except _Unreadable as reason:
            call.unreadable = reason.args[0]
        return call


class _Traced(_Entry):
    operator: str
    phase: str
    where: str
    count: PositiveInt = 1


class _Trace(BaseModel):
    trace_format: int
    calls: list[_Traced]


class _Dump(BaseModel):
    framework: str = "pytorch"
    data: dict[str, dict[str, Any]]


def dump_file_in(folder: Path) -> Path:
    """msprobe writes one for each step and rank."""
    found = [folder / "dump.json"] if (folder / "dump.json").exists() else sorted(folder.rglob("dump.json"))
    if not found:
        raise UsageError(f"{folder} holds no dump.json")
    if found[1:]:
        raise UsageError(f"{folder} holds {len(found)} dumps; name one, such as {found[0].parent}")
    return found[0]


def torch_calls(content: Any, path: Path) -> list[TorchCall]:
    """In the order in which they ran."""
    if not isinstance(content, dict) or {"trace_format", "data"}.isdisjoint(content):
        raise UsageError(f"{path} is neither msprobe's dump.json, nor a trace, nor a JSON array of ATK cases")
    calls = list(_of_a_trace(content, path) if "trace_format" in content else _of_a_dump(content, path))
    if not calls:
        raise UsageError(
            f"{path} holds no call of a torch function; msprobe records those at level L1 or mix"
        )
    return calls


def _of_a_trace(content: Any, path: Path) -> Iterator[TorchCall]:
    if content["trace_format"] != TRACE_FORMAT:
        raise UsageError(f"{path} has a format that only a newer release of aclnn-conform reads")
    for number, each in enumerate(validated(_Trace, content, path).calls):
        call = TorchCall(each.where, each.operator, each.phase, count=each.count)
        yield each.fill(call, f"{path}, call {number + 1}")


def _of_a_dump(content: Any, path: Path) -> Iterator[TorchCall]:
    dump, forward = validated(_Dump, content, path), dict[str, TorchCall]()
    calls: list[tuple[str, TorchCall]] = []
    if dump.framework != "pytorch":
        raise UsageError(f"{path} is a dump of {dump.framework}, and only those of PyTorch are read")
    for key, written in dump.data.items():
        if key.startswith(("Module.", "Cell.")) or not (found := _KEY.fullmatch(key)):
            continue
        name, where = key.rpartition(f".{found['phase']}")[0], f"{path}, {key}"
        call = validated(_Entry, written, where).fill(
            TorchCall(key.removesuffix(".forward"), found["operator"], found["phase"]), where
        )
        calls.append((name, call))
        if call.phase == "forward":
            forward[name] = call
    for name, call in calls:
        if call.phase == "backward":
            call.forward = forward.get(name)
            call.unreadable = call.unreadable if call.forward else "the dump lacks its forward call"
        yield call
