"""A CPU stand-in for the CANN libraries, with their ABI and the strictness of a device.

Its kernels for the first seven operators share no code with the suite. It forwards every other entry point
to the NumPy backend, which tests the binding alone. Nothing run on it says anything about an Ascend card.
All state lives in one library, libruntime.so; the others only export their share of the symbols.
"""

from __future__ import annotations

import hashlib
import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCES = Path(__file__).parent / "src"

SETTINGS = {
    "soc": "SoC name, or a comma-separated list with one per card",
    "devices": "number of cards; by default one per SoC name",
    "saturation": "1 or 0 fixes the overflow mode, which otherwise follows the SoC",
    "no_kernels": "valid calls that need a kernel give 561103",
    "chatter": "every call prints junk on stdout and stderr",
    "fast_math": "loading turns on flush-to-zero in the loading thread",
    "error_text": "text or bytes appended to every error message",
    "fault": "one of FAULTS",
    "specimen": "the selfcheck specimen that serves the forwarded entry points",
    "fault_api": "comma-separated entry points that have the fault, such as aclnnInplaceExp2",
    "fault_dtype": "comma-separated dtypes of self that have the fault, such as bfloat16",
    "fault_min_elements": "smallest size of self that has the fault",
}

FAULTS = {
    "segfault": "SIGSEGV at synchronize",
    "abort": "SIGABRT at synchronize",
    "exit0": "exits with status 0 at synchronize",
    "hang": "synchronize never returns, whatever its timeout",
    "segfault_stage1": "SIGSEGV in stage 1",
    "device_error": "a sticky 507035 at synchronize",
    "naive": "exp(x) - 1 and log(1 + x) in float32",
    "worse": "finite non-zero results move by 3 ULP",
    "ignore_strides": "self and out are taken as dense",
    "wrong_status": "161001 in place of 161002",
    "workspace_overrun": "writes 256 bytes past the workspace, silently",
    "needs_zero_workspace": "wrong results unless the workspace was zero",
    "stale_cache": "a cache hit keeps the first call's addresses",
    "flattens_descriptor": "stage 1 leaves the caller's descriptor of self with one axis",
    "needs_determinism_switch": "with the determinism switch off, every fifth result moves by 3 ULP",
}

_CORE = ["kernels", "arrays", "process", "device", "executor", "validation", "descriptors", "faults"]
_CORE += ["forwarding"]
_EXPORTS = ["acl_rt", "nnopbase", "opapi", "custom_opapi", "torch_rt"]
_DEFAULT_VERSIONS = {"8.1": "8.1.RC1", "8.5": "8.5.0"}


def build(build_dir: Path) -> Path:
    """Compile into build_dir, unless it already holds a build of these sources, and return it."""
    if not shutil.which("g++"):
        import pytest  # late, since the processes that use a home do not need it

        pytest.skip("g++ is not installed, and the stand-in for CANN is built with it")
    built = Path(build_dir).resolve()
    inputs = [Path(__file__), *sorted(SOURCES.iterdir())]
    from standin import exports  # late, since the stand-in's own tests import this module without the suite

    generated = {f"forwarded_{library}": text for library, text in exports.sources().items()}
    texts = [*(path.read_bytes() for path in inputs), *map(str.encode, generated.values())]
    digest = hashlib.sha256(b"".join(texts)).hexdigest()
    stamp = built / f"{digest}.stamp"
    if stamp.exists():
        return built
    built.mkdir(parents=True, exist_ok=True)
    for stale in built.glob("*.stamp"):
        stale.unlink()

    def compile_one(name: str) -> None:
        level = {"kernels": "-O2", "arrays": "-O2"}.get(name, "-O0" if name in generated else "-O1")
        source = (built if name in generated else SOURCES) / f"{name}.cpp"
        _gxx(level, f"-I{SOURCES}", "-c", source, "-o", built / f"{name}.o")

    for name, text in generated.items():
        (built / f"{name}.cpp").write_text(text)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(compile_one, [*generated, *_CORE, *_EXPORTS]))

    core = _link(built / "libruntime.so", *(built / f"{name}.o" for name in _CORE))
    old, new = built / "8.1", built / "8.5"
    _link(old / "libascendcl.so", built / "acl_rt.o", core, hide="aclsysGetVersionStr; aclrtSetSysParamOpt")
    base = _link(old / "libnnopbase.so", built / "nnopbase.o", core, hide="aclDestroyAclOpExecutor")
    _link(old / "libopapi.so", built / "opapi.o", *(built / f"{name}.o" for name in generated), base, core)

    _link(new / "libascendcl.so", _link(new / "libacl_rt.so", built / "acl_rt.o", core))
    base = _link(new / "libnnopbase.so", built / "nnopbase.o", core)
    math = _link(new / "libopapi_math.so", built / "opapi.o", built / "forwarded_math.o", base, core)
    for library in ("nn", "cv"):
        _link(new / f"libopapi_{library}.so", built / f"forwarded_{library}.o", math, base, core)
    _link(new / "libopapi.so", "-DONLY_BESIDE_MATH", SOURCES / "trap.cpp", built / "opapi.o", base, core)

    _link(built / "libcust_opapi.so", built / "custom_opapi.o", base, core)
    _link(built / "libstub.so", SOURCES / "trap.cpp")
    stamp.touch()
    return built


