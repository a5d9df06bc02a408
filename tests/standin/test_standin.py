"""The stand-in must be as strict as it claims, or the tests that rely on it prove nothing."""

import csv
import ctypes as ct
import inspect
import json
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
from support import SHARED, TORCH_PYTHON, needs_torch

import standin
from standin.client import DTYPES

VENDOR_STATUSES = SHARED / "vendor-status/first-stage-status.csv"
SOC_OF_FAMILY = {
    "Ascend910": "Ascend910B",
    "Ascend310P": "Ascend310P3",
    "Ascend310B": "Ascend310B1",
    "Ascend910B": "Ascend910B3",
    "Ascend910_93": "Ascend910_9391",
    "Ascend950": "Ascend950PR_9599",
}
PRELUDE = """
import ctypes as ct, json, sys
import numpy as np
from client import DTYPES, Client
"""


def spawn(home, scenario, *arguments, env=None, timeout=60):
    """Run scenario(client, *arguments) in a fresh process, as the libraries keep their state for good."""
    call = "scenario(Client(), *json.load(sys.stdin))"
    return subprocess.run(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(inspect.getsource(scenario)) + call],
        input=json.dumps(arguments).encode(),
        env={"PYTHONPATH": str(Path(standin.__file__).parent), **standin.environment(home), **(env or {})},
        cwd=home,
        capture_output=True,
        timeout=timeout,
    )


def check(home, scenario, *arguments, env=None):
    """The scenario's own assertions must hold."""
    result = spawn(home, scenario, *arguments, env=env)
    assert result.returncode == 0, result.stderr.decode(errors="replace")
    return result


@pytest.mark.skipif(not VENDOR_STATUSES.exists(), reason="the table of vendor statuses is not here")
@pytest.mark.parametrize("version", ["8.5.0", "9.0.0"])
def test_stage_1_gives_the_statuses_of_the_vendor_source(make_home, version):
    def scenario(c, cards):
        def tensor(row, name):
            if name in row["null_arg"].split("+"):
                return None
            shape = json.loads(row[name + "_shape"])
            return c.tensor(data, shape, row[name + "_dtype"], layout=row[name + "_format"])

        c.start()
        data, wrong = c.malloc(32), []
        for device, rows in enumerate(cards):
            assert c.aclrtSetDevice(device) == 0
            for row in rows:
                arguments = [tensor(row, "self")]
                if row["api"] == "aclnnProd":
                    arguments.append(DTYPES[row["dtype_arg"]])
                if row["api"] == "aclnnCircularPad2d":
                    arguments.append(c.int_array(json.loads(row["padding"])) if row["padding"] else None)
                if "Inplace" not in row["api"]:
                    arguments.append(tensor(row, "out"))
                for name in ("workspaceSize", "executor"):
                    arguments.append(None if row["null_arg"] == name else ct.byref(ct.c_uint64()))
                status = getattr(c, row["api"] + "GetWorkspaceSize")(*arguments)
                if status != int(row["status"]):
                    wrong.append((status, ",".join(row.values())))
                c.aclGetRecentErrMsg()
        assert not wrong, (len(wrong), wrong[:20])

    with VENDOR_STATUSES.open() as file:
        table = list(csv.DictReader(file))
    rows = {}
    for release in ("v9.0.0", "v" + version):  # Other releases list only the rows that differ.
        rows |= {tuple(row.values())[1:-2]: row for row in table if row["release"] == release}
    usable = [row for row in rows.values() if "?nokernel" not in row["chain"]]
    assert len(usable) > 10000
    home = make_home(version=version, soc=",".join(SOC_OF_FAMILY.values()))
    check(home, scenario, [[row for row in usable if row["soc"] == family] for family in SOC_OF_FAMILY])


