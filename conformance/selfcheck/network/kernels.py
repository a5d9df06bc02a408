"""Kernels of the operators that models run, with each step that a specimen may change as a field."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cases.abi.call import Call, Shape
from cases.abi.dtypes import Array
from conformance.backends.numpy.backend import operator_name
from conformance.backends.numpy.kernel import widened
from conformance.selfcheck.algorithms import by_halves

DTYPES = ("float32", "float16", "bfloat16")
Step = Callable[[Array], Array]
_MOST_PRODUCTS = 2**20  # at once


def _shifted_softmax(method: Method, rows: Array) -> Array:
    e = method.keep(method.exp(rows - rows.max(1, keepdims=True)))
    return np.asarray(e / method.total(e)[:, None])


def _two_passes(method: Method, rows: Array) -> tuple[Array, Array]:
    mean = method.total(rows) / rows.shape[1]
    return mean, method.total(np.square(rows - mean[:, None]))


@dataclass(frozen=True)
class Method:
    """How a kernel computes. The defaults are sound, and work in float32."""

    terms: Step = np.asarray
    """What becomes of the terms of a sum, which lie along the last axis."""
    add: Step = by_halves
    keep: Step = np.asarray
    """What becomes of the chief intermediate result."""
    exp: Step = np.exp
    softmax: Callable[[Method, Array], Array] = _shifted_softmax
    moments: Callable[[Method, Array], tuple[Array, Array]] = _two_passes
    """Each row's mean, and its sum of squares about that."""
    correction: int = 0
    deviation: Callable[[Array, float], Array] = lambda variance, eps: np.sqrt(variance + eps)
    factors: Callable[[Array, int], Array] = lambda values, mode: values
    """Given cubeMathType, what becomes of an operand of the cube unit."""
    products: type[np.floating[Any]] = np.float32
    bias_first: bool = False
    finish: Callable[[list[Array], Call], list[Array]] = lambda results, call: results
    """What becomes of the float32 results, before they are rounded to the outputs' dtypes."""
    at_length: Callable[[int], bool] = lambda length: True
    """The numbers of terms at which the kernel takes this path, and not the default one."""

    def total(self, terms: Array) -> Array:
        return self.add(self.terms(terms)).astype(np.float32)

    def at(self, length: int) -> Method:
        return self if self.at_length(length) else Method()

    def compute(self, values: Array, call: Call) -> list[Array] | None:
        if call.input.dtype not in DTYPES or not all(each.size for each in call.inputs.values()):
            return None
        operands = [widened(each) if isinstance(each, np.ndarray) else each for each in call.operands]
        results = _KERNELS[operator_name(call)](self, call, *operands)
        return self.finish(results, call) if results else None


def _softmax(method: Method, call: Call, x: Array, dim: int) -> list[Array]:
    moved = np.moveaxis(np.atleast_1d(x), dim, -1)
    method = method.at(moved.shape[-1])
    rows = method.softmax(method, moved.reshape(-1, moved.shape[-1]))
    return [np.moveaxis(rows.reshape(moved.shape), -1, dim).reshape(x.shape)]


def _layer_norm(
    method: Method, call: Call, x: Array, normalized: Shape, weight: Any, bias: Any, eps: float
) -> list[Array]:
    length, shape = math.prod(normalized), (*x.shape[: -len(normalized)], *[1] * len(normalized))
    method = method.at(length)
    mean, squares = (each.reshape(shape) for each in method.moments(method, x.reshape(-1, length)))
    rstd = 1 / method.deviation(squares / max(length - method.correction, 1), eps)
    out = method.keep((x - mean) * rstd)
    if weight is not None:
        out = out * weight
    return [out if bias is None else out + bias, mean, rstd]


def _silu_backward(method: Method, call: Call, gradient: Array, x: Array) -> list[Array]:
    s = method.keep(1 / (1 + method.exp(-x)))
    return [method.terms(np.atleast_1d(gradient)).reshape(x.shape) * (s + x * s * (1 - s))]


