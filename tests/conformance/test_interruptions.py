"""An interrupted run is readable, says so, and resumes to the result of an unbroken one."""

import os
import resource
import signal
import subprocess
import sys
import types

import pytest
from support import finding_files, lines_in, outcomes, quick, slow, spawn, wait_until

import conformance
from conformance.run.recorder import Recorder

# Waits at the in-place form while a file named `hold` exists, so that a test knows where a run stands.
PLUGIN = """
import os, time
import numpy as np
from conformance import NumpyBackend
class Held(NumpyBackend):
    def compute(self, values, call):
        while call.signature.in_place and os.path.exists("hold"):
            open("waiting", "w").close()
            time.sleep(0.02)
        return np.where((values > 20) & (values < 21), 7, super().compute(values, call))
"""
FLAGS = ["--backend", "held:Held", *quick(dtype="float16")]


@pytest.fixture
def held(tmp_path):
    (tmp_path / "held.py").write_text(PLUGIN)
    (tmp_path / "hold").touch()

    def start(*flags):
        tester = spawn("certify", *FLAGS, "--out", "run", *flags, start_new_session=True)
        wait_until(lambda: (tmp_path / "waiting").exists() and lines_in(tmp_path / "run/results.jsonl"))
        return tester

    return start


@pytest.mark.system
@pytest.mark.parametrize(
    ("how", "workers", "code"),
    [slow("SIGINT", 0, 3), ("SIGINT", 2, 3), ("SIGTERM", 0, 3), ("SIGKILL", 0, -9)],
)
def test_a_signalled_run_is_incomplete_and_resumes(cli, held, tmp_path, how, workers, code):
    with held("-n", workers) as tester:
        os.killpg(tester.pid, getattr(signal, how))
        printed = tester.communicate(timeout=60)[0]
    run = conformance.load_run("run")
    assert (tester.returncode, run.verdict) == (code, "incomplete") and run.records
    assert "Traceback" not in printed and ("--resume run" in printed or how == "SIGKILL")
    assert "INCOMPLETE" in cli("report", "run").out
    (tmp_path / "hold").unlink()
    resumed, unbroken = cli("certify", "--resume", "run").run, cli("certify", *FLAGS).run
    assert outcomes(resumed) == outcomes(unbroken) and resumed.verdict == "failed"
    assert [path.name for path in finding_files(resumed)] == [path.name for path in finding_files(unbroken)]
    assert lines_in(tmp_path / "run/results.jsonl") == len(unbroken.records)


def test_resume_refuses_a_folder_in_use_and_any_change(cli, held, tmp_path):
    with held() as tester:
        assert cli("certify", "--resume", "run").refused("another run is writing")
        assert cli("certify", "--out", "run").refused("exists and is not empty")
        tester.kill()
    before = (tmp_path / "run/results.jsonl").read_bytes()
    for flag, value in (("seed", 1), ("op", "log1p"), ("profile", "opencl"), ("backend", "numpy")):
        assert cli("certify", "--resume", "run", f"--{flag}", value).refused(f"option {flag} changed")
    assert cli("accuracy", "--resume", "run").refused("command changed")
    (tmp_path / "held.py").write_text(PLUGIN.replace("values < 21", "values < 20"))
    assert cli("certify", "--resume", "run").refused("library", "changed")
    assert (tmp_path / "run/results.jsonl").read_bytes() == before


@pytest.mark.system
@pytest.mark.parametrize("room", [12_000, 50_000], ids=["during-the-checks", "during-the-reports"])
def test_a_full_disk_leaves_an_incomplete_run_that_resumes(cli, tmp_path, room):
    def limit_file_sizes():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    with spawn("certify", *quick(dtype="float32"), "--out", "run", preexec_fn=limit_file_sizes) as tester:
        printed = tester.communicate(timeout=120)[0]
    assert (tester.returncode, conformance.load_run("run").verdict) == (3, "incomplete"), printed
    assert "cannot write the run folder" in printed and "Traceback" not in printed
    assert outcomes(cli("certify", "--resume", "run").run) == outcomes(cli("certify", *quick()).run)


@pytest.mark.full
def test_an_exhaustive_sweep_resumes(cli, tmp_path):
    flags = ["--exhaustive", "--op", "exp2", "--dtype", "float32"]
    with spawn("accuracy", *flags, "--out", "run") as tester:
        wait_until(lambda: lines_in(tmp_path / "run/results.jsonl") > 60)
        tester.kill()
    resumed = cli("accuracy", "--resume", "run", "-n", 2).run
    assert outcomes(resumed) == outcomes(cli("accuracy", *flags).run)
    assert resumed.accuracy.query("out_dtype == 'float32'")["count"].iloc[0] == 2**32


# Signals the tester from inside the import of pandas, which the reports need.
INTERRUPTED_IMPORT = """
import signal, sys
from conformance.cli.main import main
class Interrupter:
    def find_spec(self, name, path, target):
        if name == "pandas.core.frame":
            sys.meta_path.remove(self)
            signal.raise_signal(signal.SIGTERM)
sys.meta_path.insert(0, Interrupter())
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.parametrize("workers", [0, 2])
def test_an_interrupt_inside_an_import_still_leaves_a_report(tmp_path, workers):
    """The import comes after the last result, so the run is whole."""
    command = [sys.executable, "-c", INTERRUPTED_IMPORT, "certify", *quick(), "--out", "run", f"-n{workers}"]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    assert "Traceback" not in ended.stderr
    assert (ended.returncode, conformance.load_run("run").verdict) == (0, "passed")
    assert (tmp_path / "run/report.html").exists()


def test_an_interrupt_between_two_lines_is_an_interrupt(cli, monkeypatch):
    from_the_instruction = -1

    def accept(recorder, result):
        # From Python 3.11 on, a closure's first instruction has no line number.
        raise KeyboardInterrupt().with_traceback(
            types.TracebackType(None, sys._getframe(), 0, from_the_instruction)
        )

    monkeypatch.setattr(Recorder, "accept", accept)
    assert cli("certify", *quick()).run.verdict == "incomplete"
