"""Departures that many operators share."""

from __future__ import annotations

from cases.abi.call import PARAM_NULLPTR, Call, Scalar
from cases.abi.products import Target
from cases.rules.deviations import listed
from cases.rules.expectation import StatusDeviation

COMPLEX32_SCALAR = listed(
    "complex32-scalar",
    "A complex32 scalar gives 161001, as a NULL one does.",
    "The vendor's first stage returns 161001 for every call that has one, whatever else the call holds.",
)


def _has_complex32_scalar(call: Call, target: Target) -> bool:
    return any(isinstance(value, Scalar) and value.dtype == "complex32" for value in call.args.values())


DEPARTURES = [
    StatusDeviation(COMPLEX32_SCALAR, "*", gives=PARAM_NULLPTR, when=_has_complex32_scalar, first=True)
]
