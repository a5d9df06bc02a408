"""Further steps that users write in NumPy. Most are made of the basic ones."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from oracles.bounds.functions import stored
from oracles.bounds.value import Value, implements, result_of
from oracles.formats import Array

_function: Any


def _stepwise(function: Callable[[Array], Array], x: Value) -> Value:
    """It never falls and never rounds, so only an error that crosses one of its steps shows."""
    centre, low, high = (function(x.centre + sign * x.radius) for sign in (0, -1, 1))
    return result_of(centre, np.maximum(high - centre, centre - low), x)


for _function in (np.rint, np.floor, np.ceil, np.trunc, np.sign):
    implements(_function)(functools.partial(_stepwise, _function))
implements(np.round, np.around)(lambda x: np.rint(x))
implements(np.copy, np.positive)(lambda x: replace(x, centre=x.centre.copy()))
implements(np.log10)(lambda x: np.log2(x) * math.log10(2))
implements(np.hypot)(lambda a, b: np.sqrt(a * a + b * b))


def quantized(x: Value, low: float, high: float, rounding: Callable[[Array], Array] = np.rint) -> Value:
    """Rounded to a step of a scale that saturates. Two steps are right only where the bound reaches both."""
    x = x.settled()
    least, most = (rounding(np.clip(x.centre + sign * x.radius, low, high)) for sign in (-1, 1))
    radius = np.where(x.unknown | np.isnan(x.centre), np.inf, (most - least) / 2)
    return Value((least + most) / 2, radius, x.arithmetic)


@implements("astype")
def _as_type(x: Value, dtype: Any, copy: bool = True) -> Any:
    if isinstance(dtype, str) and not dtype:
        raise TypeError("a computed value has no dtype; take that of an input")
    wanted = np.dtype(dtype)
    if wanted.kind == "b":
        return x != 0
    return np.trunc(x) if wanted.kind in "iu" else stored(x, wanted.name).copy()


def _filled(value: float, x: Value, dtype: Any = None) -> Value:
    return x.lifted(np.full(x.shape, value))


implements(np.zeros_like, np.empty_like)(functools.partial(_filled, 0))
implements(np.ones_like)(functools.partial(_filled, 1))
implements(np.full_like)(lambda x, fill_value, dtype=None: _filled(fill_value, x))


@implements(np.pad)
def _padded(x: Value, pad_width: Any, mode: str = "constant", constant_values: Any = 0) -> Value:
    if mode in ("edge", "reflect", "symmetric", "wrap"):
        return x.moved(lambda values: np.pad(values, pad_width, mode))  # type: ignore[call-overload]
    if mode != "constant":
        raise TypeError(f"no error bound is known for pad with mode={mode!r}")
    fill = x.lifted(constant_values)
    centre = np.pad(x.centre, pad_width, constant_values=fill.centre)
    return Value(centre, np.pad(x.radii, pad_width, constant_values=fill.radii), x.arithmetic)


@implements(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    is_vector = (x.ndim if axis is None else np.size(axis)) == 1
    if ord in (None, "fro") or (is_vector and ord == 2):
        return np.sqrt(np.sum(x * x, axis, keepdims=keepdims))
    if is_vector and ord in (1, math.inf):
        return (np.sum if ord == 1 else np.max)(abs(x), axis, keepdims=keepdims)
    raise TypeError(f"no error bound is known for this norm with ord={ord!r}")


@implements(np.logaddexp)
def _log_add_exp(a: Any, b: Any) -> Any:
    apart = np.where(np.isinf(a) & (a.centre == b.centre), 0, abs(a - b))
    return np.maximum(a, b) + np.log1p(np.exp(-apart))
