"""aclnn-conform pages"""

from __future__ import annotations

import hashlib
import re
from pathlib import Path

from cases.abi.products import LINES
from cases.errors import UsageError
from cases.messages import plural
from cases.operators.registry import Catalogue
from cases.pages.changes import changes_between, differing, idle_errata
from cases.pages.origin import VERSION, Origin, origin_of
from cases.pages.reading import read_pages
from cases.pages.releases import NEWEST, Pages, bundled, bundled_release
from reports.content.document import Block, Items, Page, Section, Text
from reports.render import terminal
from reports.store.folder import write_atomically


def _doubt(origin: Origin, pages: Pages) -> str:
    """Why a version file's number cannot be relied on; empty if that release's bundled pages bear it out."""
    if not origin.may_lag:
        return ""
    said = f"{origin.source} says {origin.release}, but the vendor often updates it a release late"
    if not (whole := bundled_release(origin.release)):
        return f"{said}; name the release with --release"
    if others := set(differing(whole, pages)) & set(bundled(NEWEST).apis):
        count = plural("{n} entry point(s)", len(others))
        return f"{said}, and {whole.name} has other pages for {count}; name the release with --release"
    return ""


def _lacking(pages: Pages) -> list[Block]:
    """A library of which the folder has no page at all is left out."""
    whole, read = bundled_release(pages.name) or bundled(NEWEST), set(pages.apis)
    libraries = whole.libraries.values()
    own = {api for api in read if sum(api in each for each in libraries) == 1}  # a few pages are in two
    expected = {api for library in libraries if library & own for api in library}
    apis = sorted(expected - read)
    if not apis:
        return []
    blocks: list[Block] = [
        Text(
            "The folder may hold only a part of its release, so they do not count as removed. "
            "A run that selects one of them is incomplete."
        )
    ]
    if len(apis) < len(expected) / 2:  # a longer list would hide what was read
        blocks.append(Items(apis))
    return [Section(f"Entry points of {whole.name} that this folder has no page for: {len(apis)}", blocks)]


def _may_be_replaced(path: Path) -> bool:
    if not path.exists():
        return True
    return path.is_file() and (not path.stat().st_size or b'"pages_format"' in path.read_bytes()[:100])


def run(folder: str | list[str], out: str | None, release: str | None) -> int:
    if release is not None and not re.fullmatch(VERSION, release):
        raise UsageError(f"--release takes a version such as 9.2.0, not {release!r}")
    if out and not _may_be_replaced(Path(out)):
        raise UsageError(f"{out} exists and is no pages file; choose another --out")
    folders = [Path(folder)] if isinstance(folder, str) else [Path(each) for each in folder]
    file = read_pages(*folders, release=release)
    text = file.text()
    pages, known = Pages(file.release or "file", text), Catalogue().record_of
    origin = Origin(release, "--release") if release else origin_of(*folders)
    doubt = _doubt(origin, pages) if origin else ""
    if doubt and out:  # the file would certify the release that it names
        raise UsageError(doubt)
    unread = {api: promise for api in pages.apis if (promise := pages.promise(api)) and promise.unread}
    lines = [
        f"{api}: line {', '.join(map(str, sorted({fact.line for fact in promise.unread})))} of {promise.page}"
        for api, promise in unread.items()
        if api in known
    ]
    sections = {
        **{
            f"{title}, against {NEWEST}": items
            for title, items in changes_between(bundled(NEWEST), pages).items()
        },
        "Products that the suite does not know, and cannot certify": sorted(
            {name for entry in file.entry_points.values() for name in entry.supported} - LINES.keys()
        ),
        "Pages that could not be read": file.unread_pages,
        "Sentences that could not be read": lines,
        "Errata whose sentence is gone": idle_errata(bundled(NEWEST), pages),
    }
    blocks: list[Block] = [
        Section(f"{title}: {len(items)}", [Items(items)]) for title, items in sections.items() if items
    ]
    if not any(title.endswith(NEWEST) and items for title, items in sections.items()):
        blocks.append(Text(f"Nothing on these pages changed against {NEWEST}."))
    blocks += _lacking(pages)
    named = f"{origin.release} (from {origin.source})" if origin else "unknown (name it with --release)"
    tested = sum(api in known for api in pages.apis)
    blocks.append(
        Text(
            f"\nRelease {named}: "
            f"{plural('{n} entry point(s)', len(pages.apis))}. "
            f"The suite has a reference for {tested}; {len(lines)} of those, "
            f"and {len(unread) - len(lines)} others, have unread sentences."
        )
    )
    if doubt:
        blocks.append(Text(f"{doubt}."))
    if out:
        Path(out).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(Path(out), text)
        blocks.append(
            Text(f"{out} has the SHA-256 {hashlib.sha256(text.encode()).hexdigest()}. Use it with --docs.")
        )
    terminal.show(Page("", None, blocks))
    return 0
