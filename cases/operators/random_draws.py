"""The records that fill a tensor with draws from a distribution."""

from __future__ import annotations

import functools
import math
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.call import Shape
from cases.abi.dtypes import DTYPES, Array, convert
from cases.declaring.attributes import AnyNumber, Follows, Limited
from cases.declaring.condition_texts import OUT_OF_REACH, WRONG_OUT_SHAPE, not_allowed_text
from cases.declaring.domains import Operand
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.predicates import everywhere
from cases.declaring.shorthands import Dtypes
from cases.declaring.sizes import Known, Size
from cases.declaring.truths import Tested
from cases.families import distributions as laws
from cases.families.distributions import Tests, fingerprints, fits, limits, step
from cases.families.generating import Overwritten
from cases.families.seeded import Activations, Parameters, Seeded, allowed, seeded
from cases.inputs.broadcasting import common_shape
from cases.inputs.randomness import Chooser, Stream
from cases.messages import join_names, msg
from cases.operators.random import CHANCES, IS_A_CHANCE

_fills = functools.partial(seeded, self=Overwritten("*s"))
_IN_ORDER = 16  # of a row's draws without replacement, so many are held to their distribution


def _bernoulli(prob: Any, s: Shape, dtypes: Dtypes) -> Tested | None:
    """A tensor gives each element a chance of its own."""
    prob = np.asarray(prob, np.float64)
    if not ((prob >= 0) & (prob <= 1)).all():
        return None

    def tests(out: Array) -> Tests:
        yield everywhere("random-range", "0 or 1", (out == 0) | (out == 1), out)
        own = np.where(ones := out == 1, prob, 1 - prob)
        yield everywhere("random-impossible", "a value whose chance is not 0", own > 0, out)
        if prob.ndim:
            yield laws.categories(
                np.where(ones, 0, prob), own, max(step(dtypes["self"]), step(dtypes["prob"]))
            )
        else:
            yield laws.coins("ones", ones, float(prob), dtypes["self"])

    return Tested(tests, fingerprints=fingerprints(np.maximum(prob, 1 - prob).reshape(-1), math.prod(s)))


_bernoullis = functools.partial(_fills, formula=_bernoulli, out=Operand("*s", dtype="self"))


def _starts(whole: list[Any], others: list[Any]) -> AnyNumber:
    """Of a range. An integer dtype gets only whole numbers."""

    def values(dtypes: Dtypes) -> list[Any]:
        starts = whole if DTYPES[dtypes["self"]].is_whole else [*whole, *others]
        return [each for each in starts if fits(dtypes["self"], each, each + 1, without_gaps=True)]

    return AnyNumber(values)


def _uniform_ends(low: float, dtypes: Dtypes) -> list[float]:
    spans = (100, 3, 0, 1e4) if DTYPES[dtypes["self"]].is_whole else (1, 3, 0.3, 0, 1e4)
    return [float(low + span) for span in spans if fits(dtypes["self"], low + span, span)] or [low]


def _uniform(low: float, high: float, s: Shape, dtypes: Dtypes) -> Tested | None:
    if not fits(dtype := dtypes["self"], low, high, high - low):
        return None

    def tests(out: Array) -> Tests:
        yield from laws.uniform(out, low, high, dtype)
        yield everywhere(
            "open-end-reached", "a draw below to", (out != np.float64(high)) | (low == high), out
        )

    likeliest = 2 * laws.uniform_slack(low, high, dtype) / (high - low) if low < high else 1
    return Tested(tests, fingerprints=fingerprints(likeliest, math.prod(s)))


_UNIFORM = _fills(
    "Uniform UniformTensor",
    _uniform,
    low=_starts([0.0, -1.0, 2.0, 101.0, -1000.0], [-0.1]),
    high=AnyNumber(_uniform_ends),
    conditions=[
        allowed("from", lambda low, high: low <= high, "empty-range"),
        Condition(OUT_OF_REACH, lambda low, high, dtypes: fits(dtypes["self"], low, high, high - low)),
    ],
)


def _whole_ends(low: int, dtypes: Dtypes) -> list[int]:
    ends = (low + count for count in (10, 2, 1, 3, 128, 1000, 2**20, 2**31 - 1, 2**40))
    return [end for end in ends if fits(dtypes["self"], end - 1, without_gaps=True)]


