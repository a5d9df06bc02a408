"""Judges the values of an elementwise call."""

from __future__ import annotations

import functools
import math

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import DTYPES, Array, convert, raw
from cases.abi.products import Target
from cases.families.truth import Mapped
from cases.inputs import numbers
from cases.operators import OPERATOR_OF
from cases.policy.profiles import Profile
from cases.rules import deviations
from conformance.judging.exact import Exact
from conformance.judging.judgement import Fault, Judgement, show
from conformance.judging.tally import Tally, band_indices
from oracles.formats import FORMATS
from oracles.grading import Grade, Grades, Yardstick, grade, widen
from oracles.rounding_bias import rounding_bias
from oracles.vendor import MISS_SHARE, vendor_errors
from reports.schema.accuracy import BANDS
from reports.schema.records import Spot

_BLOCK = numbers.PERIOD  # also keeps the float64 temporaries in cache
_DEVIATIONS = {
    Grade.FLUSHED: deviations.FLUSHED,
    Grade.ZERO_SIGN: deviations.ZERO_SIGN,
    Grade.RANGE: deviations.COMPUTE_RANGE,
}


def yardstick_for(call: Call, truth: Mapped, target: Target, profile: Profile) -> Yardstick:
    out = FORMATS[DTYPES[call.output.dtype].component]
    limit = profile.limit(OPERATOR_OF[call.api].name, Yardstick(out, truth.compute, 0).coarser.name)
    rounds_twice = truth.rounds_input or not out.holds(truth.compute)
    return Yardstick(out, truth.compute, limit + 0.5 * rounds_twice, target.saturating)


def judge(judgement: Judgement, truth: Mapped, yardstick: Yardstick, tally: Tally | None) -> None:
    x, result = judgement.call.input.view().reshape(-1), judgement.result()
    got = result.real if result.dtype.kind == "c" else result
    errors, grades = np.empty(x.size), np.empty(x.size, np.uint8)
    missed = np.zeros(x.size if math.isinf(yardstick.limit) else 0, np.bool_)
    distinct = 0
    for start in range(0, x.size, _BLOCK):
        block = slice(start, start + _BLOCK)
        before = slice(start - _BLOCK, start)
        if start and not tally and all(_same(each[before], each[block]) for each in (x, result)):
            errors[block], grades[block], missed[block] = errors[before], grades[before], missed[before]
            continue
        part, distinct = grade(truth.function, x[block], got[block], yardstick), start + _BLOCK
        if missed.size:
            missed[block] = _apply_vendor_tolerance(part, yardstick)
        if result.dtype.kind == "c":
            part.grade[(result[block].imag != 0) & ~(np.isnan(got[block]) & np.isnan(result[block].imag))] = (
                Grade.SPECIAL
            )
        errors[block], grades[block] = part.error, part.grade
        if tally:
            tally.add_grades(part, yardstick, truth.function, x[block], got[block])
    if np.count_nonzero(missed) > MISS_SHARE * missed.size:
        grades[missed] = Grade.INACCURATE
    if tally:
        truth.function.audit(widen(x[:: max(x.size // 3, 1)], yardstick.screen_type))
    bias = rounding_bias(x[:distinct], got[:distinct], errors[:distinct]) if not missed.size else None
    judgement.errors = np.abs(errors, out=errors)
    if grades.any():
        _report(judgement, truth, yardstick, errors, grades)
        errors[(grades == Grade.FLUSHED) | (grades == Grade.RANGE)] = np.inf
    if bias and not judgement.faults:
        index = int(bias.misrounded[0])
        element = Exact.of(truth.function, x, got, index, yardstick)
        expected = f"rounding to nearest: {truth.function.name}({show(element.x)}) = {element.expected}"
        actual = f"{show(element.got)}, and all other inexact results are rounded {bias.direction} too"
        spot = judgement.spot(
            index, convert(yardstick.coarser.round(element.true), judgement.call.output.dtype)
        )
        judgement.deviate(
            Fault("value", deviations.ONE_SIDED.id, expected, actual, bias.misrounded.size, spot=spot)
        )


def _same(first: Array, second: Array) -> bool:
    """Not memory.same_bits, since these can be strided."""
    return np.array_equal(raw(first), raw(second))


def _apply_vendor_tolerance(part: Grades, yardstick: Yardstick) -> Array:
    """Fail what is over the cap, and return what misses the tolerance: a few of those are allowed."""
    errors = vendor_errors(part.got, part.true, yardstick.coarser)
    scored = ~np.isnan(part.error)
    part.grade[scored & errors.over_cap] = Grade.INACCURATE
    return np.asarray(scored & errors.missed)


def _report(judgement: Judgement, truth: Mapped, yardstick: Yardstick, errors: Array, grades: Array) -> None:
    call = judgement.call
    x, result = call.input.view().reshape(-1), judgement.result()

    @functools.cache
    def exact(index: int) -> Exact:
        return Exact.of(
            truth.function, x, result.real if result.dtype.kind == "c" else result, index, yardstick
        )

    def spot(index: int, bit_exact: bool = False) -> Spot:
        right = convert(yardstick.out.round(exact(index).true), call.output.dtype)
        return judgement.spot(index, right, None if bit_exact else exact(index).tolerance())

    def fault(cause: str, where: Array, graded: Grade) -> Fault:
        index = int(np.where(where, errors, -1).argmax() if graded == Grade.INACCURATE else where.argmax())
        element = exact(index)
        ulp = element.ulp if graded == Grade.INACCURATE else None
        limit = "the vendor's tolerance" if math.isinf(yardstick.limit) else f"{yardstick.limit:g} ULP"
        bands = [*band_indices(x[index : index + 1]), *np.flatnonzero(np.bincount(band_indices(x[where])))]
        return Fault(
            "value",
            cause,
            f"{truth.function.name}({show(element.x)}) = {element.expected}"
            + (f" within {limit}" if ulp else ""),
            show(result[index, ...]) + (f", {ulp:.6g} ULP off" if ulp else ""),
            int(np.count_nonzero(where)),
            ulp,
            index,
            where,
            tuple(dict.fromkeys(BANDS[band] for band in bands)) if graded == Grade.INACCURATE else (),
            spot(index, bit_exact=graded == Grade.ZERO_SIGN),
        )

    wrong = judgement.without_unwritten(
        result, (grades == Grade.INACCURATE) | (grades == Grade.SPECIAL), spot
    )
    for graded, cause in ((Grade.INACCURATE, "inaccurate"), (Grade.SPECIAL, "special-value")):
        if (where := wrong & (grades == graded)).any():
            judgement.faults.append(fault(cause, where, graded))
    for graded, deviation in _DEVIATIONS.items():
        if (where := grades == graded).any():
            judgement.deviate(fault(deviation.id, where, graded))
