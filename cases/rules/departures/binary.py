"""Departures of the arithmetic operators with two inputs."""

from __future__ import annotations

from collections.abc import Collection

from cases.abi.call import INNER_NULLPTR, PARAM_INVALID, SUCCESS, Call, Scalar
from cases.abi.dtypes import COMPLEX, DTYPES
from cases.abi.products import Target
from cases.rules.departures import binary_dtypes
from cases.rules.departures.conditions import both, has_empty_input, has_one_format, has_plain_formats
from cases.rules.departures.forms import BEFORE_950, OLD, SOURCE, accepts, deviation, fails, fault, refuses
from cases.rules.expectation import StatusDeviation
from cases.rules.movement_conditions import holds

UNLISTED_OPERAND = deviation(f"""binary-unlisted-dtype
    An operator of two operands accepts a dtype that its page does not list. A complex32 out mostly gives
    561103.
    {SOURCE}, aclnn_add.cpp, aclnn_atan2.cpp, aclnn_div.cpp, aclnn_gcd.cpp, aclnn_minimum.cpp, aclnn_pow.cpp,
    aclnn_pow_tensor_tensor.cpp, aclnn_remainder.cpp, aclnn_x_log_y_scalar_other.cpp: the source's list is
    longer than the page's, or the source has no list for that parameter.""")
REFUSED_DTYPE = deviation(f"""binary-listed-dtype-refused
    An operator of two operands refuses dtypes that its page allows, such as bfloat16 on an older line.
    {SOURCE}, aclnn_atan2.cpp, aclnn_div.cpp, aclnn_fmod_scalar.cpp, aclnn_fmod_tensor.cpp, aclnn_gcd.cpp,
    aclnn_mul.cpp, aclnn_pow.cpp, aclnn_rsub.cpp, aclnn_x_log_y_scalar_self.cpp: the source's list for this
    product line is shorter than the page's. Fmod holds the promoted dtype to it too, and before Ascend 950
    Rsubs leaves a complex scalar out of the promotion.""")
SCALAR_NOT_PROMOTED = deviation(f"""binary-scalar-not-promoted
    A tensor and a scalar are accepted although the table does not let their dtypes meet.
    {SOURCE}, aclnn_add.cpp, aclnn_add_v3.cpp, aclnn_bitwise_and_scalar.cpp, aclnn_mul.cpp,
    aclnn_remainder.cpp, aclnn_sub.cpp: the table is asked only when the scalar is of a higher kind than the
    tensor.""")
CAST_UNCHECKED = deviation(f"""binary-cast-unchecked
    An operator of two operands accepts an out that cannot hold the promoted dtype.
    {SOURCE}, aclnn_div.cpp, aclnn_floor_divide.cpp, aclnn_fmod_scalar.cpp, aclnn_fmod_tensor.cpp,
    aclnn_mul.cpp, aclnn_remainder.cpp, aclnn_rsub.cpp, aclnn_x_log_y_tensor.cpp: on some lines or in some
    modes the source asks CanCast about the tensor alone, or not at all.""")
INTEGER_ALPHA = deviation(f"""integer-alpha-for-bool
    A bool sum or difference accepts an integer alpha.
    {SOURCE}, aclnn_add.cpp, aclnn_sub.cpp: the source exempts bool from the check that alpha can be cast, as
    torch does.""")
EMPTY_FIRST = deviation(f"""binary-empty-before-check
    With an empty input, Complex, DivMod and the shifts return 0 before some of their checks.
    {SOURCE}, aclnn_complex.cpp, aclnn_div.cpp, aclnn_left_shift.cpp, aclnn_right_shift.cpp: the shortcut for
    empty tensors comes first.""")
NULL_IS_INTERNAL = deviation(f"""remainder-null-is-internal
    FmodScalar and RemainderScalarTensor give 561103 for a NULL argument, where the page gives 161001.
    {SOURCE}, aclnn_fmod_scalar.cpp, aclnn_remainder.cpp: the first converts its scalar before any check, and
    the second returns the internal error's code.""")
EXPONENT_UNCHECKED = deviation(f"""pow-exponent-unchecked
    PowTensorScalar accepts a negative exponent of an integer, and one outside the dtype's range. On Ascend
    950, it refuses one that a complex64 power cannot hold, even if the table gives complex128.
    {SOURCE}, aclnn_pow.cpp: only Ascend 950 checks the exponent, and only after the shortcut for empty
    tensors.""")
ANY_RANK = deviation(f"""muls-rank-unchecked
    Muls accepts a rank above 8, or gives 561103 if its kernel refuses it. The page gives 161002.
    {SOURCE}, aclnn_mul.cpp: neither form with a scalar checks the rank.""")
ANY_FORMAT = deviation(f"""binary-format-unchecked
    An operator of two operands accepts a format that its page refuses with 161002.
    {SOURCE}, aclnn_complex.cpp, aclnn_div.cpp, aclnn_floor_divide.cpp, aclnn_fmod_tensor.cpp,
    aclnn_left_shift.cpp, aclnn_remainder.cpp, aclnn_xlog1py.cpp: the source refuses only private formats, or
    none.""")
ONE_ELEMENT_OUT = deviation(f"""remainder-one-element-out
    Before Ascend 950, RemainderTensorTensor takes the shapes [] and [1] of out for the same.
    {SOURCE}, aclnn_remainder.cpp: its check of out's shape has this exception.""")
NO_COMPLEX32 = deviation(f"""complex-without-complex32
    On the older lines, Complex gives 561103 for float16 inputs.
    {SOURCE}, aclnn_complex.cpp: its own checks pass, and the operator that it then calls fails.""")
