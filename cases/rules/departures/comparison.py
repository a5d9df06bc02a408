"""Departures of the comparisons and the operators with three inputs."""

from __future__ import annotations

from collections.abc import Collection

from cases.abi.call import INNER_NULLPTR, SUCCESS, Call
from cases.abi.dtypes import DTYPES, FLOATS
from cases.abi.products import Target
from cases.rules.departures.conditions import (
    UNSIGNED,
    both,
    has_empty_input,
    has_plain_formats,
    out_in,
    self_in,
)
from cases.rules.departures.forms import BEFORE_950, OLD, SOURCE, accepts, deviation, fails, fault, refuses
from cases.rules.departures.last_copy import FORMAT_NOT_COPIED, cannot_copy_format, cannot_take_format
from cases.rules.expectation import Predicate, StatusDeviation
from cases.rules.promotion import can_cast

# What changes values.

SCALAR_WRAPS = fault(f"""compared-scalar-wraps
    An integer scalar wraps to the tensor's dtype before it is compared, so int8 44 equals 300. The page's
    promotion keeps the scalar whole.
    {SOURCE}: aclnn_eq_scalar.cpp, aclnn_ne_scalar.cpp, aclnn_isin.cpp, aclnn_isin_tensor_scalar.cpp,
    aclnn_clamp.cpp and aclnn_hardtanh.cpp convert the scalar to an integer tensor's dtype. On Ascend 950, so
    do aclnn_ge_scalar.cpp, aclnn_gt_scalar.cpp and aclnn_le_scalar.cpp.""")
RANK_0_AS_SCALAR = deviation(f"""compared-rank-0-as-scalar
    On Ascend 950, a comparison, Maximum or Minimum casts a tensor of rank 0 to the other tensor's dtype, as
    torch does.
    {SOURCE}, common/inc/op_api/data_type_utils.h: BinaryOpTypePromote, which each of these operators
    calls.""")
CLOSE_IN_FLOAT32 = deviation(f"""isclose-in-float32
    IsClose rounds integers to float32 first, as torch does, so 16777217 is close to 16777216 at any
    tolerance.
    {SOURCE}, math/is_close/op_kernel/arch35/is_close_dag.h: the kernel compares in float32.""")
UPPER_BOUND_WINS = deviation(f"""clamp-upper-bound-wins
    Where the lower bound is above the upper one, Clamp gives the upper, as torch does. The page gives the
    lower.
    {SOURCE}, clip_by_value_v2_aicpu.cpp: the kernel applies the upper bound last.""")
CLAMPED_IN_OUT_DTYPE = fault(f"""clamped-in-out-dtype
    self and the scalar bounds are cast to out's dtype before the clamp, so an integer can wrap first.
    {SOURCE}: aclnn_hardtanh.cpp, and aclnn_clamp.cpp before Ascend 950, compute in out's dtype.""")

# What changes statuses.

_EMPTY = deviation(f"""compared-empty-unchecked
    A call with an empty input succeeds before some of its dtypes and shapes are checked.
    {SOURCE}: aclnn_le_tensor.cpp and aclnn_ne_tensor.cpp return before all checks but those for NULL.
    aclnn_clamp.cpp, aclnn_isclose.cpp, aclnn_logical_xor.cpp and aclnn_s_where.cpp return before their last
    ones, and aclnn_eq_tensor.cpp never asks whether only one input is empty.""")
_BFLOAT16_PASSES = deviation(f"""compared-bfloat16-accepted
    On the lines without bfloat16, some comparisons and selections accept it.
    {SOURCE}: aclnn_logical_and.cpp, aclnn_logical_not.cpp and the out lists of aclnn_ge_*.cpp are the same
    for all lines. aclnn_ge_*.cpp, aclnn_gt_tensor.cpp, aclnn_clamp.cpp and aclnn_s_where.cpp let an input
    pass.""")
_OTHER_LIST = deviation(f"""compared-dtype-list
    The source's list of dtypes differs from the page's, most often by the wide unsigned and complex outputs.
    {SOURCE}: before Ascend 950, aclnn_eq_*.cpp, aclnn_ne_tensor.cpp, aclnn_le_*.cpp and aclnn_lt_*.cpp hold
    out to the list for inputs. aclnn_isin*.cpp lacks bool, uint16 and complex, and aclnn_hardtanh.cpp lacks
    bool. That file, aclnn_clamp.cpp and aclnn_ne_tensor.cpp have bfloat16 only from Atlas A2 on.""")
