"""Functions that fold axes."""

from __future__ import annotations

import functools
from typing import Any

from cases.models.launching import launch, with_gradients
from cases.models.mapping.arithmetic import cast, div, masked_fill, mul, sub
from cases.models.mapping.table import MAPPINGS, maps
from cases.models.symbols import Symbol, constant


def _axes(x: Symbol, dim: Any) -> list[int]:
    """None or an empty list stands for all."""
    given = [dim] if isinstance(dim, int) else list(dim or range(x.ndim))
    return [each % x.ndim for each in given] if x.ndim else []


def _unfolded(gradient: Symbol, x: Symbol, axes: list[int]) -> Symbol:
    return gradient.reshape(*(1 if axis in axes else size for axis, size in enumerate(x.shape)))


def _accumulated(x: Symbol, dtype: str | None) -> str:
    """torch sums and multiplies whole numbers in int64."""
    return dtype or (x.dtype if x.kind == "float" else "int64")


@maps("sum")
def total(
    x: Symbol, dim: Any = None, keepdim: bool = False, dtype: str | None = None, axis: Any = None
) -> Symbol:
    axes, out = _axes(x, dim if axis is None else axis), _accumulated(x, dtype)
    result = launch("ReduceSum", x, axes, keepdim, out=out)
    return with_gradients(result, (x, lambda g: _unfolded(g, x, axes).expand(x.shape)))


@maps("mean")
def mean(
    x: Symbol, dim: Any = None, keepdim: bool = False, dtype: str | None = None, axis: Any = None
) -> Symbol:
    axes = _axes(x, dim if axis is None else axis)
    result = launch("Mean", x, axes, keepdim, out=dtype or x.dtype)
    return with_gradients(
        result, (x, lambda g: div(_unfolded(g, x, axes).expand(x.shape), x.size // result.size))
    )


@maps("linalg_vector_norm linalg.vector_norm linalg.norm")
def vector_norm(
    x: Symbol, ord: Any = None, dim: Any = None, keepdim: bool = False, dtype: str | None = None
) -> Symbol:
    axes, order = _axes(x, dim), 2.0 if ord in (None, "fro") else float(ord)
    result = launch("LinalgVectorNorm", x, order, axes, keepdim, out=dtype or x.dtype)

    def gradient(g: Symbol) -> Symbol:
        norms = _unfolded(result, x, axes)
        return mul(_unfolded(g, x, axes), masked_fill(div(x, norms), launch("EqScalar", norms, 0), 0))

    return with_gradients(result, (x, gradient)) if order == 2 else result


maps("norm")(
    lambda x, p=None, dim=None, keepdim=False, dtype=None, out=None: vector_norm(x, p, dim, keepdim, dtype)
)


def _spread(
    name: str, x: Symbol, dim: Any = None, unbiased: Any = None, keepdim: bool = False, correction: Any = None
) -> Any:
    axes, lost = _axes(x, dim), int(unbiased is not False) if correction is None else int(correction)
    result = launch(name, x, axes, lost, keepdim)
    if name == "VarMean":
        return result

    def gradient(g: Symbol) -> Symbol:
        if name == "Std":
            g = masked_fill(div(g, mul(result, 2)), launch("EqScalar", result, 0), 0)
        factor = 2 / (x.size // result.size - lost)
        return mul(mul(_unfolded(g, x, axes), factor), sub(x, mean(x, axes, True)))

    return with_gradients(result, (x, gradient))


for _torch_name, _name in {"var": "VarCorrection", "std": "Std", "var_mean": "VarMean"}.items():
    maps(_torch_name)(functools.partial(_spread, _name))


def _folded(name: str, x: Symbol, dim: Any = None, keepdim: bool = False) -> Symbol:
    axes = _axes(x, dim)
    result = launch(name, x, axes, keepdim)

    def gradient(g: Symbol) -> Symbol:
        g, y = _unfolded(g, x, axes), _unfolded(result, x, axes)
        if name == "LogSumExp":
            return mul(g, launch("Exp", sub(x, y)))
        winners = launch("EqTensor", y, x)
        return mul(div(g, cast(total(winners, axes, True), g.dtype)), winners)

    return with_gradients(result, (x, gradient))


for _name in ("All", "Any", "Amax", "Amin", "LogSumExp"):
    maps(_name.lower())(functools.partial(_folded, _name))


def _extreme(name: str, x: Symbol, dim: Any = None, keepdim: bool = False) -> Any:
    if isinstance(dim, Symbol):
        return MAPPINGS[f"{name.lower()}imum"](x, dim)
    if dim is None:
        return launch(name, x).reshape()
    values, indices = launch(f"{name}Dim", x, dim, keepdim)

    def gradient(g: Symbol) -> Any:
        places, values = (_unfolded(each, x, _axes(x, dim)) for each in (indices, g))
        return launch("Scatter", constant(x.dtype, x.shape, 0), dim, places, values, 0)

    return [with_gradients(values, (x, gradient)), indices]


def _place(name: str, x: Symbol, dim: int | None = None, keepdim: bool = False) -> Any:
    return launch(name, x.reshape(-1), 0, False) if dim is None else launch(name, x, dim, keepdim)


for _name in ("Max", "Min"):
    maps(_name.lower())(functools.partial(_extreme, _name))
    maps(f"arg{_name.lower()}")(functools.partial(_place, f"Arg{_name}"))


@maps("cumsum")
def _cumsum(x: Symbol, dim: int, dtype: str | None = None) -> Any:
    x = cast(x, _accumulated(x, dtype))
    return with_gradients(
        launch("Cumsum", x, dim),
        (x, lambda g: launch("Flip", launch("Cumsum", launch("Flip", g, [dim]), dim), [dim])),
    )


@maps("prod")
def _prod(x: Symbol, dim: int | None = None, keepdim: bool = False, dtype: str | None = None) -> Any:
    out = _accumulated(x, dtype)
    return (
        launch("Prod", x, out=out).reshape() if dim is None else launch("ProdDim", x, dim, keepdim, out=out)
    )


@maps("isin")
def _is_in(x: Symbol, others: Any, assume_unique: bool = False, invert: bool = False) -> Any:
    if not isinstance(others, Symbol):
        return launch("IsInTensorScalar", x, others, assume_unique, invert)
    same = launch("NeTensor" if invert else "EqTensor", x.reshape(*x.shape, 1), others.reshape(-1))
    return _folded("All" if invert else "Any", same, -1)


maps("aminmax")(lambda x, dim=None, keepdim=False: launch("Aminmax", x, _axes(x, dim), keepdim))
maps("equal")(functools.partial(launch, "Equal"))
