"""The operators that move data."""

from conformance.backends.torch.form import TorchForm

FORMS = {
    "Cat": TorchForm("torch.cat({0}, {1}, out={out})"),
}
