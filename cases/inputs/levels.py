"""How much work each level does."""

from __future__ import annotations

from typing import Literal, TypeVar, get_args

T = TypeVar("T")
Level = Literal["tiny", "smoke", "standard", "full"]
LEVELS: tuple[Level, ...] = get_args(Level)


def by_level(level: Level, smoke: T, standard: T, full: T) -> T:
    """The tiny level picks its calls from those of smoke."""
    return (smoke, smoke, standard, full)[LEVELS.index(level)]
