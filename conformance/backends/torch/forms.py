"""How each entry point is written in torch, and which calls cannot be. Needs no torch itself."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from cases.abi.call import Call

NPU_PAD = "circular padding: torch builds it from slices and copies, and never calls the aclnn operator"
_NULL = "NULL arguments"
_FORMAT = "a chosen format"
_STAGE_1 = "a call that stops after stage 1, such as one with a wrong out shape"
_FRESH_OUT = "the shape, dtype and guards of a product's out, which torch allocates itself"
LIMITS = (_NULL, _FORMAT, _STAGE_1, _FRESH_OUT)


@dataclass(frozen=True)
class TorchForm:
    function: str
    """Its name under `torch`."""
    positional: tuple[str, ...]
    keywords: dict[str, str] = field(default_factory=dict)
    """torch's keyword, and the C parameter that supplies it."""
    constants: dict[str, Any] = field(default_factory=dict)
    returns_result: bool = False


def _unary(name: str) -> dict[str, TorchForm]:
    return {
        f"aclnn{name}": TorchForm(name.lower(), ("self",), {"out": "out"}),
        f"aclnnInplace{name}": TorchForm(f"Tensor.{name.lower()}_", ("selfRef",)),
    }


_PAD = TorchForm(
    "nn.functional.pad", ("self", "padding"), constants={"mode": "circular"}, returns_result=True
)
_FORMS = {
    **_unary("Expm1"),
    **_unary("Log1p"),
    **_unary("Exp2"),
    "aclnnProd": TorchForm("prod", ("self",), {"dtype": "dtype"}, returns_result=True),
    "aclnnProdDim": TorchForm("prod", ("self", "dim", "keepDim"), {"dtype": "dtype"}, returns_result=True),
    "aclnnCircularPad2d": _PAD,
    "aclnnCircularPad3d": _PAD,
}


def form_of(call: Call) -> TorchForm:
    return _FORMS[call.api]


def obstacle(call: Call, on_npu: bool) -> str:
    """What keeps torch from making this call; empty if nothing does."""
    if on_npu and form_of(call) is _PAD:
        return f"torch_npu cannot express {NPU_PAD}"
    if call.null_outputs or any(value is None for value in call.args.values()):
        reason = _NULL
    elif any(tensor.format != "ND" for tensor in call.tensors.values()):
        reason = _FORMAT
    elif call.stage1_only:
        reason = _STAGE_1
    elif call.args.get("dtype", call.output.dtype) != call.output.dtype or (
        call.api == "aclnnProd" and call.output.shape != (1,)
    ):
        reason = _FRESH_OUT
    else:
        return ""
    return f"torch cannot express {reason}"
