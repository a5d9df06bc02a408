"""The kinds of check. They stand apart, so that reading a stored run needs no operator's record."""

from typing import Literal

CheckKind = Literal[
    "status",
    "value",
    "layout",
    "memory",
    "determinism",
    "cache",
    "sweep",
    "fuzz",
    "case",
    "replay",
    "selfcheck",
]
SUITE_KINDS = frozenset({"status", "value", "layout", "memory", "determinism", "cache"})
"""Every entry point gets these, with the same calls in each run of one level and seed."""
