"""The exhaustive sweep against the obvious C checker, on one core, and on two workers against one."""

from __future__ import annotations

import argparse
import contextlib
import resource
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar
from unittest import mock

import numpy as np
from measure import pin_to_one_core, show, timed_command

from cases.abi.dtypes import Array
from cases.abi.products import DEFAULT_LINE, LINES
from cases.errors import UsageError
from conformance import NumpyBackend, Setup
from conformance.backends.numpy.kernels.unary import InFloat32
from conformance.execution.hosts import InProcess, keep_freed_memory
from conformance.run.plan import plan
from conformance.run.survey import survey
from conformance.sources.sweep import BINADE, CALL_SIZE, SHARD_SIZE, sweep
from conformance.workers.worker import Worker
from oracles.elementwise import special_functions
from oracles.sweep import segments_scoring
from reports.schema.records import Options

FIRST_THREE = ("expm1", "log1p", "exp2")
STEP = 17
C_SHARE = 32  # the C checker has no fixed costs, so it takes one in this many of each binade's inputs
# The backend's arithmetic is not counted, and its own kernels for these would only make the wait long.
QUICKER_KERNELS = {
    "aclnnErf": special_functions.erf,
    "aclnnErfc": special_functions.erfc,
    "aclnnLgamma": special_functions.lgamma,
    "aclnnDigamma": special_functions.digamma,
    "aclnnSinc": lambda x: np.where(x == 0, 1, np.sin(np.pi * (x - 2 * np.trunc(x / 2))) / (np.pi * x)),
    "aclnnFrac": lambda x: np.copysign(x - np.trunc(x), x),
}


class Stopwatched(NumpyBackend):
    seconds: ClassVar[Counter[str]] = Counter()

    def timed(self, name, function, *arguments, **keywords):
        started = time.process_time()
        result = function(*arguments, **keywords)
        self.seconds[name] += time.process_time() - started
        return result

    def run(self, call):
        return self.timed("backend", super().run, call)

    def kernel_for(self, call):
        kernel, timed = super().kernel_for(call), partial(partial, self.timed, "arithmetic")
        if isinstance(kernel.compute, InFloat32):
            return replace(kernel, compute=InFloat32(timed(kernel.compute.ufunc)))
        return replace(kernel, compute=timed(quicker if call.api in QUICKER_KERNELS else kernel.compute))


def quicker(call, values):
    blocks, function = values.reshape(-1, min(values.size, 2**14)), QUICKER_KERNELS[call.api]
    return np.concatenate([function(each.astype(np.float64)).astype(np.float32) for each in blocks])


class Sweep:
    """One function's sweep, of any binades, on the first product line that has it."""

    def __init__(self, function: str, dtype: str) -> None:
        for line in (DEFAULT_LINE, *LINES):
            options = Options(command="accuracy", op=[function], dtype=[dtype], exhaustive=True, soc=line)
            with contextlib.suppress(UsageError):
                environment = survey(options, "numpy")
                self._task = next(task for task in plan(options, environment) if task.check.kind == "sweep")
                break
        else:
            raise SystemExit(f"{function} has no sweep of {dtype}")
        self._worker = Worker(options, environment, host=InProcess(lambda: Stopwatched(Setup(line=line))))
        self.nanoseconds([0, 0x3F80_0000], CALL_SIZE)  # loads numba's loops and the pages

    def nanoseconds(self, firsts: Sequence[int], count: int = BINADE) -> Array:
        """Of CPU time for an input: without the backend's arithmetic, and without the whole backend."""
        inputs = self._task.procedure.args[0]
        Stopwatched.seconds.clear()
        started = time.process_time()
        result = self._worker.run(replace(self._task, procedure=partial(sweep, inputs, firsts, count=count)))
        seconds = time.process_time() - started
        assert result.verdict in ("pass", "deviation"), result.message
        assert sum(band.count for band in result.accuracy) == len(firsts) * count
        others = np.array([Stopwatched.seconds["arithmetic"], Stopwatched.seconds["backend"]])
        return 1e9 * (seconds - others) / (len(firsts) * count)


def groups(step: int) -> list[range]:
    """Every `step`th binade, in groups as large as a shard, so that a shard's fixed costs count in full."""
    firsts, size = range(step // 2 * BINADE, 2**32, step * BINADE), SHARD_SIZE // BINADE
    return [firsts[start : start + size] for start in range(0, len(firsts), size)]


def against_c(checker: Path, function: str, step: int, with_numba: bool) -> float:
    """Group by group in turn, so that a machine whose speed drifts slows both sides alike."""
    swept, costs = Sweep(function, "float32"), []
    for firsts in groups(step):
        printed = subprocess.check_output([checker, function, *map(str, (C_SHARE, *firsts))])
        whole, arithmetic, _ = map(float, printed.split())
        costs.append([whole - arithmetic, *swept.nanoseconds(firsts)])
    theirs, ours, alone = np.average(costs, axis=0, weights=list(map(len, groups(step))))
    target = (1 / 6 if function in FIRST_THREE else 0.5) if with_numba else None
    show(
        f"{function}: {ours:.2f} ns ({alone:.2f} alone), C {theirs:.1f} ns",
        ours / theirs,
        "of C",
        at_most=target,
    )
    return ours / theirs


def unary(functions: Sequence[str], step: int, with_numba: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        checker = Path(folder, "checker")
        subprocess.run(["cc", "-O2", Path(__file__).with_name("checker.c"), "-o", checker, "-lm"], check=True)
        functions = functions or sorted(subprocess.check_output([checker], text=True).split())
        shares = [against_c(checker, function, step, with_numba) for function in functions]
    show(f"the median of {len(shares)}", statistics.median(shares), "", at_most=0.25 if with_numba else None)


def pairs(functions: Sequence[str], step: int) -> None:
    for function in functions:
        for dtype in ("float16", "bfloat16"):
            cost = statistics.mean(each[0] for each in map(Sweep(function, dtype).nanoseconds, groups(step)))
            show(f"{function}: a pair of {dtype}", cost, "ns")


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", type=int, nargs="?", help="time every STEPth binade, and not the workers")
    parser.add_argument("--op", nargs="+", default=[], help="these unary functions, in place of all")
    parser.add_argument("--pairs", nargs="+", default=[], help="these functions of two tensors instead")
    parser.add_argument("--no-numba", action="store_true")
    arguments = parser.parse_args()
    if not (arguments.step or arguments.op or arguments.pairs):
        workers("expm1", pairs=5)
        workers(",".join(FIRST_THREE), pairs=3)
    pin_to_one_core()
    keep_freed_memory()
    loops = segments_scoring.NUMPY_LOOPS if arguments.no_numba else segments_scoring.fastest_loops()
    with mock.patch.object(segments_scoring, "fastest_loops", lambda: loops):
        if arguments.pairs:
            pairs(arguments.pairs, arguments.step or STEP)
        else:
            unary(arguments.op, arguments.step or STEP, loops is not segments_scoring.NUMPY_LOOPS)
    show("peak memory", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024, "MiB", at_most=500)


if __name__ == "__main__":
    main()
