"""aclnn-conform pages"""

from __future__ import annotations

import hashlib
import re
from pathlib import Path

from cases.abi.products import LINES
from cases.errors import UsageError
from cases.operators.registry import Catalogue
from cases.pages.changes import changes_between, idle_errata
from cases.pages.reading import read_pages
from cases.pages.releases import NEWEST, Pages, bundled
from reports.content.document import Block, Items, Page, Section, Text
from reports.render import terminal
from reports.store.folder import write_atomically
from reports.text import counted


def run(folder: str, out: str | None, release: str | None) -> int:
    if release is not None and not re.fullmatch(r"\d+\.\d+[\w.-]*", release):
        raise UsageError(f"--release takes a version such as 9.2.0, not {release!r}")
    if (
        out
        and Path(out).exists()
        and (Path(out).is_dir() or b'"pages_format"' not in Path(out).read_bytes()[:100] != b"")
    ):
        raise UsageError(f"{out} exists and is no pages file; choose another --out")
    file = read_pages(Path(folder), release)
    text = file.text()
    pages, known = Pages(file.release or "file", text), Catalogue().record_of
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
        "Sentences that could not be read": lines,
        "Errata whose sentence is gone": idle_errata(bundled(NEWEST), pages),
    }
    blocks: list[Block] = [
        Section(f"{title}: {len(items)}", [Items(items)]) for title, items in sections.items() if items
    ]
    if not any(title.endswith(NEWEST) and items for title, items in sections.items()):
        blocks.append(Text(f"Nothing changed against {NEWEST}."))
    tested = sum(api in known for api in pages.apis)
    blocks.append(
        Text(
            f"\nRelease {file.release or 'unknown (name it with --release)'}: "
            f"{counted(len(pages.apis), 'entry point')}. "
            f"The suite has a reference for {tested}; {len(lines)} of those, "
            f"and {len(unread) - len(lines)} others, have unread sentences."
        )
    )
    if out:
        Path(out).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(Path(out), text)
        blocks.append(
            Text(f"{out} has the SHA-256 {hashlib.sha256(text.encode()).hexdigest()}. Use it with --docs.")
        )
    terminal.show(Page("", None, blocks))
    return 0