def _product(method: Method, a: Array, b: Array, mode: int, bias: Any = None) -> Array:
    """Of matrices whose rows both hold the terms. The bias has one value for each row of `a`."""
    method = method.at(a.shape[-1])
    a, b = (method.factors(each, mode).astype(method.products) for each in (a, b))
    parts, step = [], max(_MOST_PRODUCTS // b.size, 1)
    for start in range(0, a.shape[-2], step):
        terms = method.keep(a[..., start : start + step, None, :] * b[..., None, :, :])
        first = np.float32(0) if bias is None else bias[..., start : start + step, None]
        if method.bias_first:
            terms[..., 0] += first
        parts.append(method.total(terms) if method.bias_first else method.total(terms) + first)
    return np.concatenate(parts, -2)


def _matmul(method: Method, call: Call, a: Array, b: Array, mode: int) -> list[Array]:
    columns = b.swapaxes(-1, -2) if b.ndim > 1 else b[None]
    return [_product(method, np.atleast_2d(a), columns, mode).reshape(call.output.shape)]


def _windows(x: Array, call: Call) -> Array:
    """Each spatial axis becomes two: the output's places, and the taps. A tap outside the image holds 0."""
    axes, padding = x.ndim - 2, call["padding"]
    before = padding if len(padding) == axes else padding[::2]
    x = np.pad(x, [(0, 0), (0, 0), *[(0, 1)] * axes])
    for k in reversed(range(axes)):
        places, stride = np.arange(call.output.shape[2 + k])[:, None], call["stride"][k]
        taps = np.arange(call["weight"].shape[2 + k]) * call["dilation"][k] - before[k]
        source, rest = np.divmod(places - taps, stride) if call["transposed"] else (places * stride + taps, 0)
        x = x.take(np.where((source >= 0) & (source < x.shape[2 + k]) & (rest == 0), source, -1), 2 + k)
    return x


def _convolution(method: Method, call: Call, x: Array, w: Array, bias: Any, *attributes: Any) -> list[Array]:
    groups, windows = call["groups"], _windows(x, call)
    w = w.reshape(groups, -1, *w.shape[1:])
    w = w.swapaxes(1, 2) if call["transposed"] else w
    w = w.reshape(*w.shape[:2], -1)
    windows = windows.reshape(len(x), groups, -1, *windows.shape[2:])
    order = (0, 1, *range(3, windows.ndim, 2), 2, *range(4, windows.ndim, 2))
    columns = windows.transpose(order).reshape(len(x), groups, -1, w.shape[-1])
    bias = bias if bias is None else bias.reshape(groups, -1)
    return [_product(method, w, columns, call["cubeMathType"], bias).reshape(call.output.shape)]


def _scatter(
    method: Method, call: Call, x: Array, dim: int, index: Array, source: Array, reduce: int
) -> list[Array]:
    """Only its sums are changed. Each result is the total of a row: itself, and then its updates."""
    if reduce != 1 or not x.ndim:
        return []
    method = method.at(index.shape[dim])
    coordinates: list[Array] = list(np.indices(index.shape, sparse=True))
    updates, coordinates[dim] = source[tuple(coordinates)], index
    updates = np.moveaxis(method.terms(np.moveaxis(updates, dim, -1)), -1, dim).reshape(-1)
    places = np.ravel_multi_index(coordinates, x.shape).reshape(-1)
    updates, counts = updates[np.argsort(places, kind="stable")], np.bincount(places, minlength=x.size)
    out, starts = x.flatten(), np.cumsum(counts) - counts
    for count in np.unique(counts[counts > 0]):
        rows = np.flatnonzero(counts == count)
        out[rows] = method.add(np.column_stack([out[rows], updates[starts[rows, None] + np.arange(count)]]))
    return [out.reshape(x.shape)]


_KERNELS: dict[str, Callable[..., list[Array]]] = {
    "Softmax": _softmax,
    "LayerNorm": _layer_norm,
    "SiluBackward": _silu_backward,
    "Matmul": _matmul,
    "Convolution": _convolution,
    "Scatter": _scatter,
}
