"""The operators that choose a language model's next token. Their random numbers are inputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import Array, convert
from cases.declaring.attributes import OneOf
from cases.declaring.domains import Between, Indices, Operand, Optional
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.predicates import everywhere
from cases.declaring.record import operator
from cases.declaring.shorthands import not_empty
from cases.declaring.sizes import Known, Size
from cases.declaring.sparing import sparing
from cases.declaring.truths import Breach, Tested
from cases.inputs.ordered_rows import OrderedRows
from cases.inputs.randomness import Stream
from cases.operators.sort import OrderedInputs, in_range
from oracles.bounds import Arithmetic, Value

_LOGITS = Between("b v", -30, 30)  # no probability underflows
_ALIKE = 2.0**-16  # logits that are closer may get the same probability in float32
_SHARED: dict[str, Any] = {
    "family": "sort",
    "along": "v",
    "rows": OrderedRows(without=("bits", "specials")),
    "examples": [((2, 32000), {}), ((1, 151936), {})],
    "sizes": {"b": Size(affordable=300), "v": Size(promised=2**20, affordable=151936)},
    "judged": {"exact": True},
}


@dataclass(frozen=True)
class _Shares(Between):
    """Each row gets one of these."""

    values: Sequence[float] = (0.9, 0.5, 0.99, 0.1, 0.75, 1.0)

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        return convert(stream.choices(np.array(self.values), int(np.prod(shape))).reshape(shape), dtype)


@dataclass(frozen=True, kw_only=True)
class _Counts(Indices):
    """From `least` up to the limit itself."""

    least: int = 1

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        usual = np.array([0, 2, 5, 50, 1024, 1025, known["v"] // 2, known["v"], known["v"] + 1])
        return self.fitted(convert(stream.choices(usual, int(np.prod(shape))).reshape(shape), dtype), known)

    def holds(self, values: Array, known: Known) -> bool:
        return bool((self.fitted(values, known) == values).all())

    def fitted(self, values: Array, known: Known) -> Array:
        return convert(convert(values.real, "int64").clip(self.least, self._ends(known)), values.dtype.name)


def _nucleus(descending: Array, p: Array) -> tuple[Array, Array]:
    """The fewest and the most of each row's first elements whose probabilities together reach p."""
    weights = np.exp(Value.of(descending, Arithmetic()) - descending[:, :1])
    chances = weights / weights.sum(1, keepdims=True)
    # A kernel may add them up from either end, so each partial sum has the error of the whole.
    error = chances.sum(1, keepdims=True).radii + 2.0**-23
    before = chances.centre.cumsum(1) - chances.centre
    least, most = (np.maximum((before + sign * error < p[:, None]).sum(1), 1) for sign in (1, -1))
    return least, most


def _is_defined(logits: Array) -> bool:
    return bool(logits.size and np.isfinite(logits.max(1)).all())


def _kept(out: Array, logits: Array, least: Array, most: Array) -> Iterator[Breach | None]:
    yield everywhere("wrong-value", "the logit or -inf", (out == logits) | (out == -np.inf), out)
    count, live = ((each > -np.inf).sum(1) for each in (out, logits))
    holds = (np.minimum(least, live) <= count) & (count <= most)
    yield everywhere("wrong-count", "as many logits as k and p keep", holds, count)


@operator(
    "ApplyTopKTopP",
    logits=_LOGITS,
    p=_Shares("b", 0, 1, (0.0, *_Shares.values), dtype="logits", optional=True),
    k=_Counts("b", below="v", dtype="int32", optional=True),
    out=Operand("b v", dtype="logits"),
    conditions=[Condition("p and k are both NULL", lambda absent: len(absent) < 2)],
    **_SHARED,
)
def apply_top_k_top_p(logits: Array, p: Array | None, k: Array | None, v: int) -> Any:
    """All that equal the kth stay. The page's sort is stable, so p drops the earlier of two equal logits."""
    if not _is_defined(logits):
        return None
    order = np.argsort(logits, 1, kind="stable")[:, ::-1]
    descending = np.take_along_axis(logits, order, 1)
    if k is not None:
        descending[descending < np.take_along_axis(descending, k[:, None] - 1, 1)] = -np.inf
    live = (descending > -np.inf).sum(1)
    least, most = (live, live) if p is None else np.minimum(_nucleus(descending, p), live)

    def tests(out: Array) -> Iterator[Breach | None]:
        yield from _kept(out, logits, least, most)
        stays = np.take_along_axis(out, order, 1) > -np.inf
        holds = stays == (np.arange(v) < stays.sum(1, keepdims=True))
        yield everywhere("wrong-index", "only the largest logits kept, by rank", holds, order)

    return Tested(tests)


