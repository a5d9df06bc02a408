"""Screens for the functions that NumPy lacks. Each works in its argument's type, float64 or long double.

Long double has 64 bits on x86 and 113 on ARM, so the length of every series follows from the type.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import mpmath
import numpy as np

from oracles.formats import Array, Real

_NODES_PER_UNIT = 8
_ERFC_TABLE_END = 10
_ERFC_UNDERFLOW = 128  # even in long double
_BITS = 320  # the recurrence for erfc's derivatives loses about 150


def constant(value: Real, dtype: np.dtype[Any]) -> Any:
    """An mpmath number, or a constant such as mpmath.pi, rounded to this type."""
    with mpmath.workprec(_BITS):
        return dtype.type(mpmath.nstr(+value, 45))


@functools.cache
def _pi(dtype: np.dtype[Any]) -> Any:
    return constant(mpmath.pi, dtype)


@functools.cache
def _coefficients(term: Callable[[int], Real], reach: float, dtype: np.dtype[Any]) -> list[Any]:
    """As many as matter for arguments up to `reach`."""
    negligible = float(np.finfo(dtype).eps) / 32
    with mpmath.workprec(140):
        terms = itertools.takewhile(
            lambda pair: abs(pair[1]) * reach ** pair[0] > negligible, enumerate(map(term, itertools.count()))
        )
        return [constant(value, dtype) for _, value in terms]


def _series(term: Callable[[int], Real], x: Array, reach: float) -> Array:
    *lower, highest = _coefficients(term, reach, x.dtype)
    total = np.full_like(x, highest)
    for coefficient in reversed(lower):
        total *= x
        total += coefficient
    return total


def _piecewise(x: Array, pieces: Sequence[tuple[Array, Callable[[Array], Any]]]) -> Array:
    """NaN where no piece applies."""
    y = np.full_like(x, np.nan)
    for where, piece in pieces:
        if where.any():
            y[where] = piece(x[where])
    return y


def _erf_term(n: int) -> Real:
    return 2 / mpmath.sqrt(mpmath.pi) * (-1) ** n / (mpmath.factorial(n) * (2 * n + 1))


def _erfc_asymptotic_term(n: int) -> Real:
    return mpmath.rf(0.5, n) * (-1) ** n / mpmath.sqrt(mpmath.pi)


def _scaled_erfc_taylor(node: Real) -> Iterator[Real]:
    """y = exp(x^2) erfc(x) obeys y' = 2xy - 2 / sqrt(pi), which gives each coefficient from the last two."""
    before, current = -1 / mpmath.sqrt(mpmath.pi), mpmath.exp(node * node) * mpmath.erfc(node)
    for n in itertools.count(1):
        yield current
        before, current = current, 2 * (node * current + before) / n


@functools.cache
def _scaled_erfc_table(dtype: np.dtype[Any]) -> Array:
    """One row for each power, and one column for each node."""
    terms = np.finfo(dtype).nmant // 5 + 2
    with mpmath.workprec(_BITS):
        nodes = (mpmath.mpf(k) / _NODES_PER_UNIT for k in range(_ERFC_TABLE_END * _NODES_PER_UNIT + 1))
        columns = [list(itertools.islice(_scaled_erfc_taylor(node), terms)) for node in nodes]
    return np.array([[constant(value, dtype) for value in row] for row in zip(*columns, strict=True)])


def _scaled_erfc_near(x: Array) -> Array:
    node = np.rint(x * _NODES_PER_UNIT)
    offset, column = x - node / _NODES_PER_UNIT, node.astype(np.intp)
    total = np.zeros_like(x)
    for row in _scaled_erfc_table(x.dtype)[::-1]:
        total *= offset
        total += row[column]
    return total


def _erfc_tail(x: Array) -> Array:
    """For x from 1/2 to the underflow."""
    near = x < _ERFC_TABLE_END
    scaled = _piecewise(
        x,
        [
            (near, _scaled_erfc_near),
            (~near, lambda far: _series(_erfc_asymptotic_term, 1 / (far * far), _ERFC_TABLE_END**-2) / far),
        ],
    )
    head = np.rint(x * 2**16) / 2**16  # its square is exact
    return np.asarray(scaled * np.exp((head - x) * (head + x)) * np.exp(-head * head))


def _erf_near_zero(x: Array) -> Array:
    return np.asarray(x * _series(_erf_term, x * x, 0.25))


