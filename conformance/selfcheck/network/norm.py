"""Faults that libraries have had in the norms and in the relatives of softmax, and some legal variants."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import widened
from conformance.selfcheck.changes import honest_results
from conformance.selfcheck.specimen import Compute, Specimen, named_after

_MOST_TERMS = 16384


def _honest(call: Call, **changes: Any) -> list[Any]:
    results = honest_results(call, **changes)
    return list(results) if isinstance(results, list) else [results]


def _wrong_slots(x: Array, call: Call) -> Any:
    results = _honest(call)
    last = min(results, key=np.size)
    if x.size < _MOST_TERMS * last.size:
        return None
    return [np.roll(each, 1) if each.size == last.size else each for each in results]


def _biased(x: Array, call: Call) -> Any:
    results = _honest(call)
    if call["training"] and call.args["runningVar"]:
        momentum = call["momentum"]
        results[1] = (1 - momentum) * widened(call["runningVar"].view()) + momentum * results[4]
    return results


def _short_channels_in_nd(x: Array, call: Call) -> Any:
    results = _honest(call)
    if call["training"] and (x.ndim, call.input.format) == (3, "ND") and x.size <= 64 * x.shape[1]:
        results[3:] = np.zeros((2, x.shape[1]), np.float32)
    return results


def _without_the_scale(dy: Array, call: Call) -> Any:
    """Only in the gradient of beta, where the vendor found it."""
    if call["swishScale"] == 1:
        return None
    x, groups = widened(call["x"].view()), call["numGroups"]
    mean, rstd = (widened(call[name].view())[..., None] for name in ("mean", "rstd"))
    gamma, beta = (widened(call[name].view()).reshape(-1, *[1] * (x.ndim - 2)) for name in ("gamma", "beta"))
    z = ((x.reshape(len(x), groups, -1) - mean) * rstd).reshape(x.shape) * gamma + beta if x.size else x
    s = 1 / (1 + np.exp(-call["swishScale"] * z))
    return [*_honest(call)[:2], (widened(dy) * s * (1 + z * (1 - s))).sum((0, *range(2, x.ndim)))]


def _short_row_sum(g: Array, call: Call) -> Any:
    """The results within the first terms are those of a row that ends there."""
    if not g.ndim or g.shape[call["dim"]] <= _MOST_TERMS:
        return None
    cut = g.copy()
    np.moveaxis(cut, call["dim"], 0)[_MOST_TERMS:] = 0
    result = _honest(call)[0]
    rows, short = (np.moveaxis(each, call["dim"], 0) for each in (result, _honest(call, gradOutput=cut)[0]))
    rows[:_MOST_TERMS] = short[:_MOST_TERMS]
    return result


def _short_column_sum(g: Array, call: Call) -> Any:
    """Only in the weight's gradient, whose sum is not one of whole numbers in every norm."""
    if len(g) <= _MOST_TERMS:
        return None
    results, cut = _honest(call), g.copy()
    cut[_MOST_TERMS:] = 0
    results[1] = _honest(call, **{call.signature.input: cut})[1]
    return results


def _masked_tile(x: Array, call: Call) -> Any:
    result, dim = _honest(call)[0], call.args.get("dim", -1)
    if not x.ndim or x.shape[dim] <= 2048:
        return None
    return np.where(np.isneginf(x.take(range(2048), dim)).all(dim, keepdims=True), np.nan, result)


def _short_mask(x: Array, call: Call) -> Any:
    return _honest(call, mask=call["mask"].view() & (np.arange(x.shape[-1]) < 512))


def _narrow_factor(x: Array, call: Call) -> Any:
    rstd = _honest(call)[1]
    return [widened(x) * widened(rstd.astype(x.dtype)) * widened(call["gamma"].view()), rstd]


def _from_the_rounded_sum(x1: Array, call: Call) -> Any:
    return _honest(call, x1=np.asarray(x1 + call["x2"].view()), x2=np.zeros_like(x1))


def _infinite(x: Array, call: Call) -> Any:
    y, rstd = _honest(call)
    return [np.where(np.isinf(x) & (rstd == 0) & np.isfinite(call["gamma"].view()), math.inf, y), rstd]


def _each(name: str, operators: str, summary: str, compute: Compute, **options: Any) -> Iterator[Specimen]:
    for each in operators.split():
        yield named_after(each, name, summary, **options).computes(compute)


SPECIMENS = [
    *_each(
        "wrong-slots",
        "LayerNorm RmsNorm AddRmsNorm GroupNorm BatchNormStats",
        "stores the statistics of long rows in the wrong slots",
        _wrong_slots,
        shown_by="long-axes",
    ),
    *_each(
        "biased", "BatchNorm", "updates the running variance with the biased one", _biased, shown_by="random"
    ),
    *_each(
        "nd-path",
        "BatchNorm",
        "gives statistics of 0 for short channels in the format ND",
        _short_channels_in_nd,
        shown_by="formats",
    ),
    *_each(
        "lost-scale",
        "GroupNormSwishGrad",
        "leaves swishScale out of the derivative",
        _without_the_scale,
        shown_by="random",
    ),
    *_each(
        "short-sum",
        "SoftmaxBackward LogSoftmaxBackward",
        "adds at most 16,384 terms",
        _short_row_sum,
        shown_by="seams",
    ),
    *_each(
        "short-sum",
        "LayerNormBackward RmsNormGrad BatchNormBackward GroupNormBackward",
        "adds at most 16,384 terms",
        _short_column_sum,
        shown_by="long-axes",
    ),
    *_each(
        "masked-tile",
        "LogSoftmax MaskedSoftmaxWithRelPosBias",
        "gives NaN if the first tile is wholly -Inf",
        _masked_tile,
        shown_by="specials",
    ),
    *_each(
        "short-mask",
        "ScaledMaskedSoftmax ScaledMaskedSoftmaxBackward",
        "ignores the mask past key 512",
        _short_mask,
        shown_by="seams",
    ),
    *_each(
        "narrow-rstd", "RmsNorm", "rounds rstd to 16 bits before it scales", _narrow_factor, shown_by="random"
    ),
    *_each(
        "rounded-sum", "AddRmsNorm", "normalises the sum as it is stored", _from_the_rounded_sum, legal=True
    ),
    *_each("infinite", "RmsNorm", "gives Inf for Inf, as the page says", _infinite, legal=True),
]
