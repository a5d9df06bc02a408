"""Scores inputs and outputs that were dumped elsewhere."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from cases.abi.call import Call, Operands, Scalar, Typing
from cases.abi.dtypes import DTYPES, Array, parse_dtype
from cases.abi.kinds import KINDS, LIST_KINDS, TENSOR_KINDS, ParamKind, item_kind, wanted
from cases.abi.stored import MAX_ELEMENTS, fits
from cases.declaring.operator import Operator
from cases.errors import UsageError
from cases.messages import plural
from conformance.sources.array_files import ArrayFile, open_array
from conformance.sources.dump_pieces import Dumped, at_full_size, independent_axes
from reports.schema.records import Dump

T = TypeVar("T")


def one_each(flag: str, given: Sequence[T], count: int) -> list[T | None]:
    if len(given) not in (0, 1, count):
        raise UsageError(
            f"{flag} has {len(given)} values for {plural('{n} file(s)', count)}; "
            "give one for all, or one for each"
        )
    return [*given] if len(given) == count else [given[0] if given else None] * count


def _open_inputs(dump: Dump) -> list[ArrayFile]:
    files = [dump.input, *dump.more_inputs]
    dtypes = one_each("--dtype", dump.dtype.split(",") if dump.dtype else [], len(files))
    shapes = one_each("--shape", [] if dump.shape is None else [dump.shape, *dump.more_shapes], len(files))
    arrays = [
        open_array(file, dtype, shape, "--dtype")
        for file, dtype, shape in zip(files, dtypes, shapes, strict=True)
    ]
    for file, array, shape in zip(files, arrays, shapes, strict=True):
        if shape not in (None, array.shape):
            raise UsageError(f"{file} has shape {list(array.shape)}, but --shape says {list(shape or ())}")
    return arrays


def _scalar(name: str, text: str) -> Scalar:
    """Without a dtype it is a bool, an int64, a float64 or a complex128, as torch passes it."""
    written, _, number = text.rpartition(":")
    for dtype, parse in (
        ("bool", lambda text: ["false", "true"].index(text.lower())),
        ("int64", int),
        ("float64", float),
        ("complex128", complex),
    ):
        try:
            value = parse(number)
        except ValueError:
            continue
        wanted = parse_dtype(written) if written else dtype
        kind = DTYPES[wanted].kind
        with contextlib.suppress(OverflowError):
            if kind == "complex" or not isinstance(value, complex):
                scalar = Scalar.of(wanted, value)
                if kind in ("float", "complex") or scalar.value == value:
                    return scalar
        raise UsageError(f"--attr {name}: {wanted} cannot hold {number}")
    raise UsageError(
        f"--attr {name} takes a number, or a dtype and a number such as float32:0.5, not {text!r}"
    )


def _flag(name: str) -> str:
    return "--padding" if name == "padding" else f"--attr {name}"


def _item(name: str, kind: ParamKind, text: str) -> Any:
    plain = KINDS[kind].plain
    if plain is None:
        return _scalar(name, text.strip())
    if not plain.fits(value := plain.parse(text)):
        raise ValueError
    return value


def _attribute(name: str, kind: ParamKind, value: Any) -> Any:
    if not isinstance(value, str) and fits(value, kind):
        return value
    if KINDS[kind].holds_data:
        raise UsageError(f"{name} is a tensor: give its file, or --attr {name}=null if it is absent")
    text = "null" if value is None else str(value)
    try:
        if not KINDS[kind].item:
            return _item(name, kind, text)
        parts = text.strip("[]() ").replace("x", ",").split(",")
        return tuple(_item(name, item_kind(kind), part) for part in parts if part.strip())
    except ValueError:
        raise UsageError(f"{_flag(name)} takes {wanted(kind)}, not {text!r}") from None


def _absent(dump: Dump, operator: Operator, names: list[str], files: int) -> list[str]:
    """The tensors that --attr makes NULL. If the files suffice for no optional one, all of those too."""
    named = [name for name in names if name in dump.attributes]
    for name in named:
        _attribute(name, operator.signature.kinds[name], dump.attributes[name])
        if name not in operator.optional_names:
            raise UsageError(f"{operator.name} has no result without {name}")
    optional = [name for name in names if name in operator.optional_names]
    return optional if files == len(names) - len(optional) else named


def _operands(dump: Dump, operator: Operator, given: Sequence[Array]) -> Operands:
    signature, arrays = operator.signature, list(given)
    absent = _absent(dump, operator, signature.inputs, len(arrays))
    present = [name for name in signature.inputs if name not in absent]
    lists = [name for name in present if signature.kinds[name] in LIST_KINDS]
    tensors = [name for name in present if signature.kinds[name] in TENSOR_KINDS]
    length, spare = divmod(len(arrays) - len(tensors), len(lists) or len(arrays) + 1)
    if spare or length < (1 if lists else 0):
        expected = ", ".join([*tensors, *(f"each item of {name}" for name in lists)])
        raise UsageError(f"{operator.name} takes one --input for each of {expected}, and got {len(arrays)}")
    operands: list[Any] = []
    for name in signature.operands:
        if name in lists:
            operands.append(tuple(arrays.pop(0) for _ in range(length)))
        elif name in tensors:
            operands.append(arrays.pop(0))
        elif name in dump.attributes or name in absent:
            operands.append(_attribute(name, signature.kinds[name], dump.attributes.get(name)))
        else:
            raise UsageError(f"{operator.name} needs {_flag(name)}{'' if name == 'padding' else '=...'}")
    if signature.named("ints", "int") and dump.shape is None and Path(dump.input).suffix.lower() == ".bin":
        raise UsageError(f"{dump.input} is raw bytes, so {operator.name} needs --shape")
    return tuple(operands)


def load_dump(dump: Dump, operator: Operator) -> Dumped:
    signature, inputs = operator.signature, _open_inputs(dump)
    operands = _operands(
        dump, operator, [np.broadcast_to(np.zeros((), each.dtype), each.shape) for each in inputs]
    )
    if axes := independent_axes(operator, operands):
        arrays = [file.read(0, 1).reshape([1] * len(file.shape)) for file in inputs]
    else:
        arrays = [file.whole() for file in inputs]
        operands = _operands(dump, operator, arrays)
    named = zip(signature.operands, operands, strict=True)
    firsts = {
        name: next(iter(each), None) if isinstance(each, tuple) else each
        for name, each in named
        if name in signature.typed
    }
    chosen = {name: str(each.dtype) for name, each in firsts.items() if each is not None}
    for name in (name for name in signature.named("dtype") if name in dump.attributes):
        chosen[signature.output] = parse_dtype(str(dump.attributes[name]))
    absent = _absent(dump, operator, signature.named("out"), 1 + len(dump.more_outputs))
    typing = operator.typing_for(chosen[signature.input], chosen)
    typing = tuple("" if name in absent else each for name, each in zip(signature.typed, typing, strict=True))
    if (
        not axes
        and not list(operator.shapes.flaws(operands))
        and sum(map(math.prod, operator.shapes.out_shapes(operands))) > MAX_ELEMENTS
    ):
        raise UsageError(f"the output would be past the limit of {MAX_ELEMENTS:,} elements")

    def call_of(typing: Typing, arrays: Sequence[Array]) -> Call:
        return operator.build(typing, _operands(dump, operator, arrays))

    def whole_call(typing: Typing) -> Call:
        return at_full_size(operator, call_of(typing, arrays), operands) if axes else call_of(typing, arrays)

    call = whole_call(typing)
    _require_a_result(operator, call)
    results = _open_results(dump, operator, call)
    given = {
        key.partition("[")[0]: result.dtype.name for key, result in zip(call.outputs, results, strict=True)
    }
    if signature.in_place and given[signature.output] != typing[0]:
        raise UsageError(f"{dump.output} must hold {typing[0]}, since {operator.name} writes its input")
    typing = tuple(given.get(name, dtype) for name, dtype in zip(signature.typed, typing, strict=True))
    dumped = Dumped(whole_call(typing), axes, inputs, results, partial(call_of, typing))
    if operator.truths.truth(dumped.first_piece()) is None:
        raise UsageError(f"{dumped.call} has no defined result")
    return dumped


def _open_results(dump: Dump, operator: Operator, call: Call) -> list[ArrayFile]:
    files, results = [dump.output, *dump.more_outputs], []
    if len(files) != len(call.outputs):
        raise UsageError(
            f"{operator.name} takes one --output for each of {', '.join(call.outputs)}, and got {len(files)}"
        )
    dtypes = one_each("--out-dtype", dump.out_dtype.split(",") if dump.out_dtype else [], len(files))
    for file, dtype, tensor in zip(files, dtypes, call.outputs.values(), strict=True):
        result = open_array(file, dtype, tensor.shape, "--out-dtype", tensor.dtype)
        if tensor.dtype == "bfloat16" and result.dtype.name == "uint16" and not dtype:
            result = replace(result, dtype=tensor.storage.dtype)
        if result.shape != tensor.shape and not result.size == tensor.size == 1:
            raise UsageError(
                f"{file} has shape {list(result.shape)}, "
                f"but {operator.name} of shape {list(call.input.shape)} gives {list(tensor.shape)}"
            )
        results.append(result)
    if not any(result.size for result in results):
        raise UsageError(f"{dump.output} is empty, so there is nothing to judge")
    return results


def _require_a_result(operator: Operator, call: Call) -> None:
    """Before the outputs are read, since their shapes follow from the arguments."""
    expectation = operator.expectation(call)
    for rule in (*expectation.broken, *(rule for rule in expectation.silent if not operator.deep)):
        if rule.unsafe(call, operator.target) and not rule.about_dtypes:
            raise UsageError(f"{call} has no defined result: {rule.text}")
