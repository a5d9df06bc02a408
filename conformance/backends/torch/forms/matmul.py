"""The matrix products."""

from __future__ import annotations

from conformance.backends.torch.forms.cube import on_the_cube

FORMS = {"Matmul": on_the_cube("matmul", "torch.matmul({0}, {1}, out={out})")}
