"""CPU time and memory of certify on the NumPy backend, against the default run of an earlier revision.

A shared host changes speed from minute to minute, so the baseline takes turns on one core with the first run.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import ROOT, cost_of, pin_to_one_core, show

RUNS = {
    "default": [],
    "smoke": ["--op", "all", "--docs", "9.1", "--level", "smoke"],
    "all": ["--op", "all", "--docs", "9.1"],
}


def unpack(revision: str, folder: Path) -> None:
    archive = subprocess.check_output(["git", "archive", revision], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)


def tested(run: Path) -> int:
    with (run / "results.jsonl").open(encoding="utf-8") as lines:
        return len({result["api"] for result in map(json.loads, lines) if result.get("judged")})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline", help="a git revision, such as that of the last release")
    parser.add_argument("--runs", nargs="+", choices=RUNS, default=list(RUNS))
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave the run folders here")
    arguments = parser.parse_args()
    pin_to_one_core()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as background:
        unpack(arguments.baseline, Path(folder))
        baseline = background.submit(cost_of, "certify", "--out", f"{folder}/run", source=Path(folder))
        for name in arguments.runs:
            out = (arguments.keep or Path(folder)).absolute() / name
            new = cost_of("certify", *RUNS[name], "--out", str(out))
            ratio = new.cpu_seconds / baseline.result().cpu_seconds
            what = f"{name} ({new.cpu_seconds:.0f} CPU s)"
            if name == "all":
                ratio *= tested(Path(folder, "run")) / tested(out)
                what = f"{what}, for each of {tested(out)}"
            show(what, ratio, "times", at_most={"default": 1, "smoke": 3, "all": 0.5}[name])
            show(f"{name}: largest process", new.mebibytes, "MiB", at_most=1024)
        show(f"the default run at {arguments.baseline}", baseline.result().cpu_seconds, "CPU s")


if __name__ == "__main__":
    main()
