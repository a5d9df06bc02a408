"""The losses whose target names classes."""

from __future__ import annotations

import itertools
import math
from typing import Any, ClassVar

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import DTYPES, Array, convert
from cases.declaring.attributes import AnyNumber
from cases.declaring.domains import Between, Operand, Optional
from cases.declaring.named_inputs import NamedInputs
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.shorthands import allowed
from cases.declaring.sizes import Known, Size
from cases.inputs.randomness import Stream
from cases.messages import msg
from cases.operators.loss_parts import (
    MEAN,
    NONE,
    REDUCTION,
    SUM,
    Reduction,
    RowsInTurn,
    loss,
    product,
    reduced,
)
from cases.operators.random import Probability
from cases.operators.softmax import log_softmax_of

_IGNORED = AnyNumber(-100, 1, 0, -100, 2, 255, -1)
_WHOLE = Size(whole=True)
_NO_CLASSES = msg("there are no classes")
_REDUCTIONS = {"none": NONE, "mean": MEAN, "sum": SUM}


class Labels(Operand):
    """Each names one of the c classes, or equals ignoreIndex. In some calls all do, and in some none."""

    GUARDS_MEMORY: ClassVar[bool] = True

    def suits(self, shape: Shape, known: Known) -> bool:
        return bool(known["c"] or not math.prod(shape))

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        count, end = math.prod(shape), max(min(known["c"], 2 ** (8 * DTYPES[dtype].size)), 1)
        labels = stream.below(end, count)
        labels[stream.below(count, min(count, 2))] = (end - 1, 0)[:count]
        if convert([known["ignoreIndex"]], dtype).tolist() == [known["ignoreIndex"]]:
            share = stream.pick((0, 0, 0, 0.1, 0.3, 0.3, 0.6, 1))
            labels[stream.uniform(count) < share] = known["ignoreIndex"]
        return convert(labels.reshape(shape), dtype)

    def _inside(self, labels: Array, known: Known) -> Array:
        return np.asarray(((labels >= 0) & (labels < known["c"])) | (labels == known["ignoreIndex"]))

    def holds(self, values: Array, known: Known) -> bool:
        is_usable = values.dtype.kind in "iu" and known["c"] > 0
        return not values.size or (is_usable and bool(self._inside(values.astype(np.int64), known).all()))

    def fitted(self, values: Array, known: Known) -> Array:
        if values.dtype.kind not in "iu":
            return values
        labels = values.astype(np.int64)
        return np.where(self._inside(labels, known), labels, labels % max(known["c"], 1)).astype(values.dtype)


def _counted(target: Array, ignoreIndex: int) -> tuple[Array, Array]:
    """Which labels count, and the labels with 0 in place of the others."""
    counts = target.astype(np.int64) != ignoreIndex
    return counts, np.where(counts, target, 0).astype(np.int64)


def _weights(weight: Any, target: Array, ignoreIndex: int) -> Any:
    counts, labels = _counted(target, ignoreIndex)
    return np.where(counts, weight[labels], 0)


def _terms(x: Any, target: Array, weight: Any, ignoreIndex: int) -> Any:
    (counts, labels), axis = _counted(target, ignoreIndex), min(x.ndim - 1, 1)
    picked = np.take_along_axis(x, np.expand_dims(labels, axis), axis).reshape(labels.shape)
    return np.where(counts, -picked * weight[labels], 0)


def _weighted(terms: Any, total: Any, reduction: int) -> Any:
    return terms.sum() / total.settled() if reduction == MEAN else reduced(terms, reduction)


def _is_label(shape: Shape, target: Array, ignoreIndex: int) -> Array:
    (counts, labels), axis = _counted(target, ignoreIndex), min(len(shape) - 1, 1)
    marks = np.zeros(shape, np.bool_)
    np.put_along_axis(marks, np.expand_dims(labels, axis), np.expand_dims(counts, axis), axis)
    return marks


def _nll_loss(name: str, x: str, labels: str, ranks: range, out: Any) -> Operator:
    @loss(
        name,
        along="n",
        self=x,
        target=Labels(labels),
        weight=Between("c", 0),
        reduction=Reduction(MEAN, NONE, SUM),
        ignoreIndex=_IGNORED,
        out=out,
        totalWeightOut=Operand("1", is_scratch=lambda reduction: reduction == NONE),
        sizes={"n": Size(ranks=ranks), "c": _WHOLE},
        conditions=[Condition(_NO_CLASSES, lambda c: c > 0)],
    )
    def nll_loss(self: Any, target: Any, weight: Any, reduction: int, ignoreIndex: int) -> Any:
        if not weight.size:
            return None
        total = _weights(weight, target, ignoreIndex).sum()
        return _weighted(_terms(self, target, weight, ignoreIndex), total, reduction), total

    return nll_loss


def _total_weight(weight: Array, target: Array, ignoreIndex: int) -> Any:
    """Calls that test a status have any dtypes, and then any labels."""
    labels = target.real.astype(np.int64)
    return weight.real.take(labels[labels != ignoreIndex], mode="clip").sum() if weight.size else 0


