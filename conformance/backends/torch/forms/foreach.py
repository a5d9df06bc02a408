"""The operators of lists. torch_npu picks an entry point or its V2, and its trace says which."""

from __future__ import annotations

from dataclasses import replace

from cases.abi.call import Call, Scalar
from conformance.backends.torch.form import TorchForm

_UNARY = (
    "Abs Acos Asin Atan Cos Cosh Erf Erfc Exp Expm1 Log Log10 Log1p Log2 Neg Reciprocal Sigmoid Sign Sin "
    "Sinh Sqrt Tan Tanh"
)
_ROUNDINGS = {1: "round", 2: "floor", 3: "ceil", 5: "trunc", 7: "frac"}
_SECOND_OPERAND = {"Scalar": "{1}.item()", "ScalarV2": "{1}", "ScalarList": "list({1})", "List": "{1}"}
_FOURTH_OPERAND = {"Scalar": "{3}.item()", "ScalarV2": "{3}", "ScalarList": "{3}.flatten().cpu()"}


def _foreach(function: str, arguments: str = "{all}", reaches_aclnn: bool = True) -> TorchForm:
    expression = f"torch._foreach_{function.lower()}({arguments})"
    return TorchForm(
        lambda call: _in_place(function, arguments) if _updates(call) else expression,
        reaches_aclnn=reaches_aclnn,
    )


def _updates(call: Call) -> bool:
    return call.output is call.input and call.signature.operands[0] == call.signature.input


def _in_place(function: str, arguments: str) -> str:
    return f"torch._foreach_{function.lower()}_({arguments}) or {{0}}"


def _mode(call: Call) -> int:
    mode = call["roundMode"]
    return int((mode.array if isinstance(mode, Scalar) else mode.view()).item())


_BY_MODE = TorchForm(
    lambda call: f"torch._foreach_{_ROUNDINGS[_mode(call)]}({{0}})",
    lambda call: "" if _mode(call) in _ROUNDINGS else "this roundMode",
)
_FORMS = {
    **{name: _foreach(name) for name in _UNARY.split()},
    **{
        f"{name}{end}": _foreach(name, f"{{0}}, {operand}")
        for name in ("Add", "Sub", "Mul", "Div", "Pow", "Maximum", "Minimum")
        for end, operand in _SECOND_OPERAND.items()
    },
    **{
        f"{name}{end}": _foreach(name, f"{{0}}, {{1}}, {{2}}, {operand}", reaches_aclnn=end != "List")
        for name in ("Addcmul", "Addcdiv")
        for end, operand in {**_FOURTH_OPERAND, "List": _FOURTH_OPERAND["ScalarList"]}.items()
    },
    **{f"{name}List": _foreach(name, "{0}, {1}, alpha={2}.item()") for name in ("Add", "Sub")},
    **{f"{name}ListV2": _foreach(name, "{0}, {1}, alpha={2}") for name in ("Add", "Sub")},
    "PowScalarAndTensor": _foreach("pow"),
    "LerpList": _foreach("lerp"),
    "LerpScalar": _foreach("lerp"),
    "Norm": _foreach("norm"),
    "Copy": TorchForm("torch._foreach_copy_({out}, {0})"),
    "ZeroInplace": TorchForm("torch._foreach_zero_({0})"),
    "RoundOffNumber": _BY_MODE,
    "RoundOffNumberV2": _BY_MODE,
    "NonFiniteCheckAndUnscale": TorchForm("torch._amp_foreach_non_finite_check_and_unscale_({all})"),
}
# torch_npu calls the second version of an entry point wherever there is one.
FORMS = {
    f"Foreach{name}": replace(form, reaches_aclnn=False) if f"{name}V2" in _FORMS else form
    for name, form in _FORMS.items()
}
