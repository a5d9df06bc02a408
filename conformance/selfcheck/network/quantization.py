"""The usual mistakes in rounding to integers, and the arrangements that are no mistakes."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import Array
from conformance.backends.numpy.backend import operator_name
from conformance.backends.numpy.kernels import KERNELS
from conformance.backends.numpy.kernels.norm import affine
from conformance.backends.numpy.kernels.quantization import Quantizer, compute
from conformance.selfcheck.specimen import Specimen

_STATIC = "quantize ascend_quant_v3 group_quant rms_norm_quant add_rms_norm_quant"
_DYNAMIC = "dynamic_quant dynamic_block_quant swi_glu_quant_v2 add_rms_norm_dynamic_quant"
_GROUPED = "group_quant dynamic_quant_v2 swi_glu_quant dequant_swiglu_quant_v2"


def _with(step: str, change: Any) -> Any:
    """`change` gets a sound Quantizer, and the arguments of the step that it replaces."""
    changed = Quantizer()
    setattr(changed, step, functools.partial(change, Quantizer()))

    def results(values: Array, call: Call) -> Any:
        kernel: Any = KERNELS[operator_name(call)].compute
        return compute(kernel.args[0], changed, call, *call.operands)

    return results


def _nearest_as(other: str) -> Any:
    return lambda q, x, offset=None, mode="rint": q.whole(x, offset, other if mode == "rint" else mode)


def _by_reciprocal(q: Quantizer, x: Array, scale: Any, offset: Any = None, divides: Any = True) -> Any:
    return q.static(x, scale if scale is None or divides is False else 1 / scale, offset, False)


_FAULTS = {
    "truncates": (f"{_STATIC} {_DYNAMIC}", "It rounds toward zero.", "whole", _nearest_as("trunc")),
    "ties-away": (
        "quantize fake_quant_per_channel_affine_cachemask",
        "It rounds ties away from zero.",
        "whole",
        _nearest_as("away"),
    ),
    "wraps": (
        _STATIC,
        "Results past the ends wrap around.",
        "saturated",
        lambda q, x, dtype: q.saturated(x, "int32").astype(dtype),
    ),
    "late-offset": (
        "quantize ascend_quant_v3 group_quant",
        "It adds the offset after the rounding.",
        "whole",
        lambda q, x, offset, mode: q.whole(q.whole(x, None, mode), offset),
    ),
    "through-float16": (
        f"{_STATIC} {_DYNAMIC}",
        "It rounds to float16 before it rounds to an integer.",
        "whole",
        lambda q, x, offset, mode: q.whole(affine(x, None, offset).astype(np.float16), None, mode),
    ),
    "scale-without-tail": (
        _DYNAMIC,
        "The scale leaves out the last element of a row of more than 64.",
        "scale",
        lambda q, x, axes=-1: q.scale(x[..., : max(x.shape[-1] - 1, 64)], axes),
    ),
    "scale-of-next-row": (
        _DYNAMIC,
        "Each row gets the scale of its neighbour.",
        "scale",
        lambda q, x, axes=-1: np.roll(q.scale(x, axes), 1),
    ),
    "scale-by-128": (
        _DYNAMIC,
        "The scale divides by 128.",
        "scale",
        lambda q, x, axes=-1: q.scale(x, axes) * 127 / 128,
    ),
    "group-ends-late": (
        _GROUPED,
        "The first row of a group gets the scales of the group before.",
        "per_row",
        lambda q, table, groups, x, counts=False: q.per_row(
            table, groups if groups is None else (np.cumsum(groups) if counts else groups) + 1, x
        ),
    ),
}
_SOUND = {
    "reciprocal": (
        "dynamic_block_quant rms_norm_quant",
        "It multiplies by the reciprocal of the scale.",
        "static",
        _by_reciprocal,
    ),
    "any-tie": (
        "ascend_quant_v3 group_quant",
        "It rounds ties away from zero.",
        "whole",
        _nearest_as("away"),
    ),
}
SPECIMENS = [
    Specimen(f"quantizer-{name}", operators, summary, shown_by="value/", legal=name in _SOUND).computes(
        _with(*change)
    )
    for name, (operators, summary, *change) in (_FAULTS | _SOUND).items()
]
