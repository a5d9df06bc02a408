"""References for the operators that give a bool: relations, logic and closeness."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from oracles.casts import exactly_wide, flushed, format_of, widen
from oracles.formats import FLOAT32, FLOAT64, Array, Format
from oracles.functions import Function


def relation(name: str, holds: Callable[..., Any], on_complex: bool = False) -> Function:
    """Widening a float changes no order, so one comparison in a wide type is exact."""
    return Function(name, holds, on_integers=holds, on_complex=holds if on_complex else None, gives="bool")


def parts_changed(values: Array, change: Callable[[Array, Format], Array]) -> Array:
    """Floats, or both parts of complex numbers, as a chip with a special mode reads them. Integers stay."""
    fmt = format_of(values.dtype)
    if fmt is None:
        return values
    if values.dtype.kind != "c":
        return change(exactly_wide(values), fmt)
    result = np.empty(values.shape, np.complex128)
    result.real, result.imag = (change(exactly_wide(part), fmt) for part in (values.real, values.imag))
    return result


def saturated(values: Array, fmt: Format) -> Array:
    """In saturation mode, an Inf is the largest finite value and a NaN is 0."""
    return np.asarray(np.nan_to_num(values, posinf=fmt.largest, neginf=-fmt.largest))


@functools.cache
def logic_after(function: Function, change: Callable[[Array, Format], Array]) -> Function:
    """A function of bools, on operands that keep their dtypes and go through `change` first."""

    def holds(*x: Array) -> Array:
        return function.vectorised(*(parts_changed(each, change) != 0 for each in x))

    return replace(function, vectorised=holds, on_integers=holds)


def without_subnormals(values: Array) -> Array:
    return parts_changed(values, flushed)


def _around(low: Array, high: Array, fmt: Format) -> tuple[Array, Array]:
    """The range after one more rounding, in either direction. An end that the format holds does not move."""
    lower = np.where(fmt.rounded(low) == low, low, np.minimum(low - fmt.ulps(low), fmt.largest))
    higher = np.where(fmt.rounded(high) == high, high, high + fmt.ulps(high))
    return np.minimum(lower, fmt.largest), np.where(higher > fmt.largest, np.inf, higher)


@dataclass(frozen=True)
class Tolerance:
    """The test |x - y| <= atol + rtol * |y|. A value that is not finite is close only to itself."""

    rtol: float
    atol: float
    equal_nan: bool

    def _with_specials(self, x: Array, y: Array, within: Array) -> Array:
        close = (x == y) | (within & np.isfinite(x) & np.isfinite(y))
        return np.asarray(close | (np.isnan(x) & np.isnan(y)) if self.equal_nan else close)

    def holds(self, x: Array, y: Array) -> Array:
        x, y = exactly_wide(x), exactly_wide(y)
        return self._with_specials(x, y, np.abs(x - y) <= self.atol + self.rtol * np.abs(y))

    def holds_after_rounding(self, fmt: Format, always: bool, x: Array, y: Array) -> Array:
        """Whether the test holds however its steps are rounded to `fmt`, or else for some such rounding."""
        x, y = widen(x, np.longdouble), widen(y, np.longdouble)

        def as_passed(tolerance: float) -> tuple[Array, Array]:
            # A kernel's attributes are float32, whatever the dtype of its tensors.
            given = np.array([tolerance], np.longdouble)
            return _around(given, given, FLOAT32 if fmt == FLOAT64 else fmt)

        rtol, atol, gap = as_passed(self.rtol), as_passed(self.atol), np.abs(x - y)
        relative = _around(rtol[0] * np.abs(y), np.nan_to_num(rtol[1] * np.abs(y)), fmt)
        least, most = _around(relative[0] + atol[0], relative[1] + atol[1], fmt)
        nearest, farthest = _around(gap, gap, fmt)
        return self._with_specials(x, y, farthest <= least if always else nearest <= most)

    def functions(self, fmt: Format) -> Sequence[Function]:
        """They agree wherever rounding cannot decide the answer."""
        rounded = (functools.partial(self.holds_after_rounding, fmt, always) for always in (True, False))
        return [relation("isclose", self.holds), *(relation("isclose", each) for each in rounded)]
