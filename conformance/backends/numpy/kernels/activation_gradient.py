"""The gradients of the activations."""

from __future__ import annotations

from typing import Any

import numpy as np

from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import computed
from conformance.backends.numpy.shapes import shaped


def _silu_backward(gradient: Array, x: Array) -> Any:
    s = 1 / (1 + np.exp(-x))
    return gradient * (s * (1 + x * (1 - s)))


KERNELS = {"SiluBackward": computed(_silu_backward, shaped("*s, *s -> *s"))}
