"""Short chains of steps that models run in one kernel."""

from __future__ import annotations

from conformance.backends.torch.forms.building import built

_BY_ROW = "(0 if {0} is None else {0}.reshape(len(x), 1, x.shape[2]))"
_LATER = "(..., *[None] * (x.ndim - axis % x.ndim - scale.ndim))"
FORMS = {
    "ExpSegsum": built("x", "[x[..., None].expand(*x.shape, x.shape[-1]).tril(-1).cumsum(-2).exp().tril()]"),
    "MaskedScale": built("x, mask, scale", "[x * mask * scale]", "torch._masked_scale({all})"),
    "Modulate": built(
        "x, scale, shift", f"[x * (1 + {_BY_ROW.format('scale')}) + {_BY_ROW.format('shift')}]"
    ),
    "ModulateBackward": built(
        "g, x, scale, shift", "(g if scale is None else g * scale[:, None], (g * x).sum(1), g.sum(1))"
    ),
    "Scale": built(
        "x, scale, bias, axis, count, from_blob",
        f"[x * scale[{_LATER}] + (0 if bias is None else bias[{_LATER}])]",
    ),
}
