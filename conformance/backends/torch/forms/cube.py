"""How torch_npu gives cubeMathType."""

from __future__ import annotations

from typing import Any

from cases.abi.call import Call
from conformance.backends.torch.form import TorchForm

OTHER_MODE = "a cubeMathType that its switches do not give"
_USE_FP16 = 2
# torch_npu derives cubeMathType from two switches: whether float32 may become HF32, and float16.
_SWITCHES = {0: (False, False), 1: (True, True), _USE_FP16: (False, True), 3: (True, False)}


def _cube_switches(module: str, call: Call) -> str:
    hf32, float16 = _SWITCHES[call["cubeMathType"]]
    mode = "allow_fp32_to_fp16" if float16 else "must_keep_origin_dtype"
    return f"torch.npu.{module}.allow_hf32 = {hf32}; torch.npu.set_option({{'ACL_PRECISION_MODE': '{mode}'}})"


def other_mode(call: Call) -> str:
    return "" if call["cubeMathType"] in _SWITCHES else OTHER_MODE


def _demands_float16(call: Call) -> str:
    if call["cubeMathType"] == _USE_FP16 and call.input.dtype != "float16":
        return "a cubeMathType that computes in float16"
    return ""


def on_the_cube(module: str, expression: Any, *arguments: Any, **options: Any) -> TorchForm:
    """`module` is matmul or conv, each of which has an HF32 switch of its own."""
    options = {"unless_on_npu": other_mode, "unless_off_npu": _demands_float16} | options
    options["switches"] = lambda call: _cube_switches(module, call)
    return TorchForm(expression, *arguments, **options)
