"""CPU time and peak memory of every command, of pytest and of the Python API, on a small and a large input.

The large one is ten times the usual size. `suite.py` and `fuzz.py` time long runs, so those stay short here.
"""

from __future__ import annotations

import argparse
import functools
import itertools
import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import interface_inputs as inputs
import numpy as np
from measure import ROOT, Cost, cost_of, pin_to_one_core, show

_PYTEST = "import sys, pytest; sys.exit(pytest.main(['conformance', *sys.argv[1:]]))"
_CERTIFY = "import sys, conformance; conformance.certify(op='expm1', level=sys.argv[1], out=sys.argv[2])"
_LOAD = "import sys, conformance; run = conformance.load_run(sys.argv[1]); run.results, run.accuracy"
_TEN = "log,sin,cos,tan,erf,sqrt,abs,neg,floor,round"


def _softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


_OTHER_DUMPS = {
    "softmax": (_softmax, "--attr=dim=-1"),
    "circular_pad2d": (lambda x: np.pad(x, [(0, 0), (1, 1)], "wrap"), "--padding=1,1,0,0"),
}


class Bench:
    def __init__(self, folder: Path, arguments: argparse.Namespace) -> None:
        self._folder, self._arguments, self._numbers = folder, arguments, itertools.count()

    def new(self, suffix: str = "") -> Path:
        return self._folder / f"{next(self._numbers)}{suffix}"

    def cost(self, *arguments: object, out: Path | None = None, exits: int = 0) -> Cost:
        words = map(str, (*arguments, "--out", out or self.new()))
        return cost_of(*words, exits=exits, source=self._arguments.source)

    def bare(self, *arguments: object, **how: object) -> Cost:
        return cost_of(*map(str, arguments), source=self._arguments.source, **how)

    @functools.cached_property
    def usual_run(self) -> Path:
        if not (run := self._arguments.run):
            self.cost("certify", out=(run := self.new()))
        return run

    @functools.cached_property
    def tiny_run(self) -> Path:
        self.cost("certify", "--level=tiny", "--op=expm1", out=(run := self.new()))
        return run

    def stored(self, large: bool, cann: str = "9.1.0") -> str:
        run, times = (self.usual_run, 10) if large else (self.tiny_run, 1)
        return inputs.copy_of(run, self.new(), "Ascend910B1", cann, times)

    def judge(self, mebibytes: int, golden: bool, suffix: str = ".npy", wrong: bool = False) -> Cost:
        given = inputs.dump(self.new(suffix), mebibytes, np.expm1 if golden else np.positive)
        result = inputs.dump(self.new(suffix), mebibytes, np.expm1, wrong)
        flags = ("--expected" if golden else "--input", given, "--output", result, "--dtype=float16")
        cost = self.cost("judge", "--op=expm1", *flags, exits=int(wrong))
        for path in (given, result):
            Path(path).unlink()
        return cost

    def judge_other(self, op: str, large: bool) -> Cost:
        (function, flag), size = _OTHER_DUMPS[op], 64 if large else 1
        x, y = (inputs.dump(self.new(".npy"), size, each) for each in (np.positive, function))
        return self.cost("judge", f"--op={op}", "--docs=9.1", "--input", x, "--output", y, flag)

    def findings(self, count: int) -> list[Path]:
        x, y = inputs.dump(self.new(".npy"), 1, np.positive), inputs.dump(self.new(".npy"), 1, np.exp)
        self.cost("judge", "--op=expm1", "--input", x, "--output", y, out=(run := self.new()), exits=1)
        finding = json.loads(min(run.glob("findings/*.json")).read_text("utf-8"))
        paths = [self.new(".json") for _ in range(count)]
        for path in paths:
            path.write_text(json.dumps(finding | {"id": f"finding-{path.stem}"}), "utf-8")
        return paths

    def pages(self, large: bool) -> Cost | None:
        if not (folder := self._arguments.pages):
            return None
        if not large:
            page = next(folder.rglob("aclnnExpm1*.md"))
            (folder := self.new()).mkdir()
            (folder / page.name).write_bytes(page.read_bytes())
        return self.cost("pages", folder, "--release=9.9.0")

    def signoff_of(self, socs: int) -> Cost:
        old, new = (
            [inputs.copy_of(self.usual_run, self.new(), f"Ascend910B{k + 1}", cann) for k in range(socs)]
            for cann in ("9.0.0", "9.1.0")
        )
        return self.cost("signoff", *new, "--against", *old)

    def signoff_with(self, waivers: int) -> Cost:
        run = inputs.copy_of(self.usual_run, self.new(), "Ascend910B1", "9.1.0", failures=2000)
        return self.cost("signoff", run, "--waivers", inputs.waivers(self.new(), self.usual_run, waivers))


