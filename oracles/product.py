"""Exact products, and how far a floating-point product may stray in any order of multiplication."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import mpmath
import numpy as np

from oracles.formats import Array, Format, Real

_BITS = 256  # kept of a long product: a million truncations still leave 200 good bits


def integer_product(factors: Array) -> Array:
    """The product in the factors' own integer type, wrapping."""
    # Unsigned arithmetic is exact modulo 2^64, and so modulo every smaller power of two.
    with np.errstate(over="ignore"):
        return np.asarray(np.multiply.reduce(factors, dtype=np.uint64)).astype(factors.dtype)


def bool_product(factors: Array) -> bool:
    return bool(np.count_nonzero(factors) == factors.size)


@dataclass(frozen=True)
class FloatProduct:
    value: Real
    """The exact product; an mpc for complex factors."""
    tolerance: Real
    """The absolute error that some order of multiplication in the accumulator may reach."""
    may_overflow: bool
    may_underflow: bool
    order_decides: bool
    """Different orders give different kinds of result, so there is no single right one."""


def binary_range(factors: Array) -> tuple[float, float]:
    """log2 of the smallest and of the largest sub-product of the finite, non-zero factors."""
    with np.errstate(all="ignore"):
        logs = np.log2(np.abs(factors).astype(np.float64))
    logs = logs[np.isfinite(logs)]
    return float(logs[logs < 0].sum()), float(logs[logs > 0].sum())


def with_units_folded(factors: Array) -> Array:
    """Float or complex factors, with one in place of all that are 1, -1, i or -i. Long inputs hold many."""
    units = np.array([1, 1j, -1, -1j] if factors.dtype.kind == "c" else [1, -1], factors.dtype)
    if factors.itemsize == 2:  # NumPy compares 16-bit floats one by one
        found = [factors.view(np.uint16) == unit for unit in units.view(np.uint16)]
    else:
        found = [factors == unit for unit in units]
    turns = sum(k * np.count_nonzero(each) for k, each in enumerate(found))
    return np.append(factors[~functools.reduce(np.logical_or, found)], units[turns % units.size])


def float_product(factors: Array, accumulator: Format, length: int | None = None) -> FloatProduct:
    """Multiply float64 or complex128 factors exactly, and bound an accumulator of the given format.

    `length` is how many factors there were before their units were folded.
    """
    length = factors.size if length is None else length
    lowest, highest = binary_range(factors)
    is_complex = factors.dtype.kind == "c"
    margin = 0 if length == 1 else 1e-3 + length * 2.0**-accumulator.precision
    if is_complex:
        margin = 2
    over = length > 1 and highest + margin >= accumulator.emax + 1
    under = lowest - margin < accumulator.emin
    has_zero, finite = not factors.all(), bool(np.isfinite(factors).all())

    def result(value: Real, order_decides: bool, tolerance: Real = 0) -> FloatProduct:
        return FloatProduct(value, tolerance, over, under, order_decides)

    if is_complex:
        if over or under or not finite:
            return result(math.nan, True)
        if has_zero:
            return result(mpmath.mpc(0), False)
        value, roundings = _complex_product(factors, accumulator)
        # One complex multiplication is off by at most sqrt(5) roundoffs, normwise.
        return result(value, False, abs(value) * _growth(roundings, math.sqrt(5), accumulator))

    sign = -1.0 if np.count_nonzero(np.signbit(factors)) % 2 else 1.0
    if np.isnan(factors).any() or (has_zero and not finite):
        return result(math.nan, False)
    if has_zero:
        return result(sign * 0.0, over)
    if not finite:
        return result(sign * math.inf, under)
    value, roundings = _real_product(np.abs(factors), accumulator)
    tolerance = value * _growth(roundings, 1, accumulator)
    if under:
        tolerance += mpmath.mpf(accumulator.smallest) * (length - 1)
    surely_overflows = lowest + highest - margin > accumulator.emax + 1 and not under
    order_decides = length > 2 and ((over and not surely_overflows) or (under and highest > 0))
    return result(mpmath.fmul(value, sign, exact=True), order_decides, tolerance)


def _growth(roundings: int, roundoffs_each: float, accumulator: Format) -> float:
    return math.expm1(roundings * math.log1p(roundoffs_each * 2.0**-accumulator.precision))


def _real_product(magnitudes: Array, accumulator: Format) -> tuple[Real, int]:
    """The product, and how many multiplications may round. Powers of two never do."""
    fractions, exponents = np.frexp(magnitudes)
    scaled = fractions != 0.5
    mantissas = np.ldexp(fractions[scaled], 53).astype(np.int64).tolist()
    exponent = int(exponents.sum(dtype=np.int64)) - (magnitudes.size - len(mantissas)) - 53 * len(mantissas)
    product = 1
    for start in range(0, len(mantissas), 16):
        product *= math.prod(mantissas[start : start + 16])
        surplus = max(product.bit_length() - _BITS, 0)
        product, exponent = product >> surplus, exponent + surplus
    odd_part = product // (product & -product)
    exact = len(mantissas) <= accumulator.precision and odd_part.bit_length() <= accumulator.precision
    with mpmath.workprec(_BITS):
        return mpmath.ldexp(mpmath.mpf(product), exponent), 0 if exact else max(len(mantissas) - 1, 0)


def _complex_product(factors: Array, accumulator: Format) -> tuple[Real, int]:
    """As `_real_product`. A power of two on either axis never rounds."""
    on_axis = (factors.real == 0) | (factors.imag == 0)
    fractions, exponents = np.frexp(np.abs(factors.real + factors.imag))
    trivial = on_axis & (fractions == 0.5)
    turns = int(np.rint(np.angle(factors[trivial]) / (np.pi / 2)).sum())
    real, imaginary = ((1, 0), (0, 1), (-1, 0), (0, -1))[turns % 4]
    exponent, norm = int((exponents[trivial] - 1).sum(dtype=np.int64)), 1
    others = factors[~trivial].tolist()
    for factor in others:
        a, b, power = _gaussian_integer(factor)
        real, imaginary = real * a - imaginary * b, real * b + imaginary * a
        surplus = max((abs(real) | abs(imaginary)).bit_length() - _BITS, 0)
        real, imaginary, exponent = real >> surplus, imaginary >> surplus, exponent + power + surplus
        # No part of any sub-product exceeds the product of these norms.
        norm = min(norm * (abs(a) + abs(b)), 2**accumulator.precision)
    with mpmath.workprec(_BITS):
        value = mpmath.mpc(mpmath.ldexp(real, exponent), mpmath.ldexp(imaginary, exponent))
    return value, 0 if norm < 2**accumulator.precision else max(len(others) - 1, 0)


def _gaussian_integer(factor: complex) -> tuple[int, int, int]:
    """The smallest a and b, and the power, with factor = (a + bi) * 2^power."""
    (a, p), (b, q) = factor.real.as_integer_ratio(), factor.imag.as_integer_ratio()
    a, b = a * q, b * p
    twos = ((a | b) & -(a | b)).bit_length() - 1
    return a >> twos, b >> twos, twos + 1 - (p * q).bit_length()
