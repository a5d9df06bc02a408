"""The torch form of each entry point, by its C name without aclnn."""

from __future__ import annotations

from dataclasses import replace

from cases.abi.call import Call
from cases.messages import msg
from conformance.backends.torch.form import TorchForm
from conformance.backends.torch.forms import (
    binary,
    comparison,
    movement,
    network,
    prod,
    reduction,
    unary,
)

# torch has these in-place forms, but torch_npu serves them with the ordinary entry point.
_SERVED_OUT_OF_PLACE = (
    "InplaceNeg",
    "InplaceRound",
    "InplaceTrunc",
    "InplaceXLogYTensor",
    "InplaceBitwiseOrTensor",
    "InplaceBitwiseOrScalar",
    "InplaceCumprod",
)
FORMS: dict[str, TorchForm] = {
    name: replace(form, reaches_aclnn=False) if name in _SERVED_OUT_OF_PLACE else form
    for module in (prod, unary, binary, comparison, reduction, movement, network)
    for name, form in module.FORMS.items()
}


def form_of(call: Call) -> TorchForm:
    return FORMS[call.api.removeprefix("aclnn")]


def obstacle(call: Call, on_npu: bool) -> str:
    if call.api.removeprefix("aclnn") not in FORMS:
        return msg("torch has no function for {api}", api=call.api)
    return form_of(call).obstacle(call, on_npu)
