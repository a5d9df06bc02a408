"""How far a function's result may lie from the truth, and who says so."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    """In ULP. OpenCL has no bfloat16, so it gets half's limit."""

    half: float
    single: float
    double: float
    source: str
    complex: float = 16
    """Norm-wise. No standard gives one; glibc's tables of known errors stay below 16 for each part."""

    def of(self, dtype: str) -> float:
        return {"float32": self.single, "float64": self.double}.get(dtype, self.half)


def opencl(half: float, single: float, double: float | None = None) -> Limits:
    return Limits(half, single, double or single, "OpenCL C 3.0, the tables of ULP values, full profile")


ROUNDED = Limits(0.5, 0.5, 0.5, "IEEE 754: each operation is correctly rounded", complex=4)
FIRST_THREE = Limits(2, 4, 4, "OpenCL's limits for exp2 and expm1, with 1 ULP more in float32 and float64")
