"""Runs across workers, cards and hosts."""

import getpass
import os
import socket
import subprocess
import sys

import pytest
import standin
from support import outcomes, quick, specimen, wait_until

SSHD = "/usr/sbin/sshd"


@pytest.mark.system
def test_the_worker_count_changes_no_verdict_and_no_figure(cli):
    flags = ["--backend", specimen("naive-expm1"), *quick("expm1,prod", "float16")]
    alone, shared = (cli("certify", *flags, "-n", count).run for count in (0, 2))
    assert outcomes(alone) == outcomes(shared)
    assert alone.findings[["id", "count", "ulp"]].equals(shared.findings[["id", "count", "ulp"]])


@pytest.mark.parametrize(("devices", "cards"), [("all", {0, 1, 2}), ("2", {2})])
def test_each_card_gets_a_worker_and_each_result_names_its_card(cli, make_home, devices, cards):
    home = make_home(devices=3)
    run = cli("certify", "--backend", f"aclnn:home={home}", "--devices", devices, *quick(dtype="int64")).run
    assert (run.verdict, set(run.results.card)) == ("passed", cards)
    assert {entry["device"] for entry in standin.ledger(home) if sum(entry["stage1"].values()) > 1} == cards


def test_cards_that_differ_are_refused(cli, make_home):
    home = make_home(soc="Ascend910B3,Ascend910B4")
    ended = cli("certify", "--backend", f"aclnn:home={home}", "--devices", "all")
    assert ended.refused("Ascend910B3 on card 0 and Ascend910B4 on card 1")


@pytest.mark.system
@pytest.mark.parametrize(("lives", "code"), [(1, 0), (99, 3)])
def test_a_lost_workers_checks_are_run_again_or_the_run_is_incomplete(cli, tmp_path, lives, code):
    (tmp_path / "killer.py").write_text(f"""
import glob, os
from conformance import NumpyBackend
class Killer(NumpyBackend):
    def run(self, call):
        chosen = call.api == "aclnnExpm1" and call.null_outputs == ("executor",)
        if chosen and len(glob.glob("*.lost")) < {lives}:
            open(f"{{os.getpid()}}.lost", "w")
            os.kill(os.getppid(), 9)
        return super().run(call)
""")
    ended = cli("certify", "--backend", "killer:Killer", *quick(), "-n", 2)
    assert ended.code == code and list(tmp_path.glob("*.lost")), ended
    assert len(ended.run.records) == ended.run.info.planned - bool(code)


@pytest.fixture
def gateway(tmp_path):
    """Starts an sshd on loopback, and gives the gateway to a host with the given environment."""
    if not os.path.exists(SSHD):
        pytest.skip("sshd is not installed")
    if os.getuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = {
        "ListenAddress": f"127.0.0.1:{port}",
        "HostKey": tmp_path / "host",
        "PidFile": tmp_path / "sshd.pid",
    }
    server |= {
        "AuthorizedKeysFile": tmp_path / "user.pub",
        "StrictModes": "no",
        "AcceptEnv": "*",
        "UsePAM": "yes",
    }
    (tmp_path / "sshd.conf").write_text("".join(f"{key} {value}\n" for key, value in server.items()))
    (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")

    def to_host(name, **environment):
        client = {
            "Host": name,
            "HostName": "127.0.0.1",
            "Port": port,
            "User": getpass.getuser(),
            "BatchMode": "yes",
        }
        client |= {"IdentityFile": tmp_path / "user", "UserKnownHostsFile": tmp_path / "known"}
        client["SetEnv"] = " ".join(f"{key}={value}" for key, value in environment.items())
        (tmp_path / name).write_text("".join(f"{key} {value}\n" for key, value in client.items()))
        return ["--tx", f"ssh=-F {tmp_path / name} {name}//python={sys.executable}"]

    with subprocess.Popen([SSHD, "-D", "-f", tmp_path / "sshd.conf"]) as daemon:
        try:
            wait_until((tmp_path / "sshd.pid").exists, seconds=20)
            yield to_host
        finally:
            daemon.terminate()


@pytest.mark.system
def test_one_run_spans_hosts_over_ssh(cli, gateway, make_home, tmp_path):
    """Only the hosts know where their CANN is, and only this side has the waiver file and the run folder."""
    homes = [make_home(fault="naive", fault_api="aclnnExpm1,aclnnInplaceLog1p") for _ in "ab"]
    hosts = [*gateway("a", ASCEND_HOME_PATH=homes[0]), *gateway("b", ASCEND_HOME_PATH=homes[1])]
    (tmp_path / "w.toml").write_text("[[waiver]]\napi = 'aclnnExpm1'\nreason = 'known'")
    flags = [*quick("expm1,log1p"), "--waivers", "w.toml"]
    ended = cli("certify", "--backend", "aclnn", *hosts, *flags)
    assert ended.code == 1 and ended.run.findings.api.tolist() == ["aclnnInplaceLog1p"], ended
    assert all(sum(sum(entry["stage1"].values()) for entry in standin.ledger(home)) > 10 for home in homes)
    assert outcomes(ended.run) == outcomes(cli("certify", "--backend", f"aclnn:home={homes[0]}", *flags).run)


@pytest.mark.system
def test_hosts_that_differ_are_refused(cli, gateway, make_home, tmp_path):
    def beside_a_usual_host(**environment):
        hosts = [*gateway("a", ASCEND_HOME_PATH=make_home()), *gateway("b", **environment)]
        return cli("certify", "--backend", "aclnn", *hosts)

    assert beside_a_usual_host(ASCEND_HOME_PATH=make_home(soc="Ascend310P3")).refused("the SoC is", "310P3")
    assert beside_a_usual_host(ASCEND_HOME_PATH=make_home(version="9.0.0")).refused(
        "the CANN is 8.5.0", "9.0.0"
    )
    assert beside_a_usual_host(ASCEND_HOME_PATH=tmp_path).refused("CANN was not found")
    (tmp_path / "older/conformance").mkdir(parents=True)
    (tmp_path / "older/conformance/__init__.py").touch()
    (tmp_path / "older/conformance/version.py").write_text("VERSION = '0.0.1'")
    assert beside_a_usual_host(PYTHONPATH=tmp_path / "older").refused("tester version", "0.0.1")
