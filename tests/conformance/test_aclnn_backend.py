"""The ctypes backend and doctor, against the stand-in libraries."""

import itertools
import os
import shutil
import subprocess
from contextlib import closing
from dataclasses import replace

import pytest
import standin
from support import FIRST_TEN, call_of, faults, finding_files, long, operator_for, quick, slow

from conformance import Setup
from conformance.backends.ascend.cann_install import Installation
from conformance.backends.registry import parse_backend
from conformance.execution.hosts import host_for

_LIVE = ("live_allocations", "live_tensors", "live_int_arrays", "live_executors", "live_streams")


def on(home):
    return ["--backend", f"aclnn:home={home}"]


def assert_tidy(home):
    assert standin.ledger(home)
    for entry in standin.ledger(home):
        assert entry["violations"] == []
        assert {key: entry[key] for key in _LIVE} == dict.fromkeys(_LIVE, 0)
        assert not entry["zero_workspaces"]
    # Only the process of the by-default checks leaves the switch off.
    assert sum(not entry["deterministic"] for entry in standin.ledger(home)) <= 1


def test_the_smoke_level_passes_and_records_the_environment(cli, make_home, monkeypatch):
    home = make_home(version="9.0.0", chatter=True, fast_math=True)
    monkeypatch.setenv("ASCEND_HOME_PATH", str(home))
    monkeypatch.setenv("LD_LIBRARY_PATH", str(home / "devlib"))
    monkeypatch.setenv("ACLNN_CACHE_LIMIT", "0")
    run = cli("certify", "--backend", "aclnn", *quick("expm1,prod,circular_pad2d")).run
    found = run.info.environment
    assert (run.verdict, "the smoke level is only a sample" in run.info.why[1]) == ("passed", True)
    assert (found.soc, found.cann, found.docs, found.overflow_mode) == (
        "Ascend910B3",
        "9.0.0",
        "9.0",
        "infnan",
    )
    assert found.symbols["aclnnProdGetWorkspaceSize"] == str(home / "lib64/libopapi_math.so")
    assert run.info.counts["deviation"] > 10
    assert_tidy(home)
    assert sorted(bool(entry["cache_hits"]) for entry in standin.ledger(home)) == [False, False, False, True]
    assert found.versions["ACLNN_CACHE_LIMIT"] == "0 (cleared for the cache checks)"


def test_the_older_layout_in_saturation_mode(cli, make_home):
    home = make_home(layout="8.1", soc="Ascend310P3")
    run = cli("certify", *on(home), *quick("log1p,prod", "float16,int32")).run
    found = run.info.environment
    assert (run.verdict, found.line, found.cann, found.overflow_mode) == (
        "passed",
        "INF",
        "8.1.RC1",
        "saturation",
    )
    assert found.symbols["aclnnLog1p"] == str(home / "lib64/libopapi.so")
    assert {len(entry["violations"]) for entry in standin.ledger(home)} == {0}


@pytest.mark.system
@pytest.mark.parametrize(
    "settings",
    [
        {"layout": "8.5", "soc": "Ascend910B3"},
        {"layout": "8.1", "soc": "Ascend910B3", "saturation": True},
        slow({"layout": "8.1", "soc": "Ascend310P3"}),
        slow({"version": "9.1.0", "soc": "Ascend950PR_9579"}),
    ],
    ids=lambda settings: "-".join(map(str, settings.values())),
)
def test_the_standard_level_shows_only_known_faults(cli, make_home, settings):
    home = make_home(**settings)
    ended = cli("certify", *on(home), "--waivers", "known-faults")
    # The stand-in has the vendor's known faults, and a run in which one was waived is no certificate.
    assert (ended.code, ended.run.verdict) == (0, "passed"), ended
    assert ended.run.info.why[1] == "it is no certificate, because some failures were waived"
    assert not any(entry["violations"] for entry in standin.ledger(home))


@pytest.mark.parametrize(
    ("flags", "obstacle"),
    [
        (["--soc", "A3"], "the SoC or the pages are not those detected"),
        (["--docs", "9.1"], "the SoC or the pages are not those detected"),
        (["--profile", "vendor"], "profile vendor is looser than default"),
    ],
)
def test_what_stands_between_a_pass_and_a_certificate(cli, make_home, flags, obstacle):
    why = cli("certify", *on(make_home()), *quick(dtype="bool"), *flags).run.info.why[1]
    assert obstacle in why and "the checks were filtered" in why


