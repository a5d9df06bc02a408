"""Accuracy profiles: how many ULP a result may be off."""

from __future__ import annotations

import math
from typing import Annotated

from pydantic import BaseModel, Field

# Correct rounding alone scores up to 0.5.
Limit = Annotated[float, Field(ge=0.5, allow_inf_nan=False, strict=True)]
DEFAULT_LIMITS = {"float16": 2.0, "bfloat16": 2.0, "float32": 4.0, "float64": 4.0}


class Profile(BaseModel):
    name: str = "default"
    ulp: dict[str, Limit] = DEFAULT_LIMITS
    operators: dict[str, dict[str, Limit]] = {}
    vendor: bool = False
    """Judge by the vendor's mixed tolerance alone."""
    general: list[str] = []
    """The dtypes for which the user set `ulp`. For those it replaces each function's own limit."""

    def limit(self, operator: str, dtype: str, own: float | None = None) -> float:
        """`own` is the function's own limit. Expm1, Log1p and Exp2 have none, and take `ulp`."""
        general = self.ulp[dtype] if own is None or dtype in self.general else own
        return math.inf if self.vendor else self.operators.get(operator, {}).get(dtype, general)


BUNDLED = {
    "default": Profile(),
    # OpenCL has no bfloat16; it gets half's limit.
    "opencl": Profile(
        name="opencl",
        ulp=DEFAULT_LIMITS | {"float32": 3, "float64": 3},
        operators={"log1p": {"float32": 2, "float64": 2}},
    ),
    "vendor": Profile(name="vendor", vendor=True),
}