def _whole_numbers(low: int, high: int, s: Shape, dtypes: Dtypes) -> Tested | None:
    if not fits(dtype := dtypes["self"], low, high - 1):
        return None
    likeliest = 1 / (high - low) if fits(dtype, low, high - 1, without_gaps=True) else 1
    return Tested(
        lambda out: laws.whole_numbers(out, low, high - 1, dtype),
        fingerprints=fingerprints(likeliest, math.prod(s)),
    )


_RANDOM = _fills(
    "Random RandomTensor",
    _whole_numbers,
    Seeded(examples=[((2**17,), {}), ((2**17,), {"high": 1000})]),
    low=_starts([0, 1, -5, 10, 100, -128, 2**24 + 1], []),
    high=AnyNumber(_whole_ends),
    conditions=[
        allowed("from", lambda low, high: low < high, "empty-range"),
        allowed("to", lambda high, dtypes: fits(dtypes["self"], high - 1), "range-end"),
        Condition(OUT_OF_REACH, lambda low, dtypes: fits(dtypes["self"], low)),
    ],
) + _fills(
    "RandomWithoutFromTo RandomWithoutFromToTensor",
    lambda s, dtypes: _whole_numbers(0, limits(dtypes["self"], without_gaps=True)[1] + 1, s, dtypes),
    Seeded(examples=[((2**17,), {})]),
)


def _normal(mean: Any, std: Any, s: Shape, dtypes: Dtypes) -> Tested | None:
    dtype = dtypes.get("out") or dtypes["self"]
    mean, std = (np.asarray(each, np.float64) for each in (mean, std))
    reach = laws.FARTHEST * std
    if not (math.prod(s) and std.min() >= 0 and fits(dtype, np.min(mean - reach), np.max(mean + reach))):
        return None
    likeliest = laws.normal_slack(mean, dtype) / std + 2 * step(dtype)
    return Tested(
        lambda out: laws.normal(out, mean, std, dtype),
        fingerprints=fingerprints(np.broadcast_to(likeliest, s).reshape(-1), math.prod(s)),
    )


def _is_whole(dtypes: Dtypes) -> bool:
    return "self" in dtypes and DTYPES[dtypes["self"]].is_whole


def _means(shape: str) -> Operand:
    return Parameters(shape, usual=(-1, 1))


def _deviations(shape: str, **options: Any) -> Operand:
    return Parameters(shape, 0, usual=(1, 4), **options)


# An integer dtype must hold the tails, since a cast from outside its range is undefined.
_MEAN = AnyNumber(lambda dtypes: (60.0, 64.5) if _is_whole(dtypes) else (0.0, 1.0, -3.5, 100.0))
_STD = Limited(
    lambda dtypes: (6.0, 1.0, 0.0) if _is_whole(dtypes) else (1.0, 0.02, 3.0, 0.0, 1000.0),
    beyond=(-1e-6, -1.0),
)
_HAS_A_STD = Condition(not_allowed_text("std"), lambda std: std >= 0)
_normals = functools.partial(seeded, formula=_normal, shares_kernel=True)
_NORMAL = [
    *_fills(
        "Normal NormalTensor",
        _normal,
        mean=_MEAN,
        std=_STD,
        conditions=[allowed("std", lambda std: std >= 0, "negative-std")],
    ),
    *_normals("NormalFloatFloat", mean=_MEAN, std=_STD, out=Overwritten("*s"), conditions=[_HAS_A_STD]),
    *_normals("NormalFloatTensor", mean=_MEAN, std=_deviations("*s"), out=Operand("*s", dtype="std")),
    *_normals(
        "NormalTensorFloat",
        mean=_means("*m"),
        std=_STD,
        out=Overwritten("*s", dtype="mean"),
        sizes={
            "s": Size(drawn=lambda choose, m: choose.pick([m, m, (3, *m) if len(m) < 4 else m]), follows=True)
        },
        conditions=[
            _HAS_A_STD,
            Condition(WRONG_OUT_SHAPE, lambda m, s: common_shape([m, s]) == s, "out", "out-shape"),
        ],
    ),
    *seeded(
        "NormalTensorTensor",
        _normal,
        mean=_means("#s"),
        std=_deviations("#s", dtype="mean", misfit="broadcast"),
        out=Operand("*s", dtype="mean"),
    ),
]


