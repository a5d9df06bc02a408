"""The link to a child: messages over a socket, storages through shared memory."""

from __future__ import annotations

import ctypes
import mmap
import os
import pickle
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from cases.abi.dtypes import Array

_ALIGNMENT = 512
_INITIAL_BYTES = 2**22


def create_memory() -> int:
    # Through libc, since Pythons built for old distributions lack os.memfd_create. /dev/shm is often tiny.
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"aclnn-conform", 1)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), "cannot create shared memory")
    os.ftruncate(descriptor, _INITIAL_BYTES)
    return descriptor


class Channel:
    """Arrays in a message stay in the shared memory, where the receiver may change them in place."""

    def __init__(self, socket: int, memory: int) -> None:
        self.connection = Connection(socket)
        self._memory = memory
        self._bytes: Array = np.empty(0, np.uint8)

    def _reach(self, size: int) -> Array:
        if size > self._bytes.size:
            if size > os.fstat(self._memory).st_size:
                os.ftruncate(self._memory, size + size // 4)
            self._bytes = np.frombuffer(mmap.mmap(self._memory, 0), np.uint8)
        return self._bytes

    def stage(self, message: object) -> tuple[bytes, list[Array]]:
        """The bytes to send, and the shared copy of each array, in the message's order."""
        buffers: list[pickle.PickleBuffer] = []
        body = pickle.dumps(message, 5, buffer_callback=buffers.append)
        places, end = [], 0
        for buffer in buffers:
            places.append((end, end + buffer.raw().nbytes))
            end = -(-places[-1][1] // _ALIGNMENT) * _ALIGNMENT
        shared = [self._reach(end)[start:stop] for start, stop in places]
        for copy, buffer in zip(shared, buffers, strict=True):
            data = np.frombuffer(buffer.raw(), np.uint8)
            if data.ctypes.data != copy.ctypes.data:  # a lent storage lies there already
                copy[:] = data
        return pickle.dumps((places, body)), shared

    def send(self, message: object) -> list[Array]:
        """Returns the shared copies, as `stage` does."""
        header, shared = self.stage(message)
        self.connection.send_bytes(header)
        return shared

    def receive(self) -> Any:
        places, body = pickle.loads(self.connection.recv_bytes())
        memory = self._reach(places[-1][1] if places else 0)
        return pickle.loads(body, buffers=[memory[start:stop].data for start, stop in places])

    def close(self) -> None:
        self.connection.close()
        os.close(self._memory)
