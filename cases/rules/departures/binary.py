"""Departures of the arithmetic operators with two inputs."""

from __future__ import annotations

from collections.abc import Collection

from cases.abi.call import INNER_NULLPTR, PARAM_INVALID, SUCCESS, Call, Scalar
from cases.abi.dtypes import COMPLEX, DTYPES
from cases.abi.products import Target
from cases.rules.departures import binary_dtypes
from cases.rules.deviations import Deviation, known_fault, listed
from cases.rules.expectation import StatusDeviation
from cases.rules.movement_conditions import holds
from cases.rules.page_rules import has_private_format


def _deviation(id: str, summary: str, files: str, finding: str) -> Deviation:
    names = ", ".join(f"aclnn_{name}.cpp" for name in files.split())
    return listed(id, summary, f"hicann/ops-math v9.1.0, {names}: {finding}")


UNLISTED_OPERAND = _deviation(
    "binary-unlisted-dtype",
    "An operator of two operands accepts a dtype that its page does not list. "
    "A complex32 out mostly gives 561103.",
    "add atan2 div gcd minimum pow pow_tensor_tensor remainder x_log_y_scalar_other",
    "the source's list is longer than the page's, or the source has no list for that parameter.",
)
REFUSED_DTYPE = _deviation(
    "binary-listed-dtype-refused",
    "An operator of two operands refuses dtypes that its page allows, such as bfloat16 on an older line.",
    "atan2 div fmod_scalar fmod_tensor gcd mul pow rsub x_log_y_scalar_self",
    "the source's list for this product line is shorter than the page's. Fmod holds the promoted dtype to "
    "it too, and before Ascend 950 Rsubs leaves a complex scalar out of the promotion.",
)
SCALAR_NOT_PROMOTED = _deviation(
    "binary-scalar-not-promoted",
    "A tensor and a scalar are accepted although the table does not let their dtypes meet.",
    "add add_v3 bitwise_and_scalar mul remainder sub",
    "the table is asked only when the scalar is of a higher kind than the tensor.",
)
CAST_UNCHECKED = _deviation(
    "binary-cast-unchecked",
    "An operator of two operands accepts an out that cannot hold the promoted dtype.",
    "div floor_divide fmod_scalar fmod_tensor mul remainder rsub x_log_y_tensor",
    "on some lines or in some modes the source asks CanCast about the tensor alone, or not at all.",
)
INTEGER_ALPHA = _deviation(
    "integer-alpha-for-bool",
    "A bool sum or difference accepts an integer alpha.",
    "add sub",
    "the source exempts bool from the check that alpha can be cast, as torch does.",
)
EMPTY_FIRST = _deviation(
    "binary-empty-before-check",
    "With an empty input, Complex, DivMod and the shifts return 0 before some of their checks.",
    "complex div left_shift right_shift",
    "the shortcut for empty tensors comes first.",
)
NULL_IS_INTERNAL = _deviation(
    "remainder-null-is-internal",
    "FmodScalar and RemainderScalarTensor give 561103 for a NULL argument, where the page gives 161001.",
    "fmod_scalar remainder",
    "the first converts its scalar before any check, and the second returns the internal error's code.",
)
EXPONENT_UNCHECKED = _deviation(
    "pow-exponent-unchecked",
    "PowTensorScalar accepts a negative exponent of an integer, and one outside the dtype's range. "
    "On Ascend 950, it refuses one that a complex64 power cannot hold, even if the table gives complex128.",
    "pow",
    "only Ascend 950 checks the exponent, and only after the shortcut for empty tensors.",
)
ANY_RANK = _deviation(
    "muls-rank-unchecked",
    "Muls accepts a rank above 8, or gives 561103 if its kernel refuses it. The page gives 161002.",
    "mul",
    "neither form with a scalar checks the rank.",
)
ANY_FORMAT = _deviation(
    "binary-format-unchecked",
    "An operator of two operands accepts a format that its page refuses with 161002.",
    "complex div floor_divide fmod_tensor left_shift remainder xlog1py",
    "the source refuses only private formats, or none.",
)
ONE_ELEMENT_OUT = _deviation(
    "remainder-one-element-out",
    "Before Ascend 950, RemainderTensorTensor takes the shapes [] and [1] of out for the same.",
    "remainder",
    "its check of out's shape has this exception.",
)
NO_COMPLEX32 = _deviation(
    "complex-without-complex32",
    "On the older lines, Complex gives 561103 for float16 inputs.",
    "complex",
    "its own checks pass, and the operator that it then calls fails.",
)
OTHER_COMPUTE_DTYPE = known_fault(
    "binary-other-compute-dtype",
    "The operands are cast to a dtype other than the promoted one: to out's, or to a 16-bit scalar's.",
    "hicann/ops-math v9.1.0, aclnn_div.cpp, aclnn_maximum.cpp, aclnn_minimum.cpp, aclnn_pow.cpp, "
    "aclnn_remainder.cpp, aclnn_rsub.cpp: each chooses the dtype of the arithmetic by rules of its own.",
)