def _level(large: bool) -> str:
    return "smoke" if large else "tiny"


ROWS: dict[str, Callable[[Bench, bool], Cost | None]] = {
    "certify": lambda bench, large: bench.cost("certify", "--op=expm1", "--level", _level(large)),
    "cases": lambda bench, large: bench.cost(
        "certify", "--cases", inputs.case_file(bench.new(".csv"), 2000 if large else 10)
    ),
    "fuzz": lambda bench, large: bench.cost("fuzz", "--op=expm1", "--seed=0", "--time", 5 if large else 1),
    "accuracy": lambda bench, large: bench.cost(
        "accuracy", "--docs=9.1", "--op", "unary-transcendental" if large else "exp2"
    ),
    "judge-expected": lambda bench, large: bench.judge(64 if large else 1, golden=True),
    "judge-expm1": lambda bench, large: bench.judge(64 if large else 1, golden=False),
    "judge-circular_pad2d": lambda bench, large: bench.judge_other("circular_pad2d", large),
    "judge-softmax": lambda bench, large: bench.judge_other("softmax", large),
    "replay": lambda bench, large: bench.cost(
        "replay", *bench.findings(200 if large else 1), "--backend=numpy"
    ),
    "selfcheck": lambda bench, large: bench.cost("selfcheck", "--docs=9.1", "--op", _TEN if large else "log"),
    "signoff": lambda bench, large: bench.cost(
        "signoff", bench.stored(large), "--against", bench.stored(large, "9.0.0")
    ),
    "compare": lambda bench, large: bench.cost("compare", bench.stored(large, "9.0.0"), bench.stored(large)),
    "report": lambda bench, large: bench.cost("report", bench.stored(large)),
    "matrix": lambda bench, large: bench.bare("matrix", "--docs=9.1", "--op", "all" if large else "expm1"),
    "pages": Bench.pages,
    "doctor": lambda bench, large: (
        None if large else bench.bare("doctor", f"--backend=aclnn:home={bench.new()}", exits=2)
    ),
    "pytest": lambda bench, large: bench.bare(
        "--aclnn-op=expm1", f"--aclnn-level={_level(large)}", f"--aclnn-out={bench.new()}", program=_PYTEST
    ),
    "api-certify": lambda bench, large: bench.bare(_level(large), bench.new(), program=_CERTIFY),
    "api-load_run": lambda bench, large: bench.bare(bench.stored(large), program=_LOAD),
}


def _text(cost: Cost | None) -> str:
    return f"{cost.cpu_seconds:7.1f} s {cost.mebibytes:6.0f} MiB" if cost else f"{'-':>20}"


def judge_memory(bench: Bench) -> None:
    for golden, name in ((True, "judge --expected"), (False, "judge --op expm1")):
        for suffix, wrong in ((".npy", False), (".bin", True)):
            what = f"{name}, {'failing' if wrong else 'passing'} {suffix}"
            smaller, larger = (bench.judge(size, golden, suffix, wrong).mebibytes for size in (64, 256))
            show(f"{what} of 64 MiB", smaller, "MiB", at_most=512)
            show(f"{what} of 256 MiB, against 64", larger / smaller, "times", at_most=1.1)


def signoff_waivers(bench: Bench) -> None:
    few, many = (bench.signoff_with(count).cpu_seconds for count in (100, 1000))
    show(f"1,000 waivers ({many:.1f} s), 100 ({few:.1f} s)", many / few, "times", at_most=1.5)


def signoff_runs(bench: Bench) -> None:
    few, many = (bench.signoff_of(socs).mebibytes for socs in (1, 10))
    show(f"20 runs ({many:.0f} MiB), 2 ({few:.0f} MiB)", many / few, "times", at_most=2)


RATIOS = {"judge-memory": judge_memory, "signoff-waivers": signoff_waivers, "signoff-runs": signoff_runs}


def _absolute(text: str) -> Path:
    return Path(text).absolute()


def main() -> None:
    parser, known = argparse.ArgumentParser(description=__doc__), [*ROWS, *RATIOS]
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(known)} (default: all)")
    parser.add_argument(
        "--run", type=_absolute, help="a passed default run of certify, which saves making one"
    )
    parser.add_argument("--pages", type=_absolute, help="a checkout of ops-math, for the row of pages")
    parser.add_argument("--source", type=_absolute, default=ROOT, help="another checkout to measure")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(known):
        parser.error(f"there is no row {min(unknown)}")
    pin_to_one_core()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), arguments)
        for name in arguments.names or known:
            if name in RATIOS:
                RATIOS[name](bench)
            else:
                small, large = (_text(ROWS[name](bench, is_large)) for is_large in (False, True))
                print(f"{name:22} small {small}    large {large}", flush=True)


if __name__ == "__main__":
    main()
