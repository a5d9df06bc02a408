"""How much work each level does."""

from __future__ import annotations

from typing import Literal, TypeVar, get_args

T = TypeVar("T")
Level = Literal["tiny", "smoke", "standard", "full"]
LEVELS: tuple[Level, ...] = get_args(Level)


def by_level(level: Level, smoke: T, standard: T, full: T) -> T:
    """The tiny level picks its calls from those of smoke."""
    return (smoke, smoke, standard, full)[LEVELS.index(level)]


LEFT_OUT: dict[Level, str] = {
    "tiny": "the tiny level sends about 60 calls to each entry point, so it leaves out most values, "
    "dtype pairs, layouts, sizes and error conditions, and the fuzzer",
    "smoke": "the smoke level leaves out most float32 and float64 values, mixed dtypes, most layouts in all "
    "dtypes but one, tensors of millions of elements, and the fuzzer",
    "standard": "the standard level samples float32 and float64 values, and leaves out the exhaustive sweeps",
}
