"""Grades each result of an elementwise function: its ULP error, or what else it is."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import mpmath
import numpy as np

from oracles.casts import flushed, widen
from oracles.formats import FLOAT32, FLOAT64, Array, Format, Real, exactly
from oracles.functions import SCREEN_ERROR, Function

_USABLE_SCREEN = 1 / 64  # in ULP; a coarser screen leaves every element to mpmath


class Grade:
    """Plain ints: NumPy would widen a whole array of grades to compare it with an enum's member."""

    OK = 0
    INACCURATE = 1
    SPECIAL = 2  # NaN or Inf where a number belongs, or the reverse
    FLUSHED = 3
    ZERO_SIGN = 4
    RANGE = 5  # overflowed in the compute dtype, though out could hold the result
    OTHER_ZERO = 6  # a zero of the other sign, where the truth is only near zero or comes from a cancellation
    COUNT = 7


@dataclass(frozen=True)
class Yardstick:
    """How results are measured: at the coarser of the output and compute formats."""

    out: Format
    compute: Format
    limit: float
    saturating: bool = False

    def screen_type_for(self, function: Function, x: Sequence[Array]) -> type[np.floating[Any]]:
        if not function.is_exact:
            return self.screen_type
        # One float64 operation rounds as IEEE 754 demands. A wider one would round twice.
        has_long_integers = any(each.dtype.kind in "iu" and each.dtype.itemsize == 8 for each in x)
        return np.longdouble if has_long_integers else np.float64

    @cached_property
    def coarser(self) -> Format:
        return min(self.out, self.compute, key=lambda fmt: fmt.precision)

    @cached_property
    def narrower(self) -> Format:
        return min(self.out, self.compute, key=lambda fmt: fmt.largest)

    @cached_property
    def smallest_ulp(self) -> float:
        return max(self.out.smallest, self.compute.smallest)

    @property
    def screen_type(self) -> type[np.floating[Any]]:
        return np.longdouble if self.coarser == FLOAT64 else np.float64

    @cached_property
    def screen_error(self) -> float:
        """The screen's error bound in ULP."""
        return SCREEN_ERROR * float(np.finfo(self.screen_type).eps) * 2.0**self.coarser.precision

    def ulps(self, true: Array) -> Array:
        sizes = self.coarser.ulps(true)
        # bfloat16 has the fewer digits, but float16 has the wider gaps near zero.
        return sizes if self.coarser.smallest == self.smallest_ulp else np.maximum(sizes, self.smallest_ulp)

    def exact_error(self, got: Any, true: Real) -> Real:
        difference = mpmath.fsub(exactly(got), true, prec=3000)
        return mpmath.fdiv(difference, max(self.coarser.ulp(true), self.smallest_ulp), prec=3000)


@dataclass(frozen=True)
class Grades:
    x: tuple[Array, ...]
    got: Array
    true: Array
    error: Array
    """Signed ULP error; NaN where the element has none, as for a matching Inf or a flushed result."""
    grade: Array

    def subset(self, which: Array) -> Grades:
        x = tuple(each[which] for each in self.x)
        return Grades(x, self.got[which], self.true[which], self.error[which], self.grade[which])

    @property
    def failed(self) -> Array:
        return has_failed(self.grade)


def has_failed(grades: Array) -> Array:
    return np.asarray((grades == Grade.INACCURATE) | (grades == Grade.SPECIAL))


def grade(function: Function, x: Sequence[Array], got: Array, yardstick: Yardstick) -> Grades:
    """Grade flat arrays of operands and results, of any real dtypes."""
    with np.errstate(all="ignore"):
        wide = yardstick.screen_type_for(function, x)
        x, got = tuple(widen(each, wide) for each in x), widen(got, wide)
        true = function.screen(*x)
        error = ((got - true) / yardstick.ulps(true)).astype(np.float64, copy=False)
        grades = Grades(x, got, true, error, np.zeros(got.size, np.uint8))
        margin = yardstick.screen_error if yardstick.screen_error < _USABLE_SCREEN else np.inf
        if _must_round_correctly(function, yardstick):
            plain = (got == true) | ((np.abs(error) < 0.5) & (yardstick.coarser == yardstick.out))
        else:
            plain = np.abs(error) < min(yardstick.limit, 1e300) - margin
        plain &= np.abs(true) <= yardstick.out.largest
        if (got == 0).any():
            plain &= (got != 0) | ((true == 0) & (np.signbit(got) == np.signbit(true)))
        rest = np.flatnonzero(~plain)
        if rest.size:
            rest = _without_matching_specials(grades, rest, yardstick)
        if rest.size:
            part = grades.subset(rest)
            _grade_unusual(function, part, yardstick, margin)
            error[rest], grades.grade[rest] = part.error, part.grade
    return grades


