"""The promises of one release: a bundled one, or a user's pages file."""

from __future__ import annotations

import functools
import json
from pathlib import Path

from cases.abi.call import Signature
from cases.abi.products import DOCS, release_number
from cases.abi.promise import Promise, PromotionTable
from cases.pages.errata import Erratum, corrected, corrected_signature, errata_for
from cases.pages.schema import StoredPromise

NEWEST = DOCS[-1]
_FOLDER = Path(__file__).with_name("bundled")
# The ends of the files' names. ops-math has none. Of two libraries that hold a page, the first counts.
_LIBRARIES = {"ops-math": "", "ops-nn": "-nn", "ops-cv": "-cv", "ops-transformer": "-transformer"}
ONLY_RELEASE = {"ops-transformer": "8.5"}
"""No later pages of these libraries are bundled, so these stand for every release."""


class _File:
    def __init__(self, text: str, is_bundled: bool = False) -> None:
        """In a bundled file each entry point starts a line, so only those that are asked for are parsed."""
        head, *entries = text.removesuffix("}}\n").split('\n"aclnn') if is_bundled else [text]
        content = json.loads(head + "}}" if is_bundled else head)
        self.tables: dict[str, PromotionTable] = content.get("promotion", {})
        self.entries = content["entry_points"] | {"aclnn" + each[: each.index('"')]: each for each in entries}

    def stored(self, api: str) -> StoredPromise:
        if isinstance(entry := self.entries[api], str):
            return StoredPromise.model_validate_json(entry.partition(":")[2].removesuffix(","))
        return StoredPromise(**entry)

    def table(self, name: str) -> PromotionTable:
        """A folder without the shared pages is read with the newest bundled tables."""
        return self.tables.get(name) or bundled(NEWEST)._files["ops-math"].tables[name]


class Pages:
    def __init__(self, name: str, text: str = "", fallback: Pages | None = None) -> None:
        """Without a file's `text`, the bundled pages. `fallback` supplies the entry points that they lack."""
        self.name, self._fallback = name, fallback
        self._files = {name: _File(text)} if text else {}
        for library, end in _LIBRARIES.items():
            release = ONLY_RELEASE.get(library, name) if name in DOCS[1:] else name
            if not text and (path := _FOLDER / f"{release}{end}.json").exists():
                self._files[library] = _File(path.read_text("utf-8"), is_bundled=True)
        self._file_of = {api: file for file in reversed(self._files.values()) for api in file.entries}
        self._promises: dict[str, Promise] = {}

    @property
    def apis(self) -> list[str]:
        return sorted({*self._file_of, *(self._fallback.apis if self._fallback else ())})

    @property
    def libraries(self) -> dict[str, set[str]]:
        """The entry points of each bundled library."""
        return {library: set(file.entries) for library, file in self._files.items()}

    def release_lacks(self, api: str) -> bool:
        """Only bundled pages prove it, since a user's file may hold just a part of its release."""
        whole = bundled_release(self.name)
        return whole is not None and not whole.promise(api)

    def errata(self, api: str) -> list[Erratum]:
        """Those whose sentence stands on the entry point's page."""
        facts = [fact.load() for fact in self._file_of[api].stored(api).facts]
        return [erratum for erratum in errata_for(api, self.name) if any(map(erratum.follows, facts))]

    def promise(self, api: str) -> Promise | None:
        if api not in self._file_of:
            return self._fallback.promise(api) if self._fallback else None
        if api not in self._promises:
            file = self._file_of[api]
            stored = file.stored(api)
            signature = corrected_signature(Signature(api, stored.params), self.name)
            facts = corrected([fact.load() for fact in stored.facts], signature, self.name)
            tables = file.table("tensor"), file.table("scalar")
            self._promises[api] = Promise(signature, stored.page, stored.supported, facts, *tables)
        return self._promises[api]


@functools.cache
def bundled(docs: str) -> Pages:
    return Pages(docs, fallback=bundled(NEWEST) if docs == "seed" else None)


def bundled_release(release: str) -> Pages | None:
    """The bundled pages of that very release: those of 9.1 for 9.1.0, and none for 9.2.0."""
    for docs in DOCS:
        if release == docs or release_number(release) == release_number(docs) != (0, 0):
            return bundled(docs)
    return None


@functools.cache
def pages_for(docs: str, file_text: str = "") -> Pages:
    """`file_text` is the content of a pages file, which `docs` then only names."""
    if file_text:
        return Pages(docs, file_text)
    return bundled(docs if docs in DOCS else NEWEST)
