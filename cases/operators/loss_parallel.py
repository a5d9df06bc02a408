"""The steps of a cross entropy whose vocabulary is shared among cards. Each step runs on one card."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import Array, convert
from cases.declaring.attributes import AnyNumber, Follows
from cases.declaring.domains import Indices, Operand, Optional, Positive
from cases.declaring.named_shapes import Condition
from cases.declaring.shorthands import allowed
from cases.declaring.sizes import Known, Size
from cases.inputs.randomness import Stream
from cases.messages import msg
from cases.operators.loss_parts import VeryShortRows, loss
from cases.operators.random import Bits, unpacked
from oracles.bounds import rounded, stored
from oracles.formats import FORMATS

_NO_SMOOTHING = Condition(
    msg("labelSmoothing is not 0"), lambda labelSmoothing: not labelSmoothing, "labelSmoothing"
)


class _Tokens(Operand):
    """Before, inside and after this card's part of the vocabulary, and on both sides of each border."""

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        start, end, count = known["vocabStartIndex"], known["vocabEndIndex"], math.prod(shape)
        borders = stream.choices(np.array([max(start - 1, 0), start, end - 1, end, end + 1]), count)
        tokens = np.where(
            stream.below(3, count), stream.below(max(end - start, 0) + 1, count) + start, borders
        )
        tokens[-1] = end + 1  # the page asks for a token past the end
        return convert(np.maximum(tokens, 0).reshape(shape), dtype)


@loss(
    "FusedLinearOnlineMaxSum",
    *itertools.product((False, True), repeat=2),
    rows=VeryShortRows(),
    input="b h",
    weight="v h",
    target=_Tokens("b"),
    vocabStartIndex=AnyNumber(0, 5, 32000),
    vocabEndIndex=Follows(
        "v", lambda choose, v, vocabStartIndex: vocabStartIndex + choose.pick((v - 1, v // 2))
    ),
    logitsMaxLocalOut="b",
    sumExpLogitsLocalOut="b",
    predictedLogitsLocalOut="b",
    targetMaskOut=lambda b: ((b + 7) // 8,),
    maskedTargetOut=Operand("b", dtype="target"),
    vocabParallelLogitsOutOptional=Optional("b v"),
    sizes={"h": Size(promised=65534, affordable=4099), "b": Size(affordable=4099)},
    conditions=[
        Condition(msg("there are no classes"), lambda v: v > 0, "weight"),
        allowed(
            "vocabEndIndex", lambda vocabStartIndex, vocabEndIndex: 0 <= vocabStartIndex <= vocabEndIndex
        ),
        Condition(
            msg("the part of the vocabulary is longer than weight"),
            lambda vocabStartIndex, vocabEndIndex, v: vocabEndIndex - vocabStartIndex < v,
            "target",
            "vocabulary",
        ),
    ],
)
def online_max_sum(
    way: tuple[bool, bool], input: Any, weight: Any, target: Any, vocabStartIndex: int, vocabEndIndex: int
) -> Any:
    """The page includes vocabEndIndex, but also says that it does what Megatron does, which excludes it."""
    as_in_megatron, rounds = way
    if not input.size:
        return None
    logits = (input @ weight.T).settled()
    scores = rounded(logits, FORMATS[input.dtype]) if rounds else logits
    below = scores - (top := scores.max(1, keepdims=True))
    tokens = np.pad(
        target.astype(np.int64), (0, -len(target) % 8), constant_values=0 if as_in_megatron else -1
    )
    is_outside = (tokens < vocabStartIndex) | (tokens > vocabEndIndex - as_in_megatron)
    own = np.where(is_outside, 0, tokens - vocabStartIndex)[: len(target)]
    predicted = np.where(is_outside[: len(target)], 0, below[np.arange(len(target)), own])
    return top, np.exp(below).sum(1), predicted, np.packbits(is_outside, bitorder="little"), own, logits


def _largest(scores: Array | None, b: int) -> Any:
    return np.zeros(b) if scores is None or not scores.size else scores.real.max(1)


@loss(
    "FusedCrossEntropyLossWithMaxSum",
    logitsMax=Operand(
        "b", saved=lambda vocabParallelLogitsOptional, b: _largest(vocabParallelLogitsOptional, b)
    ),
    sumExpLogits=Positive("b"),
    predictedLogits="b",
    labelSmoothing=AnyNumber(0.0),
    inputOptional=Optional("b 1", left_out=lambda: True),
    weightOptional=Optional("v 1", left_out=lambda: True),
    vocabParallelLogitsOptional=Optional("b v"),
    lossOut="b",
    softMaxOutOptional=Optional("b v", wanted=lambda absent: "vocabParallelLogitsOptional" not in absent),
    conditions=[
        _NO_SMOOTHING,
        Condition(
            msg("input or weight is given"), lambda absent: {"inputOptional", "weightOptional"} <= absent
        ),
    ],
)
def loss_with_max_sum(
    logitsMax: Any, sumExpLogits: Any, predictedLogits: Any, vocabParallelLogitsOptional: Any
) -> Any:
    result = np.log(sumExpLogits) - predictedLogits
    if vocabParallelLogitsOptional is None:
        return result, None
    return result, np.exp(vocabParallelLogitsOptional - logitsMax[:, None]) / sumExpLogits[:, None]


@loss(
    "FusedLinearCrossEntropyLossGrad",
    rows=VeryShortRows(),
    grad="b | b",
    input="b h",
    weight="v h",
    targetMask=Bits("m"),
    maskedTarget=Indices("b", below="v"),
    labelSmoothing=AnyNumber(0.0),
    logitsMaxOptional=Optional(
        "b", left_out=lambda form: form == 0, saved=lambda input, weight, b: _largest(input @ weight.T, b)
    ),
    sumExpLogitsOptional=Optional(Positive("b"), left_out=lambda form: form == 0),
    softmaxOptional=Optional("b v", left_out=lambda form: form == 1),
    inputGradOut="b h",
    weightGradOut="v h",
    sizes={
        "b": Size(affordable=1031),
        "h": Size(affordable=1031),
        "v": Size(
            promised_from=lambda: 128, drawn=lambda choose: choose.pick((128, 129, 128, 200, 257, 1031))
        ),
        "m": Size(at_least=lambda b: (b + 7) // 8, follows=True),
    },
    conditions=[
        _NO_SMOOTHING,
        Condition(
            msg("neither softmax nor its statistics are given"),
            lambda absent: "softmaxOptional" not in absent or len(absent) == 1,
            "softmaxOptional",
        ),
    ],
)
def linear_loss_grad(
    grad: Any,
    input: Any,
    weight: Any,
    targetMask: Any,
    maskedTarget: Any,
    logitsMaxOptional: Any,
    sumExpLogitsOptional: Any,
    softmaxOptional: Any,
) -> Any:
    """The factors of a matrix product have one dtype, so the scores' gradient may be rounded to it."""
    softmax = softmaxOptional
    if softmax is None:
        logits = stored(input @ weight.T, input.dtype)
        softmax = np.exp(logits - logitsMaxOptional[:, None]) / sumExpLogitsOptional[:, None]
    is_inside = unpacked(targetMask, len(grad)) == 0
    is_own = (np.arange(len(weight)) == maskedTarget[:, None]) & is_inside[:, None]
    scores = stored((softmax - is_own) * grad[:, None], input.dtype)
    return scores @ weight, scores.T @ input


RECORDS = [online_max_sum, loss_with_max_sum, linear_loss_grad]