def _must_round_correctly(function: Function, yardstick: Yardstick) -> bool:
    return function.is_exact and math.isfinite(yardstick.limit)


def _too_far(function: Function, part: Grades, yardstick: Yardstick, margin: float, scored: Array) -> Array:
    sizes = np.abs(part.error)
    if _must_round_correctly(function, yardstick):
        # The result may pass through the compute format, or through float32, on its way to out.
        stops = {yardstick.out, yardstick.compute, *[FLOAT32] * FLOAT32.holds(yardstick.coarser)}
        return ~_anywhere(part.got == yardstick.out.rounded(fmt.rounded(part.true)) for fmt in stops)
    if function.slack:
        slack = function.allowance(yardstick.compute, *part.x)
        allowed = slack + (yardstick.limit + min(margin, _USABLE_SCREEN)) * yardstick.ulps(
            np.abs(part.true) + slack
        )
        # After a cancellation, an error is measured in the ULP of the step that was rounded.
        if not function.plain_ulp:
            part.error[:] = (part.got - part.true) / np.maximum(yardstick.ulps(part.true), 2 * slack)
        return np.asarray(~(np.abs(part.got - part.true) <= allowed))
    close_call = scored & (np.abs(sizes - yardstick.limit) <= margin)
    if np.isfinite(margin) and function.lean:
        close_call &= function.lean(part.x[0], function.vectorised(*part.x)) == 0
    too_far = ~(sizes <= yardstick.limit)
    _ask_mpmath(function, part, yardstick, np.flatnonzero(close_call), too_far)
    return np.asarray(too_far)


def _without_matching_specials(grades: Grades, rest: Array, yardstick: Yardstick) -> Array:
    """Settle the bulk of the unusual elements: overflow met by Inf, and NaN met by NaN."""
    got, true = grades.got[rest], grades.true[rest]
    overflowed = np.isinf(got) & (true * np.sign(got) / 2 > yardstick.out.largest)
    matching = overflowed | (np.isnan(got) & np.isnan(true))
    grades.error[rest[matching]] = np.nan
    return np.asarray(rest[~matching])


def _grade_unusual(function: Function, part: Grades, yardstick: Yardstick, margin: float) -> None:
    x, got, true, error, verdict = part.x, part.got, part.true, part.error, part.grade
    same_sign = np.signbit(got) == np.signbit(true)
    huge = np.abs(got) >= yardstick.narrower.largest / 2 if yardstick.saturating else np.isinf(got)
    may_overflow, must_overflow = _overflow(function, true, yardstick.out, yardstick)
    scored = np.isfinite(got) & ~np.isnan(true) & ~must_overflow

    too_far = _too_far(function, part, yardstick, margin, scored)
    verdict[:] = np.where(scored, np.where(too_far, Grade.INACCURATE, Grade.OK), Grade.SPECIAL)
    if function.signed_zeros:
        # Where a step was rounded, a sum may cancel to +0 although its truth is just below.
        may_cancel = function.slack is not None and not function.is_exact
        other = scored & ~too_far & (got == 0) & ~same_sign & ~(may_cancel & (true != 0))
        is_defined = function.is_exact | (true == 0)
        if may_cancel:
            is_defined &= _anywhere(each == 0 for each in x)
        verdict[other] = np.where(is_defined, Grade.ZERO_SIGN, Grade.OTHER_ZERO)[other]

    def excuse(where: Array, as_grade: int) -> None:
        where = where & part.failed
        verdict[where], scored[where] = as_grade, False

    excuse(np.isnan(got) & np.isnan(true), Grade.OK)
    excuse(huge & same_sign & may_overflow, Grade.OK)
    if not part.failed.any():
        error[~scored] = np.nan
        return
    largest = yardstick.compute.largest
    if yardstick.saturating:
        excuse(np.isnan(true) & (got == 0), Grade.OK)
        # The chip may read an Inf input as the largest finite value and a NaN input as 0.
        as_read = function.screen(*(np.nan_to_num(each, posinf=largest, neginf=-largest) for each in x))
        too_large = (
            (np.abs(as_read) > yardstick.narrower.largest) & huge & (np.signbit(got) == np.signbit(as_read))
        )
        matches = _near(got, as_read, yardstick) | (too_large & (len(x) > 1))
        excuse(_anywhere(~np.isfinite(each) for each in x) & matches, Grade.OK)
    excuse(huge & same_sign & _overflow(function, true, yardstick.compute, yardstick)[0], Grade.RANGE)
    overflows = [np.isfinite(each) & np.isinf(yardstick.compute.rounded(each)) for each in x]
    if _anywhere(overflows).any():

        def with_overflow_as(size: float) -> Array:
            cast = (
                np.where(where, np.copysign(size, each), each)
                for where, each in zip(overflows, x, strict=True)
            )
            return function.screen(*cast)

        unbounded = with_overflow_as(np.inf)
        as_cast = np.isinf(unbounded) & huge & (np.signbit(got) == np.signbit(unbounded))
        if yardstick.saturating:
            as_cast |= _near(got, with_overflow_as(largest), yardstick)
        excuse(_anywhere(overflows) & (as_cast | _near(got, unbounded, yardstick)), Grade.RANGE)
    normal = max(yardstick.out.smallest_normal, yardstick.compute.smallest_normal)
    excuse(
        (got == 0) & (np.abs(true) - min(yardstick.limit, 64) * yardstick.smallest_ulp < normal),
        Grade.FLUSHED,
    )
    subnormal = _anywhere((np.abs(each) < yardstick.compute.smallest_normal) & (each != 0) for each in x)
    if subnormal.any():
        at_zero = function.screen(*(flushed(each, yardstick.compute) for each in x))
        same = (got == at_zero) | (np.isnan(got) & np.isnan(at_zero))
        same |= np.isinf(at_zero) & huge & (np.signbit(got) == np.signbit(at_zero))
        excuse(subnormal & (same | ((at_zero != 0) & _near(got, at_zero, yardstick))), Grade.FLUSHED)
    error[~scored] = np.nan


