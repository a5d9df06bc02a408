"""Accuracy profiles: how many ULP a result may be off."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

from cases.abi.dtypes import FLOATS, parse_dtype
from cases.errors import UsageError
from cases.families.unary import Elementwise
from cases.operators import OPERATORS, parse_operator
from cases.user_files import read_toml, validated

# Correct rounding alone scores up to 0.5.
Limit = Annotated[float, Field(ge=0.5, allow_inf_nan=False, strict=True)]
_DEFAULT_LIMITS = {"float16": 2.0, "bfloat16": 2.0, "float32": 4.0, "float64": 4.0}


class Profile(BaseModel):
    name: str = "default"
    ulp: dict[str, Limit] = _DEFAULT_LIMITS
    operators: dict[str, dict[str, Limit]] = {}
    vendor: bool = False
    """Judge by the vendor's mixed tolerance alone."""

    def limit(self, operator: str, dtype: str) -> float:
        return math.inf if self.vendor else self.operators.get(operator, {}).get(dtype, self.ulp[dtype])

    @property
    def looser_than_default(self) -> bool:
        return any(self.limit(name, dtype) > _DEFAULT_LIMITS[dtype] for name in OPERATORS for dtype in FLOATS)


BUNDLED = {
    "default": Profile(),
    # OpenCL has no bfloat16; it gets half's limit.
    "opencl": Profile(
        name="opencl",
        ulp=_DEFAULT_LIMITS | {"float32": 3, "float64": 3},
        operators={"log1p": {"float32": 2, "float64": 2}},
    ),
    "vendor": Profile(name="vendor", vendor=True),
}


class _ProfileFile(BaseModel):
    model_config = ConfigDict(extra="forbid")
    name: str | None = None
    base: str = "default"
    ulp: dict[str, Limit] = {}
    operators: dict[str, dict[str, Limit]] = {}


def _by_dtype(limits: dict[str, float]) -> dict[str, float]:
    named = {parse_dtype(dtype): limit for dtype, limit in limits.items()}
    if not set(named) <= set(FLOATS) or len(named) < len(limits):
        raise UsageError(f"limits are for {', '.join(FLOATS)}, once each")
    return named


def load_profile(name: str) -> Profile:
    if name in BUNDLED:
        return BUNDLED[name]
    path = Path(name)
    if not path.exists():
        raise UsageError(f"profile {name!r} is neither a file nor one of {', '.join(BUNDLED)}")
    file = validated(_ProfileFile, read_toml(path), path)
    try:
        if file.base not in ("default", "opencl"):
            raise UsageError("base must be default or opencl")
        base, ulp = BUNDLED[file.base], _by_dtype(file.ulp)
        operators = {
            op: {dtype: limit for dtype, limit in limits.items() if dtype not in ulp}
            for op, limits in base.operators.items()
        }
        for written, limits in file.operators.items():
            operator = parse_operator(written)
            if not isinstance(OPERATORS[operator], Elementwise):
                raise UsageError(f"{operator} has no ULP limit to set: its bound follows from the arithmetic")
            operators[operator] = operators.get(operator, {}) | _by_dtype(limits)
    except UsageError as error:
        raise UsageError(f"{path}: {error}") from None
    return Profile(name=file.name or path.name, ulp=base.ulp | ulp, operators=operators)
