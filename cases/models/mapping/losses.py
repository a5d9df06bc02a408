"""Losses."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from cases.models.launching import launch, only_backward, session, trainable, with_gradients
from cases.models.mapping.activations import log_softmax
from cases.models.mapping.arithmetic import add, div, masked_fill, mul, neg, sub
from cases.models.mapping.reductions import mean, total
from cases.models.mapping.table import MAPPINGS, maps, unset
from cases.models.symbols import Symbol, constant

_REDUCTIONS = {"none": 0, "mean": 1, "sum": 2}


def _reduction(reduction: Any) -> int:
    return _REDUCTIONS[reduction] if isinstance(reduction, str) else int(reduction)


@maps("nll_loss nll_loss_forward nll_loss2d_forward")
def _nll_loss(
    x: Symbol, target: Symbol, weight: Any = None, reduction: Any = "mean", ignore_index: int = -100
) -> Symbol:
    name, shape = "NLLLoss" if x.ndim < 3 else "NLLLoss2d", target.shape
    if x.ndim not in (1, 2, 4):
        x, target = x.reshape(*x.shape[:2], 1, -1), target.reshape(len(target.placeholder), 1, -1)
    weight = weight or constant(x.dtype, (x.shape[min(x.ndim - 1, 1)],), 1)
    shared = target, weight, _reduction(reduction), ignore_index
    result, total_weight = launch(name, x, *shared)
    result = result.reshape(*(() if _reduction(reduction) else shape))
    return with_gradients(result, (x, lambda g: launch(f"{name}Backward", g, x, *shared, total_weight)))


@maps("Functional.nll_loss")
def _functional_nll_loss(
    x: Symbol,
    target: Symbol,
    weight: Any = None,
    size_average: Any = None,
    ignore_index: int = -100,
    reduce: Any = None,
    reduction: str = "mean",
) -> Symbol:
    unset(size_average, reduce)
    return _nll_loss(x, target, weight, reduction, ignore_index)


@maps("nll_loss_backward nll_loss2d_backward")
def _nll_loss_backward(g: Symbol, x: Symbol, *more: Any) -> None:
    only_backward(g, [True], lambda: _nll_loss(trainable(x), *more[:-1]))


@maps("cross_entropy")
def _cross_entropy(
    x: Symbol,
    target: Symbol,
    weight: Any = None,
    size_average: Any = None,
    ignore_index: int = -100,
    reduce: Any = None,
    reduction: str = "mean",
    label_smoothing: float = 0,
) -> Symbol:
    unset(size_average, reduce)
    axis = min(x.ndim - 1, 1)
    logs, classes = log_softmax(x, axis), x.shape[axis]
    weighted = (
        mul(logs, weight.reshape(-1, *[1] * (x.ndim - 2)))
        if weight and (label_smoothing or target.kind == "float")
        else logs
    )
    if target.kind == "float":  # it holds probabilities
        shares = (
            add(mul(target, 1 - label_smoothing), label_smoothing / classes) if label_smoothing else target
        )
        return _reduced(neg(total(mul(weighted, shares), axis)), reduction)
    loss = _nll_loss(logs, target, weight, reduction, ignore_index)
    if not label_smoothing:
        return loss
    smooth = masked_fill(neg(total(weighted, axis)), launch("EqScalar", target, ignore_index), 0)
    smooth = smooth if reduction == "none" else total(smooth)
    if reduction == "mean":
        smooth = div(smooth, _nll_loss(constant(x.dtype, x.shape, -1), target, weight, "sum", ignore_index))
    return add(mul(loss, 1 - label_smoothing), mul(smooth, label_smoothing / classes))


def _pointwise_loss(name: str, x: Symbol, *before: Any, reduction: Any, after: Sequence[Any] = ()) -> Symbol:
    shared = x, *before, _reduction(reduction), *after
    result = launch(name, *shared).reshape(*(() if _reduction(reduction) else x.shape))
    return with_gradients(result, (x, lambda g: launch(f"{name}Backward", g, *shared)))


def _distance(name: str, x: Symbol, target: Symbol, reduction: Any = "mean", **unused: None) -> Symbol:
    unset(*unused.values())
    return _pointwise_loss(name, x, target, reduction=reduction)


maps("mse_loss")(functools.partial(_distance, "MseLoss"))
maps("mse_loss_backward")(functools.partial(launch, "MseLossBackward"))


def _reduced(losses: Symbol, reduction: Any) -> Symbol:
    if not _reduction(reduction):
        return losses
    return mean(losses) if _reduction(reduction) == _REDUCTIONS["mean"] else total(losses)


def _is_in_steps() -> bool:
    """On a CPU some losses are several steps, and a dump then holds the one gradient of the last."""
    return session().has_values and session().is_backward and len(session().given) == 1


@maps("l1_loss")
def _l1_loss(x: Symbol, target: Symbol, reduction: Any = "mean", **unused: None) -> Symbol:
    unset(*unused.values())
    if _is_in_steps():
        return _reduced(MAPPINGS["abs"](sub(x, target)), reduction)
    return _distance("L1Loss", x, target, reduction)


maps("l1_loss_backward")(functools.partial(launch, "L1LossBackward"))
maps("smooth_l1_loss_backward")(functools.partial(launch, "SmoothL1LossBackward"))


@maps("smooth_l1_loss")
def _smooth_l1_loss(
    x: Symbol, target: Symbol, reduction: Any = "mean", beta: float = 1.0, **unused: None
) -> Symbol:
    unset(*unused.values())
    return _pointwise_loss("SmoothL1Loss", x, target, reduction=reduction, after=[beta])


@maps("kl_div")
def _kl_div(
    x: Symbol, target: Symbol, reduction: Any = "mean", log_target: bool = False, **unused: None
) -> Any:
    unset(*unused.values())
    if reduction == "batchmean":
        return div(_kl_div(x, target, "sum", log_target), x.shape[0])
    if _is_in_steps():
        logs = target if log_target else MAPPINGS["log"](target)
        return _reduced(sub(mul(target, logs), mul(target, x)), reduction)
    return _pointwise_loss("KlDiv", x, target, reduction=reduction, after=[log_target])


@maps("binary_cross_entropy_with_logits")
def _with_logits(
    x: Symbol,
    target: Symbol,
    weight: Any = None,
    pos_weight: Any = None,
    reduction: Any = "mean",
    **unused: None,
) -> Symbol:
    unset(*unused.values())
    return _pointwise_loss("BinaryCrossEntropyWithLogits", x, target, weight, pos_weight, reduction=reduction)


@maps("binary_cross_entropy")
def _binary_cross_entropy(
    x: Symbol, target: Symbol, weight: Any = None, reduction: Any = "mean", **unused: None
) -> Symbol:
    unset(*unused.values())
    return _pointwise_loss("BinaryCrossEntropy", x, target, weight, reduction=reduction)


maps("binary_cross_entropy_backward")(
    lambda g, x, target, weight=None, reduction=1: launch(
        "BinaryCrossEntropyBackward", g, x, target, weight, reduction
    )
)
