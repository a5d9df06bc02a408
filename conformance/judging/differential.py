"""Compares the tested backend with another on one call. The oracle has already judged both."""

from __future__ import annotations

import numpy as np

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
            tested.about_the_other = (
                f"{tested.call}: statuses differ; the other backend gives {theirs.status}, "
                f"this one {ours.status}"
            )
        else:
            expected = f"status {theirs.status}, as the other backend returns"
            remark = (
                f"By the page ({tested.expectation.reason}), "
                f"this one is {tested.status_verdict} and the other's is {other.status_verdict}"
            )
            tested.faults.append(
                Fault(
                    "regression",
                    f"status-{theirs.status}-to-{ours.status}",
                    expected,
                    f"status {ours.status}",
                    remark=remark,
                )
            )
    elif tested.errors is not None and other.errors is not None:
        _compare_errors(tested, other, margin)


def _compare_errors(tested: Judgement, other: Judgement, margin: float) -> None:
    assert tested.errors is not None and other.errors is not None and tested.truth
    output = Output(tested, tested.call.signature.output)
    errors, baseline = (np.resize(each, output.got.size) for each in (tested.errors, other.errors))
    with np.errstate(invalid="ignore"):
        loss = errors - baseline
    worse = loss > margin + _SCREEN_NOISE
    if not worse.any():
        return
    index = int(np.where(worse, loss, 0).argmax())
    operands, theirs = flat_operands(tested.truth, output.tensor.shape), other.result()[index, ...]
    x, ulp = operands[tested.truth.lead], min(float(errors[index]), LARGEST_ERROR)
    scored = ulp < LARGEST_ERROR
    expected = (
        f"within {margin:g} ULP of the other backend's {baseline[index]:.3g} ULP at "
        f"{', '.join(show(each[index, ...]) for each in operands)}, where it gives {show(theirs)}"
    )
    ours = tested.result()[index, ...]
    actual = f"{show(ours)}, " + (f"{ulp:.3g} ULP off" if scored else "flushed or out of range")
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
