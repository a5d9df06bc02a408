"""References for the functions of two real operands."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace

import mpmath
import numpy as np

from oracles.elementwise.integers import saturated_power, wrapped_power
from oracles.formats import FLOAT32, Array, Format, Real
from oracles.functions import Function

_FAR = 20000  # binades, which is beyond the range of every format


def _power(x: Real, y: Real) -> Real:
    """mpmath has no overflow, so it would work long on a result that no format holds."""
    if x < 0 and not mpmath.isint(y):
        return mpmath.nan
    binades = y * mpmath.log(abs(x), 2)
    size = abs(x) ** y if abs(binades) < _FAR else mpmath.ldexp(1, _FAR * int(mpmath.sign(binades)))
    return -size if x < 0 and not mpmath.isint(y / 2) else size


def _screened_power(x: Array, y: Array) -> Array:
    """Libraries differ on a signalling NaN. On x86, glibc's powl gives Inf for -Inf to the power of -2^63."""
    return np.select([(x == 1) | (y == 0), np.isinf(x) & (y == -(2.0**63))], [1, 0], np.power(x, y))


def _complex_power(x: Array, y: Array) -> Array:
    return np.where(y == 0, 1, np.exp(y * np.log(x)))


def _complex_power_slack(fmt: Format, x: Array, y: Array) -> Array:
    """exp(y log x) turns the absolute error of its argument into a relative one."""
    argument = np.abs(y) * (np.abs(np.log(x)) + 1)
    return np.asarray(np.abs(_complex_power(x, y)) * np.expm1(8 * 2.0**-fmt.precision * argument))


def _has_power(x: Array, y: Array) -> Array:
    return np.asarray(y >= 0 if y.dtype.kind in "iu" else np.ones(y.shape, np.bool_))


def _has_complex_power(x: Array, y: Array) -> Array:
    """C99 leaves a base of 0 open, and a huge argument of exp has no digit of its angle left."""
    return np.asarray((x != 0) & ~(np.abs(y) * (np.abs(np.log(x)) + 1) > 2**16))


POWER = Function(
    "pow", _screened_power, _power, on_integers=wrapped_power, defined=_has_power, may_signal=True
)
COMPLEX_POWER = replace(
    POWER, on_complex=_complex_power, slack=_complex_power_slack, defined=_has_complex_power
)
# These differ from pow only at -0 and -Inf.
POWER_BY_ROOT = Function("pow", lambda x, y: np.power(np.sqrt(x), 2 * y), _power)


@functools.cache
def power_within(fmt: Format | None) -> Function:
    """The power, or the nearest end of its dtype. None stands for the integer dtypes."""
    if fmt is None:
        return replace(POWER, on_integers=saturated_power)
    return Function("pow", lambda x, y: np.clip(np.power(x, y), -fmt.largest, fmt.largest))


def _log_of_sum(name: str, screen: Callable[[Array, Array], Array], base: int | None) -> Function:
    def regular(x: Real, y: Real) -> Real:
        scale = mpmath.log(base) if base else 1
        return max(x, y) + mpmath.log1p(mpmath.exp(-min(abs(x - y), _FAR) * scale)) / scale

    def slack(fmt: Format, x: Array, y: Array) -> Array:
        """The error of the term that is added to the larger operand, which it may cancel."""
        distance = np.abs(x - y)
        term = screen(np.zeros_like(x), -distance)
        flushed = np.where(term < min(fmt.smallest_normal, FLOAT32.smallest_normal), term, 0)
        return np.asarray(term * (3 * distance + 16) * 2.0**-fmt.precision + flushed)

    return Function(name, screen, regular, slack=slack)


def _times_logarithm(
    name: str, screen: Callable[[Array], Array], exact: Callable[[Real], Real]
) -> tuple[Function, Function]:
    """With 0 for a factor of 0, as in torch; and as the bare product, which is NaN there for some y."""
    product = Function(name, lambda x, y: x * screen(y), lambda x, y: x * exact(y))
    with_zero = replace(
        product,
        vectorised=lambda x, y: np.where((x == 0) & ~np.isnan(y), 0, x * screen(y)),
        signed_zeros=False,
    )
    return with_zero, product


def _joined(real: Array, imaginary: Array) -> Array:
    """Arithmetic would spread a NaN or an Inf to the other part."""
    result = np.empty(real.shape, np.result_type(real, np.complex128))
    result.real, result.imag = real.real, imaginary.real
    return result


def _polar(size: Array, angle: Array) -> Array:
    return _joined(size.real * np.cos(angle.real), size.real * np.sin(angle.real))


def _extreme(name: str, beats: Callable[[Array, Array], Array]) -> tuple[Function, Function]:
    """The one that keeps a NaN, as in torch; and the one that passes over it."""

    def keeping(x: Array, y: Array) -> Array:
        return np.where(beats(x, y) | (x != x), x, y)

    def skipping(x: Array, y: Array) -> Array:
        return np.where(beats(x, y) | (y != y), x, y)

    function = Function(name, keeping, on_integers=keeping, signed_zeros=False)
    return function, replace(function, vectorised=skipping)


ATAN2 = Function("atan2", np.arctan2, mpmath.atan2)
LOG_ADD_EXP = _log_of_sum("logaddexp", np.logaddexp, None)
LOG_ADD_EXP2 = _log_of_sum("logaddexp2", np.logaddexp2, 2)
XLOGY, X_TIMES_LOG = _times_logarithm("xlogy", np.log, mpmath.log)
XLOG1PY, _ = _times_logarithm("xlog1py", np.log1p, mpmath.log1p)
MAXIMUM, MAXIMUM_OF_NUMBERS = _extreme("maximum", np.greater)
MINIMUM, MINIMUM_OF_NUMBERS = _extreme("minimum", np.less)
COMPLEX = Function("complex", _joined, on_complex=_joined, gives="complex")
POLAR = Function("polar", _polar, mpmath.rect, on_complex=_polar, gives="complex")
