"""The promises of one release: a bundled one, or a user's pages file."""

from __future__ import annotations

import functools
import hashlib
import json
from pathlib import Path
from typing import Any

from cases.abi.call import Signature
from cases.abi.products import DOCS, release_number
from cases.abi.promise import Promise
from cases.pages.errata import Erratum, corrected, errata_for
from cases.pages.schema import StoredPromise

NEWEST = DOCS[-1]


class Pages:
    def __init__(self, name: str, text: str, fallback: Pages | None = None) -> None:
        """`fallback` supplies the entry points that these pages lack."""
        self.name, self.digest = name, hashlib.sha256(text.encode()).hexdigest()
        self._content: dict[str, Any] = json.loads(text)
        self._fallback = fallback
        self._promises: dict[str, Promise] = {}

    @property
    def apis(self) -> list[str]:
        return sorted({*self._content["entry_points"], *(self._fallback.apis if self._fallback else ())})

    def _table(self, name: str) -> dict[str, dict[str, str]]:
        """A folder without the shared pages is read with the newest bundled tables."""
        return self._content.get("promotion", {}).get(name) or bundled(NEWEST)._table(name)

    def release_lacks(self, api: str) -> bool:
        """Only bundled pages prove it, since a user's file may hold just a part of its release."""
        whole = bundled_release(self.name)
        return whole is not None and whole.promise(api) is None

    def _stored(self, api: str) -> StoredPromise:
        return StoredPromise(**self._content["entry_points"][api])

    def errata(self, api: str) -> list[Erratum]:
        """Those whose sentence stands on the entry point's page."""
        facts = [fact.load() for fact in self._stored(api).facts]
        return [erratum for erratum in errata_for(api, self.name) if any(map(erratum.follows, facts))]

    def promise(self, api: str) -> Promise | None:
        if api not in self._content["entry_points"]:
            return self._fallback.promise(api) if self._fallback else None
        if api not in self._promises:
            stored = self._stored(api)
            signature = Signature(api, stored.params)
            facts = corrected([fact.load() for fact in stored.facts], signature, self.name)
            tables = self._table("tensor"), self._table("scalar")
            self._promises[api] = Promise(signature, stored.page, stored.supported, facts, *tables)
        return self._promises[api]


@functools.cache
def bundled(docs: str) -> Pages:
    text = (Path(__file__).with_name("bundled") / f"{docs}.json").read_text("utf-8")
    return Pages(docs, text, bundled(NEWEST) if docs == "seed" else None)


def bundled_release(release: str) -> Pages | None:
    """The bundled pages of that very release: those of 9.1 for 9.1.0, and none for 9.2.0."""
    for docs in DOCS:
        if release == docs or release_number(release) == release_number(docs) != (0, 0):
            return bundled(docs)
    return None


@functools.cache
def pages_for(docs: str, file_text: str = "") -> Pages:
    """`file_text` is the content of a pages file, which `docs` then only names."""
    return Pages(docs, file_text) if file_text else bundled(docs if docs in DOCS else NEWEST)
