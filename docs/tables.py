"""Writes the manual's generated tables and counts from the records. Run it after adding an operator."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from cases.abi.products import LINES, Target
from cases.operators.registry import ALL, Catalogue, Registry
from cases.pages.releases import NEWEST, bundled
from oracles.limits import Limits

PAGES = [Path(__file__).parents[1] / name for name in ("README.md", "README.zh-CN.md", "docs/operators.md")]
_MOST_NAMES = 8


def _table(headers: list[str], rows: Iterable[Iterable[object]]) -> str:
    lines = (" | ".join(map(str, row)) for row in (headers, *rows))
    first, *others = (f"| {line} |\n" for line in lines)
    return f"\n\n{first}{'|---' * len(headers)}|\n{''.join(others)}\n"


def _coverage(catalogue: Catalogue) -> Iterator[list[object]]:
    registries = [Registry(catalogue, bundled(NEWEST), Target(line, NEWEST)) for line in LINES]
    for family in (*catalogue.families, ALL):
        apis = catalogue.apis_of(catalogue.selected([family]))
        tested = (sum(not each.reason_not_to_test(api) for api in apis) for each in registries)
        yield [f"`{family}`", len(apis), *tested]


def _limits(catalogue: Catalogue) -> Iterator[list[object]]:
    operators: dict[Limits, list[str]] = defaultdict(list)
    for record in catalogue.records.values():
        if record.family != "foreach" and (limits := record.truths.ulp_limits):
            operators[limits].append(record.c_name)
    sources, previous = [each.source for each in operators], ""
    for limits in sorted(operators, key=lambda each: sources.index(each.source)):
        names, others = operators[limits][:_MOST_NAMES], operators[limits][_MOST_NAMES:]
        yield [
            ", ".join(names) + (f" and {len(others)} others" if others else ""),
            *(f"{each:g}" for each in (limits.half, limits.single, limits.double)),
            "The same" if limits.source == previous else limits.source[0].upper() + limits.source[1:],
        ]
        previous = limits.source


def renewed() -> dict[Path, str]:
    """Each page's text, with what belongs between `<!-- NAME -->` and `<!-- end -->`."""
    catalogue = Catalogue()
    parts = {
        "count": str(len(catalogue.record_of)),
        "coverage": _table(["Family", "Entry points", *LINES], _coverage(catalogue)),
        "limits": _table(["Operators", "16-bit", "float32", "float64", "Source"], _limits(catalogue)),
    }
    marked = re.compile(r"<!-- (\w+) -->.*?<!-- end -->", re.DOTALL)
    return {
        page: marked.sub(lambda at: f"<!-- {at[1]} -->{parts[at[1]]}<!-- end -->", page.read_text("utf-8"))
        for page in PAGES
    }


if __name__ == "__main__":
    for path, text in renewed().items():
        path.write_text(text, "utf-8")
