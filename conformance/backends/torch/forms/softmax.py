"""Softmax and its relatives."""

from __future__ import annotations

from conformance.backends.torch.form import ASCEND_950, TorchForm
from conformance.backends.torch.forms.building import built

_GRADIENT = "torch.ops.aten.{}_backward_data({{all}}, {{0}}.dtype)"
FORMS = {
    "Softmax": TorchForm("torch.softmax({0}, {1}, out={out})"),
    "LogSoftmax": TorchForm("torch.log_softmax({0}, {1}, out={out})"),
    "SoftmaxBackward": TorchForm(_GRADIENT.format("_softmax")),
    "LogSoftmaxBackward": TorchForm(_GRADIENT.format("_log_softmax")),
    "ScaledMaskedSoftmax": built(
        "x, mask, scale, fixed",
        "[(x * scale).masked_fill(mask, -torch.inf).softmax(-1)]",
        "torch.ops.npu.npu_scaled_masked_softmax({all})",
        lowest_soc=ASCEND_950,
    ),
    "ScaledMaskedSoftmaxBackward": built(
        "g, y, mask, scale, fixed",
        "[(torch._softmax_backward_data(g, y, -1, g.dtype) * scale).masked_fill(mask, 0)]",
        "torch.ops.npu.npu_scaled_masked_softmax_backward({all})",
        lowest_soc=ASCEND_950,
    ),
    "MaskedSoftmaxWithRelPosBias": built(
        "x, mask, bias, scale, mode",
        "(m := x.new_zeros(1, 1, 1, 1) if mask is None else mask.reshape(-1, 1, *x.shape[-2:]),"
        " ((x * scale).reshape(-1, len(m), *x.shape[-3:]) + m + bias).softmax(-1))[1:]",
        "torch.ops.npu.npu_masked_softmax_with_rel_pos_bias({all})",
    ),
}