def _anywhere(masks: Iterable[Array]) -> Array:
    return np.asarray(np.logical_or.reduce(list(masks)))


def _ask_mpmath(
    function: Function, part: Grades, yardstick: Yardstick, indices: Array, too_far: Array
) -> None:
    for index in indices:
        true = function.exact(*(each[index] for each in part.x))
        part.error[index] = outward(yardstick.exact_error(part.got[index], true))
        too_far[index] = abs(part.error[index]) > yardstick.limit


def outward(error: Real) -> float:
    """As a float no smaller in size, so that an error just past a limit stays past it."""
    nearest = float(error)
    return math.nextafter(nearest, math.copysign(math.inf, nearest)) if _beyond(error, nearest) else nearest


def _beyond(error: Real, nearest: float) -> bool:
    return bool(error > nearest if error > 0 else error < nearest)


def settle_ties(function: Function, grades: Grades, yardstick: Yardstick, most: int) -> int:
    """Have mpmath decide, for up to `most` errors that the screen puts near 0.5, on which side they lie.

    Returns how many of those that remain are counted as correctly rounded without proof.
    """
    if function.is_exact or abs(yardstick.limit - 0.5) <= yardstick.screen_error:
        return 0  # `grade` has asked already
    sizes = np.abs(grades.error)
    close = np.flatnonzero(np.abs(sizes - 0.5) <= yardstick.screen_error)
    _ask_mpmath(function, grades, yardstick, close[:most], np.zeros(sizes.size, np.bool_))
    return int(np.count_nonzero(sizes[close[most:]] <= 0.5))


def _overflow(function: Function, true: Array, fmt: Format, yardstick: Yardstick) -> tuple[Array, Array]:
    """Where Inf is a right result in `fmt`, and where it is the only one.

    Overflow starts half an ULP above the largest value. A legal error in the compute format can cross
    that point either way, but cannot bring the next power of two back into range.
    """
    excess = (np.abs(true) - fmt.largest) / fmt.top_ulp
    slack = min(yardstick.limit, 64) * 2.0 ** (fmt.precision - yardstick.compute.precision)
    if _must_round_correctly(function, yardstick):  # only a rounding on the way to `fmt` can cross it
        finer = FLOAT32.precision if fmt.precision < FLOAT32.precision else math.inf
        slack = 2.0 ** (fmt.precision - finer - 1)
    return excess >= 0.5 - slack, (excess > 0.5 + slack) | (excess >= 1)


def _near(got: Array, true: Array, yardstick: Yardstick) -> Array:
    within = np.abs(got - true) <= min(yardstick.limit, 64) * yardstick.ulps(true)
    return np.asarray((got == true) | (np.isfinite(true) & within))
