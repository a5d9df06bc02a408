"""The comparisons, and the operators with three inputs."""

from __future__ import annotations

import numpy as np

from conformance.backends.numpy.kernel import elementwise

KERNELS = {
    "GtTensor": elementwise(np.greater),
}
