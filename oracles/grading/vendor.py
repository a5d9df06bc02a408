"""The vendor's two acceptance standards, mixed tolerance and MERE/MARE, for comparison with ours."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from oracles.formats import Array, Format

MISS_SHARE = 0.01  # mixed tolerance lets this share of a case's elements miss
LARGE_REDUCTION = 1024  # terms; the standard doubles its tolerance for these, and leaves "large" undefined


@dataclass(frozen=True)
class Tolerance:
    rtol: float
    atol: float
    cap: float
    mean_relative: float


# hicann/opbase at 233ee24, docs/zh/ops_precision_standard/mixed_tolerance_standard.md
_FLOAT32 = Tolerance(2**-13, 2**-13, 0.01, 2**-13)
TOLERANCES = {
    "float16": Tolerance(2**-10, 2**-10, 0.1, 2**-10),
    "bfloat16": Tolerance(2**-7, 2**-7, 0.1, 2**-7),
    "float32": _FLOAT32,
    "float64": _FLOAT32,
}


@dataclass(frozen=True)
class VendorErrors:
    missed: Array
    over_cap: Array
    relative: Array


def vendor_errors(got: Array, true: Array, fmt: Format, terms: int = 1) -> VendorErrors:
    """Compare finite results with the rounded truth.

    The cap is read as "the constant or 32 ULP at that element". Its other reading, a constant alone,
    rejects a last-bit difference in any large result.
    """
    tolerance = TOLERANCES[fmt.name]
    with np.errstate(all="ignore"):
        golden = fmt.rounded(true)
        if (overflowed := np.isinf(golden)).any():
            golden = np.where(overflowed, true, golden)
        distance, size = np.abs(got - golden), np.abs(golden)
        if (over_cap := distance > tolerance.cap).any():
            over_cap &= distance > 32 * fmt.ulps(golden)
        allowed = tolerance.atol + tolerance.rtol * size
        missed = distance > (2 * allowed if terms >= LARGE_REDUCTION else allowed)
        size += 1e-7
        return VendorErrors(missed, over_cap, (distance / size).astype(np.float64, copy=False))


def passes_mixed(count: int, missed: int, over_cap: int, special: int) -> bool:
    return not special and not over_cap and missed <= MISS_SHARE * count


def passes_relative(fmt_name: str, mean: float, largest: float, special: int) -> bool:
    threshold = TOLERANCES[fmt_name].mean_relative
    return not special and mean < threshold and largest < 10 * threshold