def make_home(
    built: Path,
    dest: Path,
    layout: str = "8.5",
    version: str | None = None,
    torch_library: Path | None = None,
    **settings: object,
) -> Path:
    """Lay out a CANN home in dest and return it. SETTINGS lists the keywords.

    The version also picks the stage-1 rules, which differ a little from 9.0.0 on.
    With torch_library, the path of libtorch_npu.so, the real torch_npu runs on the home.
    """
    settings = {key: value for key, value in settings.items() if value is not None}
    if layout not in _DEFAULT_VERSIONS:
        raise ValueError(f"unknown layout {layout!r}")
    if unknown := settings.keys() - SETTINGS.keys():
        raise ValueError(f"unknown settings {sorted(unknown)}")
    if "fault" in settings and settings["fault"] not in FAULTS:
        raise ValueError(f"unknown fault {settings['fault']!r}")
    version = version or _DEFAULT_VERSIONS[layout]
    soc = str(settings.setdefault("soc", "Ascend910B3"))
    settings.setdefault("devices", soc.count(",") + 1)

    home = Path(dest).resolve()
    for folder in ("lib64", "devlib", "opp", "ledger"):
        (home / folder).mkdir(parents=True, exist_ok=True)
    shutil.copy(built / "libruntime.so", home / "lib64")
    for library in (built / layout).glob("*.so"):
        shutil.copy(library, home / "lib64")
        shutil.copy(built / "libstub.so", home / "devlib" / library.name)
    if torch_library:
        _add_torch_support(built, home, layout, Path(torch_library))
    _write_version_files(home, layout, version)
    server = {"python": sys.executable, "server": Path(__file__).with_name("server.py")}
    _write_pairs(
        home / "standin.conf", **settings, **server, version=version, torch=torch_library is not None
    )
    exports = (f"export {name}={shlex.quote(value)}\n" for name, value in environment(home).items())
    (home / "set_env.sh").write_text("".join(exports))
    return home


def make_custom_opp(built: Path, dest: Path) -> Path:
    """Lay out a folder for ASCEND_CUSTOM_OPP_PATH whose aclnnExpm1 computes exp(x) - 1.

    The ledger counts its calls under "custom:aclnnExpm1".
    """
    folder = Path(dest).resolve()
    (folder / "op_api/lib").mkdir(parents=True, exist_ok=True)
    shutil.copy(built / "libcust_opapi.so", folder / "op_api/lib")
    return folder


def make_own_opp(built: Path, dest: Path, sound: bool = False) -> Path:
    """Build a custom package with aclnnMyExpm1, which computes exp(x) - 1 unless it is sound."""
    names = [f"-DaclnnExpm1{stage}=aclnnMyExpm1{stage}" for stage in ("", "GetWorkspaceSize")]
    (dest / "op_api/lib").mkdir(parents=True)
    sources = SOURCES / "custom_opapi.cpp", built / "libruntime.so"
    _link(dest / "op_api/lib/libcust_opapi.so", *names, *["-DSOUND"] * sound, *sources)
    return dest


def environment(home: Path) -> dict[str, str]:
    """The variables that a process needs from its start in order to use home."""
    return {
        "ASCEND_HOME_PATH": str(home),
        "ASCEND_OPP_PATH": str(home / "opp"),
        "LD_LIBRARY_PATH": str(home / "lib64"),
    }


def ledger(home: Path) -> list[dict]:
    """One entry for each process that reached aclFinalize on home, oldest first."""
    return [json.loads(path.read_text()) for path in sorted((home / "ledger").glob("*.json"))]


