"""Runs a recorder's checks through pytest, shut off from whatever pytest setup the user has."""

from __future__ import annotations

import contextlib
import io
import os
import sys
from typing import Any
from unittest import mock

import pytest

from conformance.run.controller import Controller
from conformance.run.recorder import Recorder
from reports.analysis.run import Run

# Each is one word: xdist takes any argument that names a file for something to copy to its hosts.
_UNWANTED = (
    "cacheprovider",
    "logging",
    "warnings",
    "hypothesispytest",
    "unraisableexception",
    "threadexception",
    "junitxml",
    "faulthandler",
    "subtests",
    "tmpdir",
    "legacypath",
    "unittest",
    "doctest",
    "setuponly",
    "setupplan",
)
_ARGUMENTS = [
    *(
        "--pyargs",
        "conformance.suite",
        f"--config-file={os.devnull}",
        "--noconftest",
        "--import-mode=importlib",
    ),
    *("-pconformance.plugin", "-pxdist", *(f"-pno:{name}" for name in _UNWANTED)),
    *("--assert=plain", "--capture=no", "--tb=no", "--quiet"),
]
_ENVIRONMENT = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", "PYTEST_PLUGINS": ""}


class _Forgetful:
    """pytest keeps three reports for each check, for a summary that the command never prints."""

    def pytest_runtest_logfinish(self) -> None:
        for outcome in ("", "passed"):
            self._stats.pop(outcome, None)

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        reporter: Any = session.config.pluginmanager.getplugin("terminalreporter")
        self._stats = reporter.stats


def execute(recorder: Recorder) -> Run:
    controller, printed = Controller(recorder), io.StringIO()
    try:
        if recorder.missing:
            with mock.patch.dict(os.environ, _ENVIRONMENT), contextlib.redirect_stdout(printed):
                pytest.main(list(_ARGUMENTS), plugins=[controller, _Forgetful()])
    except KeyboardInterrupt:
        recorder.stopped = "interrupted"
    run = controller.finish()
    if controller.errors or (recorder.missing and not recorder.stopped):
        print(controller.errors[0] if controller.errors else printed.getvalue()[-2000:], file=sys.stderr)
    return run