@pytest.mark.parametrize("layout", ["8.1", "8.5"])
def test_layout_decides_names_and_symbols(make_home, layout):
    def scenario(c, new):
        runtime, base, _ = c.libraries
        assert hasattr(runtime, "aclsysGetVersionStr") == hasattr(base, "aclDestroyAclOpExecutor") == new
        assert (c.lib64 / "libacl_rt.so").exists() == (c.lib64 / "libopapi_math.so").exists() == new
        assert not hasattr(runtime, "aclCreateTensor") and not hasattr(base, "aclnnExpm1")
        text = ct.create_string_buffer(512)
        assert c.aclsysGetCANNVersion(0, text) == 0
        assert text.value == (b"8.5.0" if new else b"8.1.RC1")
        if new:
            assert c.aclsysGetVersionStr(b"driver", text) != 0
            assert c.aclsysGetVersionStr(b"ops_math", text) == 0 and text.value == b"8.5.0"
        c.start()
        assert c.apply("aclnnExp2", np.float32([3])) == 8

    home = make_home(layout=layout)
    check(home, scenario, layout == "8.5")
    unreachable = spawn(home, scenario, layout == "8.5", env={"LD_LIBRARY_PATH": ""})
    assert b"cannot open shared object file" in unreachable.stderr


@pytest.mark.parametrize("library", ["lib64/libopapi.so", "devlib/libascendcl.so"])
def test_forbidden_libraries_abort(make_home, library):
    def scenario(c, path):
        ct.CDLL(path)

    home = make_home()
    assert spawn(home, scenario, str(home / library)).returncode == -signal.SIGABRT


@pytest.mark.parametrize("settings", [{"falut": "hang"}, {"fault": "hnag"}, {"layout": "7.0"}])
def test_misspelt_settings_are_refused(make_home, settings):
    with pytest.raises(ValueError, match="unknown"):
        make_home(**settings)


def test_calls_out_of_order_fail(make_home):
    def scenario(c):
        address, count = ct.byref(ct.c_void_p()), ct.c_uint32()
        assert c.aclrtSetDevice(0) == c.aclrtMalloc(address, 8, 0) == 100001
        assert [c.aclInit(None), c.aclInit(None)] == [0, 100002]
        assert c.aclrtMalloc(address, 8, 0) == c.aclrtCreateStream(address) == 107002
        assert c.stage1("aclnnInplaceExp2", c.tensor(None, [0]))[0] == 361001
        assert c.aclrtGetSocName() is None
        assert c.aclGetRecentErrMsg().endswith(b" \xff\nsecond line\n")
        assert c.aclGetRecentErrMsg() is None
        assert c.aclrtGetDeviceCount(ct.byref(count)) == 0 and count.value == 1
        assert [c.aclrtSetDevice(1), c.aclrtSetDevice(0)] == [107001, 0]
        assert c.aclrtGetSocName() == b"Ascend310P3"
        assert [c.aclFinalize(), c.aclFinalize()] == [0, 100037]

    home = make_home(soc="Ascend910B3,Ascend310P3", error_text=b"\xff\nsecond line")
    check(home, scenario, env={"ASCEND_RT_VISIBLE_DEVICES": "1"})
    [entry] = standin.ledger(home)
    assert (entry["device"], entry["physical_device"], len(entry["violations"])) == (0, 1, 6)


@pytest.mark.parametrize(("soc", "usable"), [("Ascend910B3", 96), ("Ascend950PR_9599", 64)])
def test_memory_is_strict(make_home, soc, usable):
    def scenario(c, usable):
        c.start()
        assert c.aclrtMalloc(ct.byref(ct.c_void_p()), 0, 0) == c.aclrtFree(None) == 100000
        assert c.aclrtMalloc(ct.byref(ct.c_void_p()), 1 << 50, 0) == 207001
        address = c.malloc(33)
        assert address % 64 == 0 and c.download(address, usable, "uint8").all()
        assert c.aclrtMemset(address, 999, 0, usable + 1) != 0
        assert c.aclrtMemcpy(address + 5, 2, b"ab", 2, 1) == 0
        assert c.download(address + 6, 1, "S1") == b"b"
        assert c.aclrtMemcpy(address, 1, b"ab", 2, 1) != 0
        assert c.aclrtMemcpy(address, 2, b"ab", 2, 2) != 0
        assert c.aclrtFree(address + 32) != 0
        assert c.aclrtFree(address) == 0
        assert c.aclrtFree(address) != 0
        print("dereferencing", flush=True)
        ct.string_at(c.malloc(8), 8)

    result = spawn(make_home(soc=soc), scenario, usable)
    assert (result.returncode, result.stdout) == (-signal.SIGSEGV, b"dereferencing\n"), result.stderr


