"""The reductions and scans."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cases.abi.call import Call, Scalar, Shape
from cases.abi.dtypes import COMPLEX, UNDEFINED, Array
from conformance.backends.numpy.kernel import (
    Kernel,
    as_dtype,
    broadcast_shape,
    distinct_axes,
    require,
    widened,
)

Axes = tuple[int, ...]
Reduce = Callable[..., Array | Sequence[Array]]
"""It takes the call, the widened values and the axes."""


def _flag(call: Call, prefix: str) -> bool:
    return any(value for name, value in call.attributes.items() if name.lower().startswith(prefix))


def axes_of(call: Call) -> Axes:
    """The axes of the first input that a call reduces or scans."""
    rank = len(call.input.shape)
    if "Pool" in call.api:
        return tuple(range(2, rank))
    dim = next(iter(call.attributes.values()), None)
    dim = int(dim.value.real) if isinstance(dim, Scalar) else dim
    dims = [dim] if isinstance(dim, int) else dim
    if not dims:
        return () if _flag(call, "noop") else tuple(range(rank))
    axes = distinct_axes(dims, rank)
    return tuple(axes) if rank else ()


def _reduction(
    reduce: Reduce, needs_an_element: bool = False, whole: Shape | None = None, optional: tuple[int, ...] = ()
) -> Kernel:
    def compute(call: Call, values: Array, *options: Any) -> Sequence[Array]:
        if _flag(call, "noop") and not options[0]:
            return [values]
        results = reduce(call, widened(values), axes_of(call))
        return [
            np.reshape(each, call.output.shape)
            for each in (results if isinstance(results, list) else [results])
        ]

    def shapes(call: Call, values: Array, *options: Any) -> list[Shape]:
        axes, keep = axes_of(call), _flag(call, "keep") or "Pool" in call.api
        require(
            not needs_an_element or all(values.shape[axis] for axis in axes), "a reduced dimension is empty"
        )
        require(
            values.size or call.output.dtype not in COMPLEX, "the result for an empty self cannot be complex"
        )
        shape = np.array(values.shape, np.int64)
        shape[list(axes)] = 1
        result = tuple((shape if keep else np.delete(shape, axes)).tolist())
        return [result if whole is None else whole] * len(call.outputs)

    return Kernel(compute, shapes, optional)


def terms_of(call: Call, values: Array) -> Array:
    """Cast to the dtype that the call asks for, and then widened."""
    dtype = call.args.get("dtype", UNDEFINED)
    return widened(as_dtype(values, call.output.dtype if dtype == UNDEFINED else dtype))


def _count(values: Array, axes: Axes) -> int:
    return math.prod(values.shape[axis] for axis in axes)


def _sum(call: Call, values: Array, axes: Axes) -> Array:
    terms = terms_of(call, values)
    return np.asarray(terms.sum(axes, terms.dtype))


def _nansum(call: Call, values: Array, axes: Axes) -> Array:
    return _sum(call, np.where(values == values, values, values.dtype.type(0)), axes)


def _mean(call: Call, values: Array, axes: Axes) -> Array:
    terms, count = terms_of(call, values), _count(values, axes)
    if terms.dtype.kind in "iu":
        total = terms.sum(axes, np.int64)
        return np.asarray((total - np.fmod(total, max(count, 1))) // max(count, 1))
    total = np.asarray(terms.sum(axes))
    # Part by part, since a complex division would spread one part's Inf to the other.
    parts = total.reshape(-1).view(total.real.dtype) / total.real.dtype.type(count)
    return np.asarray(parts.view(total.dtype))


def _log_sum_exp(call: Call, values: Array, axes: Axes) -> Array:
    values = values.astype(np.float32, copy=False)
    largest = values.max(axes, keepdims=True, initial=-np.inf)
    shift = np.where(np.isfinite(largest), largest, np.float32(0))
    return np.asarray(np.log(np.exp(values - shift).sum(axes, keepdims=True)) + shift)


def _moments(root: bool) -> Kernel:
    def reduce(call: Call, values: Array, axes: Axes) -> list[Array]:
        count, correction = _count(values, axes), int(call.operands[2])
        mean = values.sum(axes, keepdims=True) / np.float32(count)
        divisor = np.float32(max(count - correction, 0) if count else 0)
        variance = np.square(values - mean).sum(axes) / divisor
        return [np.sqrt(variance) if root else variance, mean][: len(call.outputs)]

    return _reduction(reduce, optional=(1,))


def _picking(*functions: Callable[..., Array], whole: Shape | None = None) -> Kernel:
    def reduce(call: Call, values: Array, axes: Axes) -> list[Array]:
        return [function(values, axes[0] if len(axes) == 1 else axes or None) for function in functions]

    return _reduction(reduce, needs_an_element=True, whole=whole)


def _aminmax_shapes(call: Call, values: Array, dims: Sequence[int], keep: bool) -> Sequence[Shape]:
    require(values.size or len(dims) == 1, "an empty self needs one dim")
    return KERNELS["AminmaxDim"].shapes(call, values, dims, keep)


def _scan(scan: Callable[[Call, Array], list[Array]]) -> Kernel:
    """`scan` works along the last axis."""

    def compute(call: Call, values: Array, *options: Any) -> list[Array]:
        axis, step = (*axes_of(call), 0)[0], -1 if _flag(call, "reverse") else 1
        results = scan(call, np.swapaxes(np.atleast_1d(widened(values)), axis, -1)[..., ::step])
        return [np.swapaxes(each[..., ::step], axis, -1).reshape(values.shape) for each in results]

    def shapes(call: Call, values: Array, *options: Any) -> list[Shape]:
        axes_of(call)
        dtype = call.args.get("dtype", call.output.dtype)
        require(
            call.output.dtype == (call.input.dtype if dtype == UNDEFINED else dtype), "out has another dtype"
        )
        return [values.shape] * len(call.outputs)

    return Kernel(compute, shapes)


def _cumsum(call: Call, values: Array) -> list[Array]:
    terms = terms_of(call, values)
    totals = np.cumsum(terms, -1, terms.dtype)
    if _flag(call, "exclusive"):
        totals = np.roll(totals, 1, -1)
        totals[..., 0] = 0
    return [totals]


def _cumprod(call: Call, values: Array) -> list[Array]:
    factors = terms_of(call, values)
    return [np.cumprod(factors, -1, factors.dtype)]


def _running(better: np.ufunc) -> Kernel:
    def scan(call: Call, values: Array) -> list[Array]:
        best = better.accumulate(values, -1)
        taken = np.where((values == best) | (values != values), np.arange(values.shape[-1]), 0)
        return [best, np.maximum.accumulate(taken, -1)]

    return _scan(scan)


def _of_list(combine: np.ufunc, broadcasts: bool = True) -> Kernel:
    def compute(call: Call, items: Sequence[Array]) -> Array:
        # In float64, the order of the list seldom changes a sum.
        result = items[0] if items[0].dtype.kind in "iub" else widened(items[0]).astype(np.float64)
        for item in items[1:]:
            result = combine(result, widened(item), dtype=result.dtype)
        return np.asarray(result)

    def shapes(call: Call, items: Sequence[Array]) -> list[Shape]:
        require(broadcasts or len({item.shape for item in items}) == 1, "the tensors differ in shape")
        return broadcast_shape(call, *items)

    return Kernel(compute, shapes)


KERNELS = {
    "ReduceSum": _reduction(_sum),
    "ReduceNansum": _reduction(_nansum),
    "ReduceLogSum": _reduction(lambda call, values, axes: np.log(values.sum(axes))),
    "LogSumExp": _reduction(_log_sum_exp),
    "Mean MeanV2 GlobalAveragePool": _reduction(_mean),
    "Var VarCorrection VarMean": _moments(root=False),
    "Std StdMeanCorrection": _moments(root=True),
    "All": _reduction(lambda call, values, axes: np.asarray(np.all(values, axes))),
    "Any": _reduction(lambda call, values, axes: np.asarray(np.any(values, axes))),
    "Max": _picking(np.max, whole=(1,)),
    "Min": _picking(np.min, whole=(1,)),
    "Amax MaxV2 GlobalMaxPool": _picking(np.max),
    "Amin": _picking(np.min),
    "Aminmax": Kernel(_picking(np.min, np.max).compute, _aminmax_shapes),
    "AminmaxDim": _picking(np.min, np.max),
    "AminmaxAll": _picking(np.min, np.max, whole=()),
    "ArgMax": _picking(np.argmax),
    "ArgMin": _picking(np.argmin),
    "MaxDim": _picking(np.max, np.argmax),
    "MinDim": _picking(np.min, np.argmin),
    "AddN": _of_list(np.add, broadcasts=False),
    "Sum": _of_list(np.add),
    "MaxN": _of_list(np.maximum),
    "MinN": _of_list(np.minimum),
    "Cumsum CumsumV2": _scan(_cumsum),
    "Cumprod": _scan(_cumprod),
    "Cummax": _running(np.maximum),
    "Cummin": _running(np.minimum),
}
