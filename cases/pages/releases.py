"""The promises of one release: a bundled one, or a user's pages file."""

from __future__ import annotations

import functools
import hashlib
import json
from pathlib import Path
from typing import Any

from cases.abi.call import Signature
from cases.abi.products import DOCS
from cases.abi.promise import Promise
from cases.pages.errata import corrected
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

    def sentences(self, api: str) -> set[str]:
        """The digests of those that gave a fact or could not be read, before any erratum."""
        return {
            fact.get("sentence", "") for fact in self._content["entry_points"].get(api, {}).get("facts", ())
        }

    def promise(self, api: str) -> Promise | None:
        if api not in self._content["entry_points"]:
            return self._fallback.promise(api) if self._fallback else None
        if api not in self._promises:
            stored = StoredPromise(**self._content["entry_points"][api])
            signature = Signature(api, stored.params)
            facts = corrected([fact.load() for fact in stored.facts], signature, self.name)
            tables = self._table("tensor"), self._table("scalar")
            self._promises[api] = Promise(signature, stored.page, stored.supported, facts, *tables)
        return self._promises[api]


@functools.cache
def bundled(docs: str) -> Pages:
    text = (Path(__file__).with_name("bundled") / f"{docs}.json").read_text("utf-8")
    return Pages(docs, text, bundled(NEWEST) if docs == "seed" else None)


@functools.cache
def pages_for(docs: str, file_text: str = "") -> Pages:
    """`file_text` is the content of a pages file, which `docs` then only names."""
    return Pages(docs, file_text) if file_text else bundled(docs if docs in DOCS else NEWEST)
