"""Finds operators by name, and ties each record to its entry points' promises."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence

from cases.abi.call import Signature
from cases.abi.products import LINES, Target, release_word
from cases.abi.promise import NOT_IN_THE_FILE, NOT_IN_THIS_RELEASE, NOT_ON_THIS_LINE, Promise
from cases.declaring.operator import Operator
from cases.errors import UsageError, nearest
from cases.messages import msg, phrase
from cases.operators import RECORDS, torch_names
from cases.pages.other_library import with_declared_dtypes
from cases.pages.releases import NEWEST, Pages, bundled

ALL = "all"


def _plain(name: str) -> str:
    return name.strip().lower().replace("_", "").replace("-", "").removeprefix("aclnn")


class Catalogue:
    """The operators that have a record, whatever the release and the product line."""

    def __init__(self, own: Sequence[Operator] = ()) -> None:
        """`own` holds a user's records, each with its promise. They replace bundled ones of the same name."""
        self.own = tuple(own)
        replaced = {record.api for record in own}
        kept = (record for record in RECORDS if replaced.isdisjoint(record.apis))
        self.records = {each.name: each for each in (*kept, *own)}
        self.families = list(dict.fromkeys(record.family for record in self.records.values()))

    @functools.cached_property
    def record_of(self) -> dict[str, Operator]:
        """By entry point."""
        known = set(bundled(NEWEST).apis)
        return {
            api: record
            for record in self.records.values()
            for api in ([record.api] if record in self.own else filter(known.__contains__, record.apis))
        }

    def apis_of(self, names: Iterable[str]) -> list[str]:
        wanted = set(names)
        return [api for api, record in self.record_of.items() if record.name in wanted]

    def newest_promise(self, api: str) -> Promise:
        record = self.record_of[api]
        promise = record.promise if record in self.own else bundled(NEWEST).promise(api)
        assert promise
        return promise

    def signature(self, api: str) -> Signature:
        return self.newest_promise(api).signature

    @functools.cached_property
    def _by_plain_name(self) -> dict[str, str]:
        by_operator = {_plain(record.name): api for api, record in reversed(self.record_of.items())}
        return by_operator | {_plain(api): api for api in self.record_of}

    def find(self, name: str) -> str | None:
        """The entry point for its own or its operator's name, in any case, with or without aclnn."""
        return self._by_plain_name.get(_plain(name))

    def operator_named(self, name: str) -> str:
        if api := self.find(name):
            return self.record_of[api].name
        if any(_plain(api) == _plain(name) for api in bundled(NEWEST).apis):
            advice = "the suite has its page but no reference for it"
        else:
            choices = (
                [*self.record_of]
                if name.lower().startswith("aclnn")
                else [*self.records, *self.families, ALL]
            )
            close = [each.name for each in self.run_by(f"torch.{name}")] or nearest(name, choices, 4)
            advice = (
                f"the nearest are {', '.join(close)}"
                if close
                else "`aclnn-conform matrix --op all` lists them"
            )
        raise UsageError(
            f"unknown operator {name!r}; {advice}. To test an operator of your own, use --operators FILE.py"
        )

    def selector(self, name: str) -> str:
        """What --op's value means: all, a family or an operator."""
        groups = {_plain(group): group for group in (ALL, *self.families)}
        # The operator aclnnAll is written with its prefix, and is stored so.
        if _plain(name) in groups and not name.strip().lower().startswith("aclnn"):
            return groups[_plain(name)]
        found = self.operator_named(name)
        return self.apis_of([found])[0] if found in groups.values() else found

    def run_by(self, function: str) -> list[Operator]:
        """The operators that torch_npu runs for a function of PyTorch."""
        by_c_name = {record.c_name: record for record in self.records.values()}
        return [by_c_name[each] for each in torch_names.run_for(function, by_c_name)]

    def selectors(self, name: str) -> list[str]:
        """As `selector`, and it also takes the name of a function of PyTorch."""
        if not torch_names.is_of_torch(name):
            return [self.selector(name)]
        if not (records := self.run_by(name)):
            raise UsageError(f"the suite knows no entry point that torch_npu runs for {name!r}")
        return [self.selector(self.apis_of([each.name])[0]) for each in records]

    def note_on(self, name: str) -> str:
        """Which entry points a name of PyTorch chose, or that PyTorch means others by an operator's name."""
        function = name if torch_names.is_of_torch(name) else f"torch.{name}"
        apis = self.apis_of(each.name for each in self.run_by(function))
        if function == name:
            return f"--op {name} selects {', '.join(apis)}"
        if apis and self.selector(name) in self.records and (api := self.find(name)) not in apis:
            return f"--op {name} selects {api}. PyTorch's {name} is {', '.join(apis)}: write --op {function}"
        return ""

    def selected(self, selectors: Sequence[str]) -> list[str]:
        """The operators' names. Without selectors: the user's own, or else the default five."""
        if not selectors:
            return [record.name for record in self.own or filter(lambda each: each.by_default, RECORDS)]
        wanted = set(selectors)
        return [name for name, each in self.records.items() if wanted & {ALL, each.family, name, *each.apis}]


