"""A library that crashes, hangs or prints; and plug-ins, which run under the same supervision."""

import os
import signal
import textwrap
from pathlib import Path

import pytest
from support import ROOT, faults, finding_files, is_running, long, quick, slow, spawn, wait_until


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ("segfault", ("crash", "Segmentation fault")),
        slow("segfault_stage1", ("crash", "Segmentation fault")),
        long("abort", ("crash", "Aborted")),
        ("exit0", ("crash", "exit(0)")),
        ("device_error", ("crash", "device error 507035")),
        ("hang", ("hang", "timeout")),
    ],
)
def test_a_death_is_a_finding_that_holds_the_call_and_the_run_goes_on(cli, make_home, fault, expected):
    backend = f"aclnn:home={make_home(fault=fault, fault_api='aclnnExpm1', fault_dtype='bool')}"
    flags = ["--backend", backend, "--timeout", 1 if fault == "hang" else 30]
    run = cli("accuracy", *flags, *quick("expm1,log1p", "bool")).run
    assert (run.verdict, faults(run)) == ("failed", {expected})
    assert run.results.set_index("api").verdict.to_dict() == {"aclnnExpm1": "fail", "aclnnLog1p": "pass"}
    [call] = run.finding_records[0].calls
    assert (call.api, call.args["self"].dtype) == ("aclnnExpm1", "bool")
    assert cli("replay", *finding_files(run), *flags).code == 1


@pytest.mark.system
@pytest.mark.parametrize("fault", ["segfault", "hang"])
def test_a_library_that_always_dies_is_given_up_on(cli, make_home, fault):
    run = cli(
        "certify", "--backend", f"aclnn:home={make_home(fault=fault)}", "--timeout", 0.5, "--level", "smoke"
    ).run
    assert run.verdict == "failed" and run.info.counts["fail"] <= 3
    assert any("dies or hangs even on the simplest calls" in line for line in run.info.not_covered)


def plugin(body):
    header = "import os, sys, time\nfrom conformance import *\nclass Mine(NumpyBackend):\n"
    Path("mine.py").write_text(header + textwrap.indent(textwrap.dedent(body), "    "))
    return "mine:Mine"


@pytest.mark.parametrize("workers", [0, 2])
def test_no_child_outlives_a_killed_tester(tmp_path, workers):
    backend = plugin("""
        def run(self, call):
            if call.input.size > 6:
                open(f"{os.getpid()}-{os.getppid()}.stuck", "w")
                time.sleep(600)
            return super().run(call)
    """)
    with spawn("accuracy", "--backend", backend, *quick(), "-n", workers, "--timeout", 600) as tester:
        stuck = wait_until(lambda: list(tmp_path.glob("*.stuck")))
        os.kill(tester.pid, signal.SIGKILL)
    pids = [int(pid) for path in stuck for pid in path.stem.split("-")]
    assert wait_until(lambda: not any(map(is_running, pids)), seconds=20)


def test_the_example_plugin_works_by_module_and_by_entry_point(cli, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    (tmp_path / "mine-1.dist-info").mkdir()
    (tmp_path / "mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    (tmp_path / "mine-1.dist-info/entry_points.txt").write_text(
        "[aclnn_conformance.backends]\nmath = math_backend:MathBackend\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    for name, op, verdict in (
        ("math_backend:MathBackend", "log1p", "passed"),
        ("math", "log1p,prod", "incomplete"),
    ):
        run = cli("certify", "--backend", name, *quick(op, "float16")).run
        assert (run.verdict, run.info.environment.backend) == (verdict, "math")
        assert set(run.accuracy.api) == {"aclnnLog1p"}
    assert run.info.why == ["prod: no value was judged: the math module has no such operator"]
    assert any("the math module has no such operator" in line for line in run.info.not_covered)


def test_an_exception_in_a_plugin_is_a_crash_with_its_traceback(cli):
    backend = plugin("""
        def run(self, call):
            return 1 / 0 if call.input.dtype == "bool" else super().run(call)
    """)
    [finding] = cli("accuracy", "--backend", backend, *quick(dtype="bool")).run.finding_records
    assert (finding.kind, finding.cause) == ("crash", "ZeroDivisionError")
    assert "mine.py" in finding.message


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("def describe(self): raise BackendError('no licence')", "no licence"),
        ("def describe(self): os._exit(0)", "ended while starting (exit(0))"),
        ("def run(self, call): return 0", "returned int, not a conformance.Outcome"),
    ],
)
def test_a_plugin_that_cannot_work_says_why(cli, body, cause):
    assert cli("certify", "--backend", plugin(body)).refused(cause)


def test_a_backend_that_skips_everything_does_not_pass(cli):
    backend = plugin("def run(self, call): return Outcome(skipped='not today')")
    assert cli("certify", "--backend", backend, *quick()).code == 3


def test_a_backend_that_gives_up_leaves_the_run_incomplete(cli):
    backend = plugin("""
        def run(self, call):
            if call.signature.in_place:
                raise BackendError("the card was unplugged")
            return super().run(call)
    """)
    ended = cli("certify", "--backend", backend, *quick())
    assert ended.code == 3 and "the card was unplugged" in ended.run.info.why[0]