def test_a_clean_run_leaves_a_clean_ledger(make_home):
    def scenario(c):
        c.start()
        assert c.aclrtSetSysParamOpt(0, 1) == c.aclrtCtxSetSysParamOpt(0, 1) == 0
        data, workspace = c.upload(np.float32([1])), c.upload(np.zeros(4096, "uint8"))
        x = c.tensor(data, [1])
        for _ in range(2):
            c.enqueue("aclnnInplaceExp2", x, workspace=workspace)
        assert c.download(data, 1, "float32") == 1
        assert c.sync() == 0
        assert c.download(data, 1, "float32") == 4
        assert c.aclDestroyTensor(x) == c.aclrtFree(data) == c.aclrtFree(workspace) == 0
        assert c.aclrtDestroyStream(c.stream) == c.aclrtResetDevice(0) == c.aclFinalize() == 0

    home = make_home()
    check(home, scenario)
    check(home, scenario, env={"DISABLE_L2_CACHE": "1"})
    cached, uncached = standin.ledger(home)
    assert (cached["cache_hits"], uncached["cache_hits"]) == (1, 0)
    assert cached["stage1"] == cached["stage2"] == {"aclnnInplaceExp2": 2}
    assert (cached["peak_allocations"], cached["zero_workspaces"], cached["deterministic"]) == (2, 1, True)
    assert not any(value for key, value in cached.items() if key.startswith("live_") or key == "violations")


def test_executors_are_single_use_and_check_their_workspace(make_home):
    def scenario(c):
        c.start()
        x, workspace = c.tensor(c.malloc(16), [4]), c.malloc(4096)
        repeatable, *executors = [c.stage1("aclnnInplaceExp2", x)[2] for _ in range(7)]
        size = c.stage1("aclnnInplaceExp2", x)[1]
        assert size > 0 and c.stage1("aclnnInplaceExp2", c.tensor(None, [0]))[:2] == (0, 0)
        assert c.aclSetAclOpExecutorRepeatable(repeatable) == 0
        for executor in (repeatable, repeatable, executors[0]):
            assert c.aclnnInplaceExp2(workspace, size, executor, c.stream) == 0
        assert c.aclDestroyAclOpExecutor(repeatable) == 0
        assert c.aclnnInplaceExp2(workspace, size, executors[0], c.stream) != 0
        assert c.aclnnInplaceExp2(None, size, executors[1], c.stream) == 161001
        assert c.aclDestroyAclOpExecutor(executors[1]) != 0
        assert c.aclnnInplaceExp2(workspace, size - 1, executors[2], c.stream) != 0
        assert c.aclnnInplaceLog1p(workspace, size, executors[3], c.stream) != 0
        assert c.aclDestroyTensor(x) == 0
        assert c.aclnnInplaceExp2(workspace, size, executors[4], c.stream) != 0
        assert c.aclFinalize() == 0

    home = make_home()
    check(home, scenario)
    [entry] = standin.ledger(home)
    assert (len(entry["violations"]), entry["live_executors"], entry["deterministic"]) == (5, 3, False)


@pytest.mark.parametrize("mistake", ["too_long", "misaligned", "freed", "short_workspace"])
def test_a_bad_kernel_access_is_a_sticky_error(make_home, mistake):
    def scenario(c, mistake):
        c.start()
        data = c.malloc(64)
        x = c.tensor(data + 4 * (mistake == "misaligned"), [25 if mistake == "too_long" else 4])
        c.enqueue("aclnnInplaceExp2", x, workspace=c.malloc(8 if mistake == "short_workspace" else 4096))
        if mistake == "freed":
            assert c.aclrtFree(data) == 0
        assert c.sync() == c.sync() == c.aclrtMemcpy(data, 1, b"a", 1, 1) == 507035

    check(make_home(), scenario, mistake)


