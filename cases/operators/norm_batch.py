"""BatchNorm, and the steps into which it is split for several cards."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array, convert
from cases.declaring.domains import Between, Operand, Optional, Positive
from cases.declaring.named_shapes import Condition
from cases.declaring.shorthands import not_empty, without_result
from cases.declaring.sizes import Known, Size
from cases.operators.norm_parts import (
    EPS,
    EXPANDED,
    OUTPUT_MASK,
    affine,
    input_gradient,
    masked,
    norm,
    saved_statistics,
    weight_gradient,
)
from oracles.bounds import inverse_deviation

_X = "b c *s"
_MOMENTUM = [0.1, 0.01, 0.9, 1.0, 0.0]
_TRAINING = [True, True, False]
_CARDS = Size(affordable=512)
"""The size k counts the cards."""
_CHANNELS = Condition("input has no channel", lambda c: c > 0, about="input")


@dataclass(frozen=True)
class _Counts(Operand):
    """Whole numbers from 2 to 256, which every listed dtype holds."""

    def fitted(self, values: Array, known: Known) -> Array:
        wide = np.nan_to_num(np.abs(values.real.astype(np.float64)), posinf=0) % 2**20
        fits = (wide >= 2) & (wide <= 256) & (wide % 1 == 0)
        return convert(np.where(fits, wide, 2 + np.floor(wide * 37) % 255), values.dtype.name)


def _has_other_axes(call: Call) -> bool:
    """The pages tie rank 5 to NCDHW, and the suite has no reference for channels that come last."""
    x = call.input
    return x.format in ("NHWC", "NDHWC") or (len(x.shape), x.format) == (5, "ND")


_FORMATS = {"prefers_named_axes": True}
_AXES = without_result("axes", "the channels come last, or five axes have the format ND", _has_other_axes)


def _others(s: Shape) -> Shape:
    """The axes that are not the channels."""
    return (0, *range(2, 2 + len(s)))


def _per_channel(s: Shape, *tensors: Any) -> list[Any]:
    return [each if each is None else each.reshape(each.size, *[1] * len(s)) for each in tensors]


def _scaled(expanded: bool, x: Any, mean: Any, rstd: Any, weight: Any, bias: Any) -> Any:
    if not expanded:
        return affine((x - mean) * rstd, weight, bias)
    scale = affine(rstd, weight)
    return x * scale + affine(-mean * scale, None, bias)


def _statistics(input: Any, s: Shape, eps: float) -> tuple[Any, Any, Any]:
    variance, rstd = inverse_deviation(input, _others(s), eps)
    return input.mean(_others(s)), variance.reshape(-1), rstd.reshape(-1)


def _running(old: Any, new: Any, momentum: float) -> Any:
    """A kernel may round the momentum before it takes it from 1."""
    return None if old is None else (np.ones_like(old) - momentum) * old + momentum * new.reshape(old.shape)


def _saves_the_variance(aclnn: bool, line: str) -> bool:
    """In saveInvstd. torch, like Ascend 950, saves what the name says."""
    return aclnn and line != "950"


def _has_statistics(training: bool, absent: set[str]) -> bool:
    return absent.isdisjoint(("saveMean", "saveInvstd") if training else ("runningMean", "runningVar"))


_STATISTICS = Condition("the statistics that this mode reads are NULL", _has_statistics)
_LIKE_WEIGHT = ("weight", "float32")


@norm(
    "BatchNorm",
    *EXPANDED,
    regrouped=True,
    along="b s",
    input=_X,
    weight=Optional("c", dtype=("input", "float32")),
    bias=Optional("c", dtype=_LIKE_WEIGHT),
    runningMean=Optional("c", dtype=_LIKE_WEIGHT),
    runningVar=Optional(Between("c", 0), dtype=_LIKE_WEIGHT),
    training=_TRAINING,
    momentum=_MOMENTUM,
    eps=EPS,
    output=Operand(_X, dtype="input"),
    saveMean=Optional("c", dtype=_LIKE_WEIGHT, wanted=lambda training: training),
    saveInvstd=Optional("c", dtype=_LIKE_WEIGHT, wanted=lambda training: training),
    sizes={"c": Size(usual=(64,))},
    conditions=[_STATISTICS, _AXES],
    options=_FORMATS,
)
def batch_norm(
    expanded: bool,
    input: Any,
    weight: Any,
    bias: Any,
    runningMean: Any,
    runningVar: Any,
    training: bool,
    momentum: float,
    eps: float,
    b: int,
    s: Shape,
    aclnn: bool,
    line: str,
) -> Any:
    if not input.size or not (training or (runningMean is not None and runningVar is not None)):
        return (None,) * 5
    if training:
        mean, variance, rstd = _statistics(input, s, eps)
    else:
        mean, variance, rstd = runningMean, runningVar, 1 / np.sqrt(runningVar + eps)
    count = b * math.prod(s)
    out = _scaled(expanded and not training, input, *_per_channel(s, mean, rstd, weight, bias))
    if not training:
        return runningMean, runningVar, out, None, None
    # The page does not say which estimate runs. This is torch's, which one value does not have.
    running = _running(runningVar, variance * (count / (count - 1)), momentum) if count > 1 else None
    saved = variance if _saves_the_variance(aclnn, line) else rstd
    return _running(runningMean, mean, momentum), running, out, mean, saved


def _saved(k: int, shape: str = "c", **options: Any) -> Operand:
    return Operand(shape, saved=lambda input, s: saved_statistics(input, _others(s))[k], **options)


def _saved_spread(input: Array, s: Shape, aclnn: bool, line: str) -> Array:
    return saved_statistics(input, _others(s))[1 if _saves_the_variance(aclnn, line) else 2]


def _backward(name: str, saved: str, **more: Any) -> Any:
    @norm(
        name,
        *EXPANDED,
        regrouped=True,
        along="b s",
        gradOut=_X,
        input=Operand(_X, dtype="gradOut"),
        weight=Optional("c", dtype=("gradOut", "float32")),
        runningMean=Optional("c", dtype=_LIKE_WEIGHT),
        runningVar=Optional(Between("c", 0), dtype="runningMean"),
        saveMean=Optional(_saved(0, saved), dtype=_LIKE_WEIGHT),
        saveInvstd=Optional(saved, dtype="saveMean", saved=_saved_spread),
        training=_TRAINING,
        eps=EPS,
        outputMask=OUTPUT_MASK,
        gradInput=masked(0, _X, "gradOut"),
        gradWeight=masked(1, "c", _LIKE_WEIGHT),
        gradBias=masked(2, "c", "gradWeight"),
        conditions=[_STATISTICS, _AXES],
        options=_FORMATS,
        **more,
    )
    def batch_norm_backward(
        expanded: bool,
        gradOut: Any,
        input: Any,
        weight: Any,
        runningMean: Any,
        runningVar: Any,
        saveMean: Any,
        saveInvstd: Any,
        training: bool,
        eps: float,
        s: Shape,
        aclnn: bool,
        line: str,
    ) -> Any:
        mean, spread = (saveMean, saveInvstd) if training else (runningMean, runningVar)
        if mean is None or spread is None:
            return (None,) * 3
        rstd = spread if training and not _saves_the_variance(aclnn, line) else 1 / np.sqrt(spread + eps)
        (mean, rstd, weight), axes = _per_channel(s, mean, rstd, weight), _others(s)
        g = affine(gradOut, weight)
        dx = input_gradient(expanded, g, input, mean, rstd, axes) if training else g * rstd
        return dx, weight_gradient(expanded, gradOut, input, mean, rstd, axes), gradOut.sum(axes)

    return batch_norm_backward


_UNREAD = Size(at_most=lambda training: -1 if training else 0, follows=True)
"""Outside training, the saved statistics may be empty."""
batch_norm_backward = _backward("BatchNormBackward", "c | z", sizes={"z": _UNREAD})
fast_batch_norm_backward = _backward("FastBatchNormBackward", "c", version=[0, 1])


@norm(
    "BatchNormStats",
    along="b s",
    input=_X,
    eps=EPS,
    mean="c",
    invstd="c",
    conditions=[_CHANNELS],
    options=_FORMATS,
)
def batch_norm_stats(input: Any, eps: float, s: Shape) -> Any:
    if not input.size:
        return None, None
    mean, _, rstd = _statistics(input, s, eps)
    return mean, rstd


@norm("BatchNormReduce", along="b h w", x="b c h w", sum="c", squareSum="c")
def batch_norm_reduce(x: Any) -> Any:
    return x.sum((0, 2, 3)), (x * x).sum((0, 2, 3))


@norm(
    "BatchNormElemt",
    *EXPANDED,
    regrouped=True,
    along="",
    input=_X,
    weight=Operand("c", dtype="input"),
    bias=Operand("c", dtype="input"),
    mean=Operand("c", dtype="input"),
    invstd=Between("c", 0.05, 20, dtype="input"),
    eps=EPS,
    output=Operand(_X, dtype="input"),
    conditions=[_CHANNELS, _AXES],
    options=_FORMATS,
)
def batch_norm_elemt(
    expanded: bool, input: Any, weight: Any, bias: Any, mean: Any, invstd: Any, eps: float, s: Shape
) -> Any:
    if expanded:  # the page states the result by way of the variance
        invstd = 1 / np.sqrt(1 / (invstd * invstd) - eps + eps)
    return _scaled(expanded, input, *_per_channel(s, mean, invstd, weight, bias))


_LIKE_MEAN = Operand("c", dtype="mean")
_GRADIENT: dict[str, Any] = {
    "gradOut": _X,
    "input": Operand(_X, dtype="gradOut"),
    "mean": _saved(0, dtype=("gradOut", "float32")),
    "invstd": _saved(2, dtype="mean"),
    "weight": Optional("c", dtype=("mean", "gradOut")),
}


@norm(
    "BatchNormReduceBackward",
    *EXPANDED,
    regrouped=True,
    along="b s",
    **_GRADIENT,
    inputG=[True, True, True, False],
    weightG=[True, True, True, False],
    biasG=[True, True, True, False],
    sumDy=Optional(_LIKE_MEAN, wanted=lambda inputG: inputG),
    sumDyXmu=Optional(_LIKE_MEAN, wanted=lambda inputG: inputG),
    gradWeight=Optional("c", dtype="weight", wanted=lambda weightG: weightG),
    gradBias=Optional("c", dtype="weight", wanted=lambda biasG: biasG),
    conditions=[_CHANNELS],
)
def batch_norm_reduce_backward(
    expanded: bool, gradOut: Any, input: Any, mean: Any, invstd: Any, s: Shape
) -> Any:
    if not input.size:  # the page then calls the outputs empty
        return (None,) * 4
    total = gradOut.sum(_others(s))
    moment = weight_gradient(expanded, gradOut, input, _per_channel(s, mean)[0], 1, _others(s))
    return total, moment, moment * invstd, total


@norm(
    "BatchNormElemtBackward",
    regrouped=True,
    along="",
    **_GRADIENT,
    sumDy=_LIKE_MEAN,
    sumDyXmu=_LIKE_MEAN,
    counter=_Counts("*k", dtype=("int32", "float32", "float16")),
    gradInput=Operand(_X, dtype="gradOut"),
    sizes={"k": Size(ranks=range(1, 9), affordable=64)},
    conditions=[_CHANNELS, not_empty("k")],
)
def batch_norm_elemt_backward(
    gradOut: Any, input: Any, mean: Any, invstd: Any, weight: Any, sumDy: Any, sumDyXmu: Any, counter: Any
) -> Any:
    mean, invstd, weight, sumDy, sumDyXmu = _per_channel(
        input.shape[2:], mean, invstd, weight, sumDy, sumDyXmu
    )
    count, scale = counter.sum(), affine(invstd, weight)
    return (gradOut - sumDy / count - (input - mean) * (invstd**2 * (sumDyXmu / count))) * scale


def _gathered(
    mean: Any, variance: Any, count: Any, runningMean: Any, runningVar: Any, momentum: float, eps: float
) -> Any:
    unbiased = variance * (count / (count - 1))
    running = _running(runningMean, mean, momentum), _running(runningVar, unbiased, momentum)
    return *running, mean, 1 / np.sqrt(variance + eps)


@norm(
    "BatchNormGatherStatsWithCounts",
    along="k",
    input=_X,
    mean=Operand("k c", dtype=("input", "float32")),
    invstd=Between("k c", 0.05, 20, dtype="mean"),
    runningMean=Optional(Positive("c"), dtype=("mean", "input")),
    runningVar=Optional(Positive("c"), dtype="runningMean"),
    momentum=_MOMENTUM,
    eps=EPS,
    counts=_Counts("k", dtype=("mean", "input")),
    meanAll=_LIKE_MEAN,
    invstdAll=_LIKE_MEAN,
    sizes={"k": _CARDS},
)
def batch_norm_gather_stats_with_counts(
    mean: Any, invstd: Any, runningMean: Any, runningVar: Any, momentum: float, eps: float, counts: Any
) -> Any:
    count, counts = counts.sum(), counts[:, None]
    middle = (mean * (counts / count)).sum(0)
    variance = ((1 / (invstd * invstd) - eps + (mean - middle) ** 2) * counts).sum(0) / count
    return _gathered(middle, variance, count, runningMean, runningVar, momentum, eps)


def _sums_of_squares(totalSum: Array, sampleCount: Array) -> Array:
    """Those of samples with these sums, and with a variance from 1/4 to 1."""
    sums, counts = totalSum.real.astype(np.float64), sampleCount.real[:, None].astype(np.float64)
    return np.asarray(sums * sums / counts + counts * (1 + np.abs(sums) % 3) / 4)


@norm(
    "SyncBatchNormGatherStats",
    along="k",
    totalSum="k c",
    totalSquareSum=Operand("k c", dtype="totalSum", saved=_sums_of_squares),
    sampleCount=_Counts("k", dtype=("int32", "totalSum")),
    mean=Operand("c", dtype="totalSum"),
    variance=Between("c", 0, dtype="totalSum"),
    momentum=_MOMENTUM,
    eps=EPS,
    batchMean=Operand("c", dtype="totalSum"),
    batchInvstd=Operand("c", dtype="totalSum"),
    sizes={"k": _CARDS},
    conditions=[not_empty("k c")],
)
def sync_batch_norm_gather_stats(
    totalSum: Any,
    totalSquareSum: Any,
    sampleCount: Any,
    mean: Any,
    variance: Any,
    momentum: float,
    eps: float,
) -> Any:
    count = sampleCount.sum()
    middle = totalSum.sum(0) / count
    return _gathered(middle, totalSquareSum.sum(0) / count - middle**2, count, mean, variance, momentum, eps)


RECORDS = [
    *(batch_norm, batch_norm_backward, fast_batch_norm_backward),
    *(batch_norm_stats, batch_norm_reduce, batch_norm_elemt, batch_norm_reduce_backward),
    *(batch_norm_elemt_backward, batch_norm_gather_stats_with_counts, sync_batch_norm_gather_stats),
]
