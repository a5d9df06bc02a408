"""The arithmetic operators with two inputs, of which one may be a scalar."""

from __future__ import annotations

import numpy as np

from cases.abi.call import Call, Scalar
from cases.abi.dtypes import DTYPES
from conformance.backends.torch.form import TorchForm, with_in_place


def _integer_division_by_zero(call: Call) -> str:
    dtypes = map(call.dtype_of, call.signature.operands[:2])
    divisor = call.operands[1]
    has_zero = not np.all(divisor.value if isinstance(divisor, Scalar) else divisor != 0)
    is_whole = all(DTYPES[dtype].is_whole for dtype in dtypes)
    return "an integer division by 0" if is_whole and has_zero and (call.args.get("mode") != 0) else ""


def _unknown_mode(call: Call) -> str:
    return (
        "a mode other than 0, 1 and 2" if call["mode"] not in (0, 1, 2) else _integer_division_by_zero(call)
    )


def _out(function: str, arguments: str = "{1}") -> TorchForm:
    return TorchForm(f"torch.{function}({{0}}, {arguments}, out={{out}})")


_MODE = "{1}, rounding_mode=(None, 'trunc', 'floor')[{2}]"
_PLAIN = {
    "Mul Muls": "mul",
    "Div Divs": "div",
    "PowTensorTensor PowTensorScalar": "pow",
    "Atan2": "atan2",
    "XLogYTensor XLogYScalarOther": "xlogy",
    "BitwiseAndTensor BitwiseAndScalar": "bitwise_and",
    "BitwiseOrTensor BitwiseOrScalar": "bitwise_or",
    "BitwiseXorTensor BitwiseXorScalar": "bitwise_xor",
}
_DIVISIONS = {
    "FloorDivide FloorDivides": "floor_divide",
    "RemainderTensorTensor RemainderTensorScalar": "remainder",
    "FmodTensor FmodScalar": "fmod",
}
_GROUPS = [
    *(with_in_place(name, "add", "{1}, alpha={2}") for name in ("Add", "Adds")),
    *(with_in_place(name, "sub", "{1}, alpha={2}") for name in ("Sub", "Subs")),
    *(with_in_place(name, "div", _MODE, unless=_unknown_mode) for name in ("DivMod", "DivMods")),
    *(with_in_place(name, function, "{1}") for names, function in _PLAIN.items() for name in names.split()),
    *(
        with_in_place(name, function, "{1}", unless=_integer_division_by_zero)
        for names, function in _DIVISIONS.items()
        for name in names.split()
    ),
    with_in_place("BitwiseAndTensorOut", "bitwise_and", "{1}", reaches_aclnn=False),
]
FORMS = {
    **{name: form for group in _GROUPS for name, form in group.items()},
    "AddV3": TorchForm("torch.add({0}, {1}, alpha={2}, out={out})"),
    "InplaceAddV3": TorchForm("torch.add({0}, {1}, alpha={2}, out={1})", reaches_aclnn=False),
    "Rsub Rsubs": TorchForm("torch.rsub({0}, {1}, alpha={2})"),
    "RemainderScalarTensor": TorchForm("torch.remainder({0}, {1})", _integer_division_by_zero),
    "PowScalarTensor": _out("pow"),
    "XLogYScalarSelf": _out("xlogy"),
    "Xlog1py": TorchForm("torch.special.xlog1py({0}, {1}, out={out})", reaches_aclnn=False),
    "TanhBackward": TorchForm("torch.ops.aten.tanh_backward.grad_input({0}, {1}, grad_input={out})"),
    "Maximum": _out("maximum"),
    "Minimum": _out("minimum"),
    "LogAddExp": _out("logaddexp"),
    "LogAddExp2": _out("logaddexp2"),
    "Complex": _out("complex"),
    "Polar": _out("polar"),
    "Gcd": _out("gcd"),
    "LeftShift": _out("bitwise_left_shift"),
    "LeftShifts": TorchForm("{0} << {1}"),  # torch_npu turns the scalar of bitwise_left_shift into a tensor
    "RightShift": _out("bitwise_right_shift"),
}