def _exponential(rate: float, count: int, dtypes: Dtypes) -> Tested | None:
    if not fits(dtype := dtypes["self"], laws.LONGEST / rate):
        return None
    likeliest = 2 * rate * laws.working(dtype).smallest_normal + 4 * step(dtype)
    return Tested(lambda out: laws.exponential(out, rate, dtype), fingerprints=fingerprints(likeliest, count))


_EXPONENTIAL = _fills(
    "SimThreadExponential",
    _exponential,
    count=Follows("s", lambda s: math.prod(s)),
    rate=Limited(1.0, 0.5, 10.0, 1e-3, 300.0, beyond=(0.0, -1.0)),
    conditions=[
        allowed("lambda", lambda rate: rate > 0),
        allowed("count", lambda count, s: count == math.prod(s)),
    ],
)


def _longest_permutation(dtype: str) -> float:
    return float(limits(dtype, without_gaps=True)[1] + 1)


def _permutation(n: int, dtypes: Dtypes) -> Tested | None:
    if n > _longest_permutation(dtypes["out"]):
        return None
    return Tested(laws.shuffled, fingerprints=fingerprints(1 / np.arange(n, 0, -1), n))


_RANDPERM = seeded(
    "Randperm",
    _permutation,
    Seeded(examples=[((2**18,), {})], longest=_longest_permutation),
    n=Follows("length", lambda length: length),
    out=Overwritten("length"),
    conditions=[
        allowed("n", lambda n: n >= 0),
        Condition(WRONG_OUT_SHAPE, lambda n, length: n == length, "out"),
        Condition(OUT_OF_REACH, lambda n, dtypes: n <= _longest_permutation(dtypes["out"])),
    ],
)


class _Weights(Parameters):
    """They rise along a row, so that draws which ignore them show in the quantiles."""

    def draw(self, dtype: str, shape: Shape, known: Known, stream: Stream) -> Array:
        rising = super().draw("float32", shape, known, stream) * np.linspace(1, 4, math.prod(shape[-1:]))
        return self.fitted(convert(rising.reshape(shape), dtype), known)

    def holds(self, values: Array, known: Known) -> bool:
        return super().holds(values, known) and not _too_few(values, known).any()

    def fitted(self, values: Array, known: Known) -> Array:
        values = super().fitted(values, known)
        return np.where(_too_few(values, known) & (values == 0), np.ones((), values.dtype), values)


def _too_few(weights: Array, known: Known) -> Array:
    """The rows that cannot give so many draws."""
    if not weights.ndim:
        return np.asarray(False)
    needed = 1 if known["replacement"] else known["numsamples"]
    return np.asarray(np.count_nonzero(weights, -1, keepdims=True) < needed)


_WEIGHTS = _Weights("*rows c", 0, usual=(0.02, 1))