def _sample(
    logits: Array, topK: Array, topP: Array, q: Any, minPs: Any, eps: float, ksMax: int, v: int
) -> Any:
    """The nth of q goes with the nth kept logit. Those are in descending order if k or p applies."""
    if not _is_defined(logits) or (q is not None and not (q + eps > 0).all()):
        return None
    places, descending = np.arange(v), np.sort(logits, 1)[:, ::-1].astype(np.float64)
    has_k = (topK >= 1) & (topK <= min(v, ksMax))
    k = np.where(has_k, topK, v)
    nucleus = _nucleus(np.where(places < k[:, None], descending, -np.inf), topP)
    least, most = np.where(topP < 1, np.minimum(nucleus, k), k)
    floor = np.zeros(len(k)) if minPs is None else minPs.clip(0, 1)
    margins = descending - descending[:, :1] - np.log(floor)[:, None]
    least = np.minimum(least, np.maximum((margins > _ALIKE).sum(1), 1))
    most = np.minimum(most, np.where(floor < 1, (margins > -_ALIKE).sum(1), 1))
    is_sorted = has_k | (topP < 1) | (q is None) | (floor >= 1)
    candidates = np.where(is_sorted[:, None], descending, logits)
    scores = candidates - (0 if q is None else np.log(q + np.float64(eps)))
    sure = np.where(places < least[:, None], scores, -np.inf).max(1, keepdims=True)
    may_win = (places < most[:, None]) & (
        scores >= np.maximum(np.maximum.accumulate(scores, 1), sure) - _ALIKE
    )

    def chosen(index: Array, *others: Array) -> Iterator[Breach | None]:
        yield in_range(index, v)
        own = np.take_along_axis(logits, index[:, None], 1)
        meant = np.where(is_sorted[:, None], np.abs(candidates - own) <= _ALIKE, places == index[:, None])
        # With min-p alone, a doubt about one logit moves the places of all later ones.
        is_kept = own[:, 0] >= descending[np.arange(len(k)), most - 1]
        holds = np.where(is_sorted | (floor == 0), (may_win & meant).any(1), is_kept)
        yield everywhere("wrong-index", "the kept logit with the best score", holds, index)

    def filtered(index: Array, out: Array, *others: Array) -> Iterator[Breach | None]:
        yield from _kept(out, logits, least, most)
        found = np.sort(out, 1)[:, ::-1]
        holds = (found == -np.inf) | (found >= descending - _ALIKE)
        yield everywhere("wrong-index", "only the largest logits kept, by rank", holds, found)

    return {"logitsSelectIdx": Tested(chosen), "logitsTopKPSelect": Tested(filtered)}


def _sampling(c_name: str, least: int) -> Operator:
    return operator(
        c_name,
        logits=_LOGITS,
        topK=_Counts("b", below=lambda: 2**31 - 1, least=least, dtype="int32"),
        topP=_Shares("b", 2.0**-14, 2, dtype="logits"),
        q=Optional(Between("b v", 2.0**-10, 16), dtype="float32"),
        minPs=_Shares("b", 0, 1, (0.0, 0.05, 0.5, 0.0, 1.0), dtype="logits", optional=True),
        eps=[1e-8, 1e-3],
        isNeedLogits=[True, False],
        topKGuess=OneOf(32, 1, 1024, up_to=2**31 - 1),
        ksMax=[1024, 8, 64],
        inputIsLogits=[True],
        isNeedSampleResult=[False],
        logitsSelectIdx=Operand("b", dtype="int64"),
        logitsTopKPSelect=Operand("b v", dtype="float32", is_scratch=lambda isNeedLogits: not isNeedLogits),
        logitsIdx=Operand("b v", dtype="int64", is_scratch=lambda: True),
        logitsSortMasked=Operand("b v", dtype="float32", is_scratch=lambda: True),
        defaults={"minPs": None, "ksMax": 1024},
        conditions=[not_empty("v")],
        **_SHARED,
    )(_sample)


_SAMPLERS = _sampling("TopKTopPSample", 1), _sampling("TopKTopPSampleV2", 0)
RECORDS = [sparing(each, OrderedInputs) for each in (apply_top_k_top_p, *_SAMPLERS)]
