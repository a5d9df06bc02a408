"""The norms that take their statistics over groups of channels."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cases.abi.call import Call
from cases.declaring.attributes import ByForm, Limited, OneOf
from cases.declaring.condition_texts import UNLISTED_MIX
from cases.declaring.domains import Operand, Optional
from cases.declaring.named_shapes import Condition
from cases.declaring.shorthands import taking, without_result
from cases.declaring.sizes import Size
from cases.declaring.ways import Declare
from cases.operators.norm_parts import (
    EPS,
    EXPANDED,
    OUTPUT_MASK,
    Repeated,
    affine,
    input_gradient,
    masked,
    norm,
    normalised,
    one_block,
    saved_statistics,
    weight_gradient,
)
from oracles.bounds import sigmoid

_X, _CHANNELS, _GROUPS = "b group*c *s", "group*c", "b group"
_IN_A_GROUP, _IN_A_CHANNEL = (2, 3), (0, 3)
_GROUP = OneOf(2, 1, 3, 1, up_to=2**31 - 1)
_IN_MODELS = [
    (shape, {"group": 32, "numGroups": 32}) for shape in ((2, 32, 7, 7), (2, 320, 8, 8), (1, 64, 33))
]
GROUP_EPS = Limited(1e-5, 1e-3, 1.0, legal=lambda eps: eps > 0, beyond=[0.0, -1e-5])
"""GroupNorm's page promises accuracy only from 1e-5 up."""
_SWISH_SCALE = [1.0, 1.702, 2.0, 0.5, -1.0]
_SIZES: dict[str, Any] = {
    "N": Repeated(lambda b: b),
    "C": Repeated(lambda group, c: group * c, ("c",)),
    "HxW": Repeated(lambda s: math.prod(s)),
}
_MOST_CHANNELS, _MOST_IN_A_GROUP = 240_000, 8000