class _PerLabel(NamedInputs):
    def shape_of_size(self, count: int) -> Shape:
        """The gradient of a loss over images has one axis or three."""
        shape = super().shape_of_size(count)
        return (1, *shape) if len(shape) == 2 else shape


def _nll_loss_backward(name: str, gradient: str, x: str, labels: str, examples: list[Any]) -> Operator:
    """The first form has a gradient for each label, and the next two have one for all."""

    @loss(
        name,
        gradOutput=gradient,
        self=x,
        target=Labels(labels),
        weight=Between("c", 0),
        reduction=Reduction(lambda form: ([NONE], [MEAN, SUM], [MEAN, SUM], *[[MEAN, SUM, NONE]] * 2)[form]),
        ignoreIndex=_IGNORED,
        totalWeight=Operand(lambda: (1,), saved=_total_weight),
        out=x,
        conditions=[Condition(_NO_CLASSES, lambda c: c > 0)],
        options={"inputs": _PerLabel(lambda known: (), RowsInTurn(), examples)},
    )
    def gradient_of(
        gradOutput: Any,
        self: Any,
        target: Any,
        weight: Any,
        reduction: int,
        ignoreIndex: int,
        totalWeight: Any,
    ) -> Any:
        share = 1 / totalWeight if reduction == MEAN else None
        scaled = product(-gradOutput, _weights(weight, target, ignoreIndex), share).reshape(target.shape)
        marks = _is_label(self.shape, target, ignoreIndex)
        return np.where(marks, np.expand_dims(scaled, min(self.ndim - 1, 1)), 0)

    return gradient_of


def _one_or_each(n: int, reductionOptional: str) -> Shape:
    return (n,) if reductionOptional == "none" else (1,)


@loss(
    "CrossEntropyLoss",
    along="c",
    input="n c",
    target=Labels("n"),
    weightOptional=Optional(Between("c", 0)),
    reductionOptional=Reduction("mean", "none", "sum"),
    ignoreIndex=_IGNORED,
    labelSmoothing=Probability(0.0, 0.0, 0.1, 0.5, 1.0),
    lseSquareScaleForZloss=[0.0, 0.0, 0.0, 0.25],
    returnZloss=[False, False, False, True],
    lossOut=_one_or_each,
    logProbOut="n c",
    zlossOut=Operand(_one_or_each, is_scratch=lambda: True),
    lseForZlossOut=Operand("n", is_scratch=lambda: True),
    sizes={"n": _WHOLE},
    conditions=[
        Condition(_NO_CLASSES, lambda c: c > 0, "input"),
        allowed("labelSmoothing", lambda labelSmoothing: 0 <= labelSmoothing <= 1),
    ],
    examples=[((4099, 5), {"reductionOptional": each}) for each in _REDUCTIONS],
)
def cross_entropy_loss(
    input: Any,
    target: Any,
    weightOptional: Any,
    reductionOptional: str,
    ignoreIndex: int,
    labelSmoothing: float,
) -> Any:
    """The page's formula omits labelSmoothing. This is torch's, as on the gradient's page."""
    logs, classes = log_softmax_of(input, -1), input.shape[1]
    weight = input.lifted(np.ones(classes)) if weightOptional is None else weightOptional
    terms = _terms(logs, target, weight, ignoreIndex)
    if labelSmoothing:
        spread = np.where(_counted(target, ignoreIndex)[0], -(logs * weight).sum(1), 0)
        terms = terms * (1 - input.lifted(labelSmoothing)) + spread * labelSmoothing / classes
    total = _weights(weight, target, ignoreIndex).sum()
    if labelSmoothing and reductionOptional == "mean" and not total.centre:  # Inf or NaN, by the grouping
        return None, logs, None, None
    return _weighted(terms, total, _REDUCTIONS[reductionOptional]), logs, None, None


@loss(
    "CrossEntropyLossGrad",
    *(True, False),
    gradLoss="n | ",
    logProb=Between("n c", high=0),
    target=Labels("n"),
    weightOptional=Optional(Between("c", 0)),
    gradZlossOptional=Optional("n | ", dtype="gradLoss", left_out=lambda: True),
    lseForZlossOptional=Optional("n", dtype="gradLoss", left_out=lambda: True),
    reductionOptional=Reduction(lambda form: ["mean", "sum"] if form else ["none"]),
    ignoreIndex=_IGNORED,
    labelSmoothing=[0.0],
    lseSquareScaleForZloss=[0.0],
    out="n c",
    conditions=[
        Condition(_NO_CLASSES, lambda c: c > 0, "logProb"),
        Condition(msg("labelSmoothing is not 0"), lambda labelSmoothing: not labelSmoothing),
    ],
    examples=[
        ((), {"n": n, "c": c, "reductionOptional": each})
        for n, c in ((4099, 5), (3, 50257), (67, 300))
        for each in ("mean", "sum")
    ],
)
def cross_entropy_loss_grad(
    skips: bool,
    gradLoss: Any,
    logProb: Any,
    target: Any,
    weightOptional: Any,
    reductionOptional: str,
    ignoreIndex: int,
    labelSmoothing: float,
) -> Any:
    """torch `skips` a row whose label is ignored. The page multiplies it by 0, which can give NaN."""
    if labelSmoothing:
        return None
    weight = logProb.lifted(np.ones(logProb.shape[1])) if weightOptional is None else weightOptional
    weights = _weights(weight, target, ignoreIndex)
    share = 1 / weights.sum().settled() if reductionOptional == "mean" else None
    own = product(gradLoss, weights, share)[:, None]
    result = np.exp(logProb) * own - np.where(_is_label(logProb.shape, target, ignoreIndex), own, 0)
    return np.where(_counted(target, ignoreIndex)[0][:, None], result, 0) if skips else result


