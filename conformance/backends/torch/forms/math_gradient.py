"""The torch forms of the family math-gradient. Where torch has no such operator, autograd derives it."""

from __future__ import annotations

from conformance.backends.torch.form import TorchForm, aten
from conformance.backends.torch.forms.building import composed


def _cast_back(expression: str) -> TorchForm:
    return composed(f"{expression}.to({{0}}.dtype)")


def _pad(name: str) -> TorchForm:
    """torch's own kernels give a tensor that they write to other strides."""
    return aten(name, on_npu=aten(f"{name}.grad_input", "grad_input"))


def _grouped(ends: str) -> TorchForm:
    parts = f"{{0}}.double().tensor_split({ends}[:-1].tolist())"
    return _cast_back(
        f"({{0}}.double().sum(1) if {{1}} is None else torch.stack([each.sum(0) for each in {parts}]))"
    )


_CIRCULAR = (
    "torch.func.vjp(lambda x: torch.nn.functional.pad(x, {2}, 'circular'), {1}.double())[1]({0}.double())[0]"
)
_DISTANCES = (
    "lambda a, b: tuple((x - y.take_along_dim(k.long()[..., None], 1)).square().sum(2) "
    "for x, y, k in ((a, b, {2}), (b, a, {3})))"
)

FORMS = {
    **{
        f"{kind}Pad{axes}dBackward": _pad(f"{kind.lower()}_pad{axes}d_backward")
        for kind in ("Reflection", "Replication")
        for axes in (1, 2, 3)
    },
    "CircularPad2dBackward CircularPad3dBackward": _cast_back(_CIRCULAR),
    "UnfoldGrad": aten("unfold_backward"),
    "GroupedBiasAddGrad": _grouped("{1}"),
    "GroupedBiasAddGradV2": _grouped("({1}.cumsum(0) if {2} else {1})"),
    "ExpSegsumBackward": _cast_back(
        "({0}.double() * {1}).tril(-1).flip(-2).cumsum(-2).flip(-2).tril(-1).sum(-1)"
    ),
    "ChamferDistanceBackward": TorchForm(
        f"[each.to({{0}}.dtype) for each in torch.func.vjp({_DISTANCES}, {{0}}.double(), {{1}}.double())"
        "[1](({4}.double(), {5}.double()))]",
        reaches_aclnn=False,
    ),
}