def find_torch_library(python: str | Path) -> Path:
    """The libtorch_npu.so of an interpreter, found without the import that would need CANN."""
    code = "import importlib.util; print(importlib.util.find_spec('torch_npu').origin)"
    origin = subprocess.check_output([python, "-c", code], text=True).strip()
    return Path(origin).parent / "lib/libtorch_npu.so"


def _gxx(*arguments: object) -> None:
    flags = ["-std=c++17", "-fPIC", "-Wall", "-fno-exceptions", "-fno-strict-aliasing", "-ffp-contract=off"]
    subprocess.run(["g++", *flags, *map(str, arguments)], check=True)


def _link(library: Path, *inputs: object, hide: str | None = None) -> Path:
    library.parent.mkdir(exist_ok=True)
    # With a soname and no rpath, only LD_LIBRARY_PATH leads from one library to the next.
    flags = ["-shared", f"-Wl,-soname,{library.name}", "-Wl,--no-as-needed", "-Wl,-Bsymbolic-functions"]
    if hide:
        script = library.with_suffix(".map")
        script.write_text(f"{{ global: *; local: {hide}; }};\n")
        flags += ["-Xlinker", f"--version-script={script}"]
    _gxx(*flags, *inputs, "-ldl", "-pthread", "-o", library)
    return library


def _add_torch_support(built: Path, home: Path, layout: str, torch_library: Path) -> None:
    lib64 = home / "lib64"
    for folder in ("runtime", "compiler"):
        (home / folder).mkdir(exist_ok=True)
    if layout == "8.5":  # torch_npu may open libopapi.so, so it cannot be the trap.
        _link(lib64 / "libopapi.so", *sorted(lib64.glob("libopapi_*.so")))

    # libtorch_npu.so binds eagerly, so all that it imports must exist. Weak stubs yield to real code.
    listing = subprocess.check_output(["nm", "-D", "--undefined-only", torch_library], text=True)
    imported = set(re.findall(r" U ((?:acl|rt|Msprof)\w+)", listing))
    served = subprocess.check_output(["nm", "--defined-only", built / "acl_rt.o"], text=True).split()
    stubs = home / "torch_stubs.cpp"
    names = sorted(imported - set(served))
    stubs.write_text("".join(f'extern "C" [[gnu::weak]] long {name}() {{ return 0; }}\n' for name in names))
    inputs = [stubs, built / "torch_rt.o", built / "libruntime.so"]
    if layout == "8.5":
        _link(lib64 / "libascendcl.so", *inputs, lib64 / "libacl_rt.so")
    else:
        _link(lib64 / "libascendcl.so", built / "acl_rt.o", *inputs, hide="aclsysGetVersionStr")
    for name in ("hccl", "acl_op_compiler", "acl_tdt_channel", "ge_runner", "graph"):
        _link(lib64 / f"lib{name}.so", lib64 / "libascendcl.so")


def _write_pairs(path: Path, heading: bytes = b"", /, **pairs: object) -> None:
    lines = [heading]
    for key, value in pairs.items():
        if not isinstance(value, bytes):
            value = str(int(value) if isinstance(value, bool) else value).encode()
        lines.append(key.encode() + b"=" + value.replace(b"\n", b"\x1e") + b"\n")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(lines))


def _write_version_files(home: Path, layout: str, version: str) -> None:
    arch = platform.machine()
    for package in ["toolkit"] if layout == "8.1" else ["toolkit", "ops"]:
        _write_pairs(
            home / f"{arch}-linux/ascend_{package}_install.info",
            package_name=f"Ascend-cann-{package}",
            version=version,
            innerversion="V100R001C00B000",
            compatible_version="[V100R001C00]",
            arch=arch,
            os="linux",
            path=home,
        )
    if layout == "8.5":
        for package in ("runtime", "ops_math", "ops_nn", "ops_cv", "ops_transformer", "ops_legacy"):
            _write_pairs(home / f"share/info/{package}/version.info", Version=version, version_dir="cann")
        return
    internal = "7.7.0.1.238"  # What these files call the version is not the release.
    packages = ("runtime", "opp", "opp_kernel")
    for package in packages:
        _write_pairs(home / package / "version.info", Version=internal, version_dir=version)
    running = {f"{package}_running_version": f"[{internal}:{version}]" for package in packages}
    _write_pairs(home / "version.cfg", b"# stand-in\n", **running)
