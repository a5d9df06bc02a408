"""The convolutions."""

from __future__ import annotations

from cases.abi.call import Call
from conformance.backends.torch.form import ASCEND_950, FORMAT, TorchForm, aten, has_natural_formats
from conformance.backends.torch.forms.cube import on_the_cube, other_mode

_REST = "{6}, {7}, {8}, {9}, {10}"
_IN_FLOAT64 = "a deformable convolution in float64"
_EACH_SIDE = "a padding for each side of an axis"


def _pads_each_side(call: Call) -> bool:
    return len(call["padding"]) != len(call["stride"])


def _convolution(call: Call) -> str:
    padding = "{4}[::2]" if _pads_each_side(call) else "{4}"
    return "torch.convolution({0}, {1}, {2}, {3}, " + padding + ", {5}, {6}, {7}, {8})"


def _backward(call: Call) -> str:
    padding = "{5}[::2]" if _pads_each_side(call) else "{5}"
    return f"torch.ops.aten.convolution_backward({{0}}, {{1}}, {{2}}, {{3}}, {{4}}, {padding}, {_REST})"


def _deformable(call: Call) -> str:
    """grid_sample scales the places. That is exact in a wider dtype, if the sides are powers of two."""
    (batch, channels, *sizes), kernel, parts = call.input.shape, call["kernelSize"], call["deformableGroups"]
    counts, stride, dilation = call["offset"].shape[2:], call["stride"][2:], call["dilation"][2:]
    height, width = (count * taps for count, taps in zip(counts, kernel, strict=True))
    offset = f"{{2}}.double().reshape({(batch, 3, parts, *kernel, *counts)}).permute(1, 0, 2, 5, 3, 6, 4)"

    sides = [1 << (size - 1).bit_length() for size in sizes]

    def places(axis: int) -> str:
        taps = f"torch.arange({counts[axis]})[:, None] * {stride[axis]}"
        taps += f" + torch.arange({kernel[axis]}) * {dilation[axis]}"
        base = f"({taps}).view(-1{', 1' if axis == 0 else ''}) - {call['padding'][2 * axis]}"
        return f"(shifts[{1 - axis}] + {base} + 0.5) * 2 / {sides[axis]} - 1"

    images = f"{{0}}.double().reshape({(batch * parts, channels // parts, *sizes)})"
    images = f"torch.constant_pad_nd({images}, {[0, sides[1] - sizes[1], 0, sides[0] - sizes[0]]})"
    sampled = f"torch.grid_sampler({images}, torch.stack([{places(1)}, {places(0)}], -1), 0, 0, False)"
    samples = f"(lambda shifts: {sampled} * shifts[2, :, None])({offset}.reshape(3, -1, {height}, {width}))"
    bias = "None" if call.args["biasOptional"] is None else "{3}.to(x.dtype)"
    out = f"torch.conv2d(x, {{1}}.to(x.dtype), {bias}, {{4}}, groups={{8}})"
    image = f"{samples}.reshape({batch}, {channels}, {height}, {width})"
    return f"(lambda x: ({out}.to({{0}}.dtype), x.to({{0}}.dtype)))({image})"


def _other_convolution(call: Call) -> str:
    if not has_natural_formats(call):
        return FORMAT
    return _EACH_SIDE if _pads_each_side(call) and call["padding"][::2] != call["padding"][1::2] else ""


def _other_on_npu(call: Call) -> str:
    return _EACH_SIDE if _pads_each_side(call) else other_mode(call)


FORMS = {
    "Convolution": on_the_cube(
        "conv", _convolution, _other_convolution, optional=(2,), unless_on_npu=_other_on_npu
    ),
    "ConvolutionBackward": on_the_cube(
        "conv",
        _backward,
        _other_convolution,
        nullable=("biasSizes", "gradInput", "gradWeight", "gradBias"),
        unless_on_npu=_other_on_npu,
    ),
    "ConvDepthwise2d": TorchForm(
        "torch.conv2d({0}, {1}, {3}, {4}, {5}, {6}, {0}.shape[1])",
        optional=(3,),
        on_npu=on_the_cube(
            "conv", "torch.ops.aten._conv_depthwise2d({0}, {1}, {2}, {3}, {4}, {5}, {6})", optional=(3,)
        ),
    ),
    "ConvTbc": on_the_cube("conv", "torch.conv_tbc({0}, {1}, {2}, {3})"),
    "ConvTbcBackward": on_the_cube("conv", "torch.ops.aten.conv_tbc_backward({0}, {1}, {2}, {3}, {4})"),
    "Im2colBackward": aten("col2im", "out"),
    "DeformableConv2d": TorchForm(
        _deformable,
        unless_off_npu=lambda call: _IN_FLOAT64 if call.input.dtype == "float64" else "",
        on_npu=TorchForm(
            "torch.ops.npu.npu_deformable_conv2d({0}, {1}, {2}, {3}, kernel_size={4}, stride={5}, "
            "padding={6}, dilation={7}, groups={8}, deformable_groups={9}, modulated={10})",
            lowest_soc=ASCEND_950,
        ),
    ),
    "DeformableConv2dBackward": TorchForm(
        "torch.ops.npu.npu_deformable_conv2dbk({all})",
        lowest_soc=ASCEND_950,
        unless_off_npu=lambda call: "an operator of torch_npu's own",
    ),
}
