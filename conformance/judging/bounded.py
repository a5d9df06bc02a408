"""Judges an output whose elements must each lie within a stated distance of an exact value."""

from __future__ import annotations

import functools
import math
from dataclasses import replace
from typing import Any

import numpy as np

from cases.abi.dtypes import Array, convert, hex_bits, numeric, raw
from cases.abi.products import Target
from cases.declaring.truths import Bounded, Estimate
from cases.messages import msg, phrase
from cases.policy.profiles import Profile
from cases.rules import deviations
from cases.rules.deviations import Deviation, leniency
from cases.rules.excuses import counted_as
from conformance.judging.judgement import Fault, Output, decimal, off_by, show, within
from conformance.judging.tally import Tally
from oracles.casts import cast, exactly_wide, is_castable, widen
from oracles.formats import FLOAT32, FLOAT64, FORMATS, Format
from oracles.grading.vendor import MISS_SHARE, vendor_errors
from reports.schema.accuracy import LARGEST_ERROR, Sample, length_band
from reports.schema.records import Spot

_CHUNK = 2**15  # elements, so that temporaries stay in the cache
_UNDEFINED = "the order of evaluation, or an undefined cast, decides some results"


class _Measure:
    """One estimate, held against the results."""

    def __init__(self, output: Output, estimate: Estimate, target: Target) -> None:
        self.centre = np.asarray(estimate.centre).reshape(-1)
        self.radius = np.broadcast_to(estimate.radius, np.shape(estimate.centre)).reshape(-1)
        self.got = numeric(output.got, output.dtype.name)
        self.fmt = FORMATS.get(output.dtype.component)
        self.undefined = np.isinf(self.radius)
        with np.errstate(all="ignore"):
            if self.fmt is None:
                self.undefined |= ~is_castable(self.centre, self.got.dtype)
                ends = (
                    [self.centre - self.radius, self.centre + self.radius]
                    if self.radius.any()
                    else [self.centre]
                )
                self.right = np.logical_or.reduce(
                    [raw(self.got) == raw(cast(end, self.got.dtype)) for end in ends]
                )
                if len(ends) > 1:
                    self.right |= (ends[0] <= self.got) & (self.got <= ends[1])
            elif self.got.dtype.kind == "c":
                self.right = np.logical_and.reduce(
                    [
                        self._within(part(self.got), part(self.centre), self.fmt, target)
                        for part in (np.real, np.imag)
                    ]
                )
                # Formulas differ on which part of a result that is not finite becomes NaN.
                self.right |= ~np.isfinite(self.centre) & ~np.isfinite(self.got)
            else:
                self.right = self._within(self.got, self.centre.real, self.fmt, target)

    def _within(self, got: Array, centre: Array, fmt: Format, target: Target) -> Array:
        """A result is right if some value within the radius rounds to it."""
        if centre.dtype.kind != "f":
            centre = exactly_wide(centre)
        right = np.empty(got.size, np.bool_)
        for start in range(0, got.size, _CHUNK):
            part = slice(start, start + _CHUNK)
            # The smaller gap counts at a power of two, so half of it is never too much.
            wide = widen(got[part], np.float64)
            right[part] = np.abs(wide - centre[part]) < self.radius[part] + fmt.ulps(wide) / 2
        if not (rest := np.flatnonzero(~right)).size:
            return right
        got, centre = widen(got[rest], np.float64), exactly_wide(centre[rest])
        radius = np.where(np.isfinite(centre), self.radius[rest], 0)
        low, high = fmt.rounded(centre - radius), fmt.rounded(centre + radius)
        inside = ((low <= got) & (got <= high)) | (np.isnan(got) & np.isnan(centre))
        inside |= FLOAT32.holds(fmt) & (got == fmt.rounded(FLOAT32.rounded(centre)))
        if target.saturating:
            inside |= (np.isinf(high) & (got >= fmt.largest / 2)) | (
                np.isinf(low) & (got <= -fmt.largest / 2)
            )
            self.undefined[rest] |= ~np.isfinite(centre)
        right[rest] = inside
        return right

    def flushed(self) -> Array:
        """Zeros in place of a subnormal. They may lie inside the bound, but are no measure of accuracy."""
        if self.fmt is None:
            return np.zeros(self.got.size, np.bool_)
        with np.errstate(invalid="ignore"):  # a result may be a signalling NaN
            size, is_zero = np.abs(exactly_wide(self.centre.real)), self.got == 0
        return np.asarray(is_zero & (size >= self.fmt.smallest) & (size < self.fmt.smallest_normal))

    def is_truncated(self) -> bool:
        """Whether every result is what a cast toward zero makes of a value within the radius."""
        if self.fmt is None or self.fmt.holds(FLOAT32) or self.got.dtype.kind == "c":
            return False
        with np.errstate(all="ignore"):
            got, centre = widen(self.got, np.float64), exactly_wide(self.centre.real)
            size, short = np.abs(got), np.abs(centre) - np.abs(got)
            gap = self.fmt.ulps(size + self.fmt.ulps(size))
            fits = (-self.radius <= short) & (short < gap + self.radius)
            fits &= (got * centre >= 0) | self.right
        return bool((fits | self.undefined | (self.right & ~np.isfinite(got))).all())

    @functools.cached_property
    def errors(self) -> Array:
        """In ULP of the exact value; NaN where there is none."""
        if self.fmt is None:
            return np.full(self.got.size, np.nan)
        wide: np.dtype[Any] = np.dtype(np.longdouble if self.fmt == FLOAT64 else np.float64)
        if "c" in (self.got.dtype.kind, self.centre.dtype.kind):
            wide = np.result_type(wide, np.complex64)
        errors = np.empty(self.got.size)
        with np.errstate(all="ignore"):
            for start in range(0, errors.size, _CHUNK):
                part = slice(start, start + _CHUNK)
                got, centre = widen(self.got[part], wide.type), widen(self.centre[part], wide.type)
                errors[part] = np.abs(got - centre) / self.fmt.ulps(np.abs(centre))
        errors[np.isinf(errors)] = np.nan
        return np.minimum(errors, LARGEST_ERROR, out=errors)


