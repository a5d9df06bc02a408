"""A stand-in that is laid out as the vendor's simulators are."""

import shutil

import pytest
import standin
from support import faults

TINY = ["certify", "--level", "tiny", "--op", "expm1"]


@pytest.fixture
def make_simulator(make_home, built):
    def make(**settings):
        home = make_home(**settings)
        folder = home / "tools/simulator/Ascend910B3/lib"
        folder.mkdir(parents=True)
        # The runtime in lib64 needs a card, so loading it must fail.
        shutil.move(home / "lib64/libruntime.so", folder)
        shutil.copy(__file__, home / "lib64/libruntime.so")
        for name in ("standin.conf", "ledger"):
            (folder.parent / name).symlink_to(home / name)
        return home, f"aclnn:home={home},simulator=Ascend910B3"

    return make


def test_a_simulated_run_says_so_and_never_certifies(cli, make_simulator):
    home, backend = make_simulator()
    assert cli(*TINY, "--backend", f"aclnn:home={home}").refused("cannot load")
    ended = cli(*TINY, "--backend", backend)
    run = ended.run
    assert (run.verdict, run.info.options.timeout) == ("passed", 3600)
    assert "the card was simulated" in run.info.why[1] and "Ascend910B3 (Atlas A2), simulated" in ended.out
    assert all(sum(result.calls for result in results) <= 70 for results in run.by_api.values())
    assert not any(entry["violations"] for entry in standin.ledger(home))


def test_the_vendors_way_to_choose_it_works_and_a_fault_shows(cli, make_simulator, monkeypatch):
    home, _ = make_simulator(fault="naive")
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{home}/tools/simulator/Ascend910B3/lib:{home}/lib64")
    run = cli(*TINY, "--backend", f"aclnn:home={home}").run
    assert faults(run) == {("value", "inaccurate")} and "the card was simulated" in run.info.why


def test_dtypes_that_need_the_ai_cpu_are_not_sent(cli, make_simulator):
    flags = ["--op", "log1p", "--dtype", "float64", "--level", "smoke"]
    run = cli("accuracy", "--backend", make_simulator()[1], *flags).run
    assert run.verdict == "incomplete" and "AI CPU" in run.info.why[0]


def test_doctor_prints_the_command(cli, make_simulator):
    home, backend = make_simulator()
    shown = "".join(cli("doctor", "--backend", f"aclnn:home={home}").out.split())
    assert f"certify--leveltiny--backend{backend}" in shown
    assert cli(*TINY, "--backend", backend + "x").refused("no simulator", "Ascend910B3")
