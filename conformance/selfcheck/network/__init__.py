"""Specimens of the operators whose bounds are derived. A variant is stated once, for all that it fits."""

from __future__ import annotations

from cases.modules import modules_in
from conformance.selfcheck.network.kernels import DTYPES
from conformance.selfcheck.network.variants import SOUND, faults_in
from conformance.selfcheck.specimen import named_after

VARIANTS = [
    named_after(operator, each.name, each.summary, legal=True).computes(each.method.compute)
    for each in SOUND
    for operator in each.operators.split()
] + [
    named_after(
        operator,
        f"{dtype}-{each.name}",
        each.summary,
        dtype,
        each.shown_by,
        legal=each.is_deviation,
        # Before Ascend 950, a float32 convolution may always round its operands.
        line="950" if operator == "Convolution" and "f32" in each.name else None,
    ).computes(each.method.compute)
    for dtype in DTYPES
    for each in faults_in(dtype)
    for operator in each.operators.split()
]
SPECIMENS = VARIANTS + [each for module in modules_in(__name__) for each in getattr(module, "SPECIMENS", ())]
