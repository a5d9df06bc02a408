"""Deviations of the comparisons and the operators with three inputs."""

from __future__ import annotations

from collections.abc import Collection

from cases.abi.call import INNER_NULLPTR, SUCCESS, Call
from cases.abi.dtypes import DTYPES, FLOATS
from cases.abi.products import Target
from cases.rules.deviations import DEVIATIONS, KNOWN_FAULTS
from cases.rules.expectation import Predicate
from cases.rules.promotion import can_cast
from cases.rules.status_deviations.conditions import UNSIGNED, has_elements, has_empty_input
from cases.rules.status_deviations.last_copy import cannot_copy_format, cannot_take_format

SCALAR_WRAPS = KNOWN_FAULTS["compared-scalar-wraps"]
RANK_0_AS_SCALAR = DEVIATIONS["compared-rank-0-as-scalar"]
CLOSE_IN_FLOAT32 = DEVIATIONS["isclose-in-float32"]
UPPER_BOUND_WINS = DEVIATIONS["clamp-upper-bound-wins"]
CLAMPED_IN_OUT_DTYPE = KNOWN_FAULTS["clamped-in-out-dtype"]


_COMPLEX = {"complex32", "complex64", "complex128"}


def _operand_dtypes(call: Call) -> list[str]:
    names = (name for name in call.signature.operands if name in call.signature.typed)
    return [call.dtype_of(name) for name in names if name != "condition"]


def operand_in(*dtypes: str) -> Predicate:
    return lambda call, _: any(dtype in dtypes for dtype in _operand_dtypes(call))


def bfloat16_is_widened(call: Call, target: Target) -> bool:
    """An operand is bfloat16, and the promoted dtype is another real one."""
    dtypes = {*_operand_dtypes(call)}
    return "bfloat16" in dtypes and len(dtypes & {*FLOATS}) > 1 and not dtypes & _COMPLEX


def status_of_selected_bfloat16(call: Call, target: Target) -> Collection[int]:
    dtypes = {*_operand_dtypes(call)}
    if "bfloat16" not in dtypes or "complex32" in dtypes:
        return ()
    # Unless it is widened, bfloat16 reaches a kernel that these chips may lack.
    stays = dtypes.isdisjoint({"float16", "float32", "float64", *_COMPLEX})
    return (SUCCESS, INNER_NULLPTR) if stays and call.output.size else (SUCCESS,)


def clamps_bfloat16(call: Call, target: Target) -> bool:
    return "bfloat16" in call.dtypes or {*_operand_dtypes(call)} & {*FLOATS} == {"bfloat16"}


def only_bfloat16_is_unlisted(call: Call, target: Target) -> bool:
    if call.api.endswith("LogicalAnd"):
        return {*_operand_dtypes(call)}.isdisjoint({*UNSIGNED, "complex32"})
    return {*call.dtypes}.isdisjoint({*UNSIGNED, *_COMPLEX})


def is_in_lacks_dtype(call: Call, target: Target) -> bool:
    dtypes = {*_operand_dtypes(call)}
    is_on_the_page = call.output.dtype == "bool" and dtypes.isdisjoint({"uint32", "uint64", "complex32"})
    return is_on_the_page and ("bool" in dtypes or dtypes == {"uint16"} or bool(dtypes & _COMPLEX))


def _kinds_promote(whole: str, single: str) -> bool:
    """By kinds, only a higher kind consults the table, and only these pairs then find nothing."""
    return not ((whole == "bool" and single in UNSIGNED) or (whole in UNSIGNED and single in FLOATS))


def _by_rank(call: Call) -> list[str]:
    """The dtypes of the tensor with axes and of the one without; empty unless there is one of each."""
    whole, single = sorted((call[name] for name in call.signature.operands), key=lambda each: not each.shape)
    return [whole.dtype, single.dtype] if whole.shape and not single.shape else []


def rank_0_promotes(call: Call, target: Target) -> bool:
    return bool(dtypes := _by_rank(call)) and _kinds_promote(*dtypes)


def rank_0_gives_complex32(call: Call, target: Target) -> bool:
    return _by_rank(call) in (["float16", "complex64"], ["float16", "complex128"])


def scalar_promotes(call: Call, target: Target) -> bool:
    return _kinds_promote(*_operand_dtypes(call))


def scalar_becomes_float(call: Call, target: Target) -> bool:
    return call.input.dtype in FLOATS or call["other"].dtype == "float64"


def unsigned_then_complex(call: Call, target: Target) -> bool:
    first, second = _operand_dtypes(call)
    return first in UNSIGNED and second in ("complex64", "complex128")


def _widens_complex32(call: Call, target: Target) -> bool:
    dtypes = {*_operand_dtypes(call)}
    wider = {"bfloat16", "float32", "float64", "complex64", "complex128"}
    return "complex32" in dtypes and bool(dtypes & wider)


def lt_lacks_operand(call: Call, target: Target) -> bool:
    """A complex32 scalar is NULL too, since aclCreateScalar cannot make one."""
    return call.args[call.signature.input] is None or call.dtype_of("other") in ("", "complex32")


def copies_bools_uncast(call: Call, target: Target) -> bool:
    return _operand_dtypes(call) == ["bool", "bool"] and call.output.dtype != "bool" and call.output.size > 0


def has_wrong_rank_for_format(call: Call, target: Target) -> bool:
    return cannot_take_format(call) and has_elements(call, target)


def may_take_format(call: Call, target: Target) -> bool:
    """The source relabels self as ND, and in place that can be out too."""
    return call.signature.in_place or not has_wrong_rank_for_format(call, target)


def self_fits_out(call: Call, target: Target) -> bool:
    return can_cast(call.input.dtype, call.output.dtype)


def _whole_bounds(call: Call) -> tuple[int, float] | None:
    lower, upper = (call[name] for name in call.signature.named("scalar"))
    is_whole = DTYPES[lower.dtype].kind == "integer"
    return (lower.value, upper.value) if is_whole and upper.dtype in FLOATS else None


def truncation_orders_bounds(call: Call, target: Target) -> bool:
    bounds = _whole_bounds(call)
    # A bound below every int64 becomes the lowest one.
    return bounds is not None and (bounds[0] - 1 < bounds[1] < 0 or bounds[0] == -(2**63))


def upper_bound_is_no_int64(call: Call, target: Target) -> bool:
    bounds = _whole_bounds(call)
    return bounds is not None and not abs(bounds[1]) < 2**63


def widens_empty_complex32(call: Call, target: Target) -> bool:
    return _widens_complex32(call, target) and has_empty_input(call, target)


def widens_complex32_elements(call: Call, target: Target) -> bool:
    return _widens_complex32(call, target) and has_elements(call, target)


def keeps_another_format(call: Call, target: Target) -> bool:
    """Only the AI Core kernel keeps self's format, so 0 remains possible."""
    return cannot_copy_format(call)
