"""Whole layers of a quantized model. torch has none of them, so these forms build each from its steps."""

from __future__ import annotations

from dataclasses import replace

from conformance.backends.torch.forms.building import built

_CONVOLUTION = built(
    "x, w, bias, scale, offset, stride, padding, dilation, *others",
    "[torch.conv3d(x.double(), w.double(), None, stride, padding, dilation).float() * scale.view(-1, 1, 1, 1)"
    " + bias.view(-1, 1, 1, 1)]",
)
_LINEAR = (
    "(x := x if smooth is None else x * smooth,"
    " s := x.abs().amax(1, True) / 127 if s is None else s[:, None],"
    " [((x / s).nan_to_num().round().clamp(-128, 127).double() @ w.double().T).float() * by_column * s])[-1]"
)
_SWIGLU = (
    "(c := limit if limit > 0 else torch.inf, a := x.chunk(2, -1)[0], b := x.chunk(2, -1)[1],"
    " rows := torch.arange(dy[..., 0].numel()).view(*dy.shape[:-1], 1),"
    " dy := dy if groups is None else dy * (rows < groups.sum()), up := dy if w is None else dy * w,"
    " da := torch.ops.aten.silu_backward(up * b.clamp(-c, c), a) * (a < c),"
    " db := up * torch.nn.functional.silu(a.clamp(max=c)) * (b.abs() < c),"
    " (torch.cat([da, db], -1), None if w is None else (dy * y).sum(-1)))[-1]"
)
FORMS = {
    "QuantConvolution": replace(_CONVOLUTION, nullable=("offset", "outputPadding", "roundMode")),
    "QuantMatmulDequant": built(
        "x, w, by_column, bias, s, offset, smooth, mode, transposed",
        _LINEAR,
        "torch.ops.npu.npu_quant_matmul_dequant({0}, {1}, {2}, x_scale={4},"
        " smooth_scale={6}, quant_mode={7})",
    ),
    "SwigluGroupQuantGrad": built(
        "dy, x, w, y, groups, limit",
        _SWIGLU,
        "torch.ops.npu.npu_swiglu_group_quant_backward({0}, {1}, weight={2}, y_origin={3},"
        " group_index={4}, clamp_limit={5})",
    ),
}