@loss("SoftmaxCrossEntropyWithLogits", along="c", features="n c", labels="n c", loss="n", backprop="n c")
def softmax_cross_entropy(features: Any, labels: Any) -> Any:
    if not features.size:
        return None
    logs = log_softmax_of(features, -1)
    return -(labels * logs).sum(-1), np.exp(logs) - labels


_MOST_MARGINS = 10**7  # they take about 1 GiB to judge


class _LabelLists(Labels):
    """Each row has a few distinct labels. A -1 ends them, and what follows it must not count."""

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        classes, rows = shape[-1], math.prod(shape[:-1])
        places = np.arange(classes)
        labels = stream.shuffled(places)[(stream.below(classes, rows)[:, None] + places) % classes]
        ends = stream.below(min(classes, 6) + 1, rows)[:, None]
        return convert(np.where(places == ends, -1, labels).reshape(shape), dtype)

    def _inside(self, labels: Array, known: Known) -> Array:
        return np.asarray((labels >= -1) & (labels < known["c"]))


@loss(
    "MultilabelMarginLoss",
    *itertools.product((True, False), (False, True)),
    along="c",
    self="*n c",
    target=_LabelLists("*n c"),
    reduction=REDUCTION,
    out=lambda n, reduction: n if reduction == NONE else (),
    isTarget="*n c",
    sizes={"n": Size(ranks=range(2), whole=True, affordable=2**14), "c": Size(affordable=4099)},
    conditions=[Condition(_NO_CLASSES, lambda c: c > 0, "self")],
)
def multilabel_margin_loss(way: tuple[bool, bool], self: Any, target: Any, reduction: int, c: int) -> Any:
    """The page has 1 - x[j] - x[i], where torch has 1 - (x[j] - x[i]). torch drops a margin that is NaN."""
    keeps_nan, sums_first = way
    x, labels = self.reshape(-1, c), target.reshape(-1, c)
    counts = np.logical_and.accumulate(labels >= 0, 1)
    marks = np.zeros(x.shape, np.bool_)
    marks[counts.nonzero()[0], labels[counts]] = True
    most = counts.sum(1).max(initial=0)
    if most * x.size > _MOST_MARGINS:  # as where a target with a stride of 0 has c labels in each row
        return None, marks.reshape(self.shape)
    margins = 1 - np.take_along_axis(x, np.maximum(labels[:, :most], 0), 1)[..., None] + x[:, None]
    is_term = counts[:, :most, None] & ~marks[:, None] & (keeps_nan | ~np.isnan(margins))
    terms = np.where(is_term, np.maximum(margins, 0), 0)
    axes = (1, 2) if reduction == NONE else None
    # Only the sum that comes first can overflow.
    total = terms.sum(axes) / c if sums_first else (terms / c).sum(axes)
    return total / len(x) if reduction == MEAN else total, marks.reshape(self.shape)


def _long(**sizes: int) -> list[Any]:
    return [(shape, {**sizes, "reduction": each}) for shape, each in (((), MEAN), ((), SUM), ((1,), MEAN))]


RECORDS = [
    _nll_loss("NLLLoss", "*n c", "*n", range(2), lambda n, reduction: n if n and reduction == NONE else (1,)),
    _nll_loss(
        "NLLLoss2d", "b c *n", "b *n", range(2, 3), lambda b, n, reduction: (1,) if reduction else (b, *n)
    ),
    _nll_loss_backward(
        "NLLLossBackward",
        "n | | 1 | | 1",
        "n c | n c | n c | c | c",
        "n | n | n | | ",
        [*_long(n=4099, c=5, form=1), *_long(n=3, c=50257, form=1)],
    ),
    _nll_loss_backward(
        "NLLLoss2dBackward", "n h w | | 1", "n c h w", "n h w", _long(n=2, c=21, h=33, w=65, form=1)
    ),
    *(cross_entropy_loss, cross_entropy_loss_grad, softmax_cross_entropy, multilabel_margin_loss),
]
