"""Spreads a recorder's checks over workers with pytest-xdist, shut off from the user's pytest setup."""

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


def distribute(recorder: Recorder) -> None:
    printed = io.StringIO()
    with mock.patch.dict(os.environ, _ENVIRONMENT), contextlib.redirect_stdout(printed):
        pytest.main(list(_ARGUMENTS), plugins=[Controller(recorder), _Forgetful()])
    if recorder.missing and not recorder.stopped and not recorder.errors:
        print(printed.getvalue()[-2000:], file=sys.stderr)
