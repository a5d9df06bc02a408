"""Runs a backend in a child process, so that a crash or a hang is just another Outcome."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import time
from dataclasses import replace
from typing import Any

from cases.abi.call import Call
from cases.abi.dtypes import Array
from cases.messages import Name, join, msg
from conformance.backends.protocol import BackendError, Description, Observation, Outcome, Setup
from conformance.backends.registry import BackendSpec
from conformance.execution.channel import Channel, create_memory

_START_SECONDS = 180  # a first import of torch_npu, or opening a busy card, is slow
_STOP_SECONDS = 10
_LOG_BYTES = 2**13  # of what the child printed last
_BOOTSTRAP = (
    "import gc, sys; gc.disable(); del sys.path[0]; import json; sys.path[:] = json.loads(sys.argv[1]);"
    "from conformance.execution.child import serve; serve(*map(int, sys.argv[2:]))"
)


def _module_path(environment: dict[str, str]) -> list[str]:
    """Ours, with the child's PYTHONPATH in place of our own."""
    ours, theirs = (
        [os.path.abspath(folder) for folder in each.get("PYTHONPATH", "").split(":") if folder]
        for each in (os.environ, environment)
    )
    kept = [folder for folder in sys.path if folder and (folder in theirs or folder not in ours)]
    # The working folder goes last, so that it can supply a plug-in but cannot shadow this package.
    return list(dict.fromkeys([*kept, *theirs, os.getcwd()]))


class _Lost(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


class _Child:
    def __init__(self, environment: dict[str, str]) -> None:
        self._log = b""
        (self._output, printing), (lifeline, self._lifeline) = os.pipe(), os.pipe()
        os.set_blocking(self._output, False)
        ours, theirs = socket.socketpair()
        memory = create_memory()
        path = json.dumps(_module_path(environment))
        with theirs:
            self._process = subprocess.Popen(
                [
                    sys.executable,
                    "-u",
                    "-c",
                    _BOOTSTRAP,
                    path,
                    str(theirs.fileno()),
                    str(memory),
                    str(lifeline),
                    str(os.getpid()),
                ],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=printing,
                stderr=printing,
                pass_fds=(theirs.fileno(), memory, lifeline),
                start_new_session=True,
            )
        os.close(printing)
        os.close(lifeline)
        self._channel = Channel(ours.detach(), memory)
        self._poll = select.poll()
        self._poll.register(self._channel.connection, select.POLLIN)
        self._poll.register(self._output, select.POLLIN)

    def _read_output(self) -> None:
        with contextlib.suppress(BlockingIOError):
            self._log = (self._log + os.read(self._output, 2**20))[-_LOG_BYTES:]

    def _has_answered(self, seconds: float) -> bool:
        ready = dict(self._poll.poll(seconds * 1000))
        if ready.pop(self._output, None):
            self._read_output()
        return bool(ready)

    def _has_ended(self) -> bool:
        """Waits for the end. A child whose output nobody reads could never get there."""
        deadline = time.monotonic() + _STOP_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            select.select([self._output], [], [], 0.002)
            self._read_output()
        return self._process.poll() is not None

    def stage(self, message: object) -> list[Array]:
        """Put the message's arrays where `ask` would put them."""
        return self._channel.stage(message)[1]

    def ask(self, message: object, timeout: float) -> tuple[Any, list[Any]]:
        """The reply, and the message's arrays as the child left them."""
        deadline = time.monotonic() + timeout
        try:
            shared = self._channel.send(message)
            # In steps, because a process that the library started can hold the socket open after a crash.
            while not self._has_answered(min(timeout, 0.2)):
                if self._process.poll() is not None:
                    raise EOFError
                if time.monotonic() > deadline:
                    waited = msg("no answer in {seconds:g} s.", seconds=timeout)
                    message = join([waited, Name(self._printed())], " ")
                    raise _Lost(Outcome(fatal="hang", cause="timeout", message=message))
            reply = self._channel.receive()
        except (EOFError, ConnectionError):
            raise _Lost(Outcome(fatal="crash", cause=self._ending(), message=self._printed())) from None
        if isinstance(reply, BackendError):
            raise reply
        return reply, shared

    def _ending(self) -> str:
        if not self._has_ended():
            return "closed its channel"
        code = self._process.returncode
        return (
            f"exit({code})" if code >= 0 else signal.strsignal(-code) or msg("signal {number}", number=-code)
        )

    def _printed(self) -> str:
        self._read_output()
        return self._log.decode(errors="replace").strip()

    def stop(self, politely: bool) -> None:
        if politely:
            with contextlib.suppress(ConnectionError):
                self._channel.send(None)
                self._has_ended()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        with contextlib.suppress(subprocess.TimeoutExpired):  # a process stuck in a driver cannot be reaped
            self._process.wait(_STOP_SECONDS)
        self._channel.close()
        os.close(self._output)
        os.close(self._lifeline)


def _in_order(call: Call) -> Call:
    """With the arguments in the signature's order, which is then the order of the shared copies too."""
    args = {name: call.args[name] for name in call.signature.kinds}
    return Call(call.signature, args, call.null_outputs, call.stage1_only)


def _storages(call: Call, shared: list[Array]) -> dict[str, Array]:
    copies = zip(dict.fromkeys(call.owners.values()), shared, strict=True)
    return {key: data.view(call.tensors[key].storage.dtype) for key, data in copies}


class Supervisor:
    def __init__(self, spec: BackendSpec, setup: Setup, timeout: float) -> None:
        self._spec, self._setup, self._timeout = spec, setup, timeout
        self._running: tuple[_Child, Description] | None = None

    def _started(self) -> tuple[_Child, Description]:
        if self._running is None:
            child = _Child(self._spec.environment(self._setup))
            try:
                self._running = (
                    child,
                    child.ask((self._spec, self._setup), max(self._timeout, _START_SECONDS))[0],
                )
            except _Lost as lost:
                last_line = lost.outcome.message.rpartition("\n")[2]
                raise BackendError(
                    f"{self._spec.name} ended while starting ({lost.outcome.cause}): {last_line}"
                ) from None
            finally:
                if self._running is None:
                    child.stop(politely=False)
        return self._running

    def describe(self) -> Description:
        return self._started()[1]

    def _ask(self, call: Call) -> tuple[Outcome, list[Array] | None]:
        child, healthy = self._started()[0], False
        try:
            outcome, shared = child.ask(_in_order(call), self._timeout)
            healthy = not outcome.fatal
            return outcome, shared
        except _Lost as lost:
            return lost.outcome, None
        finally:
            if not healthy:
                self.close(politely=False)

    def run(self, call: Call) -> Observation:
        outcome, shared = self._ask(call)
        if shared is None:
            return Observation(outcome)
        after = _storages(call, [data.copy() for data in shared])
        return Observation(outcome, {key: after[owner] for key, owner in call.owners.items()})

    def lend(self, call: Call) -> Call:
        storages = _storages(call, self._started()[0].stage(_in_order(call)))
        copies = {key: replace(call.tensors[key], storage=storage) for key, storage in storages.items()}
        return call.with_tensors({key: copies[owner] for key, owner in call.owners.items()})

    def run_lent(self, call: Call) -> Outcome:
        return self._ask(call)[0]

    def close(self, politely: bool = True) -> None:
        running, self._running = self._running, None
        if running:
            running[0].stop(politely)
