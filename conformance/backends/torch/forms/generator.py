"""The torch forms of the family generator."""

from __future__ import annotations

from conformance.backends.torch.form import TorchForm

FORMS = {
    "InplaceZero": TorchForm("{0}.zero_()"),
    "InplaceOne": TorchForm("{0}.fill_(1)", on_npu=TorchForm("torch.ops.npu.one_({0})")),
    "InplaceFillScalar": TorchForm("{0}.fill_({1})"),
    "InplaceFillTensor": TorchForm("{0}.fill_({1}.reshape(()))"),
    "Eye": TorchForm("torch.eye({0}, {1}, out={out})"),
    "Arange": TorchForm("torch.arange({0}, {1}, {2}, out={out})"),
    "Range": TorchForm("torch.ops.aten.range.out({0}, {1}, {2}, out={out})"),
    "Linspace": TorchForm("torch.linspace({0}, {1}, {2}, out={out})"),
    "LogSpace": TorchForm("torch.logspace({0}, {1}, {2}, {3}, out={out})"),
}
