"""Product lines, SoC names and page releases."""

from __future__ import annotations

import re
from dataclasses import dataclass

from cases.errors import UsageError
from cases.messages import phrase

DOCS = ("seed", "8.5", "9.0", "9.1")  # the bundled pages, oldest first

LINES = {
    "950": "Ascend 950",
    "A3": "Atlas A3",
    "A2": "Atlas A2",
    "200I": "Atlas 200I/500 A2",
    "INF": "Atlas inference",
    "TRN": "Atlas training",
}
NEW_LINES = ("950", "A3", "A2")
DEFAULT_LINE = "A2"

# Over names in lower case without punctuation. "Ascend910B" with no digit is Atlas training.
_NAMES = {
    "950": r"(ascend)?(950((pr|dt)\w*)?|91095\w*)",
    "A3": r"(atlas)?a3|(ascend)?91093\w*",
    "A2": r"(atlas)?a2|(ascend)?910b\d\w*",
    "200I": r"(atlas)?200i(500)?(a2)?|(ascend)?310b\d?",
    "INF": r"(atlas)?inf(erence)?|(ascend)?310p\d?",
    "TRN": r"(atlas)?(trn|training)|ascend910|(ascend)?910(a|b|proa|prob|premiuma)",
}


@dataclass(frozen=True)
class Target:
    """What a library is held to."""

    line: str = DEFAULT_LINE
    docs: str = "seed"
    saturating: bool = False
    aclnn: bool = True
    """False for another library, such as torch on a CPU: statuses and compute dtypes are its own."""
    through_torch: bool = False
    """torch_npu stands between the suite and aclnn, and repairs or refuses many wrong calls itself."""
    dtypes: tuple[str, ...] = ()
    """Those that another library declares. They replace the pages' lists."""
    simulated: bool = False

    @property
    def has_bfloat16(self) -> bool:
        return self.line in NEW_LINES


def product_line(soc: str) -> str:
    """The key in LINES for a SoC name or for any usual spelling of a product line."""
    plain = re.sub(r"[\s_/-]", "", soc.lower())
    if plain == "910b":  # people mean Atlas A2 by it, but the SoC of that exact name is older
        raise UsageError(f"SoC {soc!r} is ambiguous; write A2 for Ascend910B1 to B4, or TRN for Ascend910B")
    for line, pattern in _NAMES.items():
        if re.fullmatch(pattern, plain):
            return line
    raise UsageError(f"unknown SoC {soc!r}; give a name such as Ascend910B3, or one of {', '.join(LINES)}")


def chip_name(soc: str) -> str | None:
    """The name as a device reports it, for 910B3 or Ascend910B3. None for a product line's name."""
    name = re.sub(r"(?i)^ascend[\s_-]*", "", soc.strip())
    is_chip = re.fullmatch(r"(?i)910(b\d.*|_?9[35]\d.*|a|proa|prob|premiuma)|310[bp]\d|950(pr|dt).*", name)
    return f"Ascend{name}" if is_chip else None


def release_number(version: str | None) -> tuple[int, int]:
    match = re.search(r"(\d+)\.(\d+)", version or "")
    return (int(match[1]), int(match[2])) if match else (0, 0)


def is_newer_than_the_pages(version: str | None) -> bool:
    return release_number(version) > release_number(DOCS[-1])


def docs_for_release(version: str | None) -> str:
    """The newest bundled pages that are no newer than a CANN release."""
    return [docs for docs in DOCS if release_number(docs) <= release_number(version)][-1]


def release_word(docs: str) -> str:
    """For a sentence. A report keeps the word seed for the random seed."""
    return phrase("undated") if docs == DOCS[0] else docs


def saturates_by_default(soc: str | None) -> bool:
    """For a device that does not say: the older lines have no other overflow mode."""
    try:
        return product_line(soc or DEFAULT_LINE) not in NEW_LINES
    except UsageError:
        return False
