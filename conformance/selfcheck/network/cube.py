"""Faults of matrix products, convolutions and pools that are not about their arithmetic."""

from __future__ import annotations

from typing import Any

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import widened
from conformance.selfcheck.changes import afterward, honest_results, with_args
from conformance.selfcheck.specimen import Altered, Legal, Specimen


def _runs_across_the_broadcast(values: Array, call: Call) -> Any:
    a, b = widened(values), widened(call["mat2"].view())
    if a.ndim < 4 or b.ndim < 4 or a.shape[-3] != 1 or b.shape[-3] == 1 or a[..., 0, 0].size < 64:
        return None
    return np.concatenate([np.roll(a, -step, 0) for step in range(b.shape[-3])], -3) @ b


def _reads_self_at_zero(values: Array, call: Call) -> Any:
    return honest_results(call) + 0 * widened(values)


def _keeps_the_pools_padding(backend: Altered, call: Call) -> None:
    backend.honestly(call)
    if backend.memory.pop("padded with -inf", False) and "Conv" in call.api and any(call["padding"]):
        call.output.view().flat[0] = -np.inf
    backend.memory["padded with -inf"] = "Pool" in call.api


def _fills_large_windows_with_zeros(values: Array, call: Call) -> Any:
    largest, indices = honest_results(call)
    return [np.maximum(largest, 0) if values.size > 1000 * largest.size else largest, indices]


def _names_the_last_maximum(values: Array, call: Call) -> Any:
    last = np.prod(values.shape[-2:]) - 1
    largest, indices = honest_results(call, self=values[..., ::-1, ::-1])
    return [largest[..., ::-1, ::-1], last - indices[..., ::-1, ::-1]]


SPECIMENS = [
    Specimen(
        "matmul-inner-batch-broadcast",
        "aclnnMatmul",
        "small matrices run across a broadcast axis",
        shown_by="shapes",
    ).computes(_runs_across_the_broadcast),
    Specimen(
        "addmm-reads-self-at-beta-0", "aclnnAddmm", "a beta of 0 is multiplied by NaN", shown_by="shapes"
    ).computes(_reads_self_at_zero),
    Specimen(
        "convolution-stale-padding",
        "convolution max_pool",
        "the border holds an earlier pool's padding",
        shown_by="after-others",
    ).executes(_keeps_the_pools_padding),
    Specimen(
        "max-pool-zero-filled-window",
        "aclnnAdaptiveMaxPool3d",
        "a large window is filled up with zeros",
        shown_by="shapes",
    ).computes(_fills_large_windows_with_zeros),
    Specimen(
        "max-pool-mask-shifted",
        "aclnnMaxPool2dWithMask",
        "the mask starts four bytes late",
        shown_by="shapes",
    ).executes(afterward(lambda mask, call: np.roll(mask, 4))),
    Specimen(
        "avg-pool-counts-padding", "aclnnAvgPool2dBackward", "countIncludePad is ignored", shown_by="shapes"
    ).executes(with_args(lambda call: {"countIncludePad": True})),
    Legal(
        "max-pool-last-of-equals", "aclnnAdaptiveMaxPool2d", "the index names the last of equal maxima"
    ).computes(_names_the_last_maximum),
]