def erf(x: Array) -> Array:
    size = np.abs(x)
    return _piecewise(
        x,
        [
            (size < 0.5, _erf_near_zero),
            ((size >= 0.5) & (size < 10), lambda x: np.copysign(1 - _erfc_tail(np.abs(x)), x)),
            (size >= 10, np.sign),
        ],
    )


def erfc(x: Array) -> Array:
    return _piecewise(
        x,
        [
            (x < 0.5, lambda x: 1 - erf(x)),
            ((x >= 0.5) & (x < _ERFC_UNDERFLOW), _erfc_tail),
            (x >= _ERFC_UNDERFLOW, np.zeros_like),
        ],
    )


def sinc(x: Array) -> Array:
    """sin(pi x) / (pi x). The argument is reduced exactly, before it is multiplied by pi."""
    pi, whole = _pi(x.dtype), np.rint(x)
    sign = 1 - 4 * np.abs(whole / 2 - np.rint(whole / 2))
    return np.where(np.abs(x) < 2.0**-64, 1, sign * np.sin(pi * (x - whole)) / pi / x)


def _digamma_term(n: int) -> Real:
    """Of the Taylor series at 2."""
    return (-1) ** (n + 1) * (mpmath.zeta(n + 1) - 1) if n else 1 - mpmath.euler


def _lgamma_term(n: int) -> Real:
    return _digamma_term(n) / (n + 1)


def _digamma_asymptotic_term(n: int) -> Real:
    return mpmath.bernoulli(2 * n + 2) / (2 * n + 2)


def _stirling_term(n: int) -> Real:
    return _digamma_asymptotic_term(n) / (2 * n + 1)


def _asymptotic_from(x: Array) -> int:
    return int(np.finfo(x.dtype).nmant) // 6


def _lgamma_from_two(x: Array) -> Array:
    """By the series at 2 and the recurrence, for positive x below `_asymptotic_from`."""
    whole = np.rint(x)
    offset = x - whole
    product = np.where(whole == 0, x, 1)
    for k in range(2, int(whole.max())):
        product *= np.where(k < whole, offset + k, 1)
    steps = np.where(whole < 2, -np.log1p(offset) - np.log(product), np.log(product))
    return np.asarray(offset * _series(_lgamma_term, offset, 0.5) + steps)


def _stirling(x: Array) -> Array:
    tail = _series(_stirling_term, 1 / (x * x), _asymptotic_from(x) ** -2) / x
    return np.asarray((x - 0.5) * (np.log(x) - 1) + ((np.log(2 * _pi(x.dtype)) - 1) / 2 + tail))


def lgamma(x: Array) -> Array:
    """log |gamma(x)|. Below 0 the reflection cancels, so there the error is only small in absolute terms."""
    pole, far = (x <= 0) & (x == np.rint(x)), x >= _asymptotic_from(x)
    return _piecewise(
        x,
        [
            (pole, lambda x: np.inf),
            ((x > 0) & ~far, _lgamma_from_two),
            (far, _stirling),
            ((x < 0) & ~pole, lambda x: -np.log(np.abs(sinc(x))) - 2 * np.log(-x) - lgamma(-x)),
        ],
    )


def _digamma_from_two(x: Array) -> Array:
    whole = np.rint(x)
    offset = x - whole
    total = _series(_digamma_term, offset, 0.5)
    for k in range(2, int(whole.max())):
        total += np.where(k < whole, 1 / (offset + k), 0)
    return np.asarray(total - np.where(whole < 2, 1 / (1 + offset), 0) - np.where(whole == 0, 1 / x, 0))


def _digamma_far(x: Array) -> Array:
    square = 1 / (x * x)
    tail = square * _series(_digamma_asymptotic_term, square, _asymptotic_from(x) ** -2)
    return np.asarray(np.log(x) - (0.5 / x + tail))


def _digamma_reflected(x: Array) -> Array:
    pi, offset = _pi(x.dtype), x - np.rint(x)
    return np.asarray(digamma(1 - x) - np.cos(pi * offset) / sinc(offset) / offset)


def digamma(x: Array) -> Array:
    """As torch defines it at the poles: -1 / x at either zero, and NaN at a negative integer."""
    far = x >= _asymptotic_from(x)
    return _piecewise(
        x,
        [
            (x == 0, lambda x: -1 / x),
            ((x > 0) & ~far, _digamma_from_two),
            (far, _digamma_far),
            ((x < 0) & (x != np.rint(x)), _digamma_reflected),
        ],
    )
