"""Deviations of the arithmetic operators with two inputs."""

from __future__ import annotations

from collections.abc import Collection

from cases.abi.call import INNER_NULLPTR, PARAM_INVALID, SUCCESS, Call, Scalar
from cases.abi.dtypes import COMPLEX, DTYPES
from cases.abi.products import Target
from cases.rules.deviations import KNOWN_FAULTS
from cases.rules.movement_conditions import holds
from cases.rules.status_deviations import binary_dtypes
from cases.rules.status_deviations.conditions import has_empty_input

OTHER_COMPUTE_DTYPE = KNOWN_FAULTS["binary-other-compute-dtype"]


def source_compute_dtype(call: Call, target: Target) -> str | None:
    """The dtype of the source's arithmetic, where it can lose more than the page's promotion does."""
    name, out = call.api.removeprefix("aclnn").removeprefix("Inplace"), call.output.dtype
    is_950, operands = target.line == "950", [call[each] for each in call.signature.operands[:2]]
    if name in ("Maximum", "Minimum"):
        return out if is_950 and operands[0].dtype == operands[1].dtype else None
    if name == "RemainderScalarTensor" and not is_950:
        return out
    is_old_power = name in ("PowTensorScalar", "PowScalarTensor") and not is_950
    if is_old_power and (operands[1].dtype, out) == ("float64", "float32"):
        return out
    had_own_table = name in ("DivMods", "Rsubs", "PowScalarTensor") and not is_950
    has_own_table = had_own_table or name.startswith("Remainder")
    if has_own_table and DTYPES[call.input.dtype].is_whole:
        scalars = (each.dtype for each in operands if isinstance(each, Scalar))
        return next((each for each in scalars if each in ("float16", "bfloat16")), None)
    return None


def unless_refused(call: Call, target: Target) -> Collection[int]:
    return binary_dtypes.statuses(call, target) - {PARAM_INVALID}


def has_bfloat16(call: Call, target: Target) -> bool:
    return "bfloat16" in (*map(call.dtype_of, call.signature.operands[:2]), call.dtypes[1])


def unless_accepted(call: Call, target: Target) -> Collection[int]:
    return binary_dtypes.statuses(call, target) - {SUCCESS}


def promotes_to_int16(call: Call, target: Target) -> bool:
    return {*map(call.dtype_of, call.signature.operands)} == {"int8", "uint8"}


def overflows_complex64(call: Call, target: Target) -> bool:
    base, exponent = call.input, call["exponent"]
    is_complex64 = base.dtype not in ("float64", "complex128") and {base.dtype, exponent.dtype} & {*COMPLEX}
    return bool(is_complex64 and base.size) and not holds("complex64", exponent)


def status_of_rank(call: Call, target: Target) -> Collection[int]:
    return (SUCCESS, INNER_NULLPTR) if call.input.size else (SUCCESS,)


def is_empty(call: Call, target: Target) -> bool:
    has_null = call.null_outputs or any(value is None for value in call.args.values())
    return not has_null and has_empty_input(call, target)


def lacks_scalar(call: Call, target: Target) -> bool:
    """aclCreateScalar gives NULL for complex32."""
    return any(call.dtype_of(name) in ("", "complex32") for name in call.signature.named("scalar"))


def is_one_element(call: Call, target: Target) -> bool:
    return target.line != "950" and all(each.shape in ((), (1,)) for each in call.tensors.values())


def other_is_complex(call: Call, target: Target) -> bool:
    return call["other"].dtype in COMPLEX


def writes_complex32(call: Call, target: Target) -> bool:
    return call.output.dtype == "complex32" and call.output.size > 0
