"""The pytest plugin. It does nothing unless the conformance suite is among pytest's arguments."""

from __future__ import annotations

import os
from pathlib import Path

import pytest

from cases.errors import UsageError
from conformance.backends.protocol import BackendError
from conformance.cli import flags

_PACKAGE = Path(__file__).resolve().parent
_PREFIX = "aclnn-"
_FLAGS = [name for name in flags.COMMANDS["certify"] if name not in ("workers", "tx")]


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("aclnn", "aclnn conformance suite")
    for name in _FLAGS:
        group.addoption(f"--{_PREFIX}{name}", **flags.FLAGS[name])


def _suite_is_named(config: pytest.Config) -> bool:
    for argument in config.args:
        name = argument.partition("::")[0]
        if config.option.pyargs and name in ("conformance", "conformance.suite"):
            return True
        if (_PACKAGE / "suite.py").is_relative_to((config.invocation_params.dir / name).resolve()):
            return True
    return False


def pytest_configure(config: pytest.Config) -> None:
    if config.option.help or not _suite_is_named(config):
        return
    from conformance.run.controller import ASSIGNMENT_KEY, Controller
    from conformance.run.placement import CARD_VARIABLE
    from conformance.suite import WorkerPlugin

    manager = config.pluginmanager
    if hasattr(config, "workerinput"):
        manager.register(
            WorkerPlugin.under_xdist(config.workerinput[ASSIGNMENT_KEY], int(os.environ[CARD_VARIABLE]))
        )
        return
    controller = next((plugin for plugin in manager.get_plugins() if isinstance(plugin, Controller)), None)
    if controller is None:
        _from_pytest_options(config)
    else:
        controller.attach(config)


def _from_pytest_options(config: pytest.Config) -> None:
    from conformance.run import settings
    from conformance.run.controller import Controller
    from conformance.run.recorder import Assignment, Recorder
    from conformance.run.survey import survey
    from conformance.suite import WorkerPlugin
    from reports.schema.records import Options

    written = {name: config.getoption(f"--{_PREFIX}{name}") for name in _FLAGS}
    gateways = getattr(config.option, "tx", [])
    written |= {"workers": len(gateways)} if set(gateways) <= {"popen"} else {"tx": gateways}
    try:
        chosen = settings.read("certify", written)
        if config.option.collectonly:
            options = Options(**chosen.given)
            listing = Assignment(
                options=options, environment=survey(options, options.backend), against=None, done=[]
            )
            config.pluginmanager.register(WorkerPlugin(listing, 0))
            return
        controller = Controller(Recorder(*chosen))
    except (UsageError, BackendError) as error:
        pytest.exit(str(error), returncode=2)
    config.pluginmanager.register(controller)
    controller.attach(config)
