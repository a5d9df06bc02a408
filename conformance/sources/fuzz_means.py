"""Compares the mean error and the bias of two backends, on calls of one dtype that no search has steered."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from cases.abi.call import Call
from cases.abi.dtypes import FLOATS, Array
from cases.declaring.truths import Bounded, Mapped, Multiplied, Truth
from cases.messages import labelled, msg, phrase
from conformance.judging import mapped
from conformance.judging.judge import Judge
from conformance.judging.judgement import Output
from conformance.judging.reading_grades import cast_to
from conformance.sources.fuzz_calls import CallSource
from conformance.workers.check_run import CheckRun
from oracles.casts import widen
from oracles.formats import FORMATS
from oracles.grading.paired import PairedErrors, Rise
from reports.schema.records import Failure

# When to stop must not depend on which side is ahead, or the rate of false alarms would not hold.
_MOST_CALLS = 1000
_ENOUGH_DIFFERING = 128
_CALLS_FOR_A_DIFFERENCE = 64
_WORDS = {
    "mean": ("mean-error", "the mean error"),
    "bias": ("bias", "the mean signed error"),
    "outward": ("bias", "the mean error away from zero"),
}


def compare_means(source: CallSource, check_run: CheckRun) -> None:
    judge, pairs = check_run.sender.judge, defaultdict[str, PairedErrors](PairedErrors)
    for number in range(_MOST_CALLS):
        differing = max((each.differing for each in pairs.values()), default=0)
        if check_run.fatal or differing >= _ENOUGH_DIFFERING or number // _CALLS_FOR_A_DIFFERENCE > differing:
            break
        call = source.draw_plainly(check_run.check.typing, check_run.stream)
        new = check_run.send(call)
        if (old := new.baseline) and old.observation.outcome.fatal:
            break
        if not (old and old.judged and new.judged):
            continue
        truths = judge.operators[call.api].truths.truth(call) or ()
        for key, truth in zip(call.outputs, truths, strict=True):
            if call.outputs[key].dtype in FLOATS and call.outputs[key].size:
                outputs = Output(old, key), Output(new, key)
                with np.errstate(all="ignore"):
                    before, after = (_signed_errors(each, truth, judge) for each in outputs)
                    signs = np.sign(sum(widen(each.got, np.longdouble) for each in outputs))
                    pairs[key].add(before, after, signs.astype(np.float64))
    for key, errors in pairs.items():
        if rise := next(errors.rises(check_run.sender.margin), None):
            check_run.add(_failure(rise, call, key))


def _signed_errors(output: Output, truth: Truth, judge: Judge) -> Array:
    """In ULP; NaN where a result has none."""
    fmt, got = FORMATS[output.dtype.name], widen(output.got, np.longdouble)
    match truth:
        case Mapped():
            return mapped.signed_errors(
                output, truth, judge.operators[output.judgement.call.api], judge.profile
            )
        case Multiplied():
            true = widen(cast_to(truth.rows, fmt.name), np.longdouble).prod(axis=1)
        # A reference that is no more precise than the results would favour the library that sums as it does.
        case Bounded(estimate=exact) if (
            exact.centre.dtype.kind == "f" and exact.centre.itemsize > output.dtype.size
        ):
            undefined = np.isinf(exact.radius) | (False if truth.undefined is None else truth.undefined)
            true = np.where(undefined, np.nan, exact.centre).reshape(-1)
        case _:
            return np.full(got.size, np.nan)
    is_scored = np.isfinite(got) & (np.abs(true) >= fmt.smallest_normal)
    return np.where(is_scored, (got - true) / fmt.ulps(true), np.nan).astype(np.float64)


def _failure(rise: Rise, call: Call, output: str) -> Failure:
    """It has no reproducer, since no single call shows it."""
    cause, figure = _WORDS[rise.figure]
    text = msg(
        "{figure} of {output} went from {old:.3f} ULP on the other backend to {new:.3f} ULP, over "
        "{results:,} inexact results. It is worse in {worse} calls and better in {better}",
        figure=phrase(figure),
        output=output,
        old=rise.old,
        new=rise.new,
        results=rise.results,
        worse=rise.worse,
        better=rise.better,
    )
    dtype, out = call.dtypes
    message = labelled(f"{call.api} {dtype}", text)
    return Failure(kind="regression", cause=cause, api=call.api, dtype=dtype, out_dtype=out, message=message)
