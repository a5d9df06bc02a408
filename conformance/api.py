"""The Python API. Its imports are late, because a backend's child process imports this package too."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reports.analysis.run import Run

PathLike = str | os.PathLike[str]


def certify(
    *,
    backend: str | None = None,
    soc: str | None = None,
    docs: str | None = None,
    level: str | None = None,
    op: str | Sequence[str] | None = None,
    dtype: str | Sequence[str] | None = None,
    profile: PathLike | None = None,
    strict: bool = False,
    waivers: PathLike | Sequence[PathLike] | None = None,
    cases: PathLike | Sequence[PathLike] | None = None,
    seed: int | None = None,
    timeout: float | None = None,
    workers: int | None = None,
    devices: str | Sequence[int] | None = None,
    tx: str | Sequence[str] | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    operators: PathLike | None = None,
    lang: str | None = None,
) -> Run:
    """Do what `aclnn-conform certify` does, without printing. Each argument is the flag of that name.

    Raises UsageError for a bad argument or file, and BackendError if the backend cannot start.
    """
    written = dict(locals())
    from conformance.run import engine, settings
    from conformance.run.recorder import Recorder

    return engine.execute(Recorder(*settings.read("certify", written)))


def load_run(path: PathLike) -> Run:
    """Read a run folder, finished or not."""
    from reports.store import loading

    return loading.load_run(path)
