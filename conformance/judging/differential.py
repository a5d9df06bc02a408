"""Compares the tested backend with another on one call. The oracle has already judged both."""

from __future__ import annotations

import numpy as np

from cases.messages import msg, phrase
from conformance.judging.judgement import Fault, Judgement, Output, show
from conformance.judging.magnitudes import parts_of
from conformance.judging.mapped import flat_operands
from conformance.judging.tally import band_indices
from oracles.casts import widen
from reports.schema.accuracy import BANDS, LARGEST_ERROR

_SCREEN_NOISE = 1e-3  # in ULP; keeps a difference of exactly the margin from counting


def compare(tested: Judgement, other: Judgement, margin: float, statuses_apply: bool) -> None:
    """Adds a fault where the tested one is the worse, and a note where the other is."""
    tested.baseline = other
    if tested.faults or "skipped" in (tested.status_verdict, other.status_verdict):
        return
    if other.faults:
        tested.about_the_other = other.faults[0].describe(other.call)
    ours, theirs = tested.observation.outcome, other.observation.outcome
    if theirs.fatal or theirs.missing:
        return
    if statuses_apply and ours.status != theirs.status:
        if tested.status_verdict == "pass" or other.status_verdict == "fail":
            tested.about_the_other = msg(
                "{call}: statuses differ; the other backend gives {theirs}, this one {ours}",
                call=tested.call,
                theirs=theirs.status,
                ours=ours.status,
            )
        else:
            expected = msg("status {status}, as the other backend returns", status=theirs.status)
            remark = msg(
                "By the page ({reason}), this one is {ours} and the other's is {theirs}",
                reason=phrase(tested.expectation.reason),
                ours=phrase(tested.status_verdict),
                theirs=phrase(other.status_verdict),
            )
            cause, actual = (
                f"status-{theirs.status}-to-{ours.status}",
                msg("status {status}", status=ours.status),
            )
            tested.faults.append(Fault("regression", cause, expected, actual, remark=remark))
    else:
        for key in filter(other.errors.__contains__, tested.errors):
            _compare_errors(Output(tested, key), other, margin)


def _compare_errors(output: Output, other: Judgement, margin: float) -> None:
    tested, key = output.judgement, output.key
    errors, baseline = (np.resize(each.errors[key], output.got.size) for each in (tested, other))
    with np.errstate(invalid="ignore"):
        loss = errors - baseline
    worse = loss > margin + _SCREEN_NOISE
    if not worse.any():
        return
    index = int(np.where(worse, loss, 0).argmax())
    operands, theirs = flat_operands(tested.truths[key], output.tensor.shape), other.result(key)[index, ...]
    x, ulp = operands[tested.truths[key].lead], min(float(errors[index]), LARGEST_ERROR)
    scored = ulp < LARGEST_ERROR
    expected = msg(
        "within {margin:g} ULP of the other backend's {ulp:.3g} ULP at {input}, where it gives {result}",
        margin=margin,
        ulp=baseline[index],
        input=", ".join(show(each[index, ...]) for each in operands),
        result=show(theirs),
    )
    ours = output.got[index, ...]
    if scored:
        actual = msg("{actual}, {ulp:.3g} ULP off", actual=show(ours), ulp=ulp)
    else:
        actual = msg("{actual}, flushed or out of range", actual=show(ours))
    with np.errstate(invalid="ignore"):
        gap = float(
            np.nan_to_num(abs(widen(ours.real, np.float64) - widen(theirs.real, np.float64)), posinf=0)
        )
    bands = dict.fromkeys(
        BANDS[band] for band in [*band_indices(x[index : index + 1]), *np.unique(band_indices(x[worse]))]
    )
    spot = output.spot(index, theirs, gap * 0.75)
    output.fail(
        Fault(
            "regression",
            "less-accurate",
            expected,
            actual,
            int(worse.sum()),
            ulp if scored else None,
            index,
            worse,
            tuple(bands),
            spot,
            parts=parts_of(x[worse], ulp if scored else None),
        )
    )
