"""The losses that compare each element with one target, and their gradients."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import DTYPES, FLOATS, Array
from cases.declaring.attributes import Limited
from cases.declaring.domains import Between, Operand, Optional
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.shorthands import Dtypes, must_fit, taking
from cases.declaring.sizes import Known, Size
from cases.inputs import broadcasting
from cases.inputs.randomness import Chooser
from cases.messages import msg
from cases.operators.loss_parts import (
    BATCH_MEAN,
    MEAN,
    NONE,
    REDUCTION,
    SUM,
    Reduction,
    loss,
    product,
    reduced,
)
from cases.operators.norm_parts import affine
from oracles.bounds import Value, sigmoid, stored
from oracles.formats import FLOAT32

Formula = Callable[..., Any]
_LEAST_LOG = -100
_LEAST_DIVISOR = 1e-12


def _no_axes(s: Shape, reduction: int) -> Shape:
    return s if reduction == NONE else ()


def _one_axis(s: Shape, reduction: int) -> Shape:
    return s if reduction == NONE else (1,)


def _chained(gradient: Any, reduction: int, shape: Shape, *factors: Any) -> Any:
    """The gradient of a loss whose terms have this shape, times the factors of each term's slope."""
    if reduction in (NONE, SUM):
        return product(gradient, *factors)
    count = max(math.prod(shape if reduction == MEAN else shape[:1]), 1)
    return product(gradient, *factors, 1 / gradient.lifted(count))


def _term_by_term(result: Value) -> Value:
    """Autograd multiplies each term of a slope by the gradient, which turns an infinite result into NaN."""
    return Value(result.centre, np.where(np.isinf(result.centre), np.inf, result.radius), result.arithmetic)


def _softplus(x: Any) -> Any:
    return np.maximum(x, 0) + np.log(1 + np.exp(-abs(x)))


# The gradient of a reduced loss has one element, which meets many.
_ONE_FOR_MANY = [
    (g, {"s": s, "reduction": reduction, "form": 1})
    for g, s in (((), (70001,)), ((1,), (67, 301)), ((), (2, 3, 4099)))
    for reduction in (MEAN, SUM)
]


# The distances. Their tensors broadcast against each other.


_BROADCASTS = Operand("#s", misfit="broadcast")
_BETA = Limited(1.0, 0.5, 2.0, 0.1, 30.0, 0.0, legal=lambda beta: beta >= 0, beyond=[-1.0, -1e-6])
_distance = functools.partial(loss, along="s", self=_BROADCASTS, target=_BROADCASTS, reduction=REDUCTION)


def _promoted(x: Any, other: Any) -> Any:
    """An integer beside a float is cast to that float's dtype."""
    return (
        stored(other.lifted(x), other.dtype) if isinstance(other, Value) and not isinstance(x, Value) else x
    )


def _suits_integers(dtypes: Dtypes, reduction: int) -> bool:
    is_whole, is_whole_target = (DTYPES[dtypes[name]].is_whole for name in ("self", "target"))
    return not is_whole or reduction != (MEAN if is_whole_target else NONE)


@_distance(
    "L1Loss",
    out=_no_axes,
    conditions=[Condition(msg("the reduction does not suit an integer self"), _suits_integers, "reduction")],
)
def l1_loss(self: Any, target: Any, reduction: int) -> Any:
    return reduced(abs(_promoted(self, target) - _promoted(target, self)), reduction)


@_distance("MseLoss", out=_no_axes)
def mse_loss(self: Any, target: Any, reduction: int) -> Any:
    return reduced(np.square(self - target), reduction)


@_distance("MseLossOut", out=lambda s, reduction: s if reduction == NONE else s[1:])
def mse_loss_out(self: Any, target: Any, reduction: int) -> Any:
    """It reduces only the first axis, as the page's text says and its table does not."""
    terms = np.square(self - target)
    return reduced(terms, reduction, 0 if terms.ndim else None)


@_distance("SmoothL1Loss", beta=_BETA, result=_one_axis)
def smooth_l1_loss(self: Any, target: Any, reduction: int, beta: float) -> Any:
    apart = abs(self - target)
    if not beta:
        return reduced(apart, reduction)
    # The branches meet without a kink, so rounding may pick either.
    return reduced(np.where(apart.centre < beta, 0.5 * apart * apart / beta, apart - 0.5 * beta), reduction)


@_distance("SoftMarginLoss", math.inf, math.log(FLOAT32.largest), out=_no_axes)
def soft_margin_loss(limit: float, self: Any, target: Any, reduction: int) -> Any:
    """Taken literally, as torch takes it, the page's formula gives Inf where exp overflows."""
    margin = -target * self
    return reduced(np.where(margin.centre > limit, np.inf, _softplus(margin)), reduction)


def _sign(self: Any, target: Any, beta: float) -> list[Any]:
    """No page gives NaN a sign. torch gives 0 in one operator and NaN in another."""
    apart = self.centre - target.centre
    return [Value(np.sign(apart), np.where(np.isnan(apart), np.inf, 0), self.arithmetic)]


