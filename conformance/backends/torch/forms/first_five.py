"""The products and the circular pads."""

from conformance.backends.torch.form import FRESH_OUT, TorchForm

_PAD = TorchForm("torch.nn.functional.pad({0}, {1}, mode='circular')", reaches_aclnn=False)
FORMS = {
    "Prod": TorchForm("torch.prod({0}, dtype={dtype})", lambda call: FRESH_OUT * (call.output.shape != (1,))),
    "ProdDim": TorchForm("torch.prod({0}, {1}, {2}, dtype={dtype})"),
    "CircularPad2d": _PAD,
    "CircularPad3d": _PAD,
}
