"""The promises of one release: a bundled one, or a user's pages file."""

from __future__ import annotations

import functools
import hashlib
import json
from pathlib import Path
from typing import Any

from cases.abi.call import Signature
from cases.abi.products import DOCS, release_number
from cases.abi.promise import Promise, PromotionTable
from cases.pages.errata import Erratum, corrected, errata_for
from cases.pages.schema import StoredPromise

NEWEST = DOCS[-1]
_FOLDER = Path(__file__).with_name("bundled")
# The ends of the files' names. ops-math has none. Of two libraries that hold a page, the first counts.
_LIBRARIES = {"ops-math": "", "ops-nn": "-nn", "ops-cv": "-cv", "ops-transformer": "-transformer"}


class _File:
    def __init__(self, text: str) -> None:
        content = json.loads(text)
        self.text, self.tables = text, content.get("promotion", {})
        self.entries: dict[str, Any] = content["entry_points"]

    def stored(self, api: str) -> StoredPromise:
        return StoredPromise(**self.entries[api])


class _BundledFile(_File):
    """Each of its entry points starts a line, so only those that are asked for need be parsed."""

    def __init__(self, path: Path) -> None:
        self.text = path.read_text("utf-8")
        head, *entries = self.text.removesuffix("}}\n").split('\n"aclnn')
        self.tables = json.loads(head + "}}").get("promotion", {})
        self.entries = {"aclnn" + entry[: entry.index('"')]: entry for entry in entries}

    def stored(self, api: str) -> StoredPromise:
        return StoredPromise.model_validate_json(self.entries[api].partition(":")[2].removesuffix(","))


class Pages:
    def __init__(self, name: str, text: str = "", fallback: Pages | None = None) -> None:
        """Without a file's `text`, the bundled pages. `fallback` supplies the entry points that they lack."""
        self.name, self._fallback = name, fallback
        paths = {library: _FOLDER / f"{name}{end}.json" for library, end in _LIBRARIES.items()}
        self._files: dict[str, _File]
        if text:
            self._files = {name: _File(text)}
        else:
            self._files = {library: _BundledFile(path) for library, path in paths.items() if path.exists()}
        self._file_of = {api: file for file in reversed(self._files.values()) for api in file.entries}
        self._promises: dict[str, Promise] = {}

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.sha256("".join(file.text for file in self._files.values()).encode()).hexdigest()

    @property
    def apis(self) -> list[str]:
        return sorted({*self._file_of, *(self._fallback.apis if self._fallback else ())})

    @property
    def libraries(self) -> dict[str, set[str]]:
        """The entry points of each bundled library."""
        return {
            library: {api for api in file.entries if self._file_of[api] is file}
            for library, file in self._files.items()
        }

    def release_lacks(self, api: str) -> bool:
        """Only bundled pages prove it, since a user's file may hold just a part of its release."""
        whole = bundled_release(self.name)
        if whole is None or whole.promise(api):
            return False
        return api not in bundled("8.5").libraries["ops-transformer"]  # no later pages of it are bundled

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
            signature = Signature(api, stored.params)
            facts = corrected([fact.load() for fact in stored.facts], signature, self.name)
            tables = _table(file, "tensor"), _table(file, "scalar")
            self._promises[api] = Promise(signature, stored.page, stored.supported, facts, *tables)
        return self._promises[api]


def _table(file: _File, name: str) -> PromotionTable:
    """A folder without the shared pages is read with the newest bundled tables."""
    table: PromotionTable = file.tables.get(name) or bundled(NEWEST)._files["ops-math"].tables[name]
    return table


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
