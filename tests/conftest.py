import contextlib
import fcntl
import io
import itertools
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

import hypothesis
import pytest
import standin

import conformance
from conformance.cli.flags import COMMANDS
from conformance.cli.main import main

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # hundreds of child processes import the package


@dataclass
class Ended:
    code: int
    out: str
    err: str
    folder: Path | None

    @property
    def run(self):
        assert self.code != 2, self.err
        return conformance.load_run(self.folder)

    def refused(self, *fragments):
        """Whether it exited with 2 and one line that holds each fragment."""
        assert (self.code, self.err.count("\n")) == (2, 1), self.err
        return all(fragment in self.err for fragment in fragments)

    def __repr__(self):
        return f"exit {self.code}: {self.err[-600:]} {self.out[-2000:]}"


@pytest.fixture(scope="session")
def cli(tmp_path_factory):
    """Runs the command in this process. A command that leaves a folder gets a new one, unless told where."""

    def run(*arguments):
        arguments, folder = [str(argument) for argument in arguments], None
        for flag in ("--resume", "--out"):
            if flag in arguments[:-1]:
                folder = Path(arguments[arguments.index(flag) + 1])
        if folder is None and arguments[0] in (*COMMANDS, "compare", "signoff") and "--emit" not in arguments:
            folder = Path(tempfile.mkdtemp(dir=tmp_path_factory.getbasetemp(), prefix="run-"))
            arguments += ["--out", str(folder)]
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            code = main(arguments)
        return Ended(code, out.getvalue(), err.getvalue(), folder)

    return run


@pytest.fixture(autouse=True)
def _away_from_the_checkout_and_from_cann(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.startswith("ASCEND_"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The stand-in, compiled once for all of xdist's workers."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    with (base / "standin.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return standin.build(base / "standin")


@pytest.fixture
def make_home(built, tmp_path):
    numbers = itertools.count()
    return lambda **settings: standin.make_home(built, tmp_path / f"home-{next(numbers)}", **settings)
