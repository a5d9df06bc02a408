"""Grades complex results by their norm-wise error, in ULP of the true value's magnitude."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from oracles.casts import widen
from oracles.formats import FLOAT64, Array
from oracles.functions import Function
from oracles.grading.grading import Grade, Grades, Yardstick


def grade_complex(
    function: Function, x: Sequence[Array], got: Array, yardstick: Yardstick
) -> tuple[Grades, Array]:
    """Also returns where nothing is judged: formulas differ on which part of an infinite result is NaN."""
    assert function.on_complex
    wide = np.clongdouble if yardstick.compute == FLOAT64 else np.complex128
    with np.errstate(all="ignore"):
        x, got = tuple(widen(each, wide) for each in x), widen(got, wide)
        true = widen(np.asarray(function.on_complex(*x)), wide)
        size, finite = np.abs(true), np.logical_and.reduce([np.isfinite(each) for each in x])
        distance, slack = np.abs(got - true), function.allowance(yardstick.compute, *x)
        error = (distance / yardstick.ulps(size)).astype(np.float64)
        within = distance <= slack + yardstick.limit * yardstick.ulps(size + slack)
        grade = np.where(within, Grade.OK, np.where(np.isfinite(got), Grade.INACCURATE, Grade.SPECIAL))
        normal = max(yardstick.out.smallest_normal, yardstick.compute.smallest_normal)
        lost = [(part(got) == 0) & (np.abs(part(true)) < normal) for part in (np.real, np.imag)]
        kept = np.hypot(
            *(
                np.where(gone, 0, part(got - true))
                for gone, part in zip(lost, (np.real, np.imag), strict=True)
            )
        )
        grade[~within & (kept <= slack + yardstick.limit * yardstick.ulps(size))] = Grade.FLUSHED
        unjudged = ~(finite & (size + slack < yardstick.narrower.largest / 2))
        # Whichever formula it uses, a library has no reason to turn a NaN into a number.
        lost_nan = np.isnan(true.real) & np.isnan(true.imag) & np.isfinite(got) & (not yardstick.saturating)
        lost_nan &= np.logical_or.reduce([np.isnan(each) for each in x])
        grade[unjudged] = Grade.OK
        grade[lost_nan] = Grade.SPECIAL
        error[unjudged | (grade == Grade.SPECIAL) | (grade == Grade.FLUSHED)] = np.nan
    return Grades(x, got, true, error, grade.astype(np.uint8)), unjudged & ~lost_nan
