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
