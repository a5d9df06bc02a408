"""The records of the family optimizer. Each updates its weights and its state in place."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import convert
from cases.abi.products import Target
from cases.declaring.attributes import AnyNumber, OneOf
from cases.declaring.domains import Among, Between, Operand, Optional
from cases.declaring.formula import Alternative
from cases.declaring.named_shapes import Condition
from cases.declaring.shorthands import ONE_ELEMENT, Dtypes
from cases.declaring.ways import with_ways
from cases.families.foreach.record import LIST, over_lists
from cases.inputs.short_rows import ShortRows
from cases.rules.deviations import DEVIATIONS
from cases.rules.expectation import Rule
from oracles.formats import FLOAT32

STEP_PLUS_ONE = DEVIATIONS["step-plus-one"]

# The first of each is what models use. With the others, every term of a formula shows in 16 bits too.
_RATES, _DECAYS, _EPSILONS = (1e-3, 0.5, 0.07, 0.9), (0.01, 0, 0.3), (1e-8, 1e-3, 0.1)
_BETAS1, _BETAS2, _STEPS = (0.9, 0.3, 0.75, 0), (0.999, 0.95, 0.6), (1, 2, 3, 7, 100, 2049, 100_000)
_FORMS = ("sum", "forward", "backward")
_FLAG = [False, True]
_STATE = Operand("*s", misfit="same-shape")
_SQUARES = Between("*s", 0, misfit="same-shape")
_MOMENTS: dict[str, Any] = {"varRef": "*s", "mRef": _STATE, "vRef": _SQUARES}
_optimizer = partial(with_ways, family="optimizer", regrouped=True, along="", rows=ShortRows())


def _floats(*values: float) -> list[float]:
    return [FLOAT32.round(each) for each in values]


def _amsgrad(absent: set[str]) -> list[bool]:
    return [False] if absent else _FLAG


def _average(old: Any, new: Any, beta: Any, form: str) -> Any:
    """The pages have a weighted sum, and kernels interpolate: torch from either end."""
    beta = old.lifted(beta)
    if form == "sum":
        return beta * old + (1 - beta) * new
    return old + (1 - beta) * (new - old) if form == "forward" else new - beta * (new - old)


def _unbiasing(model: Any, beta: float, step: Any) -> Any:
    """Kernels take the power through its logarithm."""
    return 1 - np.exp(model.lifted(step).reshape(()) * np.log(model.lifted(beta)))


def _root(v: Any, unbiasing: Any, form: str) -> Any:
    """The pages divide first, which can overflow."""
    return np.sqrt(v / unbiasing) if form == "sum" else np.sqrt(v) / np.sqrt(unbiasing)


def _descent(var: Any, update: Any, lr: Any, decay: Any, form: str) -> Any:
    """The page subtracts the decay, and torch scales the weights. They differ at Inf."""
    lr = var.lifted(lr)
    return var - lr * (update + decay * var) if form == "sum" else var * (1 - lr * decay) - lr * update


_POWER = Among("1", (0.9, 0.5, 0.98, 0.01, 0))
# Sixteen bits hold neither 0.999 nor 1e-8.
_SETTINGS: dict[str, Any] = {"beta1": Among("1", _BETAS1), "beta2": Among("1", (0.996, 0.95, 0.6))}


def _adam_w_v2(
    more_steps: int,
    form: str,
    varRef: Any,
    mRef: Any,
    vRef: Any,
    maxGradNormOptionalRef: Any,
    grad: Any,
    step: Any,
    lr: float,
    beta1: float,
    beta2: float,
    weightDecay: float,
    eps: float,
    amsgrad: bool,
    maximize: bool,
) -> Any:
    g, largest, t = -grad if maximize else grad, maxGradNormOptionalRef, step + more_steps
    m, v = _average(mRef, g, beta1, form), _average(vRef, g * g, beta2, "sum")
    largest = np.maximum(largest, v) if amsgrad else largest
    root = _root(largest if amsgrad else v, _unbiasing(v, beta2, t), form)
    update = m / _unbiasing(m, beta1, t) / (root + eps)
    return _descent(varRef, update, lr, weightDecay, form), m, v, largest


_apply_adam_w_v2 = _optimizer(
    "ApplyAdamWV2",
    *("forward", "sum", "backward"),
    **_MOMENTS,
    maxGradNormOptionalRef=Optional(_SQUARES),
    grad=_STATE,
    step=Among("*one", _STEPS),
    lr=_floats(*_RATES),
    beta1=_floats(*_BETAS1),
    beta2=_floats(*_BETAS2),
    weightDecay=_floats(*_DECAYS),
    eps=_floats(*_EPSILONS),
    amsgrad=OneOf(_amsgrad),
    maximize=_FLAG,
    sizes={"one": ONE_ELEMENT},
    judged={"alternatives": [Alternative(partial(_adam_w_v2, 1, form), STEP_PLUS_ONE) for form in _FORMS]},
)(partial(_adam_w_v2, 0))


@_optimizer(
    "ApplyAdamW",
    *(("sum", True), ("forward", True), ("forward", False), ("sum", False)),
    **_MOMENTS,
    beta1Power=_POWER,
    beta2Power=_POWER,
    lr=Among("1", _RATES),
    weightDecay=Among("1", _DECAYS),
    **_SETTINGS,
    eps=Among("1", _EPSILONS),
    grad=_STATE,
    maxGradNormOptional=Optional(_SQUARES),
    amsgrad=OneOf(_amsgrad),
    maximize=_FLAG,
)
def _apply_adam_w(
    way: tuple[str, bool],
    varRef: Any,
    mRef: Any,
    vRef: Any,
    beta1Power: Any,
    beta2Power: Any,
    lr: Any,
    weightDecay: Any,
    beta1: Any,
    beta2: Any,
    eps: Any,
    grad: Any,
    maxGradNormOptional: Any,
    amsgrad: bool,
    maximize: bool,
) -> Any:
    """With amsgrad, the page stores the maximum in vRef. torch stores the average."""
    form, keeps_largest = way
    g = -grad if maximize else grad
    m, v = _average(mRef, g, beta1, form), _average(vRef, g * g, beta2, "sum")
    largest = np.maximum(maxGradNormOptional, v) if amsgrad else v
    root = _root(largest, 1 - beta2Power * beta2, form)
    update = m / (1 - beta1Power * beta1) / (root + eps)
    return _descent(varRef, update, lr, weightDecay, form), m, largest if keeps_largest else v


@_optimizer(
    "ApplyAdam",
    *("sum", "forward"),
    varRef="*s",
    m=_STATE,
    v=_SQUARES,
    beta1Power=_POWER,
    beta2Power=_POWER,
    lr=Among("1", _RATES),
    **_SETTINGS,
    epsilon=Among("1", _EPSILONS),
    grad=_STATE,
    useLocking=_FLAG,
    useNesterov=_FLAG,
)
def _apply_adam(
    form: str,
    varRef: Any,
    m: Any,
    v: Any,
    beta1Power: Any,
    beta2Power: Any,
    lr: Any,
    beta1: Any,
    beta2: Any,
    epsilon: Any,
    grad: Any,
    useNesterov: bool,
) -> Any:
    m, v = _average(m, grad, beta1, form), _average(v, grad * grad, beta2, form)
    ahead = _average(m, grad, beta1, "sum") if useNesterov else m
    rate = lr * np.sqrt(1 - beta2Power) / (1 - beta1Power)
    return varRef - rate * ahead / (np.sqrt(v) + epsilon), m, v


@_optimizer(
    "ApplyFusedEmaAdam",
    *("sum", "forward"),
    grad=_STATE,
    **_MOMENTS,
    sRef="*s",
    step=Among("1", _STEPS),
    lr=_RATES,
    emaDecay=[0.9999, 0.5, 0.1],
    beta1=_floats(*_BETAS1),
    beta2=_floats(*_BETAS2),
    eps=_EPSILONS,
    mode=[0, 1],
    biasCorrection=_FLAG,
    weightDecay=_floats(*_DECAYS),
)
def _apply_fused_ema_adam(
    form: str,
    grad: Any,
    varRef: Any,
    mRef: Any,
    vRef: Any,
    sRef: Any,
    step: Any,
    lr: float,
    emaDecay: float,
    beta1: float,
    beta2: float,
    eps: float,
    mode: int,
    biasCorrection: bool,
    weightDecay: float,
) -> Any:
    g = grad if mode else grad + weightDecay * varRef
    m, v = _average(mRef, g, beta1, form), _average(vRef, g * g, beta2, "sum")
    first, second = (_unbiasing(m, beta, step) if biasCorrection else 1 for beta in (beta1, beta2))
    update = m / first / (np.sqrt(v / second) + eps)
    var = _descent(varRef, update, lr, weightDecay, form) if mode else varRef - lr * update
    return var, m, v, _average(sRef, var, emaDecay, form)


_BUFFERS = "momentumBufferListOptionalRef"
_SGD_SETTINGS: dict[str, Any] = {
    "gradScaleOptional": Optional(Among("1", (1024, 3, 0.5))),
    "weightDecay": OneOf(*_floats(*_DECAYS)),
    "momentum": AnyNumber(lambda absent: [0.0] if _BUFFERS in absent else _floats(0.9, 0.3)),
    "lr": OneOf(*_floats(*_RATES)),
    "dampening": OneOf(0.0, 0.0, 0.25),
    "nesterov": AnyNumber(lambda momentum, dampening: _FLAG if momentum and not dampening else [False]),
    "maximize": OneOf(*_FLAG),
    "isFirstStep": OneOf(False, False, True),
}
_SGD_CONDITIONS = [
    Condition(
        "lr, momentum, weightDecay or dampening is negative",
        lambda lr, momentum, weightDecay, dampening: not min(lr, momentum, weightDecay, dampening) < 0,
        about="lr",
    ),
    Condition(
        "nesterov has no momentum, or has dampening",
        lambda nesterov, momentum, dampening: not nesterov or (momentum and not dampening),
    ),
]


@_optimizer(
    "FusedSgd", paramsRef="*s", gradsRef="*s", momentumBufferListOptionalRef=Optional("*s"), **_SGD_SETTINGS
)
def _sgd(
    paramsRef: Any,
    gradsRef: Any,
    momentumBufferListOptionalRef: Any,
    gradScaleOptional: Any,
    weightDecay: float,
    momentum: float,
    lr: float,
    dampening: float,
    nesterov: bool,
    maximize: bool,
    isFirstStep: bool,
) -> Any:
    unscaled = gradsRef if gradScaleOptional is None else gradsRef / gradScaleOptional.reshape(())
    g, buffer = -unscaled if maximize else unscaled, momentumBufferListOptionalRef
    g = g + weightDecay * paramsRef if weightDecay else g
    if buffer is not None:
        buffer = g if isFirstStep else momentum * buffer + (1 - g.lifted(dampening)) * g
        g = g + momentum * buffer if nesterov else buffer
    return paramsRef - lr * g, unscaled, buffer


def _has_unused_momentum(call: Call, target: Target) -> bool:
    return (call.args[_BUFFERS] is None) != bool(call["momentum"] == 0)


_fused_sgd = over_lists(
    "FusedSgd",
    _sgd,
    {"paramsRef": LIST, "gradsRef": LIST, _BUFFERS: Optional(LIST), **_SGD_SETTINGS},
    conditions=_SGD_CONDITIONS,
    rules=[Rule("unpromised", "only one of momentum and its buffers is given", _has_unused_momentum)],
)


def _scales(dtypes: Dtypes) -> list[float]:
    """The last cannot grow."""
    return [1024, 1, 3.3, 2**-10, 6e4 if dtypes["currentScale"] == "float16" else 3e38]


def _counts(growthInterval: int) -> list[int]:
    return [min(max(growthInterval + each, 0), 2**31 - 2) for each in (-1, -1, -1, -2, 0, -growthInterval)]


@_optimizer(
    "AmpUpdateScale",
    sizes={"n": replace(ONE_ELEMENT, affordable=1)},
    currentScale=Among("n", _scales),
    growthTracker=Among("1", _counts),
    foundInf=Among("1", (0, 0, 0, 1, 0.5, -2)),
    growthFactor=[2.0, 1.5],
    backoffFactor=[0.5, 0.125],
    growthInterval=OneOf(2000, 1, 3, 2**24 + 2, up_to=2**31 - 1),
    updatedScale="1",
    updatedGrowthTracker=Operand("1", dtype="int32"),
)
def _amp_update_scale(
    currentScale: Any,
    growthTracker: Any,
    foundInf: Any,
    growthFactor: float,
    backoffFactor: float,
    growthInterval: int,
) -> Any:
    if foundInf.centre.any():
        return currentScale * backoffFactor, growthTracker * 0
    if growthTracker.item() + 1 != growthInterval:
        return currentScale, growthTracker + 1
    grown = currentScale * growthFactor
    fits = np.isfinite(convert(grown.centre, currentScale.dtype)).all()
    return grown if fits else currentScale, growthTracker * 0


RECORDS = [
    *(_apply_adam_w_v2, _apply_adam_w, _apply_adam, _apply_fused_ema_adam),
    *(replace(_fused_sgd, family="optimizer"), _amp_update_scale),
]
