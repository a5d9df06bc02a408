"""Judges the values of an elementwise call."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from cases.abi.dtypes import DTYPES, Array, convert, hex_bits, numeric
from cases.declaring.operator import Operator, remembered
from cases.declaring.truths import Mapped, Reading
from cases.inputs import numbers
from cases.messages import msg, phrase
from cases.policy.profiles import Profile
from cases.rules import deviations
from cases.rules.excuses import counted_as
from conformance.judging.judgement import Fault, Output, decimal, off_by, show
from conformance.judging.magnitudes import parts_of, spans_of
from conformance.judging.memory import same_bits
from conformance.judging.reading_grades import UNJUDGED, Grader, cast_to
from conformance.judging.result_cache import proven_by
from conformance.judging.tally import Tally, band_indices
from conformance.judging.worst_case import Exact
from oracles.casts import widen
from oracles.formats import FORMATS
from oracles.grading.grading import Grade, Grades, Yardstick, has_failed
from oracles.grading.rounding_bias import has_many_values, rounding_bias
from oracles.grading.vendor import vendor_errors
from oracles.limits import ROUNDED
from reports.schema.accuracy import BANDS, LARGEST_ERROR, Band, Sample
from reports.schema.records import Spot

_BLOCK = numbers.PERIOD  # also keeps the float64 temporaries in cache
_OUTSIDE = UNJUDGED + 1  # wrong, where the page promises no accuracy
_DEVIATIONS = {
    _OUTSIDE: deviations.OUTSIDE_RANGE,
    Grade.FLUSHED: deviations.SUBNORMAL_LOST,
    Grade.ZERO_SIGN: deviations.ZERO_SIGN,
    Grade.OTHER_ZERO: deviations.OTHER_ZERO,
    Grade.RANGE: deviations.COMPUTE_RANGE,
}
_BY_READING = _OUTSIDE + 1  # this plus k is the grade of a result that only the deviating reading k explains
_NO_VALUE = "some elements have no defined value"
_yardstick = functools.lru_cache(maxsize=256)(Yardstick)  # each works out its properties once
_Expected = tuple[str, Array, float | None, float | None]
"""The right result as text and as an element, how far another may lie from it, and the actual one's error."""
_EXPECTED: dict[object, _Expected] = {}  # a faulty library gets the same few inputs wrong in call after call


def limit_of(operator: Operator, profile: Profile, dtype: str) -> float:
    limits = operator.truths.ulp_limits
    if limits is None or limits is ROUNDED:
        return math.inf if profile.vendor else ROUNDED.of(dtype)
    return profile.limit(operator.name, dtype, None if operator.deep else limits.of(dtype))


def grader_for(operator: Operator, reading: Reading, out: str, profile: Profile) -> Grader:
    function, saturating = reading.function, operator.target.saturating
    formats = FORMATS.get(DTYPES[out].component), FORMATS.get(DTYPES[reading.compute].component)
    grader = Grader(reading, out, None, saturating)
    if (
        not formats[0]
        or not formats[1]
        or function.gives == "bool"
        or (grader.is_complex and not function.regular)
    ):
        return grader
    limit = limit_of(operator, profile, _yardstick(formats[0], formats[1], 0).coarser.name)
    if grader.is_complex and (limits := operator.truths.ulp_limits):
        limit = max(limits.complex, min(limit, 2**10))
    rounds_twice = reading.rounds_input or not formats[0].holds(formats[1])
    yardstick = _yardstick(formats[0], formats[1], limit + 0.5 * rounds_twice, saturating)
    return Grader(reading, out, yardstick, saturating)


def flat_operands(truth: Mapped, shape: tuple[int, ...]) -> list[Array]:
    """A single value is not copied."""

    def flat(operand: Array) -> Array:
        if operand.size == 1:
            return np.broadcast_to(operand.reshape(1), math.prod(shape))
        return (operand if operand.shape == shape else np.broadcast_to(operand, shape)).reshape(-1)

    return [*map(flat, truth.operands)]


