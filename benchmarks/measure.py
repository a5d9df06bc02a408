"""What the benchmarks share."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("aclnn-conform"))


def timed_command(*arguments: str) -> tuple[float, float]:
    """Seconds, and the peak MiB of the largest process, of one run that has to pass."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.perf_counter()
        process = subprocess.Popen(
            [COMMAND, *arguments, "--out", folder], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise SystemExit(f"aclnn-conform {' '.join(arguments)} exited with {process.returncode}")
        return time.perf_counter() - started, usage.ru_maxrss / 1024


def pin_to_one_core() -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def show(
    what: str, value: float, unit: str, *, at_most: float | None = None, at_least: float | None = None
) -> None:
    target = ""
    if at_most is not None:
        target = f"target <= {at_most:g}: {'met' if value <= at_most else 'MISSED'}"
    if at_least is not None:
        target = f"target >= {at_least:g}: {'met' if value >= at_least else 'MISSED'}"
    print(f"{what:58} {value:10.3f} {unit:10} {target}", flush=True)