def test_unary_operators_follow_the_vendor_pipeline(make_home):
    def scenario(c):
        c.start()
        halves = np.arange(1 << 16, dtype="uint16").view("float16")
        singles = np.random.default_rng(0).integers(1 << 32, size=1 << 16, dtype="uint32").view("float32")
        for api, function in [("aclnnExpm1", np.expm1), ("aclnnLog1p", np.log1p), ("aclnnExp2", np.exp2)]:
            for x in (halves, singles):
                np.testing.assert_array_equal(c.apply(api, x), function(x.astype("float64")).astype(x.dtype))
        assert c.apply("aclnnExpm1", np.float16([12]), dtype="float32") == np.inf
        assert c.apply("aclnnLog1p", np.int32([70000]), dtype="float16") == np.inf
        assert c.apply("aclnnLog1p", np.int64([1 << 40]), dtype="float64") == np.log1p(2.0**40)
        assert c.apply("aclnnExp2", np.bool_([True]), dtype="complex64") == 2
        bfloat_half = np.uint16([0x3F00])
        assert c.apply("aclnnExp2", bfloat_half, dtype="float32") == np.float32(2**0.5)
        assert c.apply("aclnnExpm1", bfloat_half, dtype="float32") == 166 / 256

        data, out = c.upload(np.arange(8, dtype="float32")), c.upload(np.zeros(8, "float32"))
        x = c.tensor(data, [2, 2], strides=[0, 3], offset=1, storage=[8])
        c.enqueue("aclnnExp2", x, c.tensor(out, [2, 2], strides=[1, 4], offset=2, storage=[8]))
        assert c.sync() == 0
        assert c.download(out, 8, "float32").tolist() == [0, 0, 2, 2, 0, 0, 16, 16]
        assert c.stage1("aclnnInplaceExp2", c.tensor(data, [4], strides=[3], storage=[8]))[0] == 561103

    check(make_home(), scenario)


@pytest.mark.parametrize("soc", ["Ascend910B3", "Ascend950PR_9599", "Ascend310P3"])
def test_prod_follows_the_vendor_pipeline(make_home, soc):
    def scenario(c, soc):
        def prod(x, dtype=None):
            return c.apply("aclnnProd", x, shape=[1], dtype=dtype)[0].item()

        c.start()
        assert prod(np.float16([1024, 1024, 1 / 1024])) == 1024
        assert prod(np.float16([63, 65]), "float32") == (4096 if "950" in soc else 4095)
        assert prod(np.float32([1e-30, 1e-30]), "bool") == ("950" in soc)
        assert prod(np.int8([63, 65])) == (0 if "310P" in soc else -1)
        assert prod(np.float32([2.9, -3.9]), "int32") == -6
        assert prod(np.int64([(1 << 62) + 1, 5])) == (1 << 62) + 5
        assert prod(np.complex64([1 + 2j, 3j])) == -6 + 3j
        assert prod(np.array(7, "int16"), "float64") == 7
        assert c.apply("aclnnProd", np.float32([]), shape=[2], dtype="int8").tolist() == [1, 1]
        x = np.arange(1, 25, dtype="int64").reshape(2, 3, 4)
        for dim in range(-3, 3):
            for keep in (False, True):
                expected = x.prod(dim, keepdims=keep)
                assert (c.apply("aclnnProdDim", x, dim, keep, shape=expected.shape) == expected).all()
        for dim, shape in [(3, [2, 3]), (-4, [2, 3]), (2, [3, 2])]:
            tensors = c.tensor(None, x.shape), c.tensor(None, shape)
            assert c.stage1("aclnnProdDim", tensors[0], dim, False, 0, tensors[1])[0] == 161002

    check(make_home(soc=soc), scenario, soc)


