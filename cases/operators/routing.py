"""The operators that send the tokens of a mixture of experts to their experts."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from cases.abi.call import Shape, Typing
from cases.abi.dtypes import Array, convert
from cases.declaring.attributes import AnyNumber, Drawn, Follows, Null, OneOf
from cases.declaring.condition_texts import NOT_OFFERED
from cases.declaring.domains import Between, Indices, Operand, Optional
from cases.declaring.formula import Alternative
from cases.declaring.named_shapes import Condition
from cases.declaring.parts import Problems
from cases.declaring.predicates import either, everywhere, near
from cases.declaring.record import operator
from cases.declaring.sizes import Known, Size
from cases.declaring.sparing import ShortenedInputs, sparing
from cases.declaring.truths import Breach, Tested
from cases.families.indexing.record import Moved
from cases.inputs.levels import Level, by_level
from cases.inputs.ordered_rows import OrderedRows
from cases.inputs.randomness import Stream
from cases.operators.sort import OrderedInputs, in_range, none_twice
from oracles.bounds import Value, sigmoid, stored
from oracles.indexing.places import same

_ROUNDS = 12  # with costs from 0 to 1, each round leaves under a quarter of the distance to the limit


def _best(scores: Value, groups: int, chosen_groups: int, terms: int) -> Tested:
    """A choice is wrong only where the bounds show that another expert or group is better."""
    low, high = (scores.centre + sign * scores.radius for sign in (-1, 1))
    lows, highs = (np.sort(each.reshape(len(each), groups, -1))[..., -terms:].sum(2) for each in (low, high))
    lows, highs = lows - np.abs(lows) * 2.0**-24, highs + np.abs(highs) * 2.0**-24
    may_win = (lows[:, None] > highs[..., None]).sum(2) < chosen_groups
    must_win = (highs[:, None] >= lows[..., None]).sum(2) <= chosen_groups
    size = scores.shape[1] // groups

    def tests(y: Array, experts: Array, *others: Array) -> Iterator[Breach | None]:
        yield in_range(experts, scores.shape[1])
        yield none_twice(experts, 1)
        used = must_win | (experts[..., None] // size == np.arange(groups)).any(1)
        holds = np.take_along_axis(may_win, experts // size, 1) & (
            used.sum(1, keepdims=True) <= chosen_groups
        )
        yield everywhere("wrong-index", "an expert of the best groups", holds, experts)
        rivals = np.where(used.repeat(size, 1), low, -np.inf)
        np.put_along_axis(rivals, experts, -np.inf, 1)
        later = np.maximum.accumulate(np.take_along_axis(low, experts, 1)[:, ::-1], 1)[:, ::-1]
        holds = np.take_along_axis(high, experts, 1) >= np.maximum(later, rivals.max(1, keepdims=True))
        yield everywhere("wrong-index", "the best expert that is left", holds, experts)

    return Tested(tests)


@operator(
    "MoeGatingTopK",
    family="routing",
    along="each",
    rows=OrderedRows(without=("bits", "ordered", "specials")),
    x=Between("rows groupCount*each", -16, 16),
    biasOptional=Optional(Between("groupCount*each", 0, 1), dtype="x"),
    groupCount=OneOf(8, 1, 2, 4, up_to=2048),
    kGroup=AnyNumber(lambda groupCount: [-(-groupCount // 2), 1, groupCount]),
    k=AnyNumber(lambda kGroup, each: [min(k, kGroup * each) for k in (8, 1, 2, 6, 33)]),
    groupSelectMode=[1, 0],
    renorm=[0],
    normType=[1, 0],
    outFlag=[True, False],
    routedScalingFactor=[2.5, 1.0],
    eps=[1e-20, 1e-2],
    yOut=Operand("rows k", dtype="x"),
    expertIdxOut=Operand("rows k", dtype="int32"),
    outOut=Operand("rows groupCount*each", dtype="float32", is_scratch=lambda outFlag: not outFlag),
    sizes={
        "each": Size(usual=(32,), promised_from=lambda: 3, affordable=256, whole=True),
        "rows": Size(whole=True, affordable=1031),
    },
    conditions=[
        Condition(
            "kGroup is outside 1 to groupCount",
            lambda kGroup, groupCount: 1 <= kGroup <= groupCount,
            "kGroup",
        ),
        Condition(
            "the chosen groups do not hold k experts", lambda k, kGroup, each: 1 <= k <= kGroup * each, "k"
        ),
        Condition(
            "the groups hold over 2,048 experts, each padded to 32",
            lambda groupCount, each: -(-each // 32) * groupCount <= 64,
        ),
    ],
)
def moe_gating_top_k(
    x: Value,
    biasOptional: Any,
    kGroup: int,
    groupCount: int,
    groupSelectMode: int,
    normType: int,
    routedScalingFactor: float,
    eps: float,
    dtypes: dict[str, str],
) -> Any:
    """The page keeps the bias in y and out, and always divides. torch_npu's documents do neither."""
    weights = np.exp(x - x.max(1, keepdims=True))
    plain = sigmoid(x) if normType else weights / weights.sum(1, keepdims=True)
    scores = plain if biasOptional is None else plain + biasOptional
    if not np.isfinite(scores.magnitude).all():
        return None

    def weighted(
        source: Any, divides: bool, y: Array, experts: Array, *others: Array
    ) -> Iterator[Breach | None]:
        own = np.take_along_axis(source, experts.clip(0, x.shape[1] - 1), 1)
        own = stored(
            (own / (own.sum(1, keepdims=True) + eps) if divides else own) * routedScalingFactor, dtypes["x"]
        )
        yield near("wrong-value", "the weight of the expert", y, own.centre, own.radius)

    def normed(source: Value, y: Array, experts: Array, out: Array) -> Iterator[Breach | None]:
        own = stored(source, "float32")
        yield near("wrong-value", "the score of the expert", out, own.centre, own.radius)

    readings = [(plain, bool(normType)), (plain, True), (scores, True)]
    return (
        either(*(Tested(functools.partial(weighted, *each)) for each in readings)),
        _best(scores, groupCount, kGroup, 1 + groupSelectMode),
        either(*(Tested(functools.partial(normed, each)) for each in (plain, scores))),
    )


