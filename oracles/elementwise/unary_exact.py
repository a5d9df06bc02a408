"""The references of the functions of one operand that round, test or select."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace

import mpmath
import numpy as np

from oracles.casts import exactly_wide, widen
from oracles.formats import FLOAT32, Array, Format, Real, exactly
from oracles.functions import Function


def _same(x: Array) -> Array:
    return x


def _sign(x: Array) -> Array:
    return np.asarray((x > 0).astype(x.dtype) - (x < 0).astype(x.dtype)) if x.dtype != np.bool_ else x


def _direction(z: Array) -> Array:
    size = np.where(z == 0, 1, np.abs(z))
    return np.asarray(z.real / size + 1j * (z.imag / size))


def _angle(x: Array, negative: Array) -> Array:
    return np.where(np.isnan(x), x, np.arctan2(np.zeros_like(x), 1 - 2 * negative.astype(x.dtype)))


def _test(name: str, holds: Callable[[Array], Array]) -> Function:
    return Function(name, holds, on_integers=holds, gives="bool")


ABS = Function("abs", np.abs, on_integers=np.abs)
MODULUS = Function("abs", np.abs, abs, on_complex=np.abs, gives="real")
NEG = Function("neg", np.negative, on_integers=np.negative, on_complex=np.negative)
SQUARE = Function("square", np.square, on_integers=np.square)
BITWISE_NOT = Function("not", lambda x: -1 - x, on_integers=np.invert)
REAL = Function("real", _same, on_integers=_same, on_complex=np.real, gives="real")
CAST = Function("cast", _same, on_integers=_same, on_complex=_same)
CAST_NAN_TO_ZERO = Function(
    "cast", lambda x: np.where(np.isnan(x), 0, x), on_integers=_same, on_complex=np.real, gives="real"
)

CEIL = Function("ceil", np.ceil, on_integers=_same)
FLOOR = Function("floor", np.floor, on_integers=_same)
TRUNC = Function("trunc", np.trunc, on_integers=_same)
ROUND = Function("round", np.rint, on_integers=_same)
ROUND_TO_PLUS_ZERO = replace(ROUND, vectorised=lambda x: np.rint(x) + 0.0)
# The page's formula gives frac(-2) = 0, and C's modf gives -0.
FRAC = Function("frac", lambda x: x - np.trunc(x), on_integers=np.zeros_like, signed_zeros=False)

SIGN = Function("sign", _sign, on_integers=_sign, signed_zeros=False)
SIGN_KEEPING_NAN = replace(SIGN, vectorised=np.sign)
DIRECTION = Function("sign", _sign, mpmath.sign, on_complex=_direction)
ANGLE = Function("angle", lambda x: _angle(x, x < 0))
ANGLE_BY_SIGN_BIT = Function("angle", lambda x: _angle(x, np.signbit(x)))
ARGUMENT = Function("angle", ANGLE.vectorised, mpmath.arg, on_complex=np.angle, gives="real")

IS_FINITE = _test("isfinite", np.isfinite)
IS_INF = _test("isinf", np.isinf)
IS_POS_INF = _test("isposinf", lambda x: np.isinf(x) & (x > 0))
IS_NEG_INF = _test("isneginf", lambda x: np.isinf(x) & (x < 0))
SIGNBIT = Function("signbit", np.signbit, on_integers=lambda x: x < 0, gives="bool")
SIGNBIT_OF_NUMBERS = replace(SIGNBIT, vectorised=lambda x: np.signbit(x) & ~np.isnan(x))


def nan_to_num(nan: float, posinf: float, neginf: float) -> Function:
    def replaced(x: Array) -> Array:
        return np.select([np.isnan(x), x == np.inf, x == -np.inf], [nan, posinf, neginf], x).astype(x.dtype)

    return Function("nan_to_num", replaced, on_integers=_same)


def _whole_to_decimals(x: Array, decimals: int) -> Array:
    """In Python's integers, whose `round` is exact and takes a tie to the even side."""
    return np.array([round(each, decimals) for each in x.ravel().tolist()], object).reshape(x.shape)


@functools.lru_cache(maxsize=256)
def round_decimals(decimals: int, working: Format, other_side: bool = False) -> Function:
    """The nearest multiple of 10^-decimals, with ties to even.

    A kernel scales x in the `working` format, and that rounding can carry it across a tie. With `other_side`,
    an x that is so close to a tie, but not on it, goes to the farther of its two multiples.
    """
    wide = np.float64 if working == FLOAT32 else np.longdouble
    power = wide(10) ** abs(decimals)

    def multiple(x: Array) -> Array:
        x = widen(x, wide)
        scaled = x * power if decimals > 0 else x / power
        nearest = np.rint(scaled)
        if not other_side:
            return np.asarray(nearest)
        off = scaled - nearest
        close = 0.5 - np.abs(off) <= np.abs(scaled) * 2.0 ** (1 - working.precision)
        # Among binary fractions, the ties are the odd multiples of 2^-(decimals + 1).
        units = np.ldexp(x, decimals) if decimals > 0 else scaled
        on_tie = np.abs(units - np.rint(units)) == 0.5
        return np.asarray(np.where(close & ~on_tie, nearest + np.copysign(1, off), nearest))

    def vectorised(x: Array) -> Array:
        return np.asarray(multiple(x) / power if decimals > 0 else multiple(x) * power).astype(x.dtype)

    def regular(x: Real) -> Real:
        mantissa, exponent = abs(x).man_exp
        given = np.ldexp(exactly_wide(np.array([mantissa], np.uint64)), exponent) * (1 if x > 0 else -1)
        return exactly(multiple(given)[0]) / mpmath.mpf(10) ** decimals

    def on_integers(x: Array) -> Array:
        if decimals > 0:
            return x
        return np.asarray(np.where(fits(x), _whole_to_decimals(x, decimals), 0).astype(x.dtype))

    def fits(x: Array) -> Array:
        if x.dtype.kind not in "iu" or decimals > 0:
            return np.ones(x.shape, np.bool_)
        rounded, limits = _whole_to_decimals(x, decimals), np.iinfo(x.dtype)
        return np.asarray((rounded >= limits.min) & (rounded <= limits.max), np.bool_)

    return Function(
        f"round_to_1e{-decimals}",
        vectorised,
        regular,
        on_integers=on_integers,
        defined=fits,
        signed_zeros=False,
        has_rounded_constant=5 ** abs(decimals) > 2**working.precision,
    )
