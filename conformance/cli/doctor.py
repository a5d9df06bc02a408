"""aclnn-conform doctor"""

from __future__ import annotations

import importlib.metadata
import os
import platform
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from cases.abi.products import LINES, release_word
from cases.errors import UsageError
from conformance.backends.ascend import cann_install
from conformance.backends.protocol import BackendError, Setup
from conformance.backends.registry import parse_backend
from conformance.execution.hosts import host_for
from conformance.lookup import registry_of, selected_apis
from conformance.run.settings import SIMULATOR_SECONDS
from conformance.run.survey import survey
from conformance.version import VERSION
from reports.content.document import Cell, Items, Page, Section, Table
from reports.render import terminal
from reports.schema.records import Environment, Options

_TIMEOUT = 30


class _Item(NamedTuple):
    name: str
    found: str
    next_step: str = ""


def run(backend: str | None) -> int:
    """Exits with 0 if the backend, by default aclnn, is ready to run."""
    spec = parse_backend(backend or "aclnn")
    home = f":home={spec.options['home']}" if "home" in spec.options else ""
    items = [
        _Item(
            "tester",
            f"{VERSION} on Python {platform.python_version()}, {platform.machine()}, {sys.executable}",
        )
    ]
    cann = list(
        _cann(spec.options.get("home"), backend if backend and spec.name == "aclnn" else "aclnn" + home)
    )
    torch = list(_torch("torch_npu" + home, has_cann=not cann[0].next_step))
    other = [] if spec.name in ("aclnn", "torch_npu") else [_starts(backend or "")]
    deciding = other or (torch if spec.name == "torch_npu" else cann)
    items += [*cann, *torch, *other]
    rows = (
        [item.name, Cell("missing", "fail") if item.next_step else Cell("ok", "pass"), item.found]
        for item in items
    )
    steps = [f"{item.name}: {item.next_step}" for item in items if item.next_step]
    ready = not any(item.next_step for item in deciding)
    verdict = Cell("ready", "pass") if ready else Cell("not ready", "fail")
    level = "tiny" if spec.is_simulated else "smoke"
    advice = (
        f"next: aclnn-conform certify --level {level} --backend {backend or 'aclnn'}"
        if ready
        else f"for --backend {backend or 'aclnn'}"
    )
    next_steps = [Section("Next steps", [Items(steps)])] if steps else []
    terminal.show(Page(advice, verdict, [Table.of(["what", "state", "found"], rows), *next_steps]))
    return 0 if ready else 2


def _cann(home: str | None, backend: str) -> Iterator[_Item]:
    try:
        installation = cann_install.find(home)
    except BackendError as error:
        yield _Item(
            "CANN",
            "not found",
            f"{error}. If it is not installed, install the toolkit and the operator package for your chip",
        )
        return
    yield _Item("CANN", f"{installation.version or 'unknown release'} at {installation.home}")
    try:
        custom = installation.custom_libraries(installation.environment(dict(os.environ), cache=False))
    except BackendError as error:
        yield _Item("custom libraries", "not found", str(error))
        return
    libraries = [*installation.runtime_libraries, *installation.operator_libraries]
    yield _Item(
        "libraries",
        ", ".join([*(path.name for path in libraries), *map(str, custom)]),
        "" if installation.operator_libraries else "install CANN's operator package",
    )
    yield from _simulators(installation, home)
    options = Options(backend=backend, timeout=_timeout(backend))
    try:
        environment = survey(options, backend)
    except (BackendError, UsageError) as error:
        yield _Item("cards and kernels", "cannot run a call", str(error))
        return
    yield _Item("cards", f"{environment.cards}; driver {environment.driver or 'unknown'}")
    yield _Item(
        "SoC",
        f"{environment.soc} ({LINES[environment.line]}); overflow mode {environment.overflow_mode}; "
        f"pages {release_word(environment.docs)}",
    )
    operators = registry_of(options, environment.target)
    for api in selected_apis(options):
        needed = operators[api].promise.support(environment.line) == "yes" and api not in environment.symbols
        step = "install this release's operator package" if needed else ""
        yield _Item(api, environment.symbols.get(api, "no symbol"), step)
    yield _known_good_calls(backend, environment)


def _timeout(backend: str) -> float:
    return SIMULATOR_SECONDS if parse_backend(backend).is_simulated else _TIMEOUT


def _simulators(installation: cann_install.Installation, home: str | None) -> Iterator[_Item]:
    command = "aclnn-conform certify --level tiny --backend"
    if names := list(installation.simulators()):
        first = next((name for name in names if name.startswith("Ascend910B")), names[0])
        backend = shlex.quote(f"aclnn:{f'home={home},' if home else ''}simulator={first}")
        yield _Item("simulator", f"{', '.join(names)}. Without a card, run: {command} {backend}")
    for tool in ("npusim", "cannsim"):
        if shutil.which(tool, path=f"{installation.home / 'bin'}:{os.environ.get('PATH', '')}"):
            yield _Item(
                tool,
                f"For Ascend 950, put this in a script: {command} aclnn. "
                f"Then run: {tool} record SCRIPT -s Ascend950",
            )


def _known_good_calls(backend: str, environment: Environment) -> _Item:
    """A run would start, and report these as findings. Here they are a reason to look first."""
    name, setup = "known-good calls", Setup({}, environment.line, environment.docs)
    with closing(host_for(parse_backend(backend), setup, _timeout(backend))) as host:
        for operator in map(registry_of(Options(), environment.target).__getitem__, selected_apis(Options())):
            if operator.promise.support(environment.line) != "yes" or operator.signature.in_place:
                continue
            call = operator.plain_call()
            outcome = host.run(call).outcome
            if outcome.fatal or outcome.status or outcome.run_status:
                ending = outcome.cause or f"status {outcome.status or outcome.run_status}"
                return _Item(
                    name,
                    f"{call.api} ends in {ending}",
                    "check that the driver, the toolkit and the operator package are of one release. "
                    f"The library said: {' '.join(outcome.message.split())[:300] or 'nothing'}",
                )
    return _Item(name, "each operator accepts and runs one")


def _installed(distribution: str) -> str | None:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return None


def _torch(backend: str, has_cann: bool) -> Iterator[_Item]:
    torch, torch_npu = _installed("torch"), _installed("torch_npu")
    advice = (
        "only --backend torch_npu needs it; "
        "install the torch_npu for your CANN release with the torch of the same version"
    )
    yield _Item(
        "torch",
        torch or "not installed",
        "" if torch else "only the torch and torch_npu backends need it; install its CPU build",
    )
    if not torch_npu or not has_cann:
        yield _Item("torch_npu", torch_npu or "not installed", "it needs CANN" if torch_npu else advice)
    else:
        yield _starts(backend)._replace(name=f"torch_npu {torch_npu}")


def _starts(backend: str) -> _Item:
    try:
        environment = survey(Options(backend=backend, timeout=_TIMEOUT), backend)
        calls = _known_good_calls(backend, environment)
        return (
            calls._replace(name=backend) if calls.next_step else _Item(backend, f"runs on {environment.soc}")
        )
    except (BackendError, UsageError) as error:
        return _Item(backend, "cannot start", str(error))
