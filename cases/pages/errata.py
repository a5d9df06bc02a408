"""Corrections of the pages, and the meaning of their free prose. Each follows a sentence's digest."""

from __future__ import annotations

import functools
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import tomli
from pydantic import BaseModel, ConfigDict

from cases.abi.call import Signature, is_named
from cases.abi.promise import Fact
from cases.pages.clauses import parameter_named
from cases.pages.schema import StoredFact


class Erratum(BaseModel):
    model_config = ConfigDict(extra="forbid")
    operators: str
    """Names as in C, without aclnn. Each covers its in-place form too, unless it is written =Name."""
    sentences: str = ""
    """Digests. An erratum without one is about something that the page leaves out."""
    releases: str = "*"
    drops: str = ""
    """The kinds of fact to remove. The sentences no longer count as unread in any case."""
    facts: list[StoredFact] = []
    """Each takes its status and its product lines from the sentence, unless it sets them."""
    reason: str

    def concerns(self, api: str, release: str) -> bool:
        in_release = any(fnmatchcase(release, pattern) for pattern in self.releases.split())
        return in_release and is_named(api, self.operators)

    def applied(self, facts: list[Fact], signature: Signature) -> list[Fact]:
        digests = self.sentences.split()
        models = (
            {(each.sentence, each.products): each for each in facts if each.sentence in digests}
            if digests
            else {("", ()): Fact("unread")}
        )
        dropped = [*self.drops.split(), *["unread", "unread-dtypes"] * bool(digests)]
        kept = [
            fact for fact in facts if not (fact.kind in dropped and (not digests or fact.sentence in digests))
        ]
        return kept + [_placed(new, model, signature) for model in models.values() for new in self.facts]


def _placed(new: StoredFact, model: Fact, signature: Signature) -> Fact:
    def resolved(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(filter(None, (parameter_named(name, signature) for name in names))))

    fact = new.load()
    return replace(
        fact,
        params=resolved(fact.params),
        values=resolved(fact.values) if fact.kind == "castable" else fact.values,
        status=fact.status if "status" in new.model_fields_set else model.status,
        products=fact.products or model.products,
        line=model.line,
        sentence=model.sentence,
    )


@functools.cache
def errata() -> list[Erratum]:
    files = sorted(Path(__file__).with_name("errata").glob("*.toml"))
    return [Erratum(**entry) for file in files for entry in tomli.loads(file.read_text("utf-8"))["erratum"]]


def corrected(facts: list[Fact], signature: Signature, release: str) -> tuple[Fact, ...]:
    for erratum in errata():
        if erratum.concerns(signature.api, release):
            facts = erratum.applied(facts, signature)
    return tuple(facts)
