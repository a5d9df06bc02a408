"""The gradients of the activations."""

from __future__ import annotations

from conformance.backends.torch.form import aten

FORMS = {"SiluBackward": aten("silu_backward.grad_input", out="grad_input")}
