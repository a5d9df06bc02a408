"""Two habits that aclnn's pages rule out, and that are only deviations in another library."""

from __future__ import annotations

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import Array, raw
from cases.declaring.operator import Operator
from cases.declaring.truths import Bounded, Copied, Mapped, Multiplied, Truth
from cases.rules.deviations import INTEGER_SATURATES, NAN_PAYLOAD
from conformance.judging.judgement import Output
from conformance.judging.mapped import flat_operands
from oracles.casts import widen


def excuse(output: Output, truth: Truth, operator: Operator) -> None:
    """Turn a fault into a deviation if one of the habits explains all of its elements."""
    judgement = output.judgement
    faults = [each for each in judgement.faults if each.tensor == output.key and each.kind == "value"]
    if not faults:
        return
    with np.errstate(all="ignore"):
        if isinstance(truth, Copied) and output.dtype.kind in ("float", "complex"):
            deviation, explained = NAN_PAYLOAD, _other_payloads(output, truth)
        elif output.dtype.kind == "integer" and (exact := _unwrapped(output, truth, operator)) is not None:
            limits = np.iinfo(output.got.dtype)
            deviation = INTEGER_SATURATES
            explained = ((exact > limits.max) & (output.got == limits.max)) | (
                (exact < limits.min) & (output.got <= limits.min + isinstance(truth, Multiplied))
            )
        else:
            return
    for fault in faults:
        if fault.wrong is not None and explained[fault.wrong].all():
            judgement.faults.remove(fault)
            judgement.deviate(deviation, fault)


def _other_payloads(output: Output, truth: Copied) -> Array:
    if output.dtype.name == "complex32":
        return np.zeros(output.got.size, np.bool_)
    right = np.resize(raw(truth.readings[0]), output.got.size).view(output.got.dtype)
    parts = [(part(right), part(output.got)) for part in (np.real, np.imag)]
    alike = [((a != a) & (b != b)) | ((a == b) & (np.signbit(a) == np.signbit(b))) for a, b in parts]
    return np.asarray(alike[0] & alike[1])


def _unwrapped(output: Output, truth: Truth, operator: Operator) -> Array | None:
    """About what the results would be in integers without an end."""
    if isinstance(truth, Mapped):
        operands = flat_operands(truth, output.tensor.shape)
        if any(each.dtype.kind == "c" for each in operands):
            return None
        return truth.readings[0].function.vectorised(*(widen(each, np.longdouble) for each in operands))
    if isinstance(truth, Multiplied) and truth.rows.dtype.kind != "c":
        return np.asarray(widen(truth.rows, np.longdouble).prod(-1))
    call = output.judgement.call
    # The sums and scans take floats as well. Other formulas may be written for their own dtypes alone.
    if (
        isinstance(truth, Bounded)
        and operator.family in ("reduction", "scan")
        and not call.signature.input_lists
    ):
        truths = operator.truths.truth(_in_float64(call, operator)) or ()
        return next((each.estimate.centre.reshape(-1) for each in truths if isinstance(each, Bounded)), None)
    return None


def _in_float64(call: Call, operator: Operator) -> Call:
    operands = list(call.operands)
    operands[operator.lead] = operands[operator.lead].real.astype(np.float64)
    return operator.build(("float64", "float64", *call.typing[2:]), tuple(operands))
