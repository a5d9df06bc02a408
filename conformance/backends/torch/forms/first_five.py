"""Expm1, Log1p, Exp2, the products and the circular pads."""

from conformance.backends.torch.form import FRESH_OUT, TorchForm, with_in_place

_PAD = TorchForm("torch.nn.functional.pad({0}, {1}, mode='circular')", reaches_aclnn=False)
FORMS = {
    **with_in_place("Expm1", "expm1"),
    **with_in_place("Log1p", "log1p"),
    **with_in_place("Exp2", "exp2"),
    "Prod": TorchForm("torch.prod({0}, dtype={dtype})", lambda call: FRESH_OUT * (call.output.shape != (1,))),
    "ProdDim": TorchForm("torch.prod({0}, {1}, {2}, dtype={dtype})"),
    "CircularPad2d": _PAD,
    "CircularPad3d": _PAD,
}
