"""A host keeps a backend running, and gives it private copies of each Call's storages."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol, runtime_checkable

import numpy as np

from cases.abi.call import Call, Tensor
from conformance.backends.protocol import Backend, Description, Observation, Outcome, Setup
from conformance.backends.registry import BackendSpec
from conformance.execution.supervisor import Supervisor

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_CACHE_LINE = 64


class Host(Protocol):
    def describe(self) -> Description: ...

    def run(self, call: Call) -> Observation: ...

    def close(self) -> None:
        """Stop the backend. The next call starts a fresh one."""


@runtime_checkable
class LendingHost(Protocol):
    """For many calls of one shape, whose caller keeps track of what the storages should hold."""

    def lend(self, call: Call) -> Call:
        """A copy in the memory that the backend works in. It holds until any other call is run or lent."""

    def run_lent(self, call: Call) -> Outcome:
        """The backend reads and writes the storages of this call, which `lend` gave."""


def _aligned_copy(tensor: Tensor) -> Tensor:
    memory = np.empty(tensor.storage.nbytes + _CACHE_LINE, np.uint8)
    data = memory[-memory.ctypes.data % _CACHE_LINE :][: tensor.storage.nbytes]
    data[:] = tensor.storage.view(np.uint8)
    return replace(tensor, storage=data.view(tensor.storage.dtype))


class InProcess:
    def __init__(self, make: Callable[[], Backend]) -> None:
        self._make = make
        self._backend: Backend | None = None

    def _started(self) -> Backend:
        self._backend = self._backend or self._make()
        return self._backend

    def describe(self) -> Description:
        return self._started().describe()

    def run(self, call: Call) -> Observation:
        private = call.with_private_storages()
        storages = {key: tensor.storage for key, tensor in private.tensors.items()}
        return Observation(self._started().run(private), storages)

    def lend(self, call: Call) -> Call:
        copies = {key: _aligned_copy(call.tensors[key]) for key in dict.fromkeys(call.owners.values())}
        return call.with_tensors({key: copies[owner] for key, owner in call.owners.items()})

    def run_lent(self, call: Call) -> Outcome:
        return self._started().run(call)

    def close(self) -> None:
        if self._backend:
            self._backend.close()
        self._backend = None


def keep_freed_memory() -> None:
    """glibc would return each call's storages to the kernel, and faulting them back in is slow."""
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, 2**29)


def release_freed_memory() -> None:
    """The reports are built from Python objects, which cannot reuse what the calls have freed."""
    ctypes.CDLL(None).malloc_trim(0)


def host_for(spec: BackendSpec, setup: Setup, timeout: float) -> Host:
    keep_freed_memory()
    setup = replace(setup, options=spec.options)
    return Supervisor(spec, setup, timeout) if spec.is_native else InProcess(lambda: spec.load()(setup))
