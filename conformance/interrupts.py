"""Holds Ctrl-C back during work that cannot be left half done."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Iterator


def _stopping_signals() -> list[signal.Signals]:
    """nohup ignores SIGHUP, and that must hold."""
    hangup = [signal.SIGHUP] if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN else []
    return [signal.SIGINT, signal.SIGTERM, *hangup]


def treat_signals_as_interrupts() -> None:
    """A cancel button or a closed terminal should leave the same readable folder as Ctrl-C does."""
    for number in _stopping_signals()[1:]:
        signal.signal(number, signal.default_int_handler)


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    """An interrupted import, for one, leaves its package broken for the rest of the process."""
    if threading.current_thread() is not threading.main_thread():  # no other thread is ever interrupted
        yield
        return
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, frame: received.append(number))
        for number in _stopping_signals()
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if received:
            signal.raise_signal(received[0])