def judge(output: Output, truth: Bounded, target: Target, profile: Profile, tally: Tally | None) -> None:
    first = _Measure(output, truth.estimate, target)
    undefined = first.undefined if truth.undefined is None else first.undefined | truth.undefined.reshape(-1)
    wrong = ~first.right & ~undefined
    excused: dict[Deviation, Array] = {}
    others = sorted(truth.others(), key=lambda each: leniency(each.deviation)) if wrong.any() else []
    unexplained = wrong
    for estimate in others:
        other = _Measure(output, estimate, target)
        if (rescued := wrong & (other.right | other.undefined)).any() and estimate.deviation:
            excused[estimate.deviation] = excused.get(estimate.deviation, False) | rescued
        wrong = wrong & ~rescued
        unexplained = unexplained if estimate.deviation else wrong
    # This comes before the other causes, since a cast toward zero also loses the tiniest results.
    if unexplained.any() and not truth.signed_zeros and first.is_truncated():
        excused, wrong = {deviations.ONE_SIDED: unexplained}, np.zeros_like(wrong)
    if first.fmt and first.got.dtype.kind != "c":
        wrong = _excuse_small_differences(first, first.fmt, truth, wrong, excused, profile)
    if truth.unpromised is not None and (outside := wrong & truth.unpromised.reshape(-1)).any():
        excused[deviations.OUTSIDE_RANGE], wrong = outside, wrong & ~outside
    counted = {each: counted_as(each, output.judgement.call, target) for each in excused}
    output.note_judged(int(np.count_nonzero(undefined)), _UNDEFINED)

    def right(index: int) -> Array:
        return convert(cast(first.centre[index, ...], first.got.dtype), output.dtype.name)

    def fault(cause: str, where: Array) -> Fault:
        places = np.flatnonzero(where)
        index = int(places[np.nan_to_num(first.errors[places], nan=np.inf).argmax()])
        radius, error = float(first.radius[index]), float(first.errors[index])
        what, value = phrase(truth.what), show(right(index))
        expected = msg("{what} at {place} = {value}", what=what, place=output.place(index), value=value)
        tolerance: float | None = 0
        if radius and first.fmt:
            expected = within(expected, radius) if np.isfinite(right(index)) else expected
            rounding = first.fmt.ulps(np.abs(exactly_wide(first.centre[index, None].real)))[0]
            tolerance = float(np.nan_to_num(min(radius + rounding, LARGEST_ERROR)))
        if first.fmt is None or cause in (deviations.ZERO_SIGN.id, deviations.ONE_SIDED.id):
            tolerance = None
        spot, ulp = output.spot(index, right(index), tolerance), None if math.isnan(error) else error
        actual = off_by(show(output.got[index, ...]), ulp)
        return Fault("value", cause, expected, actual, places.size, ulp, index, where, spot=spot)

    if tally:
        flushed = (excused.get(deviations.SUBNORMAL_LOST, False) | first.flushed()) & ~wrong & ~undefined
        unscored = [where for each, where in excused.items() if each is not deviations.ONE_SIDED]
        # Where terms cancel, the result's own ULP is no measure of an error that the bound allows.
        unscored.append(first.right & (first.radius > np.abs(first.centre)))
        errors = np.where(np.logical_or.reduce([undefined, flushed, *unscored]), np.nan, first.errors)

        def sample(index: int) -> Sample:
            got = output.got[index, ...]
            return Sample(
                input=f"{truth.terms} terms",
                input_hex="",
                got=decimal(got),
                got_hex=hex_bits(got),
                expected=str(first.centre[index]),
            )

        failed = np.logical_or.reduce([wrong, *(excused[each] for each in excused if counted[each].fails)])
        tally.add_errors(length_band(truth.terms), errors, failed, sample, flushed=int(flushed.sum()))
        if not np.isnan(errors).all():
            tally.plot(max(truth.terms - 1, 0).bit_length(), float(np.nanmax(errors)))

    def spot_unless_undefined(index: int) -> Spot | None:
        return None if undefined[index] else output.spot(index, right(index), 0 if first.fmt else None)

    never_written = undefined & (output.dtype.size > 1)
    wrong &= output.without_unwritten(wrong | never_written, spot_unless_undefined)
    if wrong.any():
        found = fault("wrong-float-result" if first.fmt else "wrong-integer-result", wrong)
        output.fail(
            replace(found, explain=functools.partial(_likely_cause, output, truth, first, wrong, target))
        )
    for deviation, where in excused.items():
        output.deviate(counted[deviation], fault(deviation.id, where))


