"""The pages file, as `aclnn-conform pages` writes it. Later releases must go on reading it."""

from __future__ import annotations

import re
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

from cases.abi.promise import Fact, FactKind
from cases.abi.stored import Identifier, Params
from cases.user_files import json_text


class StoredFact(BaseModel):
    """A Fact, with spaces between the items of each list."""

    model_config = ConfigDict(extra="forbid", frozen=True)
    kind: FactKind
    params: str = ""
    values: str = ""
    status: int = 0
    products: str = ""
    line: int = 0
    sentence: str = ""

    @model_validator(mode="after")
    def _has_numbers(self) -> StoredFact:
        wanted = {
            "ranks": r"\d( \d)*",
            "rank": r"(\d ?)*",
            "max-rank": r"\d|[1-3]\d",
            "accurate": r"-?\d+ -?\d+( \w+)*",
            "condition": r"\S+",
        }
        if not re.fullmatch(wanted.get(self.kind, ".*"), self.values):
            raise ValueError(f"{self.values[:40]!r} are no values for {self.kind}")
        return self

    @staticmethod
    def of(fact: Fact) -> StoredFact:
        return StoredFact.model_validate(
            {key: " ".join(each) if isinstance(each, tuple) else each for key, each in vars(fact).items()}
        )

    def load(self) -> Fact:
        params, values, products = (tuple(text.split()) for text in (self.params, self.values, self.products))
        return Fact(self.kind, params, values, self.status, products, self.line, self.sentence)


class StoredPromise(BaseModel):
    page: str
    params: Params
    supported: dict[str, bool]
    facts: list[StoredFact]

    @model_validator(mode="after")
    def _names_its_own_parameters(self) -> StoredPromise:
        for fact in self.facts:
            named = fact.params.split()
            if fact.kind in ("castable", "result-dtype"):
                named += fact.values.split()
            for name in set(named) - set(dict(self.params)):
                raise ValueError(f"a fact names {name[:40]!r}, which is no parameter")
        return self


class PagesFile(BaseModel):
    pages_format: Literal[1] = 1
    release: str | None = None
    promotion: dict[str, dict[str, dict[str, str]]] = {}
    """The tables "tensor" and "scalar"."""
    entry_points: dict[Identifier, StoredPromise] = {}
    unread_pages: list[str] = Field(default=[], exclude=True)
    """What the reader had to leave out, and why. It is shown, and not stored."""

    def text(self) -> str:
        """JSON with one fact on a line, so that a diff of two files can be read."""
        content = {"pages_format": self.pages_format} | self.model_dump(exclude_defaults=True)
        return (
            re.sub(
                r'(?<=[\[{,])(?=\{"kind"|"aclnn\w+":\{|"(?:promotion|scalar|entry_points)":\{)',
                "\n",
                json_text(content),
            )
            + "\n"
        )
