"""Faults of the losses, of the generators and of the gradients of the pads."""

from __future__ import annotations

from typing import Any

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import Array
from conformance.selfcheck.changes import honest_results
from conformance.selfcheck.specimen import Specimen

_BY_LABELS = (
    "nll_loss nll_loss2d nll_loss_backward nll_loss2d_backward cross_entropy_loss cross_entropy_loss_grad"
)


def _negative_label_counts(x: Array, call: Call) -> Any:
    labels = call["target"].view()
    return (
        honest_results(call, target=np.maximum(labels, 0), ignoreIndex=-1)
        if call["ignoreIndex"] < 0
        else None
    )


def _only_negative_labels_ignored(x: Array, call: Call) -> Any:
    is_a_class = call["ignoreIndex"] in range(
        min(call.args.get("self", call.args.get("logProb", x)).shape[1:2], default=0)
    )
    return honest_results(call, ignoreIndex=-1) if is_a_class else None


def _counts_up_in_its_dtype(out: Array, call: Call) -> Any:
    steps = np.append(call["start"].value, np.full(out.size - 1, call["step"].value))
    return np.add.accumulate(steps.astype(out.dtype))


SPECIMENS = [
    Specimen("ignored-label-weighed", _BY_LABELS, "A negative ignored label counts as class 0.").computes(
        _negative_label_counts
    ),
    Specimen(
        "ignored-class-counted", _BY_LABELS, "An ignoreIndex that names a class has no effect."
    ).computes(_only_negative_labels_ignored),
    Specimen(
        "range-by-adding", "arange range", "Each element is the rounded one before it, plus step.", "float32"
    ).computes(_counts_up_in_its_dtype),
]