@pytest.mark.system
@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        slow("naive", {("value", "inaccurate")}),
        slow("ignore_strides", {("layout", "view")}),
        ("wrong_status", {("status", "gives-161001-for-161002")}),
        ("workspace_overrun", {("memory", "workspace-overrun")}),
        ("stale_cache", {("determinism", "executor-cache")}),
        ("flattens_descriptor", {("memory", "descriptor-changed")}),
        ("needs_determinism_switch", {("determinism", "varies")}),
    ],
)
def test_a_fault_in_the_library_is_found_and_replays(cli, make_home, fault, expected):
    home = make_home(fault=fault)
    run = cli("certify", *on(home), *quick()).run
    assert (run.verdict, faults(run)) == ("failed", expected)
    assert cli("replay", *finding_files(run), *on(home)).code == 1
    assert cli("replay", *finding_files(run), *on(make_home())).code == 0


def test_a_kernel_that_needs_a_clean_workspace_fails(cli, make_home):
    assert cli("accuracy", *on(make_home(fault="needs_zero_workspace")), *quick()).code == 1


def test_a_custom_operator_library_comes_first(cli, built, make_home, tmp_path, monkeypatch):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(standin.make_custom_opp(built, tmp_path / "custom")))
    run = cli("accuracy", *on(make_home()), *quick()).run
    symbols = run.info.environment.symbols
    assert symbols["aclnnExpm1"].endswith("libcust_opapi.so")
    assert symbols["aclnnInplaceExpm1"].endswith("libopapi_math.so")
    assert [finding.affected for finding in run.finding_records] == [["aclnnExpm1 float32"]]


def test_a_custom_librarys_calls_to_itself_stay_in_it(cli, built, make_home, tmp_path, monkeypatch):
    library = tmp_path / "op_api/lib/libcust_opapi.so"
    library.parent.mkdir(parents=True)
    sources = ["-DWITH_IN_PLACE", standin.SOURCES / "custom_opapi.cpp", built / "libruntime.so"]
    subprocess.run(["g++", "-std=c++17", "-shared", "-fPIC", *sources, "-o", library], check=True)
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(tmp_path))
    [finding] = cli("accuracy", *on(make_home()), *quick()).run.finding_records
    assert finding.affected == ["aclnnExpm1 float32", "aclnnInplaceExpm1 float32"]


def test_an_older_release_does_not_leak_in_through_links(make_home, tmp_path):
    release, latest = make_home(layout="8.1"), tmp_path / "latest"
    latest.mkdir()
    for name in ("lib64", "opp"):
        (latest / name).symlink_to(release / name)
    paths = f"{latest}/lib64:{latest}/lib64/plugin:{release}/tools:/opt/mine"
    inherited = {
        "ASCEND_HOME_PATH": str(latest),
        "ASCEND_OPP_PATH": f"{latest}/opp",
        "LD_LIBRARY_PATH": paths,
    }
    environment = Installation(make_home()).environment(inherited, cache=False)
    assert "/opt/mine" in environment["LD_LIBRARY_PATH"]
    assert not any(str(old) in value for old in (release, latest) for value in environment.values())


def cut_to(size):
    return lambda library: os.truncate(library, size)


def need_an_absent_library(library):
    absent = library.with_name("libabsent.so")
    link = ["g++", "-shared", "-xc++", "/dev/null", "-xnone", "-Wl,--no-as-needed"]
    subprocess.run([*link, "-Wl,-soname,libabsent.so", "-o", absent], check=True)
    subprocess.run([*link, absent, "-o", library], check=True)
    absent.unlink()


def link_to_nothing(library):
    library.unlink()
    library.symlink_to("nothing")


DAMAGES = [
    (cut_to(40), "file too short"),
    (cut_to(5000), "file too short: it has 5000 of"),
    (need_an_absent_library, "libabsent.so: cannot open shared object file"),
    (link_to_nothing, "No such file"),
]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [*DAMAGES, (lambda library: library.rename(library.with_name("libmine.so")), "No such file")],
)
@pytest.mark.parametrize("named_by", ["variable", "config.ini"])
def test_a_custom_library_that_does_not_load_is_refused(
    cli, built, make_home, monkeypatch, named_by, damage, cause
):
    home = make_home()
    package = standin.make_custom_opp(built, home / "opp/vendors/mine")
    if named_by == "variable":
        monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(package))
    else:
        (home / "opp/vendors/config.ini").write_text("load_priority=mine\n")
    library = package / "op_api/lib/libcust_opapi.so"
    damage(library)
    assert cli("certify", *on(home), *quick()).refused(f"cannot load {library}: {cause}")


@pytest.mark.parametrize(("damage", "cause"), DAMAGES)
def test_no_other_built_in_library_takes_the_place_of_one_that_does_not_load(cli, make_home, damage, cause):
    home = make_home()
    library = home / "lib64/libopapi_math.so"
    shutil.copy(library, home / "lib64/libopapi_nn.so")
    damage(library)
    assert cli("certify", *on(home), *quick()).refused(f"cannot load {library}: {cause}")


