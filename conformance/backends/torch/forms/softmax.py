"""Softmax and its relatives."""

from __future__ import annotations

from conformance.backends.torch.form import TorchForm

FORMS = {"Softmax": TorchForm("torch.softmax({0}, {1}, out={out})")}