def _repeats(values: Array, start: int, stop: int) -> bool:
    """Whether these elements equal the ones a period before them."""
    if values.strides == (0,):
        return True
    part = np.ascontiguousarray(values[start - _BLOCK : stop])
    return same_bits(part[:-_BLOCK], part[_BLOCK:])


class _Elements:
    """The grades of one output's elements, and the faults that they add up to."""

    def __init__(self, output: Output, truth: Mapped, operator: Operator, profile: Profile) -> None:
        self.output, self.truth = output, truth
        self._operator, self._profile = operator, profile
        self.first = self._grader(0)
        self.x, self.result = (
            flat_operands(truth, output.tensor.shape),
            numeric(output.got, output.dtype.name),
        )
        yardstick = self.first.yardstick
        self.real_yardstick = None if self.first.is_complex else yardstick
        self.by_vendor = bool(self.real_yardstick and yardstick and math.isinf(yardstick.limit))
        is_plain = len(operator.signature.operands) == 1 and self.result.dtype.kind != "c"
        is_costly = self.real_yardstick and not (self.by_vendor or self.first.reading.function.is_exact)
        self._proven = proven_by(self.first, self.x[0].dtype) if is_plain and is_costly else None

    def _grader(self, k: int) -> Grader:
        return grader_for(self._operator, self.truth.readings[k], self.output.dtype.name, self._profile)

    def grade(self, block: slice, tally: Tally | None) -> tuple[Array, Array, Array]:
        """The errors, the grades, and which elements miss the vendor's tolerance where that applies."""
        x, result = [each[block] for each in self.x], self.result[block]
        if tally or not self._proven:
            return self._graded(x, result, tally)
        (errors, rest), grades = self._proven.recall(x[0], result), np.zeros(result.size, np.uint8)
        if rest.size:
            errors[rest], grades[rest], _ = self._graded([x[0][rest]], result[rest], None)
        return errors, grades, np.zeros(result.size, np.bool_)

    def _graded(self, x: Sequence[Array], result: Array, tally: Tally | None) -> tuple[Array, Array, Array]:
        part = self.first.grade(x, result)
        if self._proven and not tally:
            self._proven.learn(x[0], result, part)
        missed = self._apply_vendor_tolerance(part) if self.by_vendor else np.zeros(result.size, np.bool_)
        own = np.ones(result.size, np.bool_)
        for k in range(1, len(self.truth.readings) if part.grade.any() or missed.any() else 0):
            if not (
                rest := np.flatnonzero(
                    part.failed | missed | ((part.grade > Grade.OK) & (part.grade < UNJUDGED))
                )
            ).size:
                break
            other = self._grader(k).grade([each[rest] for each in x], result[rest])
            passes = ~other.failed & (part.failed[rest] | missed[rest] | (other.grade == Grade.OK))
            if self.by_vendor:
                passes &= ~self._apply_vendor_tolerance(other) & ~other.failed
            if deviation := self.truth.readings[k].deviation:
                if not deviation.fails:  # it excuses nothing but itself
                    passes &= np.isin(other.grade, (Grade.OK, UNJUDGED))
                other.grade[:], other.error[:] = _BY_READING + k, np.nan
            rescued = rest[passes]
            part.grade[rescued], part.error[rescued], missed[rescued], own[rescued] = (
                other.grade[passes],
                other.error[passes],
                False,
                False,
            )
            if tally:
                self._count(
                    tally,
                    self._grader(k),
                    other.subset(passes),
                    [each[rescued] for each in x],
                    result[rescued],
                )
        if self.truth.unpromised and part.grade.any():
            wrong = (part.grade != Grade.OK) & (part.grade != UNJUDGED)
            part.grade[wrong & self.truth.unpromised(*x)] = _OUTSIDE
        if tally:
            whole = own.all()
            self._count(
                tally,
                self.first,
                part if whole else part.subset(own),
                x if whole else [each[own] for each in x],
                result if whole else result[own],
            )
        return part.error, part.grade, missed

    def _apply_vendor_tolerance(self, part: Grades) -> Array:
        """Fail what is over the cap, and return what misses the tolerance: a few of those are allowed."""
        if self.real_yardstick is None or part.got.dtype.kind != "f" or part.true.dtype.kind != "f":
            return np.zeros(part.grade.size, np.bool_)
        errors = vendor_errors(part.got, part.true, self.real_yardstick.coarser)
        scored = ~np.isnan(part.error)
        part.grade[scored & errors.over_cap] = Grade.INACCURATE
        part.grade[part.grade == Grade.ZERO_SIGN] = Grade.OTHER_ZERO  # the tolerance takes -0 for +0
        return np.asarray(scored & errors.missed)

    def _count(self, tally: Tally, grader: Grader, grades: Grades, x: Sequence[Array], result: Array) -> None:
        if not result.size:
            return
        if grader.yardstick is None:
            failed = int(np.count_nonzero(grades.failed))
            tally.add(
                Band(
                    band="copy",
                    count=result.size,
                    rounded=int(np.count_nonzero(grades.grade == Grade.OK)),
                    failed=failed,
                    flushed=int(np.count_nonzero(grades.grade == Grade.FLUSHED)),
                )
            )
        elif grader.is_complex:

            def sample(index: int) -> Sample:
                got, given = result[index, ...], [each[index, ...] for each in x]
                texts = ", ".join(map(decimal, given)), " ".join(map(hex_bits, given))
                return Sample(
                    input=texts[0],
                    input_hex=texts[1],
                    got=decimal(got),
                    got_hex=hex_bits(got),
                    expected=str(grades.true[index]),
                )

            flushed = grades.grade == Grade.FLUSHED
            errors = np.where(flushed, np.nan, grades.error)
            tally.add_errors(
                "complex", errors, grades.failed, sample, grader.yardstick.limit, int(flushed.sum())
            )
        else:
            tally.add_grades(
                grades,
                grader.yardstick,
                grader.reading.function,
                grader.operands(x),
                result.real,
                self.truth.lead,
            )

    def _expected(self, index: int) -> _Expected:
        elements = ((each.dtype, each[index, ...].tobytes()) for each in (*self.x, self.result))
        return remembered(_EXPECTED, (self.first, *elements), lambda: self._work_out_expected(index))

    def _work_out_expected(self, index: int) -> _Expected:
        grader, dtype = self.first, self.output.dtype.name
        x = grader.operands([each[index : index + 1] for each in self.x])
        if self.real_yardstick:
            exact = Exact.of(
                grader.reading.function, x, self.result[index : index + 1].real, 0, self.real_yardstick
            )
            ulp = (
                exact.ulp
                if np.isfinite(exact.got) and math.isfinite(self.real_yardstick.out.round(exact.true))
                else None
            )
            return (
                exact.expected,
                convert(self.real_yardstick.out.round(exact.true), dtype),
                exact.tolerance(),
                ulp,
            )
        true = grader.value(x)
        right = cast_to(true, dtype)[0, ...]
        if grader.yardstick is None:
            return (
                decimal(right),
                convert(right, dtype),
                0 if DTYPES[dtype].kind in ("float", "complex") else None,
                None,
            )
        size = float(grader.yardstick.ulps(np.abs(true))[0])
        tolerance = (grader.yardstick.limit + 1) * size + float(
            grader.reading.function.allowance(
                grader.yardstick.compute, *(widen(each, np.complex128) for each in x)
            )[0]
        )
        error = abs(complex(self.result[index]) - complex(true[0])) / size
        return (
            str(true[0]),
            convert(right, dtype),
            tolerance if math.isfinite(tolerance) else 0,
            min(error, LARGEST_ERROR) if math.isfinite(error) else None,
        )

    def spot(self, index: int, bit_exact: bool = False) -> Spot:
        _, right, tolerance, _ = self._expected(index)
        return self.output.spot(index, right, None if bit_exact else tolerance)

    def formula(self, index: int) -> str:
        arguments = ", ".join(show(each[index, ...]) for each in self.x)
        return f"{self.first.reading.function.name}({arguments}) = {self._expected(index)[0]}"

    def _other_operands(self) -> Iterator[tuple[str, Array]]:
        named = zip(self.truth.names, self.x, strict=True)
        return (pair for pair in named if pair[0] != self._operator.signature.input)

    def _expected_and_actual(self, index: int, ulp: float | None) -> tuple[str, str]:
        yardstick, function = self.first.yardstick, self.first.reading.function
        formula, actual = self.formula(index), show(self.result[index, ...])
        if not ulp:
            return formula, actual
        assert yardstick
        off = off_by(actual, ulp)
        if self.by_vendor:
            return msg("{formula} within the vendor's tolerance", formula=formula), off
        if function.is_exact:
            return msg("{formula}, correctly rounded", formula=formula), off
        if not function.slack:
            return msg("{formula} within {limit:g} ULP", formula=formula, limit=yardstick.limit), off
        # After a cancellation, a figure in ULP would look as if it were inside the limit.
        x = self.first.operands([each[index : index + 1] for each in self.x])
        wide = np.clongdouble if self.first.is_complex else np.longdouble
        true, got = self.first.value(x), widen(self.result[index : index + 1], wide)
        slack = function.allowance(yardstick.compute, *(widen(each, wide) for each in x))
        allowed = slack + yardstick.limit * yardstick.ulps(np.abs(true) + slack)
        expected = msg("{expected} within {distance:.3g}", expected=formula, distance=float(allowed[0]))
        return expected, msg("{actual}, {error:.3g} off", actual=actual, error=float(np.abs(got - true)[0]))

    def fault(self, cause: str, where: Array, errors: Array, graded: int) -> Fault:
        inaccurate = graded == Grade.INACCURATE
        index = int(np.where(where, np.nan_to_num(errors), -1).argmax() if inaccurate else where.argmax())
        ulp = self._expected(index)[3] if inaccurate else None
        lead = self.x[self.truth.lead]
        # With several operands, the magnitude of one says too little to tell two faults apart.
        bands = [
            *band_indices(lead[index : index + 1]),
            *np.flatnonzero(np.bincount(band_indices(lead[where]))),
        ]
        return Fault(
            "value",
            cause,
            *self._expected_and_actual(index, ulp),
            int(np.count_nonzero(where)),
            ulp,
            index,
            where,
            tuple(dict.fromkeys(BANDS[band] for band in bands)) if inaccurate and len(self.x) == 1 else (),
            self.spot(index, bit_exact=graded in (Grade.ZERO_SIGN, Grade.OTHER_ZERO)),
            parts=parts_of(lead[where], ulp, errors[where]),
            other_spans=spans_of({name: each[where] for name, each in self._other_operands()}),
        )

    def report(self, errors: Array, grades: Array, tally: Tally | None) -> None:
        output, unjudged = self.output, grades == UNJUDGED
        failed = has_failed(grades)
        suspects = failed | (unjudged & (output.dtype.size > 1))
        wrong = failed & output.without_unwritten(
            suspects, lambda index: None if unjudged[index] else self.spot(index)
        )
        special = "special-value" if self.first.yardstick else "wrong-result"
        for graded, cause in ((Grade.INACCURATE, "inaccurate"), (Grade.SPECIAL, special)):
            if (where := wrong & (grades == graded)).any():
                output.fail(self.fault(cause, where, errors, graded))
        by_reading = {
            _BY_READING + k: each.deviation for k, each in enumerate(self.truth.readings) if each.deviation
        }
        for number, deviation in (*_DEVIATIONS.items(), *by_reading.items()):
            if (where := grades == number).any():
                fault = self.fault("", where, errors, number)
                largest = max((part.high for part in fault.parts), default=None)
                counted = counted_as(deviation, output.judgement.call, self._operator.target, largest)
                output.deviate(counted, fault)
                if tally and counted.fails:
                    self._count_as_failed(tally, where)

    def _count_as_failed(self, tally: Tally, where: Array) -> None:
        if self.real_yardstick:
            counts = dict(zip(BANDS, np.bincount(band_indices(self.x[self.truth.lead][where])), strict=False))
        else:
            counts = {"complex" if self.first.yardstick else "copy": np.count_nonzero(where)}
        for band, count in counts.items():
            if count:
                tally.add(Band(band=band, failed=int(count)))


