"""The torch forms of dropout. torch's own mask has a bool for each element, and torch_npu's a bit."""

from __future__ import annotations

from conformance.backends.torch.form import TorchForm

_PLACES = "torch.arange(8, device={out}.device)"
_KEPT = "({1}.reshape(-1, 1) >> torch.arange(8) & 1).bool().flatten()[: {0}.numel()].reshape({0}.shape)"
_SCALE = "1 / (1 - {2}) if {2} < 1 else 0"
_DRAWS = (
    "torch.rand(len({out}), 8, generator=torch.Generator().manual_seed(hash(({2}, {3})))).to({out}.device)"
)

FORMS = {
    "DropoutDoMask": TorchForm(
        f"torch.ops.aten.native_dropout_backward({{0}}, {_KEPT} | ({{2}} == 0), {_SCALE})",
        on_npu=TorchForm(f"torch.ops.aten.native_dropout_backward({{0}}, {{1}}, {_SCALE})"),
    ),
    # torch_npu takes the seed and the offset from a generator of its own.
    "DropoutGenMaskV2": TorchForm(
        f"{{out}}.copy_((({_DRAWS} >= {{1}}) << {_PLACES}).sum(1))", reaches_aclnn=False
    ),
}
