"""The child process: loads one backend and serves its calls."""

from __future__ import annotations

import ctypes
import gc
import inspect
import os
import resource
import signal
import traceback
from dataclasses import replace

from cases.abi.call import Call
from conformance.backends.protocol import Backend, BackendError, Description, Outcome
from conformance.execution.answers import checked
from conformance.execution.channel import Channel

_PR_SET_PDEATHSIG = 1


def die_with_parent(parent: int) -> None:
    """The kernel kills this process when its parent ends, even by SIGKILL and even inside a native loop."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os._exit(1)


def _end_the_group_when_closed(lifeline: int) -> None:
    """The kernel's signal reaches this process alone. A watcher ends whatever the backend has started."""
    command = ["sh", "-c", "read _; kill -s KILL 0"]
    os.posix_spawn("/bin/sh", command, {}, file_actions=[(os.POSIX_SPAWN_DUP2, lifeline, 0)])
    os.close(lifeline)


def serve(socket: int, memory: int, lifeline: int, parent: int) -> None:
    die_with_parent(parent)
    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    os.set_inheritable(socket, False)
    _end_the_group_when_closed(lifeline)
    channel = Channel(socket, memory)
    spec, setup = channel.receive()
    try:
        backend = spec.load()(setup)
        description = checked(backend.describe(), Description, "describe")
        source = {spec.location: inspect.getfile(type(backend))} if spec.is_plugin else {}
        channel.send(replace(description, symbols={**source, **description.symbols}))
    except BackendError as error:
        channel.send(BackendError(str(error)))
        return
    # The collector is off during the imports, and should not walk through them later, or at the exit.
    gc.freeze()
    gc.enable()
    while (call := channel.receive()) is not None:
        channel.send(_run(backend, call))
    backend.close()


def _run(backend: Backend, call: Call) -> Outcome | BackendError:
    try:
        return checked(backend.run(call), Outcome, "run")
    except BackendError as error:
        return BackendError(str(error))
    except Exception as error:
        return Outcome(fatal="crash", cause=type(error).__name__, message=traceback.format_exc())