def _distance_gradient(name: str, slope: Formula, **more: Any) -> Operator:
    @loss(
        name,
        *(3, 2, 1),
        gradOutput="#s | ",
        self=_BROADCASTS,
        target=_BROADCASTS,
        reduction=REDUCTION,
        **more,
        out="#s",
        derived={} if more else {"beta": lambda: 0},
        examples=_ONE_FOR_MANY,
    )
    def gradient(
        counted: int, gradOutput: Any, self: Any, target: Any, reduction: int, beta: float, s: Shape
    ) -> Any:
        """For a mean the page counts self's elements, and the forward call those after broadcasting."""
        shapes = [each.shape for each in (self, target, gradOutput)[:counted]]
        result = _chained(gradOutput, reduction, np.broadcast_shapes(*shapes), *slope(self, target, beta))
        return np.broadcast_to(result, s)

    return gradient


def _smooth_slope(self: Any, target: Any, beta: float) -> list[Any]:
    return [np.clip((self - target) / beta, -1, 1)] if beta else _sign(self, target, beta)


# The entropies. One tensor has the whole shape s, and the others broadcast to it.


def _within(part: Shape, s: Shape) -> bool:
    return broadcasting.common_shape([part, s]) == s


def _around(choose: Chooser, g: Shape) -> Shape:
    """The gradient of a reduced loss has one element, so the other tensors have more."""
    if math.prod(g) > 4096 or (math.prod(g) > 1 and choose.integer(0, 2) < 2):
        return g
    sizes = [size if size != 1 else choose.pick((3, 1, 2)) for size in g[:-1]]
    last = g[-1] if g and g[-1] != 1 else choose.pick((5, 1, 33, 300))
    return (*[2] * choose.integer(0, len(g) < 3), *sizes, last)


def _parts(**runs: str) -> dict[str, Any]:
    """`runs` names the shape of each tensor that broadcasts to s."""
    smaller = Size(drawn=lambda choose, s: broadcasting.reduced(s, 0, choose) or s, follows=True, after="s")
    sizes = {run: smaller for run in runs.values() if run != "g"}
    if "gradOutput" in runs:
        sizes["s"] = Size(drawn=_around)
    examples = _ONE_FOR_MANY if "gradOutput" in runs else []
    conditions = [must_fit(name, taking(_within, run, "s")) for name, run in runs.items()]
    return {"sizes": sizes, "conditions": conditions, "examples": examples}


def _chance(shape: str, **options: Any) -> Between:
    return Between(shape, 0, 1, joints=lambda: (0, 1), **options)


def _complement(x: Value) -> Value:
    """1 - x in one step, which keeps every digit near 1."""
    return Value(1 - x.centre, x.arithmetic.roundoff * np.abs(1 - x.centre), x.arithmetic)


@loss(
    "BinaryCrossEntropy",
    *(_LEAST_LOG, -math.inf),
    along="s",
    self=_chance("*s"),
    target=_chance("*s"),
    weight=Optional("*s"),
    reduction=REDUCTION,
    out=_one_axis,
)
def binary_cross_entropy(least: float, self: Any, target: Any, weight: Any, reduction: int) -> Any:
    """torch keeps each logarithm above a limit, and the page does not."""
    log, other_log = (np.maximum(np.log(each), least) for each in (self, _complement(self)))
    return reduced(affine(-(target * log + _complement(target) * other_log), weight), reduction)


@loss(
    "BinaryCrossEntropyBackward",
    *(_LEAST_DIVISOR, 0, float(np.float32(_LEAST_DIVISOR))),
    gradOutput="*g",
    self=_chance("*s"),
    target=_chance("*t"),
    weightOptional=Optional("*w"),
    reduction=REDUCTION,
    out="*s",
    **_parts(gradOutput="g", target="t", weightOptional="w"),
)
def binary_cross_entropy_backward(
    least: float, gradOutput: Any, self: Any, target: Any, weightOptional: Any, reduction: int
) -> Any:
    inverse = 1 / np.maximum(self * _complement(self), least)
    return _chained(gradOutput, reduction, self.shape, self - target, inverse, weightOptional)


_LOGITS: dict[str, Any] = {
    "self": "*s",
    "target": _chance("*s"),
    "weightOptional": Optional("*w"),
    "posWeightOptional": Optional("*p"),
    "reduction": REDUCTION,
}
_WEIGHTS = {"weightOptional": "w", "posWeightOptional": "p"}


@loss(
    "BinaryCrossEntropyWithLogits", *(True, False), along="s", **_LOGITS, out=_one_axis, **_parts(**_WEIGHTS)
)
def with_logits(
    as_in_torch: bool, self: Any, target: Any, weightOptional: Any, posWeightOptional: Any, reduction: int
) -> Any:
    positive, negative = affine(target, posWeightOptional), 1 - target
    if as_in_torch:
        scale = 1 if posWeightOptional is None else (posWeightOptional - 1) * target + 1
        terms = negative * self + scale * _softplus(-self)
    else:
        terms = positive * _softplus(-self) + negative * _softplus(self)
    return reduced(affine(terms, weightOptional), reduction)


