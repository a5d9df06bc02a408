"""CPU time and memory of the default run on the NumPy backend, against that of an earlier revision.

A shared host changes speed from minute to minute, so the two runs take turns on one core.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import ROOT, cost_of, pin_to_one_core, show


def unpack(revision: str, folder: Path) -> None:
    archive = subprocess.check_output(["git", "archive", revision], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline", help="a git revision, such as that of the last release")
    revision = parser.parse_args().baseline
    pin_to_one_core()
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor() as background:
        unpack(revision, Path(folder))
        baseline = background.submit(cost_of, "certify", "--out", f"{folder}/old", source=Path(folder))
        new, old = cost_of("certify", "--out", f"{folder}/new"), baseline.result()
    what = f"{new.cpu_seconds:.0f} CPU s against {old.cpu_seconds:.0f} at {revision}"
    show(what, new.cpu_seconds / old.cpu_seconds, "times", at_most=1)
    show("largest process", new.mebibytes, "MiB", at_most=1024)


if __name__ == "__main__":
    main()