def _is_range(ends: Shape, count: int) -> bool:
    return len(ends) == 2 and 0 <= ends[0] < ends[1] <= count


class _AllChoices(OneOf):
    def uses(self) -> tuple[str, ...]:
        return ("rows", "k")


@operator(
    "MoeInitRoutingV3",
    family="routing",
    rows=Moved(),
    x="rows h",
    expertIdx=Indices("rows k", below="expertNum", dtype="int32"),
    scaleOptional=Optional("rows", dtype="float32"),
    offsetOptional=Null(),
    activeNum=_AllChoices(lambda rows, k: [rows * k]),
    expertCapacity=[0],
    expertNum=OneOf(8, 1, 3, 64, 256, up_to=10240),
    dropPadMode=[0],
    expertTokensNumType=[1],
    expertTokensNumFlag=[True],
    quantMode=[-1],
    activeExpertRangeOptional=Drawn(
        lambda choose, expertNum: choose.pick([(0, expertNum), (expertNum // 3, expertNum // 2 + 1)])
    ),
    rowIdxType=[0, 1],
    expandedXOut=Operand("rows*k h", dtype="x"),
    expandedRowIdxOut=Operand("rows*k", dtype="int32"),
    expertTokensCountOrCumsumOut=Operand(
        lambda activeExpertRangeOptional: np.diff(activeExpertRangeOptional).tolist(), dtype="int64"
    ),
    expandedScaleOut=Operand(
        "rows*k",
        dtype="float32",
        is_scratch=lambda absent, dtypes: "scaleOptional" in absent or dtypes["x"] == "int8",
    ),
    sizes={"k": Size(usual=(8,), affordable=16)},
    conditions=[
        Condition(
            "the active experts are no range of the experts",
            lambda activeExpertRangeOptional, expertNum: _is_range(
                activeExpertRangeOptional or (), expertNum
            ),
            "activeExpertRangeOptional",
        )
    ],
    judged={"exact": True},
)
def moe_init_routing(
    x: Array, expertIdx: Array, scaleOptional: Any, activeExpertRangeOptional: Any, rowIdxType: int, k: int
) -> Any:
    """The tokens of one expert may come in any order. As in torch_npu, choice n belongs to token n // k."""
    experts, (start, end) = expertIdx.reshape(-1), activeExpertRangeOptional
    is_active = (start <= experts) & (experts < end)
    wanted = np.sort(experts[is_active])

    def choices(rows: Array) -> Array:
        """For each row of the result, the place in expertIdx that it stands for."""
        if rowIdxType:
            return rows[: wanted.size]
        return np.flatnonzero(is_active)[np.argsort(rows[is_active])]

    def mapped(expanded: Array, rows: Array, *others: Array) -> Iterator[Breach | None]:
        if not rowIdxType:
            yield everywhere(
                "wrong-index", "-1 for an expert that is not active", is_active | (rows == -1), rows
            )
        own = rows[: wanted.size] if rowIdxType else rows[is_active]
        yield in_range(own, experts.size if rowIdxType else wanted.size)
        yield none_twice(own, 0)
        found = experts[choices(rows)]
        yield everywhere("wrong-index", "the experts in ascending order", found == wanted, found)

    def moved(source: Array, place: int, *outputs: Array) -> Iterator[Breach | None]:
        found, tokens = outputs[place][: wanted.size], choices(outputs[1]).clip(0, experts.size - 1) // k
        yield everywhere(
            "wrong-value", "the element that its index names", same(found, source[tokens]), found
        )

    return (
        Tested(functools.partial(moved, x, 0), wanted.size * x.shape[1]),
        Tested(mapped, wanted.size if rowIdxType else None),
        np.bincount(wanted - start, minlength=end - start),
        Tested(functools.partial(moved, scaleOptional, 3), wanted.size),
    )


class _Tolerance(OneOf):
    optional = True


@operator(
    "Sinkhorn",
    family="routing",
    rows=OrderedRows(without=("close", "bits", "ordered", "specials")),
    cost=Between("rows n", 0, 1),
    tol=_Tolerance(1e-4, None, 1e-2, 1.0),
    p=Operand("rows n", dtype="cost"),
    sizes={"rows": Size(promised=10000), "n": Size(promised=1024)},
)
def sinkhorn(cost: Value, tol: float | None, rows: int, n: int) -> Any:
    """Where rounding decides whether a round is the last, the result may be that of any such round."""
    if not (np.abs(cost.centre - 0.5) <= 0.5).all():
        return None
    kernel: Any = np.exp(cost)
    by_column, ends, limit = cost.lifted(np.ones(n)), [], 1e-4 if tol is None else tol
    for turn in range(_ROUNDS):
        by_row = 1 / (rows * ((by_column * kernel).sum(1, keepdims=True) + 1e-8))
        before, by_column = by_column, 1 / (n * ((by_row * kernel).sum(0) + 1e-8))
        change = abs(before - by_column).mean()
        if change.centre - change.radius <= limit or turn == _ROUNDS - 1:
            p = by_column * kernel * by_row
            ends += [p.centre - p.radius, p.centre + p.radius]
        if change.centre + change.radius < limit:
            break
    low, high = np.min(ends, 0), np.max(ends, 0)
    return Value((low + high) / 2, (high - low) / 2, cost.arithmetic)


@dataclass(frozen=True)
class _Instances(Operand):
    """Each row holds how many instances an expert has, and then their numbers."""

    GUARDS_MEMORY: ClassVar[bool] = True

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        counts = 1 + stream.below(max(shape[1] - 1, 1), shape[0])
        numbers = stream.shuffled(np.arange(shape[0] * (shape[1] - 1))).reshape(shape[0], shape[1] - 1)
        return convert(np.column_stack([counts, numbers]), dtype)

    def holds(self, values: Array, known: Known) -> bool:
        return values.dtype.kind in "iu" and bool(
            ((values[:, 0] > 0) & (values[:, 0] < values.shape[1])).all()
        )

    def fitted(self, values: Array, known: Known) -> Array:
        return (
            values
            if self.holds(values, known)
            else self.draw(values.dtype.name, values.shape, known, Stream("table"))
        )


class _IndexInputs(ShortenedInputs):
    def value_sets(self, typing: Typing, level: Level) -> dict[str, Problems]:
        """No input takes designed rows."""
        shapes = [(1, 1), (5, 3), (67, 8), (512, 16)] * by_level(level, 3, 12, 48)
        return {"random": lambda stream: (self.draw(typing, shape, stream, stream) for shape in shapes)}


def _in_turn(experts: Array, table: Array, turns: Array) -> Any:
    return table[experts, 1 + turns % table[experts, 0]], None


def _by_choice(expertIds: Array, eplbTable: Array, balanceMode: int) -> Any:
    """The page's i is both a token and a place in expertIds. The vendor's kernel takes the token."""
    return (
        _in_turn(expertIds, eplbTable, np.arange(expertIds.size).reshape(expertIds.shape))
        if balanceMode
        else None
    )


@operator(
    "MoeUpdateExpert",
    family="routing",
    expertIds=Indices("rows k", below="experts"),
    eplbTable=_Instances("experts f", dtype="int32"),
    expertScalesOptional=Null(),
    pruningThresholdOptional=Null(),
    activeMaskOptional=Null(),
    worldSize=AnyNumber(8, 2, 7, 768),
    localRankId=Follows(
        "rows", lambda choose, worldSize: worldSize - 1 - choose.integer(0, max(worldSize - 1, 0))
    ),
    balanceMode=[0, 0, 1],
    balancedExpertIds=Operand("rows k", dtype="expertIds"),
    balancedActiveMask=Operand("rows k", dtype="bool", is_scratch=lambda: True),
    sizes={
        "rows": Size(promised=512),
        "k": Size(promised=16),
        "experts": Size(promised=1024, drawn=lambda choose, k: max(k, choose.pick((8, 1, 33, 256)))),
        "f": Size(
            drawn=lambda choose, worldSize, experts: (
                1 + min(choose.pick((3, 1, 7, 768)), max(worldSize, 1), max(1024 // experts, 1))
            )
        ),
    },
    conditions=[
        Condition(
            "eplbTable has room for no instance, or for more than there are ranks",
            lambda f, worldSize: 2 <= f <= worldSize + 1,
            "eplbTable",
        ),
        Condition(
            "localRankId is no rank of a world of 2 to 768",
            lambda localRankId, worldSize, balanceMode: (
                balanceMode or (2 <= worldSize <= 768 and 0 <= localRankId < worldSize)
            ),
            "localRankId",
        ),
        Condition(
            NOT_OFFERED,
            lambda k, experts, f, worldSize: k <= experts <= 1024 // (f - 1) and 2 <= worldSize <= 768,
        ),
    ],
    judged={"exact": True, "alternatives": [Alternative(_by_choice)]},
)
def moe_update_expert(
    expertIds: Array, eplbTable: Array, localRankId: int, worldSize: int, balanceMode: int
) -> Any:
    """The page's code for pruning keeps just what its text prunes, so no call prunes."""
    counts = eplbTable[expertIds, 0].astype(np.int64)
    if balanceMode:
        return _in_turn(expertIds, eplbTable, np.arange(len(expertIds))[:, None])
    return _in_turn(expertIds, eplbTable, localRankId // -(-worldSize // counts))


RECORDS = [
    *(sparing(each, OrderedInputs) for each in (moe_gating_top_k, moe_init_routing, sinkhorn)),
    sparing(moe_update_expert, _IndexInputs),
]
