"""Where the source of the operators that models run departs from their pages."""

from __future__ import annotations

from cases.abi.call import Call
from cases.abi.products import Target
from cases.rules.deviations import listed
from cases.rules.expectation import StatusDeviation

MATMUL_FORMAT = listed(
    "matmul-format-unchecked",
    "A format other than ND is accepted, where the page gives 161002.",
    "hicann/ops-nn v9.1.0, aclnn_matmul.cpp: it refuses only FRACTAL_NZ, and only for self and out. "
    "torch_npu passes NCL, NCHW and NCDHW.",
)


def _takes_formats(call: Call, target: Target) -> bool:
    return "FRACTAL_NZ" not in (call.input.format, call.output.format)


DEPARTURES = [StatusDeviation(MATMUL_FORMAT, "Matmul", "format", when=_takes_formats)]