PROMOTION = deviation(f"""compared-promotion
    Dtypes that the page's table cannot promote are accepted.
    {SOURCE}: on Ascend 950, aclnn_*_scalar.cpp promotes by the kinds of the dtypes. On other lines,
    aclnn_le_scalar.cpp and aclnn_lt_scalar.cpp first cast the scalar. PromoteType lets a complex operand
    follow a wide unsigned one.""")
_CAST_UNCHECKED = deviation(f"""bound-or-fill-cast-unchecked
    A bound or a fill value of a higher kind than the result, such as a float for integers, is accepted.
    {SOURCE}: aclnn_masked_fill_*.cpp, and aclnn_clamp.cpp before Ascend 950, cast it without asking
    CanCast.""")
_INNER_FAILURE = deviation(f"""compared-561103
    A NULL, a wrong dtype or a legal cast of bools gives 561103, from an inner step that fails.
    {SOURCE}: aclnn_isclose.cpp never checks out's dtype. aclnn_s_where.cpp never checks the promotion, and
    copies bools to out without a cast. aclnn_eq_tensor.cpp and aclnn_lt_scalar.cpp convert before they
    check.""")
_FORMAT = deviation(f"""compared-format-unchecked
    A format other than ND is accepted, where the page gives 161002.
    {SOURCE}: aclnn_addcmul.cpp refuses only private formats. aclnn_addcdiv.cpp, aclnn_clamp.cpp,
    aclnn_le_scalar.cpp, aclnn_logical_and.cpp and aclnn_masked_fill_*.cpp refuse none.""")
_BOUNDS_AS_INTEGERS = deviation(f"""hardtanh-bounds-as-integers
    With an integer lower bound, Hardtanh orders the bounds as int64: it accepts 0 and -0.5.
    {SOURCE}, aclnn_hardtanh.cpp: the dtype of the lower bound decides how both are read.""")

_COMPLEX = {"complex32", "complex64", "complex128"}
_TENSOR_CLAMPS = "ClampTensor ClampMinTensor ClampMaxTensor"
_OF_TENSORS = "EqTensor NeTensor GeTensor GtTensor LeTensor LtTensor"
_INPUT_DTYPES = "self-dtype other-dtype max-dtype"
_DTYPES = f"{_INPUT_DTYPES} out-dtype"


def _operand_dtypes(call: Call) -> list[str]:
    names = (name for name in call.signature.operands if name in call.signature.typed)
    return [call.dtype_of(name) for name in names if name != "condition"]


def _operand_in(*dtypes: str) -> Predicate:
    return lambda call, _: any(dtype in dtypes for dtype in _operand_dtypes(call))


def _has_elements(call: Call, target: Target) -> bool:
    return not has_empty_input(call, target)


def _bfloat16_is_widened(call: Call, target: Target) -> bool:
    """An operand is bfloat16, and the promoted dtype is another real one."""
    dtypes = {*_operand_dtypes(call)}
    return "bfloat16" in dtypes and len(dtypes & {*FLOATS}) > 1 and not dtypes & _COMPLEX


def _status_of_selected_bfloat16(call: Call, target: Target) -> Collection[int]:
    dtypes = {*_operand_dtypes(call)}
    if "bfloat16" not in dtypes or "complex32" in dtypes:
        return ()
    # Unless it is widened, bfloat16 reaches a kernel that these chips may lack.
    stays = dtypes.isdisjoint({"float16", "float32", "float64", *_COMPLEX})
    return (SUCCESS, INNER_NULLPTR) if stays and call.output.size else (SUCCESS,)


def _clamps_bfloat16(call: Call, target: Target) -> bool:
    return "bfloat16" in call.dtypes or {*_operand_dtypes(call)} & {*FLOATS} == {"bfloat16"}


def _only_bfloat16_is_unlisted(call: Call, target: Target) -> bool:
    if call.api.endswith("LogicalAnd"):
        return {*_operand_dtypes(call)}.isdisjoint({*UNSIGNED, "complex32"})
    return {*call.dtypes}.isdisjoint({*UNSIGNED, *_COMPLEX})


