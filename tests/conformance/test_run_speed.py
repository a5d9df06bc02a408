"""What keeps a run short, counted and not timed."""

import gc
import json
import subprocess
import sys

import numpy as np
import pytest
from support import ROOT, call_of, long, quick, slow, specimen

import conformance
from cases.inputs import numbers
from conformance.execution.sender import Sender
from reports.analysis.verdict import fails

NAIVE = specimen("naive-expm1")


def last_check(run):
    return json.loads((run.path / "results.jsonl").read_text().splitlines()[-1])["id"]


@pytest.mark.parametrize("workers", [0, long(2)])
def test_x_stops_at_the_first_failure_and_the_run_resumes(cli, workers):
    ended = cli("certify", "--backend", specimen("null-is-invalid"), *quick(), "-x", "-n", workers)
    run = ended.run
    assert (ended.code, run.verdict, len(run.finding_records)) == (1, "incomplete", 1), ended
    assert [each.id for each in run.records if fails(each)] == [last_check(run)]
    assert last_check(run) in ended.out
    if workers:
        resumed = cli("certify", "--resume", ended.folder).run
        assert resumed.verdict == "failed" and sum(map(fails, resumed.records)) > 1


def test_x_changes_nothing_in_a_run_that_passes(cli):
    assert cli("certify", "--level", "tiny", "--op", "expm1", "-x").code == 0


@pytest.mark.system
@pytest.mark.parametrize(("flags", "failures"), [(["-x", "-n2"], 1), slow(["--maxfail=2"], 2)])
def test_pytests_own_flags_stop_the_run(tmp_path, flags, failures):
    options = ["backend=" + specimen("null-is-invalid"), "op=expm1", "level=smoke", f"out={tmp_path}/run"]
    command = [
        sys.executable,
        "-m",
        "pytest",
        "conformance",
        *flags,
        *(f"--aclnn-{each}" for each in options),
    ]
    ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    run = conformance.load_run(tmp_path / "run")
    assert (ended.returncode, sum(map(fails, run.records))) == (1, failures), ended.stdout
    assert last_check(run) in [each.id for each in run.records if fails(each)] and "161001" in ended.stdout


@pytest.mark.system
def test_the_bands_of_one_finding_share_their_restarts(cli, monkeypatch):
    restarts, restart = [], Sender.restart
    monkeypatch.setattr(Sender, "restart", lambda sender: restarts.append(restart(sender)))
    run = cli("certify", "--backend", NAIVE, *quick()).run
    [finding] = run.finding_records
    assert finding.confirmed and finding.calls[-1].load().input.size == 1 and "1.67" in finding.message
    assert len({each.bands[0] for each in run.faults[0].failures if each.bands and each.reproducer}) > 4
    assert len(restarts) <= 4


@pytest.mark.parametrize(("dtype", "out"), [("float16", "float16"), ("bfloat16", "float32")])
def test_the_numpy_backends_table_holds_what_it_would_compute(dtype, out):
    class Computing(conformance.NumpyBackend):
        pass

    values = np.tile(numbers.every_value(dtype), 3)[5:-3].reshape(8, -1)
    calls = [call_of("aclnnLog1p", values, dtype, out) for _ in range(2)]
    for backend, call in zip((conformance.NumpyBackend, Computing), calls, strict=True):
        assert backend(conformance.Setup()).run(call).status == 0
    assert calls[0].output.storage.tobytes() == calls[1].output.storage.tobytes()


def test_no_tensor_waits_for_the_garbage_collector(cli):
    """It seldom runs, so the large calls of many checks would pile up."""
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        cli("certify", "--op", "aclnnNonzero,aclnnCat,aclnnNLLLoss,aclnnAvgPool2d", "--level", "tiny")
        gc.collect()
        sizes = [each.size for each in gc.get_referents(*gc.garbage) if isinstance(each, np.ndarray)]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert max(sizes, default=0) < 4096  # the reports leave a few small tables
