"""The elementwise steps of a formula. Each passes on its operands' radii, and adds its own error."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from oracles.bounds.value import Arithmetic, Grain, Marks, Value, implements, picked_from, result_of
from oracles.casts import cast, format_of
from oracles.formats import FORMATS, Array, Format

# In roundoffs. OpenCL allows a division 2.5 ULP, exp, log and sqrt 3, sin and cos 4, tanh 5 and erf 16.
DIVISION, FUNCTION, _PERIODIC, _TANH, _ERF = 5, 6, 8, 10, 32
_NO_EXP_BELOW = -2e4
_function: Any


def _sum_or_difference(combine: np.ufunc, a: Value, b: Value) -> Value:
    """The error is charged on the operands, so that a kernel may group several terms in another way."""

    def grain(x: Grain, y: Grain) -> Grain:
        return Grain(np.minimum(x.step, y.step), x.mass + y.mass)

    radius = a.magnitude + b.magnitude
    radius *= a.arithmetic.roundoff
    for summed, start in ((a, b), (b, a)):
        if summed.terms:
            radius += summed.terms * a.arithmetic.sum_roundoff * start.magnitude
    centre, terms = combine(a.centre, b.centre), a.terms + b.terms
    return result_of(centre, _plus_radii(radius, a, b), a, b, grain=grain, terms=terms)


implements(np.add)(functools.partial(_sum_or_difference, np.add))
implements(np.subtract)(functools.partial(_sum_or_difference, np.subtract))


def _plus_radii(radius: Array, *operands: Value) -> Array:
    for each in operands:
        if each.has_error:
            radius += each.radius
    return radius


@implements(np.negative)
def negative(x: Value) -> Value:
    return Value(-x.centre, x.radius, x.arithmetic, x.grain)


@implements(np.absolute)
def absolute(x: Value) -> Value:
    return Value(np.abs(x.centre), x.radius, x.arithmetic, x.grain)


@implements(np.multiply)
def multiply(a: Value, b: Value) -> Value:
    centre = a.centre * b.centre
    # A complex product has four real ones and two sums.
    radius = a.magnitude * (a.arithmetic.roundoff * (3 if centre.dtype.kind == "c" else 1))
    radius = _plus_radii(radius, a) * b.magnitude
    if b.has_error:
        radius += a.magnitude * b.radius
    radius += a.arithmetic.steps.smallest
    return result_of(
        centre,
        radius,
        a,
        b,
        grain=lambda x, y: Grain(x.step * y.step, x.mass * y.mass),
        unknown=lambda: (np.isinf(a.centre) & _may_be_zero(b)) | (np.isinf(b.centre) & _may_be_zero(a)),
        terms=max(a.terms if not b.ndim else 0, b.terms if not a.ndim else 0),
    )


def _may_be_zero(x: Value) -> Array:
    return np.asarray((x.radius > 0) & (x.radius >= np.abs(x.centre)))


@implements(np.divide)
def divide(a: Value, b: Value) -> Value:
    steps = a.arithmetic.steps
    if b.size == 1 and not b.has_error and abs(math.frexp(b.centre.real.item())[0]) == 0.5:
        return multiply(a, a.lifted(1 / b.centre))
    centre, size = a.centre / b.centre, np.abs(b.centre)
    least = np.maximum(size - b.radius, 0)
    # A kernel may multiply by a reciprocal, and the instruction may flush that or the quotient.
    relative = b.radius / size + DIVISION * a.arithmetic.roundoff + (size * steps.smallest_normal > 1)
    radius = _plus_radii(a.magnitude * relative, a) / least
    radius += steps.smallest_normal
    return result_of(centre, radius, a, b, unknown=lambda: _may_be_zero(b))


@implements(np.reciprocal)
def reciprocal(x: Value) -> Value:
    return divide(x.lifted(1), x)


@implements(np.square)
def square(x: Value) -> Value:
    return multiply(x, x)


@implements(np.power)
def power(x: Value, exponent: Value) -> Value:
    constant = float(exponent.centre) if not exponent.ndim else math.nan
    if constant < 0:
        return reciprocal(power(x, -exponent))
    if constant == 0:
        return x.lifted(np.ones(x.shape))
    if constant == 0.5:
        return sqrt(x)
    if constant in range(1, 65):
        return functools.reduce(multiply, [x] * int(constant))
    return exp(exponent * log(x))


def _monotonic(function: Callable[[Array], Array], x: Value, roundoffs: float, least: float = 0) -> Value:
    """Its own error is relative to the result, or to `least` if that is larger."""
    centre = function(x.centre)
    low = high = centre
    if x.has_error:
        low, high = function(x.centre - x.radius), function(x.centre + x.radius)
    moved = np.maximum(np.abs(high - centre), np.abs(centre - low))
    radius = moved + roundoffs * x.arithmetic.roundoff * np.maximum(np.abs(centre) + moved, least)

    def at_the_domains_edge() -> Array:
        return np.asarray((np.isfinite(low) != np.isfinite(high)) & np.isfinite(x.centre))

    return result_of(centre, radius, x, unknown=at_the_domains_edge)


@implements(np.sqrt)
def sqrt(x: Value) -> Value:
    """A sum of squares can have a radius that reaches below 0, although no kernel's value does."""
    if x.has_error and not (x.centre < 0).any():
        return _monotonic(lambda values: np.sqrt(np.maximum(values, 0)), x, FUNCTION)
    return _monotonic(np.sqrt, x, FUNCTION)


