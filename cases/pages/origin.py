"""Finds the release that a folder of pages belongs to."""

from __future__ import annotations

import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from cases.abi.products import release_number
from cases.errors import UsageError
from cases.user_files import read_text

VERSION = r"\d{1,4}\.\d{1,4}(?!\d)[\w.-]*"
_STATEMENTS = {
    "version.cmake": rf'^\s*set_\w*package\s*\(\s*[\w"-]+\s+VERSION\s+"?({VERSION})',
    "version.info": rf'^\s*Version\s*=\s*"?({VERSION})',
}


class Origin(NamedTuple):
    release: str
    source: str

    @property
    def may_lag(self) -> bool:
        """The vendor's version file says 9.0.0 at the tag v9.1.0."""
        return self.source in _STATEMENTS


def _stated(folder: Path) -> Origin | None:
    for name, statement in _STATEMENTS.items():
        if (folder / name).is_file():
            text = re.sub(r"(?s)#\[(=*)\[.*?\]\1\]|#[^\n]*", "", read_text(folder / name))
            if found := re.search(statement, text, re.IGNORECASE | re.MULTILINE):
                return Origin(found[1], name)
    return None


def _tags(folder: Path) -> list[str]:
    """Of a checkout's own commit, v9.1.0 before v9.1.0.pre. A repository round the folder does not count."""
    if not (folder / ".git").exists() or not shutil.which("git"):
        return []
    command = ["git", "--git-dir", str(folder / ".git"), "tag", "--points-at", "HEAD"]
    listing = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    return sorted(listing.stdout.split(), key=len)


def _origin(folder: Path) -> Origin | None:
    stated = _stated(folder)
    names = [(tag, "the git tag") for tag in _tags(folder)]
    names.append((folder.resolve().name, "the folder's name"))
    for name, source in names:
        found = re.fullmatch(rf"(?:.*-)?v?(?=\d+\.\d+\.\d)({VERSION})", name)
        # The version file is never ahead, so an older number is the version of something else.
        if found and not (stated and release_number(found[1]) < release_number(stated.release)):
            return Origin(found[1], source)
    return stated


def origin_of(*folders: Path) -> Origin | None:
    """A folder that names no release may hold checkouts that do. They must all be of one release."""
    found = []
    for folder in folders:
        own = _origin(folder)
        inner = [_origin(path) for path in sorted(folder.glob("[!.]*")) if path.is_dir()]
        found += [own] if own else [each for each in inner if each]
    sure = [each for each in found if not each.may_lag]
    if len({release_number(each.release) for each in sure}) > 1:
        releases = " and ".join(dict.fromkeys(each.release for each in sure))
        raise UsageError(f"these pages are of the releases {releases}; give one, or name it with --release")
    return next(iter(sure or found), None)
