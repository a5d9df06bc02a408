"""The steps of a formula that fold axes. Each bound holds for any order of the terms."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oracles.bounds.functions import FUNCTION, extreme_of, sqrt
from oracles.bounds.value import Grain, Value, implements, result_of, spread
from oracles.formats import Array

Axes = tuple[int, ...]
_NEGLIGIBLE = -60.0  # a billion terms of exp(-60) add less than one roundoff to a sum of 1
_RUNNING_MEAN_LOSS = 64
"""Rounding can double each step of a running mean. By Copson's inequality, that costs a factor below 36."""


def _folds(*functions: Any) -> Callable[[Callable[..., Value]], Callable[..., Value]]:
    """Gives NumPy's arguments to a step that takes a tuple of axes and keeps them."""

    def register(fold: Callable[..., Value]) -> Callable[..., Value]:
        def step(
            x: Value, axis: Any = None, *, keepdims: bool = False, dtype: Any = None, **options: Any
        ) -> Value:
            axes = tuple(range(x.ndim)) if axis is None else tuple(np.atleast_1d(axis).astype(int).tolist())
            result = fold(x, axes, **options)
            return result if keepdims else result.moved(lambda values: values.squeeze(axes))

        return implements(*functions)(step)

    return register


def _total(values: Array, axes: Axes) -> Array:
    return np.asarray(values.sum(axes, keepdims=True))


def _anywhere(axes: Axes) -> Callable[[Array], Array]:
    return lambda marks: np.asarray(marks.any(axes, keepdims=True))


def _count(x: Value, axes: Axes) -> int:
    return math.prod(x.shape[axis] for axis in axes)


@_folds(np.sum)
def total(x: Value, axes: Axes) -> Value:
    """An addition loses at most a roundoff of the whole, and at most the term that it adds."""
    mass, roundoff = _total(x.magnitude, axes), x.arithmetic.sum_roundoff
    radius = _total(np.minimum(x.magnitude, roundoff * mass), axes)
    radius = np.maximum(radius - roundoff * mass, 0) * (1 + _count(x, axes) * roundoff)
    if x.has_error:
        radius += _total(x.radii, axes)

    def grain(terms: Grain) -> Grain:
        steps, masses = (spread(each, x.shape) for each in terms)
        return Grain(steps.min(axes, keepdims=True, initial=np.inf), _total(masses, axes))

    result = result_of(
        _total(x.centre, axes), radius, x, grain=grain, reach=_anywhere(axes), terms=_count(x, axes)
    )
    if (mass + radius).max(initial=0) <= x.arithmetic.accumulator.largest:
        return result
    unknown = may_overflow(x, functools.partial(_total, axes=axes))
    return Value(result.centre, np.where(unknown, np.inf, result.radius), x.arithmetic)


def may_overflow(x: Value, fold: Callable[[Array], Array], one_sign_too: bool = False) -> Array:
    """Where the order of the terms decides whether a partial sum overflows. `fold` adds as the step does.

    The parts of a complex number are summed apart. With one sign, every order overflows or none does.
    """
    unknown = np.zeros((), np.bool_)
    for part in (x.centre.real, x.centre.imag):
        sizes = np.where(np.isfinite(part), np.abs(part) + x.radius, 0)
        terms = fold(sizes > 0)
        too_large = fold(sizes) * (1 + terms * x.arithmetic.sum_roundoff) > x.arithmetic.accumulator.largest
        mixed = (fold(part > 0) > 0) & (fold(part < 0) > 0) & (fold(np.ones(x.shape)) > 2)
        unknown = unknown | (too_large & (terms > 1 if one_sign_too else mixed) & (fold(np.isnan(part)) == 0))
    return np.asarray(unknown)


@_folds()
def scaled_sum(x: Value, axes: Axes) -> Value:
    """A mean whose sum is divided at the end, or whose terms are divided before they are added."""
    count, arithmetic, sizes = _count(x, axes), x.arithmetic, x.finite_magnitude
    summed = total(x, axes, keepdims=True)
    mass, terms = _total(sizes, axes), np.count_nonzero(sizes, axis=axes, keepdims=True)
    radius = (terms * arithmetic.sum_roundoff + FUNCTION * arithmetic.roundoff) * mass / max(count, 1)
    if not count & (count - 1):
        radius = np.where(summed.settled().radius == 0, 0, radius)
    if x.has_error:
        radius += _total(x.radii, axes) / count
    may_underflow = mass < count * arithmetic.steps.smallest_normal * 2.0**arithmetic.steps.precision
    radius += may_underflow * terms * arithmetic.steps.smallest
    unknown = mass + summed.radius > arithmetic.accumulator.largest
    if unknown.any():
        unknown = may_overflow(x, functools.partial(_total, axes=axes), one_sign_too=True)
    radius = np.where(unknown, np.inf, radius)
    return result_of(summed.centre / count, radius, x, reach=_anywhere(axes), unknown=lambda: unknown)


