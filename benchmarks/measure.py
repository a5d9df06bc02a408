"""What the benchmarks share."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
_MAIN = "import sys; from conformance.cli.main import main; sys.exit(main())"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    mebibytes: float
    """The peak of the largest process."""


def cost_of(*arguments: str, source: Path = ROOT, program: str = _MAIN, exits: int | None = 0) -> Cost:
    """Of one aclnn-conform command, or of another Python `program`, with the code in `source`.

    With `exits=None`, any verdict will do.
    """
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-c", program, *arguments],
        cwd=source,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    cost = Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
    if process.returncode not in ((0, 1, 3) if exits is None else (exits,)):
        raise SystemExit(f"{' '.join(arguments)} exited with {process.returncode} after {cost}")
    return cost


def timed_command(*arguments: str) -> tuple[float, float]:
    """Seconds, and the peak MiB of the largest process."""
    with tempfile.TemporaryDirectory() as folder:
        cost = cost_of(*arguments, "--out", folder)
        return cost.seconds, cost.mebibytes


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
