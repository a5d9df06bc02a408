"""The kernels of the losses whose target names classes."""

from __future__ import annotations

from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.kernel import TILING_ERROR, computed, require
from conformance.backends.numpy.shapes import shaped, sizes_of

_NAMES = ["none", "mean", "sum"]


def _rows(x: Array, target: Array, ignored: int) -> tuple[Array, Array, Array]:
    """With the classes last and one row for each label; then the rows that count, and their labels."""
    labels = target.reshape(-1).astype(np.int64)
    rows = np.moveaxis(x, min(x.ndim - 1, 1), -1).reshape(labels.size, -1 if x.size else 1)
    return rows, np.flatnonzero(labels != ignored), labels[labels != ignored]


def _folded(terms: Array, total: Any, reduction: int) -> Array:
    if not reduction:
        return np.atleast_1d(terms)
    return np.atleast_1d(terms.sum() / total if reduction == 1 else terms.sum())


def _nll(x: Array, target: Array, weight: Array, reduction: int, ignored: int) -> list[Array]:
    rows, live, labels = _rows(x, target, ignored)
    terms, total = np.zeros(target.size, x.dtype), weight[labels].sum(keepdims=True)
    terms[live] = -rows[live, labels] * weight[labels]
    return [_folded(terms.reshape(target.shape), total, reduction), total]


def _nll_backward(
    g: Array, x: Array, target: Array, weight: Array, reduction: int, ignored: int, total: Array
) -> Array:
    rows, live, labels = _rows(np.zeros_like(x), target, ignored)
    g = np.broadcast_to((g / total if reduction == 1 else g).reshape(-1), target.size)
    rows[live, labels] = -g[live] * weight[labels]
    return np.moveaxis(rows.reshape(*target.shape, -1), -1, min(x.ndim - 1, 1))


def _loss_shape(call: Call) -> Shape:
    """Of the loss, which is that of its gradient too."""
    x, target, weight = call["self"], call["target"], call["weight"]
    sizes_of("n c h w, n h w, c" if "2d" in call.api else "*n c, *n, c", x, target, weight)
    require("2d" in call.api or len(x.shape) < 3, "self has the wrong rank")
    require(0 <= call["reduction"] <= 2, "reduction is out of range")
    return (1,) if call["reduction"] else target.shape or (1,)


def _nll_backward_shapes(call: Call, g: Array, x: Array, *others: Any) -> list[Shape]:
    is_one = call["reduction"] or x.ndim == 1
    require(g.shape == _loss_shape(call) or (is_one and not g.ndim), "gradOutput does not fit")
    require(call["totalWeight"].shape == (1,), "totalWeight does not hold one element")
    return [x.shape]


def _log_softmax(x: Array) -> Array:
    top = x.max(-1, keepdims=True, initial=-np.inf)
    return np.asarray(x - top - np.log(np.exp(x - top).sum(-1, keepdims=True)))


def _cross_entropy(
    x: Array,
    target: Array,
    weight: Array | None,
    reduction: str,
    ignored: int,
    smoothing: float,
    *unused: Any,
) -> list[Array]:
    logs, weight = _log_softmax(x), np.ones(x.shape[1], x.dtype) if weight is None else weight
    terms, total = _nll(logs, target, weight, 0, ignored)
    if smoothing:
        spread = np.where(target.astype(np.int64) != ignored, (logs * weight).sum(1), 0)
        terms = (1 - smoothing) * terms - smoothing / x.shape[1] * spread
    loss = _folded(terms, total, _NAMES.index(reduction))
    return [loss, logs, np.zeros_like(loss), np.zeros_like(terms)]


def _cross_entropy_shapes(
    call: Call, x: Array, target: Array, weight: Any, how: str, *others: Any
) -> list[Shape]:
    sizes = sizes_of("n c, n, c", x, target, weight)
    require(sizes["c"] and how in _NAMES and 0 <= call["labelSmoothing"] <= 1, "an argument is out of range")
    loss = target.shape if how == "none" else (1,)
    return [loss, x.shape, loss, target.shape]


def _cross_entropy_grad(g: Array, logs: Array, target: Array, weight: Array | None, *others: Any) -> Array:
    reduction, ignored = _NAMES.index(others[2]), others[3]
    weight = np.ones(logs.shape[1], logs.dtype) if weight is None else weight
    total = _nll(logs, target, weight, 1, ignored)[1]
    picked = _nll_backward(g, logs, target, weight, reduction, ignored, total)
    return np.asarray(picked - np.exp(logs) * picked.sum(1, keepdims=True))


def _gradient_fits(call: Call) -> bool:
    how, (rows, classes) = call.args["reductionOptional"], call["logProb"].shape
    fits = call.input.shape == ((rows,) if how == "none" else ())
    return bool(classes and how in _NAMES and fits and not call["labelSmoothing"])


def _softmax_cross_entropy(x: Array, labels: Array) -> list[Array]:
    logs = _log_softmax(x)
    return [-(labels * logs).sum(1), np.exp(logs) - labels]


def _multilabel(x: Array, target: Array, reduction: int) -> list[Array]:
    rows, labels = np.atleast_2d(x), np.atleast_2d(target)
    lengths = np.where((labels < 0).any(1), (labels < 0).argmax(1), labels.shape[1])
    marks, terms = np.zeros(rows.shape, x.dtype), np.zeros(len(rows), x.dtype)
    turns = [(live := np.flatnonzero(lengths > k), labels[live, k]) for k in range(lengths.max(initial=0))]
    for turn in turns:
        marks[turn] = 1
    for live, own in turns:
        margins = np.maximum(1 - rows[live, own][:, None] + rows[live], 0)
        terms[live] += np.where(marks[live], 0, margins).sum(1)
    loss = _folded(terms / rows.shape[1], np.float32(len(rows)), reduction)
    return [loss.reshape(() if reduction else x.shape[:-1]), marks.reshape(x.shape)]


def _multilabel_shapes(call: Call, x: Array, target: Array, reduction: int) -> list[Shape]:
    require(sizes_of("*n c, *n c", x, target)["c"] and x.ndim < 3, "self has no classes, or the wrong rank")
    require(0 <= reduction <= 2, "reduction is out of range")
    return [() if reduction else x.shape[:-1], x.shape]


KERNELS = {
    "NLLLoss NLLLoss2d": computed(_nll, lambda call, *operands: [_loss_shape(call), (1,)]),
    "NLLLossBackward NLLLoss2dBackward": computed(_nll_backward, _nll_backward_shapes),
    "CrossEntropyLoss": computed(_cross_entropy, _cross_entropy_shapes, misfit=TILING_ERROR),
    "CrossEntropyLossGrad": computed(
        _cross_entropy_grad, shaped("*g, n c, n, c, *g, n -> n c", _gradient_fits), misfit=TILING_ERROR
    ),
    "SoftmaxCrossEntropyWithLogits": computed(_softmax_cross_entropy, shaped("n c, n c -> n, n c")),
    "MultilabelMarginLoss": computed(_multilabel, _multilabel_shapes),
}
