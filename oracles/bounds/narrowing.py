"""A narrow intermediate whose scale is the kernel's own choice."""

from __future__ import annotations

from typing import Any

import numpy as np

from oracles.bounds.value import Value
from oracles.formats import FORMATS


def stored_at_any_scale(x: Any, dtype: str, times: int = 1, least_scale: float = 1) -> Any:
    """As `stored`, where a kernel may round a multiple of x, as an online softmax does.

    The bits that are rounded are then not known, so each of the `times` costs a whole roundoff.
    """
    if not isinstance(x, Value) or dtype not in ("float16", "bfloat16"):
        return x
    fmt = FORMATS[dtype]
    subnormal = np.minimum(x.magnitude, fmt.smallest / 2 / least_scale)
    radius = x.radius + times * np.maximum(x.magnitude * 2.0**-fmt.precision, subnormal)
    radius = np.where(np.isfinite(x.centre), radius, x.radius)
    overflows = np.isfinite(x.centre) & (x.magnitude > fmt.largest)
    return Value(x.centre, np.where(overflows, np.inf, radius), x.arithmetic)