def _likely_cause(
    output: Output, truth: Bounded, first: _Measure, wrong: Array, target: Target, count: int
) -> str:
    """The faulty kernels with the tightest bounds that hold all outputs, but would not hold anything."""
    if count == 1 and wrong.size > 100:
        return "All other elements are right, so a loss of precision is not the likely cause"
    scale = np.abs(first.centre[np.isfinite(first.centre)]).max(initial=0)
    fitting = {}
    for text, estimates in truth.suspects():
        measures = {
            key: _Measure(Output(output.judgement, key), estimate, target)
            for key, estimate in estimates.items()
            if isinstance(estimate, Estimate) and key in output.judgement.call.outputs
        }
        if output.key not in measures:  # the formula has no value for this suspect's arguments
            continue
        reach = np.median(measures[output.key].radius[wrong])
        if reach < scale / 2 and all((each.right | each.undefined).all() for each in measures.values()):
            fitting[text] = reach
    # In a short sum, a narrow accumulator and a narrow intermediate are the same thing.
    likely = [text for text, reach in fitting.items() if reach <= 4 * min(fitting.values())][:2]
    if len(likely) == 2:
        return msg("It agrees with {cause} or {other}", cause=phrase(likely[0]), other=phrase(likely[1]))
    return msg("It agrees with {cause}", cause=phrase(likely[0])) if likely else ""


def _excuse_small_differences(
    first: _Measure,
    fmt: Format,
    truth: Bounded,
    wrong: Array,
    excused: dict[Deviation, Array],
    profile: Profile,
) -> Array:
    if not (truth.signed_zeros or wrong.any()):
        return wrong
    got, centre = widen(first.got, np.float64), exactly_wide(first.centre.real)
    with np.errstate(all="ignore"):
        flushed = wrong & (got == 0) & (np.abs(centre) - first.radius < fmt.smallest_normal)
        signs = truth.signed_zeros & (got == 0) & (centre == 0) & (np.signbit(got) != np.signbit(centre))
    excused |= {
        name: where
        for name, where in ((deviations.SUBNORMAL_LOST, flushed), (deviations.ZERO_SIGN, signs))
        if where.any()
    }
    wrong = wrong & ~flushed
    if profile.vendor and wrong.any():
        errors = vendor_errors(got, centre, fmt, truth.terms)
        too_many = np.count_nonzero(errors.missed) > MISS_SHARE * got.size
        is_special = ~np.isfinite(got) | ~np.isfinite(centre)
        return np.asarray(wrong & (errors.over_cap | (errors.missed & too_many) | is_special))
    return np.asarray(wrong)
