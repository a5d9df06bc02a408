"""Runs a recorder's checks, in this process or in workers."""

from __future__ import annotations

import contextlib
import sys

from conformance import garbage, interrupts
from conformance.run.recorder import Mishap, Recorder
from conformance.run.share import Share
from reports.analysis.run import Run


def _run_here(recorder: Recorder) -> None:
    """Without pytest, which would spend as long on each check as the shorter checks take."""
    with contextlib.closing(Share(recorder.assignment, recorder.workplaces.card, recorder.tasks)) as share:
        for task in share.tasks:
            try:
                recorder.accept(share.worker.run(task))
            except Exception as error:
                recorder.note(task.check.id, Mishap.of(error))
            if recorder.stopped:
                return


@garbage.seldom_collected()
def execute(recorder: Recorder) -> Run:
    try:
        if recorder.missing and recorder.workplaces.places:
            with interrupts.deferred():
                from conformance.run.distribution import distribute
            distribute(recorder)
        elif recorder.missing:
            _run_here(recorder)
        recorder.finish()  # here too, since it holds an interrupt back until the reports are written
    except KeyboardInterrupt:
        recorder.stopped = "interrupted"
    if recorder.errors:
        print(recorder.errors[0], file=sys.stderr)
    return recorder.finish()
