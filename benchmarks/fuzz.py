"""The fuzzer's rate on one core with the NumPy backend, start-up and report included."""

import subprocess
import sys
import tempfile
import time

from measure import pin_to_one_core, show

from conformance import load_run

pin_to_one_core()
with tempfile.TemporaryDirectory() as folder:
    started = time.perf_counter()
    subprocess.run(
        [
            sys.executable,
            "-m",
            "conformance",
            "fuzz",
            "--time",
            "30",
            "--seed",
            "0",
            "--dtype",
            "float32",
            "--out",
            folder,
        ],
        check=True,
        capture_output=True,
    )
    seconds, results = time.perf_counter() - started, load_run(folder).results
show("calls", results["calls"].sum() / seconds, "a second", at_least=100)
show("float32 elements", results["elements"].sum() / seconds / 1e6, "million/s", at_least=2)