def source_compute_dtype(call: Call, target: Target) -> str | None:
    """The dtype of the source's arithmetic, where it can lose more than the page's promotion does."""
    name, out = call.api.removeprefix("aclnn").removeprefix("Inplace"), call.output.dtype
    is_950, operands = target.line == "950", [call[each] for each in call.signature.operands[:2]]
    if name in ("Maximum", "Minimum"):
        return out if is_950 and operands[0].dtype == operands[1].dtype else None
    if name == "RemainderScalarTensor" and not is_950:
        return out
    if (
        name in ("PowTensorScalar", "PowScalarTensor")
        and not is_950
        and (operands[1].dtype, out) == ("float64", "float32")
    ):
        return out
    has_own_table = name.startswith("Remainder") or (
        name in ("DivMods", "Rsubs", "PowScalarTensor") and not is_950
    )
    if has_own_table and DTYPES[call.input.dtype].kind in ("bool", "integer"):
        scalars = (each.dtype for each in operands if isinstance(each, Scalar))
        return next((each for each in scalars if each in ("float16", "bfloat16")), None)
    return None


def _unless_refused(call: Call, target: Target) -> Collection[int]:
    return binary_dtypes.statuses(call, target) - {PARAM_INVALID}


def _has_old_bfloat16(call: Call, target: Target) -> bool:
    return not target.has_bfloat16 and "bfloat16" in (
        *map(call.dtype_of, call.signature.operands[:2]),
        call.dtypes[1],
    )


def _unless_accepted(call: Call, target: Target) -> Collection[int]:
    return binary_dtypes.statuses(call, target) - {SUCCESS}


def _promotes_to_int16(call: Call, target: Target) -> bool:
    return {*map(call.dtype_of, call.signature.operands)} == {"int8", "uint8"}


def _has_complex_other(call: Call, target: Target) -> bool:
    return call["other"].dtype in COMPLEX


def _overflows_complex64(call: Call, target: Target) -> bool:
    base, exponent = call.input, call["exponent"]
    is_complex64 = base.dtype not in ("float64", "complex128") and {base.dtype, exponent.dtype} & {*COMPLEX}
    return bool(is_complex64 and base.size) and not holds("complex64", exponent)


def _status_of_rank(call: Call, target: Target) -> Collection[int]:
    return (SUCCESS, INNER_NULLPTR) if call.input.size else (SUCCESS,)


def _is_empty(call: Call, target: Target) -> bool:
    has_null = call.null_outputs or any(value is None for value in call.args.values())
    return not has_null and not all(each.size for each in call.inputs.values())


def _lacks_scalar(call: Call, target: Target) -> bool:
    """aclCreateScalar gives NULL for complex32."""
    return any(call.dtype_of(name) in ("", "complex32") for name in call.signature.named("scalar"))


def _has_plain_formats(call: Call, target: Target) -> bool:
    return not has_private_format(call, target)


def _suits_complex(call: Call, target: Target) -> bool:
    is_uniform = len({each.format for each in call.tensors.values()}) == 1
    return target.line != "950" or (is_uniform and _has_plain_formats(call, target))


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
    StatusDeviation(
        REFUSED_DTYPE, _ALL, gives=_unless_accepted, when=_has_old_bfloat16, lines="200I INF TRN"
    ),
    StatusDeviation(REFUSED_DTYPE, "Gcd", gives=_unless_accepted, lines="A3 A2 200I INF TRN"),
    StatusDeviation(
        REFUSED_DTYPE, "XLogYScalarSelf", "", PARAM_INVALID, lambda call, _: call.input.dtype == "float64"
    ),
    StatusDeviation(REFUSED_DTYPE, "FmodTensor FmodScalar", gives=_unless_accepted, when=_promotes_to_int16),
    StatusDeviation(REFUSED_DTYPE, "Rsubs", "", _unless_accepted, _has_complex_other, "A3 A2 200I INF TRN"),
    StatusDeviation(ANY_RANK, "Muls", "rank", _status_of_rank),
    StatusDeviation(EMPTY_FIRST, "Complex", when=_is_empty, first=True),
    StatusDeviation(EMPTY_FIRST, "DivMod DivMods", "complex-mode", when=_is_empty),
    StatusDeviation(EMPTY_FIRST, "LeftShift LeftShifts RightShift", "promotable", when=_is_empty),
    StatusDeviation(
        NULL_IS_INTERNAL, "FmodScalar RemainderScalarTensor", "", INNER_NULLPTR, _lacks_scalar, first=True
    ),
    StatusDeviation(NULL_IS_INTERNAL, "RemainderScalarTensor", "null", INNER_NULLPTR, first=True),
    StatusDeviation(
        EXPONENT_UNCHECKED,
        "PowTensorScalar",
        "negative-exponent exponent-range",
        when=lambda call, target: target.line != "950" or _is_empty(call, target),
    ),
    StatusDeviation(EXPONENT_UNCHECKED, "PowTensorScalar", "", PARAM_INVALID, _overflows_complex64, "950"),
    StatusDeviation(
        ANY_FORMAT, "FloorDivide FloorDivides FmodTensor RemainderTensorScalar", "format same-format"
    ),
    StatusDeviation(
        ANY_FORMAT, "Div Divs DivMod DivMods LeftShift LeftShifts Xlog1py", "format", when=_has_plain_formats
    ),
    StatusDeviation(ANY_FORMAT, "Complex", "format", when=_suits_complex),
    StatusDeviation(ONE_ELEMENT_OUT, "=RemainderTensorTensor", "out-shape", when=_is_one_element),
    StatusDeviation(
        NO_COMPLEX32,
        "Complex",
        gives=INNER_NULLPTR,
        when=lambda call, _: call.output.dtype == "complex32" and call.output.size > 0,
        lines="200I INF TRN",
    ),
]
