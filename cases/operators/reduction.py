"""The records of the family reduction, but for the products."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import COMPLEX, DTYPES, FLOATS, Array
from cases.declaring.attributes import Axes
from cases.declaring.domains import Operand
from cases.declaring.formula import Alternative
from cases.declaring.named_shapes import Condition
from cases.declaring.operator import Operator
from cases.declaring.record import operator
from cases.declaring.shorthands import Dtypes, without_result
from cases.declaring.sizes import ITEMS, by_name
from cases.families.reduction import sums, variances
from cases.families.reduction.extremes import Extremes
from cases.families.reduction.folding import DIM, FLAG, anywhere, folded, reduction, stated_rules
from cases.inputs import model_shapes
from cases.inputs.compared_rows import ExtremeRows, TruthRows
from cases.inputs.designed_rows import DesignedRows
from cases.inputs.summed_rows import LogSumExpRows, LogSumRows, MeanRows, SumRows, VarianceRows
from cases.rules.status_deviations.reduction import EMPTY_LOG_SUM
from oracles.bounds import Arithmetic, Value, kept_in_range, logsumexp, overflowed
from oracles.formats import FORMATS

_WITH_NOOP: dict[str, Any] = {
    "dim": Axes("s", unless="noop", may_be_empty=True),
    "takes": {"keepDim": FLAG, "noop": FLAG},
}
_NARROW_FLOATS = ("float16", "bfloat16", "float32")
_COUNTED = (Operand(folded, usual_dtype=lambda dtype: "int64" if dtype == "bool" else dtype),)
_SUM: dict[str, Any] = {"what": "the sum", "alternatives": sums.OTHER_TOTALS, "defined_for": DTYPES}
_MEAN: dict[str, Any] = {"what": "the mean", "alternatives": sums.OTHER_MEANS, "defined_for": DTYPES}

reduce_sum = reduction("ReduceSum", SumRows(), outputs=_COUNTED, **_SUM)(sums.total)
mean = reduction("Mean", MeanRows(), outputs=_COUNTED, **_MEAN)(sums.mean)
mean_v2 = reduction("MeanV2", MeanRows(), outputs=_COUNTED, **_WITH_NOOP, **_MEAN)(sums.mean)


@reduction(
    "ReduceNansum",
    SumRows(),
    outputs=_COUNTED,
    dim=Axes("s", may_be_empty=True),
    what="the sum",
    alternatives=sums.OTHER_NANSUMS,
    reach=lambda marks, self, dim: anywhere(marks & (self == self), dim),
)
def reduce_nansum(self: Any, dim: Shape, dtype: np.dtype[Any]) -> Any:
    return sums.total(sums.without_nan(self), dim, dtype)


def _log_of_a_stored_sum(store: Callable[..., Value], self: Value, dim: Shape) -> Any:
    """The page describes two steps, so the sum may be stored in the tensor's dtype between them."""
    return np.log(store(self.sum(dim), FORMATS[self.dtype])) if dim else None


@reduction(
    "ReduceLogSum",
    LogSumRows(),
    **_WITH_NOOP,
    what="the logarithm of the sum",
    defined_for=FLOATS,
    alternatives=[
        *(
            Alternative(functools.partial(_log_of_a_stored_sum, store))
            for store in (kept_in_range, overflowed)
        ),
        Alternative(lambda self, dim: None if self.size else self.centre.sum(dim), EMPTY_LOG_SUM),
    ],
)
def reduce_log_sum(self: Value, dim: Shape) -> Any:
    return np.log(self.sum(dim).settled()) if dim else self


@reduction(
    "LogSumExp",
    LogSumExpRows(),
    outputs=(Operand(folded, usual_dtype=lambda dtype: dtype if dtype in FLOATS else "float32"),),
    what="the logsumexp",
    defined_for=DTYPES.keys() - {"float64", *COMPLEX},
)
def log_sum_exp(self: Any, dim: Shape) -> Any:
    return logsumexp(self if isinstance(self, Value) else Value.of(self, Arithmetic()), dim)


def _moment(c_name: str, root: bool = False, with_mean: bool = False, correction: Any = None) -> Operator:
    return reduction(
        c_name,
        VarianceRows(),
        dim=Axes("s", optional=True, may_be_empty=True),
        takes={"correction": correction or variances.Correction(), "keepDim": FLAG},
        outputs=(Operand(folded),) * (2 if with_mean else 1),
        what=("the standard deviation" if root else "the variance", "the mean"),
        defined_for=_NARROW_FLOATS,
        alternatives=variances.alternatives(root, with_mean),
    )(variances.formula_of(variances.variance, root, with_mean))


_TRUTH: dict[str, Any] = {
    "outputs": (Operand(folded, usual_dtype=lambda dtype: "bool"),),
    "exact": True,
    "defined_for": DTYPES,
}


@reduction(
    "All", TruthRows(every=True), dim=Axes("s", may_be_empty=True), what="whether all are true", **_TRUTH
)
def all_true(self: Array, dim: Shape) -> Any:
    return (self != 0).all(dim)


@reduction("Any", TruthRows(every=False), what="whether any is true", **_TRUTH)
def any_true(self: Array, dim: Shape) -> Any:
    return (self != 0).any(dim)


