"""Shows a run's progress on stderr: a bar on a terminal, a line now and then in a log."""

from __future__ import annotations

import contextlib
import datetime
import sys
import time
from collections.abc import Iterator

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from conformance.run.recorder import Recorder
from reports.analysis.verdict import fails
from reports.schema.records import Result

_LOG_SECONDS = 10


class _Meter:
    def __init__(self, recorder: Recorder) -> None:
        # A sweep's shard takes about as long as a hundred other checks.
        done = set(recorder.assignment.done)
        self._weights = {
            task.check.id: 100 if task.check.kind == "sweep" else 1
            for task in recorder.tasks
            if task.check.id not in done
        }
        self._started, self._weight_done = time.monotonic(), 0
        self._total = sum(self._weights.values())
        self._failed = self._calls = self._elements = 0

    def add(self, result: Result) -> str:
        self._weight_done += self._weights.get(result.id, 0)
        self._failed += fails(result)
        self._calls, self._elements = self._calls + result.calls, self._elements + result.elements
        left = (time.monotonic() - self._started) * (self._total / max(self._weight_done, 1) - 1)
        work = f"{self._calls:,} calls, {self._elements:,} inputs, " if self._calls else ""
        return f"{self._failed} failed, {work}ETA {datetime.timedelta(seconds=round(left))}"


@contextlib.contextmanager
def progress_of(recorder: Recorder) -> Iterator[None]:
    console, meter, total = Console(file=sys.stderr), _Meter(recorder), len(recorder.expected)
    columns = (
        TextColumn(recorder.info.command),
        BarColumn(20),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}"),
    )
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=4)
    task, logged = bar.add_task("", total=total, completed=recorder.done), time.monotonic()
    on_a_terminal = console.is_terminal

    def show(result: Result) -> None:
        nonlocal logged
        state = meter.add(result)
        if on_a_terminal:
            bar.update(task, completed=recorder.done, description=state)
        elif time.monotonic() > logged + _LOG_SECONDS:
            logged = time.monotonic()
            print(f"{recorder.done}/{total} checks, {state}", file=sys.stderr, flush=True)

    recorder.on_result = show
    with bar if on_a_terminal else contextlib.nullcontext():
        yield
