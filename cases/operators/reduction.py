"""The records of the family reduction. Prod and ProdDim are among the first five."""

from __future__ import annotations

import functools

from cases.declaring.operator import Operator
from cases.families.reduction.family import Reduction
from cases.families.reduction.global_pools import Pooling
from cases.families.reduction.lists import ListReduction
from cases.families.reduction.min_max import Extreme, Quantifier
from cases.families.reduction.statistics import LogSumExp, Variance
from cases.families.reduction.summing import LogSum, Mean, Sum

_FAMILY = "reduction"
_reduction = functools.partial(Reduction, family=_FAMILY)
_moment = functools.partial(_reduction, optional=(1,), no_dims_means_all=True)
_pooling = functools.partial(Pooling, family=_FAMILY, all_ranks=range(4, 9))
_of_list = functools.partial(ListReduction, family=_FAMILY)
RECORDS: list[Operator] = [
    _reduction("ReduceSum", Sum(), "dims keep"),
    _reduction("ReduceNansum", Sum(skips_nan=True), "dims keep", no_dims_means_all=True),
    _reduction("ReduceLogSum", LogSum(), "dims keep noop"),
    _reduction("LogSumExp", LogSumExp(), "dims keep"),
    _reduction("Mean", Mean(), "dims keep"),
    _reduction("MeanV2", Mean(), "dims keep noop"),
    _moment("Var", Variance(), "dims unbiased keep"),
    _moment("VarCorrection", Variance(), "dims correction keep"),
    _moment("VarMean", Variance(), "dims correction keep"),
    _moment("Std", Variance(root=True), "dims correction keep"),
    _moment("StdMeanCorrection", Variance(root=True), "dims correction keep"),
    _reduction("All", Quantifier(every=True), "dims keep", no_dims_means_all=True),
    _reduction("Any", Quantifier(every=False), "dims keep"),
    _reduction("Max", Extreme("max")),
    _reduction("Min", Extreme("min")),
    _reduction("Amax", Extreme("max"), "dims keep"),
    _reduction("Amin", Extreme("min"), "dims keep"),
    _reduction("MaxV2", Extreme("max"), "dims keep noop"),
    _reduction("Aminmax", Extreme("min max"), "dims keep"),
    _reduction("AminmaxDim", Extreme("min max"), "dim keep"),
    _reduction("AminmaxAll", Extreme("min max"), whole_shape=()),
    _reduction("ArgMax", Extreme("argmax"), "dim keep"),
    _reduction("ArgMin", Extreme("argmin"), "dim keep"),
    _reduction("MaxDim", Extreme("max argmax", int64_in_float32="INF 200I"), "dim keep"),
    _reduction("MinDim", Extreme("min argmin", int64_in_float32="INF 200I"), "dim keep"),
    _pooling("GlobalAveragePool", Mean()),
    _pooling("GlobalMaxPool", Extreme("max")),
    _of_list("AddN", Sum(), broadcasts=False),
    _of_list("Sum", Sum()),
    _of_list("MaxN", Extreme("max")),
    _of_list("MinN", Extreme("min")),
]
