"""The products."""

from conformance.backends.torch.form import FRESH_OUT, TorchForm

FORMS = {
    "Prod": TorchForm(
        "torch.prod({0}, dtype={dtype})", lambda call: FRESH_OUT if call.output.shape != (1,) else ""
    ),
    "ProdDim": TorchForm("torch.prod({0}, {1}, {2}, dtype={dtype})"),
}
