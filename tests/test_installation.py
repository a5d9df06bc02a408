"""The package as users install it: in a clean environment, outside the checkout."""

import importlib.metadata
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import standin
from support import OWN_EXPM1, ROOT, faults, quick, specimen

import conformance
from conformance.cli.main import _SUMMARIES


def run(*command, **options):
    ended = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert ended.returncode == 0, ended.stdout[-2000:] + ended.stderr[-2000:]
    return ended.stdout


def test_no_pytest_plugin_is_registered_globally():
    groups = {point.group for point in importlib.metadata.distribution("aclnn-conformance").entry_points}
    assert groups == {"console_scripts"}


def test_every_command_runs(cli):
    """CI runs this on the lowest version of each dependency too."""
    ran = set()

    def code_of(*arguments):
        ran.add(arguments[0])
        return cli(*arguments).code

    tiny = ["--level", "tiny", "--op", "expm1"]
    assert code_of("certify", *tiny, "--out", "good") == 0
    assert code_of("accuracy", *tiny) == 0
    assert code_of("fuzz", "--time", 1, "--op", "expm1") == 0
    assert code_of("selfcheck", "--specimens", "null-is-invalid") == 0
    assert code_of("certify", *tiny, "--backend", specimen("null-is-invalid"), "--out", "bad") == 1
    assert code_of("replay", min(Path("bad/findings").glob("*.json")), "--emit", "cpp") == 0
    assert code_of("compare", "good", "bad") == code_of("signoff", "bad") == 1
    assert code_of("report", "good", "--lang", "zh") == 0
    np.save("zeros.npy", np.zeros(4, np.float32))
    assert code_of("judge", "--op", "expm1", "--input", "zeros.npy", "--output", "zeros.npy") == 0
    assert code_of("matrix") == code_of("doctor", "--backend", "numpy") == 0
    # Those need a page and torch. test_pages.py and test_models.py run them.
    assert ran == _SUMMARIES.keys() - {"pages", "trace"}


@pytest.fixture
def clone(tmp_path):
    """A git repository of the working tree, so that building leaves nothing in the checkout."""
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0")
    for name in filter(lambda name: (ROOT / name).is_file(), names):
        (tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, tmp_path / "clone" / name)
    for step in ("init -q", "add -A", "-c user.name=test -c user.email=test@localhost commit -qm copy"):
        run("git", *step.split(), cwd=tmp_path / "clone")
    return tmp_path / "clone"


def both_forms_pass(environment, folder, prefix):
    ours = [
        "--aclnn-level=smoke",
        "--aclnn-op=prod",
        "--aclnn-dtype=float32",
        f"--aclnn-out={folder}/by-pytest",
    ]
    run(
        *prefix,
        environment / "bin/pytest",
        "-p",
        "conformance.plugin",
        "--pyargs",
        "conformance",
        *ours,
        cwd=folder,
    )
    # The command, unlike pytest, must ignore whatever the working folder holds.
    for name in ("cases/__init__.py", "reports/__init__.py", "conformance/__init__.py", "conftest.py"):
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("raise SystemExit('the folder was imported')")
    (folder / "pytest.ini").write_text("[pytest]\naddopts = --no-such-flag\n")
    backend = ["--backend", "conformance:NumpyBackend", "-n", 2]
    run(
        *prefix,
        environment / "bin/aclnn-conform",
        "certify",
        *quick(),
        *backend,
        "--out",
        "by-command",
        cwd=folder,
    )
    assert [conformance.load_run(folder / name).verdict for name in ("by-pytest", "by-command")] == [
        "passed"
    ] * 2


def a_users_fault_is_found_and_signed_off(environment, built, home, prefix):
    Path("mine.py").write_text(OWN_EXPM1)
    variables = os.environ | {"ASCEND_CUSTOM_OPP_PATH": str(standin.make_own_opp(built, Path.cwd() / "opp"))}
    for command in (
        f"accuracy --operators mine.py --backend aclnn:home={home} --level smoke --out own",
        "signoff own --lang zh --out signed",
    ):
        ended = subprocess.run([*prefix, environment / "bin/aclnn-conform", *command.split()], env=variables)
        assert ended.returncode == 1
    assert faults(conformance.load_run("own")) == {("value", "inaccurate")}
    [ticket] = (path.read_text("utf-8") for path in Path("signed/tickets").glob("*.md"))
    assert "aclnnMyExpm1GetWorkspaceSize" in ticket and "Smallest input" not in ticket


def listing(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


@pytest.mark.system
def test_a_wheel_and_a_git_url_install_and_run(clone, tmp_path, built, make_home):
    environment = tmp_path / "environment"
    pip = [environment / "bin/pip", "--quiet"]
    run(sys.executable, "-m", "venv", environment)
    run(*pip, "wheel", "--no-deps", "--wheel-dir", "wheels", clone)
    for number, source in enumerate((*(tmp_path / "wheels").iterdir(), f"git+{clone.as_uri()}")):
        run(*pip, "install", source)
        (tmp_path / f"work-{number}").mkdir()
        run("chmod", "-R", "a-w", environment)
        before = listing(environment)
        # root could write there all the same, so it gives up that power.
        powerless = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-all"] * (os.getuid() == 0)
        both_forms_pass(environment, tmp_path / f"work-{number}", powerless)
        if not number:
            a_users_fault_is_found_and_signed_off(environment, built, make_home(), powerless)
        assert listing(environment) == before
        run("chmod", "-R", "u+w", environment)
        run(*pip, "uninstall", "--yes", "aclnn-conformance")


@pytest.mark.system
def test_every_dependency_has_an_aarch64_wheel(clone):
    """The download that docs/certify.md gives."""
    platforms = ["--platform", "manylinux2014_aarch64", "--platform", "manylinux_2_28_aarch64"]
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", "wheels", clone)
    [wheel] = os.listdir("wheels")
    download = ["download", "--quiet", "--dest", "wheels", "--only-binary=:all:", "--python-version", "3.10"]
    run(sys.executable, "-m", "pip", *download, *platforms, f"wheels/{wheel}", "exceptiongroup")
    wheels = os.listdir("wheels")
    assert all("aarch64" in name or name.endswith("none-any.whl") for name in wheels)
    assert {"numpy", "pandas", "ml_dtypes", "pydantic_core"} <= {name.split("-")[0] for name in wheels}
