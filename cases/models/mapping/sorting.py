"""Functions that sort, search and count."""

from __future__ import annotations

import functools
from typing import Any

from cases.models.launching import launch, session, with_gradients
from cases.models.mapping.table import maps
from cases.models.symbols import Symbol, constant, symbols_in
from cases.operators.sort_unique import NO_DIM


def _with_indices(x: Symbol, dim: int, results: list[Symbol]) -> list[Symbol]:
    """The gradient goes back to the places that the indices name."""
    values, indices = results

    def gradient(g: Symbol) -> Any:
        shape = [-1 if axis == dim % x.ndim else size for axis, size in enumerate(x.shape)]
        zeros = constant(x.dtype, x.shape, 0)
        return launch("Scatter", zeros, dim, indices.reshape(*shape), g.reshape(*shape), 0)

    return [with_gradients(values, (x, gradient)), indices]


@maps("topk")
def _topk(x: Symbol, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    return _with_indices(x, dim, launch("Topk", x, k, dim, largest, sorted))


@maps("sort")
def _sort(x: Symbol, dim: int = -1, descending: bool = False, stable: bool | None = False) -> Any:
    return _with_indices(x, dim, launch("Sort", x, bool(stable), dim, descending))


@maps("kthvalue")
def _kthvalue(x: Symbol, k: int, dim: int = -1, keepdim: bool = False) -> Any:
    return _with_indices(x, dim, launch("Kthvalue", x, k, dim, keepdim))


def _median(name: str, x: Symbol, dim: int | None = None, keepdim: bool = False) -> Any:
    if dim is None:
        return launch(name, x).reshape()
    return _with_indices(x, dim, launch(f"{name}Dim", x, dim, keepdim))


maps("argsort")(lambda *arguments, **options: _sort(*arguments, **options)[1])
maps("median")(functools.partial(_median, "Median"))
maps("nanmedian")(functools.partial(_median, "NanMedian"))


@maps("searchsorted")
def _search(
    sequence: Symbol,
    x: Any,
    out_int32: bool = False,
    right: bool = False,
    side: Any = None,
    sorter: Any = None,
) -> Any:
    name = "SearchSorted" if isinstance(x, Symbol) else "SearchSorteds"
    out = "int32" if out_int32 else "int64"
    return launch(name, sequence, x, out_int32, right or side == "right", sorter, out=out)


maps("bucketize")(lambda x, boundaries, **options: _search(boundaries, x, **options))
maps("histc")(lambda x, bins=100, min=0, max=0: launch("Histc", x, bins, min, max, out=x.dtype))


@maps("bincount")
def _bincount(x: Symbol, weights: Symbol | None = None, minlength: int = 0) -> Any:
    """The file gives the result's length, which torch_npu takes from the largest value."""
    out = "int64" if weights is None else "float32" if weights.dtype == "float32" else "float64"
    length = max([minlength, *(each.size for each in symbols_in(list(session().given)))])
    return launch("Bincount", x, weights, length, out=out)


def _asked_for(results: list[Symbol], inverse: bool, counts: bool) -> list[Symbol | None]:
    """An operator of aten returns all three, and a function of torch leaves out the others."""
    wanted = [each if flag else None for each, flag in zip(results, (True, inverse, counts), strict=True)]
    return wanted if len(session().given) == 3 else list(filter(None, wanted))


@maps("unique _unique _unique2")
def _unique(
    x: Symbol, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False, dim: Any = None
) -> Any:
    if dim is None:
        results = launch("Unique2", x, sorted, return_inverse, return_counts)
    else:
        results = launch("UniqueDim", x, sorted, return_inverse, dim)
    return _asked_for(results, return_inverse, return_counts)


@maps("unique_dim")
def _unique_dim(
    x: Symbol, dim: int, sorted: bool = True, return_inverse: bool = False, return_counts: bool = False
) -> Any:
    return _unique(x, sorted, return_inverse, return_counts, dim)


@maps("unique_consecutive")
def _consecutive(
    x: Symbol, return_inverse: bool = False, return_counts: bool = False, dim: Any = None
) -> Any:
    results = launch("UniqueConsecutive", x, return_inverse, return_counts, NO_DIM if dim is None else dim)
    return _asked_for(results, return_inverse, return_counts)
