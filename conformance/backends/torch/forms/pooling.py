"""The pools."""

from __future__ import annotations

from typing import Any

from cases.abi.call import Call
from conformance.backends.torch.form import ASCEND_950, TorchForm, aten
from conformance.backends.torch.forms.cube import OTHER_MODE, on_the_cube, other_mode

_ATEN = "torch.ops.aten."


def _with_indices(name: str, **options: Any) -> TorchForm:
    """torch's indices are int64, and torch_npu's have the entry point's dtype."""

    def expression(call: Call) -> str:
        dtype = call[call.signature.outputs[1]].dtype
        return f"(lambda out, indices: (out, indices.to(torch.{dtype})))(*{_ATEN}{name}({{all}}))"

    return TorchForm(expression, on_npu=aten(name, **options))


def _of_indices(name: str, attributes: str = "", **options: Any) -> TorchForm:
    start = f"{_ATEN}{name}_backward({{0}}, {{1}}, {attributes}"
    return TorchForm(start + "{2}.long().contiguous())", on_npu=TorchForm(start + "{2})", **options))


def _with_mask(call: Call) -> str:
    mask = (
        f"indices.int().contiguous().view(-1).view(torch.int8), (0, {call['indices'].size} - 4 * out.numel())"
    )
    results = f"{_ATEN}max_pool2d_with_indices({{all}})"
    return f"(lambda out, indices: (out, torch.nn.functional.pad({mask})))(*{results})"


def _is_private(call: Call) -> str:
    return "a mask of the private layout" if max(call["kernelSize"], default=1) == 1 else ""


def _max_pool(call: Call) -> str:
    return f"torch.max_pool2d({{0}}, {{1}}, {call['strides'] or 1}, {call['pads'][:2] or 0}, 1, bool({{6}}))"


def _pads_each_side(call: Call) -> str:
    return "a padding for each side of an axis" if call["pads"][2:] not in ((), call["pads"][:2]) else ""


def _allows_hf32(call: Call) -> str:
    """For a pool, torch_npu does not read its HF32 switch."""
    return OTHER_MODE if call["cubeMathType"] in (1, 3) else other_mode(call)


def _average(expression: str) -> TorchForm:
    return on_the_cube("conv", _ATEN + expression, unless_on_npu=_allows_hf32)


_SLIDING = "{3}, {4}, {5}, {6}, {7}, "
_UNPACKED = "{2}.flatten()[: 4 * {0}.numel()].clone().view(torch.int32).view({0}.shape).long()"
_GATHERED = "{0}.flatten(-AXES).gather(-1, {2}.flatten(-AXES).long()).view({1}.shape)"
FORMS = {
    "AvgPool2d": _average("avg_pool2d({0}, {1}, {2}, {3}, {4}, {5}, {6} or None)"),
    "AvgPool2dBackward": _average("avg_pool2d_backward({0}, {1}, {2}, {3}, {4}, {5}, {6}, {7} or None)"),
    "AvgPool3d": TorchForm(_ATEN + "avg_pool3d({all} or None)"),
    "AvgPool3dBackward": TorchForm(_ATEN + "avg_pool3d_backward({all} or None)"),
    "MaxPool": TorchForm(_max_pool, _pads_each_side, reaches_aclnn=False),
    # Before Ascend 950, torch_npu's max_pool2d has a mask in place of indices.
    "MaxPool2dWithIndices": _with_indices("max_pool2d_with_indices", lowest_soc=ASCEND_950),
    "MaxPool2dWithIndicesBackward": _of_indices("max_pool2d_with_indices", _SLIDING, lowest_soc=ASCEND_950),
    "MaxPool2dWithMask": TorchForm(_with_mask, on_npu=aten("max_pool2d_with_indices")),
    "MaxPool2dWithMaskBackward": TorchForm(
        f"{_ATEN}max_pool2d_with_indices_backward({{0}}, {{1}}, {_SLIDING}{_UNPACKED})",
        _is_private,
        on_npu=TorchForm(f"{_ATEN}max_pool2d_with_indices_backward({{0}}, {{1}}, {_SLIDING}{{2}})"),
    ),
    "MaxPool3dWithArgmax": _with_indices("max_pool3d_with_indices"),
    "MaxPool3dWithArgmaxBackward": _of_indices("max_pool3d_with_indices", _SLIDING),
    "MaxUnpool2d": TorchForm(_ATEN + "max_unpool2d({0}, {1}.long(), {2})"),
    "MaxUnpool3d": TorchForm(_ATEN + "max_unpool3d({0}, {1}.long(), {2}, {3}, {4})"),
}
for _axes in "23":
    FORMS |= {
        f"AdaptiveAvgPool{_axes}d": aten(f"_adaptive_avg_pool{_axes}d"),
        f"AdaptiveAvgPool{_axes}dBackward": aten(f"_adaptive_avg_pool{_axes}d_backward"),
        f"AdaptiveMaxPool{_axes}d": _with_indices(f"adaptive_max_pool{_axes}d"),
        f"AdaptiveMaxPool{_axes}dBackward": _of_indices(f"adaptive_max_pool{_axes}d"),
        f"MaxUnpool{_axes}dBackward": TorchForm(_GATHERED.replace("AXES", _axes), reaches_aclnn=False),
    }