@_folds(np.mean)
def mean(x: Value, axes: Axes) -> Value:
    """It may be updated term by term, as in Welford's method. That always rounds, and turns Inf into NaN."""
    count, arithmetic, mass = _count(x, axes), x.arithmetic, _total(x.magnitude, axes)
    centre, largest = _total(x.centre, axes) / count, x.magnitude.max(axes, keepdims=True, initial=0)
    radius = arithmetic.roundoff * (mass + (FUNCTION + 2) * largest)
    if arithmetic.accumulator != arithmetic.steps:  # a suspect, which is not to explain a wrong exact sum
        radius += total(x, axes, keepdims=True).settled().radius / count
    radius += count * arithmetic.steps.smallest
    if x.has_error:
        radius += _total(x.radii, axes) / count
    unknown = (mass > arithmetic.accumulator.largest) & ~np.isnan(centre)
    radius = np.where(unknown, np.inf, radius)
    return result_of(centre, radius, x, reach=_anywhere(axes), unknown=lambda: unknown)


@_folds(np.var)
def variance(x: Value, axes: Axes, ddof: int = 0) -> Value:
    """The bound admits two passes, Welford's updates and Chan's merges, but not E[x^2] - E[x]^2."""
    count, arithmetic, middle = _count(x, axes), x.arithmetic, mean(x, axes, keepdims=True)
    divisor = float(max(count - ddof - arithmetic.extra_correction, 0))
    apart = x.centre - middle.centre
    squares = _total(np.square(apart), axes)
    drift = math.sqrt(2 * count) * middle.radius
    if x.has_error:
        drift = drift + np.sqrt(_total(np.square(x.radii), axes))
    rounded = _total(np.square(x.centre), axes) if arithmetic.mean_of_squares else squares
    error = (count * arithmetic.sum_roundoff + 2 * FUNCTION * arithmetic.roundoff) * rounded
    error += drift * (2 * np.sqrt(squares) + drift) + (count + divisor) * arithmetic.steps.smallest_normal
    unknown = np.isfinite(middle.centre) & (4 * count * (squares + error) > arithmetic.accumulator.largest)
    centre = squares / divisor if count else np.full(squares.shape, np.nan)
    radius = np.where(unknown, np.inf, error / divisor)
    return result_of(centre, radius, x, reach=_anywhere(axes), unknown=lambda: unknown)


def inverse_deviation(x: Any, axes: Axes, eps: float) -> tuple[Any, Any]:
    """The variance, and 1 / sqrt(variance + eps).

    On a long row with a large mean, a sound variance may be far too large, but never far too small: squares
    about a wrong mean only grow. That still tells it from E[x^2] - E[x]^2, which often comes out as 0.
    """
    spread = x.var(axes, keepdims=True)
    result = 1 / np.sqrt(spread + eps)
    if not isinstance(x, Value) or x.arithmetic.mean_of_squares or not (result.radius > result.centre).any():
        return spread, result
    middle, roundoff = mean(x, axes, keepdims=True), x.arithmetic.sum_roundoff
    true = np.square(np.maximum(np.sqrt(spread.centre) - x.radii.max(axes, keepdims=True), 0))
    # A second pass may subtract the square of the mean's error, and that difference cancels.
    corrected = true - 3 * _count(x, axes) * roundoff * (true + np.square(middle.radius))
    least = np.minimum(true / _RUNNING_MEAN_LOSS, corrected) - np.square(8 * roundoff * middle.centre)
    radius = np.minimum(result.radius, 1 / np.sqrt(least) - result.centre)
    is_bounded = (least > 0) & np.isfinite(spread.radius) & (eps >= 0)
    return spread, Value(result.centre, np.where(is_bounded, radius, result.radius), x.arithmetic)


@_folds(np.std)
def _deviation(x: Value, axes: Axes, ddof: int = 0) -> Value:
    return sqrt(variance(x, axes, keepdims=True, ddof=ddof))


@_folds()
def logsumexp(x: Value, axes: Axes) -> Value:
    """The bound allows one shift by the largest term, a running shift, and a chain of logaddexp."""
    largest = x.centre.max(axes, keepdims=True, initial=-np.inf)
    shift = np.where(np.isfinite(largest), largest, 0)
    below = x.centre - shift
    logs = np.log(_total(np.exp(below), axes))
    terms = np.count_nonzero(below > _NEGLIGIBLE, axis=axes, keepdims=True)
    each = (FUNCTION + 1 + np.abs(shift) + logs) * x.arithmetic.roundoff + x.arithmetic.sum_roundoff
    radius = (terms + 2) * each + x.radii.max(axes, keepdims=True, initial=0)
    return result_of(shift + logs, radius, x, reach=_anywhere(axes))


def _extreme(better: Callable[..., Array], start: float, x: Value, axes: Axes) -> Value:
    pick = functools.partial(better, axis=axes, keepdims=True, initial=start)
    return extreme_of(pick, x, reach=_anywhere(axes))


_folds(np.max, np.amax)(functools.partial(_extreme, np.max, -np.inf))
_folds(np.min, np.amin)(functools.partial(_extreme, np.min, np.inf))