@implements(np.log)
def log(x: Value) -> Value:
    return _monotonic(np.log, x, FUNCTION)


for _function, _roundoffs in ((np.log2, FUNCTION), (np.log1p, FUNCTION), (np.expm1, 8), (np.tanh, _TANH)):
    implements(_function)(functools.partial(_monotonic, _function, roundoffs=_roundoffs))


def _exponent(x: Value) -> Value:
    """With the error of exp moved to its argument. Its shape is the WebGPU CTS's, which admits exp2."""
    if not x.is_ordinary:  # a mask's huge negative number may overflow, and exp still gives 0
        vanishes = x.centre + x.radius < _NO_EXP_BELOW
        x = Value(np.where(vanishes, _NO_EXP_BELOW, x.centre), np.where(vanishes, 0, x.radius), x.arithmetic)
    radius = x.magnitude * (2 * x.arithmetic.roundoff)
    radius += FUNCTION * x.arithmetic.roundoff
    radius = _plus_radii(radius, x)
    if not x.is_ordinary:
        radius = np.where(np.isfinite(x.centre), radius, x.radius)
    return Value(x.centre, np.asarray(radius), x.arithmetic)


@implements(np.exp)
def exp(x: Value) -> Value:
    exponent = _exponent(x)
    centre, radius = np.exp(exponent.centre), np.exp(exponent.centre + exponent.radius)
    radius -= centre
    radius += x.arithmetic.steps.smallest_normal
    return result_of(centre, radius, exponent, unknown=lambda: np.isinf(centre) & np.isfinite(x.centre))


@implements(np.exp2)
def exp2(x: Value) -> Value:
    return exp(x * math.log(2))


def _logistic(values: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-values)))


def sigmoid(x: Any) -> Any:
    """1 / (1 + exp(-x)). Written out, it would have no bound where exp overflows."""
    if not isinstance(x, Value):
        return _logistic(x)
    result = _monotonic(_logistic, _exponent(x), DIVISION + 2)
    return Value(result.centre, result.radius + x.arithmetic.steps.smallest_normal, x.arithmetic)


def _erf(values: Array) -> Array:
    return np.fromiter(map(math.erf, values.ravel().tolist()), values.dtype, values.size).reshape(
        values.shape
    )


def erf(x: Any) -> Any:
    """Its error is absolute, as that of the usual polynomials is."""
    if not isinstance(x, Value):
        return _erf(np.asarray(x))
    slope = 2 / math.sqrt(math.pi) * np.exp(-np.square(np.maximum(np.abs(x.centre) - x.radius, 0)))
    return result_of(_erf(x.centre), slope * x.radius + _ERF * x.arithmetic.roundoff, x)


def _periodic(function: np.ufunc, x: Value) -> Value:
    centre = function(x.centre)
    return result_of(centre, x.radius + _PERIODIC * x.arithmetic.roundoff * (np.abs(centre) + x.radius), x)


for _function in (np.sin, np.cos):
    implements(_function)(functools.partial(_periodic, _function))


def extreme_of(better: Callable[..., Array], *operands: Value, **options: Any) -> Value:
    """For a function that picks the largest or the smallest of its operands' elements."""
    centre, radius = better(*(each.centre for each in operands)), np.zeros(())
    if any(each.has_error for each in operands):
        low, high = (better(*(each.centre + sign * each.radius for each in operands)) for sign in (-1, 1))
        radius = np.maximum(high - centre, centre - low)
    return result_of(centre, radius, *operands, **options)


implements(np.maximum, np.bitwise_or, np.logical_or)(functools.partial(extreme_of, np.maximum))
implements(np.minimum, np.bitwise_and, np.logical_and)(functools.partial(extreme_of, np.minimum))


