"""The operators that models run."""

from __future__ import annotations

from cases.abi.call import Call
from conformance.backends.torch.form import FORMAT, NULL, TorchForm, has_natural_formats

_USE_FP16 = 2
# torch_npu derives cubeMathType from two switches: whether float32 may become HF32, and float16.
_SWITCHES = {0: (False, False), 1: (True, True), _USE_FP16: (False, True), 3: (True, False)}
_EACH_SIDE = "a padding for each side of an axis"
_REDUCTIONS = {1: ", reduce='add'", 2: ", reduce='multiply'"}


def _cube_switches(module: str, call: Call) -> str:
    hf32, float16 = _SWITCHES[call["cubeMathType"]]
    mode = "allow_fp32_to_fp16" if float16 else "must_keep_origin_dtype"
    return f"torch.npu.{module}.allow_hf32 = {hf32}; torch.npu.set_option({{'ACL_PRECISION_MODE': '{mode}'}})"


def _other_mode(call: Call) -> str:
    return "" if call["cubeMathType"] in _SWITCHES else "a cubeMathType that its switches do not give"


def _demands_float16(call: Call) -> str:
    if call["cubeMathType"] == _USE_FP16 and call.input.dtype != "float16":
        return "a cubeMathType that computes in float16"
    return ""


def _pads_each_side(call: Call) -> bool:
    return len(call["padding"]) != len(call["stride"])


def _convolution(call: Call) -> str:
    padding = "{4}[::2]" if _pads_each_side(call) else "{4}"
    return "torch.convolution({0}, {1}, {2}, {3}, " + padding + ", {5}, {6}, {7}, {8})"


def _other_convolution(call: Call) -> str:
    if not has_natural_formats(call):
        return FORMAT
    return _EACH_SIDE if _pads_each_side(call) and call["padding"][::2] != call["padding"][1::2] else ""


def _drops_an_output(call: Call) -> str:
    return NULL if len(call.outputs) < len(call.signature.outputs) else ""


def _scatter(start: str) -> TorchForm:
    return TorchForm(lambda call: start + _REDUCTIONS.get(call["reduce"], "") + ")")


FORMS = {
    "Softmax": TorchForm("torch.softmax({0}, {1}, out={out})"),
    "LayerNorm": TorchForm(
        "torch.native_layer_norm({0}, {1}, {2}, {3}, {4})", unless_on_npu=_drops_an_output
    ),
    "SiluBackward": TorchForm("torch.ops.aten.silu_backward.grad_input({0}, {1}, grad_input={out})"),
    "Matmul": TorchForm(
        "torch.matmul({0}, {1}, out={out})",
        unless_on_npu=_other_mode,
        unless_off_npu=_demands_float16,
        switches=lambda call: _cube_switches("matmul", call),
    ),
    "Convolution": TorchForm(
        _convolution,
        _other_convolution,
        optional=(2,),
        unless_on_npu=lambda call: _EACH_SIDE if _pads_each_side(call) else _other_mode(call),
        unless_off_npu=_demands_float16,
        switches=lambda call: _cube_switches("conv", call),
    ),
    "Scatter": _scatter("torch.scatter({0}, {1}, {2}, {3}, out={out}"),
    "InplaceScatter": _scatter("{0}.scatter_({1}, {2}, {3}"),
}
