"""Departures of the operators with one input."""

from __future__ import annotations

from collections.abc import Collection

from cases.abi.call import INNER_NULLPTR, SUCCESS, Call, is_named
from cases.abi.dtypes import COMPLEX, DTYPES, INTEGERS
from cases.abi.products import Target
from cases.rules.departures.conditions import UNSIGNED, out_in, self_in
from cases.rules.departures.forms import OLD, SOURCE, accepts, deviation, fails, refuses
from cases.rules.departures.last_copy import FORMAT_NOT_COPIED, cannot_copy_format
from cases.rules.expectation import StatusDeviation
from cases.rules.page_rules import has_private_format
from cases.rules.promotion import can_cast

WIDER_SELF_LIST = deviation(f"""unary-wider-self-list
    A dtype of self that the page does not list for this product line is accepted.
    {SOURCE}: aclnn_acosh.cpp, aclnn_asinh.cpp, aclnn_atanh.cpp, aclnn_cosh.cpp and aclnn_tan.cpp leave only
    bfloat16 out for the older lines. aclnn_sin.cpp, aclnn_atan.cpp and aclnn_trunc.cpp give both forms the
    same dtypes. aclnn_is_finite.cpp, aclnn_isposinf.cpp, aclnn_isneginf.cpp and aclnn_bitwise_not.cpp list
    more integers.""")
WIDER_OUT_LIST = deviation(f"""unary-wider-out-list
    A float or complex out that the page does not list for this product line is accepted.
    {SOURCE}: aclnn_acos.cpp, aclnn_acosh.cpp, aclnn_asinh.cpp, aclnn_atan.cpp, aclnn_atanh.cpp,
    aclnn_cosh.cpp, aclnn_rsqrt.cpp, aclnn_sin.cpp and aclnn_sinc.cpp have one list of out dtypes for all
    lines.""")
OUT_ONLY_CASTABLE = deviation(f"""unary-out-only-castable
    Any out to which the result can be cast is accepted. complex32 mostly gives 561103 instead.
    {SOURCE}: aclnn_erf.cpp, aclnn_erfc.cpp, aclnn_exp.cpp, aclnn_neg.cpp, aclnn_sqrt.cpp and aclnn_tan.cpp
    have no list for out, and the inner Cast has few ways to complex32.""")
NARROWER_LIST = deviation(f"""unary-narrower-list
    A dtype that the page lists gives 161002.
    {SOURCE}: complex32 is missing before Ascend 950 in aclnn_abs.cpp and aclnn_cast.cpp, bfloat16 for the
    older lines in aclnn_reciprocal.cpp and aclnn_trunc.cpp, and float64 in aclnn_isposinf.cpp and
    aclnn_isneginf.cpp. aclnn_real.cpp has only complex64 and complex128 for Atlas training.""")
FORMAT_IGNORED = deviation(f"""unary-format-ignored
    A format other than ND is accepted, where the page gives 161002.
    {SOURCE}: most first stages, such as aclnn_exp.cpp and aclnn_cast.cpp, at most log a warning. Some, such
    as aclnn_abs.cpp, refuse a private format, or formats that differ.""")
SIGN_OF_BFLOAT16 = deviation(f"""sign-bfloat16-unchecked
    For a bfloat16 self, Sign does not check the dtype of result. The last copy then gives 561103.
    {SOURCE}, aclnn_sign.cpp: the two dtypes are compared only in the branch for the other dtypes.""")
NULL_AS_INNER_ERROR = deviation(f"""unary-null-as-inner-error
    A NULL tensor gives 561103, where the page gives 161001.
    {SOURCE}: aclnn_bitwise_not.cpp and aclnn_sinc.cpp report a NULL argument as an inner error.""")

RANK_ONLY_LOGGED = deviation(f"""is-inf-rank-only-logged
    IsInf accepts a rank above 8, where the page gives 561002.
    {SOURCE}, math/is_inf/op_host/is_inf_tiling.cpp: it logs a warning and goes on.""")

_WHOLE = ("bool", *INTEGERS)
_SELF = "self-dtype input-dtype"
_PRIVATE_REFUSED = "Abs BitwiseNot Floor Round RoundDecimals Square Tanh"
_MIXED_REFUSED = "Abs Digamma Lgamma Reciprocal Square Tanh"
_FORMAT_UNREAD = (
    "Acos Acosh Asin Asinh Atan Atanh Cast Ceil Cos Cosh Erf Erfc Exp Frac IsFinite IsNegInf IsPosInf "
    "Log Log10 Log2 NanToNum Neg Real Rsqrt Sign Signbit Sin Sinc Sinh Sqrt Tan Trunc"
)


