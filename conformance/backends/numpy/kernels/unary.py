"""The operators with one input."""

from __future__ import annotations

import numpy as np

from conformance.backends.numpy.kernel import elementwise

KERNELS = {
    "Sin": elementwise(np.sin, floats=True),
}