def _is_in_lacks_dtype(call: Call, target: Target) -> bool:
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


def _rank_0_promotes(call: Call, target: Target) -> bool:
    return bool(dtypes := _by_rank(call)) and _kinds_promote(*dtypes)


def _rank_0_gives_complex32(call: Call, target: Target) -> bool:
    return _by_rank(call) in (["float16", "complex64"], ["float16", "complex128"])


def _scalar_promotes(call: Call, target: Target) -> bool:
    return _kinds_promote(*_operand_dtypes(call))


def _scalar_becomes_float(call: Call, target: Target) -> bool:
    return call.input.dtype in FLOATS or call["other"].dtype == "float64"


def _unsigned_then_complex(call: Call, target: Target) -> bool:
    first, second = _operand_dtypes(call)
    return first in UNSIGNED and second in ("complex64", "complex128")


def _widens_complex32(call: Call, target: Target) -> bool:
    dtypes = {*_operand_dtypes(call)}
    wider = {"bfloat16", "float32", "float64", "complex64", "complex128"}
    return "complex32" in dtypes and bool(dtypes & wider)


def _lt_lacks_operand(call: Call, target: Target) -> bool:
    """A complex32 scalar is NULL too, since aclCreateScalar cannot make one."""
    return call.args[call.signature.input] is None or call.dtype_of("other") in ("", "complex32")


def _copies_bools_uncast(call: Call, target: Target) -> bool:
    return _operand_dtypes(call) == ["bool", "bool"] and call.output.dtype != "bool" and call.output.size > 0


def _cannot_take_format(call: Call, target: Target) -> bool:
    return cannot_take_format(call) and _has_elements(call, target)


def _may_take_format(call: Call, target: Target) -> bool:
    """The source relabels self as ND, and in place that can be out too."""
    return call.signature.in_place or not _cannot_take_format(call, target)


def _self_fits_out(call: Call, target: Target) -> bool:
    return can_cast(call.input.dtype, call.output.dtype)


def _whole_bounds(call: Call) -> tuple[int, float] | None:
    lower, upper = (call[name] for name in call.signature.named("scalar"))
    is_whole = DTYPES[lower.dtype].kind == "integer"
    return (lower.value, upper.value) if is_whole and upper.dtype in FLOATS else None


def _truncation_orders_bounds(call: Call, target: Target) -> bool:
    bounds = _whole_bounds(call)
    # A bound below every int64 becomes the lowest one.
    return bounds is not None and (bounds[0] - 1 < bounds[1] < 0 or bounds[0] == -(2**63))


def _upper_bound_is_no_int64(call: Call, target: Target) -> bool:
    bounds = _whole_bounds(call)
    return bounds is not None and not abs(bounds[1]) < 2**63