def test_circular_pad_crops_and_then_wraps(make_home):
    def scenario(c):
        c.start()
        x = np.arange(120, dtype="int8").reshape(2, 3, 4, 5)
        for pads in ([2, 1, 0, 3], [5, 5, 4, 4], [-2, 3, 1, -1], [-1, -1, 0, -2], [1, 2, -1, 2, 2, 1]):
            pairs = [(0, 0)] * (4 - len(pads) // 2) + np.reshape(pads, (-1, 2))[::-1].tolist()
            cropped = x[tuple(slice(max(-a, 0), b if b < 0 else None) for a, b in pairs)]
            expected = np.pad(cropped, np.maximum(pairs, 0), mode="wrap")
            got = c.apply(f"aclnnCircularPad{len(pads) // 2}d", x, c.int_array(pads), shape=expected.shape)
            np.testing.assert_array_equal(got, expected)

    check(make_home(), scenario)


@pytest.mark.parametrize(
    ("settings", "saturates"),
    [
        ({}, 0),
        ({"saturation": 1}, 1),
        ({"soc": "Ascend310P3"}, 1),
        ({"soc": "Ascend910A", "saturation": 0}, 0),
    ],
)
def test_saturation(make_home, settings, saturates):
    def scenario(c, saturates):
        c.start()
        mode = ct.c_int()
        assert c.aclrtGetDeviceSatMode(ct.byref(mode)) == 0 and mode.value == 1 - saturates
        c.aclrtSetDeviceSatMode(saturates)  # Too late for the stream that exists.
        expected = [65504, -65504, 0] if saturates else [np.inf, -np.inf, np.nan]
        np.testing.assert_array_equal(c.apply("aclnnLog1p", np.float16([np.inf, -1, -2])), expected)

    check(make_home(**settings), scenario, saturates)


def test_no_kernels_refuses_only_after_validation(make_home):
    def scenario(c):
        c.start()
        assert c.stage1("aclnnInplaceExp2", c.tensor(None, [1]))[0] == 561103
        assert b"kernel package" in c.aclGetRecentErrMsg()
        assert c.stage1("aclnnInplaceExp2", c.tensor(None, [1], "int8"))[0] == 161002

    check(make_home(no_kernels=True), scenario)


def test_chatter_and_fast_math_disturb_only_the_host(make_home):
    def scenario(c):
        c.start()
        assert np.float32(2e-38) / np.float32(4) == 0
        assert c.apply("aclnnExp2", np.float32([-149])).view("uint32") == 1
        assert np.float32(2e-38) / np.float32(4) == 0

    result = check(make_home(chatter=1, fast_math=1), scenario)
    assert b"\xff" in result.stdout and b"\xff" in result.stderr


def test_custom_package_replaces_only_expm1(built, make_home, tmp_path):
    def scenario(c, path):
        c.start()
        tiny = np.float32([1e-10])
        assert c.apply("aclnnExpm1", tiny) == tiny
        c.libraries.insert(0, ct.CDLL(path))
        assert not hasattr(c.libraries[0], "aclnnInplaceExpm1")
        assert c.apply("aclnnExpm1", tiny) == 0

    folder = standin.make_custom_opp(built, tmp_path / "custom")
    check(make_home(), scenario, str(folder / "op_api/lib/libcust_opapi.so"))


@pytest.mark.parametrize(
    ("fault", "returncode", "output"),
    [
        ("segfault_stage1", -signal.SIGSEGV, ["spared"]),
        ("segfault", -signal.SIGSEGV, ["spared", "queued"]),
        ("abort", -signal.SIGABRT, ["spared", "queued"]),
        ("exit0", 0, ["spared", "queued"]),
        ("hang", -signal.SIGALRM, ["spared", "queued"]),
        ("device_error", 0, ["spared", "queued", "507035", "507035"]),
    ],
)
def test_fatal_faults_strike_only_the_chosen_calls(make_home, fault, returncode, output):
    def scenario(c):
        c.start()
        c.apply("aclnnExp2", np.ones(4, "float16"))
        c.apply("aclnnLog1p", np.ones(4, "float32"))
        c.apply("aclnnLog1p", np.ones(3, "float16"))
        print("spared", flush=True)
        c.enqueue("aclnnLog1p", *[c.tensor(c.malloc(8), [4], "float16")] * 2)
        print("queued", flush=True)
        ct.CDLL(None).alarm(1)
        print(c.sync(), c.sync())

    home = make_home(fault=fault, fault_api="aclnnLog1p", fault_dtype="float16", fault_min_elements=4)
    result = spawn(home, scenario)
    assert (result.returncode, result.stdout.decode().split()) == (returncode, output)


@pytest.mark.parametrize(
    ("fault", "symptoms"),
    [
        (None, ""),
        ("naive", "cancels"),
        ("worse", "three_ulp"),
        ("ignore_strides", "dense"),
        ("wrong_status", "status"),
        ("workspace_overrun", "overrun"),
        ("needs_zero_workspace", "dirty"),
        ("stale_cache", "stale"),
    ],
)
def test_quiet_faults_show_their_own_symptom(make_home, fault, symptoms):
    def scenario(c):
        def zeros():
            return c.upload(np.zeros(4096, "uint8"))

        c.start()
        one, workspace = np.float32([1]), zeros()
        first = c.apply("aclnnExp2", one, workspace=workspace)
        size = c.stage1("aclnnInplaceExp2", c.tensor(None, [1]))[1]
        data = c.upload(np.zeros(4, "float32"))
        c.enqueue("aclnnInplaceExp2", c.tensor(data, [2], strides=[2], storage=[4]), workspace=zeros())
        seen = {
            "three_ulp": first == 2 + 3 * np.spacing(np.float32(2)),
            "overrun": np.count_nonzero(c.download(workspace, 4096, "uint8")[size:]) == 256,
            "stale": c.apply("aclnnExp2", one, workspace=zeros()) != first,
            "dirty": c.apply("aclnnExp2", one.reshape(1, 1)) != first,
            "cancels": c.apply("aclnnLog1p", one * 1e-10, workspace=zeros()) == 0,
            "dense": c.download(data, 4, "float32")[1] != 0,
            "status": c.stage1("aclnnInplaceExp2", c.tensor(None, [1], "int8"))[0] == 161001,
        }
        print(*(name for name, shown in seen.items() if shown))

    assert check(make_home(fault=fault), scenario).stdout.decode().strip() == symptoms


@pytest.mark.system
@needs_torch
@pytest.mark.parametrize(
    ("layout", "version", "soc", "blocking"),
    [("8.5", "9.1.0", "Ascend910B3", "0"), ("8.1", "8.1.RC1", "Ascend310P3", "1")],
)
def test_the_real_torch_npu_runs(make_home, layout, version, soc, blocking):
    library = standin.find_torch_library(TORCH_PYTHON)
    home = make_home(layout=layout, version=version, soc=soc, devices=2, torch_library=library)
    result = subprocess.run(
        [TORCH_PYTHON, Path(standin.__file__).with_name("torch_caller.py")],
        env={**standin.environment(home), "PATH": os.defpath, "ASCEND_LAUNCH_BLOCKING": blocking},
        cwd=home,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == 0, result.stderr
    facts = json.loads(result.stdout.splitlines()[-1])
    assert "call aclnnExpm1 failed, error code is 161002" in facts.pop("refusal")
    assert facts == {"soc": soc, "devices": 2, "inf_nan": soc == "Ascend910B3", "version": version}
    [entry] = standin.ledger(home)
    unary = {f"aclnn{form}{name}" for form in ("", "Inplace") for name in ("Expm1", "Log1p", "Exp2")}
    assert entry["stage2"].keys() >= unary | {"aclnnProd", "aclnnProdDim"}
    assert entry["violations"] == []
