"""The references of the transcendental functions of one operand."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import mpmath
import numpy as np

from oracles.elementwise import special_functions
from oracles.formats import FLOAT32, Array, Format, Real
from oracles.functions import Function

_INF = math.inf
_Special = Callable[[float], float | None]


def _rounds_to_input(x: Array, y: Array) -> Array:
    return np.asarray((y == x) & (x != 0) & (x != np.inf))


def _just_beyond_input(x: Array, y: Array) -> Array:
    """For an odd function that grows a little faster than x."""
    same = (y == x) & np.isfinite(x)
    return np.asarray((same & (x > 0)).view(np.int8) - (same & (x < 0)).view(np.int8))


def _rising_through_one(x: Array, y: Array) -> Array:
    return np.asarray(((y == 1) & (x > 0)).view(np.int8) - ((y == 1) & (x < 0)).view(np.int8))


def _just_above_one(x: Array, y: Array) -> Array:
    return np.asarray((y == 1) & (x != 0)).view(np.int8)


def _cases(values: dict[float, float], low: float = -_INF, high: float = _INF) -> _Special:
    """IEEE 754's special cases of a function whose domain runs from low to high."""
    return lambda x: values.get(x, None if low <= x <= high and math.isfinite(x) else math.nan)


def _keeping_zero(others: _Special) -> _Special:
    """With its sign."""
    return lambda x: x if x == 0 else others(x)


def _odd_cases(values: dict[float, float], high: float = _INF) -> _Special:
    return _keeping_zero(_cases(values | {-x: -y for x, y in values.items()}, -high, high))


def _atan_special(x: float) -> Real | None:
    with mpmath.workprec(160):
        return math.copysign(0.5, x) * mpmath.pi if math.isinf(x) else None


def _reciprocal_special(x: float) -> float | None:
    return {0: math.copysign(_INF, x), _INF: 0.0, -_INF: -0.0}.get(x)


def _is_gamma_pole(x: float) -> bool:
    return x == -math.inf or (x <= 0 and x.is_integer())


def _lgamma_special(x: float) -> float | None:
    return math.inf if _is_gamma_pole(x) else {1: 0.0, 2: 0.0, math.inf: math.inf}.get(x)


def _digamma_special(x: float) -> float | None:
    if _is_gamma_pole(x):
        return math.nan if x else -math.copysign(math.inf, x)
    return x if x == math.inf else None


def _sinc_special(x: float) -> float | None:
    return float(x == 0) if x.is_integer() else _cases({})(x)


def _lgamma(x: Real) -> Real:
    with mpmath.workprec(200):  # it approaches no round number, and more bits take seconds
        return mpmath.loggamma(x).real


def _digamma(x: Real) -> Real:
    with mpmath.workprec(200):
        if x > 0:
            return mpmath.digamma(x)
        return mpmath.digamma(1 - x) - mpmath.pi * mpmath.cospi(x) / mpmath.sinpi(x)


def _erfc(x: Real) -> Real:
    # mpmath's own erfc overflows a Python float beyond 1e154. From 1e30 on, the first term is the value.
    if abs(x) < 1e30:
        return mpmath.erfc(x)
    return mpmath.exp(-mpmath.fmul(x, x, exact=True)) / (x * mpmath.sqrt(mpmath.pi)) + 2 * (x < 0)


def _step(fmt: Format) -> float:
    """The gap above 1 in the format that a kernel works in. For 16-bit types that is float32."""
    return 2.0 ** (1 - max(fmt.precision, FLOAT32.precision))


def _lgamma_slack(fmt: Format, x: Array) -> Array:
    """Around 1 and 2, terms of size 1 cancel. Below 0, terms of the size of lgamma(1 - x) do."""
    terms = np.where(x < 0, 1 - x * np.log1p(np.abs(x)), (x > 0.5) & (x < 3))
    return np.asarray(8 * _step(fmt) * terms)


def _digamma_slack(fmt: Format, x: Array) -> Array:
    """Around 1.46, terms of size 2 cancel. Below 0, terms of the size of digamma(1 - x) do."""
    terms = np.where(x < 0, 2 + np.log1p(np.abs(x)), 2 * ((x > 0.5) & (x < 4)))
    return np.asarray(4 * _step(fmt) * terms)


def _sinc_slack(fmt: Format, x: Array) -> Array:
    """The page's formula rounds pi x, which moves the quotient by up to a step. No sine exceeds 1."""
    return np.where(np.abs(x) < 0.5, 0, np.minimum(1.5 * _step(fmt), 2 / np.pi / np.abs(x)))