DEPARTURES = [
    accepts(_EMPTY, "LeTensor NeTensor", f"{_DTYPES} promotable rank broadcast out-shape", has_empty_input),
    accepts(_EMPTY, _TENSOR_CLAMPS, "max-dtype promotable cast broadcast out-shape", has_empty_input),
    accepts(_EMPTY, "ClampMax", "cast", has_empty_input),
    accepts(_EMPTY, "IsClose", "out-dtype", has_empty_input),
    accepts(_EMPTY, "LogicalXor", "complex-rank", has_empty_input),
    accepts(_EMPTY, "SWhere", "promotable", has_empty_input),
    accepts(_EMPTY, "=InplaceEqTensor", "one-empty"),
    accepts(_EMPTY, "EqTensor", _INPUT_DTYPES, both(_widens_complex32, has_empty_input), BEFORE_950),
    accepts(
        _BFLOAT16_PASSES,
        f"GeScalar GeTensor {_TENSOR_CLAMPS}",
        "other-dtype max-dtype",
        _bfloat16_is_widened,
        OLD,
    ),
    accepts(_BFLOAT16_PASSES, "GeScalar GeTensor", "self-dtype", _bfloat16_is_widened, OLD),
    accepts(_BFLOAT16_PASSES, "GtTensor", _INPUT_DTYPES, _bfloat16_is_widened, "200I INF"),
    StatusDeviation(
        _BFLOAT16_PASSES, "SWhere", _INPUT_DTYPES, _status_of_selected_bfloat16, lines="200I INF"
    ),
    accepts(_BFLOAT16_PASSES, "GeScalar GeTensor", "out-dtype", out_in("bfloat16"), OLD),
    accepts(_BFLOAT16_PASSES, "LogicalAnd LogicalNot", _DTYPES, _only_bfloat16_is_unlisted, OLD),
    accepts(_OTHER_LIST, "EqScalar", "out-dtype", out_in("uint32", "uint64"), "TRN"),
    refuses(_OTHER_LIST, "LeScalar LeTensor", out_in("uint32", "uint64", *_COMPLEX), BEFORE_950),
    refuses(_OTHER_LIST, "LtScalar LtTensor", out_in(*_COMPLEX), BEFORE_950),
    refuses(_OTHER_LIST, "NeTensor", out_in(*UNSIGNED), BEFORE_950),
    refuses(_OTHER_LIST, "NeTensor", _operand_in("uint64"), BEFORE_950),
    refuses(_OTHER_LIST, "NeTensor", out_in("bfloat16"), OLD),
    refuses(_OTHER_LIST, "NeTensor Hardtanh", _operand_in("bfloat16"), OLD),
    refuses(_OTHER_LIST, "ClampTensor", _clamps_bfloat16, OLD),
    refuses(_OTHER_LIST, "Hardtanh", _operand_in("bool")),
    refuses(_OTHER_LIST, "IsInScalarTensor IsInTensorScalar", _is_in_lacks_dtype),
    accepts(PROMOTION, "GeScalar GtScalar LeScalar NeScalar", "promotable", _scalar_promotes, "950"),
    accepts(PROMOTION, "LeScalar LtScalar", "promotable", _scalar_becomes_float, BEFORE_950),
    accepts(PROMOTION, "LtScalar", "other-dtype", self_in(*FLOATS), BEFORE_950),
    accepts(PROMOTION, "SWhere", "promotable", _unsigned_then_complex),
    accepts(PROMOTION, "EqTensor NeTensor", "promotable", _unsigned_then_complex, "950"),
    accepts(PROMOTION, "EqScalar", "promotable", _unsigned_then_complex, "TRN"),
    accepts(PROMOTION, "EqTensor", f"promotable {_INPUT_DTYPES}", _unsigned_then_complex, BEFORE_950),
    accepts(RANK_0_AS_SCALAR, _OF_TENSORS, "promotable", _rank_0_promotes, "950"),
    refuses(RANK_0_AS_SCALAR, "EqTensor NeTensor", _rank_0_gives_complex32, "950"),
    accepts(_CAST_UNCHECKED, "ClampMax", "cast", _self_fits_out, BEFORE_950),
    accepts(_CAST_UNCHECKED, "MaskedFillScalar MaskedFillTensor", "cast"),
    fails(_INNER_FAILURE, "IsClose", "out-dtype", _has_elements),
    fails(_INNER_FAILURE, "SWhere", "promotable", _has_elements),
    fails(_INNER_FAILURE, "SWhere", "", _copies_bools_uncast),
    fails(_INNER_FAILURE, "EqTensor", _INPUT_DTYPES, both(_widens_complex32, _has_elements), BEFORE_950),
    StatusDeviation(_INNER_FAILURE, "LtScalar", "", INNER_NULLPTR, _lt_lacks_operand, BEFORE_950, first=True),
    accepts(_FORMAT, "Addcmul", "format", has_plain_formats),
    accepts(
        _FORMAT, "Addcdiv Clamp ClampMin LeScalar LogicalAnd MaskedFillScalar MaskedFillTensor", "format"
    ),
    accepts(_FORMAT, _TENSOR_CLAMPS, "format", _may_take_format),
    # Only the AI Core kernel keeps self's format, so 0 remains possible.
    fails(FORMAT_NOT_COPIED, "Clamp ClampMin", "format", lambda call, _: cannot_copy_format(call)),
    fails(FORMAT_NOT_COPIED, _TENSOR_CLAMPS, "format", _cannot_take_format),
    accepts(_BOUNDS_AS_INTEGERS, "Hardtanh", "crossed-bounds", _truncation_orders_bounds),
    refuses(_BOUNDS_AS_INTEGERS, "Hardtanh", _upper_bound_is_no_int64),
]