def _sample_count(choose: Chooser, rows: Shape, c: int, replacement: bool) -> int:
    room = max(2**14 // max(math.prod(rows), 1), 2) if replacement else max(c, 1)
    return min(choose.pick((2, 1, 5, 64, c // 2 + 1, max(c, 1))), room)


def _multinomial(self: Array, c: int, numsamples: int, replacement: bool, dtypes: Dtypes) -> Tested | None:
    if not _WEIGHTS.holds(self, {"numsamples": numsamples, "replacement": replacement}):
        return None
    weights = self.astype(np.float64).reshape(-1, c)
    weights /= weights.sum(1, keepdims=True)

    def tests(out: Array) -> Tests:
        yield everywhere("wrong-index", "the index of a category", (out >= 0) & (out < c), out)
        picks = out.reshape(-1, numsamples)
        own, below = (np.take_along_axis(each, picks, 1) for each in (weights, weights.cumsum(1) - weights))
        yield everywhere(
            "random-impossible", "a value whose chance is not 0", own.reshape(out.shape) > 0, out
        )
        if not replacement:
            order = np.sort(out)
            is_new = np.diff(order, prepend=-1) > 0
            yield everywhere("random-repeat", "a new index, in the sorted result", is_new, order)
            below, own = _among_the_rest(*(each[:, :_IN_ORDER] for each in (picks, below, own)))
        yield laws.categories(below, own, 2 * step(dtypes["self"]) + c * 2.0**-24)

    most = weights.max(1, keepdims=True)
    gone = most * np.arange(numsamples) * (not replacement)
    return Tested(
        tests, fingerprints=fingerprints((most / np.maximum(1 - gone, most)).reshape(-1), gone.size)
    )


def _among_the_rest(picks: Array, below: Array, own: Array) -> tuple[Array, Array]:
    """The chances, given the earlier draws of the row. As in torch, a row lists its draws in their order."""
    rest, below = 1 - own.cumsum(1) + own, below.copy()
    for k in range(picks.shape[1] - 1):
        below[:, k + 1 :] -= own[:, k, None] * (picks[:, k, None] < picks[:, k + 1 :])
    is_known = rest > 2**-30  # the subtraction leaves no digits of a smaller rest
    return (below / rest)[is_known], (own / rest)[is_known]


_MULTINOMIAL = seeded(
    "Multinomial MultinomialTensor",
    _multinomial,
    Seeded(
        examples=[
            ((2**12, 9), {"numsamples": 64, "replacement": True}),
            ((2**16, 9), {"numsamples": 3, "replacement": False}),
            ((2**16, 5), {"numsamples": 1, "replacement": False}),
            ((1000,), {"numsamples": 2**16, "replacement": True}),
        ]
    ),
    self=_WEIGHTS,
    numsamples=Follows("c", _sample_count),
    replacement=[True, False],
    out=lambda rows, numsamples: (*rows, numsamples),
    sizes={"rows": Size(ranks=range(2))},
    conditions=[
        allowed(
            "numsamples",
            lambda numsamples, replacement, c: numsamples > 0 and (replacement or numsamples <= c),
            "sample-count",
        ),
        Condition(msg("there are more than 2^24 categories"), lambda c: c <= 2**24, "self", "category-count"),
    ],
)


def _rrelu(
    self: Any,
    drawn: Array | None,
    lower: float,
    upper: float,
    training: bool,
    s: Shape,
    t: Shape,
    dtypes: Dtypes,
) -> Any:
    if s != t or not lower <= upper:
        return None
    x, dtype = self.centre, dtypes["self"]
    # A subnormal may be flushed before it is compared.
    is_positive, is_drawn = x >= laws.working(dtype).smallest_normal, x <= 0

    def tests(*outputs: Array) -> Tests:
        noise = outputs["out" not in dtypes]
        yield everywhere("wrong-noise", "1 for a positive element", ~is_positive | (noise == 1), noise)
        yield from laws.uniform(noise[is_drawn], lower, upper, dtype)

    likeliest = 2 * laws.uniform_slack(lower, upper, dtype) / (upper - lower) if lower < upper else 1
    noise = Tested(tests, fingerprints=fingerprints(np.where(is_drawn, likeliest, 1).reshape(-1), x.size))
    if not training:
        out = np.where(x > 0, self, self * ((self.lifted(lower) + upper) / 2))
    elif drawn is None:
        out = None
    else:  # the product may take a slope before it is rounded for noise
        slopes = self.lifted(drawn.astype(np.float64).reshape(s))
        slopes = replace(slopes, radius=laws.working(dtype).ulps(slopes.centre), grain=None)
        out = np.where(x > 0, self, self * slopes)
    return (noise, out) if "out" in dtypes else (out, noise)


_RRELU = seeded(
    "RReluWithNoise",
    _rrelu,
    self=Activations("*s"),
    noise=Overwritten("*t", dtype="self", is_scratch=lambda training: not training),
    lower=Limited(0.125, 0.1, 0.0, 0.25),
    upper=Limited(1 / 3, 0.9, 0.25, 3.0),
    training=[True, True, False],
    out=Operand("*s", dtype="self"),
    sizes={"t": Size(drawn=lambda s: s, ranks=range(33), follows=True)},
    conditions=[
        Condition(
            msg("noise has fewer elements than self"), lambda s, t: math.prod(s) <= math.prod(t), "noise"
        ),
        Condition(
            msg("{names} differ in shape", names=join_names(("self", "noise"), " and ")), lambda s, t: s == t
        ),
        Condition(msg("lower is above upper"), lambda lower, upper: lower <= upper),
    ],
    judged={"follows": "noise"},
)

RECORDS: list[Operator] = [
    *_bernoullis("Bernoulli", prob=CHANCES, conditions=[IS_A_CHANCE]),
    *_bernoullis("BernoulliTensor", prob=Parameters("*s", 0, 1, usual=(0, 1), rare=(0, 1))),
    *(*_UNIFORM, *_RANDOM, *_NORMAL, *_EXPONENTIAL, *_RANDPERM, *_MULTINOMIAL, *_RRELU),
]
