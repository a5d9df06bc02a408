"""The search: it climbs toward larger errors, and goes on past each fault that it finds."""

from __future__ import annotations

import atexit
import contextlib
import functools
import math
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from unittest import mock

import hypothesis
import numpy as np
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir

from cases.abi.call import Call
from cases.abi.dtypes import FLOATS
from conformance.judging.judgement import Judgement
from conformance.sources.fuzz_calls import CallSource, Drawn
from conformance.workers.check_run import CheckRun

_BATCH = 200  # Hypothesis spends the second half of each batch on climbing
_FEWEST_CALLS = 5
_DEATHS = {"crash": 4, "hang": 1}  # in one round


class _Stop(BaseException):
    """Not an Exception, so that Hypothesis does not take it for a failing example."""


@dataclass
class Clock:
    """Shares one worker's time between its rounds.

    What shrinking takes from one round the next ones give up, but each keeps half of its share for searching.
    """

    seconds_per_round: float
    _deadline: float | None = None

    def next_deadline(self) -> float:
        self._deadline = (self._deadline or time.monotonic()) + self.seconds_per_round
        return self._deadline


@functools.cache
def _keep_hypothesis_out_of_the_working_folder() -> None:
    home = tempfile.mkdtemp(prefix="aclnn-conform-")
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    set_hypothesis_home_dir(home)


@contextlib.contextmanager
def without_source_constants() -> Iterator[None]:
    """Hypothesis would parse every module of a checkout for numbers to try. That takes seconds, and our
    choices are indices, so it finds nothing. It has no setting for this.
    """
    providers = sys.modules.get("hypothesis.internal.conjecture.providers")
    with contextlib.ExitStack() as stack:
        if providers and all(hasattr(providers, name) for name in ("_get_local_constants", "Constants")):
            stack.enter_context(mock.patch.object(providers, "_get_local_constants", providers.Constants))
        yield


def search(
    source: CallSource, check_run: CheckRun, calls: float = math.inf, clock: Clock | None = None
) -> None:
    """One round, until it has made `calls` calls or its time is up."""
    _keep_hypothesis_out_of_the_working_folder()
    started, deadline = time.monotonic(), clock.next_deadline() if clock else math.inf
    share = clock.seconds_per_round if clock else math.inf
    check_run.judged_calls.update(dict.fromkeys(source.dtypes, 0))  # so that a dtype with no call is listed
    check_run.tallies = {} if clock else None  # certify's figures come from its own fixed inputs
    made = deaths = 0
    largest = 0.0

    def searched() -> float:
        return time.monotonic() - started - check_run.seconds_investigating

    def example(data: st.DataObject) -> None:
        # Drawn first: Hypothesis takes an example that draws less than before for a flaky one.
        hypothesis.target(math.log1p(attempt(source.draw(Drawn(data)))))

    def attempt(call: Call) -> float:
        nonlocal made, deaths, largest
        if made >= calls or (
            made >= _FEWEST_CALLS and time.monotonic() > deadline and searched() > share / 2
        ):
            raise _Stop
        try:
            judgement = check_run.send(call)
        except Exception as error:
            raise _Stop from error
        made += 1
        deaths += bool(judgement.observation.outcome.fatal)
        if check_run.fatal and deaths >= _DEATHS[check_run.fatal.kind]:
            raise _Stop
        error_size = _note_peak(source, judgement)
        largest = max(largest, error_size)
        return error_size

    settings = hypothesis.settings(
        max_examples=int(min(calls, _BATCH)),
        phases=(hypothesis.Phase.generate, hypothesis.Phase.target),
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
        verbosity=hypothesis.Verbosity.quiet,
    )
    try:
        # Hypothesis climbs toward one dtype, so first every dtype gets its turn.
        while clock and searched() < share / 3:
            attempt(source.draw(check_run.stream, next(source.turns)))
        with without_source_constants():
            while True:
                seeded = hypothesis.seed(check_run.stream.integer(0, 2**62))
                seeded(settings(hypothesis.given(st.data())(example)))()
    except _Stop as stop:
        if stop.__cause__:
            raise stop.__cause__ from None
    if largest:
        check_run.details["largest ULP error"] = f"{largest:.4g}"


def _note_peak(source: CallSource, judgement: Judgement) -> float:
    """The call's largest error. Later calls zoom in on the input with the largest of all."""
    return max((_note_peak_of(key, source, judgement) for key in judgement.errors), default=0)


def _note_peak_of(key: str, source: CallSource, judgement: Judgement) -> float:
    errors, truth = judgement.errors[key], judgement.truths[key]
    if judgement.baseline and key in judgement.baseline.errors:
        with np.errstate(invalid="ignore"):
            errors = errors - np.resize(judgement.baseline.errors[key], errors.size)
    errors = np.where(np.isfinite(errors), errors, 0)
    index = int(errors.argmax())
    (dtype, out), error = judgement.call.dtypes, max(float(errors[index]), 0)
    lead = np.broadcast_to(truth.operands[truth.lead], judgement.call.outputs[key].shape)
    peak = lead.flat[index : index + 1]
    if dtype == out and dtype in FLOATS and error > source.peaks.get(dtype, (0,))[0] and np.isfinite(peak[0]):
        source.peaks[dtype] = error, peak
    return error
