"""Faults in a path that only one usual combination of dtypes, shapes and arguments takes."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import raw
from conformance.selfcheck.specimen import Altered, Specimen

_LONG = 2**16


def _wrong_when(name: str, api: str, dtype: str, summary: str, applies: Callable[[Call], object]) -> Specimen:
    """The last element of the last output is wrong."""

    def execute(backend: Altered, call: Call) -> None:
        backend.honestly(call)
        out = list(call.outputs.values())[-1]
        if out.size and applies(call):
            np.asarray(raw(out.storage)[out.position(out.size - 1), None]).view(np.uint8)[-1] ^= 0x40

    operator = api.removeprefix("Inplace").lower()
    shown_by = ("models", "mixed", "views")
    return Specimen(name, operator, summary, dtype, execute=execute, api=f"aclnn{api}", shown_by=shown_by)


def _is_mixed_and_long(call: Call) -> bool:
    return call.typing[1:3] == ("float32",) * 2 and call["alpha"].value == 1 and call.output.size > _LONG


FAULTS = [
    _wrong_when(
        "add-mixed-long", "Add", "float16", "is wrong for long inputs of mixed precision", _is_mixed_and_long
    ),
    _wrong_when(
        "cube-long",
        "InplacePowTensorScalar",
        "float32",
        "is wrong for the cube of a long input",
        lambda call: call["exponent"].value == 3 and call.input.size > _LONG,
    ),
    _wrong_when(
        "outer-product-long",
        "Mul",
        "float16",
        "is wrong for a large outer product",
        lambda call: call.output.size > _LONG > max(each.size for each in call.inputs.values()),
    ),
    _wrong_when(
        "second-output-as-the-first",
        "VarMean",
        "float32",
        "is wrong if only the second output is a view",
        lambda call: [each.is_dense for each in call.outputs.values()] == [True, False],
    ),
    _wrong_when(
        "many-long-rows",
        "Mean",
        "float16",
        "is wrong for rows that are both many and long",
        lambda call: call.output.size > 255 and call.input.size >= 2048 * call.output.size,
    ),
    _wrong_when(
        "step-in-a-byte",
        "Slice",
        "float32",
        "keeps the step in a byte",
        lambda call: call["step"] > 255 and call.output.shape[call["dim"]] > 1,
    ),
]
