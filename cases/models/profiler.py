"""Reads the profiler's kernel_details.csv and op_summary_*.csv. A row is a kernel, and has no attributes."""

from __future__ import annotations

import csv
import functools
import io
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cases.abi.call import Operands, Shape
from cases.abi.dtypes import parse_dtype
from cases.declaring.attributes import SizesOf
from cases.declaring.operator import Operator
from cases.errors import UsageError
from cases.importers.recipe import CaseFile
from cases.inputs.randomness import First, Stream
from cases.messages import msg
from cases.models.cases import ModelCases
from cases.models.launching import Launch, with_placeholders
from cases.models.lowering import Lowered
from cases.models.symbols import Symbol
from cases.models.torch_calls import TorchCall
from cases.operators.registry import Registry

_HEADER = re.compile(r'(?im)^(?:[^\r\n]*[,;\t])?"?(?:op )?name"?([,;\t])(?:[^\r\n]*\1)? ?"?(?:op )?type\b')
_SHAPES, _DTYPES = "input shapes", "input data types"
# An entry point launches these before or after its own kernel.
_HELPERS = """
    Cast TransData Transpose AsStrided Slice StridedSlice BroadcastTo TensorMove ViewCopy MemSet Fill
    ZerosLike
"""
_DRAWS = 40
_LIMITS = (
    "A profile has no attributes, strides or values, so the entry points got ones that fit the shapes.",
    "A row of a profile is a kernel, whose shapes and dtypes may differ from those of the call.",
)


def is_profile(text: str) -> bool:
    return bool(_HEADER.search(text[:10_000]))


def _rows(text: str, path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """By line. A spreadsheet may have put rows above the header, or changed the separator."""
    found = _HEADER.search(text[:10_000])
    assert found
    reader = csv.reader(io.StringIO(text[found.start() :], newline=""), delimiter=found[1])
    above = len(text[: found.start()].splitlines())
    try:
        header = [cell.strip().lower().removeprefix("op ") for cell in next(reader)]
        for cells in reader:
            row = {name: cell.strip('"\t ') for name, cell in zip(header, cells, strict=False)}
            if any(map(str.isalnum, row.get("name", ""))) and "type" in row:
                yield above + reader.line_num, row
    except csv.Error as error:
        raise UsageError(f"{path} is not valid CSV: {error}") from None


def read_profile(text: str, path: Path, operators: Registry) -> CaseFile:
    cases, has_shapes = ModelCases(path.name), False
    for number, row in _rows(text, path):
        name, kind = row["name"], row["type"]
        has_shapes = has_shapes or any(map(str.isdigit, row.get(_SHAPES, "")))
        api, tensors = name.partition("_")[0], _tensors(row, "input")
        call = TorchCall(
            f"line {number}", api if api.startswith("aclnn") else kind, "", [*filter(None, tensors)]
        )
        outputs = [each.shape for each in _tensors(row, "output") if each]
        cases.add(
            call,
            f"{call.operator} {kind} {row.get(_SHAPES)} {row.get(_DTYPES)} {outputs}",
            functools.partial(_lowered, call, kind, outputs, operators),
        )
    if not has_shapes:
        raise UsageError(f"{path} has no Input Shapes; profile again with record_shapes=True at level 1")
    for limit in _LIMITS:
        cases.file.note(limit)
    return cases.file


def _tensors(row: dict[str, str], side: str) -> list[Symbol | None]:
    """None for an input that is absent, or of a dtype that the suite does not send."""

    def tensor(shape: str, dtype: str) -> Symbol | None:
        try:
            return Symbol(
                parse_dtype(dtype.removeprefix("DT_").lower()),
                tuple(map(int, re.findall(r"\d+", shape)[:16])),
            )
        except UsageError:
            return None

    return list(
        map(tensor, row.get(f"{side} shapes", "").split(";"), row.get(f"{side} data types", "").split(";"))
    )


def _lowered(call: TorchCall, kind: str, outputs: list[Shape], operators: Registry) -> Lowered:
    api = call.operator
    if api.lower().startswith(("hcom", "hccl")):
        return Lowered(apart="no kernel")
    if re.search("Dropout|Bernoulli|Uniform|Normal(?!iz)|Random|Randperm|Multinomial|RRelu|Exponential", api):
        return Lowered(apart="random")
    if api not in operators.catalogue.record_of:
        return Lowered(reason=msg("the suite has no reference for {api}", api=api))
    operator = operators[api]
    if kind in _HELPERS.split() and operator.family not in ("data-movement", "generator") and kind not in api:
        return Lowered(apart="no kernel")
    if launch := call.arguments and _launch(operator, call.arguments, outputs):
        return Lowered([launch])
    return Lowered(reason="the shapes of its kernel fit no call of the entry point")


def _as_symbols(operands: Operands) -> Operands:
    def symbol(value: Any) -> Any:
        if isinstance(value, tuple):
            return _as_symbols(value)
        return Symbol(value.dtype.name, value.shape) if isinstance(value, np.ndarray) else value

    return tuple(map(symbol, operands))


def _launch(operator: Operator, tensors: list[Symbol], outputs: list[Shape]) -> Launch | None:
    """The record's arguments are tried, with the kernel's tensors in each order, until the output fits."""
    signature, stream, best = operator.signature, Stream("profile"), None
    orders = [list(each) for each in itertools.permutations(tensors[:4])] if len(tensors) < 5 else [tensors]
    if operator.family == "matmul":  # the kernel has a flag for a factor that is transposed
        orders += [
            [each.T if turn and each.ndim > 1 else each for each, turn in zip(order, turns, strict=True)]
            for order in orders
            for turns in itertools.product((0, 1), repeat=len(order))
            if any(turns)
        ]
    names = signature.inputs
    for turn, order in itertools.product(range(_DRAWS), orders):
        typing = operator.typing_for(
            order[0].dtype,
            {name: each.dtype for name, each in zip(names, order, strict=False) if len(order) == len(names)},
        )
        small = tuple(min(size, 6) for size in order[0].shape)
        drawn = dict(
            zip(
                signature.operands,
                _as_symbols(operator.inputs.draw(typing, small, stream if turn else First(), stream)),
                strict=True,
            )
        )
        if signature.input_lists:
            drawn[signature.input] = tuple(
                each for each in tensors if each.dtype == order[0].dtype and each.ndim == order[0].ndim
            )
        else:
            drawn |= {name: None for name in names if name in operator.optional_names} | dict(
                zip(names, order, strict=False)
            )
        for name, attribute in operator.declared.items():
            if isinstance(attribute, SizesOf) and name in drawn:
                drawn[name] = order[0].shape[-len(drawn[name]) :]
        arrays = with_placeholders(tuple(drawn.values()))
        if operator.is_valid(typing) and not any(operator.shapes.flaws(arrays)):
            launch = Launch(operator, typing, tuple(drawn.values()), operator.shapes.out_shapes(arrays))
            if not outputs or any(
                [size for size in each if size != 1] == [size for size in outputs[0] if size != 1]
                for each in launch.out_shapes
            ):
                return launch
            best = best or launch
    return best
