"""References for formulas of +, -, * and /, in which each step may be rounded or fused with the next."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import mpmath
import numpy as np

from oracles.formats import Array, Format
from oracles.functions import Function

Formula = Callable[..., Any]


class _Steps:
    """A number on which a formula can be run. Subclasses say what one step does."""

    def step(self, operation: Callable[[Any, Any], Any], other: Any) -> Any:
        raise NotImplementedError

    def constant(self, value: float) -> _Steps:
        """An exact number in the same form as this one."""
        raise NotImplementedError

    def __rsub__(self, other: float) -> Any:
        return self.constant(other) - self

    def __add__(self, other: Any) -> Any:
        return self.step(operator.add, other)

    def __sub__(self, other: Any) -> Any:
        return self.step(operator.sub, other)

    def __mul__(self, other: Any) -> Any:
        return self.step(operator.mul, other)

    def __truediv__(self, other: Any) -> Any:
        return self.step(operator.truediv, other)


@dataclass(frozen=True)
class _Counted(_Steps):
    is_one: bool = False
    roundings: int = 0

    def constant(self, value: float) -> _Counted:
        return _Counted(is_one=value == 1)

    def step(self, operation: Callable[[Any, Any], Any], other: _Counted) -> _Counted:
        is_free = operation is operator.mul and (self.is_one or other.is_one)
        return _Counted(roundings=self.roundings + other.roundings + (not is_free))


@dataclass(frozen=True)
class _Tracked(_Steps):
    """A value, and how far its computed form can lie from it before its own rounding."""

    value: Array
    fmt: Format
    any_order: bool
    error: Array | float = 0
    is_operand: bool = True

    def constant(self, value: float) -> _Tracked:
        return _Tracked(np.full_like(self.value, value), self.fmt, self.any_order)

    def _rounded_error(self) -> Array | float:
        if self.is_operand:
            return 0
        size = np.abs(self.value)
        noise = size * np.finfo(size.dtype).eps  # of the screen's own arithmetic
        if self.value.dtype.kind == "c":
            # One complex operation is off by at most sqrt(5) roundoffs, and a division by a few more.
            return np.asarray(self.error + 4 * self.fmt.ulps(size + self.error))
        if self.any_order or np.any(self.error):
            return np.asarray(
                self.error + noise + (size + self.error) * 2.0**-self.fmt.precision + self.fmt.smallest
            )
        # A step that overflows leaves a finite result only if it is fused.
        return np.asarray(np.nan_to_num(np.abs(self.fmt.rounded(self.value) - self.value), posinf=0) + noise)

    def step(self, operation: Callable[[Any, Any], Any], other: _Tracked) -> _Tracked:
        a, b, da, db = self.value, other.value, self._rounded_error(), other._rounded_error()
        value = operation(a, b)
        error: Any
        if self.is_operand and other.is_operand:
            error = 0
        elif operation is operator.mul:
            error = np.abs(a) * db + np.abs(b) * da + da * db
        elif operation is operator.truediv:
            error = (da + np.abs(value) * db) / np.maximum(np.abs(b) - db, 0)
        else:
            error = da + db
        return replace(self, value=value, error=error, is_operand=False)


@dataclass(frozen=True)
class _Rounded(_Steps):
    """Each step rounds the results of earlier ones, so that only the last stays unrounded."""

    value: Array
    nearest: Callable[[Array], Array]
    is_operand: bool = True
    """The reading has cast it already, and a scalar must not be narrowed."""

    @property
    def _held(self) -> Array:
        return self.value if self.is_operand else self.nearest(self.value)

    def constant(self, value: float) -> _Rounded:
        return _Rounded(np.full_like(self.value, value), self.nearest)

    def step(self, operation: Callable[[Any, Any], Any], other: _Rounded) -> _Rounded:
        return _Rounded(operation(self._held, other._held), self.nearest, is_operand=False)


@functools.cache
def roundings(formula: Formula, *is_one: bool) -> int:
    """How many steps can round, given which operands are exactly 1."""
    return int(formula(*map(_Counted, is_one)).roundings)


def _on_integers(formula: Formula) -> Formula:
    def wrapped(*x: Array) -> Array:
        # Unsigned arithmetic is exact modulo 2^64, and so modulo every smaller power of two.
        return np.asarray(formula(*(each.astype(np.uint64) for each in x))).astype(x[0].dtype)

    return wrapped


def _in_mpmath(formula: Formula) -> Formula:
    def exact(*x: Any) -> Any:
        with mpmath.workprec(4400):  # enough for a sum of any two products of doubles
            return formula(*x)

    return exact


@functools.cache
def one_step(name: str, formula: Formula) -> Function:
    """For a formula that rounds once, and so must round correctly."""
    bounded = fused_or_not(name, formula)
    return replace(bounded, correctly_rounded=True)


@functools.cache
def fused_or_not(name: str, formula: Formula, any_order: bool = False) -> Function:
    """The exact value, with room for the rounding of each step but the last.

    With `any_order`, the room also covers a product whose factors are grouped in another way.
    """

    def slack(fmt: Format, *x: Array) -> Array:
        error = formula(*(_Tracked(each, fmt, any_order) for each in x)).error
        return np.broadcast_to(error, x[0].shape)

    return Function(
        name, formula, _in_mpmath(formula), slack=slack, on_integers=_on_integers(formula), on_complex=formula
    )


@functools.cache
def step_by_step(name: str, formula: Formula, fmt: Format, saturating: bool) -> Function:
    """Every step rounded to `fmt`. This differs from `fused_or_not` where an intermediate overflows."""

    def nearest(values: Array) -> Array:
        rounded = fmt.rounded(values)
        return np.clip(rounded, -fmt.largest, fmt.largest) if saturating else rounded

    return Function(name, lambda *x: formula(*(_Rounded(each, nearest) for each in x)).value)
