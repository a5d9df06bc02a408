"""The torch form of each entry point, by its C name without aclnn."""

from __future__ import annotations

from dataclasses import replace

from cases.abi.call import Call
from cases.messages import msg
from cases.modules import joined_table
from conformance.backends.torch.form import TorchForm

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
    for name, form in joined_table(__name__, "FORMS").items()
}


def form_of(api: str, on_npu: bool) -> TorchForm:
    form = FORMS[api.removeprefix("aclnn")]
    return form.on_npu if on_npu and form.on_npu else form


def obstacle(call: Call, on_npu: bool) -> str:
    if call.api.removeprefix("aclnn") not in FORMS:
        return msg("torch has no function for {api}", api=call.api)
    return form_of(call.api, on_npu).obstacle(call, on_npu)
