"""Native sparse attention in training: each query sees the blocks of keys that its indices select."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import Array, convert
from cases.declaring.attributes import Limited, Null, OneOf
from cases.declaring.condition_texts import NOT_OFFERED
from cases.declaring.domains import Operand
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.sizes import Known
from cases.families.attention_formula import LANES, as_statistic, attend, gradients
from cases.families.attention_inputs import AttentionInputs
from cases.families.attention_plan import TRAINING, Plan
from cases.inputs.randomness import Chooser, Stream
from cases.operators.attention_flash import attention_record, has_result, saved_by, without_saved

_WIDTHS = {"d": 192, "dv": 128}


def _blocks_in_reach(plan: Plan, block: int) -> Array:
    """For each query, the first block of its sequence and the number of them, as [2, Sq, 1, 1]."""
    queries, keys = np.array(plan.lengths).T
    return np.repeat([(np.cumsum(keys) - keys) // block, keys // block], queries, 1)[..., None, None]


@dataclass(frozen=True)
class _Selection(Operand):
    """Blocks of the query's own sequence. No page says what a repeated one means."""

    GUARDS_MEMORY: ClassVar[bool] = True

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        counts = _blocks_in_reach(known["plan"], known["selectedBlockSize"])[1]
        ranks = stream.uniform(shape[0] * shape[1] * counts.max()).reshape(*shape[:2], -1)
        ranks = ranks + (np.arange(counts.max()) >= counts)
        return convert(ranks.argsort(kind="stable")[..., : shape[2]], dtype)

    def holds(self, values: Array, known: Known) -> bool:
        counts = _blocks_in_reach(known["plan"], known["selectedBlockSize"])[1]
        is_in_range = values.dtype.kind in "iu" and ((values >= 0) & (values < counts)).all()
        return bool(is_in_range and np.diff(np.sort(values)).all())

    def fitted(self, values: Array, known: Known) -> Array:
        if self.holds(values, known):
            return values
        return self.draw(values.dtype.name, values.shape, known, Stream("selection"))


class _SelectionInputs(AttentionInputs):
    MOST_LONE_VIEWS, HAS_WIDE_HEADS = 2, True

    def _sizes(self, known: Known, choose: Chooser, wish: Known) -> Known:
        sizes, block = super()._sizes(known, choose, wish), min(max(known["selectedBlockSize"], 16), 128)
        heads, sq = min(sizes["numHeads"], 128), min(sizes["sq"], 130 if "sk" in wish else 17)
        nk = sizes["nk"] if heads == sizes["numHeads"] <= 32 * sizes["nk"] else -(-heads // 32)
        blocks = max(-(-min(wish["sk"], 1100) // block), 1) if "sk" in wish else choose.pick((3, 2, 4))
        own = {"numHeads": heads - heads % nk, "nk": nk, "sq": sq, "sk": blocks * block}
        return sizes | _WIDTHS | own | {"selectedBlockSize": block}

    def _sequence_lengths(self, known: Known, choose: Chooser) -> Known:
        """Where it can, a query leaves a block out."""
        block = known["selectedBlockSize"]
        lengths = super()._sequence_lengths(known | {"sk": known["sk"] // block}, choose)
        fewest = int(np.diff(lengths["actualSeqKvLen"], prepend=0).min())
        return lengths | {
            "actualSeqKvLen": tuple(each * block for each in lengths["actualSeqKvLen"]),
            "selectedBlockCount": max(min(known["selectedBlockCount"], fewest - 1), 1),
        }


def _hidden(plan: Plan, indices: Array, block: int) -> Array:
    """As [N, Sq, Skv]."""
    marks = np.ones((plan.sq, plan.nk, plan.sk // block), np.bool_)
    np.put_along_axis(marks, _blocks_in_reach(plan, block)[0] + indices.astype(np.int64), False, 2)
    return marks.swapaxes(0, 1).repeat(plan.numHeads // plan.nk, 0).repeat(block, 2)


def _forward(
    plan: Plan, query: Any, key: Any, value: Any, topkIndices: Array, selectedBlockSize: int, dtypes: Any
) -> Any:
    if topkIndices.dtype != np.int32 or not has_result(plan, None, query, key, value):
        return None
    hidden = _hidden(plan, topkIndices, selectedBlockSize)
    result, *statistics = attend(plan, query, key, value, None, None, hidden, dtypes["query"])
    return *(as_statistic(each, plan) for each in statistics), result


def _backward(
    softmaxMax: Any, softmaxSum: Any, attentionOut: Any, plan: Plan, query: Any, key: Any, value: Any,
    dy: Any, topkIndices: Array, selectedBlockSize: int, dtypes: Any,
) -> Any:  # fmt: skip
    if topkIndices.dtype != np.int32 or not has_result(plan, None, query, key, value, dy):
        return None
    operands = query, key, value, dy, None, None, _hidden(plan, topkIndices, selectedBlockSize)
    return gradients(plan, operands, softmaxMax, softmaxSum, attentionOut, dtypes["query"])


def _record(name: str, formula: Any, **own: Any) -> Operator:
    """The pages do not say how a mask is laid out. Without one, sparseMode has no effect."""
    return attention_record(
        name,
        TRAINING,
        ["TND"],
        formula,
        widest=_WIDTHS["d"],
        defaults={"narrowValues": True, "softmaxLayout": "same_as_input"},
        inputs=_SelectionInputs,
        conditions=[
            Condition(
                "a sequence's keys are no whole blocks, or fewer than are selected",
                lambda plan, selectedBlockSize, selectedBlockCount: all(
                    keys >= selectedBlockSize * selectedBlockCount and not keys % selectedBlockSize
                    for _, keys in plan.lengths
                ),
                "selectedBlockCount",
            ),
            Condition(
                NOT_OFFERED,
                lambda d, dv, numHeads, nk: {"d": d, "dv": dv} == _WIDTHS and numHeads <= min(128, 32 * nk),
            ),
        ],
        topkIndices=_Selection("sq nk selectedBlockCount", dtype="int32"),
        attenMask=Null(),
        sparseMode=[0],
        selectedBlockSize=Limited(
            16, 16, 16, 64, 48, 128, legal=range(16, 129, 16).__contains__, beyond=(0, 8, 144)
        ),
        selectedBlockCount=OneOf(2, 1, 16, 32, up_to=32),
        **own,
    )


_STATISTIC, _RESULT = f"sq numHeads {LANES}", "sq numHeads dv"
RECORDS = [
    _record(
        "NsaSelectedAttention",
        _forward,
        softmaxMaxOut=Operand(_STATISTIC, dtype="float32", usual_dtype=lambda first: "float32"),
        softmaxSumOut=Operand(_STATISTIC, dtype="float32"),
    ),
    _record(
        "NsaSelectedAttentionGrad",
        _backward,
        names={"attentionOutGrad": "dy"},
        alternatives=without_saved(_backward),
        attentionOut=Operand(_RESULT, dtype="query", saved=saved_by(_forward, 2)),
        dy=Operand(_RESULT, dtype="query"),
        softmaxMax=Operand(_STATISTIC, dtype="float32", saved=saved_by(_forward, 0)),
        softmaxSum=Operand(_STATISTIC, dtype="float32", saved=saved_by(_forward, 1)),
        dqOut=Operand("sq numHeads d", dtype="query"),
        dkOut=Operand("sk nk d", dtype="query"),
        dvOut=Operand("sk nk dv", dtype="query"),
    ),
]
