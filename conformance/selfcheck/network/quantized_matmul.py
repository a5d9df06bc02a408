"""Faults of the quantized matrix products, and of those with a weight in tiles."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import Array, convert, raw
from conformance.backends.numpy.kernels.quantized_matmul import arguments, product
from conformance.selfcheck.changes import with_args
from conformance.selfcheck.specimen import Compute, Legal, Specimen


def _misread(name: str, change: Callable[[Array], Array], when: Callable[[Call], object]) -> Compute:
    def compute(values: Array, call: Call) -> Any:
        if not when(call):
            return None
        given = arguments(call)
        setattr(given, name, change(getattr(given, name)))
        return product(given)

    return compute


def _rounding(rounding: Callable[[Array], Array]) -> Compute:
    """It takes the offset from its own tensor."""

    def compute(values: Array, call: Call) -> Any:
        if call.output.dtype != "int8":
            return None
        given = arguments(call)
        given.out = given.out.astype(np.float32)
        return np.clip(
            rounding(product(given) + (0 if given.x2Offset is None else given.x2Offset)), -128, 127
        )

    return compute


SPECIMENS = [
    Specimen("tiles-read-as-rows", "aclnnMatmulWeightNz", "FRACTAL_NZ is read as ND").executes(
        with_args(lambda call: {"mat2": replace(call["mat2"], tiled=False)})
    ),
    Specimen("int8-tiles-read-as-rows", "aclnnQuantMatmulWeightNz", "FRACTAL_NZ is read as ND").executes(
        with_args(lambda call: {"x2": replace(call["x2"], tiled=False)})
    ),
    Specimen(
        "int8-sum-in-float32", "aclnnQuantMatmulV5", "integers are added in float32", shown_by="modes"
    ).computes(_misread("x1", lambda x1: x1.astype(np.float32), lambda call: call.output.dtype == "int32")),
    Specimen(
        "int8-result-truncated", "aclnnQuantMatmulV4", "an int8 result is rounded toward 0", shown_by="modes"
    ).computes(_rounding(np.trunc)),
    Legal("int8-ties-go-up", "aclnnQuantMatmulV3", "an int8 result's ties are rounded up").computes(
        _rounding(lambda x: np.floor(x + 0.5))
    ),
    Specimen(
        "int4-read-as-unsigned",
        "aclnnQuantMatmulV5",
        "a 4-bit weight has no sign",
        line="A2",
        shown_by="modes",
    ).computes(_misread("x2", lambda x2: x2 & 15, lambda call: call.input.dtype == "int32")),
    Specimen(
        "float8-subnormals-lost",
        "aclnnQuantMatmulV5",
        "a subnormal 8-bit float is read as 0",
        line="950",
        shown_by="ends edges",
    ).computes(
        _misread(
            "x1",
            lambda x1: convert(np.where(raw(x1) & 0x78, x1, 0), x1.dtype.name),
            lambda call: call.input.dtype == "float8_e4m3fn",
        )
    ),
    Specimen(
        "mx-scales-swapped",
        "aclnnQuantMatmulV5",
        "the two scales of a pair are swapped",
        line="950",
        shown_by="modes",
    ).computes(
        _misread("x2Scale", lambda scale: scale[..., ::-1], lambda call: call["groupSize"] & 0xFFFF == 32)
    ),
]
