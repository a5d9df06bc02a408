"""The operators that take indices."""

from __future__ import annotations

from conformance.backends.torch.form import TorchForm

_REDUCTIONS = {1: ", reduce='add'", 2: ", reduce='multiply'"}


def _scatter(start: str) -> TorchForm:
    return TorchForm(lambda call: start + _REDUCTIONS.get(call["reduce"], "") + ")")


FORMS = {
    "Scatter": _scatter("torch.scatter({0}, {1}, {2}, {3}, out={out}"),
    "InplaceScatter": _scatter("{0}.scatter_({1}, {2}, {3}"),
}