@implements(np.clip)
def clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    x = x if low is None else np.maximum(x, low)
    return x if high is None else np.minimum(x, high)


def _compared(relation: np.ufunc, a: Value, b: Value) -> Array | Value:
    """Plain bools, or 0 and 1 with a radius of 1 where a kernel's rounding can decide."""
    holds, reach = relation(a.centre, b.centre), a.radius + b.radius
    unsure = (reach > 0) & (np.abs(a.centre - b.centre) <= reach)
    if not unsure.any():
        return np.asarray(holds).view(Marks)
    return Value(holds.astype(a.arithmetic.wide), unsure.astype(np.float64), a.arithmetic)


for _function in (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal):
    implements(_function)(functools.partial(_compared, _function))
for _function in (np.isnan, np.isinf, np.isfinite):
    implements(_function)(functools.partial(lambda test, x: test(x.centre), _function))


@implements(np.invert, np.logical_not)
def _opposite(condition: Value) -> Value:
    return Value(1 - condition.centre, condition.radius, condition.arithmetic)


@implements(np.where)
def where(*operands: Any) -> Value:
    model = next(each for each in operands if isinstance(each, Value))
    condition, a, b = map(model.lifted, operands)
    holds = condition.centre != 0
    result = picked_from([a, b], lambda arrays: np.where(holds, *arrays))
    if not condition.radius.any():
        return result
    either = np.nan_to_num(np.abs(a.centre - b.centre) + a.radius + b.radius, nan=np.inf, posinf=np.inf)
    return Value(result.centre, np.where(condition.radius > 0, either, result.radius), model.arithmetic)


def stored(x: Any, dtype: str | Format) -> Any:
    """Declare that a kernel may round x to this dtype on its way. It may also keep more digits."""
    if not isinstance(x, Value):
        return x
    if not isinstance(dtype, Format) and dtype not in FORMATS:
        raise ValueError(f"stored takes one of {', '.join(FORMATS)}, not {dtype!r}")
    fmt, x = dtype if isinstance(dtype, Format) else FORMATS[dtype], x.settled()
    if x.dtype in FORMATS and fmt.holds(FORMATS[x.dtype]):
        return x
    radius = np.abs(fmt.rounded(x.centre + x.radius) - x.centre)
    if x.has_error:
        radius = np.maximum(np.maximum(radius, x.radius), np.abs(fmt.rounded(x.centre - x.radius) - x.centre))
    return result_of(
        x.centre, radius, x, grain=lambda own: Grain(np.where(radius == 0, own.step, 0), own.mass)
    )


def rounded(x: Value, fmt: Format) -> Value:
    """What x is after a kernel did round it to this format. Where it may or may not overflow, it is open."""
    result = kept_in_range(x, fmt)
    undecided = np.isinf(overflowed(x, fmt).centre) & np.isfinite(result.centre)
    return Value(result.centre, np.where(undecided, np.inf, result.radius), x.arithmetic)


def kept_in_range(x: Value, fmt: Format) -> Value:
    """As `rounded`, but it overflows only where it must."""
    x = x.settled()
    if x.centre.dtype.kind == "c":
        return Value(x.centre, x.radius + fmt.ulps(np.abs(x.centre)), x.arithmetic)
    low, high = fmt.rounded(x.centre - x.radius), fmt.rounded(x.centre + x.radius)
    agree, least, most = (low == high) | np.isnan(x.centre), *np.clip([low, high], -fmt.largest, fmt.largest)
    radius = np.where(agree, 0, (most - least) / 2)
    return Value(np.where(agree, low, (least + most) / 2), np.where(x.unknown, np.inf, radius), x.arithmetic)


def overflowed(x: Value, fmt: Format) -> Value:
    """As `rounded`, but it overflows wherever it may."""
    if x.centre.dtype.kind == "c":
        return x
    furthest = fmt.rounded(x.centre + np.copysign(x.settled().radius, x.centre))
    return Value(np.where(np.isinf(furthest), furthest, x.centre), np.zeros(()), x.arithmetic)


def astype(x: Value | Array, dtype: np.dtype[Any]) -> Any:
    """The cast of an operand, which every kernel rounds in the same way. Integers give a plain array."""
    arithmetic = Arithmetic.of(format_of(dtype))
    if isinstance(x, Value) and x.arithmetic.wide is arithmetic.wide:
        if x.dtype == dtype.name:
            return x
        arithmetic = x.arithmetic
    values = cast(x.centre if isinstance(x, Value) else x, dtype)
    return values if dtype.kind in "iub" else Value.of(values, arithmetic)
