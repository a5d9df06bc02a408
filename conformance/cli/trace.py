"""The command `trace`."""

from __future__ import annotations

import runpy
import sys
import traceback
from pathlib import Path

from cases.errors import UsageError
from conformance.tracing import trace


def run(out: str, script: str, arguments: list[str]) -> int:
    """It runs the script as Python would, and passes on its exit code."""
    if not Path(script).is_file():
        raise UsageError(f"{script} is not a file")
    if Path(out).resolve() == Path(script).resolve():
        raise UsageError("--out names the script itself")
    sys.argv, sys.path[0] = [script, *arguments], str(Path(script).resolve().parent)
    try:
        with trace(out):
            try:
                runpy.run_path(script, run_name="__main__")
            except Exception:  # the script's own, which must not look like a mistake in our options
                traceback.print_exc()
                return 1
    finally:
        if Path(out).is_file():
            print(
                f"aclnn-conform: test these calls with: aclnn-conform certify --cases {out}", file=sys.stderr
            )
    return 0
