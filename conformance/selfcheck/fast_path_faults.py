"""Faults in a path that only one usual combination of dtypes, shapes and arguments takes."""

from __future__ import annotations

from cases.abi.call import Call
from conformance.selfcheck.changes import (
    wrong_when,
)
from conformance.selfcheck.specimen import Specimen

_LONG = 2**16
_PATHS = "models mixed views"


def _is_mixed_and_long(call: Call) -> bool:
    return call.typing[1:3] == ("float32",) * 2 and call["alpha"].value == 1 and call.output.size > _LONG


FAULTS = [
    Specimen(
        "add-mixed-long", "aclnnAdd", "is wrong for long inputs of mixed precision", "float16", _PATHS
    ).executes(wrong_when(_is_mixed_and_long)),
    Specimen(
        "cube-long", "aclnnInplacePowTensorScalar", "is wrong for the cube of a long input", "float32", _PATHS
    ).executes(wrong_when(lambda call: call["exponent"].value == 3 and call.input.size > _LONG)),
    Specimen(
        "outer-product-long", "aclnnMul", "is wrong for a large outer product", "float16", _PATHS
    ).executes(
        wrong_when(lambda call: call.output.size > _LONG > max(each.size for each in call.inputs.values()))
    ),
    Specimen(
        "second-output-as-the-first",
        "aclnnVarMean",
        "is wrong if only the second output is a view",
        "float32",
        _PATHS,
    ).executes(wrong_when(lambda call: [each.is_dense for each in call.outputs.values()] == [True, False])),
    Specimen(
        "many-long-rows", "aclnnMean", "is wrong for rows that are both many and long", "float16", _PATHS
    ).executes(
        wrong_when(lambda call: call.output.size > 255 and call.input.size >= 2048 * call.output.size)
    ),
    Specimen("step-in-a-byte", "aclnnSlice", "keeps the step in a byte", "float32", _PATHS).executes(
        wrong_when(lambda call: call["step"] > 255 and call.output.shape[call["dim"]] > 1)
    ),
]
