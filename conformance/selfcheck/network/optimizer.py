"""The usual mistakes in AdamW, and the arrangements that are no mistakes."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import widened
from conformance.selfcheck.specimen import Specimen


def _adam_w(change: str, values: Array, call: Call) -> Any:
    """The page's formula as it is written, with one change."""
    tensors: list[Any] = [each if each is None else widened(each) for each in call.operands[:6]]
    var, m, v, before, g, step = tensors
    lr, beta1, beta2, decay, eps = map(np.float32, call.operands[6:11])
    t = np.float32(step.item() + {"step-plus-one": 1, "step-minus-one": -1}.get(change, 0))
    g = -g if call["maximize"] else g
    m, v = beta1 * m + (1 - beta1) * g, beta2 * v + (1 - beta2) * g * g
    if change == "narrow-moments":
        m, v = (widened(each.astype(values.dtype)) for each in (m, v))
    largest = np.maximum(before, v) if call["amsgrad"] else before
    squares = largest if call["amsgrad"] else v
    root = np.sqrt(squares / (1 - beta2**t)) + eps
    if change == "early-eps":
        root = (np.sqrt(squares) + eps) / np.sqrt(1 - beta2**t)
    moved = var - lr / root * (m / (1 - beta1**t))
    var = moved - lr * decay * (moved if change == "late-decay" else var)
    return var, m, v, before if change == "stale-maximum" else largest


_CHANGES = {
    "as-written": ("follows the page's formula step by step", True),
    "step-plus-one": ("counts its steps from 0, as torch_npu expects", True),
    "step-minus-one": ("corrects the bias with the step before", False),
    "early-eps": ("adds eps before it corrects the bias", False),
    "late-decay": ("decays the weights after the update", False),
    "stale-maximum": ("never stores the largest v", False),
    "narrow-moments": ("rounds the moments to 16 bits before it uses them", False),
}
SPECIMENS = [
    Specimen(f"adamw-{name}", "aclnnApplyAdamWV2", summary, shown_by="value/", legal=legal).computes(
        functools.partial(_adam_w, name)
    )
    for name, (summary, legal) in _CHANGES.items()
]
