"""The normalisations."""

from __future__ import annotations

from cases.abi.call import Call
from conformance.backends.torch.form import NULL, aten


def _drops_an_output(call: Call) -> str:
    return NULL if len(call.outputs) < len(call.signature.outputs) else ""


FORMS = {"LayerNorm": aten("native_layer_norm", unless_on_npu=_drops_an_output)}
