"""The operators that move data."""

from __future__ import annotations

from cases.abi.call import Call
from conformance.backends.torch.form import TorchForm, with_in_place

_ASCEND_910B1 = 220


def _casts(call: Call) -> str:
    return (
        "an out of another dtype"
        if any(out.dtype != call.input.dtype for out in call.outputs.values())
        else ""
    )


def _view(expression: str) -> TorchForm:
    """torch gives a view. Copying it tests torch, but does not reach the entry point."""
    return TorchForm(f"{{out}}.copy_({expression})", reaches_aclnn=False)


def _has_masks_or_negative_steps(call: Call) -> str:
    *_, steps, start, end, ellipsis, new, shrink = call.operands
    return (
        "a mask or a negative step"
        if start | end | ellipsis | new | shrink or min(steps, default=1) < 0
        else ""
    )


def _has_no_window(call: Call) -> str:
    """torch_npu works out the shape of out from these unchecked, and would crash before it calls aclnn."""
    kernel, dilation, padding, stride = call.operands[1:]
    if any(len(pair) != 2 for pair in (kernel, dilation, padding, stride)) or 0 in stride:
        return "a window without two axes, or a stride of 0"
    return _casts(call)


def _narrowed(tensor: str, starts: str, ends: str, axes: str, steps: str) -> str:
    """The view that slices each of the axes."""
    bounds = f"dict(zip([axis % {tensor}.dim() for axis in {axes}], map(slice, {starts}, {ends}, {steps})))"
    return f"{tensor}[tuple({bounds}.get(axis, slice(None)) for axis in range({tensor}.dim()))]"


FORMS = {
    "Cat": TorchForm("torch.cat({0}, {1}, out={out})"),
    "Stack": TorchForm("torch.stack({0}, {1}, out={out})"),
    "ChunkCat": TorchForm("torch._chunk_cat({0}, {1}, {2}, out={out})"),
    "SplitTensor": TorchForm("torch.split_copy({0}, {1}, {2}, out={out})", _casts, reaches_aclnn=False),
    "SplitWithSize": TorchForm("torch.split_with_sizes_copy({0}, {1}, {2}, out={out})", _casts),
    "Slice": _view("torch.ops.aten.slice({0}, {1}, {2}, {3}, {4})"),
    "SliceV2": _view(_narrowed("{0}", "{1}", "{2}", "{3}", "{4}")),
    "StridedSlice": TorchForm(
        "{out}.copy_({0}[tuple(map(slice, {1}, {2}, {3}))])",
        _has_masks_or_negative_steps,
        reaches_aclnn=False,
    ),
    "StridedSliceAssignV2": TorchForm(
        _narrowed("{0}", "{2}", "{3}", "{5} or range({0}.dim())", "{4}") + ".copy_({1})",
        reaches_aclnn=False,
        optional=(5,),
    ),
    "InplaceCopy": TorchForm("{0}.copy_({1})"),
    "MaskedSelect": TorchForm("torch.masked_select({0}, {1}.bool())", _casts, packed=True),
    "Permute": _view("{0}.permute({1})"),
    "ConfusionTranspose": _view("{0}.permute({1}).reshape({2}) if {3} else {0}.reshape({2}).permute({1})"),
    "ChannelShuffle": TorchForm("torch.channel_shuffle({0}, {1})"),
    "Flatten": _view("{0}.reshape({0}.shape[:{1}].numel(), {0}.shape[{1}:].numel())"),
    "Roll": TorchForm("torch.roll({0}, {1}, {2})"),
    "Expand": _view("{0}.expand({1})"),
    "Repeat": TorchForm("{0}.repeat({1})"),
    **with_in_place("Tril", "tril", "{1}"),
    **with_in_place("Triu", "triu", "{1}"),
    "Diag": TorchForm("torch.diag({0}, {1}, out={out})", reaches_aclnn=False),
    "DiagFlat": TorchForm("torch.diagflat({0}, {1})", reaches_aclnn=False),
    "InplaceFillDiagonal": TorchForm("{0}.fill_diagonal_({1}, {2})"),
    "ConstantPadNd": TorchForm("torch.constant_pad_nd({0}, {1}, {2})"),
    **{
        f"{kind.title()}Pad{axes}d": TorchForm(f"torch._C._nn.{kind}_pad{axes}d({{0}}, {{1}}, out={{out}})")
        for kind in ("reflection", "replication")
        for axes in (1, 2, 3)
    },
    "CircularPad2d CircularPad3d": TorchForm(
        "torch.nn.functional.pad({0}, {1}, mode='circular')", reaches_aclnn=False
    ),
    "Im2col": TorchForm(
        "torch._C._nn.im2col({0}, {1}, {2}, {3}, {4}, out={out})", _has_no_window, lowest_soc=_ASCEND_910B1
    ),
}
