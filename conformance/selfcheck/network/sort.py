"""Faults and legal variants of the operators that sort, search, count and route."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import Array
from cases.inputs.layouts import place
from conformance.selfcheck.changes import honest_results, with_args
from conformance.selfcheck.specimen import Compute, Execute, Legal, Specimen


def _honest(x: Array, call: Call) -> Any:
    return honest_results(call, self=x)


def _by_keys(keys: Callable[[Array], Array]) -> Compute:
    """Other keys decide the order, and the values are then taken from the input."""

    def compute(x: Array, call: Call) -> Any:
        indices = _honest(keys(x), call)[1]
        return [np.take_along_axis(x, indices, call["dim"]), indices] if x.ndim else None

    return compute


def _last_tie_first(x: Array, call: Call) -> Any:
    if not x.ndim:
        return None
    values, indices = _honest(np.flip(x, call["dim"]), call)
    return [values, x.shape[call["dim"]] - 1 - indices]


def _first_of_equals(x: Array, call: Call) -> Any:
    if x.ndim != 1:
        return None
    values, ascending = _honest(x, call)[0], np.argsort(x)
    return [values, ascending[np.searchsorted(x[ascending], values)]]


def _reversed_values(x: Array, call: Call) -> Any:
    values, inverse, counts = _honest(x, call)
    return None if call["sorted"] else [values[::-1], values.size - 1 - inverse, counts[::-1]]


def _whole_room(x: Array, call: Call) -> Any:
    values, *others = _honest(x, call)
    return [np.resize(values, x.size), *others]


def _with_input(name: str, change: Callable[[Array], Array]) -> Execute:
    return with_args(
        lambda call: {name: place(call[name].dtype, change(call[name].view()))} if call.args[name] else {}
    )


SPECIMENS = [
    Legal("topk-last-tie-first", "aclnnTopk", "prefers the later of equal elements", "float32").computes(
        _last_tie_first
    ),
    Legal("unique-descending", "aclnnUnique2", "gives descending values without sorted", "float32").computes(
        _reversed_values
    ),
    Specimen(
        "sort-unstable", "aclnnSort", "puts the later of equal elements first", "float32", "ties"
    ).computes(_last_tie_first),
    Specimen(
        "topk-repeats-an-index", "aclnnTopk", "gives equal elements one index", "float32", "ties"
    ).computes(_first_of_equals),
    Specimen("topk-in-float64", "aclnnTopk", "compares int64 as float64", "int64", "close").computes(
        _by_keys(lambda x: x.astype(np.float64))
    ),
    Specimen("sort-nan-first", "aclnnSort", "takes NaN for the smallest", "float32", "specials").computes(
        _by_keys(lambda x: np.fmax(x, -np.inf))
    ),
    Specimen(
        "topk-longest-largest", "aclnnTopk", "ignores largest past ten million elements", "float32", "longest"
    ).executes(with_args(lambda call: {"largest": call["largest"] or call.input.size > 10**7})),
    Specimen(
        "unique-keeps-its-room", "aclnnUnique2", "leaves the shape of valueOut as it was", "int32", "value/"
    ).computes(_whole_room),
    Specimen(
        "histc-closed-above", "aclnnHistc", "counts an inner edge in the lower bin", "float32", "value/"
    ).computes(lambda x, call: _honest(np.where((x > 0) & (x < 4), x - 2.0**-22 * x, x), call)),
    Specimen(
        "gating-without-bias", "aclnnMoeGatingTopK", "chooses experts without the bias", "float32", "value/"
    ).executes(_with_input("biasOptional", np.zeros_like)),
    Specimen(
        "top-p-too-wide", "aclnnApplyTopKTopP", "keeps logits up to p + 0.01", "float32", "value/"
    ).executes(_with_input("p", lambda p: p + np.float32(0.01))),
]