OTHER_COMPUTE_DTYPE = fault(f"""binary-other-compute-dtype
    The operands are cast to a dtype other than the promoted one: to out's, or to a 16-bit scalar's.
    {SOURCE}, aclnn_div.cpp, aclnn_maximum.cpp, aclnn_minimum.cpp, aclnn_pow.cpp, aclnn_remainder.cpp,
    aclnn_rsub.cpp: each chooses the dtype of the arithmetic by rules of its own.""")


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


def _unless_refused(call: Call, target: Target) -> Collection[int]:
    return binary_dtypes.statuses(call, target) - {PARAM_INVALID}


def _has_bfloat16(call: Call, target: Target) -> bool:
    return "bfloat16" in (*map(call.dtype_of, call.signature.operands[:2]), call.dtypes[1])


def _unless_accepted(call: Call, target: Target) -> Collection[int]:
    return binary_dtypes.statuses(call, target) - {SUCCESS}


def _promotes_to_int16(call: Call, target: Target) -> bool:
    return {*map(call.dtype_of, call.signature.operands)} == {"int8", "uint8"}


def _overflows_complex64(call: Call, target: Target) -> bool:
    base, exponent = call.input, call["exponent"]
    is_complex64 = base.dtype not in ("float64", "complex128") and {base.dtype, exponent.dtype} & {*COMPLEX}
    return bool(is_complex64 and base.size) and not holds("complex64", exponent)


def _status_of_rank(call: Call, target: Target) -> Collection[int]:
    return (SUCCESS, INNER_NULLPTR) if call.input.size else (SUCCESS,)


def _is_empty(call: Call, target: Target) -> bool:
    has_null = call.null_outputs or any(value is None for value in call.args.values())
    return not has_null and has_empty_input(call, target)


def _lacks_scalar(call: Call, target: Target) -> bool:
    """aclCreateScalar gives NULL for complex32."""
    return any(call.dtype_of(name) in ("", "complex32") for name in call.signature.named("scalar"))


def _is_one_element(call: Call, target: Target) -> bool:
    return target.line != "950" and all(each.shape in ((), (1,)) for each in call.tensors.values())


_ALL = binary_dtypes.OPERATORS
_LONGER_LISTS = (
    "=InplaceAdds Atan2 =InplaceDivMod =InplaceDivMods Minimum "
    "=InplacePowTensorScalar =InplacePowTensorTensor"
)
DEPARTURES = [
    StatusDeviation(
        UNLISTED_OPERAND, _ALL, "other-dtype exponent-dtype out-dtype promoted-dtype", _unless_refused
    ),
    StatusDeviation(UNLISTED_OPERAND, _LONGER_LISTS, "self-dtype", _unless_refused),
    StatusDeviation(SCALAR_NOT_PROMOTED, _ALL, "promotable", _unless_refused),
    StatusDeviation(CAST_UNCHECKED, _ALL, "cast result-cast", _unless_refused),
    StatusDeviation(INTEGER_ALPHA, "Add Adds Sub Subs", "alpha-cast", _unless_refused),
    StatusDeviation(REFUSED_DTYPE, _ALL, "", _unless_accepted, _has_bfloat16, OLD),
    StatusDeviation(REFUSED_DTYPE, "Gcd", "", _unless_accepted, lines=BEFORE_950),
    refuses(REFUSED_DTYPE, "XLogYScalarSelf", lambda call, _: call.input.dtype == "float64"),
    StatusDeviation(REFUSED_DTYPE, "FmodTensor FmodScalar", "", _unless_accepted, _promotes_to_int16),
    StatusDeviation(
        REFUSED_DTYPE,
        "Rsubs",
        "",
        _unless_accepted,
        lambda call, _: call["other"].dtype in COMPLEX,
        BEFORE_950,
    ),
    StatusDeviation(ANY_RANK, "Muls", "rank", _status_of_rank),
    StatusDeviation(EMPTY_FIRST, "Complex", "", when=_is_empty, first=True),
    accepts(EMPTY_FIRST, "DivMod DivMods", "complex-mode", _is_empty),
    accepts(EMPTY_FIRST, "LeftShift LeftShifts RightShift", "promotable", _is_empty),
    StatusDeviation(
        NULL_IS_INTERNAL, "FmodScalar RemainderScalarTensor", "", INNER_NULLPTR, _lacks_scalar, first=True
    ),
    StatusDeviation(NULL_IS_INTERNAL, "RemainderScalarTensor", "null", INNER_NULLPTR, first=True),
    accepts(EXPONENT_UNCHECKED, "PowTensorScalar", "negative-exponent exponent-range", lines=BEFORE_950),
    accepts(EXPONENT_UNCHECKED, "PowTensorScalar", "negative-exponent exponent-range", _is_empty, "950"),
    refuses(EXPONENT_UNCHECKED, "PowTensorScalar", _overflows_complex64, "950"),
    accepts(ANY_FORMAT, "FloorDivide FloorDivides FmodTensor RemainderTensorScalar", "format same-format"),
    accepts(ANY_FORMAT, "Div Divs DivMod DivMods LeftShift LeftShifts Xlog1py", "format", has_plain_formats),
    accepts(ANY_FORMAT, "Complex", "format", lines=BEFORE_950),
    accepts(ANY_FORMAT, "Complex", "format", both(has_one_format, has_plain_formats), "950"),
    accepts(ONE_ELEMENT_OUT, "=RemainderTensorTensor", "out-shape", _is_one_element),
    fails(
        NO_COMPLEX32,
        "Complex",
        "",
        lambda call, _: call.output.dtype == "complex32" and call.output.size > 0,
        OLD,
    ),
]