def _status_of_last_cast(call: Call, target: Target) -> Collection[int]:
    source, out = call.dtypes
    result = "float32" if source in _WHOLE and "Neg" not in call.api else source
    if not can_cast(result, out):
        return ()
    has_cast = out != "complex32" or (target.line == "950" and result in ("float16", "complex64"))
    return (SUCCESS if has_cast or not call.input.size else INNER_NULLPTR,)


def _status_of_last_copy(call: Call, target: Target) -> Collection[int]:
    return (INNER_NULLPTR if call.input.size else SUCCESS,)


def _passes_format_checks(call: Call, target: Target) -> bool:
    private = is_named(call.api, _PRIVATE_REFUSED) and has_private_format(call, target)
    return not private and not (
        is_named(call.api, _MIXED_REFUSED) and call.input.format != call.output.format
    )


def _keeps_another_format(call: Call) -> bool:
    """The result is ND unless the kernel takes self's format, or self is copied as it is."""
    kinds = {"aclnnFloor": ("integer",), "aclnnNanToNum": ("bool", "integer"), "aclnnReal": ("float",)}
    is_copied = DTYPES[call.input.dtype].kind in kinds.get(call.api, ())
    return (is_copied or is_named(call.api, "Cast Round RoundDecimals")) and cannot_copy_format(call)


DEPARTURES = [
    accepts(WIDER_SELF_LIST, "=Acosh =Cosh", _SELF, self_in(*_WHOLE), OLD),
    accepts(WIDER_SELF_LIST, "Acosh Asinh Atanh Cosh Tan", _SELF, self_in(*COMPLEX), OLD),
    accepts(WIDER_SELF_LIST, "=InplaceSin", _SELF, self_in("float64", *COMPLEX)),
    accepts(WIDER_SELF_LIST, "=InplaceAtan", _SELF, self_in("float64"), "950"),
    accepts(WIDER_SELF_LIST, "=InplaceTrunc", _SELF, self_in("int8", "uint8", "int32"), "950"),
    accepts(WIDER_SELF_LIST, "IsFinite IsPosInf IsNegInf", _SELF, self_in(*_WHOLE)),
    accepts(WIDER_SELF_LIST, "BitwiseNot", _SELF, self_in(*UNSIGNED), "950"),
    accepts(
        WIDER_OUT_LIST,
        "=Acos =Acosh =Asinh =Atan =Atanh =Cosh =Rsqrt =Sin =Sinc",
        "out-dtype",
        out_in("bfloat16"),
        OLD,
    ),
    accepts(WIDER_OUT_LIST, "=Acosh =Asinh =Atanh =Cosh", "out-dtype", out_in(*COMPLEX), OLD),
    StatusDeviation(OUT_ONLY_CASTABLE, "=Erf =Erfc =Exp =Neg =Sqrt =Tan", "out-dtype", _status_of_last_cast),
    refuses(NARROWER_LIST, "Abs", self_in("complex32"), "A3 A2"),
    refuses(NARROWER_LIST, "Cast", lambda call, _: "complex32" in call.dtypes, OLD),
    refuses(NARROWER_LIST, "Reciprocal Trunc", lambda call, _: "bfloat16" in call.dtypes, OLD),
    refuses(NARROWER_LIST, "IsPosInf IsNegInf", self_in("float64")),
    refuses(NARROWER_LIST, "Real", self_in("float16", "float32", "complex32"), OLD),
    accepts(RANK_ONLY_LOGGED, "IsInf", "rank", lines="A3 A2 INF"),
    StatusDeviation(NULL_AS_INNER_ERROR, "BitwiseNot =Sinc", "null", INNER_NULLPTR, first=True),
    StatusDeviation(
        SIGN_OF_BFLOAT16, "Sign", "same-dtype result-dtype", _status_of_last_copy, self_in("bfloat16")
    ),
    accepts(
        FORMAT_IGNORED,
        f"{_FORMAT_UNREAD} {_PRIVATE_REFUSED} {_MIXED_REFUSED}",
        "format same-format",
        lambda call, target: _passes_format_checks(call, target) and not _keeps_another_format(call),
    ),
    fails(
        FORMAT_NOT_COPIED,
        "Cast Floor NanToNum Real Round RoundDecimals",
        "format same-format",
        lambda call, target: _passes_format_checks(call, target) and _keeps_another_format(call),
    ),
]
