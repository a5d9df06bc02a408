"""The usual mistakes in an LSTM, and a narrow state where the tensors are as narrow."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import computed
from conformance.backends.numpy.kernels import KERNELS, recurrent
from conformance.selfcheck.specimen import Specimen


def _lstm(change: str, x: Array, params: Any, *others: Any) -> Any:
    def step(gates: Array, c: Array) -> list[Array]:
        if change == "gate-order":
            gates = np.concatenate([np.split(gates, 4, -1)[k] for k in (0, 2, 1, 3)], -1)
        return recurrent.step(gates, c.astype(np.float16).astype(c.dtype) if change == "narrow-state" else c)

    if change == "lost-bias":
        params = [each * (each.ndim > 1 or k % 2 == 0) for k, each in enumerate(params)]
    return recurrent.lstm(x, params, *others, step=step)


def _changed(change: str, values: Array, call: Call) -> Any:
    return computed(functools.partial(_lstm, change), KERNELS["LSTM"].shapes).compute(call, *call.operands)


_CHANGES = {
    "gate-order": "reads the candidate before the forget gate",
    "lost-bias": "leaves out the bias of the hidden state",
    "narrow-state": "keeps the cell's state in float16",
}
SPECIMENS = [
    Specimen(
        f"lstm-{dtype}-{name}",
        "aclnnLSTM",
        summary,
        dtype,
        "value/",
        (dtype, name) == ("float16", "narrow-state"),
    ).computes(functools.partial(_changed, name))
    for name, summary in _CHANGES.items()
    for dtype in ("float32", "float16")
]
