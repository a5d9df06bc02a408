"""The exhaustive sweep against the obvious C checker, on one core, and on two workers against one.

Usage: sweep.py [STEP]. With a STEP, only every STEPth part of the range is timed, and the workers are not.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

from measure import pin_to_one_core, show, timed_command

from conformance import NumpyBackend, Setup
from conformance.backends.hosts import InProcess
from conformance.plan import plan
from conformance.runner import Runner
from conformance.survey import survey
from oracles import segments
from reports.records import Options


class Stopwatched(NumpyBackend):
    arithmetic = 0.0

    def compute(self, values, call):
        started = time.perf_counter()
        result = super().compute(values, call)
        Stopwatched.arithmetic += time.perf_counter() - started
        return result


def own_cost(function: str, step: int) -> float:
    """Nanoseconds an input for everything but the NumPy function itself."""
    options = Options(command="accuracy", op=[function], exhaustive=True)
    environment = survey(options, "numpy")
    tasks = [task for task in plan(options, environment) if task.check.kind == "sweep"][::step]
    runner = Runner(options, environment, host=InProcess(lambda: Stopwatched(Setup())))
    Stopwatched.arithmetic, started = 0.0, time.perf_counter()
    results = [runner.run(task) for task in tasks]
    seconds = time.perf_counter() - started - Stopwatched.arithmetic
    assert all(result.verdict == "pass" for result in results)
    return 1e9 * seconds / sum(band.count for result in results for band in result.accuracy)


def against_c(step: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        checker = Path(folder, "checker")
        subprocess.run(["cc", "-O2", Path(__file__).with_name("checker.c"), "-o", checker, "-lm"], check=True)
        for function in ("expm1", "log1p", "exp2"):
            whole, arithmetic, _ = map(float, subprocess.check_output([checker, function, str(step)]).split())
            show(f"{function}: C checker, judging ({whole:.1f} in all)", whole - arithmetic, "ns")
            for name, scorer, target in (
                ("numba", segments.fastest_scorer(), 0.25),
                ("NumPy", segments.score_with_numpy, 1),
            ):
                if name == "NumPy" or scorer is not segments.score_with_numpy:
                    with mock.patch.object(segments, "fastest_scorer", return_value=scorer):
                        cost = own_cost(function, step)
                    show(
                        f"{function}: ours with {name} ({cost:.2f} ns), as a share of that",
                        cost / (whole - arithmetic),
                        "",
                        at_most=target,
                    )


def workers(functions: str) -> None:
    """Whole commands, so start-up and the report count too."""
    command = ("accuracy", "--exhaustive", "--op", functions, "--dtype", "float32", "-n")
    (one, _), (two, mebibytes) = (timed_command(*command, count) for count in ("1", "2"))
    show(f"{functions}: two workers ({two:.1f} s), one ({one:.1f} s)", one / two, "times", at_least=1.7)
    show(f"{functions}: largest process", mebibytes, "MiB", at_most=500)
    # Two virtual cores can share one real one, which caps what any two workers can give.
    with ThreadPoolExecutor() as pool:
        slower, _ = max(pool.map(lambda _: timed_command(*command, "1"), range(2)))
    show(f"{functions}: two unrelated runs side by side", 2 * one / slower, "times")


if __name__ == "__main__":
    if len(sys.argv) == 1:
        workers("expm1")
        workers("expm1,log1p,exp2")
    pin_to_one_core()
    against_c(int(sys.argv[1]) if len(sys.argv) > 1 else 1)