class Registry:
    """The entry points as one release's pages promise them for one product line."""

    def __init__(self, catalogue: Catalogue, pages: Pages, target: Target) -> None:
        self.catalogue, self.pages, self.target = catalogue, pages, target
        self._bound: dict[str, Operator] = {}
        self._reasons: dict[str, str] = {}

    def __getitem__(self, api: str) -> Operator:
        if api not in self._bound:
            if api not in self.catalogue.record_of:
                raise UsageError(
                    f"this installation has no operator for {api}; if it is your own, add --operators FILE.py"
                )
            record, newest = self.catalogue.record_of[api], self.catalogue.newest_promise(api)
            promise = newest if record in self.catalogue.own else self.pages.promise(api)
            if self.target.dtypes and record not in self.catalogue.own:
                promise = with_declared_dtypes(promise or newest, self.target.line, self.target.dtypes)
            self._reasons[api] = self._obstacle(promise, newest)
            if self.target.line in record.uncovered_lines and not self._reasons[api]:
                self._reasons[api] = "the suite covers none of the forms that this product line offers"
            usable = promise if promise and self._reasons[api] in ("", NOT_ON_THIS_LINE) else newest
            self._bound[api] = record.bound(usable, self.target)
        return self._bound[api]

    def _obstacle(self, promise: Promise | None, newest: Promise) -> str:
        if promise is None:
            return NOT_IN_THIS_RELEASE if self.pages.release_lacks(newest.signature.api) else NOT_IN_THE_FILE
        if [*promise.signature.kinds.values()] != [*newest.signature.kinds.values()]:
            return "the page gives another prototype than the one that the suite's reference is for"
        if promise.support(self.target.line) == "no":
            return NOT_ON_THIS_LINE
        facts = promise.on(self.target.line)
        if facts.of_kind("unread-dtypes") or not facts.dtypes:
            return "a list of dtypes on the page could not be read"
        if self.target.dtypes and not facts.dtypes.get(promise.signature.input, True):
            return "the backend declares none of the operator's dtypes"
        return ""

    def reason_not_to_test(self, api: str) -> str:
        return self._reasons[self[api].api]

    def borrowing(self, api: str) -> str:
        """Says whose promises stand in where the page makes none for this line; else empty."""
        operator, line, docs = self[api], self.target.line, release_word(self.target.docs)
        if self.reason_not_to_test(api) or (lender := operator.facts.lender) == line:
            return ""
        if operator.promise.support(line) == "yes":
            return msg(
                "the {docs} page lists dtypes for {line} only; {other} is held to those",
                docs=docs,
                line=phrase(LINES[lender]),
                other=phrase(LINES[line]),
            )
        return msg(
            "the {docs} page is silent on {line}, which is held to its promises for {other}",
            docs=docs,
            line=phrase(LINES[line]),
            other=phrase(LINES[lender]),
        )