def _rsqrt(x: Array) -> Array:
    return np.asarray(1 / np.sqrt(x))


def _analytic(name: str, screen: Any, regular: Any, special: _Special, lean: Any = None) -> Function:
    """Its screen takes complex numbers too."""
    return Function(name, screen, regular, special=special, lean=lean, on_complex=screen)


_EXP_CASES = _cases({0: 1.0, _INF: _INF, -_INF: 0.0})
_LOG_CASES = _cases({0: -_INF, 1: 0.0, _INF: _INF}, low=0)

EXPM1 = Function(
    "expm1",
    np.expm1,
    mpmath.expm1,
    special=_keeping_zero(_cases({_INF: _INF, -_INF: -1.0})),
    lean=lambda x, y: (_rounds_to_input(x, y) | ((y == -1) & (x != -np.inf))).view(np.int8),
)
LOG1P = Function(
    "log1p",
    np.log1p,
    mpmath.log1p,
    special=_keeping_zero(_cases({-1: -_INF, _INF: _INF}, low=-1)),
    lean=lambda x, y: -_rounds_to_input(x, y).view(np.int8),
)
EXP2 = Function("exp2", np.exp2, lambda x: mpmath.power(2, x), special=_EXP_CASES, lean=_rising_through_one)
EXP = _analytic("exp", np.exp, mpmath.exp, _EXP_CASES, _rising_through_one)
LOG = _analytic("log", np.log, mpmath.log, _LOG_CASES)
LOG2 = _analytic("log2", np.log2, lambda x: mpmath.log(x, 2), _LOG_CASES)
LOG10 = _analytic("log10", np.log10, mpmath.log10, _LOG_CASES)

SQRT = _analytic("sqrt", np.sqrt, mpmath.sqrt, _keeping_zero(_cases({_INF: _INF}, low=0)))
RSQRT = _analytic(
    "rsqrt", _rsqrt, lambda x: 1 / mpmath.sqrt(x), lambda x: math.nan if x < 0 else _reciprocal_special(x)
)
RECIPROCAL = _analytic("reciprocal", np.reciprocal, lambda x: 1 / x, _reciprocal_special)

SIN = _analytic("sin", np.sin, mpmath.sin, _odd_cases({}))
COS = _analytic("cos", np.cos, mpmath.cos, _cases({0: 1.0}))
TAN = _analytic("tan", np.tan, mpmath.tan, _odd_cases({}), _just_beyond_input)
ASIN = _analytic("asin", np.arcsin, mpmath.asin, _odd_cases({}, 1), _just_beyond_input)
ACOS = _analytic("acos", np.arccos, mpmath.acos, _cases({1: 0.0}, -1, 1))
ATAN = _analytic("atan", np.arctan, mpmath.atan, _keeping_zero(_atan_special))
SINC = Function(
    "sinc",
    special_functions.sinc,
    mpmath.sincpi,
    special=_sinc_special,
    slack=_sinc_slack,
    defined=lambda x: ~np.isinf(x),  # the formula gives NaN there, and the limit is 0
    signed_zeros=False,
)

SINH = _analytic("sinh", np.sinh, mpmath.sinh, _odd_cases({_INF: _INF}), _just_beyond_input)
COSH = _analytic("cosh", np.cosh, mpmath.cosh, _cases({0: 1.0, _INF: _INF, -_INF: _INF}), _just_above_one)
TANH = _analytic("tanh", np.tanh, mpmath.tanh, _odd_cases({_INF: 1.0}))
ASINH = _analytic("asinh", np.arcsinh, mpmath.asinh, _odd_cases({_INF: _INF}))
ACOSH = _analytic("acosh", np.arccosh, mpmath.acosh, _cases({1: 0.0, _INF: _INF}, low=1))
ATANH = _analytic("atanh", np.arctanh, mpmath.atanh, _odd_cases({1: _INF}, 1), _just_beyond_input)

ERF = Function("erf", special_functions.erf, mpmath.erf, special=_odd_cases({_INF: 1.0}))
ERFC = Function(
    "erfc",
    special_functions.erfc,
    _erfc,
    special=_cases({0: 1.0, _INF: 0.0, -_INF: 2.0}),
    lean=lambda x, y: -_rising_through_one(x, y),
)
LGAMMA = Function("lgamma", special_functions.lgamma, _lgamma, special=_lgamma_special, slack=_lgamma_slack)
DIGAMMA = Function(
    "digamma", special_functions.digamma, _digamma, special=_digamma_special, slack=_digamma_slack
)