def signed_errors(output: Output, truth: Mapped, operator: Operator, profile: Profile) -> Array:
    """In ULP; NaN where a result has none, or where its error has no sign."""
    elements = _Elements(output, truth, operator, profile)
    errors, grades, _ = elements.grade(slice(None), None)
    return np.where((grades <= Grade.INACCURATE) & bool(elements.real_yardstick), errors, np.nan)


def judge(
    output: Output,
    truth: Mapped,
    operator: Operator,
    profile: Profile,
    tally: Tally | None,
    miss_share: float,
) -> None:
    elements, judgement, size = _Elements(output, truth, operator, profile), output.judgement, output.got.size
    arrays = [*elements.x, elements.result]
    periodic = size > _BLOCK and not tally and all(_repeats(each, _BLOCK, size) for each in arrays)
    parts = [
        elements.grade(slice(start, start + _BLOCK), tally)
        for start in range(0, _BLOCK if periodic else size, _BLOCK)
    ]
    errors, grades, missed = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    if np.count_nonzero(missed) > miss_share * missed.size:
        grades[missed] = Grade.INACCURATE
    function, yardstick, lead = (
        elements.first.reading.function,
        elements.real_yardstick,
        elements.x[truth.lead],
    )
    if tally and yardstick and not function.is_exact:
        points = elements.first.operands([each[:: max(size // 3, 1)] for each in elements.x])
        function.audit(*(widen(each, yardstick.screen_type) for each in points))
    # A rounded scalar or a rounded step moves all results one way too, and is legal.
    has_steps = function.slack or function.has_rounded_constant
    may_lean = yardstick and not (elements.by_vendor or function.is_exact or has_steps)
    may_lean = may_lean and all(each.strides != (0,) for each in elements.x)
    is_unusual = grades.any()
    may_lean = may_lean and not (is_unusual and has_failed(grades).any())
    bias = (
        rounding_bias(lead[: errors.size], elements.result[: errors.size].real, errors) if may_lean else None
    )
    if bias and not all(map(has_many_values, elements.x)):  # so does a step on a broadcast operand
        bias = None
    judgement.truths[output.key], judgement.errors[output.key] = truth, np.abs(errors, out=errors)
    if is_unusual:
        if periodic:
            errors, grades = np.resize(errors, size), np.resize(grades, size)
            judgement.errors[output.key] = errors
        elements.report(errors, grades, tally)
        errors[(grades == Grade.FLUSHED) | (grades == Grade.RANGE)] = np.inf
        errors[grades >= UNJUDGED] = np.nan
    output.note_judged(int(np.count_nonzero(grades == UNJUDGED)), _NO_VALUE)
    if bias and not judgement.faults:
        index = int(bias.misrounded[0])
        actual = show(elements.result[index, ...])
        actual = msg(
            "{actual}, and all other inexact results are rounded {direction} too",
            actual=actual,
            direction=phrase(bias.direction),
        )
        expected = msg("rounding to nearest: {formula}", formula=elements.formula(index))
        spot = elements.spot(index, bit_exact=True)
        output.deviate(
            deviations.ONE_SIDED, Fault("value", "", expected, actual, bias.misrounded.size, spot=spot)
        )
