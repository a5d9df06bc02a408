"""What differs between the promises of two releases."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator

from cases.abi.products import LINES
from cases.abi.promise import Promise
from cases.pages.releases import Pages

_LISTS = ("dtypes", "more-dtypes", "no-dtypes", "unread", "unread-dtypes")


def _signed(before: set[str], after: set[str], separator: str = " ") -> str:
    return separator.join(
        [*(f"+{each}" for each in sorted(after - before)), *(f"-{each}" for each in sorted(before - after))]
    )


def _dtype_changes(old: Promise, new: Promise) -> Iterator[str]:
    places: dict[tuple[str, str], list[str]] = defaultdict(list)
    for line in (line for line in LINES if old.support(line) == new.support(line) == "yes"):
        before, after = old.on(line).dtypes, new.on(line).dtypes
        for name in before | after:
            if change := _signed(set(before.get(name, ())), set(after.get(name, ()))):
                places[name, change].append(line)
    return (f"{name} on {' '.join(lines)}: {change}" for (name, change), lines in places.items())


def _rules(promise: Promise) -> set[str]:
    rules = set()
    for fact in promise.facts:
        words = [fact.kind, *sorted(fact.params), *fact.values]
        if fact.status:
            words += ["gives", str(fact.status)]
        if fact.products:
            words += ["on", *fact.products]
        if fact.kind not in _LISTS:
            rules.add(" ".join(words))
    return rules


def changes_between(old: Pages, new: Pages) -> dict[str, list[str]]:
    found = {"New entry points": sorted(set(new.apis) - set(old.apis))}
    found |= {f"Changed {topic}": [] for topic in ("prototypes", "product lines", "dtypes", "rules")}
    for api in new.apis:
        before, after = old.promise(api), new.promise(api)
        if not before or not after:
            continue
        if before.signature != after.signature:
            found["Changed prototypes"].append(
                f"{api}({', '.join(f'{kind} {name}' for name, kind in after.signature.params)})"
            )
        lines = [
            f"{LINES[line]} {before.support(line)} to {after.support(line)}"
            for line in LINES
            if before.support(line) != after.support(line)
        ]
        if lines:
            found["Changed product lines"].append(f"{api}: {', '.join(lines)}")
        found["Changed dtypes"] += [f"{api}: {change}" for change in _dtype_changes(before, after)]
        if rules := _signed(_rules(before), _rules(after), "; "):
            found["Changed rules"].append(f"{api}: {rules}")
    return found


def idle_errata(old: Pages, new: Pages) -> list[str]:
    """Those that matched a sentence of an entry point's old page, and match none of its new one."""
    return [
        f"{api}: {erratum.reason}"
        for api in sorted(set(old.apis) & set(new.apis))
        for erratum in old.errata(api)
        if erratum not in new.errata(api)
    ]


def differing(old: Pages, new: Pages) -> list[str]:
    """The entry points of `new` that `old` lacks, or for which it promises something else."""
    return sorted(
        {re.split("[:(]", item)[0] for items in changes_between(old, new).values() for item in items}
    )
