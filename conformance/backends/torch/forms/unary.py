"""The operators with one input."""

from cases.abi.call import Call
from cases.abi.dtypes import DTYPES
from conformance.backends.torch.form import TorchForm, with_in_place

# torch gives each of these its aclnn name in lower case.
_SAME_NAME = (
    "Expm1 Log1p Exp2 Exp Log Log2 Log10 Sqrt Rsqrt Reciprocal Sin Cos Tan Sinc Asin Acos Atan Sinh Cosh "
    "Tanh Asinh Acosh Atanh Erf Erfc Neg Ceil Floor Trunc Frac Round"
)
_WITHOUT_IN_PLACE = "Abs IsPosInf IsNegInf Signbit"


def _has_integers(call: Call) -> str:
    return "decimals for an integer dtype" if DTYPES[call.input.dtype].kind == "integer" else ""


FORMS = {
    **{api: form for name in _SAME_NAME.split() for api, form in with_in_place(name, name.lower()).items()},
    **{name: TorchForm(f"torch.{name.lower()}({{0}}, out={{out}})") for name in _WITHOUT_IN_PLACE.split()},
    **with_in_place("RoundDecimals", "round", "decimals={1}", unless=_has_integers),
    **with_in_place("NanToNum", "nan_to_num", "{1}, {2}, {3}"),
    "BitwiseNot": TorchForm("torch.bitwise_not({0}, out={out})"),
    "Sign": TorchForm("torch.sgn({0}, out={out})"),
    "AngleV2": TorchForm("torch.angle({0}, out={out})"),
    "IsFinite": TorchForm("torch.isfinite({0})"),
    "IsInf": TorchForm("torch.isinf({0})", reaches_aclnn=False),
    "Lgamma": TorchForm("torch.lgamma({0}, out={out})", reaches_aclnn=False),
    "Digamma": TorchForm("torch.digamma({0}, out={out})", reaches_aclnn=False),
    "Square": TorchForm("torch.square({0}, out={out})", reaches_aclnn=False),
    "Real": TorchForm("{out}.copy_(torch.real({0}))", reaches_aclnn=False),
    # On a card, copy_ alone would convert with aclnnInplaceCopy.
    "Cast": TorchForm(
        "{out}.copy_(torch.ops.npu.npu_dtype_cast({0}, {dtype}) if {0}.device.type == 'npu' else {0})"
    ),
}