def _grouped(x: Any, groups: int) -> Any:
    return x.reshape(x.shape[0], groups, x.shape[1] // groups, math.prod(x.shape[2:]))


def _per_channel(x: Any, groups: int) -> Any:
    return x if x is None else x.reshape(groups, x.size // groups, 1)


def group_normalised(
    x: Any, gamma: Any, beta: Any, groups: int, eps: float, swish: float | None = None
) -> Any:
    y, mean, rstd = normalised(_grouped(x, groups), _IN_A_GROUP, eps)
    y = affine(y, _per_channel(gamma, groups), _per_channel(beta, groups)).reshape(x.shape)
    return y if swish is None else y * sigmoid(swish * y), mean, rstd


def _forward(
    name: str, weights: str | tuple[str, ...], conditions: list[Condition], **attributes: Any
) -> Declare:
    return norm(
        name,
        regrouped=True,
        along="c s",
        examples=_IN_MODELS,
        self=_X,
        gamma=Optional(_CHANNELS, dtype=weights),
        beta=Optional(_CHANNELS, dtype="gamma"),
        group=_GROUP,
        eps=GROUP_EPS,
        out=Operand(_X, dtype="self"),
        meanOut=Operand(_GROUPS, dtype="self"),
        rstdOut=Operand(_GROUPS, dtype="self"),
        conditions=conditions,
        **attributes,
    )


_NO_WEIGHTS = "the page does not say that gamma or beta may be NULL"
_SILU = [
    Condition(_NO_WEIGHTS, lambda line, absent: line == "950" or not absent),
    # There the page wants the statistics in the dtype of self, and also in that of gamma.
    Condition(
        UNLISTED_MIX,
        lambda line, dtypes: line != "950" or {dtypes["gamma"], dtypes["beta"]} <= {dtypes["self"], ""},
    ),
]
group_norm = _forward("GroupNorm", "self", [Condition(_NO_WEIGHTS, lambda absent: not absent)], **_SIZES)(
    lambda self, gamma, beta, group, eps: group_normalised(self, gamma, beta, group, eps)
)
group_norm_silu = _forward("GroupNormSilu", ("self", "float32"), _SILU)(
    lambda self, gamma, beta, group, eps: group_normalised(self, gamma, beta, group, eps, 1)
)


@_forward("GroupNormSiluV2", ("self", "float32"), _SILU, activateSilu=[True, False])
def group_norm_silu_v2(self: Any, gamma: Any, beta: Any, group: int, eps: float, activateSilu: bool) -> Any:
    return group_normalised(self, gamma, beta, group, eps, 1 if activateSilu else None)


_SWISH_X, _SWISH_CHANNELS, _SWISH_GROUPS = (
    each.replace("group", "numGroups") for each in (_X, _CHANNELS, _GROUPS)
)


@norm(
    "GroupNormSwish",
    regrouped=True,
    along="c s",
    examples=_IN_MODELS,
    x=_SWISH_X,
    gamma=Operand(_SWISH_CHANNELS, dtype=("x", "float32")),
    beta=Operand(_SWISH_CHANNELS, dtype="gamma"),
    numGroups=_GROUP,
    dataFormatOptional=["NCHW"],
    eps=GROUP_EPS,
    activateSwish=[True, True, False],
    swishScale=_SWISH_SCALE,
    yOut=Operand(_SWISH_X, dtype="x"),
    meanOut=Operand(_SWISH_GROUPS, dtype="gamma"),
    rstdOut=Operand(_SWISH_GROUPS, dtype="gamma"),
)
def group_norm_swish(
    x: Any, gamma: Any, beta: Any, numGroups: int, eps: float, activateSwish: bool, swishScale: float
) -> Any:
    return group_normalised(x, gamma, beta, numGroups, eps, swishScale if activateSwish else None)


def _gradients(expanded: bool, g: Any, x: Any, mean: Any, rstd: Any, gamma: Any, groups: int) -> Any:
    """Both pages misprint the gradient of x. This is the derivative of the forward formula."""
    grouped = _grouped(x, groups), mean[..., None, None], rstd[..., None, None]
    dx = input_gradient(expanded, affine(g, _per_channel(gamma, groups)), *grouped, _IN_A_GROUP)
    dgamma = weight_gradient(expanded, g, *grouped, _IN_A_CHANNEL)
    return dx.reshape(x.shape), dgamma.flatten(), g.sum(_IN_A_CHANNEL).flatten()


def _saved(k: int, *names: str) -> Callable[..., Any]:
    """`names` are those of the input and of the number of groups."""
    return taking(lambda x, groups: saved_statistics(_grouped(x, groups), _IN_A_GROUP)[k], *names)


def _miscounted(call: Call) -> bool:
    """The page asks only for numbers of elements, so no other shape has a status."""
    batch, channels, group = call["N"], call["C"], call["group"]
    counts = {"input": batch * channels * call["HxW"], "gamma": channels}
    counts |= dict.fromkeys(("mean", "rstd"), batch * group)
    if group < 1 or channels % group or channels > min(_MOST_CHANNELS, _MOST_IN_A_GROUP * group):
        return True
    return any(call.args[name] and call[name].size != count for name, count in counts.items())


@norm(
    "GroupNormBackward",
    *EXPANDED,
    regrouped=True,
    along="c s",
    examples=_IN_MODELS,
    gradOut=_X,
    input=Operand(_X, dtype="gradOut"),
    mean=Operand(_GROUPS, dtype=("gradOut", "float32"), saved=_saved(0, "input", "group")),
    rstd=Operand(_GROUPS, dtype="mean", saved=_saved(2, "input", "group")),
    gamma=Optional(_CHANNELS, dtype="mean"),
    **_SIZES,
    group=_GROUP,
    outputMask=OUTPUT_MASK,
    gradInput=masked(0, _X, "gradOut"),
    gradGammaOut=masked(1, _CHANNELS, "mean"),
    gradBetaOut=masked(2, _CHANNELS, "mean"),
    sizes={"c": Size(affordable=_MOST_IN_A_GROUP)},
    conditions=[without_result("counts", "N, C, HxW and group do not fit the tensors", _miscounted)],
)
def group_norm_backward(
    expanded: bool, gradOut: Any, input: Any, mean: Any, rstd: Any, gamma: Any, group: int
) -> Any:
    return _gradients(expanded, _grouped(gradOut, group), input, mean, rstd, gamma, group)


@norm(
    "GroupNormSwishGrad",
    *EXPANDED,
    regrouped=True,
    along="c s",
    examples=_IN_MODELS,
    dy=_SWISH_X,
    mean=Operand(_SWISH_GROUPS, dtype="dy", saved=_saved(0, "x", "numGroups")),
    rstd=Operand(_SWISH_GROUPS, dtype="dy", saved=_saved(2, "x", "numGroups")),
    x=Operand(_SWISH_X, dtype="dy"),
    gamma=Operand(_SWISH_CHANNELS, dtype="dy"),
    beta=Operand(_SWISH_CHANNELS, dtype="dy"),
    dgammaOut=Operand(_SWISH_CHANNELS, dtype="dy"),
    dbetaOut=Operand(_SWISH_CHANNELS, dtype="dy"),
    numGroups=_GROUP,
    dataFormatOptional=["NCHW"],
    swishScale=_SWISH_SCALE,
    dgammaIsRequire=[True, True, False],
    dbetaIsRequire=[True, True, False],
    dxOut=Operand(_SWISH_X, dtype="dy"),
    sizes={"c": Size(promised=4000)},
)
def group_norm_swish_grad(
    expanded: bool,
    dy: Any,
    mean: Any,
    rstd: Any,
    x: Any,
    gamma: Any,
    beta: Any,
    numGroups: int,
    swishScale: float,
    dgammaIsRequire: bool,
    dbetaIsRequire: bool,
) -> Any:
    unit = (_grouped(x, numGroups) - mean[..., None, None]) * rstd[..., None, None]
    z = swishScale * affine(unit, _per_channel(gamma, numGroups), _per_channel(beta, numGroups))
    s = sigmoid(z)
    g = _grouped(dy, numGroups) * (s * (1 + z - z * s))
    dx, dgamma, dbeta = _gradients(expanded, g, x, mean, rstd, gamma, numGroups)
    return dx, dgamma if dgammaIsRequire else None, dbeta if dbetaIsRequire else None


_IMAGES, _INSTANCES = "b c h w | b h w c", "b c 1 1 | b 1 1 c"


@norm(
    "InstanceNorm",
    regrouped=True,
    along="h w",
    x=_IMAGES,
    gamma=Operand("c", dtype="x"),
    beta=Operand("c", dtype="x"),
    dataFormat=ByForm("NCHW", "NHWC"),
    eps=EPS,
    y=Operand(_IMAGES, dtype="x"),
    mean=Operand(_INSTANCES, dtype="x"),
    variance=Operand(_INSTANCES, dtype="x"),
    sizes=dict.fromkeys("cw", Size(promised_from=one_block("x"))),
)
def instance_norm(x: Any, gamma: Any, beta: Any, dataFormat: str, eps: float) -> Any:
    if not x.size:
        return (None,) * 3
    axes = (2, 3) if dataFormat == "NCHW" else (1, 2)
    y, mean, _ = normalised(x, axes, eps)
    gamma, beta = (np.expand_dims(each, (0, *axes)) for each in (gamma, beta))
    return affine(y, gamma, beta), mean, x.var(axes, keepdims=True)


RECORDS = [
    *(group_norm, group_norm_backward, group_norm_silu, group_norm_silu_v2),
    *(group_norm_swish, group_norm_swish_grad, instance_norm),
]