def _logits_gradient(name: str, *slopes: Formula) -> Operator:
    @loss(name, *slopes, gradOutput="*g", **_LOGITS, out="*s", **_parts(gradOutput="g", **_WEIGHTS))
    def gradient(
        slope: Formula,
        gradOutput: Any,
        self: Any,
        target: Any,
        weightOptional: Any,
        posWeightOptional: Any,
        reduction: int,
    ) -> Any:
        own = slope(self, target, 1 if posWeightOptional is None else posWeightOptional)
        return _term_by_term(_chained(gradOutput, reduction, self.shape, own, weightOptional))

    return gradient


def _target_slope(x: Any, target: Any, positive: Any) -> Any:
    return -x if isinstance(positive, int) else (positive - 1) * _softplus(-x) - x


class _Distribution(Operand):
    """Chances, or their logarithms. One of the other sign would turn a whole sum into NaN or Inf."""

    def fitted(self, values: Array, known: Known) -> Array:
        if values.dtype.name not in FLOATS or "logTarget" not in known:
            return values
        return np.asarray(-np.abs(values) if known["logTarget"] else np.abs(values))


_KL_DIV: dict[str, Any] = {"reduction": Reduction(NONE, MEAN, SUM, BATCH_MEAN), "logTarget": [False, True]}


@loss("KlDiv", *(True, False), along="s", self="#s", target=_Distribution("#s"), **_KL_DIV, out=_one_axis)
def kl_div(as_in_torch: bool, self: Any, target: Any, reduction: int, logTarget: bool) -> Any:
    """For a target of 0, torch gives 0 and the page NaN."""
    if logTarget:
        return reduced(np.exp(target) * (target - self), reduction)
    if as_in_torch:
        return reduced(np.where(target == 0, 0, target * np.log(target)) - target * self, reduction)
    return reduced(target * (np.log(target) - self), reduction)


def _kl_slope(x: Any, target: Any, logTarget: bool) -> list[Any]:
    return [-np.exp(target) if logTarget else -target]


def _kl_target_slope(x: Any, target: Any, logTarget: bool) -> list[Any]:
    return [np.exp(target) * (target - x) + np.exp(target) if logTarget else np.log(target) - x + 1]


def _kl_gradient(name: str, slope: Formula, self: str, target: str, smaller: str) -> Operator:
    """The page lets the other tensor be larger than the gradient too, but gives that no formula."""
    parts = _parts(gradOutput="g", **{smaller: "t"})
    parts["conditions"] = [
        must_fit("gradOutput", lambda g, s, t: _within(g, broadcasting.common_shape([s, t]) or s)),
        must_fit(smaller, lambda s, t: broadcasting.common_shape([s, t]) is not None),
        Condition(msg("the gradient would have to be summed over an axis"), lambda s, t: _within(t, s)),
    ]

    @loss(
        name,
        *(False, True),
        gradOutput="*g",
        self=self,
        target=_Distribution(target),
        **_KL_DIV,
        out="*s",
        **parts,
    )
    def gradient(
        skips_zeros: bool, gradOutput: Any, self: Any, target: Any, reduction: int, logTarget: bool, s: Shape
    ) -> Any:
        """torch once gave 0 wherever the target is 0."""
        if np.broadcast_shapes(self.shape, target.shape) != s:
            return None
        result: Any = np.broadcast_to(_chained(gradOutput, reduction, s, *slope(self, target, logTarget)), s)
        result = _term_by_term(result) if smaller == "self" else result
        return np.where(target == 0, 0, result) if skips_zeros and not logTarget else result

    return gradient


RECORDS = [
    *(l1_loss, mse_loss, mse_loss_out, smooth_l1_loss, soft_margin_loss),
    _distance_gradient("L1LossBackward", _sign),
    _distance_gradient("MseLossBackward", lambda x, y, beta: [x - y, 2]),
    _distance_gradient("SmoothL1LossBackward", _smooth_slope, beta=_BETA),
    _distance_gradient("SoftMarginLossBackward", lambda x, y, beta: [-y, sigmoid(-y * x)]),
    *(binary_cross_entropy, binary_cross_entropy_backward, with_logits),
    _logits_gradient(
        "BinaryCrossEntropyWithLogitsBackward",
        lambda x, y, positive: (positive * y + 1 - y) * sigmoid(x) - positive * y,
        lambda x, y, positive: (1 - y) * sigmoid(x) - positive * y * sigmoid(-x),
        lambda x, y, positive: 1 - y - (positive * y + 1 - y) * sigmoid(-x),
    ),
    _logits_gradient(
        "BinaryCrossEntropyWithLogitsTargetBackward",
        lambda x, y, positive: positive * _softplus(-x) - _softplus(x),
        _target_slope,
    ),
    kl_div,
    _kl_gradient("KlDivBackward", _kl_slope, "*s", "*t", "target"),
    _kl_gradient("KlDivTargetBackward", _kl_target_slope, "*t", "*s", "self"),
]