def _extreme(c_name: str, outputs: str, int64_in_float32: str = "", **options: Any) -> Operator:
    extremes, index = Extremes(outputs), Operand(folded, usual_dtype=lambda dtype: "int64")
    return reduction(
        c_name,
        ExtremeRows(extremes.ends, ties="arg" in outputs),
        outputs=tuple(index if name.startswith("arg") else Operand(folded) for name in outputs.split()),
        needs_an_element=True,
        **options,
        **extremes.judged(int64_in_float32=int64_in_float32),
    )(extremes.formula)


# The records below take no dim, so their formulas are told which axes to fold.


def _over(axes: Callable[[Any], Shape], formula: Callable[..., Any]) -> Callable[..., Any]:
    def folding(self: Any, dtype: np.dtype[Any], dtypes: Dtypes) -> Any:
        if isinstance(self, list):
            if dtypes["self"] != dtypes["out"]:  # no page says whether the cast comes first or last
                return None
            shape = np.broadcast_shapes(*(item.shape for item in self))
            self = np.stack([np.broadcast_to(item, shape) for item in self])
        return by_name(formula, {"self": self, "dim": axes(self), "dtype": dtype, "dtypes": dtypes})

    return folding


def _without_dim(
    c_name: str,
    fold: Extremes | Callable[..., Any],
    axes: Callable[[Any], Shape],
    along: str,
    **record: Any,
) -> Operator:
    arrange, judged = functools.partial(_over, axes), dict[str, Any]()
    rows: DesignedRows
    if isinstance(fold, Extremes):
        rows, formula, judged = ExtremeRows(fold.ends), fold.formula, fold.judged(arrange)
        if along != ITEMS:
            not_empty = Condition("a dimension to reduce is empty", lambda s: all(s), "self", "empty-axis")
            record["conditions"] = [*record.get("conditions", ()), not_empty]
    else:
        rows, formula = MeanRows() if fold is sums.mean else SumRows(), fold
        judged = {"what": "the mean" if fold is sums.mean else "the sum", "defined_for": DTYPES}
    judged["reach"] = lambda marks: anywhere(marks, axes(marks))
    return operator(
        c_name, family="reduction", along=along, rows=rows, rules=stated_rules, judged=judged, **record
    )(arrange(formula))


def _whole(c_name: str, outputs: str, shape: str = "1") -> Operator:
    names = ("out", "secondOut")[: len(outputs.split())]
    examples = [(each, dict[str, Any]()) for each, _ in model_shapes.FOLDS if len(each) > 2]
    return _without_dim(
        c_name,
        Extremes(outputs),
        lambda x: tuple(range(x.ndim)),
        "s",
        examples=examples,
        self="*s",
        **dict.fromkeys(names, shape),
    )


def _pool(c_name: str, fold: Extremes | Callable[..., Any]) -> Operator:
    def ranks_differ(call: Call) -> bool:
        return len(call.input.shape) != len(call.output.shape)

    return _without_dim(
        c_name,
        fold,
        lambda x: tuple(range(2, x.ndim)),
        "s",
        conditions=[without_result("same-rank", "self and out differ in rank", ranks_differ)],
        examples=[(each, {}) for each, _ in model_shapes.FOLDS if len(each) > 3],
        options={"all_ranks": range(4, 9)},
        self="n c *s",
        out=lambda n, c, s: (n, c, *[1] * len(s)),
    )


def _of_list(c_name: str, fold: Extremes | Callable[..., Any], broadcasts: bool = True) -> Operator:
    items = Operand("#s", misfit="broadcast") if broadcasts else Operand("*s", misfit="item-shapes")
    return _without_dim(c_name, fold, lambda x: (0,), ITEMS, self=items, out="*s")


RECORDS = [
    *(reduce_sum, reduce_nansum, reduce_log_sum, log_sum_exp, mean, mean_v2),
    _moment("Var", correction=[True, False]),
    _moment("VarCorrection"),
    _moment("VarMean", with_mean=True),
    _moment("Std", root=True),
    _moment("StdMeanCorrection", root=True, with_mean=True),
    *(all_true, any_true),
    _whole("Max", "max"),
    _whole("Min", "min"),
    _extreme("Amax", "max"),
    _extreme("Amin", "min"),
    _extreme("MaxV2", "max", **_WITH_NOOP),
    _extreme("Aminmax", "min max"),
    _extreme("AminmaxDim", "min max", dim=DIM),
    _whole("AminmaxAll", "min max", shape=""),
    _extreme("ArgMax", "argmax", dim=DIM),
    _extreme("ArgMin", "argmin", dim=DIM),
    _extreme("MaxDim", "max argmax", "INF 200I", dim=DIM),
    _extreme("MinDim", "min argmin", "INF 200I", dim=DIM),
    _pool("GlobalAveragePool", sums.mean),
    _pool("GlobalMaxPool", Extremes("max")),
    _of_list("AddN", sums.total, broadcasts=False),
    _of_list("Sum", sums.total),
    _of_list("MaxN", Extremes("max")),
    _of_list("MinN", Extremes("min")),
]
