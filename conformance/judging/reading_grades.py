"""Grades flat results by one reading of an elementwise call, in whichever kind of dtype it computes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cases.abi.dtypes import DTYPES, Array, convert, numeric, raw
from cases.declaring.truths import Reading
from oracles.caching import cached_property
from oracles.casts import cast, exactly_wide, flushed, is_castable, is_signalling, widen
from oracles.formats import FLOAT32, FLOAT64, FORMATS
from oracles.grading.complex_grading import grade_complex
from oracles.grading.grading import Grade, Grades, Yardstick, grade

UNJUDGED = Grade.COUNT


def cast_to(values: Array, dtype: str) -> Array:
    if not dtype:
        return values
    if values.size > 1 and values.strides == (0,):  # a scalar, which is cast once
        return np.broadcast_to(cast_to(values[:1].copy(), dtype), values.shape)
    return (
        numeric(convert(values, dtype), dtype) if dtype == "complex32" else cast(values, DTYPES[dtype].numpy)
    )


@dataclass(frozen=True)
class Grader:
    reading: Reading
    out: str
    yardstick: Yardstick | None
    """None where results are compared for equality."""
    saturating: bool

    def __hash__(self) -> int:
        """Each call looks its grader up, and hashing every field takes as long as a short call's grading."""
        return hash((self.reading.function.name, self.reading.compute, self.out))

    @cached_property
    def is_complex(self) -> bool:
        return DTYPES[self.reading.compute].kind == "complex" or self.reading.function.gives == "complex"

    def operands(self, x: Sequence[Array]) -> tuple[Array, ...]:
        return tuple(map(cast_to, x, self.reading.casts))

    def grade(self, sent: Sequence[Array], result: Array) -> Grades:
        """Where the function has no value, the grade is UNJUDGED."""
        function, x = self.reading.function, self.operands(sent)
        if self.yardstick is None:
            grades = self._equality(x, result)
        elif self.is_complex:
            grades, unjudged = grade_complex(function, x, result, self.yardstick)
            grades.grade[unjudged] = UNJUDGED
        else:
            grades = grade(function, x, result.real, self.yardstick)
            if result.dtype.kind == "c":
                grades.grade[(result.imag != 0) & ~(np.isnan(result.real) & np.isnan(result.imag))] = (
                    Grade.SPECIAL
                )
        if function.may_signal and grades.failed.any():
            signalled = np.isnan(result) & np.logical_or.reduce([is_signalling(each) for each in sent])
            grades.grade[signalled], grades.error[signalled] = Grade.OK, np.nan
        if function.defined:
            with np.errstate(all="ignore"):
                undefined = ~function.defined(*(cast_to(each, self.reading.compute) for each in x))
            grades.grade[undefined], grades.error[undefined] = UNJUDGED, np.nan
        return grades

    def value(self, x: Sequence[Array]) -> Array:
        """The result for operands that are cast already, before its cast to out's dtype."""
        function = self.reading.function
        with np.errstate(all="ignore"):
            if self.is_complex:
                assert function.on_complex
                return np.asarray(function.on_complex(*(widen(each, np.complex128) for each in x)))
            if function.on_integers and DTYPES[self.reading.compute].kind != "float":
                return np.asarray(function.on_integers(*x))
            return np.asarray(function.vectorised(*map(exactly_wide, x)))

    def _differs(self, true: Array, result: Array) -> Array:
        right = cast_to(true, self.out)
        if result.dtype.kind in "biu":
            return np.asarray(raw(np.ascontiguousarray(right)) != raw(result))
        with np.errstate(all="ignore"):
            parts = [
                (part(right), part(result)) for part in (np.real, np.imag)[: 1 + (result.dtype.kind == "c")]
            ]
            differs = np.logical_or.reduce([(a != b) & ((a == a) | (b == b)) for a, b in parts])
            fmt = FORMATS[DTYPES[self.out].component]
            if differs.any() and true.dtype.kind != "c" and fmt != FLOAT64:
                through_float32 = fmt.rounded(FLOAT32.rounded(exactly_wide(true)))
                allowed = (
                    np.clip(through_float32, -fmt.largest, fmt.largest)
                    if self.saturating
                    else through_float32
                )
                differs &= widen(result, np.complex128) != allowed
        return np.asarray(differs)

    def _equality(self, x: tuple[Array, ...], result: Array) -> Grades:
        true = self.value(x)
        wrong = self._differs(true, result)
        verdicts = wrong.view(np.uint8) * np.uint8(Grade.SPECIAL)
        if true.dtype.kind in "fc" and result.dtype.kind in "iu":
            verdicts[~is_castable(true, result.dtype)] = UNJUDGED
        fmt = FORMATS.get(DTYPES[self.reading.compute].component)
        if fmt and wrong.any():
            wide = [widen(each, np.complex128 if self.is_complex else np.longdouble) for each in x]
            wrong = verdicts == Grade.SPECIAL
            verdicts[wrong & ~self._differs(self.value([flushed(each, fmt) for each in wide]), result)] = (
                Grade.FLUSHED
            )
            if self.saturating:
                # The chip may read an Inf as the largest finite value and a NaN as 0.
                as_read = [np.nan_to_num(each, posinf=fmt.largest, neginf=-fmt.largest) for each in wide]
                verdicts[wrong & ~self._differs(self.value(as_read), result)] = Grade.OK
        return Grades(x, result, true, np.where(verdicts, np.nan, 0.0), verdicts)
