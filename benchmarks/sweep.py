"""The exhaustive sweep against the obvious C checker, on one core, and on two workers against one.

Usage: sweep.py [STEP]. With a STEP, only every STEPth shard is timed, and the workers are not.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

from measure import pin_to_one_core, show, timed_command

from conformance import NumpyBackend, Setup
from conformance.execution.hosts import InProcess
from conformance.run.plan import plan
from conformance.run.survey import survey
from conformance.sources.sweep import SHARD_SIZE
from conformance.workers.worker import Task, Worker
from oracles import segments
from reports.schema.records import Options


class Stopwatched(NumpyBackend):
    arithmetic = 0.0

    def compute(self, values, call):
        started = time.perf_counter()
        result = super().compute(values, call)
        Stopwatched.arithmetic += time.perf_counter() - started
        return result


def own_seconds(worker: Worker, task: Task, scorer: segments.Scorer) -> float:
    """For everything but the NumPy function itself."""
    with mock.patch.object(segments, "fastest_scorer", return_value=scorer):
        Stopwatched.arithmetic, started = 0.0, time.perf_counter()
        result = worker.run(task)
        seconds = time.perf_counter() - started - Stopwatched.arithmetic
    assert result.verdict == "pass" and sum(band.count for band in result.accuracy) == SHARD_SIZE
    return seconds


def against_c(checker: Path, function: str, step: int) -> None:
    """Shard by shard in turn, so that a machine whose speed drifts slows all sides alike."""
    options = Options(command="accuracy", op=[function], exhaustive=True)
    environment = survey(options, "numpy")
    shards = list(enumerate(task for task in plan(options, environment) if task.check.kind == "sweep"))[
        ::step
    ]
    worker = Worker(options, environment, host=InProcess(lambda: Stopwatched(Setup())))
    scorers = {"NumPy": segments.score_with_numpy}
    if segments.fastest_scorer() is not segments.score_with_numpy:
        scorers["numba"] = segments.fastest_scorer()
    seconds: Counter[str] = Counter()
    for number, task in shards:
        printed = subprocess.check_output([checker, function, str(number * SHARD_SIZE), str(SHARD_SIZE)])
        whole, arithmetic, _ = map(float, printed.split())
        seconds.update({"whole": whole, "judging": whole - arithmetic})
        seconds.update({name: own_seconds(worker, task, scorer) for name, scorer in scorers.items()})
    cost = {name: 1e9 * total / (len(shards) * SHARD_SIZE) for name, total in seconds.items()}
    show(f"{function}: C checker, judging ({cost['whole']:.1f} in all)", cost["judging"], "ns")
    for name in scorers:
        what = f"{function}: ours with {name} ({cost[name]:.2f} ns), as a share of that"
        show(what, cost[name] / cost["judging"], "", at_most=0.25 if name == "numba" else 1)


def workers(functions: str, pairs: int) -> None:
    """Whole commands, so start-up and the report count too. It shows the pair with the median ratio."""
    command = ("accuracy", "--exhaustive", "--op", functions, "--dtype", "float32", "-n")
    timings = [(timed_command(*command, "1")[0], *timed_command(*command, "2")) for _ in range(pairs)]
    timings.sort(key=lambda timing: timing[0] / timing[1])
    one, two, mebibytes = timings[pairs // 2]
    show(f"{functions}: two workers ({two:.1f} s), one ({one:.1f} s)", one / two, "times", at_least=1.7)
    print("  all pairs:", *(f"{timing[0] / timing[1]:.2f}" for timing in timings))
    show(f"{functions}: largest process", mebibytes, "MiB", at_most=500)
    # Two virtual cores can share one real one, which caps what any two workers can give.
    with ThreadPoolExecutor() as pool:
        slower, _ = max(pool.map(lambda _: timed_command(*command, "1"), range(2)))
    show(f"{functions}: two unrelated runs side by side", 2 * one / slower, "times")


if __name__ == "__main__":
    if len(sys.argv) == 1:
        workers("expm1", pairs=5)
        workers("expm1,log1p,exp2", pairs=3)
    pin_to_one_core()
    with tempfile.TemporaryDirectory() as folder:
        checker = Path(folder, "checker")
        subprocess.run(["cc", "-O2", Path(__file__).with_name("checker.c"), "-o", checker, "-lm"], check=True)
        for function in ("expm1", "log1p", "exp2"):
            against_c(checker, function, int(sys.argv[1]) if len(sys.argv) > 1 else 1)
