"""Scores an input and an output that were dumped elsewhere."""

from __future__ import annotations

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import DTYPES, Array
from cases.abi.products import Target
from cases.abi.stored import MAX_ELEMENTS
from cases.errors import UsageError
from cases.families.base import Problem
from cases.inputs.layouts import with_another_prefill
from cases.operators import OPERATOR_OF, SIGNATURES
from cases.rules.expectation import Expectation
from conformance.execution.recorded import Recorded
from conformance.judging.tally import Tally
from conformance.triage.diagnosis import alone
from conformance.triage.evidence import Evidence
from conformance.workers.check_run import CheckRun
from reports.schema.records import Dump

_NPY_MAGIC = b"\x93NUMPY"
_TIES_TO_SETTLE = 2**15
_TORCH_FILE = (
    "is a torch file. It can hold code, so it is never loaded; convert it with "
    "numpy.save('x.npy', torch.load(FILE, weights_only=True).cpu().numpy()), "
    "and for bfloat16 put .view(torch.int16) before .numpy()"
)
_OTHER_FILES = {
    ".pt": _TORCH_FILE,
    ".pth": _TORCH_FILE,
    ".npz": "is an .npz archive of arrays; take one out with numpy.save('x.npy', numpy.load(FILE)[NAME])",
}


def _read_npy(path: Path, dtype: str | None, flag: str) -> Array:
    with path.open("rb") as file:
        try:
            version = np.lib.format.read_magic(file)
            read_header = (
                np.lib.format.read_array_header_1_0
                if version == (1, 0)
                else np.lib.format.read_array_header_2_0
            )
            shape, fortran, stored = read_header(file)
        except ValueError as error:
            raise UsageError(f"{path} is not a NumPy .npy file, or its header is damaged: {error}") from None
        if stored.hasobject:
            raise UsageError(
                f"{path} holds pickled Python objects, which are never loaded; save a numeric array"
            )
        _check_size(path, math.prod(shape), stored.itemsize, path.stat().st_size - file.tell(), shape)
        values = np.fromfile(file, stored, math.prod(shape)).reshape(shape, order="F" if fortran else "C")
    values = np.asarray(values, stored.newbyteorder("="), order="C")
    # NumPy has no bfloat16, so such a file holds two-byte records or integers.
    carries_bfloat16 = stored.itemsize == 2 and stored.kind in "Vui"
    if carries_bfloat16 and (dtype == "bfloat16" or (dtype is None and stored.kind == "V")):
        return values.view(DTYPES["bfloat16"].numpy)
    if values.dtype.name not in DTYPES or dtype not in (None, values.dtype.name):
        raise UsageError(
            f"{path} holds {values.dtype.name}"
            + (f", but {flag} says {dtype}" if dtype else ", which is no aclnn dtype")
        )
    return values


def _check_size(path: Path, count: int, itemsize: int, available: int, shape: Shape) -> None:
    if count > MAX_ELEMENTS:
        raise UsageError(f"{path} has {count:,} elements, past the limit of {MAX_ELEMENTS:,}; split it")
    if available != count * itemsize:
        state = "is truncated" if available < count * itemsize else "is too long"
        raise UsageError(
            f"{path} {state}: shape {list(shape)} at {itemsize} bytes each needs {count * itemsize:,} "
            f"bytes of data, and it has {available:,}"
        )


def _read(
    name: str, dtype: str | None, shape: Shape | None, flag: str, raw_dtype: str | None = None
) -> Array:
    path = Path(name)
    try:
        with path.open("rb") as file:
            is_npy = file.read(len(_NPY_MAGIC)) == _NPY_MAGIC
        if not is_npy and path.suffix.lower() in _OTHER_FILES:
            raise UsageError(f"{path} {_OTHER_FILES[path.suffix.lower()]}")
        if is_npy or path.suffix.lower() != ".bin":
            return _read_npy(path, dtype, flag)
        dtype = dtype or raw_dtype
        if dtype is None:
            raise UsageError(f"{path} is raw bytes, so it needs {flag}")
        size, width = path.stat().st_size, DTYPES[dtype].size
        shape = (-(-size // width),) if shape is None else shape
        _check_size(path, math.prod(shape), width, size, shape)
        return np.fromfile(path, np.uint8).view(DTYPES[dtype].numpy).reshape(shape)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


def load_dump(dump: Dump, target: Target) -> tuple[Call, Array]:
    """The call that was made, and its result."""
    signature, operator = SIGNATURES[dump.api], OPERATOR_OF[dump.api]
    for name in set(dump.attributes) ^ set(signature.named("ints", "int", "bool")):
        flag = "--padding" if name == "padding" else f"--attr {name}=..."
        raise UsageError(f"{operator.name} {'takes no' if name in dump.attributes else 'needs'} {flag}")
    x = _read(dump.input, dump.dtype, dump.shape, "--dtype")
    if dump.shape not in (None, x.shape):
        raise UsageError(f"{dump.input} has shape {list(x.shape)}, but --shape says {list(dump.shape or ())}")
    if dump.attributes and dump.shape is None and Path(dump.input).suffix.lower() == ".bin" and x.ndim == 1:
        raise UsageError(f"{dump.input} is raw bytes, so {operator.name} needs --shape")
    shape = operator.out_shape(x.shape, dump.attributes)
    if math.prod(shape) > MAX_ELEMENTS:
        raise UsageError(f"the output would be past the limit of {MAX_ELEMENTS:,} elements")
    problem, natural = Problem(x, dict(dump.attributes)), operator.natural_output(x.dtype.name)
    _require_a_result(operator.build(signature, (x.dtype.name, natural), problem), target)
    y = _read(dump.output, dump.out_dtype, shape, "--out-dtype", natural)
    if x.dtype.name == "bfloat16" and y.dtype.name == "uint16" and not dump.out_dtype:
        y = y.view(x.dtype)
    if y.shape != shape and not y.size == math.prod(shape) == 1:
        raise UsageError(
            f"{dump.output} has shape {list(y.shape)}, "
            f"but {operator.name} of shape {list(x.shape)} gives {list(shape)}"
        )
    if not y.size:
        raise UsageError(f"{dump.output} is empty, so there is nothing to judge")
    call = with_another_prefill(operator.build(signature, (x.dtype.name, y.dtype.name), problem), y)
    if operator.truth(call, target) is None:
        raise UsageError(f"{call} has no defined result")
    return call, y


def _require_a_result(call: Call, target: Target) -> None:
    """Before the output is read, since its shape follows from the arguments."""
    for rule in OPERATOR_OF[call.api].expectation(call, target).broken:
        if rule.unsafe(call, target):
            raise UsageError(f"{call} has no defined result: {rule.text}")


def judge_dump(call: Call, result: Array, check_run: CheckRun) -> None:
    """Only values are judged: the files say nothing of statuses or of memory."""
    judge, check_run.tally = check_run.sender.judge, Tally(ties_to_settle=_TIES_TO_SETTLE)
    judgement = judge.judge(
        call, Expectation(), Recorded.with_result(call, result).run(call), check_run.tally
    )
    check_run.count(judgement)
    for fault in judgement.faults:
        found = Evidence(judgement, fault)
        if judgement.errors is not None and fault.index is not None:
            value = result.reshape(-1)[fault.index, None]
            single = with_another_prefill(alone(call, fault.index), value)
            small = judge.judge(single, Expectation(), Recorded.with_result(single, value).run(single))
            found = Evidence(small, small.faults[0])
        check_run.fail(
            judgement, replace(fault, remark=f"It is element {fault.index}" * (fault.index is not None))
        ).reproducer = found.reproducer(check_run.sender)
