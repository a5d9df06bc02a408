"""The reductions and scans."""

from conformance.backends.torch.form import TorchForm

FORMS = {
    "MaxDim": TorchForm("torch.max({0}, {1}, {2}, out={out})"),
}
