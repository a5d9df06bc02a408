"""Imports, calls and reports make many objects and hardly any cycles, so the collector should seldom run.

A nested function that calls itself is a cycle, and keeps its tensors until the next collection.
"""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


@contextlib.contextmanager
def seldom_collected() -> Iterator[None]:
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    gc.freeze()  # or each full collection would walk through all modules and checks again
    try:
        yield
    finally:
        gc.unfreeze()
        gc.set_threshold(*thresholds)
