"""Expm1, Log1p, Exp2 and the products."""

from conformance.backends.torch.form import FRESH_OUT, TorchForm, with_in_place

FORMS = {
    **with_in_place("Expm1", "expm1"),
    **with_in_place("Log1p", "log1p"),
    **with_in_place("Exp2", "exp2"),
    "Prod": TorchForm("torch.prod({0}, dtype={dtype})", lambda call: FRESH_OUT * (call.output.shape != (1,))),
    "ProdDim": TorchForm("torch.prod({0}, {1}, {2}, dtype={dtype})"),
}
