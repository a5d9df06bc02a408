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
BY_FORMULA = Limits(0.5, 0.5, 0.5, "The bound that is derived from the formula is added to these")
FIRST_THREE = Limits(2, 4, 4, "OpenCL's limits for exp2 and expm1, with 1 ULP more in float32 and float64")
_BY_DIVISION = "OpenCL C 3.0, full profile. 16-bit types get 1 ULP, since they are computed in float32"
SQRT = Limits(1, 3, 0.5, _BY_DIVISION)
RECIPROCAL = Limits(1, 2.5, 0.5, _BY_DIVISION)
SINC = Limits(3, 8, 8, "OpenCL's limits for sin and a division, and the rounding of pi x")
GAMMA = Limits(4, 16, 16, "OpenCL's limit for tgamma; it gives none for lgamma or digamma")
DECIMALS = Limits(1, 3, 3, "the roundings of a power of ten, and of the step that scales the result back")


def exact_but_complex(limit: float, steps: str) -> Limits:
    return Limits(0.5, 0.5, 0.5, f"exact for real numbers; OpenCL's limits for {steps} otherwise", limit)