@pytest.mark.parametrize(
    ("named", "cause"),
    [
        ("vendors/mien", "does not exist"),
        ("vendors", "has neither"),
        ("vendors/mine/op_api/lib", "has neither"),
        ("vendors/mine/op_api/lib/libcust_opapi.so", "has neither"),
        ("vendors/mine", "file too short"),
    ],
)
def test_a_wrong_custom_path_stops_a_run_and_doctor(
    cli, built, make_home, tmp_path, monkeypatch, named, cause
):
    os.truncate(standin.make_custom_opp(built, tmp_path / "vendors/mine") / "op_api/lib/libcust_opapi.so", 40)
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(tmp_path / named))
    home = make_home()
    assert cli("certify", *on(home), *quick()).refused(str(tmp_path / named), cause)
    doctor = cli("doctor", *on(home))
    assert doctor.code == 2 and cause in " ".join(doctor.out.split())


def test_what_the_vendors_installers_leave_is_not_refused(cli, make_home, monkeypatch):
    home = make_home()
    for folder in ("kernels/op_impl/ai_core", "kernels/op_api/lib", "parsers/framework/onnx"):
        (home / "opp/vendors" / folder).mkdir(parents=True)
    (home / "opp/vendors/config.ini").write_text("load_priority=deleted,kernels,parsers,\n")
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", f":{home}/opp/vendors/kernels/::{home}/opp/vendors/parsers:")
    assert cli("accuracy", *on(home), *quick()).run.verdict == "passed"
    assert cli("doctor", *on(home)).code == 0


def test_the_child_sees_nothing_of_another_cann(tmp_path):
    ours, other = tmp_path / "ours", tmp_path / "other"
    names = ("LD_LIBRARY_PATH", "PYTHONPATH", "ASCEND_CUSTOM_OPP_PATH")
    inherited = {"ASCEND_HOME_PATH": str(other), **dict.fromkeys(names, f"{other}/inner:/opt/mine")}
    environment = Installation(ours).environment(inherited, cache=False)
    assert all("/opt/mine" in environment[name] for name in names)
    assert str(other) not in str(environment) and f"{ours}/python/site-packages" in environment["PYTHONPATH"]


@pytest.mark.parametrize("count", [2000, long(100_000)])
def test_nothing_leaks(make_home, count):
    home = make_home()
    valid = [operator_for(api).plain_call() for api in FIRST_TEN]
    calls = [*valid, replace(valid[0], stage1_only=True), call_of("aclnnExpm1", [1], "uint32", "float32")]
    with closing(host_for(parse_backend(on(home)[1]), Setup(), 30)) as host:
        statuses = {host.run(call).outcome.status for call in itertools.islice(itertools.cycle(calls), count)}
    assert statuses == {0, 161002}
    assert_tidy(home)
    [entry] = standin.ledger(home)
    assert sum(entry["stage1"].values()) == count and entry["peak_allocations"] <= 3


def test_a_missing_kernel_package_is_one_message(cli, make_home):
    assert cli("certify", *on(make_home(no_kernels=True))).refused("561103", "kernel package for Ascend910B3")


@pytest.mark.parametrize("backend", ["aclnn", "torch_npu", "aclnn:home=."])
def test_without_cann_nothing_falls_back_to_numpy(cli, backend):
    assert cli("certify", "--backend", backend).refused("CANN was not found", "set_env.sh")


def test_a_card_or_a_soc_that_is_not_known(cli, make_home):
    assert cli("certify", *on(make_home()), "--devices", 3).refused("there is no card 3")
    assert cli("certify", *on(make_home(soc="Ascend610"))).refused("Ascend610", "--soc")


def test_doctor_says_what_it_found(cli, make_home):
    home = make_home(devices=2)
    ended = cli("doctor", *on(home))
    text = " ".join(ended.out.split())
    assert ended.code == 0
    for found in (
        f"8.5.0 at {home}",
        "cards ok 2",
        "Ascend910B3 (Atlas A2)",
        "aclnnProd ok",
        "torch_npu",
        "READY",
    ):
        assert found in text


def test_doctor_gives_the_next_step(cli, make_home):
    def advice(*flags):
        ended = cli("doctor", *flags)
        assert ended.code == 2 and "NOT READY" in ended.out
        return ended.out.partition("Next steps")[2]

    assert "set_env.sh" in advice()
    assert "operator (ops or kernels) package" in advice(*on(make_home(no_kernels=True)))
    assert "of one release" in advice(*on(make_home(fault="segfault", fault_api="aclnnProd")))
    bare = make_home(layout="8.1")
    (bare / "lib64/libopapi.so").unlink()
    assert "install CANN's operator package" in advice(*on(bare))
    broken = make_home()
    shutil.copy(__file__, broken / "lib64/libnnopbase.so")
    assert "cannot load" in advice(*on(broken))
