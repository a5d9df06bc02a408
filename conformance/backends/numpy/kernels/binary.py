"""The arithmetic operators with two inputs, of which one may be a scalar."""

from __future__ import annotations

from conformance.backends.numpy.kernel import elementwise

KERNELS = {
    **dict.fromkeys(
        ("Add", "Adds"),
        elementwise(lambda x, y, alpha: x + (y if alpha == 1 else alpha * y), promotes=(0, 1)),
    ),
}
