"""Corrections of the pages, and the meaning of their free prose. Each follows a sentence's digest."""

from __future__ import annotations

import functools
from dataclasses import replace
from pathlib import Path

import tomli
from pydantic import BaseModel, ConfigDict

from cases.abi.call import Signature, is_named
from cases.abi.kinds import TENSOR_KINDS, ParamKind
from cases.abi.promise import Fact
from cases.pages.clauses import parameter_named
from cases.pages.schema import StoredFact

# A page that states one of these has said how the dtypes relate.
_DTYPE_RELATIONS = {"same-dtype", "promotable", "castable"}


class Erratum(BaseModel):
    model_config = ConfigDict(extra="forbid")
    operators: str
    """Names as in C, without aclnn. Each covers its in-place form too, unless it is written =Name."""
    sentences: str = ""
    """Digests. An erratum without one fills a gap, for as long as the page leaves that gap."""
    scope: str = ""
    """For an erratum about the product lines that a sentence names: those lines. No digest covers them."""
    seed_only: bool = False
    drops: str = ""
    """The kinds of fact to remove from the sentences, which no longer count as unread in any case."""
    facts: list[StoredFact] = []
    """Each takes its status and its product lines from the sentence, unless it sets them."""
    directions: dict[str, ParamKind] = {}
    """The kinds of tensors whose direction the page gets wrong, and of a dtype that is no output's."""
    omitted: dict[str, str] = {}
    """Input tensors that the page's prototype leaves out, each with the parameter that it stands after."""
    reason: str

    def follows(self, fact: Fact) -> bool:
        in_scope = not self.scope or set(self.scope.split()) == set(fact.products)
        return fact.sentence in self.sentences.split() and in_scope

    def applied(self, facts: list[Fact], page: list[Fact], signature: Signature) -> list[Fact]:
        """`facts` is what the errata before this one have made of the facts of the `page`."""
        if not self.sentences:
            fillers = (_placed(new, Fact("unread"), signature) for new in self.facts)
            return facts + [new for new in fillers if not any(_settles(fact, new) for fact in facts)]
        models = {(fact.sentence, fact.products): fact for fact in page if self.follows(fact)}
        dropped = [*self.drops.split(), "unread", "unread-dtypes"]
        kept = [fact for fact in facts if not (fact.kind in dropped and self.follows(fact))]
        return kept + [_placed(new, model, signature) for model in models.values() for new in self.facts]


def _settles(stated: Fact, filler: Fact) -> bool:
    """Whether the page itself speaks on what the filler is about. A rule without its status does not."""
    if filler.status and not stated.status:
        return False
    if filler.kind == "condition":
        return (stated.kind, stated.values) == (filler.kind, filler.values)
    if filler.kind == "accurate":  # the reader files a range under the first input, whichever it is for
        return stated.kind == "accurate"
    topic = _DTYPE_RELATIONS if filler.kind in _DTYPE_RELATIONS else {filler.kind}
    return stated.kind in topic and (not stated.params or not set(stated.params).isdisjoint(filler.params))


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


@functools.cache
def errata_for(api: str, docs: str) -> list[Erratum]:
    """No release's number decides here, so a wrong or missing one cannot change a promise."""
    return [
        each for each in errata() if is_named(api, each.operators) and (docs == "seed" or not each.seed_only)
    ]


def _with_omitted(kinds: dict[str, ParamKind], name: str, after: str) -> dict[str, ParamKind]:
    if name in kinds or after not in kinds:
        return kinds
    params, place = list(kinds.items()), list(kinds).index(after) + 1
    return dict([*params[:place], (name, "in"), *params[place:]])


def corrected_signature(signature: Signature, docs: str) -> Signature:
    kinds = dict(signature.params)
    for erratum in errata_for(signature.api, docs):
        for name, after in erratum.omitted.items():
            kinds = _with_omitted(kinds, name, after)
        open_to = (*TENSOR_KINDS, "dtype")
        kinds |= {name: kind for name, kind in erratum.directions.items() if kinds.get(name) in open_to}
    return Signature(signature.api, tuple(kinds.items()))


def corrected(page: list[Fact], signature: Signature, docs: str) -> tuple[Fact, ...]:
    facts = page
    for erratum in errata_for(signature.api, docs):
        facts = erratum.applied(facts, page, signature)
    return tuple(facts)
