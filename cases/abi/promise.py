"""What a release's pages promise for one entry point, as plain data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from cases.abi.call import Signature
from cases.abi.dtypes import usual_name
from cases.abi.kinds import TYPED_KINDS
from cases.abi.products import LINES, NEW_LINES

# docs/pages.md says what each kind means.
FactKind = Literal[
    "dtypes", "more-dtypes", "no-dtypes", "formats", "ranks", "max-rank", "empty", "no-views",
    "deterministic", "may-vary", "accurate", "scalar-table",
    "null", "all-null", "dtype", "promoted-dtype", "promotable", "castable", "same-dtype", "not-all",
    "result-dtype", "no-mix",
    "format", "same-format", "private-format", "rank", "same-rank", "same-shape", "condition",
    "unread", "unread-dtypes",
]  # fmt: skip
NOT_ON_THIS_LINE = "the page says that this product line does not support the operator"
NOT_IN_THIS_RELEASE = "the pages of this release do not have the entry point"
NOT_IN_THE_FILE = "the pages file has no page for the entry point"
Support = Literal["yes", "no", "silent"]
PromotionTable = Mapping[str, Mapping[str, str]]


@dataclass(frozen=True)
class Fact:
    kind: FactKind
    params: tuple[str, ...] = ()
    values: tuple[str, ...] = ()
    status: int = 0
    """What a call that breaks it must return; 0 where the page gives no status."""
    products: tuple[str, ...] = ()
    """The product lines that it holds for; empty for all."""
    line: int = 0
    """Where on the page it stands; 0 for a fact that an erratum adds."""
    sentence: str = ""
    """The digest of the sentence that it was read from."""


@dataclass(frozen=True, eq=False)
class Promise:
    signature: Signature
    page: str
    supported: Mapping[str, bool]
    """The product lines that the page names."""
    facts: tuple[Fact, ...]
    tensor_table: PromotionTable = field(default_factory=dict)
    scalar_table: PromotionTable = field(default_factory=dict)
    """By the tensor's dtype, and then by the scalar's."""

    def support(self, line: str) -> Support:
        if line not in self.supported:
            return "silent"
        return "yes" if self.supported[line] else "no"

    def on(self, line: str) -> LinePromise:
        return self._by_line[line]

    @cached_property
    def _by_line(self) -> dict[str, LinePromise]:
        return {line: LinePromise(self, line) for line in LINES}

    @property
    def unread(self) -> list[Fact]:
        return [fact for fact in self.facts if fact.kind.startswith("unread")]


def nearest_line(line: str, lines: list[str]) -> str:
    order = list(LINES)

    def distance(other: str) -> tuple[bool, int]:
        return (other in NEW_LINES) != (line in NEW_LINES), abs(order.index(other) - order.index(line))

    return min(lines, key=distance, default=line)


@dataclass(frozen=True, eq=False)
class LinePromise:
    """A promise for one product line. A line that the page leaves out borrows from the nearest one."""

    promise: Promise
    line: str

    @cached_property
    def lender(self) -> str:
        """The line whose facts apply."""
        promise = self.promise
        supported = [line for line in LINES if promise.support(line) == "yes"]
        first = promise.signature.input if promise.signature.inputs else None
        lists = [fact for fact in promise.facts if fact.kind == "dtypes" and first in fact.params]
        listed = [line for line in supported if any(line in (fact.products or [line]) for fact in lists)]
        return nearest_line(self.line, listed or supported)

    @cached_property
    def facts(self) -> tuple[Fact, ...]:
        lines = {self.line, self.lender}
        return tuple(fact for fact in self.promise.facts if not fact.products or lines & set(fact.products))

    def of_kind(self, *kinds: FactKind) -> list[Fact]:
        return [fact for fact in self.facts if fact.kind in kinds]

    def has_condition(self, id: str) -> bool:
        """Whether the page has the sentence that the errata name so."""
        return (id,) in self._conditions

    @cached_property
    def _conditions(self) -> frozenset[tuple[str, ...]]:
        return frozenset(fact.values for fact in self.of_kind("condition"))

    def _values(self, kind: FactKind, name: str) -> tuple[str, ...] | None:
        """A fact for single lines replaces the general one."""
        about = [fact for fact in self.of_kind(kind) if name in fact.params]
        chosen = [fact for fact in about if fact.products] or about
        return tuple(dict.fromkeys(value for fact in chosen for value in fact.values)) if chosen else None

    @cached_property
    def dtypes(self) -> dict[str, tuple[str, ...]]:
        """For each parameter that has a list, the dtypes in it."""
        signature = self.promise.signature
        names = signature.typed if signature.has_input_and_output else signature.named(*TYPED_KINDS)
        lists = {name: values for name in names if (values := self._values("dtypes", name)) is not None}
        for fact in self.of_kind("same-dtype"):
            known = [lists[name] for name in fact.params if name in lists]
            if known:
                lists = {name: known[0] for name in fact.params if name in names} | lists
        lacks_bfloat16 = self.lender in NEW_LINES and self.line not in NEW_LINES
        for name, listed in lists.items():
            changes = [fact for fact in self.of_kind("more-dtypes", "no-dtypes") if name in fact.params]
            added = [each for fact in changes if fact.kind == "more-dtypes" for each in fact.values]
            removed = [each for fact in changes if fact.kind == "no-dtypes" for each in fact.values]
            gains = any(self.line in fact.products for fact in changes if fact.kind == "more-dtypes")
            if lacks_bfloat16 and not gains:
                removed.append("bfloat16")
            lists[name] = tuple(
                usual_name(each) for each in dict.fromkeys([*listed, *added]) if each not in removed
            )
        return lists

    def formats(self, name: str) -> tuple[str, ...]:
        return self._values("formats", name) or ("ND",)

    def ranks(self, name: str) -> tuple[int, ...] | None:
        """None where the page gives no range, or only its upper end."""
        values = self._values("ranks", name)
        return None if values is None else tuple(map(int, values))

    def max_rank(self, name: str) -> int:
        return max(map(int, self._values("max-rank", name) or ("8",)))
