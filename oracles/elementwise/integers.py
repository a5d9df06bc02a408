"""References for the operators on integers and their bits. Each result wraps in its operands' dtype."""

from __future__ import annotations

import operator
from collections.abc import Callable

import numpy as np

from oracles.formats import Array
from oracles.functions import Function


def _on_bits(operation: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    return lambda x, y: operation(x.astype(np.uint64), y.astype(np.uint64)).astype(x.dtype)


def _only_integers(
    name: str, operation: Callable[[Array, Array], Array], defined: Callable[..., Array] | None = None
) -> Function:
    return Function(name, operation, on_integers=operation, defined=defined)


def _power_of_two(count: Array) -> Array:
    return np.asarray(np.array([2**k for k in range(64)], np.uint64)[count.astype(np.uint8) % 64])


def _shifted_right(x: Array, count: Array) -> Array:
    """It rounds down, so a negative value keeps its sign."""
    flip = np.where(x < 0, ~np.uint64(0), np.uint64(0))
    return np.asarray((((x.astype(np.uint64) ^ flip) // _power_of_two(count)) ^ flip).astype(x.dtype))


def _within_width(x: Array, count: Array) -> Array:
    return np.asarray((count >= 0) & (count < 8 * x.dtype.itemsize))


def magnitudes(values: Array) -> Array:
    """As uint64, which holds that of the most negative int64 too."""
    bits = values.astype(np.uint64)
    return np.where(values < 0, -bits, bits)


def _euclid(x: Array, y: Array) -> Array:
    a, b = magnitudes(x), magnitudes(y)
    busy = np.flatnonzero(b)
    while busy.size:
        a[busy], b[busy] = b[busy], a[busy] % b[busy]
        busy = busy[b[busy] != 0]
    return np.asarray(a.astype(x.dtype))


def _gcd_fits(x: Array, y: Array) -> Array:
    """Only the most negative value, with itself or with 0, has a divisor that the dtype cannot hold."""
    return np.asarray((x | y) != np.iinfo(x.dtype).min if x.dtype.kind == "i" else np.ones(x.shape, np.bool_))


def wrapped_power(x: Array, y: Array) -> Array:
    """By repeated squaring modulo 2^64. A negative exponent counts as 0."""
    base, rest = x.astype(np.uint64), np.where(y < 0, np.uint64(0), y.astype(np.uint64))
    result, one = np.ones(x.shape, np.uint64), np.uint64(1)
    while rest.any():
        result = np.where(rest & one, result * base, result)
        base, rest = base * base, rest >> one
    return np.asarray(result.astype(x.dtype))


def saturated_power(x: Array, y: Array) -> Array:
    """The dtype's nearest end where it cannot hold the power."""
    limits, size = np.iinfo(x.dtype), np.power(x.astype(np.longdouble), y.astype(np.longdouble))
    result = wrapped_power(x, y)
    result[size > limits.max], result[size < limits.min] = limits.max, limits.min
    return result


AND = _only_integers("bitwise_and", _on_bits(operator.and_))
OR = _only_integers("bitwise_or", _on_bits(operator.or_))
XOR = _only_integers("bitwise_xor", _on_bits(operator.xor))
LEFT_SHIFT = _only_integers("left_shift", _on_bits(lambda x, count: x * _power_of_two(count)), _within_width)
RIGHT_SHIFT = _only_integers("right_shift", _shifted_right, _within_width)
GCD = _only_integers("gcd", _euclid, _gcd_fits)
